"""Export a fitted order to statsmodels."""

from typing import Any

import numpy as np
import pandas as pd

from selection.base.arrays import FloatArray
from selection.base.side_effects import import_without_side_effects
from selection.models.arima.grid_fit import GridFitResult


def export_to_statsmodels(
    grid_fit: GridFitResult, row: int, coefficients: FloatArray, covariance: FloatArray
) -> Any:
    """Return the `SARIMAXResults` of `row` at `coefficients`, which exclude the variance."""
    structure, window = grid_fit.structure, grid_fit.window
    (p, q, P, Q), has_constant = grid_fit.get_order_choice(row)
    y = structure.transform.apply(window.y)
    regressors = structure.build_regressors(window, False)[: len(y)]
    names = structure.get_regressor_names(window, False)
    model = import_without_side_effects("statsmodels.tsa.statespace.sarimax").SARIMAX(
        pd.Series(y, window.times[: len(y)]),
        pd.DataFrame(regressors, window.times[: len(y)], names) if names else None,
        (p, structure.d, q),
        (P, structure.D, Q, structure.m if structure.m > 1 else 0),
        trend="c" if has_constant else "n",
        concentrate_scale=True,
        initial_variance=1e9,
    )
    # Keeping every step's state covariance would take gigabytes for a long season.
    low_memory = len(y) * model.k_states**2 > 2e7
    with np.errstate(all="ignore"):
        if has_constant:
            coefficients, covariance = _convert_to_intercept(
                grid_fit, row, coefficients, covariance
            )
        covariance_options = {
            "custom_cov_type": "observed",
            "custom_cov_params": covariance.copy(),
            "custom_description": "Covariance matrix from Sweepcast's observed information.",
        }
        return model.filter(
            coefficients, low_memory=low_memory, cov_type="custom", cov_kwds=covariance_options
        )


def _convert_to_intercept(
    grid_fit: GridFitResult, row: int, coefficients: FloatArray, covariance: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return `coefficients` and `covariance` with statsmodels' intercept in place of the constant.

    The intercept is the mean of the differenced series times phi(1) Phi(1). Its covariances follow
    from the delta method.
    """
    (p, q, P, Q), _ = grid_fit.get_order_choice(row)
    slope_count = len(coefficients) - (p + q + P + Q)
    nonseasonal = slice(slope_count, slope_count + p)
    seasonal = slice(slope_count + p + q, slope_count + p + q + P)
    phi = 1 - coefficients[nonseasonal].sum()
    seasonal_phi = 1 - coefficients[seasonal].sum()
    drift_steps = grid_fit.structure.m if grid_fit.structure.D else 1
    mean, jacobian = coefficients[0] * drift_steps, np.eye(len(coefficients))
    jacobian[0, 0] = drift_steps * phi * seasonal_phi
    jacobian[0, nonseasonal], jacobian[0, seasonal] = -mean * seasonal_phi, -mean * phi
    intercept = mean * phi * seasonal_phi
    return np.append(intercept, coefficients[1:]), jacobian @ covariance @ jacobian.T
