"""`SktimeForecaster`, and sktime's models in `Custom`. `make test-sktime` installs sktime."""

import doctest
import re

import numpy as np
import pandas as pd
import pytest

from selection import Arima, AutoForecaster, Custom, search

pytest.importorskip("sktime")

from sktime.forecasting.trend import PolynomialTrendForecaster
from sktime.utils.estimator_checks import check_estimator

import selection.sktime
from selection.sktime import SktimeForecaster

pytestmark = pytest.mark.slow


def test_sktime_checks_pass():
    results = check_estimator(SktimeForecaster, verbose=False)
    assert len(results) > 100
    assert {name: result for name, result in results.items() if result != "PASSED"} == {}


def test_forecast_quantiles_and_update_match_search(monthly):
    y = monthly(66)
    result = search(y[:60], 3, spaces="theta")
    forecaster = SktimeForecaster(AutoForecaster(spaces="theta")).fit(y[:60].to_period(), fh=[1, 3])
    expected = result.forecast(level=80).to_period().iloc[[0, 2]]
    pd.testing.assert_series_equal(
        forecaster.predict(), expected["forecast"].rename("sales"), check_freq=False
    )
    np.testing.assert_allclose(
        forecaster.predict_interval(coverage=0.8), expected[["lower_80", "upper_80"]]
    )
    np.testing.assert_allclose(
        forecaster.update(y[60:].to_period()).predict(),
        result.update(y[60:]).forecast()["forecast"].iloc[[0, 2]],
    )


@pytest.mark.filterwarnings("error:X has no row")
def test_regressors_are_used_at_their_times():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"price": rng.normal(size=64)}, pd.RangeIndex(100, 164))
    y = 20 + 5 * X["price"] + rng.normal(0, 0.01, 64)
    forecaster = SktimeForecaster(AutoForecaster(spaces=Arima(0, 0, 0)))
    forecast = forecaster.fit(y[:60], X[:60], fh=[2, 4]).predict(X=X[60:])
    np.testing.assert_allclose(forecast, y.loc[[161, 163]], atol=0.05)


@pytest.mark.parametrize("freq", ["MS", "QE", "W-WED", "D", "h"])
def test_sktime_model_in_custom_continues_a_line(freq):
    y = pd.Series(np.arange(40.0), pd.date_range("2020-01-01", periods=40, freq=freq))
    result = search(y, 3, spaces=Custom(PolynomialTrendForecaster(), name="Line"))
    np.testing.assert_allclose(result.model("Line").forecast()["forecast"], [40, 41, 42], atol=0.5)


def test_documented_examples_run(root, monkeypatch):
    assert doctest.testmod(selection.sktime) == (0, 5)
    monkeypatch.chdir(root)
    (code,) = re.findall(r"```py\n(.*?)```", (root / "docs/estimators.md").read_text(), re.DOTALL)
    exec(code, {})
