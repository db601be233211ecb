"""Assemble a TimeSeries from parsed rows: aggregate duplicates, fill zeros and trim the ends."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from selection.base.arrays import to_naive_array
from selection.base.errors import InputError
from selection.base.formatting import format_list, format_option, format_time, pluralize
from selection.base.notes import Note, NoteCode
from selection.data.coverage import MIN_COVERED_FRACTION, Coverage, find_outages, serialize_times
from selection.data.frequency import describe_frequency, get_unit, infer_seasons
from selection.data.grid import TimeGrid, build_grid, require_no_isolated_times
from selection.data.options import ReadOptions
from selection.data.parsing.rows import SeriesRows
from selection.data.parsing.weeks import get_stated_label
from selection.data.periods import extend_index, is_end_labeled
from selection.data.regressor_gaps import check_regressor_gaps
from selection.data.series import TimeSeries

# (month, day) ranges in which daylight saving time (DST) ends, in each hemisphere.
_DST_END_RANGES = (((10, 25), (11, 7)), ((4, 1), (4, 7)))


def assemble_series(
    rows: SeriesRows, grid: TimeGrid, options: ReadOptions, coverage: Coverage | None = None
) -> TimeSeries:
    """Return the series of `rows` on `grid`. `coverage` is that of their whole table, if known."""
    grid = _apply_week_label(rows, grid, options)
    notes = [*rows.notes, *grid.notes]
    reading = {**rows.reading, **options.to_reading()}
    if grid.has_moved_rows:
        reading["moved"] = True
    if options.is_coverage_required:
        coverage = coverage or compute_coverage([rows], options)
        grid = replace(grid, index=extend_index(grid.index, coverage.times[-1:], grid.week_label))
    values, aggregation = aggregate_target(rows, grid, options.duplicates, notes)
    is_filled = np.zeros(len(values), dtype=bool)
    if coverage is not None:
        is_filled = find_zero_steps(values, grid, options, coverage, notes)
        values[is_filled] = 0.0
        reading["covered"] = serialize_coverage(rows, grid, coverage)
    trim_notes = _build_trim_notes(values)
    if coverage is not None and options.duplicates == "sum":
        _drop_partial_ends(values, grid, coverage, notes)
    y = pd.Series(values, grid.index, name=rows.name, copy=False)
    known = _build_frame(rows.known, rows.times, grid, aggregation)
    known = forward_fill_regressors(known, is_filled)
    observed = _build_frame(rows.observed, rows.times, grid, aggregation)
    data = TimeSeries(y, (), known, observed, reading=reading, static=rows.static)
    data = trim_series(replace(data, week_label=grid.week_label))
    seasons, reason = _resolve_seasons(data.y, options)
    notes += _build_span_notes(data.y.index, np.flatnonzero(~np.isnan(values))) + trim_notes
    notes += data.notes
    if future_row_count := len(data.known) - len(data.y):
        message = f"Kept {pluralize(future_row_count, 'later row')} of known regressors."
        notes.append(Note(NoteCode.FUTURE, message))
    return replace(data, seasons=seasons, notes=(*notes, build_season_note(seasons, reason)))


def _apply_week_label(rows: SeriesRows, grid: TimeGrid, options: ReadOptions) -> TimeGrid:
    """Return `grid` with its week label, and with `rows` binned again if that moves the weeks."""
    offset = getattr(grid.index, "freq", None)
    if offset is None or get_unit(offset) not in ("W", "D", "SMS") or offset.freqstr == "D":
        return grid
    is_weekly = get_unit(offset) == "W"
    label = "end" if is_end_labeled(offset, "end") else "start"  # pandas' convention.
    if is_weekly or (offset.n % 7 == 0 and not grid.has_moved_rows):
        weekday = grid.index[0].weekday()
        if (rows.times.day_of_week == weekday).mean() > 0.5:  # Each row is a week, not part of one.
            label = get_stated_label(rows.times, rows.reading) or ("end" if weekday else "start")
        label = options.week_label or label
    if is_weekly and label == "start" and grid.has_moved_rows:
        grid = build_grid(rows.times, rows.has_value, offset, week_label=label)
    return replace(grid, week_label=label)


def trim_series(data: TimeSeries) -> TimeSeries:
    """Trim the missing values at both ends of `data`, keeping future rows of known regressors.

    Blanks in known regressors add notes to `data`, or raise `InputError`.
    """
    value_indices = np.flatnonzero(~np.isnan(data.y.to_numpy()))
    start = int(value_indices[0])
    known_stop = stop = int(value_indices[-1]) + 1
    if len(data.known.columns):
        gap_notes = check_regressor_gaps(data.known.iloc[value_indices])
        data = replace(data, notes=(*data.notes, *gap_notes))
        known_stop = np.flatnonzero(data.known.notna().any(axis=1))[-1] + 1
    if (start, stop) == (0, len(data.y)):
        return data
    y, observed = data.y.iloc[start:stop], data.observed.iloc[start:stop]
    return replace(data, y=y, known=data.known.iloc[start:known_stop], observed=observed)


def compute_coverage(series_rows: Iterable[SeriesRows], options: ReadOptions) -> Coverage:
    coverage = Coverage.from_times(rows.times[rows.has_value] for rows in series_rows)
    # A mistyped year would add years of zeros.
    if options.should_fill_zeros and options.missing is None:
        require_no_isolated_times(coverage.times, "missing")
    return coverage


def _resolve_seasons(y: pd.Series, options: ReadOptions) -> tuple[tuple[int, ...], str]:
    """Return the season lengths in steps, and the reason to report for them."""
    if options.season_length is not None:
        return options.season_length, "as given"
    if isinstance(y.index, pd.DatetimeIndex):
        return infer_seasons(y.index, y.to_numpy())
    return (), f"since there are no dates; {format_option('season_length')} sets one"


def aggregate_target(
    rows: SeriesRows, grid: TimeGrid, duplicates: str | None, notes: list[Note]
) -> tuple[np.ndarray, str | None]:
    """Return the target on `grid`, and the aggregation for duplicate rows of the regressors."""
    aggregation = _resolve_aggregation(grid, duplicates, notes)
    # Regressors such as a price or a temperature are not additive, so they are averaged.
    regressor_aggregation = "mean" if aggregation == "sum" else aggregation
    return place_on_grid(rows.values, rows.times, grid, aggregation), regressor_aggregation


def find_zero_steps(
    values: np.ndarray,
    grid: TimeGrid,
    options: ReadOptions,
    coverage: Coverage,
    notes: list[Note],
    history_end: int = -1,
) -> np.ndarray:
    """Return a mask of the missing `values` to fill with 0, up to the end of `coverage`.

    Filling starts at the first value, or in an update after the index `history_end`. Unless
    `missing="zero"`, blank cells and outages stay missing. Appends to `notes`.
    """
    is_filled = np.zeros(len(values), dtype=bool)
    if not options.should_fill_zeros:
        return is_filled
    is_missing = np.isnan(values)
    last_index = grid.find_steps(coverage.times[-1:])[0]
    span = slice(max(history_end + 1, is_missing.argmin()), last_index + 1)
    is_filled[span] = is_missing[span]
    if options.missing is None:
        # A blank cell is missing, not zero.
        is_filled[grid.step_indices[grid.step_indices >= 0]] = False
        is_active = ~is_missing & (values != 0) if history_end >= 0 else ~is_missing
        is_table_active = coverage.find_active_periods(grid.index, grid.week_label) | is_active
        is_outage = is_filled & (find_outages(is_active) | find_outages(is_table_active))
        is_filled &= ~is_outage
        if is_outage.any():
            message = (
                f"Treated {pluralize(is_outage.sum(), 'step')} without rows, from "
                f"{format_time(grid.index[is_outage.argmax()])}, as an outage and not as zeros, "
                f"since the data is otherwise dense. {format_option('missing')} zero fills them."
            )
            notes.append(Note(NoteCode.OUTAGE, message))
    if is_filled.any():
        summary = f"Counted {pluralize(is_filled.sum(), 'step')} without a value as zero."
        notes.append(
            Note(
                NoteCode.ZERO_FILL, f"{summary} {format_option('missing')} gap leaves them as gaps."
            )
        )
    return is_filled


def forward_fill_regressors(known: pd.DataFrame, is_filled: np.ndarray) -> pd.DataFrame:
    """Forward-fill `known` at the zero-filled steps, which have no rows to supply regressors."""
    if known.columns.empty or not is_filled.any():
        return known
    return known.mask(known.isna() & is_filled[:, None], known.ffill())


def serialize_coverage(rows: SeriesRows, grid: TimeGrid, coverage: Coverage) -> dict[str, Any]:
    """Return `reading["covered"]`, with the last period's rows for an update to complete."""
    last_index = grid.find_steps(coverage.times[-1:])[0]
    last_rows = rows.select_rows(np.flatnonzero((grid.step_indices == last_index) & rows.has_value))
    return {
        "step": coverage.step,
        "pause": coverage.max_gap_days,
        "weekdays": list(coverage.weekdays),
        "hours": list(coverage.hours),
        "times": serialize_times(last_rows.times, grid.index),
        "ends": serialize_times(coverage.times[[0, -1]], grid.index),
        "values": last_rows.values.tolist(),
        "regressors": {
            str(name): [None if pd.isna(cell) else cell for cell in column.tolist()]
            for name, column in {**last_rows.known, **last_rows.observed}.items()
        },
    }


