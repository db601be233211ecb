"""The distribution of the trees' errors: a model of their size, times standardized quantiles."""

from dataclasses import dataclass

import numpy as np

from selection.base.arrays import FloatArray
from selection.features.lags import Examples
from selection.models.boosting.trees import Trees
from selection.models.prediction import PROBABILITIES, resample_quantiles
from selection.models.protocol import Weights

SIZE_TREE_COUNT = 30
# A leaf spans at least this many distinct times, or else the sizes would be fitted to noise.
MIN_LEAF_TIMES = 30
# Absolute errors are clipped to these multiples of their mean: the gamma loss needs positive
# values, and one outlier must not decide a leaf.
SIZE_LIMITS = (0.01, 10.0)
MIN_TAIL_COUNT = 3  # A quantile with fewer independent errors beyond it is extrapolated.
RANDOM_WALK_GROWTH = 0.5


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """Predicts the quantiles of (actual - forecast) / scale from the features of an example."""

    size_trees: Trees
    standard_quantiles: FloatArray  # (PROBABILITIES,), of error / size
    max_lead: int  # in the training examples
    growth: float  # Beyond `max_lead`, sizes grow as lead ** growth.

    @classmethod
    def from_errors(cls, examples: Examples, outputs: FloatArray, series_count: int) -> ErrorModel:
        """Fit the model to the out-of-sample `outputs` for `examples` of `series_count` series."""
        errors = examples.targets - outputs
        sizes = np.abs(errors).clip(*np.multiply(SIZE_LIMITS, np.abs(errors).mean() or 1e-6))
        # The series of a panel share their shocks, so each further one adds less information.
        sample_size = min(len(np.unique(examples.times)) * series_count**0.5, len(errors))
        features = np.column_stack([examples.features, outputs])
        size_trees = Trees.from_training(
            features,
            sizes,
            SIZE_TREE_COUNT,
            objective="gamma",
            num_leaves=6,
            extra_trees=True,
            min_data_in_leaf=round(MIN_LEAF_TIMES * len(errors) / sample_size),
        )
        tail_counts = np.minimum(PROBABILITIES, 1 - PROBABILITIES) * max(sample_size, 31)
        levels = PROBABILITIES[tail_counts >= MIN_TAIL_COUNT]
        empirical = np.quantile(errors / size_trees.predict(features), levels)
        quantiles = resample_quantiles(levels.tolist(), empirical[:, None])[:, 0]
        return cls(size_trees, quantiles, int(examples.leads.max()), _fit_growth(examples, sizes))

    @classmethod
    def from_arrays(cls, arrays: Weights) -> ErrorModel:
        """Return the model that `to_arrays` saved."""
        return cls(
            Trees.from_array(arrays["size_trees"]),
            arrays["standard_quantiles"],
            arrays["max_lead"].item(),
            arrays["growth"].item(),
        )

    def to_arrays(self) -> Weights:
        """Return the arrays that `from_arrays` takes."""
        return {
            "size_trees": self.size_trees.to_array(),
            "standard_quantiles": self.standard_quantiles,
            "max_lead": np.array([self.max_lead]),
            "growth": np.array([self.growth]),
        }

    def predict(self, examples: Examples, outputs: FloatArray) -> FloatArray:
        """Return the quantiles (PROBABILITIES, rows) of the targets around the trees' `outputs`."""
        sizes = self.size_trees.predict(np.column_stack([examples.features, outputs]))
        sizes *= np.maximum(examples.leads / self.max_lead, 1) ** self.growth
        return outputs + self.standard_quantiles[:, None] * sizes


def _fit_growth(examples: Examples, sizes: FloatArray) -> float:
    """Return the power of the lead at which `sizes` grow, from 0 up to that of a random walk."""
    is_far = examples.leads > examples.leads.mean()
    if not is_far.any():
        return RANDOM_WALK_GROWTH
    size_change, lead_change = (
        np.log(values[is_far].mean() / values[~is_far].mean()) for values in (sizes, examples.leads)
    )
    return float(np.clip(size_change / lead_change, 0, RANDOM_WALK_GROWTH))
