"""The local time, and the named calendar and holiday features, of each step of a window."""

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
from selection.features.calendar import (
    HOLIDAY_SPANS,
    MAX_DAILY_STEP_DAYS,
    MAX_MONTHLY_STEP_DAYS,
    MAX_WEEKLY_STEP_DAYS,
    DateArray,
    compute_day_edges,
    count_days_from_easter,
    count_days_from_new_year,
    count_days_from_period_start,
    get_public_holidays,
    get_step_days,
    mask_days_near_holiday,
)
from selection.features.window import Window

EVENT_RADIUS_DAYS = 21  # Distances to New Year and Easter are clipped to this.


def get_local_times(window: Window) -> DateArray:
    """Return the time of each past and future step on the local clock. The window must be dated."""
    stop = window.start + len(window.y) + window.horizon
    if stop <= len(window.grid) and isinstance(window.grid.dtype, np.dtypes.DateTime64DType):
        return np.asarray(window.grid.values[window.start : stop])  # Slicing an index is slow.
    return window.memoize(
        "local times", lambda: pd.DatetimeIndex(window.times).tz_localize(None).to_numpy()
    )


def get_local_days(window: Window) -> DateArray:
    """Return the local date of each past and future step. The window must be dated."""
    return get_local_times(window).astype("datetime64[D]")


def get_clock_shifts(window: Window) -> IntArray:
    """Return by how many steps (n + horizon,) the local clock has moved since the first step."""
    step_days = get_step_days(window.grid)
    if not 0 < step_days < 1 or getattr(window.grid, "tz", None) is None:
        return np.zeros(len(window.y) + window.horizon, np.int64)
    offsets = (get_local_times(window) - to_naive_array(window.times)) / DAY
    return ((offsets - offsets[0]) / step_days).round().astype(np.int64)


def get_local_steps(window: Window) -> IntArray:
    """Return step numbers (n + horizon,) from 0 that follow the local clock across its changes."""
    return np.arange(len(window.y) + window.horizon) + get_clock_shifts(window)


def compute_day_ranges(window: Window) -> tuple[DateArray, DateArray]:
    """Return the first day of each step, and the day after its last. Steps are up to a month."""
    days, step_days = get_local_days(window), get_step_days(window.grid)
    if step_days < MAX_DAILY_STEP_DAYS:
        return days, days + DAY
    edges = compute_day_edges(days, step_days, window.week_label)
    return edges[:-1], edges[1:]


def get_steps_per_year(step_days: float) -> int:
    """Return the lag of one year, in whole weeks for weekly or finer steps. 0 if there is none."""
    if not 0 < step_days < 200:
        return 0
    return round((364 if step_days <= 7 else 365.25) / step_days)


def build_calendar_features(window: Window) -> dict[str, FloatArray]:
    """Return the position of each step (n + horizon,) in the day, week, month and year.

    The window must be dated.
    """
    step_days = get_step_days(window.grid)
    times = get_local_times(window)
    days = times.astype("datetime64[D]")
    features = {"day_of_year": count_days_from_period_start(days, "Y")}
    if step_days < 1:
        features["hour"] = (times - days) / np.timedelta64(1, "h")
    if step_days < MAX_DAILY_STEP_DAYS:
        features["weekday"] = get_weekday(days).astype(float)
        features["days_to_month_end"] = ((get_month_ends(days) - days) / DAY).clip(0, 4)
    if step_days < MAX_WEEKLY_STEP_DAYS:
        radius = float(EVENT_RADIUS_DAYS)
        features["day_of_month"] = count_days_from_period_start(days, "M") + 1
        features["days_from_new_year"] = count_days_from_new_year(days).clip(-radius, radius)
        features["days_from_easter"] = count_days_from_easter(days).clip(-radius, radius)
    return features


def mask_holiday_spans(window: Window) -> BoolArray:
    """Return the mask (n + horizon,) of the daily or finer steps in any of HOLIDAY_SPANS."""
    if not 0 < get_step_days(window.grid) < MAX_DAILY_STEP_DAYS:
        return np.zeros(len(window.y) + window.horizon, bool)
    days = get_local_days(window)
    return np.vstack([mask_days_near_holiday(days, name) for name in HOLIDAY_SPANS]).any(axis=0)


def build_holiday_features(window: Window) -> dict[str, FloatArray]:
    """Return each step's (n + horizon,) days of public holidays and of each user-defined event."""
    step_days, holidays = get_step_days(window.grid), window.holidays
    if not holidays or not 0 < step_days < MAX_MONTHLY_STEP_DAYS:
        return {}
    starts, stops = compute_day_ranges(window)
    events = {name: np.array(dates, "datetime64[D]") for name, dates in holidays.user_defined}
    if holidays.regions:
        first_year, last_year = (pd.Timestamp(day).year for day in (starts[0], stops[-1]))
        events = {"public holiday": get_public_holidays(holidays, first_year, last_year)} | events
    return {
        name: (np.searchsorted(dates, stops) - np.searchsorted(dates, starts)).astype(float)
        for name, dates in events.items()
    }
