"""Theta, STL + ARIMA and the baselines against references."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.forecasting.theta import ThetaModel
from statsmodels.tsa.seasonal import MSTL

from selection import RollingOrigin, StlArima, Theta, search
from selection.data import as_series
from selection.evaluation.windows import build_full_window
from selection.features.transforms import IDENTITY
from selection.models.stl.adjustment import StlConfig, remove_seasons


def test_theta_matches_statsmodels(monthly):
    y = monthly(120)
    model = search(y, 18, spaces=Theta()).model("Theta")
    reference = ThetaModel(y, period=12).fit()
    assert model.params["drift"] == pytest.approx(reference.params["b0"] / 2)
    np.testing.assert_allclose(model.forecast()["forecast"], reference.forecast(18), rtol=2e-3)


def test_theta_detects_smooth_season_in_three_cycles():
    y = 100 + 25 * np.sin(np.arange(49) * np.pi / 6) + np.random.default_rng(0).normal(size=49)
    forecast = search(y[:37], 12, spaces=Theta(), season_length=12).model("Theta").forecast()
    assert np.abs(forecast["forecast"] - y[37:]).max() < 5


def test_robust_stl_with_drift_matches_reference_rmse():
    t = np.arange(144)
    y = 20 + 0.1 * t + 5 * np.sin(2 * np.pi * t / 12) + np.random.RandomState(8).normal(0, 0.6, 144)
    space = StlArima(2, 1, 0, constant=True, robust=True)
    result = search(y, 24, spaces=space, season_length=12, holdout=24)
    rmse = result.holdout.set_index("model")["rmse"]
    assert rmse["STL(robust) + ARIMA(2,1,0) with drift"] == pytest.approx(0.886, abs=5e-4)
    assert rmse["Seasonal naive"] == pytest.approx(2.084, abs=5e-4)


def test_several_seasons_match_statsmodels_mstl():
    t = np.arange(300)
    y = (
        3 * np.sin(2 * np.pi * t / 6)
        + 4 * (t % 20 < 5)
        + np.random.default_rng(0).normal(0, 0.3, 300)
    )
    window = build_full_window(as_series(y, season_length=[6, 20]))
    adjusted = remove_seasons(window, IDENTITY, StlConfig(False, None, None, 1))
    expected = y - MSTL(y, periods=[6, 20]).fit().seasonal.sum(axis=1)
    np.testing.assert_allclose(adjusted.window.y, expected, atol=1e-8)


def test_baselines_skip_missing_values():
    y = [1, 2, 3, 4, 5, 6, 7, 8, 9, None, 11, None, 0, 0, 0, 0]
    result = search(y, 4, spaces=Theta(), season_length=4, cv=RollingOrigin(origins=[12]))
    forecasts = result.backtests.groupby("model")["forecast"].agg(list)
    assert forecasts["Naive"] == [11, 11, 11, 11]
    assert forecasts["Seasonal naive"] == [9, 6, 11, 8]
    assert forecasts["Drift"] == [13, 14, 15, 16]


def test_hourly_data_have_a_weekly_naive_baseline():
    y = pd.Series(
        np.random.default_rng(0).random(900), pd.date_range("2024", periods=900, freq="h")
    )
    forecast = search(y, 24, spaces="theta", n_jobs=1).model("Weekly naive").forecast()
    np.testing.assert_allclose(forecast["forecast"], y.iloc[-168:-144])
