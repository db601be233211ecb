"""`Model`, the public view of a fitted model: indexed by time, with prediction intervals."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from selection.base.arrays import FloatArray
from selection.base.errors import FitError, InputError
from selection.base.failures import Failure
from selection.base.threads import limit_blas_threads_in_methods
from selection.calibration.distribution import DEFAULT_LEVELS, QUANTILE_GRID, Forecast
from selection.calibration.intervals import (
    build_uncalibrated_forecast,
    calibrate_forecast,
    clip_forecast,
)
from selection.calibration.paths import select_steps
from selection.data import TimeSeries
from selection.ensemble.combination import CombinationFit, get_members
from selection.evaluation.windows import build_target_window, encode_future_regressors
from selection.models.protocol import Candidate, FittedModel
from selection.models.refits import catch_fit_error, predict_finite
from selection.pipeline import decomposition
from selection.pipeline.family_members import FamilyMembers
from selection.pipeline.feature_effects import build_effects_table
from selection.pipeline.fitted_values import compute_fitted_values
from selection.pipeline.fitting import Fitter
from selection.pipeline.keras_export import build_keras_inputs
from selection.preprocessing.bounds import ForecastBounds, compute_forecast_bounds
from selection.ranking.leaderboard import Leaderboard
from selection.results.requests import (
    ForecastColumns,
    Future,
    Levels,
    build_path_frame,
    validate_horizon,
)
from selection.results.run import Run


@limit_blas_threads_in_methods
@dataclass(frozen=True, eq=False, repr=False)
class Model(FamilyMembers):
    """A model that is fitted on all the data. `SearchResult` and `OrderSelection` return it.

    Some members exist only for some families, as their descriptions say. For any other family they
    raise `AttributeError`, so `hasattr` tests for them.

    Attributes
    ----------
    name : str
        The name on the leaderboard.
    reason : str
        Why the model is recommended. It is empty for every other model.

    Examples
    --------
    >>> from selection import Arima, select_order
    >>> y = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4]
    >>> model = select_order(y, Arima(1, 0, 0, constant=True)).best
    >>> model.order, round(model.params["ar.L1"].item(), 1)
    ((1, 0, 0), 0.2)
    >>> len(model.residuals), list(model.coefficients)
    (20, ['estimate', 'std_error', 'z', 'p_value', 'lower_95', 'upper_95'])
    >>> hasattr(model, "aic"), hasattr(model, "history")
    (True, False)
    """

    name: str
    _fit: FittedModel
    _fitter: Fitter
    _key: Hashable  # The series' key in `_fitter`.
    _horizon: int
    _candidate: Candidate | None = None  # None unless the model is a row of a search.
    _leaderboard: Leaderboard | None = None  # Its backtest errors calibrate the intervals.
    reason: str = ""

    @property
    def params(self) -> pd.Series:
        """The estimated parameters by name. For a combination or an average, the weights."""
        return pd.Series(dict(self._fit.params), name=self.name)

    @property
    def residuals(self) -> pd.Series:
        """The one-step errors by time, without missing values and the initialization period."""
        values = self._fit.residuals
        index = self._data.y.index[len(self._data.y) - len(values) :]
        return pd.Series(values, index, name="residual").dropna()

    @cached_property
    def fitted_values(self) -> pd.Series:
        """The one-step forecasts of the data by time, in the data's units.

        Missing values and the initialization period are omitted. A model without `residuals`, and
        a combination with such a member, has only the latest values of a long series.
        """
        values = compute_fitted_values(self._fit, self._fitter, self._key, self._candidate)
        fitted = pd.Series(values, self._data.y.index, name="fitted").dropna()
        if self._leaderboard is None:
            return fitted
        lower, upper = self._data.bounds
        return fitted.clip(0 if lower is None and self._data.y.min() >= 0 else lower, upper)

    @property
    def members(self) -> tuple[Model, ...]:
        """The component models. Only for a combination or an average."""
        fit, members = self._fit, self._get_family_member("members")
        candidates = get_members(self._candidate) if self._candidate else {}
        names = (
            fit.member_names
            if isinstance(fit, CombinationFit)
            else [member.name for member in members]
        )
        return tuple(
            replace(self, name=name, _fit=member, _candidate=candidates.get(name), reason="")
            for name, member in zip(names, members, strict=True)
        )

    def forecast(
        self,
        horizon: int | None = None,
        level: Levels = DEFAULT_LEVELS,
        future: Future = None,
        *,
        quantiles: Levels = None,
    ) -> pd.DataFrame:
        """Return the forecast with its prediction intervals.

        Parameters
        ----------
        horizon : int, optional
            The number of steps. By default the horizon of the search.
        level : float, iterable of float or None, default (80, 95)
            The coverage of each prediction interval, in percent.
        future : DataFrame, path or file object, optional
            The future values of the known regressors. By default those stored with the data.
        quantiles : float or iterable of float, optional
            The probabilities of further quantiles, such as 0.95 for a column `q95`.

        Returns
        -------
        pandas.DataFrame
            A row for each time. The columns are `forecast`, `lower_80`, `upper_80` and so on for
            each level, then any quantiles, then `mean`.

        Raises
        ------
        InputError
            If an argument is invalid, or future values of a known regressor are missing.

        Examples
        --------
        >>> from selection import search
        >>> model = search(list(range(24)), 2, spaces="theta").model("Drift")
        >>> model.forecast(3)["forecast"].tolist()
        [24.0, 25.0, 26.0]
        """
        columns = ForecastColumns.from_request(level, quantiles)
        return columns.build_step_frame(
            self._compute_forecast(horizon, columns, future), self._data
        )

    def total(
        self,
        horizon: int | None = None,
        level: Levels = DEFAULT_LEVELS,
        future: Future = None,
        *,
        quantiles: Levels = None,
    ) -> pd.Series:
        """Return the sum of the forecast over the horizon, with its prediction intervals.

        The intervals are narrower than the sums of the steps' bounds.

        Parameters
        ----------
        horizon : int, optional
            The number of steps. By default the horizon of the search.
        level : float, iterable of float or None, default (80, 95)
            The coverage of each prediction interval, in percent.
        future : DataFrame, path or file object, optional
            The future values of the known regressors. By default those stored with the data.
        quantiles : float or iterable of float, optional
            The probabilities of further quantiles, such as 0.95 for a column `q95`.

        Returns
        -------
        pandas.Series
            The sum, indexed by the column names of `forecast`.

        Raises
        ------
        InputError
            If an argument is invalid, or future values of a known regressor are missing.

        Examples
        --------
        >>> from selection import search
        >>> model = search(list(range(24)), 2, spaces="theta").model("Drift")
        >>> print(model.total(3)["forecast"])
        75.0
        """
        columns = ForecastColumns.from_request(level, quantiles)
        return columns.build_total_series(self._compute_forecast(horizon, columns, future))

    def simulate_paths(
        self, path_count: int = 1000, *, horizon: int | None = None, future: Future = None
    ) -> pd.DataFrame:
        """Return equally likely sample paths of the future. Every call gives the same ones.

        Each step has the distribution of `forecast`, and the steps are correlated as in `total`.

        Parameters
        ----------
        path_count : int, default 1000
            The number of paths. From 1000, their mean is the forecast's `mean` at every step.
        horizon : int, optional
            The number of steps. By default the horizon of the search.
        future : DataFrame, path or file object, optional
            The future values of the known regressors. By default those stored with the data.

        Returns
        -------
        pandas.DataFrame
            A row for each time, and a column for each path, numbered from 0.

        Raises
        ------
        InputError
            If an argument is invalid, future values of a known regressor are missing, or the
            table would have more than 100,000,000 values.

        Examples
        --------
        >>> from selection import search
        >>> y = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4]
        >>> model = search(y, 3, spaces="theta").recommended
        >>> paths = model.simulate_paths()
        >>> paths.shape
        (3, 1000)
        >>> print(abs(paths.sum().mean() - model.total()["mean"]) < 0.01)
        True
        """
        forecast = self._compute_forecast(horizon, ForecastColumns(), future)
        return build_path_frame(forecast, self._data, path_count)

    def decompose_forecast(self, horizon: int | None = None, future: Future = None) -> pd.DataFrame:
        """Return the parts of the forecast: trend, season, and each regressor and holiday.

        Parameters
        ----------
        horizon : int, optional
            The number of steps. By default the horizon of the search.
        future : DataFrame, path or file object, optional
            The future values of the known regressors. By default those stored with the data.

        Returns
        -------
        pandas.DataFrame
            A row for each time, whose sum is the `forecast`. The columns are `trend`, `seasonal`,
            each known regressor, and each holiday that changes the forecast.

        Raises
        ------
        InputError
            If an argument is invalid, or future values of a known regressor are missing.

        Examples
        --------
        >>> from selection import search
        >>> result = search([1, 6, 2] * 8, 3, season_length=3, spaces="theta")
        >>> result.model("Seasonal naive").decompose_forecast().round(6)["seasonal"].tolist()
        [-2.0, 3.0, -1.0]
        """
        known = self._encode_future(horizon, future)
        return decompose_model_forecast(
            self, known, self._predict_distribution(known, ForecastColumns())
        )

    def summary(self) -> str:
        """Return a description of the fit.

        Returns
        -------
        str
            The name and the parameters. An ARIMA model adds standard errors and residual tests.

        Examples
        --------
        >>> from selection import search
        >>> model = search(list(range(24)), 2, spaces="theta").model("Drift")
        >>> model.summary().splitlines()[0]
        'Drift'
        """
        resolved_name = getattr(self._fit, "name", self.name)
        title = (
            self.name if self.name.startswith(resolved_name) else f"{self.name}: {resolved_name}"
        )
        return _MultilineText(f"{title}\n{self._fit.summary()}")

    def keras_inputs(
        self, data: TimeSeries | None = None, future: Future = None
    ) -> tuple[Any, Callable[[Any], pd.Series]]:
        """Return the inputs from which `to_keras` forecasts, and the inverse of its scaling.

        Only for networks; docs/networks.md has an example.

        Parameters
        ----------
        data : TimeSeries, optional
            The series to forecast from, with the start and the columns of the training data. By
            default the training data. The scalers are not fitted again.
        future : DataFrame, path or file object, optional
            The future values of the known regressors. By default those stored with the data.

        Returns
        -------
        inputs : numpy.ndarray or list of numpy.ndarray
            The argument of the Keras model.
        decode : callable
            Maps the Keras model's outputs to a Series of point forecasts by time, in the data's
            units. It has the steps of one pass of the network, up to the search's horizon.

        Raises
        ------
        InputError
            If `data` does not match the training data, or a known regressor's future is missing.
        """
        encode = self._get_family_member("keras_inputs")
        return build_keras_inputs(encode, self._data, data, self._horizon, future)

    def __repr__(self) -> str:
        return f"<Model {self.name}>"

    @property
    def _data(self) -> TimeSeries:
        return self._fitter.series[self._key]

    def _compute_forecast(
        self, horizon: int | None, columns: ForecastColumns, future: Future
    ) -> Forecast:
        return self._predict_distribution(self._encode_future(horizon, future), columns)

    def _encode_future(self, horizon: int | None, future: Future) -> FloatArray:
        horizon = self._horizon if horizon is None else validate_horizon(horizon)
        return encode_future_regressors(self._data, horizon, future)

    def _predict_distribution(self, regressors: FloatArray, columns: ForecastColumns) -> Forecast:
        """Return the forecast distribution, calibrated on the backtest errors if there are any."""
        horizon = len(regressors)
        backtest_errors = (
            self._leaderboard.get_backtest_errors(self.name) if self._leaderboard else None
        )
        if backtest_errors is not None:
            regressors = pad_future_regressors(regressors, self._horizon)
        prediction = catch_fit_error(predict_finite, self._fit, regressors)
        if isinstance(prediction, Failure) and isinstance(self._fit, CombinationFit):
            prediction = self._fit.predict_without_failures(regressors)
        if isinstance(prediction, Failure):
            raise InputError(
                f"{self.name} cannot forecast from the latest data: {prediction}. Use another "
                "model."
            )
        window = build_target_window(self._data, len(regressors))
        if backtest_errors is not None:
            forecast = calibrate_forecast(
                prediction, backtest_errors, window, run_horizon=self._horizon
            )
            return select_steps(forecast, slice(horizon))
        forecast = build_uncalibrated_forecast(
            prediction, np.union1d(QUANTILE_GRID, columns.probabilities)
        )
        return (
            clip_forecast(forecast, compute_forecast_bounds(window))
            if self._leaderboard
            else forecast
        )


class _MultilineText(str):
    """A string that displays with its line breaks at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)


