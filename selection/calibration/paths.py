"""Joint sample paths, and the distributions of their sums.

A step's values are a stratified sample of its marginal distribution. They are assigned to the paths
by the ranks of correlated scores (Iman and Conover 1982), so the copula leaves the marginals as
they are. Paths are (steps, paths), and time and memory are linear in both.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from selection.base.arrays import FloatArray
from selection.calibration.correlation import (
    SeriesCorrelation,
    compute_shift_loading,
    get_lead_copula,
)
from selection.calibration.distribution import QUANTILE_GRID, Distribution, Forecast, LeadCopula
from selection.calibration.quantile_functions import compute_t_quantiles
from selection.models.prediction import PROBABILITIES, interpolate_quantiles

SUM_PATH_COUNT = 2_000  # The number of paths from which the quantiles of a sum are estimated.
# A smaller stratified sample would lack the tails, so fewer paths are a subset of this many.
MIN_SAMPLE_SIZE = 1_000
AR_COEFFICIENTS = np.linspace(-0.99, 0.99, 45)  # The candidates for the copula's AR(1) term.
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


def simulate_series_paths(steps: Distribution, copula: LeadCopula, path_count: int) -> FloatArray:
    """Return `path_count` paths with the marginals `steps` and the dependence `copula`."""
    rng, sample_size = np.random.default_rng(0), max(path_count, MIN_SAMPLE_SIZE)
    values = _sample_marginals(steps, sample_size, rng)
    noise = rng.standard_normal((len(values) + 2, sample_size))
    paths = _apply_copula(values, _compute_linearity(values), copula, noise[0], noise[1:])
    return paths[:, :path_count]


def simulate_panel_paths(
    forecasts: Sequence[Forecast], errors: FloatArray, origin_count: float, path_count: int
) -> Iterator[FloatArray]:
    """Yield `path_count` paths of each of `forecasts`, correlated as their backtest `errors` are.

    `errors` is (series, origins, leads), from `origin_count` effective origins. The correlation of
    the series' totals is estimated from the folds' mean errors, and that of the variation within
    the horizon from the deviations from those means.
    """
    rng, sample_size = np.random.default_rng(0), max(path_count, MIN_SAMPLE_SIZE)
    lead_count = errors.shape[2]
    fold_means = errors.sum(axis=2, keepdims=True) / max(lead_count, 1)
    deviations = errors - fold_means if lead_count > 1 else errors
    between = SeriesCorrelation.from_errors(fold_means[:, :, 0], origin_count)
    within = SeriesCorrelation.from_errors(
        deviations.reshape(len(errors), -1), origin_count * lead_count
    )
    total_factors = rng.standard_normal((between.unit_errors.shape[1] + 2, sample_size))
    step_factors = rng.standard_normal((within.unit_errors.shape[1] + 1, sample_size))
    # All leads reuse one sample of the cross-section, each in its own order.
    row_count = len(forecasts[0].steps.mean) + 1
    permutations = rng.permuted(np.tile(np.arange(sample_size), (row_count, 1)), axis=1)
    for index, forecast in enumerate(forecasts):
        values = _sample_marginals(forecast.steps, sample_size, rng)
        linearity = _compute_linearity(values)
        loadings = between.compute_loadings(index, linearity), compute_shift_loading(forecast)
        total_noise = _draw_factor_noise(np.append(*loadings), total_factors, rng)
        step_noise = _draw_factor_noise(
            within.compute_loadings(index, linearity), step_factors, rng
        )
        copula = get_lead_copula(forecast)
        paths = _apply_copula(values, linearity, copula, total_noise, step_noise[permutations])
        yield paths[:, :path_count]


def build_forecast(steps: Distribution, copula: LeadCopula) -> Forecast:
    """Return the forecast of `steps`, whose total is the sum of their paths under `copula`."""
    mean = steps.mean.sum(keepdims=True)
    quantiles = steps.quantiles.sum(axis=1, keepdims=True)
    total = Distribution(mean, mean, steps.probabilities, quantiles, steps.is_count)
    if len(steps.mean) > 1:
        paths = simulate_series_paths(steps, copula, SUM_PATH_COUNT)
        total = summarize_sums(paths.sum(axis=0, keepdims=True), mean, quantiles, steps.is_count)
    return Forecast(steps, total, copula=copula)


def select_steps(forecast: Forecast, selected: slice) -> Forecast:
    """Return the forecast of the `selected` steps of `forecast`, and of their total."""
    steps, shift = forecast.steps, forecast.reconciliation_shift
    if len(steps.mean[selected]) == len(steps.mean):
        return forecast
    steps = replace(
        steps,
        point=steps.point[selected],
        mean=steps.mean[selected],
        quantiles=steps.quantiles[:, selected],
    )
    return replace(
        build_forecast(steps, get_lead_copula(forecast)),
        reconciliation_shift=None if shift is None else shift[selected],
    )


def summarize_sums(
    sums: FloatArray, mean: FloatArray, summed_quantiles: FloatArray, is_count: bool
) -> Distribution:
    """Return the distribution of the simulated `sums` (steps, paths), whose exact mean is `mean`.

    Quantiles beyond PROBABILITIES are extrapolated. The first and last row of `summed_quantiles`,
    the sums of the terms' extreme quantiles, bound them.
    """
    scores = compute_t_quantiles(PROBABILITIES, math.inf)
    sample_quantiles = interpolate_quantiles(
        _get_stratified_scores(sums.shape[1]), np.sort(sums, axis=1).T, scores
    )
    grid_scores = compute_t_quantiles(QUANTILE_GRID, math.inf)
    quantiles = np.maximum.accumulate(interpolate_quantiles(scores, sample_quantiles, grid_scores))
    quantiles = quantiles.clip(summed_quantiles[0], summed_quantiles[-1])
    return Distribution(mean, mean, QUANTILE_GRID, quantiles, is_count)


@lru_cache(maxsize=4)
def _get_stratified_scores(sample_size: int) -> FloatArray:
    """Return the normal quantiles at the midpoints of `sample_size` equally likely strata."""
    return compute_t_quantiles((np.arange(sample_size) + 0.5) / sample_size, math.inf)


def _sample_marginals(
    steps: Distribution, sample_size: int, rng: np.random.Generator
) -> FloatArray:
    """Return an ascending stratified sample (steps, `sample_size`) with the means of `steps`.

    Interpolated quantiles miss the mean, most of all for sparse demand. So they are averaged with
    the quantiles one normal score nearer to it, and if that is too little, with the extreme
    quantile. Unlike a shift, this respects the bounds.
    """
    grid_scores = compute_t_quantiles(steps.probabilities, math.inf)
    scores = _get_stratified_scores(sample_size)
    values = np.empty((len(steps.mean), sample_size))
    for sample, quantiles, mean in zip(values, steps.quantiles.T, steps.mean, strict=True):
        sample[:] = np.interp(scores, grid_scores, quantiles)
        for shift in (1.0, math.inf):
            excess = mean - sample.sum() / sample_size
            shifted_scores = scores + math.copysign(shift, excess)
            change = np.interp(shifted_scores, grid_scores, quantiles) - sample
            mean_change = change.sum() / sample_size
            if abs(mean_change) > abs(excess):
                sample += excess / mean_change * change
                break
            sample += change
    values.clip(steps.quantiles[0][:, None], steps.quantiles[-1][:, None], out=values)
    return _round_systematically(values, rng) if steps.is_count else values


def _round_systematically(values: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Round `values` down or up without bias, so that each row's sum changes by less than 1."""
    integers = np.floor(values)
    carries = np.floor((values - integers).cumsum(axis=1) + rng.random((len(values), 1)))
    return np.sort(integers + np.diff(carries, axis=1, prepend=0), axis=1)


