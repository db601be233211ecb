"""Week labels, retail periods and custom business days."""

import io

import numpy as np
import pandas as pd
import pytest

from selection import InputError, load, read_series, search, search_many
from selection.api.constraints import DomainConstraints
from selection.data import as_series, read_future
from selection.data.updates.updating import update_series
from selection.evaluation.checkpoint import get_window_cache_key
from selection.evaluation.windows import build_full_window
from selection.features.dates import build_holiday_features
from selection.models.zero_shot.grid import SlotGrid

MONDAYS = pd.date_range("2024-04-22", periods=4, freq="W-MON")
DAYS = pd.Series(1.0, pd.date_range("2024-04-22", periods=31))


def format_weeks(header, labels):
    return io.StringIO(f"{header},units\n" + "".join(f"{label},5\n" for label in labels))


def read_with_holidays(source, **keywords):
    return DomainConstraints("DE-BE", None, None).read_data(source, keywords, as_series)


@pytest.mark.parametrize(
    ("header", "labels", "week_label", "is_assumed"),
    [
        ("week", MONDAYS.strftime("%G-W%V"), "start", False),
        ("week", MONDAYS.strftime("%G%V"), "start", False),
        ("year,week", MONDAYS.strftime("%G,%V"), "start", False),
        ("date", MONDAYS.to_period("W-SAT"), "start", False),
        ("Week commencing", MONDAYS.shift(-1, "D").date, "start", False),
        ("week_start", MONDAYS.shift(-2, "D").date, "start", False),
        ("W/C", MONDAYS.shift(-1, "D").date, "start", False),
        ("WeekEnding", MONDAYS.shift(7, "D").date, "end", False),
        ("date", MONDAYS.date, "start", True),
        ("calendar date", MONDAYS.shift(6, "D").date, "end", True),
    ],
)
def test_holidays_fall_in_the_week_that_contains_them(header, labels, week_label, is_assumed):
    data = read_with_holidays(format_weeks(header, labels))
    assert data.week_label == week_label
    holiday_counts = build_holiday_features(build_full_window(data))["public holiday"]
    assert holiday_counts[:3].tolist() == [0, 1, 1]  # 1 May and 9 May.
    assert any("week_label" in note for note in data.notes) == is_assumed


def test_weekly_periods_start_on_their_dates():
    assert as_series(pd.Series(1.0, MONDAYS.to_period("W-SAT"))).week_label == "start"


def test_week_label_option_reaches_the_network_and_the_checkpoint_key():
    y = pd.Series(1.0, MONDAYS)
    start, end = (build_full_window(as_series(y, week_label=label)) for label in ("start", "end"))
    assert SlotGrid.from_window(start).start == np.datetime64("2024-04-22")
    assert SlotGrid.from_window(end).start == np.datetime64("2024-04-16")
    assert get_window_cache_key(start)[2:] != get_window_cache_key(end)[2:]
    with pytest.raises(InputError, match=r"week_label.*'start'"):
        as_series(y, week_label="monday")


def test_aggregated_weeks_end_on_their_label_by_default():
    data = as_series(DAYS, freq="W-MON", duplicates="sum")
    assert (data.week_label, data.y.index[0]) == ("end", pd.Timestamp("2024-04-29"))


def test_aggregation_and_updates_follow_a_start_label():
    days = DAYS.cumsum()
    data = as_series(days[:17], freq="W-MON", duplicates="sum", week_label="start")
    data = update_series(data, days[17:], {})
    expected = days[:28].resample("W-MON", closed="left", label="left").sum()
    assert data.y.to_dict() == expected.to_dict()
    with pytest.raises(InputError, match=r"week_label.*cannot change"):
        update_series(data, days[17:], {"week_label": "end"})


def build_retail_starts(first_day, pattern, year_count=8, long_year=3):
    week_counts = np.tile(pattern, 4 * year_count)
    week_counts[12 * long_year - 1] += 1  # A 53rd week.
    return pd.Timestamp(first_day) + pd.to_timedelta(7 * np.r_[0, week_counts.cumsum()], "D")


