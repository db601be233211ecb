"""Read the future values of known regressors."""

import difflib
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from selection.base.errors import InputError
from selection.base.formatting import format_list, format_option, format_time, quote_value
from selection.data.frequency import get_unit
from selection.data.io.files import read_table
from selection.data.options import ReadOptions
from selection.data.parsing.cells import classify_column, get_time_component, normalize_name
from selection.data.parsing.columns import find_column, find_time_columns
from selection.data.parsing.labels import BLANK_ID, group_rows_by_id, match_ids
from selection.data.parsing.layout import Table
from selection.data.parsing.numbers import parse_regressor
from selection.data.parsing.times import parse_times_like
from selection.data.periods import reindex_times
from selection.data.regressor_gaps import require_complete_regressors
from selection.data.series import Panel, TimeSeries
from selection.data.updates.saved_schema import adapt_schema, build_saved_schema


def read_future(future: Any, data: TimeSeries, horizon: int) -> pd.DataFrame:
    """Return the known regressors at the `horizon` steps after the last observation of `data`.

    Values in `future` (None, a path or a DataFrame) override the future rows of `data.known`.
    """
    known, is_within_horizon = merge_future(future, data, horizon)
    require_complete_future(known.iloc[:horizon])
    if future is not None and not is_within_horizon:
        raise build_unused_future_error(data, horizon)
    return known.iloc[:horizon]


def merge_future(future: Any, data: TimeSeries, horizon: int) -> tuple[pd.DataFrame, bool]:
    """Return the future rows of `data.known`, overridden by `future`.

    They run past `horizon` if `future` does. The flag is whether `future` has a value within
    `horizon`.
    """
    index = data.build_future_index(horizon)
    if future is None:
        known, is_within_horizon = reindex_times(index, data.known), False
    elif data.known.columns.empty:
        raise InputError(
            f"{format_option('future')} gives values of known regressors, and the data has "
            f"none. Name them with {format_option('known')} when reading it."
        )
    else:
        table = _read_future_table(future, ReadOptions(known=tuple(data.known)))
        values = _parse_future_values(table, data, index)
        is_within_horizon = bool(values.notna().to_numpy()[:horizon].any())
        known = reindex_times(values.index, data.known)
        for name, column in values.items():
            known[name] = column.where(column.notna(), known[name])
    return known, is_within_horizon


def require_complete_future(known: pd.DataFrame) -> None:
    """Raise `InputError` if `known`, the regressors at the steps to forecast, has a blank."""
    require_complete_regressors(
        known,
        f"at every step from {format_time(known.index[0])} to {format_time(known.index[-1])}",
        f"Give them with {format_option('future')}, or as rows with a blank target at the end of "
        "the data.",
    )


def build_unused_future_error(data: TimeSeries, horizon: int) -> InputError:
    """Return the error for a `future` that has no value within `horizon` steps after `data`."""
    index = data.build_future_index(horizon)
    return InputError(
        f"{format_option('future')} has no value from {format_time(index[0])} to "
        f"{format_time(index[-1])}, the times to forecast, so it would have no effect. Check its "
        "times."
    )


