"""Updating a series or panel with new or revised rows."""

import io
import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from selection import InputError
from selection.data import as_panel, as_series
from selection.data.frequency import get_calendar_seasons
from selection.data.holidays import Holidays
from selection.data.updates.updating import update_panel, update_series

NAN = np.nan
MONTHS = pd.date_range("2021-01-01", periods=24, freq="MS", name="month")
SALES = pd.Series(1331.0 + np.arange(24), MONTHS, name="v")
GERMAN = "month;v\n" + "".join(f"{t:%d.%m.%Y};1.{v - 1000:.0f}\n" for t, v in SALES.items())


def round_trip_reading(data):
    return replace(data, reading=json.loads(json.dumps(data.reading, allow_nan=False)))


def apply_update(old, new, **reading):
    return update_series(
        round_trip_reading(old), io.StringIO(new) if isinstance(new, str) else new, reading
    )


def collect_values(series):
    return {key: data.y.fillna(-1).tolist() for key, data in series.items()}


@pytest.mark.parametrize("has_reading", [True, False])
@pytest.mark.parametrize(
    ("new", "value"),
    [
        ("month;v\n01.01.2023;1.360\n", 1360),
        ("Month;V\n01.01.2023;1.360,5\n", 1360.5),
        ("month,v\n2023-01-01,1360.5\n", 1360.5),
        ('month,v\n2023-01-31,"1,360"\n', 1360),
        ("2023-01,1360\n2022-12,1354\n", 1360),
    ],
)
def test_update_uses_saved_formats_unless_new_rows_contradict_them(read, has_reading, new, value):
    old = read(GERMAN, decimal=",", date_format="%d.%m.%Y")
    y = apply_update(old if has_reading else replace(old, reading={}), new).y
    assert (y.tolist(), y.index.freqstr) == ([*SALES, value], "MS")


def test_update_options_override_saved_formats_and_keep_settings(read):
    old = replace(read(GERMAN, decimal=",", season_length=6), holidays=Holidays(("DE",)))
    new = apply_update(old, "month;v\n01.01.2023;1.360\n", decimal=".")
    assert new.y.iloc[-1] == 1.36
    assert (new.holidays, new.seasons, new.reading) == (old.holidays, (6,), old.reading)


@pytest.mark.parametrize("date_format", ["%d/%m/%Y", "%m/%d/%Y"])
def test_update_reuses_date_order(read, date_format):
    days = pd.Series(1.0, pd.date_range("2024-01-01", "2024-04-30"), name="v")
    old = read(days.to_csv(date_format=date_format, index_label="day"))
    y = apply_update(old, f"day,v\n{pd.Timestamp('2024-05-04'):{date_format}},9\n").y
    assert (y["2024-05-04"], y["2024-04-05"]) == (9, 1)


def test_only_explicit_seasons_are_recorded():
    inferred = as_series(SALES)
    assert "season_length" not in inferred.reading
    assert as_series(SALES, season_length=1).reading["season_length"] == [1]
    assert as_series(inferred, season_length=6).reading["season_length"] == [6]


@pytest.mark.parametrize(
    ("freq", "size", "seasons"),
    [("D", 729, (7,)), ("D", 730, (7, 365)), ("B", 9, (5,)), ("h", 9, (24, 168)), ("YS", 9, ())],
)
def test_calendar_seasons_follow_frequency_and_length(freq, size, seasons):
    assert get_calendar_seasons(pd.date_range("2020", periods=size, freq=freq)) == seasons
    assert get_calendar_seasons(pd.RangeIndex(size)) == ()


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ("v\n5\n6\n", "needs dates"),
        (pd.Series([5.0, 6]), "needs dates"),
        ("month,v\n2032-01-01,5\n", "jump from 2022-12-01 to 2032-01-01"),
        ("month,v\n2003-01-01,5\n", "jump from 2003-01-01"),
        ("month,v\n2023-01,5\n2022-02,5\n2023-03,5\n", "skips 2023-02-01"),
        ("year,v\n2023,16000\n", "yearly"),
        ("month,v\n2023 Q1,4000\n", "quarterly"),
        ("month,v\n2021-12-31,16000\n2022-12-31,16200\n", "every 12 steps"),
        ("month,v\n2023-01-17,5\n", "a value at 2023-01-17"),
        ("month,v\n2023-01,5\n2023-01,6\n", "more than one row"),
        ("month,cost\n2023-01,5\n", "no column 'v'"),
        (pd.Series(NAN, MONTHS), "no values"),
    ],
)
def test_update_rejects_inconsistent_rows(new, message):
    with pytest.raises(InputError, match=message):
        apply_update(as_series(SALES), new)


