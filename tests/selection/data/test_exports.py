"""Synthetic files in the formats that offices, spreadsheets and shop systems export."""

import bz2
import io
import json
import lzma
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

from selection import InputError
from selection.cli.options import collect_read_options
from selection.data import Panel, as_panel, as_series, read_future, read_series, split_future
from selection.data.series import slice_time_grid
from selection.data.updates.updating import attach_future

pytestmark = pytest.mark.filterwarnings("error")
NAN = np.nan
EXPORTS = Path(__file__).parent / "exports"
CASES = json.loads((EXPORTS / "expected.json").read_text())
MONTHS = pd.date_range("2024-01-01", periods=4, freq="MS")
CLEAN = "month,v\n2024-01,1\n2024-02,2\n2024-03,3\n2024-04,4\n"
RECORDS = [{"month": f"{month:%Y-%m}", "v": month.month} for month in MONTHS]


@pytest.mark.parametrize("case", CASES, ids=[case["file"] for case in CASES])
def test_export_matches_expected_summary(case):
    path = EXPORTS / case["file"]
    if case.get("refused"):
        with pytest.raises(InputError, match="Row 11 of column 'sales' holds '#DIV/0!'"):
            read_series(path)
        return
    data = read_series(path, **case["options"])
    series = list(data.series.values()) if isinstance(data, Panel) else [data]
    y = pd.concat([item.y for item in series]).dropna()
    times = y.index.tz_localize(None)
    actual = {
        "n_series": len(series),
        "n_observed": len(y),
        "sum": pytest.approx(y.sum()),
        "first_time": times.min().isoformat(),
        "last_time": times.max().isoformat(),
        "values": y.tolist(),
    }
    assert {name: case.get(name, value) for name, value in actual.items()} == actual
    assert all(json.loads(json.dumps(item.reading)) == item.reading for item in series)


def build_zip(**files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        bz2.compress(CLEAN.encode()),
        lzma.compress(CLEAN.encode()),
        build_zip(readme="About this download", data=CLEAN),
        json.dumps({"count": 4, "observations": RECORDS}, indent=1),
        json.dumps([{"page": 1}, RECORDS]),
        "\n".join(map(json.dumps, RECORDS)),
        pd.DataFrame(RECORDS).to_json(),
        json.dumps(pd.DataFrame(RECORDS).to_dict("list")),
        CLEAN.replace(",2\n", ",2 (p)\n").replace(",3\n", ",3*\n").replace(",4\n", ",4[r]\n"),
        CLEAN + "2024-05,***\n2024-06,: c\n",
        "span,v\n" + "".join(f"{t.date()}/{t.date()},{t.month}\n" for t in MONTHS),
        "span,v\n" + "".join(f"{t:%d %b %Y} to {t:28 %b %Y},{t.month}\n" for t in MONTHS),
        CLEAN + "2024 Q1,6\n2024 Q2,4\n",
        "v,key\n3,202403\n1,202401\n4,202404\n2,202402\n",
        "a,b,v\n2024,Mar,3\n2024,Jan,1\n2024,Apr,4\n2024,Feb,2\n",
        "v,at\n" + "".join(f"{t.month},{t.timestamp():.0f}\n" for t in MONTHS[::-1]),
        "date,v\n2024.042,1\n2024.125,2\n2024.208,3\n2024.292,4\n",
    ],
    ids=range(17),
)
def test_alternative_formats_give_the_same_series(read, content):
    y = read(content).y
    assert (y.tolist(), list(y.index)) == ([1, 2, 3, 4], list(MONTHS))


def test_archive_of_several_tables_requires_sheet(read):
    content = build_zip(a=CLEAN, b=CLEAN.replace(",4", ",9"))
    with pytest.raises(InputError, match=r"'a', 'b'.*--sheet"):
        read(content)
    assert read(content, sheet="b").y.iloc[-1] == 9


