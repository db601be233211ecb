import datetime
import io

import numpy as np
import openpyxl
import pandas as pd

from reports import workbook
from reports.document import Dataset, Summary


def round_trip_workbook(**tables):
    content = workbook.render_workbook(Summary("=1+1", "", "{=A1}"), Dataset({}, tables))
    return openpyxl.load_workbook(io.BytesIO(content))


def test_cells_are_typed():
    frame = pd.DataFrame(
        {
            "time": pd.date_range("2020-01-01 09:00", periods=2, freq="h", tz="Asia/Tokyo"),
            "=A1": ["=1+1", "https://example.com"],
            "x": [-1.25, np.inf],
            "tied": pd.array([True, None], dtype="boolean"),
        }
    )
    loaded = round_trip_workbook(track_record=frame)
    sheet = loaded["Track record"]
    assert list(sheet.values) == [
        ("time (Asia/Tokyo)", "=A1", "x", "tied"),
        (datetime.datetime(2020, 1, 1, 9), "=1+1", -1.25, True),
        (datetime.datetime(2020, 1, 1, 10), "https://example.com", None, None),
    ]
    all_cells = [cell for worksheet in loaded for row in worksheet.rows for cell in row]
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in all_cells)
    assert (sheet["A2"].number_format, sheet.freeze_panes) == ("yyyy-mm-dd hh:mm", "A2")


def test_values_outside_excel_limits_are_written_as_text():
    frame = pd.DataFrame({"time": pd.to_datetime(["1749-01-01"]), "id": [12345678901234567]})
    assert list(round_trip_workbook(rows=frame)["Rows"].values)[1] == (
        "1749-01-01",
        "12345678901234567",
    )


def test_long_table_continues_on_another_sheet(monkeypatch):
    monkeypatch.setattr(workbook, "MAX_SHEET_ROWS", 2)
    loaded = round_trip_workbook(forecast=pd.DataFrame({"x": [1, 2, 3]}), empty=pd.DataFrame())
    assert loaded.sheetnames == ["Summary", "Forecast", "Forecast 2"]
    assert list(loaded["Forecast 2"].values) == [("x",), (3,)]
