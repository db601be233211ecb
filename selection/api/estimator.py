"""`search` as a scikit-learn estimator."""

import numbers
import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from search_spaces.settings import make_integer_validator, make_optional_validator
from selection.api.constraints import Exclusions, HolidaysLike
from selection.api.estimator_inputs import (
    raise_as_input_error,
    to_regressor_frame,
    validate_table,
    validate_target,
)
from selection.api.read_keywords import (
    ColumnNames,
    MissingCodes,
    SeasonLengths,
    collect_read_keywords,
)
from selection.api.row_forecasts import (
    build_future_regressors,
    find_lead_indices,
    is_dated,
    join_regressors,
    warn_if_misaligned,
)
from selection.api.searching import search
from selection.api.validation import LeadWeights, Spaces
from selection.base.arrays import FloatArray, IntArray
from selection.base.atomic_write import PathLike
from selection.base.errors import InputError
from selection.base.event_stream import Callbacks
from selection.data.series import Bounds
from selection.evaluation.folds import Splitter
from selection.evaluation.metrics import Metric
from selection.evaluation.rolling_origin import MAX_HORIZON
from selection.results.requests import Future


class AutoForecaster(RegressorMixin, BaseEstimator):
    """A scikit-learn estimator that runs `search` in `fit`, and forecasts in `predict`.

    Use ``fit(series)`` with ``predict(horizon)``, or scikit-learn's ``fit(X, y)`` with
    ``predict(X)``. `score` returns R squared.

    Parameters
    ----------
    horizon : int, optional
        The number of steps to backtest and forecast. The default is as in `search`.
    spaces : search space, str or iterable of them, default "default"
        The models to try beside the baselines.
    season_length : int or sequence of int, optional
        The seasonal periods in steps, or 1 for none. By default they follow from the frequency.
    cv : RollingOrigin or scikit-learn splitter, default RollingOrigin()
        The backtest folds.
    metric : str or callable, optional
        The ranking metric, as in `search`.
    lead_weights : sequence of float, optional
        The weight of each step of the horizon in the backtest errors.
    holdout : int, optional
        The number of last steps to hide from the search.
    holidays, bounds, exclude : optional
        The holiday calendars, the range of possible values and the times to ignore, as in `search`.
    preprocess : bool, default True
        Whether to remove outliers and calendar effects from each training window.
    n_jobs : int or None, default -1
        The number of workers. -1 uses every core.
    seed : int, default 0
        The random seed of trees, networks and regressions.
    time_limit : float, optional
        The number of seconds after which the search stops and ranks the finished models.
    checkpoint : path, optional
        A directory that stores finished backtests, so that an interrupted search can resume.
    progress : bool, default True
        Whether to show a progress bar on a terminal or in a notebook.
    callbacks : callable or sequence of callable, optional
        Functions that are called with each `Event` of the search.
    gap : int, optional
        The number of steps between the rows of `fit` and those of `predict`, if `X` has neither
        dates nor row numbers. None assumes 0, with a warning.

    Attributes
    ----------
    result_ : SearchResult
        The result of the search, after `fit`.
    n_features_in_ : int
        The number of columns of `X`, after ``fit(X, y)``.
    feature_names_in_ : numpy.ndarray of str
        The names of those columns, if they are all strings.

    Examples
    --------
    >>> from selection import AutoForecaster
    >>> forecaster = AutoForecaster(2, spaces="theta").fit(list(range(24)))
    >>> forecaster.predict().tolist()
    [24.0, 25.0]
    """

    def __init__(
        self,
        horizon: int | None = None,
        *,
        spaces: Spaces = None,
        season_length: SeasonLengths = None,
        cv: Splitter | None = None,
        metric: Metric | None = None,
        lead_weights: LeadWeights = None,
        holdout: int | None = None,
        holidays: HolidaysLike = None,
        bounds: Bounds | None = None,
        exclude: Exclusions = None,
        preprocess: bool = True,
        n_jobs: int | None = -1,
        seed: int = 0,
        time_limit: float | None = None,
        checkpoint: PathLike | None = None,
        progress: bool = True,
        callbacks: Callbacks = None,
        gap: int | None = None,
    ) -> None:
        self.horizon = horizon
        self.spaces = spaces
        self.season_length = season_length
        self.cv = cv
        self.metric = metric
        self.lead_weights = lead_weights
        self.holdout = holdout
        self.holidays = holidays
        self.bounds = bounds
        self.exclude = exclude
        self.preprocess = preprocess
        self.n_jobs = n_jobs
        self.seed = seed
        self.time_limit = time_limit
        self.checkpoint = checkpoint
        self.progress = progress
        self.callbacks = callbacks
        self.gap = gap

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "result_")

    def fit(
        self,
        X: Any = None,
        y: Any = None,
        *,
        future: Future = None,
        time: ColumnNames = None,
        target: ColumnNames = None,
        id: ColumnNames = None,
        known: ColumnNames = None,
        observed: ColumnNames = None,
        static: ColumnNames = None,
        freq: str | pd.offsets.BaseOffset | None = None,
        sheet: str | int | None = None,
        encoding: str | None = None,
        date_format: str | None = None,
        duplicates: str | None = None,
        missing: str | None = None,
        decimal: str | None = None,
        missing_codes: MissingCodes = None,
        week_label: str | None = None,
    ) -> Self:
        """Search for the best model of the series.

        Parameters
        ----------
        X : DataFrame, 2-D array-like, sparse matrix or series
            With `y`, the known regressors. It may have no columns, and its index or one column may
            hold dates. Without `y`, the data, as in `search`.
        y : Series or 1-D array-like, optional
            The target, with one value for each row of `X`.
        future : DataFrame, path or file object, optional
            The future values of the known regressors.
        time, target, id, known, observed : str or sequence of str, optional
            The columns of the data, as in `read_series`.
        static, week_label : optional
            Columns that are constant within a series, and the day that labels a week, as in
            `read_series`.
        freq, sheet, encoding, date_format, duplicates, missing, decimal, missing_codes : optional
            How to parse the data, as in `read_series`.

        Returns
        -------
        AutoForecaster
            This estimator, with `result_` set.

        Raises
        ------
        InputError
            If the data or a setting is invalid.

        Examples
        --------
        >>> from selection import AutoForecaster
        >>> AutoForecaster(2, spaces="theta").fit(list(range(24))).result_.recommended.name
        'Drift'
        """
        read_keywords = collect_read_keywords(locals())
        make_optional_validator(make_integer_validator(0, MAX_HORIZON))("gap", self.gap)
        for name in ("result_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        if y is None and isinstance(X, np.ndarray) and X.squeeze().ndim > 1:
            raise InputError(
                f"With regressors X of shape {X.shape}, fit requires y to be passed, but the "
                "target y is None."
            )
        data = X if y is None else y
        self._row_labels: pd.Index | None = None
        self._trailing_blank_count = 0
        if X is not None and y is not None:
            X = validate_table(X, min_row_count=2)
            self._validate_columns(X, reset=True)
            regressors, values = to_regressor_frame(X), validate_target(y)
            if len(regressors) != len(values):
                raise InputError(
                    f"X and y need the same length; got {len(regressors)} and {len(values)}."
                )
            self._row_labels = regressors.index if isinstance(X, pd.DataFrame) else None
            self._trailing_blank_count = int(values.notna().to_numpy()[::-1].argmax())
            warn_if_misaligned(regressors.index, values.index)
            if is_dated(regressors.index) or not isinstance(y, pd.Series):
                values = values.set_axis(regressors.index)
            data, column_keywords = join_regressors(values, regressors)
            read_keywords = column_keywords | read_keywords
        settings = self.get_params(deep=False)
        del settings["gap"]
        self.result_ = search(data, future=future, **settings, **read_keywords)
        return self

    def predict(
        self, X: Any = None, *, horizon: int | None = None, future: Future = None
    ) -> pd.Series | FloatArray:
        """Return point forecasts. ``result_.forecast()`` has the prediction intervals.

        Parameters
        ----------
        X : int, DataFrame, 2-D array-like or sparse matrix, optional
            A number of steps, or the known regressors of the steps to forecast. Each row's step is
            given by its date, or by an integer pandas index that continues that of `fit`. Otherwise
            the rows are consecutive steps that begin `gap` steps after those of `fit`.
        horizon : int, optional
            The number of steps, in place of `X`. By default the horizon of the search.
        future : DataFrame, path or file object, optional
            The future values of the known regressors, if `X` does not hold them.

        Returns
        -------
        pandas.Series or numpy.ndarray
            For a number of steps, a Series indexed by time. For rows, an array with one forecast
            for each, as scikit-learn's meta-estimators require.

        Raises
        ------
        InputError
            If `X` has other columns than in `fit`, its times do not follow the training data, two
            of its rows for one time differ, or two arguments conflict.
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.

        Warns
        -----
        UserWarning
            If `X` skips steps whose regressors `fit` did not receive either. They are then copied
            from the next row.

        Examples
        --------
        >>> import pandas as pd
        >>> from selection import AutoForecaster
        >>> X = pd.DataFrame(index=pd.date_range("2020-01", periods=30, freq="MS"))
        >>> forecaster = AutoForecaster(2, spaces="theta").fit(X[:24], list(range(24)))
        >>> forecaster.predict(X[28:]).tolist()
        [28.0, 29.0]
        """
        check_is_fitted(self)
        if X is not None and horizon is not None:
            raise InputError("X and horizon both set the steps to forecast. Pass only one of them.")
        if X is None or isinstance(X, numbers.Integral):
            return self.result_.forecast(horizon if X is None else int(X), None, future)["forecast"]
        X = validate_table(X, min_row_count=1)
        if future is None and hasattr(self, "n_features_in_"):
            self._validate_columns(X, reset=False)
        regressors = to_regressor_frame(X)
        leads = find_lead_indices(regressors.index, self.result_.data)
        if leads is None:
            leads = self._trailing_blank_count + self._count_rows_since_fit(regressors.index)
        if regressors.shape[1]:
            if future is not None:
                raise InputError("X and future both hold the regressors. Pass only one of them.")
            future = build_future_regressors(regressors, leads, self.result_.data)
        forecast = self.result_.forecast(int(leads.max()) + 1, None, future)
        return forecast["forecast"].to_numpy()[leads]

    def _validate_columns(self, X: Any, reset: bool) -> None:
        """Record the count and names of the columns of `X` or, unless `reset`, compare them."""
        with raise_as_input_error():
            validate_data(self, X, reset=reset, skip_check_array=True)

    def _count_rows_since_fit(self, index: pd.Index) -> IntArray:
        """Return the number of rows between the last row of `fit` and each row of `index`."""
        labels = self._row_labels
        if labels is not None and {labels.dtype.kind, index.dtype.kind} <= {"i", "u"}:
            step = int(np.diff(labels).min())
            offsets = index.to_numpy(np.int64) - int(labels[-1])
            if step > 0 and (offsets > 0).all() and not (offsets % step).any():
                return offsets // step - 1
        if self.gap is None:
            warnings.warn(
                "X has no dates, and no row numbers that continue those of fit, so its rows are "
                "assumed to follow those of fit directly. That is wrong under KFold, or a splitter "
                "with a gap. Give X dates, or set AutoForecaster(gap=) to the splitter's gap, or "
                "to 0.",
                stacklevel=3,
            )
        return np.arange(len(index)) + (self.gap or 0)