def test_update_accepts_confirmed_gap_and_scattered_revisions():
    old = as_series(SALES)
    assert len(apply_update(old, "month,v\n2025-01-01,5\n", freq="MS").y) == 49
    y = apply_update(old, "month,v\n2021-02,1\n2021-05,2\n2021-12,3\n2022-03,4\n2022-04,\n").y
    assert y.iloc[[1, 4, 11, 14, 15]].tolist() == [1, 2, 3, 4, SALES.iloc[15]]


def test_update_without_times_requires_whole_series():
    old = as_series(np.arange(30.0))
    assert apply_update(old, np.arange(33.0)).y.tolist() == list(range(33))
    assert apply_update(old, pd.Series([7.0], [30])).y.tolist() == [*range(30), 7]
    for new in ([30, 31], pd.Series([30, 31]), "y\n30\n31\n", np.arange(30.0, 70)):
        with pytest.raises(InputError, match="whole series"):
            apply_update(old, new)


def test_update_detects_missing_code_from_history():
    y = apply_update(as_series(SALES), "month,v\n2022-12,-999\n2023-01,-999\n2023-02,1356\n").y
    np.testing.assert_array_equal(y.iloc[-3:], [1354, NAN, 1356])


@pytest.mark.parametrize("freq", ["h", "D"])
@pytest.mark.parametrize("new_rows", [slice(None), slice(20, None), slice(-2, None)])
def test_update_crosses_daylight_saving_change(read, freq, new_rows):
    change = pd.Timestamp("2024-03-31", tz="Europe/Berlin")
    start = pd.date_range(end=change, periods=25, freq=freq)[0]
    y = pd.Series(np.arange(40.0), pd.date_range(start, periods=40, freq=freq, name="t"), name="v")
    new = apply_update(read(y[:20].to_csv()), y[new_rows].to_csv()).y
    assert (len(new), new.iloc[19], new.iloc[-1], new.index.freqstr) == (40, 19, 39, freq)


def generate_orders(seed=0):
    rng = np.random.default_rng(seed)
    days = pd.date_range("2023-01-01", "2023-12-31")
    return pd.DataFrame({
        "day": days.repeat(2), "shop": rng.choice(["a", "b", "c"], 730, p=[0.6, 0.38, 0.02]),
        "v": rng.integers(1, 9, 730).astype(float),
    })  # fmt: skip


@pytest.mark.parametrize("aggregation", ["sum", "mean", "last"])
@pytest.mark.parametrize("cutoff", ["2023-10-09", "2023-10-29", "2023-10-31"])
@pytest.mark.parametrize("overlap", [0, 4, 45, 999])
def test_update_completes_partial_period(aggregation, cutoff, overlap):
    lines = generate_orders().drop(columns="shop")
    old = as_series(lines[lines["day"] <= cutoff], freq="MS", duplicates=aggregation)
    new = lines[lines["day"] > pd.Timestamp(cutoff) - pd.Timedelta(days=overlap)]
    expected = lines.set_index("day")["v"].resample("MS").agg(aggregation)
    updated = apply_update(old, new)
    np.testing.assert_allclose(updated.y, expected)
    np.testing.assert_allclose(apply_update(updated, new).y, expected)


def test_daily_updates_match_sums_of_whole_file():
    lines = generate_orders().drop(columns="shop")
    data = as_series(lines[lines["day"] <= "2023-11-20"], freq="MS", duplicates="sum")
    for day, rows in lines[lines["day"].between("2023-11-21", "2023-12-02")].groupby("day"):
        data = apply_update(data, rows)
        expected = as_series(lines[lines["day"] <= day], freq="MS", duplicates="sum")
        assert data.y.tolist() == expected.y.tolist()


