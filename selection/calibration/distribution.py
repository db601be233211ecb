"""Forecast distributions, stored as a point forecast, a mean and a grid of quantiles."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from selection.base.arrays import FloatArray
from selection.calibration.quantile_functions import compute_t_quantiles
from selection.models.prediction import PROBABILITIES

DEFAULT_LEVELS = (80, 95)  # Interval coverage, in percent.
QUANTILE_GRID = np.concatenate([[1e-6, 1e-4], PROBABILITIES, [0.9999, 0.999999]])


@dataclass(frozen=True, eq=False)
class Distribution:
    """The marginal forecast distribution of each step."""

    point: FloatArray  # (steps,): the mean or the median, whichever minimizes the metric
    mean: FloatArray  # (steps,)
    probabilities: FloatArray  # ascending
    quantiles: FloatArray  # (probabilities, steps), in the data's units
    is_count: bool = False  # Quantiles are rounded to integers.

    def get_quantile(self, probability: float) -> FloatArray:
        """Return the quantile (steps,) at `probability`, rounded for count data."""
        values = self._interpolate_quantile(probability)
        return values.round() + 0.0 if self.is_count else values  # Adding 0 turns -0 into 0.

    def estimate_scale(self, degrees_of_freedom: float) -> FloatArray:
        """Return the scale (steps,) of the t distribution with the same 90% interval width."""
        width = self._interpolate_quantile(0.95) - self._interpolate_quantile(0.05)
        return width / (2 * compute_t_quantiles(np.array([0.95]), degrees_of_freedom))

    def get_interval_columns(
        self, levels: Iterable[float] = DEFAULT_LEVELS
    ) -> dict[str, FloatArray]:
        """Return `forecast`, then `lower_80`, `upper_80` and so on for `levels` in percent."""
        columns = {"forecast": self.point.copy()}
        for level in levels:
            lower, upper = map(self._compute_bound, get_interval_probabilities(level))
            columns |= {f"lower_{level:g}": lower, f"upper_{level:g}": upper}
        return columns

    def get_columns(
        self, levels: Iterable[float], quantiles: Iterable[float]
    ) -> dict[str, FloatArray]:
        """Return the interval columns, then `q50` and so on for `quantiles`, then `mean`."""
        quantile_columns = {
            format_quantile_name(probability): self.get_quantile(probability)
            for probability in quantiles
        }
        return {**self.get_interval_columns(levels), **quantile_columns, "mean": self.mean.copy()}

    def _compute_bound(self, probability: float) -> FloatArray:
        """Return the interval bound (steps,) at `probability`.

        A count is rounded outwards where rounding to the nearest integer would cross the point.
        """
        unrounded = self._interpolate_quantile(probability)
        bound = self.get_quantile(probability)
        if not self.is_count:
            return bound
        point = self.point.round(6)
        if probability < 0.5:
            return np.where(unrounded <= self.point, np.minimum(bound, np.floor(point)), bound)
        return np.where(unrounded >= self.point, np.maximum(bound, np.ceil(point)), bound)

    def _interpolate_quantile(self, probability: float) -> FloatArray:
        """Interpolate the stored quantiles linearly in the normal score of `probability`.

        Outside the stored probabilities, return the nearest stored quantile.
        """
        grid = self.probabilities
        probability = min(max(round(probability, 12), grid[0]), grid[-1])
        index = int(np.searchsorted(grid, probability))
        if grid[index] == probability:
            return self.quantiles[index].copy()
        lower_score, score, upper_score = map(
            NormalDist().inv_cdf, (grid[index - 1], probability, grid[index])
        )
        lower, upper = self.quantiles[index - 1], self.quantiles[index]
        return lower + (upper - lower) * (score - lower_score) / (upper_score - lower_score)


@dataclass(frozen=True)
class LeadCopula:
    """The dependence of one series' forecast errors over leads: a t copula."""

    mean_correlation: float  # over all pairs of leads
    adjacent_correlation: float
    degrees_of_freedom: float = math.inf  # The Gaussian copula.


@dataclass(frozen=True, eq=False)
class Forecast:
    """The distribution of each step, and that of their sum over the horizon."""

    steps: Distribution
    total: Distribution  # With one step.
    reconciliation_shift: FloatArray | None = None  # (steps,): what reconciling added to the means
    copula: LeadCopula | None = None  # None for a sum of series, and in formats 2 to 6.


def get_interval_probabilities(level: float) -> tuple[float, float]:
    """Return the probabilities of the bounds of a central interval of `level` percent."""
    return round(0.5 - level / 200, 12), round(0.5 + level / 200, 12)


def format_quantile_name(probability: float) -> str:
    """Return the column name of the quantile at `probability`, such as "q50" or "q97.5"."""
    return f"q{round(100 * probability, 10):.10g}"
