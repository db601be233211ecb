"""Split delimited text, whose rows may differ in length, into a sheet of text cells."""

import codecs
import csv
import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from selection.base.errors import InputError
from selection.data import limits
from selection.data.parsing.cells import TEXT_DTYPE, CellType, classify_cell, is_value_cell, to_mask

_SEPARATORS = "\t;|, "
_SNIFFED_BYTES = 2_000_000
_SNIFFED_LINES = 400
_BLOCK_BYTES = 1 << 22  # Arrow's block size, which also limits the length of a row.


def split_cells(content: bytes, decimal: str | None) -> tuple[pd.DataFrame, str]:
    """Return the cells of UTF-8 `content`, indexed by row and column number, and the separator."""
    content = content.removeprefix(codecs.BOM_UTF8).rstrip(b"\x1a")
    content += b"" if content.endswith((b"\n", b"\r")) else b"\n"
    head = content[:_SNIFFED_BYTES].decode(errors="ignore")
    lines = re.split("[\r\n]+", head, maxsplit=_SNIFFED_LINES)
    lines = [line for line in lines[:_SNIFFED_LINES] if line.strip()]
    if not lines:
        raise InputError("The file is empty.")
    lines = [line for line in lines if not line.startswith("#")] or lines
    try:
        is_single_column = decimal == "," and all(
            classify_cell(line) == CellType.NUMBER for line in lines[1:]
        )
        separator = "\t" if is_single_column else _detect_separator(lines)
        if separator == " ":
            content = re.sub(rb"(?m)^ +|(?<=^#) +| (?= |\r|$)", b"", content)
        elif b'"' in content:
            content = re.sub(f'[{separator}] +"'.encode(), f'{separator}"'.encode(), content)
        widths = Counter(len(_split_line(line, separator)) for line in lines[-20:])
        cells = _parse_rows(content, separator, widths.most_common(1)[0][0])
    except (pa.ArrowInvalid, csv.Error) as error:
        raise InputError(
            f"The file cannot be split into cells ({error}). Look for an unclosed quote."
        ) from None
    if b'"' in content and _count_lines(content) > len(cells):
        _require_closed_quotes(cells, separator)
    return cells, separator


def _count_lines(content: bytes) -> int:
    terminator = ord("\n" if b"\n" in content else "\r")
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == terminator))


def _split_line(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True), [])


def _detect_separator(lines: list[str]) -> str:
    """Return the separator that splits most `lines` and yields the most numeric and date text."""
    scores: Counter[str] = Counter()
    for separator in _SEPARATORS:
        rows = [_split_line(line[:500], separator) for line in lines]
        if 2 * sum(len(row) > 1 for row in rows) >= len(rows):
            cells = (cell for row in rows[-30:] for cell in row)
            scores[separator] = sum(len(cell) for cell in cells if is_value_cell(cell))
    # Spaces also occur within dates and numbers, and after other separators.
    if len(scores) > 1 or is_value_cell(lines[-1]):
        scores.pop(" ", None)
    return scores.most_common(1)[0][0] if scores else "\t"


def _parse_rows(content: bytes, separator: str, column_count: int) -> pd.DataFrame:
    """Parse rows of `column_count` cells with Arrow, and the others, such as titles, with `csv`."""
    from pyarrow import csv as arrow

    ragged_lines: dict[int, str] = {}

    def collect_ragged_row(row: Any) -> str:
        ragged_lines[row.number - 1] = row.text
        return "skip"

    if len(content) * column_count > limits.MAX_CELLS:
        limits.check_cell_count(_count_lines(content), column_count)
    names = [str(number) for number in range(column_count)]
    table = arrow.read_csv(
        pa.BufferReader(content),
        arrow.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
        arrow.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=collect_ragged_row,
        ),
        arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    cells = table.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"), use_threads=False)
    cells.columns = pd.RangeIndex(column_count)
    if not ragged_lines:
        return cells
    rows = [_split_line(line, separator) for line in ragged_lines.values()]
    row_count = len(cells) + len(rows)
    column_count = max(column_count, *map(len, rows))
    limits.check_cell_count(row_count, column_count)
    rows = [row + [""] * (column_count - len(row)) for row in rows]
    cells.index = pd.Index(np.delete(np.arange(row_count), list(ragged_lines)))
    ragged_cells = pd.DataFrame(rows, index=list(ragged_lines), dtype=TEXT_DTYPE)
    return pd.concat([cells, ragged_cells]).sort_index().astype(TEXT_DTYPE).fillna("")


def _require_closed_quotes(cells: pd.DataFrame, separator: str) -> None:
    """Raise InputError if an unclosed quote has merged later rows into one cell."""
    embedded_row = rf"\n[^\n]*\d\d[-/.]\d[^\n]*[{separator}]"
    for name in cells:
        has_embedded_rows = to_mask(cells[name].str.contains(embedded_row))
        if has_embedded_rows.any():
            raise InputError(
                f"Row {has_embedded_rows.argmax() + 1} opens a quote that runs on over the next "
                "rows. Close it or remove it."
            )
