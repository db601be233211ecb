"""Quantile functions of the t, gamma and negative binomial distributions.

The last two are fitted by moments: `mean` and `deviation` are (steps,), and the result is
(probabilities, steps).
"""

import math

import numpy as np

from selection.base.arrays import FloatArray
from selection.base.side_effects import import_without_side_effects

# Beyond this normal score, a probability rounds to 1 in floating point.
MAX_NORMAL_SCORE = 8.0
# Counts with a larger mean are approximated by a gamma distribution.
MAX_COUNT_MEAN = 1_000


def compute_t_quantiles(probabilities: FloatArray, degrees_of_freedom: float) -> FloatArray:
    """Return the quantiles of Student's t, which is normal at infinite `degrees_of_freedom`."""
    special = import_without_side_effects("scipy.special")
    scores: FloatArray = (
        special.ndtri(probabilities)
        if math.isinf(degrees_of_freedom)
        else special.stdtrit(degrees_of_freedom, probabilities)
    )
    return scores


def compute_gamma_quantiles(
    mean: FloatArray, deviation: FloatArray, scores: FloatArray
) -> FloatArray:
    """Return gamma quantiles at the probabilities Phi(`scores`), with Phi the normal CDF.

    The shape is (mean / deviation)^2, so the distribution is nearly normal at a small coefficient
    of variation and right-skewed at a large one. Scores from Student's t give heavier tails. Where
    `mean` is not positive, every quantile equals it.
    """
    special = import_without_side_effects("scipy.special")
    is_gamma = (mean > 0) & (deviation > 1e-6 * mean)
    shape = (np.where(is_gamma, mean, 1) / np.where(is_gamma, deviation, 1)) ** 2
    probabilities = special.ndtr(scores.clip(-MAX_NORMAL_SCORE, MAX_NORMAL_SCORE))[:, None]
    gamma_values = special.gammaincinv(shape, probabilities) / shape * mean
    return np.where(is_gamma, gamma_values, mean + scores[:, None] * deviation * (mean > 0))


def compute_count_quantiles(
    mean: FloatArray, deviation: FloatArray, probabilities: FloatArray
) -> FloatArray:
    """Return negative binomial quantiles at `probabilities`.

    The success probability is p = mean / deviation^2, and the size is mean * p / (1 - p). p is
    capped just below 1, so the variance is at least that of a Poisson distribution.
    """
    if mean.max() > MAX_COUNT_MEAN:
        return compute_gamma_quantiles(
            mean, deviation, compute_t_quantiles(probabilities, math.inf)
        )
    positive_mean = np.maximum(mean, 1e-9)
    p = np.minimum(positive_mean / np.maximum(deviation**2, 1e-18), 1 - 1e-6)
    size = positive_mean * p / (1 - p)
    quantiles: FloatArray = import_without_side_effects("scipy.stats").nbinom.ppf(
        probabilities[:, None], size, p
    )
    return quantiles


def compute_demand_quantiles(
    mean: FloatArray, deviation: FloatArray, probabilities: FloatArray, is_count: bool
) -> FloatArray:
    """Return quantiles of sparse demand: negative binomial if `is_count`, and otherwise gamma.

    They get no t tails: both are strongly skewed already, and the upper quantiles would be
    implausible.
    """
    if is_count:
        return compute_count_quantiles(mean, deviation, probabilities)
    return compute_gamma_quantiles(mean, deviation, compute_t_quantiles(probabilities, math.inf))
