import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from reports.document import Dataset
from reports.serialization import serialize_csv, serialize_json


def round_trip_csv(frame):
    return list(csv.reader(io.StringIO(serialize_csv(frame).decode("utf-8-sig"), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+2", "@SUM(A1)", " =1", "\t=1", "\r=1"])
@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_csv_escapes_formulas_in_cells_headers_and_index(text, dtype):
    frame = pd.DataFrame({text: pd.Series([text], dtype=dtype)})
    assert round_trip_csv(frame) == [[f"'{text}"], [f"'{text}"]]
    assert round_trip_csv(frame.set_index(text).assign(x=1)) == [
        [f"'{text}", "x"],
        [f"'{text}", "1"],
    ]


def test_csv_preserves_numbers_and_plain_text():
    frame = pd.DataFrame({"x": [-1.5e-9, np.nan], "id": ["-3", 'a,"b"\rc']})
    frame["rank"] = pd.array([1, None], dtype="Int64")
    assert round_trip_csv(frame) == [
        ["x", "id", "rank"],
        ["-1.5e-09", "-3", "1"],
        ["", 'a,"b"\rc', ""],
    ]


def test_csv_allows_index_named_like_a_column():
    frame = pd.DataFrame({"forecast": [2.0]}, pd.Index([7], name="forecast"))
    assert round_trip_csv(frame) == [["forecast", "forecast"], ["7", "2.0"]]


def test_csv_of_empty_table_has_a_header():
    assert round_trip_csv(pd.DataFrame({"id": [], "reason": []})) == [["id", "reason"]]


def test_csv_has_byte_order_mark_only_if_not_ascii():
    assert serialize_csv(pd.DataFrame({"売上": [1]})) == "\ufeff売上\r\n1\r\n".encode()
    assert serialize_csv(pd.DataFrame({"sales": [1]})) == b"sales\r\n1\r\n"


def test_json_is_strict_and_exact():
    frame = pd.DataFrame(
        {
            "x": [0.1 + 0.2, np.nan, -np.inf],
            "tied": pd.array([True, None, False], dtype="boolean"),
            "time": pd.to_datetime(["2020-01-01 09:00", None, None]).tz_localize("Asia/Tokyo"),
        }
    )
    text = serialize_json(Dataset({"order": (np.int64(1), np.float32("nan"))}, {"rows": frame}))
    assert json.loads(text, parse_constant=pytest.fail) == {
        "order": [1, None],
        "rows": [
            {"x": 0.1 + 0.2, "tied": True, "time": "2020-01-01T09:00:00+09:00"},
            {"x": None, "tied": None, "time": None},
            {"x": None, "tied": False, "time": None},
        ],
    }
