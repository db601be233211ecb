"""The time span that a table covers, to distinguish zeros from gaps and detect partial sums."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from selection.base.arrays import to_naive_array
from selection.data.frequency import infer_frequency
from selection.data.periods import (
    build_regular_index,
    compute_edges,
    concat_indexes,
    convert_to_zone,
    get_min_step,
    is_fixed_duration,
    search_sorted_times,
)

MIN_COVERED_FRACTION = 0.9  # Of a period, to keep its sum. A month may lack its last three days.
_DAYS_PER_WEEK = 7
_MAX_SAMPLE_TIMES = 2000  # Caps the resolution at which a period's coverage is measured.
_OUTAGE_P_VALUE = 0.001  # Maximum probability that an outage is a chance run of empty steps.
_OUTAGE_LENGTH_RATIO = 3  # Minimum length of an outage, relative to recurring gaps like weekends.
_RECURRENCE_COUNT = 4  # A gap length is recurring if this many gaps reach it.


@dataclass(frozen=True, eq=False)
class Coverage:
    """The times at which any series of a table has a value, and their sampling pattern."""

    times: pd.Index  # Unique and ascending.
    step: str | None = None  # The sampling interval, as a pandas frequency.
    weekdays: tuple[int, ...] = ()  # The days of the week, and below the hours, that have rows.
    hours: tuple[int, ...] = ()
    max_gap_days: float = 0.0  # The longest interval between rows.
    _fraction_cache: dict[Any, float] = field(default_factory=dict, init=False)

    @classmethod
    def from_times(cls, series_times: Iterable[pd.Index]) -> Coverage:
        times = concat_indexes(*series_times).unique().sort_values()
        if not isinstance(times, pd.DatetimeIndex) or len(times) < 2:
            return cls(times)
        weekdays, hours = (
            tuple(np.unique(part).tolist()) for part in (times.day_of_week, times.hour)
        )
        if (times[-1] - times[0]).days < 2 * _DAYS_PER_WEEK:  # Too short to detect closed weekdays.
            weekdays = tuple(range(_DAYS_PER_WEEK))
        offset, step_counts = infer_frequency(times)
        median_steps = int(np.median(step_counts))  # The median is robust to an off-grid time.
        if 2 * (step_counts == median_steps).sum() >= len(step_counts) > 2:
            offset *= median_steps
        max_gap_days = float(np.diff(to_naive_array(times)).max() / np.timedelta64(1, "D"))
        return cls(times, offset.freqstr, weekdays, hours, max_gap_days)

    def copy_sampling_pattern(self, saved: Mapping[str, Any]) -> Coverage:
        """Return this coverage with the sampling pattern of `saved`, a `reading["covered"]`."""
        weekdays, hours = tuple(saved["weekdays"]), tuple(saved["hours"])
        max_gap_days = max(self.max_gap_days, saved["pause"])
        return Coverage(self.times, saved["step"], weekdays, hours, max_gap_days)

    def has_gap_after(self, last_time: pd.Timestamp) -> bool:
        """Return whether the gap after `last_time` is an outage. Up to a week may be a holiday."""
        gap_days = (self.times[0] - last_time) / pd.Timedelta(days=1)
        max_normal_gap = max(_DAYS_PER_WEEK, _OUTAGE_LENGTH_RATIO * self.max_gap_days)
        return self.step is not None and bool(gap_days > max_normal_gap)

    def get_covered_fraction(self, period: pd.Index, week_label: str) -> float:
        """Return the covered fraction of the sampling times in `period`, an index of length 1."""
        if self.step is None:
            return 1.0
        key = (period[0], period.freq, week_label)  # The series of a panel share these.
        if key not in self._fraction_cache:
            self._fraction_cache[key] = self._compute_covered_fraction(
                compute_edges(period, week_label)
            )
        return self._fraction_cache[key]

    def _compute_covered_fraction(self, bounds: pd.DatetimeIndex) -> float:
        bounds = bounds.tz_localize(None) if self.times.tz is None else bounds
        start, end = convert_to_zone(bounds, self.times.tz).tz_localize(None)
        first, last = self.times[[0, -1]].tz_localize(None)
        if first <= start and end <= last:
            return 1.0
        offset = to_offset(self.step)
        if is_fixed_duration(offset):
            offset *= max(1, (end - start) // get_min_step(offset) // _MAX_SAMPLE_TIMES)
        step_count = (end - start) // get_min_step(offset) + 1
        anchor = first if first > start else last
        earliest = build_regular_index(anchor, step_count + 1, -offset, None)[-1]
        samples = build_regular_index(earliest, 2 * step_count + 1, offset, None)
        samples = samples[(samples >= start) & (samples < end)]
        if get_min_step(offset).days <= 1:
            samples = samples[
                samples.day_of_week.isin(self.weekdays) & samples.hour.isin(self.hours)
            ]
        return float(((samples >= first) & (samples <= last)).mean()) if len(samples) else 1.0

    def find_active_periods(self, index: pd.Index, week_label: str) -> np.ndarray:
        """Return a mask of the periods of `index` that contain any of `times`."""
        return np.diff(search_sorted_times(self.times, compute_edges(index, week_label))) > 0


def find_outages(is_active: np.ndarray) -> np.ndarray:
    """Return a mask of improbably long runs of empty steps, if most steps are active."""
    is_outage = np.zeros(len(is_active), dtype=bool)
    active_indices = np.flatnonzero(is_active)
    step_count = active_indices[-1] - active_indices[0] + 1 if len(active_indices) else 0
    if len(active_indices) < 2 or 2 * len(active_indices) <= step_count:
        return is_outage
    run_lengths = np.diff(active_indices) - 1
    recurring_length = np.sort(run_lengths)[::-1][_RECURRENCE_COUNT - 1 :].max(initial=1)
    is_long = run_lengths >= _OUTAGE_LENGTH_RATIO * recurring_length
    # Laplace's rule of succession keeps the probability positive when no other step is empty.
    empty_rate = (run_lengths[~is_long].sum() + 1) / (step_count - run_lengths[is_long].sum() + 2)
    log_p_values = np.log(step_count) + run_lengths * np.log(empty_rate)
    for run_index in np.flatnonzero(is_long & (log_p_values < np.log(_OUTAGE_P_VALUE))):
        is_outage[active_indices[run_index] + 1 : active_indices[run_index + 1]] = True
    return is_outage


def serialize_times(times: pd.Index, grid: pd.Index) -> list[Any]:
    """Return step numbers or ISO 8601 strings, in UTC if `grid` has a time zone."""
    if not isinstance(grid, pd.DatetimeIndex):
        return list(times.tolist())
    return list(
        np.datetime_as_string(to_naive_array(convert_to_zone(times, grid.tz)), "auto").tolist()
    )


def deserialize_times(saved: list[Any], grid: pd.Index) -> pd.Index:
    if not isinstance(grid, pd.DatetimeIndex):
        return pd.Index(saved, dtype=int)
    times = pd.DatetimeIndex(np.array(saved, dtype="datetime64")) if saved else grid[:0]
    return convert_to_zone(convert_to_zone(times, UTC), grid.tz) if grid.tz else times
