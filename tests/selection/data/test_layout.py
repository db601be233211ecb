"""Detection of separators, headers, encodings and table shapes."""

import gzip
import io
import sys

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from selection import InputError
from selection.data import as_panel, read_series

ROWS = "2024-01-01,1.5\n2024-02-01,2\n2024-03-01,3\n2024-04-01,4\n"
CLEAN = "month,units\n" + ROWS
VALUES = [1.5, 2, 3, 4]
MONTHS = pd.date_range("2024-01-01", periods=4, freq="MS")

LAYOUTS = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned with spaces": " " + CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace(",1.5", ', "1.5"'),
    "old Mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Sales, by month, 2024\n\n" + CLEAN,
    "title with commas over semicolons": "Sales, EU\nx, y\n" + CLEAN.replace(",", ";"),
    "export details": "Exported,2024-05-01\nRows,4\nSource,ERP\n" + CLEAN,
    "date above": "2024-05-01\n" + CLEAN,
    "comments": "# made by hand, twice\n" + CLEAN.replace(",2\n", ",2\n# revised, 3\n"),
    "commented header": "# notes\n# " + CLEAN,
    "units row": "month,units\n,kg\n" + ROWS,
    "full units row": "month,units\n(yyyy-mm-dd),(kg)\n" + ROWS,
    "group names": "When,What\n" + CLEAN,
    "repeated header": CLEAN.replace(",2\n", ",2\nmonth,units\n"),
    "empty rows": CLEAN.replace("\n", "\n,\n \n"),
    "total": CLEAN + "Total,10.5\n",
    "footer": CLEAN + "\nSource: office of statistics, table 12, Jan 2024\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "row numbers": pd.DataFrame({"month": MONTHS, "units": VALUES}).to_csv(),
    "commented and aligned": "# " + CLEAN.replace(",", "  "),
    "short rows": "month,units,remark\n" + ROWS.replace(",2\n", ',2,"late,\nsee 5"\n'),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_variants_give_the_same_series(read, layout):
    y = read(LAYOUTS[layout]).y
    assert (y.name, y.tolist(), list(y.index)) == ("units", VALUES, list(MONTHS))


def test_skipped_rows_are_noted_with_their_numbers(read):
    notes = " ".join(read("Report\n\n" + CLEAN.replace(",2\n", ",2\n\n") + "Total,10.5\n").notes)
    assert "row 1 ('Report'), row 9 ('Total 10.5')" in notes
    assert "1 empty row" in notes


def test_first_row_is_data_without_a_header(read):
    assert read(ROWS).y.tolist() == VALUES
    assert read("5\n6\n7\n").y.tolist() == [5, 6, 7]


def test_csv_of_unnamed_series_is_read(read):
    assert read(pd.Series(VALUES).to_csv()).y.tolist() == VALUES


def test_single_column_of_decimal_commas_requires_decimal(read):
    with pytest.raises(InputError, match="--decimal"):
        read("units\n1,5\n2,5\n3\n")
    assert read("units\n1,5\n2,5\n3\n", decimal=",").y.tolist() == [1.5, 2.5, 3]


def test_year_column_with_unknown_name_and_units_row_is_detected(read):
    y = read("Annual,units\n,(kg)\n2002,3\n2001,2\n2000,1\n").y
    assert (y.tolist(), y.index[0].year) == ([1, 2, 3], 2000)


def test_empty_line_in_single_column_is_a_gap(read):
    np.testing.assert_array_equal(read("data\n5\n\n7\n8\n").y, [5, np.nan, 7, 8])


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("utf-8", "Umsätze (€)"),
        ("utf-8-sig", "Umsätze"),
        ("utf-16", "売上"),
        ("cp1252", "Umsätze (€)"),
        ("cp1252", "£"),
        ("utf-8", "€"),
        ("cp1251", "Продажи"),
        ("cp1250", "Sprzedaż ogółem"),
        ("cp1250", "Tržby za měsíc"),
        ("cp932", "平均気温と売り上げ"),
    ],
)
def test_encoding_is_detected(read, encoding, name):
    content = CLEAN.replace("units", name).encode(encoding)
    assert read(content).name == read(content, encoding=encoding).name == name


def test_utf8_has_no_encoding_note(read):
    for content in (CLEAN, CLEAN.replace("units", "Größe")):
        assert not any("Decoded" in note for note in read(content).notes)


def test_wrong_encoding_is_rejected(read):
    content = CLEAN.replace("units", "Продажи").encode("cp1251")
    assert read(content, encoding="cp1251").name == "Продажи"
    for encoding in ("utf-8", "no-such-encoding"):
        with pytest.raises(InputError, match="--encoding"):
            read(content, encoding=encoding)


