"""The part of preprocessing that removes no effects, for models that learn them themselves."""

import math
from dataclasses import replace

import numpy as np

from selection.base.arrays import BoolArray, FloatArray
from selection.features.calendar import get_step_days
from selection.features.dates import build_holiday_features
from selection.features.transforms import IDENTITY, Transform
from selection.features.window import Window
from selection.preprocessing.launch import compute_launch_length, compute_transient_length
from selection.preprocessing.level_shifts import detect_level_shifts
from selection.preprocessing.outliers import detect_extreme_values, detect_outliers
from selection.preprocessing.stepwise import compute_ols_residuals
from selection.preprocessing.timeline import get_year_length
from selection.preprocessing.windows import preprocess_window
from selection.preprocessing.zero_runs import (
    find_seasonal_closures,
    is_explained_by_regressor,
    mask_ended_outage,
)

# Outliers in this many latest days are masked, as a model would carry them forward. Older ones are
# kept, since they may recur with the year.
RECENT_DAYS = 56


def mask_anomalies(window: Window) -> BoolArray:
    """Return the mask (n,) of the launch, yearly closures, outage and outliers of `window`.

    The outliers are the extreme values and the recent ones that are not on a holiday. Whatever a
    known regressor explains is not masked.
    """
    return window.memoize_history("anomalies", lambda: _find_anomalies(window))


def clean_window(window: Window) -> Window:
    """Return `window` with gaps for `mask_anomalies`, at its latest level.

    Level shifts are kept if a known regressor explains them. So are those of sub-daily data,
    which a model with recent lags follows within hours.
    """
    y = window.memoize_history("cleaned", lambda: _clean_values(window))
    return window.memoize("cleaned", lambda: replace(window, y=y))


def _clean_values(window: Window) -> FloatArray:
    y = np.where(mask_anomalies(window), np.nan, window.y)
    if not window.preprocess or np.isnan(y).all() or _is_sub_daily(window):
        return y
    if not window.known_names:
        return detect_level_shifts(y, window, None).remove_offsets(y)
    # The regression of `preprocess_window` is slow, so it runs only to confirm a shift.
    if not detect_level_shifts(_remove_linear_effects(y, window), window, None).effects:
        return y
    shifted = preprocess_window(window).level_shifts.remove_offsets(y)
    # The shifts were estimated without closures, whose zeros must stay zeros.
    return shifted if np.nanmin(y) < 0 else np.where(y == 0, 0.0, shifted.clip(0))


def _remove_linear_effects(y: FloatArray, window: Window) -> FloatArray:
    """Return `y` without the known regressors' effects, by least squares on first differences.

    The effects are multiplicative if `y` is positive. The last observation keeps its value.
    """
    transform = Transform(0.0) if np.nanmin(y) > 0 else IDENTITY
    values, is_observed = transform.apply(y), ~np.isnan(y)
    observed, known = values[is_observed], window.known[: len(y)][is_observed]
    changes = compute_ols_residuals(np.diff(observed), np.diff(known.T))
    levels = np.cumulative_sum(changes, include_initial=True)
    adjusted = np.full(len(y), np.nan)
    adjusted[is_observed] = observed[-1] + levels - levels[-1]
    return transform.invert(adjusted)


def _is_sub_daily(window: Window) -> bool:
    return 0 < get_step_days(window.grid) < 1


def _find_anomalies(window: Window) -> BoolArray:
    y, m, step_days = window.y.copy(), window.season_length, get_step_days(window.grid)
    if not window.preprocess or np.isnan(y).all():
        return np.zeros(len(y), bool)

    def mask_unexplained_steps(mask: BoolArray) -> None:
        if mask.any() and not is_explained_by_regressor(window, np.flatnonzero(mask)):
            y[mask] = np.nan

    year_length = get_year_length(window.grid)
    launch_length = compute_launch_length(y, m)
    # An initial ramp misleads only near its anniversary, and a shorter series needs those weeks.
    if not launch_length and year_length and 2 * len(y) > year_length:
        launch_length = compute_transient_length(y, step_days)
    y[:launch_length] = np.nan
    mask_unexplained_steps(find_seasonal_closures(window.y, step_days, len(y)))
    mask_unexplained_steps(mask_ended_outage(window.y, m))
    mask_unexplained_steps(detect_extreme_values(y, {*window.seasons, year_length or 0} - {0}))
    if not (window.known_names or _is_sub_daily(window)):
        recent_count = math.ceil(RECENT_DAYS / step_days) if step_days else 1
        is_outlier = detect_outliers(y[-3 * RECENT_DAYS :], window.seasons, year_length)
        for day_counts in build_holiday_features(window).values():
            is_outlier &= day_counts[: len(y)][-len(is_outlier) :] == 0
        y[-recent_count:][is_outlier[-recent_count:]] = np.nan
    return np.isnan(y) & ~np.isnan(window.y)
