"""Map a window's steps to calendar days, and encode those days as integer categories."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from selection.base.arrays import (
    DAY,
    BoolArray,
    FloatArray,
    IntArray,
    get_month_ends,
    get_weekday,
    to_naive_array,
)
from selection.data.holidays import Holidays
from selection.features.calendar import (
    HOLIDAY_OFFSET_FUNCTIONS,
    MAX_DAILY_STEP_DAYS,
    DateArray,
    classify_weekend_days,
    compute_day_edges,
    find_bridge_days,
    find_rest_weekdays,
    get_public_holidays,
    get_step_days,
)
from selection.features.dates import get_local_times
from selection.features.window import Window

type EncodingKind = Literal[
    "day_of_month",
    "days_to_month_end",
    "workday_of_month",
    "workdays_to_month_end",
    "date",  # see `encode_date`
    "nth_weekday_of_month",  # by month, as the third Monday of May
    "last_weekday_of_month",  # by month, as the last Monday of May
    "builtin_holiday_offset",  # MAX_OFFSET + days since New Year or Easter
    "holiday_offset",  # MAX_OFFSET + days since the first day of one holiday
    "holiday",  # 0 on the days of one holiday
    "public_holiday",  # HOLIDAY to MAKE_UP_DAY, pooled over all public holidays
]
MONTHLY_KINDS = ("day_of_month", "days_to_month_end", "workday_of_month", "workdays_to_month_end")
HOLIDAY_KINDS = ("public_holiday", "holiday", "holiday_offset")

NO_CODE = -1
MAX_OFFSET = 30  # days on either side of a holiday: the length of Ramadan
# The codes of "public_holiday". A make-up day is a weekend day that is worked in exchange for a
# day off.
HOLIDAY, DAY_BEFORE, DAY_AFTER, BRIDGE_DAY, MAKE_UP_DAY = range(5)
MIN_MONTH_DAYS, MAX_MONTH_DAYS = 28, 31


@dataclass(frozen=True)
class DayEncoding:
    """A mapping from days to integer codes, which start at 0."""

    kind: EncodingKind
    holiday: str = ""


def get_calendar_step_days(grid: pd.Index) -> float | None:
    """Return the mean step length in days, with 1 for business days.

    Return None if `grid` has no dates, or if its steps are longer than a month.
    """
    days = get_step_days(grid)
    if not 0 < days <= MAX_MONTH_DAYS:
        return None
    return 1.0 if 1 < days < MAX_DAILY_STEP_DAYS else days


def get_year_length(grid: pd.Index) -> int | None:
    """Return the steps in a year, or None if `grid` has no dates or steps longer than a month."""
    days = get_step_days(grid)
    return round(365.25 / days) if 0 < days <= MAX_MONTH_DAYS else None


def encode_date(month: IntArray | int, day: IntArray | int) -> IntArray:
    """Return the code of a date. Codes start on July 1, so that the year end is one range."""
    return np.asarray((month - 7) % 12 * MAX_MONTH_DAYS + day - 1)


@dataclass(frozen=True, eq=False)
class Timeline:
    """The (step, day) pairs of a window's past and future steps and the days that they overlap."""

    days: DateArray  # every day from the first step to the last
    step_indices: IntArray  # (pairs,)
    day_indices: IntArray  # (pairs,), into `days`
    step_days: float
    utc_offsets: FloatArray  # (n + horizon,), local time minus UTC, in steps
    holidays: Holidays
    _codes: dict[DayEncoding, IntArray] = field(default_factory=dict)

    @classmethod
    def from_window(cls, window: Window, step_days: float) -> Timeline:
        times, local_times = window.times, get_local_times(window)
        utc_offsets = np.zeros(len(times))
        if step_days < 1:
            utc_offsets = (local_times - to_naive_array(times)) / DAY / step_days
        dates, step_indices = local_times.astype("datetime64[D]"), np.arange(len(times))
        if step_days <= 1:
            days = np.arange(dates.min(), dates.max() + DAY)
            day_indices = (dates - days[0]) // DAY
        else:
            edges = compute_day_edges(dates, step_days, window.week_label)
            days = np.arange(edges[0], edges[-1])
            step_indices = np.repeat(step_indices, np.diff(edges) // DAY)
            day_indices = np.arange(len(days))
        return cls(days, step_indices, day_indices, step_days, utc_offsets, window.holidays)

    def sum_by_step(self, day_values: FloatArray) -> FloatArray:
        """Return each step's (n + horizon,) sum of `day_values` over its days."""
        weights = day_values[self.day_indices]
        return np.bincount(self.step_indices, weights, len(self.utc_offsets)).astype(float)

    def sum_by_day(self, step_values: FloatArray) -> FloatArray:
        """Return each day's sum of `step_values` over its steps."""
        weights = step_values[self.step_indices]
        return np.bincount(self.day_indices, weights, len(self.days)).astype(float)

    @cached_property
    def steps_to_rest_day(self) -> IntArray:
        """The steps to the same time on the week's last weekend day, for daily or finer data.

        For a make-up day, they lead to the middle of the working week instead.
        """
        weekdays = find_rest_weekdays(self.holidays, self.days) - 4 * self.is_make_up_day
        return (weekdays - get_weekday(self.days))[self.day_indices] * round(1 / self.step_days)

    @cached_property
    def is_make_up_day(self) -> BoolArray:
        return classify_weekend_days(self.holidays, self.days)[1]

    @property
    def holiday_names(self) -> list[str]:
        return list(self.holidays.get_days(*self._year_range))

    def encode_days(self, encoding: DayEncoding) -> IntArray:
        """Return the code of each of `days`, or NO_CODE where `encoding` does not apply."""
        if encoding not in self._codes:
            is_holiday = encoding.kind in HOLIDAY_KINDS
            encode = self._encode_holidays if is_holiday else self._encode_calendar
            self._codes[encoding] = encode(encoding)
        return self._codes[encoding]

    def index_periods(self, encoding: DayEncoding) -> IntArray:
        """Return each day's index, from 0, of the period over which `encoding` repeats.

        The period is the month, the year, or the year of the nearest occurrence of a holiday.
        """
        if encoding.kind in MONTHLY_KINDS:
            return self._months.view(np.int64) - self._months.view(np.int64)[0]
        days = self.days
        if encoding.kind == "holiday_offset":
            days = days - (self.encode_days(encoding) - MAX_OFFSET) * DAY
        years = days.astype("datetime64[Y]").view(np.int64)
        return years - years.min()

    @cached_property
    def _months(self) -> DateArray:
        return self.days.astype("datetime64[M]")

    @cached_property
    def _year_range(self) -> tuple[int, int]:
        margin = MAX_OFFSET * DAY
        return (self.days[0] - margin).item().year, (self.days[-1] + margin).item().year

    def _encode_calendar(self, encoding: DayEncoding) -> IntArray:
        days, month = self.days, self._months.view(int) % 12
        month_starts = self._months.astype(days.dtype)
        month_stops = get_month_ends(days) + DAY
        elapsed = (days - month_starts) // DAY
        remaining = (month_stops - days) // DAY - 1
        match encoding.kind:
            case "day_of_month":
                return elapsed
            case "days_to_month_end":
                return remaining
            case "workday_of_month":
                return np.where(np.is_busday(days), np.busday_count(month_starts, days), NO_CODE)
            case "workdays_to_month_end":
                return np.where(np.is_busday(days), np.busday_count(days, month_stops) - 1, NO_CODE)
            case "date":
                return encode_date(month + 1, elapsed + 1)
            case "builtin_holiday_offset":
                offsets = HOLIDAY_OFFSET_FUNCTIONS[encoding.holiday](days)
                return np.maximum(offsets + MAX_OFFSET, NO_CODE)
            case "nth_weekday_of_month":
                codes = (4 * month + elapsed // 7) * 7 + get_weekday(days)
                return np.where(elapsed < MIN_MONTH_DAYS, codes, NO_CODE)
            case _:
                return np.where(remaining < 7, 7 * month + get_weekday(days), NO_CODE)

    def _encode_holidays(self, encoding: DayEncoding) -> IntArray:
        if encoding.kind == "public_holiday":
            return self._encode_public_holidays()
        if encoding.kind == "holiday":
            # A substitute day may fall in another week, which would double a weekly effect.
            is_public = encoding.holiday not in dict(self.holidays.user_defined)
            is_start_only = is_public and self.step_days == 7
            get_days = self.holidays.get_start_days if is_start_only else self.holidays.get_days
            days = get_days(*self._year_range).get(encoding.holiday, self.days[:0])
            return np.where(self._mask_days(days), 0, NO_CODE)
        starts = self.holidays.get_start_days(*self._year_range).get(encoding.holiday)
        if starts is None:
            return np.full(len(self.days), NO_CODE)
        nearest = starts[np.searchsorted(starts[:-1] + np.diff(starts) // 2, self.days)]
        offsets = (self.days - nearest) // DAY
        return np.where(np.abs(offsets) <= MAX_OFFSET, offsets + MAX_OFFSET, NO_CODE)

    def _encode_public_holidays(self) -> IntArray:
        holidays = get_public_holidays(self.holidays, *self._year_range)
        days_by_code = {  # in order of precedence
            HOLIDAY: holidays,
            BRIDGE_DAY: find_bridge_days(holidays, self.holidays),
            DAY_BEFORE: holidays - DAY,
            DAY_AFTER: holidays + DAY,
        }
        masks = [self._mask_days(days) for days in days_by_code.values()]
        codes = np.select(masks, list(days_by_code), NO_CODE)
        return np.where(self.is_make_up_day & (codes != HOLIDAY), MAKE_UP_DAY, codes)

    def _mask_days(self, days: DateArray) -> BoolArray:
        """Return `np.isin(self.days, days)`, without its sort."""
        indices, mask = (days - self.days[0]) // DAY, np.zeros(len(self.days), bool)
        mask[indices[(indices >= 0) & (indices < len(mask))]] = True
        return mask
