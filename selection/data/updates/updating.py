"""Update a series or panel with new or revised data, or with future regressor values."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from selection.base.errors import InputError
from selection.base.failures import Failure, FailureCode
from selection.base.formatting import format_list, format_option
from selection.base.notes import Note
from selection.data.coverage import Coverage
from selection.data.future import (
    build_unused_future_error,
    merge_future,
    require_complete_future,
    split_future,
)
from selection.data.options import ReadOptions, parse_read_options
from selection.data.panels import summarize_series_notes
from selection.data.parsing.labels import match_ids
from selection.data.parsing.rows import (
    SeriesRows,
    build_panel_input_error,
    is_table,
    read_single_rows,
    read_table_series,
)
from selection.data.periods import extend_index, reindex_times
from selection.data.reading import (
    convert_stacked_series,
    override_seasons,
    reject_conflicting_options,
)
from selection.data.series import Panel, TimeSeries, slice_time_grid
from selection.data.updates.merge import build_update_note, merge_rows
from selection.data.updates.saved_schema import build_saved_schema
from selection.data.updates.validation import validate_rows


@dataclass(frozen=True, eq=False)
class PanelUpdate:
    """The result of `update_panel`. Series without new data appear in none of its fields."""

    series: Mapping[Hashable, TimeSeries]  # The updated series.
    rejected: Mapping[Hashable, Failure]  # Why a series' new data was rejected.
    unknown_ids: tuple[Hashable, ...]  # Ids in the new data that are not in the panel.
    notes: tuple[Note, ...]


def attach_future(data: TimeSeries, future: Any, horizon: int) -> TimeSeries:
    """Return `data` with the known regressors in `future`, if given, including any after `horizon`.

    Raises `InputError` unless `future` has a value within `horizon`.
    """
    if future is None:
        return data
    future_values, is_within_horizon = merge_future(future, data, horizon)
    require_complete_future(future_values.iloc[:horizon])
    if not is_within_horizon:
        raise build_unused_future_error(data, horizon)
    return _replace_future_rows(data, future_values)


def attach_panel_future(
    panel: Panel, future: Any, horizon: int, stale_steps: Mapping[Hashable, int] | None = None
) -> Panel:
    """Return `panel` with the known regressors of each series from the long table `future`.

    `stale_steps` has the gap of each stale series, whose regressors may be incomplete. Raises
    `InputError` unless `future` has a value within `horizon` for some series.
    """
    series, is_used = dict(panel.series), False
    rows_by_id = split_future(future, panel)
    for key, rows in rows_by_id.items():
        gap = stale_steps.get(key, 0) if stale_steps else 0
        try:
            future_values, is_within_horizon = merge_future(rows, series[key], gap + horizon)
            if not gap:
                require_complete_future(future_values.iloc[:horizon])
        except InputError as error:
            raise InputError(f"Series {key!r}: {error}") from None
        series[key] = _replace_future_rows(series[key], future_values)
        is_used |= is_within_horizon
    if rows_by_id and not is_used:
        key = next(iter(rows_by_id))
        raise InputError(f"Series {key!r}: {build_unused_future_error(series[key], horizon)}")
    return replace(panel, series=series)


def _replace_future_rows(data: TimeSeries, future_values: pd.DataFrame) -> TimeSeries:
    """Return `data` with `future_values` as the first rows of `known` after its last value."""
    row_indices = np.flatnonzero(future_values.notna().to_numpy().any(axis=1))
    if not row_indices.size:
        return data
    row_count = int(row_indices[-1]) + 1
    stop = len(data.y) + row_count
    known = reindex_times(slice_time_grid(data.y.index, 0, max(len(data.known), stop)), data.known)
    known.iloc[len(data.y) : stop] = future_values.iloc[:row_count]
    return replace(data, known=known)


def update_series(old: TimeSeries, new_data: Any, reading: dict[str, Any]) -> TimeSeries:
    """Return `old` updated with the values in `new_data`. `reading` overrides `old.reading`."""
    options = parse_read_options(reading)
    rows = _read_new_rows(old, new_data, options)
    valid_rows = validate_rows(old, rows, options)
    if valid_rows.times.empty:
        rows.require_values()
    return _apply_update(old, valid_rows, options, _compute_coverage([(old, valid_rows)], options))


def update_panel(old: Panel, new_data: Any, reading: dict[str, Any]) -> PanelUpdate:
    """Apply `update_series` to each series of `old`, collecting failures instead of raising."""
    options = parse_read_options(reading)
    new_data = convert_stacked_series(new_data)
    readers, unknown_ids, notes = _build_readers(old, new_data, options)
    valid_rows: dict[Hashable, SeriesRows] = {}
    rejected: dict[Hashable, Failure] = {}
    for series_id, reader in readers.items():
        try:
            valid_rows[series_id] = validate_rows(old.series[series_id], reader(), options)
        except InputError as error:
            rejected[series_id] = Failure.from_error(error)
    table_coverage = None
    if is_table(new_data):
        updates = [(old.series[series_id], rows) for series_id, rows in valid_rows.items()]
        table_coverage = _compute_coverage(updates, options)
    series = {}
    for series_id, data in old.series.items():
        rows = valid_rows.get(series_id)
        inherited = _inherit_options(data, options)
        if series_id not in readers and table_coverage and inherited.should_fill_zeros:
            # Absent means zero.
            rows = SeriesRows(data.y.name, table_coverage.times[:0], np.empty(0))
        elif rows is None or (rows.times.empty and inherited.missing != "zero"):
            continue
        try:
            coverage = table_coverage or _compute_coverage([(data, rows)], options)
            if coverage or not rows.times.empty:
                series[series_id] = _apply_update(data, rows, options, coverage)
        except InputError as error:
            rejected[series_id] = Failure.from_error(error)
    update_note = build_update_note((old.series[key].y, data.y) for key, data in series.items())
    notes = (*notes, *summarize_series_notes(series), update_note)
    return PanelUpdate(series, rejected, unknown_ids, notes)


def _build_readers(
    old: Panel, new_data: Any, options: ReadOptions
) -> tuple[dict[Hashable, Callable[[], SeriesRows]], tuple[Hashable, ...], tuple[Note, ...]]:
    """Return row readers by the ids of `old`, the ids that `old` lacks, and notes."""
    if is_table(new_data):
        saved_schema = build_saved_schema(list(old.series.values()), old.id_names)
        options = replace(options, saved_schema=saved_schema)
        table = read_table_series(new_data, options, is_wide=True)
        matches = match_ids(table.readers, old.series)
        if not matches and not table.id_names:
            raise _build_missing_id_error(old)
        readers = {matches[key]: table.readers[key] for key in matches}
        return readers, tuple(key for key in table.readers if key not in matches), table.notes
    notes = new_data.notes if isinstance(new_data, Panel) else ()
    data_by_id = _split_by_id(old, new_data)
    matches, series_options = match_ids(data_by_id, old.series), replace(options, id=())
    readers = {
        matches[key]: partial(
            _read_new_rows, old.series[matches[key]], data_by_id[key], series_options
        )
        for key in matches
    }
    return readers, tuple(key for key in data_by_id if key not in matches), notes


def _split_by_id(old: Panel, new_data: Any) -> Mapping[Hashable, Any]:
    """Return the data of each id in `new_data`, or the error from reading it."""
    if isinstance(new_data, Panel):
        errors = {
            key: InputError(str(failure))
            for key, failure in new_data.failures.items()
            if failure.code != FailureCode.NO_VALUES
        }
        return {**new_data.series, **errors}
    if isinstance(new_data, Mapping):
        return new_data
    if match_ids([name := getattr(new_data, "name", None)], old.series):
        return {name: new_data}
    raise _build_missing_id_error(old)


def _build_missing_id_error(old: Panel) -> InputError:
    return InputError(
        f"The new data does not say which series it belongs to. Add {format_list(old.id_names)}, "
        f"or name the columns of ids with {format_option('id')}."
    )


def _read_new_rows(old: TimeSeries, new_data: Any, options: ReadOptions) -> SeriesRows:
    if isinstance(new_data, InputError):
        raise new_data
    if isinstance(new_data, Panel | Mapping):
        raise build_panel_input_error()
    options = replace(options, saved_schema=build_saved_schema([old]))
    if not isinstance(new_data, TimeSeries):
        return read_single_rows(new_data, options)
    reject_conflicting_options(options, new_data)
    index = new_data.known.index if len(new_data.known.columns) else new_data.y.index
    rows = read_single_rows(
        new_data.y.reindex(index), ReadOptions(missing_codes=(), saved_schema=options.saved_schema)
    )
    known, observed = (
        {name: column.reindex(index).to_numpy() for name, column in frame.items()}
        for frame in (new_data.known, new_data.observed)
    )
    reading = {
        "time": new_data.reading.get("time"),
        "retail_calendar": new_data.reading.get("retail_calendar", {}),
    }
    notes = new_data.notes + rows.notes
    return replace(
        rows, known=known, observed=observed, notes=notes, reading=reading, static=new_data.static
    )


def _inherit_options(old: TimeSeries, options: ReadOptions) -> ReadOptions:
    """Return `options`, with `duplicates` and `missing` defaulting to those in `old.reading`."""
    return replace(
        options,
        duplicates=options.duplicates or old.reading.get("duplicates"),
        missing=options.missing or old.reading.get("missing"),
    )


def _compute_coverage(
    updates: Sequence[tuple[TimeSeries, SeriesRows]], options: ReadOptions
) -> Coverage | None:
    """Return the coverage of the new rows in `updates`, or None if merging does not need it."""
    updates = [(old, rows) for old, rows in updates if rows.has_value.any()]
    if not updates or not _inherit_options(updates[0][0], options).is_coverage_required:
        return None
    if len({str(getattr(old.y.index, "tz", "steps")) for old, _ in updates}) > 1:
        return None
    old, rows = updates[0]
    coverage = Coverage.from_times(rows.times[rows.has_value] for _, rows in updates)
    index = extend_index(old.y.index, coverage.times, old.week_label)
    is_on_grid = coverage.times.isin(index).all()
    if is_on_grid and (len(coverage.times) > 1 or rows.reading.get("period")):
        return Coverage(coverage.times)  # One row per period, so every period is complete.
    saved = old.reading.get("covered")
    return coverage.copy_sampling_pattern(saved) if saved and saved["step"] else coverage


def _apply_update(
    old: TimeSeries, rows: SeriesRows, options: ReadOptions, coverage: Coverage | None
) -> TimeSeries:
    if options.missing_codes is not None:
        old = replace(old, reading={**old.reading, "missing_codes": list(options.missing_codes)})
    merged = merge_rows(old, rows, _inherit_options(old, options), coverage)
    return override_seasons(merged, options)
