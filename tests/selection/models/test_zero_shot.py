"""The zero-shot network, against the noise-free mean of simulated series and against torch."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from selection.base.failures import Failure
from selection.features.window import Window
from selection.models.prediction import PROBABILITIES
from selection.models.zero_shot import ZeroShotModel
from selection.models.zero_shot.inference import load_layers
from selection.models.zero_shot.layers import Layers
from selection.models.zero_shot.layouts import LAYOUTS
from selection.models.zero_shot.network import QUANTILE_LEVELS, compute_quantiles

LOWER_80, UPPER_80 = np.searchsorted(PROBABILITIES, [0.1, 0.9])


def make_window(y, horizon, frequency=None, seasons=(), known=None):
    grid = pd.RangeIndex(len(y))
    if frequency:
        grid = pd.date_range("2021-02-01", periods=len(y), freq=frequency)
    known = np.empty((len(y) + horizon, 0)) if known is None else known
    names = tuple(f"x{index}" for index in range(known.shape[1]))
    return Window(y, known, np.empty((len(y), 0)), names, (), seasons, horizon, grid=grid)


def predict_one(window):
    (prediction,) = ZeroShotModel().predict_windows([window])
    return prediction


def simulate_seasonal(period, length, seed=0):
    """Return noisy values and their mean: a level of 100, a season of 20 and noise of 2."""
    mean = 100 + 20 * np.sin(2 * np.pi * np.arange(length) / period + 1)
    return mean + np.random.default_rng(seed).normal(0, 2, length), mean


@pytest.mark.parametrize(
    ("frequency", "period", "length"),
    [
        ("15min", 96, 2000),
        ("30min", 48, 1000),
        ("h", 24, 600),
        ("2h", 12, 150),
        ("D", 7, 140),
        ("B", 5, 100),
        ("W", 52, 208),
        ("MS", 12, 72),
        ("ME", 12, 72),
        ("QS", 4, 40),
        ("D", 10, 150),
        (None, 6, 60),
        (None, 13, 130),
        (None, 30, 200),
        (None, 100, 500),
    ],
)
def test_forecast_follows_the_season_at_any_frequency(frequency, period, length):
    y, mean = simulate_seasonal(period, length + period)
    prediction = predict_one(make_window(y[:length], period, frequency, (period,)))
    # Ignoring the season would give an error of 12.7.
    assert np.abs(prediction.point - mean[length:]).mean() < 2.5


def test_80_percent_interval_covers_simulated_values():
    series = [simulate_seasonal(12, 72, seed)[0] for seed in range(60)]
    windows = [make_window(y[:60], 12, "MS", (12,)) for y in series]
    quantiles = np.array([p.quantiles for p in ZeroShotModel().predict_windows(windows)])
    actuals = np.array(series)[:, 60:]
    is_covered = (quantiles[:, LOWER_80] <= actuals) & (actuals <= quantiles[:, UPPER_80])
    assert 0.75 < is_covered.mean() < 0.92


@pytest.mark.parametrize("regressor_count", [1, 20])
def test_effect_of_a_known_regressor_is_recovered(regressor_count):
    rng = np.random.default_rng(1)
    known = (rng.random((214, regressor_count)) < 0.2).astype(float)
    mean = 100 + 30 * known[:, -1]
    y = mean[:200] + rng.normal(0, 2, 200)
    prediction = predict_one(make_window(y, 14, "D", (7,), known))
    assert known[200:, -1].any()
    assert np.abs(prediction.point - mean[200:]).max() < 5


@pytest.mark.parametrize("factor", [1e-12, 1e15])
def test_quantiles_scale_with_the_data(factor):
    window = make_window(simulate_seasonal(12, 60)[0], 12, "MS", (12,))
    scaled = predict_one(replace(window, y=factor * window.y))
    np.testing.assert_allclose(scaled.quantiles / factor, predict_one(window).quantiles, rtol=1e-6)


@pytest.mark.parametrize("level", [1e10, -1e10])
def test_small_season_on_a_large_level_is_not_rounded_away(level):
    y, mean = simulate_seasonal(12, 72)
    prediction = predict_one(make_window(level + y[:60], 12, "MS", (12,)))
    assert np.abs(prediction.point - level - mean[60:]).mean() < 4


def test_extreme_outlier_does_not_move_the_forecast():
    y = np.random.default_rng(0).poisson(20, 48).astype(float)
    y[30] = 999_999
    assert predict_one(make_window(y, 6, "MS", (12,))).quantiles[UPPER_80].max() < 40


def test_incomplete_last_period_is_not_taken_for_the_new_level():
    y, mean = simulate_seasonal(12, 72)
    y[59] *= 0.2
    prediction = predict_one(make_window(y[:60], 12, "MS", (12,)))
    assert np.abs(prediction.point - mean[60:]).max() < 6


@pytest.mark.parametrize("end", ["2024-03-31 23:00", "2024-10-27 23:00"])
def test_hourly_pattern_follows_the_local_clock_across_a_clock_change(end):
    times = pd.date_range(end=end, periods=648, freq="h", tz="Europe/Berlin")
    mean = np.where((times.hour >= 8) & (times.hour < 18), 100.0, 20.0)
    y = mean + np.random.default_rng(0).normal(0, 2, len(times))
    prediction = predict_one(replace(make_window(y[:600], 48, seasons=(24,)), grid=times[:600]))
    assert np.abs(prediction.point - mean[600:]).max() < 8
    assert prediction.quantiles is not None


def test_horizon_beyond_training_keeps_the_season_and_its_first_steps():
    y, mean = simulate_seasonal(12, 196)
    short, long = (predict_one(make_window(y[:96], h, "MS", (12,))) for h in (6, 100))
    np.testing.assert_allclose(long.quantiles[:, :6], short.quantiles, rtol=1e-4)
    assert np.abs(long.point - mean[96:]).mean() < 4
    widths = long.quantiles[UPPER_80] - long.quantiles[LOWER_80]
    assert widths[36:].min() >= widths[:12].mean()


def test_batch_gives_each_window_its_own_forecast_or_failure():
    y = simulate_seasonal(12, 60)[0]
    values = [y, y[::-1] * 3, np.full(60, np.nan), y[:1], np.zeros(60), y[:30]]
    windows = [make_window(series, 4, "MS", (12,)) for series in values]
    first, second, blank, single, zeros, shorter = ZeroShotModel().predict_windows(windows)
    assert isinstance(blank, Failure)
    assert np.isfinite(single.quantiles).all()
    assert not zeros.quantiles.any()
    for index, prediction in ((0, first), (1, second), (5, shorter)):
        expected = predict_one(windows[index]).quantiles
        np.testing.assert_allclose(prediction.quantiles, expected, rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_training_code_runs_the_shipped_network(layout, root, monkeypatch):
    monkeypatch.syspath_prepend(root / "benchmarks/pretraining")
    import torch
    import train

    with torch.random.fork_rng():
        torch.manual_seed(0)
        batch = train.Simulator("cpu").simulate(layout.name, 2, 3)
    weights = {
        name: torch.tensor(values, requires_grad=True)
        for name, values in load_layers().weights.items()
    }
    layers = Layers(weights, train.TorchBackend(torch.float32))
    expected, _ = compute_quantiles(layers, layout, layout.context_tokens, *batch[:3])
    arrays = [tensor.numpy() for tensor in batch[:3]]
    actual, _ = compute_quantiles(load_layers(), layout, layout.context_tokens, *arrays)
    np.testing.assert_allclose(actual, expected.detach(), rtol=1e-3, atol=1e-3)
    train.compute_loss(layers, layout, torch.tensor(QUANTILE_LEVELS), *batch).backward()
    gradient = weights["blocks.0.qkv.weight"].grad
    assert gradient.isfinite().all()
    assert gradient.any()


def test_point_forecast_of_erratic_demand_is_its_mean():
    y = np.random.default_rng(0).poisson(0.4, 120).astype(float)  # Its median is 0.
    prediction = predict_one(make_window(y, 12, "MS", (12,)))
    np.testing.assert_allclose(prediction.point, prediction.expected_value)
    assert prediction.point.mean() == pytest.approx(y.mean(), rel=0.2)
