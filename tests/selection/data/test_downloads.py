"""Synthetic files in the layouts that statistical offices and data libraries publish."""

import bz2
import gzip
import io
import json
from compression import zstd
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from selection import InputError
from selection.data import Panel, read_series
from selection.data.updates.updating import update_series

DOWNLOADS = Path(__file__).parent / "downloads"
CASES = json.loads((DOWNLOADS / "expected.json").read_text(encoding="utf-8"))
ROWS = "2024-01,1\n2024-02,2\n2024-03,3\n2024-04,4\n"
TABLE = "month,units\n" + ROWS
TENFOLD_ROWS = ROWS.replace("\n", "0\n")


@pytest.mark.parametrize("case", CASES, ids=[case["file"] for case in CASES])
def test_download_matches_expected_summary(case):
    data = read_series(DOWNLOADS / case["file"], **case["options"])
    series = list(data.series.values()) if isinstance(data, Panel) else [data]
    y = pd.concat([item.y for item in series]).dropna()
    actual = {
        "series_count": len(series),
        "frequency": series[0].y.index.freqstr,
        "n_observed": len(y),
        "first_time": y.index[0].isoformat(),
        "last_time": y.index[-1].isoformat(),
        "first_value": y.iloc[0],
        "last_value": y.iloc[-1],
        "sum": pytest.approx(y.sum()),
    }
    assert {name: case.get(name, value) for name, value in actual.items()} == actual


@pytest.mark.parametrize(
    "head",
    [
        "month,units\nDecimals,4\nSource,Office\n",
        ",units\n,Units sold\nDecimals,0\nSource,Office\nUpdated,2024-05-01\n",
        "Label,units\nCode,000123\nUpdated,01/05/2024\nPeriod,\n",
        "Report\n\nmonth,units\nMultiplier,1000\n\n",
    ],
)
def test_metadata_rows_below_header_are_skipped(read, head):
    y = read(head + ROWS).y
    assert (y.name, y.tolist()) == ("units", [1, 2, 3, 4])


@pytest.mark.parametrize(
    "content",
    [
        TABLE + "\nAnnual\nyear,units\n2023,70\n2024,80\n",
        TABLE + "Annual\nmonth,units\n2024,80\n",
        "year,units\n2023,70\n2024,80\n\n" + TABLE,
        TABLE + "\nSeasonally adjusted\nmonth,units\n" + TENFOLD_ROWS,
        TABLE + "\nmonth,cost\n" + TENFOLD_ROWS,
        TABLE + "\nitem,colour,share\n" + "tea,red,0.1\n" * 9,
    ],
)
def test_longest_table_with_times_is_read(read, content):
    data = read(content)
    assert (data.name, data.y.tolist()) == ("units", [1, 2, 3, 4])
    assert any(" of 2, which lie in rows" in note for note in data.notes)


@pytest.mark.parametrize("options", [{"target": "cost"}, {"sheet": "2"}])
def test_target_or_sheet_selects_table_and_update_follows(read, options):
    content = TABLE + "\nmonth,cost\n" + TENFOLD_ROWS
    data = read(content, **options)
    assert data.y.tolist() == [10, 20, 30, 40]
    assert update_series(data, io.StringIO(content + "2024-05,50\n"), {}).y.iloc[-1] == 50
    with pytest.raises(InputError, match="from 1 to 2"):
        read(content, sheet="3")


@pytest.mark.parametrize("separator", ["\nPage 2\nmonth,units\n", "\nNote,revised\n"])
def test_page_header_or_remark_does_not_split_table(read, separator):
    assert read(TABLE.replace(",2\n", f",2\n{separator}")).y.tolist() == [1, 2, 3, 4]


def test_stacked_tables_with_dates_in_second_column(read):
    monthly = "".join(f"a,{row}\n" for row in ROWS.split())
    content = f"shop,period,units\n{monthly}\nshop,period,units\na,2024 Q1,6\n"
    assert read(content, id="shop").series["a"].y.tolist() == [1, 2, 3, 4]


