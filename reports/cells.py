"""Format the cells of a `Table` as text, for the HTML and Markdown renderers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from reports.document import Table
from reports.numbers import make_column_formatter

# Limit on rows that are not featured. A sortable table is exempt, because sorting a subset could
# put the wrong row first.
MAX_UNFEATURED_ROWS = 1_500
MAX_PHONE_LINE_LENGTH = 47  # Characters per table row on a phone, with one between columns.
MAX_UNWRAPPED_LENGTH = 24  # Characters. A longer cell is treated as prose and may wrap.


@dataclass(frozen=True)
class Column:
    """The heading and alignment of one column."""

    heading: str
    units: str
    is_numeric: bool
    is_row_header: bool


@dataclass(frozen=True)
class Row:
    """The formatted cells and annotations of one row."""

    index: int  # In `Table.frame`.
    cells: tuple[str, ...]
    is_featured: bool
    badges: tuple[str, ...]
    note: str
    card_key: str


@dataclass(frozen=True)
class TableLayout:
    """A table's formatted rows and the properties that the HTML template needs."""

    columns: list[Column]
    rows: list[Row]
    css_classes: list[str]  # Per column: "n" for numbers, "line" for names and prose, else "word".
    can_fit_phone: bool
    sort_ranks: list[list[int]]  # Per column: each row's rank, or [] to sort by the text.


def build_columns(table: Table) -> list[Column]:
    return [
        Column(
            table.headings.get(name, str(name)),
            table.units.get(name, ""),
            values.dtype.kind in "iuf" and name != table.row_header,
            name == table.row_header,
        )
        for name, values in table.frame.items()
    ]


def count_unfeatured_rows(table: Table) -> int:
    """Return the number of rows of `table` that are not featured and that a page may hold."""
    count = len(table.is_featured) - sum(table.is_featured)
    return count if table.is_sortable else min(count, MAX_UNFEATURED_ROWS)


def build_layout(table: Table, max_unfeatured: int) -> TableLayout:
    """Return the rows of `build_rows`, with each column's CSS class and sort ranks."""
    columns, rows = build_columns(table), build_rows(table, max_unfeatured)
    widths = [max((len(row.cells[i]) for row in rows), default=0) for i in range(len(columns))]
    css_classes = [
        "n"
        if column.is_numeric
        else "line"
        if column.is_row_header or width > MAX_UNWRAPPED_LENGTH
        else "word"
        for width, column in zip(widths, columns, strict=True)
    ]
    line_length = sum(
        1 + max([width, *map(len, f"{column.heading} {column.units}".split())])
        for width, column in zip(widths, columns, strict=True)
    )
    frame = table.frame.iloc[[row.index for row in rows]]
    sort_ranks = [
        _compute_sort_ranks(values)
        if table.is_sortable and (column.is_numeric or _is_ordered_categorical(values))
        else []
        for (_, values), column in zip(frame.items(), columns, strict=True)
    ]
    return TableLayout(columns, rows, css_classes, line_length <= MAX_PHONE_LINE_LENGTH, sort_ranks)


def build_rows(table: Table, max_unfeatured: int) -> list[Row]:
    """Return the featured rows of `table` and the first `max_unfeatured` others, in table order."""
    is_featured = np.array(
        table.is_featured if len(table.is_featured) else [True] * len(table.frame), bool
    )
    row_indices = np.flatnonzero(is_featured | (np.cumsum(~is_featured) <= max_unfeatured))
    formatted_columns = []
    for name, values in table.frame.items():
        format_value = table.formatters.get(name) or _make_default_formatter(values[is_featured])
        formatted_columns.append(
            [
                "" if pd.isna(value) is True else format_value(value)
                for value in values.iloc[row_indices]
            ]
        )
    return [
        Row(
            i,
            cells,
            bool(is_featured[i]),
            table.badges[i] if table.badges else (),
            table.row_notes[i] if table.row_notes else "",
            table.card_keys[i] if table.card_keys else "",
        )
        for i, cells in zip(row_indices.tolist(), zip(*formatted_columns, strict=True), strict=True)
    ]


def _is_ordered_categorical(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.CategoricalDtype) and bool(values.dtype.ordered)


def _compute_sort_ranks(values: pd.Series) -> list[int]:
    """Return the dense ranks of the unrounded `values`, with 0 for a missing value."""
    ranks: list[int] = values.rank(method="dense").fillna(0).astype(int).tolist()
    return ranks


def _make_default_formatter(values: pd.Series) -> Callable[[Any], str]:
    if values.dtype.kind == "b":
        return lambda value: "yes" if value else "no"
    return make_column_formatter(values) if values.dtype.kind == "f" else str