def build_partial_sum_note(period: Any, fraction: float) -> Note:
    message = (
        f"Dropped the sum for {format_time(period)}, since the data covers only {fraction:.0%} of "
        "it."
    )
    return Note(NoteCode.PARTIAL, message)


def _drop_partial_ends(
    values: np.ndarray, grid: TimeGrid, coverage: Coverage, notes: list[Note]
) -> None:
    """Set the first and last sums to NaN, in place, if `coverage` spans too little of them."""
    for step in np.unique(grid.find_steps(coverage.times[[0, -1]])):
        period = grid.index[step : step + 1]
        fraction = coverage.get_covered_fraction(period, grid.week_label) if step >= 0 else 1.0
        if fraction < MIN_COVERED_FRACTION:
            values[step] = np.nan
            notes.append(build_partial_sum_note(period[0], fraction))
    if np.isnan(values).all():
        raise InputError(
            f"No whole period is left. {notes[-1]} Give a finer {format_option('freq')}."
        )


def build_season_note(seasons: tuple[int, ...], reason: str) -> Note:
    lengths = " and ".join(map(str, seasons)) or "none"
    return Note(NoteCode.SEASON, f"Season length: {lengths}, {reason}.")


def place_on_grid(
    values: np.ndarray, times: pd.Index, grid: TimeGrid, aggregation: str | None
) -> np.ndarray:
    """Return `values` on `grid`, with NaN at empty steps. `aggregation` combines duplicates."""
    row_indices = np.flatnonzero((grid.step_indices >= 0) & ~pd.isna(values))
    if aggregation is not None:  # "last" means the latest time; row order only breaks ties.
        row_indices = row_indices[np.argsort(to_naive_array(times)[row_indices], kind="stable")]
    step_indices, values = grid.step_indices[row_indices], values[row_indices]
    if aggregation is not None:
        method = "last" if values.dtype == object else aggregation
        aggregated = pd.Series(values).groupby(step_indices).agg(method)
        step_indices, values = aggregated.index, aggregated.to_numpy(values.dtype)
    grid_values = np.full(len(grid.index), np.nan, dtype=values.dtype)
    grid_values[step_indices] = values
    return grid_values


