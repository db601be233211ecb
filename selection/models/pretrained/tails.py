"""Conversion of a pretrained model's uncalibrated quantiles to a `Prediction`."""

import numpy as np

from selection.base.arrays import FloatArray
from selection.models.prediction import MEDIAN_INDEX, NORMAL_SCORES, PROBABILITIES, Prediction
from selection.preprocessing.sparsity import is_sparse

# On shorter series of M3 and Tourism, a calibrated normal had the better interval score.
MIN_OBSERVATION_COUNT = 48

_LOWER_DECILE, _LOWER_QUARTILE, _UPPER_QUARTILE, _UPPER_DECILE = np.searchsorted(
    PROBABILITIES, [0.1, 0.25, 0.75, 0.9]
)


def build_prediction(quantiles: FloatArray, y: FloatArray) -> Prediction:
    """Return the prediction for `quantiles` (PROBABILITIES, horizon), given the history `y`.

    A short, dense series gets the normal with the same quartiles. Others keep the clipped
    quantiles.
    """
    observed, median = y[~np.isnan(y)], quantiles[MEDIAN_INDEX]
    if len(observed) < MIN_OBSERVATION_COUNT and not is_sparse(observed):
        interquartile_range = quantiles[_UPPER_QUARTILE] - quantiles[_LOWER_QUARTILE]
        return Prediction(median, interquartile_range / (2 * NORMAL_SCORES[_UPPER_QUARTILE]))
    return Prediction(median, quantiles=_clip_tails(quantiles, float(np.ptp(observed))))


def _clip_tails(quantiles: FloatArray, margin: float) -> FloatArray:
    """Clip the tails beyond the outer deciles at quadratic growth in the normal score, ± `margin`.

    After fast growth, Chronos-2's 97.5% quantile can be a thousand times the last value.
    """
    median = quantiles[MEDIAN_INDEX]
    tail_factor = np.maximum((NORMAL_SCORES / NORMAL_SCORES[_UPPER_DECILE]) ** 2, 1)[:, None]
    lower, upper = (
        median + tail_factor * (quantiles[decile] - median)
        for decile in (_LOWER_DECILE, _UPPER_DECILE)
    )
    return quantiles.clip(lower - margin, upper + margin)
