"""Check that new rows are consistent with the series that they update."""

from dataclasses import replace

import numpy as np
import pandas as pd

from selection.base.errors import InputError
from selection.base.formatting import (
    format_list,
    format_option,
    format_time,
    pluralize,
    quote_value,
)
from selection.data.frequency import describe_frequency, get_unit, parse_frequency
from selection.data.options import ReadOptions
from selection.data.parsing.rows import SeriesRows
from selection.data.periods import (
    OVERFLOW_ERRORS,
    build_overflow_error,
    compute_edges,
    convert_to_zone,
    extend_index,
    find_steps,
    get_min_step,
    is_fixed_duration,
)
from selection.data.series import TimeSeries

_MIN_SUSPECT_JUMP = pd.Timedelta(days=360)  # About a year, as caused by a mistyped year.
_MAX_NORMAL_JUMP_STEPS = 3  # Yearly data may skip a year or two.
_MIN_COARSE_SERIES_ROWS = 4  # This many evenly spaced rows are a coarser series, not revisions.


def validate_rows(old: TimeSeries, rows: SeriesRows, options: ReadOptions) -> SeriesRows:
    """Return the non-blank `rows` in the time zone of `old`, or raise InputError.

    `options` are those that the caller passed, without the defaults from `old.reading`.
    """
    _require_same_columns(old, rows)
    _require_same_attributes(old, rows, options)
    if rows.reading.get("time") == []:
        _require_whole_series(old, rows)
    if isinstance(old.y.index, pd.DatetimeIndex) and isinstance(rows.times, pd.DatetimeIndex):
        _require_same_frequency(old, rows, options)
    columns = (rows.values, *rows.known.values(), *rows.observed.values())
    rows = rows.select_rows(
        np.flatnonzero(~np.all([pd.isna(column) for column in columns], axis=0))
    )
    history = old.y.index
    if rows.times.empty:
        return replace(rows, times=history[:0])
    if isinstance(history, pd.DatetimeIndex) != isinstance(rows.times, pd.DatetimeIndex):
        raise _build_off_grid_error(old, f"has times such as {format_time(rows.times[0])}")
    try:
        if isinstance(history, pd.DatetimeIndex):
            rows = replace(rows, times=_convert_to_history_zone(rows.times, history))
        if options.freq is None:
            _require_no_jump(old, rows)
        index = extend_index(history, rows.times, old.week_label)
    except OVERFLOW_ERRORS:
        raise build_overflow_error(history[0], rows.times.max()) from None
    step_indices = find_steps(rows.times, index, old.week_label)
    if not (options.freq or options.duplicates or old.reading.get("moved")):
        _require_on_grid(old, rows, index, step_indices)
    if options.freq is None:
        _require_same_spacing(old, rows, step_indices)
        _require_no_mistyped_year(old, rows, index, step_indices)
    return rows


def _build_off_grid_error(old: TimeSeries, problem: str) -> InputError:
    index = old.y.index
    has_dates = isinstance(index, pd.DatetimeIndex)
    frequency = describe_frequency(index.freq) if has_dates else f"by {index.step}"
    return InputError(
        f"The new data must lie on the run's time grid, {format_time(index[0])} to "
        f"{format_time(index[-1])}, {frequency}; it {problem}. For another series or frequency, "
        "search again."
    )


def _require_same_columns(old: TimeSeries, rows: SeriesRows) -> None:
    for role in ("known", "observed"):
        saved_dtypes = getattr(old, role).dtypes
        for name, column in getattr(rows, role).items():
            is_numeric = column.dtype.kind == "f"
            if name not in saved_dtypes.index or is_numeric != (saved_dtypes[name].kind == "f"):
                raise InputError(
                    f"The new data must have the same {role} columns, of the same kinds: "
                    f"{format_list(saved_dtypes.index) or 'none'}. It has "
                    f"{format_list(getattr(rows, role))}."
                )


def _require_same_attributes(old: TimeSeries, rows: SeriesRows, options: ReadOptions) -> None:
    """Raise InputError for a static value or a week label other than the one that was searched."""
    for name, value in rows.static.items():
        if old.static.get(name, value) != value:
            raise InputError(
                f"The {format_option('static')} column {quote_value(name)} was "
                f"{quote_value(old.static[name])}, and is {quote_value(value)} in the new data. "
                "Correct it, omit the column, or search again."
            )
    saved_label = old.reading.get("week_label", old.week_label)
    if options.week_label not in (None, old.week_label, saved_label):
        raise InputError(
            f"The run was read with {format_option('week_label')} {old.week_label}, which an "
            "update cannot change. Search again."
        )


def _require_whole_series(old: TimeSeries, rows: SeriesRows) -> None:
    """Raise InputError unless `rows`, which have no times, restate `old` from its first step."""
    index = old.y.index
    if isinstance(index, pd.DatetimeIndex):
        raise InputError(
            f"The new data needs dates, as the run has, and has none. Add them, or name their "
            f"column with {format_option('time')}."
        )
    match_count = np.isclose(pd.Series(rows.values).reindex(index), old.y).sum()
    if len(rows.values) <= index[-1] or 2 * match_count < old.y.count():
        raise InputError(
            f"Values without times must be the whole series, now at least {index[-1] + 1:,} long; "
            f"got {len(rows.values):,}, which repeat {match_count:,} of its values. Pass all of "
            "it, or a Series whose named index says where the values go."
        )