def test_column_name_matches_first_duplicate_ignoring_case(read):
    data = read("Month, UNITS , UNITS \n" + ROWS.replace("\n", ",8\n"), target="units")
    assert data.y.tolist() == VALUES
    assert "'UNITS (2)'" in " ".join(data.notes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("month,units\n", "no table"),
        ("year,units\n2000,\n2001,\n2002,\n", "No column holds numbers"),
        ("year\n2000\n2001\n2002\n", "No column holds numbers"),
        ("2024-01-01\n\n2024-02-01\n", "No column holds numbers"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "damaged"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
        (b"PK\x03\x04 cut short", "workbook"),
        (b"PAR1 cut short", "damaged"),
        (CLEAN.replace(".", ","), "Row 2 has more cells"),
        (CLEAN.replace("1.5", "1.5,x").replace("2024-02-01,2", '2024-02-01,2,"y'), "quote"),
        (CLEAN.replace("2024-01-01", "Jnauary 2024"), "Row 2 .* 'Jnauary 2024'"),
        (CLEAN.replace("2024-03-01", "#REF!"), "Row 4 of column 'month'"),
        (CLEAN.replace("2024-03-01", ""), "Row 4 of column 'month'"),
        (CLEAN.replace("2024-04-01", "2024-04-0l"), "Row 5 of column 'month'"),
        (CLEAN.replace("1.5", "about 1.5"), "Row 2 of column 'units' holds 'about 1.5'"),
        (CLEAN.replace(",4", ",\x1b[31m"), r"'\\x1b\[31m'"),
        ("month,a,b\n" + ROWS.replace("\n", ",8\n"), "'a', 'b'.*--target"),
        ("start,end,units\n" + "".join(row[:11] + row for row in ROWS.splitlines(True)), "--time"),
        (CLEAN + "month,cost\n2024-05-01,50\n", "Row 6 of column 'month'"),
        ("month\tunits\n1\t2024-01-01\t5\n2\t2024-02-01\t6\n", "more cells"),
        ("when,units\nP3x,3\nP2x,2\nP1x,1\n", "--date-format"),
    ],
)
def test_malformed_file_error_names_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_paths_streams_and_stdin_are_read(tmp_path, monkeypatch):
    path = tmp_path / "données (2).CSV"
    path.write_text(CLEAN)
    pd.DataFrame({"units": VALUES}, MONTHS).to_parquet(tmp_path / "a.parquet")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    for source in (path, str(path), "-", io.StringIO(CLEAN), tmp_path / "a.parquet"):
        y = read_series(source).y
        assert (y.tolist(), list(y.index)) == (VALUES, list(MONTHS))
    for source in (tmp_path, tmp_path / "absent.csv", 5):
        with pytest.raises(InputError):
            read_series(source)


@pytest.mark.parametrize("date_1904", [False, True])
def test_workbook_sheet_is_inferred_or_selected(read, date_1904):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "date_1904": date_1904}) as workbook:
        workbook.add_worksheet("About").write_column("A1", ["Notes", 2024, "more"])
        for name, values in (("Monthly", [1.234, 950, 3.125, 4]), ("Other", VALUES)):
            sheet = workbook.add_worksheet(name)
            sheet.write("B2", "A title")
            sheet.write_row("B4", ["month", "units"])
            sheet.write_column("B5", MONTHS, workbook.add_format({"num_format": "mmm-yy"}))
            sheet.write_column("C5", values)
    data = read(file.getvalue())
    assert (data.y.tolist(), list(data.y.index)) == ([1.234, 950, 3.125, 4], list(MONTHS))
    assert "'Monthly'" in data.notes[0]
    assert read(file.getvalue(), sheet="other").y.tolist() == VALUES
    with pytest.raises(InputError, match="'Monthly', 'Other', 'About'"):
        read(file.getvalue(), sheet="Weekly")


def test_date_column_names_are_melted(read):
    panel = read("Stock\n\npart,Nov-99,Dec-99,Jan-00\n007,1,0,2\n12,3,4,\n")
    assert {key: data.y.tolist() for key, data in panel.series.items()} == {
        "007": [1, 0, 2],
        "12": [3, 4],
    }
    assert panel.series["007"].y.index[-1] == pd.Timestamp("2000-01-01")


def test_year_column_names_are_melted(read):
    content = "Updated,2024-01-01\n\nland,measure,2001,2002,2003\nA,x,1,2,3\nB,x,4,5,6\n"
    assert read(content).series["B"].y.tolist() == [4, 5, 6]
    y = read(content, target="b").y
    assert (y.name, y.tolist(), y.index[0].year) == ("B", [4, 5, 6], 2001)


def test_year_by_month_table_is_melted(read):
    names = ",".join(pd.date_range("2020", periods=12, freq="MS").strftime("%b"))
    rows = (f"{2020 + n},{','.join(map(str, range(12 * n, 12 * n + 12)))}\n" for n in range(3))
    y = read(f"Year,{names}\n{''.join(rows)}").y
    assert (y.tolist(), y.index.freqstr, y.index[0].year) == (list(range(36)), "MS", 2020)


def test_series_named_by_numbers_are_not_years():
    panel = as_panel(io.StringIO("month,2001,2002,2003\n" + ROWS.replace("\n", ",7,8\n")))
    assert panel.series["2001"].y.tolist() == VALUES