def _build_frame(
    columns: Mapping[Hashable, np.ndarray], times: pd.Index, grid: TimeGrid, aggregation: str | None
) -> pd.DataFrame:
    data = {name: place_on_grid(cells, times, grid, aggregation) for name, cells in columns.items()}
    return pd.DataFrame(data or np.empty((len(grid.index), 0)), grid.index, copy=False)


def _resolve_aggregation(grid: TimeGrid, aggregation: str | None, notes: list[Note]) -> str | None:
    """Return the aggregation for rows that share a step, or None if no step has several rows."""
    row_counts = np.bincount(grid.step_indices[grid.step_indices >= 0])
    if row_counts.max(initial=1) == 1:
        return None
    duplicates = grid.index[np.flatnonzero(row_counts > 1)]
    summary = f"{pluralize(len(duplicates), 'time')} ({format_list(duplicates[:4], 4, format_time)}"
    summary += ", ...)" if len(duplicates) > 4 else ")"
    if aggregation is not None:
        notes.append(Note(NoteCode.DUPLICATES, f"Took the {aggregation} of the rows at {summary}."))
        return aggregation
    if row_counts.max() == 2 and _is_dst_overlap(duplicates, grid.index):
        message = f"Averaged the two rows at {summary}, where daylight saving repeats an hour."
        notes.append(Note(NoteCode.DUPLICATES, message))
        return "mean"
    raise InputError(
        f"There is more than one row at {summary}. If the rows belong to several series, name "
        f"the column that tells them apart with {format_option('id')}. Otherwise combine them "
        f"with {format_option('duplicates')}: sum, mean or last."
    )


def _is_dst_overlap(duplicate_times: pd.Index, index: pd.Index) -> bool:
    """Return whether all `duplicate_times` lie in the local hour that repeats when DST ends."""
    if not isinstance(index, pd.DatetimeIndex) or index.tz is not None or len(index) < 2:
        return False
    hour = pd.Timedelta(hours=1)
    if index[1] - index[0] > hour or not all(
        time.weekday() == 6
        and time.hour <= 4
        and any(first <= (time.month, time.day) <= last for first, last in _DST_END_RANGES)
        for time in duplicate_times
    ):
        return False
    by_year = duplicate_times.to_series().groupby(duplicate_times.year)
    return bool((by_year.max() - by_year.min() < hour).all())


def _build_span_notes(index: pd.Index, value_indices: np.ndarray) -> list[Note]:
    frequency = describe_frequency(getattr(index, "freq", None))
    span = f"from {format_time(index[0])} to {format_time(index[-1])}"
    summary = f"Read {pluralize(len(value_indices), 'value')}, {frequency}, {span}."
    notes = [Note(NoteCode.SOURCE, summary)]
    if gap_count := len(index) - len(value_indices):
        max_gap_steps = np.diff(value_indices).max() - 1
        summary = f"Left {pluralize(gap_count, 'step')} without a value as gaps"
        notes.append(Note(NoteCode.GAPS, f"{summary}, at most {max_gap_steps:,} in a row."))
    return notes


def _build_trim_notes(values: np.ndarray) -> list[Note]:
    is_missing = np.isnan(values)
    ends = ("before the first value", "after the last value, where forecasts start")
    return [
        Note(NoteCode.TRIMMED, f"Trimmed {pluralize(int(count), 'blank step')} {end}.")
        for count, end in zip((is_missing.argmin(), is_missing[::-1].argmin()), ends, strict=True)
        if count
    ]
