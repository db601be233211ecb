"""Which model a search recommends, and the members of its combination."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from selection import Arima, Ets, Regression, RollingOrigin, Sarima, Theta, search
from selection.ensemble.combination import compute_trimmed_mean


def test_combination_is_recommended_over_the_top_ranked_model(monthly):
    result = search(monthly(), 12)
    assert result.recommended.name == "Combination" != result.top_ranked.name
    assert result.top_ranked.name in result.recommended.reason
    assert result.leaderboard.query("recommended")["model"].tolist() == ["Combination"]


def test_combination_is_the_trimmed_mean_of_its_members(monthly):
    spaces = [Ets(), Theta(), Sarima(), Arima(0, 1, 0, constant=True)]
    result = search(monthly(), 12, spaces=spaces, cv=RollingOrigin(folds=2))
    model = result.model("Combination")
    members = np.array([member.forecast()["forecast"] for member in model.members])
    assert len(members) >= 4
    weights = model.params.to_numpy()
    np.testing.assert_allclose(model.forecast()["forecast"], compute_trimmed_mean(members, weights))
    first_fold = result.backtests.query("fold == 1").pivot(
        index="lead", columns="model", values="forecast"
    )
    member_names = ["ETS average", "Theta", "SARIMA average", "ARIMA(0,1,0) with drift"]
    # With five copies of each of the four equal members, 20% is a whole number of values.
    expected = stats.trim_mean(first_fold[5 * member_names], 0.2, axis=1)
    np.testing.assert_allclose(first_fold["Combination"], expected)


def test_much_worse_member_is_dropped(co2):
    result = search(
        co2, 12, spaces=[Sarima(0, 1, 1, 0, 1, 1), Ets(), Arima(0, 1, 0, constant=False)]
    )
    assert "ARIMA(0,1,0)" not in result.model("Combination").params


@pytest.mark.parametrize("n", [80, 100, 104])
def test_season_with_at_most_two_cycles_is_forecast(n):
    rng = np.random.default_rng(0)
    y = 100 + np.resize(rng.normal(0, 20, 52), n + 13) + rng.normal(size=n + 13)
    assert np.abs(search(y[:n], 13, season_length=52).forecast()["forecast"] - y[n:]).mean() < 3
    nonseasonal = search(100 + rng.normal(size=n), 13, season_length=52).model("Combination")
    assert not any("D=1" in name for name in nonseasonal.params.index)


def test_single_grid_is_recommended_as_its_average(monthly):
    recommended = search(monthly(), 12, spaces=Sarima()).recommended
    assert recommended.name == "SARIMA average"
    members = np.array([member.forecast()["forecast"] for member in recommended.members])
    np.testing.assert_allclose(recommended.forecast()["forecast"], recommended.params @ members)


def test_space_without_automatic_rows_contributes_its_best_row(monthly):
    result = search(monthly(), 6, spaces=[Regression(), Theta()], metric="mae")
    best_name = result.leaderboard.query("family == 'regression'")["model"].iloc[0]
    assert set(result.model("Combination").params.index) == {best_name, "Theta"}


def test_linear_trend_crosses_zero_only_if_bounds_allow():
    assert search(40.0 - np.arange(40), 5).forecast()["forecast"].tolist() == [0] * 5
    result = search(40.0 - np.arange(40), 5, bounds=(-np.inf, None))
    assert result.recommended.name == "Drift"
    np.testing.assert_allclose(result.forecast()["forecast"], [0, -1, -2, -3, -4], atol=1e-9)


@pytest.mark.parametrize(("n", "horizon"), [(60, 12), (150, 6)])
def test_recommendation_uses_a_strong_regressor(n, horizon):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n + horizon)
    y = 100 + 10 * x + rng.normal(size=n + horizon)
    frame = pd.DataFrame({"y": y, "x": x})
    result = search(frame[:n], horizon, target="y", known="x", season_length=12)
    assert result.leaderboard.query("recommended")["regressors"].item() == "x"
    assert np.abs(result.forecast(future=frame[["x"]][n:])["forecast"] - y[n:]).mean() < 2


@pytest.mark.slow
def test_many_origins_select_the_true_family():
    rng, y = np.random.default_rng(0), np.zeros(1500)
    for t in range(2, 1500):
        y[t] = 1.3 * y[t - 1] - 0.9 * y[t - 2] + rng.normal()
    recommended = search(y, 4, spaces=["sarima", "ets", "theta"]).recommended
    names = recommended.params.index if recommended.name == "Combination" else [recommended.name]
    assert all(name.startswith("ARIMA") for name in names)
    leaderboard = search(y, 4).leaderboard
    assert leaderboard.query("recommended")["mase"].item() < 1.1 * leaderboard["mase"].min()
