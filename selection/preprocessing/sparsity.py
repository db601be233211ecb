"""Classification of sparse (intermittent) demand and of count data."""

import numpy as np

from selection.base.arrays import BoolArray, FloatArray

# Syntetos and Boylan (2005) classify demand as intermittent from 25% zeros. This is higher, to
# exclude shops that close at weekends (29%).
MIN_ZERO_FRACTION = 0.3
# Some systems write a tiny value instead of zero. This is relative to the largest demands.
ZERO_TOLERANCE = 1e-4
MAX_SPARSITY_HISTORY = 750  # Recent observations that are classified.
# Leading zeros are kept up to this multiple of the mean run of zeros. Dropping them all increased
# the errors on the car parts data by 6%.
MAX_LEADING_RUNS = 8
MIN_DEMAND_COUNT = 3  # Demands needed to estimate the mean run of zeros.


def has_demand(y: FloatArray) -> BoolArray:
    """Return the mask of the values of `y` that are positive beyond ZERO_TOLERANCE.

    So that an outlier cannot make all other values negligible, the tolerance is relative to the
    smallest of the MIN_DEMAND_COUNT largest values, and a value of 1 is always a demand.
    """
    largest = np.sort(y[y > 0])[-MIN_DEMAND_COUNT:]
    return (y >= 1) | (y > ZERO_TOLERANCE * largest[:1].sum())


def find_launch_index(observed: FloatArray) -> int:
    """Return the index in `observed`, which has no gaps, from which the product was on sale.

    It precedes the first demand by MAX_LEADING_RUNS times the mean run of zeros between demands. So
    it is the first demand of a steady seller, and 0 if the leading zeros may be due to chance.
    """
    demand_indices = np.flatnonzero(has_demand(observed))
    if len(demand_indices) < MIN_DEMAND_COUNT:
        return 0
    mean_run_length = (len(observed) - demand_indices[0]) / len(demand_indices) - 1
    return max(int(demand_indices[0] - MAX_LEADING_RUNS * mean_run_length), 0)


def get_values_since_launch(y: FloatArray) -> FloatArray:
    """Return the observed values of `y` from its launch."""
    observed = y[~np.isnan(y)]
    return observed[find_launch_index(observed) :]


def estimate_max_demand(y: FloatArray, mean: FloatArray) -> FloatArray:
    """Return a limit on the demand at steps with the forecasts `mean`, from the demands in `y`.

    It is the largest demand plus their range (at least 1 for counts), scaled up where `mean` is
    above the mean demand. It matters only if demands are of nearly constant size, as payments are.
    """
    demands = y[has_demand(y)]
    if len(demands) < 2 * MIN_DEMAND_COUNT:
        return np.full(len(mean), np.inf)
    limit = demands.max() + max(np.ptp(demands), is_count_data(y))
    return limit * np.maximum(mean / demands.mean(), 1)


def is_sparse(y: FloatArray) -> bool:
    """Return whether `y` is non-negative, with at least MIN_ZERO_FRACTION zeros since launch."""
    if not (y < 1).any():  # Every value is a demand.
        return False
    values = get_values_since_launch(y)[-MAX_SPARSITY_HISTORY:]
    return bool(
        len(values) and values.min() >= 0 and (~has_demand(values)).mean() >= MIN_ZERO_FRACTION
    )


def is_erratic(y: FloatArray, m: int) -> bool:
    """Return whether `y` is sparse, and not periodic with period `m` or 7 * `m` (opening hours)."""
    return is_sparse(y) and not any(_is_periodic(y, lag) for lag in (m, 7 * m))


def _is_periodic(y: FloatArray, lag: int) -> bool:
    """Return whether the mean squared difference at `lag` is below half the variance of `y`."""
    changes = y[lag:] - y[:-lag]
    changes = changes[~np.isnan(changes)]
    return bool(len(changes) >= lag and np.mean(changes**2) < np.nanvar(y) / 2)


def is_count_data(y: FloatArray) -> bool:
    """Return whether every observed value of `y` is a non-negative integer."""
    observed = y[~np.isnan(y)]
    return bool((observed >= 0).all() and (observed == observed.round()).all())
