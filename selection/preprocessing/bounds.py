"""Bounds on a forecast: the user-defined ones, and those inferred from the history."""

import math
from dataclasses import dataclass

import numpy as np

from selection.base.arrays import BoolArray, FloatArray, IntArray
from selection.features.calendar import get_step_days
from selection.features.dates import get_local_steps
from selection.features.running import compute_group_means
from selection.features.window import Window
from selection.preprocessing.sparsity import is_count_data, is_erratic
from selection.preprocessing.zero_runs import (
    CLOSURE_P_VALUE,
    find_closed_phases,
    find_end_of_sales,
    find_seasonal_closures,
    is_explained_by_regressor,
)

# A series that never decreases in this many steps may be a cumulative total. Yearly figures of a
# growing economy can rise for 40.
MIN_CUMULATIVE_LENGTH = 60
# It must also have risen this often, as an interest rate can rise over 20 times in a row.
MIN_RISE_COUNT = 30
MAX_CYCLE_COUNT = 60  # Recent cycles in which to look for hours that are never observed.


@dataclass(frozen=True, eq=False)
class ForecastBounds:
    """The lower and upper bound of each forecast step."""

    lower: FloatArray  # (horizon,)
    upper: FloatArray
    is_cumulative: bool = False  # If so, no step is below the one before it.

    def clip(self, values: FloatArray) -> FloatArray:
        """Return `values` (..., horizon) clipped to the bounds. NaN is preserved."""
        if self.is_cumulative:
            values = np.maximum(values, np.fmax.accumulate(values, axis=-1))
        return np.minimum(np.maximum(values, self.lower), self.upper)

    def sum_over_horizon(self) -> ForecastBounds:
        """Return the bounds (1,) of the total over the horizon."""
        return ForecastBounds(self.lower.sum(keepdims=True), self.upper.sum(keepdims=True))


def compute_forecast_bounds(window: Window) -> ForecastBounds:
    """Return the bounds over the horizon of `window`, using only that window."""
    return window.memoize("bounds", lambda: _infer_bounds(window))


def is_trending_below_zero(window: Window) -> bool:
    """Return whether the inferred lower bound of zero cuts off a trend within the horizon.

    The trend is the least-squares line through the later half of a positive series.
    """
    indices = np.flatnonzero(~np.isnan(window.y))
    recent = indices[len(indices) // 2 :]
    if window.bounds[0] is not None or len(recent) < 3 or window.y[indices].min() <= 0:
        return False
    steps, values = recent - recent.mean(), window.y[recent]
    slope = steps @ values / (steps @ steps)
    return bool(values.mean() + slope * (steps[-1] + window.horizon) < 0)


def mask_unobserved_phases(window: Window) -> BoolArray:
    """Return the mask (horizon,) of the hours or weekdays that, beyond chance, have no value."""
    n, is_unobserved = len(window.y), np.zeros(window.horizon, bool)
    for season, phases in _compute_local_phases(window).items():
        recent = slice(max(n - MAX_CYCLE_COUNT * season, 0), n)
        step_counts = np.bincount(phases[recent], minlength=season)
        observed_counts = np.bincount(phases[recent], ~np.isnan(window.y[recent]), season)
        is_open = observed_counts > 0
        missing_rate = 1 - observed_counts.sum() / (step_counts[is_open].sum() + 1)
        is_unobserved |= (~is_open & (missing_rate**step_counts < CLOSURE_P_VALUE))[phases[n:]]
    return is_unobserved


def has_trading_hours(window: Window) -> bool:
    """Return whether the hours that `window` never records are closed, and so zero.

    A step without a reading is not zero for a price or a pressure. So this holds only for
    non-negative sub-daily data whose mean by time of day varies by over a factor of two.
    """
    y, is_observed = window.y, ~np.isnan(window.y)
    if not 0 < get_step_days(window.grid) < 1 or is_observed.all() or (y < 0).any():
        return False
    means = compute_group_means(y, np.arange(len(y)) % window.season_length)
    return bool(is_observed.any() and np.nanmax(means) > 2 * np.nanmin(means))


def _infer_bounds(window: Window) -> ForecastBounds:
    observed, (lower, upper) = window.y[~np.isnan(window.y)], window.bounds
    upper = math.inf if upper is None else upper
    is_cumulative = lower is None and _is_cumulative(observed)
    if lower is None:
        lower = 0.0 if len(observed) and observed.min() >= 0 else -math.inf
        lower = float(observed[-1]) if is_cumulative else lower
    lower_bounds = np.full(window.horizon, min(lower, upper), dtype=float)
    upper_bounds = np.full(window.horizon, upper, dtype=float)
    if window.preprocess and lower <= 0 <= upper and len(observed) and window.horizon:
        is_closed = _mask_future_closures(window)
        if lower == 0 and has_trading_hours(window):
            is_closed |= mask_unobserved_phases(window)
        lower_bounds[is_closed] = upper_bounds[is_closed] = 0.0
    return ForecastBounds(lower_bounds, upper_bounds, is_cumulative)


def _is_cumulative(observed: FloatArray) -> bool:
    """Return whether `observed` is a running total, which cannot decrease."""
    changes = np.diff(observed)
    if len(observed) < MIN_CUMULATIVE_LENGTH or changes.min() < 0:
        return False
    is_event_counter = is_count_data(observed) and np.mean(changes == 1) > 0.05
    return bool(is_event_counter or np.count_nonzero(changes) >= MIN_RISE_COUNT)


def _mask_future_closures(window: Window) -> BoolArray:
    """Return the mask (horizon,) of the steps at which the zeros in `window` show it is closed."""
    y, n = window.y, len(window.y)
    if not ((y == 0).any() and (y > 0).any()):
        return np.zeros(window.horizon, bool)
    if find_end_of_sales(window) is not None:
        return np.ones(window.horizon, bool)
    closures = [find_seasonal_closures(y, get_step_days(window.grid), n + window.horizon)]
    for season, phases in _compute_local_phases(window).items():
        is_closed_phase = find_closed_phases(y, phases[:n], season)
        if is_closed_phase.any() and not is_erratic(y, window.season_length):
            closures.append(is_closed_phase[phases])
    is_closed = np.zeros(window.horizon, bool)
    for closure in closures:
        if not is_explained_by_regressor(window, np.flatnonzero(closure[:n] & ~np.isnan(y))):
            is_closed |= closure[n:]
    return is_closed


def _compute_local_phases(window: Window) -> dict[int, IntArray]:
    """Return the phases (n + horizon,) in local time, for each season that is a day or a week."""
    step_days = get_step_days(window.grid)
    return {
        m: get_local_steps(window) % m for m in window.seasons if round(m * step_days, 6) in (1, 7)
    }
