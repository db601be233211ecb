"""Domain knowledge that the user adds to a series: holidays, bounds and excluded times."""

import datetime
import math
import numbers
import os
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from selection.base.errors import InputError
from selection.base.formatting import format_list, format_option, quote_value
from selection.base.notes import Note, NoteCode
from selection.data import Panel, TimeSeries, read_series
from selection.data.holidays import Holidays, list_calendars, load_calendar, parse_holidays
from selection.data.io.files import is_frame
from selection.data.options import parse_read_options
from selection.data.parsing.rows import is_table
from selection.data.parsing.weeks import get_stated_label
from selection.data.periods import get_time_span
from selection.data.series import Bounds, TimeSpan
from selection.features.calendar import get_step_days

type Time = str | int | datetime.date | pd.Period
type DatesByName = Mapping[str, Iterable[str | datetime.date]]
type HolidaysLike = str | DatesByName | Iterable[str | DatesByName] | None
type Exclusions = Iterable[Time | tuple[Time, Time]] | None


@dataclass(frozen=True)
class DomainConstraints:
    """The unvalidated `holidays`, `bounds` and `exclude` arguments of a search."""

    holidays: HolidaysLike
    bounds: Bounds | None
    exclude: Exclusions

    def _apply_to_series(self, data: TimeSeries) -> TimeSeries:
        """Return `data` with the validated holidays, bounds and excluded times."""
        if self.holidays is not None:
            data = _attach_holidays(data, parse_holidays(self.holidays))
        if self.bounds is not None:
            data = replace(data, bounds=_validate_bounds(self.bounds))
        if self.exclude is not None:
            entries = [self.exclude] if isinstance(self.exclude, str | tuple) else self.exclude
            data = replace(
                data, excluded=tuple(_parse_excluded_span(entry, data.y.index) for entry in entries)
            )
        return data

    def read_data(
        self,
        source: object,
        read_keywords: Mapping[str, Any],
        reader: Callable[..., TimeSeries | Panel] = read_series,
    ) -> Any:
        """Read `source` with `reader` and `read_keywords`, and apply these constraints.

        An entry of `holidays` may name a column that holds each series' country code. A column's
        exact name takes precedence over a code: "geo" is also Georgia.
        """
        options = parse_read_options(read_keywords)
        columns = [name for name in self._list_holiday_entries() if _is_column_name(name)]
        country_columns = [
            name for name in columns if name not in options.named_columns and is_table(source)
        ]

        def read_with_country_columns() -> TimeSeries | Panel:
            overrides = (
                {"observed": [*options.observed, *country_columns]} if country_columns else {}
            )
            return reader(source, **{**read_keywords, **overrides})

        data = read_with_country_columns()
        if ambiguous_names := _find_ignored_columns(data, self._list_holiday_entries()):
            if not (is_frame(source) or _is_regular_file(source)):
                raise InputError(
                    f"{format_option('holidays')} has {format_list(ambiguous_names)}, the name of "
                    f"a column that was not read. Add it to {format_option('observed')} to use it, "
                    "or write the country code in another letter case."
                )
            country_columns += ambiguous_names
            data = read_with_country_columns()
        if isinstance(data, TimeSeries):
            return self._resolve_and_apply(data, {}, country_columns)
        series_by_id = {}
        for key, series in data.series.items():
            ids = key if isinstance(data.id_name, tuple) and isinstance(key, tuple) else (key,)
            id_by_column = dict(zip(data.id_names, ids, strict=True))
            series_by_id[key] = self._resolve_and_apply(series, id_by_column, country_columns)
        notes = (note for series in series_by_id.values() for note in _build_holiday_notes(series))
        return replace(data, series=series_by_id, notes=tuple(dict.fromkeys((*data.notes, *notes))))

    def _resolve_and_apply(
        self,
        data: TimeSeries,
        id_by_column: Mapping[str, Hashable],
        country_columns: Sequence[object],
    ) -> TimeSeries:
        """Apply the constraints to `data`, with column names in `holidays` replaced by values.

        A column's value is the series' id in `id_by_column`, or else its last non-missing value.
        `country_columns` were read only for this purpose, and are dropped.
        """
        value_by_column = {name: str(value) for name, value in id_by_column.items()}
        value_by_column |= {
            name: text for name, text in data.static.items() if isinstance(text, str)
        }
        for name, column in (*data.known.items(), *data.observed.items()):
            if column.dtype != float and column.count():
                value_by_column[str(name)] = str(column.dropna().iloc[-1])
        holidays = [
            value_by_column.get(entry, entry) if isinstance(entry, str) else entry
            for entry in self._list_holiday_entries()
        ]
        if country_columns:
            data = replace(data, observed=data.observed.drop(columns=country_columns))
        return replace(self, holidays=holidays or None)._apply_to_series(data)

    def _list_holiday_entries(self) -> list[str | DatesByName]:
        if self.holidays is None:
            return []
        return [self.holidays] if isinstance(self.holidays, str | Mapping) else list(self.holidays)


