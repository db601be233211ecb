"""Information criteria. Lower is better."""

from typing import Any

import numpy as np

from selection.base.arrays import FloatArray, IntArray

CRITERIA = {"aic": "AIC", "aicc": "AICc", "bic": "BIC"}

# Akaike weights are exp(-0.5 * difference), which overweights the best model. On M3 and Tourism,
# this lower rate reduced the error of ARIMA averages by 1% and of ETS averages by 2%.
WEIGHT_RATE = 0.15
MAX_MEMBER_COUNT = 24  # Models in one average.


def compute_criterion(name: str, loglik: Any, k: Any, n: int) -> Any:
    """Return the criterion `name` for `k` parameters (variance included) and `n` observations."""
    if name == "bic":
        return k * np.log(n) - 2 * loglik
    correction = 2 * k * (k + 1) / np.maximum(n - k - 1, 1) if name == "aicc" else 0
    return 2 * k - 2 * loglik + correction


def compute_akaike_weights(
    criterion_values: FloatArray, k: IntArray, average: bool
) -> tuple[IntArray, FloatArray]:
    """Return the indices and weights of the models to average, lowest criterion value first.

    Ties go to the lower parameter count `k`. If `average` is False, return only the best model.
    """
    order = np.lexsort((k, criterion_values.round(6)))[:MAX_MEMBER_COUNT]
    if not average or np.isinf(criterion_values[order[0]]):
        return order[:1], np.ones(1)
    weights = np.exp(-WEIGHT_RATE * (criterion_values[order] - criterion_values[order[0]]))
    is_kept = weights > 1e-3
    return order[is_kept], weights[is_kept] / weights[is_kept].sum()
