"""Fitted values are one-step forecasts, in the data's units, for every kind of model."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.exponential_smoothing.ets import ETSModel
from statsmodels.tsa.statespace.sarimax import SARIMAX

from selection import Arima, Custom, Ets, RollingOrigin, load, search, select_order
from selection.ensemble.combination import compute_trimmed_mean

OPTIONS = {"n_jobs": 1, "cv": RollingOrigin(folds=2)}


def simulate_series(length=72, frequency="MS", period=12):
    rng, steps = np.random.default_rng(0), np.arange(length)
    values = 100 + 10 * np.sin(2 * np.pi * steps / period) + rng.normal(0, 1, length).cumsum() / 2
    index = pd.date_range("2015-01", periods=length, freq=frequency)
    return pd.Series(values + rng.normal(0, 1, length), index)


@pytest.mark.parametrize("is_log", [False, True])
@pytest.mark.parametrize("is_searched", [False, True])
def test_arima_matches_statsmodels_from_the_first_step(is_log, is_searched):
    y = simulate_series(period=1)
    space = Arima(1, 1, 1, constant=False, transform="log" if is_log else None)
    if is_searched:
        result = search(y, 3, spaces=space, **OPTIONS)
        model = result.model(result.leaderboard.query("family != 'baseline'")["model"].iloc[0])
    else:
        model = select_order(y, space).best
    reference = SARIMAX(np.log(y) if is_log else y, order=(1, 1, 1), use_exact_diffuse=True)
    expected = reference.filter(model.params.to_numpy()).fittedvalues[1:]
    expected = np.exp(expected) if is_log else expected
    pd.testing.assert_series_equal(model.fitted_values, expected, rtol=1e-6, check_names=False)


def test_ets_matches_statsmodels():
    y = simulate_series()
    model = search(y, 3, spaces=Ets(error="A", trend="N", season="N"), **OPTIONS).model(
        "ETS(A,N,N)"
    )
    reference = ETSModel(y).smooth([model.params["alpha"], model.params["initial_level"]])
    np.testing.assert_allclose(model.fitted_values, reference.fittedvalues)


def test_baselines_are_lagged_values_and_gaps_are_omitted():
    y = simulate_series()
    y.iloc[40] = np.nan
    result = search(y, 3, spaces="theta", **OPTIONS)
    for name, lag in (("Naive", 1), ("Seasonal naive", 12)):
        expected = y.shift(lag)[y.notna()].dropna().rename("fitted")
        pd.testing.assert_series_equal(result.model(name).fitted_values, expected, check_freq=False)


def test_custom_forecaster_sees_only_earlier_values():
    y = simulate_series()
    space = Custom(lambda y, horizon: np.full(horizon, y.mean()), name="mean")
    fitted = search(y, 3, spaces=space, **OPTIONS).model("mean").fitted_values
    np.testing.assert_allclose(fitted, y.expanding().mean().shift()[12:])


def test_long_series_needs_few_forecasts():
    y, lengths = simulate_series(5_000, "h", 24), []

    def forecast_last(y, horizon):
        lengths.append(len(y))
        return np.full(horizon, y.iloc[-1])

    model = search(y, 3, spaces=Custom(forecast_last, name="last"), **OPTIONS).model("last")
    lengths.clear()
    np.testing.assert_allclose(model.fitted_values, y.shift()[-48:])
    assert lengths == list(range(5_000 - 48, 5_000))


def test_zero_shot_and_the_combination(tmp_path):
    y = simulate_series()
    result = search(y, 3, spaces=["zero_shot", "theta"], **OPTIONS)
    earlier = search(y[:60], 1, spaces="zero_shot", **OPTIONS).model("ZeroShot").forecast()
    fitted = result.model("ZeroShot").fitted_values
    assert fitted[y.index[60]] == pytest.approx(earlier["forecast"].item(), rel=1e-5)

    combination = result.model("Combination")
    members = np.array([member.fitted_values[fitted.index] for member in combination.members])
    expected = compute_trimmed_mean(members, combination.params.to_numpy())
    np.testing.assert_allclose(combination.fitted_values, expected)
    loaded = load(result.save(tmp_path / "run.sweepcast")).model("Combination")
    pd.testing.assert_series_equal(loaded.fitted_values, combination.fitted_values)


@pytest.mark.parametrize("bounds", [None, (0, 300)])
def test_fitted_value_of_an_outlier_is_an_ordinary_value(bounds):
    clean = simulate_series()
    y = clean.mask(clean.index == clean.index[50], 250)
    spaces = ["theta", "stl", Arima(1, 1, 1)]
    result = search(y, 3, spaces=spaces, bounds=bounds, **OPTIONS)
    for name in result.leaderboard.query("family != 'baseline'").groupby("family").head(1)["model"]:
        fitted = result.model(name).fitted_values
        assert fitted[y.index[50]] == pytest.approx(clean.iloc[50], abs=8), name


@pytest.mark.slow
def test_analogues_have_fitted_values():
    y = simulate_series(24 * 40, "h", 24)
    fitted = search(y, 24, spaces="analogues", **OPTIONS).model("Analogues").fitted_values
    assert len(fitted) == 100_000 // len(y)
    assert 0.8 < (fitted - y).abs().mean() < 3  # The noise alone has a mean absolute value of 0.8.
