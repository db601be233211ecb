"""Validation of forecast requests: the horizon, interval levels and quantiles."""

import numbers
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import IO

import pandas as pd

from search_spaces.settings import make_integer_validator
from selection.base.arrays import FloatArray
from selection.base.errors import InputError
from selection.calibration.correlation import get_lead_copula
from selection.calibration.distribution import (
    DEFAULT_LEVELS,
    Distribution,
    Forecast,
    get_interval_probabilities,
)
from selection.calibration.paths import simulate_series_paths
from selection.data import Panel, TimeSeries
from selection.evaluation.rolling_origin import MAX_HORIZON

type Levels = float | Iterable[float] | None
type Table = pd.DataFrame | str | os.PathLike[str] | IO[str] | IO[bytes]
type Future = Table | None

# Default horizons by season length, in steps. Any other season gets one cycle.
DEFAULT_HORIZONS = {1: 10, 4: 8, 7: 14, 52: 13, 365: 30}
MAX_DEFAULT_HORIZON = 168  # One week of hourly steps.
MAX_PATH_VALUE_COUNT = 100_000_000  # 800 MB.


def validate_horizon(horizon: object) -> int:
    """Return `horizon` as an integer from 1 to `MAX_HORIZON`, or raise `InputError`."""
    return make_integer_validator(1, MAX_HORIZON)("horizon", horizon)


def validate_path_count(path_count: object, horizon: int, series_count: int = 1) -> int:
    """Return `path_count` as a positive integer, or raise `InputError` if the table is too big."""
    count = make_integer_validator(1, 1_000_000)("path_count", path_count)
    if count * horizon * series_count > MAX_PATH_VALUE_COUNT:
        raise InputError(
            f"path_count × horizon × series = {count:,} × {horizon:,} × {series_count:,}, above "
            f"the limit of {MAX_PATH_VALUE_COUNT:,}. Reduce path_count or horizon, or sum a "
            "panel's series with by=."
        )
    return count


def build_path_frame(forecast: Forecast, data: TimeSeries, path_count: int) -> pd.DataFrame:
    """Return a column for each path of `forecast`, indexed by the times that follow `data`."""
    path_count = validate_path_count(path_count, len(forecast.steps.point))
    paths = simulate_series_paths(forecast.steps, get_lead_copula(forecast), path_count)
    return pd.DataFrame(paths, data.build_future_index(len(paths)))


def get_default_horizon(data: TimeSeries | Panel) -> int:
    """Return the number of future steps of the known regressors, if `data` has any.

    Otherwise return the default for its season length, limited to half its length. A panel uses its
    longest series.
    """
    if isinstance(data, Panel):
        data = max(data.series.values(), key=lambda series: len(series.y))
    season_length = data.season_length
    step_count = DEFAULT_HORIZONS.get(season_length, min(season_length, MAX_DEFAULT_HORIZON))
    return len(data.known) - len(data.y) or max(min(step_count, len(data.y) // 2), 1)


@dataclass(frozen=True)
class ForecastColumns:
    """The interval levels (percentages) and quantiles (probabilities) of a forecast table."""

    levels: tuple[float, ...] = DEFAULT_LEVELS
    quantiles: tuple[float, ...] = ()

    @classmethod
    def from_request(cls, level: Levels, quantiles: Levels) -> ForecastColumns:
        """Return the validated, sorted and distinct `level` and `quantiles`."""
        return cls(
            _validate_open_range(
                level, 1, 100, "A level is a percentage between 1 and 100, such as 95"
            ),
            _validate_open_range(quantiles, 0, 1, "A quantile lies between 0 and 1, such as 0.95"),
        )

    @property
    def probabilities(self) -> list[float]:
        return [
            *(end for level in self.levels for end in get_interval_probabilities(level)),
            *self.quantiles,
        ]

    def compute_columns(self, distribution: Distribution) -> dict[str, FloatArray]:
        return distribution.get_columns(self.levels, self.quantiles)

    def build_step_frame(self, forecast: Forecast, data: TimeSeries) -> pd.DataFrame:
        """Return a row for each step of `forecast`, indexed by the times that follow `data`."""
        return pd.DataFrame(
            self.compute_columns(forecast.steps), data.build_future_index(len(forecast.steps.point))
        )

    def build_total_series(self, forecast: Forecast) -> pd.Series:
        """Return the columns' values for the sum of `forecast` over its horizon."""
        return pd.Series(
            {name: values[0] for name, values in self.compute_columns(forecast.total).items()},
            name="total",
        )


def _validate_open_range(
    requested: Levels, low: float, high: float, rule: str
) -> tuple[float, ...]:
    """Return `requested` sorted and distinct. Each value must lie in (`low`, `high`)."""
    values = (
        ()
        if requested is None
        else tuple(requested)
        if isinstance(requested, Iterable)
        else (requested,)
    )
    for value in values:
        if not isinstance(value, numbers.Real) or not low < float(value) < high:
            raise InputError(f"{rule}; got {value!r}.")
    return tuple(sorted(set(map(float, values))))
