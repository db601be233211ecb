"""The forecast of a series without its effects, from exponential smoothers and earlier years."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from selection.base.arrays import FloatArray, IntArray
from selection.features.running import compute_column_medians
from selection.models.dynamic_regression.kernel import Smoother

# The three values of 1 / alpha. Each is the longer of these steps and these shortest cycles.
LEVEL_STEPS, LEVEL_CYCLES = np.array([2.5, 8, 30]), np.array([0, 1, 5])
SLOW_GAMMA, FAST_GAMMA, BETA = 0.07, 0.5, 0.1
MAX_ERROR_RATIO = 1.7
WEIGHT_POWER = 4  # A forecast with 19% more error gets half the weight.
YEAR_DAYS = 365.25
MAX_YEARS = 3
GROWTH_MEMORY_DAYS = 28  # Of the difference from an earlier year.
EPSILON = 1e-9


@dataclass(frozen=True, eq=False)
class Baseline:
    """A weighted mean of smoothers, itself averaged with a forecast from earlier years.

    In both means, a forecast's weight is proportional to its recent mean absolute error at `lead`,
    raised to the power -WEIGHT_POWER. The errors are smoothed with the smallest alpha.
    """

    values: FloatArray  # (n,)
    steps: IntArray  # (n + horizon,), as in `Smoother.forecast`
    periods: Sequence[int]  # ascending
    step_days: float
    lead: int

    @cached_property
    def smoothers(self) -> list[Smoother]:
        """Smoothers for each alpha and period, and lastly one with a trend.

        A slow season has clipped errors. A fast one has not, so that it follows a changed pattern.
        """
        memories = np.maximum(LEVEL_STEPS, LEVEL_CYCLES * min(self.periods, default=1))
        seasons = [(0.0, 1, MAX_ERROR_RATIO)]
        for period in self.periods:
            seasons += [(SLOW_GAMMA, period, MAX_ERROR_RATIO), (FAST_GAMMA, period, np.inf)]
        smoothers = [
            Smoother(1 / memory, 0.0, *season) for season in seasons for memory in memories.tolist()
        ]
        return [*smoothers, Smoother(smoothers[0].alpha, BETA, *seasons[-1][:2])]

    @cached_property
    def weights(self) -> FloatArray:
        """The weight of each of `smoothers`."""
        return self._compute_weights(self._smoother_forecasts)

    @cached_property
    def yearly_weight(self) -> float:
        """The weight of the forecast from earlier years."""
        if np.isnan(self._member_forecasts[1, : len(self.values)] - self.values).all():
            return 0.0
        return float(self._compute_weights(self._member_forecasts)[1])

    def forecast(self, lead: int) -> FloatArray:
        """Return forecasts (n + horizon,). Those of past steps are made `lead` steps earlier."""
        smoothed, yearly = (
            self._member_forecasts
            if lead == self.lead
            else self._forecast_members(self._run_smoothers(lead), lead)
        )
        return smoothed + self.yearly_weight * np.nan_to_num(yearly - smoothed)

    @cached_property
    def _smoother_forecasts(self) -> FloatArray:
        return self._run_smoothers(self.lead)

    @cached_property
    def _member_forecasts(self) -> FloatArray:
        return self._forecast_members(self._smoother_forecasts, self.lead)

    def _run_smoothers(self, lead: int) -> FloatArray:
        return np.array(
            [smoother.forecast(self.values, self.steps, lead) for smoother in self.smoothers]
        )

    def _forecast_members(self, smoother_forecasts: FloatArray, lead: int) -> FloatArray:
        smoothed = self.weights @ smoother_forecasts
        return np.array([smoothed, self._forecast_from_earlier_years(smoothed, lead)])

    def _forecast_from_earlier_years(self, smoothed: FloatArray, lead: int) -> FloatArray:
        """Return the median over earlier years of path + growth, or NaN where there is none.

        A year's path is its value on the same weekday. For daily data that is a median of three
        weeks, which excludes holidays. Its growth is the smoothed difference of `values` from it.
        """
        values, n = self.values, len(self.values)
        years = np.arange(1, min(int(n * self.step_days / YEAR_DAYS), MAX_YEARS) + 1)
        if not 1 <= self.step_days <= 7 or not len(years):
            return np.full(len(self.steps), np.nan)
        pattern, week = values, round(7 / self.step_days)
        if week > 1:
            padded = np.pad(values, week, constant_values=np.nan)
            pattern = compute_column_medians(np.array([padded[:n], values, padded[-n:]]))
        lags = week * np.rint(years * YEAR_DAYS / (week * self.step_days)).astype(np.int64)
        sources = np.arange(len(self.steps)) - lags[:, None]
        paths = np.where((sources >= 0) & (sources < n), pattern[sources.clip(0, n - 1)], np.nan)
        smoother = Smoother(self.step_days / GROWTH_MEMORY_DAYS, max_error_ratio=MAX_ERROR_RATIO)
        growth = smoother.forecast(values - paths[:, :n], self.steps, lead)
        changes = paths + growth - smoothed
        # Up to the size of the growth, a change may be the level shift that caused the growth.
        changes -= changes.clip(np.minimum(growth, 0), np.maximum(growth, 0))
        return smoothed + compute_column_medians(changes)

    def _compute_weights(self, forecasts: FloatArray) -> FloatArray:
        """Return the weights of the rows of `forecasts`, from the steps that they all forecast."""
        errors = np.abs(forecasts[:, : len(self.values)] - self.values)
        is_common = ~np.isnan(errors).any(axis=0)
        rate = min(smoother.alpha for smoother in self.smoothers)
        decay = (1 - rate) ** np.arange(np.count_nonzero(is_common))[::-1]
        losses = errors[:, is_common] @ decay + EPSILON
        weights = (losses.min() / losses) ** WEIGHT_POWER
        return weights / weights.sum()
