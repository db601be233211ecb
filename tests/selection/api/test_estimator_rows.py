"""Rows and columns of X that `AutoForecaster` cannot take at face value."""

import warnings

import numpy as np
import pandas as pd
import pytest

from selection import Arima, AutoForecaster, InputError


@pytest.fixture
def forecaster():
    return AutoForecaster(2, spaces=Arima(0, 1, 0), cv=2, n_jobs=1)


@pytest.fixture
def regressors(monthly):
    return pd.DataFrame({"price": np.random.default_rng(2).normal(size=84)}, monthly().index)


@pytest.mark.parametrize("target_name", [None, "y"])
def test_regressor_may_be_named_y(forecaster, regressors, monthly, target_name):
    y = (monthly() - 9 * regressors["price"]).rename(target_name)[:-2]
    expected = forecaster.fit(regressors[:-2], y).predict(regressors[-2:])
    renamed = regressors.rename(columns={"price": "y"})
    np.testing.assert_array_equal(forecaster.fit(renamed[:-2], y).predict(renamed[-2:]), expected)


def test_rows_of_one_time_must_agree(forecaster, regressors, monthly):
    forecaster.fit(regressors[:-2], monthly()[:-2])
    repeated = regressors.iloc[[-2, -1, -1]]
    _, second, third = forecaster.predict(repeated)
    assert second == third
    with pytest.raises(InputError, match="different regressors for 2021-12-01"):
        forecaster.predict(repeated.assign(price=[1.0, 2.0, 3.0]))


def test_fit_warns_if_the_dates_of_x_and_y_differ(forecaster, regressors, monthly):
    with warnings.catch_warnings(action="error"):
        forecaster.fit(regressors, monthly())
    with pytest.warns(UserWarning, match="different dates, first in row 0"):
        forecaster.fit(regressors, monthly()[::-1])
