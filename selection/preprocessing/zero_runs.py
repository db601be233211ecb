"""Closures: steps without sales that carry no information about the level.

A closure is a set of steps whose zeros are not due to chance. It is one anomalous run (an outage if
it has ended, and the end of sales if not), or it recurs at the same hours, weekdays or dates.
"""

import numpy as np

from selection.base.arrays import BoolArray, FloatArray, IntArray
from selection.features.calendar import MAX_DAILY_STEP_DAYS, get_step_days
from selection.features.window import Window
from selection.preprocessing.sparsity import is_erratic
from selection.preprocessing.timeline import get_year_length

MIN_RUN_LENGTH = 6  # In steps.
MIN_CLOSURE_DAYS = 21  # A shorter run may be a holiday, or data that are not yet reported.
RUN_P_VALUE = 1e-6  # A run is significant if independent zeros would produce it less often.
CLOSURE_P_VALUE = 1e-3  # The same threshold for a weekday or hour that is always zero.
IDLE_FRACTION = 0.2  # A step is idle below this fraction of the median positive value.
MAX_REFUND_FRACTION = 0.1  # Negative values are refunds if they are this rare relative to sales.


def find_outage(is_idle: BoolArray, season_length: int) -> slice | None:
    """Return the one anomalous run in `is_idle`, such as a stock-out or discontinuation, or None.

    The run is over twice as long as any other, significant at RUN_P_VALUE, and at least half of
    `season_length`. Leading idle steps precede the launch and are ignored.
    """
    if is_idle.all() or np.count_nonzero(is_idle) < MIN_RUN_LENGTH:
        return None
    launch_index = int(is_idle.argmin())
    starts, stops = launch_index + find_runs(is_idle[launch_index:])
    if not len(starts):
        return None
    longest_index = int((stops - starts).argmax())
    length = stops[longest_index] - starts[longest_index]
    other_lengths = np.delete(stops - starts, longest_index)
    p_value = ((other_lengths.sum() + 1) / (len(is_idle) - launch_index - length + 1)) ** length
    if length < max(MIN_RUN_LENGTH, season_length / 2, 2 * other_lengths.max(initial=0) + 1):
        return None
    return slice(starts[longest_index], stops[longest_index]) if p_value < RUN_P_VALUE else None


def find_end_of_sales(window: Window) -> int | None:
    """Return the index in `window.y` of the start of an outage that has not ended, or None.

    It has lasted for MIN_CLOSURE_DAYS, and no known regressor explains it.
    """
    indices = np.flatnonzero(~np.isnan(window.y))
    if not len(indices) or window.y[indices[-1]] > 0:
        return None
    observed = clip_refunds(window.y[indices])
    outage = None if observed.min() < 0 else find_outage(observed == 0, window.season_length)
    if outage is None or outage.stop < len(indices):
        return None
    start = int(indices[outage.start])
    is_brief = 0 < (len(window.y) - start) * get_step_days(window.grid) < MIN_CLOSURE_DAYS
    return None if is_brief or is_explained_by_regressor(window, indices[outage]) else start


def is_possibly_seasonal_closure(window: Window) -> bool:
    """Return whether the zeros at the end of `window` may be the first of a yearly closure.

    They may if all sales lie within one year, and the last was under a year ago. Without dates, a
    year is the longest season.
    """
    year_length = get_year_length(window.grid) or max(window.seasons, default=0)
    first_sale, last_sale = np.flatnonzero(window.y > 0)[[0, -1]]
    return bool(max(last_sale - first_sale, len(window.y) - 1 - last_sale) < year_length)


def clip_refunds(y: FloatArray) -> FloatArray:
    """Return `y` with its negative values set to zero, if they are rare among sales and zeros."""
    max_refund_count = min(MAX_REFUND_FRACTION * np.sum(y > 0) + 1, np.sum(y == 0))
    return y.clip(0) if np.sum(y < 0) <= max_refund_count else y


def is_explained_by_regressor(window: Window, indices: IntArray) -> bool:
    """Return whether at all `indices` a known regressor is outside its range at the other sales.

    Such a closure or peak ends when the regressor changes back, so it must not be extrapolated.
    """
    others = np.delete(window.known[: len(window.y)], indices, axis=0)
    others = others[np.abs(np.delete(window.y, indices)) > 0]
    low, high = others.min(axis=0, initial=np.inf), others.max(axis=0, initial=-np.inf)
    return bool(((window.known[indices] < low) | (window.known[indices] > high)).all(axis=0).any())


