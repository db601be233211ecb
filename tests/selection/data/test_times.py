"""Parsing of times, and inference of frequency and seasons."""

import numpy as np
import pandas as pd
import pytest

from selection import InputError
from selection.data import as_panel, as_series


def build_csv(times, header="date"):
    return f"{header};v\n" + "".join(f"{time};{n}\n" for n, time in enumerate(times))


@pytest.mark.parametrize(
    ("times", "start", "freq"),
    [
        ("30/01/2024|31/01/2024|01/02/2024", "2024-01-30", "D"),
        ("1/30/2024|1/31/2024|2/1/2024", "2024-01-30", "D"),
        ("30.01.24|31.01.24|01.02.24", "2024-01-30", "D"),
        ("2024-01-30|31/01/2024|1 Feb 2024", "2024-01-30", "D"),
        ("2024/1/9|2024/1/10|2024/1/11", "2024-01-09", "D"),
        ("20240130|20240131|20240201", "2024-01-30", "D"),
        ("Friday, 5 February 2010|Friday, 12 February 2010", "2010-02-05", "W-FRI"),
        ("March 1st, 2024|March 2nd, 2024", "2024-03-01", "D"),
        ("Dec-68|Jan-69|Feb-69", "1968-12-01", "MS"),
        ("Dez 99|Jan 00|Feb 00|Mrz 00", "1999-12-01", "MS"),
        ("janv. 2024|févr. 2024|mars 2024", "2024-01-01", "MS"),
        ("2023-12|2024-01", "2023-12-01", "MS"),
        ("12/2023|01/2024", "2023-12-01", "MS"),
        ("2023M12|2024M01", "2023-12-01", "MS"),
        ("202312|202401", "2023-12-01", "MS"),
        ("2023.09|2023.1|2023.11", "2023-09-01", "MS"),
        ("2023.917|2024|2024.083", "2023-12-01", "MS"),
        ("2023.75|2024|2024.25", "2023-10-01", "QS"),
        ("2023 Q4|2024Q1|Q2 2024|3Q2024", "2023-10-01", "QS"),
        ("2020-W52|2020-W53|2021-W01", "2020-12-21", "W-MON"),
        ("2009-10|2010-11|2011-12", "2009-01-01", "YS"),
        ("FY2019|FY2020", "2019-01-01", "YS"),
        ("1885|1886|1887", "1885-01-01", "YS"),
        ("2024年1月31日|2024年2月1日(木)", "2024-01-31", "D"),
        ("2023年12月|2024年1月", "2023-12-01", "MS"),
        ("2024년 1월 31일|2024년 2월 1일", "2024-01-31", "D"),
        ("45322|45323|45324", "2024-01-31", "D"),
        ("45322|45322.04166667|45322.08333333", "2024-01-31", "h"),
        ("1706659200|1706662800", "2024-01-31", "h"),
        ("1706659200000|1706662800000", "2024-01-31", "h"),
        ("2024013123|2024020100", "2024-01-31 23:00", "h"),
        ("1/31/2024 11:00 PM|2/1/2024 12:00 AM|2/1/2024 1:00 AM", "2024-01-31 23:00", "h"),
        ("2024-01-31 23:00|2024-01-31 24:00|2024-02-01 01:00", "2024-01-31 23:00", "h"),
        ("2024-01-31T10:00:00Z|2024-01-31T10:15:00Z", "2024-01-31 10:00Z", "15min"),
        ("2024-10-27T02:00+02:00|2024-10-27T02:00+01:00", "2024-10-27 00:00Z", "h"),
        ("2024-10-27 00:00-04:00|2024-10-28 00:00-05:00", "2024-10-27", "D"),
    ],
)
def test_time_formats_are_parsed(read, times, start, freq):
    times = times.split("|")
    y = read(build_csv(times)).y
    expected = pd.date_range(start, periods=len(times), freq=freq)
    assert (list(y.index), y.index.freq) == (list(expected), expected.freq)
    assert y.tolist() == list(range(len(times)))


@pytest.mark.parametrize(
    ("header", "rows", "start", "freq"),
    [
        ("Year;Month", "2023;12|2024;1", "2023-12-01", "MS"),
        ("Month;Year", "December;2023|January;2024", "2023-12-01", "MS"),
        ("year;quarter", "2023;Q4|2024;Q1", "2023-10-01", "QS"),
        ("week", "2020-53|2021-01", "2020-12-28", "W-MON"),
        ("year_week", "202053|202101", "2020-12-28", "W-MON"),
        ("year;week", "2020;53|2021;1", "2020-12-28", "W-MON"),
        ("year;month;day;hour", "2024;1;31;23|2024;2;1;0", "2024-01-31 23:00", "h"),
        ("Date;Time", "31/01/2024;10:00|31/01/2024;10:30", "2024-01-31 10:00", "30min"),
        ("date;hour", "2024-01-31;23|2024-01-31;24|2024-02-01;1", "2024-01-31 23:00", "h"),
        ("date;year;month", "2024-01-31;2024;1|2024-02-01;2024;2", "2024-01-31", "D"),
    ],
)
def test_time_components_are_combined(read, header, rows, start, freq):
    y = read(build_csv(rows.split("|"), header)).y
    assert list(y.index) == list(pd.date_range(start, periods=rows.count("|") + 1, freq=freq))


