"""The weighted average of several fitted models of one family."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from selection.base.arrays import FloatArray
from selection.features.transforms import Transform
from selection.models.prediction import Prediction
from selection.models.residuals import get_unscaled_residuals


@dataclass(frozen=True, eq=False)
class MixtureFit:
    """A mixture of normal forecasts, with fixed weights that sum to 1."""

    members: tuple[Any, ...]  # named fitted models that share a transform, largest weight first
    _weights: FloatArray

    @property
    def params(self) -> dict[str, float]:
        return {
            fit.name: float(weight) for fit, weight in zip(self.members, self._weights, strict=True)
        }

    @property
    def transform(self) -> Transform:
        return self.members[0].transform

    @property
    def residuals(self) -> FloatArray:
        return self._weights @ np.array([fit.residuals for fit in self.members])

    @property
    def _unscaled_residuals(self) -> FloatArray:
        return self._weights @ np.array([get_unscaled_residuals(fit) for fit in self.members])

    def predict(self, known: FloatArray) -> Prediction:
        """Return a normal prediction with the mean and variance of the mixture."""
        predictions = [fit.predict(known) for fit in self.members]
        centers = np.array([prediction.center for prediction in predictions])
        center = self._weights @ centers
        variances = (
            np.array([prediction.deviation for prediction in predictions]) ** 2
            + (centers - center) ** 2
        )
        return Prediction(center, np.sqrt(self._weights @ variances), predictions[0].transform)

    def summary(self) -> str:
        return "\n".join(f"{weight:6.1%}  {name}" for name, weight in self.params.items())