def _compute_linearity(values: FloatArray) -> float:
    """Return the share of the variance of the ascending `values` that is linear in their scores.

    It is 1 for a normal distribution. A small correlation of two scores gives their values a
    correlation that is this many times as large.
    """
    scores, variance = _get_stratified_scores(values.shape[1]), values.var(axis=1).sum()
    centered = values - values[:, :1]
    explained = ((centered @ scores) ** 2).sum() / (scores @ scores) / len(scores)
    return float(explained / variance) if 0 < explained < variance else 1.0


def _draw_factor_noise(
    loadings: FloatArray, factors: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """Return standard normal noise (paths,) with `loadings` on `factors` (factors, paths)."""
    shared_variance = float(loadings @ loadings)
    shared = loadings @ factors / math.sqrt(max(shared_variance, 1))
    return shared + math.sqrt(max(1 - shared_variance, 0)) * rng.standard_normal(len(shared))


def _apply_copula(
    values: FloatArray,
    linearity: float,
    copula: LeadCopula,
    total_noise: FloatArray,
    noise: FloatArray,
) -> FloatArray:
    """Reorder the ascending `values` (steps, paths) in place into paths with `copula`.

    `noise` (steps + 1, paths) is standard normal. The scores are stratified along their weighted
    sum (Glasserman, Heidelberger and Shahabuddin 1999), with the strata ordered as `total_noise`
    (paths,) is, which removes most of the sampling error from the quantiles of a total.
    """
    weights, sample_size = values.std(axis=1), values.shape[1]
    if not weights.sum() > 0:
        return values
    weights /= weights.sum()
    scores, sum_deviation = _correlate_leads(noise, copula, weights, linearity)
    ranks = np.empty(sample_size, dtype=np.intp)
    ranks[total_noise.argsort()] = np.arange(sample_size)
    strata, sums = _get_stratified_scores(sample_size), weights @ scores
    slopes = scores @ sums / (sums @ sums)
    corrections = sum_deviation * strata[ranks] - sums
    scales = np.ones(sample_size)
    if math.isfinite(copula.degrees_of_freedom):
        # A t copula divides by sqrt(chi-squared / v), here by the Wilson-Hilferty approximation.
        # A golden-ratio lattice spreads it evenly over the strata of the sum.
        lattice = strata[((ranks + 0.5) * GOLDEN_RATIO % 1 * sample_size).astype(np.intp)]
        variance = 2 / (9 * copula.degrees_of_freedom)
        scales = np.abs(1 - variance + math.sqrt(variance) * lattice) ** 1.5
    for sample, step_scores, slope in zip(values, scores, slopes, strict=True):
        sample[((step_scores + slope * corrections) / scales).argsort()] = sample.copy()
    return values


def _correlate_leads(
    noise: FloatArray, copula: LeadCopula, weights: FloatArray, linearity: float
) -> tuple[FloatArray, float]:
    """Return standard normal scores (steps, paths), and the deviation of their sum by `weights`.

    Scores k leads apart have the correlation c + (1 - c) * phi^k. The shared part c matches the
    mean correlation of `copula`, and phi its adjacent correlation as closely as c >= 0 allows.
    """
    step_count, independent_variance = len(weights), weights @ weights
    # Solve r = linearity * rho + (1 - linearity) * rho^2 for the scores' correlation rho.
    r = np.array([copula.mean_correlation, copula.adjacent_correlation])
    mean, adjacent = 2 * r / (linearity + np.sqrt(linearity**2 + 4 * (1 - linearity) * r.clip(0)))
    sum_variance = independent_variance + mean * (1 - independent_variance)
    lag_weights = np.fft.irfft(np.abs(np.fft.rfft(weights, 2 * step_count)) ** 2)[:step_count]
    powers = AR_COEFFICIENTS[:, None] ** np.arange(step_count)
    ar_variances = 2 * powers @ lag_weights - independent_variance
    shared = (sum_variance - ar_variances) / np.maximum(1 - ar_variances, np.finfo(float).eps)
    mismatches = np.abs(shared + (1 - shared) * AR_COEFFICIENTS - adjacent)
    best = np.where(shared >= 0, mismatches, np.inf).argmin()
    phi, c = AR_COEFFICIENTS[best], min(max(shared[best], 0), 1)
    scores = math.sqrt((1 - c) * (1 - phi**2)) * noise[1:]
    scores[0] = math.sqrt(1 - c) * noise[1]
    for lead in range(1, step_count):
        scores[lead] += phi * scores[lead - 1]
    scores += math.sqrt(c) * noise[0]
    return scores, math.sqrt(c + (1 - c) * ar_variances[best])
