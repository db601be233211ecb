"""`select_order`: ranking, differencing tests, groups and regressors."""

import warnings

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.seasonal import STL
from statsmodels.tsa.stattools import kpss

from selection import Arima, Ets, InputError, Sarima, select_order


def generate_noise(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


@pytest.mark.parametrize("criterion", ["aic", "aicc", "bic"])
def test_leaderboard_is_ranked_by_the_criterion_formula(co2, criterion):
    orders = select_order(co2, criterion=criterion)
    leaderboard = orders.leaderboard
    k, n = leaderboard[["p", "q", "P", "Q"]].sum(axis=1) + 1, 444 - 13
    penalty = {"aic": 2 * k, "aicc": 2 * k * n / (n - k - 1), "bic": k * np.log(n)}[criterion]
    np.testing.assert_allclose(leaderboard[criterion], penalty - 2 * leaderboard["loglik"])
    assert leaderboard[criterion].is_monotonic_increasing
    assert leaderboard["rank"].tolist() == list(range(1, 97))
    assert (orders.best.order, orders.best.seasonal_order) == ((0, 1, 1), (0, 1, 1, 12))


def test_differencing_tests_match_statsmodels(co2):
    tests = select_order(co2).tests
    decomposition = STL(co2, seasonal=11, seasonal_deg=0).fit(inner_iter=2)
    strength = 1 - decomposition.resid.var() / (decomposition.resid + decomposition.seasonal).var()
    with warnings.catch_warnings(action="ignore"):
        statistic = kpss(co2.diff(12).dropna(), nlags=int(3 * 432**0.5 / 13))[0]
    assert tests["test"].tolist() == ["seasonal strength", "KPSS", "ADF", "KPSS", "ADF"]
    np.testing.assert_allclose(tests["statistic"][:2], [strength, statistic])


@pytest.mark.parametrize("d", [0, 1, 2])
def test_d_follows_the_order_of_integration(d):
    y = generate_noise(300)
    for _ in range(d):
        y = y.cumsum()
    leaderboard = select_order(y).leaderboard
    assert set(leaderboard["d"]) == {d}
    assert set(leaderboard["constant"]) == ({False, True} if d < 2 else {False})


def test_d_is_tested_on_regression_residuals():
    random_walk = generate_noise(300, 1).cumsum()
    frame = pd.DataFrame({"y": 5 * random_walk + generate_noise(300), "x": random_walk})
    assert select_order(frame, target="y", known="x").best.order[1] == 0


def test_short_series_limit_the_grid_and_fail_overparameterized_orders(monthly):
    leaderboard = select_order(monthly(24)).leaderboard
    assert leaderboard[["P", "D", "Q"]].to_numpy().max() == 0
    leaderboard = select_order(generate_noise(8), Arima(range(8), 0, 0, constant=False)).leaderboard
    assert leaderboard.loc[leaderboard["status"] == "failed", "p"].tolist() == [6, 7]


def test_non_seasonal_lags_stay_below_the_season_length():
    leaderboard = select_order(generate_noise(100), season_length=4).leaderboard
    assert (
        leaderboard.loc[leaderboard["P"] > 0, "p"].max()
        == leaderboard.loc[leaderboard["Q"] > 0, "q"].max()
        == 3
    )


def test_large_seasonal_coefficient_is_not_flagged_as_a_unit_root():
    y = generate_noise(168 * 8).reshape(8, 168)
    for cycle in range(1, 8):
        y[cycle] += 0.6 * y[cycle - 1]
    orders = select_order(y.ravel(), Sarima(0, 0, 0, None, 0, 0), season_length=168)
    assert orders.best.params["ar.S.L168"] == pytest.approx(0.6, abs=0.06)
    assert orders.leaderboard["reason"][0] == ""


def test_best_skips_an_ar_unit_root_unless_orders_are_explicit():
    y = 10 * np.sin(np.arange(120) * 0.9) + 0.05 * generate_noise(120)
    automatic = select_order(y, Arima(d=0))
    assert "AR" in automatic.leaderboard["reason"][0]
    assert automatic.best.name != automatic.leaderboard["model"][0]
    assert "unit circle" in automatic.notes[0]
    explicit = select_order(y, Arima(range(4), 0, range(3)))
    assert explicit.best.name == explicit.leaderboard["model"][0]


def test_groups_are_ranked_separately_and_compared_by_backtest():
    y = 1e-3 * np.exp(0.04 * np.arange(120) + 0.01 * generate_noise(120))
    orders = select_order(y, Arima(0, 1, range(2), transform=[None, "log"]))
    leaderboard = orders.leaderboard
    assert leaderboard.groupby("aic_group")["rank"].min().tolist() == [1, 1]
    # Comparing the AIC across groups would select the untransformed model.
    assert leaderboard.loc[leaderboard["aic"].idxmin(), "transform"] != "log"
    assert leaderboard["transform"][0] == "log"
    assert orders.best.name.endswith("log")


@pytest.mark.parametrize(
    ("y", "m", "expected"),
    [
        (np.full(30, 37.5), 12, [37.5, 37.5]),
        (0.1 * np.arange(30), 1, [3.0, 3.1]),
        (np.tile([1.0, 5, 2, 9], 8), 4, [1, 5]),
    ],
)
def test_deterministic_patterns_are_forecast_exactly(y, m, expected):
    forecast = select_order(y, season_length=m).best.forecast(2)
    np.testing.assert_allclose(forecast, np.tile(expected, (6, 1)).T)


def test_leading_and_trailing_missing_values_have_no_effect(monthly):
    y = monthly()
    padded = y.reindex(pd.date_range("2014-06-01", "2022-04-01", freq="MS", name="month"))
    pd.testing.assert_frame_equal(
        select_order(padded).best.forecast(), select_order(y).best.forecast()
    )


def test_second_season_gets_fourier_terms_selected_by_the_criterion():
    t = np.arange(1100 + 60)
    pattern = 8 * np.sin(2 * np.pi * t / 365) + 5 * np.cos(4 * np.pi * t / 365) + 4 * (t % 7 == 5)
    y = (pattern + generate_noise(len(t)))[:1100]
    best = select_order(y, Sarima(1, 0, 0, 0, 1, 1), season_length=[7, 365], criterion="bic").best
    assert "Fourier(365:2)" in best.name
    assert np.abs(best.forecast(60)["forecast"] - pattern[1100:]).max() < 0.7


def test_long_series_is_truncated_unless_history_is_set():
    y, grid = generate_noise(3000), {"p": 1, "d": 0, "q": 0, "P": 0, "D": 0, "Q": 0}
    assert "last 2,000 of 3,000" in select_order(y, Sarima(**grid), season_length=4).notes[0]
    untruncated = select_order(y, Sarima(**grid, history=3000), season_length=4)
    assert (untruncated.notes, len(untruncated.best.residuals)) == ((), 3000)


def test_constant_and_collinear_regressors_are_dropped_with_a_note(monthly):
    frame = monthly().to_frame().assign(x=generate_noise(84), flat=3.0)
    frame = frame.assign(twice=2 * frame["x"], december=(frame.index.month == 12) * 1.0)
    known = ["x", "flat", "twice", "december"]
    orders = select_order(frame, Sarima(0, 1, 1, 0, 1, 1), target="sales", known=known)
    assert orders.notes[0].startswith("Dropped flat, twice, december")
    assert orders.best.params.index.tolist() == ["x", "ma.L1", "ma.S.L12", "sigma2"]
    with pytest.raises(InputError, match=r"(?s)(?=.*'x')(?=.*2022-01-01)"):
        orders.best.forecast(3)


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        (([1.0, 2.0],), {}, "No order could be fitted"),
        (([3, 0, 1] * 9, Arima(transform="log")), {}, "above zero"),
        ((generate_noise(50), Sarima(P=1)), {}, "season_length"),
        ((generate_noise(50), Ets()), {}, "use search"),
        ((generate_noise(50),), {"criterion": "hqic"}, "aic, aicc, bic"),
    ],
)
def test_select_order_rejects_invalid_input(arguments, keywords, message):
    with pytest.raises(InputError, match=message):
        select_order(*arguments, **keywords)
