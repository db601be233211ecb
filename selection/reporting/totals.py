"""The grand total and the group totals of a panel, each with its summed history."""

import contextlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from reports.document import Card, Table
from selection.base.arrays import FloatArray
from selection.base.errors import InputError
from selection.base.formatting import format_option
from selection.calibration.distribution import Forecast
from selection.data import TimeSeries
from selection.data.series import WIDE_ID
from selection.evaluation.windows import get_frequency_key
from selection.pipeline import group_sums
from selection.pipeline.fitting import Fitter
from selection.pipeline.summands import Summands, collect_summands
from selection.reporting import timelines
from selection.reporting.changes import get_last_values
from selection.reporting.forecast_summary import ForecastSummary, ForecastValues
from selection.reporting.measures import Measure
from selection.reporting.members import (
    Member,
    build_headline_table,
    get_forecast_magnitude,
)
from selection.results.aggregates import has_measure_column, split_id
from selection.results.requests import ForecastColumns
from selection.results.run import Run
from selection.results.series_names import format_labeled_id, format_series_list, format_series_name
from selection.results.staleness import count_stale_steps

# Per id column. A column with more distinct values identifies series and is not a grouping.
MAX_GROUPS = 500


@dataclass(frozen=True, eq=False)
class Group:
    """The sum of the series that share one value of an id column."""

    name: str
    card_key: str
    series_count: int  # of its series
    forecast_summary: ForecastSummary

    def build_card(self, max_history: int) -> Card:
        forecast_summary = self.forecast_summary
        timeline = timelines.build_timeline(self.forecast_summary, max_history=max_history)
        description = f"The sum of {self.series_count:,} series."
        tables = timelines.list_card_tables(forecast_summary, timeline)
        figures = [
            *forecast_summary.build_key_figures(),
            *forecast_summary.build_quantile_figures(),
        ]
        return Card(self.name, (), figures, timeline, [description], tables)


@dataclass(frozen=True, eq=False)
class GrandTotal:
    """The sum of all series of `run`, which may be a subset of a panel."""

    run: Run
    forecasts: Mapping[Hashable, Forecast]
    # By id columns: none for the total, and each one that has a useful number of groups.
    sums: Mapping[tuple[str, ...], Mapping[Hashable, group_sums.GroupSum]]

    @classmethod
    def from_forecasts(cls, run: Run, forecasts: Mapping[Hashable, Forecast]) -> GrandTotal:
        keys = run.panel.series
        names = run.id_name if isinstance(run.id_name, tuple) else ()
        columns = [
            name
            for index, name in enumerate(names)
            if 1
            < len({split_id(key, len(names))[index] for key in keys})
            <= min(len(keys) - 1, MAX_GROUPS)
        ]
        return cls(run, forecasts, group_sums.compute_group_sums(run, forecasts, [(), *columns]))

    @property
    def total(self) -> Forecast:
        return self.sums[()][()].forecast


