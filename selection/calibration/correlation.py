"""Estimate the correlation of forecast errors, over leads and across series.

The mean correlation rho of terms with standard deviations s_i is the one that solves

    var(sum) = rho * (sum s_i)^2 + (1 - rho) * sum s_i^2
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from selection.base.arrays import FloatArray
from selection.calibration.backtest_errors import (
    BacktestErrors,
    shrink_to_prior,
    winsorize_squared_errors,
)
from selection.calibration.distribution import Forecast, LeadCopula
from selection.features.transforms import IDENTITY

# A level is the mean forecast over the horizon. The constants were checked on daily retail sales,
# M3 and Tourism.
LEVEL_BANDWIDTH = 0.5  # Of the Gaussian kernel that weights the folds, in log levels.
TAYLOR_POWER = 1.5  # Taylor's law: a variance is proportional to the level to this power.
MAX_LEVEL_RATIO = 2.0  # The limit on extrapolating from one level to another.
# The shared error that a reconciliation shift reveals, as a multiple of it. Tuned on tourism data.
RECONCILIATION_SHIFT_SCALE = 2.2


def compute_model_copula(deviation: FloatArray) -> LeadCopula:
    """Return the Gaussian copula of a linear process with the forecast `deviation` by lead.

    With v_h the running maximum of the variances, the impulse response at lead h is psi_h =
    sqrt(v_h - v_(h-1)). The variance of the sum is the sum over h of (psi_1 + ... + psi_h)^2, and
    the covariance of leads h and h + 1 is psi_1 * psi_2 + ... + psi_h * psi_(h+1).
    """
    variances = np.maximum.accumulate(deviation**2)
    psi, deviation = np.sqrt(np.diff(variances, prepend=0)), np.sqrt(variances)
    return LeadCopula(
        _solve_mean_correlation((psi.cumsum() ** 2).sum(), deviation),
        _compute_adjacent_correlation((psi[:-1] * psi[1:]).cumsum(), deviation),
    )


def estimate_lead_copula(
    prior: LeadCopula,
    backtest: BacktestErrors,
    deviation: FloatArray,
    level: float,
    mean_offset: float = 0.0,
) -> LeadCopula:
    """Return the t copula of a forecast at `level`, with the standard `deviation` by lead.

    The mean correlation is the one at which `deviation` explains the summed errors of the folds at
    a similar level. Both correlations are shrunk towards `prior`. A total sums means, but
    `backtest` holds point forecasts, which lie `mean_offset` below the means.
    """
    errors = np.nan_to_num(backtest.compute_errors(IDENTITY) + mean_offset)[:, : len(deviation)]
    errors = np.sign(errors) * np.sqrt(winsorize_squared_errors(errors**2))
    lead_count, fold_levels = errors.shape[1], backtest.forecasts.mean(axis=1)
    if lead_count == 1 or not errors.any():
        return replace(prior, degrees_of_freedom=backtest.degrees_of_freedom)
    if not min(fold_levels.min(), level) > 0:
        level, fold_levels = 1.0, np.ones(len(errors))
    distances = np.log(level / fold_levels) ** 2
    weights = np.exp((distances.min() - distances) / (2 * LEVEL_BANDWIDTH**2))
    level_ratios = (level / fold_levels).clip(1 / MAX_LEVEL_RATIO, MAX_LEVEL_RATIO)
    errors *= np.sqrt(weights / weights.sum() * level_ratios**TAYLOR_POWER)[:, None]
    mean = _solve_mean_correlation((errors.sum(axis=1) ** 2).sum(), deviation[:lead_count])
    if mean < 0:  # A negative mean correlation is bounded by -1 / (leads - 1).
        mean *= (lead_count - 1) / (len(deviation) - 1)
    adjacent = _compute_adjacent_correlation(
        (errors[:, :-1] * errors[:, 1:]).sum(axis=0), np.linalg.norm(errors, axis=0)
    )
    origin_count = backtest.origin_count * weights.mean()
    # An error in the level is shared by all leads, and outgrows the noise, as in a promotion.
    level_ratio = np.clip(level / fold_levels.mean(), 1 / MAX_LEVEL_RATIO, MAX_LEVEL_RATIO)
    odds_ratio = level_ratio ** shrink_to_prior(2, 0, backtest.origin_count)
    mean, adjacent = (
        _scale_odds(shrink_to_prior(empirical, expected, origin_count), odds_ratio)
        for empirical, expected in (
            (mean, prior.mean_correlation),
            (adjacent, prior.adjacent_correlation),
        )
    )
    return LeadCopula(mean, adjacent, backtest.degrees_of_freedom)


def get_lead_copula(forecast: Forecast) -> LeadCopula:
    """Return the copula of `forecast`, or else the Gaussian one that its total implies."""
    if forecast.copula is not None:
        return forecast.copula
    correlation = _solve_mean_correlation(
        forecast.total.estimate_scale(math.inf)[0] ** 2, forecast.steps.estimate_scale(math.inf)
    )
    return LeadCopula(correlation, correlation)


@dataclass(frozen=True, eq=False)
class SeriesCorrelation:
    """The sample correlations of series, shrunk towards their mean (Ledoit and Wolf 2004).

    It is a factor model, with a factor for each backtest case and a common one, so no matrix of
    all pairs is formed.
    """

    unit_errors: FloatArray  # (series, cases): each row has length 1, or is 0
    mean_correlation: float
    sample_weight: float

    @classmethod
    def from_errors(cls, errors: FloatArray, sample_size: float) -> SeriesCorrelation:
        """Estimate it from `errors` (series, cases), of the effective `sample_size`."""
        filled = np.nan_to_num(errors)
        norms = np.linalg.norm(filled, axis=1, keepdims=True)
        return cls(
            np.divide(filled, norms, out=np.zeros_like(filled), where=norms > 0),
            _estimate_mean_series_correlation(errors),
            shrink_to_prior(1, 0, sample_size),
        )

    def compute_loadings(self, index: int, linearity: float) -> FloatArray:
        """Return the loadings (cases + 1,) of the normal scores of the series `index`.

        `linearity` is the squared correlation of its values with their scores. At a low one, as in
        sparse demand, a few spikes decide the sample correlations, so they get less weight.
        """
        errors = self.unit_errors[index]
        weight = self.sample_weight * linearity**2 * errors.any()
        common_loading = math.sqrt((1 - weight) * self.mean_correlation)
        return np.append(math.sqrt(weight) * errors, common_loading) / math.sqrt(linearity)


def compute_shift_loading(forecast: Forecast) -> float:
    """Return the loading of the total of `forecast` on an error that all reconciled series share.

    A reconciliation shift shows such an error, which the series' own backtests miss.
    """
    if forecast.reconciliation_shift is None:
        return 0.0
    shared = RECONCILIATION_SHIFT_SCALE * forecast.reconciliation_shift.sum()
    return float(shared and shared / max(abs(shared), forecast.total.estimate_scale(math.inf)[0]))


def _estimate_mean_series_correlation(errors: FloatArray) -> float:
    """Return the mean correlation of `errors` (series, cases), in [0, 1], or 1 if it is unknown.

    It is the sum of the cross products over all pairs of series, divided by its value under
    perfect correlation.
    """
    is_observed, filled = ~np.isnan(errors), np.nan_to_num(errors)
    mean_squares = (filled**2).sum(axis=1) / np.maximum(is_observed.sum(axis=1), 1)
    cross_product_sum, max_cross_product_sum = (
        (values.sum(axis=0) ** 2 - (values**2).sum(axis=0)).sum()
        for values in (filled, is_observed * np.sqrt(mean_squares)[:, None])
    )
    if not max_cross_product_sum > 0:
        return 1.0
    return float(np.clip(cross_product_sum / max_cross_product_sum, 0, 1))


def _scale_odds(correlation: float, factor: float) -> float:
    """Return a positive `correlation` with its odds, rho / (1 - rho), multiplied by `factor`."""
    return float(
        correlation * factor / (1 + correlation * (factor - 1)) if correlation > 0 else correlation
    )


def _solve_mean_correlation(sum_variance: float, deviation: FloatArray) -> float:
    """Return the mean correlation that gives `sum_variance`, or 1 with under two random terms."""
    independent, comonotonic = (deviation**2).sum(), deviation.sum() ** 2
    if not comonotonic > independent:
        return 1.0
    return float(np.clip((sum_variance - independent) / (comonotonic - independent), -1, 1))


def _compute_adjacent_correlation(covariances: FloatArray, deviation: FloatArray) -> float:
    """Return the pooled correlation of adjacent leads, from their `covariances` (leads - 1,)."""
    max_covariance = deviation[:-1] @ deviation[1:]
    return float(covariances.sum() / max_covariance) if max_covariance > 0 else 1.0
