"""`SearchResult`, the result of a search of one series."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from selection.api.updatable_result import UpdatableResult
from selection.base.formatting import pluralize
from selection.base.notes import Note
from selection.calibration.distribution import DEFAULT_LEVELS
from selection.data import TimeSeries
from selection.evaluation.windows import encode_future_regressors
from selection.pipeline.adjustments import build_adjustment_table, build_forecast_adjustment_table
from selection.pipeline.fitted_model import (
    Model,
    compute_effects,
    decompose_model_forecast,
    fit_leaderboard_model,
)
from selection.pipeline.fold_models import build_fold_model_table
from selection.pipeline.preprocessing_notes import build_outlier_table
from selection.results.comparison import ModelComparison, compare_rows
from selection.results.health import Health
from selection.results.issued import build_issued_table
from selection.results.requests import ForecastColumns, Future, Levels, build_path_frame
from selection.results.trials import build_trials_table


@dataclass(frozen=True, eq=False, repr=False)
class SearchResult(UpdatableResult):
    """The result of `search`: a leaderboard, a recommended model and its forecast.

    Attributes
    ----------
    run : Run
        The plain data that `save` writes. Its layout is internal.

    Examples
    --------
    >>> from selection import search
    >>> result = search(list(range(24)), 2, spaces="theta")
    >>> result.leaderboard.loc[0, "model"], result.metric, result.horizon
    ('Drift', 'mase', 2)
    >>> list(result.backtests)
    ['model', 'fold', 'origin', 'time', 'lead', 'actual', 'forecast']
    >>> result.recommended
    <Model Drift>
    """

    @property
    def data(self) -> TimeSeries:
        """The series, with any updates."""
        return self.run.single_series.data

    @property
    def metric(self) -> str:
        """The name of the leaderboard column that ranks the models."""
        return self.run.single_series.ranking.metric

    @property
    def notes(self) -> tuple[Note, ...]:
        """The notes on the search and the forecast. Those on the data are in ``data.notes``."""
        return self.run.single_series.all_notes

    @property
    def leaderboard(self) -> pd.DataFrame:
        """The backtest errors of every model, best first.

        The columns are `rank`, `model`, `family`, one for each metric, `aic`, `aic_group`,
        `p_value`, `tied`, `recommended`, `preprocessed`, `regressors`, `status` and `reason`.
        `p_value` tests whether the row may be the best, and it is `tied` from 0.05. Both are
        missing if there are too few origins.
        """
        return self.run.single_series.leaderboard

    @cached_property
    def backtests(self) -> pd.DataFrame:
        """The forecasts of every ranked model on every fold.

        The columns are `model`, `fold`, `origin`, `time`, `lead`, `actual` and `forecast`.
        """
        return self.run.single_series.ranking.build_backtest_frame()

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The hyperparameters of each network and `Boosting` row, in leaderboard order.

        The columns are `rank`, `model`, `family`, the metric, `status`, `partly_trained`,
        `epochs_run` (the mean over the folds, after early stopping), then one for each
        hyperparameter. `epochs` is the limit.
        """
        return build_trials_table(self.run.single_series.ranking)

    @property
    def holdout(self) -> pd.DataFrame | None:
        """The errors and interval coverage of each finalist on the holdout, or None without one."""
        return self.run.single_series.holdout_scores

    @property
    def issued(self) -> pd.DataFrame:
        """Every forecast that this run has issued, with its values at the time of issue.

        The columns are `model`, `origin`, `time`, `lead`, `forecast`, the 80% and
        95% bounds, and `replaced`.
        """
        return build_issued_table(self.run.single_series.issued, self.data.y.index)

    @property
    def track_record(self) -> pd.DataFrame:
        """The issued forecasts whose actual values are now known.

        The columns are `origin`, `time`, `lead`, `actual`, `forecast`, the 80% and
        95% bounds, `error`, `inside_80` and `inside_95`.
        """
        return self.run.single_series.track_record

    @property
    def health(self) -> Health:
        """Whether the latest values are consistent with the forecast of the model in use.

        Its `status` is "ok", "watch" or "search again", and its `reason` explains that.
        """
        return self.run.single_series.health

    @cached_property
    def effects(self) -> pd.DataFrame:
        """The effect of each known regressor and holiday on one step of the forecast.

        The columns are `effect`, `lower_95` and `upper_95`, in the units of the target.
        """
        return compute_effects(self.run, self._fitter, self._series_id)

    @property
    def unusual(self) -> pd.DataFrame:
        """The outliers that were replaced before the statistical models were fitted.

        The columns are `time`, `value` and `expected`.
        """
        return build_outlier_table(self._fitter.get_window(self._series_id))

    @property
    def top_ranked(self) -> Model:
        """The first model of the leaderboard, fitted on all the data."""
        return self.model(str(self.run.single_series.ranking.best_model_name))

    @property
    def recommended(self) -> Model:
        """The model in use, fitted on all the data. Its `reason` explains the recommendation."""
        return self.model(self.run.single_series.recommendation.name)

    def model(self, name: str) -> Model:
        """Return any ranked model, fitted on all the data.

        Parameters
        ----------
        name : str
            A name from ``leaderboard["model"]``.

        Returns
        -------
        Model
            The fitted model.

        Raises
        ------
        InputError
            If `name` is not a ranked model, or cannot be fitted to the latest data.

        Examples
        --------
        >>> from selection import search
        >>> result = search(list(range(24)), 2, spaces="theta")
        >>> result.model("Naive").forecast()["forecast"].tolist()
        [23.0, 23.0]
        """
        return fit_leaderboard_model(self.run, self._fitter, self._series_id, name)

    def compare_models(self, first: str, second: str) -> ModelComparison:
        """Test whether two models differ in their backtest losses, and show where they do.

        Parameters
        ----------
        first, second : str
            The names of two ranked rows, from ``leaderboard["model"]``.

        Returns
        -------
        ModelComparison
            The Diebold-Mariano `statistic` and `p_value`, and the scores `by_lead` and `by_fold`.

        Raises
        ------
        InputError
            If a name is not that of a ranked row.

        Examples
        --------
        >>> from selection import search
        >>> result = search(list(range(24)), 2, spaces="theta")
        >>> comparison = result.compare_models("Drift", "Naive")
        >>> comparison.statistic < 0, comparison.p_value < 0.05
        (True, True)
        """
        return compare_rows(self.run, first, second)

    def forecast(
        self,
        horizon: int | None = None,
        level: Levels = DEFAULT_LEVELS,
        future: Future = None,
        *,
        quantiles: Levels = None,
    ) -> pd.DataFrame:
        """Return the issued forecast with its prediction intervals.

        Another `horizon` or `future` gives a scenario forecast, which is not recorded in `issued`.

        Parameters
        ----------
        horizon : int, optional
            The number of steps. By default the result's `horizon`.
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
        >>> result = search(list(range(24)), 2, spaces="theta")
        >>> result.forecast(level=90, quantiles=0.99)
            forecast  lower_90  upper_90   q99  mean
        24      24.0      24.0      24.0  24.0  24.0
        25      25.0      25.0      25.0  25.0  25.0
        """
        columns = ForecastColumns.from_request(level, quantiles)
        (forecast,) = self._get_forecasts(horizon, future).values()
        return columns.build_step_frame(forecast, self.data)

    def total(
        self,
        horizon: int | None = None,
        level: Levels = DEFAULT_LEVELS,
        future: Future = None,
        *,
        quantiles: Levels = None,
    ) -> pd.Series:
        """Return the sum of the forecast means over the horizon, with its prediction intervals.

        Parameters
        ----------
        horizon : int, optional
            The number of steps. By default the result's `horizon`.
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
        >>> result = search(list(range(24)), 2, spaces="theta")
        >>> print(result.total()["forecast"])
        49.0
        """
        columns = ForecastColumns.from_request(level, quantiles)
        (forecast,) = self._get_forecasts(horizon, future).values()
        return columns.build_total_series(forecast)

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
            The number of steps. By default the result's `horizon`.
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
        >>> result = search(y, 3, spaces="theta")
        >>> paths = result.simulate_paths()
        >>> paths.shape
        (3, 1000)
        >>> print(abs(paths.sum().mean() - result.total()["mean"]) < 0.01)
        True
        """
        (forecast,) = self._get_forecasts(horizon, future).values()
        return build_path_frame(forecast, self.data, path_count)

    def decompose_forecast(self, horizon: int | None = None, future: Future = None) -> pd.DataFrame:
        """Return the parts of the issued forecast: trend, season, and each regressor and holiday.

        Parameters
        ----------
        horizon : int, optional
            The number of steps. By default the result's `horizon`.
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
        >>> search(list(range(24)), 2, spaces="theta").decompose_forecast()
            trend  seasonal
        24   24.0       0.0
        25   25.0       0.0
        """
        horizon, scenario_data = self._resolve_request(horizon, future)
        (forecast,) = self._compute_forecasts(horizon, scenario_data).values()
        known = encode_future_regressors(scenario_data.get(self._series_id, self.data), horizon)
        return decompose_model_forecast(self.recommended, known, forecast)

    def get_fold_models(self, name: str) -> pd.DataFrame:
        """Return the model and the estimates that a row used on each fold, by fitting it again.

        Parameters
        ----------
        name : str
            A name from ``leaderboard["model"]``.

        Returns
        -------
        pandas.DataFrame
            A row for each fold. The columns are `fold`, `origin`, `model` (as resolved on that
            fold), `parameters` (a dict), `estimation_fold` (whose training window gave them) and
            `reproduced` (whether the new fit gives the saved forecasts). See docs/audit.md.

        Raises
        ------
        InputError
            If `name` is not a ranked model, or can no longer be fitted on a fold.

        Examples
        --------
        >>> from selection import RollingOrigin, search
        >>> cv = RollingOrigin(folds=3, refit_every=2)
        >>> result = search(list(range(24)), 2, spaces="theta", cv=cv)
        >>> result.get_fold_models("Drift")["estimation_fold"].tolist()
        [1, 1, 3]
        """
        return build_fold_model_table(self.run, name)

    def get_adjustments(self, fold: int | None = None, *, name: str | None = None) -> pd.DataFrame:
        """Return what preprocessing removed from each value of a training window.

        Parameters
        ----------
        fold : int, optional
            The fold, counted from 1. By default the latest data, in full.
        name : str, optional
            A name from ``leaderboard["model"]``. By default the adjustments of ETS and Theta.

        Returns
        -------
        pandas.DataFrame
            A row for each time. The columns are `value`, one for each holiday, regressor or
            calendar effect, `level_shifts`, `outliers`, `other`, and `adjusted`: `value` minus
            the columns between them, which the model was fitted to.

        Raises
        ------
        InputError
            If there is no such fold, or `name` is not a ranked model other than the combination.

        Examples
        --------
        >>> from selection import search
        >>> result = search([5.0] * 12 + [90.0] + [5.0] * 11, 2, spaces="theta")
        >>> result.get_adjustments().loc[12, ["value", "outliers", "adjusted"]].tolist()
        [90.0, 85.0, 5.0]
        """
        return build_adjustment_table(self.run, fold, name)

    def get_forecast_adjustments(
        self, fold: int | None = None, *, name: str | None = None
    ) -> pd.DataFrame:
        """Return how the effects of `get_adjustments` are added back to a model's forecast.

        Parameters
        ----------
        fold : int, optional
            The fold, counted from 1. By default the latest data, in full.
        name : str, optional
            A name from ``leaderboard["model"]``. By default the adjustments of ETS and Theta.

        Returns
        -------
        pandas.DataFrame
            A row for each time after the origin, with the columns `factor` and `shift`. The
            forecast is that of the adjusted values times `factor`, plus `shift`.

        Raises
        ------
        InputError
            As `get_adjustments` does, or if future values of a known regressor are missing.

        Examples
        --------
        >>> from selection import search
        >>> search(list(range(24)), 2, spaces="theta").get_forecast_adjustments()
            factor  shift
        24     1.0    0.0
        25     1.0    0.0
        """
        return build_forecast_adjustment_table(self.run, fold, name)

    @property
    def _series_id(self) -> Hashable:
        return next(iter(self.run.series))

    def __repr__(self) -> str:
        series_run = self.run.single_series
        return (
            f"<SearchResult {self.data.name!r}: {series_run.ranking.ranked_count} models on "
            f"{pluralize(len(series_run.ranking.folds), 'fold')}, "
            f"recommends {series_run.recommendation.name}>"
        )