def _is_column_name(entry: str | DatesByName) -> bool:
    """Return whether `entry` is text other than a code such as "DE-BY", "US:bank" or "NYSE"."""
    if not isinstance(entry, str):
        return False
    code = re.split("[-:]", entry.strip())[0]
    return not re.fullmatch("[A-Za-z]{2,3}", code) and code.upper() not in list_calendars()


def _is_regular_file(source: object) -> bool:
    """Return whether `source` is a path that can be read twice, unlike a pipe."""
    return isinstance(source, str | os.PathLike) and Path(source).expanduser().is_file()


def _find_ignored_columns(
    data: TimeSeries | Panel, entries: Sequence[str | DatesByName]
) -> list[str | DatesByName]:
    """Return the `entries` that name a column of the source that was not read into `data`."""
    first = data if isinstance(data, TimeSeries) else next(iter(data.series.values()), None)
    return [entry for entry in entries if first and entry in first.reading.get("ignored", ())]


def _build_holiday_notes(data: TimeSeries) -> list[Note]:
    return _build_omitted_holiday_notes(data) + _build_week_label_notes(data)


def _build_week_label_notes(data: TimeSeries) -> list[Note]:
    """Return a note if holidays are assigned to weeks by a convention that the data may not use."""
    index = data.y.index
    is_stated = data.reading.get("moved") or get_stated_label(index, data.reading)
    if not data.holidays or is_stated or get_step_days(index) not in (7, 14, 21, 28):
        return []
    alternative = "end" if data.week_label == "start" else "start"
    text = (
        f"Holidays are assigned to weeks that {data.week_label} on each date, a "
        f"{index[0].day_name()}. If the weeks {alternative} on these dates, give "
        f"{format_option('week_label')} {alternative}."
    )
    return [Note(NoteCode.GENERAL, text)]


def _build_omitted_holiday_notes(data: TimeSeries) -> list[Note]:
    """Return a note for each country given without a subdivision, if those have more holidays."""
    regions, notes = data.holidays.regions, []
    for country in regions:
        if country not in list_calendars() or any(
            region.startswith(f"{country}-") for region in regions
        ):
            continue
        if counts := _count_regional_holidays(country, data.y.index[-1].year):
            subdivisions = list_calendars()[country]
            text = (
                f"The holidays of {country} leave out those of only some regions: "
                f"{format_list((name for name, _ in counts.most_common()), 5)}. To include them, "
                f"name a region, as in {country}-{subdivisions[0]}: "
                f"{format_list(subdivisions, 6, str)}."
            )
            notes.append(Note(NoteCode.GENERAL, text))
    return notes


@lru_cache(maxsize=256)
def _count_regional_holidays(country: str, year: int) -> Counter[str]:
    """Return the number of subdivisions that have each holiday of `year` that `country` lacks."""
    national, counts = load_calendar(country, year), Counter[str]()
    for subdivision in list_calendars()[country]:
        calendar = load_calendar(f"{country}-{subdivision}", year)
        days = sorted(day for day in calendar if day not in national)
        counts.update(dict.fromkeys((name for day in days for name in calendar.get_list(day)), 1))
    return counts


def _attach_holidays(data: TimeSeries, holidays: Holidays) -> TimeSeries:
    if holidays and not isinstance(data.y.index, pd.DatetimeIndex):
        raise InputError(
            f"{format_option('holidays')} needs dates, and {quote_value(data.name)} has step "
            f"numbers. Give it a date index, or name the date column with {format_option('time')}."
        )
    data = replace(data, holidays=holidays)
    return replace(data, notes=tuple(dict.fromkeys((*data.notes, *_build_holiday_notes(data)))))


def _validate_bounds(bounds: object) -> Bounds:
    """Return `bounds` as (lower, upper), each a float or None. Raise `InputError` if invalid."""
    ends = list(bounds) if isinstance(bounds, tuple | list | np.ndarray) else []
    if len(ends) == 2 and all(end is None or isinstance(end, numbers.Real) for end in ends):
        lower, upper = (None if end is None else float(end) for end in ends)
        if (-math.inf if lower is None else lower) < (math.inf if upper is None else upper):
            return lower, upper
    raise InputError(
        f"{format_option('bounds')} must be a lower and a higher number, such as (0, 100), and "
        f"either may be None; got {bounds!r}."
    )


def _parse_excluded_span(entry: Any, index: pd.Index) -> TimeSpan:
    """Return the half-open span of an `exclude` entry: a time, or a first and a last time.

    A time stands for its whole period, so "2020-06" runs to the end of June.
    """
    ends = list(entry) if isinstance(entry, tuple | list) else [entry, entry]
    try:
        first, last = (get_time_span(end, index) for end in ends)
        if first[0] < last[1]:
            return first[0], last[1]
    except ValueError, TypeError, OverflowError:
        pass
    example = '("2020-03", "2020-06")' if isinstance(index, pd.DatetimeIndex) else "(10, 14)"
    raise InputError(
        f"{format_option('exclude')} takes a list of times, or of first and last times such as "
        f"{example}; got {format_list(ends[:1] if ends[1:] == ends[:1] else ends)}."
    )
