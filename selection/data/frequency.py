"""Infer the frequency of times that may have gaps, and the season lengths that it implies."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries import offsets
from pandas.tseries.frequencies import to_offset

from selection.base.arrays import get_month_ends
from selection.base.errors import InputError
from selection.base.formatting import format_option

# Fraction of consecutive times that must be one step apart. One off-grid time halves the inferred
# step, which leaves almost none.
_MIN_UNIT_STEP_FRACTION = 0.25
_ALIASES = {
    "hourly": "h", "daily": "D", "weekly": "W", "monthly": "MS", "quarterly": "QS", "yearly": "YS",
    "H": "h", "T": "min", "S": "s", "M": "MS", "Q": "QS", "Y": "YS", "A": "YS",
    "d": "D", "b": "B", "w": "W",
}  # fmt: skip
_MONTHS_PER_STEP = {"M": 1, "Q": 3, "Y": 12}
_STEPS_PER_CYCLE = {"Q": 4, "M": 12, "SMS": 24, "SME": 24, "W": 52, "B": 5}
_UNIT_NAMES = {
    "Y": "yearly", "Q": "quarterly", "M": "monthly", "W": "weekly", "B": "on business days",
    "D": "daily", "h": "hourly",
}  # fmt: skip
_MIN_DAYS_FOR_YEARLY = 730  # Two full cycles.
_MIN_DAYS_FOR_WEEKLY_TEST = 182  # On fewer days the test has too little power.
_WEEKLY_CRITICAL_VALUE = 22.46  # Chi-squared with 6 degrees of freedom, at p = 0.001.


def infer_frequency(
    times: pd.DatetimeIndex, has_value: np.ndarray | None = None
) -> tuple[Any, Any]:
    """Return the offset of sorted, unique `times`, and the step counts between consecutive ones.

    `has_value` masks the times with a value, so that blank weekend rows do not imply daily data.
    """
    local_times = (times if times.tz is None else times.tz_localize(None)).to_numpy()
    days = local_times.astype("datetime64[D]")
    time_of_day = local_times - days
    if (time_of_day != time_of_day[0]).any() or (days[1:] == days[:-1]).any():
        differences = np.diff(times.asi8)
        step = np.gcd.reduce(differences)
        duration = pd.Timedelta(step, unit=times.unit)
        is_whole_days = not duration % pd.Timedelta(days=1)
        offset = offsets.Hour(24 * duration.days) if is_whole_days else to_offset(duration)
        return offset, differences // step
    differences = np.diff(days).astype(int)
    step = int(np.gcd.reduce(differences))
    if differences.min() >= 26 and (monthly := _infer_monthly_frequency(days, step % 7 == 0)):
        return monthly
    if differences.min() >= 13 and step % 7 and (semimonthly := _infer_semimonthly_frequency(days)):
        return semimonthly
    if step % 7 == 0:
        return offsets.Week(step // 7, weekday=times[0].weekday()), differences // step
    observed_days = days if has_value is None else days[has_value]
    if step == 1 and len(observed_days) > 1 and np.is_busday(observed_days).all():
        first, last = observed_days[0], observed_days[-1]
        has_weekend = np.busday_count(first, last) < (last - first).astype(int)
        if has_weekend:
            days = days[np.is_busday(days)]
            return offsets.BusinessDay(), np.busday_count(days[:-1], days[1:])
    return offsets.Day(step), differences // step


def _infer_monthly_frequency(
    days: np.ndarray, is_whole_weeks: bool
) -> tuple[Any, np.ndarray] | None:
    """Return a monthly, quarterly or yearly offset and the step counts, or None if none fits."""
    months = days.astype("datetime64[M]")
    differences = np.diff(months).astype(int)
    month_starts, month_ends = months.astype(days.dtype), get_month_ends(days)
    anchors = {
        "{}S": month_starts,
        "{}E": month_ends,
        "B{}S": np.busday_offset(month_starts, 0, roll="forward"),
        "B{}E": np.busday_offset(month_ends, 0, roll="backward"),
    }
    template = next(
        (template for template, dates in anchors.items() if (days == dates).all()), None
    )
    if template is None:  # For example the 15th, or the last trading day.
        day_of_month = (days - month_starts).astype(int)
        day_range = np.ptp(day_of_month)
        if not differences.all() or (day_range > 0 and (is_whole_weeks or day_range > 6)):
            return None
        template = "{}E" if day_of_month.min() > 21 else "{}S"
    step = int(np.gcd.reduce(differences))
    unit = "Y" if step % 12 == 0 else "Q" if step % 3 == 0 else "M"
    month = int(months[0].astype(int)) % 12
    if unit == "Q":  # pandas anchors on the first quarter start or the last quarter end.
        month = month % 3 + 9 * template.endswith("E")
    anchor = "" if unit == "M" else "-" + "JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC"[3 * month :][:3]
    alias = f"{step // _MONTHS_PER_STEP[unit]}{template.format(unit)}{anchor}"
    return _parse_offset(alias), differences // step


def _infer_semimonthly_frequency(days: np.ndarray) -> tuple[Any, np.ndarray] | None:
    """Return the offset and step counts if `days` are the 15th and the first or last day."""
    months = days.astype("datetime64[M]")
    is_15th = (days - months).astype(int) == 14
    for alias, is_boundary, is_second_half in (
        ("SMS", days == months, is_15th),
        ("SME", days == get_month_ends(days), ~is_15th),
    ):
        if (is_15th | is_boundary).all() and is_15th.any() and is_boundary.any():
            return _parse_offset(alias), np.diff(2 * months.astype(int) + is_second_half)
    return None


_parse_offset = lru_cache(maxsize=64)(to_offset)


def is_regular(step_counts: np.ndarray) -> bool:
    return bool((step_counts == 1).mean() >= _MIN_UNIT_STEP_FRACTION)


def is_sparse_daily(offset: Any, step_counts: np.ndarray) -> bool:
    """Return whether days are irregularly spaced, unlike a coarser series with an off-grid date."""
    is_daily = offset.freqstr in ("D", "B")
    return is_daily and int(np.bincount(step_counts).max()) < len(step_counts) / 2


def compute_grid_density(times: pd.DatetimeIndex) -> float:
    """Return the fraction of their inferred grid that `times` occupy."""
    times = times.unique().sort_values()
    if len(times) < 2:
        return 1.0
    _, step_counts = infer_frequency(times)
    return len(times) / (step_counts.sum() + 1)


def parse_frequency(freq: Any) -> Any:
    """Return the offset for `freq`: a current or former pandas alias, or a word like "monthly"."""
    try:
        if isinstance(freq, str):
            unit = freq.lstrip("0123456789")
            freq = freq.removesuffix(unit) + _ALIASES.get(unit, unit)
        offset = to_offset(freq)
    except ValueError, TypeError, OverflowError:
        offset = None
    if offset is None or offset.n < 1 or get_unit(offset) in ("", "bh", "cbh"):
        raise InputError(
            f"{format_option('freq')} takes a pandas frequency such as 15min, h, D, B, W-FRI, MS, "
            f"QS or YS; got {freq!r}."
        )
    return offset


def get_unit(offset: Any) -> str:
    """Return the unit of `offset` (Y, Q, M, W, B, D, h, ...) without its multiple or anchor."""
    if type(offset) is pd.DateOffset:
        return ""
    code = offset.rule_code.split("-")[0]
    return code[-2] if code.removeprefix("B") in ("MS", "ME", "QS", "QE", "YS", "YE") else code


def describe_frequency(offset: Any) -> str:
    """Return text such as "monthly (MS)". `offset` is None for step numbers."""
    if offset is None:
        return "by step number"
    unit_name = _UNIT_NAMES.get(get_unit(offset)) if offset.n == 1 else None
    return f"{unit_name} ({offset.freqstr})" if unit_name else f"every {offset.freqstr}"


def infer_seasons(index: pd.DatetimeIndex, values: np.ndarray) -> tuple[tuple[int, ...], str]:
    """Return the season lengths in steps, and the reason to report for them."""
    seasons = get_calendar_seasons(index)
    if get_unit(index.freq) in ("B", "C"):
        return (), "from the frequency"
    if index.freqstr != "D":
        return seasons, "from the frequency"
    if len(values) < _MIN_DAYS_FOR_WEEKLY_TEST:
        return seasons, "as is usual for daily data"
    if _has_weekly_pattern(values):
        return seasons, "since the days of the week differ"
    return seasons[1:], "since the days of the week do not differ"


def get_calendar_seasons(index: pd.Index) -> tuple[int, ...]:
    """Return the season lengths, in steps, that the frequency and length of `index` allow."""
    if not isinstance(index, pd.DatetimeIndex):
        return ()
    offset, unit = index.freq, get_unit(index.freq)
    if unit == "D" and offset.n == 1:
        return (7, 365) if len(index) >= _MIN_DAYS_FOR_YEARLY else (7,)
    if unit != "D" and isinstance(offset, offsets.Tick):
        step, cycles = offset.nanos, [86_400 * 10**9, 7 * 86_400 * 10**9]
    elif unit == "C" and not offset.holidays:  # Omitted holidays would shift the weekly phase.
        step, cycles = offset.n, [int(offset.calendar.weekmask.sum())]
    else:
        step, cycles = offset.n, [_STEPS_PER_CYCLE.get(unit, 1)]
    return tuple(cycle // step for cycle in cycles if cycle > step and cycle % step == 0)


def _has_weekly_pattern(values: np.ndarray) -> bool:
    """Test for a weekday effect by one-way ANOVA on the winsorized first differences."""
    differences = np.diff(values / (np.nanmax(np.abs(values)) or 1))
    day_indices = np.flatnonzero(~np.isnan(differences))
    counts = np.bincount(day_indices % 7, minlength=7)
    if not counts.all():  # Some day of the week is never observed.
        return True
    differences = differences[day_indices]
    limit = 5 * np.abs(differences).mean()
    differences = differences.clip(-limit, limit)
    sums = np.bincount(day_indices % 7, differences - differences.mean(), minlength=7)
    return bool((sums**2 / counts).sum() > _WEEKLY_CRITICAL_VALUE * differences.var())
