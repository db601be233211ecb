"""Calibrate the variance of a forecast, and the scale that it is normal on, by its backtest errors.

"Deviation" means standard deviation. The constants are tuned on M3 and Tourism, for the lowest
interval score at the nominal coverage.
"""

import math
from dataclasses import replace

import numpy as np

from selection.base.arrays import FloatArray
from selection.calibration.backtest_errors import (
    BacktestErrors,
    shrink_to_prior,
    winsorize_squared_errors,
)
from selection.features.transforms import IDENTITY, Transform
from selection.models.prediction import Prediction
from selection.preprocessing.sparsity import get_values_since_launch

# A model's deviation ignores the error in its estimated parameters. With n observations, it is
# multiplied by 1 + min(ESTIMATION_PENALTY / n, 0.5).
ESTIMATION_PENALTY = 5
SQUARE_ROOT = Transform(0.5)
SKEWED_TRANSFORMS = (SQUARE_ROOT, Transform(0.0))  # The second is the log.
MIN_LOG_LIKELIHOOD_GAIN = 20.0  # Over the original scale, for a skewed transform to be selected.
MAX_SKEWED_DEVIATION_RATIO = 1.5  # Relative to the deviation without the transform.
# The limits of `_scale_variance_with_level`, which reduced the interval score by 2%.
MAX_LEVEL_RATIO = 2.0
MIN_DEVIATION_FACTOR = 0.92


def calibrate_normal(
    prediction: Prediction, backtest: BacktestErrors, history: FloatArray, lead_count: int
) -> Prediction:
    """Return `prediction` as a normal distribution whose deviation matches `backtest`.

    `history` holds the training values. A positive forecast without a transform may get a square
    root or log transform, which skews its intervals. Only the first `lead_count` leads set the
    scale, so that a longer forecast leaves their intervals as they are.
    """
    inflation = 1 + min(ESTIMATION_PENALTY / np.count_nonzero(~np.isnan(history)), 0.5)
    deviation = None if prediction.deviation is None else inflation * prediction.deviation
    normal = Prediction(prediction.center, deviation, prediction.transform)
    rescaled = _rescale_deviation(normal, backtest, lead_count).cap_log_deviation()
    if normal.transform != IDENTITY or min(np.nanmin(history), normal.center.min()) <= 0:
        return rescaled
    skewed = _rescale_deviation(
        _select_transform(normal, backtest, lead_count), backtest, lead_count
    )
    # After a level shift, large relative errors at the old level would overstate the variance.
    skewed_scale, scale = (
        part.original_scale_deviation[:lead_count].mean() for part in (skewed, rescaled)
    )
    if skewed_scale <= MAX_SKEWED_DEVIATION_RATIO * scale and skewed.transform != IDENTITY:
        return skewed
    return _scale_variance_with_level(rescaled, backtest, history, lead_count)


def estimate_dispersion(backtest: BacktestErrors, history: FloatArray) -> float:
    """Return the variance-to-mean ratio of a sparse series.

    The ratio of the squared errors of `backtest` to its level is shrunk towards the ratio of
    `history` since its launch.
    """
    values = get_values_since_launch(history)
    if not values.any():
        return 0.0
    prior, is_observed = values.var() / values.mean(), ~np.isnan(backtest.actuals)
    forecasts, actuals = backtest.forecasts[is_observed], backtest.actuals[is_observed]
    total_demand = (forecasts.clip(0).sum() + actuals.sum()) / 2
    if not total_demand > 0:
        return float(prior)
    empirical = (backtest.compute_errors(IDENTITY)[is_observed] ** 2).sum() / total_demand
    return shrink_to_prior(empirical, prior, backtest.origin_count)


