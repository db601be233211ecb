"""A family's predictive distribution, before it is calibrated on the backtest errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from selection.base.arrays import FloatArray
from selection.features.transforms import IDENTITY, Transform

Z_95 = NormalDist().inv_cdf(0.975)

# The probabilities of the quantiles that represent a distribution. They include the endpoints of
# the common intervals.
_LOWER_HALF = np.array([0.001, 0.005, 0.025, 0.05, 0.1, 0.2, 0.25, 0.3, 0.4])
PROBABILITIES = np.concatenate([_LOWER_HALF, [0.5], 1 - _LOWER_HALF[::-1]]).round(6)
MEDIAN_INDEX = len(_LOWER_HALF)
# Each quantile is weighted by the probability mass between the midpoints to its neighbors.
# Midpoints in normal scores give a lognormal's mean within 0.4%; midpoints in probability overstate
# it.
NORMAL_SCORES = np.array([NormalDist().inv_cdf(p) for p in PROBABILITIES])
_EDGES = [NormalDist().cdf(score) for score in (NORMAL_SCORES[1:] + NORMAL_SCORES[:-1]) / 2]
QUANTILE_WEIGHTS = np.diff([0, *_EDGES, 1])

# Gauss-Hermite quadrature for a normal. Few nodes keep the mean finite at a very large variance.
_HERMITE_NODES, _HERMITE_WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
_HERMITE_WEIGHTS = _HERMITE_WEIGHTS / _HERMITE_WEIGHTS.sum()
# At this standard deviation on the log scale, the mean is three times the median. Uncapped, one
# value near zero can put the mean orders of magnitude above every observation.
MAX_LOG_DEVIATION = 1.5


@dataclass(frozen=True, eq=False)
class Prediction:
    """A normal distribution on the transformed scale, explicit quantiles, or a point forecast."""

    center: FloatArray  # (horizon,), transformed
    deviation: FloatArray | None = None  # (horizon,), standard deviation of the normal
    transform: Transform = IDENTITY
    quantiles: FloatArray | None = None  # (PROBABILITIES, horizon), original scale
    mean: FloatArray | None = None  # (horizon,), if the other fields do not determine it
    # The weight of `quantiles` against the normal when both are present, as in an ensemble.
    quantile_weight: float = 1.0
    # (PROBABILITIES, horizon), in units of `deviation` from `center`. They replace the normal's
    # shape and, unlike `quantiles`, are scaled with `deviation` to match the backtest errors.
    standardized_quantiles: FloatArray | None = None

    @classmethod
    def from_quantiles(
        cls, quantiles: Mapping[float, ArrayLike], point: ArrayLike | None = None
    ) -> Prediction:
        """Return the prediction for `quantiles`, which maps probabilities to (horizon,) values.

        Calibration keeps their shape, and scales their width to match the backtest errors.
        Crossed quantiles are sorted. Others are interpolated, and extrapolated with normal tails.
        `point` defaults to the median. Raises `ValueError` for fewer than two probabilities, one
        outside (0, 1), or a value that is not finite.
        """
        if len(quantiles) < 2 or not all(
            isinstance(key, Real) and 0 < key < 1 for key in quantiles
        ):
            raise ValueError(
                f"quantiles need two or more probabilities between 0 and 1; got {list(quantiles)}"
            )
        levels = sorted(quantiles)
        values = np.array([quantiles[level] for level in levels], dtype=float)
        if not np.isfinite(values).all():
            raise ValueError("the quantiles are not finite")
        resampled = resample_quantiles(levels, values)
        center = resampled[MEDIAN_INDEX] if point is None else np.asarray(point, dtype=float)
        mean = QUANTILE_WEIGHTS @ resampled
        has_spread = np.ptp(values, axis=0) > 0
        deviation = has_spread * np.sqrt(QUANTILE_WEIGHTS @ (resampled - mean) ** 2)
        standardized = np.where(
            has_spread,
            (resampled - center) / np.where(has_spread, deviation, 1),
            NORMAL_SCORES[:, None],
        )
        return cls(center, deviation, mean=mean, standardized_quantiles=standardized)

    @property
    def point(self) -> FloatArray:
        """The point forecast on the original scale."""
        return self.transform.invert(self.center)

    @property
    def expected_value(self) -> FloatArray:
        """The mean on the original scale."""
        if self.mean is not None:
            return self.mean
        if self.quantiles is not None:
            return QUANTILE_WEIGHTS @ self.quantiles
        if self.deviation is None or self.transform == IDENTITY:
            return self.point
        nodes = self.center + _HERMITE_NODES[:, None] * self.deviation
        return _HERMITE_WEIGHTS @ self.transform.invert(nodes)

    @property
    def original_scale_deviation(self) -> FloatArray:
        """Half the width of center ± one standard deviation, on the original scale."""
        deviation = np.nan if self.deviation is None else self.deviation
        upper = self.transform.invert(self.center + deviation)
        lower = self.transform.invert(self.center - deviation)
        return (upper - lower) / 2

    def cap_log_deviation(self) -> Prediction:
        """Return the prediction with a log-scale `deviation` capped at MAX_LOG_DEVIATION."""
        if self.deviation is None or self.transform.power != 0:
            return self
        return replace(self, deviation=np.minimum(self.deviation, MAX_LOG_DEVIATION))


def interpolate_quantiles(
    scores: FloatArray, quantiles: FloatArray, requested_scores: FloatArray
) -> FloatArray:
    """Interpolate or extrapolate `quantiles` (scores, steps) linearly to `requested_scores`."""
    upper_indices = np.searchsorted(scores, requested_scores).clip(1, len(scores) - 1)
    lower_scores, upper_scores = scores[upper_indices - 1], scores[upper_indices]
    fraction = ((requested_scores - lower_scores) / (upper_scores - lower_scores))[:, None]
    return (1 - fraction) * quantiles[upper_indices - 1] + fraction * quantiles[upper_indices]


def resample_quantiles(levels: Sequence[float], quantiles: FloatArray) -> FloatArray:
    """Return `quantiles` (levels, steps) at PROBABILITIES, with normal tails beyond `levels`."""
    scores = np.array([NormalDist().inv_cdf(level) for level in levels])
    return interpolate_quantiles(scores, np.sort(quantiles, axis=0), NORMAL_SCORES)
