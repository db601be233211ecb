"""Chen and Liu's detector, and the removal of level shifts from a window."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import toeplitz

from selection.models import theta
from selection.models.theta import ThetaCandidate
from selection.preprocessing.cleaning import clean_window
from selection.preprocessing.interventions import THETA_GRID, detect_interventions
from selection.preprocessing.windows import preprocess_window
from tests.selection.preprocessing.simulations import build_window, simulate_sales

NULL_SIMULATORS = {
    "white noise": lambda noise: noise,
    "linear trend": lambda noise: noise + 2 * np.arange(len(noise)),
    "random walk": lambda noise: (noise + 0.3).cumsum(),
    "stochastic trend": lambda noise: noise.cumsum().cumsum(),
}


@pytest.mark.parametrize("n", [15, 60, 300])
@pytest.mark.parametrize("kind", NULL_SIMULATORS)
def test_false_positive_rate_is_below_five_percent(kind, n):
    noise = np.random.default_rng(n).normal(size=(200, n))
    assert np.mean([bool(detect_interventions(NULL_SIMULATORS[kind](e))) for e in noise]) < 0.05


@pytest.mark.parametrize("kind", ["white noise", "linear trend", "random walk"])
def test_effects_and_t_statistics_match_dense_gls(kind):
    steps = np.arange(80)
    patterns = np.column_stack([steps == 20, steps >= 50, steps == 79])
    y = NULL_SIMULATORS[kind](np.random.default_rng(0).normal(size=80)) + patterns @ [-12, 10, 11]
    interventions = detect_interventions(y)
    assert [(i.index, i.kind) for i in interventions] == [
        (20, "pulse"),
        (50, "level_shift"),
        (79, "pulse"),
    ]

    differences = np.diff(y)
    design = np.diff(np.column_stack([patterns, steps]), axis=0)
    fits = []
    for theta_value in THETA_GRID:
        covariance = toeplitz(np.r_[1 + theta_value**2, -theta_value, np.zeros(77)])
        precision = np.linalg.inv(covariance)
        inverse_gram = np.linalg.inv(design.T @ precision @ design)
        effects = inverse_gram @ design.T @ precision @ differences
        residuals = differences - design @ effects
        square_sum = residuals @ precision @ residuals
        deviance = 79 * np.log(square_sum) + np.linalg.slogdet(covariance)[1]
        fits.append((deviance, effects, effects / np.sqrt(square_sum / 75 * np.diag(inverse_gram))))
    _, effects, t_statistics = min(fits, key=lambda fit: fit[0])
    np.testing.assert_allclose([i.effect for i in interventions], effects[:3])
    np.testing.assert_allclose([i.t_statistic for i in interventions], t_statistics[:3])


def test_gap_in_a_trend_is_not_a_level_shift():
    y = np.random.default_rng(0).normal(3 * np.arange(100))
    y[40:60] = np.nan
    assert detect_interventions(y) == []
    y[80:] += 20
    assert [(i.index, i.kind) for i in detect_interventions(y)] == [(80, "level_shift")]


@pytest.mark.parametrize("y", [np.full(50, 3.0), 0.1 * np.arange(50), np.full(50, np.nan)])
def test_series_without_noise_has_no_interventions(y):
    assert detect_interventions(y) == []


@pytest.mark.parametrize("factor", [0.4, 2])
@pytest.mark.parametrize(("freq", "m", "length"), [("MS", 12, 4), ("MS", 12, 30), ("D", 7, 9)])
def test_forecast_starts_from_the_new_level(freq, m, length, factor):
    truth = simulate_sales(np.random.default_rng(length), 132, m, noise=0.02)
    truth[120 - length :] *= factor
    window = build_window(truth[:120], freq)
    assert list(preprocess_window(window).level_shifts.effects) == [120 - length]
    fit = theta.FAMILY.model.fit(ThetaCandidate(None), window)
    np.testing.assert_allclose(fit.predict(np.empty((12, 0))).point, truth[120:], rtol=0.12)
    assert "adjusted for 1 level shift" in fit.summary()


def test_shift_after_the_refit_is_added_to_the_forecast():
    y = np.random.default_rng(0).normal(100 + 100 * (np.arange(120) >= 112), 4)
    later = replace(build_window(y, "W-SUN").extend_horizon(np.empty((4, 0))), refit=False)
    first = replace(later, y=y[:100], known=later.known[:104], refit=True)
    forecasts = theta.FAMILY.model.backtest([ThetaCandidate(None)], [first, later])
    np.testing.assert_allclose([fold.mean.mean() for fold in forecasts], [100, 200], atol=6)


@pytest.mark.parametrize("months", [20, 23])
def test_seasonal_plateau_is_not_a_level_shift(months):
    y = np.random.default_rng(0).normal(np.where(np.arange(months) % 12 >= 7, 200, 100), 2)
    assert not preprocess_window(build_window(y, "MS")).level_shifts.effects


def test_cleaned_window_has_gaps_for_an_outage_and_is_at_the_latest_level():
    y = np.random.default_rng(0).normal(100 + 100 * (np.arange(200) >= 180), 4)
    y[100:121], y[30] = 0, 999_999
    cleaned = clean_window(build_window(y)).y
    assert np.flatnonzero(np.isnan(cleaned)).tolist() == [30, *range(100, 121)]
    assert np.nanmean(cleaned) == pytest.approx(200, abs=6)
    flagged = clean_window(build_window(y, known={"open": y > 0, "new": np.arange(200) >= 180})).y
    np.testing.assert_array_equal(flagged, np.where(y == 999_999, np.nan, y))
