"""Significance tests on losses by fold: a confidence set for the best row, and Diebold-Mariano."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from selection.base.arrays import FloatArray
from selection.base.side_effects import import_without_side_effects
from selection.evaluation.rolling_origin import Fold, accumulate_effective_origins

SIGNIFICANCE_LEVEL = 0.05  # A row is tied with rank 1 if its p-value is at least this.
# With fewer effective origins, the variance of the loss differences is too uncertain for a test.
MIN_ORIGIN_COUNT = 3
DRAW_COUNT = 1000  # of the bootstrap. The standard error of a p-value of 0.05 is 0.007.
# A row's mean loss difference from rank 1 over its standard deviation. Chosen by simulation, so
# that any one of equally good rows is tied over 90% of the time.
INFERIOR_EFFECT_SIZE = 0.5
RELATIVE_TOLERANCE = 1e-9  # A smaller relative difference of two losses is rounding error.


def count_effective_origins(folds: Sequence[Fold], include_gap: bool = False) -> float:
    """Return the last value of `accumulate_effective_origins`: the count for all of `folds`."""
    return float(accumulate_effective_origins(folds, include_gap)[-1])


def count_degrees_of_freedom(folds: Sequence[Fold]) -> int:
    """Return the degrees of freedom of the Diebold-Mariano test on `folds`, or 0 for no test.

    If c folds span a step, a loss is correlated with those of 2c - 1 folds, itself included. The
    result is (len(folds) - 1) / (2c - 1), rounded up. Overlapping folds need MIN_ORIGIN_COUNT
    effective origins: with fewer, the variance could rest on one cosine, which is 0 for any
    sequence of losses that is symmetric in time.
    """
    fold_count = len(folds)
    origin_count = count_effective_origins(folds, include_gap=True)
    if origin_count == fold_count:
        return fold_count - 1
    if origin_count < MIN_ORIGIN_COUNT:
        return 0
    folds_per_step = (fold_count - 1) / (origin_count - 1)
    return math.ceil(round((fold_count - 1) / (2 * folds_per_step - 1), 9))


def compute_p_values(losses: FloatArray, origin_count: float) -> FloatArray:
    """Return the p-value of "this row is the best" for each row of `losses` (rows, folds).

    The rows must be in rank order. This is the sequential elimination of Hansen, Lunde and Nason
    (2011), from the last row up. Each row is the benchmark of Hansen's (2005) test of superior
    predictive ability against the rows above it, and its p-value is the largest so far, so the
    p-values never rise with the rank. docs/method.md has the formulas.

    All are NaN if a loss is not finite, or if `origin_count`, the effective number of independent
    folds, is below MIN_ORIGIN_COUNT.
    """
    if origin_count < MIN_ORIGIN_COUNT or not np.isfinite(losses).all():
        return np.full(len(losses), np.nan)
    losses = losses - min(losses.min(), 0)
    means, fold_count = losses.mean(axis=1), losses.shape[1]
    best_means = np.minimum.accumulate(means)
    excess = means - best_means
    # The norm of a row, or of a difference of rows, is its standard deviation over the folds.
    deviations = (losses - means[:, None]) * np.sqrt(origin_count / (origin_count - 1) / fold_count)
    offset = np.hypot.reduce(deviations[0])
    deviations -= deviations[0]
    draws = deviations / np.sqrt(origin_count) @ _draw_multipliers(fold_count, origin_count - 1)
    # Hansen's recentering: a row that is far behind keeps its excess in the draws.
    is_inferior = excess > INFERIOR_EFFECT_SIZE * np.hypot.reduce(deviations, axis=1)
    best_draws = np.full(DRAW_COUNT, np.inf)
    # A loop over the rows is faster than `np.minimum.accumulate` over the first axis.
    for row, penalty in zip(draws, (excess * is_inferior).tolist(), strict=True):
        row -= np.minimum(best_draws, row + penalty, out=best_draws)
    # Near the null hypothesis the statistic equals `excess`. But the excess of a row that explodes
    # on one fold never exceeds one standard error, which would keep all rows above it tied.
    with np.errstate(all="ignore"):
        statistics = (means + offset) * np.log1p(excess / (best_means + offset))
    statistics[excess <= RELATIVE_TOLERANCE * means] = -np.inf
    p_values = np.maximum(np.count_nonzero(draws >= statistics[:, None], axis=1), 1) / DRAW_COUNT
    return np.maximum.accumulate(p_values[::-1])[::-1]


def build_significance_columns(p_values: FloatArray, row_count: int) -> dict[str, pd.Series]:
    """Return the `p_value` and `tied` columns for `row_count` rows, the ranked ones first.

    A failed row has no p-value and is not tied. For a NaN in `p_values`, `tied` is missing.
    """
    column = pd.Series(p_values).reindex(range(row_count))
    is_untested = column.isna() & (column.index < len(p_values))
    is_tied = (column >= SIGNIFICANCE_LEVEL).astype("boolean").mask(is_untested)
    return {"p_value": column, "tied": is_tied}


def compute_diebold_mariano(
    first_losses: FloatArray, second_losses: FloatArray, degrees_of_freedom: int
) -> tuple[float, float]:
    """Return the statistic and two-sided p-value of equal expected losses, each (folds,).

    This is the test of Diebold and Mariano (1995), with the equal-weighted cosine estimator of the
    long-run variance (Lazarus, Lewis, Stock and Watson 2018): the mean square of the
    `degrees_of_freedom` lowest-frequency cosine coefficients of the loss differences. With all
    folds - 1 coefficients, it is the paired t test. The statistic is negative if the first losses
    are lower. Both results are NaN if a loss is not finite, or if `degrees_of_freedom` is 0.
    """
    differences = first_losses - second_losses
    if not degrees_of_freedom or not np.isfinite(differences).all():
        return np.nan, np.nan
    scale = np.abs(differences).max()
    if scale <= RELATIVE_TOLERANCE * np.abs(first_losses).max():
        return 0.0, 1.0
    differences /= scale
    mean = differences.mean()
    coefficients = import_without_side_effects("scipy.fft").dct(differences - mean, norm="ortho")
    variance = np.mean(coefficients[1 : degrees_of_freedom + 1] ** 2)
    with np.errstate(divide="ignore"):
        statistic = float(mean / np.sqrt(variance / len(differences)))
    special = import_without_side_effects("scipy.special")
    return statistic, float(2 * special.stdtr(degrees_of_freedom, -abs(statistic)))


@lru_cache(maxsize=8)
def _draw_multipliers(fold_count: int, degrees_of_freedom: float) -> FloatArray:
    """Return fixed draws (fold_count, DRAW_COUNT) of a multivariate t with an identity scale.

    Antithetic normals and evenly spaced chi-squared quantiles reduce the Monte Carlo error.
    """
    special, pair_count = import_without_side_effects("scipy.special"), DRAW_COUNT // 2
    normals = np.random.default_rng(0).standard_normal((fold_count, pair_count))
    normals /= np.sqrt(np.mean(normals**2, axis=1, keepdims=True))
    chi_squares = special.chdtri(degrees_of_freedom, (np.arange(pair_count) + 0.5) / pair_count)
    draws = normals * np.sqrt(degrees_of_freedom / chi_squares)
    return np.hstack([draws, -draws])
