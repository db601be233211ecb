"""Read the sheets of a workbook as text cells."""

import io
import re
import zipfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from selection.data import limits
from selection.data.options import ReadOptions
from selection.data.parsing.cells import (
    TEXT_DTYPE,
    UNCALCULATED,
    format_cell,
    get_time_component,
    normalize_name,
)
from selection.data.parsing.layout import Table, find_table

_CONTENTS_SHEET_NAME = re.compile(
    r"index|(table of )?contents?|inhalt\w*|sommaire|read ?me|about|notes?"
)
_FORMULA_CELL = re.compile(
    rb'<c (r="\w+")(?![^>]*t="str")[^>/]*><f(?:[^>]*/>|[^>]*>[^<]*</f>)'
    rb"(?:<v>([^<]*)</v>|<v ?/>)?</c>"
)
_UNCALCULATED_CELL = b'<c %b t="inlineStr"><is><t>' + UNCALCULATED.encode() + b"</t></is></c>"


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())


def build_sheet_readers(content: bytes, options: ReadOptions) -> dict[str, Callable[[], Table]]:
    """Return a reader by sheet name, contents pages last. Hidden sheets must be requested."""
    has_merges = b"opendocument" not in content[:100]  # calamine has no merges for OpenDocument.
    content = _mark_uncalculated(content) if content.startswith(b"PK") else content
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    requested = normalize_name(options.sheet or options.saved_schema.reading.get("sheet"))
    names = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet
        and (sheet.visible == SheetVisibleEnum.Visible or normalize_name(sheet.name) == requested)
    ]
    names.sort(key=lambda name: bool(_CONTENTS_SHEET_NAME.fullmatch(normalize_name(name))))
    return {name: partial(_read_sheet, workbook, name, has_merges, options) for name in names}


def _read_sheet(
    workbook: CalamineWorkbook, name: str, has_merges: bool, options: ReadOptions
) -> Table:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=has_merges)
    last_row, last_column = sheet.end or (0, 0)
    limits.check_cell_count(last_row + 1, last_column + 1)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        if top < len(rows) and column < len(rows[top]) and _is_key_cell(rows, top, column, options):
            for row in rows[top + 1 : bottom + 1]:
                row[column] = rows[top][column]
    cells = [
        [format_cell(cell.value if isinstance(cell, CellError) else cell) for cell in row]
        for row in rows
    ]
    return find_table(pd.DataFrame(cells, dtype=TEXT_DTYPE), replace(options, sheet=None), None)


def _is_key_cell(rows: list[list[Any]], top: int, column: int, options: ReadOptions) -> bool:
    """Return whether a merged cell is an id or time, which repeats, unlike a merged amount."""
    if not isinstance(rows[top][column], int | float):
        return True
    keys = (*options.id, *options.time, *options.saved_schema.id)
    key_names = {"unique id", *map(normalize_name, keys)}
    cells_above = (row[column] for row in rows[: min(top, limits.HEAD_ROWS)])
    labels = (cell for cell in cells_above if isinstance(cell, str))
    return any(normalize_name(label) in key_names or get_time_component(label) for label in labels)


def _mark_uncalculated(content: bytes) -> bytes:
    """Replace formulas without a result, which calamine reads as blank or 0, by UNCALCULATED.

    Programs that write formulas omit the result, or store 0 and set `fullCalcOnLoad`.
    """
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        byte_count = sum(member.file_size for member in archive.infolist())
        limits.check_byte_count(byte_count, "The workbook unpacks to {} bytes")
        parts = {name: archive.read(name) for name in archive.namelist()}
    is_stale = b'fullCalcOnLoad="1"' in parts.get("xl/workbook.xml", b"")

    def mark_cell(cell: re.Match[bytes]) -> bytes:
        has_result = cell[2] and not (is_stale and cell[2] == b"0")
        return cell[0] if has_result else _UNCALCULATED_CELL % cell[1]

    with zipfile.ZipFile(output := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, _FORMULA_CELL.sub(mark_cell, part) if b"</f>" in part else part)
    return output.getvalue()
