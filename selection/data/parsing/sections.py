"""Select one table from a sheet that holds several, stacked or side by side."""

import re

import numpy as np
import pandas as pd

from selection.base.errors import InputError
from selection.base.formatting import format_list, format_option, quote_value
from selection.base.notes import Note, NoteCode
from selection.data.options import ReadOptions
from selection.data.parsing.cells import (
    CellType,
    classify_cell,
    classify_column,
    get_time_component,
    is_value_cell,
    normalize_name,
    to_mask,
)
from selection.data.parsing.dates import infer_label_period
from selection.data.parsing.header import find_time_labels

_MAX_SECTIONS = 100  # Later headers are treated as repeated page headers.
_HEADER_ROWS = 20  # Leading rows of a table that are searched for the named columns.


def select_columns(cells: pd.DataFrame, columns: list[int], options: ReadOptions) -> list[int]:
    """Return the block between empty columns that has dates and every named column, or all."""
    blocks = np.split(np.array(columns), np.flatnonzero(np.diff(columns) > 1) + 1)
    name_count = len(set(map(normalize_name, options.named_columns)))
    for block in blocks if options.named_columns and len(blocks) > 1 else ():
        has_names = _count_named_columns(cells[block], options) == name_count
        if has_names and any(classify_column(cells[name]) == CellType.DATE for name in block):
            return list(map(int, block))
    return columns


def select_rows(
    cells: pd.DataFrame, rows: np.ndarray, options: ReadOptions
) -> tuple[pd.DataFrame, tuple[Note, ...], dict[str, object]]:
    """Return one of the stacked tables in `cells`, a note, and the entry for `reading`.

    `rows` are the row numbers without titles and empty rows. The table is the one that `sheet`
    numbers, or else the longest with the named columns and with times.
    """
    breaks = np.flatnonzero(np.diff(rows) > 1) + 1
    breaks = breaks[~to_mask(cells[0].loc[rows[breaks]].str.match(r"\s*\d"))][:_MAX_SECTIONS]
    starts = [start for start in breaks if _is_header(cells.loc[rows[start]], options)]
    sections = np.split(rows, starts)
    tables = sections[:1]
    for section in sections[1:]:
        if _is_new_table(cells, tables[-1], section, options):
            tables.append(section)
        else:
            tables[-1] = np.concatenate([tables[-1], section])
    tables_by_number = {str(number): table for number, table in enumerate(tables, 1)}
    if options.sheet is not None and str(options.sheet) not in tables_by_number:
        rule = (
            f"In a text file, {format_option('sheet')} is a table's number, from 1 to {len(tables)}"
        )
        raise InputError(f"{rule}; got {quote_value(options.sheet)}.")
    if len(tables) == 1:
        return cells, (), {}

    def rank_table(number: str) -> tuple[int, ...]:
        table = cells.loc[tables_by_number[number]]
        cell_type, period = _get_time_format(table)
        has_time_name = any(map(get_time_component, table.iloc[0]))
        has_times = (cell_type == CellType.DATE or bool(period) or has_time_name) and len(table) > 2
        is_previous = number == options.saved_schema.reading.get("table")
        return _count_named_columns(table, options), is_previous, has_times, len(table)

    number = str(options.sheet or max(tables_by_number, key=rank_table))
    spans = format_list((f"{table[0]}-{table[-1]}" for table in tables), formatter=str)
    message = (
        f"Read table {number} of {len(tables)}, which lie in rows {spans}. "
        f"{format_option('target')}, or in a text file a number as {format_option('sheet')}, "
        "picks another."
    )
    first, last = tables_by_number[number][[0, -1]]
    return cells.loc[first:last], (Note(NoteCode.LAYOUT, message),), {"table": number}


def _count_named_columns(table: pd.DataFrame, options: ReadOptions) -> int:
    labels = set(map(normalize_name, table.iloc[:_HEADER_ROWS].to_numpy().ravel()))
    return len(labels & set(map(normalize_name, options.named_columns)))


def _is_header(row: pd.Series, options: ReadOptions) -> bool:
    return max(map(classify_cell, row)) == CellType.TEXT or bool(find_time_labels(row, options))


def _get_time_format(table: pd.DataFrame) -> tuple[CellType, object]:
    """Return the type and period of the middle row's time, distinguishing 202401 from 2024."""
    row = table.iloc[len(table) // 2].str.strip()
    cell = next((cell for cell in row if classify_cell(cell) == CellType.DATE), row[0])
    if (cell_type := classify_cell(cell)) == CellType.DATE:
        return cell_type, infer_label_period(cell)
    return cell_type, len(cell) if re.fullmatch(r"(19|20)\d{4}(\d\d)?", cell) else None


def _is_new_table(
    cells: pd.DataFrame, previous_rows: np.ndarray, rows: np.ndarray, options: ReadOptions
) -> bool:
    """Return False for a preamble, a footer, a remark or the next page of the previous table."""
    previous, section = cells.loc[previous_rows], cells.loc[rows]
    previous_sample, section_sample = (table.iloc[len(table) // 2] for table in (previous, section))
    if sum(map(is_value_cell, previous_sample)) < 2 or _is_header(section_sample, options):
        return False
    header = section.iloc[0]
    is_renamed = not (previous.iloc[:_HEADER_ROWS] == header).all(axis=1).any()
    if _get_time_format(previous) != _get_time_format(section):
        return True
    if is_renamed and (any(map(get_time_component, header)) or find_time_labels(header, options)):
        return True
    # Times that start again belong to another table, unless the options expect repeats.
    has_title = len(cells.loc[previous_rows[-1] : rows[0]]) > 2
    allows_duplicates = options.id or options.duplicates
    saved = options.saved_schema
    allows_duplicates = allows_duplicates or saved.id or saved.reading.get("duplicates")
    is_restart = not allows_duplicates and section_sample[0] in previous[0].array
    return (is_renamed or has_title) and is_restart