def split_future(future: Any, panel: Panel) -> Mapping[Hashable, Table]:
    """Split the long table `future` by series id. Without id columns, each series gets all rows."""
    if future is None:
        return {}
    known = next(iter(panel.series.values())).known
    table = _read_future_table(future, ReadOptions(id=panel.id_names, known=tuple(known)))
    frame = table.frame.copy()
    saved_schema = build_saved_schema(list(panel.series.values()))
    options = ReadOptions(saved_schema=adapt_schema(saved_schema, table))
    for name in known.select_dtypes(float) if table.is_from_text else ():
        # Infer the decimal mark from the whole file, since one series' rows may be ambiguous.
        if (column := find_column(frame, name)) is not None:
            with _prefix_errors():
                parsed = parse_regressor(frame[column].rename(name), table, options)
                frame[column] = parsed.select_rows()
    id_columns = {level: find_column(frame, name) for level, name in enumerate(panel.id_names)}
    id_columns = {level: column for level, column in id_columns.items() if column is not None}
    if len(id_columns) < len(panel.id_names):
        _reject_renamed_ids(frame, panel)
    if not id_columns:
        return dict.fromkeys(panel.series, Table(frame))

    def project_id(series_id: Any) -> Hashable:
        """Return the levels of `series_id` that the table has, such as only the store."""
        is_tuple = len(panel.id_names) > 1
        parts = tuple(series_id[level] for level in id_columns) if is_tuple else (series_id,)
        return parts if len(parts) > 1 else parts[0]

    groups, _ = group_rows_by_id(frame[list(id_columns.values())], None, table.is_from_text)
    matches = match_ids(groups, dict.fromkeys(map(project_id, panel.series)))
    for table_id, rows in groups.items():
        parts = table_id if isinstance(table_id, tuple) else (table_id,)
        if BLANK_ID in parts and table_id not in matches:
            raise InputError(
                f"Row {frame.index[rows[0]]} of {format_option('future')} has no id. Fill it in."
            )
    if groups and not matches:
        raise InputError(
            f"{format_option('future')} has rows for none of the series. Its ids are "
            f"{format_list(groups, 3)}, and the data's are {format_list(panel.series, 3)}."
        )
    row_indices = {matched_id: groups[table_id] for table_id, matched_id in matches.items()}
    frame = frame.drop(columns=list(id_columns.values()))
    return {
        series_id: Table(frame.iloc[row_indices[project_id(series_id)]])
        for series_id in panel.series
        if project_id(series_id) in row_indices
    }


