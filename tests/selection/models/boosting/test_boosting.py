"""The gradient-boosting family. Its simulation studies are in benchmarks/boosting_accuracy.py."""

import json
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from search_spaces import Boosting
from selection.base.errors import FitError
from selection.models.boosting import FAMILY
from selection.models.family import SearchContext
from selection.models.prediction import PROBABILITIES
from tests.selection.models.boosting.helpers import (
    LOWER_INDEX,
    UPPER_INDEX,
    WEEKLY_PATTERN,
    build_window,
    fit_model,
    forecast_tail,
    predict_from_origin,
    propose_candidates,
    simulate_shop,
    truncate_window,
)

pytestmark = pytest.mark.filterwarnings("error")


def predict_points(model, windows):
    return [
        item if isinstance(item, str) else item.point for item in model.predict_windows(windows)
    ]


@pytest.fixture(scope="module")
def shops():
    windows = [simulate_shop(seed, n) for seed, n in enumerate([400, 300, 150])]
    return windows, fit_model(
        [truncate_window(window, len(window.y) - 30) for window in windows], 14
    )


def test_forecast_is_independent_of_other_windows_in_batch(shops):
    windows, model = shops
    requests = [
        truncate_window(w, n, h)
        for w in [*windows, simulate_shop(9)]
        for n, h in [(120, 14), (3, 1), (100, 30)]
    ]
    blank = replace(requests[0], y=np.full(120, np.nan))
    failure, *batch_points = predict_points(model, [blank, *requests])
    assert "no observations" in failure
    for window, points in zip(requests, batch_points, strict=True):
        np.testing.assert_array_equal(predict_points(model, [window])[0], points)


def test_backtest_points_equal_forecast_points(shops):
    windows, model = shops
    training_windows = [truncate_window(window, len(window.y) - 30) for window in windows]
    requests = [truncate_window(window, len(window.y) - 20, 14) for window in windows]
    (points,) = FAMILY.model.backtest(propose_candidates(14), training_windows, requests)
    np.testing.assert_array_equal(points, predict_points(model, requests))


def test_importances_rank_the_informative_regressor_first():
    rng = np.random.default_rng(0)
    known = {"price": rng.normal(size=150), "noise": rng.normal(size=150)}
    window = build_window(rng.normal(100 - 10 * known["price"]), known=known)
    importances = fit_model([window], 3).fit(window).importances
    assert "price" in importances.index[0]
    assert importances.filter(like="noise").sum() < 0.05
    assert importances.sum() == pytest.approx(1)
    assert importances.is_monotonic_decreasing
    schema = FAMILY.get_state_schema(propose_candidates(3)[0])
    assert set(schema.feature_names) < set(importances.index)


def test_new_series_takes_its_yearly_peak_from_the_panel():
    rng = np.random.default_rng(0)
    grid = pd.date_range("2010-02-05", periods=104, freq="W-FRI")
    pattern = 1 + 0.6 * ((grid.month == 12) & (abs(grid.day - 22) < 4))
    stores = [
        truncate_window(
            build_window(rng.normal(size * pattern, size / 40), seasons=(52,), grid=grid), 91, 13
        )
        for size in rng.uniform(1e3, 1e4, 12)
    ]
    new_store = replace(
        stores[0],
        y=rng.normal(500, 12, 6),
        known=np.empty((19, 0)),
        observed=np.empty((6, 0)),
        seasons=(),
        start=85,
    )
    new, old = predict_points(fit_model([*stores, new_store], 13), [new_store, stores[0]])
    np.testing.assert_allclose(new, 500 * pattern[91:], rtol=0.08)
    np.testing.assert_allclose(old, np.median(stores[0].y) * pattern[91:], rtol=0.08)


@pytest.mark.parametrize(("rising", "falling"), [("city", "beach"), (10.0, 20.0)])
def test_static_attribute_decides_the_trend(rising, falling):
    rng = np.random.default_rng(0)
    stores = [
        replace(
            build_window(1000 + rng.normal(drift, 1, 30).cumsum(), None, ()),
            static={"location": location},
        )
        for location, drift in [(rising, 0.5), (falling, -0.5)] * 20
    ]
    model = fit_model(stores, 8)
    history = build_window(rng.normal(1000, 0.7, 10), None, ())
    rising_point, falling_point = (
        model.fit(replace(history, static={"location": location})).predict(np.empty((8, 0))).point
        for location in (rising, falling)
    )
    assert rising_point[-1] - falling_point[-1] == pytest.approx(8, rel=0.4)


@pytest.mark.parametrize("rate", [20, 0.5])
def test_closed_hours_and_days_stay_zero(rate):
    grid = pd.date_range("2024-01-01", periods=24 * 49, freq="h")
    is_open = (grid.hour >= 8) & (grid.hour < 20) & (grid.day_of_week < 6)
    y = np.random.default_rng(0).poisson(rate * is_open)
    window = build_window(y, seasons=(24, 168), grid=grid)
    n = 24 * 46
    prediction = predict_from_origin(fit_model([truncate_window(window, n)], 72), window, n, 72)
    assert not prediction.quantiles[:, ~is_open[n:]].any()
    assert not prediction.point[~is_open[n:]].any()
    assert prediction.point[is_open[n:]].mean() == pytest.approx(rate, rel=0.25)


