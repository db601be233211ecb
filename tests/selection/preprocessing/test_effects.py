"""Calendar and regressor effects, estimated from series in which they are known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from dateutil.easter import easter

from search_spaces import Sarima, StlArima
from selection import search
from selection.data.holidays import parse_holidays
from selection.models import theta
from selection.pipeline.feature_effects import build_effects_table
from selection.preprocessing.stepwise import fit_stepwise
from selection.preprocessing.timeline import DayEncoding, Timeline
from selection.preprocessing.windows import preprocess_window
from tests.selection.preprocessing.simulations import build_series, build_window

FAST_SPACES = ["ets", "theta"]
WEEKLY_PATTERN = np.array([1, 1.05, 1, 1.1, 1.2, 0.8, 0.5])
parametrize_seeds = pytest.mark.parametrize("seed", range(3))


def assert_forecast_matches(
    truth, horizon, seed, freq="D", tolerance=0.12, gaps=(), noise=0.03, **keywords
):
    """Assert that a search of noisy `truth` forecasts its last `horizon` values.

    `truth` is a Series around level 1, and `tolerance` is relative.
    """
    rng = np.random.default_rng(seed)
    level, n = 10 ** rng.uniform(0, 6), len(truth) - horizon
    y = level * truth.to_numpy()[:n] * (1 + rng.normal(0, noise, n))
    y[list(gaps)] = np.nan
    start = truth.index[0].tz_localize(None)
    data = build_series(y, freq, start, tz=truth.index.tz, **keywords)
    forecast = search(data, horizon, spaces=FAST_SPACES, n_jobs=1).forecast()
    assert np.isfinite(forecast).all(axis=None)
    np.testing.assert_allclose(forecast["forecast"] / level, truth[n:], rtol=tolerance, atol=0.02)


def build_daily_pattern(end, count):
    days = pd.date_range(end=end, periods=count)
    return pd.Series(WEEKLY_PATTERN[days.day_of_week], days)


def find_weeks_containing(weeks, days):
    return weeks.isin(pd.DatetimeIndex(days) + pd.offsets.Week(0, weekday=6))


@pytest.mark.slow
@parametrize_seeds
@pytest.mark.parametrize(
    ("first", "last", "origin"),
    [("2023-12-24", "2024-01-01", "2023-12-31"), ("2024-03-25", "2024-04-01", "2024-03-30")],
)
def test_first_holiday_dip_is_not_a_level_shift(first, last, origin, seed):
    truth = build_daily_pattern(pd.Timestamp(origin) + pd.Timedelta(days=28), 250)
    truth[first:last] *= 0.6
    assert_forecast_matches(truth, 28, seed)


@pytest.mark.slow
@parametrize_seeds
def test_easter_is_detected_without_holiday_calendar(seed):
    truth = build_daily_pattern("2025-04-27", 500)
    for year in (2024, 2025):
        truth[pd.date_range(end=easter(year) + pd.Timedelta(days=1), periods=4)] *= 0.5
    assert_forecast_matches(truth, 35, seed)


@pytest.mark.slow
@parametrize_seeds
def test_level_shift_starting_at_christmas_persists(seed):
    truth = build_daily_pattern("2024-02-11", 250)
    truth["2023-12-24":] *= 0.6
    assert_forecast_matches(truth, 28, seed, tolerance=0.15)


@pytest.mark.slow
@parametrize_seeds
def test_month_end_and_start_effects(seed):
    truth = build_daily_pattern("2024-04-10", 260 + 170 * seed)
    truth[truth.index.is_month_end] *= 2.5
    truth[truth.index.is_month_start] *= 0.6
    assert_forecast_matches(truth, 45, seed)


@pytest.mark.slow
@parametrize_seeds
def test_last_business_day_effect(seed):
    days = pd.bdate_range(end="2024-09-10", periods=250 + 100 * seed)
    assert_forecast_matches(pd.Series(1.0 + days.is_month_end, days), 35, seed, "B")


@pytest.mark.slow
@parametrize_seeds
def test_yearly_fixed_date_effect(seed):
    truth = build_daily_pattern(f"2024-{3 + 2 * seed}-28", 800 + 200 * seed)
    truth[(truth.index.month == 3 + 2 * seed) & truth.index.day.isin([14, 15, 16])] *= 3
    assert_forecast_matches(truth, 28, seed)


@parametrize_seeds
def test_single_bulk_order_is_an_outlier(seed):
    truth = build_daily_pattern("2024-06-28", 800)
    y = truth.to_numpy()[:-28] * np.random.default_rng(seed).normal(100, 3, 772)
    y[-350] *= 8
    preprocessed = preprocess_window(build_window(y, start=truth.index[0]))
    assert not preprocessed.effects
    assert preprocessed.outliers.indices.tolist() == [772 - 350]


@pytest.mark.slow
@pytest.mark.parametrize(("weeks", "gaps"), [(80, ()), (104, (20, 50, 51)), (330, ())])
def test_christmas_week_effect(weeks, gaps):
    index = pd.date_range(end="2024-01-21", periods=weeks, freq="W-SUN")
    peak = find_weeks_containing(index, [f"{year}-12-22" for year in range(2015, 2024)])
    assert_forecast_matches(pd.Series(1 + 0.8 * peak, index), 13, weeks, "W-SUN", gaps=gaps)


@pytest.mark.parametrize("seed", range(20))
def test_december_level_shift_is_not_a_yearly_effect(seed):
    y = np.random.default_rng(seed).normal(100, 4, 90) * np.where(np.arange(90) < 49, 1, 2)
    assert all(
        abs(size) < 0.2
        for size in preprocess_window(build_window(y, "W-SUN")).effects.coefficients.values()
    )


@pytest.mark.slow
@parametrize_seeds
def test_easter_moves_between_weeks(seed):
    index = pd.date_range(end=f"{2023 + seed}-05-10", periods=220 + 60 * seed, freq="W-SUN")
    peak = find_weeks_containing(index, [easter(year) for year in range(2010, 2027)])
    assert_forecast_matches(pd.Series(1.0 + peak, index), 12, seed, "W-SUN", holidays="DE")


@pytest.mark.slow
@parametrize_seeds
def test_chinese_new_year_moves_between_months(seed):
    index = pd.date_range(end=f"{2023 + seed}-12-01", periods=120 + 12 * seed, freq="MS")
    january = np.isin(index.year, [2012, 2014, 2017, 2020, 2022, 2023, 2025])
    truth = pd.Series(1 - 0.4 * (index.month == np.where(january, 1, 2)), index)
    assert_forecast_matches(truth, 12, seed, "MS", holidays="CN", noise=0.02)


def test_ramadan_moves_through_the_year():
    holiday_starts = pd.DatetimeIndex(
        parse_holidays("EG").get_start_days(2012, 2025)["Eid al-Fitr"]
    )
    days = pd.Series(1.0, pd.date_range("2013-01-01", "2024-12-31"))
    for holiday_start in holiday_starts:
        days[holiday_start - pd.Timedelta(days=30) : holiday_start - pd.Timedelta(days=1)] = 1.6
    assert_forecast_matches(days.resample("MS").mean(), 12, 0, "MS", holidays="EG", noise=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("days", [70, 200, 900])
def test_unobserved_holiday_defaults_to_sunday(days):
    truth = build_daily_pattern("2024-04-10", days)
    truth[
        truth.index.isin(np.concatenate(list(parse_holidays("DE").get_days(2020, 2024).values())))
    ] = WEEKLY_PATTERN[6]
    assert_forecast_matches(truth, 21, days, holidays="DE")


def test_unobserved_holiday_uses_pooled_effect():
    truth = build_daily_pattern("2024-10-10", 300)
    truth[
        truth.index.isin(np.concatenate(list(parse_holidays("DE").get_days(2023, 2024).values())))
    ] *= 2
    assert_forecast_matches(truth, 14, 0, holidays="DE")


def test_holidays_without_effect_leave_forecast_unchanged():
    assert_forecast_matches(build_daily_pattern("2024-04-10", 500), 21, 0, holidays="DE")


def test_user_defined_holiday_and_next_day_effects():
    truth = build_daily_pattern("2024-06-30", 400)
    sales = pd.to_datetime(["2023-07-11", "2023-10-05", "2024-02-17", "2024-06-19"])
    truth[sales] *= 3
    truth[sales + pd.Timedelta(days=1)] *= 0.6
    assert_forecast_matches(truth, 21, 0, holidays={"Sale": sales})


def test_hourly_holiday_has_sunday_profile():
    hours = pd.date_range("2024-03-04", "2024-05-01 23:00", freq="h")
    off = (hours.day_of_week == 6) | hours.normalize().isin(
        pd.to_datetime(["2024-03-29", "2024-04-01", "2024-05-01"])
    )
    y = np.where(off, 1.0, np.where((hours.hour > 7) & (hours.hour < 18), 4, 1))
    y *= np.random.default_rng(0).normal(1, 0.03, len(y))
    window = build_window(y[:-24], "h", hours[0], "DE").extend_horizon(np.empty((24, 0)))
    usual_day = np.where((np.arange(24) > 7) & (np.arange(24) < 18), 4.0, 1)
    np.testing.assert_allclose(
        preprocess_window(window).adjustment[-24:].restore(usual_day), 1, atol=0.2
    )


@pytest.mark.parametrize("end", ["2024-03-11", "2024-03-20", "2024-11-04"])
def test_daily_season_follows_local_time(end):
    hours = pd.date_range(end=end, periods=24 * 26, freq="h", tz="America/New_York")
    assert_forecast_matches(pd.Series(1.0 + 4 * hours.hour.isin(range(8, 19)), hours), 48, 0, "h")


def test_daily_season_can_follow_utc():
    hours = pd.date_range(end="2024-03-20", periods=24 * 26, freq="h", tz="America/New_York")
    assert_forecast_matches(
        pd.Series(1.0 + 4 * hours.tz_convert("UTC").hour.isin(range(12, 22)), hours), 48, 0, "h"
    )


@parametrize_seeds
def test_closed_sundays_stay_zero_under_trend(seed):
    truth = build_daily_pattern("2024-05-10", 150 + 100 * seed)
    assert_forecast_matches(
        truth * np.linspace(1, 2, len(truth)) * (truth.index.day_of_week < 6), 21, seed
    )


@pytest.mark.parametrize(("length", "n"), [(5, 60), (11, 90), (25, 200), (43, 400)])
def test_season_length_is_detected_in_plain_array(length, n):
    rng = np.random.default_rng(length)
    truth = np.resize(rng.uniform(50, 150, length), n + length) + 0.1 * np.arange(n + length)
    result = search(truth[:n] + rng.normal(0, 2, n), length, spaces=FAST_SPACES, n_jobs=1)
    np.testing.assert_allclose(result.forecast()["forecast"], truth[n:], atol=8)


def compute_lifts(y, promo, spaces):
    """Yield each model's name, mean lift, and forecast with `promo` set to 1."""
    frame = pd.DataFrame({"y": y, "promo": promo}, pd.date_range("2024-01-01", periods=len(y)))
    result = search(frame, 7, target="y", known=["promo"], season_length=7, spaces=spaces, n_jobs=1)
    futures = [pd.DataFrame({"promo": [value] * 7}) for value in (1, 0)]
    for member in (result.recommended, *result.model("Combination").members):
        on, off = (member.forecast(future=future)["forecast"] for future in futures)
        yield member.name, (on - off).mean(), on


