"""Period arithmetic on regular indexes: boundaries, lookup, extension and time zones."""

from collections.abc import Hashable
from datetime import date, tzinfo
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries import offsets

from selection.base.arrays import to_naive_array
from selection.base.errors import InputError
from selection.base.formatting import format_option, format_time
from selection.data import limits
from selection.data.frequency import get_unit

_DAY = pd.Timedelta(days=1)
_MIN_DAYS_PER_UNIT = {"Y": 365, "Q": 89, "M": 28, "SMS": 13, "SME": 13, "W": 7}


def is_fixed_duration(offset: Any) -> bool:
    """Return whether `offset` has a fixed duration, unlike calendar days and months."""
    return get_unit(offset) != "D" and isinstance(offset, offsets.Tick)


def is_end_labeled(offset: Any, week_label: str) -> bool:
    """Return whether `offset` labels a period by its last day, as ME does. W has `week_label`."""
    if get_unit(offset) == "W":
        return week_label == "end"
    return bool(offset.rule_code.split("-")[0].endswith("E"))


def get_min_step(offset: Any) -> pd.Timedelta:
    """Return the shortest duration that one step of `offset` can have."""
    if is_fixed_duration(offset):
        return pd.Timedelta(offset)
    return pd.Timedelta(np.timedelta64(offset.n * _MIN_DAYS_PER_UNIT.get(get_unit(offset), 1), "D"))


def convert_to_zone(times: pd.DatetimeIndex, zone: tzinfo | None) -> pd.DatetimeIndex:
    """Convert `times` to `zone`. If either is naive, local times are preserved."""
    if zone is None:
        return times if times.tz is None else times.tz_localize(None)
    if times.tz is not None:
        return times.tz_convert(zone)
    return times.tz_localize(zone, ambiguous=~times.duplicated(), nonexistent="shift_forward")


def reindex_times(index: pd.Index, table: Any) -> Any:
    """Reindex the Series or DataFrame `table` to `index`, across time zones and resolutions."""
    if isinstance(index, pd.DatetimeIndex):
        times = convert_to_zone(table.index, index.tz)
        table = table.set_axis(times.as_unit("us") if index.unit == "us" else times)
    return table.reindex(index).set_axis(index)


def concat_indexes(*indexes: pd.Index) -> pd.Index:
    """Concatenate `indexes`, skipping empty ones, whose dtype may differ."""
    first, *others = [index for index in indexes if len(index)] or indexes[:1]
    return first.append(others)


def build_regular_index(
    start: pd.Timestamp, size: int, offset: Any, name: Hashable
) -> pd.DatetimeIndex:
    """Return `size` times from `start`, with no `freq` if daylight saving skips or repeats one."""
    zone = None if is_fixed_duration(offset) else start.tz
    first = start.tz_localize(None) if zone else start
    first = first if first.nanosecond else first.as_unit("us")  # Nanoseconds overflow in 2262.
    if isinstance(offset, offsets.Tick | offsets.Day):
        unit = "ns" if is_fixed_duration(offset) and offset.nanos % 1000 else first.unit
        index = pd.date_range(first, periods=size, freq=offset, unit=unit)
    else:  # pandas generates these slowly, so lengths are rounded up to share cached ranges.
        index = _build_cached_range(first, size + -size % 64 * (offset.n == 1), offset)[:size]
    if zone and index.tz_localize(zone, ambiguous="NaT", nonexistent="NaT").hasnans:
        index = convert_to_zone(index, zone)
    elif zone:
        index = pd.date_range(index[0], periods=size, freq=offset, tz=zone, unit=index.unit)
    if index.unit not in (start.unit, "ns") and index[-1].year < pd.Timestamp.max.year:
        index = index.as_unit(start.unit)
    return index.rename(name)


@lru_cache(maxsize=1024)
def _build_cached_range(start: pd.Timestamp, size: int, offset: Any) -> pd.DatetimeIndex:
    return pd.date_range(start, periods=size, freq=offset, unit=start.unit)


def ensure_frequency(index: pd.DatetimeIndex, offset: Any) -> pd.DatetimeIndex:
    """Return `index` if it has a `freq`, and otherwise rebuild it in naive local time."""
    if index.freq is not None:
        return index
    local_times = index.tz_localize(None)
    time_of_day = pd.Series(local_times - local_times.normalize()).mode()[0]
    start = local_times[0].normalize() + time_of_day
    return build_regular_index(start, len(index), offset, index.name)


