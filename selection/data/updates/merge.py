"""Merge the new rows of one series into its history."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from selection.base.errors import InputError
from selection.base.formatting import format_list, format_option, format_time, pluralize
from selection.base.notes import Note, NoteCode
from selection.data.assembly import (
    aggregate_target,
    build_partial_sum_note,
    find_zero_steps,
    forward_fill_regressors,
    place_on_grid,
    serialize_coverage,
    trim_series,
)
from selection.data.coverage import MIN_COVERED_FRACTION, Coverage, deserialize_times
from selection.data.grid import TimeGrid
from selection.data.options import ReadOptions
from selection.data.parsing.rows import SeriesRows
from selection.data.periods import (
    compute_edges,
    concat_indexes,
    extend_index,
    find_steps,
    reindex_times,
)
from selection.data.retail import add_period_dates
from selection.data.series import TimeSeries


def merge_rows(
    old: TimeSeries, rows: SeriesRows, options: ReadOptions, coverage: Coverage | None
) -> TimeSeries:
    """Return `old` with the values of `rows` added, replacing any at the same steps.

    `coverage` is that of all the new data. It is None unless rows are aggregated or zeros filled.
    """
    if coverage is not None:
        rows, coverage = _restore_last_period(old, rows, options, coverage)
    span = rows.times if coverage is None else concat_indexes(rows.times, coverage.times[[0, -1]])
    index = extend_index(old.y.index, concat_indexes(span, old.known.index[-1:]), old.week_label)
    grid = TimeGrid(index, find_steps(rows.times, index, old.week_label), week_label=old.week_label)
    notes = list(rows.notes)
    new_values, aggregation = aggregate_target(rows, grid, options.duplicates, notes)
    old_values = reindex_times(index, old.y).to_numpy()
    reading = _update_reading(old, rows, grid, coverage)
    if calendar := reading.get("retail_calendar"):
        dates = rows.reading.get("retail_calendar", {}).get("dates", [])
        reading = {**reading, "retail_calendar": add_period_dates(calendar, dates)}
    is_filled = np.zeros(len(index), dtype=bool)
    if coverage is not None:
        history_end = np.flatnonzero(~np.isnan(old_values))[-1]
        latest_values = np.where(np.isnan(new_values), old_values, new_values)
        is_filled = find_zero_steps(latest_values, grid, options, coverage, notes, history_end)
        new_values[is_filled] = 0.0
        is_partial = _find_partial_ends(
            old, old_values, new_values, index, options, coverage, notes
        )
        new_values[is_partial] = np.nan
        # These steps also keep their old regressors.
        is_unchanged = is_partial & ~np.isnan(old_values)
        grid = replace(
            grid, step_indices=np.where(is_unchanged[grid.step_indices], -1, grid.step_indices)
        )
    y = pd.Series(np.where(np.isnan(new_values), old_values, new_values), index, name=old.y.name)
    known = _merge_regressors(old.known, rows.known, rows.times, grid, aggregation)
    known = forward_fill_regressors(known, is_filled)
    observed = _merge_regressors(old.observed, rows.observed, rows.times, grid, aggregation)
    notes += _build_gap_notes(y.iloc[np.flatnonzero(~np.isnan(old_values))[-1] :])
    notes.append(build_update_note([(old.y, y)]))
    merged = replace(old, y=y, known=known, observed=observed, notes=tuple(notes), reading=reading)
    return trim_series(merged)


def build_update_note(changes: Iterable[tuple[pd.Series, pd.Series]]) -> Note:
    """Return a note that counts the new and revised values in pairs of old and updated targets."""
    new_count = revised_count = 0
    for old, updated in changes:
        old_values = reindex_times(updated.index, old).to_numpy()
        new_count += updated.count() - old.count()
        is_revised = ~np.isnan(old_values) & (old_values != updated.to_numpy())
        revised_count += int(is_revised.sum())
    message = f"Updated with {new_count:,} new and {revised_count:,} revised values."
    return Note(NoteCode.UPDATE, message)


def _build_gap_notes(values: pd.Series) -> list[Note]:
    """Return a note if `values`, from the last old value on, have gaps before their last value."""
    is_missing = values.isna().to_numpy()
    gap_times = values.index[np.flatnonzero(is_missing[: np.flatnonzero(~is_missing)[-1]])]
    if gap_times.empty:
        return []
    message = (
        f"Left {pluralize(len(gap_times), 'new step')} without a value as gaps: "
        f"{format_list(gap_times, 5, format_time)}."
    )
    return [Note(NoteCode.GAPS, message)]


def _merge_regressors(
    old: pd.DataFrame,
    columns: Mapping[Hashable, np.ndarray],
    times: pd.Index,
    grid: TimeGrid,
    aggregation: str | None,
) -> pd.DataFrame:
    frame = reindex_times(grid.index, old)
    for name, values in columns.items():
        new_values = place_on_grid(values, times, grid, aggregation)
        frame[name] = np.where(pd.isna(new_values), frame[name], new_values)
    return frame


def _restore_last_period(
    old: TimeSeries, rows: SeriesRows, options: ReadOptions, coverage: Coverage
) -> tuple[SeriesRows, Coverage]:
    """Prepend the saved rows of the last period, except those within the span of `coverage`."""
    saved = old.reading.get("covered") or _infer_saved_coverage(old, options, coverage)
    if saved is None:
        return rows, coverage
    first, last = coverage.times[[0, -1]]
    saved_ends = deserialize_times(saved["ends"], old.y.index)
    is_summed = options.duplicates == "sum" and options.missing is None and old.reading.get("moved")
    if is_summed and "covered" in old.reading and coverage.has_gap_after(saved_ends[1]):
        raise InputError(
            f"The run's rows end on {format_time(saved_ends[1])} and the new ones start on "
            f"{format_time(first)}, so the sums between would be too low. Add the rows between, "
            f"or if there are none, say so with {format_option('missing')} zero."
        )
    index = extend_index(old.y.index, saved_ends, old.week_label)
    step = find_steps(saved_ends[1:], index, old.week_label)[0]
    period_start = compute_edges(index[step:], old.week_label)[:1]
    if last < period_start[0]:
        return rows, coverage
    times = deserialize_times(saved["times"], old.y.index)
    is_kept = (times < first) | (times > last)
    if coverage.step is None and saved["step"] and first <= index[step]:
        is_kept[:] = False  # A total for the whole period replaces its rows.

    def prepend_saved(saved_cells: list[Any], new_values: np.ndarray) -> np.ndarray:
        cells = [np.nan if cell is None else cell for cell in saved_cells]
        saved_values = np.array(cells, new_values.dtype)
        return np.concatenate([saved_values[is_kept], new_values])

    def prepend_regressors(columns: Mapping[Hashable, np.ndarray]) -> dict[Hashable, np.ndarray]:
        blanks = [None] * len(times)
        return {
            name: prepend_saved(saved["regressors"].get(str(name), blanks), column)
            for name, column in columns.items()
        }

    rows = replace(
        rows,
        times=concat_indexes(times[is_kept], rows.times),
        values=prepend_saved(saved["values"], rows.values),
        known=prepend_regressors(rows.known),
        observed=prepend_regressors(rows.observed),
    )
    covered_start = period_start if period_start[0] > saved_ends[0] else saved_ends[:1]
    all_times = coverage.times.append([covered_start, saved_ends[1:]]).unique().sort_values()
    return rows, replace(coverage, times=all_times)


def _infer_saved_coverage(
    old: TimeSeries, options: ReadOptions, coverage: Coverage
) -> dict[str, Any] | None:
    """Return a substitute for a missing `reading["covered"]`, or None.

    If the new rows start well inside the last period, its saved sum is treated as one earlier row.
    """
    last_period = old.y.index[-1:]
    if (
        options.duplicates != "sum"
        or find_steps(coverage.times[:1], last_period, old.week_label)[0] != 0
    ):
        return None
    bounds = compute_edges(last_period, old.week_label)
    remainder = replace(coverage, times=coverage.times[:1].append(bounds[1:]))
    if remainder.get_covered_fraction(last_period, old.week_label) >= MIN_COVERED_FRACTION:
        return None
    rows = SeriesRows(old.y.name, bounds[:1], old.y.to_numpy()[-1:])
    grid = TimeGrid(last_period, np.zeros(1, dtype=int), week_label=old.week_label)
    return serialize_coverage(rows, grid, replace(coverage, times=bounds[:1]))


def _find_partial_ends(
    old: TimeSeries,
    old_values: np.ndarray,
    new_values: np.ndarray,
    index: pd.Index,
    options: ReadOptions,
    coverage: Coverage,
    notes: list[Note],
) -> np.ndarray:
    """Return a mask of the first and last new steps that are too incomplete to use.

    These are partial sums, and partial aggregates of a period that `old` already has.
    """
    is_partial = np.zeros(len(index), dtype=bool)
    is_summed = options.duplicates == "sum"
    end_steps = (
        np.unique(find_steps(coverage.times[[0, -1]], index, old.week_label))
        if options.duplicates
        else ()
    )
    for step in end_steps:
        fraction = coverage.get_covered_fraction(index[step : step + 1], old.week_label)
        if np.isnan(new_values[step]) or fraction == 1:
            continue
        if np.isnan(old_values[step]):
            if is_summed and fraction < MIN_COVERED_FRACTION:
                is_partial[step] = True
                notes.append(build_partial_sum_note(index[step], fraction))
            continue
        has_grown = is_summed and abs(new_values[step]) > abs(old_values[step])
        if has_grown or step in _find_restated_ends(old, index, coverage):
            continue
        if len(end_steps) == 1 and new_values[step] != old_values[step]:
            raise InputError(
                f"The new rows cover only {fraction:.0%} of the period "
                f"{format_time(index[step])}, which the run already has. With "
                f"{format_option('duplicates')}, give all of a period's rows to revise it."
            )
        is_partial[step] = True
        message = f"Kept {format_time(index[step])} as it was: the new rows cover {fraction:.0%}."
        notes.append(Note(NoteCode.PARTIAL, message))
    return is_partial


def _find_restated_ends(old: TimeSeries, index: pd.Index, coverage: Coverage) -> list[int]:
    """Return the first and last steps of the old rows, where the new rows extend as far."""
    if not (saved := old.reading.get("covered")):
        return []
    saved_ends = deserialize_times(saved["ends"], old.y.index)
    is_restated = [coverage.times[0] <= saved_ends[0], coverage.times[-1] >= saved_ends[1]]
    return list(find_steps(saved_ends, index, old.week_label)[is_restated])


def _update_reading(
    old: TimeSeries, rows: SeriesRows, grid: TimeGrid, coverage: Coverage | None
) -> Mapping[str, Any]:
    """Return `old.reading` with its "covered" entry updated."""
    if coverage is None:  # Values that were not aggregated from rows invalidate the entry.
        is_stale = rows.has_value.any()
        return {key: item for key, item in old.reading.items() if key != "covered" or not is_stale}
    if saved := old.reading.get("covered"):
        saved_ends = deserialize_times(saved["ends"], old.y.index)
        if coverage.times[-1] < saved_ends[1]:
            return old.reading
        times = concat_indexes(saved_ends[:1], coverage.times).sort_values()
        coverage = replace(coverage, times=times)
        coverage = coverage.copy_sampling_pattern(saved) if saved["step"] else coverage
    elif find_steps(coverage.times[-1:], old.y.index, old.week_label)[0] < len(old.y) - 1:
        return old.reading
    return {**old.reading, "covered": serialize_coverage(rows, grid, coverage)}
