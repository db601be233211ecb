"""Extract a table's header and data rows from a sheet with titles, units, comments and footers."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from selection.base.errors import InputError
from selection.base.formatting import format_list, format_option, pluralize, quote_value
from selection.base.notes import Note, NoteCode
from selection.data.options import ReadOptions
from selection.data.parsing.cells import (
    CellType,
    cast_with_arrow,
    classify_cell,
    classify_column,
    get_time_component,
    to_mask,
)
from selection.data.parsing.header import find_header, find_time_labels
from selection.data.parsing.sections import select_columns, select_rows

UNNAMED_COLUMN = r"column \d+|unnamed: \d+"
INDEX_COLUMN = "(index)"  # Name of the column built from a DataFrame's unnamed index.

_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]|#*$)")  # Excludes Excel's error values.
# Fast prefilters: cells that match are not classified individually.
_COMMON_DATE = r"\d{1,4}[-/.]\d\d?[-/.]\d[\d:.+TZ -]*"
_COMMON_NUMBER = r"-?\d[\d.,]*"
_SUMMARY = re.compile(r"(grand |sub-?)?totals?\b|sum\b|average|mean\b|summe|gesamt|合計|合计", re.I)


@dataclass(frozen=True, eq=False)
class Table:
    """The data rows of one table, with named columns and unparsed cells."""

    frame: pd.DataFrame  # Has unique column names. The index holds row numbers, for messages.
    notes: tuple[Note, ...] = ()
    separator: str | None = None  # Set for delimited text.
    is_from_text: bool = False  # All cells are strings, so the type of ids must be inferred.
    has_times: bool = False
    reading: Mapping[str, Any] = field(default_factory=dict)  # Entries for TimeSeries.reading.


def build_frame_table(frame: pd.DataFrame) -> Table:
    """Return `frame` as a Table. Its index becomes columns, unless it is the default range."""
    if frame.empty:
        raise InputError(f"The table is empty: {len(frame)} rows, {frame.shape[1]} columns.")
    index, names = frame.index, list(frame.columns)
    if isinstance(frame.columns, pd.MultiIndex):
        names = [" ".join(map(str, name)).strip() for name in names]
    frame = frame.reset_index(drop=True).set_axis(range(len(names)), axis=1)
    if index.name is not None or not index.equals(frame.index):
        for level, name in enumerate(index.names):
            if name is None or name not in names:
                frame[len(names)] = index.get_level_values(level)
                names.append(INDEX_COLUMN if name is None else name)
    names, notes = _deduplicate_names(names)
    return Table(frame.set_axis(pd.Index(names, dtype=object), axis=1), notes)


def find_table(cells: pd.DataFrame, options: ReadOptions, separator: str | None) -> Table:
    """Return the table within `cells`, a sheet of text. `separator` is None for a workbook."""
    first_row = cells.iloc[:1].to_numpy().ravel()
    used = [
        name for name in cells if first_row[name].strip() or _find_nonblank_cells(cells[name]).any()
    ]
    if not used:
        raise InputError("The sheet is empty: every cell is blank.")
    used = select_columns(cells, used, options)
    cells = cells[used].set_axis(cells.index + 1).set_axis(range(len(used)), axis=1)
    nonempty = _drop_rows(cells, _find_empty_rows(cells))
    value_rows = _drop_rows(nonempty[[]], _find_empty_rows(nonempty.iloc[:, 1:])).index
    nonempty, selection_notes, reading = select_rows(nonempty, value_rows.to_numpy(), options)
    header, column_types = find_header(nonempty, options)
    labels = pd.Series("", cells.columns) if header is None else cells.loc[header]
    names = [" ".join(label.split()) for label in labels]
    names[0] = re.sub(r"^# ?(?=\w)", "", names[0])
    # The key column distinguishes data rows from remarks. It is the first column of dates, or else
    # of years or other numbers.
    has_time_name = [get_time_component(name) is not None for name in names]
    key = max(column_types.index, key=lambda index: (column_types[index], has_time_name[index]))
    has_time_key = column_types[key] == CellType.DATE or (len(used) > 1 and has_time_name[key])
    # An empty line is a gap in a single-column table, and otherwise only spacing.
    rows = cells.loc[nonempty.index[0] : nonempty.index[-1]] if len(used) == 1 else nonempty
    body = rows.loc[(header or 0) + 1 :]
    key_type = CellType(column_types[key])
    non_data_rows = _find_non_data_rows(body, key, key_type, has_time_key, list(labels))
    body = _drop_rows(body, non_data_rows)
    if body.empty:
        raise InputError("The table has a header but no rows of data.")
    if header is not None and separator is not None:
        _require_no_extra_cells(body, labels)
    skipped_rows = [*nonempty.loc[: header or 0].index[:-1], *non_data_rows]
    notes = selection_notes + _build_skip_notes(skipped_rows, cells, header)
    span = body.index[[0, -1]]
    if empty_row_count := span[1] - span[0] + 1 - len(rows.loc[span[0] : span[1]]):
        message = f"Skipped {pluralize(empty_row_count, 'empty row')} within the table."
        notes += (Note(NoteCode.SKIPPED, message),)
    columns, rename_notes = _deduplicate_names(
        name or f"column {index + 1}" for index, name in zip(used, names, strict=True)
    )
    has_varying_key = len(body) == 1 or bool((body[key] != body[key].iloc[0]).any())
    has_times = (has_time_key and has_varying_key) or bool(find_time_labels(columns, options))
    frame = body.set_axis(columns, axis=1)
    reading["separator"] = separator
    return Table(frame, notes + rename_notes, separator, True, has_times, reading)


def _find_nonblank_cells(column: pd.Series) -> np.ndarray:
    return to_mask((column != "") & ~column.str.isspace())


def _find_empty_rows(cells: pd.DataFrame) -> list[int]:
    rows = cells.index
    for name in cells:
        if rows.empty:
            break
        column = cells[name] if len(rows) == len(cells) else cells[name].loc[rows]
        rows = rows[~_find_nonblank_cells(column)]
    return list(rows)


def _drop_rows(cells: pd.DataFrame, rows: list[int]) -> pd.DataFrame:
    return cells.drop(index=rows) if rows else cells


def _find_non_data_rows(
    body: pd.DataFrame, key: int, key_type: CellType, has_time_key: bool, labels: list[str]
) -> list[int]:
    """Return the rows of units, comments, repeated headers, totals and footers in `body`.

    Ambiguous rows are kept, so that parsing reports them.
    """
    if body.empty or cast_with_arrow(body[key], key_type) is not None:
        return []
    pattern = _COMMON_DATE if key_type == CellType.DATE else _COMMON_NUMBER
    other_cells = body[key][~to_mask(body[key].str.fullmatch(pattern))].unique()
    mismatches = [cell for cell in other_cells if classify_cell(cell) != key_type]
    is_mismatch = to_mask(body[key].isin(mismatches))
    if is_mismatch.all():
        return []
    first, last = body.index[~is_mismatch][[0, -1]]

    def is_non_data(row: int, cells: list[str]) -> bool:
        cell_types = [classify_cell(cell) for cell in cells]
        # A gap, unless it is the units row.
        if not has_time_key and cell_types[key] == CellType.BLANK:
            return row < first and max(cell_types) == CellType.TEXT
        comment_match = _COMMENT.match(cells[0])
        if comment_match or cells == labels or any(map(_SUMMARY.match, cells)):
            return True
        has_digit = re.search(r"\d", cells[key])
        if CellType.NUMBER in cell_types:  # Metadata above the data, or a total below it.
            is_label = cell_types[key] == CellType.TEXT and not cells[key].startswith("#")
            return not first < row < last and is_label and not has_digit
        if first < row < last:  # Another table's header must not be skipped as a remark.
            return has_time_key and cells[key] != labels[key]
        return key_type == CellType.DATE or not has_digit or len(cells[key].split()) > 2

    rows = body[is_mismatch].itertuples(name=None)
    return [row for row, *cells in rows if is_non_data(row, cells)]


def _build_skip_notes(rows: list[int], cells: pd.DataFrame, header: int | None) -> tuple[Note, ...]:
    header_note = Note(NoteCode.LAYOUT, "Found no header, so the columns are numbered.")
    notes = (header_note,) if header is None else ()
    if not rows:
        return notes

    def format_row(row: int) -> str:
        return f"row {row} ({quote_value(' '.join(' '.join(cells.loc[row]).split())[:40])})"

    summary = f"Skipped {pluralize(len(rows), 'row')} of titles, units, comments or totals"
    return (*notes, Note(NoteCode.SKIPPED, f"{summary}: {format_list(rows, 4, format_row)}."))


def _require_no_extra_cells(body: pd.DataFrame, labels: pd.Series) -> None:
    """Raise InputError if an unquoted 1,234 or 12,5 extends a row beyond the header."""
    extra_columns = body.columns[body.columns > labels.index[labels != ""][-1]]
    for name in extra_columns:
        if classify_column(body[name]) == CellType.NUMBER:
            row = body.index[_find_nonblank_cells(body[name])][0]
            raise InputError(
                f"Row {row} has more cells than the header: "
                f"{format_list(filter(None, body.loc[row]))}. Name every column, or put quotes "
                "around numbers that contain the separator. For a single column with decimal "
                f"commas, give {format_option('decimal')}."
            )


def _deduplicate_names(names: Iterable[Hashable]) -> tuple[list[Hashable], tuple[Note, ...]]:
    counts: Counter[Hashable] = Counter()
    unique_names: list[Hashable] = []
    renamed = []
    for name in names:
        new_name = name
        while counts[new_name]:
            counts[name] += 1
            new_name = f"{name} ({counts[name]})"
        counts[new_name] += 1
        unique_names.append(new_name)
        renamed += [new_name] if new_name is not name else []
    message = (
        f"Column names repeat: the first keeps its name, and later ones are {format_list(renamed)}."
    )
    return unique_names, (Note(NoteCode.LAYOUT, message),) if renamed else ()
