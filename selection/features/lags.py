"""Named features of (origin, lead) pairs of one series, for models that learn across series.

An origin is the index of the last observed step. No feature reads a target value or an observed
regressor after its origin. Values are relative to a naive forecast, the center, and are divided by
the series' recent mean absolute change, the scale, so that series of any size can share a model.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np

from selection.base.arrays import BoolArray, FloatArray, IntArray
from selection.features.calendar import get_step_days
from selection.features.dates import (
    build_calendar_features,
    build_holiday_features,
    get_clock_shifts,
    get_steps_per_year,
)
from selection.features.panel_season import PanelSeason, get_integer_times
from selection.features.running import (
    compute_column_means,
    compute_column_medians,
    compute_running_mean,
    fill_forward,
    standardize_columns,
    winsorize_columns,
)
from selection.features.static import StaticEncoder
from selection.features.window import Window

type Features = dict[str, FloatArray]

CYCLE_COUNT = 8  # earlier cycles whose value at the target's phase is read
CENTER_DECAY = 0.7  # the weight of a cycle in the center, relative to the next cycle
# A change counts in the scale as at most this multiple of the earlier mean.
MAX_CHANGE_RATIO = 10.0
YEAR_COUNT = 2
MAX_LAGGED_REGRESSORS = 8  # Further regressors give only their value at the target.
REGRESSOR_LAGS = (1, 2, 3)
YEARLY_CALENDAR_NAMES = {"day_of_year", "days_from_new_year", "days_from_easter"}
KERNEL_WIDTH = 0.4  # in standard deviations of a regressor
# Features are rounded to this many decimals, so that a change of units changes no split.
DECIMALS = 5
# Every schema has these. Its other features depend on the seasons, dates and regressors.
FIXED_FEATURE_NAMES = (
    *("y[origin-0]", "y[origin-1]", "y[origin-2]", "recent_change", "overall_change"),
    *("short_trend", "long_trend", "lead", "center", "zero_fraction"),
)


@dataclass(frozen=True, eq=False)
class FeatureSchema:
    """What the features of all series of one model share."""

    periods: tuple[int, ...]  # the seasons that are shorter than a year, or (1,)
    steps_per_year: int  # 0 if the series have no dates
    known_names: tuple[str, ...]  # of known regressors and holidays
    observed_names: tuple[str, ...]
    panel_season: PanelSeason
    static: StaticEncoder

    @classmethod
    def from_windows(cls, windows: Sequence[Window]) -> FeatureSchema:
        """Return the schema for training `windows` of one frequency."""
        longest = max(windows, key=lambda window: len(window.y))
        steps_per_year = get_steps_per_year(get_step_days(longest.grid))
        periods = [m for m in longest.seasons if not steps_per_year or m < steps_per_year]
        known = Counter(
            name for w in windows for name in (*build_holiday_features(w), *w.known_names)
        )
        observed = Counter(name for window in windows for name in window.observed_names)
        return cls(
            tuple(periods) or (1,),
            steps_per_year,
            tuple(name for name, _ in known.most_common()),
            tuple(name for name, _ in observed.most_common(MAX_LAGGED_REGRESSORS)),
            PanelSeason.from_windows(windows, steps_per_year),
            StaticEncoder.from_windows(windows),
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> FeatureSchema:
        """Return the schema that `to_arrays` saved. Other keys of `arrays` are ignored."""
        saved = json.loads(arrays["schema"].tobytes())
        return cls(
            tuple(saved["periods"]),
            saved["steps_per_year"],
            tuple(saved["known_names"]),
            tuple(saved["observed_names"]),
            PanelSeason(arrays["panel_times"], arrays["panel_indices"]),
            StaticEncoder(saved["static_moments"], saved["static_categories"]),
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the arrays that `from_arrays` takes, to be saved with a model's weights."""
        saved = {
            "periods": [int(period) for period in self.periods],
            "steps_per_year": self.steps_per_year,
            "known_names": self.known_names,
            "observed_names": self.observed_names,
            "static_moments": self.static.moments,
            "static_categories": self.static.categories,
        }
        return {
            "schema": np.frombuffer(json.dumps(saved).encode(), np.uint8),
            "panel_times": self.panel_season.times,
            "panel_indices": self.panel_season.indices,
        }


