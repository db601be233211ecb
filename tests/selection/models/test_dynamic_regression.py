"""DynamicRegression, against statsmodels and simulated truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.holtwinters import ExponentialSmoothing

from selection.data.holidays import Holidays
from selection.features.window import Window
from selection.models.dynamic_regression import (
    DynamicRegressionCandidate,
    backtest_candidates,
    fit_candidate,
    is_enabled_by_default,
)
from selection.models.dynamic_regression.design import build_terms
from selection.models.dynamic_regression.effects import estimate_effects
from selection.models.dynamic_regression.kernel import Smoother
from selection.models.dynamic_regression.ridge import estimate_coefficients
from selection.models.family import SearchContext
from selection.models.prediction import Z_95

CANDIDATE = DynamicRegressionCandidate()
SEASONS = {"h": (24, 168), "D": (7,), "W": (52,)}


def build_window(y, times, horizon=0, known=None, **fields):
    """Return the window whose last `horizon` values of `y` are the future."""
    known = np.empty((len(y), 0)) if known is None else np.c_[known]
    n = len(y) - horizon
    names = tuple(f"x{index}" for index in range(known.shape[1]))
    seasons, past = SEASONS.get(times.freqstr[0], ()), np.asarray(y[:n], float)
    return Window(past, known, np.empty((n, 0)), names, (), seasons, horizon, grid=times, **fields)


def predict(window):
    return fit_candidate(CANDIDATE, window).predict(window.known[len(window.y) :])


def assert_forecast_is_close(truth, times, horizon, tolerance, noise=0.02, seed=0, **fields):
    y = truth * np.random.default_rng(seed).normal(1, noise, len(times))
    point = predict(build_window(y, times, horizon, **fields)).point
    np.testing.assert_allclose(point, truth[-horizon:], rtol=tolerance)


@pytest.mark.parametrize("is_inverted", [False, True])
def test_flag_that_was_on_one_weekday_keeps_its_effect_on_another(is_inverted):
    steps, times = np.arange(407), pd.date_range("2022", periods=407)
    promotion = np.where(steps < 400, steps % 14 == 3, steps == 404).astype(float)
    truth = 100 + 10 * np.sin(2 * np.pi * steps / 7) + 40 * promotion
    known = 1 - promotion if is_inverted else promotion
    assert_forecast_is_close(truth, times, 7, 0.05, known=known)


def test_smoother_matches_holt_winters_after_warm_up():
    y = np.random.default_rng(0).normal(size=600).cumsum() + np.resize([3, 0, -1, -2], 600)
    reference = ExponentialSmoothing(y, trend="add", seasonal="add", seasonal_periods=4).fit(
        smoothing_level=0.3, smoothing_trend=0.1, smoothing_seasonal=0.6 * 0.7, optimized=False
    )
    forecasts = Smoother(0.3, 0.1, 0.6, 4).forecast(y, np.arange(603))
    np.testing.assert_allclose(forecasts[500:600], reference.fittedvalues[500:], atol=1e-3)
    np.testing.assert_allclose(forecasts[600:], reference.forecast(3), atol=1e-3)


def test_smoother_starts_as_a_running_mean_and_skips_gaps():
    forecasts = Smoother(0.01).forecast(np.array([np.nan, 2, np.nan, 4, 9]), np.arange(6))
    np.testing.assert_allclose(forecasts, [np.nan, np.nan, 2, 2, 3, 5])


def test_past_forecast_at_a_lead_equals_forecast_from_truncated_values():
    y = np.random.default_rng(0).normal(size=60)
    smoother = Smoother(0.3, 0.1, 0.2, 7, 1.7)
    expected = [smoother.forecast(y[: t - 8], np.arange(t + 1))[-1] for t in range(15, 60)]
    np.testing.assert_allclose(smoother.forecast(y, np.arange(60), lead=9)[15:], expected)


def test_ridge_recovers_hourly_coefficients_and_drops_irrelevant_columns():
    rng = np.random.default_rng(0)
    hours, x = np.arange(4800) % 24, rng.normal(size=(3, 4800))
    slopes = 2 + np.sin(np.arange(24) * np.pi / 12)
    y = slopes[hours] * x[0] + rng.normal(0, 0.3, 4800)
    coefficients = estimate_coefficients(np.vstack([y, x]), np.ones(3), np.ones(4800), hours)
    np.testing.assert_allclose(coefficients[:, 0], slopes, atol=0.3)
    assert np.abs(coefficients[:, 1:]).max() < 0.1


def test_interaction_is_estimated_despite_a_random_walk():
    heat, humidity, noise = np.random.default_rng(0).normal(size=(3, 500))
    y = heat * humidity + 0.1 * noise.cumsum()
    times = pd.date_range("2021", periods=500)
    window = build_window(y, times, known=np.c_[heat, humidity])
    effects = estimate_effects(window, build_terms(window), np.arange(500), 7)
    assert (sum(effects.values()) - heat * humidity).std() < 0.1


def test_hourly_effect_follows_a_recent_change():
    load, noise = np.random.default_rng(0).normal(size=(2, 24 * 200))
    steps = np.arange(len(load))
    times = pd.date_range("2021", periods=len(load), freq="h")
    window = build_window(np.where(steps < 24 * 170, 1, 2) * load + 0.3 * noise, times, known=load)
    effect = estimate_effects(window, build_terms(window), steps, 168)["x0"]
    weights = 0.2 + 3.2 * 0.5 ** (steps[::-1] / 240)
    expected = np.average(np.where(steps < 24 * 170, 1, 2), weights=weights)
    assert np.polyfit(load, effect, 1)[0] == pytest.approx(expected, abs=0.08)


def test_v_shaped_effect_is_forecast():
    temperature = np.random.default_rng(1).normal(15, 8, 400)
    truth = 100 + 2 * np.abs(temperature - 15)
    assert_forecast_is_close(truth, pd.date_range("2021", periods=400), 14, 0.04, known=temperature)


@pytest.mark.parametrize(("frequency", "lag"), [("W", 1), ("W", 2), ("MS", 3)])
def test_lagged_effect_is_forecast(frequency, lag):
    spend = np.random.default_rng(1).gamma(2, 50, 160)
    times = pd.date_range("2010", periods=160, freq=frequency)
    assert_forecast_is_close(500 + 2 * np.roll(spend, lag), times, 8, 0.06, known=spend)


@pytest.mark.parametrize("seed", range(10))
def test_near_constant_regressor_is_not_extrapolated(seed):
    price = np.append(np.random.default_rng([1, seed]).normal(5, 0.002, 100), np.full(6, 5.5))
    times = pd.date_range("2020", periods=106, freq="W")
    assert_forecast_is_close(np.full(106, 100.0), times, 6, 0.2, 0.04, seed, known=price)


@pytest.mark.parametrize(("frequency", "length"), [("W", 128), ("D", 500)])
@pytest.mark.parametrize("factor", [2, 0.5])
def test_level_shift_is_followed_within_eight_steps(frequency, length, factor):
    truth = np.where(np.arange(length) < length - 16, 100, 100.0 * factor)
    assert_forecast_is_close(truth, pd.date_range("2022", periods=length, freq=frequency), 8, 0.15)


def test_level_shift_of_a_year_ago_is_not_repeated():
    truth = np.where(np.arange(700) < 320, 100.0, 200)
    assert_forecast_is_close(truth, pd.date_range("2022", periods=700), 28, 0.05)


@pytest.mark.parametrize("changed_ratio", [0.3, 1.4])
def test_changed_weekly_pattern_is_followed_within_six_weeks(changed_ratio):
    times = pd.date_range("2023-01-02", periods=514)
    ratio = np.where(np.arange(514) < 500 - 42, 0.8, changed_ratio)
    assert_forecast_is_close(500 * np.where(times.day_of_week >= 5, ratio, 1), times, 14, 0.15)


@pytest.mark.parametrize("length", [380, 420, 800])
def test_cumulative_series_keeps_growing_over_new_year(length):
    y = np.random.default_rng(0).poisson(50, length).cumsum()
    point = predict(build_window(y, pd.date_range(end="2025-01-14", periods=length), 28)).point
    np.testing.assert_allclose(point, y[-28:], atol=250)


def test_yearly_pattern_is_repeated():
    times = pd.date_range("2023-01-02", "2024-08-11")
    yearly = 1 - 0.25 * np.cos((times.day_of_year.to_numpy() - 280) * 2 * np.pi / 365)
    truth = 100 * yearly * np.where(times.day_of_week < 5, 1, 0.6)
    assert_forecast_is_close(truth, times, 28, 0.03, noise=0.005)


def test_yearly_sale_recurs_on_its_date():
    times = pd.date_range("2022-01-01", "2024-07-25")
    truth = np.where((times.month == 7) & (times.day == 12), 300.0, 100)
    assert_forecast_is_close(truth, times, 28, 0.1)


def test_launch_ramp_is_not_repeated_a_year_later():
    times = pd.date_range("2022-12-15", "2024-01-08")
    truth = 100 * (1 + 3 * (1 - np.arange(len(times)) / 30).clip(0) ** 2)
    assert_forecast_is_close(truth, times, 21, 0.08)


@pytest.mark.parametrize("factor", [1, 2])
def test_month_end_effect_is_forecast_only_when_present(factor):
    times = pd.date_range("2022", periods=500)
    assert_forecast_is_close(np.where(times.is_month_end, 100.0 * factor, 100), times, 35, 0.05)


def test_first_holiday_is_forecast_like_the_national_rest_day():
    """Egypt rests on Friday and Saturday. Thursday 25 April 2019 was the first holiday in range."""
    times = pd.date_range("2019-02-01", "2019-04-25")
    window = build_window(
        100.0 - 60 * (times.day_of_week == 5), times, 3, holidays=Holidays(("EG",))
    )
    expected_root = np.sqrt(100) + 0.85 * (np.sqrt(40) - np.sqrt(100))
    np.testing.assert_allclose(predict(window).point, [100, 100, expected_root**2], rtol=1e-6)


@pytest.mark.parametrize(
    ("frequency", "week_label", "expected"),
    [
        ("D", "end", "2024-03-29"),
        ("W-SUN", "end", "2024-03-31"),
        ("W-SUN", "start", "2024-03-24"),
        ("MS", "end", "2024-03-01"),
    ],
)
def test_event_falls_in_the_step_that_contains_it(frequency, week_label, expected):
    times = pd.date_range("2024-01-01", "2024-12-31", freq=frequency)
    holidays = Holidays(user_defined=(("Sale", (pd.Timestamp("2024-03-29").date(),)),))
    window = build_window(np.ones(len(times)), times, holidays=holidays, week_label=week_label)
    (term,) = (term for term in build_terms(window) if term.name == "Sale")
    assert list(times[term.columns[0] > 0]) == [pd.Timestamp(expected)]


def test_daily_cycle_follows_the_local_clock():
    times = pd.date_range("2024-02-01", "2024-04-02", freq="h", tz="Europe/Berlin")
    assert_forecast_is_close(np.where(times.hour == 8, 200.0, 100), times, 96, 0.08)


def test_closed_weekday_is_zero_without_variance():
    times = pd.date_range("2024", periods=150)
    y = np.random.default_rng(0).poisson(100, 150) * (times.day_of_week != 6)
    prediction = predict(build_window(y, times, 14))
    np.testing.assert_array_equal(prediction.point == 0, times.day_of_week[-14:] == 6)
    np.testing.assert_array_equal(prediction.deviation == 0, prediction.point == 0)


@pytest.mark.parametrize("level", [0, 100])
def test_deviation_matches_the_noise_of_each_weekday(level):
    times = pd.date_range("2020", periods=1414)
    noise = np.where(times.day_of_week == 0, 6.0, 3)
    y = np.random.default_rng(0).normal(level, noise)
    prediction = predict(build_window(y, times, 14))
    np.testing.assert_allclose(prediction.original_scale_deviation, noise[-14:], rtol=0.25)


def test_intervals_cover_a_random_walk():
    times, is_covered = pd.date_range("2020", periods=214), []
    for y in np.random.default_rng(0).normal(size=(40, 214)).cumsum(axis=1) - 100:
        prediction = predict(build_window(y, times, 14))
        is_covered.append(np.abs(y[-14:] - prediction.point) < Z_95 * prediction.deviation)
    assert 0.9 < np.mean(is_covered) < 0.99


@pytest.mark.parametrize("y", [[5.0], [0.0] * 100, [-3.0] * 100, [np.nan, 2.0, np.nan, 2.0] * 20])
def test_constant_series_is_forecast_as_its_value(y):
    times = pd.date_range("2024", periods=len(y) + 3)
    prediction = predict(build_window(np.append(y, np.zeros(3)), times, 3))
    np.testing.assert_allclose(prediction.point, y[-1])
    assert np.isfinite(prediction.deviation).all()


def test_backtest_equals_forecast_at_any_horizon():
    rng, times = np.random.default_rng(0), pd.date_range("2022", periods=1300)
    price = rng.normal(size=1300)
    y = rng.poisson(100 + 10 * price + 20 * np.sin(np.arange(1300) * 2 * np.pi / 365))
    window = build_window(y, times, 500, price, holidays=Holidays(("US",)))
    short_window = replace(window, known=window.known[:807], horizon=7)
    (forecasts,) = backtest_candidates([CANDIDATE], [short_window])
    np.testing.assert_allclose(forecasts.mean[0], predict(window).point[:7])


@pytest.mark.parametrize(
    ("frequency", "length", "expected"),
    [
        *(("h", 84, True), ("D", 84, True), ("D", 83, False), ("W", 53, True), ("W", 52, False)),
        *(("MS", 500, False), (None, 500, False)),
    ],
)
def test_default_search_requires_enough_weekly_or_finer_data(frequency, length, expected):
    context = SearchContext(1, (), length, length, 0, frequency=frequency)
    assert is_enabled_by_default(context) == expected


def test_residuals_are_noise_before_a_level_shift():
    y = np.random.default_rng(0).normal(np.where(np.arange(200) < 190, 100, 200))
    fitted = fit_candidate(CANDIDATE, build_window(y, pd.date_range("2024", periods=200)))
    assert np.nanstd(fitted.residuals[:190]) == pytest.approx(1, abs=0.2)
