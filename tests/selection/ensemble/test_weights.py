"""The combination's weights, and the weighted trimmed mean."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from selection import Arima, RollingOrigin, search, search_many
from selection.ensemble.combination import TRIM_FRACTION, compute_trimmed_mean

MEAN_MODEL, RANDOM_WALK = Arima(0, 0, 0, constant=True), Arima(0, 1, 0, constant=False)


def test_trimmed_mean_matches_scipy_on_repeated_values():
    rng = np.random.default_rng(0)
    for _ in range(20):
        values, repeats = rng.normal(size=(6, 4)), rng.multinomial(100, np.ones(6) / 6)
        expected = stats.trim_mean(values.repeat(repeats, axis=0), TRIM_FRACTION)
        np.testing.assert_allclose(compute_trimmed_mean(values, repeats / 100), expected)


def get_mean_model_weight(result):
    return result.model("Combination").params["ARIMA(0,0,0) with mean"]


def test_weights_concentrate_as_the_origin_count_grows():
    y = np.random.default_rng(0).normal(size=1500)
    few_origins, many_origins = (
        search(y, 10, spaces=[MEAN_MODEL, RANDOM_WALK], cv=RollingOrigin(folds=fold_count))
        for fold_count in (2, 60)
    )
    assert 0.4 < get_mean_model_weight(few_origins) < 0.65
    assert get_mean_model_weight(many_origins) > 0.8


def test_weights_use_a_user_defined_metric():
    y = np.random.default_rng(0).normal(size=1500)

    def compute_relative_error(actual, forecast):
        return np.mean(np.abs(actual - forecast)) / (0.1 + np.mean(np.abs(forecast)))

    result = search(y, 10, spaces=[MEAN_MODEL, RANDOM_WALK], metric=compute_relative_error)
    assert result.recommended.name in ("ARIMA(0,1,0)", "Naive")


def get_fold_losses(result, name):
    backtests = result.backtests.query("model == @name")
    errors = (backtests["actual"] - backtests["forecast"]).abs()
    return errors.groupby(backtests["origin"]).mean().to_numpy()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("step", "origin_count"), [(4, 5), (2, 3)])
def test_weights_follow_the_documented_formula(seed, step, origin_count):
    y = np.random.default_rng(seed).normal(100, 5, 100)
    spaces, cv = [MEAN_MODEL, "zero_shot"], RollingOrigin(folds=5, step=step)
    result = search(y, 4, spaces=spaces, cv=cv)
    names = ["ZeroShot", "ARIMA(0,0,0) with mean"]
    losses = np.array([get_fold_losses(result, name) for name in names])
    best, other = losses[np.argsort(losses.sum(axis=1))]
    statistic = origin_count * np.mean(other - best) ** 2 / np.mean((other - best) ** 2)
    assert all(best.sum() < get_fold_losses(result, name).sum() for name in ("Naive", "Drift"))
    expected_odds = 4 * (losses[1].sum() / losses[0].sum()) ** statistic
    weights = result.model("Combination").params
    assert weights[names[0]] / weights[names[1]] == pytest.approx(expected_odds)


@pytest.mark.parametrize("seed", range(3))
def test_member_that_loses_nearly_every_fold_keeps_little_weight(seed):
    rng = np.random.default_rng(seed)
    y = 0.1 * np.arange(200) + rng.normal(size=200)
    drift_model = Arima(0, 1, 1, constant=True)
    result = search(y, 10, spaces=[MEAN_MODEL, drift_model], cv=RollingOrigin(folds=6))
    assert result.model("Combination").params.get("ARIMA(0,0,0) with mean", 0) < 0.05


def test_weights_of_a_series_are_the_same_in_a_panel():
    rng = np.random.default_rng(0)
    settings = {"spaces": [MEAN_MODEL, RANDOM_WALK], "n_jobs": 1}
    series = {i: pd.Series(rng.normal(size=60)) for i in range(12)}
    panel_weight = get_mean_model_weight(search_many(series, 6, **settings)[0])
    assert panel_weight == get_mean_model_weight(search(series[0], 6, **settings))


@pytest.mark.parametrize("seed", range(4))
def test_high_last_value_of_white_noise_does_not_raise_the_forecast(seed):
    y = 100 * np.random.default_rng(seed).lognormal(0, 0.7, 96)
    y[-1] = 6 * np.median(y)
    result = search(y, 12)
    assert result.unusual.empty
    assert result.forecast()["forecast"].mean() < 1.5 * y.mean()


def test_forecast_of_a_random_walk_stays_near_its_last_value():
    y = 100 + np.random.default_rng(0).normal(size=96).cumsum()
    offsets = search(y, 12).forecast()["forecast"].to_numpy() - y[-1]
    assert np.all(np.abs(offsets) < 0.4 * np.sqrt(np.arange(1, 13)))


def test_much_better_baseline_is_recommended():
    y = np.resize([5.0, 9, 2, 7], 200) + np.random.default_rng(0).normal(0, 0.01, 200)
    assert search(y, 4, spaces=MEAN_MODEL, season_length=4).recommended.name == "Seasonal naive"
