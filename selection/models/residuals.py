"""Convert a fitted model's one-step errors to forecasts in the data's units."""

import numpy as np

from selection.base.arrays import FloatArray
from selection.features.transforms import IDENTITY
from selection.models.protocol import FittedModel


def get_unscaled_residuals(fit: FittedModel) -> FloatArray:
    """Return the one-step errors of `fit`, on the scale of its transform.

    They differ from `fit.residuals` only for ARIMA, which rescales those to a constant variance.
    """
    errors: FloatArray | None = getattr(fit, "_unscaled_residuals", None)
    return fit.residuals if errors is None else errors


def compute_one_step_forecasts(fit: FittedModel, y: FloatArray) -> FloatArray:
    """Return the one-step forecasts (n,) of `y` by `fit`, with NaN where it has no residual."""
    return subtract_residuals(fit, y, get_unscaled_residuals(fit))


def subtract_residuals(fit: FittedModel, y: FloatArray, residuals: FloatArray) -> FloatArray:
    """Return `y` minus its last steps' `residuals`, which are on the scale of `fit.transform`."""
    residuals = np.append(np.full(len(y) - len(residuals), np.nan), residuals)
    if fit.transform == IDENTITY:
        return y - residuals
    return fit.transform.invert(fit.transform.apply(np.where(y > 0, y, np.nan)) - residuals)
