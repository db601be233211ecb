"""Compiled simple exponential smoothing, averaged over several smoothing parameters."""

import numpy as np

from selection.base.arrays import FloatArray
from selection.numerics.compiling import jit_kernel

# Croston (1972) recommends 0.1 to 0.2 for monthly data. Daily demand needs smaller values.
ALPHAS = np.array([0.02, 0.05, 0.1, 0.2, 0.3])


def smooth_exponentially(values: FloatArray, alphas: FloatArray) -> FloatArray:
    """Return the level (alphas, n + 1) before each of `values` (n,) and after the last."""
    levels = np.empty((len(alphas), len(values) + 1))
    _fill_levels(np.ascontiguousarray(values, dtype=float), alphas, levels)
    return levels


def compute_smoothed_levels(values: FloatArray) -> FloatArray:
    """Return the smoothed level before each of `values` and after the last: (n + 1,).

    The levels of all ALPHAS are averaged by likelihood, as sparse data are too noisy to select one.
    """
    levels = smooth_exponentially(values, ALPHAS)
    squared_errors = ((values - levels[:, :-1]) ** 2).sum(axis=1)
    if not squared_errors.min() > 0:
        return levels[0]
    weights = (squared_errors / squared_errors.min()) ** (-len(values) / 2)
    return weights @ levels / weights.sum()


@jit_kernel
def _fill_levels(values: FloatArray, alphas: FloatArray, levels: FloatArray) -> None:
    """Fill `levels` (alphas, n + 1) in place.

    While 1 / (t + 1) exceeds alpha, the level is the running mean, so the initial value has no
    extra weight.
    """
    for row in range(len(alphas)):
        levels[row, 0] = values[0]
        for t in range(len(values)):
            alpha = max(alphas[row], 1 / (t + 1))
            levels[row, t + 1] = levels[row, t] + alpha * (values[t] - levels[row, t])