def compute_edges(index: pd.Index, week_label: str) -> pd.Index:
    """Return the start of each period of `index`, followed by the end of the last."""
    if isinstance(index, pd.RangeIndex):
        return pd.RangeIndex(index.start, index[-1] + 2 * index.step, index.step)
    offset = index.freq
    if is_fixed_duration(offset):
        return build_regular_index(index[0], len(index) + 1, offset, None)
    first = index[0].tz_localize(None).normalize()
    if is_end_labeled(offset, week_label):
        return convert_to_zone(
            build_regular_index(first - offset, len(index) + 1, offset, None) + _DAY, index.tz
        )
    return convert_to_zone(build_regular_index(first, len(index) + 1, offset, None), index.tz)


def find_steps(times: pd.Index, index: pd.Index, week_label: str) -> np.ndarray:
    """Return the step of `index` whose period contains each of `times`."""
    return search_sorted_times(compute_edges(index, week_label), times, "right") - 1


def search_sorted_times(sorted_times: pd.Index, times: pd.Index, side: Any = "left") -> np.ndarray:
    """Return `np.searchsorted(sorted_times, times, side)`, across time zones and resolutions."""
    if isinstance(sorted_times, pd.DatetimeIndex):
        times = convert_to_zone(times, sorted_times.tz)
    return np.searchsorted(to_naive_array(sorted_times), to_naive_array(times), side)


def extend_index(index: pd.Index, times: pd.Index, week_label: str) -> pd.Index:
    """Extend `index` in both directions until its periods contain all of `times`."""
    if isinstance(index, pd.RangeIndex):
        first = index[0] + min(0, (times.min() - index[0]) // index.step) * index.step
        last = max(index[-1], times.max())
        check_step_count((last - first) // index.step + 1, first, last)
        return pd.RangeIndex(first, last + 1, index.step, name=index.name)
    offset, times = index.freq, convert_to_zone(times, index.tz)
    first, last = min(index[0], times.min()), max(index[-1], times.max())
    step_seconds = get_min_step(offset).total_seconds()
    # Overestimate the step counts. The surplus periods are removed below.
    head_steps = (index[0].timestamp() - first.timestamp()) / step_seconds
    head_count = int(head_steps) + 2 * (first < index[0])
    tail_count = int((last.timestamp() - index[-1].timestamp()) / step_seconds) + 2
    check_step_count(head_count + len(index) + tail_count, first, last)
    start = (
        build_regular_index(index[0], head_count + 1, -offset, None)[-1] if head_count else index[0]
    )
    extended = build_regular_index(start, head_count + len(index) + tail_count, offset, index.name)
    step_indices = find_steps(times, ensure_frequency(extended, offset), week_label)
    low = min(head_count, step_indices.min())
    high = max(head_count + len(index), step_indices.max() + 1)
    result = build_regular_index(extended[low], high - low, offset, index.name)
    return ensure_frequency(result, offset)


def check_step_count(step_count: float, first: Any, last: Any) -> None:
    limits.check_limit(
        int(step_count),
        limits.MAX_STEPS,
        f"The grid from {format_time(first)} to {format_time(last)} would have {{}} steps",
        f"Look for a mistyped year, or give a coarser {format_option('freq')}.",
    )


def build_overflow_error(first: Any, last: Any) -> InputError:
    return InputError(
        f"A grid from {format_time(first)} to {format_time(last)} exceeds the date range of "
        "pandas. Look for a mistyped year."
    )


OVERFLOW_ERRORS = (pd.errors.OutOfBoundsDatetime, pd.errors.OutOfBoundsTimedelta, OverflowError)


def get_time_span(time: Any, index: pd.Index) -> tuple[Any, Any]:
    """Return the half-open span that `time` covers, in the local time or steps of `index`."""
    if not isinstance(index, pd.DatetimeIndex):
        return int(time), int(time) + 1
    if isinstance(time, str | int | pd.Period) or type(time) is date:
        period = time if isinstance(time, pd.Period) else pd.Period(str(time))
        return period.start_time, (period + 1).start_time
    timestamp = pd.Timestamp(time)
    if timestamp.tz and index.tz:
        timestamp = timestamp.tz_convert(index.tz)
    timestamp = timestamp.tz_localize(None)
    return timestamp, timestamp + pd.Timedelta(1, "us")