@contextmanager
def _prefix_errors() -> Iterator[None]:
    """Name `future` in the errors of the readers that it shares with the data."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{format_option('future')}: {error}") from None


def _read_future_table(future: Any, options: ReadOptions) -> Table:
    with _prefix_errors():
        return future if isinstance(future, Table) else read_table(future, options)


def _reject_renamed_ids(frame: pd.DataFrame, panel: Panel) -> None:
    """Raise `InputError` if `frame` has the text ids of an id column under another name."""
    known = next(iter(panel.series.values())).known
    used_columns = {find_column(frame, name) for name in (*panel.id_names, *known)}
    keys = [key if len(panel.id_names) > 1 else (key,) for key in panel.series]
    for name, ids in zip(panel.id_names, zip(*keys, strict=True), strict=True):
        text_ids = {value for value in ids if isinstance(value, str)}
        for column in frame if find_column(frame, name) is None else ():
            if column not in used_columns and frame[column].isin(text_ids).all():
                raise InputError(
                    f"{format_option('future')} has the ids of {quote_value(name)} in the column "
                    f"{quote_value(column)}. Rename that column to {quote_value(name)}."
                )


def _reject_renamed_regressors(
    frame: pd.DataFrame, columns: Mapping[Hashable, Hashable], data: TimeSeries
) -> None:
    """Raise `InputError` if `frame` lacks a known regressor and has a new column of a similar name.

    `columns` maps each regressor to its column, or to None, in which case its stored values apply.
    """
    if None not in columns.values():
        return
    old_names = (data.y.name, data.y.index.name, *data.known, *data.observed)
    old_columns = {
        find_column(frame, name) for name in (*old_names, *data.reading.get("ignored", ()))
    }
    new_columns = {
        normalize_name(column): column
        for column in frame
        if column not in old_columns and not get_time_component(column)
    }
    for name in (name for name, column in columns.items() if column is None):
        if similar := difflib.get_close_matches(normalize_name(name), new_columns, n=1):
            raise InputError(
                f"{format_option('future')} has no column {quote_value(name)}, and its column "
                f"{quote_value(new_columns[similar[0]])} would be ignored. Rename or delete it."
            )


def _parse_future_values(table: Table, data: TimeSeries, index: pd.Index) -> pd.DataFrame:
    """Return the known columns of `table` at the times `index`, and at later times that it has."""
    frame = table.frame
    columns = {name: find_column(frame, name) for name in data.known}
    if all(column is None for column in columns.values()):
        raise InputError(
            f"{format_option('future')} needs the columns {format_list(columns)}, and has "
            f"{format_list(frame.columns)}."
        )
    _reject_renamed_regressors(frame, columns, data)
    expected_times = (index,) if isinstance(index, pd.DatetimeIndex) else ()
    options = ReadOptions(
        saved_schema=replace(
            adapt_schema(build_saved_schema([data]), table), expected_times=expected_times
        )
    )
    index, step_indices = _match_future_rows(frame, set(columns.values()), data, index, options)
    row_indices = np.flatnonzero(step_indices >= 0)
    times = index[step_indices[row_indices]]
    if times.has_duplicates:
        duplicate_times = format_list(times[times.duplicated()].unique(), 5, format_time)
        raise InputError(
            f"{format_option('future')} has more than one row at {duplicate_times}. Keep one."
        )
    future_columns = {}
    for name, column in columns.items():
        if column is not None:
            with _prefix_errors():
                parsed = parse_regressor(frame[column].rename(name), table, options)
                values = parsed.select_rows(row_indices)
            future_columns[name] = pd.Series(values, times).reindex(index)
    return pd.DataFrame(future_columns, index)


def _match_future_rows(
    frame: pd.DataFrame,
    regressor_columns: set[Hashable],
    data: TimeSeries,
    index: pd.Index,
    options: ReadOptions,
) -> tuple[pd.Index, np.ndarray]:
    """Return `index`, extended for rows at later times, and each row's step in it, or -1.

    Without a time column, rows are taken in order.
    """
    excluded = {*regressor_columns, data.y.name}
    cell_types = {name: classify_column(frame[name]) for name in frame if name not in excluded}
    index_column = find_column(frame, index.name) if index.name in cell_types else None
    has_dates = isinstance(index, pd.DatetimeIndex)
    time_columns = find_time_columns(frame, cell_types, can_use_index=not has_dates)
    if index_column is not None and index_column not in time_columns:
        time_columns = (index_column,)
    if not time_columns:
        return index, np.where(np.arange(len(frame)) < len(index), np.arange(len(frame)), -1)
    with _prefix_errors():
        times = parse_times_like([frame[name] for name in time_columns], index, options)
    has_zone = has_dates and times.tz is not None and index.tz is not None
    row_labels, labels = (_to_step_labels(part, data, has_zone) for part in (times, index))
    if labels.has_duplicates:
        raise InputError(
            "Daylight saving time ends within the horizon, so the times in "
            f"{format_option('future')} need a zone."
        )
    if later_count := np.count_nonzero(row_labels > labels[-1]):
        # A row beyond this many steps would follow a blank step, so no forecast could use it.
        step_count = max(len(index), len(data.known) - len(data.y)) + int(later_count)
        later_labels = _to_step_labels(data.build_future_index(step_count), data, has_zone)
        is_ambiguous = later_labels.duplicated(keep=False)  # Daylight saving time ends.
        step_count = max(min(np.flatnonzero(is_ambiguous).tolist(), default=step_count), len(index))
        index, labels = data.build_future_index(step_count), later_labels[:step_count]
    step_indices = labels.get_indexer(row_labels)
    [origin] = _to_step_labels(data.y.index[-1:], data, has_zone)
    is_off_grid = (step_indices < 0) & (row_labels > origin) & (row_labels < labels[-1])
    if isinstance(getattr(index, "freq", None), pd.offsets.BusinessDay):
        is_off_grid &= row_labels.normalize().isin(labels.normalize())  # Other days are closed.
    if is_off_grid.any():  # A blank row has no value to lose.
        cells = frame[[column for column in frame if column in regressor_columns]]
        is_off_grid &= (cells.notna() & (cells != "")).any(axis=1).to_numpy()
    if is_off_grid.any():
        raise InputError(
            f"{format_option('future')} has a row at {format_time(times[is_off_grid][0])}, between "
            "two steps of the data. Give one row for each step, at times such as "
            f"{format_time(index[0])}."
        )
    return index, step_indices


def _to_step_labels(times: pd.Index, data: TimeSeries, has_zone: bool) -> pd.Index:
    """Return labels that are equal for `times` that denote the same step of `data`.

    Unless `has_zone`, the labels are local times.
    """
    if not isinstance(times, pd.DatetimeIndex):
        return times
    times = times.tz_convert(data.y.index.tz) if has_zone else times.tz_localize(None)
    if get_unit(data.y.index.freq) in ("M", "Q", "Y"):  # Any day identifies its month.
        return times.tz_localize(None).to_period("M")
    return times