@pytest.mark.parametrize("pattern", [(4, 4, 5), (4, 5, 4), (5, 4, 4)])
@pytest.mark.parametrize("first_day", ["2020-02-02", "2020-01-27", "2020-02-09"])
def test_retail_periods_are_read_and_updated_as_months(pattern, first_day):
    starts = build_retail_starts(first_day, pattern)
    for dates, freq in ((starts[:-1], "MS"), (starts[1:].shift(-1, "D"), "ME")):
        y = pd.Series(np.arange(96.0), dates.rename("period end" if freq == "ME" else "date"))
        data = update_series(as_series(y[:24]), y[24:95], {})
        data = update_series(data, y[95:].reset_index(name="y"), {})
        assert data.y.tolist() == y.tolist()
        assert data.y.index.equals(pd.date_range("2020-02", periods=96, freq=freq))
        assert data.seasons == (12,)


@pytest.mark.parametrize("pattern", [(4, 4, 5), (5, 4, 4)])
def test_note_names_the_period_with_a_53rd_week(pattern):
    starts = build_retail_starts("2020-02-02", pattern)
    for dates in (starts[:-1], starts[1:].shift(-1, "D").rename("period end")):
        y = pd.Series(1.0, dates).drop(dates[[5, 50]])  # A missing period is no extra week.
        assert any("show a 53rd week in '2023-01'" in note for note in as_series(y).notes)
        assert not any("show a 53rd week" in note for note in as_series(y[:30]).notes)


def test_future_regressors_may_be_dated_by_retail_period():
    dates = build_retail_starts("2020-02-02", (4, 4, 5))[:26]
    frame = pd.DataFrame({"date": dates, "units": 5.0, "price": np.arange(26.0)})
    data = read_series(frame[:24], target="units", known="price")
    assert read_future(frame[24:], data, 2)["price"].tolist() == [24, 25]


def test_four_week_periods_are_not_months():
    dates = pd.date_range("2020-02-02", periods=26, freq="4W")
    assert as_series(pd.Series(1.0, pd.DatetimeIndex(list(dates)))).y.index.equals(dates)


def test_saved_run_keeps_its_retail_calendar(tmp_path):
    y = pd.Series(np.arange(31.0), build_retail_starts("2020-02-02", (4, 4, 5))[:31])
    search(y[:30], 1, spaces="theta", n_jobs=1).save(tmp_path / "run.sweepcast")
    forecast = load(tmp_path / "run.sweepcast").update(y[30:]).forecast()
    assert forecast.index[0] == pd.Timestamp("2022-09-01")


def test_weekmask_sets_the_season():
    offset = pd.offsets.CustomBusinessDay(weekmask="Mon Tue Wed Thu Fri Sat")
    y = pd.Series(
        np.tile([9.0, 1, 2, 3, 4, 5], 8), pd.date_range("2024-01-01", periods=48, freq=offset)
    )
    result = search(y, 6, spaces="theta", n_jobs=1)
    np.testing.assert_allclose(result.forecast()["forecast"], y[:6])


def build_trading_days(seed):
    """Return a series that peaks on Wednesdays and omits holidays, and its noise-free mean."""
    holidays = pd.date_range("2024-01-10", periods=12, freq="23D")
    index = pd.date_range("2024-01-02", periods=160, freq=pd.offsets.CDay(holidays=list(holidays)))
    mean = pd.Series(100 + 30.0 * (index.day_of_week == 2), index)
    return mean + np.random.default_rng(seed).normal(0, 2, len(index)), mean


@pytest.mark.slow
def test_reconciled_total_keeps_the_weekday_pattern():
    (first, mean), (second, _) = build_trading_days(1), build_trading_days(2)
    series = {("north", "a"): first[:70], ("north", "b"): second[:70]}
    total = search_many(series, 5, id=["region", "store"], n_jobs=1).forecast(by=[])
    np.testing.assert_allclose(total["forecast"], 2 * mean[70:75], rtol=0.04)


def test_weekday_pattern_survives_omitted_holidays(tmp_path):
    y, mean = build_trading_days(0)
    search(y[:140], 15, spaces="theta", n_jobs=1).save(tmp_path / "run.sweepcast")
    forecast = load(tmp_path / "run.sweepcast").update(y[140:145]).forecast()["forecast"]
    assert forecast.index.equals(y.index[145:])
    np.testing.assert_allclose(forecast, mean[145:], rtol=0.04)