def assert_promotion_lift_is_recovered(seed):
    rng = np.random.default_rng(seed)
    promo = (rng.random(rng.integers(80, 200)) < 0.2).astype(float)
    y = 100 + 30 * promo + rng.normal(0, 5, len(promo))
    for name, lift, _ in compute_lifts(y, promo, [*FAST_SPACES, StlArima(p=0, d=(0, 1), q=1)]):
        assert lift == pytest.approx(30, rel=0.2), name


@pytest.mark.slow
def test_every_member_recovers_promotion_lift():
    assert_promotion_lift_is_recovered(seed=0)


@pytest.mark.slow
def test_closure_flag_gives_zero_in_every_family():
    rng = np.random.default_rng(0)
    closed = (rng.random(200) < 0.05).astype(float)
    y = (
        np.linspace(2000, 5000, 200)
        * np.resize(WEEKLY_PATTERN, 200)
        * rng.normal(1, 0.1, 200)
        * (1 - closed)
    )
    for name, lift, on in compute_lifts(
        y, closed, [*FAST_SPACES, Sarima(p=(0, 1), q=(0, 1), P=0, Q=1)]
    ):
        assert (on == 0).all(), name
        assert lift < -3000, name


@pytest.mark.parametrize("is_multiplicative", [False, True])
def test_effects_are_additive_or_multiplicative_as_in_data(is_multiplicative):
    rng = np.random.default_rng(0)
    promo, level = rng.random(300) < 0.2, np.linspace(100, 400, 300)
    y = (level * (1 + 0.5 * promo) if is_multiplicative else level + 80 * promo) + rng.normal(
        0, 5, 300
    )
    effects = preprocess_window(build_window(y, known={"promo": promo})).effects
    assert effects.is_multiplicative == is_multiplicative
    assert list(effects.coefficients.values()) == pytest.approx(
        [np.log(1.5) if is_multiplicative else 80], 0.05
    )


