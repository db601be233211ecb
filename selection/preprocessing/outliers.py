"""Outlier detection and imputation.

An outlier is a run of one or more values that is far from the level and season, is temporary, and
does not recur. Distances are in robust standard deviations of the residuals from a running median.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from selection.base.arrays import BoolArray, FloatArray, IntArray
from selection.features.seasonality import is_short_seasonal
from selection.preprocessing.decomposition import (
    MIN_LEVEL_WIDTH,
    Scale,
    compute_median,
    compute_robust_mean,
    compute_robust_std,
    compute_running_median,
    compute_seasonal_profile,
    compute_trend_line,
    get_candidate_scales,
    select_main_period,
)
from selection.preprocessing.interventions import MIN_OBSERVATION_COUNT

# The peak of a run exceeds this many standard deviations: the first on the first candidate scale,
# and the second on the original scale after logs, where a fall is limited by the level.
PEAK_THRESHOLDS = (5, 4)
# The thresholds are multiplied by 1 + SMALL_SAMPLE_PENALTY / degrees of freedom, which gives an
# outlier to 1% of clean simulated series.
SMALL_SAMPLE_PENALTY = 8
RUN_THRESHOLD = 2  # A run extends over the neighbors beyond this many standard deviations.
MIN_INLIER_FRACTION = 0.65  # It allows for two years of lockdown in six years of data.
# A peak is also this fraction of the level away, as smooth series have tiny standard deviations.
# Tuned on M3 and Tourism.
MIN_RELATIVE_DEVIATION = 0.25
SIMILAR_FRACTION = 0.4  # A deviation of this fraction of a peak is a recurrence of that peak.
# Peaks are rare up to this count, or this fraction of the steps if that is more.
MAX_RARE_COUNT, MAX_RARE_FRACTION = 3, 0.02
# A step is not tested if it is expected to be below this fraction of the mean, as in sparse demand.
MIN_TESTED_FRACTION = 0.02
# A value is extreme beyond this multiple of the 90th percentile of the distances from the median.
EXTREME_DISTANCE_RATIO = 30
MAX_SEASONAL_PEAK_RATIO = 3  # The largest deviation, over the median, that may be an unseen season.


@dataclass(frozen=True, eq=False)
class _Decomposition:
    """A series on one scale, as `seasonal_trend` + `remainder`. The level is in the remainder."""

    scale: Scale
    trend: FloatArray  # (n,)
    seasonal_trend: FloatArray  # (n,), the trend plus the season
    remainder: FloatArray  # (n,), NaN in gaps

    @classmethod
    def from_values(cls, y: FloatArray, scale: Scale, m: int) -> _Decomposition:
        values, phases = scale.transform_values(y), np.arange(len(y)) % m
        trend = compute_trend_line(values, m)
        seasonal_trend = trend + compute_seasonal_profile(values, phases, m)[phases]
        return cls(scale, trend, seasonal_trend, values - seasonal_trend)

    def compute_fitted_values(self, width: int) -> FloatArray:
        """Return the fit (n,) on the original scale, with a running median of `width` as level."""
        indices = np.flatnonzero(~np.isnan(self.remainder))
        medians = compute_running_median(self.remainder[indices], width)
        level = np.interp(np.arange(len(self.remainder)), indices, medians)
        return self.scale.restore_values(level + self.seasonal_trend)


def compute_expected_values(y: FloatArray, seasons: Sequence[int]) -> FloatArray:
    """Return the level and season (n,) of `y`, also in gaps, from the scale that fits it best."""
    m = select_main_period(seasons, len(y))
    # With gaps as frequent as nights or weekends, a narrow median would extend noise across them.
    width = max(m, MIN_LEVEL_WIDTH) if np.isnan(y).mean() > 0.25 else MIN_LEVEL_WIDTH
    fits = [
        _Decomposition.from_values(y, scale, m).compute_fitted_values(width)
        for scale in get_candidate_scales(y)
    ]
    if np.nanmin(y) >= 0:  # The fit must keep the sign of `y`, as that on the log scale does.
        fits = [fits[0], *(fit for fit in fits[1:] if fit.min() > 0)]
    # Rounding errors, which vary with the units, must not break a tie.
    errors = np.array([np.nanmean(np.abs(y - fit)) for fit in fits])
    best = fits[int(np.argmax(errors <= errors.min() + 1e-9 * np.nanmean(np.abs(y))))]
    # In logs, a level and a season that both come from one sale among zeros have a huge product.
    minimum, maximum = np.nanmin(y), np.nanmax(y)
    return best.clip(2 * minimum - maximum, 2 * maximum - minimum)


def detect_outliers(y: FloatArray, seasons: Sequence[int], year_length: int | None) -> BoolArray:
    """Return the mask (n,) of the outliers of `y`. `year_length` is in steps, if known.

    Growing and skewed series have large residuals on the original scale, and small counts have them
    in logs. So a run must be detected on both scales, unless it is an extreme value.
    """
    is_outlier = np.zeros(len(y), bool)
    if np.count_nonzero(~np.isnan(y)) < MIN_OBSERVATION_COUNT:
        return is_outlier
    m, periods = select_main_period(seasons, len(y)), {*seasons, year_length or 0} - {0}
    is_candidate = ~is_outlier
    for scale, threshold in zip(get_candidate_scales(y), PEAK_THRESHOLDS, strict=False):
        decomposition = _Decomposition.from_values(y, scale, m)
        is_outlier = np.zeros(len(y), bool)
        for run in _find_outlier_runs(y, decomposition, m, periods, threshold):
            is_outlier[run] |= is_candidate[run].any()
        is_candidate = is_outlier
        if not is_outlier.any():
            break
    if seasons and is_short_seasonal(len(y), seasons[0]):
        is_outlier[len(y) - seasons[0] : seasons[0]] = False  # These phases were observed once.
    return is_outlier | detect_extreme_values(y, periods)


def detect_extreme_values(y: FloatArray, periods: Collection[int]) -> BoolArray:
    """Return the mask (n,) of the outliers that are evident without a decomposition.

    These are isolated values, such as 999,999 among sales of 20, beyond EXTREME_DISTANCE_RATIO.
    They are rare, and do not recur after any of `periods` steps. Sparse series can have them too.

    A phase that was observed once may be a seasonal peak. There, the deviation must also exceed
    MAX_SEASONAL_PEAK_RATIO times the median.
    """
    median = compute_median(y)
    deviations = np.where(np.isnan(y), 0, y - median)
    distances = np.sort(np.abs(deviations[deviations != 0]))
    is_extreme = np.zeros(len(y), bool)
    if not len(distances):
        return is_extreme
    limit = EXTREME_DISTANCE_RATIO * distances[(len(distances) - 1) * 9 // 10]
    if distances[-1] > limit:
        limits = np.full(len(y), limit)
        if is_short_seasonal(len(y), m := min(periods, default=1)):
            limits[len(y) - m : m] = max(limit, MAX_SEASONAL_PEAK_RATIO * abs(median))
        sides = np.sign(deviations) * (np.abs(deviations) > limits)
        for run in _split_runs(sides, sides != 0):
            is_level_shift = len(run) > 1 and run[-1] == len(y) - 1
            is_extreme[run] = not is_level_shift and not _is_recurring(y, deviations, run, periods)
    return is_extreme


def _find_outlier_runs(
    y: FloatArray, decomposition: _Decomposition, m: int, periods: Collection[int], threshold: float
) -> Iterator[IntArray]:
    """Yield the indices of each outlier run on one scale, against levels of increasing width."""
    scale, is_tested = decomposition.scale, ~np.isnan(y)
    if np.nanmin(y) >= 0:
        typical = decomposition.seasonal_trend + compute_median(decomposition.remainder)
        is_tested &= scale.restore_values(typical) > MIN_TESTED_FRACTION * compute_robust_mean(y)
    indices = np.flatnonzero(is_tested)
    n = len(indices)
    if n < MIN_OBSERVATION_COUNT:
        return
    remainder = decomposition.remainder[indices]
    difference_std = compute_robust_std(np.diff(remainder))
    threshold *= (1 + SMALL_SAMPLE_PENALTY / max(n - m, 1)) * (1 + m / n)
    for level in _generate_levels(remainder, decomposition.trend[indices]):
        residuals = remainder - level
        std = max(compute_robust_std(residuals, MIN_INLIER_FRACTION), difference_std / np.sqrt(2))
        is_peak = np.abs(residuals) > threshold * std
        if not is_peak.any():
            continue
        expected = scale.restore_values(level + decomposition.seasonal_trend[indices])
        is_peak &= np.abs(y[indices] - expected) > MIN_RELATIVE_DEVIATION * np.abs(expected)
        all_residuals = np.zeros(len(y))
        all_residuals[indices] = residuals
        sides = np.sign(residuals) * (np.abs(residuals) > RUN_THRESHOLD * std)
        for run in _split_runs(sides, is_peak):
            temporary = indices[_select_temporary(residuals, run, threshold * difference_std)]
            if len(temporary) and not _is_recurring(y, all_residuals, temporary, periods):
                yield temporary


def _generate_levels(remainder: FloatArray, trend: FloatArray) -> Iterator[FloatArray]:
    """Yield running medians of `remainder`, each four times as wide, to reveal ever longer runs."""
    width, n = MIN_LEVEL_WIDTH, len(remainder)
    while 2 * width < n:
        yield compute_running_median(remainder, width)
        width *= 4
    yield compute_running_median(remainder, n)
    # A slow recovery biases the trend line, so the last level is constant in the data.
    yield compute_median(remainder + trend) - trend


def _split_runs(sides: FloatArray, is_peak: BoolArray) -> Iterator[IntArray]:
    """Return the indices of each run of equal `sides` that contains a peak."""
    labels = np.concatenate([[0], np.cumsum(sides[1:] != sides[:-1])])
    peak_labels = np.unique(labels[is_peak])
    starts, stops = (np.searchsorted(labels, peak_labels, side) for side in ("left", "right"))
    return map(np.arange, starts, stops, strict=True)


def _select_temporary(residuals: FloatArray, run: IntArray, min_jump: float) -> IntArray:
    """Return `run` if the residuals on both sides of it are small, and else no indices.

    A run at either end of the series may be a level shift. There, only the end value is returned,
    and only if it exceeds its neighbor by `min_jump`.
    """
    n, signed = len(residuals), residuals * np.sign(residuals[run[0]])
    for end, neighbor in ((0, 1), (n - 1, n - 2)):
        if end in (run[0], run[-1]):
            is_isolated = signed[neighbor] < min(
                SIMILAR_FRACTION * signed[run].max(), signed[end] - min_jump
            )
            return np.array([end]) if is_isolated else run[:0]
    width = max(len(run), MIN_LEVEL_WIDTH // 2)
    before = signed[max(run[0] - width, 0) : run[0]]
    after = signed[run[-1] + 1 :][:width]
    limit = SIMILAR_FRACTION * compute_median(signed[run])
    return run if max(compute_median(before), compute_median(after)) < limit else run[:0]


def _is_recurring(
    y: FloatArray, residuals: FloatArray, run: IntArray, periods: Collection[int]
) -> bool:
    """Return whether peaks like that of `run` are frequent, or one is in an adjacent cycle.

    Cycles in which `y` is missing at the peak's phase are skipped.
    """
    peak_index = run[np.argmax(np.abs(residuals[run]))]
    is_similar = residuals / residuals[peak_index] > SIMILAR_FRACTION
    is_similar[run[0] : run[-1] + 1] = False
    other_count = np.count_nonzero(is_similar[1:] & ~is_similar[:-1])
    if other_count >= max(MAX_RARE_COUNT, MAX_RARE_FRACTION * len(residuals)):
        return True
    offsets = np.flatnonzero(is_similar) - peak_index
    for stride in (sign * period for period in periods for sign in (-1, 1)):
        cycle_count = 1 + np.argmin(np.append(np.isnan(y[peak_index::stride][1:]), False))
        # Weeks and leap years move a date by one step.
        if (np.abs(offsets[:, None] - stride * np.array([1, cycle_count])) <= 1).any():
            return True
    return False
