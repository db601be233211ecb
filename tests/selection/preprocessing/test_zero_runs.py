"""Launches, stock-outs and seasonal closures, on simulated data with a known future level."""

import numpy as np
import pandas as pd
import pytest

from selection import RollingOrigin, search, search_many
from selection.base.notes import Severity
from selection.pipeline.preprocessing_notes import build_closure_notes
from selection.preprocessing.zero_runs import find_outage, mask_ended_outage
from tests.selection.preprocessing.simulations import build_window


def simulate_counts(mean, times):
    return pd.Series(np.random.default_rng(0).poisson(mean), times)


@pytest.mark.parametrize("idle_days", [35, 140])
@pytest.mark.slow
def test_forecast_follows_a_known_closure_flag(idle_days):
    frame = pd.DataFrame({"open": 1.0}, pd.date_range("2023-01-02", periods=414))
    frame.iloc[400 - idle_days : 407] = 0
    past = frame.assign(y=simulate_counts(50 * frame["open"], frame.index))[:400]
    table = search(past, 14, target="y", known="open", future=frame[400:], n_jobs=1).forecast()
    np.testing.assert_allclose(table["forecast"], 50 * frame["open"][400:], atol=5)
    assert table["forecast"].between(table["lower_80"], table["upper_80"]).all()


@pytest.mark.parametrize("start", ["2022-04-01", "2022-01-01"])
@pytest.mark.slow
def test_yearly_closure_is_forecast_to_end(start):
    days = pd.date_range(start, "2024-05-14")
    truth = pd.Series(100 * ((days.month >= 4) & (days.month <= 10)), days)
    forecast = search(simulate_counts(truth, days)[:-60], 60, n_jobs=1).forecast()["forecast"]
    assert np.mean(np.abs(forecast - truth[-60:]) < 15) > 0.97  # A leap day may move its opening.


def test_discontinued_product_is_forecast_at_zero_with_a_note():
    days = pd.date_range("2023-04-01", periods=260)
    result = search(simulate_counts(100 * (np.arange(260) < 214), days), 28, n_jobs=1)
    assert result.forecast()["forecast"].max() < 1
    assert any("has been zero since 2023-11-01" in note for note in result.notes)


@pytest.mark.parametrize(
    ("freq", "leading_count", "sale_count", "zero_count", "expected"),
    [
        ("D", 0, 150, 100, Severity.WARNING),
        ("D", 120, 150, 150, Severity.WARNING),
        ("W-SUN", 0, 22, 28, Severity.WARNING),
        ("D", 0, 400, 100, Severity.INFO),  # It had sales in every season.
        ("D", 0, 150, 370, Severity.INFO),  # It had none in its second summer.
    ],
)
def test_end_of_sales_is_a_warning_if_it_may_be_seasonal(
    freq, leading_count, sale_count, zero_count, expected
):
    sales = np.random.default_rng(0).poisson(100, sale_count)
    (note,) = build_closure_notes(build_window(np.pad(sales, (leading_count, zero_count)), freq))
    assert note.severity is expected
    assert ("seasonal closure" in note) == (expected is Severity.WARNING)


@pytest.mark.parametrize("in_panel", [False, True])
@pytest.mark.slow
def test_recent_launch_is_forecast_at_the_post_launch_level(in_panel):
    weeks = pd.date_range("2021-01-04", periods=156, freq="W-MON")
    new = simulate_counts(50 * (np.arange(156) >= 146), weeks)
    others = {i: simulate_counts(np.full(156, 40 + i), weeks) for i in range(3)}
    result = search_many({"new": new, **others}, 13)["new"] if in_panel else search(new, 13)
    assert result.total()["mean"] == pytest.approx(13 * 50, rel=0.15)


@pytest.mark.parametrize("idle_days", [(0, 0), (50, 66)])
@pytest.mark.slow
def test_closed_hours_and_outages_do_not_bias_the_level(idle_days):
    hours = pd.date_range("2024-01-01", periods=24 * 70, freq="h")
    mean = 20 * ((hours.hour >= 8) & (hours.hour < 20) & (hours.day_of_week < 6))
    mean[24 * idle_days[0] : 24 * idle_days[1]] = 0
    assert search(simulate_counts(mean, hours), 24).total()["mean"] == pytest.approx(240, rel=0.08)


def test_fixed_month_holiday_has_no_effect_on_monthly_data():
    y = pd.Series(0, pd.date_range("2021-01-01", periods=48, freq="MS"))
    y.iloc[[2, 11, 12, 37, 44]] = 1
    result = search(y, 6, holidays="US", n_jobs=1)
    without_holidays = search(y, 6, n_jobs=1).forecast()
    np.testing.assert_allclose(result.forecast()["mean"], without_holidays["mean"], rtol=0.05)
    assert "Thanksgiving Day" not in result.effects.index


@pytest.mark.parametrize(("mean", "is_outage"), [(0.8, False), (30, True)])
def test_long_zero_run_is_an_outage_only_for_steady_demand(mean, is_outage):
    y = np.random.default_rng(0).poisson(mean, 120).astype(float)
    y[40:76] = 0
    assert find_outage(y == 0, 12) is not None
    assert mask_ended_outage(y, 12)[40:76].tolist() == [is_outage] * 36


@pytest.mark.slow
def test_closed_hours_do_not_bias_boosting_forecasts():
    hours = pd.date_range("2024-01-01", periods=24 * 72, freq="h")
    mean = 20 * ((hours.hour >= 8) & (hours.hour < 20) & (hours.day_of_week < 6))
    totals = []
    for seed in range(6):
        y = pd.Series(np.random.default_rng(seed).poisson(mean), hours)
        result = search(y, 24, spaces="boosting", cv=RollingOrigin(folds=1), n_jobs=1)
        totals.append(result.model("Boosting").total()["mean"])
    assert np.mean(totals) == pytest.approx(240, rel=0.04)  # The standard error is 1.7%.
