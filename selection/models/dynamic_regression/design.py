"""The columns of the regression: level shifts, known regressors, holidays and the calendar."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from selection.base.arrays import DAY, BoolArray, FloatArray, IntArray, get_month_ends, get_weekday
from selection.features.calendar import (
    HOLIDAY_SPANS,
    MAX_DAILY_STEP_DAYS,
    MAX_MONTHLY_STEP_DAYS,
    DateArray,
    find_bridge_days,
    find_rest_weekdays,
    get_public_holidays,
    get_step_days,
    mask_days_near_holiday,
)
from selection.features.dates import compute_day_ranges, get_local_days, get_local_times
from selection.features.running import compute_group_means, standardize_columns
from selection.features.window import Window
from selection.models.dynamic_regression.kernel import Smoother

MAX_NONLINEAR_REGRESSORS = 8  # With more, each regressor has only a linear term.
KNOTS = np.array([-1.0, 0.0, 1.0])  # In standard deviations from the mean.
CARRYOVER_STEPS = 3  # The memory of a smoothed regressor. Sub-daily data also use half a day.
MAX_HOLIDAY_NAMES = 30  # Further holidays have only the effect that all public holidays share.
# Ranges of day offsets from a holiday. Each range is one column.
DAILY_OFFSETS: tuple[tuple[int, int], ...] = ((0, 0), (-1, -1), (1, 1), (-3, -2), (2, 4))
WEEKLY_OFFSETS = ((0, 0), (-7, -1), (1, 7))
# The prior fraction of the rest-day effect on a public holiday and on a bridge day.
HOLIDAY_PRIOR, BRIDGE_PRIOR = 0.85, 0.3
# The squared t statistic that a column needs. It is higher for columns that are rarely relevant.
REGRESSOR_THRESHOLD, HOLIDAY_THRESHOLD, MONTH_THRESHOLD = 1.0, 2.0, 10.0


@dataclass(frozen=True, eq=False)
class Term:
    """Columns that describe one regressor, holiday or calendar effect."""

    name: str
    columns: FloatArray  # (p, n + horizon)
    threshold: float = REGRESSOR_THRESHOLD
    prior: float = 0.0  # The coefficients are shrunk toward this value.


def get_hours(window: Window) -> IntArray:
    """Return the local hour (n + horizon,) of each step, or zeros unless steps are under a day."""
    if not 0 < get_step_days(window.grid) < 1:
        return np.zeros(len(window.known), np.int64)
    return get_local_times(window).astype("datetime64[h]").astype(np.int64) % 24


def build_terms(window: Window, level_shift_indices: Iterable[int] = ()) -> list[Term]:
    """Return the terms for the past and future steps of `window`."""
    step_days = get_step_days(window.grid)
    indices = np.arange(len(window.known))[None]
    terms = [
        Term("level shifts", (indices >= index).astype(float)) for index in level_shift_indices
    ]
    if not 0 < step_days < MAX_MONTHLY_STEP_DAYS:
        return [*terms, *_build_regressor_terms(window, np.zeros(indices.size))]
    days = get_local_days(window)
    rest_day_effect = _compute_rest_day_effect(window, days)
    terms += _build_regressor_terms(window, rest_day_effect)
    if window.holidays:
        terms += _build_holiday_terms(window, days, rest_day_effect)
    if 1 <= step_days < MAX_DAILY_STEP_DAYS:
        terms += _build_calendar_terms(days, rest_day_effect)
    return terms


def _compute_rest_day_effect(window: Window, days: DateArray) -> FloatArray:
    """Return the mean on the weekly rest day less the mean on each step's weekday, at its hour."""
    if get_step_days(window.grid) > 1:
        return np.zeros(len(days))
    hours = get_hours(window)
    phases = get_weekday(days) * 24 + hours
    rest_phases = find_rest_weekdays(window.holidays, days) * 24 + hours
    means = compute_group_means(window.y, phases[: len(window.y)], 7 * 24)
    return np.nan_to_num(means[rest_phases] - means[phases])


