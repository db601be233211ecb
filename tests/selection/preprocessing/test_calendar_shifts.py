"""Years of 53 weeks: dates that move between weeks, and the extra week of a retail year."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from selection import load, search, search_many
from selection.data import as_series
from selection.data.holidays import parse_holidays
from selection.evaluation.windows import build_full_window
from selection.models import boosting, dynamic_regression, theta, zero_shot
from selection.preprocessing import preprocess_window
from selection.preprocessing.prior_effects import estimate_calendar_shifts

HORIZON = 12
# The NRF calendar from February 2014. The Januaries of 2018 and 2024 have a fifth week.
WEEK_COUNTS = np.tile([4, 5, 4], 4 * 11) + np.isin(np.arange(132), [47, 119])
PERIOD_STARTS = pd.Timestamp("2014-02-02") + pd.to_timedelta(
    7 * (WEEK_COUNTS.cumsum() - WEEK_COUNTS), "D"
)


def forecast_family(name, window):
    """Return the point forecast of the default candidate of the family `name`."""
    if name == "zero_shot":
        fit = zero_shot.ZeroShotModel().fit(window)
    elif name == "boosting":
        candidate = boosting.BoostingCandidate(HORIZON, 0, **boosting._DEFAULTS)
        fit = boosting.train_model(candidate, [window]).fit(window)
    elif name == "theta":
        fit = theta.FAMILY.model.fit(theta.ThetaCandidate(None), window)
    else:
        candidate = dynamic_regression.DynamicRegressionCandidate()
        fit = dynamic_regression.FAMILY.model.fit(candidate, window)
    return fit.predict(np.empty((HORIZON, 0))).point


def add_noise(values):
    return values * np.random.default_rng(0).lognormal(0, 0.02, len(values))


def build_weekly_case(peak_day, freq, week_label, holidays=None):
    """Return a window that ends 7 weeks before the peak of `peak_day`, and its expected forecast.

    The week of that date has 2.5 times the level in each of 5 years, and the week before 1.4 times.
    """
    peak_day = pd.Timestamp(peak_day)
    times = pd.date_range(end=peak_day + pd.Timedelta(weeks=5), periods=290, freq=freq)
    first_days = times - pd.Timedelta(days=6 * (week_label == "end"))
    peak_days = [peak_day - pd.DateOffset(years=age) for age in range(6)]
    is_peak = np.isin(np.arange(len(times)), first_days.searchsorted(peak_days, "right") - 1)
    truth = 100 * np.select([is_peak, np.roll(is_peak, -1)], [2.5, 1.4], 1)
    data = as_series(pd.Series(add_noise(truth), times)[:-HORIZON], week_label=week_label)
    window = replace(build_full_window(data), holidays=parse_holidays(holidays))
    return window, truth[-HORIZON:]


@pytest.mark.parametrize("name", ["zero_shot", "boosting", "dynamic_regression", "theta"])
@pytest.mark.parametrize(
    "case",
    [
        ("2024-12-24", "W-SUN", "end", "US"),  # 53 weeks after the last peak
        ("2024-12-24", "W-MON", "start"),
        ("2024-07-15", "W-SAT", "end"),
        ("2023-12-24", "W-SUN", "end", "US"),  # Christmas Day leaves the week of the peak.
    ],
    ids=str,
)
def test_peak_is_in_the_week_of_its_date(name, case):
    window, expected = build_weekly_case(*case)
    np.testing.assert_allclose(forecast_family(name, window), expected, rtol=0.1)


@pytest.mark.parametrize(("year", "week_count"), [(2022, 250), (2023, 210), (2024, 240)])
def test_peak_and_the_week_before_it_move_together(year, week_count):
    # Several days have always been in the peak's week, and this year they are in two weeks.
    window, expected = build_weekly_case(f"{year}-12-24", "W-SUN", "end", "US")
    forecast = forecast_family("theta", window.get_recent(week_count))
    np.testing.assert_allclose(forecast, expected, rtol=0.1)


def test_date_that_keeps_its_week_is_left_to_the_season():
    window, _ = build_weekly_case("2021-12-24", "W-SUN", "end")
    window = window.get_recent(110)
    assert preprocess_window(window).effects.coefficients
    assert not estimate_calendar_shifts(window)


def test_event_that_first_changes_its_week_has_its_own_forecast_part():
    times = pd.date_range(end="2024-11-03", periods=240, freq="W-SUN")
    days = [f"{year}-12-24" for year in range(2020, 2025)]
    is_event = np.isin(np.arange(len(times)), times.searchsorted(pd.to_datetime(days)))
    y = pd.Series(add_noise(100 + 150.0 * is_event), times)
    result = search(y, HORIZON, spaces="theta", holidays={"Eve": days}, n_jobs=1)
    parts = result.decompose_forecast().loc["2024-12-29"]
    np.testing.assert_allclose(parts[["trend", "Eve"]], [100, 150], rtol=0.1)


@pytest.mark.parametrize("is_peak_named", [True, False])
def test_peak_that_later_changes_its_week_adds_nothing_to_the_part_of_another_event(is_peak_named):
    times = pd.date_range(end="2023-11-05", periods=240, freq="W-SUN")
    holidays = {
        name: [f"{year}-{day}" for year in range(2019, 2028)]
        for name, day in (("Fair", "12-12"), ("Eve", "12-24"))
    }
    is_peak = np.isin(np.arange(len(times)), times.searchsorted(pd.to_datetime(holidays["Eve"])))
    y = pd.Series(add_noise(100 + 150.0 * is_peak), times)
    if not is_peak_named:
        del holidays["Eve"]
    parts = search(y, HORIZON, spaces="theta", holidays=holidays, n_jobs=1).decompose_forecast()
    np.testing.assert_allclose(parts.get("Fair", 0), 0, atol=5)
    np.testing.assert_allclose(parts["trend"], 100, atol=5)


def build_retail_sales():
    """Return sales by period, and their expected values, which are proportional to its weeks."""
    truth = 100 * WEEK_COUNTS * (1 + 0.1 * np.sin(np.arange(132) * np.pi / 6))
    return pd.Series(add_noise(truth), PERIOD_STARTS), truth


@pytest.mark.parametrize("name", ["zero_shot", "dynamic_regression", "theta"])
@pytest.mark.parametrize(
    ("start", "stop"), [(0, 50), (0, 110), (60, 110)], ids=["past", "future", "first"]
)
def test_retail_forecast_follows_the_period_length(name, start, stop):
    y, truth = build_retail_sales()
    forecast = forecast_family(name, build_full_window(as_series(y[start:stop])))
    np.testing.assert_allclose(forecast, truth[stop : stop + HORIZON], rtol=0.07)


def test_trees_forecast_as_if_every_period_had_its_usual_length():
    y, factors = build_retail_sales()[0][:110], WEEK_COUNTS / np.tile([4, 5, 4], 44)
    window = build_full_window(as_series(y))
    usual = replace(window, y=window.y / factors[:110], period_lengths=None)
    expected = forecast_family("boosting", usual) * factors[110:122]
    np.testing.assert_allclose(forecast_family("boosting", window), expected)


def test_stock_and_unprocessed_series_ignore_the_period_length():
    price = as_series(pd.Series(add_noise(np.full(110, 20.0)), PERIOD_STARTS[:110]))
    np.testing.assert_allclose(forecast_family("theta", build_full_window(price)), 20, rtol=0.03)
    sales = build_full_window(as_series(build_retail_sales()[0]))
    assert estimate_calendar_shifts(sales)
    assert not estimate_calendar_shifts(replace(sales, preprocess=False))


def test_run_keeps_the_units_of_the_data(tmp_path):
    y, truth = build_retail_sales()
    result = search(y[:60], HORIZON, spaces="theta", n_jobs=1)
    assert result.data.y.tolist() == y[:60].tolist()
    backtest = result.backtests.query("model == 'Theta'").set_index("time").loc[["2018-01-01"]]
    assert (backtest["actual"] == y.iloc[47]).all()
    np.testing.assert_allclose(backtest["forecast"], truth[47], rtol=0.07)
    removed = result.get_adjustments()["53rd weeks"]
    np.testing.assert_allclose(removed, np.where(np.arange(60) == 47, y[:60] / 5, 0))

    result.save(tmp_path / "run.sweepcast")
    forecast = load(tmp_path / "run.sweepcast").update(y[60:110]).forecast()["forecast"]
    np.testing.assert_allclose(forecast, truth[110:122], rtol=0.07)


@pytest.mark.slow
def test_reconciled_forecasts_have_the_53rd_week():
    y, truth = build_retail_sales()
    sales = pd.DataFrame({"date": y.index, "units": y.to_numpy(), "region": "north"})[60:110]
    frame = pd.concat([sales.assign(store="a"), sales.assign(store="b")])
    result = search_many(frame, HORIZON, id=["region", "store"], target="units", n_jobs=1)
    assert result.run.total_model is not None
    total = result.forecast().groupby("date")["forecast"].sum()
    np.testing.assert_allclose(total, 2 * truth[110:122], rtol=0.03)