@pytest.mark.parametrize("cell", ["3 k", "3 m", "3 kg"])
def test_unit_is_not_a_status_flag(read, cell):
    with pytest.raises(InputError, match="Row 4"):
        read(CLEAN.replace(",3\n", f",{cell}\n"))


def test_timelike_column_overrides_row_order(read):
    assert read("Week no,v\n3,30\n1,10\n2,20\n", target="v").y.tolist() == [10, 20, 30]
    assert read("v,saison\n30,2003\n10,2001\n20,2002\n").y.tolist() == [10, 20, 30]
    assert read("lead time,v\n3,30\n1,10\n3,20\n2,5\n", target="v").y.tolist() == [30, 10, 20, 5]
    with pytest.raises(InputError, match="--date-format"):
        read("name,v\nMarch,3\nJanuary,1\nFebruary,2\n")


def test_freq_chooses_among_stacked_frequencies():
    path = EXPORTS / "ons_mixed_periods.csv"
    assert [len(read_series(path, freq=freq).y) for freq in (None, "QS", "YS")] == [31, 10, 2]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("label", ["{}", "FY{}", "{}/{:02}"])
def test_fiscal_years_in_rows(read, order, label):
    months = pd.date_range("2021-04", periods=30, freq="MS")
    years = months.year - (months.month < 4)
    rows = [
        f"{label.format(year, year - 1999)},{month:%b},{n}\n"
        for n, (year, month) in enumerate(zip(years, months, strict=True))
    ]
    data = read("Year,Month,v\n" + "".join(rows[::order]))
    assert (data.y.tolist(), list(data.y.index)) == (list(range(30)), list(months))
    assert any("start in April" in note for note in data.notes)


def build_workbook(write_cells):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row("A1", ["month", "v"])
        sheet.write_column("A2", MONTHS, workbook.add_format({"num_format": "mmm-yy"}))
        sheet.write_column("B2", [1, 2, 3, 4])
        write_cells(workbook, sheet)
    return file.getvalue()


def test_uncalculated_formulas_are_rejected(read):
    content = build_workbook(lambda workbook, sheet: sheet.write_column("B2", ["=1+1"] * 4))
    resaved = io.BytesIO()
    openpyxl.load_workbook(io.BytesIO(content)).save(resaved)
    for variant in (content, resaved.getvalue()):
        with pytest.raises(InputError, match=r"Row 2 .* never calculated"):
            read(variant)


def test_partly_calculated_workbook_is_not_read_as_zeros(read):
    def write_formulas(workbook, sheet):
        sheet.write_formula("B3", "=1-1")
        sheet.write_formula("B4", "=1+2", value=3)

    content = build_workbook(write_formulas)
    with pytest.raises(InputError, match=r"Row 3 .* never calculated"):
        read(content)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts["xl/workbook.xml"] = parts["xl/workbook.xml"].replace(b' fullCalcOnLoad="1"', b"")
    assert read(build_zip(**parts)).y.tolist() == [1, 0, 3, 4]  # as Excel saves it


def test_uncalculated_total_row_is_skipped(read):
    content = build_workbook(
        lambda workbook, sheet: sheet.write_row("A6", ["Total", "=SUM(B2:B5)"])
    )
    assert read(content).y.tolist() == [1, 2, 3, 4]


def test_distant_formatted_blank_cell_is_ignored(read):
    def write_distant_blank(workbook, sheet):
        sheet.write_blank("XFD1000000", None, workbook.add_format({"bold": True}))

    assert read(build_workbook(write_distant_blank)).y.tolist() == [1, 2, 3, 4]


def test_merged_id_repeats_and_merged_amount_counts_once(read):
    def merge_cells(workbook, sheet):
        sheet.write_row("C1", ["shop", "bonus"])
        sheet.merge_range("C2:C5", 7)
        sheet.merge_range("D2:D4", 100)

    data = read(build_workbook(merge_cells), id="shop", target="v", observed="bonus").series[7]
    assert (data.y.tolist(), data.observed["bonus"].sum()) == ([1, 2, 3, 4], 100)


