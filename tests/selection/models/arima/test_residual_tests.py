"""Residual tests, fixed Box-Cox lambdas, and the explanation of the differencing."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import boxcox, inv_boxcox
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.stats.stattools import jarque_bera
from statsmodels.tsa.stattools import breakvar_heteroskedasticity_test

from selection import Arima, InputError, Sarima, StlArima, Theta, load, search, select_order


@pytest.mark.parametrize("growth", [0, 2, -1.5])
def test_residual_tests_match_statsmodels(growth):
    y = np.random.default_rng(0).normal(size=101) * np.exp(np.linspace(0, growth, 101))
    y[40] = np.nan
    best = select_order(y, Arima(1, 0, 0)).best
    residuals, tests = best.residuals.to_numpy(), best.residual_tests
    expected = [
        acorr_ljungbox(residuals, [10], model_df=1).iloc[0],
        jarque_bera(residuals)[:2],
        tuple(breakvar_heteroskedasticity_test(residuals))[:2],
    ]
    np.testing.assert_allclose(tests[["statistic", "p_value"]], expected)
    assert ("the variance changes over time" in best.summary()) == bool(growth)
    assert f"Jarque-Bera: statistic = {expected[1][0]:.2f}" in best.summary()


def test_exact_fit_has_no_residual_tests():
    assert select_order(np.full(30, 5.0)).best.residual_tests.empty


def test_standard_errors_are_a_series_by_term(monthly):
    best = select_order(monthly(), Arima(1, 1, 1, constant=True)).best
    pd.testing.assert_series_equal(best.standard_errors, best.coefficients["std_error"][:-1])
    assert best.coefficients.index.tolist() == ["drift", "ar.L1", "ma.L1", "sigma2"]


def test_fixed_lambda_equals_a_fit_to_the_transformed_series(monthly):
    best = select_order(monthly(), Arima(1, 1, 0, constant=False, transform=0.5)).best
    expected = select_order(boxcox(monthly(), 0.5), Arima(1, 1, 0, constant=False)).best
    assert (best.name, best.boxcox_lambda) == ("ARIMA(1,1,0), Box-Cox(0.5)", 0.5)
    assert best.loglik == pytest.approx(expected.loglik)
    columns = ["forecast", "lower_95", "upper_95"]
    np.testing.assert_allclose(
        best.forecast(3)[columns], inv_boxcox(expected.forecast(3)[columns], 0.5)
    )


def test_fixed_lambdas_are_saved_beside_named_transforms(monthly, tmp_path):
    orders = select_order(monthly(), Arima(0, 1, 1, transform=[0, 0.25, 0.5]))
    loaded = load(orders.save(tmp_path / "orders"))
    assert set(loaded.leaderboard["transform"]) == {"log", "0.25", "0.5"}
    assert loaded.model("ARIMA(0,1,1), Box-Cox(0.25)").boxcox_lambda == 0.25


def test_theta_and_stl_take_a_fixed_lambda(monthly):
    result = search(monthly(), 3, spaces=[Theta(transform=0.5), StlArima(0, 1, 0, transform=0.5)])
    for name in ("Theta, Box-Cox(0.5)", "STL + ARIMA(0,1,0), Box-Cox(0.5)"):
        assert result.model(name).transform.power == 0.5


@pytest.mark.parametrize("transform", [-0.5, 3, True, np.nan, "0.5"])
def test_invalid_lambda_is_refused(transform):
    with pytest.raises(InputError, match="Box-Cox lambda from 0 to 2"):
        Sarima(transform=transform)


@pytest.mark.parametrize(
    ("settings", "selected", "sentence"),
    [
        ({}, {"d", "D", ""}, "until KPSS finds it stationary"),
        ({"d": 1}, {"D", ""}, "d=1 was requested, so KPSS did not select it."),
        ({"D": 0}, {"d", ""}, "D=0 was requested"),
    ],
)
def test_only_a_test_that_selected_a_setting_explains_it(
    monthly, tmp_path, settings, selected, sentence
):
    orders = select_order(monthly(), Sarima(p=0, q=1, P=0, Q=1, **settings))
    assert set(orders.tests["selects"]) == selected
    text = orders.report(tmp_path / "report.html").read_text()
    assert sentence in text
    assert ("until KPSS" in text) == ("d" in selected)
