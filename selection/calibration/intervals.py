"""Convert any model's prediction to a forecast distribution, calibrated by its backtest errors."""

import math
from dataclasses import replace

import numpy as np

from selection.base.arrays import FloatArray
from selection.calibration.backtest_errors import BacktestErrors
from selection.calibration.correlation import compute_model_copula, estimate_lead_copula
from selection.calibration.distribution import (
    DEFAULT_LEVELS,
    QUANTILE_GRID,
    Distribution,
    Forecast,
    get_interval_probabilities,
)
from selection.calibration.paths import build_forecast
from selection.calibration.quantile_functions import (
    compute_demand_quantiles,
    compute_gamma_quantiles,
    compute_t_quantiles,
)
from selection.calibration.variance import calibrate_normal, estimate_dispersion
from selection.features.transforms import IDENTITY
from selection.features.window import Window
from selection.models.prediction import (
    MEDIAN_INDEX,
    NORMAL_SCORES,
    PROBABILITIES,
    Prediction,
    interpolate_quantiles,
)
from selection.preprocessing.bounds import ForecastBounds, compute_forecast_bounds
from selection.preprocessing.sparsity import estimate_max_demand, is_count_data, is_sparse

# The limit on the prior correlation of sparse demand over leads. Its errors are mostly independent,
# and share only the error in the demand rate. Tuned on simulations and car parts data.
MAX_SPARSE_CORRELATION = 0.2


def build_uncalibrated_forecast(prediction: Prediction, probabilities: FloatArray) -> Forecast:
    """Return the distribution of `prediction` at `probabilities`, for a model with no backtest."""
    center, transform, deviation = prediction.center, prediction.transform, prediction.deviation
    if deviation is None:
        deviation = np.full(len(center), np.nan)
    scores = compute_t_quantiles(probabilities, math.inf)
    mean = prediction.expected_value
    quantiles = transform.invert(center + scores[:, None] * deviation)
    if prediction.quantiles is not None and prediction.deviation is None:
        quantiles = interpolate_quantiles(NORMAL_SCORES, prediction.quantiles, scores)
    total_mean = mean.sum(keepdims=True)
    copula = compute_model_copula(deviation)
    deviations = prediction.original_scale_deviation
    independent_variance = (deviations**2).sum(keepdims=True)
    total_deviation = np.sqrt(
        independent_variance
        + copula.mean_correlation * (deviations.sum() ** 2 - independent_variance)
    )
    total_quantiles = total_mean + scores[:, None] * total_deviation
    if transform != IDENTITY:
        total_quantiles = compute_gamma_quantiles(total_mean, total_deviation, scores)
    return Forecast(
        Distribution(prediction.point, mean, probabilities, quantiles),
        Distribution(total_mean, total_mean, probabilities, total_quantiles),
        copula=copula,
    )


def clip_forecast(forecast: Forecast, bounds: ForecastBounds) -> Forecast:
    """Clip the steps of `forecast` to `bounds`, and its total to the sum of the bounds."""
    return replace(
        forecast,
        steps=_clip_distribution(forecast.steps, bounds),
        total=_clip_distribution(forecast.total, bounds.sum_over_horizon()),
    )


