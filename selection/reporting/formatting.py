"""Format times, step counts and column names for the text of a report."""

import datetime
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from reports.charts import Chart
from reports.numbers import format_number
from reports.times import format_timestamp
from selection.base.formatting import pluralize
from selection.data import TimeSeries
from selection.results.run import SeriesRun

HEADINGS = {
    **{name: name.upper() for name in ("mase", "rmsse", "rmse", "mae", "aic", "bic")},
    **{
        name: name.replace("_", " ").capitalize()
        for name in (
            *("rank", "model", "family", "bias", "time", "origin", "lead", "actual", "forecast"),
            *("error", "test", "statistic", "threshold", "conclusion", "reason", "mean", "pinball"),
            *("effect", "value", "expected", "weight", "term", "series", "change"),
        )
    },
    **{f"{side}_{n}": f"{side.title()} {n}%" for side in ("lower", "upper") for n in (80, 95)},
    **{f"coverage_{level}": f"In {level}% range" for level in (80, 95)},
    **{f"inside_{level}": f"In {level}% range" for level in (80, 95)},
    "smape": "sMAPE\N{NO-BREAK SPACE}%",
    "mape": "MAPE\N{NO-BREAK SPACE}%",
    "wape": "WAPE\N{NO-BREAK SPACE}%",
    "aicc": "AICc",
    "aic_group": "AIC group",
    "loglik": "Log-likelihood",
}
# Step name -> prefixes of the pandas frequency code.
STEP_NAMES = {
    "year": ("Y", "BY"),
    "quarter": ("Q", "BQ"),
    "month": ("MS", "ME", "BM"),
    "week": ("W-",),
    "hour": ("h",),
    "minute": ("min",),
    "second": ("s",),
    "day": ("D",),
    "working day": ("B", "C"),
}
SEASONAL_BASELINE = "Seasonal naive"
BASELINE_DESCRIPTIONS = {
    "Naive": "repeating the last value",
    "Weekly naive": "repeating last week",
    "Drift": "extending the trend",
}
# Keyed by (step name, season length).
PREVIOUS_SEASON_NAMES = {
    **dict.fromkeys([("quarter", 4), ("month", 12), ("week", 52), ("day", 365)], "last year"),
    **dict.fromkeys([("day", 7), ("working day", 5), ("hour", 168)], "last week"),
    ("hour", 24): "the day before",
}


@dataclass(frozen=True)
class TimeFormatter:
    """Formats the times and step counts of one series."""

    step_name: str  # Such as "month".
    pattern: str  # For `format_timestamp`; empty for an integer index.

    @classmethod
    def from_index(cls, index: pd.Index) -> TimeFormatter:
        if not isinstance(index, pd.DatetimeIndex):
            return cls("step", "")
        code = index.freq.rule_code
        unit = next((name for name, codes in STEP_NAMES.items() if code.startswith(codes)), "step")
        return cls(unit if index.freq.n == 1 else "step", _select_time_pattern(unit, index))

    def format_time(self, time: Hashable) -> str:
        return format_timestamp(self.pattern, time)

    def format_steps(self, count: int) -> str:
        return pluralize(count, self.step_name)

    def format_span(self, index: pd.Index) -> str:
        """Return the range of `index`, such as "Jan to Jun 2020"."""
        first, last = self.format_time(index[0]), self.format_time(index[-1])
        if not self.pattern:
            return f"step {last}" if len(index) == 1 else f"steps {first} to {last}"
        if index[0].year == index[-1].year:
            first = first.replace(f" {index[0].year}", "")
        return last if len(index) == 1 else f"{first} to {last}"

    def describe_baseline(self, name: str, season_length: int) -> str:
        """Return a phrase for the baseline `name`, such as "repeating last year"."""
        if name != SEASONAL_BASELINE:
            return BASELINE_DESCRIPTIONS.get(name, name)
        season = PREVIOUS_SEASON_NAMES.get((self.step_name, season_length), "the last season")
        return f"repeating {season}"

    def describe_update(self, run: SeriesRun, updated_on: datetime.date | None) -> str:
        """Return a phrase on where the data ended at the search and now, or "" if unchanged."""
        searched_end, current_end = (
            self.format_span(data.y.index[-1:]) for data in (run.searched_data, run.data)
        )
        date_phrase = f" on {updated_on.day} {updated_on:%b %Y}" if updated_on else ""
        return (
            ""
            if searched_end == current_end
            else f"searched on data to {searched_end}, updated to {current_end}{date_phrase}"
        )


def get_heading(column: str) -> str:
    return HEADINGS.get(column, column)


def get_loss_heading(metric: str) -> str:
    """Return the heading of `Leaderboard.get_loss`, which is an absolute value for "bias"."""
    return "Absolute bias" if metric == "bias" else get_heading(metric)


def format_signed_percent(fraction: float) -> str:
    return f"{'+' if fraction >= 0.0005 else ''}{format_number(100 * fraction, -1)}%"


def format_axis_label(name: str, units: str) -> str:
    return f"{name} ({units})" if units else name


def format_subject(data: TimeSeries, title: str) -> str:
    """Return the subject of a headline on `data`. A report's `title` replaces the column name."""
    return "This series" if title else data.name


def describe_data_range(data: TimeSeries) -> str:
    """Return the length, time range and missing count of `data` as a phrase."""
    time_formatter = TimeFormatter.from_index(data.y.index)
    missing_count = int(data.y.isna().sum())
    missing = f", {missing_count:,} of them missing" if missing_count else ""
    return (
        f"{time_formatter.format_steps(len(data.y))} of data "
        f"({time_formatter.format_span(data.y.index)}){missing}"
    )


def select_charts(charts: Mapping[str, Chart], *kinds: str) -> list[Chart]:
    """Return the `charts` of the given `kinds` that exist. A single chart is made full-width."""
    selected = [charts[kind] for kind in kinds if kind in charts]
    return [replace(selected[0], is_wide=True)] if len(selected) == 1 else selected


def _select_time_pattern(unit: str, index: pd.DatetimeIndex) -> str:
    """Return the shortest pattern that distinguishes the times of `index`, whose step is `unit`."""
    if unit == "year":
        return "{year}"
    # Other start months are not calendar quarters.
    if unit == "quarter" and index[0].month % 3 != 2:
        return "Q{quarter} {year}"
    if unit in ("quarter", "month"):
        return "{month} {year}"
    date_pattern, times = "{day} {month} {year}", index[-50:]
    if times.microsecond.any():
        return date_pattern + " {clock}:{second}.{fraction}"
    if times.second.any():
        return date_pattern + " {clock}:{second}"
    return date_pattern + " {clock}" if times.hour.any() or times.minute.any() else date_pattern
