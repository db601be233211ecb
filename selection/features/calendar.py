"""Calendar arithmetic: step lengths, offsets from holidays, weekends and bridge days."""

from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selection.base.arrays import DAY, MONTH, BoolArray, FloatArray, IntArray, get_weekday
from selection.data.holidays import Holidays, load_calendar

type DateArray = NDArray[np.datetime64]

# Exclusive upper bounds on the step length, in days, of daily (or business-daily), weekly and
# monthly data.
MAX_DAILY_STEP_DAYS = 1.5
MAX_WEEKLY_STEP_DAYS = 16
MAX_MONTHLY_STEP_DAYS = 32
FOUR_WEEKS_DAYS = 28
SATURDAY = 5
MAX_BRIDGE_DAYS = 6  # Days between two holidays, as from Christmas to New Year.
# Ranges of day offsets from a holiday in which activity commonly drops. They apply whether or not
# the user passes `holidays`.
HOLIDAY_SPANS = {"New Year": ((-8, 0), (-10, 5)), "Easter": ((-2, 1), (-6, 1), (-6, 5))}


def get_step_days(grid: pd.Index) -> float:
    """Return the mean step length of `grid` in days, or 0 for an integer index."""
    return (
        compute_mean_step_days(grid.freq)
        if isinstance(grid, pd.DatetimeIndex) and grid.freq
        else 0.0
    )


@lru_cache(maxsize=64)
def compute_mean_step_days(frequency: pd.DateOffset) -> float:
    """Return the mean step length of `frequency` in days.

    Steps under one second have no calendar effects, so they return 0, like an integer index.
    """
    if isinstance(frequency, pd.offsets.Tick):
        return frequency.nanos / 1e9 / 86_400 if frequency.nanos >= 1e9 else 0.0
    # 60 steps span whole weeks of five or six working days, and whole years. A resolution of
    # seconds keeps 60 long steps within the timestamp range.
    start, step_count = pd.Timestamp("2001-01-01").as_unit("s") + frequency, 60
    return float((start + step_count * frequency - start).total_seconds() / 86_400 / step_count)


def compute_day_edges(dates: DateArray, step_days: float, week_label: str) -> DateArray:
    """Return each step's first day, followed by the day after the last step: (len(dates) + 1,).

    `step_days` is at most a month. `dates` label a month by any of its days, and a shorter step by
    its first or last day, as `week_label` ("start" or "end") says.
    """
    if step_days > FOUR_WEEKS_DAYS:
        months = dates.astype("datetime64[M]")
        return np.append(months, months[-1] + MONTH).astype(dates.dtype)
    if week_label == "start":
        return np.append(dates, dates[-1] + round(step_days) * DAY).astype(dates.dtype)
    return (np.append(dates[0] - round(step_days) * DAY, dates) + DAY).astype(dates.dtype)


def count_days_from_period_start(days: DateArray, period_unit: str) -> FloatArray:
    """Return the days since the first of the month ("M") or of the year ("Y")."""
    return (days - days.astype(f"datetime64[{period_unit}]")) / DAY


def count_days_from_new_year(days: IntArray | DateArray) -> IntArray:
    """Return the signed offset from the nearest January 1. `days` are dates or days since 1970."""
    dates = days.astype("datetime64[D]")
    return (dates - (dates + 183 * DAY).astype("datetime64[Y]")) // DAY


def count_days_from_easter(days: IntArray | DateArray) -> IntArray:
    """Return the signed offset from that year's Western Easter, for dates or days since 1970."""
    dates = days.astype("datetime64[D]")
    years, year_indices = np.unique(dates.astype("datetime64[Y]"), return_inverse=True)
    return (
        dates - np.array([_get_easter_date(year) for year in years], dates.dtype)[year_indices]
    ) // DAY


HOLIDAY_OFFSET_FUNCTIONS = {"New Year": count_days_from_new_year, "Easter": count_days_from_easter}


def mask_days_near_holiday(days: DateArray, name: str) -> BoolArray:
    """Return (spans, len(days)): whether each day is in each of `HOLIDAY_SPANS[name]`."""
    offsets = HOLIDAY_OFFSET_FUNCTIONS[name](days)
    return np.array([(first <= offsets) & (offsets <= last) for first, last in HOLIDAY_SPANS[name]])


@lru_cache(maxsize=512)
def _get_easter_date(year: np.datetime64) -> np.datetime64:
    return (pd.Timestamp(year) + pd.offsets.Easter()).to_datetime64()


def get_public_holidays(holidays: Holidays, first_year: int, last_year: int) -> DateArray:
    """Return the sorted public holidays of `holidays.regions`, without user-defined events."""
    days_by_name = Holidays(holidays.regions).get_days(first_year, last_year)
    return np.unique(np.concatenate([np.empty(0, "datetime64[D]"), *days_by_name.values()]))


def classify_weekend_days(holidays: Holidays, days: DateArray) -> tuple[BoolArray, BoolArray]:
    """Return which `days` are weekend days in the first region, and which of those are workdays.

    Without a region, the weekend is Saturday and Sunday.
    """
    if not holidays.regions or not days.size:
        return get_weekday(days) >= SATURDAY, np.zeros(days.shape, bool)
    first, last = days.min().astype("datetime64[Y]"), days.max().astype("datetime64[Y]")
    years = range(first.item().year, last.item().year + 1)
    table = np.concatenate([_classify_year(holidays.regions[0], year) for year in years])
    rows = table[(days - first) // DAY]
    return rows[..., 0], rows[..., 1]


@lru_cache(maxsize=4096)
def _classify_year(region: str, year: int) -> BoolArray:
    """Return (days, 2): whether each day of `year` is a weekend day, and a make-up workday."""
    # A make-up workday can be listed with a holiday of the year before or after.
    calendar = load_calendar(region, range(year - 1, year + 2))
    days = np.arange(f"{year:04d}", f"{year + 1:04d}", dtype="datetime64[D]").tolist()
    is_weekend = np.array([calendar.is_weekend(day) for day in days])
    return np.column_stack([is_weekend, is_weekend & list(map(calendar.is_working_day, days))])


def find_rest_weekdays(holidays: Holidays, days: DateArray) -> IntArray:
    """Return the last weekend day of the week of each of `days`. Monday is 0."""
    if not holidays.regions:
        return np.full(len(days), SATURDAY + 1)
    sundays = days + (6 - get_weekday(days)) * DAY
    sundays, weeks = np.unique(sundays.view(np.int64), return_inverse=True)
    week_days = (sundays[:, None] - np.arange(7)).astype("datetime64[D]")
    is_weekend, _ = classify_weekend_days(holidays, week_days)
    return 6 - is_weekend.argmax(axis=1)[weeks]


def find_bridge_days(public_holidays: DateArray, holidays: Holidays) -> DateArray:
    """Return the bridge days around the sorted `public_holidays`.

    A bridge day lies between two holidays that are at most a week apart, or is the only working day
    between a holiday and a weekend.
    """
    bridges = []
    for step in (-DAY, DAY):
        is_weekend, is_workday = classify_weekend_days(
            holidays, public_holidays + np.c_[[step, 2 * step]]
        )
        is_day_off = is_weekend & ~is_workday
        bridges.append(public_holidays[~is_weekend[0] & is_day_off[1]] + step)
    for index in np.flatnonzero(np.diff(public_holidays) <= (MAX_BRIDGE_DAYS + 1) * DAY):
        bridges.append(np.arange(public_holidays[index], public_holidays[index + 1]))
    return np.setdiff1d(np.concatenate(bridges), public_holidays)