def test_partial_sum_without_saved_coverage_is_completed():
    lines = generate_orders().drop(columns="shop")
    sums = lines.set_index("day")["v"]
    old = replace(as_series(sums[:"2023-10-15"].resample("MS").sum()), reading={})
    for new in (lines[lines["day"] > "2023-10-15"], lines):
        assert (
            apply_update(old, new, duplicates="sum").y.tolist()
            == sums.resample("MS").sum().tolist()
        )


def test_skipped_export_is_not_summed_as_zeros():
    lines = generate_orders().drop(columns="shop")
    old = as_series(lines[lines["day"] <= "2023-09-30"], freq="MS", duplicates="sum")
    new = lines[lines["day"] >= "2023-11-01"]
    with pytest.raises(InputError, match="end on 2023-09-30 and the new ones start on 2023-11-01"):
        apply_update(old, new)
    assert apply_update(old, new, missing="zero").y["2023-10-01"] == 0


def test_update_reuses_fiscal_year_start(read):
    months = pd.date_range("2021-04", periods=21, freq="MS")
    rows = "".join(f"{month.year - (month.month < 4)},{month:%b},1\n" for month in months)
    long_data = read("Year,Month,v\n" + rows)
    assert apply_update(long_data, "Year,Month,v\n2022,Jan,9\n").y.tolist() == [1] * 21 + [9]
    wide_data = read(f"Year,{','.join(months[:12].strftime('%b'))}\n2021{',1' * 9},,,\n")
    assert apply_update(wide_data, "Year,Jan,Feb\n2021,8,9\n").y.tolist() == [1] * 9 + [8, 9]
    yearly = read("Year,v\n2009-10,1\n2010-11,2\n")
    assert apply_update(yearly, "Year,v\n2011-12,9\n").y.tolist() == [1, 2, 9]


@pytest.mark.parametrize("freq", ["15min", "6h", "3D", "B", "2W-SUN", "SME", "BME", "2MS", "QE"])
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_later_and_earlier_rows_extend_any_grid(freq, zone):
    y = pd.Series(np.arange(1.0, 61), pd.date_range("2023-09-01", periods=60, freq=freq, tz=zone))
    actual = apply_update(apply_update(as_series(y[5:40]), y[40:]), y[:6]).y
    pd.testing.assert_series_equal(actual, y, check_names=False)


@pytest.mark.parametrize(
    ("new", "message"),
    [("month,v\n2023-01,5\n", "which series"), ("shop,month,cost\na,2023-01,5\n", "no column 'v'")],
)
def test_panel_update_rejects_table_without_id_or_target(new, message):
    old = as_panel(SALES.reset_index().assign(shop="a"), id="shop")
    with pytest.raises(InputError, match=message):
        update_panel(old, io.StringIO(new), {})


def test_summed_series_accepts_revised_totals_and_rejects_partial_revision():
    lines = generate_orders().drop(columns="shop")
    old = as_series(lines[lines["day"] <= "2023-11-09"], freq="MS", duplicates="sum")
    y = apply_update(old, "day,v\n2023-10,1\n2023-11,2\n").y
    assert y.tolist() == [*old.y[:9], 1, 2]
    with pytest.raises(InputError, match="all of a period's rows"):
        apply_update(old, "day,v\n2023-03-05,1\n")


@pytest.mark.parametrize("freq", ["D", "W", "MS"])
def test_updated_summed_panel_matches_whole_file(freq):
    lines = generate_orders()
    options = {"id": "shop", "freq": freq, "duplicates": "sum"}
    panel = as_panel(lines[lines["day"] <= "2023-10-10"], **options)
    for first, last in (("2023-10-11", "2023-11-03"), ("2023-11-04", "2023-12-31")):
        result = update_panel(panel, lines[lines["day"].between(first, last)], {})
        panel = replace(
            panel, series={key: round_trip_reading(series) for key, series in result.series.items()}
        )
    assert collect_values(panel.series) == collect_values(as_panel(lines, **options).series)


