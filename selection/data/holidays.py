"""Holiday calendars: the public holidays of a region, and user-defined dates."""

import datetime
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selection.base.errors import InputError
from selection.base.side_effects import import_without_side_effects

type NamedDays = Mapping[str, NDArray[np.datetime64]]

# How the holidays package marks a substitute day off, and an estimated date.
_SUBSTITUTE_MARKER = re.compile(
    r" \((observed|substituted|in lieu)[^)]*\)|^\w+day following (?=[A-Z])"
)
_ESTIMATE_MARKER = re.compile(r" \(estimated\)")
# A holiday counts as renamed if a new name first occurs one year after its last occurrence, within
# this tolerance.
_RENAME_TOLERANCE_DAYS = 7
_RENAME_SEARCH_YEARS = range(1995, 2036)
_EXAMPLES = 'a country such as "DE", a region such as "DE-BY", or {"Summer sale": ["2024-07-01"]}'


class _HolidayDate(NamedTuple):
    name: str
    date: datetime.date
    is_substitute: bool = False


@dataclass(frozen=True)
class Holidays:
    """The validated `holidays=` option."""

    regions: tuple[str, ...] = ()  # Such as "DE", "DE-BY", "DE-BY:catholic" or "NYSE".
    user_defined: tuple[tuple[str, tuple[datetime.date, ...]], ...] = ()  # (name, dates) pairs.

    def __bool__(self) -> bool:
        return bool(self.regions or self.user_defined)

    def get_days(self, first_year: int, last_year: int) -> NamedDays:
        """Return sorted dates by holiday name, including substitute days and former names."""
        return _collect_dates(self, first_year, last_year, is_start_only=False)

    def get_start_days(self, first_year: int, last_year: int) -> NamedDays:
        """Return the first date of each occurrence by holiday name, ignoring substitute days."""
        return _collect_dates(self, first_year, last_year, is_start_only=True)

    def to_json(self) -> dict[str, Any]:
        dates = {name: [day.isoformat() for day in days] for name, days in self.user_defined}
        return {"regions": list(self.regions), "own": dates}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Holidays:
        return parse_holidays([*saved["regions"], saved["own"]])


def parse_holidays(holidays: object) -> Holidays:
    """Parse `holidays`: a region code, a mapping of name to dates, or a list of both."""
    if holidays is None or isinstance(holidays, Holidays):
        return holidays or Holidays()
    regions: list[str] = []
    dates_by_name: dict[str, set[datetime.date]] = {}
    for part in holidays if isinstance(holidays, list | tuple) else [holidays]:
        if isinstance(part, str):
            regions.append(_parse_region(part))
        elif isinstance(part, Mapping):
            for name, dates in part.items():
                dates_by_name.setdefault(name, set()).update(_parse_dates(name, dates))
        else:
            raise InputError(f"holidays takes {_EXAMPLES}, or a list of those; got {part!r}.")
    pairs = tuple((name, tuple(sorted(days))) for name, days in sorted(dates_by_name.items()))
    return Holidays(tuple(dict.fromkeys(regions)), pairs)


def _parse_region(text: str) -> str:
    region, colon, category = text.strip().partition(":")
    country, dash, subdivision = region.upper().partition("-")
    supported = list_calendars()
    if country not in supported:
        raise InputError(
            f"holidays knows no country {text!r}, and no such market. Give ISO codes: {_EXAMPLES}."
        )
    subdivisions = {code.upper(): code for code in supported[country]}
    if dash and subdivision not in subdivisions:
        choices = f", or add one of {', '.join(subdivisions.values())}" if subdivisions else ""
        raise InputError(
            f"holidays knows no region {subdivision!r} of {country}. Give {country!r} "
            f"alone{choices}."
        )
    region = f"{country}-{subdivisions[subdivision]}" if dash else country
    if colon and category.lower() not in (categories := load_calendar(region).supported_categories):
        raise InputError(
            f"{country} has no holiday category {category!r}. Use one of {', '.join(categories)}."
        )
    return f"{region}{colon}{category.lower()}"


@lru_cache(maxsize=1)
def list_calendars() -> Mapping[str, list[str]]:
    """Return the subdivisions of each country and financial market, by its code."""
    library = import_without_side_effects("holidays")
    return {**library.list_supported_financial(), **library.list_supported_countries()}


