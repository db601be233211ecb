"""STL, the seasonal and trend decomposition by loess (Cleveland et al. 1990).

It reproduces statsmodels' results several times as fast, which matters because every fold is
decomposed separately.
"""

import math
from typing import NamedTuple

import numpy as np

from selection.base.arrays import FloatArray
from selection.numerics.compiling import jit_helper, jit_kernel

# Iteration counts of the inner and outer loops: statsmodels' defaults.
INNER_PASSES = 5
ROBUST_INNER_PASSES = 2
ROBUST_OUTER_PASSES = 15

R_PASSES = 2  # the inner-loop count of R's stl()


class Smoother(NamedTuple):
    """The settings of one loess smoother."""

    width: int  # the window length, an odd number
    degree: int  # of the local polynomial, 0 or 1
    jump: int  # the stride between evaluations; other steps are interpolated linearly


def decompose_stl(
    y: FloatArray,
    m: int,
    seasonal: int,
    seasonal_deg: int,
    trend_width: int | None = None,
    robust: bool = False,
    passes: int | None = None,
    use_r_jumps: bool = False,
) -> tuple[FloatArray, FloatArray]:
    """Return the seasonal component (n,) and the remainder (n,) of `y`, for the period `m`.

    `y` has no gaps and at least two cycles. `seasonal` and `seasonal_deg` are the width and degree
    of the cycle-subseries smoother, and `trend_width` is the width of the trend smoother. `robust`
    down-weights outliers. `passes` overrides the inner-loop count.

    With `use_r_jumps`, the trend and low-pass smoothers have a stride of a tenth of their width, as
    in R. Otherwise the stride is m // 13, and at least 1.
    """
    trend_width = trend_width or math.ceil(1.5 * m / (1 - 1.5 / seasonal)) | 1
    trend_smoother, low_pass = (
        Smoother(width, 1, math.ceil(width / 10) if use_r_jumps else max(1, m // 13))
        for width in (trend_width, (m + 1) | 1)
    )
    smoothers = Smoother(seasonal, seasonal_deg, 1), low_pass, trend_smoother
    passes = passes or (ROBUST_INNER_PASSES if robust else INNER_PASSES)
    y, weights = y - y.mean(), np.ones(len(y))
    season, trend = np.zeros((2, len(y)))
    workspace = np.ones((4, len(y) + 2 * m))
    _run_inner_loop(y, weights, m, smoothers, passes, season, trend, workspace)
    for _ in range(ROBUST_OUTER_PASSES if robust else 0):
        weights = _compute_bisquare_weights(np.abs(y - season - trend))
        _run_inner_loop(y, weights, m, smoothers, passes, season, trend, workspace)
    return season, y - season - trend


def _compute_bisquare_weights(absolute_residuals: FloatArray) -> FloatArray:
    """Return the robustness weights (1 - u^2)^2, where u = |residual| / (6 median |residual|)."""
    limit = 6 * np.median(absolute_residuals)
    if not limit:
        return np.ones(len(absolute_residuals))
    ratios = np.where(absolute_residuals <= 0.001 * limit, 0, absolute_residuals / limit)
    return np.where(ratios <= 0.999, (1 - ratios**2) ** 2, 0)


@jit_helper
def _fit_local_polynomial(
    y: FloatArray, weights: FloatArray, smoother: Smoother, index: int, fallback: float
) -> float:
    """Return the loess estimate of `y` at `index`, which may lie outside the series.

    Return `fallback` if all weights in the window are zero.
    """
    n = len(y)
    left = max(min(index - smoother.width // 2, n - smoother.width), 0)
    stop = min(left + smoother.width, n)
    half_width = max(index - left, stop - 1 - index) + max(smoother.width - n, 0) // 2
    sum_weights = sum_x = sum_xx = sum_y = sum_xy = 0.0
    for t in range(left, stop):
        x = float(t - index)
        distance = abs(x) * (1 / half_width)
        tricube_base = 1 - distance * distance * distance
        weight = (
            tricube_base * tricube_base * tricube_base * weights[t] if distance <= 0.999 else 0.0
        )
        sum_weights += weight
        sum_x += weight * x
        sum_xx += weight * x * x
        sum_y += weight * y[t]
        sum_xy += weight * x * y[t]
    if not sum_weights > 0:
        return fallback
    mean_x, mean_y = sum_x / sum_weights, sum_y / sum_weights
    variance = sum_xx / sum_weights - mean_x * mean_x
    # Otherwise the slope is ill-conditioned.
    if smoother.degree and variance > (0.001 * (n - 1)) ** 2:
        return mean_y - mean_x * (sum_xy / sum_weights - mean_x * mean_y) / variance
    return mean_y


@jit_helper
def _smooth_by_loess(
    y: FloatArray, weights: FloatArray, smoother: Smoother, out: FloatArray
) -> None:
    """Write the loess smooth of `y` to `out`, interpolating linearly between evaluations."""
    out[0], previous_index = _fit_local_polynomial(y, weights, smoother, 0, y[0]), 0
    while previous_index < len(y) - 1:
        index = min(previous_index + smoother.jump, len(y) - 1)
        out[index] = _fit_local_polynomial(y, weights, smoother, index, y[index])
        for t in range(previous_index + 1, index):
            out[t] = out[previous_index] + (out[index] - out[previous_index]) * (
                t - previous_index
            ) / (index - previous_index)
        previous_index = index


@jit_helper
def _smooth_cycles(
    y: FloatArray, weights: FloatArray, m: int, smoother: Smoother, out: FloatArray
) -> None:
    """Smooth each cycle-subseries of `y` into `out` (n + 2m,), extended by a cycle at each end."""
    for phase in range(m):
        values, phase_weights, smoothed = y[phase::m], weights[phase::m], out[phase::m]
        cycle_count = len(values)
        for cycle in range(cycle_count):
            smoothed[cycle + 1] = _fit_local_polynomial(
                values, phase_weights, smoother, cycle, values[cycle]
            )
        smoothed[0] = _fit_local_polynomial(values, phase_weights, smoother, -1, smoothed[1])
        smoothed[cycle_count + 1] = _fit_local_polynomial(
            values, phase_weights, smoother, cycle_count, smoothed[cycle_count]
        )


@jit_helper
def _compute_moving_average(values: FloatArray, width: int, out: FloatArray) -> None:
    """Write the len(values) - width + 1 moving averages to `out`, which may be `values`."""
    total = 0.0
    for t in range(width - 1):
        total += values[t]
    for t in range(len(values) - width + 1):
        total += values[t + width - 1]
        oldest_value = values[t]
        out[t] = total / width
        total -= oldest_value


@jit_kernel
def _run_inner_loop(
    y: FloatArray,
    weights: FloatArray,
    m: int,
    smoothers: tuple[Smoother, Smoother, Smoother],
    passes: int,
    season: FloatArray,
    trend: FloatArray,
    workspace: FloatArray,
) -> None:
    """Update `season` and `trend` in place, `passes` times.

    `workspace` has shape (4, n + 2m), and its last row holds ones.
    """
    n, (cycle_smoother, low_pass, trend_smoother) = len(y), smoothers
    adjusted, cycles, averaged, ones = workspace[0, :n], workspace[1], workspace[2], workspace[3]
    for _ in range(passes):
        for t in range(n):
            adjusted[t] = y[t] - trend[t]
        _smooth_cycles(adjusted, weights, m, cycle_smoother, cycles)
        _compute_moving_average(cycles, m, averaged)
        _compute_moving_average(averaged[: n + m + 1], m, averaged)
        _compute_moving_average(averaged[: n + 2], 3, averaged)
        _smooth_by_loess(averaged[:n], ones, low_pass, adjusted)
        for t in range(n):
            season[t] = cycles[m + t] - adjusted[t]
            adjusted[t] = y[t] - season[t]
        _smooth_by_loess(adjusted, weights, trend_smoother, trend)
