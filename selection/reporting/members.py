"""The series of a panel, as table rows and as cards."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from reports.document import Card, Table
from reports.numbers import format_number, format_percent
from reports.timelines import Timeline
from selection.base.formatting import pluralize
from selection.reporting import notices, timelines
from selection.reporting.accuracy_summary import AccuracySummary
from selection.reporting.forecast_summary import ForecastSummary, ForecastValues
from selection.reporting.formatting import HEADINGS, format_signed_percent
from selection.reporting.measures import Measure
from selection.results.health import Health
from selection.results.requests import ForecastColumns
from selection.results.run import Run, SeriesRun
from selection.results.series_names import format_series_name

MAX_FEATURED_ROWS = 15
MAX_DISPLAYED_RATIO = 100
# Relative excess loss that gives a warning. The best of three baselines, selected in hindsight,
# often beats an adequate model by less.
BASELINE_WARNING_MARGIN = 0.1
MISSING_FUTURE_MESSAGE = "A forecast needs the known regressors' future."
STATUSES_BY_URGENCY = ("search again", "no forecast", "watch", "stale", "check", "")


@dataclass(frozen=True, eq=False)
class Member:
    """One searched series of a panel, with the summaries that the report shows."""

    key: Hashable
    name: str
    card_key: str
    run: SeriesRun
    health: Health
    forecast_summary: ForecastSummary
    accuracy: AccuracySummary

    @cached_property
    def warnings(self) -> list[str]:
        """The reasons why the series needs attention, if any."""
        lines = notices.describe_health(self.health)
        if self.run.forecast is None and not self.run.failure:
            lines.append(MISSING_FUTURE_MESSAGE)
        return [
            *lines,
            *notices.select_warnings(self.run.forecast_notes),
            *self.accuracy.build_warnings(BASELINE_WARNING_MARGIN),
        ]

    @property
    def status(self) -> str:
        """An element of STATUSES_BY_URGENCY."""
        if self.run.forecast is None:
            return "no forecast"
        if self.health.status != "ok":
            return self.health.status
        return "check" if self.warnings else ""

    def summarize_accuracy(self, metric: str) -> AccuracySummary:
        """Return the accuracy in the panel's `metric`, which may differ from the series' metric."""
        if metric == self.accuracy.metric:
            return self.accuracy
        return AccuracySummary.from_run(
            self.run, self.forecast_summary, metric, self.accuracy.is_failing
        )

    def build_timeline(self, max_history: int, outliers: pd.DataFrame | None = None) -> Timeline:
        return timelines.build_timeline(
            self.forecast_summary, self.run.issued, outliers, max_history
        )

    def build_card(self, max_history: int, outliers: pd.DataFrame | None) -> Card:
        """Return the card of the series. See `timelines.build_timeline` for the parameters."""
        run, timeline = self.run, self.build_timeline(max_history, outliers)
        holdout_length = len(run.holdout.times) if run.holdout else None
        paragraphs = [
            *self.accuracy.build_paragraphs(
                pluralize(len(run.ranking.folds), "backtest"), holdout_length
            ),
            f"The model: {run.recommendation.reason}",
            *notices.select_warnings(run.notes),
            *notices.select_info_notes(run.forecast_notes),
        ]
        key_figures = [
            *self.forecast_summary.build_key_figures(),
            self.accuracy.build_key_figure(),
            *self.forecast_summary.build_quantile_figures(),
        ]
        tables = timelines.list_card_tables(self.forecast_summary, timeline)
        return Card(self.name, self.warnings, key_figures, timeline, paragraphs, tables)


def build_members(run: Run, health: pd.DataFrame, columns: ForecastColumns) -> list[Member]:
    """Return a `Member` for each searched series of `run`.

    `health` is the panel's health table, which also accounts for rejected updates.
    """
    health_results = map(Health, health.iloc[:, -2], health.iloc[:, -1], strict=True)
    measures = [
        Measure.from_series(series_run.data, run.units) for series_run in run.series.values()
    ]
    is_total, members = all(measure.is_additive for measure in measures), list[Member]()
    for (key, series_run), series_health, measure in zip(
        run.series.items(), health_results, measures, strict=True
    ):
        forecast = ForecastValues.from_run(series_run, columns)
        unavailable_reason = "" if forecast else series_run.failure or MISSING_FUTURE_MESSAGE
        forecast_summary = ForecastSummary(
            series_run.data, measure, forecast, unavailable_reason, is_total
        )
        accuracy = AccuracySummary.from_run(
            series_run,
            forecast_summary,
            series_run.ranking.metric,
            series_health.status not in ("ok", "stale"),
        )
        name = format_series_name(run, key)
        members.append(
            Member(
                key, name, f"s{len(members)}", series_run, series_health, forecast_summary, accuracy
            )
        )
    return members


def get_forecast_magnitude(forecast_summary: ForecastSummary) -> float:
    return abs(forecast_summary.headline_values.get("mean", 0.0))


def build_headline_table(
    names: Sequence[str], summaries: Sequence[ForecastSummary], heading: str
) -> Table:
    """Return a table of each summary's headline value, 80% interval, quantiles and change.

    `names` fills the first column, whose title is `heading`. If the forecasts cover different
    periods, the second column gives each one's.
    """
    quantile_headings = max((summary.quantile_headings for summary in summaries), key=len)
    first, columns = summaries[0], ["mean", "lower_80", "upper_80", *quantile_headings]
    frame = pd.DataFrame(
        [summary.headline_values for summary in summaries], columns=columns, dtype=float
    )
    frame.insert(0, "name", names)
    if len((periods := _build_periods(summaries)).categories) > 1:
        frame.insert(1, "period", periods)
    if any(summary.measure.is_ratio_scale for summary in summaries):
        frame["change"] = [_get_relative_change(summary) for summary in summaries]
    statistic = "Total" if first.is_total else "Average"
    return Table(
        frame,
        headings={
            **HEADINGS,
            **quantile_headings,
            "name": heading,
            "period": "Period",
            "mean": f"{statistic} forecast",
        },
        formatters={
            **dict.fromkeys(columns, _format_headline_value),
            "change": format_signed_percent,
        },
        is_featured=[index < MAX_FEATURED_ROWS for index in range(len(frame))],
        row_header="name",
        is_sortable=True,
        units=dict.fromkeys(columns, first.measure.units),
    )


def _build_periods(summaries: Sequence[ForecastSummary]) -> pd.Categorical:
    """Return each forecast's time span, ordered by its first time. It is NaN with no forecast."""
    periods: list[str | None] = []
    start_times: dict[str, float] = {}  # A panel may mix timestamps and step numbers.
    for summary in summaries:
        period = None
        if summary.forecast:
            period = summary.time_formatter.format_span(summary.times)
            start = summary.times[0]
            start_times[period] = start.timestamp() if isinstance(start, pd.Timestamp) else start
        periods.append(period)
    return pd.Categorical(periods, sorted(start_times, key=start_times.__getitem__), ordered=True)