def test_missing_codes_are_gaps_in_files_and_frames(read):
    frame = pd.DataFrame({"year": range(2000, 2014), "v": [*range(11), -999, -9999, 5]})
    for data in (read(frame.to_csv(index=False)), as_series(frame)):
        np.testing.assert_array_equal(data.y, [*range(11), NAN, NAN, 5])


@pytest.mark.parametrize("convert", [pl.from_pandas, lambda f: pl.from_pandas(f).lazy(), pa.table])
def test_polars_and_arrow_tables_are_read(convert):
    frame = pd.DataFrame({"day": MONTHS.date, "shop": "a", "v": [1, None, 3, 4], "price": 2.0})
    panel = as_panel(convert(frame), id="shop", known="price")
    np.testing.assert_array_equal(panel.series["a"].y, [1, NAN, 3, 4])
    future = convert(pd.DataFrame({"price": [5.0]}))
    assert read_future(future, panel.series["a"], 1)["price"].tolist() == [5]


@pytest.mark.parametrize("convert", [pl.Series, pa.array, lambda v: pa.chunked_array([v])])
def test_polars_and_arrow_series_are_read(convert):
    np.testing.assert_array_equal(as_series(convert([1, None, 3])).y, [1, NAN, 3])


def test_split_future_matches_full_or_partial_ids():
    rows = [(shop, item, t, 1, 2) for shop in (1, 2) for item in "xy" for t in MONTHS]
    frame = pd.DataFrame(rows, columns=["shop", "item", "month", "v", "price"])
    panel = as_panel(frame, id=["shop", "item"], known="price")
    assert (panel.id_name, panel.id_names) == (("shop", "item"), ("shop", "item"))
    for content, expected in (
        ("item,shop,price\nx,1,5\ny,2,6\n", {(1, "x"): 5, (2, "y"): 6}),
        ("item,price\ny,7\n", {(1, "y"): 7, (2, "y"): 7}),
    ):
        futures = split_future(io.StringIO(content), panel)
        assert {
            series_id: read_future(future, panel.series[series_id], 1).iloc[0, 0]
            for series_id, future in futures.items()
        } == expected


def test_repeated_cli_flags_keep_all_values():
    flags = collect_read_options(id=["a", "b,c"], season_length=["24", "168"], decimal=",")
    assert flags == {"id": ["a", "b", "c"], "season_length": [24, 168], "decimal": ","}


@pytest.mark.parametrize(
    ("zone", "end"), [("America/Santiago", "2024-09-05"), ("Africa/Cairo", "2024-04-23")]
)
def test_future_index_crosses_nonexistent_midnight(zone, end):
    data = as_series(pd.Series(1.0, pd.date_range(end=end, periods=9, tz=zone)))
    days = pd.date_range(end, periods=7)
    assert list(data.build_future_index(6).date) == list(days.date[1:])
    assert list(slice_time_grid(data.y.index, 8, 15).date) == list(days.date)


def test_future_index_extends_beyond_nanosecond_range():
    frame = pd.DataFrame({"v": 1.0, "price": 2.0}, pd.date_range("2000", periods=30, freq="YS"))
    data = as_series(frame, known="price")
    assert (
        data.build_future_index(400)[-1].year
        == slice_time_grid(data.y.index, 0, 430)[-1].year
        == 2429
    )
    assert (
        attach_future(data, pd.DataFrame({"price": np.ones(400)}), 400).known["price"].sum() == 460
    )


@pytest.mark.parametrize("freq", ["SME", "SMS"])
def test_semimonthly_frequency_is_inferred(freq):
    index = pd.date_range("2020", periods=52, freq=freq)
    for y in (pd.Series(1.0, index[:50]), pd.Series(1.0, index[:50].delete(7))):
        data = as_series(y)
        assert (list(data.y.index), data.seasons) == (list(index[:50]), (24,))
        assert list(data.build_future_index(2)) == list(index[50:])
