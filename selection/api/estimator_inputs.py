"""Validate the `X` and `y` of `AutoForecaster` by scikit-learn's rules, and convert them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import narwhals as nw
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_array, column_or_1d

from selection.api.row_forecasts import is_dated
from selection.base.errors import InputError
from selection.data.io.files import is_frame


@contextmanager
def raise_as_input_error() -> Iterator[None]:
    """Convert the `ValueError` of scikit-learn's validation to an `InputError` with its message."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from error


def validate_table(X: Any, min_row_count: int) -> Any:
    """Return `X` as an eager frame, 2-D array or sparse matrix of `min_row_count` rows or more."""
    if isinstance(X, pd.Series):
        X = X.to_frame()
    if not is_frame(X):
        with raise_as_input_error():
            return check_array(
                X,
                accept_sparse="csr",
                dtype=None,
                ensure_all_finite=False,
                ensure_min_samples=min_row_count,
                ensure_min_features=0,
                input_name="X",
            )
    if not isinstance(X, pd.DataFrame):
        X = nw.from_native(X).lazy().collect().to_native()
    if len(X) < min_row_count:
        raise InputError(f"X needs {min_row_count} or more rows, one for each step; got {len(X)}.")
    return X


def validate_target(y: Any) -> pd.Series:
    """Return `y` as a Series. A column vector gives scikit-learn's `DataConversionWarning`."""
    if isinstance(y, pd.Series):
        return y
    with raise_as_input_error():
        return pd.Series(column_or_1d(y, warn=True))


def to_regressor_frame(X: Any) -> pd.DataFrame:
    """Return `X` as a pandas DataFrame, indexed by its date column if it has exactly one."""
    if is_frame(X) and not isinstance(X, pd.DataFrame):
        frame = nw.from_native(X)
        X = frame.with_columns(nw.selectors.by_dtype(nw.Date).cast(nw.Datetime)).to_pandas()
    elif not isinstance(X, pd.DataFrame):
        X = pd.DataFrame(X.toarray() if sparse.issparse(X) else X).add_prefix("x")
    date_columns = X.select_dtypes(["datetime", "datetimetz"]).columns
    return X.set_index(date_columns[0]) if len(date_columns) == 1 and not is_dated(X.index) else X
