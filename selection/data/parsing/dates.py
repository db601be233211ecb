"""Parse calendar dates from text, inferring the order of day, month and year."""

import re
from collections.abc import Callable
from datetime import date

import numpy as np
import pandas as pd

from selection.base.errors import InputError
from selection.base.formatting import format_option, quote_value
from selection.data.frequency import compute_grid_density
from selection.data.options import SavedSchema
from selection.data.parsing.cells import (
    ERA_YEAR,
    ERAS,
    MONTHS,
    YEAR,
    get_time_component,
    parse_month,
)

_IGNORED_WORD = re.compile(
    r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?|st|nd|rd|th|of|de|m|fy"
    r"|[年月日년월일火水木金土]"
)
_ABBREVIATIONS = [names[:3] for names in MONTHS]
# Formats apply to the output of `_normalize_date`. These mean the same in every locale.
_UNAMBIGUOUS_FORMATS = "%Y %m %d|%Y %b %d|%d %b %Y|%b %d %Y|%Y %m|%m %Y|%Y %b|%b %Y|%Y"
_FORMATS_BY_ORDER = {
    "day first": "%d %m %Y|%d %m %y|%d %b %y",
    "month first": "%m %d %Y|%m %d %y|%b %d %y|%m %y|%b %y",
    "year first": "%y %m %d|%y %b %d|%y %m|%y %b",
}
_MIN_DENSITY_RATIO = 2  # The chosen order's grid density, relative to any alternative's.
_ISO_WEEK = re.compile(r"(\d{4})\W*w(\d\d?)|w(\d\d?)\W*(\d{4})")
_MAX_TWO_DIGIT_YEAR = 2049  # The pivot that Windows uses.


def _normalize_date(text: str) -> str:
    """Convert "friday, 5 févr. 2010" to "05 feb 2010", or invalid `text` to "".

    Quarters and ISO weeks become their start.
    """
    text = re.sub(
        f"^{ERA_YEAR}", lambda match: str(ERAS[match[1]] + int(match[2].replace("元", "1"))), text
    )
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", text)
    text = re.sub(
        r"^(\d)q|第?(\d)(?:四半期|季度)", lambda match: f" q{match[1] or match[2]} ", text
    )
    text = re.sub(r"q([1-4])", lambda match: f" {_ABBREVIATIONS[3 * int(match[1]) - 3]} ", text)
    if week := _ISO_WEEK.fullmatch(text):
        try:
            monday = date.fromisocalendar(int(week[1] or week[4]), int(week[2] or week[3]), 1)
        except ValueError:
            return ""
        return f"{monday:%Y %m %d}"
    fields = []
    for field in re.findall(r"\d+|[^\W\d]+", text):
        if field.isdecimal():
            fields.append(str(int(field[:9])).zfill(max(2, len(field))))
        elif month := parse_month(field):
            fields.append(_ABBREVIATIONS[month - 1])
        elif not _IGNORED_WORD.fullmatch(field):
            return ""
    return " ".join(fields)


def parse_dates(
    date_texts: list[str],
    cells: pd.Series,
    saved_schema: SavedSchema,
    add_time_of_day: Callable[[pd.DatetimeIndex], pd.DatetimeIndex],
) -> tuple[pd.DatetimeIndex, list[str], dict[str, str]]:
    """Parse unique `date_texts` in one field order. Return dates, notes and `reading` entries.

    `cells` is the source column, and `add_time_of_day` expands dates to the full times of its rows.
    """
    if get_time_component(cells.name) == "week":
        date_texts = [re.sub(r"^(\d{4})\W(\d\d?)$", r"\1-w\2", text) for text in date_texts]
    years = _parse_fiscal_years(date_texts)
    if len(years) > 1 or (years and saved_schema.reading.get("period") == "YS"):
        note = f"read {quote_value(date_texts[0])} as the year {years[0]}"
        return parse_dates(years, cells, saved_schema, add_time_of_day)[0], [note], {"period": "YS"}
    fields = pd.Series([_normalize_date(text) for text in date_texts], dtype=object)
    field_counts = fields.str.count(" ") + 1
    field_count = field_counts.mode().max()
    # A truncated date is invalid, not a coarser period.
    fields = fields.where(field_counts == field_count, "")
    no_dates = pd.DatetimeIndex([pd.NaT] * len(fields))
    unambiguous = _fill_by_formats(fields, _UNAMBIGUOUS_FORMATS, no_dates)
    reading = {"week_label": "start"} if any(map(_ISO_WEEK.fullmatch, date_texts)) else {}
    example = date_texts[int((field_counts == field_count).argmax())] if field_count < 3 else ""
    if period := infer_label_period(example):
        reading["period"] = period
    if not unambiguous.hasnans:
        return unambiguous, [], reading
    candidates = {
        order: _fill_by_formats(fields, formats, unambiguous)
        for order, formats in _FORMATS_BY_ORDER.items()
    }
    min_invalid = min(times.isna().sum() for times in candidates.values())
    if min_invalid == unambiguous.isna().sum():
        return unambiguous, [], reading
    candidates = {
        order: dates for order, dates in candidates.items() if dates.isna().sum() == min_invalid
    }
    if (saved_order := saved_schema.reading.get("date_order")) in candidates:
        return candidates[saved_order], [], reading
    for expected in saved_schema.expected_times:
        expected_dates = expected.tz_localize(None).normalize()
        hits = {order: times.isin(expected_dates).sum() for order, times in candidates.items()}
        max_hits = max(hits.values())
        candidates = {order: candidates[order] for order in hits if hits[order] == max_hits}
    best_order = _select_date_order(candidates, date_texts, cells, add_time_of_day)
    times = candidates[best_order]
    notes = [f"read dates {best_order}"]
    if not fields.str.contains(r"\d{4}").any():
        if field_count == 2 and not saved_schema.expected_times:
            _require_years(times.dropna(), date_texts[0], cells)
        notes.append(f"took the short years to be {times.min().year} to {times.max().year}")
    return times, notes, reading | {"date_order": best_order}


