"""Parse files, frames and arrays into the rows of each series, before they are put on a grid."""

import os
from collections.abc import Callable, Hashable, Mapping, Sized
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import narwhals.stable.v1 as nw
import numpy as np
import pandas as pd

from selection.base.errors import InputError
from selection.base.failures import NoValuesError
from selection.base.formatting import (
    format_list,
    format_option,
    format_time,
    pluralize,
    quote_value,
)
from selection.base.notes import Note
from selection.data import limits
from selection.data.io.files import is_frame, read_table
from selection.data.options import ReadOptions
from selection.data.parsing.cells import ParsedColumn
from selection.data.parsing.columns import ColumnRoles, assign_roles
from selection.data.parsing.labels import group_rows_by_id
from selection.data.parsing.layout import INDEX_COLUMN, Table
from selection.data.parsing.numbers import parse_numbers, parse_regressor
from selection.data.parsing.reshaping import melt_time_columns, select_frequency
from selection.data.parsing.times import parse_times
from selection.data.parsing.weeks import label_retail_periods
from selection.data.series import WIDE_ID
from selection.data.updates.saved_schema import apply_saved_schema


@dataclass(frozen=True, eq=False)
class SeriesRows:
    """The parsed rows of one series, in input order, possibly with duplicate or absent times."""

    name: Hashable
    times: pd.Index
    values: np.ndarray
    known: Mapping[Hashable, np.ndarray] = field(default_factory=dict)
    observed: Mapping[Hashable, np.ndarray] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    reading: Mapping[str, Any] = field(default_factory=dict)  # Entries for TimeSeries.reading.
    static: Mapping[str, float | str] = field(default_factory=dict)

    @property
    def has_value(self) -> np.ndarray:
        return ~np.isnan(self.values)

    def select_rows(self, row_indices: np.ndarray) -> SeriesRows:
        return replace(
            self,
            times=self.times[row_indices],
            values=self.values[row_indices],
            known={name: column[row_indices] for name, column in self.known.items()},
            observed={name: column[row_indices] for name, column in self.observed.items()},
        )

    def require_values(self) -> SeriesRows:
        if not self.has_value.any():
            raise NoValuesError(
                f"{quote_value(self.name)} has no values: it has "
                f"{pluralize(len(self.values), 'row')}, and none holds a number."
            )
        return self


@dataclass(frozen=True, eq=False)
class TableSeries:
    """A lazy reader for each series of a table, so that an invalid cell fails only its series."""

    readers: Mapping[Hashable, Callable[[], SeriesRows]]
    id_names: tuple[str, ...]  # Empty for a single series.
    notes: tuple[Note, ...]

    def read_single_series(self) -> SeriesRows:
        if self.id_names:
            raise build_panel_input_error()
        rows = next(iter(self.readers.values()))()
        return replace(rows, notes=self.notes + rows.notes)


def is_table(data: object) -> bool:
    return isinstance(data, str | os.PathLike) or hasattr(data, "read") or is_frame(data)


def read_table_series(source: Any, options: ReadOptions, is_wide: bool) -> TableSeries:
    """Return readers for the series in `source`. With `is_wide`, each numeric column is one."""
    table, options = melt_time_columns(read_table(source, options), options)
    table, options = apply_saved_schema(table, options)
    roles = assign_roles(table.frame, options, is_wide)
    table = select_frequency(table, roles, options)
    frame = table.frame
    times = _parse_time_columns(table, roles, options)
    known, observed = (
        {name: parse_regressor(frame[name], table, options) for name in names}
        for names in (roles.known, roles.observed)
    )
    static = {
        name: parse_regressor(frame[name], table, options)
        for name in roles.static
        if name not in roles.ids
    }
    notes = table.notes + roles.notes
    for column in filter(None, (times, *known.values(), *observed.values(), *static.values())):
        notes += column.notes
    reading = {**table.reading, **(times.reading if times else {})}
    reading["time"] = [str(name) for name in roles.time]
    reading["ignored"] = [str(name) for name in roles.ignored]

    @cache
    def parse_target(name: Hashable) -> ParsedColumn:
        return parse_numbers(frame[name], table, options)

    def collect_static(key: Hashable, row_indices: np.ndarray | slice) -> dict[str, float | str]:
        """Return the static values of the series `key`. Ids are text, even if they are numbers."""
        id_parts = dict(zip(roles.ids, key if isinstance(key, tuple) else (key,), strict=False))
        values = {
            str(name): format_time(id_parts[name])
            if name in id_parts
            else _require_constant(static[name], row_indices, key)
            for name in roles.static
        }
        return {name: value for name, value in values.items() if value is not None}

    def read_rows(
        name: Hashable, row_indices: np.ndarray | slice, static_values: Mapping[str, float | str]
    ) -> SeriesRows:
        row_times = times.select_rows(row_indices) if times else None
        values = parse_target(name).select_rows(row_indices)
        return SeriesRows(
            name,
            pd.RangeIndex(len(values)) if row_times is None else row_times,
            values,
            {name: column.select_rows(row_indices) for name, column in known.items()},
            {name: column.select_rows(row_indices) for name, column in observed.items()},
            () if roles.ids else parse_target(name).notes,
            reading
            | _collect_number_formats({name: parse_target(name), **known, **observed, **static}),
            static_values,
        )

    if roles.ids:
        name = roles.targets[0]
        id_columns = frame[list(roles.ids)]
        groups, id_notes = group_rows_by_id(id_columns, times and times.values, table.is_from_text)
        readers = {
            key: partial(read_rows, name, indices, collect_static(key, indices))
            for key, indices in groups.items()
        }
        notes += id_notes + parse_target(name).notes
        return TableSeries(readers, tuple(map(str, roles.ids)), notes)
    readers = {
        name: partial(read_rows, name, slice(None), collect_static(name, slice(None)))
        for name in roles.targets
    }
    return TableSeries(readers, (WIDE_ID,) if len(readers) > 1 else (), notes)


