"""Limits on input size."""

import gzip
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from selection import InputError
from selection.data import as_panel, as_series, limits, read_series

MEMORY_LIMITED_SCRIPT = """
import resource, sys
from selection.data import read_series
from selection.base.errors import InputError

resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
for path in sys.argv[1:]:
    for freq in (None, "s"):
        try:
            read_series(path, freq=freq)
        except InputError as error:
            print(error)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs an enforced limit on memory")
def test_oversized_input_is_rejected_within_a_memory_limit(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(4 << 30)
    seconds = "".join(f"2024-01-01 00:00:{n:02},1\n" for n in range(60))
    (tmp_path / "typo.csv").write_text(f"time,v\n{seconds}2204-01-01 00:01:00,1\n")
    (tmp_path / "ragged.csv").write_text("time,v\n" + seconds * 1000 + "," * 100_000)
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1000000", 1)
    paths = [tmp_path / name for name in ("huge.csv", "typo.csv", "ragged.csv", "far.xlsx")]
    process = subprocess.run(
        [sys.executable, "-c", MEMORY_LIMITED_SCRIPT, *paths], capture_output=True, text=True
    )
    causes = ["bytes; the limit"] * 2 + ["mistyped"] * 2 + ["cells; the limit"] * 2
    causes += ["Cell limit exceeded"] * 2
    lines = process.stdout.splitlines()
    assert len(lines) == len(causes), process.stderr
    assert all(cause in line for cause, line in zip(causes, lines, strict=True)), lines


def test_stream_is_not_read_past_byte_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 100)
    stream = io.BytesIO(b"1\n" * 1000)
    with pytest.raises(InputError, match="the limit is 100"):
        read_series(stream)
    assert stream.tell() == 101


def test_decompression_stops_at_byte_limit(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 100)
    with pytest.raises(InputError, match=r"^The file unpacks to 101\+ bytes"):
        read(gzip.compress(b"1\n" * 1000))


def test_cell_limit_applies_to_whole_panel(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 500)
    rows = "".join(f"{shop},{year}-01-01,1\n" for shop in "ab" for year in (2020, 2021))
    with pytest.raises(InputError, match="The panel needs"):
        read("shop,date,v\n" + rows, id="shop", freq="D")


@pytest.mark.parametrize(
    "build_data",
    [
        np.ones,
        range,
        lambda size: [1.0] * size,
        lambda size: pl.Series(np.ones(size)),
        lambda size: pd.Series(np.ones(size)),
        lambda size: pd.Series(1.0, pd.date_range("2024", periods=size, freq="h")),
        lambda size: pd.DataFrame({"v": np.ones(size)}),
        lambda size: pd.DataFrame({"v": 1.0}, pd.date_range("2024", periods=size)),
    ],
)
def test_step_limit_applies_to_data_in_memory(build_data, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STEPS", 50)
    assert len(as_series(build_data(50)).y) == 50
    with pytest.raises(InputError, match="51 steps; the limit is 50"):
        as_series(build_data(51))
    panel = as_panel({"short": build_data(50), "long": build_data(51)})
    assert list(panel.failures) == ["long"]