def _select_date_order(
    candidates: dict[str, pd.DatetimeIndex],
    date_texts: list[str],
    cells: pd.Series,
    add_time_of_day: Callable[[pd.DatetimeIndex], pd.DatetimeIndex],
) -> str:
    """Return the order whose dates fill their grid most densely, or raise if it is ambiguous."""
    density = {order: compute_grid_density(times.dropna()) for order, times in candidates.items()}
    if len(set(density.values())) == 1:  # Break the tie with the times of day.
        density = {
            order: compute_grid_density(add_time_of_day(dates).dropna())
            for order, dates in candidates.items()
        }
    best, *others = sorted(density, key=lambda order: -density[order])
    times = candidates[best]
    for other in others:
        is_close = density[best] < _MIN_DENSITY_RATIO * density[other]
        if is_close and not times.equals(candidates[other]):
            index = int(np.argmax((times != candidates[other]) & times.notna()))
            raise InputError(
                f"The dates in {quote_value(cells.name)} are valid both ways: "
                f"{quote_value(date_texts[index])} is {times[index]:%Y-%m-%d} {best} and "
                f"{candidates[other][index]:%Y-%m-%d} {other}. Give the format with "
                f"{format_option('date_format')}, such as '%d/%m/%Y' or '%m/%d/%Y'."
            )
    return best


def infer_label_period(label: str) -> str | None:
    """Return "YS", "QS" or "MS" if `label` names a whole year, quarter or month, or else None."""
    label = label.strip().lower()
    fields = _normalize_date(label).split()
    if len(fields) == 1:
        return "YS" if len(fields[0]) == 4 else None
    if len(fields) == 2:
        return "QS" if re.search("q|四半期|季度", label) else "MS"
    return None


def extract_start_year(labels: pd.Series) -> pd.Series:
    """Convert fiscal year `labels` such as FY2024 and 2024/25 to 2024. Keep other text."""
    return labels.str.lower().str.replace(f"^{YEAR}$", r"\1", regex=True)


def infer_fiscal_start(times: pd.DatetimeIndex) -> int:
    """Return the month in which each labeled year starts: 4 for April to March, usually 1."""
    for ordered in () if times.hasnans else (times, times[::-1]):
        months, is_same_year = ordered.month.to_numpy(), np.diff(ordered.year) == 0
        start_months = set(months[1:][~is_same_year])
        month_steps = set(np.diff(months)[is_same_year])
        if len(start_months) == 1 and month_steps - {0} == {1, -11}:
            return int(start_months.pop())
    return 1


def _parse_fiscal_years(date_texts: list[str]) -> list[str]:
    """Return the start years if all texts are like FY2010 or 2010-11, and otherwise []."""
    years = []
    for text in date_texts:
        match = re.fullmatch(r"fy ?(\d{4})|(?:fy ?)?(\d{4})[-/–](?:\d\d)?(\d\d)", text)
        if not match or (match[3] and int(match[3]) != (int(match[2]) + 1) % 100):
            return []
        years.append(match[1] or match[2])
    return years


def _fill_by_formats(
    fields: pd.Series, formats: str, initial: pd.DatetimeIndex
) -> pd.DatetimeIndex:
    """Return `initial`, with each NaT parsed from `fields` by the first of `formats` that fits."""
    times = initial.to_numpy("datetime64[us]", copy=True)
    for date_format in formats.split("|"):
        is_unparsed = np.isnat(times)
        parsed = pd.to_datetime(fields[is_unparsed], format=date_format, errors="coerce")
        parsed = pd.DatetimeIndex(parsed)
        parsed = resolve_two_digit_years(parsed) if "%y" in date_format else parsed
        times[is_unparsed] = parsed.to_numpy(times.dtype)
    return pd.DatetimeIndex(times)


def resolve_two_digit_years(times: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Shift two-digit years into one contiguous span. strptime would split 65 to 01 at 69."""
    years = np.unique(times.dropna().year % 100)
    if not years.size:
        return times
    last_year = years[np.argmax(np.diff(years, append=years[0] + 100))]
    last_year = _MAX_TWO_DIGIT_YEAR - (_MAX_TWO_DIGIT_YEAR - last_year) % 100
    for _ in range(2):
        times = times.where(~(times.year > last_year), times - pd.DateOffset(years=100))
    return times


def _require_years(times: pd.DatetimeIndex, example: str, cells: pd.Series) -> None:
    """Raise InputError if dates like Jan-05 may be a month and a day.

    Days misread as years are at most 31, and are unordered or stay within one month.
    """
    is_sorted = times.is_monotonic_increasing or times.is_monotonic_decreasing
    if (times.year % 100 <= 31).all() and (not is_sorted or times.month.nunique() == 1):
        raise InputError(
            f"Dates like {quote_value(example)} in {quote_value(cells.name)} may have a short "
            f"year or none. Give the format with {format_option('date_format')}, such as '%b-%y' "
            "or '%m-%d'."
        )