def pad_future_regressors(regressors: FloatArray, horizon: int) -> FloatArray:
    """Return `regressors` (steps, columns), with the last row repeated up to `horizon` steps.

    A forecast shorter than the run's horizon is the start of a padded one, so that the same
    backtest leads calibrate both.
    """
    return regressors[np.arange(max(len(regressors), horizon)).clip(max=len(regressors) - 1)]


def fit_leaderboard_model(run: Run, fitter: Fitter, key: Hashable, name: str) -> Model:
    """Return the ranked model `name` of the series `key`, fitted on its latest data."""
    series_run = run.series[key]
    candidate = series_run.ranking.get_usable_row(name).candidate
    try:
        fit = fitter.fit(key, candidate)
    except FitError as error:
        raise InputError(format_refit_failure(name, error)) from None
    reason = series_run.recommendation.reason if name == series_run.recommendation.name else ""
    return Model(name, fit, fitter, key, run.horizon, candidate, series_run.ranking, reason)


def compute_effects(run: Run, fitter: Fitter, key: Hashable) -> pd.DataFrame:
    """Return the regressor and holiday effects on the forecast of the series `key`.

    They are those of the model in use. Raises `InputError` if it cannot be fitted.
    """
    fit = fit_leaderboard_model(run, fitter, key, run.series[key].recommendation.name)._fit
    try:
        return build_effects_table(fit, fitter.get_window(key), run.horizon)
    except FitError as error:
        raise InputError(
            "Effects need forecasts for other regressor values, and the model in use fails on "
            f"one: {error}. Choose another model."
        ) from None