@dataclass(frozen=True, eq=False)
class Examples:
    """One row for each (origin, lead) pair. A forecast is `centers + scales * output`."""

    names: tuple[str, ...]
    features: FloatArray  # (rows, len(names)), NaN where unknown
    centers: FloatArray
    scales: FloatArray
    targets: FloatArray  # (actual - center) / scale; NaN if unobserved or if the scale is 0
    leads: IntArray
    times: IntArray  # of the targets, as integers that are comparable across a panel
    # The scale over its mean in the series. Weighted errors of the targets sum like unscaled ones.
    weights: FloatArray

    @classmethod
    def concatenate(cls, parts: Sequence[Examples]) -> Examples:
        """Return the rows of all `parts`, which must have the same `names`."""
        return cls(
            parts[0].names, *map(np.concatenate, zip(*(p._arrays for p in parts), strict=True))
        )

    def select_rows(self, rows: BoolArray | IntArray | slice) -> Examples:
        """Return the examples at `rows`."""
        return Examples(self.names, *(array[rows] for array in self._arrays))

    @property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        return tuple(getattr(self, field.name) for field in fields(self)[1:])


def build_examples(
    schema: FeatureSchema, window: Window, origins: IntArray, leads: IntArray
) -> Examples:
    """Return the examples of `window` for `origins` and `leads`, both of shape (rows,)."""
    builder = _Builder(schema, window, origins, leads)
    levels, changes, others = builder.levels, builder.changes, builder.others
    builder.add_running_means()
    for period in schema.periods:
        builder.add_seasonal_lags(period)
    builder.add_regressors()
    if schema.steps_per_year:
        builder.add_yearly_lags()
    centers, scales = builder.centers, builder.scales
    divisors = np.where(scales > 0, scales, np.nan)
    columns = {name: (values - centers) / divisors for name, values in levels.items()}
    columns |= {name: values / divisors for name, values in changes.items()}
    columns |= {"lead": leads, "center": np.arcsinh(centers / divisors), **others}
    if get_step_days(window.grid):
        calendar = build_calendar_features(window)
        columns |= {name: values[builder.steps] for name, values in calendar.items()}
        # Otherwise a peak of a panel's first year would count twice: by date, and in the center.
        for name in columns.keys() & YEARLY_CALENDAR_NAMES:
            columns[name] = np.where(builder.lacks_panel_season, np.nan, columns[name])
    else:
        columns |= {f"phase_{m}": (window.start + builder.steps) % m for m in schema.periods}
    for name, value in schema.static.encode_columns(window).items():
        columns[name] = np.full(len(leads), value)
    targets = (_gather_steps(window.y, origins + leads) - centers) / divisors
    features = np.column_stack(list(columns.values())).round(DECIMALS)
    times = get_integer_times(window)[origins + leads]
    weights = (scales * np.count_nonzero(scales) / (scales.sum() or 1)).round(DECIMALS)
    return Examples(
        tuple(columns), features, centers, scales, targets.round(DECIMALS), leads, times, weights
    )


def build_forecast_examples(schema: FeatureSchema, window: Window) -> Examples:
    """Return one example for each step of the horizon of `window`, from its last step."""
    leads = np.arange(1, window.horizon + 1)
    return build_examples(schema, window, np.full_like(leads, len(window.y) - 1), leads)