def test_sparse_series_of_a_mixed_panel_get_their_mean():
    rng = np.random.default_rng(0)
    demands = [(rng.random(80) < 0.2) * rng.integers(1, 6, 80) for _ in range(30)]
    levels = rng.normal(100, 5, (5, 80))
    windows = [truncate_window(build_window(y, None, ()), 74, 6) for y in [*demands, *levels]]
    points = np.array(predict_points(fit_model(windows, 6), windows))
    assert points[:30].mean() == pytest.approx(0.6, rel=0.15)
    np.testing.assert_allclose(points[30:], 100, rtol=0.06)


def test_one_outlier_does_not_move_the_forecast(shops):
    (window, *_), model = shops
    window = truncate_window(window, 300, 14)
    y = window.y.copy()
    y[-10] = 999_999
    actual, expected = predict_points(model, [replace(window, y=y), window])
    np.testing.assert_allclose(actual, expected, rtol=0.3)


@pytest.mark.slow
@pytest.mark.parametrize("start", ["2024-03-04", "2024-09-30"])
def test_daily_pattern_follows_a_clock_change(start):
    grid = pd.date_range(start, periods=29 * 24, freq="h", tz="Europe/Berlin")
    pattern = 1 + 1.0 * ((grid.hour >= 8) & (grid.hour < 18))
    window = build_window(add_noise(pattern), seasons=(24, 168), grid=grid)
    np.testing.assert_allclose(forecast_tail(window, 72), pattern[-72:], rtol=0.2)


def test_longer_forecast_extends_shorter_forecast(shops):
    (window, *_), model = shops
    short, long = (predict_from_origin(model, window, 200, horizon) for horizon in (5, 200))
    np.testing.assert_allclose(long.quantiles[:, :5], short.quantiles)
    assert (np.diff(long.quantiles, axis=0) >= 0).all()
    lower, upper = long.quantiles[np.searchsorted(PROBABILITIES, [0.4, 0.6])]
    assert ((lower < long.center) & (long.center < upper)).all()
    assert np.nanmean(np.abs(long.center / window.y[200:] - 1)) < 0.06


def test_regressors_are_matched_by_name(shops):
    (window, *_), model = shops
    window = truncate_window(window, 300, 14)
    swapped = replace(window, known=window.known[:, ::-1], known_names=window.known_names[::-1])
    without = replace(window, known=window.known[:, :0], known_names=())
    first, second, third = predict_points(model, [window, swapped, without])
    np.testing.assert_allclose(second, first, rtol=1e-6)
    np.testing.assert_allclose(third, first, rtol=0.35)


def test_model_is_restored_from_weights_and_pickle(shops, tmp_path):
    (window, *_), model = shops
    (candidate,) = propose_candidates(14)
    assert (
        FAMILY.from_json(json.loads(json.dumps(FAMILY.to_json(candidate, None))), None) == candidate
    )
    np.savez(tmp_path / "weights.npz", **model.get_weights())
    with np.load(tmp_path / "weights.npz", allow_pickle=False) as weights:
        restored = FAMILY.model.restore(candidate, weights)
    expected = predict_from_origin(model, window, 370, 20).quantiles
    past = truncate_window(window, 370)
    for fit in (restored.fit(past), pickle.loads(pickle.dumps(model.fit(past)))):
        np.testing.assert_array_equal(fit.predict(window.known[370:390]).quantiles, expected)


def test_residuals_are_one_step_errors(shops):
    (window, *_), model = shops
    fit = model.fit(window)
    assert fit.residuals.shape == window.y.shape
    assert np.isnan(fit.residuals[np.isnan(window.y)]).all()
    assert np.nanstd(fit.residuals / window.y) == pytest.approx(0.05, rel=0.25)
    assert "Ljung-Box" in fit.summary()


@pytest.mark.parametrize(("shift", "factor"), [(0, 1e6), (0, 1e-9), (-100, 3e7)])
def test_forecast_is_scale_equivariant(shift, factor):
    window = replace(simulate_shop(0, 200), y=simulate_shop(0, 200).y + shift)
    scaled = replace(
        window, y=window.y * factor, known=window.known * 7, observed=window.observed / 3
    )
    expected = forecast_tail(window, 7) * factor
    np.testing.assert_allclose(forecast_tail(scaled, 7), expected, rtol=1e-9)