def calibrate_forecast(
    prediction: Prediction,
    backtest: BacktestErrors,
    window: Window,
    factor: FloatArray | float = 1.0,
    run_horizon: int | None = None,
) -> Forecast:
    """Return the distributions of the steps of `prediction` and of their total.

    `window` holds the history and the horizon, and `factor` multiplies each step. With center c,
    calibrated deviation s and transform g, the quantile at probability p is

        factor * g^-1(c + s * t_p)

    where t_p is the quantile of Student's t with `backtest.degrees_of_freedom`. A sparse series
    gets a negative binomial or gamma distribution instead. If the model predicts quantiles, they
    are averaged with these, with the weight `prediction.quantile_weight`. Leads beyond
    `run_horizon` do not change the deviation of earlier ones.
    """
    bounds = compute_forecast_bounds(window)
    is_count, is_sparse_series = is_count_data(window.y), is_sparse(window.y)
    normal = calibrate_normal(prediction, backtest, window.y, run_horizon or window.horizon)
    assert normal.deviation is not None
    has_model_mean = prediction.mean is not None or prediction.quantiles is not None
    mean = bounds.clip(factor * (prediction if has_model_mean else normal).expected_value)
    if is_sparse_series:
        deviation = np.sqrt(estimate_dispersion(backtest, window.y) * mean.clip(0))
        quantiles = compute_demand_quantiles(mean, deviation, QUANTILE_GRID, is_count)
    else:
        scores = compute_t_quantiles(QUANTILE_GRID, backtest.degrees_of_freedom)
        quantiles = factor * _compute_calibrated_quantiles(prediction, normal, scores)
    if prediction.quantiles is not None:
        model_quantiles = _expand_model_quantiles(
            prediction.quantiles, prediction.point, factor, is_sparse_series
        )
        weight = prediction.quantile_weight
        quantiles = weight * model_quantiles + (1 - weight) * quantiles
    if is_sparse_series:
        quantiles = np.minimum(quantiles, estimate_max_demand(window.y, mean))
    model_point = bounds.clip(factor * prediction.point)
    point = mean if backtest.is_mean_optimal else model_point
    steps = Distribution(point, mean, QUANTILE_GRID, bounds.clip(quantiles), is_count)
    prior = compute_model_copula(normal.deviation)
    mean_offset = (mean - model_point).mean()
    if is_sparse_series:
        correlation = min(prior.mean_correlation, MAX_SPARSE_CORRELATION)
        prior = replace(prior, mean_correlation=correlation, adjacent_correlation=correlation)
    else:
        deviation = steps.estimate_scale(backtest.degrees_of_freedom)
    copula = estimate_lead_copula(prior, backtest, deviation, model_point.mean(), mean_offset)
    if is_sparse_series:  # Its marginals have no t tails either.
        copula = replace(copula, degrees_of_freedom=math.inf)
    return build_forecast(steps, copula)


def build_forecast_from_intervals(
    columns: FloatArray, backtest: BacktestErrors, history: FloatArray
) -> Forecast:
    """Reconstruct the distributions of a forecast from its point and its default intervals.

    `columns` is (5, steps): the forecast, `lower_80`, `upper_80`, `lower_95` and `upper_95`.
    """
    intervals = map(get_interval_probabilities, DEFAULT_LEVELS)
    probabilities = np.array([0.5, *(end for interval in intervals for end in interval)])
    scores = compute_t_quantiles(probabilities, backtest.degrees_of_freedom)
    grid_scores = compute_t_quantiles(QUANTILE_GRID, backtest.degrees_of_freedom)
    point, order = columns[0], np.argsort(probabilities)
    quantiles = interpolate_quantiles(scores[order], columns[order], grid_scores)
    floor = 0.0 if min(np.nanmin(history), columns.min()) >= 0 else -math.inf
    bounds = ForecastBounds(np.full(len(point), floor), np.full(len(point), math.inf))
    steps = Distribution(point, point, QUANTILE_GRID, bounds.clip(quantiles))
    deviation = (columns[2] - point) / scores[2]
    prior = compute_model_copula(deviation)
    return build_forecast(steps, estimate_lead_copula(prior, backtest, deviation, point.mean()))


def _compute_calibrated_quantiles(
    prediction: Prediction, normal: Prediction, scores: FloatArray
) -> FloatArray:
    """Return the quantiles at `scores` of the calibrated `normal`, in the shape of `prediction`."""
    assert normal.deviation is not None
    if prediction.standardized_quantiles is None:
        return normal.transform.invert(normal.center + scores[:, None] * normal.deviation)
    shape = interpolate_quantiles(NORMAL_SCORES, prediction.standardized_quantiles, scores)
    return prediction.point + shape * normal.original_scale_deviation


def _clip_distribution(distribution: Distribution, bounds: ForecastBounds) -> Distribution:
    return replace(
        distribution,
        point=bounds.clip(distribution.point),
        mean=bounds.clip(distribution.mean),
        quantiles=bounds.clip(distribution.quantiles),
    )


def _expand_model_quantiles(
    quantiles: FloatArray, point: FloatArray, factor: FloatArray | float, is_sparse_series: bool
) -> FloatArray:
    """Return a model's `quantiles` on QUANTILE_GRID.

    They are shifted so that their median is `point`, and multiplied by `factor`. Their width needs
    no calibration, because the model's family calibrates it out of sample.
    """
    shift = point - quantiles[MEDIAN_INDEX]
    if is_sparse_series:  # Zero quantiles must stay zero, so shift only if the 95% interval is > 0.
        shift = np.where(quantiles[PROBABILITIES == 0.025][0] > 0, shift, 0.0)
    quantiles = factor * (quantiles + shift)
    grid_scores = compute_t_quantiles(QUANTILE_GRID, math.inf)
    return interpolate_quantiles(NORMAL_SCORES, quantiles, grid_scores)
