"""Simulation studies of the boosting family: coverage, quantile loss, effects and memory.

    python benchmarks/boosting_accuracy.py [PYTEST_OPTION ...]

The results depend on the seeds, so they are not in the test suite.
pytest reports each missed target, and the exit status is then 1.
"""

import sys
import tracemalloc

import numpy as np
import pytest
from scipy import signal, stats

from selection.models.prediction import PROBABILITIES
from tests.selection.models.boosting.helpers import (
    LOWER_INDEX,
    UPPER_INDEX,
    build_window,
    fit_model,
    predict_from_origin,
    simulate_shop,
    truncate_window,
)

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("seed", range(8))
def test_promotion_lift_is_recovered(seed):
    rng, n = np.random.default_rng(seed), [120, 500][seed % 2]
    promo = rng.random(n) < 0.15
    window = build_window(100 + 30 * promo + rng.normal(0, 5, n), known={"promo": promo})
    fit = fit_model([window], 14).fit(window)
    lift = fit.predict(np.ones((14, 1))).center - fit.predict(np.zeros((14, 1))).center
    assert lift.mean() == pytest.approx(30, rel=0.25)


def test_intervals_have_nominal_coverage_and_widen_on_promotions():
    windows = [simulate_shop(seed, 330) for seed in range(40)]
    model = fit_model([truncate_window(window, 300) for window in windows], 30)
    bounds = np.hstack(
        [
            predict_from_origin(model, w, 300, 30).quantiles[[LOWER_INDEX, UPPER_INDEX]]
            for w in windows
        ]
    )
    y = np.concatenate([window.y[300:] for window in windows])
    assert 0.77 <= ((bounds[0] <= y) & (y <= bounds[1]))[~np.isnan(y)].mean() <= 0.84
    width = bounds[1] - bounds[0]
    promo = np.concatenate([w.known[300:, 0] for w in windows]) > 0
    assert width[promo].mean() > 1.08 * width[~promo].mean()


def test_hourly_quantile_loss_is_near_oracle():
    hours, losses = np.arange(30 * 24), []
    pattern = 100 + 40 * np.sin(2 * np.pi * hours / 24) - 25 * (hours // 24 % 7 > 4)
    p = PROBABILITIES[LOWER_INDEX : UPPER_INDEX + 1, None]
    for seed in range(12):
        y = np.random.default_rng(seed).normal(pattern, 5)
        window = build_window(y, "h", (24, 168))
        model = fit_model([truncate_window(window, 672)], 48)
        prediction = predict_from_origin(model, window, 672, 48)
        quantiles = prediction.quantiles[LOWER_INDEX : UPPER_INDEX + 1]
        errors = y[672:] - np.array([quantiles, stats.norm.ppf(p, pattern[672:], 5)])
        losses.append(np.maximum(p * errors, (p - 1) * errors).mean(axis=(1, 2)))
    loss, oracle_loss = np.mean(losses, axis=0)
    assert loss < 1.15 * oracle_loss


def test_intervals_cover_an_autoregression():
    is_covered = []
    for seed in range(40):
        autoregression = signal.lfilter(
            [1], [1, -0.9], np.random.default_rng(seed).normal(size=724)
        )
        window = build_window(
            500 + autoregression + 5 * np.sin(np.arange(724) * np.pi / 12), "h", (24, 168)
        )
        model = fit_model([truncate_window(window, 720)], 4)
        low, high = predict_from_origin(model, window, 720, 4).quantiles[[LOWER_INDEX, UPPER_INDEX]]
        is_covered.append((low < window.y[720:]) & (window.y[720:] < high))
    assert 0.74 < np.mean(is_covered) < 0.86


def test_sparse_count_quantile_loss_is_near_oracle():
    rng = np.random.default_rng(0)
    rates = rng.gamma(1, 0.6, 150)
    windows = [build_window(rng.poisson(rate, 60), "MS", (12,)) for rate in rates]
    model = fit_model([truncate_window(window, 48) for window in windows], 12)
    quantiles = np.array(
        [predict_from_origin(model, window, 48, 12).quantiles for window in windows]
    )
    true = stats.poisson.ppf(PROBABILITIES[:, None], rates[:, None, None])
    y = np.array([window.y[48:] for window in windows])[:, None]
    p = PROBABILITIES[:, None]
    loss, oracle_loss = (
        np.maximum(p * (y - q), (p - 1) * (y - q)).mean() for q in (quantiles, true)
    )
    assert quantiles.min() == 0
    assert loss < 1.12 * oracle_loss


def test_sparse_daily_mean_is_near_rate():
    rng, means = np.random.default_rng(0), []
    for _ in range(16):
        window = build_window((rng.random(500) < 0.33) * rng.integers(1, 4, 500))
        model = fit_model([truncate_window(window, 486)], 14)
        means.append(predict_from_origin(model, window, 486, 14).expected_value.mean())
    assert np.mean(means) == pytest.approx(0.66, rel=0.4)


def test_peak_memory_is_bounded_in_large_panel():
    windows = [simulate_shop(0, 1000)] * 10_000
    tracemalloc.start()
    fit_model(windows, 28)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


if __name__ == "__main__":
    sys.exit(pytest.main([__file__, *sys.argv[1:]]))
