"""Build the regular time grid of a series and assign its rows to steps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from selection.base.arrays import to_naive_array
from selection.base.errors import InputError
from selection.base.formatting import format_list, format_option, format_time, pluralize
from selection.base.notes import Note, NoteCode
from selection.data.frequency import (
    get_unit,
    infer_frequency,
    is_regular,
    is_sparse_daily,
    parse_frequency,
)
from selection.data.periods import (
    OVERFLOW_ERRORS,
    build_overflow_error,
    build_regular_index,
    check_step_count,
    ensure_frequency,
    find_steps,
    get_min_step,
    is_end_labeled,
    is_fixed_duration,
)

_MIN_GRID_DENSITY = 0.1  # Fraction of steps with a row. Trading hours fill a fifth of the week.
# A few times at one end, this far from the rest, indicate a mistyped year.
_MAX_ISOLATED_TIMES = 2
_MIN_ISOLATION_STEPS = 12  # Multiple of the median interval.
_MIN_ISOLATION_GAP = np.timedelta64(360, "D")


@dataclass(frozen=True, eq=False)
class TimeGrid:
    """A regular index, and the step to which each input row belongs."""

    index: pd.Index
    step_indices: np.ndarray  # Each row's step in `index`, or -1 for a blank off-grid row.
    notes: tuple[Note, ...] = ()
    week_label: str = "end"  # As in TimeSeries.

    @property
    def has_moved_rows(self) -> bool:
        return any(note.code is NoteCode.ALIGNED for note in self.notes)

    def find_steps(self, times: pd.Index) -> np.ndarray:
        """Return the step whose period contains each of `times`."""
        return find_steps(times, self.index, self.week_label)


def build_grid(
    times: pd.Index,
    has_value: np.ndarray,
    freq: Any = None,
    is_sparse: bool = False,
    week_label: str = "end",
) -> TimeGrid:
    """Return the grid for rows at `times`, in any order. `has_value` masks the non-blank rows.

    With `is_sparse`, absent rows mean zero, so most days may have no row.
    """
    if not isinstance(times, pd.DatetimeIndex):
        if freq is not None:
            raise InputError(
                f"{format_option('freq')} needs dates. Name their column with "
                f"{format_option('time')}."
            )
        return _build_integer_grid(times)
    try:
        return _build_datetime_grid(times, has_value, freq, is_sparse, week_label)
    except OVERFLOW_ERRORS:
        raise build_overflow_error(times.min(), times.max()) from None


def _build_datetime_grid(
    times: pd.DatetimeIndex, has_value: np.ndarray, freq: Any, is_sparse: bool, week_label: str
) -> TimeGrid:
    # A plain DateOffset implies no season length, and has no alias to save.
    has_frequency = type(times.freq) not in (type(None), pd.DateOffset) and times.freq.n > 0
    if has_frequency and (freq is None or times.freq == parse_frequency(freq)):
        check_step_count(len(times), times[0], times[-1])
        return TimeGrid(times, np.arange(len(times)))
    unique_times, step_indices = times, np.arange(len(times))
    if not (times.asi8[1:] > times.asi8[:-1]).all():
        _, first_rows, step_indices = np.unique(times.asi8, return_index=True, return_inverse=True)
        unique_times = times[first_rows]
        has_value = np.bincount(step_indices, has_value) > 0
    if freq is not None:
        offset = _anchor_frequency(freq, unique_times)
    else:
        try:
            offset, step_counts = _infer_regular_frequency(unique_times, has_value, is_sparse)
        except InputError:
            if times.tz is None:
                raise
            # Samples at 00:00, 06:00, ... across a daylight saving change are regular only in local
            # time.
            grid = build_grid(times.tz_localize(None), has_value[step_indices])
            note = Note(NoteCode.TIME_ZONE, "Kept local times, without a zone.")
            return TimeGrid(grid.index, grid.step_indices, (*grid.notes, note))
        if times.tz is None and len(step_counts) + 1 == len(unique_times):
            unique_indices = np.concatenate([[0], step_counts.cumsum()])
            check_step_count(unique_indices[-1] + 1, unique_times[0], unique_times[-1])
            step_count = int(unique_indices[-1]) + 1
            index = build_regular_index(unique_times[0], step_count, offset, times.name)
            if np.array_equal(index.asi8[unique_indices], unique_times.asi8):
                return TimeGrid(index, unique_indices[step_indices])
    grid = _bin_times(unique_times, has_value, offset, week_label)
    return TimeGrid(grid.index, grid.step_indices[step_indices], grid.notes)


def _build_integer_grid(times: pd.Index) -> TimeGrid:
    if isinstance(times, pd.RangeIndex) and times.step > 0:
        check_step_count(len(times), times.start, times.stop - times.step)
        return TimeGrid(times, np.arange(len(times)))
    numbers = times.to_numpy(dtype=np.int64)
    unique_numbers = np.unique(numbers)
    step = int(np.gcd.reduce(np.diff(unique_numbers))) or 1
    first, last = int(unique_numbers[0]), int(unique_numbers[-1])
    step_count = (last - first) // step + 1
    check_step_count(step_count, first, last)
    if len(unique_numbers) < _MIN_GRID_DENSITY * step_count:
        raise InputError(
            f"{len(unique_numbers):,} step numbers from {first} to {last} leave most of their "
            f"{step_count:,} steps empty. Look for a mistyped one, or name a column of dates with "
            f"{format_option('time')}."
        )
    index = pd.RangeIndex(first, last + step, step, name=times.name)
    return TimeGrid(index, (numbers - first) // step)


def _infer_regular_frequency(
    times: pd.DatetimeIndex, has_value: np.ndarray, is_sparse: bool
) -> tuple[Any, np.ndarray]:
    """Return `infer_frequency` of `times`; raise InputError if they are irregular or too sparse."""
    if len(times) < 2:
        raise InputError(
            f"One time, {format_time(times[0])}, shows no frequency. Give {format_option('freq')}."
        )
    offset, step_counts = infer_frequency(times, has_value)
    if step_counts.max() == 1:
        return offset, step_counts
    require_no_isolated_times(times, "freq")
    differences = np.diff(to_naive_array(times))
    if not (is_regular(step_counts) or (is_sparse and is_sparse_daily(offset, step_counts))):
        modal_step = pd.Series(differences).mode()[0]
        irregular_times = times[1:][differences != modal_step]
        raise InputError(
            f"The times are irregular: the most common step is {format_time(modal_step)}, but not "
            f"up to {format_list(irregular_times, 3, format_time)}. Give {format_option('freq')}, "
            "such as h, D, W or MS, to put each row in its period, and "
            f"{format_option('duplicates')} to combine rows that share one."
        )
    if len(times) < _MIN_GRID_DENSITY * step_counts.sum():
        raise InputError(
            f"{len(times):,} times leave most of their {step_counts.sum() + 1:,} steps of "
            f"{offset.freqstr} empty; the longest gap is from {_format_longest_gap(times)}. Look "
            f"for a mistyped date, or give {format_option('freq')}."
        )
    return offset, step_counts


def require_no_isolated_times(times: pd.Index, confirming_option: str) -> None:
    """Raise InputError if sorted, unique `times` end or start with a probably mistyped year."""
    if not isinstance(times, pd.DatetimeIndex) or len(times) < 2:
        return
    differences = np.diff(to_naive_array(times))
    widest_index = int(differences.argmax())
    is_near_end = min(widest_index + 1, len(differences) - widest_index) <= _MAX_ISOLATED_TIMES
    min_gap = max(_MIN_ISOLATION_GAP, _MIN_ISOLATION_STEPS * np.median(differences))
    if is_near_end and differences[widest_index] >= min_gap:
        raise InputError(
            f"The times jump from {_format_longest_gap(times)}, far from all "
            f"the rest. Correct the year if it is mistyped, or confirm the gap by giving "
            f"{format_option(confirming_option)}."
        )


def _format_longest_gap(times: pd.Index) -> str:
    index = int(np.diff(to_naive_array(times)).argmax())
    return f"{format_time(times[index])} to {format_time(times[index + 1])}"


def _anchor_frequency(freq: Any, times: pd.DatetimeIndex) -> Any:
    """Return the offset for `freq`. An unanchored one, like "W", takes its anchor from `times`."""
    offset = parse_frequency(freq)
    text = freq if isinstance(freq, str) else ""
    if text.lstrip("0123456789") in ("W", "M", "Q", "Y", "A") or text.endswith("ly"):
        inferred_offset = infer_frequency(times)[0] if len(times) > 1 else offset
        if get_unit(inferred_offset) == get_unit(offset):
            return inferred_offset.base * offset.n
    return offset


def _bin_times(
    times: pd.DatetimeIndex, has_value: np.ndarray, offset: Any, week_label: str
) -> TimeGrid:
    """Return the grid of frequency `offset`, assigning each time to the period containing it."""
    if is_fixed_duration(offset):
        index, step_indices = _bin_fixed_periods(times, offset)
    else:
        index, step_indices = _bin_calendar_periods(times, offset, week_label)
    is_moved = index[step_indices].tz_localize(None) != times.tz_localize(None)
    notes = []
    if get_unit(offset) == "B" and (is_skipped := is_moved & ~has_value).any():
        step_indices = np.where(is_skipped, -1, step_indices)
        notes = [
            Note(
                NoteCode.SKIPPED, f"Skipped {pluralize(is_skipped.sum(), 'blank row')} on weekends."
            )
        ]
        is_moved &= has_value
    if is_moved.any():
        row = is_moved.argmax()
        example = f"such as {format_time(times[row])} to {format_time(index[step_indices[row]])}"
        moved_count = pluralize(is_moved.sum(), "time")
        message = f"Moved {moved_count} to the label of their period, {example}."
        notes.append(Note(NoteCode.ALIGNED, message))
    return TimeGrid(index, step_indices, tuple(notes))


def _bin_fixed_periods(times: pd.DatetimeIndex, offset: Any) -> tuple[pd.DatetimeIndex, np.ndarray]:
    step, start = pd.Timedelta(offset), times[0]
    check_step_count(
        (times[-1] - start).total_seconds() * 1e9 // offset.nanos + 1, start, times[-1]
    )
    if ((times - start) % step).to_numpy().any():
        local_start = start.tz_localize(None)
        start -= local_start - local_start.floor(offset)
    step_indices = ((times - start) // step).to_numpy()
    index = pd.date_range(start, periods=step_indices[-1] + 1, freq=offset, name=times.name)
    return index, step_indices


def _bin_calendar_periods(
    times: pd.DatetimeIndex, offset: Any, week_label: str
) -> tuple[pd.DatetimeIndex, np.ndarray]:
    local_times = times.tz_localize(None)
    days = local_times.normalize()
    span_seconds = days[-1].timestamp() - days[0].timestamp()
    step_count = int(span_seconds / get_min_step(offset).total_seconds())
    check_step_count(step_count, times[0], times[-1])
    times_of_day = local_times - days
    time_of_day = times_of_day[0] if times_of_day.nunique() == 1 else pd.Timedelta(0)
    start = (offset.rollforward if is_end_labeled(offset, week_label) else offset.rollback)(days[0])
    step_indices = find_steps(
        days, build_regular_index(start, step_count + 3, offset, None), week_label
    )
    # In some zones daylight saving starts at midnight, so that time may not exist.
    first_time = (start + time_of_day).tz_localize(times.tz, ambiguous="NaT", nonexistent="NaT")
    first_time = start + time_of_day if first_time is pd.NaT else first_time
    first_time = first_time.as_unit(times.unit)
    index = build_regular_index(first_time, step_indices.max() + 1, offset, times.name)
    return ensure_frequency(index, offset), step_indices
