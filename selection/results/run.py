"""The data classes of a finished run. A single series is stored as a panel of one."""

import datetime
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from selection.base.arrays import FloatArray
from selection.base.failures import Failure
from selection.base.notes import Note
from selection.calibration.distribution import Forecast
from selection.data import Panel, TimeSeries
from selection.models.arima import OrderCandidate
from selection.models.protocol import Candidate, Weights
from selection.ranking.holdout import Holdout
from selection.ranking.leaderboard import Leaderboard
from selection.ranking.recommendation import Recommendation
from selection.results.aggregates import find_aggregates
from selection.results.health import Health, assess_health, find_window_origin
from selection.results.issued import IssuedForecast, align_time_zone, build_track_record
from selection.results.settings import SearchSettings

type IdName = str | tuple[str, ...]


@dataclass(frozen=True, eq=False)
class SeriesRun:
    """The search result of one series, with its later updates and issued forecasts."""

    data: TimeSeries  # including all updates
    searched_data: TimeSeries  # at the time of the search
    ranking: Leaderboard  # in a panel, only the shared rows and this series' finalists
    recommendation: Recommendation  # the model in use
    holdout: Holdout | None
    notes: tuple[Note, ...]  # about the search
    issued: tuple[IssuedForecast, ...] = ()  # oldest first, and never changed
    forecast: Forecast | None = None  # from the latest data; the last of `issued`
    failure: Failure | None = None  # why `forecast` is None, unless future regressors are missing
    forecast_notes: tuple[Note, ...] = ()  # about the latest data and forecast
    # A forecast of the values that `health` tests, if no issued forecast covers them.
    hindcast: IssuedForecast | None = None
    # The row names of each searched space, the baselines first. Empty in formats 1 to 6.
    space_rows: tuple[tuple[str, ...], ...] = ()
    dropped_count: int = 0  # ranked rows that a panel discarded from `ranking` to save memory

    @property
    def all_notes(self) -> tuple[Note, ...]:
        return (*self.forecast_notes, *self.notes)

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        return self.ranking.to_frame(self.recommendation.name)

    @property
    def holdout_scores(self) -> pd.DataFrame | None:
        return (
            self.holdout.build_score_frame(self.ranking, self.recommendation.name)
            if self.holdout
            else None
        )

    @property
    def track_record(self) -> pd.DataFrame:
        return build_track_record(self.issued, self.data.y)

    @property
    def window_origin(self) -> int:
        """The index in `data` after which `health` tests the values."""
        index, fold = self.data.y.index, self.ranking.folds[0]
        searched_end = align_time_zone(self.searched_data.y.index[-1], index)
        searched_index = int(index.searchsorted(searched_end, side="right")) - 1
        return find_window_origin(searched_index, len(index), fold.test_stop - fold.test_start)

    @property
    def health(self) -> Health:
        if self.failure:
            return Health("search again", str(self.failure))
        forecasts = (*self.issued, self.hindcast) if self.hindcast else self.issued
        y = pd.Series(self.data.masked_values, self.data.y.index)
        return assess_health(forecasts, y, self.window_origin)


@dataclass(frozen=True, eq=False)
class FittedWeights:
    """The weights of models that are slow to train, fitted on the latest data.

    `local_models` is keyed by series id, and `global_models` by frequency.
    """

    local_models: Mapping[Hashable, Mapping[Candidate, Weights]] = field(default_factory=dict)
    global_models: Mapping[str, Mapping[Candidate, Weights]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class TotalModel:
    """The recommended model of the total of a hierarchy, and its backtest."""

    candidate: Candidate
    forecasts: FloatArray  # (folds, horizon)
    actuals: FloatArray  # (folds, horizon), NaN in gaps


@dataclass(frozen=True, eq=False)
class Run:
    """The result of a search of one series or a panel, by series id."""

    series: Mapping[Hashable, SeriesRun]
    settings: SearchSettings
    horizon: int  # of issued forecasts; initially `settings.horizon`
    id_name: IdName | None = None  # None for the search of one series
    unsearched: Mapping[Hashable, TimeSeries] = field(default_factory=dict)  # read, not searched
    failures: Mapping[Hashable, Failure] = field(default_factory=dict)  # of unsearched series
    # Why the last update rejected a series' new rows.
    rejected_updates: Mapping[Hashable, Failure] = field(default_factory=dict)
    absent_count: int = 0  # series that had no rows in the last update
    absent_ids: tuple[Hashable, ...] = ()  # their ids, which formats 1 to 6 did not save
    notes: tuple[Note, ...] = ()  # about the panel's search
    data_notes: tuple[Note, ...] = ()
    fitted_weights: FittedWeights = field(default_factory=FittedWeights)
    # Whether forecasts are reconciled with a forecast of their total.
    should_reconcile: bool = False
    total_model: TotalModel | None = None  # None until the total has been searched
    updated_on: datetime.date | None = None  # the date of the last update with new data
    title: str = ""
    units: str = ""

    @property
    def single_series(self) -> SeriesRun:
        """The only series of a run that is not a panel."""
        (series_run,) = self.series.values()
        return series_run

    @cached_property
    def panel(self) -> Panel:
        """The latest data of every series. Its `failures` are the series that have no forecast."""
        series = {key: series_run.data for key, series_run in self.series.items()}
        fit_failures = {
            key: series_run.failure for key, series_run in self.series.items() if series_run.failure
        }
        failures = {**self.failures, **fit_failures}
        id_name = self.id_name or "series"
        return Panel({**series, **self.unsearched}, id_name, failures, self.data_notes)

    @cached_property
    def aggregate_ids(self) -> frozenset[Hashable]:
        """The series that were totals of other series in the searched data. Sums exclude them."""
        searched = {key: series_run.searched_data for key, series_run in self.series.items()}
        return frozenset(find_aggregates({**searched, **self.unsearched}, len(self.panel.id_names)))

    @property
    def summed_ids(self) -> list[Hashable]:
        """The searched series that are not totals."""
        return [key for key in self.series if key not in self.aggregate_ids]


@dataclass(frozen=True, eq=False)
class OrderRun:
    """The result of an ARIMA order selection."""

    data: TimeSeries
    criterion: str
    leaderboard: pd.DataFrame
    candidates: Mapping[str, OrderCandidate]  # of the ranked rows, by name
    best: str
    notes: tuple[Note, ...]
    title: str = ""
    units: str = ""

    @property
    def has_selected_regressors(self) -> bool:
        space = self.candidates[self.best].config.regression
        return space is not None and space.regressors == "select"
