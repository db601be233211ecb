"""The features of a cycle: the values before it, its regressors and its calendar position.

An origin is the number of steps before a forecast. The cycle at offset 0 starts at the origin.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from selection.base.arrays import FloatArray, IntArray
from selection.features.calendar import MAX_DAILY_STEP_DAYS, count_days_from_new_year, get_step_days
from selection.features.dates import get_steps_per_year
from selection.features.running import fill_forward, standardize_columns
from selection.features.seasonality import fill_gaps
from selection.features.transforms import RootTransform
from selection.features.window import Window
from selection.models.effort import MIN_LONG_SEASON_LENGTH

MAX_CONTEXT_CYCLES = 7  # a week of days
MAX_CONTEXT_FRACTION = 0.25  # of the window
LEVEL_CYCLES = 3
MAX_BINS = 24  # A longer cycle is averaged into this many bins.
MAX_REGRESSORS = 16  # of each kind, known and observed
# asinh compresses spikes beyond this many mean absolute deviations from the median.
LINEAR_RANGE = 3.0
MAX_ASINH = 10.0  # Keeps the inverse finite.
# The New Year feature is 1 this many days from January 1, and falls to 0 over the radius.
NEW_YEAR_CENTER_DAYS, NEW_YEAR_RADIUS_DAYS = -2, 9
# The weight of each feature group in the kernel's distance, tuned on hourly business data.
FEATURE_WEIGHTS = {
    "last_cycle": 1.0,
    "last_value": 0.5,
    "lagged_cycle": 0.5,
    "mean_cycle": 0.5,
    "level": 0.5,
    "phase": 0.35,
    "time_of_year": 0.35,
    "new_year": 1.5,
    "known": 2.0,
    "known_above_mean": 2.0,
    "known_last_cycle": 0.5,
    "known_lagged_cycle": 0.5,
    "known_mean": 1.0,
    "observed_last_cycle": 0.5,
}


@dataclass(frozen=True)
class TargetScaler:
    """The transform asinh((x - median) / linear_range) / deviation, where x is `root` of y."""

    root: RootTransform
    median: float
    linear_range: float  # 0 for a constant series
    deviation: float = 1.0

    @classmethod
    def from_values(cls, y: FloatArray) -> TargetScaler:
        root = RootTransform.from_values(y)
        x = root.transform_values(y)
        median = float(np.median(x))
        scaler = cls(root, median, LINEAR_RANGE * float(np.abs(x - median).mean()))
        return replace(scaler, deviation=float(scaler.transform_values(y).std()) or 1.0)

    def transform_values(self, y: FloatArray) -> FloatArray:
        return (
            np.arcsinh((self.root.transform_values(y) - self.median) / (self.linear_range or 1))
            / self.deviation
        )

    def restore_values(self, values: FloatArray) -> FloatArray:
        clipped = (self.deviation * values).clip(-MAX_ASINH, MAX_ASINH)
        return self.root.restore_values(self.median + self.linear_range * np.sinh(clipped))


@dataclass(frozen=True, eq=False)
class CycleSeries:
    """A standardized window without gaps, from which whole cycles are sliced."""

    window: Window
    season_length: int  # a longer season that cycles repeat in, such as a week; or else the cycle
    scaler: TargetScaler
    y: FloatArray  # (n,), perhaps followed by forecasts
    known: FloatArray  # (n + horizon, k), padded periodically to whole cycles
    observed: FloatArray  # (n, j)

    @classmethod
    def from_window(cls, window: Window) -> CycleSeries:
        m, n = window.season_length, len(window.y)
        nested_seasons = [s for s in window.seasons if s % m == 0 and s <= MAX_CONTEXT_CYCLES * m]
        season_length = max(nested_seasons, default=m)
        y = fill_gaps(window.y, season_length)
        scaler = TargetScaler.from_values(y)
        known = _scale_regressors(window.known, n)
        observed = _scale_regressors(window.observed, n)
        known = np.ascontiguousarray(np.vstack([known, known[-m:][: -window.horizon % m]]))
        observed = np.nan_to_num(fill_forward(observed))
        return cls(window, season_length, scaler, scaler.transform_values(y), known, observed)

    @property
    def cycle_length(self) -> int:
        return self.window.season_length

    @property
    def context_cycles(self) -> int:
        """The number of cycles that are read before an origin, and forecast directly after it."""
        cycle_count = len(self.window.y) // self.cycle_length
        return min(max(int(MAX_CONTEXT_FRACTION * cycle_count), 1), MAX_CONTEXT_CYCLES)

    @property
    def stride(self) -> int:
        """The steps between origins. Short cycles give too few examples at a single phase."""
        return self.cycle_length if self.cycle_length >= MIN_LONG_SEASON_LENGTH else 1

    @property
    def has_overlapping_examples(self) -> bool:
        return self.stride < self.cycle_length

    def get_direct_offsets(self, horizon: int) -> range:
        """Return the offsets of the cycles within `horizon` steps that one origin forecasts."""
        return range(min(math.ceil(horizon / self.cycle_length), self.context_cycles))

    def compute_levels(self, origins: IntArray) -> FloatArray:
        """Return the recent mean (origins, 1), which is subtracted from features and outputs."""
        count = min(LEVEL_CYCLES, self.context_cycles)
        return self.slice_cycles(self.y, origins, -count, count).mean(axis=(1, 2))[:, None]

    def slice_cycles(
        self, values: FloatArray, origins: IntArray, offset: int, count: int = 1
    ) -> FloatArray:
        """Return `count` cycles of `values` from `offset`: (origins, count, cycle_length, ...)."""
        m = self.cycle_length
        steps = origins[:, None] + offset * m + np.arange(count * m)
        return values.take(steps, axis=0).reshape(len(origins), count, m, *values.shape[1:])

    def build_features(self, origins: IntArray, offset: int) -> FloatArray:
        """Return the weighted features (origins, p) of the cycle at `offset` from each origin."""
        levels, count = self.compute_levels(origins), self.context_cycles
        decay = (1 + offset) ** -0.5  # The last cycle says less about later ones.
        context = self.slice_cycles(self.y, origins, -count, count) - levels[:, None]
        phase_count = self.season_length // self.stride
        groups = {
            "last_cycle": decay * _flatten_cycles(context[:, -1]),
            "last_value": decay * context[:, -1, -1:],
            "lagged_cycle": _flatten_cycles(context[:, offset]),
            "mean_cycle": _flatten_cycles(context.mean(axis=1)),
            "level": levels,
            "phase": np.eye(phase_count)[origins % self.season_length // self.stride],
        }
        if steps_per_year := get_steps_per_year(get_step_days(self.window.grid)):
            angles = 2 * np.pi * origins / steps_per_year
            groups["time_of_year"] = np.column_stack([np.sin(angles), np.cos(angles)])
        if 0 < get_step_days(self.window.grid) * self.cycle_length < MAX_DAILY_STEP_DAYS:
            groups["new_year"] = self._compute_new_year_proximity(origins, offset)[:, None]
        if self.known.size:
            future = self.slice_cycles(self.known, origins, offset)[:, 0]
            context = self.slice_cycles(self.known, origins, -count, count)
            groups |= {
                "known": _flatten_cycles(future),
                "known_above_mean": _flatten_cycles(future.clip(0)),
                "known_last_cycle": decay * _flatten_cycles(context[:, -1]),
                "known_lagged_cycle": _flatten_cycles(context[:, offset]),
                "known_mean": _flatten_cycles(context.mean(axis=1).mean(axis=1, keepdims=True)),
            }
        if self.observed.size:
            observed = self.slice_cycles(self.observed, np.minimum(origins, len(self.observed)), -1)
            groups["observed_last_cycle"] = decay * _flatten_cycles(observed[:, 0])
        return np.hstack([FEATURE_WEIGHTS[name] * values for name, values in groups.items()])

    def _compute_new_year_proximity(self, origins: IntArray, offset: int) -> FloatArray:
        """Return how near the cycle at `offset` is to the year-end holidays, from 0 to 1."""
        window, step_days = self.window, get_step_days(self.window.grid)
        middle_steps = window.start + origins + (offset + 0.5) * self.cycle_length
        days = np.floor(window.grid[0].timestamp() / 86_400 + middle_steps * step_days).astype(int)
        distances = np.abs(count_days_from_new_year(days) - NEW_YEAR_CENTER_DAYS)
        return np.maximum(1 - distances / NEW_YEAR_RADIUS_DAYS, 0)


def _scale_regressors(values: FloatArray, history_length: int) -> FloatArray:
    """Return the first MAX_REGRESSORS columns of `values`, standardized on their history.

    A binary column gets a range of 1 instead, so that a rare event does not dominate distances.
    """
    values = standardize_columns(values[:, :MAX_REGRESSORS], history_length)
    history = values[:history_length]
    low, high = history.min(axis=0), history.max(axis=0)
    is_binary = (low < high) & ((history == low) | (history == high)).all(axis=0)
    return values / np.where(is_binary, high - low, 1)


def _flatten_cycles(cycles: FloatArray) -> FloatArray:
    """Return `cycles` (origins, steps, ...) as rows whose norm does not grow with their width."""
    if (step_count := cycles.shape[1]) > MAX_BINS:
        edges = np.arange(MAX_BINS) * step_count // MAX_BINS
        cycles = np.add.reduceat(cycles, edges, axis=1) * (MAX_BINS / step_count)
    rows = cycles.reshape(len(cycles), -1)
    return rows / np.sqrt(rows.shape[1])