def test_regressor_effect_can_be_nonlinear():
    rng = np.random.default_rng(0)
    heat = rng.permutation(np.linspace(5, 35, 400))
    window = build_window(100 + 3 * np.abs(heat - 20) + rng.normal(0, 2, 400), known={"heat": heat})
    preprocessed = preprocess_window(window.extend_horizon(np.array([[8.0], [20], [32]])))
    forecast = preprocessed.adjustment[400:].restore(preprocessed.adjusted_values.mean())
    np.testing.assert_allclose(forecast, [136, 100, 136], atol=4)


def test_relevant_regressors_are_selected_among_hundreds():
    rng = np.random.default_rng(0)
    known = {f"x{i}": rng.normal(size=500) for i in range(200)}
    y = 5 * known["x3"] - 2 * known["x150"] + rng.normal(size=500)
    window = replace(build_window(y, known=known), seasons=())
    coefficients = {
        feature.name: size
        for feature, size in preprocess_window(window).effects.coefficients.items()
    }
    assert [coefficients.pop("x3"), coefficients.pop("x150")] == pytest.approx([5, -2], abs=0.2)
    assert len(coefficients) <= 3


@parametrize_seeds
def test_selected_coefficients_match_weighted_least_squares(seed):
    rng = np.random.default_rng(seed)
    columns, weights = rng.normal(size=(8, 100)), rng.random(100)
    columns[7] = columns[1] + columns[4] + rng.normal(0, 0.5, 100)  # enters first, and must leave
    target = 2 * columns[1] + 2 * columns[4] + rng.normal(0, 0.1, 100)
    coefficients, _ = fit_stepwise(target, columns, weights, np.full(8, 0.4))
    assert np.flatnonzero(coefficients).tolist() == [1, 4]
    root = np.sqrt(weights)
    expected = np.linalg.lstsq((columns[[1, 4]] * root).T, target * root)[0]
    np.testing.assert_allclose(coefficients[[1, 4]], expected)