def mask_ended_outage(y: FloatArray, season_length: int) -> BoolArray:
    """Return the mask (n,) of an outage in `y` that has ended, which would bias the level downward.

    Erratic demand has no outage, since long idle runs are normal there. Neither does a series with
    fewer than MIN_RUN_LENGTH sales, which cannot be shown to be steady.
    """
    y = clip_refunds(y)
    is_outage, observed_indices = np.zeros(len(y), bool), np.flatnonzero(~np.isnan(y))
    if (
        np.count_nonzero(y[observed_indices]) >= MIN_RUN_LENGTH
        and 0 <= y[observed_indices].min() < IDLE_FRACTION * y[observed_indices].max()
    ):
        outage = find_outage(
            y[observed_indices] < IDLE_FRACTION * np.median(y[y > 0]), season_length
        )
        if outage and outage.stop < len(observed_indices):
            is_outage[observed_indices[outage]] = True
            is_outage &= not is_erratic(np.where(is_outage, np.nan, y), season_length)
    return is_outage


def find_closed_phases(y: FloatArray, phases: IntArray, m: int) -> BoolArray:
    """Return the mask (m,) of the weekdays or hours at which `y` is always zero.

    `phases` (n,) holds the phase of each value of `y`, from 0 to `m` - 1.
    """
    if np.nanmin(y) != 0:
        return np.zeros(m, bool)
    y, phases = y[~np.isnan(y)], phases[~np.isnan(y)]
    counts, is_idle = np.bincount(phases, minlength=m), np.bincount(phases, y, m) == 0
    if is_idle.all():
        return ~is_idle
    # The floor of 0.5 allows for low-demand phases, which have far more zeros than the others.
    zero_probability = max(float(np.mean(y[~is_idle[phases]] == 0)), 0.5)
    return is_idle & (zero_probability**counts < CLOSURE_P_VALUE)


def is_closing_flag(y: FloatArray, is_set: BoolArray) -> bool:
    """Return whether `y`, which has no gaps, is zero beyond chance at all k steps of `is_set`.

    The p-value is p**k, where p is the fraction of zeros at the other steps.
    """
    if is_set.all() or y[is_set].any():
        return False
    return bool(np.mean(y[~is_set] == 0) ** np.count_nonzero(is_set) < CLOSURE_P_VALUE)


def find_seasonal_closures(y: FloatArray, step_days: float, step_count: int) -> BoolArray:
    """Return the mask (step_count,) of yearly closures, from the start of `y` into the future.

    A closure is a long run of zeros that recurs a year later. Future years repeat the last one.
    Only daily and sub-daily data qualify, as weekly and monthly models treat closures as
    seasonality.
    """
    is_closed = np.zeros(step_count, bool)
    if not 0 < step_days < MAX_DAILY_STEP_DAYS or np.nanmin(y := clip_refunds(y)) != 0:
        return is_closed
    year_length, min_length = round(365.25 / step_days), MIN_CLOSURE_DAYS / step_days
    observed_indices = np.flatnonzero(~np.isnan(y))
    starts, stops = find_runs(y[observed_indices] == 0)
    starts, stops = observed_indices[starts], np.append(observed_indices, len(y))[stops]
    starts, stops = starts[stops - starts >= min_length], stops[stops - starts >= min_length]
    # overlaps[i, j] is the overlap of run j with run i shifted by one year.
    overlap_starts = np.maximum(starts[:, None] + year_length, starts)
    overlap_stops = np.minimum(stops[:, None] + year_length, stops)
    overlaps = overlap_stops - overlap_starts
    is_recurring = (overlaps >= min_length).any(axis=0) | (overlaps >= min_length).any(axis=1)
    for start, stop in zip(starts[is_recurring], stops[is_recurring], strict=True):
        is_closed[start:stop] = True
    open_values = y[~is_closed[: len(y)] & ~np.isnan(y)]
    if (
        not is_recurring.any()
        or not open_values.any()
        or np.mean(open_values == 0) ** min_length > RUN_P_VALUE
    ):
        return np.zeros(step_count, bool)  # Sparse demand also has long runs of zeros.
    for year_start in range(len(y), step_count, year_length):
        future_year = is_closed[year_start : year_start + year_length]
        future_year[:] = is_closed[year_start - year_length :][: len(future_year)]
    n = len(y)
    year_ago = is_closed[: max(n - year_length + 1, 0)]  # It ends a year before the next step.
    if is_closed[n - 1]:
        if not year_ago[-round(min_length) :].any():
            is_closed[n:] = True  # Reopening is weeks overdue, so the closure is permanent.
    elif year_ago[-2:].sum() == 2:
        # The series is open although it was closed a year ago. If this year's closure has taken
        # place, it has reopened early. Otherwise, it stays open for as long again as it is overdue.
        overdue_count = len(year_ago) - 1 - find_runs(year_ago)[0, -1]
        open_count = overdue_count
        if is_closed[n - overdue_count : n].any():
            open_count = np.argmin(np.append(is_closed[n:], False))
        is_closed[n : n + open_count] = False
    return is_closed


def has_yearly_closure(y: FloatArray, step_days: float) -> bool:
    """Return whether `y` contains a yearly closure."""
    return bool(find_seasonal_closures(y, step_days, len(y)).any())


def find_runs(mask: BoolArray) -> IntArray:
    """Return the start and stop indices (2, runs) of the runs of True in `mask`."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).T
