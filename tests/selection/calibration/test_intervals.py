"""The coverage and the bounds of calibrated intervals."""

import numpy as np
import pytest

from selection import Arima, InputError, Theta, search
from selection.calibration.backtest_errors import BacktestErrors
from selection.calibration.intervals import calibrate_forecast
from selection.data import as_series
from selection.evaluation.windows import build_target_window
from selection.models.prediction import Prediction

TRAIN_LENGTH, HORIZON = 120, 6
ORIGINS = range(60, TRAIN_LENGTH, HORIZON)


def predict_level(y, is_random_walk):
    """Return the optimal forecast of `y`, and its estimated standard deviation by lead."""
    if is_random_walk:
        return np.full(HORIZON, y[-1]), np.diff(y).std() * np.sqrt(np.arange(1, HORIZON + 1))
    return np.full(HORIZON, y.mean()), np.full(HORIZON, y.std())


def backtest_and_calibrate(y, is_random_walk, has_variance):
    forecasts = np.array([predict_level(y[:origin], is_random_walk)[0] for origin in ORIGINS])
    actuals = y[ORIGINS[0] :].reshape(forecasts.shape)
    backtest = BacktestErrors(forecasts, actuals, 0, len(ORIGINS), is_mean_optimal=False)
    center, deviation = predict_level(y, is_random_walk)
    prediction = Prediction(center, deviation if has_variance else None)
    return calibrate_forecast(prediction, backtest, build_target_window(as_series(y), HORIZON))


def compute_coverage(distribution, actual):
    """Return the fraction of `actual` within the 80% intervals of `distribution`."""
    lower, upper = distribution.get_quantile(0.1), distribution.get_quantile(0.9)
    return np.mean((lower <= actual) & (actual <= upper))


@pytest.mark.parametrize("is_random_walk", [False, True], ids=["white noise", "random walk"])
@pytest.mark.parametrize("has_variance", [True, False], ids=["model variance", "errors only"])
def test_steps_and_totals_have_the_nominal_coverage(has_variance, is_random_walk):
    rng, step_coverages, total_coverages = np.random.default_rng(0), [], []
    for _ in range(300):  # The standard error of a coverage is then 0.023.
        y = rng.normal(size=TRAIN_LENGTH + HORIZON)
        y_train, y_test = np.split(y.cumsum() if is_random_walk else y, [TRAIN_LENGTH])
        forecast = backtest_and_calibrate(y_train, is_random_walk, has_variance)
        step_coverages.append(compute_coverage(forecast.steps, y_test))
        total_coverages.append(compute_coverage(forecast.total, y_test.sum()))
    assert np.mean(step_coverages) == pytest.approx(0.8, abs=0.08)
    assert np.mean(total_coverages) == pytest.approx(0.8, abs=0.12)


def test_total_interval_is_narrower_than_the_summed_bounds(monthly):
    result = search(monthly(), 12)
    total, summed = result.total(level=95), result.forecast(level=95).sum()
    assert total["forecast"] == pytest.approx(summed["mean"])
    assert summed["lower_95"] < total["lower_95"] < total["upper_95"] < summed["upper_95"]


def test_nonnegative_series_has_nonnegative_bounds():
    rng = np.random.default_rng(0)
    assert search(rng.poisson(0.4, 80), 6).forecast().min(axis=None) == 0
    log_result = search(np.exp(rng.normal(size=80).cumsum()), 6, spaces=Arima(transform="log"))
    assert log_result.model("ARIMA average, log").forecast().min(axis=None) > 0


def test_level_given_as_a_fraction_raises(monthly):
    with pytest.raises(InputError, match="such as 95"):
        search(monthly(), spaces=Theta()).forecast(level=0.95)
