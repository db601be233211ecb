"""The backtest errors of one row, and the estimators that calibration applies to them."""

from dataclasses import dataclass

import numpy as np

from selection.base.arrays import FloatArray
from selection.features.transforms import IDENTITY, Transform

# The constants are tuned on M3 and Tourism, for the lowest interval score at the nominal coverage.
PRIOR_ORIGIN_COUNT = 8  # The weight of a model-based estimate, in backtest origins.
BASE_DEGREES_OF_FREEDOM = 4  # Of Student's t. Each backtest origin adds one.
# The largest error, as a multiple of the 90th percentile of the absolute errors.
MAX_ERROR_RATIO = 4.0


@dataclass(frozen=True, eq=False)
class BacktestErrors:
    """The backtest forecasts of one leaderboard row, and the actual values."""

    forecasts: FloatArray  # (folds, horizon)
    actuals: FloatArray  # (folds, horizon), NaN in gaps
    gap: int  # The number of steps between an origin and its test window.
    origin_count: float  # The effective number: overlapping test windows count fractionally.
    is_mean_optimal: bool  # The ranking metric is minimized by the mean, not by the median.

    @property
    def degrees_of_freedom(self) -> float:
        return BASE_DEGREES_OF_FREEDOM + self.origin_count

    def compute_errors(self, transform: Transform) -> FloatArray:
        """Return forecast minus actual (folds, horizon) on the scale of `transform`.

        It is NaN in gaps and, unless `transform` is the identity, where a value is not positive.
        """
        stacked = np.array([self.forecasts, self.actuals])
        forecasts, actuals = transform.apply(
            stacked if transform == IDENTITY else np.where(stacked > 0, stacked, np.nan)
        )
        return forecasts - actuals


def shrink_to_prior(empirical: float, prior: float, origin_count: float) -> float:
    """Return the weighted mean of a backtest estimate and a model-based one.

        (k * empirical + k0 * prior) / (k + k0)

    k is `origin_count`, the effective number of backtest origins, and k0 is PRIOR_ORIGIN_COUNT.
    """
    weighted_sum = origin_count * empirical + PRIOR_ORIGIN_COUNT * prior
    return weighted_sum / (origin_count + PRIOR_ORIGIN_COUNT)


def winsorize_squared_errors(squared_errors: FloatArray) -> FloatArray:
    """Clip `squared_errors` at MAX_ERROR_RATIO**2 times their 90th percentile, unless that is 0.

    This keeps a single outlier from widening every later interval.
    """
    limit = MAX_ERROR_RATIO**2 * np.quantile(squared_errors, 0.9, method="lower")
    return np.minimum(squared_errors, limit or np.inf)
