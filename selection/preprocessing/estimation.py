"""Estimate a window's effects: the time basis of its season, its closures, then the regression."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from selection.base.arrays import BoolArray, FloatArray
from selection.features.calendar import get_step_days
from selection.features.window import Window
from selection.preprocessing.decomposition import (
    Scale,
    compute_seasonal_profile,
    get_candidate_scales,
    select_main_period,
    subtract_running_median,
)
from selection.preprocessing.effects import Effects, FeatureContext
from selection.preprocessing.features import (
    Feature,
    build_complement_terms,
    build_holiday_indicators,
    build_lagged_terms,
    build_regressor_terms,
    is_screened,
)
from selection.preprocessing.period_lengths import compute_length_factors, needs_length_adjustment
from selection.preprocessing.regression import EffectsRegression
from selection.preprocessing.sparsity import is_erratic
from selection.preprocessing.timeline import Timeline, get_calendar_step_days
from selection.preprocessing.zero_runs import (
    find_closed_phases,
    has_yearly_closure,
    is_closing_flag,
)

MIN_OBSERVATION_COUNT = 8
# Effects are estimated on the most recent steps. The limit in days is for weekly or finer data.
MAX_HISTORY_STEPS, MAX_HISTORY_DAYS = 10_000, 3653
# The defaults, local time and multiplicative effects, are replaced by UTC and additive effects only
# if the alternative's mean absolute error is under this fraction of theirs.
MAX_ALTERNATIVE_ERROR_RATIO = 0.99
# Erratic demand keeps additive effects if its base level is under this fraction of its mean.
MIN_BASE_FRACTION = 0.2


def estimate_effects(window: Window) -> Effects:
    """Return the effects estimated from the history of `window`, which are cached on it."""
    return window.memoize_history("effects", lambda: _estimate_effects(window))


def _estimate_effects(window: Window) -> Effects:
    if needs_length_adjustment(window):
        y = window.y / compute_length_factors(window)[: len(window.y)]
        effects = _estimate_effects(replace(window, y=y, period_lengths=None))
        return replace(effects, is_length_adjusted=True)
    step_days, history_length = get_calendar_step_days(window.grid), MAX_HISTORY_STEPS
    is_weekly_or_finer = step_days is not None and step_days <= 7
    if step_days and is_weekly_or_finer:
        history_length = min(int(MAX_HISTORY_DAYS / step_days), history_length)
    if np.count_nonzero(~np.isnan(window.y[-history_length:])) < MIN_OBSERVATION_COUNT:
        return Effects()
    window = window.get_recent(history_length).extend_horizon(window.known[:0])
    features: list[Feature] = [*build_regressor_terms(window)]
    timeline = None
    if step_days and (is_weekly_or_finer or window.holidays):
        timeline = Timeline.from_window(window, step_days)
        features += build_holiday_indicators(timeline)
    context = FeatureContext(window, timeline)
    m = _select_period(context)
    context = _select_time_basis(context, m)
    closures = _estimate_closures(context, m, features)
    y = np.where(closures.mask_open_steps(context), window.y, np.nan)
    if np.count_nonzero(~np.isnan(y)) < MIN_OBSERVATION_COUNT:
        return Effects()
    features += build_lagged_terms(window)
    fit = _fit_erratic_demand if is_erratic(y, m) else _fit_on_best_scale
    return replace(
        fit(context, y, m, features),
        closures=closures.closures,
        closed_phases=closures.closed_phases,
        step_days=step_days,
    )


def _estimate_closures(context: FeatureContext, m: int, features: Sequence[Feature]) -> Effects:
    """Return the closed phases of period `m`, the closing `features` and any yearly closure."""
    window = context.window
    if np.nanmin(window.y) != 0:
        return Effects()
    closures = Effects(closed_phases=find_closed_phases(window.y, context.compute_phases(m), m))
    is_used = closures.mask_open_steps(context) & ~np.isnan(window.y)
    return replace(
        closures,
        closures=tuple(
            feature
            for feature in [*features, *build_complement_terms(window)]
            if _is_closure(context, feature, is_used)
        ),
        has_yearly_closure=has_yearly_closure(window.y, get_step_days(window.grid)),
    )


def _is_closure(context: FeatureContext, feature: Feature, is_used: BoolArray) -> bool:
    """Return whether `feature` is binary, and a closing flag on the steps of `is_used`."""
    if feature.is_rest_day_interaction:
        return False
    y, values = context.window.y[is_used], context.sum_features({feature: 1.0})[is_used]
    is_set = values > 0
    return is_closing_flag(y, is_set) and bool(np.ptp(values[is_set]) == 0 == values.min())


def _fit_on_best_scale(
    context: FeatureContext, y: FloatArray, m: int, features: Sequence[Feature]
) -> Effects:
    """Select effects in logs if `y` allows, and refit them additively if that fits better."""
    first_scale, *other_scales = get_candidate_scales(y)
    regression = EffectsRegression(context, y, first_scale, m)
    effects = regression.fit(features, should_screen=True)
    if not effects or not other_scales:
        return effects
    additive_regression = EffectsRegression(context, y, other_scales[0], m, regression.cycle_length)
    additive = additive_regression.fit(list(effects.coefficients))
    # Small counts have outliers in logs, so a screened feature must be significant on both scales.
    confirmed = {
        feature: coefficient
        for feature, coefficient in effects.coefficients.items()
        if feature in additive.coefficients or not is_screened(feature)
    }
    effects = replace(effects, coefficients=confirmed)
    stays_positive = np.nanmin(y) == 0 or np.nanmin(y - additive.compute_total(context)) > 0
    rounding_error = 1e-9 * np.nanmean(y)
    additive_mae = additive_regression.compute_mae(additive) + rounding_error
    is_better = additive_mae < MAX_ALTERNATIVE_ERROR_RATIO * regression.compute_mae(effects)
    return additive if stays_positive and is_better else effects


def _fit_erratic_demand(
    context: FeatureContext, y: FloatArray, m: int, features: Sequence[Feature]
) -> Effects:
    """Fit effects in the units of `y`, since the log of a series with many zeros hides its mean."""
    regression = EffectsRegression(context, y, Scale(), m, is_erratic=True)
    effects = regression.fit(features, should_screen=True)
    base_level = float(np.nanmean(y - effects.compute_total(context)))
    has_base = base_level > MIN_BASE_FRACTION * np.nanmean(y)
    return replace(effects, base_level=base_level) if has_base else effects


def _select_period(context: FeatureContext) -> int:
    """Return the regression's seasonal period, or 1.

    The yearly season of weekly or finer data is left to the date indicators and the level.
    """
    m = select_main_period(context.window.seasons, len(context.window.y))
    step_days = context.timeline.step_days if context.timeline else np.inf
    return 1 if step_days <= 7 and m * step_days > 360 else m


def _select_time_basis(context: FeatureContext, m: int) -> FeatureContext:
    """Return `context` with a season that follows local time, unless UTC fits better."""
    timeline, y = context.timeline, context.window.y
    if timeline is None or timeline.step_days >= 1 or m == 1 or not _has_offset_change(context):
        return context
    local_context = replace(context, utc_offset=float(timeline.utc_offsets[-1]))

    def compute_mae(candidate: FeatureContext) -> float:
        phases = candidate.compute_phases(m)
        adjusted = y - compute_seasonal_profile(y, phases, m)[phases]
        return float(np.nanmean(np.abs(subtract_running_median(adjusted, m))))

    is_utc_better = compute_mae(context) < MAX_ALTERNATIVE_ERROR_RATIO * compute_mae(local_context)
    return context if is_utc_better else local_context


def _has_offset_change(context: FeatureContext) -> bool:
    """Return whether the UTC offset changes in the window or in the year after it."""
    last_time = context.window.times[-1]
    if last_time.tzinfo is None or context.timeline is None:
        return False
    offsets = {(last_time + np.timedelta64(days, "D")).utcoffset() for days in range(0, 366, 28)}
    return len(offsets) > 1 or bool(np.ptp(context.timeline.utc_offsets))
