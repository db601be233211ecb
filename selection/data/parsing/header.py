"""Find the header row of a sheet."""

import re
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from selection.base.errors import InputError
from selection.base.formatting import format_list
from selection.data import limits
from selection.data.options import ReadOptions
from selection.data.parsing.cells import (
    CellType,
    classify_cell,
    find_dominant_type,
    get_time_component,
    normalize_name,
    strip_status_flag,
)

_HEAD_COLUMNS = 40  # Leading columns that are inspected.
_MIN_RUN_LENGTH = 3  # Consecutive data rows, or time labels, that identify a table.
_UNITS = re.compile(r"[(\[].*[)\]]|-|[ymd/.-]{6,}", re.I)


def find_header(cells: pd.DataFrame, options: ReadOptions) -> tuple[int | None, pd.Series]:
    """Return the header's row number or None, and the CellType of each leading column."""
    head = cells.iloc[: limits.HEAD_ROWS, :_HEAD_COLUMNS].map(str.strip)
    cell_types = head.map(classify_cell).astype(int)
    is_date = cell_types == CellType.DATE
    # Dates that are alone in their column.
    date_counts = is_date.loc[:, is_date.sum() == 1].sum(axis=1)
    if date_counts.max() >= _MIN_RUN_LENGTH and date_counts.idxmax() < head.index[-1]:
        row = date_counts.idxmax()
        column_types = cell_types.loc[row + 1 :].apply(find_dominant_type)
        return row, column_types.mask(is_date.loc[row], CellType.NUMBER)
    column_types = cell_types.iloc[len(cell_types) // 2 :].apply(find_dominant_type)
    overall_types = cell_types.apply(find_dominant_type)
    column_types = column_types.where(column_types > CellType.TEXT, overall_types)
    if not (column_types > CellType.TEXT).any() or len(cells) < 2:
        first = format_list(filter(None, head.iloc[0]))
        raise InputError(f"There is no table with rows of numbers. The first row is {first}.")
    key_column, is_numeric = column_types.idxmax(), column_types == CellType.NUMBER
    has_key = cell_types[key_column] == column_types[key_column]
    first_data_row = _find_first_data_row(has_key, cell_types.loc[:, is_numeric])
    value_columns = is_numeric if is_numeric.any() else column_types.index
    has_labels = (head != "").loc[:, value_columns].any(axis=1)
    is_candidate = (head.index < first_data_row) & has_labels & ~has_key
    if column_types[key_column] != CellType.DATE:
        if list(head.iloc[0]) == ["", "0"]:  # pandas writes this for an unnamed Series.
            return head.index[0], column_types
        for row in head.index[head.index <= first_data_row][::-1]:
            if find_time_labels(head.loc[row], options):
                return row, column_types
        # Exclude data rows with a blank key.
        is_candidate &= (cell_types == CellType.TEXT).any(axis=1)
    rows = head.index[is_candidate]
    # The last row above the data is metadata, as in "Decimals,4", unless it names a value column.
    is_text = cell_types == CellType.TEXT
    has_metadata = len(rows) > 1 and not is_text.loc[rows[-1], is_numeric].any()
    head = head.loc[:, column_types != CellType.BLANK]
    return _select_header_row(head, rows, has_metadata, options), column_types


def find_time_labels(labels: Iterable[Hashable], options: ReadOptions) -> list[Hashable]:
    """Return the `labels` that are dates or consecutive years, if enough for a time axis."""
    labels = list(labels)
    saved_layout = options.saved_schema.reading.get("across")  # An update may have a single column.
    dates = [label for label in labels if classify_cell(str(label)) == CellType.DATE]
    if len(dates) >= (1 if saved_layout == "dates" else _MIN_RUN_LENGTH):
        return dates
    years = [
        label for label in labels if re.fullmatch(r"(1[7-9]|20)\d\d", strip_status_flag(str(label)))
    ]
    steps = set(np.diff([int(strip_status_flag(str(year))) for year in years]))
    min_count = 1 if saved_layout == "years" else _MIN_RUN_LENGTH
    return years if len(years) >= min_count and steps in (set(), {1}, {-1}) else []


def _find_first_data_row(has_key: pd.Series, numeric_cell_types: pd.DataFrame) -> int:
    non_numeric_counts = numeric_cell_types.isin([CellType.TEXT, CellType.DATE]).sum(axis=1)
    is_data = has_key & (2 * non_numeric_counts <= numeric_cell_types.shape[1])
    is_start = is_data.rolling(_MIN_RUN_LENGTH).sum().shift(1 - _MIN_RUN_LENGTH) == _MIN_RUN_LENGTH
    return int((is_start if is_start.any() else is_data if is_data.any() else has_key).idxmax())


def _select_header_row(
    head: pd.DataFrame, rows: pd.Index, has_metadata: bool, options: ReadOptions
) -> int | None:
    """Return the likeliest header in `rows`, which include titles, metadata, groups and units."""
    requested_columns = {normalize_name(name) for name in options.named_columns}
    # Block numbers increase after each empty row, so the highest is nearest to the data.
    blocks = dict(zip(head.index, head.index - np.arange(len(head)), strict=True))

    def score_row(row: int) -> tuple[int, ...]:
        labels = [label for label in head.loc[row] if label] or [""]
        has_time_name = any(get_time_component(label.lstrip("#")) for label in labels)
        has_time_name |= normalize_name(labels[0]) == "title"  # Heads an unnamed time column.
        # A header may leave the time column unnamed, where each metadata row has a key.
        names = (list(filter(None, head.loc[row].iloc[1:])) if has_metadata else None) or labels
        return (
            len(requested_columns & set(map(normalize_name, labels))),
            blocks[row],
            has_time_name or not labels[0].startswith("#"),
            has_time_name or not any(map(_UNITS.fullmatch, labels)),
            sum(classify_cell(label) == CellType.TEXT for label in names),
            len(names),
            len(set(names)),
            has_time_name,
            -row if has_time_name or has_metadata else row,
        )

    return max(rows, key=score_row, default=None)
