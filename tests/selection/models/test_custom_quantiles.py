"""`Custom` functions that return quantiles, and the index that an sktime model receives."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from selection import Custom, RollingOrigin, load, search
from selection.models.prediction import PROBABILITIES, Prediction

LEVELS = (0.9, 0.1, 0.5)


def predict_skewed(y, horizon):
    return {level: np.full(horizon, y.quantile(level)) for level in LEVELS}


def search_custom(forecaster, y):
    return search(y, 3, spaces=Custom(forecaster, name="Mine"), cv=RollingOrigin(30), n_jobs=1)


@pytest.fixture
def skewed():
    return pd.Series(np.random.default_rng(0).lognormal(3, 0.6, 200))


def test_normal_quantiles_are_extended_to_the_same_normal():
    prediction = Prediction.from_quantiles({p: [stats.norm.ppf(p, 5, 2)] for p in (0.8, 0.1)})
    quantiles = prediction.center + prediction.deviation * prediction.standardized_quantiles
    np.testing.assert_allclose(quantiles[:, 0], stats.norm.ppf(PROBABILITIES, 5, 2))
    np.testing.assert_allclose(prediction.point, [5])
    np.testing.assert_allclose(prediction.deviation, [2], rtol=0.03)


@pytest.mark.parametrize("container", [dict, pd.DataFrame])
def test_median_is_backtested_and_intervals_keep_the_skew(skewed, container):
    result = search_custom(lambda y, horizon: container(predict_skewed(y, horizon)), skewed)
    backtests = result.backtests.query("model == 'Mine'")
    expected = [skewed.loc[:origin].median() for origin in backtests["origin"]]
    np.testing.assert_allclose(backtests["forecast"], expected)
    point, lower, upper = result.model("Mine").forecast(level=80).iloc[0, :3]
    assert upper - point > 1.5 * (point - lower) > 0


def test_narrow_quantiles_are_widened_by_the_backtest_errors(skewed):
    def predict_narrow(y, horizon):
        return {p: np.full(horizon, y.median() + stats.norm.ppf(p)) for p in LEVELS}

    _, lower, upper = (
        search_custom(predict_narrow, skewed).model("Mine").forecast(level=80).iloc[0, :3]
    )
    assert 0.6 < skewed.between(lower, upper).mean() < 0.95


def test_explicit_point_forecast_is_used_and_survives_a_save(skewed, tmp_path):
    def predict_mean(y, horizon):
        return predict_skewed(y, horizon) | {"forecast": [y.mean()] * horizon}

    result = search_custom(predict_mean, skewed)
    expected = result.model("Mine").forecast()
    np.testing.assert_allclose(expected["forecast"], skewed.mean())
    loaded = load(result.save(tmp_path / "run.sweepcast"), estimator=predict_mean)
    pd.testing.assert_frame_equal(loaded.model("Mine").forecast(), expected)


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ({0.5: [1, 2, 3]}, "two or more probabilities"),
        ({10: [1, 2, 3], 90: [2, 3, 4]}, "between 0 and 1; got [10, 90]"),
        ({"mean": [1, 2, 3], 0.1: [2, 3, 4]}, "got ['mean', 0.1]"),
        ({0.1: [1, 2, 3], 0.9: [2, 3]}, "2 values for a horizon of 3"),
        ({0.1: [1, 2, 3], 0.9: [2, 3, np.nan]}, "not finite"),
    ],
)
def test_invalid_quantiles_fail_the_row(skewed, output, reason):
    leaderboard = search_custom(lambda y, horizon: output, skewed).leaderboard.set_index("model")
    assert reason in leaderboard.loc["Mine", "reason"]


class MonthForecaster:
    """Has the interface of an sktime model, and forecasts each step's month."""

    def fit(self, y, X, fh):
        assert X.index.equals(y.index)
        self.times = pd.date_range(y.index[-1], periods=max(fh) + 1, freq=y.index.freq)[1:]
        return self

    def predict(self, fh=None, X=None):
        assert X.index.equals(self.times)
        return pd.Series(self.times.month, self.times)


@pytest.mark.parametrize(("freq", "zone"), [("MS", None), ("W-WED", None), ("h", "Europe/Berlin")])
def test_sktime_model_receives_the_dates(freq, zone):
    times = pd.date_range("2021-03-26", periods=63, freq=freq, tz=zone)
    frame = pd.DataFrame(
        {"y": np.r_[np.arange(60) % 14, [np.nan] * 3], "x": np.cos(range(63))}, times
    )
    result = search(frame, 3, spaces=Custom(MonthForecaster()), target="y", known="x", n_jobs=1)
    assert result.model("MonthForecaster").forecast()["forecast"].tolist() == list(times.month[60:])
