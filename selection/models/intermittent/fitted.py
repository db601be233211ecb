"""The fitted model that all intermittent-demand methods share."""

from dataclasses import dataclass

import numpy as np

from selection.base.arrays import FloatArray
from selection.base.errors import FitError
from selection.features.transforms import IDENTITY
from selection.models.prediction import Prediction
from selection.preprocessing.sparsity import get_values_since_launch


@dataclass(frozen=True, eq=False)
class DemandFit:
    """A constant forecast of the mean demand per step."""

    _y: FloatArray
    _means: FloatArray  # mean forecast after each observed value since the launch

    transform = IDENTITY

    @property
    def params(self) -> dict[str, float]:
        return {"mean": float(self._means[-1])}

    @property
    def residuals(self) -> FloatArray:
        residuals = np.full(len(self._y), np.nan)
        steps = np.flatnonzero(~np.isnan(self._y))
        steps = steps[len(steps) - len(self._means) + 1 :]
        residuals[steps] = self._y[steps] - self._means[:-1]
        return residuals

    def predict(self, known: FloatArray) -> Prediction:
        return Prediction(np.full(len(known), self._means[-1]))

    def summary(self) -> str:
        return f"A mean demand of {self._means[-1]:.4g} a step."


def get_demand_history(y: FloatArray) -> FloatArray:
    """Return the observed values since the launch. Raises `FitError` if any is negative."""
    if (y < 0).any():
        raise FitError("intermittent-demand methods need values of zero or more")
    return get_values_since_launch(y)
