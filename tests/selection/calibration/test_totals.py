"""The prediction interval of a sum over the horizon."""

import numpy as np
import pytest
from scipy import stats

from selection import search
from selection.calibration.backtest_errors import BacktestErrors
from selection.calibration.correlation import estimate_lead_copula
from selection.calibration.distribution import QUANTILE_GRID, Distribution, LeadCopula
from selection.calibration.paths import build_forecast

HORIZON = 14


def compute_total_width(level, forecasts, actuals, deviation, mean_offset=0.0):
    """Return the width of the total's 80% interval, for steps with mean `level`."""
    mean = np.full(HORIZON, float(level))
    steps = Distribution(
        mean, mean, QUANTILE_GRID, stats.norm.ppf(QUANTILE_GRID[:, None], mean, deviation)
    )
    backtest = BacktestErrors(
        forecasts, actuals, gap=0, origin_count=len(actuals), is_mean_optimal=False
    )
    copula = estimate_lead_copula(
        LeadCopula(0, 0), backtest, np.full(HORIZON, deviation), level - mean_offset, mean_offset
    )
    total = build_forecast(steps, copula).total
    return (total.get_quantile(0.9) - total.get_quantile(0.1))[0]


def test_median_to_mean_offset_is_not_counted_as_correlated_error():
    demand = stats.lognorm(0.8, scale=10)
    actuals = demand.rvs((200, HORIZON), random_state=0)
    medians = np.full(actuals.shape, demand.median())
    mean_offset = demand.mean() - demand.median()
    width = compute_total_width(demand.mean(), medians, actuals, demand.std(), mean_offset)
    assert width == pytest.approx(2 * stats.norm.ppf(0.9) * demand.std() * HORIZON**0.5, rel=0.1)


@pytest.mark.parametrize("level", [10, 50])
def test_correlated_promotion_errors_widen_only_promotion_totals(level):
    rng = np.random.default_rng(0)
    levels = np.repeat([10.0, 50.0], [150, 50])

    def simulate_sales(rates):
        lifts = np.where(rates > 10, rng.normal(1, 0.25, len(rates)).clip(0), 1)
        return rng.poisson((rates * lifts)[:, None], (len(rates), HORIZON)).astype(float)

    population = simulate_sales(np.full(20_000, level))
    forecasts = np.tile(levels[:, None], HORIZON)
    width = compute_total_width(level, forecasts, simulate_sales(levels), population.std())
    assert width == pytest.approx(np.ptp(np.quantile(population.sum(axis=1), [0.1, 0.9])), rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_sparse_total_quantiles_are_within_twice_the_poisson_quantiles(rate):
    draws = np.random.default_rng(0).poisson(rate, (20, 60))
    totals = [search(y, 12, n_jobs=1).total(quantiles=[0.95, 0.995]) for y in draws]
    for name, probability in (("q95", 0.95), ("q99.5", 0.995)):
        ratio = np.median([total[name] for total in totals]) / stats.poisson.ppf(
            probability, 12 * rate
        )
        assert 1 <= ratio <= 2


def test_sparse_total_over_one_step_matches_that_step():
    result = search(np.random.default_rng(0).poisson(0.7, 60), 1, n_jobs=1)
    step, total = result.forecast(quantiles=0.999), result.total(quantiles=0.999)
    assert total["q99.9"] == pytest.approx(step["q99.9"].iloc[0], abs=1)