@dataclass(frozen=True, eq=False)
class Totals:
    """The sums that the report of the panel `run` shows."""

    run: Run
    members: Sequence[Member]
    fitter: Fitter
    columns: ForecastColumns

    @cached_property
    def summands(self) -> Summands:
        forecasts = {
            key: series_run.forecast
            for key, series_run in self.run.series.items()
            if series_run.forecast
        }
        return collect_summands(self.run, self.fitter, forecasts, {}, n_jobs=1)

    @property
    def forecasts(self) -> Mapping[Hashable, Forecast]:
        return self.summands.forecasts

    @cached_property
    def non_additive_reason(self) -> str:
        """Why the series' values must not be added, or an empty string."""
        if not self.members[0].forecast_summary.is_total:
            return "temperatures and percentages do not add up"
        if self.has_mixed_measures:
            return (
                f"the series may measure different things, and {format_option('units')} is not set"
            )
        return ""

    @cached_property
    def has_mixed_measures(self) -> bool:
        """Whether the series may measure different quantities.

        Different targets count as one quantity only if `units` is set or one is a total of others.
        """
        if self.run.units:
            return False
        targets = {series_run.data.name for series_run in self.run.series.values()}
        has_distinct_targets = len(targets) > 1 and not self.run.aggregate_ids
        return has_distinct_targets or has_measure_column(self.run.panel.id_names)

    @cached_property
    def largest_member(self) -> Member:
        return max(
            self.members,
            key=lambda member: (
                bool(member.run.forecast),
                get_forecast_magnitude(member.forecast_summary),
            ),
        )

    @cached_property
    def grand_total(self) -> GrandTotal | None:
        """The sum of the largest set of series that share a frequency and an end time, or None."""
        if self.non_additive_reason:
            return None
        run = self.summands.run
        aligned_keys: dict[Hashable, list[Hashable]] = {}
        for key in self.forecasts:
            data = run.series[key].data
            aligned_keys.setdefault((get_frequency_key(data), data.y.index[-1]), []).append(key)
        stale_steps = count_stale_steps(run, self.forecasts)
        keys = max(
            aligned_keys.values(),
            key=lambda group: (len(group), -stale_steps.get(group[0], 0)),
            default=[],
        )
        if len(keys) < 2:
            return None
        if len(keys) == len(run.series):
            with contextlib.suppress(InputError):  # Raised if an unsearched series cannot be added.
                return GrandTotal.from_forecasts(run, self.forecasts)
        series = {key: run.series[key] for key in keys}
        subset_run = replace(run, series=series, unsearched={}, failures={})
        return GrandTotal.from_forecasts(subset_run, {key: self.forecasts[key] for key in keys})

    @cached_property
    def headline(self) -> tuple[str, ForecastSummary]:
        """The name and summary of the grand total or, without one, of the largest series."""
        if self.grand_total is None:
            return self.largest_member.name, self.largest_member.forecast_summary
        keys, run = list(self.grand_total.run.panel.series), self.summands.run
        series_count = len(run.series) + len(run.failures)
        count_phrase = (
            f"all {series_count:,}"
            if len(keys) == series_count
            else f"{len(keys):,} of the {series_count:,}"
        )
        return f"The sum of {count_phrase} series", self._summarize_sum(
            keys, self.grand_total.total
        )

    def build_warnings(self) -> list[str]:
        """Return the reason, if any, why the headline is not the sum of all forecasts."""
        name, forecast_summary = self.headline
        if self.grand_total:
            end = forecast_summary.time_formatter.format_span(forecast_summary.data.y.index[-1:])
            excluded_keys = [key for key in self.forecasts if key not in self.grand_total.forecasts]
            if not excluded_keys:
                return []
            reason = (
                f"The sums leave out {format_series_list(self.run, excluded_keys)}, whose data do "
                f"not end at {end} with the others', or have another frequency."
            )
            if failure := self.summands.failures.get(excluded_keys[0]):
                reason += f" {format_series_name(self.run, excluded_keys[0])}: {failure}"
            return [reason]
        cause = self.non_additive_reason or "the series end apart or differ in frequency"
        reason = f"There is no total, as {cause}. This page opens with the largest series, {name}."
        forecast_count = sum(bool(self.run.series[key].forecast) for key in self.run.summed_ids)
        return [reason] if forecast_count > 1 else []

    def build_notes(self) -> list[str]:
        """Return notes on how the sums include unsearched and stale series."""
        if self.grand_total is None:
            return []
        stale_keys = [key for key in self.summands.bridged_ids if key in self.grand_total.forecasts]
        unsearched = self.grand_total.run.unsearched
        templates = {
            "The sums count {}, too new to search, at the mean so far.": unsearched,
            "The sums forecast {} across the gap after the last value.": stale_keys,
        }
        return [
            template.format(format_series_list(self.run, list(keys)))
            for template, keys in templates.items()
            if keys
        ]

    @cached_property
    def groups(self) -> dict[str, list[Group]]:
        """The groups of each id column that groups series, largest first."""
        columns = self.run.id_name if isinstance(self.run.id_name, tuple) else ()
        groups_by_column = {
            column: self._build_groups(column, i) for i, column in enumerate(columns)
        }
        return {column: groups for column, groups in groups_by_column.items() if groups}

    def build_group_tables(self) -> list[Table]:
        return [
            replace(
                build_headline_table(
                    [group.name for group in groups],
                    [group.forecast_summary for group in groups],
                    column,
                ),
                caption=f"Sums by {column}, largest first.",
                card_keys=[group.card_key for group in groups],
            )
            for column, groups in self.groups.items()
        ]

    def to_frame(self) -> pd.DataFrame:
        """Return the forecasts of the grand total and the groups, with null for summed-over ids.

        The frame is empty unless the total includes every series, as it cannot list exclusions.
        """
        if self.grand_total is None or self.grand_total.run is not self.summands.run:
            return pd.DataFrame()
        total, *groups = (
            group_sums.tabulate_group_sums(self.grand_total.run, names, sums, self.columns)
            for names, sums in self.grand_total.sums.items()
        )
        id_columns = [frame.columns[0] for frame in groups]
        frames = [
            frame.astype({name: object}) for name, frame in zip(id_columns, groups, strict=True)
        ]
        return pd.concat([total, *frames], ignore_index=True)[[*id_columns, *total]]

    def _build_groups(self, column: str, column_index: int) -> list[Group]:
        """Return the groups of the id `column`, which is element `column_index` of each key."""
        if self.grand_total is None or (column,) not in self.grand_total.sums:
            return []
        keys, sums = self.grand_total.run.panel.series, self.grand_total.sums[(column,)]
        keys_by_value: dict[Hashable, list[Hashable]] = {}
        for key in keys:
            assert isinstance(key, tuple)
            keys_by_value.setdefault(key[column_index], []).append(key)
        groups = []
        for group_index, (value, group_keys) in enumerate(keys_by_value.items()):
            forecast_summary = self._summarize_sum(group_keys, sums[(value,)].forecast)
            groups.append(
                Group(
                    format_labeled_id(column, value),
                    f"g{column_index}-{group_index}",
                    len(group_keys),
                    forecast_summary,
                )
            )
        return sorted(groups, key=lambda group: -get_forecast_magnitude(group.forecast_summary))

    def _summarize_sum(self, keys: Sequence[Hashable], forecast: Forecast) -> ForecastSummary:
        """Return the summary of `forecast`, with the summed history of the series `keys`."""
        series = [self.summands.run.panel.series[key] for key in keys]
        longest = max(series, key=lambda data: len(data.y))
        history = sum(_fill_history(data, len(longest.y)) for data in series)
        names = {data.name for data in series}
        is_named = len(names) == 1 and self.run.id_name != WIDE_ID
        y = pd.Series(history, longest.y.index, name=longest.name if is_named else "Total")
        total = replace(longest, y=y)
        summands = [
            (data, self.forecasts[key].steps.mean)
            for key, data in zip(keys, series, strict=True)
            if key in self.forecasts
        ]
        measure = Measure.from_series(total, self.run.units)
        values = ForecastValues.from_forecast(forecast, is_mean=True, columns=self.columns)
        return ForecastSummary(total, measure, values, is_total=True, summands=summands)


def _fill_history(data: TimeSeries, length: int) -> FloatArray:
    """Return the last `length` values of `data`, zero-padded and with gaps interpolated.

    Unfilled gaps would appear as dips in the sum.
    """
    values = get_last_values(data, length, fill_value=0.0)
    observed_indices = np.flatnonzero(~np.isnan(values))
    return np.interp(np.arange(length), observed_indices, values[observed_indices])
