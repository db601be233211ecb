"""`search`: default behavior, metrics, the holdout and input validation."""

import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from selection import (
    Arima,
    Ets,
    InputError,
    Recurrent,
    RollingOrigin,
    Sarima,
    StlArima,
    Theta,
    search,
    select_order,
)


@pytest.mark.parametrize("m", [1, 12])
@pytest.mark.parametrize("n", [2, 3, 5, 13, 25])
def test_default_search_accepts_a_short_series(n, m):
    y = 50 + np.random.default_rng(n).normal(size=n)
    forecast = search(y, 12, season_length=m).forecast()
    assert np.isfinite(forecast).all(axis=None)
    assert forecast["forecast"].between(20, 80).all()


def test_default_leaderboard_has_aic_and_mase_of_every_order(co2):
    leaderboard = search(co2[-200:], 12).leaderboard
    orders = leaderboard[leaderboard["model"].str.match(r"SARIMA\(\d,1,\d\)\(\d,1,\d\)\[12\]$")]
    assert len(orders) == len(Sarima(max_order=4).list_orders()) == 60
    assert orders[["aic", "mase"]].notna().all(axis=None)
    assert set(leaderboard["family"]) == {
        "sarima",
        "stl",
        "ets",
        "theta",
        "zero_shot",
        "baseline",
        "combination",
    }
    assert leaderboard.query("status == 'ok'")["mase"].round(7).is_monotonic_increasing
    expected = select_order(co2[-200:], Sarima(d=1)).leaderboard.set_index("model")["aic"]
    np.testing.assert_array_equal(orders["aic"], expected[orders["model"]])


def test_scores_follow_their_formulas_and_skip_gaps(monthly):
    y = monthly()
    y.iloc[[10, 70]] = np.nan
    result = search(y, 6, spaces=Theta(), cv=RollingOrigin(folds=4, step=5, gap=2))
    backtests = result.backtests.query("model == 'Theta'").dropna()
    actual, forecast = backtests["actual"], backtests["forecast"]
    scales = [y[:origin].diff(12).abs().mean() for origin in backtests["origin"]]
    expected = {
        "mase": ((forecast - actual).abs() / scales).mean(),
        "rmse": metrics.root_mean_squared_error(actual, forecast),
        "mae": metrics.mean_absolute_error(actual, forecast),
        "smape": (200 * (forecast - actual).abs() / (forecast + actual)).mean(),
        "mape": 100 * metrics.mean_absolute_percentage_error(actual, forecast),
        "bias": (forecast - actual).mean(),
    }
    row = result.leaderboard.set_index("model").loc["Theta"]
    assert row[list(expected)].to_dict() == pytest.approx(expected)
    assert (len(backtests), set(backtests["lead"])) == (23, set(range(3, 9)))
    np.testing.assert_array_equal(actual, y[backtests["time"]])


def test_backtest_equals_a_fit_on_the_training_window(monthly):
    y, space = monthly(), Sarima(1, None, 1, 0, None, 1, constant=False)
    backtests = search(y, 6, spaces=space, cv=RollingOrigin(origins=[60])).backtests
    actual = backtests[backtests["model"].str.startswith("SARIMA")]["forecast"]
    np.testing.assert_allclose(actual, select_order(y[:60], space).best.forecast(6)["forecast"])


@pytest.mark.parametrize("window", [None, 50])
def test_parameters_are_fixed_and_states_updated_between_refits(monthly, window):
    y, space = monthly(), Arima(1, 1, 1, constant=True)
    cv = RollingOrigin(origins=[60, 70], refit_every=2, window=window)
    backtests = search(y, 6, spaces=space, cv=cv).backtests.query("fold == 2")
    first, second = (y[end - (window or end) : end] for end in (60, 70))
    exported = select_order(first, space).best.to_statsmodels().apply(second)
    actual = backtests[backtests["model"].str.startswith("ARIMA")]["forecast"]
    np.testing.assert_allclose(actual, exported.forecast(6), rtol=1e-7)


def test_metric_function_ranks_the_leaderboard(monthly):
    result = search(monthly(), 6, spaces=Ets(), metric=metrics.max_error)
    absolute_errors = (result.backtests["forecast"] - result.backtests["actual"]).abs()
    expected = absolute_errors.groupby(result.backtests["model"]).max().sort_values()
    np.testing.assert_allclose(result.leaderboard["max_error"], expected)


def test_bias_ranks_by_absolute_value(monthly):
    leaderboard = search(monthly(), 6, spaces=Ets(), metric="bias").leaderboard
    assert leaderboard["bias"].abs().is_monotonic_increasing
    assert leaderboard["bias"].min() < 0