def build_weekly_peaks(last_week, peak_days, holidays, week_count=104):
    """Return a window with a 60% peak on `peak_days`, and the factors of its next 10 weeks."""
    weeks = pd.date_range(end=last_week, periods=week_count, freq="W-SUN")
    expected = 1 + 0.6 * find_weeks_containing(weeks, peak_days)
    y = 100 * expected * np.random.default_rng(0).normal(1, 0.02, week_count)
    return build_window(y[:-10], "W-SUN", weeks[0], holidays), expected[-10:]


def fit_theta(window):
    return theta.FAMILY.model.fit(theta.ThetaCandidate(None), window)


def assert_peak_is_forecast(window, expected):
    preprocessed = preprocess_window(window.extend_horizon(np.empty((10, 0))))
    forecast = preprocessed.adjustment[-10:].restore(np.median(preprocessed.adjusted_values))
    np.testing.assert_allclose(forecast, 100 * expected, rtol=0.06)


def test_weekly_peak_before_christmas_does_not_follow_its_eve():
    # December 24 ends the peak week of 2017, and starts the week after the peak of 2018.
    window, expected = build_weekly_peaks("2019-01-13", ["2017-12-21", "2018-12-21"], "US")
    assert_peak_is_forecast(window, expected)
    table = build_effects_table(fit_theta(window), window, 10)
    assert table.loc["Christmas Day", "effect"] == pytest.approx(60, rel=0.1)


@pytest.mark.parametrize("next_day", ["2024-06-10", "2024-06-16"], ids=["Monday", "Sunday"])
def test_weekly_event_effect_stays_on_its_day(next_day):
    days = ["2022-10-12", "2023-02-15", "2023-07-12", "2024-01-17", next_day]  # Wednesdays
    window, expected = build_weekly_peaks("2024-07-14", days, {"Sale": days})
    assert_peak_is_forecast(window, expected)
    table = build_effects_table(fit_theta(window), window, 10)
    assert table.loc["Sale", "effect"] == pytest.approx(60, rel=0.1)


def test_substitute_day_does_not_mark_a_second_week():
    # Christmas 2022 was on a Sunday, and was observed on the Monday of the next week.
    window = build_window(np.ones(10), "W-SUN", "2022-11-20", "US")
    timeline = Timeline.from_window(window, 7)
    is_christmas = timeline.encode_days(DayEncoding("holiday", "Christmas Day")) == 0
    is_marked = timeline.sum_by_step(is_christmas.astype(float)) > 0
    assert window.times[is_marked].tolist() == [pd.Timestamp("2022-12-25")]
