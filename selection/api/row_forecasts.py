"""Convert the `X` of the scikit-learn and sktime estimators to data, leads and future values."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from selection.base.arrays import IntArray
from selection.base.errors import InputError
from selection.base.formatting import format_time
from selection.data import TimeSeries
from selection.data.periods import convert_to_zone, get_min_step
from selection.data.retail import move_to_retail_months
from selection.evaluation.rolling_origin import MAX_HORIZON


def is_dated(index: pd.Index) -> bool:
    """Return whether `index` holds timestamps or periods."""
    return isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)


def warn_if_misaligned(row_index: pd.Index, target_index: pd.Index) -> None:
    """Warn if X and y have dates of the same type, and they differ in some row."""
    if not is_dated(row_index) or row_index.dtype != target_index.dtype:
        return
    if len(rows := np.flatnonzero(row_index != target_index)):
        warnings.warn(
            f"X and y have different dates, first in row {rows[0]:,}: {row_index[rows[0]]} and "
            f"{target_index[rows[0]]}. Rows are paired by position, and take the dates of X. Align "
            "them with y.loc[X.index], or pass y as an array.",
            stacklevel=3,
        )


def join_regressors(y: pd.Series, regressors: pd.DataFrame) -> tuple[Any, dict[str, Any]]:
    """Return `y` and `regressors` as data for `search`, and the keywords that name its columns."""
    if not regressors.shape[1]:
        return y, {}
    name = "y" if y.name is None or y.name in regressors else str(y.name)
    while name in map(str, regressors):
        name += "_"
    data = regressors.set_axis(y.index).assign(**{name: y})
    return data, {"target": name, "known": list(regressors)}


def find_lead_indices(index: pd.Index, data: TimeSeries) -> IntArray | None:
    """Return each row's 0-based lead after the end of `data`, or None if `index` has no times."""
    training_index = data.y.index
    if is_dated(index) and isinstance(training_index, pd.DatetimeIndex):
        times = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
        if calendar := data.reading.get("retail_calendar"):
            times = move_to_retail_months(times, calendar)
        times = convert_to_zone(times, training_index.tz)
        step_count = (times.max() - training_index[-1]) // get_min_step(training_index.freq) + 2
    elif (
        index.dtype.kind in "iu"
        and isinstance(training_index, pd.RangeIndex)
        and index.min() > training_index[-1]
    ):
        times = index
        step_count = (index.max() - training_index[-1]) // training_index.step
    else:
        return None
    leads: IntArray = data.build_future_index(min(max(step_count, 1), MAX_HORIZON)).get_indexer(
        times
    )
    if (leads < 0).any():
        raise InputError(
            f"The times of X must be among the {MAX_HORIZON:,} steps after "
            f"{format_time(training_index[-1])}, where the training data ends; got "
            f"{format_time(times[leads < 0][0])}. Pass later rows at the data's frequency, and "
            "cross-validate with TimeSeriesSplit."
        )
    return leads


def build_future_regressors(
    regressors: pd.DataFrame, leads: IntArray, data: TimeSeries
) -> pd.DataFrame:
    """Return a row for each step up to the last of `leads`, the 0-based leads of `regressors`.

    A step that `regressors` skips is left blank if `data` holds its values, so that those are used.
    Any other skipped step takes the values of the next row, with a warning. Raises `InputError` if
    the rows of one step differ.
    """
    groups = regressors.set_axis(leads).groupby(level=0)
    if (is_conflicting := (groups.nunique() > 1).any(axis=1)).any():
        time = data.build_future_index(int(is_conflicting.idxmax()) + 1)[-1]
        raise InputError(
            f"X has rows with different regressors for {format_time(time)}, and a forecast takes "
            "one row for each step. Call predict once for each scenario."
        )
    by_lead = groups.first()
    steps = np.arange(leads.max() + 1)
    stored_leads = np.flatnonzero(data.known.iloc[len(data.y) :].notna().all(axis=1))
    unknown_leads = np.setdiff1d(steps, np.union1d(leads, stored_leads))
    if len(unknown_leads):
        first_time = data.build_future_index(len(steps))[unknown_leads[0]]
        warnings.warn(
            f"X has no row for {len(unknown_leads):,} of the {len(steps):,} steps after the "
            f"training data, the first at {format_time(first_time)}. Their regressors are copied "
            "from the next row of X, which changes the forecast of a model with lagged regressors. "
            "Add those rows to X, or pass them to fit with a missing target.",
            stacklevel=3,
        )
    return by_lead.reindex(np.union1d(leads, unknown_leads), method="bfill").reindex(steps)
