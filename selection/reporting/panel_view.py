"""The report content for a panel: its total, its groups, and each series."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from reports.charts import Chart, Histogram, Plot, ReferenceLine
from reports.document import Block, Card, Dataset, Section, Summary, Table
from selection.base.notes import NoteCode
from selection.pipeline.fitting import Fitter
from selection.pipeline.panel_effects import compute_panel_effects
from selection.pipeline.preprocessing_notes import build_outlier_table
from selection.reporting import drivers, leaderboards, notices, provenance, timelines
from selection.reporting.accuracy_summary import AccuracySummary
from selection.reporting.formatting import TimeFormatter, format_axis_label, select_charts
from selection.reporting.members import (
    STATUSES_BY_URGENCY,
    Member,
    build_attention_table,
    build_members,
    build_series_table,
    get_forecast_magnitude,
)
from selection.reporting.panel_wins import PanelWins
from selection.reporting.totals import Totals
from selection.results import tables
from selection.results.horizon_totals import build_horizon_total_table
from selection.results.panel_notes import collect_notes
from selection.results.pooling import RECOMMENDED_ROW_NAME
from selection.results.requests import ForecastColumns
from selection.results.run import Run
from selection.results.series_names import format_series_list, format_series_name
from selection.results.staleness import count_stale_steps, find_typical_series

MAX_DRAWN_SERIES = 6
MAX_HISTOGRAM_RATIO = 2.0  # Larger error ratios are counted in the last bin.
# These two limits keep the page of 1,000 series under 5 MB, and larger panels usable.
MAX_CARDS = 5_000
MAX_CARD_HISTORY_VALUES = 400_000  # Summed over all cards.
MAX_EFFECT_SERIES = 3  # Each series whose effects are shown must be refitted.


@dataclass(frozen=True, eq=False)
class PanelView:
    """Implements `formats.View` for the result of `search_many`."""

    run: Run
    fitter: Fitter
    columns: ForecastColumns
    n_jobs: int | None

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        return tables.build_leaderboard_table(self.run)

    @cached_property
    def health(self) -> pd.DataFrame:
        return tables.build_health_table(self.run)

    @cached_property
    def members(self) -> list[Member]:
        return build_members(self.run, self.health, self.columns)

    @cached_property
    def members_by_size(self) -> list[Member]:
        """The members, largest forecast first, except that stale series are last."""
        stale_steps = count_stale_steps(self.run, self.run.series)
        return sorted(
            self.members,
            key=lambda member: (
                member.key in stale_steps,
                -get_forecast_magnitude(member.forecast_summary),
            ),
        )

    @cached_property
    def members_by_urgency(self) -> list[Member]:
        return sorted(
            self.members_by_size, key=lambda member: STATUSES_BY_URGENCY.index(member.status)
        )

    @cached_property
    def totals(self) -> Totals:
        return Totals(self.run, self.members, self.fitter, self.columns)

    @cached_property
    def wins(self) -> PanelWins:
        return PanelWins(self.run)

    def build_summary(self) -> Summary:
        name, forecast_summary = self.totals.headline
        metric, notes = tables.get_ranking_metric(self.run), collect_notes(self.run)
        accuracy = AccuracySummary.from_series_summaries(
            [member.summarize_accuracy(metric) for member in self.members], forecast_summary
        )
        if self.totals.has_mixed_measures:  # A mean of errors in different units is meaningless.
            accuracy = self.totals.largest_member.accuracy
        sections = [
            Section(
                "How far to trust it",
                accuracy.build_paragraphs("backtests", self.run.settings.holdout),
            ),
            Section("The models", [self._describe_models(), self.wins.describe_margins()]),
        ]
        return Summary(
            *self._format_titles(),
            forecast_summary.format_headline(name),
            [*forecast_summary.build_key_figures(), accuracy.build_key_figure()],
            sections,
            [
                *self._build_health_warnings(),
                *accuracy.build_warnings(),
                *self.totals.build_warnings(),
                *notices.select_warnings(notes),
            ],
            [
                *self._build_check_notes(),
                *self.totals.build_notes(),
                *notices.select_info_notes(notes),
            ],
        )

    def build_notebook_summary(self) -> tuple[Summary, Table]:
        notes, statuses = collect_notes(self.run), self.health.iloc[:, -2]
        warnings = [
            *_describe_statuses(statuses, list(self.run.series), self.run),
            *notices.select_warnings(notes),
        ]
        summary = Summary(
            *self._format_titles(),
            self._describe_recommendations(),
            (),
            (),
            warnings,
            notices.select_info_notes(notes),
        )
        return summary, self._build_ranking_table()

    def get_chart_builders(self) -> dict[str, Callable[[], Chart]]:
        return {
            "total": self._build_headline_chart,
            "forecast": self._build_worst_series_chart,
            "overview": self._build_overview_chart,
        }

    def build_sections(self, charts: Mapping[str, Chart]) -> list[Section]:
        flagged_members = [member for member in self.members_by_urgency if member.status]
        attention_blocks: list[Block] = (
            [build_attention_table(flagged_members)] if flagged_members else []
        )
        failure_blocks = leaderboards.build_failure_blocks(
            pd.Series([format_series_name(self.run, key) for key in self.run.failures]),
            pd.Series(list(self.run.failures.values())),
            "These could not be searched, and have no forecast.",
        )
        ranking = [
            self._build_ranking_table(),
            self.wins.build_family_table(),
            *leaderboards.build_failed_model_blocks(self.leaderboard),
        ]
        return [
            Section("Needs attention", [*attention_blocks, *failure_blocks]),
            Section(
                "Forecast",
                self.totals.headline[1].build_blocks() if self.totals.grand_total else [],
            ),
            Section("Groups", self.totals.build_group_tables()),
            Section(
                "Series",
                [self._build_series_table(bool(charts)), *select_charts(charts, "forecast")],
            ),
            Section("Effects", self._build_effect_blocks()),
            Section("Leaderboard", [*ranking, *select_charts(charts, "overview")]),
            *provenance.build_panel_sections(self.run),
        ]

    def build_cards(self) -> dict[str, Card]:
        groups = [group for column_groups in self.totals.groups.values() for group in column_groups]
        members = self.members_by_urgency[:MAX_CARDS]
        max_history = min(
            MAX_CARD_HISTORY_VALUES // (len(groups) + len(members)), timelines.MAX_HISTORY
        )
        cards = {group.card_key: group.build_card(max_history) for group in groups}
        for member in members:
            has_outliers = any(note.code is NoteCode.OUTLIERS for note in member.run.forecast_notes)
            outliers = self._find_outliers(member.key) if has_outliers else None
            cards[member.card_key] = member.build_card(max_history, outliers)
        return cards

    def build_dataset(self) -> Dataset:
        run, settings = self.run, self.run.settings
        metadata = {
            "title": self._format_titles()[0],
            "id": run.panel.id_name,
            "units": run.units or None,
            "horizon": run.horizon,
            "metric": tables.get_ranking_metric(run),
            "notes": [*collect_notes(run), *self.totals.build_warnings()],
            "data_notes": run.panel.notes,
            "settings": provenance.format_settings(settings),
            "versions": provenance.collect_versions(settings.spaces),
        }
        forecasts = {
            key: series_run.forecast
            for key, series_run in run.series.items()
            if series_run.forecast
        }
        effects = self._compute_effects(self.members)
        frames = {
            "forecast": tables.build_forecast_table(run, forecasts, self.columns)
            if forecasts
            else pd.DataFrame(),
            "totals": build_horizon_total_table(run, self.columns),
            "sums": self.totals.to_frame(),
            "recommendations": tables.build_recommendation_table(run),
            "best_models": self.wins.best_models,
            "family_wins": self.wins.family_wins,
            "leaderboard": self.leaderboard,
            "failures": tables.build_failure_table(run),
            "track_record": tables.build_track_record_table(run),
            "health": self.health,
            "effects": tables.stack_tables(effects, run) if effects else pd.DataFrame(),
            "unusual": tables.stack_tables(
                {key: self._find_outliers(key) for key in run.series}, run
            ),
        }
        return Dataset(metadata, frames)

    def _format_titles(self) -> tuple[str, str]:
        """Return the title and the subtitle, which uses the most common end time."""
        run, series_runs = self.run, list(self.run.series.values())
        typical_run = find_typical_series(run)
        time_formatter = TimeFormatter.from_index(typical_run.data.y.index)
        id_names = run.panel.id_names
        id_phrase = "" if id_names == ("series",) else f", one for each {' and '.join(id_names)}"
        dates = (
            time_formatter.describe_update(typical_run, self.run.updated_on)
            or f"data to {time_formatter.format_time(typical_run.data.y.index[-1])}"
        )
        subtitle = (
            f"{len(series_runs):,} series{id_phrase} · {time_formatter.format_steps(run.horizon)} "
            f"ahead · {dates}"
        )
        return run.title or f"Forecasts of {len(series_runs):,} series", subtitle

    def _build_health_warnings(self) -> list[str]:
        with_forecast = [member for member in self.members_by_urgency if member.run.forecast]
        lines = _describe_statuses(
            [member.health.status for member in with_forecast],
            [member.key for member in with_forecast],
            self.run,
        )
        keys_without_forecast = [
            *(member.key for member in self.members if not member.run.forecast),
            *self.run.failures,
        ]
        if keys_without_forecast:
            lines.append(
                f"There is no forecast for {format_series_list(self.run, keys_without_forecast)}."
            )
        return lines

    def _build_check_notes(self) -> list[str]:
        keys = [member.key for member in self.members_by_size if member.status == "check"]
        return (
            [f"Worth a check, for the reasons below: {format_series_list(self.run, keys)}."]
            if keys
            else []
        )

    def _describe_recommendations(self) -> str:
        names = [series_run.recommendation.name for series_run in self.run.series.values()]
        counts = Counter(names).most_common()
        parts = [f"{name} for {count:,}" for name, count in counts[:3]]
        if other_count := sum(count for _, count in counts[3:]):
            parts.append(f"other models for {other_count:,}")
        return f"Each series has its own ranking. The recommended model is {'; '.join(parts)}."

    def _describe_models(self) -> str:
        win_count = sum(member.accuracy.baseline_error_ratio < 1 for member in self.members)
        return (
            f"{self._describe_recommendations()} In backtests, it beat the best baseline on "
            f"{win_count:,} of {len(self.members):,} series. A baseline repeats the last value, "
            "the last season or the average change."
        )

    def _build_headline_chart(self) -> Chart:
        name, forecast_summary = self.totals.headline
        timeline = timelines.build_timeline(forecast_summary)
        if self.totals.grand_total is None:
            timeline = replace(timeline, y_label=format_axis_label(name, self.run.units))
        return replace(timelines.build_forecast_chart(forecast_summary, timeline), title=name)

    def _build_overview_chart(self) -> Chart:
        """Return a histogram of each series' backtest error relative to its best baseline."""
        ratios = np.array([member.accuracy.baseline_error_ratio for member in self.members])
        counts, edges = np.histogram(
            ratios.clip(0, MAX_HISTOGRAM_RATIO), 40, (0, MAX_HISTOGRAM_RATIO)
        )
        middle = len(counts) // 2
        marks: list[Histogram | ReferenceLine] = [
            Histogram(edges[: middle + 1], counts[:middle], "forecast", "Better than the baseline"),
            Histogram(edges[middle:], counts[middle:], "alternative", "No better"),
            ReferenceLine(1, is_vertical=True),
        ]
        ticks = {0: "0", 0.5: "0.5", 1: "1", 1.5: "1.5", MAX_HISTOGRAM_RATIO: "2+"}
        plot = Plot(marks, "", "Error as a multiple of the best baseline's", "Series", ticks)
        caption = "How many series have each backtest error, relative to their best baseline."
        return Chart("Error against the baselines", caption, [plot], height=2.4, is_wide=True)

    def _build_worst_series_chart(self) -> Chart:
        """Return plots of the most urgent series, with ties broken by the baseline error ratio."""

        def get_sort_key(member: Member) -> tuple[int, float]:
            return STATUSES_BY_URGENCY.index(member.status), -member.accuracy.baseline_error_ratio

        plots = [
            replace(
                member.build_timeline(max_history=0).to_plot(member.name), y_label=self.run.units
            )
            for member in sorted(self.members, key=get_sort_key)[:MAX_DRAWN_SERIES]
        ]
        caption = (
            "The series that need attention most, then those that did worst against a baseline."
        )
        return Chart(
            "Where to look first", caption, plots, height=2.0, column_count=3, is_wide=True
        )

    def _build_series_table(self, has_cards: bool) -> Table:
        caption = (
            "Largest first, over "
            f"{self.totals.headline[1].time_formatter.format_steps(self.run.horizon)}. "
            f"{'A name opens that series. ' if has_cards else ''}"
            "The change is on the same part of the season before. Above 1×, a baseline had less "
            'error in the backtests, and "baseline exact" means that it had none.'
        )
        if count_stale_steps(self.run, self.run.series):
            caption += " Stale series are last, as their forecasts cover an earlier period."
        if self.columns.quantiles:
            caption += " A quantile is the amount that suffices with that probability."
        if has_cards and len(self.members) > MAX_CARDS:
            caption += f" Only the {MAX_CARDS:,} most urgent and largest series open."
        table = build_series_table(self.run, self.members_by_size, caption)
        return self.wins.add_series_columns(table, [member.key for member in self.members_by_size])

    def _build_ranking_table(self) -> Table:
        leaderboard, metric = self.leaderboard, tables.get_ranking_metric(self.run)
        leaderboard = leaderboard.assign(recommended=leaderboard["model"] == RECOMMENDED_ROW_NAME)
        columns = ["rank", "model", *leaderboards.list_score_columns(metric), "p_value", "family"]
        featured_names = leaderboards.list_featured_names(leaderboard)
        pooling = tables.describe_pooling(self.run)
        caption = f"{pooling.capitalize()}. {leaderboards.describe_ranking_metric(metric)}"
        return leaderboards.build_ranking_table(
            leaderboard, columns, featured_names, caption, self.run.units
        )

    def _find_outliers(self, key: Hashable) -> pd.DataFrame:
        """Return the outliers of series `key`. A temporary `Fitter` avoids caching every window."""
        return build_outlier_table(self.fitter.extract_series(key).get_window(key))

    def _compute_effects(self, members: Sequence[Member]) -> dict[Hashable, pd.DataFrame]:
        """Return the effects of the `members` that have drivers and can be fitted, by key."""
        keys = [member.key for member in members if drivers.has_drivers(member.run.data)]
        effects = compute_panel_effects(self.run, self.fitter, keys, self.n_jobs)
        return {key: table.reset_index() for key, table in effects.items()}

    def _build_effect_blocks(self) -> list[Block]:
        effects = self._compute_effects(self.members_by_size[:MAX_EFFECT_SERIES])
        if not effects:
            return []
        labeled_frames = [
            table.assign(series=format_series_name(self.run, key)) for key, table in effects.items()
        ]
        frame = pd.concat(labeled_frames)[["series", "driver", "effect", "lower_95", "upper_95"]]
        caption = "These are the largest series. The .xlsx and .json reports have them all."
        is_complete = len(self.members) <= MAX_EFFECT_SERIES
        return drivers.build_effect_blocks(frame, self.run.units, "" if is_complete else caption)


def _describe_statuses(statuses: Sequence[str], keys: Sequence[Hashable], run: Run) -> list[str]:
    """Return one warning per status other than "ok". `statuses` is parallel to `keys`."""
    templates = {
        "search again": "Search again: the forecasts have failed for {}.",
        "watch": "Watch: the latest values put the forecasts in doubt for {}.",
        "stale": "Stale: the data end before the panel's for {}.",
    }
    return [
        template.format(format_series_list(run, matching_keys))
        for status, template in templates.items()
        if (
            matching_keys := [
                key
                for key, series_status in zip(keys, statuses, strict=True)
                if series_status == status
            ]
        )
    ]