def _convert_to_history_zone(
    times: pd.DatetimeIndex, history: pd.DatetimeIndex
) -> pd.DatetimeIndex:
    """Convert `times` to the zone of `history`, keeping local times if only those fit its grid.

    This occurs for midnights whose UTC offset changes with daylight saving time.
    """
    converted = convert_to_zone(times, history.tz)
    if times.tz is None or history.tz is None:
        return converted
    relabeled = convert_to_zone(times.tz_localize(None), history.tz)
    step = get_min_step(history.freq) if is_fixed_duration(history.freq) else pd.Timedelta(days=1)

    def is_on_grid(candidates: pd.DatetimeIndex) -> bool:
        elapsed = candidates.tz_localize(None) - history[-1].tz_localize(None)
        return not (elapsed % step).to_numpy().any()

    return relabeled if is_on_grid(relabeled) and not is_on_grid(converted) else converted


def _require_same_frequency(old: TimeSeries, rows: SeriesRows, options: ReadOptions) -> None:
    saved_offset = parse_frequency(old.y.index.freq)
    if options.freq is not None:
        requested = parse_frequency(options.freq)
        if get_min_step(requested) != get_min_step(saved_offset):
            raise _build_off_grid_error(old, f"is to be read {describe_frequency(requested)}")
    label_period = rows.reading.get("period")
    if label_period is None and rows.times.freq is not None and rows.times.freq.n == 1:
        label_period = rows.times.freqstr
    if label_period not in (None, old.reading.get("period")):
        offset = parse_frequency(label_period)
        if get_min_step(offset) > get_min_step(saved_offset):
            raise _build_off_grid_error(old, f"is {describe_frequency(offset)}")


def _require_no_jump(old: TimeSeries, rows: SeriesRows) -> None:
    """Raise InputError for a jump of over a year that exceeds every earlier gap: a likely typo."""
    history, times = old.y.index, rows.times.unique().sort_values()
    gap_steps = np.diff(np.flatnonzero(old.y.notna()))
    max_gap_steps = gap_steps.max(initial=_MAX_NORMAL_JUMP_STEPS)
    if isinstance(history, pd.DatetimeIndex):
        max_jump = max(_MIN_SUSPECT_JUMP, get_min_step(history.freq) * (int(max_gap_steps) + 0.5))
        times, history = times.as_unit("us"), history.as_unit("us")
    else:
        max_jump = max(max_gap_steps, len(history)) * history.step
    for sequence in (
        times[times < history[0]].append(history[:1]),
        history[-1:].append(times[times > history[-1]]),
    ):
        if (jumps := np.flatnonzero(sequence[1:] - sequence[:-1] > max_jump)).size:
            hint = "Correct the time if it is mistyped"
            if isinstance(history, pd.DatetimeIndex):
                hint = "Correct the year if it is mistyped, or confirm the gap with "
                hint += format_option("freq")
            raise InputError(
                f"With the new data, the times jump from {format_time(sequence[jumps[0]])} to "
                f"{format_time(sequence[jumps[0] + 1])}. {hint}."
            )


def _require_on_grid(
    old: TimeSeries, rows: SeriesRows, index: pd.Index, step_indices: np.ndarray
) -> None:
    times, labels = rows.times, index[step_indices]
    if isinstance(index, pd.DatetimeIndex) and not is_fixed_duration(index.freq):
        days = times.tz_localize(None).normalize()
        bounds = compute_edges(index, old.week_label).tz_localize(None)
        is_off_grid = days != labels.tz_localize(None).normalize()
        if get_unit(index.freq) in ("M", "Q", "Y"):  # The first or last day labels these.
            last_days = bounds[step_indices + 1] - pd.Timedelta(days=1)
            is_off_grid &= (days != bounds[step_indices]) & (days != last_days)
        if get_unit(index.freq) == "M" and not old.reading:  # The original rows may be mid-month.
            return
    else:
        is_off_grid = times != labels
    if (is_off_grid := is_off_grid & rows.has_value).any():
        raise _build_off_grid_error(old, f"has a value at {format_time(times[is_off_grid][0])}")


def _require_same_spacing(old: TimeSeries, rows: SeriesRows, step_indices: np.ndarray) -> None:
    """Raise InputError for a coarser series: evenly spaced rows that are many or like totals."""
    values = old.y.to_numpy()
    values = values[~np.isnan(values) & (values != 0)]
    spacing = np.diff(np.unique(step_indices[rows.has_value]))
    if 2 * len(values) <= len(old.y) or not spacing.size or spacing.min() < 2:
        return
    if np.ptp(spacing) > spacing.min() / 9:  # Months of 28 and 31 days count as even.
        return
    recent_magnitude = np.median(np.abs(values[-spacing.min() :]))
    magnitude_ratio = np.median(np.abs(rows.values[rows.has_value])) / recent_magnitude
    if len(spacing) + 1 >= _MIN_COARSE_SERIES_ROWS or magnitude_ratio > max(1.5, spacing.min() / 2):
        problem = f"has a value only every {pluralize(spacing.min(), 'step')}"
        raise _build_off_grid_error(old, problem)


def _require_no_mistyped_year(
    old: TimeSeries, rows: SeriesRows, index: pd.Index, step_indices: np.ndarray
) -> None:
    """Raise InputError if the only revised step is whole years before a step that `rows` skip."""
    if not isinstance(index, pd.DatetimeIndex) or get_unit(index.freq) == "Y":
        return
    history_end = find_steps(old.y.index[-1:], index, old.week_label)[0]
    new_steps = np.unique(step_indices[rows.has_value])
    revised = index[new_steps[new_steps <= history_end]]
    skipped = index[np.setdiff1d(np.arange(history_end + 1, new_steps.max(initial=0)), new_steps)]
    if (
        len(revised) == 1
        and (is_match := skipped.strftime("%m%d%X") == f"{revised[0]:%m%d%X}").any()
    ):
        raise InputError(
            f"The new data skips {format_time(skipped[is_match][0])} and revises "
            f"{format_time(revised[0])}. Correct the year if it is mistyped, or confirm it by "
            f"giving {format_option('freq')}."
        )
