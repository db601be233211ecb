"""Compare a forecast with the same period of the previous season."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from selection.base.arrays import FloatArray
from selection.data import TimeSeries


@dataclass(frozen=True, eq=False)
class PeriodChange:
    """The sums of a forecast and of the matching earlier period, over steps and series.

    A step that a series lacks in the earlier period is excluded from both sums.
    """

    forecast_sum: float
    previous_sum: float
    times: pd.Index  # Of the earlier period.
    observed_step_count: int  # Steps of `times` at which any series was observed.
    is_complete: bool  # Whether no step of any series was excluded.

    @classmethod
    def from_forecasts(
        cls, total: TimeSeries, summands: Sequence[tuple[TimeSeries, FloatArray]]
    ) -> PeriodChange | None:
        """Return the change of `total`, or None if the earlier period has no observations.

        `summands` holds (series, forecast means) for each series of `total` that has a forecast.
        """
        if not summands:
            return None
        forecasts = np.array([means for _, means in summands])
        horizon = forecasts.shape[1]
        if not (lag := compute_comparison_lag(total, horizon)):
            return None
        previous = np.array([get_last_values(data, lag)[:horizon] for data, _ in summands])
        if not (is_observed := ~np.isnan(previous)).any():
            return None
        times = total.y.index[-lag:][:horizon]
        step_count = int(is_observed.any(axis=0).sum())
        return cls(
            forecasts[is_observed].sum(),
            previous[is_observed].sum(),
            times,
            step_count,
            bool(is_observed.all()),
        )

    @property
    def relative_change(self) -> float:
        return self.forecast_sum / self.previous_sum - 1 if self.previous_sum > 0 else np.nan


def compute_comparison_lag(data: TimeSeries, horizon: int) -> int:
    """Return the lag between a forecast of `horizon` steps and the period to compare it with.

    It is the smallest multiple of a seasonal period that covers `horizon`, for the longest period
    that `data` is long enough for. It is 0 if `data` is shorter than `horizon`.
    """
    for season in (*reversed(data.seasons), 1):
        if season > data.season_length:  # For example 364 days, so that weekdays align.
            season -= season % data.season_length
        if (lag := -(-horizon // season) * season) <= len(data.y):
            return lag
    return 0


def get_last_values(data: TimeSeries, count: int, fill_value: float = np.nan) -> FloatArray:
    """Return the last `count` values of `data`, left-padded with `fill_value`."""
    values = data.y.to_numpy()[-count:]
    return np.append(np.full(count - len(values), fill_value), values)
