"""The updating, reranking and forecasting that `SearchResult` and `PanelResult` share."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import Self

import pandas as pd

from selection.api.base_result import BaseResult
from selection.api.read_keywords import (
    ColumnNames,
    MissingCodes,
    SeasonLengths,
    collect_read_keywords,
)
from selection.api.reranking import apply_added_spaces, apply_ranking_arguments
from selection.api.validation import LeadWeights, SeriesWeights, Spaces
from selection.base.atomic_write import PathLike
from selection.base.errors import InputError
from selection.base.event_stream import Callbacks, open_event_stream
from selection.base.failures import Failure
from selection.calibration.distribution import Forecast
from selection.data import TimeSeries
from selection.evaluation.metrics import Metric
from selection.evaluation.windows import encode_future_regressors
from selection.pipeline import update
from selection.pipeline.forecasting import compute_scenario_forecasts
from selection.results.outcome_events import generate_ranking_events, generate_update_events
from selection.results.requests import Future, validate_horizon
from selection.results.run import Run
from selection.results.staleness import find_stale_failures


@dataclass(frozen=True, eq=False, repr=False)
class UpdatableResult(BaseResult[Run]):
    """The result of a search, which issues forecasts and can be updated with new data."""

    @property
    def horizon(self) -> int:
        """The number of steps of the issued forecast."""
        return self.run.horizon

    def update(
        self,
        new_data: object = None,
        *,
        future: Future = None,
        horizon: int | None = None,
        callbacks: Callbacks = None,
        time: ColumnNames = None,
        target: ColumnNames = None,
        id: ColumnNames = None,
        known: ColumnNames = None,
        observed: ColumnNames = None,
        static: ColumnNames = None,
        freq: str | pd.offsets.BaseOffset | None = None,
        season_length: SeasonLengths = None,
        sheet: str | int | None = None,
        encoding: str | None = None,
        date_format: str | None = None,
        duplicates: str | None = None,
        missing: str | None = None,
        decimal: str | None = None,
        missing_codes: MissingCodes = None,
        week_label: str | None = None,
    ) -> Self:
        """Refit the model in use on new data, with no search, and issue a new forecast.

        Parameters
        ----------
        new_data : Series, array-like, DataFrame, path or file object, optional
            All the data, or only the new rows. New values replace old ones at the same times.
        future : DataFrame, path or file object, optional
            The future values of the known regressors, on which the new forecast is conditioned.
        horizon : int, optional
            The number of steps of this forecast and of later ones. By default it is unchanged.
        callbacks : callable or sequence of callable, optional
            Functions that are called with each `Event` of the call, in the calling thread.
        time, target, id, known, observed, season_length : optional
            The columns and seasons of `new_data`, as in `read_series`. By default the run's.
        static, week_label : optional
            As in `read_series`. An update cannot change their values.
        freq, sheet, encoding, date_format, duplicates, missing, decimal, missing_codes : optional
            How to parse `new_data`, as in `read_series`. By default as the run's data was parsed.

        Returns
        -------
        SearchResult or PanelResult
            A new result. This one is unchanged.

        Raises
        ------
        InputError
            If `new_data` does not continue the run's data, or an argument is invalid.

        Examples
        --------
        >>> import pandas as pd
        >>> from selection import search
        >>> y = pd.Series(range(26), pd.date_range("2020-01", periods=26, freq="MS"))
        >>> updated = search(y[:24], 2, spaces="theta").update(y[24:])
        >>> updated.forecast()["forecast"].tolist()
        [26.0, 27.0]
        >>> updated.track_record["actual"].tolist()
        [24.0, 25.0]
        >>> updated.health.status
        'ok'
        """
        read_keywords = collect_read_keywords(locals())
        horizon = self.horizon if horizon is None else validate_horizon(horizon)
        run = replace(self.run, horizon=horizon, fitted_weights=self._fitter.collect_states())
        with open_event_stream("update", len(run.series), callbacks) as events:
            run, fitter = update.update_run(run, new_data, future, read_keywords, self._n_jobs)
            events.emit_events(generate_update_events(run))
        return replace(self, run=run, _fitter=fitter)

    def choose(self, name: str) -> Self:
        """Return a result that forecasts, saves and updates with another model.

        Parameters
        ----------
        name : str
            A name from ``leaderboard["model"]``. In a panel, it applies to every series.

        Returns
        -------
        SearchResult or PanelResult
            A new result. This one is unchanged.

        Raises
        ------
        InputError
            If `name` is not a ranked model that can forecast.

        Examples
        --------
        >>> from selection import search
        >>> result = search(list(range(24)), 2, spaces="theta")
        >>> result.choose("Naive").forecast()["forecast"].tolist()
        [23.0, 23.0]
        """
        return replace(self, run=update.select_model(self.run, self._fitter, name, self._n_jobs))

    def rerank(
        self,
        *,
        metric: Metric | EllipsisType | None = ...,
        weights: SeriesWeights | EllipsisType = ...,
        lead_weights: LeadWeights | EllipsisType = ...,
        callbacks: Callbacks = None,
    ) -> Self:
        """Rank, combine and recommend again from the existing backtests, and issue a new forecast.

        An omitted argument keeps the run's setting, and None restores the default. The new
        recommendation replaces a model from `choose`, unless only `weights` is passed.

        Parameters
        ----------
        metric : str, callable or None, optional
            The ranking metric, as in `search`.
        weights : "volume", mapping of id to float, DataFrame, path or None, optional
            The weight of each series in a panel's leaderboard, as in `search_many`.
        lead_weights : sequence of float or None, optional
            The weight of each step of the search's horizon, as in `search`.
        callbacks : callable or sequence of callable, optional
            Functions that are called with each `Event` of the call, in the calling thread.

        Returns
        -------
        SearchResult or PanelResult
            A new result. This one is unchanged.

        Raises
        ------
        InputError
            If an argument is invalid, or the run was saved without its backtests.

        Examples
        --------
        >>> from selection import search
        >>> result = search(list(range(24)), 2, spaces="theta")
        >>> result.rerank(metric="rmse", lead_weights=[3, 1]).metric
        'rmse'
        """
        with open_event_stream("rerank", len(self.run.series), callbacks) as events:
            run = apply_ranking_arguments(
                self.run, self._fitter, metric, weights, lead_weights, self._n_jobs
            )
            events.emit_events(generate_ranking_events(run))
        return replace(self, run=run)

    def add_models(
        self,
        spaces: Spaces,
        *,
        time_limit: float | None = None,
        checkpoint: PathLike | None = None,
        progress: bool = True,
        callbacks: Callbacks = None,
    ) -> Self:
        """Backtest more models on the search's folds, then `rerank`. No row is backtested again.

        Parameters
        ----------
        spaces : search space, str or iterable of them
            The models to add, as in `search`. A space that the run has already is skipped.
        time_limit : float, optional
            The number of seconds after which only the finished models are added.
        checkpoint : path, optional
            A directory that stores finished backtests, so that an interrupted call can resume.
        progress : bool, default True
            Whether to show a progress bar. It appears only on a terminal or in a notebook.
        callbacks : callable or sequence of callable, optional
            Functions that are called with each `Event` of the call, in the calling thread.

        Returns
        -------
        SearchResult or PanelResult
            A new result. This one is unchanged.

        Raises
        ------
        InputError
            If an argument is invalid, or the run was saved without its backtests.

        Examples
        --------
        >>> from selection import search
        >>> result = search(list(range(24)), 2, spaces="theta").add_models("ets")
        >>> sorted(set(result.leaderboard["family"]))
        ['baseline', 'combination', 'ets', 'theta']
        """
        run, fitter = apply_added_spaces(
            self.run,
            self._fitter,
            spaces,
            self._n_jobs,
            time_limit,
            checkpoint,
            progress,
            callbacks,
        )
        return replace(self, run=run, _fitter=fitter)

    def _get_forecasts(self, horizon: int | None, future: Future) -> dict[Hashable, Forecast]:
        """Return the forecast of each series for the user's `horizon` and `future`."""
        return self._compute_forecasts(*self._resolve_request(horizon, future))

    def _resolve_request(
        self, horizon: int | None, future: Future
    ) -> tuple[int, dict[Hashable, TimeSeries]]:
        """Return the validated horizon, and the series whose regressors `future` changes."""
        horizon = self.run.horizon if horizon is None else validate_horizon(horizon)
        return horizon, update.apply_future_regressors(self.run, future, horizon)

    def _compute_forecasts(
        self, horizon: int, scenario_data: dict[Hashable, TimeSeries]
    ) -> dict[Hashable, Forecast]:
        """Return the forecast of each series, without those that have a listed failure.

        The issued forecast is reused, unless `horizon` differs from the run's or the series is in
        `scenario_data`, which holds the series with changed future regressors. Raises `InputError`
        if no series has a forecast.
        """
        run = self.run
        outcomes: dict[Hashable, Forecast | Failure] = {}
        future_regressors, stale_failures = {}, find_stale_failures(run)
        for key, series_run in run.series.items():
            issued_outcome = series_run.forecast or series_run.failure
            if horizon == run.horizon and key not in scenario_data and issued_outcome:
                outcomes[key] = issued_outcome
                continue
            try:
                data = scenario_data.get(key, series_run.data)
                future_regressors[key] = encode_future_regressors(data, horizon)
            except InputError as error:
                if key not in stale_failures:
                    raise InputError(
                        f"Series {key!r}: {error}" if run.id_name else str(error)
                    ) from None
                outcomes[key] = stale_failures[key]
        outcomes |= compute_scenario_forecasts(run, self._fitter, future_regressors, self._n_jobs)
        forecasts = {
            key: outcome for key in run.series if isinstance(outcome := outcomes[key], Forecast)
        }
        if not forecasts:
            raise InputError(str(next(iter(outcomes.values()))))
        return forecasts
