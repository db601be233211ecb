"""Retail calendars of 4- and 5-week periods: the month of each period, and its length.

A calendar is the JSON value `reading["retail_calendar"]`. Its keys are "weekday" and "is_start",
which describe the dates, "shift_days", which moves a date into its month, and "dates", the dates
that were read. A month number counts the months since January 1970.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from statistics import median_low
from typing import Any

import numpy as np
import pandas as pd

from selection.base.arrays import IntArray

type RetailCalendar = Mapping[str, Any]

WEEK = pd.Timedelta(weeks=1)
QUARTER_WEEKS, YEAR_WEEKS = 13, 52
PROJECTED_YEARS = 50
# The 4-5-4 calendar of the National Retail Federation. Its year ends on the Saturday nearest to
# January 31, so the next starts on a Sunday from January 29 to February 4.
NRF_WEEK_COUNTS = (4, 4, 5)  # January, February and March
NRF_EARLIEST_START = pd.Timestamp("1970-01-29")
JANUARY, SUNDAY = 0, 6


@dataclass(frozen=True)
class PeriodLengths:
    """The weeks in each period of a retail calendar."""

    usual_week_counts: tuple[int, ...]  # by month number modulo 3
    observed_long_months: tuple[int, ...]  # Their dates show a 53rd week.
    projected_long_months: tuple[int, ...]  # Empty if the dates do not imply a rule.

    @property
    def long_months(self) -> tuple[int, ...]:
        return self.observed_long_months + self.projected_long_months

    def count_weeks(self, times: pd.Index) -> tuple[IntArray, IntArray]:
        """Return the usual and the actual number of weeks in the period of each of `times`."""
        months = _to_month_numbers(times)
        usual = np.array(self.usual_week_counts)[months % 3]
        return usual, usual + np.isin(months, self.long_months)


def move_to_retail_months(times: pd.DatetimeIndex, calendar: RetailCalendar) -> pd.DatetimeIndex:
    """Return the first or last day of the month that each period of `calendar` represents.

    Only times on the calendar's weekday denote a period, so the others are unchanged.
    """
    times = times.tz_localize(None)
    shifted = (times + pd.Timedelta(days=calendar["shift_days"])).normalize()
    months = (
        shifted - pd.to_timedelta(shifted.day - 1, "D")
        if calendar["is_start"]
        else shifted + pd.offsets.MonthEnd(0)
    )
    return times.where(times.day_of_week != calendar["weekday"], months)


def add_period_dates(calendar: RetailCalendar, dates: list[str]) -> RetailCalendar:
    """Return `calendar` with the ISO `dates` among its dates."""
    return {**calendar, "dates": sorted({*calendar.get("dates", ()), *dates})}


def infer_period_lengths(calendar: RetailCalendar | None) -> PeriodLengths | None:
    """Return the period lengths, or None unless the dates of `calendar` show 13-week quarters."""
    if not calendar or not calendar.get("dates"):
        return None
    return _infer_period_lengths(**{**calendar, "dates": tuple(calendar["dates"])})


@lru_cache(maxsize=16)  # The series of a panel share their calendar.
def _infer_period_lengths(**calendar: Any) -> PeriodLengths | None:
    dates = pd.DatetimeIndex(calendar["dates"])
    months = _to_month_numbers(move_to_retail_months(dates, calendar))
    if not calendar["is_start"]:  # The next period starts on the day after an end.
        dates, months = dates + pd.Timedelta(days=1), months + 1
    starts = dict(zip(months.tolist(), dates, strict=True))
    week_counts = {
        month: (starts[month + 1] - start) // WEEK
        for month, start in starts.items()
        if month + 1 in starts
    }
    usual = tuple(
        median_low([count for month, count in week_counts.items() if month % 3 == phase] or [0])
        for phase in range(3)
    )
    if sum(usual) != QUARTER_WEEKS:
        return None
    observed = tuple(month for month, count in week_counts.items() if count > usual[month % 3])
    last_month = observed[-1] % 12 if observed else JANUARY  # of the fiscal year
    year_starts = {month: day for month, day in starts.items() if (month - 1) % 12 == last_month}
    anniversaries = [_move_by_years(day, -(month // 12)) for month, day in year_starts.items()]
    is_nrf = (usual, last_month, dates[0].weekday()) == (NRF_WEEK_COUNTS, JANUARY, SUNDAY) and all(
        NRF_EARLIEST_START <= day < NRF_EARLIEST_START + WEEK for day in anniversaries
    )
    if not (year_starts and (observed or is_nrf)):
        return PeriodLengths(usual, observed, ())
    earliest_start = NRF_EARLIEST_START if is_nrf else min(anniversaries)
    projected = _project_long_months(*max(year_starts.items()), earliest_start)
    return PeriodLengths(usual, observed, tuple(projected))


def _project_long_months(
    first_month: int, start: pd.Timestamp, earliest_start: pd.Timestamp
) -> Iterator[int]:
    """Yield the month numbers with a 53rd week, from the fiscal year that begins on `start`.

    `first_month` is that year's first month number. A year has 53 weeks if the next would otherwise
    start before the anniversary of `earliest_start`, which is the limit for the year 1970.
    """
    for month in range(first_month + 12, first_month + 12 * PROJECTED_YEARS, 12):
        start += YEAR_WEEKS * WEEK
        if start < _move_by_years(earliest_start, month // 12):
            start += WEEK
            yield month - 1


def _move_by_years(day: pd.Timestamp, year_count: int) -> pd.Timestamp:
    return day + pd.DateOffset(years=year_count)


def _to_month_numbers(times: pd.Index) -> IntArray:
    return times.to_numpy().astype("datetime64[M]").astype(np.int64)