@pytest.mark.parametrize("seed", range(12))
def test_overlapping_timestamped_exports_match_whole_file(seed):
    rng = np.random.default_rng(seed)
    start = pd.Timestamp("2023-01-01", tz=[None, "Europe/Berlin"][seed % 2])
    seconds = np.sort(rng.choice(300 * 86_400, 2000, replace=False))
    lines = pd.DataFrame({
        "time": start + pd.to_timedelta(seconds, "s"),
        "shop": rng.choice(["a", "b"], 2000, p=[0.95, 0.05]),
        "v": rng.integers(1, 9, 2000),
        "price": rng.random(2000),
    })  # fmt: skip
    options = {"id": "shop", "known": "price", "duplicates": "sum", "freq": "DWM"[seed % 3]}
    cutoffs = [*np.sort(rng.choice(range(900, 2000), 4, replace=False)), 2000]
    panel = as_panel(lines[: cutoffs[0]], **options)
    for first, last in pairwise(cutoffs):
        result = update_panel(panel, lines[first - rng.choice([0, 3, 400]) : last], {})
        assert not result.rejected
        panel = replace(
            panel, series={key: round_trip_reading(series) for key, series in result.series.items()}
        )
    for key, expected in as_panel(lines, **options).series.items():
        pd.testing.assert_series_equal(panel.series[key].y, expected.y)
        pd.testing.assert_frame_equal(panel.series[key].known, expected.known)


def test_panel_update_accepts_or_rejects_each_series_independently(read):
    rows = "".join(f"{shop},{t:%Y-%m},{shop}\n" for shop in range(1, 6) for t in MONTHS)
    new = "1,2023-01,7\n2,2023-01,\n3,2023-01,1\n3,2023-01,2\n4,2032-01,1\nW1,2023-01,9\n"
    old = read("shop,month,v\n" + rows, id="shop")
    result = update_panel(old, io.StringIO("shop,month,v\n" + new), {})
    assert collect_values(result.series) == {1: [1] * 24 + [7]}
    assert (set(result.rejected), result.unknown_ids) == ({3, 4}, ("W1",))


def test_panel_update_keeps_mixed_frequencies():
    series_by_freq = {
        alias: pd.Series(1.0, pd.date_range("2020", periods=21, freq=alias))
        for alias in ("QS", "W", "MS")
    }
    long = pd.concat(series_by_freq, names=["unique_id", "ds"]).rename("y").reset_index()
    old = as_panel(long.groupby("unique_id").head(20))
    for new in (long, long.groupby("unique_id").tail(1), series_by_freq, as_panel(long)):
        result = update_panel(old, new, {})
        assert collect_values(result.series) == {freq: [1] * 21 for freq in series_by_freq}


def test_panel_update_reads_wide_and_transposed_tables(read):
    old = as_panel(pd.DataFrame({"a": 1.0, "b": 2.0}, MONTHS))
    result = update_panel(old, io.StringIO("month,A,b,c\n2023-01,5,,6\n"), {})
    assert (collect_values(result.series), result.unknown_ids) == ({"a": [1] * 24 + [5]}, ("c",))
    old = read("part,2023-01,2023-02,2023-03\nx,1,2,3\ny,4,5,6\n")
    result = update_panel(old, io.StringIO("part,2023-04\ny,7\n"), {})
    assert collect_values(result.series) == {"y": [4, 5, 6, 7]}


@pytest.mark.parametrize(
    "content",
    ["shop,item,month,v,price\n1,x,2023-01,,9\n", "shop,item,month,price\n1,x,2023-01,9\n"],
)
def test_update_accepts_rows_with_only_known_regressors(content):
    frame = SALES.reset_index().assign(shop=1, item="x", price=2.0)
    old = as_panel(frame, id=["shop", "item"], target="v", known="price")
    updated = update_panel(old, io.StringIO(content), {}).series[1, "x"]
    assert (len(updated.y), updated.known["price"].tolist()) == (24, [2] * 24 + [9])
    assert apply_update(updated, "month,v\n2023-01,5\n").known["price"].iloc[-1] == 9
    with pytest.raises(InputError, match="'price' has none at 2023-02-01"):
        apply_update(updated, "month,v\n2023-02,5\n")