def build_series_table(run: Run, members: Sequence[Member], caption: str) -> Table:
    """Return the table of `members`, followed by the unsearched series and their failures."""
    heading = ", ".join(run.panel.id_names)
    table = build_headline_table(
        [member.name for member in members],
        [member.forecast_summary for member in members],
        heading,
    )
    sources, evaluations = zip(
        *(member.accuracy.primary_evaluation for member in members), strict=True
    )
    errors = np.array([evaluation.recommended.error for evaluation in evaluations])
    mean_actuals = np.array([evaluation.mean_absolute_actual for evaluation in evaluations])
    relative_errors = errors / np.where(mean_actuals > 0, mean_actuals, np.nan)
    # The error of sparse demand often exceeds its mean, where a percentage is uninformative.
    is_relative = (
        all(member.forecast_summary.measure.is_ratio_scale for member in members)
        and (relative_errors < 1).mean() > 0.5
    )
    frame = table.frame.assign(
        error=relative_errors if is_relative else errors,
        ratio=[member.accuracy.baseline_error_ratio for member in members],
        model=[member.run.recommendation.name for member in members],
    )
    frame = frame.reindex(range(len(members) + len(run.failures)))
    frame["name"] = [
        *(member.name for member in members),
        *(format_series_name(run, key) for key in run.failures),
    ]
    return replace(
        table,
        frame=frame,
        caption=f"{caption} Source of the typical error: {', '.join(dict.fromkeys(sources))}.",
        headings={**table.headings, "error": "Typical error", "ratio": "Against a baseline"},
        formatters={
            **table.formatters,
            "error": format_percent if is_relative else format_number,
            "ratio": _format_ratio,
        },
        is_featured=[index < MAX_FEATURED_ROWS for index in range(len(frame))],
        badges=[(member.status,) if member.status else () for member in members]
        + [("failed",)] * len(run.failures),
        row_notes=[""] * len(members) + list(run.failures.values()),
        units={**table.units, "error": "" if is_relative else run.units},
        card_keys=[member.card_key for member in members] + [""] * len(run.failures),
    )


def build_attention_table(members: Sequence[Member]) -> Table:
    """Return a table of the status and warnings of `members`."""
    frame = pd.DataFrame(
        {
            "name": [member.name for member in members],
            "reason": [" ".join(member.warnings) for member in members],
        }
    )
    return Table(
        frame,
        "The most urgent first, and then the largest.",
        {"name": "Series", "reason": "Why"},
        is_featured=[index < MAX_FEATURED_ROWS for index in range(len(frame))],
        row_header="name",
        badges=[(member.status,) for member in members],
        is_sortable=len(frame) > MAX_FEATURED_ROWS,
        card_keys=[member.card_key for member in members],
    )


def _get_relative_change(forecast_summary: ForecastSummary) -> float:
    change = forecast_summary.change
    return change.relative_change if change and forecast_summary.measure.is_ratio_scale else np.nan


def _format_headline_value(value: float) -> str:
    return format_number(value, 0 if value == round(value) else None)


def _format_ratio(value: float) -> str:
    """Format a ratio of errors, which is infinite if the baseline's error is zero."""
    if value > MAX_DISPLAYED_RATIO:
        return "baseline exact" if np.isinf(value) else f"over {MAX_DISPLAYED_RATIO}×"
    return f"{format_number(value, -2)}×"
