"""Detect a strong cycle of fixed length that the window's seasonal periods do not cover."""

from collections.abc import Sequence

import numpy as np

from selection.base.arrays import FloatArray, interpolate_gaps
from selection.preprocessing.decomposition import compute_seasonal_profile, subtract_running_median

MIN_CYCLE_COUNT = 4
MIN_OBSERVATION_COUNT = 24
MIN_AUTOCORRELATION_RISE = 0.6  # from its trough to its value at the cycle length
MIN_STRENGTH = 0.8  # Business cycles and random walks, whose periods vary, stay below it.
PERIOD_TOLERANCE = 0.05  # A length within this fraction of a seasonal period is that season.


def detect_cycle_length(values: FloatArray, seasons: Sequence[int]) -> int:
    """Return the cycle length of the seasonally adjusted `values` (n,) in steps, or 1 for none."""
    if np.count_nonzero(~np.isnan(values)) < MIN_OBSERVATION_COUNT:
        return 1
    length = _find_autocorrelation_peak(interpolate_gaps(values))
    if length == 1 or any(
        m % length == 0 or abs(length - m) <= PERIOD_TOLERANCE * m for m in seasons
    ):
        return 1
    return length if compute_seasonal_strength(values, length) > MIN_STRENGTH else 1


def compute_seasonal_strength(values: FloatArray, m: int) -> float:
    """Return 1 - var(R) / (var(S + R) * (1 - m / n)), for season S of period `m` and remainder R.

    This is the seasonal strength of Wang, Smith and Hyndman (2006), corrected for the m estimated
    parameters. n is the number of observed `values`.
    """
    phases = np.arange(len(values)) % m
    season = compute_seasonal_profile(values, phases, m)[phases]
    remainder = subtract_running_median(values - season, 2 * m)
    correction = 1 - m / np.count_nonzero(~np.isnan(values))
    total_variance = np.nanvar(remainder + season)
    if total_variance <= 0 or correction <= 0:
        return 0.0
    return float(1 - np.nanvar(remainder) / correction / total_variance)


def _find_autocorrelation_peak(values: FloatArray) -> int:
    """Return the lag at which the autocorrelation has risen most from its running minimum, or 1.

    The biased estimator shrinks with the lag, so a period ranks above its multiples.
    """
    n = len(values)
    times = np.arange(n) - (n - 1) / 2
    detrended = values - values.mean() - times * (times @ values) / (times @ times)
    if np.abs(detrended).max() <= 1e-9 * np.abs(values).max():
        return 1
    periodogram = np.abs(np.fft.rfft(detrended, 1 << (2 * n).bit_length())) ** 2
    covariances = np.fft.irfft(periodogram)[: n // MIN_CYCLE_COUNT + 1]
    rises = (covariances - np.minimum.accumulate(covariances)) / covariances[0]
    return int(rises.argmax()) if rises.max() > MIN_AUTOCORRELATION_RISE else 1
