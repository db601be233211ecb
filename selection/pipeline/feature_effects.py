"""The effects of regressors and holidays on a forecast."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from selection.base.arrays import BoolArray, FloatArray
from selection.ensemble.combination import (
    CombinationFit,
    combine_predictions,
    compute_original_scale_residuals,
)
from selection.features.seasonality import get_max_history
from selection.features.window import Window
from selection.models.prediction import Z_95, Prediction
from selection.models.protocol import FittedModel
from selection.models.refits import predict_finite
from selection.preprocessing import (
    DayEncoding,
    DayIndicator,
    Timeline,
    find_window_outliers,
    get_calendar_step_days,
    preprocess_window,
)
from selection.preprocessing.effects import Effects
from selection.preprocessing.features import has_encoding
from selection.preprocessing.timeline import HOLIDAY_KINDS

RECENT_OCCURRENCE_COUNT = 3  # A holiday's effect is the mean over this many latest occurrences.
MIN_FLAGGED_COUNT = 5  # Residuals needed to estimate the variance at a flag's active steps.


@dataclass(frozen=True, eq=False)
class FeatureEffect:
    """The effect of one known regressor or holiday on one step, in the target's units."""

    name: str
    effect: float
    values: FloatArray  # (n,), the feature over the training window


def build_effects_table(fit: FittedModel, window: Window, horizon: int) -> pd.DataFrame:
    """Return the effect of each known regressor and holiday on one step, with its 95% interval.

    The interval comes from the members of `fit` that have residuals, since the others may shrink
    an effect by more than its standard error. It is extended to contain the effect of `fit`. A
    regressor that is collinear with the season has no interval.
    """
    predictions: dict[tuple[int, bytes], Prediction] = {}

    def predict(model: FittedModel, known: FloatArray) -> Prediction:
        """Return `model.predict(known)`. A member of both combinations predicts only once."""
        if isinstance(model, CombinationFit):
            weights = np.array(list(model.params.values()))
            return combine_predictions(
                [predict(member, known) for member in model.members], weights
            )
        if (key := (id(model), known.tobytes())) not in predictions:
            predictions[key] = predict_finite(model, known)
        return predictions[key]

    holiday_effects = _compute_holiday_effects(window)
    regressor_effects = _compute_regressor_effects(partial(predict, fit), window, horizon)
    feature_effects = [*regressor_effects, *holiday_effects]
    reference, reference_effects = _select_members_with_residuals(fit), feature_effects
    if reference is not fit:
        reference_effects = [
            *_compute_regressor_effects(partial(predict, reference), window, horizon),
            *holiday_effects,
        ]
    effects, centers = (
        np.array([feature_effect.effect for feature_effect in group], dtype=float)
        for group in (feature_effects, reference_effects)
    )
    half_width = Z_95 * _compute_standard_errors(
        feature_effects, _compute_residuals(reference, window), window
    )
    half_width[np.flatnonzero(mask_seasonal_regressors(window))] = np.nan
    return pd.DataFrame(
        {
            "effect": effects,
            "lower_95": np.minimum(centers - half_width, effects),
            "upper_95": np.maximum(centers + half_width, effects),
        },
        pd.Index(
            [feature_effect.name for feature_effect in feature_effects], dtype=object, name="driver"
        ),
    )


def _select_members_with_residuals(fit: FittedModel) -> FittedModel:
    """Return the combination of the members of `fit` that have residuals, or else `fit`."""
    if not isinstance(fit, CombinationFit):
        return fit
    members = {
        name: member
        for name, member in zip(fit.params, fit.members, strict=True)
        if not np.isnan(member.residuals).all()
    }
    if len(members) in (0, len(fit.members)):
        return fit
    total_weight = sum(fit.params[name] for name in members)
    weights = {name: fit.params[name] / total_weight for name in members}
    return replace(fit, members=tuple(members.values()), params=weights)


def _get_recent_regressors(window: Window) -> FloatArray:
    return window.known[~np.isnan(window.y)][-get_max_history(window.seasons) :]


def compute_reference_regressors(window: Window) -> FloatArray:
    """Return the recent median (k,) of each known column, from which its effect is measured."""
    return np.quantile(_get_recent_regressors(window), 0.5, axis=0, method="lower")


def _compute_regressor_effects(
    predict: Callable[[FloatArray], Prediction], window: Window, horizon: int
) -> list[FeatureEffect]:
    """Return each regressor's effect: the mean forecast at a high value minus that at a low value.

    The other regressors stay at their medians. A binary flag goes from 0 to 1. Any other regressor
    goes from its lower to its upper quartile, and its effect is per unit.
    """
    known = _get_recent_regressors(window)
    medians = compute_reference_regressors(window)
    feature_effects = []
    lags = preprocess_window(window).effects.lags
    for column, name in enumerate(window.known_names):
        low, high = np.quantile(known[:, column], [0.25, 0.75], method="nearest")
        if low == high:
            low, high = known[:, column].min(), known[:, column].max()
        scenarios = np.tile(medians, (2, horizon, 1))
        if "=" in name:  # A dummy of a categorical column is compared with the first category.
            prefix = name.partition("=")[0] + "="
            scenarios[..., [other_name.startswith(prefix) for other_name in window.known_names]] = 0
        scenarios[..., column] = [[low], [high]]
        # A lagged effect is complete only after its longest lag.
        first_step = max((lag.step_count for lag in lags if lag.name == name), default=0)
        low_forecast, high_forecast = (
            predict(scenario).expected_value[min(first_step, horizon - 1) :].mean()
            for scenario in scenarios
        )
        effect = (high_forecast - low_forecast) / (high - low) if high > low else np.nan
        feature_effects.append(FeatureEffect(name, effect, window.known[:, column]))
    return feature_effects