@pytest.mark.parametrize("closed_fraction", [0, 0.01])
def test_closure_flag_gives_forecast_near_zero(closed_fraction):
    window, closed = simulate_shop(0), np.arange(400) % 33 == 32
    y = window.y * np.where(closed, closed_fraction, 1)
    forecast = forecast_tail(build_window(y, known={"closed": closed}), 14)
    assert forecast[closed[-14:]].max() <= 800 * closed_fraction
    assert forecast[~closed[-14:]].min() > 40


@pytest.mark.slow
def test_leading_observed_regressor_is_used():
    signal = np.random.default_rng(0).normal(size=601)
    window = build_window(signal[:-1], None, (), observed={"orders": signal[1:]})
    folds = [truncate_window(window, n, 1) for n in range(500, 600)]
    points = np.ravel(
        FAMILY.model.backtest(propose_candidates(1), [truncate_window(window, 500)], folds)
    )
    assert np.std(points - window.y[500:]) < 0.6


def test_cumulative_series_continues_its_slope():
    open_days = np.arange(268) % 7 < 5
    y = np.cumsum(np.random.default_rng(0).poisson(40, 268) * open_days)
    increases = forecast_tail(build_window(y), 28) - y[239]
    np.testing.assert_allclose(increases, 40 * open_days[240:].cumsum(), rtol=0.1, atol=40)


def add_noise(values, deviation=0.02):
    return np.asarray(values) * np.random.default_rng(0).lognormal(0, deviation, len(values))


def test_level_shift_does_not_repeat_next_year():
    n = 450
    t = np.arange(n + 28)
    pattern = 100 * WEEKLY_PATTERN[t % 7] * (1 + (t > n - 356))
    forecast = forecast_tail(build_window(add_noise(pattern, 0.05)), 28)
    assert forecast.sum() == pytest.approx(pattern[-28:].sum(), rel=0.06)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("freq", "seasons"),
    [(None, ()), (None, (12,)), ("B", (5,)), ("15min", (96, 672)), ("QS", (4,)), ("100ms", ())],
)
def test_degenerate_series_get_finite_forecasts(freq, seasons, capfd):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=60)
    series = [noise, noise[:1], np.zeros(60), np.full(60, -3.5), 1e12 + noise, noise > 1.5]
    series += [np.where(noise > 0, np.nan, noise), np.append(noise[:30], np.full(30, np.nan))]
    windows = [
        build_window(
            y, freq, seasons, {"x": noise[: len(y)] > 0}, {"z": y * np.nan}, regions=("US",)
        )
        for y in series
    ]
    model = fit_model([*windows, build_window(np.full(9, np.nan), freq, ())], 3)
    fits = [model.fit(window) for window in windows]
    forecasts = [fit.predict(np.ones((8, 1))).quantiles for fit in fits]
    assert np.isfinite(forecasts).all()
    assert all(fit.summary() for fit in fits)
    assert (forecasts[2] == 0).all()
    np.testing.assert_allclose(forecasts[3], -3.5, rtol=1e-14)
    assert np.abs(forecasts[4][LOWER_INDEX : UPPER_INDEX + 1] - 1e12).max() < 5
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("y", [np.arange(5), np.ones(100), np.full(50, np.nan)])
def test_insufficient_variation_raises_fit_error(y):
    with pytest.raises(FitError, match="too few values that vary"):
        fit_model([build_window(y)], 3)


def test_settings_are_searched_and_named():
    window, (default,) = simulate_shop(0), propose_candidates(7)
    small, large = propose_candidates(7, Boosting(trees=[5, 20]))
    metadata = [FAMILY.model.describe(candidate, window) for candidate in (default, small)]
    assert [(row.name, row.is_automatic) for row in metadata] == [
        ("Boosting", True),
        ("Boosting(trees=5)", False),
    ]
    assert FAMILY.model.fit(large, [window]).fit(window).params["trees"] == 20


@pytest.mark.parametrize(
    ("frequency", "length", "series", "is_enabled"),
    [
        ("h", 500, 1, True),
        ("D", 30, 1, False),
        ("B", 200, 1, True),
        ("W-FRI", 70, 1, True),
        ("MS", 144, 1, False),
        ("QS-JAN", 80, 1, False),
        ("MS", 36, 100, True),
        ("QS-JAN", 40, 500, False),
        (None, 100, 1, False),
    ],
)
def test_default_search_enables_boosting_given_enough_data(frequency, length, series, is_enabled):
    context = SearchContext(4, (), length, length + 12, 0, series_count=series, frequency=frequency)
    assert FAMILY.defaults.is_enabled(context) is is_enabled


@pytest.mark.slow
def test_importing_family_does_not_import_lightgbm():
    code = "import sys, selection.models.boosting; sys.exit('lightgbm' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_extreme_observed_regressor_is_clipped_to_training_range():
    orders = np.random.default_rng(0).normal(size=601)
    orders[597] = 15
    window = build_window(100 + orders[:-1], observed={"orders": orders[1:]})
    model = fit_model([truncate_window(window, 590)], 1)
    assert 1.3 < predict_from_origin(model, window, 597, 1).center[0] - 100 < orders[:590].max()
