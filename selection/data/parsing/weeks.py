"""Interpret the dates of weeks, and of retail periods of whole weeks such as 4-4-5."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from selection.base.formatting import format_list, format_option, format_time
from selection.base.notes import Note, NoteCode
from selection.data.options import ReadOptions
from selection.data.parsing.cells import ParsedColumn, normalize_name
from selection.data.retail import (
    PeriodLengths,
    add_period_dates,
    infer_period_lengths,
    move_to_retail_months,
)

_HEADER_PATTERNS = {
    "start": r"commenc|start|begin|\bw\W?[cb]\b|week ?of\b",
    "end": r"(?:\b|week|wk|period)end(?:e|ed|ing|s|date)?\b|\bw\W?e\b",
}
_MONTH_DAYS = 365.25 / 12
_MIN_RETAIL_PERIODS = 6  # Two quarters show the pattern twice.
_MAX_SHIFT_DAYS = 27  # The first or last day of a month, shifted inward, stays in that month.


def get_stated_label(times: pd.Index, reading: Mapping[str, Any]) -> str | None:
    """Return "start" or "end" if the format or the column name of `times` states which they are."""
    name = normalize_name(times.name)
    labels = (label for label, pattern in _HEADER_PATTERNS.items() if re.search(pattern, name))
    return reading.get("week_label") or next(labels, None)


def label_retail_periods(parsed: ParsedColumn, options: ReadOptions) -> ParsedColumn:
    """Replace the dates of retail periods by their months. Other times are returned unchanged."""
    times, saved_schema = parsed.values, options.saved_schema
    if not isinstance(times, pd.DatetimeIndex) or parsed.reading.get("period"):
        return parsed
    calendar = saved_schema.reading.get("retail_calendar")
    if not saved_schema.target and options.freq is None:
        label = options.week_label or get_stated_label(
            times.rename(parsed.cells.name), parsed.reading
        )
        calendar = _infer_retail_calendar(times, label)
    if calendar is None:
        return parsed
    months, dates = move_to_retail_months(times, calendar), times.dropna().unique()
    if (dates.day_of_week == calendar["weekday"]).all():  # An update may be dated by month instead.
        calendar = add_period_dates(calendar, dates.strftime("%Y-%m-%d").tolist())
    message = (
        "Read retail periods of 4 and 5 weeks as months, such as the one that "
        f"{'starts' if calendar['is_start'] else 'ends'} on {format_time(times.min())} as "
        f"{months.min():%Y-%m} ({format_option('week_label')} sets start or end). "
        f"{_describe_53rd_weeks(infer_period_lengths(calendar))}"
    )
    notes = (*parsed.notes, Note(NoteCode.ALIGNED, message))
    reading = {**parsed.reading, "retail_calendar": calendar}
    return replace(parsed, values=months, notes=notes, reading=reading)


def _describe_53rd_weeks(lengths: PeriodLengths | None) -> str:
    """Return the sentences on the periods of `lengths` that have a 53rd week."""
    hint = "To state a future period's length, add dated rows with a blank target."
    if lengths is None or not lengths.long_months:
        return f"The dates show no 53rd week, and forecasts assume none. {hint}"
    observed, projected = (
        [str(np.datetime64(month, "M")) for month in months]
        for months in (lengths.observed_long_months, lengths.projected_long_months[:1])
    )
    sentences = [f"The dates show a 53rd week in {format_list(observed)}."] if observed else []
    if projected:
        rule = "the same year-end rule" if observed else "the NRF 4-5-4 calendar"
        sentences.append(f"By {rule}, forecasts assume one in {format_list(projected)}.")
    return " ".join([*sentences, hint])


def _infer_retail_calendar(times: pd.DatetimeIndex, label: str | None) -> dict[str, Any] | None:
    """Return `reading["retail_calendar"]` if `times` are monthly periods of 4 and 5 weeks."""
    if times[:_MIN_RETAIL_PERIODS].day_of_week.nunique() > 1:  # A fast exit for most data.
        return None
    dates = times.dropna().tz_localize(None).unique().sort_values()
    week_counts = np.diff(dates.to_numpy()) / np.timedelta64(7, "D")
    if len(dates) < _MIN_RETAIL_PERIODS or (week_counts % 1).any() or week_counts.min() != 4:
        return None
    if 5 not in week_counts:
        return None
    weekday = dates[0].weekday()
    is_start = label == "start" if label else weekday in (0, 6)  # Monday or Sunday.
    # The shift moves the circular mean of the days of the month to the middle of a month.
    angle = np.angle(np.exp(2j * np.pi * (dates.day.to_numpy() - 1) / _MONTH_DAYS).sum())
    direction = 1 if is_start else -1
    distance = direction * (0.5 - angle / (2 * np.pi)) % 1 * _MONTH_DAYS
    shift_days = direction * min(round(distance), _MAX_SHIFT_DAYS)
    calendar = {"weekday": weekday, "is_start": is_start, "shift_days": shift_days}
    months = move_to_retail_months(dates, calendar).to_numpy().astype("datetime64[M]")
    is_monthly = np.diff(months).astype(int) == np.round(7 * week_counts / _MONTH_DAYS)
    return calendar if is_monthly.all() else None