def test_titled_sections_are_summed_on_request(read):
    content = f"North\n{TABLE}\nSouth\n{TABLE}"
    assert read(content, duplicates="sum").y.tolist() == [2, 4, 6, 8]


def test_tables_side_by_side_keep_their_own_dates(read):
    content = "date,units,,date,cost\n2024-01,1,,2020-01,7\n2024-02,2,,2020-02,8\n2024-03,3,,,\n"
    y = read(content, target="cost").y
    assert (y.tolist(), y.index[0].year) == ([7, 8], 2020)
    with pytest.raises(InputError, match="--time"):
        read(content.replace("cost", "units"), target="units (2)")


@pytest.mark.parametrize("mark", ["ND", "x", "(D)", "[c]", "..C", ": @C", "k.A.", "(NA)", "[low]"])
def test_status_mark_in_place_of_number_is_gap(read, mark):
    data = read(TABLE.replace(",2\n", f",{mark}\n"))
    np.testing.assert_array_equal(data.y, [1, np.nan, 3, 4])
    assert any(mark in note for note in data.notes)


@pytest.mark.parametrize("cell", ["2E", "2p", "2 A", "2 (P)", "2¹", "2 @E", "r 2", "(p) 2", "*2"])
def test_status_flag_on_number_is_dropped(read, cell):
    assert read(TABLE.replace(",2\n", f",{cell}\n")).y.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("cell", ["two", "2k", "2B", "####", "$"])
def test_other_text_is_not_status_mark(read, cell):
    with pytest.raises(InputError, match="Row 3"):
        read(TABLE.replace(",2\n", f",{cell}\n"))


def test_pence_among_pounds_are_rejected(read):
    with pytest.raises(InputError, match="'50p'"):
        read("month,price\n2024-01,£1.20\n2024-02,50p\n2024-03,£1.10\n")


def test_era_years_in_kanji(read):
    y = read("年月,v\n平成31年3月,1\n平成31年4月,2\n令和元年5月,3\n").y
    assert list(y.index) == list(pd.date_range("2019-03", periods=3, freq="MS"))


@pytest.mark.parametrize("freq", ["MS", "B"])
@pytest.mark.parametrize("zone", ["America/Denver", "Europe/London", "Europe/Rome", "NZ"])
def test_local_midnights_in_utc_become_dates_also_in_updates(read, zone, freq):
    dates = pd.date_range("2023-01-02", periods=100, freq=freq)
    times = dates.tz_localize(zone).tz_convert("UTC")
    lines = [f"{time:%Y-%m-%dT%H:%M:%S}Z,{index}\n" for index, time in enumerate(times)]
    data = read("date,v\n" + "".join(lines[:-1]))
    y = update_series(data, io.StringIO("date,v\n" + lines[-1]), {}).y
    assert (list(y.index), y.tolist()) == (list(dates), list(range(100)))


def test_closing_times_in_utc_keep_their_dates(read):
    dates = pd.bdate_range("2024-03-01", periods=20)
    times = (dates + pd.Timedelta(hours=16)).tz_localize("America/New_York").tz_convert("UTC")
    assert list(read(pd.Series(1.0, times, name="v").to_csv()).y.index) == list(dates)


@pytest.mark.parametrize("compress", [gzip.compress, zstd.compress, lambda b: bz2.compress(b, 1)])
def test_compressed_file_is_read_and_truncated_file_is_rejected(read, compress):
    content = compress(TABLE.encode())
    assert read(content).y.tolist() == [1, 2, 3, 4]
    with pytest.raises(InputError, match="damaged"):
        read(content[:-9])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_encoding_of_long_numeric_file(read, encoding):
    content = "Größe\n" + "12.5\n" * 5000
    assert read(content.encode(encoding)).name == "Größe"
