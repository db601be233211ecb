"""Limit how far a model may extrapolate the slope of a known regressor."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from selection.base.arrays import FloatArray
from selection.features.window import Window
from selection.preprocessing.lags import Lag, detrend_window, select_lags
from selection.preprocessing.stepwise import (
    compute_ols_residuals,
    compute_t_threshold,
    fit_stepwise,
)

UNLIMITED_P_VALUE = 1e-5  # A slope with a smaller one is extrapolated without limit.


def clip_future_regressors(window: Window) -> FloatArray:
    """Return `window.known` with its future values clipped to a leverage of 1.

    The leverage of a value x is (x - mean)² / sum((x[t] - mean)²) over the history. Beyond 1, the
    standard error of its effect is larger than that of the noise, so a chance slope of a price that
    barely varied would dominate the forecast. A column with a clear effect is not clipped, and nor
    is a constant one, which has no slope.
    """
    if not (window.preprocess and window.horizon and window.known_names):
        return window.known
    return window.memoize("clipped known", lambda: _clip_future_regressors(window))


def append_lagged_columns(window: Window, lags: Sequence[Lag]) -> Window:
    """Return `window` with its known columns clipped, and followed by one for each of `lags`."""
    known = clip_future_regressors(window)
    if known is window.known and not lags:
        return window
    return replace(
        window,
        known=np.column_stack([known, *(lag.shift_column(window, known) for lag in lags)]),
        known_names=(*window.known_names, *(lag.name for lag in lags)),
    )


def _clip_future_regressors(window: Window) -> FloatArray:
    n = len(window.y)
    # In Fortran order, the reductions over the steps are many times faster.
    history = np.asfortranarray(window.known[:n].compress(~np.isnan(window.y), axis=0))
    future = window.known[n:]
    if not len(history):
        return window.known
    means, radii = history.mean(axis=0), history.std(axis=0) * np.sqrt(len(history))
    is_clipped = (np.abs(future - means) > radii).any(axis=0) & (np.ptp(history, axis=0) > 0)
    if not is_clipped.any():
        return window.known
    is_clipped[_find_significant_columns(window)] = False
    clipped = np.where(is_clipped, future.clip(means - radii, means + radii), future)
    return np.vstack([window.known[:n], clipped])


def _find_significant_columns(window: Window) -> list[int]:
    """Return the known columns with p < UNLIMITED_P_VALUE at lag 0 or at a selected lag."""
    lags = [lag for lag in select_lags(window) if lag.is_known]
    columns = [*range(len(window.known_names)), *(lag.column for lag in lags)]
    is_observed = ~np.isnan(window.y)
    degrees_of_freedom = int(is_observed.sum()) - len(columns) - 2  # 2 for the level and trend
    if degrees_of_freedom < 1:
        return []
    lagged = [lag.shift_column(window, window.known) for lag in lags]
    target, rows = detrend_window(window, np.array([*window.known.T, *lagged])[:, : len(window.y)])
    noise = np.linalg.norm(compute_ols_residuals(target, rows)) / np.sqrt(degrees_of_freedom)
    noise = max(noise, 1e-9 * np.nanmax(np.abs(window.y)), 1e-300)
    threshold = noise * compute_t_threshold(UNLIMITED_P_VALUE, degrees_of_freedom)
    coefficients, _ = fit_stepwise(
        target, rows, is_observed.astype(float), np.full(len(rows), threshold)
    )
    return [columns[index] for index in np.flatnonzero(coefficients)]