@pytest.mark.parametrize("metric", ["mase", "mape"])
def test_undefined_metric_is_nan_and_falls_back_to_mae(metric):
    result = search([0] * 20 + [3, 0, 1, 0, 2, 0, 0, 4], 2, spaces=Theta(), metric=metric)
    assert result.leaderboard[metric].isna().all()
    assert result.metric == "mae"
    assert any(note.startswith("Ranked by MAE") for note in result.notes)


def test_ties_rank_the_simpler_model_first():
    leaderboard = search(np.full(40, 7.0), 3).leaderboard
    assert leaderboard["model"][0] == "Naive"
    assert (leaderboard["mae"][:20] == 0).all()


def test_equivalent_candidates_merge_and_distinct_ones_get_unique_names(monthly):
    y = monthly() + 5 * np.arange(84)
    once = search(y, 6, spaces=Arima(1, 1, 0)).leaderboard
    twice = search(y, 6, spaces=[Arima(1, 1, 0), Arima(1, None, 0)]).leaderboard
    assert set(twice["model"]) - set(once["model"]) == {"Combination"}
    noise = np.random.default_rng(0).normal(size=100)
    late_trend = noise + np.maximum(np.arange(100) - 70, 0) / 2
    leaderboard = search(late_trend, 5, spaces=Arima(0, [None, 1], 1, constant=False)).leaderboard
    assert {"ARIMA(0,1,1)", "ARIMA(0,1,1) [auto d]"} <= set(leaderboard["model"])


def test_failed_row_has_a_reason_and_cannot_be_fitted(monthly):
    result = search(monthly() - 110, 6, spaces=Theta(transform=[None, "log"]))
    row = result.leaderboard.iloc[-1]
    assert (row.model, row.status) == ("Theta, log", "failed")
    assert "above zero" in row.reason
    with pytest.raises(InputError, match="above zero"):
        result.model("Theta, log")
    with pytest.raises(InputError, match="Did you mean 'Theta'"):
        result.model("Thetta")


def test_seasonal_orders_are_tried_on_under_two_cycles():
    rng = np.random.default_rng(0)
    y = 100 + 60 * (np.arange(143) % 52 == 46) + rng.normal(size=143)
    result = search(y, 13, season_length=52, cv=RollingOrigin(origins=[91]))
    assert result.leaderboard.query("family == 'sarima'")["mae"].min() < 2


def test_holdout_is_excluded_from_the_search_and_included_in_the_final_fit(monthly):
    y = monthly()
    with_holdout, truncated = search(y, 6, holdout=12), search(y[:-12], 6)
    pd.testing.assert_frame_equal(with_holdout.leaderboard, truncated.leaderboard)
    expected, row = truncated.forecast(12), with_holdout.holdout.iloc[0]
    assert (row.model, row.recommended) == (truncated.recommended.name, True)
    assert row.mae == pytest.approx((expected["forecast"] - y[-12:]).abs().mean())
    assert row.coverage_80 == y[-12:].between(expected["lower_80"], expected["upper_80"]).mean()
    assert {"Naive", "Seasonal naive", "Drift", truncated.top_ranked.name} < set(
        with_holdout.holdout["model"]
    )
    assert with_holdout.forecast().index[0] == pd.Timestamp("2022-01-01")


@pytest.mark.parametrize(
    ("data", "keywords", "message"),
    [
        ([], {}, "no values|empty"),
        (["red", "green", "blue"], {}, "'red'"),
        ([1, 2, np.inf, 4], {}, "inf"),
        ([1.0], {}, "at least 2 observations"),
        (range(30), {"horizon": 0}, "horizon must be"),
        (range(30), {"horizon": 10**7}, "10,000; got 10000000"),
        (range(30), {"spaces": []}, "spaces is empty"),
        (range(30), {"spaces": [Sarima]}, r"such as Sarima\(\)"),
        (range(30), {"spaces": StlArima()}, "needs a season"),
        (range(30), {"metric": "r2"}, "mase, rmse"),
        (range(30), {"metric": metrics.r2_score}, "Lower must be better"),
        (range(30), {"holdout": 29}, "smaller holdout"),
        (range(30), {"n_jobs": 0}, "n_jobs"),
        (range(30), {"time_limit": -1}, "time_limit"),
        pytest.param(
            range(30_000),
            {"horizon": 2000, "cv": RollingOrigin(folds=2000, step=1)},
            "50,000,000",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_search_rejects_invalid_input(data, keywords, message):
    with pytest.raises(InputError, match=message):
        search(list(data), **keywords)


def test_recurrent_requires_the_neural_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "keras_tuner", None)
    with pytest.raises(InputError, match=r"The space Recurrent needs .*\[neural\]"):
        search(range(30), spaces=Recurrent())
