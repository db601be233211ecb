"""`PanelResult`, the result of `search_many`."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from selection.api.result import SearchResult
from selection.api.updatable_result import UpdatableResult
from selection.base.notes import Note
from selection.calibration.distribution import DEFAULT_LEVELS
from selection.data import Panel
from selection.pipeline import group_sums
from selection.pipeline.forecasting import evaluate_holdouts
from selection.pipeline.preprocessing_notes import build_outlier_table
from selection.pipeline.search import rebuild_full_leaderboard
from selection.pipeline.summands import Summands, collect_summands
from selection.pipeline.update import create_fitter
from selection.results import tables, wins
from selection.results.comparison import ModelComparison, compare_pooled_rows
from selection.results.panel_notes import collect_notes
from selection.results.requests import ForecastColumns, Future, Levels
from selection.results.run import Run


@dataclass(frozen=True, eq=False, repr=False)
class PanelResult(UpdatableResult):
    """The result of `search_many`: a recommended model and a forecast for each series.

    ``panel[id]`` gives the `SearchResult` of one series. Iteration, ``in`` and ``len`` apply to the
    ids of the series that were searched.

    Attributes
    ----------
    run : Run
        The plain data that `save` writes. Its layout is internal.

    Examples
    --------
    >>> from selection import search_many
    >>> series = {"a": list(range(24)), "b": list(range(100, 124))}
    >>> panel = search_many(series, 2, spaces="theta")
    >>> list(panel)
    ['a', 'b']
    >>> panel.recommendations["model"].tolist()
    ['Drift', 'Drift']
    >>> panel["b"].forecast()["forecast"].tolist()
    [124.0, 125.0]
    """

    @property
    def data(self) -> Panel:
        """The series, with any updates."""
        return self.run.panel

    @property
    def notes(self) -> tuple[Note, ...]:
        """The notes on the search and the forecasts. Those on the data are in ``data.notes``."""
        return collect_notes(self.run)

    @cached_property
    def metric(self) -> str:
        """The name of the leaderboard column that ranks the models."""
        return tables.get_ranking_metric(self.run)

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """The backtest errors of the models that the series share, pooled over the same series.

        The columns are `rank`, `model`, `family`, one for each metric, `p_value` and `tied` (as for
        one series), `series` (the number of series that were pooled or, for an unranked model,
        that it ran on), `preprocessed` (in any of them), `status` and `reason`.
        """
        return tables.build_leaderboard_table(self.run)

    @cached_property
    def recommendations(self) -> pd.DataFrame:
        """The model in use for each series.

        The columns are the ids, `model`, `family`, one for each metric, `baseline_mae`, any holdout
        errors, `compared` (whether `leaderboard` includes the series), and `reason`.
        """
        return tables.build_recommendation_table(self.run)

    @cached_property
    def backtests(self) -> pd.DataFrame:
        """The forecasts of each series' ranked models on every fold.

        The columns are the ids, `model`, `fold`, `origin`, `time`, `lead`, `actual` and `forecast`.
        Of an ARIMA grid's single orders, only the best is kept: ``panel[id].backtests`` has all.
        """
        frames = {key: self.run.series[key].ranking.build_backtest_frame() for key in self}
        return tables.stack_tables(frames, self.run)

    @cached_property
    def best_models(self) -> pd.DataFrame:
        """The top-ranked row of each series, against its recommended model.

        The columns are the ids, `model`, `family`, `metric`, `loss`, `recommended_model`,
        `recommended_loss` and `margin`, the fraction by which `loss` is lower.
        """
        return wins.build_best_model_table(self.run)

    @cached_property
    def family_wins(self) -> pd.DataFrame:
        """The number of series on which each `family` wins and loses, by its best row on each.

        `series` counts those on which it ran, `wins` those where no row has a lower loss, and
        `losses` the others. The last columns are `better_than_recommended` and
        `worse_than_recommended`.
        """
        return wins.build_family_win_table(self.run)

    @property
    def failures(self) -> pd.DataFrame:
        """The ids of the series with no forecast or with rejected new rows, and the `reason`."""
        return tables.build_failure_table(self.run)

    @property
    def issued(self) -> pd.DataFrame:
        """Every forecast that this run has issued, with its values at the time of issue.

        The columns are the ids, `model`, `origin`, `time`, `lead`, `forecast`, the 80% and
        95% bounds, and `replaced`.
        """
        return tables.build_issued_panel_table(self.run)

    @property
    def track_record(self) -> pd.DataFrame:
        """The issued forecasts whose actual values are now known.

        The columns are the ids, `origin`, `time`, `lead`, `actual`, `forecast`, the 80% and
        95% bounds, `error`, `inside_80` and `inside_95`.
        """
        return tables.build_track_record_table(self.run)

    @cached_property
    def health(self) -> pd.DataFrame:
        """Each series' `status` ("ok", "stale", "watch" or "search again") and its `reason`."""
        return tables.build_health_table(self.run)

    @cached_property
    def unusual(self) -> pd.DataFrame:
        """The outliers that were replaced before the statistical models were fitted.

        The columns are the ids, `time`, `value` and `expected`.
        """
        outliers = {key: build_outlier_table(self._fitter.get_window(key)) for key in self}
        return tables.stack_tables(outliers, self.run)

    def compare_models(self, first: str, second: str) -> ModelComparison:
        """Test whether two models differ in their pooled losses, and show where they do.

        Parameters
        ----------
        first, second : str
            The names of two ranked rows, from ``leaderboard["model"]``.

        Returns
        -------
        ModelComparison
            The Diebold-Mariano `statistic` and `p_value`, and the scores `by_lead`, `by_fold` and
            `by_series`.

        Raises
        ------
        InputError
            If a name is not that of a ranked row.

        Examples
        --------
        >>> from selection import search_many
        >>> series = {"a": list(range(24)), "b": list(range(100, 124))}
        >>> search_many(series, 2, spaces="theta").compare_models("Drift", "Naive").by_series
          series  first  second  difference
        0      a    0.0     1.5        -1.5
        1      b    0.0     1.5        -1.5
        """
        return compare_pooled_rows(self.run, first, second)

    def forecast(
        self,
        horizon: int | None = None,
        level: Levels = DEFAULT_LEVELS,
        future: Future = None,
        *,
        quantiles: Levels = None,
        by: str | Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """Return the forecast of each series or group, with its prediction intervals.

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
        by : str or sequence of str, optional
            The id columns to group by. The result then has the sum of the series' means in each
            group, and ``by=[]`` gives the grand total. A sum excludes the series that are totals of
            others, and forecasts a stale series across its gap.

        Returns
        -------
        pandas.DataFrame
            A row for each series or group and each time. The columns are the ids, the time,
            `forecast`, the bounds of each level, any quantiles, and `mean`.

        Raises
        ------
        InputError
            If an argument is invalid, or future values of a known regressor are missing.

        Examples
        --------
        >>> from selection import search_many
        >>> series = {"a": list(range(24)), "b": list(range(100, 124))}
        >>> panel = search_many(series, 2, spaces="theta")
        >>> panel.forecast()["forecast"].tolist()
        [24.0, 25.0, 124.0, 125.0]
        >>> panel.forecast(by=[])["forecast"].round(2).tolist()
        [148.0, 150.0]
        """
        columns = ForecastColumns.from_request(level, quantiles)
        if by is None:
            return tables.build_forecast_table(
                self.run, self._get_forecasts(horizon, future), columns
            )
        names, sums = self._compute_group_sums(horizon, future, by)
        return group_sums.tabulate_group_sums(self.run, names, sums, columns)

    def total(
        self,
        horizon: int | None = None,
        level: Levels = DEFAULT_LEVELS,
        future: Future = None,
        *,
        quantiles: Levels = None,
        by: str | Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """Return the sum over the horizon of each series or group, with its prediction intervals.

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
        by : str or sequence of str, optional
            The id columns to group by. The result then has the sum of the series' means in each
            group, and ``by=[]`` gives the grand total. A sum excludes the series that are totals of
            others, and forecasts a stale series across its gap.

        Returns
        -------
        pandas.DataFrame
            A row for each series or group, with the columns of `forecast` other than the time.

        Raises
        ------
        InputError
            If an argument is invalid, or future values of a known regressor are missing.

        Examples
        --------
        >>> from selection import search_many
        >>> series = {"a": list(range(24)), "b": list(range(100, 124))}
        >>> panel = search_many(series, 2, spaces="theta")
        >>> panel.total()[["series", "forecast"]]
          series  forecast
        0      a      49.0
        1      b     249.0
        """
        columns = ForecastColumns.from_request(level, quantiles)
        if by is None:
            return tables.build_total_table(self.run, self._get_forecasts(horizon, future), columns)
        names, sums = self._compute_group_sums(horizon, future, by)
        return group_sums.tabulate_group_totals(self.run, names, sums, columns)

    def simulate_paths(
        self,
        path_count: int = 1000,
        *,
        horizon: int | None = None,
        future: Future = None,
        by: str | Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """Return equally likely joint sample paths. Every call gives the same ones.

        A column is one future of the whole panel, so its values may be summed over any series and
        times. Each step has the distribution of `forecast`.

        Parameters
        ----------
        path_count : int, default 1000
            The number of paths. From 1000, their mean is the forecast's `mean` at every step.
        horizon : int, optional
            The number of steps. By default the result's `horizon`.
        future : DataFrame, path or file object, optional
            The future values of the known regressors. By default those stored with the data.
        by : str or sequence of str, optional
            The id columns by which to sum the paths, as in `forecast`.

        Returns
        -------
        pandas.DataFrame
            A row for each series or group and each time. The columns are the ids, the time, and
            one for each path, numbered from 0.

        Raises
        ------
        InputError
            If an argument is invalid, future values of a known regressor are missing, or the
            table would have more than 100,000,000 values.

        Examples
        --------
        >>> from selection import search_many
        >>> series = {"a": list(range(24)), "b": list(range(100, 124))}
        >>> panel = search_many(series, 2, spaces="theta")
        >>> panel.simulate_paths(2)
          series  time      0      1
        0      a    24   24.0   24.0
        1      a    25   25.0   25.0
        2      b    24  124.0  124.0
        3      b    25  125.0  125.0
        >>> panel.simulate_paths(2, by=[])[0].tolist()
        [148.0, 150.0]
        """
        if by is None:
            forecasts = self._get_forecasts(horizon, future)
            return group_sums.build_path_table(self.run, forecasts, path_count, by)
        summands = self._collect_summands(horizon, future)
        return group_sums.build_path_table(summands.run, summands.forecasts, path_count, by)

    @cached_property
    def _issued_sums(self) -> dict[tuple[str, ...], dict[Hashable, group_sums.GroupSum]]:
        """The cache of the sums of the issued forecasts, by id columns."""
        return {}

    def _compute_group_sums(
        self, horizon: int | None, future: Future, by: str | Sequence[str]
    ) -> tuple[tuple[str, ...], dict[Hashable, group_sums.GroupSum]]:
        """Return the id columns `by` and their sums. The simulation also caches the grand total."""
        names = group_sums.validate_group_columns(self.data, by)
        sums = self._issued_sums if horizon is None and future is None else {}
        if names not in sums:
            summands = self._collect_summands(horizon, future)
            sums |= group_sums.compute_group_sums(summands.run, summands.forecasts, [names, ()])
        return names, sums[names]

    def _collect_summands(self, horizon: int | None, future: Future) -> Summands:
        """Return the series that group sums add up, with their forecasts."""
        horizon, scenario_data = self._resolve_request(horizon, future)
        forecasts = self._compute_forecasts(horizon, scenario_data)
        summands = collect_summands(self.run, self._fitter, forecasts, scenario_data, self._n_jobs)
        summands.raise_on_failure()
        return summands

    def __getitem__(self, key: Hashable) -> SearchResult:
        """Return the result of the series with the id `key`, or raise `KeyError`.

        Its individual ARIMA orders are backtested again, because storing those of every series
        would take gigabytes.
        """
        if key not in self:
            raise KeyError(f"{key!r}: {self.data.failures.get(key, 'no such series')}")
        series_run = rebuild_full_leaderboard(self.run, key, self._n_jobs)
        run = replace(self.run, series={**self.run.series, key: series_run})
        if run.settings.holdout:
            finalists = series_run.ranking.get_finalists(models_only=True)
            names = [series_run.recommendation.name, *finalists]
            run = evaluate_holdouts(run, {key: names}, self._n_jobs)
        candidates = [row.candidate for row in series_run.ranking.rows]
        states = self._fitter.collect_series_states(key, candidates, self._n_jobs)
        single_series_run = Run(
            {key: run.series[key]},
            replace(run.settings, weights=None),
            run.horizon,
            fitted_weights=states,
            units=run.units,
        )
        return SearchResult(single_series_run, create_fitter(single_series_run), self._n_jobs)

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.run.series)

    def __contains__(self, key: object) -> bool:
        return key in self.run.series

    def __len__(self) -> int:
        return len(self.run.series)

    def __repr__(self) -> str:
        return f"<PanelResult: {len(self):,} series, {len(self.data.failures):,} failed>"
