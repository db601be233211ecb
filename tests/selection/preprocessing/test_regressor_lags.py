"""Lags of regressors, and the limit on their extrapolation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from search_spaces import Sarima
from selection import search
from selection.models import theta
from selection.models.zero_shot import ZeroShotModel
from selection.models.zero_shot.inputs import NetworkInput
from selection.pipeline.feature_effects import build_effects_table
from selection.preprocessing.extrapolation import clip_future_regressors
from selection.preprocessing.lags import Lag, select_lags
from selection.preprocessing.windows import preprocess_window
from tests.selection.preprocessing.simulations import build_window, simulate_sales

SMALL_SARIMA = Sarima(p=(0, 1), q=0, P=0, Q=0)


def build_observed_window(y, x, freq="MS", horizon=0):
    window = replace(build_window(y, freq), observed=x[:, None], observed_names=("x",))
    return window.extend_horizon(np.empty((horizon, 0)))


def simulate_regressor(rng, n, autocorrelation):
    return lfilter([1], [1, -autocorrelation], rng.normal(size=n))


@pytest.mark.parametrize("autocorrelation", [0, 0.7, 1])
@pytest.mark.parametrize(("freq", "n", "m", "lag"), [("MS", 60, 12, 3), ("W-SUN", 156, 52, 9)])
def test_true_lag_is_selected_under_trend_and_season(freq, n, m, lag, autocorrelation):
    rng = np.random.default_rng(0)
    x = simulate_regressor(rng, n + lag, autocorrelation)
    base = simulate_sales(rng, n, m, 0.02)
    window = build_observed_window(base + 0.1 * base.mean() * x[:n], x[lag:], freq)
    assert select_lags(window)[0] == Lag("x", 0, False, lag)


def test_carryover_of_known_regressor_is_recovered():
    rng = np.random.default_rng(0)
    spend = rng.gamma(2, 10, 200)
    y = 500 + lfilter([3, 2, 1], [1], spend) + rng.normal(0, 5, 200)
    effects = preprocess_window(build_window(y, "W-SUN", known={"spend": spend})).effects
    assert list(effects.coefficients.values()) == pytest.approx([3, 2, 1], abs=0.1)


@pytest.mark.parametrize("autocorrelation", [0, 0.8, 1])
def test_independent_series_rarely_have_a_lag(autocorrelation):
    rng = np.random.default_rng(0)
    windows = [
        build_observed_window(*(simulate_regressor(rng, 96, autocorrelation) for _ in range(2)))
        for _ in range(100)
    ]
    assert sum(bool(select_lags(window)) for window in windows) <= 3


def test_autocorrelated_target_rarely_has_a_lag_of_white_noise():
    rng = np.random.default_rng(0)
    windows = [
        build_observed_window(simulate_regressor(rng, 400, 0.9), rng.normal(size=400), "D")
        for _ in range(300)
    ]
    assert sum(bool(select_lags(window)) for window in windows) <= 8


def test_one_coinciding_spike_is_not_a_lag():
    y, flag = np.random.default_rng(0).normal(100, 3, 120), np.zeros(120)
    y[55], flag[50] = 300, 1
    assert select_lags(build_window(y, "W-SUN", known={"flag": flag})) == ()


def test_observed_column_is_forecast_after_its_last_value():
    steps = np.arange(84)
    truth = 100 + steps + 20 * np.sin(steps * np.pi / 6)
    x = truth[:72] + np.random.default_rng(0).normal(0, 1, 72)
    x[-2:] = np.nan
    window = build_observed_window(np.ones(72), x, horizon=12)
    shifted = Lag("x", 0, False, 3).shift_column(window, window.known)
    np.testing.assert_array_equal(shifted[3:73], x[:70])
    np.testing.assert_allclose(shifted[73:], truth[70:81], atol=4)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["known", "observed"])
@pytest.mark.parametrize("space", ["theta", "dynamic_regression", SMALL_SARIMA])
def test_statistical_models_use_leading_indicator(space, kind):
    rng = np.random.default_rng(0)
    orders = rng.normal(200, 40, 102)
    expected = 50 + 0.8 * orders[:-3]
    frame = pd.DataFrame(
        {"y": expected + rng.normal(0, 4, 99), "orders": orders[3:]},
        pd.date_range("2016-01-01", periods=99, freq="MS"),
    )
    frame.iloc[96:, 0] = np.nan
    frame = frame if kind == "known" else frame[:96]
    result = search(frame, 3, target="y", spaces=space, n_jobs=1, **{kind: "orders"})
    np.testing.assert_allclose(result.forecast()["forecast"], expected[96:], rtol=0.03)
    assert result.unusual.empty
    assert not any("observed columns" in note for note in result.notes)


def test_effects_table_includes_lagged_effect():
    rng = np.random.default_rng(0)
    spend = rng.gamma(2, 10, 122)
    y = 500 + 2 * spend[:-2] + rng.normal(0, 3, 120)
    window = build_window(y, "W-SUN", known={"spend": spend[2:]})
    fit = theta.FAMILY.model.fit(theta.ThetaCandidate(None), window)
    assert build_effects_table(fit, window, 4).loc["spend", "effect"] == pytest.approx(2, rel=0.05)


def test_zero_shot_receives_shifted_observed_column():
    rng = np.random.default_rng(0)
    x = rng.normal(200, 40, 99)
    window = build_observed_window(x[:96] + rng.normal(0, 4, 96), x[3:], horizon=3)
    # With preprocessing, the effect is removed from the target instead, and added to the forecast.
    (covariate,) = NetworkInput.from_window(replace(window, preprocess=False)).covariates.T
    assert np.corrcoef(covariate[3:], x[3:])[0, 1] == pytest.approx(1)
    assert ZeroShotModel().predict_windows([window])[0].point == pytest.approx(x[96:], abs=5)


def build_price_window(y, prices, future_price):
    return build_window(y, "MS", known={"price": prices}).extend_horizon(np.array([[future_price]]))


def test_regressor_without_clear_effect_is_clipped_to_unit_leverage():
    rng = np.random.default_rng(0)
    prices = rng.normal(5, 0.002, 36)
    clipped = clip_future_regressors(build_price_window(rng.normal(100, 8, 36), prices, 5.5))[:, 0]
    np.testing.assert_array_equal(clipped[:36], prices)
    assert (clipped[36] - prices.mean()) ** 2 == pytest.approx(36 * prices.var())


def test_regressor_with_clear_effect_is_not_clipped():
    rng = np.random.default_rng(0)
    prices = rng.normal(5, 0.05, 36)
    window = build_price_window(300 - 40 * prices + rng.normal(0, 0.5, 36), prices, 6.0)
    assert clip_future_regressors(window)[-1, 0] == 6


@pytest.mark.slow
@pytest.mark.parametrize("seed", [17, 18, 19])
def test_near_constant_price_does_not_dominate_any_model(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"price": rng.normal(5, 0.002, 36), "y": rng.normal(100, 8, 36)},
        pd.date_range("2019-01-01", periods=36, freq="MS"),
    )
    spaces = ["theta", "zero_shot", SMALL_SARIMA]
    result = search(frame, 6, target="y", known="price", spaces=spaces, n_jobs=1)
    for name in result.leaderboard["model"]:
        forecast = result.model(name).forecast(future=pd.DataFrame({"price": [5.5] * 6}))
        np.testing.assert_allclose(forecast["forecast"], 100, rtol=0.3, err_msg=name)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n", [1, 2, 4, 7, 20, 45])
@pytest.mark.parametrize("kind", ["constant", "zero", "noise", "gaps", "exact"])
def test_degenerate_windows_give_finite_adjustments(kind, n):
    rng = np.random.default_rng(n)
    x = rng.normal(size=n + 1)
    targets = {"constant": np.ones(n), "zero": np.zeros(n), "exact": 1e9 * x[:-1]}
    y = targets.get(kind, rng.normal(size=n))
    if kind == "gaps":
        y[1::3] = np.nan
    observed = np.column_stack([x[1:], np.full(n, np.nan), np.ones(n), np.arange(n) % 4])
    known = np.column_stack([rng.normal(size=n), np.arange(n)])
    base = build_window(np.ones(50), "MS")
    window = replace(
        base,
        y=y,
        known=known,
        known_names=("noise", "time"),
        observed=observed,
        observed_names=("x", "empty", "constant", "periodic"),
    ).extend_horizon(np.full((3, 2), 1e6))
    assert np.isfinite(preprocess_window(window).adjustment.restore(np.ones(n + 3))).all()
    assert np.isfinite(NetworkInput.from_window(window).covariates).all()
    assert ("x" in [lag.name for lag in select_lags(window)]) == (kind == "exact" and n >= 20)
