"""Reshape tables to long format, with one row per value at a single frequency."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from selection.base.errors import InputError
from selection.base.formatting import format_list, format_option, pluralize, quote_value
from selection.base.notes import Note, NoteCode
from selection.data.frequency import get_unit, parse_frequency
from selection.data.options import ReadOptions
from selection.data.parsing.cells import (
    CellType,
    classify_cell,
    classify_column,
    get_time_component,
    parse_month,
    strip_status_flag,
    to_text,
)
from selection.data.parsing.columns import ColumnRoles, find_column, require_columns
from selection.data.parsing.dates import infer_label_period
from selection.data.parsing.header import find_time_labels
from selection.data.parsing.layout import INDEX_COLUMN, Table

_PERIODS_BY_LENGTH = ("MS", "QS", "YS")


def select_frequency(table: Table, roles: ColumnRoles, options: ReadOptions) -> Table:
    """Keep the rows at `freq`, or else the finest, if years, quarters and months are mixed."""
    if len(roles.time) != 1 or options.date_format:
        return table
    column = table.frame[roles.time[0]]
    if column.dtype.kind != "O" or not infer_label_period(str(column.iloc[0])):
        return table
    labels = to_text(column)
    periods = {label: infer_label_period(label) for label in labels.unique()}
    label_counts = pd.Series(periods, dtype=object).value_counts()
    # One is a typo.
    stacked = [period for period in _PERIODS_BY_LENGTH if label_counts.get(period, 0) > 1]
    if len(stacked) < 2:
        return table
    saved_period = options.saved_schema.reading.get("period")
    requested_unit = get_unit(parse_frequency(options.freq or saved_period or stacked[0]))
    stacked.sort(key=lambda period: period[0] != requested_unit)
    rank = labels.map(periods).map({period: index for index, period in enumerate(stacked)})
    group_keys = [table.frame[name].to_numpy() for name in roles.ids] or [np.zeros(len(rank))]
    is_skipped = rank > rank.groupby(group_keys).transform("min")
    if not is_skipped.any():
        return table
    note = Note(
        NoteCode.SKIPPED,
        f"Skipped {pluralize(is_skipped.sum(), 'row')} of other periods, such as "
        f"{quote_value(labels[is_skipped].iloc[0])}. {format_option('freq')} chooses among "
        f"{', '.join(stacked)}.",
    )
    return replace(table, frame=table.frame[~is_skipped], notes=(*table.notes, note))


def melt_time_columns(table: Table, options: ReadOptions) -> tuple[Table, ReadOptions]:
    """Melt a table whose column names are times, and adapt `options`. Others are unchanged."""
    frame = table.frame
    label_type, labels = _find_time_axis(frame, options)
    if not labels:
        return table, options
    other_columns = list(frame.columns.difference(labels, sort=False))
    saved_ids = options.saved_schema.id
    has_saved_ids = all(find_column(frame, name) for name in saved_ids)
    id_names = options.id or (saved_ids if has_saved_ids else ())
    ids = require_columns(frame, id_names, "id")
    static = require_columns(frame, options.static, "static")
    if label_type == "months":
        years = [name for name in other_columns if get_time_component(name) == "year"][:1]
        options = _apply_fiscal_start(labels, options)
    else:
        ids, years = ids or _find_id_column(frame, other_columns), []
    if ids and options.target:  # Each row is a series, so `target` selects rows.
        frame = frame.iloc[_find_named_rows(frame[ids[0]], options.target)]
    is_single_series = len(frame) == 1 and not id_names
    target = str(frame[ids[0]].iloc[0]) if is_single_series and ids else "value"
    kept_columns = list(dict.fromkeys((*ids, *years, *static)))
    long_frame = frame[kept_columns].iloc[np.tile(np.arange(len(frame)), len(labels))].copy()
    long_frame["time"] = np.repeat([strip_status_flag(str(label)) for label in labels], len(frame))
    long_frame[target] = pd.concat([frame[label] for label in labels]).array
    span = f"from {quote_value(labels[0])} to {quote_value(labels[-1])}"
    message = f"Read times across the columns, {span}."
    if ignored := [name for name in other_columns if name not in (*kept_columns, INDEX_COLUMN)]:
        message += f" Ignored {format_list(ignored)}."
    ids = () if is_single_series else ids
    options = replace(options, time=(*years, "time"), target=(target,), id=ids)
    reading = {**table.reading, "across": label_type}
    notes = (*table.notes, Note(NoteCode.SOURCE, message))
    return replace(table, frame=long_frame, notes=notes, reading=reading), options


def _find_time_axis(frame: pd.DataFrame, options: ReadOptions) -> tuple[str, list[Hashable]]:
    """Return "dates", "years" or "months" and the columns so named, or ("", [])."""
    if labels := find_time_labels(frame.columns, options):
        other_columns = frame.columns.difference(labels, sort=False)
        if options.time or any(_is_time_column(frame[name]) for name in other_columns):
            return "", []
        return "dates" if classify_cell(str(labels[0])) == CellType.DATE else "years", labels
    months = [name for name in frame.columns if parse_month(str(name))]
    has_month_axis = len(months) == 12 or options.saved_schema.reading.get("across") == "months"
    if has_month_axis and not options.target and "year" in map(get_time_component, frame.columns):
        return "months", months
    return "", []


def _apply_fiscal_start(months: list[Hashable], options: ReadOptions) -> ReadOptions:
    """Record the first of 12 consecutive `months` columns as the start of the fiscal year."""
    month_numbers = [parse_month(str(name)) or 0 for name in months]
    if len(month_numbers) < 12 or (np.diff(month_numbers) % 12 != 1).any():
        return options
    reading = {**options.saved_schema.reading, "fiscal_start": month_numbers[0]}
    return replace(options, saved_schema=replace(options.saved_schema, reading=reading))


def _is_time_column(column: pd.Series) -> bool:
    has_time_name = get_time_component(column.name) not in (None, "step")
    return has_time_name or classify_column(column) == CellType.DATE


def _find_id_column(frame: pd.DataFrame, names: list[Hashable]) -> tuple[Hashable, ...]:
    unique_columns = [name for name in names if frame[name].is_unique]
    if not unique_columns and len(frame) > 1:
        raise InputError(
            "Times run across the columns, but no column tells the rows apart. Add one, or name "
            f"it with {format_option('id')}."
        )
    return tuple(unique_columns[:1])


def _find_named_rows(ids: pd.Series, names: tuple[Hashable, ...]) -> list[int]:
    by_name = pd.DataFrame(columns=pd.Index(ids.astype(str)).unique())
    return list(np.flatnonzero(ids.astype(str).isin(require_columns(by_name, names, "target"))))