def read_single_rows(data: Any, options: ReadOptions) -> SeriesRows:
    """Return the rows of a single-series table, a Series or an array."""
    if is_table(data):
        return read_table_series(data, options, is_wide=False).read_single_series()
    if columns := options.time + options.id + options.known + options.observed + options.static:
        raise InputError(
            f"A Series or an array has no columns such as {format_list(columns)}. Pass a DataFrame."
        )
    if isinstance(data, Sized) and not isinstance(data, pd.Series) and getattr(data, "shape", True):
        hint = "Aggregate it, or pass its latest values."
        limits.check_limit(len(data), limits.MAX_STEPS, "The series has {} steps", hint)
    y = _to_pandas_series(data)
    name = "y" if y.name is None else y.name
    name = next(iter(options.target or options.saved_schema.target), name)
    values = parse_numbers(pd.Series(y.array, y.index, name=name, copy=False), None, options)
    times = _parse_index(y.index, options)
    reading = {**times.reading, **_collect_number_formats({name: values})}
    notes = values.notes + times.notes
    return SeriesRows(
        name,
        times.select_rows().rename(y.index.name),
        values.select_rows(),
        notes=notes,
        reading=reading,
    )


def build_panel_input_error() -> InputError:
    return InputError(
        "This is a panel of series, where one series is needed. Use search_many, or pick one "
        "series out of it."
    )


def _require_constant(
    column: ParsedColumn, row_indices: np.ndarray | slice, series_id: Hashable
) -> float | str | None:
    """Return the one value of `column` at `row_indices`, or None if all are blank."""
    cells = column.select_rows(row_indices)
    values: list[float | str] = pd.unique(cells[~pd.isna(cells)]).tolist()
    if len(values) > 1:
        raise InputError(
            f"A {format_option('static')} column has one value in each series, but "
            f"{quote_value(column.cells.name)} has {format_list(values, 3)} in series "
            f"{quote_value(series_id)}. Correct it, or name it with {format_option('known')} or "
            f"{format_option('observed')}."
        )
    return values[0] if values else None


def _collect_number_formats(columns: Mapping[Hashable, ParsedColumn]) -> dict[str, Any]:
    marks = {str(name): dict(parsed.reading) for name, parsed in columns.items() if parsed.reading}
    return {"numbers": marks}


def _parse_time_columns(
    table: Table, roles: ColumnRoles, options: ReadOptions
) -> ParsedColumn | None:
    if not roles.time:
        return None
    columns = [table.frame[name] for name in roles.time]
    if roles.time == (INDEX_COLUMN,) and columns[0].dtype.kind in "iu":
        columns = [columns[0].rename("index")]  # As in a Series, these are step numbers.
    times = parse_times(columns, options)
    name = roles.time[0] if len(roles.time) == 1 else "time"
    return replace(times, values=times.values.rename(None if name == INDEX_COLUMN else name))


def _to_pandas_series(data: Any) -> pd.Series:
    if isinstance(data, pd.Series):
        return data
    if isinstance(wrapped := nw.from_native(data, allow_series=True, pass_through=True), nw.Series):
        return wrapped.to_pandas().rename(wrapped.name or None)
    if np.ma.isMaskedArray(data):
        data = data.tolist()  # Masked entries become None.
    array = np.asarray(data, dtype=None if hasattr(data, "dtype") else object)
    if array.ndim != 1:
        raise InputError(
            "A series is a pandas Series, a 1-D array or list, a DataFrame or a path; got a "
            f"{type(data).__name__} of shape {array.shape}."
        )
    return pd.Series(array, copy=False)


def _parse_index(index: pd.Index, options: ReadOptions) -> ParsedColumn:
    """Return the times of a Series' `index`."""
    if index.nlevels > 1:
        raise InputError("A series has one index level. For a panel, use search_many with id=.")
    cells = pd.Series(index, name=index.name or INDEX_COLUMN, copy=False)
    is_default_range = isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1)
    if is_default_range and index.name is None:
        return ParsedColumn(index, cells, reading={"time": []})
    is_typed = isinstance(index, pd.DatetimeIndex) or index.dtype.kind in "iu"
    if index.empty or (is_typed and not index.hasnans):
        return label_retail_periods(ParsedColumn(index, cells), options)
    return parse_times([cells], options)