def decompose_model_forecast(model: Model, known: FloatArray, forecast: Forecast) -> pd.DataFrame:
    """Return the parts of `forecast`, which `model` made for the future regressors `known`."""
    window = model._fitter.get_window(model._key)
    errors = model._leaderboard.get_backtest_errors(model.name) if model._leaderboard else None

    @cache
    def get_bounds(horizon: int) -> ForecastBounds:
        return compute_forecast_bounds(build_target_window(model._data, horizon))

    def predict_point(regressors: FloatArray) -> FloatArray:
        prediction = model._fit.predict(regressors).cap_log_deviation()
        point = prediction.expected_value if errors and errors.is_mean_optimal else prediction.point
        return get_bounds(len(point)).clip(point) if model._leaderboard else point

    padded = pad_future_regressors(known, model._horizon) if errors else known
    names = [str(name) for name in model._data.known]
    points = ForecastColumns().build_step_frame(forecast, model._data)["forecast"]
    try:
        return decomposition.decompose_forecast(predict_point, window, padded, names, points)
    except FitError as error:
        raise InputError(
            "A decomposition needs forecasts beyond the horizon and for other regressor values, "
            f"and {model.name} fails on one: {error}. Decompose another model."
        ) from None


def format_refit_failure(name: str, reason: object) -> str:
    """Return the message that the model `name` cannot be refitted, because of `reason`."""
    return f"{name} cannot be fitted to the latest data: {reason}. Search again."
