"""Sample paths and their sums, against distributions that are known exactly."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from selection.calibration.correlation import compute_model_copula, get_lead_copula
from selection.calibration.distribution import QUANTILE_GRID, Distribution, Forecast, LeadCopula
from selection.calibration.paths import (
    SUM_PATH_COUNT,
    build_forecast,
    simulate_panel_paths,
    simulate_series_paths,
)

HORIZON = 12
INDEPENDENT = LeadCopula(0, 0)


def build_steps(marginal, is_count=False):
    """Return HORIZON steps with the frozen SciPy distribution `marginal`."""
    ones = np.ones(HORIZON)
    mean = marginal.mean() * ones
    quantiles = marginal.ppf(QUANTILE_GRID[:, None]) * ones
    return Distribution(mean, mean, QUANTILE_GRID, quantiles, is_count)


def simulate_panel(steps, errors, copula=INDEPENDENT):
    """Return paths (series, steps, paths) for series with the same `steps`."""
    forecasts = [build_forecast(steps, copula)] * len(errors)
    return np.array(list(simulate_panel_paths(forecasts, errors, errors.shape[1], SUM_PATH_COUNT)))


@pytest.mark.parametrize(
    ("marginal", "is_count"),
    [
        (stats.norm(-5, 2), False),
        (stats.lognorm(1.2), False),
        (stats.gamma(0.05), False),
        (stats.beta(4, 0.5), False),
        (stats.poisson(0.02), True),
        (stats.nbinom(0.3, 0.2), True),
    ],
    ids=["normal", "lognormal", "sparse gamma", "bounded", "sparse Poisson", "negative binomial"],
)
def test_paths_have_the_marginal_mean_support_and_quantiles(marginal, is_count):
    paths = simulate_series_paths(build_steps(marginal, is_count), LeadCopula(0.3, 0.5, 8), 1000)
    np.testing.assert_allclose(paths.mean(axis=1), marginal.mean(), atol=1e-3 if is_count else 0)
    lower, upper = marginal.support()
    assert lower <= paths.min() < paths.max() <= upper
    assert (paths == paths.round()).all() == is_count
    for quantile in marginal.ppf([0.5, 0.9]):
        assert (paths <= quantile).mean() == pytest.approx(marginal.cdf(quantile), abs=0.06)


@pytest.mark.parametrize("degrees_of_freedom", [6, np.inf])
@pytest.mark.parametrize("correlation", [-0.05, 0, 0.4, 1])
def test_total_matches_the_multivariate_t(correlation, degrees_of_freedom):
    marginal = stats.t(degrees_of_freedom, loc=10)
    copula = LeadCopula(correlation, correlation, degrees_of_freedom)
    total = build_forecast(build_steps(marginal), copula).total
    scale = np.sqrt(HORIZON * (1 + (HORIZON - 1) * correlation))
    for probability in (0.025, 0.1, 0.9, 0.975):
        expected = scale * stats.t.ppf(probability, degrees_of_freedom)
        assert total.get_quantile(probability)[0] - 120 == pytest.approx(expected, rel=0.04)


def test_total_of_a_random_walk_matches_its_formula():
    leads = np.arange(1, HORIZON + 1)
    steps = build_steps(stats.norm(0, np.sqrt(leads)))
    total = build_forecast(steps, compute_model_copula(np.sqrt(leads))).total
    assert total.get_quantile(0.975)[0] == pytest.approx(1.96 * np.sqrt(leads @ leads), rel=0.02)


@pytest.mark.parametrize(("shared", "phi"), [(0, 0.7), (0.4, 0), (0.3, 0.5)])
def test_paths_recover_a_shared_and_an_autoregressive_correlation(shared, phi):
    lags = np.abs(np.subtract.outer(np.arange(HORIZON), np.arange(HORIZON)))
    expected = shared + (1 - shared) * float(phi) ** lags
    copula = LeadCopula(expected[lags > 0].mean(), expected[0, 1])
    paths = simulate_series_paths(build_steps(stats.norm()), copula, 10_000)
    np.testing.assert_allclose(np.corrcoef(paths), expected, atol=0.05)


def test_a_single_path_is_a_random_draw():
    path = simulate_series_paths(build_steps(stats.norm()), INDEPENDENT, 1)
    assert path.shape == (HORIZON, 1)
    assert 0.5 < path.std() < 1.5


def test_forecast_without_a_copula_gets_the_correlation_of_its_total():
    forecast = build_forecast(build_steps(stats.norm()), LeadCopula(0.4, 0.4))
    copula = get_lead_copula(Forecast(forecast.steps, forecast.total))
    assert copula.mean_correlation == pytest.approx(0.4, abs=0.02)


@pytest.mark.parametrize("rate", [0.01, 0.1])
def test_sum_of_very_sparse_series_is_poisson(rate):
    series_count = 150
    errors = rate - np.random.default_rng(0).poisson(rate, (series_count, 6, HORIZON))
    steps = build_steps(stats.poisson(rate), is_count=True)
    sums = simulate_panel(steps, errors).sum(axis=0)
    expected = stats.poisson(series_count * rate)
    assert sums.mean() == pytest.approx(expected.mean(), rel=0.01)
    assert sums.std() == pytest.approx(expected.std(), rel=0.15)
    lower, upper = np.quantile(sums, [0.025, 0.975])
    assert expected.cdf(upper) - expected.cdf(lower - 1) > 0.94


def test_sum_of_sparse_series_with_a_shared_rate_is_overdispersed():
    rng = np.random.default_rng(0)
    demand = rng.poisson(0.1 * rng.gamma(4, 1 / 4, (40, HORIZON)), (150, 40, HORIZON))
    steps = build_steps(stats.nbinom(4, 4 / 4.1), is_count=True)
    sums = simulate_panel(steps, 0.1 - demand).sum(axis=0)
    assert sums.std() == pytest.approx(np.sqrt(15 + 15**2 / 4), rel=0.15)


def test_reconciliation_shift_correlates_the_series():
    errors = np.random.default_rng(0).normal(size=(20, 100, HORIZON))
    forecast = build_forecast(build_steps(stats.norm()), INDEPENDENT)
    deviations = []
    for shift in (None, np.full(HORIZON, 0.1)):
        forecasts = [replace(forecast, reconciliation_shift=shift)] * 20
        deviations.append(sum(simulate_panel_paths(forecasts, errors, 100, 1000)).sum(axis=0).std())
    assert deviations[1] > 2 * deviations[0]


def test_series_are_correlated_only_within_the_groups_of_their_errors():
    rng = np.random.default_rng(0)
    shared = np.repeat(rng.normal(size=(2, 200, HORIZON)), 4, axis=0)
    errors = 0.6**0.5 * shared + 0.4**0.5 * rng.normal(size=shared.shape)
    paths = simulate_panel(build_steps(stats.norm()), errors)
    expected = 0.6 * np.kron(np.eye(2), np.ones((4, 4))) + 0.4 * np.eye(8)
    for values in (paths[:, 0], paths.sum(axis=1)):
        np.testing.assert_allclose(np.corrcoef(values), expected, atol=0.15)


def test_shared_level_error_correlates_totals_more_than_steps():
    rng = np.random.default_rng(0)
    errors = 0.3**0.5 * rng.normal(size=(200, 1)) + 0.7**0.5 * rng.normal(size=(8, 200, HORIZON))
    sums = simulate_panel(build_steps(stats.norm()), errors, LeadCopula(0.3, 0.3)).sum(axis=0)
    assert sums.std() == pytest.approx(np.sqrt(0.3 * 8**2 + 0.7 * 8), rel=0.07)
    assert sums.sum(axis=0).std() == pytest.approx(np.sqrt(0.3 * 96**2 + 0.7 * 96), rel=0.07)