def test_unnamed_time_components_are_positional(read):
    y = read(build_csv(["2024;2;1", "2024;2;2"], "a;b;c"), time=["a", "b", "c"]).y
    assert list(y.index) == list(pd.date_range("2024-02-01", periods=2))


@pytest.mark.parametrize("date_format", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y"])
def test_date_order_is_inferred_from_whole_column(read, date_format):
    months = pd.date_range("1965", periods=60, freq="MS")
    assert list(read(build_csv(months.strftime(date_format))).y.index) == list(months)


def test_ambiguous_dates_require_date_format(read):
    content = build_csv(f"01/{n:02}/2024" for n in range(1, 13))
    with pytest.raises(InputError, match=r"both ways.*--date-format"):
        read(content)
    assert read(content, date_format="%d/%m/%Y").y.index.freqstr == "MS"
    assert read(content, date_format="%m/%d/%Y").y.index.freqstr == "D"
    with pytest.raises(InputError, match="Row 2"):
        read(content, date_format="%Y-%m")


@pytest.mark.parametrize("date_format", ["%b-%d", "%m-%d", "%d-%b", "%d/%m"])
@pytest.mark.parametrize("day_count", [10, 31, 90, 365])
def test_dates_without_a_year_require_date_format(read, date_format, day_count):
    with pytest.raises(InputError, match="--date-format"):
        read(build_csv(pd.date_range("2023", periods=day_count).strftime(date_format)))


@pytest.mark.parametrize("size", [4_000, 50_000, 400_000])
def test_large_step_numbers_are_not_parsed_as_dates(size):
    data = as_series(pd.DataFrame({"ds": range(1, size + 1), "y": 1.0}))
    assert data.y.index.equals(pd.RangeIndex(1, size + 1))


def test_years_starting_at_one_are_parsed(read):
    y = read(build_csv(f"{year}-{month:02}" for year in (1, 2, 3) for month in range(1, 13))).y
    assert (y.index.freqstr, y.tolist()) == ("MS", list(range(36)))


@pytest.mark.parametrize(
    "freq",
    [
        "s",
        "5min",
        "h",
        "6h",
        "D",
        "3D",
        "B",
        "W-WED",
        "2W-SUN",
        "MS",
        "ME",
        "BMS",
        "BME",
        "2MS",
        "QS",
        "QE",
        "QS-FEB",
        "YS",
        "YE",
        "YS-JUL",
    ],
)
def test_frequency_is_inferred_from_shuffled_times_with_gaps(freq):
    y = pd.Series(np.arange(60.0), pd.date_range("2001-01-03", periods=60, freq=freq))
    data = as_series(y.drop(y.index[[1, 20, 21, 40]]).sample(frac=1, random_state=0))
    y.iloc[[1, 20, 21, 40]] = np.nan
    assert (list(data.y.index), data.y.index.freq) == (list(y.index), y.index.freq)
    np.testing.assert_array_equal(data.y, y)


def test_blank_weekend_rows_do_not_make_a_series_daily(read):
    days = pd.bdate_range("2024", periods=20)
    data = read(build_csv(days.date) + "2024-01-06;null\n")
    assert (list(data.y.index), data.seasons) == (list(days), ())
    assert "Skipped 1 blank row on weekends." in data.notes


def test_mid_month_dates_move_to_month_start(read):
    data = read(build_csv(["2024-01-15", "2024-02-15", "2024-03-15"]))
    assert list(data.y.index) == list(pd.date_range("2024", periods=3, freq="MS"))
    assert any("2024-01-15 to 2024-01-01" in note for note in data.notes)


@pytest.mark.parametrize("freq", ["h", "D", "MS"])
def test_time_zones_are_kept_across_daylight_saving(freq):
    index = pd.date_range("2023-10-01", periods=900, freq=freq, tz="Europe/Berlin")
    data = as_series(pd.Series(1.0, index).drop(index[5]))
    assert (list(data.y.index), data.y.index.tz) == (list(index[:900]), index.tz)
    assert data.build_future_index(1)[0] == pd.date_range(index[0], periods=901, freq=freq)[-1]


def test_repeated_daylight_saving_hour_is_averaged(read):
    hours = ["00:00", "01:00", "01:00", "02:00"]
    assert read(build_csv(f"2024-11-03 {hour}" for hour in hours)).y.tolist() == [0, 1.5, 3]
    with pytest.raises(InputError, match="--duplicates"):
        read(build_csv(f"2024-11-04 {hour}" for hour in hours))


@pytest.mark.parametrize(("aggregation", "value"), [("sum", 5), ("mean", 2.5), ("last", 3)])
def test_duplicate_times_are_aggregated(read, aggregation, value):
    content = "year,v\n2000,1\n2001,2\n2001,3\n2001,\n2002,\n2002,\n2003,4\n"
    np.testing.assert_array_equal(read(content, duplicates=aggregation).y, [1, value, np.nan, 4])


@pytest.mark.parametrize("freq", ["D", "B"])
@pytest.mark.parametrize("seed", range(5))
def test_frequency_of_sparse_sales_is_inferred(freq, seed):
    has_sale = np.random.default_rng(seed).random(365) < 0.16
    has_sale[[0, -1]] = True
    sales = pd.Series(2.0 * has_sale, pd.date_range("2024-01-01", periods=365, freq=freq))
    y = as_series(sales[has_sale], missing="zero").y
    assert (y.index.freqstr, y.tolist()) == (freq, sales.tolist())


@pytest.mark.parametrize("seed", range(5))
def test_frequency_of_sparse_panel_is_inferred(seed):
    has_sale = np.random.default_rng(seed).random((365, 3)) < 0.06
    has_sale[[0, -1]] = True
    sales = pd.DataFrame(2.0 * has_sale, pd.date_range("2024-01-01", periods=365, name="day"))
    lines = sales.reset_index().melt("day", var_name="item", value_name="units").query("units > 0")
    panel = as_panel(lines, id="item", missing="zero")
    assert [series.y.tolist() for series in panel.series.values()] == sales.T.to_numpy().tolist()


def test_off_grid_date_does_not_make_weekly_sales_daily():
    weeks = pd.date_range("2024-01-07", periods=40, freq="W")
    sales = pd.Series(5.0, weeks.insert(3, pd.Timestamp("2024-01-24")))
    with pytest.raises(InputError, match="irregular"):
        as_series(sales, missing="zero")


def test_irregular_times_require_freq(read):
    content = build_csv(
        f"2024-01-01 {t}" for t in ["01:00", "02:00", "02:10", "03:00", "04:00", "05:00", "07:00"]
    )
    with pytest.raises(InputError, match=r"irregular.*02:10.*--freq"):
        read(content)
    assert read(content, freq="h", duplicates="sum").y.tolist() == [0, 3, 3, 4, 5, 0, 6]
    y = read(content, freq="h", duplicates="sum", missing="gap").y
    np.testing.assert_array_equal(y, [0, 3, 3, 4, 5, np.nan, 6])


@pytest.mark.parametrize(("freq", "rule"), [("M", "MS"), ("ME", "ME"), ("W", "W"), ("Q", "QS")])
def test_coarser_frequency_matches_pandas_resample(freq, rule):
    y = pd.Series(np.arange(400.0), pd.date_range("2023-01-10 09:00", periods=400, freq="23h"))
    actual = as_series(y, freq=freq, duplicates="sum").y
    expected = y.resample(rule).sum()
    # The quarter lacks only 9 of its days.
    expected = expected[1:-1] if freq != "Q" else expected[:-1]
    assert (list(actual.index), actual.tolist()) == (list(expected.index), expected.tolist())


def test_isolated_year_is_rejected_unless_freq_is_set(read):
    content = build_csv([*pd.date_range("1990", periods=360, freq="MS").date, "2029-12-01"])
    with pytest.raises(InputError, match="2019-12-01 to 2029-12-01"):
        read(content)
    assert len(read(content, freq="MS").y) == 480


@pytest.mark.parametrize(
    ("freq", "seasons"),
    [
        ("YS", ()),
        ("QE", (4,)),
        ("MS", (12,)),
        ("W", (52,)),
        ("B", ()),
        ("D", (7,)),
        ("h", (24, 168)),
        ("15min", (96, 672)),
    ],
)
def test_seasons_follow_frequency(freq, seasons):
    assert (
        as_series(pd.Series(1.0, pd.date_range("2000", periods=30, freq=freq))).seasons == seasons
    )


@pytest.mark.parametrize(
    ("day_count", "weekend_effect", "seasons"),
    [(1000, 0, (365,)), (1000, 2, (7, 365)), (400, 2, (7,)), (400, 0, ())],
)
def test_daily_seasons_depend_on_length_and_weekday_effect(day_count, weekend_effect, seasons):
    index = pd.date_range("2020", periods=day_count)
    noise = np.random.default_rng(0).normal(size=day_count)
    values = (
        10 * np.sin(np.arange(day_count) / 58) + noise + weekend_effect * (index.day_of_week > 4)
    )
    assert as_series(pd.Series(values, index)).seasons == seasons
