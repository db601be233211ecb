"""Ridge regression that learns a penalty for each column, for each hour of the day."""

import numpy as np

from selection.base.arrays import FloatArray, IntArray

HOURS_PER_DAY = 24
PENALTY_ITERATIONS = 3
PENALTY_RANGE = (1e-3, 1e9)
MIN_HOUR_WEIGHT = 0.03  # The weight of a step in the regression of a distant hour.
EPSILON = 1e-12


def estimate_coefficients(
    rows: FloatArray, thresholds: FloatArray, weights: FloatArray, hours: IntArray
) -> FloatArray:
    """Return the coefficients (hours.max() + 1, p) of the first of `rows` (1 + p, n) on the rest.

    The regression of one hour weights a step that lies d hours away by about exp(-d^2 / 2), times
    its entry in `weights`.
    """
    groups = np.arange(hours.max() + 1)
    distances = np.abs(groups - groups[:, None])
    distances = np.minimum(distances, HOURS_PER_DAY - distances)
    hour_weights = MIN_HOUR_WEIGHT + (1 - MIN_HOUR_WEIGHT) * np.exp(-(distances**2) / 2)
    order = np.argsort(hours, stable=True)
    table = rows.take(order, axis=1)
    table *= np.sqrt(weights[order])
    blocks = np.split(table, np.cumsum(np.bincount(hours))[:-1], axis=1)
    products = np.tensordot(hour_weights, np.array([block @ block.T for block in blocks]), 1)
    return _solve_ridge(products, hour_weights @ np.bincount(hours, weights), thresholds)


def _solve_ridge(products: FloatArray, counts: FloatArray, thresholds: FloatArray) -> FloatArray:
    """Return coefficients (groups, p) from the cross products (groups, 1 + p, 1 + p) of [y, X].

    Automatic relevance determination (MacKay 1992) iterates

        b = (X'X + diag(penalty))^-1 X'y
        penalty_j = threshold_j * df_j * variance / b_j^2

    where df_j is the effective degrees of freedom of column j, and variance is that of the
    residuals. So b_j tends to 0 unless its squared t statistic is above about threshold_j.
    """
    total, moments, gram = products[:, 0, 0], products[:, 1:, 0], products[:, 1:, 1:]
    identity, penalty = np.eye(gram.shape[-1]), np.ones(moments.shape)
    for _ in range(PENALTY_ITERATIONS):
        inverse = np.linalg.inv(gram + penalty[:, None] * identity)
        coefficients = np.matvec(inverse, moments)
        df = np.clip(1 - penalty * np.diagonal(inverse, axis1=1, axis2=2), EPSILON, 1)
        residual_sum = total - np.vecdot(coefficients, moments + penalty * coefficients)
        variance = np.maximum(residual_sum, EPSILON) / np.maximum(counts - df.sum(axis=1), 1)
        penalty = thresholds * df * variance[:, None] / (coefficients**2 + EPSILON**2)
        penalty = penalty.clip(*PENALTY_RANGE)
    solution = np.linalg.solve(gram + penalty[:, None] * identity, moments[..., None])
    return np.asarray(solution[..., 0], float)