class _Builder:
    """Collects `levels` and `changes`, which are in the target's units, and unitless `others`."""

    def __init__(
        self, schema: FeatureSchema, window: Window, origins: IntArray, leads: IntArray
    ) -> None:
        self.schema, self.window, self.origins, self.leads = schema, window, origins, leads
        self.y, self.steps, period = window.y, origins + leads, schema.periods[0]
        self.levels: Features = {}
        self.changes: Features = {}
        self.others: Features = {}
        self.lacks_panel_season = np.zeros(len(leads), bool)
        self.spans = (max(period, 3), max(4 * period, 8), max(13 * period, 26))
        self.phase_steps = {m: self.find_phase_steps(m) for m in schema.periods}
        self.centers = self.compute_center(self.y)
        self.centers = np.where(np.isnan(self.centers), fill_forward(self.y)[origins], self.centers)
        differences = _compute_absolute_changes(self.y, period)
        overall = compute_running_mean(differences, len(self.y))
        recent = compute_running_mean(differences, max(CYCLE_COUNT * period, 13))
        scales = (overall + np.where(np.isnan(recent), overall, recent))[origins] / 2
        if period > 1 and np.isnan(scales).any():  # in the first cycle
            step_changes = compute_running_mean(_compute_absolute_changes(self.y, 1), len(self.y))
            scales = np.where(np.isnan(scales), step_changes[origins], scales)
        self.scales = np.nan_to_num(scales)
        self.changes["recent_change"] = compute_running_mean(differences, self.spans[0])[origins]
        self.changes["overall_change"] = overall[origins]
        columns = dict(zip(window.known_names, window.known.T, strict=True))
        columns |= build_holiday_features(window)
        self.known = _standardize_columns(columns, schema.known_names, window, window.horizon)

    def find_phase_steps(self, period: int) -> IntArray:
        """Return (CYCLE_COUNT, rows): the last steps up to each origin at its target's phase."""
        steps = self.steps - period * (-(-self.leads // period) + np.arange(CYCLE_COUNT)[:, None])
        if period > 1 and (shifts := get_clock_shifts(self.window)).any():
            steps += shifts[self.steps] - shifts.take(steps, mode="clip")
        return np.minimum(steps, self.origins)

    def compute_center(self, values: FloatArray, offset: int | IntArray = 0) -> FloatArray:
        """Return the naive forecast from `values`, with every step moved by `offset`.

        For each period it is a winsorized, exponentially weighted mean at the target's phase.
        """
        weights = np.power(CENTER_DECAY, np.arange(CYCLE_COUNT), dtype=np.float64)[:, None]
        means = [
            compute_column_means(winsorize_columns(_gather_steps(values, steps + offset)), weights)
            for steps in self.phase_steps.values()
        ]
        return means[0] if len(means) == 1 else compute_column_means(np.array(means))

    def add_running_means(self) -> None:
        """Add the last values, their running means, and the recent fraction of zeros."""
        for lag in range(3):
            self.levels[f"y[origin-{lag}]"] = _gather_steps(self.y, self.origins - lag)
        means = [compute_running_mean(self.y, span)[self.origins] for span in self.spans]
        self.levels |= {f"mean_{span}": mean for span, mean in zip(self.spans, means, strict=True)}
        self.changes["short_trend"] = means[0] - means[1]
        self.changes["long_trend"] = means[1] - means[2]
        is_zero = np.where(np.isnan(self.y), np.nan, self.y == 0)
        self.others["zero_fraction"] = compute_running_mean(is_zero, self.spans[1])[self.origins]

    def add_seasonal_lags(self, period: int) -> None:
        """Add the values at the target's phase, and those with the most similar regressors."""
        steps = self.phase_steps[period]
        values = _gather_steps(self.y, steps)
        if period > 1:
            self.levels[f"cycle_{period}_lag_1"], self.levels[f"cycle_{period}_lag_2"] = values[:2]
            self.levels[f"cycle_{period}_median"] = compute_column_medians(values[:4])
            self.levels[f"cycle_{period}_mean"] = compute_column_means(values)
            earlier = _gather_steps(self.y, self.origins - period * np.arange(1, 4)[:, None])
            earlier_medians = compute_column_medians(earlier)
            self.changes[f"cycle_{period}_anomaly"] = self.y[self.origins] - earlier_medians
        for name, column in list(self.known.items())[:MAX_LAGGED_REGRESSORS]:
            differences = column[self.steps] - _gather_steps(column, steps)
            weights = np.exp(-np.minimum((differences / KERNEL_WIDTH) ** 2, 30))
            self.levels[f"cycle_{period}_mean_at_similar_{name}"] = compute_column_means(
                values, np.nan_to_num(weights)
            )
            self.others[f"{name}_change_{period}"] = differences[0]
            self.others[f"{name}_mean_change_{period}"] = compute_column_means(differences[:3])

    def add_regressors(self) -> None:
        """Add the known regressors around the target, and the observed ones up to the origin."""
        for index, (name, column) in enumerate(self.known.items()):
            self.others[f"{name}[t]"] = column[self.steps]
            for lag in REGRESSOR_LAGS if index < MAX_LAGGED_REGRESSORS else ():
                self.others[f"{name}[t{-lag:+d}]"] = column.take(self.steps - lag, mode="clip")
        columns = dict(zip(self.window.observed_names, self.window.observed.T, strict=True))
        standardized = _standardize_columns(columns, self.schema.observed_names, self.window, 0)
        for name, column in standardized.items():
            column = fill_forward(column)
            for lag in range(3):
                self.others[f"{name}[origin-{lag}]"] = _gather_steps(column, self.origins - lag)
            anomalies = column - compute_running_mean(column, self.spans[1])
            self.others[f"{name}_anomaly"] = anomalies[self.origins]

    def add_yearly_lags(self) -> None:
        """Add how far the target's value lay from the center in earlier years."""
        year = self.schema.steps_per_year
        first_lags = year * -(-self.leads // year)
        deviations = []
        for index in range(YEAR_COUNT):
            lags = first_lags + index * year
            deviations.append(
                _gather_steps(self.y, self.steps - lags) - self.compute_center(self.y, -lags)
            )
            self.changes[f"year_{index + 1}_deviation"] = deviations[-1]
        self.changes["year_deviation"] = compute_column_means(np.array(deviations))
        if len(self.schema.panel_season.times):
            self.add_panel_season(first_lags)

    def add_panel_season(self, lags: IntArray) -> None:
        """Move the centers as the panel moved `lags` steps earlier, as far as the series did too.

        Trees cannot learn to repeat a peak that their examples hold only once.
        """
        lead_in = self.schema.steps_per_year + CYCLE_COUNT * self.schema.periods[-1]
        indices = self.schema.panel_season.align_indices(self.window, lead_in)
        base = self.compute_center(indices, lead_in - lags)
        positive_base = np.where(base > 0, base, np.nan)
        ratios = _gather_steps(indices, lead_in + self.steps - lags) / positive_base
        self.changes["panel_year_deviation"] = panel = self.centers * (ratios - 1)
        series = self.changes["year_deviation"]
        clipped = np.clip(series, np.minimum(panel, 0), np.maximum(panel, 0))
        shifts = np.nan_to_num(np.where(np.isnan(series), panel, clipped))
        self.centers = self.centers + shifts
        self.changes["year_deviation"] = series - shifts
        self.lacks_panel_season = np.isnan(panel)


def _compute_absolute_changes(y: FloatArray, period: int) -> FloatArray:
    """Return |y[t] - y[t - period]|, capped so that one outlier cannot inflate the scale."""
    earlier_steps = np.arange(len(y)) - period
    changes = np.abs(y - _gather_steps(y, earlier_steps))
    # An outlier makes two changes, `period` apart. The cap of each must precede both.
    running_mean = compute_running_mean(changes, len(y))
    caps = MAX_CHANGE_RATIO * _gather_steps(running_mean, earlier_steps - 1)
    return np.where((caps > 0) & (changes > caps), caps, changes)


def _standardize_columns(
    columns: Features, names: Sequence[str], window: Window, horizon: int
) -> Features:
    """Return the standardized `columns` in the order of `names`, with zeros for an absent one."""
    n = len(window.y)
    blank = np.zeros(n + horizon)
    values = np.array([columns.get(name, blank) for name in names]).reshape(len(names), n + horizon)
    return dict(zip(names, standardize_columns(values.T, n).T, strict=True))


def _gather_steps(values: FloatArray, indices: IntArray) -> FloatArray:
    """Return `values[indices]`, with NaN for an index that is out of range."""
    is_inside = (indices >= 0) & (indices < len(values))
    return np.where(is_inside, values.take(indices, mode="clip"), np.nan)