def _build_regressor_terms(window: Window, rest_day_effect: FloatArray) -> Iterator[Term]:
    """Yield a term for each known regressor that has varied.

    A regressor is extrapolated by at most the width of its past range. A flag can act as a rest
    day. Any other regressor has a piecewise-linear effect, and interacts with the others.
    """
    n, step_days = len(window.y), get_step_days(window.grid)
    known = np.asfortranarray(window.known)  # Reductions over the steps are many times faster.
    low, high = known[:n].min(axis=0), known[:n].max(axis=0)
    known = known.clip(2 * low - high, 2 * high - low)
    is_flag = ((known[:n] == low) | (known[:n] == high)).all(axis=0)
    standardized, steps = standardize_columns(known, n).T, np.arange(len(known))
    for index in np.flatnonzero(standardized[:, :n].any(axis=1)):
        name, x = window.known_names[index], standardized[index : index + 1]
        if is_flag[index]:
            x = (known.T[index : index + 1] - low[index]) / (high[index] - low[index])
        if len(standardized) > MAX_NONLINEAR_REGRESSORS:
            yield Term(name, x)
            continue
        basis = x if is_flag[index] else np.vstack([x, np.maximum(x - KNOTS[:, None], 0)])
        columns = [basis, x[:, np.maximum(steps - 1, 0)]]
        if is_flag[index] and _has_weekday_contrast(x[0, :n] == 1, rest_day_effect[:n]):
            columns.append(x * rest_day_effect)
        if 0 < step_days < MAX_DAILY_STEP_DAYS:
            for span in sorted({CARRYOVER_STEPS, max(CARRYOVER_STEPS, 0.5 / step_days + 1)}):
                smoothed = Smoother(1 / span).forecast(basis, np.arange(len(steps) + 1))
                columns.append(smoothed[:, 1:])
            if not is_flag[index]:
                columns.append(x * standardized[index:][~is_flag[index:]])
        yield Term(name, np.vstack(columns))


def _has_weekday_contrast(is_set: BoolArray, rest_day_effect: FloatArray) -> bool:
    """Return whether `rest_day_effect` varies both where a flag is set and where it is not.

    Otherwise, as for a promotion on every second Monday, its product with the flag is collinear
    with the flag, and would take a part of the effect that no other weekday gets.
    """
    return all(np.ptp(rest_day_effect[mask]) > 0 for mask in (is_set, ~is_set))


def _build_holiday_terms(
    window: Window, days: DateArray, rest_day_effect: FloatArray
) -> Iterator[Term]:
    """Yield a term that all public holidays share, and one for each holiday by name."""
    holidays, step_days = window.holidays, get_step_days(window.grid)
    years = days[0].item().year - 1, days[-1].item().year + 1
    public_days = get_public_holidays(holidays, *years)
    starts, stops = compute_day_ranges(window)
    if step_days < MAX_DAILY_STEP_DAYS:
        offsets, days_by_name = DAILY_OFFSETS, dict(holidays.get_days(*years))
        bridge_days = find_bridge_days(public_days, holidays)
        for dates, prior in ((public_days, HOLIDAY_PRIOR), (bridge_days, BRIDGE_PRIOR)):
            yield Term("holidays", np.isin(days, dates)[None] * rest_day_effect, prior=prior)
    else:
        offsets, days_by_name = WEEKLY_OFFSETS, dict(holidays.get_start_days(*years))
    user_defined = dict(holidays.user_defined)
    days_by_name |= {name: np.array(dates, days.dtype) for name, dates in user_defined.items()}
    names = sorted(days_by_name, key=lambda name: (name not in user_defined, days_by_name[name][0]))
    events = [(name, days_by_name[name]) for name in names[:MAX_HOLIDAY_NAMES]]
    for name, dates in [("holidays", public_days), *events]:
        columns = []
        # Sub-daily data have 24 regressions, so for speed the public holidays share adjacent days.
        is_day_only = step_days < 1 and name not in {"holidays", *user_defined}
        for first, last in offsets[:1] if is_day_only else offsets:
            near = _list_offset_days(dates.astype(days.dtype).tobytes(), first, last)
            counts = np.searchsorted(near, stops) - np.searchsorted(near, starts)
            columns.append(counts / (1 if step_days < MAX_DAILY_STEP_DAYS else last - first + 1))
        yield Term(name, np.array(columns), HOLIDAY_THRESHOLD)


@lru_cache(maxsize=1024)
def _list_offset_days(date_bytes: bytes, first: int, last: int) -> DateArray:
    """Return the sorted days from `first` to `last` days after any date of `date_bytes`."""
    dates = np.frombuffer(date_bytes, "datetime64[D]")
    days = np.unique(dates[:, None] + np.arange(first, last + 1) * DAY)
    # Within an event of several days, no day counts as before or after it.
    return np.setdiff1d(days, dates) if first else days


def _build_calendar_terms(days: DateArray, rest_day_effect: FloatArray) -> Iterator[Term]:
    """Yield the terms of daily data for the day of the month, New Year and Easter."""
    starts, ends = days.astype("datetime64[M]").astype(days.dtype), get_month_ends(days)
    paydays = [starts, starts + DAY, starts + 14 * DAY, ends - DAY, ends]
    paydays += [np.busday_offset(starts, 0, "forward"), np.busday_offset(ends, 0, "backward")]
    angles = 2 * np.pi * ((days - starts) / (ends + DAY - starts))
    columns = np.vstack([days == np.array(paydays), np.sin(angles), np.cos(angles)])
    yield Term("day of month", columns, MONTH_THRESHOLD)
    for name in HOLIDAY_SPANS:
        is_near = mask_days_near_holiday(days, name)
        yield Term(name, np.vstack([is_near, is_near * rest_day_effect]), HOLIDAY_THRESHOLD)
