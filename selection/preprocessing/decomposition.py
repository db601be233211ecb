"""A fast, robust decomposition of a series into level, season and remainder, using medians."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from selection.base.arrays import FloatArray, IntArray, interpolate_gaps
from selection.base.side_effects import import_without_side_effects

LOG_OFFSET_FRACTION = 0.05  # Of its robust mean, added to a series with zeros before taking logs.
MIN_NESTED_CYCLES = 4  # Cycles of a longer season that are needed to use it instead of a shorter.
MIN_LEVEL_WIDTH = 7  # Steps in the narrowest running median.
# Up to this length times width, sorting each span is faster than SciPy, and avoids its slow import.
MAX_SORTED_VALUES = 6_000


@dataclass(frozen=True)
class Scale:
    """The scale log(y + offset), or the original scale if `offset` is None."""

    offset: float | None = None

    @property
    def is_log(self) -> bool:
        return self.offset is not None

    def transform_values(self, y: FloatArray) -> FloatArray:
        return y if self.offset is None else np.log(y + self.offset)

    def restore_values(self, values: FloatArray) -> FloatArray:
        return values if self.offset is None else np.maximum(np.exp(values) - self.offset, 0)


def get_candidate_scales(y: FloatArray) -> list[Scale]:
    """Return a log scale if `y` is non-negative and not all zero, and then the original scale."""
    minimum, maximum = np.nanmin(y), np.nanmax(y)
    if minimum < 0 or maximum == 0:
        return [Scale()]
    return [Scale(0.0 if minimum > 0 else LOG_OFFSET_FRACTION * compute_robust_mean(y)), Scale()]


def select_main_period(seasons: Sequence[int], n: int) -> int:
    """Return the longest of the nested `seasons` that `n` steps can estimate, or 1 for none."""
    if not seasons or n < 2 * seasons[0]:
        return 1
    nested = [m for m in seasons if m % seasons[0] == 0 and n >= MIN_NESTED_CYCLES * m]
    return max(nested, default=seasons[0])


def compute_robust_mean(y: FloatArray) -> float:
    """Return the mean of `y` >= 0, clipped at the 90th percentile of its positive values."""
    positive = np.sort(y[y > 0])
    limit = positive[(len(positive) - 1) * 9 // 10] if len(positive) else 0.0
    return float(np.nanmean(np.minimum(y, limit)))


def compute_robust_std(errors: FloatArray, probability: float = 0.8) -> float:
    """Estimate the standard deviation of normal `errors` from a quantile of their sizes."""
    sizes = np.abs(errors[~np.isnan(errors)])
    if not len(sizes):
        return 0.0
    rank = int(probability * len(sizes))
    return float(np.partition(sizes, rank)[rank]) / NormalDist().inv_cdf((1 + probability) / 2)


def compute_median(values: FloatArray) -> float:
    """Return the median without NaN, or 0. It is far faster than `np.nanmedian` on short arrays."""
    ordered = np.sort(values[~np.isnan(values)])
    n = len(ordered)
    return float(ordered[(n - 1) // 2] + ordered[n // 2]) / 2 if n else 0.0


def compute_running_median(values: FloatArray, width: int) -> FloatArray:
    """Return the running median of gap-free `values`, mirrored at the ends. It preserves steps."""
    width = min(width, len(values) - 1) | 1
    if not 0 < len(values) * width <= MAX_SORTED_VALUES:
        median_filter = import_without_side_effects("scipy.ndimage").median_filter
        return median_filter(values, width, mode="mirror")
    radius = width // 2
    padded = np.concatenate([values[radius:0:-1], values, values[-2 : -radius - 2 : -1]])
    # The view of `sliding_window_view`, whose argument checks take longer than the sort.
    spans = np.ndarray((len(values), width), padded.dtype, padded, strides=padded.strides * 2)
    return np.sort(spans)[:, radius].copy()


def subtract_running_median(values: FloatArray, width: int) -> FloatArray:
    """Return `values` minus their running median, with NaN in gaps."""
    return values - compute_running_median(interpolate_gaps(values), width)


def compute_trend_line(values: FloatArray, m: int) -> FloatArray:
    """Return a line from zero with the median slope between values `m` steps apart."""
    return np.arange(len(values), dtype=float) * (compute_median(values[m:] - values[:-m]) / m)


def compute_seasonal_profile(values: FloatArray, phases: IntArray, m: int) -> FloatArray:
    """Return each phase's median deviation from the level, (m,). `phases` (n,) are 0 to `m` - 1."""
    if m == 1:
        return np.zeros(1)
    detrended = values - compute_trend_line(values, m)
    level = compute_running_median(interpolate_gaps(detrended), 2 * m)
    profile = _compute_phase_medians(detrended - level, phases, m)
    # A strong season makes the running median noisy, so it is estimated again without the season.
    adjusted = interpolate_gaps(detrended - profile[phases])
    level = compute_running_median(adjusted, max(m, MIN_LEVEL_WIDTH))
    return _compute_phase_medians(detrended - level, phases, m)


def _compute_phase_medians(values: FloatArray, phases: IntArray, m: int) -> FloatArray:
    """Return the median of each phase. With two values, zero is added so that a peak must recur."""
    cycles = np.concatenate([[0], np.cumsum(phases[1:] < phases[:-1])])
    table = np.full((m, cycles[-1] + 1), np.nan)
    table[phases, cycles] = values
    table.sort(axis=1)
    counts, rows = (~np.isnan(table)).sum(axis=1), np.arange(m)
    low, high = table[rows, (counts - 1) // 2], table[rows, counts // 2]
    medians = np.where(counts == 2, np.minimum(np.maximum(low, 0), high), (low + high) / 2)
    return np.where(counts > 0, medians, 0)
