"""A global model of intermittent demand, trained across the items of a panel.

A few demands estimate an item's rate poorly: its running means are too high after frequent demands
and too low after few. A non-negative regression across items learns the weight of each running
mean. Features and targets are divided by the item's mean demand size, so they are unit-free.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from selection.base.arrays import FloatArray
from selection.base.errors import FitError
from selection.base.failures import Failure
from selection.base.side_effects import import_without_side_effects
from selection.features.window import Window
from selection.models.intermittent.fitted import DemandFit, get_demand_history
from selection.models.intermittent.kernel import smooth_exponentially
from selection.models.prediction import Prediction
from selection.models.protocol import Weights
from selection.models.refits import catch_fit_error
from selection.preprocessing.sparsity import MAX_SPARSITY_HISTORY, has_demand, is_sparse

SPANS = np.array([3, 8, 24, 100, np.inf])  # Spans of the running means, in steps.
FEATURE_NAMES = tuple(
    f"{group}_{term}"
    for group in ("demand", "new_item_demand", "demand_rate")
    for term in ("intercept", *(f"mean_{span:g}" for span in SPANS))
)
FEATURE_COUNT = len(FEATURE_NAMES)
NEW_ITEM_HALF_WEIGHT_AGE = 8  # Steps after the first demand at which the new-item weight is 0.5.
FIRST_ORIGIN = 5  # Index of the earliest training origin.
OLDEST_EXAMPLE_WEIGHT = 0.25  # Relative to an item's most recent example.
MAX_DEMAND_RATIO = 20  # Demands are clipped at this multiple of their median.


@dataclass(frozen=True, eq=False)
class GlobalDemandModel:
    """The trained regression of future mean demand on an item's running means."""

    coefficients: FloatArray  # (FEATURE_COUNT,), non-negative

    def predict_windows(self, windows: Sequence[Window]) -> list[Prediction | Failure]:
        return [catch_fit_error(self._predict_window, window) for window in windows]

    def fit(self, window: Window) -> DemandFit:
        features, sizes = _build_features(_get_clipped_demand(window))
        return DemandFit(window.y, features @ self.coefficients * sizes)

    def get_weights(self) -> Weights:
        return {"coefficients": self.coefficients}

    def _predict_window(self, window: Window) -> Prediction:
        return self.fit(window).predict(window.known[len(window.y) :])


def fit_global_demand(horizon: int, training_windows: Sequence[Window]) -> GlobalDemandModel:
    """Fit non-negative least squares to the mean demand of `horizon` steps after each origin."""
    r_factor = np.empty((0, FEATURE_COUNT + 1))  # incremental QR keeps memory constant
    for window in training_windows:
        if is_sparse(window.y) and not isinstance(
            values := catch_fit_error(_get_clipped_demand, window), Failure
        ):
            rows = np.vstack([r_factor, _build_examples(values, horizon)])
            r_factor = np.asarray(np.linalg.qr(rows, mode="r"))
    if len(r_factor) < r_factor.shape[1]:
        raise FitError("the sparse series have too few observations to train on")
    return GlobalDemandModel(
        import_without_side_effects("scipy.optimize").nnls(r_factor[:, :-1], r_factor[:, -1])[0]
    )


def _get_clipped_demand(window: Window) -> FloatArray:
    values = get_demand_history(window.get_recent(MAX_SPARSITY_HISTORY).y)
    demands = values[has_demand(values)]
    return np.minimum(values, MAX_DEMAND_RATIO * np.median(demands)) if len(demands) else values


def _compute_running_means(values: FloatArray) -> FloatArray:
    """Return the exponentially weighted means (n, SPANS) after each of `values`."""
    return smooth_exponentially(values, 1 / SPANS)[:, 1:].T


def _build_features(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the features (n, FEATURE_COUNT) and the mean demand size (n,) after each value.

    The intercept and running means appear twice, the second time weighted toward new items. The
    demand rates are scaled by the geometric mean size, which is robust to one large order.
    """
    is_demand, ones = has_demand(values), np.ones(len(values))
    demand_counts = is_demand.cumsum()
    sizes = values.cumsum() / np.maximum(demand_counts, 1)
    unit = np.where(sizes > 0, sizes, np.inf)[:, None]
    means = np.column_stack([ones, _compute_running_means(values) / unit])
    new_item_weights = NEW_ITEM_HALF_WEIGHT_AGE / (
        NEW_ITEM_HALF_WEIGHT_AGE + (demand_counts > 0).cumsum()[:, None]
    )
    rates = np.column_stack([ones, _compute_running_means(is_demand.astype(float))])
    geometric_sizes = np.exp(
        np.log(np.where(is_demand, values, 1)).cumsum() / np.maximum(demand_counts, 1)
    )
    return np.hstack(
        [means, new_item_weights * means, geometric_sizes[:, None] / unit * rates]
    ), sizes


def _build_examples(values: FloatArray, horizon: int) -> FloatArray:
    """Return one item's weighted training rows: the features, then the target."""
    (features, sizes), n = _build_features(values), len(values)
    origins = np.arange(FIRST_ORIGIN, n - 1)
    origins = origins[has_demand(values).cumsum()[origins] > 0]
    ends, totals = np.minimum(origins + horizon, n - 1), values.cumsum()
    targets = (totals[ends] - totals[origins]) / (ends - origins) / sizes[origins]
    weights = (ends - origins) * OLDEST_EXAMPLE_WEIGHT ** (1 - origins / n)
    return np.column_stack([features[origins], targets]) * np.sqrt(weights)[:, None]