def _parse_dates(name: object, dates: object) -> list[datetime.date]:
    if not isinstance(name, str) or not name.strip():
        raise InputError(f'A holiday\'s name is text, as in {{"Sale": [dates]}}; got {name!r}.')
    items = list(dates) if isinstance(dates, Iterable) and not isinstance(dates, str) else [dates]
    if not items:
        raise InputError(f"The holiday {name!r} has no dates. List its past and coming ones.")
    return [_parse_date(name, date) for date in items]


def _parse_date(name: str, value: object) -> datetime.date:
    if isinstance(value, str | datetime.date | np.datetime64):
        time = pd.to_datetime(value, format="ISO8601", errors="coerce")
        # pandas would parse a bare year or month as its first day.
        if not pd.isna(time) and (not isinstance(value, str) or len(value) >= len("20240701")):
            return time.date()
    raise InputError(f'The holiday {name!r} needs dates such as "2024-07-01"; got {value!r}.')


@lru_cache(maxsize=256)
def _collect_dates(
    holidays: Holidays, first_year: int, last_year: int, is_start_only: bool
) -> NamedDays:
    years = range(first_year, last_year + 1)
    entries = [
        day._replace(name=_find_renamed_holidays(region).get(day.name, day.name))
        for region in holidays.regions
        for year in years
        for day in _list_public_holidays(region, year)
    ]
    entries += [
        _HolidayDate(name, day)
        for name, days in holidays.user_defined
        for day in days
        if day.year in years
    ]
    entries_by_name: dict[str, list[_HolidayDate]] = {}
    for day in sorted(entries):
        entries_by_name.setdefault(day.name, []).append(day)
    return {
        name: np.unique(
            np.array(
                _find_start_dates(days) if is_start_only else [entry.date for entry in days],
                "M8[D]",
            )
        )
        for name, days in entries_by_name.items()
    }


def _find_start_dates(days: list[_HolidayDate]) -> list[datetime.date]:
    """Return the start of each occurrence, merging dates separated by at most a weekend."""
    occurrences: list[list[_HolidayDate]] = []
    for day in days:
        if not occurrences or (day.date - occurrences[-1][-1].date).days > 3:
            occurrences.append([])
        occurrences[-1].append(day)
    return [min(occurrence, key=lambda day: day.is_substitute).date for occurrence in occurrences]


@lru_cache(maxsize=256)
def _find_renamed_holidays(region: str) -> dict[str, str]:
    """Return the latest name of each renamed holiday of `region`, by former name."""
    first_date: dict[str, datetime.date] = {}
    last_date: dict[str, datetime.date] = {}
    for year in _RENAME_SEARCH_YEARS:
        for name, date, _ in _list_public_holidays(region, year):
            first_date.setdefault(name, date)
            last_date[name] = date
    recurring = [name for name in first_date if last_date[name].year > first_date[name].year]
    latest_names: dict[str, str] = {}
    for old_name in sorted(recurring, key=last_date.__getitem__, reverse=True):
        for new_name in recurring:
            distance_days = abs((first_date[new_name] - last_date[old_name]).days - 365)
            if distance_days <= _RENAME_TOLERANCE_DAYS:
                latest_names[old_name] = latest_names.get(new_name, new_name)
    return latest_names


@lru_cache(maxsize=4096)
def _list_public_holidays(region: str, year: int) -> tuple[_HolidayDate, ...]:
    calendar = load_calendar(region, year)
    return tuple(
        _HolidayDate(
            _ESTIMATE_MARKER.sub("", _SUBSTITUTE_MARKER.sub("", name)),
            day,
            bool(_SUBSTITUTE_MARKER.search(name)),
        )
        for day in sorted(calendar)
        for name in calendar.get_list(day)
    )


def load_calendar(region: str, years: int | range | None = None) -> Any:
    """Return the `holidays` package's calendar for `region`, with English names in any locale."""
    region, _, category = region.partition(":")
    code, _, subdivision = region.partition("-")
    return getattr(import_without_side_effects("holidays"), code)(
        subdiv=subdivision or None, years=years, language="en_US", categories=category or None
    )
