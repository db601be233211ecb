"""Build a Panel, recording each unusable series as a failure instead of raising."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from selection.base.errors import InputError
from selection.base.failures import Failure
from selection.base.formatting import format_list, format_option, format_time, quote_value
from selection.base.notes import Note, NoteCode
from selection.data import limits
from selection.data.assembly import assemble_series, compute_coverage
from selection.data.coverage import Coverage
from selection.data.frequency import describe_frequency
from selection.data.grid import TimeGrid, build_grid
from selection.data.options import ReadOptions
from selection.data.parsing.rows import SeriesRows
from selection.data.series import Panel, TimeSeries

# With fewer rows, gaps can imitate a coarser frequency, so the panel's frequency is preferred.
_MIN_ROWS_TO_INFER_FREQUENCY = 12


def build_panel(
    readers: Mapping[Hashable, Callable[[], SeriesRows | TimeSeries]],
    id_names: tuple[str, ...],
    options: ReadOptions,
    notes: tuple[Note, ...] = (),
    is_single_table: bool = False,
) -> Panel:
    """Call each of `readers`, by series id, and return the panel of the usable results.

    With `is_single_table`, all series cover the time span of the table, whichever rows each has.
    """
    failures: dict[Hashable, Failure] = {}
    inputs: dict[Hashable, SeriesRows | TimeSeries] = {}
    for key, reader in readers.items():
        try:
            result = reader()
            inputs[key] = result.require_values() if isinstance(result, SeriesRows) else result
        except InputError as error:
            failures[key] = Failure.from_error(error)
    ungridded = {key: rows for key, rows in inputs.items() if isinstance(rows, SeriesRows)}
    coverage = None
    if is_single_table and ungridded and options.is_coverage_required:
        coverage = compute_coverage(ungridded.values(), options)
    grids = _build_grids(ungridded, options, coverage if options.should_fill_zeros else None)
    step_count = 0
    series = {}
    for key, rows in inputs.items():
        if isinstance(rows, TimeSeries):
            series[key] = rows
        elif isinstance(grid := grids[key], Failure):
            failures[key] = grid
        else:
            try:
                series[key] = assemble_series(rows, grid, options, coverage)
            except InputError as error:
                failures[key] = Failure.from_error(error)
            else:
                step_count += len(series[key].y)
                _check_panel_size(step_count)
    if not series:
        reasons = (f" {quote_value(key)}: {failure}" for key, failure in failures.items())
        raise InputError(f"The panel has no usable series.{next(reasons, '')}")
    id_name = id_names[0] if len(id_names) == 1 else id_names
    return Panel(series, id_name, failures, notes + _build_summary_notes(series, failures))


def _check_panel_size(step_count: int) -> None:
    hint = f"Split it, or give a coarser {format_option('freq')}."
    limits.check_limit(step_count, limits.MAX_CELLS, "The panel needs {}+ steps", hint)


def _build_grids(
    series_rows: Mapping[Hashable, SeriesRows],
    options: ReadOptions,
    sparse_coverage: Coverage | None,
) -> dict[Hashable, TimeGrid | Failure]:
    """Return each series' grid or failure. Series with identical times share one computation.

    `sparse_coverage` is set when absent rows mean zero. The frequency then comes from all rows.
    """
    cache: dict[Any, TimeGrid | Failure] = {}
    step_count = 0

    def build_cached_grid(
        rows: SeriesRows, freq: Any, is_sparse: bool = False
    ) -> TimeGrid | Failure:
        nonlocal step_count
        times = rows.times
        ticks = times.asi8 if isinstance(times, pd.DatetimeIndex) else times.to_numpy()
        key = (ticks.tobytes(), times.dtype, times.name, rows.has_value.tobytes(), freq, is_sparse)
        if key not in cache:
            try:
                cache[key] = build_grid(times, rows.has_value, freq, is_sparse)
            except InputError as error:
                cache[key] = Failure.from_error(error)
        grid = cache[key]
        step_count += len(grid.index) if isinstance(grid, TimeGrid) else 0
        _check_panel_size(step_count)
        return grid

    grids = {name: build_cached_grid(rows, options.freq) for name, rows in series_rows.items()}
    if sparse_coverage and sparse_coverage.step and options.freq is None:
        table_rows = SeriesRows(None, sparse_coverage.times, np.zeros(len(sparse_coverage.times)))
        table_grid = build_cached_grid(table_rows, None, is_sparse=True)
        for series_id, rows in series_rows.items():
            if isinstance(table_grid, TimeGrid) and not _is_complete_grid(grids[series_id]):
                grids[series_id] = build_cached_grid(rows, table_grid.index.freq)
        return grids
    datetime_grids = [
        grid
        for grid in grids.values()
        if isinstance(grid, TimeGrid) and isinstance(grid.index, pd.DatetimeIndex)
    ]
    if options.freq is not None or not datetime_grids:
        return grids
    row_counts: Counter[Any] = Counter()
    for datetime_grid in datetime_grids:
        row_counts[datetime_grid.index.freq] += len(datetime_grid.step_indices)
    panel_freq = row_counts.most_common(1)[0][0]
    max_length = max(len(grid.index) for grid in datetime_grids if grid.index.freq == panel_freq)
    for series_id, rows in series_rows.items():
        inferred_grid = grids[series_id]
        if len(rows.times) < _MIN_ROWS_TO_INFER_FREQUENCY or isinstance(inferred_grid, Failure):
            grid = build_cached_grid(rows, panel_freq)
            # Sparse rows within the panel's span are gaps; a longer span may be a mistyped year.
            if isinstance(grid, TimeGrid) and not grid.notes and len(grid.index) <= max_length:
                grids[series_id] = grid
    return grids


def _is_complete_grid(grid: TimeGrid | Failure) -> bool:
    if isinstance(grid, Failure):
        return False
    return len(np.unique(grid.step_indices)) == len(grid.index) >= _MIN_ROWS_TO_INFER_FREQUENCY


def _build_summary_notes(
    series: Mapping[Hashable, TimeSeries], failures: Mapping[Hashable, Failure]
) -> tuple[Note, ...]:
    values = [data.y.to_numpy() for data in series.values()]
    lengths = [len(y) for y in values]
    indexes = [data.y.index for data in series.values()]
    frequencies = {getattr(index, "freq", None) for index in indexes}
    frequency = " or ".join(sorted(map(describe_frequency, frequencies)))
    sizes = " to ".join(f"{count:,}" for count in sorted({min(lengths), max(lengths)}))
    span = ""
    if len({index.dtype for index in indexes}) == 1:
        first = min(index[0] for index in indexes)
        last = max(index[-1] for index in indexes)
        span = f", from {format_time(first)} to {format_time(last)}"
    seasons = Counter(" and ".join(map(str, data.seasons)) or "none" for data in series.values())
    season_counts = "; ".join(f"{m} for {count:,} series" for m, count in seasons.items())
    notes = [
        Note(NoteCode.SOURCE, f"Read {len(series):,} series of {sizes} steps, {frequency}{span}."),
        Note(NoteCode.SEASON, f"Season length: {season_counts}."),
    ]
    notes += summarize_series_notes(series)
    if failures:
        key, failure = next(iter(failures.items()))
        summary = f"Left out {len(failures):,} series: {format_list(failures, 5)}."
        notes.append(Note(NoteCode.FAILURES, f"{summary} {quote_value(key)}: {failure}"))
    return tuple(notes)


def summarize_series_notes(series: Mapping[Hashable, TimeSeries]) -> list[Note]:
    """Return one example of each code among the notes of `series`, with its number of series.

    The codes that every series has are omitted.
    """
    by_code: dict[NoteCode, dict[Hashable, Note]] = {}
    for key, data in series.items():
        for note in data.notes:
            by_code.setdefault(note.code, {}).setdefault(key, note)
    notes = []
    for code, examples in by_code.items():
        if code not in (NoteCode.SOURCE, NoteCode.SEASON, NoteCode.UPDATE):
            key, note = next(iter(examples.items()))
            suffix = f" and {len(examples) - 1:,} more" if len(examples) > 1 else ""
            notes.append(note.with_message(f"Series {quote_value(key)}{suffix}: {note.message}"))
    return notes