def _compute_holiday_effects(window: Window) -> list[FeatureEffect]:
    """Return each holiday's effect, as preprocessing estimates it, over its recent occurrences.

    A holiday that always falls in the same seasonal phase, as in monthly data, is part of the
    season and is omitted.
    """
    step_days = get_calendar_step_days(window.grid)
    if not window.holidays or step_days is None:
        return []
    preprocessed = preprocess_window(window)
    timeline = Timeline.from_window(window, step_days)
    effects, values = preprocessed.effects, preprocessed.adjusted_values
    non_holiday_adjustment = drop_holiday_effects(effects).compute_adjustment(window)
    change = preprocessed.adjustment.restore(values) - non_holiday_adjustment.restore(values)
    feature_effects = []
    for name in timeline.holiday_names:
        is_active = mask_holiday_steps(name, effects, timeline) & ~np.isnan(change)
        starts = np.flatnonzero(is_active & ~np.append(False, is_active[:-1]))
        if len(starts) and not is_in_fixed_phase(is_active, window.season_length):
            recent = slice(starts[-RECENT_OCCURRENCE_COUNT:][0], None)
            effect = change[recent][is_active[recent]].mean()
            feature_effects.append(FeatureEffect(name, effect, is_active.astype(float)))
    return feature_effects


def drop_holiday_effects(effects: Effects) -> Effects:
    """Return `effects` without the coefficients and closures of holidays."""
    return replace(
        effects,
        coefficients={
            feature: coefficient
            for feature, coefficient in effects.coefficients.items()
            if not has_encoding(feature, *HOLIDAY_KINDS)
        },
        closures=tuple(
            feature for feature in effects.closures if not has_encoding(feature, *HOLIDAY_KINDS)
        ),
    )


def is_in_fixed_phase(values: BoolArray | FloatArray, m: int) -> bool:
    """Return whether `values` repeat with the period `m`, for over two cycles."""
    return m > 1 and len(values) > 2 * m and np.array_equal(values[m:], values[:-m])


def mask_seasonal_regressors(window: Window) -> BoolArray:
    """Return which known columns (k,) repeat with the season, and so are collinear with it."""
    columns = window.known[: len(window.y)].T
    return np.array(
        [
            np.ptp(column) > 0 and is_in_fixed_phase(column, window.season_length)
            for column in columns
        ],
        dtype=bool,
    )


def mask_holiday_steps(name: str, effects: Effects, timeline: Timeline) -> BoolArray:
    """Return the steps that contain the holiday `name`.

    In weekly data they are those of its largest term instead, such as the week before Christmas.
    """
    days = timeline.encode_days(DayEncoding("holiday", name)) == 0
    sizes = {
        feature: abs(coefficient)
        for feature, coefficient in effects.coefficients.items()
        if isinstance(feature, DayIndicator) and feature.encoding.holiday == name
    }
    if sizes and timeline.step_days == 7:
        days = max(sizes, key=sizes.__getitem__).mask_days(timeline)
    return timeline.sum_by_step(days.astype(float)) > 0


def _compute_residuals(fit: FittedModel, window: Window) -> FloatArray:
    """Return the residuals of `fit`, (n,), on the original scale and NaN at outliers."""
    residuals = compute_original_scale_residuals(fit, window.y)
    residuals[find_window_outliers(window).indices] = np.nan
    return residuals


def _compute_standard_errors(
    feature_effects: list[FeatureEffect], residuals: FloatArray, window: Window
) -> FloatArray:
    """Return the OLS standard error of each of `feature_effects`, given the model's `residuals`.

    Each feature is first prewhitened with its lag-1 autocorrelation, because one-step residuals
    respond only to its innovations. The residual variance is the larger of the overall one and that
    of the steps at which the feature is above its minimum.
    """
    recent = slice(-get_max_history(window.seasons), None)
    residuals = residuals[recent]
    if not feature_effects or np.isnan(residuals).all():
        return np.full(len(feature_effects), np.nan)
    values = np.column_stack([feature_effect.values[recent] for feature_effect in feature_effects])
    centered = values - values.mean(axis=0)
    norms = np.linalg.norm(centered, axis=0)
    centered /= np.where(norms > 0, norms, np.inf)
    autocorrelations = (centered[1:] * centered[:-1]).sum(axis=0).clip(0)
    innovations = (centered[1:] - autocorrelations * centered[:-1])[~np.isnan(window.y[recent][1:])]
    variance_factors = np.diag(
        np.linalg.inv(innovations.T @ innovations + 1e-9 * np.eye(len(feature_effects)))
    )
    residual_variances = np.full(len(feature_effects), np.nanmean(residuals**2))
    for index, column in enumerate(values.T):
        flagged_residuals = residuals[(column > column.min()) & ~np.isnan(residuals)]
        if len(flagged_residuals) >= MIN_FLAGGED_COUNT:
            residual_variances[index] = max(
                residual_variances[index], np.mean(flagged_residuals**2)
            )
    return np.sqrt(residual_variances * variance_factors) / np.where(norms > 0, norms, np.nan)
