"""Seasonal patterns: estimation, strength measures and seasonal interpolation of gaps."""

from collections.abc import Sequence

import numpy as np

from selection.base.arrays import FloatArray, interpolate_gaps
from selection.base.side_effects import import_without_side_effects
from selection.features.running import compute_group_means
from selection.numerics.stl import R_PASSES, decompose_stl

# Tuned on the M3 and M4 collections by the authors of R's forecast package.
SEASONAL_STRENGTH_THRESHOLD = 0.64

MAX_STRENGTH_THRESHOLD = 0.9  # Upper bound on the threshold for short series.

MIN_SEASONAL_CYCLES = 1.3  # Cycles of data that a seasonal difference needs.
MIN_REPEATED_STEPS = 4  # Pairs of steps one cycle apart needed to detect a season.

# Longer series are truncated to their most recent observations, which determine the forecast.
MAX_SEASONAL_HISTORY = 2_000
MIN_HISTORY_CYCLES = 4  # Cycles of the longest season that truncation keeps.
MAX_NONSEASONAL_HISTORY = 20_000


def get_max_history(seasons: Sequence[int]) -> int:
    """Return the default maximum number of observations to estimate a statistical model on."""
    return (
        max(MAX_SEASONAL_HISTORY, MIN_HISTORY_CYCLES * seasons[-1])
        if seasons
        else MAX_NONSEASONAL_HISTORY
    )


def has_two_cycles(n: int, seasons: Sequence[int]) -> bool:
    """Return whether `n` steps span more than two cycles of the shortest season, as STL needs."""
    return bool(seasons) and n > 2 * seasons[0]


def is_short_seasonal(n: int, m: int) -> bool:
    """Return whether `n` steps allow a seasonal difference of period `m`, but no decomposition."""
    return m > 1 and MIN_SEASONAL_CYCLES * m <= n <= 2 * m


def has_short_seasonal_pattern(y: FloatArray, m: int) -> bool:
    """Return whether `y` has at most two cycles and, detrended, correlates with its lag `m`."""
    if not is_short_seasonal(len(y), m):
        return False
    y = interpolate_gaps(y)
    y = y - np.arange(len(y)) * (y[m:] - y[:-m]).mean() / m
    current, lagged = y[m:] - y[m:].mean(), y[:-m] - y[:-m].mean()
    sum_of_squares = current @ current + lagged @ lagged
    is_correlated = 2 * current @ lagged > SEASONAL_STRENGTH_THRESHOLD * sum_of_squares
    return (
        bool(is_correlated)
        and len(current) >= MIN_REPEATED_STEPS
        and not is_negligible(current, y, digits=11)
    )


def fill_gaps(y: FloatArray, m: int) -> FloatArray:
    """Return `y` with each NaN interpolated along its mean seasonal pattern of period `m`."""
    if not np.isnan(y).any() or m == 1 or len(y) < 2 * m:
        return interpolate_gaps(y)
    pattern = np.resize(estimate_classical_season(y, m, multiplicative=False), len(y))
    interpolated = np.clip(interpolate_gaps(y - pattern) + pattern, np.nanmin(y), np.nanmax(y))
    return np.where(np.isnan(y), interpolated, y)


def compute_centered_moving_average(y: FloatArray, m: int) -> FloatArray:
    """Return the mean over one period `m` around each step, except `m` // 2 steps at either end."""
    weights = np.ones(m) / m if m % 2 else np.convolve(np.ones(m) / m, [0.5, 0.5])
    return np.convolve(y, weights, "valid")


def estimate_classical_season(y: FloatArray, m: int, multiplicative: bool) -> FloatArray:
    """Return the seasonal indices (m,) of a classical decomposition, starting at `y[0]`.

    Each index is the mean deviation from a centered moving average. `y` needs two cycles.
    """
    trend = compute_centered_moving_average(interpolate_gaps(y), m)
    steps = np.arange(len(trend)) + m // 2
    detrended = y[steps] / trend - 1 if multiplicative else y[steps] - trend
    means = compute_group_means(detrended, steps % m, m)
    means[np.isnan(means)] = 0
    return (1 + means) / (1 + means.mean()) if multiplicative else means - means.mean()


def compute_component_strength(y: FloatArray, season: FloatArray, remainder: FloatArray) -> float:
    """Return max(0, 1 - var(remainder) / var(remainder + season)).

    This is the strength measure of Wang, Smith and Hyndman (2006).
    """
    detrended = season + remainder
    if is_negligible(detrended, y, digits=11):
        return 0.0
    return max(0.0, float(1 - remainder.var() / detrended.var()))


def compute_strength_threshold(n: int, m: int) -> float:
    """Return the strength above which `n` observations count as seasonal with period `m`.

    With under three cycles, white noise often exceeds SEASONAL_STRENGTH_THRESHOLD. The threshold is
    then the 95% quantile of the strength of noise, approximated by the beta distribution of the
    partial R² of `m` seasonal means in a regression with 3 more trend terms.
    """
    if n >= 3 * m:
        return SEASONAL_STRENGTH_THRESHOLD
    null_quantile = import_without_side_effects("scipy.special").betaincinv(
        (m - 1) / 2, max(n - m - 3, 1) / 2, 0.95
    )
    return float(np.clip(null_quantile, SEASONAL_STRENGTH_THRESHOLD, MAX_STRENGTH_THRESHOLD))


def compute_seasonal_strength(y: FloatArray, m: int) -> float:
    """Return the seasonal strength of `y`, with the STL settings of R's forecast package."""
    filled = fill_gaps(y, m)
    return compute_component_strength(
        filled, *decompose_stl(filled, m, seasonal=11, seasonal_deg=0, passes=R_PASSES)
    )


def is_negligible(values: FloatArray, source: FloatArray, digits: int = 13) -> bool:
    """Return whether `values` are rounding error: at most 10^-digits times max(abs(source))."""
    return bool(np.abs(values).max(initial=0) <= 10.0**-digits * np.abs(source).max())
