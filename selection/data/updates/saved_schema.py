"""Read a new table with the column roles and formats of the data that it updates."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from selection.data.options import ReadOptions, SavedSchema
from selection.data.parsing.cells import CellType, classify_column, get_time_component
from selection.data.parsing.columns import find_column
from selection.data.parsing.layout import UNNAMED_COLUMN, Table
from selection.data.series import WIDE_ID, TimeSeries


def build_saved_schema(series: Sequence[TimeSeries], ids: tuple[str, ...] = ()) -> SavedSchema:
    history = defaultdict(list)
    number_formats: dict[str, object] = {}
    for data in series:
        number_formats |= data.reading.get("numbers", {})
        history[str(data.y.name)].append(data.y.to_numpy())
        for frame in (data.known, data.observed):
            for name in frame.columns:
                history[str(name)].append(frame[name].to_numpy())
        for name, value in data.static.items():
            history[name].append(np.array([value], object if isinstance(value, str) else float))
    first_series = series[0]
    return SavedSchema(
        reading={**first_series.reading, "numbers": number_formats},
        target=tuple(dict.fromkeys(data.y.name for data in series)),
        id=ids,
        known=tuple(first_series.known),
        observed=tuple(first_series.observed),
        static=tuple(
            dict.fromkeys(name for data in series for name in data.static if name not in ids)
        ),
        history={name: np.concatenate(arrays) for name, arrays in history.items()},
        expected_times=_build_expected_times(first_series),
    )


def _build_expected_times(old: TimeSeries) -> tuple[pd.Index, ...]:
    """Return the times that ambiguous dates should match: the grid, then its next step."""
    index = old.y.index
    if not isinstance(index, pd.DatetimeIndex):
        return ()
    if old.reading.get("moved"):  # The original times were binned, so they were off the grid.
        return (pd.date_range(index[-1].date(), periods=62, unit="us"),)
    future_times = old.build_future_index(366 if index.freqstr in ("D", "B") else 53)
    return index.append(future_times), future_times[:1]


def adapt_schema(saved_schema: SavedSchema, table: Table) -> SavedSchema:
    """Drop the saved decimal marks and date order if the separator implies another locale."""
    reading = dict(saved_schema.reading)
    if table.separator is None or reading.get("separator") in (None, table.separator):
        return saved_schema
    reading.pop("date_order", None)
    reading["numbers"] = {
        name: {**formats, "decimal": None} for name, formats in reading["numbers"].items()
    }
    return replace(saved_schema, reading=reading)


def apply_saved_schema(table: Table, options: ReadOptions) -> tuple[Table, ReadOptions]:
    """Give the columns their saved names and roles, unless `options` override them."""
    saved_schema = adapt_schema(options.saved_schema, table)
    options = replace(options, saved_schema=saved_schema)
    if not saved_schema.target:
        return table, options
    saved_columns = (
        *saved_schema.target,
        *saved_schema.known,
        *saved_schema.observed,
        *saved_schema.static,
    )
    renames = {
        column: name
        for name in saved_columns
        if (column := find_column(table.frame, name)) is not None
    }
    table = replace(table, frame=table.frame.rename(columns=renames))

    def filter_present(names: Sequence[Hashable]) -> tuple[Hashable, ...]:
        return tuple(name for name in names if find_column(table.frame, name) is not None)

    time = tuple(saved_schema.reading.get("time", ()))
    options = replace(
        options,
        time=options.time or (time if filter_present(time) == time else ()),
        id=options.id or (saved_schema.id if filter_present(saved_schema.id) else ()),
        known=options.known or filter_present(saved_schema.known),
        static=options.static or filter_present(saved_schema.static),
    )
    if options.target or filter_present(saved_schema.target):
        targets = options.target or (
            filter_present(saved_schema.target) + _find_new_targets(table, options)
        )
        observed = options.observed or saved_schema.observed
        return table, replace(options, target=targets, observed=observed)
    # The table has only future regressor values, unless a new column may be the renamed target.
    if options.known and all(map(get_time_component, _find_added_numeric_columns(table, options))):
        frame = table.frame.copy()
        frame[list(saved_schema.target)] = np.nan
        return replace(table, frame=frame), replace(options, target=saved_schema.target)
    is_reshaped = saved_schema.id == (WIDE_ID,) or (saved_schema.id and not options.id)
    is_unnamed = all(re.fullmatch(UNNAMED_COLUMN, str(name)) for name in table.frame)
    if not options.known and (is_reshaped or is_unnamed):
        return table, options
    return table, replace(options, target=saved_schema.target)


def _find_new_targets(table: Table, options: ReadOptions) -> tuple[Hashable, ...]:
    """Return the numeric columns that were added to a wide table."""
    is_wide = len(options.saved_schema.target) > 1 and not options.id
    return _find_added_numeric_columns(table, options) if is_wide else ()


def _find_added_numeric_columns(table: Table, options: ReadOptions) -> tuple[Hashable, ...]:
    """Return the numeric columns of `table` that have no role and were not in the first table."""
    saved_schema = options.saved_schema
    if "ignored" not in saved_schema.reading:
        return ()
    used_names = (*options.named_columns, *saved_schema.observed)
    saved_names = {*map(str, used_names), *saved_schema.reading["ignored"]}
    added = [name for name in table.frame if str(name) not in saved_names]
    return tuple(name for name in added if classify_column(table.frame[name]) == CellType.NUMBER)
