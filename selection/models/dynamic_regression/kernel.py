"""Additive Holt-Winters smoothing with gaps, explicit phases and clipped errors."""

from dataclasses import dataclass

import numpy as np

from selection.base.arrays import FloatArray, IntArray
from selection.numerics.compiling import jit_kernel

SCALE_RATE = 0.05  # The smoothing rate of the mean absolute error, which clipping is relative to.


@dataclass(frozen=True)
class Smoother:
    """Fixed smoothing rates. With the one-step error e, the states are updated as

        level += slope + alpha * e
        slope += beta * alpha * e
        season[phase] += gamma * (1 - alpha) * e

    The first cycle sets the initial states. At a state's k-th observation, its rate is at least
    1 / k. As in Gelper, Fried and Croux (2010), e is clipped, at `max_error_ratio` times the recent
    mean absolute error.
    """

    alpha: float
    beta: float = 0.0
    gamma: float = 0.0
    period: int = 1
    max_error_ratio: float = np.inf

    def forecast(self, values: FloatArray, steps: IntArray, lead: int = 1) -> FloatArray:
        """Return forecasts (..., len(steps)) for each row of `values` (..., n).

        The phase of index t is `steps[t] % period`. Its forecast uses the values up to index
        t - `lead` if t < n, and all values otherwise. It is NaN if those lack a full cycle.
        """
        rows = np.require(np.atleast_2d(values), float, ["C", "W"])
        forecasts = np.full((len(rows), len(steps)), np.nan)
        rates = np.array([self.alpha, self.beta, self.gamma, self.max_error_ratio])
        _smooth_rows(rows, steps % self.period, rates, lead, np.empty((2, self.period)), forecasts)
        return forecasts.reshape(*values.shape[:-1], len(steps))


@jit_kernel
def _smooth_rows(
    rows: FloatArray,
    phases: IntArray,
    rates: FloatArray,
    lead: int,
    workspace: FloatArray,
    forecasts: FloatArray,
) -> None:
    alpha, beta, gamma, max_error_ratio = rates[0], rates[1], rates[2], rates[3]
    n, period = rows.shape[1], workspace.shape[1]
    season, phase_counts = workspace[0], workspace[1]
    for row in range(len(rows)):
        values, start = rows[row], 0
        while start < n and np.isnan(values[start]):
            start += 1
        if start + period > n:
            continue
        level, slope, scale, count, error_count = 0.0, 0.0, 0.0, 0, 0
        for phase in range(period):
            season[phase], phase_counts[phase] = 0.0, 0.0
        for t in range(start, start + period):
            if not np.isnan(values[t]):
                count += 1
                level += (values[t] - level) / count
        for t in range(start, start + period):
            if not np.isnan(values[t]):
                season[phases[t]], phase_counts[phases[t]] = values[t] - level, 1.0
        for t in range(start + period, n):
            if t - 1 + lead < n:
                forecasts[row, t - 1 + lead] = level + lead * slope + season[phases[t - 1 + lead]]
            level += slope
            if np.isnan(values[t]):
                continue
            phase, count, error_count = phases[t], count + 1, error_count + 1
            error = values[t] - level - season[phase]
            if max_error_ratio < np.inf:
                scale += max(SCALE_RATE, 1 / error_count) * (abs(error) - scale)
                error = min(max(error, -max_error_ratio * scale), max_error_ratio * scale)
            change = max(alpha, 1 / count) * error
            level += change
            slope += beta * change
            if period > 1:
                phase_counts[phase] += 1
                season[phase] += max(gamma, 1 / phase_counts[phase]) * (error - change)
        for t in range(n, len(phases)):
            forecasts[row, t] = level + (t - n + 1) * slope + season[phases[t]]
