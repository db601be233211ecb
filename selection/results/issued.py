"""Issued forecasts, and their comparison with the actual values."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from selection.base.arrays import BoolArray, FloatArray, IntArray
from selection.calibration.distribution import DEFAULT_LEVELS
from selection.data.series import slice_time_grid

# The rows of `IssuedForecast.values`.
FORECAST_COLUMNS = (
    "forecast",
    *(f"{side}_{level}" for level in DEFAULT_LEVELS for side in ("lower", "upper")),
)


def align_time_zone(time: Hashable, index: pd.Index) -> Hashable:
    """Drop the zone of `time` if `index` has none, as after a clock change that skips midnight."""
    if isinstance(time, pd.Timestamp) and time.tz and index.tz is None:
        return time.tz_localize(None)
    return time


def has_elapsed_steps(issued: Sequence[IssuedForecast], index: pd.Index) -> bool:
    """Return whether the times `index` extend past the origin of the first of `issued`."""
    return bool(issued) and issued[0].origin != index[-1]


@dataclass(frozen=True, eq=False)
class IssuedForecast:
    """An immutable record of a point forecast and its default intervals."""

    model: str
    origin: Hashable  # the time of the last training value
    values: FloatArray  # (FORECAST_COLUMNS, steps)
    is_inherited: bool = False  # carried over from a run that this one replaced

    def align_origin(self, index: pd.Index) -> IssuedForecast:
        """Return a copy whose origin is comparable with the times of `index`."""
        return replace(self, origin=align_time_zone(self.origin, index))

    def is_duplicate_of(self, other: IssuedForecast) -> bool:
        has_same_source = (self.model, self.origin) == (other.model, other.origin)
        return has_same_source and np.array_equal(self.values, other.values, equal_nan=True)


@dataclass(frozen=True, eq=False)
class IssuedSteps:
    """Every step of a series' issued forecasts, oldest forecast first."""

    forecast_indices: IntArray  # the index of each step's forecast
    origins: IntArray  # as indices of the series
    leads: IntArray
    values: FloatArray  # (FORECAST_COLUMNS, steps)
    is_replaced: BoolArray  # a later forecast from the same origin also covers it

    @classmethod
    def from_forecasts(cls, issued: Sequence[IssuedForecast], index: pd.Index) -> IssuedSteps:
        """Concatenate the steps of `issued`, the forecasts of a series with the times `index`."""
        step_counts = np.array([forecast.values.shape[1] for forecast in issued], dtype=np.int64)
        origins = np.array([index.get_loc(forecast.origin) for forecast in issued], dtype=np.int64)
        forecast_indices = np.arange(len(issued)).repeat(step_counts)
        leads = (
            np.arange(step_counts.sum())
            - (step_counts.cumsum() - step_counts)[forecast_indices]
            + 1
        )
        max_later_lead = np.array(
            [
                step_counts[i + 1 :][origins[i + 1 :] == origin].max(initial=0)
                for i, origin in enumerate(origins)
            ],
            dtype=np.int64,
        )
        values = np.hstack(
            [np.empty((len(FORECAST_COLUMNS), 0)), *(forecast.values for forecast in issued)]
        )
        return cls(
            forecast_indices,
            origins[forecast_indices],
            leads,
            values,
            leads <= max_later_lead[forecast_indices],
        )

    def match_actuals(self, y: FloatArray) -> tuple[IssuedSteps, FloatArray]:
        """Return the steps that are not replaced and have a value in `y`, and those values."""
        actual = np.append(y, np.nan)[np.minimum(self.origins + self.leads, len(y))]
        is_scored = ~np.isnan(actual) & ~self.is_replaced
        parts = (
            self.forecast_indices[is_scored],
            self.origins[is_scored],
            self.leads[is_scored],
            self.values[:, is_scored],
        )
        return IssuedSteps(*parts, self.is_replaced[is_scored]), actual[is_scored]

    def build_time_columns(self, index: pd.Index) -> dict[str, pd.Index | IntArray]:
        """Return the columns `origin`, `time` and `lead`, on the time grid of `index`."""
        target_indices = self.origins + self.leads
        times = slice_time_grid(index, 0, int(target_indices.max(initial=0)) + 1)
        return {"origin": times[self.origins], "time": times[target_indices], "lead": self.leads}


def build_issued_table(issued: Sequence[IssuedForecast], index: pd.Index) -> pd.DataFrame:
    """Return a row for each step of each forecast in `issued`, including replaced steps."""
    steps = IssuedSteps.from_forecasts(issued, index)
    models = np.array([forecast.model for forecast in issued], object)
    return pd.DataFrame(
        {
            "model": models[steps.forecast_indices],
            **steps.build_time_columns(index),
            **dict(zip(FORECAST_COLUMNS, steps.values, strict=True)),
            "replaced": steps.is_replaced,
        }
    )


def build_track_record(issued: Sequence[IssuedForecast], y: pd.Series) -> pd.DataFrame:
    """Return a row for each step with a value in `y`, from the last forecast of each origin."""
    steps, actual = IssuedSteps.from_forecasts(issued, y.index).match_actuals(y.to_numpy())
    columns = dict(zip(FORECAST_COLUMNS, steps.values, strict=True))
    coverage_columns = {
        f"inside_{level}": (columns[f"lower_{level}"] <= actual)
        & (actual <= columns[f"upper_{level}"])
        for level in DEFAULT_LEVELS
    }
    error = columns["forecast"] - actual
    return pd.DataFrame(
        {
            **steps.build_time_columns(y.index),
            "actual": actual,
            **columns,
            "error": error,
            **coverage_columns,
        }
    )