def _scale_variance_with_level(
    normal: Prediction, backtest: BacktestErrors, history: FloatArray, lead_count: int
) -> Prediction:
    """Return `normal` with a variance proportional to its level, on the square root scale.

    This is the default for a positive series whose backtest selects no transform. The variance is
    multiplied by the forecast's mean over that of the last half of `history`, where the folds lie.
    """
    assert normal.deviation is not None
    recent_values = history[len(history) // 2 :]
    if np.isnan(recent_values).all():
        return normal
    level_ratio = normal.center[:lead_count].mean() / np.nanmean(recent_values)
    level_ratio = np.clip(level_ratio, 1 / MAX_LEVEL_RATIO, MAX_LEVEL_RATIO)
    # Student's t with v degrees of freedom has unit variance at a squared scale of 1 - 2 / v.
    t_correction = max(1 - 2 / backtest.degrees_of_freedom, MIN_DEVIATION_FACTOR**2)
    deviation = normal.deviation * np.sqrt(level_ratio * t_correction)
    if (2 * deviation > normal.center).any():  # The transform would inflate the upper quantiles.
        return replace(normal, deviation=deviation)
    return Prediction(
        SQUARE_ROOT.apply(normal.center), deviation / np.sqrt(normal.center), SQUARE_ROOT
    )


def _rescale_deviation(normal: Prediction, backtest: BacktestErrors, lead_count: int) -> Prediction:
    """Return `normal` with its deviation multiplied by sqrt(r).

    r is the winsorized mean of (error / deviation at that lead)^2 over `backtest`, shrunk towards
    1. If `normal` has no deviation, it is estimated from the errors alone.
    """
    deviation = normal.deviation
    if deviation is None or not (deviation > 0).any():
        deviation = _estimate_deviation(backtest, normal.transform, len(normal.center))
        return replace(normal, deviation=deviation)
    errors = backtest.compute_errors(normal.transform)
    expected = _smooth_deviation(deviation, lead_count)[backtest.gap :][: errors.shape[1]]
    standardized = errors[:, : len(expected)] / expected
    if len(standardized := standardized[~np.isnan(standardized)]):
        variance_ratio = winsorize_squared_errors(standardized**2).mean()
        deviation = deviation * shrink_to_prior(variance_ratio, 1, backtest.origin_count) ** 0.5
    return replace(normal, deviation=deviation)


def _smooth_deviation(deviation: FloatArray, lead_count: int) -> FloatArray:
    """Return the component of `deviation` (horizon,) that depends on the lead alone.

    Only that component applies to the backtest too. The rest is due to the season and the
    regressors at the forecast steps. It is fitted to the first `lead_count` leads.
    """
    first = deviation[:lead_count]
    if first[0] > 0 and (np.diff(first) >= 0).all():
        return np.maximum.accumulate(deviation)
    return _fit_deviation_by_lead(np.arange(1.0, len(first) + 1), first**2, len(deviation))


def _select_transform(normal: Prediction, backtest: BacktestErrors, lead_count: int) -> Prediction:
    """Return `normal` on the scale that maximizes the likelihood of the errors of `backtest`.

    The profile log-likelihood of the power L, relative to no transform (Box and Cox 1964), is

        N * ((L - 1) * mean(log(actuals)) - log(SSE_L / SSE_1) / 2)

    SSE_L is the sum of squared errors after the transform. N is the effective sample size: the
    origin count times the square root of the test length.
    """
    is_observed = ~np.isnan(backtest.actuals)
    original_errors = backtest.compute_errors(IDENTITY)[is_observed]
    if not (backtest.forecasts > 0).all() or not original_errors.any():
        return normal
    mean_log_actual = np.log(backtest.actuals[is_observed]).mean()
    sample_size = backtest.origin_count * math.sqrt(backtest.forecasts.shape[1])

    def compute_gain(transform: Transform) -> float:
        errors = backtest.compute_errors(transform)[is_observed]
        log_jacobian = ((transform.power or 0.0) - 1) * mean_log_actual
        # The transformed errors can round to zero.
        sse_ratio = max((errors**2).sum() / (original_errors**2).sum(), 1e-300)
        return float(sample_size * (log_jacobian - np.log(sse_ratio) / 2))

    transform = max(SKEWED_TRANSFORMS, key=compute_gain)
    if not compute_gain(transform) > MIN_LOG_LIKELIHOOD_GAIN:
        return normal
    if normal.deviation is None:
        return Prediction(transform.apply(normal.center), None, transform)
    # The delta method. The transform accounts for the level, so only the growth by lead is kept.
    deviation = normal.deviation * normal.center ** ((transform.power or 0.0) - 1)
    return Prediction(
        transform.apply(normal.center), _smooth_deviation(deviation, lead_count), transform
    )


def _estimate_deviation(backtest: BacktestErrors, transform: Transform, horizon: int) -> FloatArray:
    """Return the deviation (horizon,) on the scale of `transform`, from `backtest` alone."""
    squared_errors = backtest.compute_errors(transform) ** 2
    is_observed = ~np.isnan(squared_errors)
    if not is_observed.any():
        return np.zeros(horizon)
    leads = np.nonzero(is_observed)[1].astype(float) + backtest.gap + 1
    winsorized = winsorize_squared_errors(squared_errors[is_observed])
    return _fit_deviation_by_lead(leads, winsorized, horizon)


def _fit_deviation_by_lead(leads: FloatArray, variances: FloatArray, horizon: int) -> FloatArray:
    """Fit variance = a + b * lead by least squares, and return its root at leads 1 to `horizon`.

    The slope b is clipped between 0 and that of a random walk, which has a = 0. With a single
    distinct lead, it is that of a random walk.
    """
    slope = random_walk_slope = float(variances.mean() / leads.mean())
    if leads.var() > 0:
        fitted_slope = float((leads - leads.mean()) @ variances / (len(leads) * leads.var()))
        slope = min(max(fitted_slope, 0.0), random_walk_slope)
    return np.sqrt((variances.mean() + slope * (np.arange(1, horizon + 1) - leads.mean())).clip(0))
