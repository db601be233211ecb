"""Running and column-wise statistics that skip missing values, without warnings."""

import numpy as np

from selection.base.arrays import FloatArray, IntArray


def compute_running_mean(values: FloatArray, length: int) -> FloatArray:
    """Return the mean of the observed values among the last `length` steps, at each step."""
    is_observed = ~np.isnan(values)
    sums, counts = np.cumsum(np.where(is_observed, values, 0)), np.cumsum(is_observed)
    sums[length:] = sums[length:] - sums[:-length]
    counts[length:] = counts[length:] - counts[:-length]
    return sums / np.where(counts, counts, np.nan)


def fill_forward(values: FloatArray) -> FloatArray:
    """Return `values` (n, ...) with each NaN replaced by the last earlier observation, if any."""
    rows = np.where(np.isnan(values).T, 0, np.arange(len(values))).T
    return np.take_along_axis(values, np.maximum.accumulate(rows, axis=0), axis=0)


def compute_group_means(values: FloatArray, groups: IntArray, group_count: int = 0) -> FloatArray:
    """Return the mean of the finite `values` in each of at least `group_count` groups, or NaN."""
    is_finite = np.isfinite(values)
    counts = np.bincount(groups, is_finite, group_count)
    sums = np.bincount(groups, np.where(is_finite, values, 0), group_count)
    return sums / np.where(counts, counts, np.nan)


def compute_column_means(values: FloatArray, weights: FloatArray | None = None) -> FloatArray:
    """Return the weighted mean of each column's observed values, or NaN if it has none."""
    is_observed = ~np.isnan(values)
    if weights is None and len(values) and is_observed.all():
        return np.asarray(values.sum(axis=0) / len(values))
    weights = np.where(is_observed, 1.0 if weights is None else weights, 0)
    totals = weights.sum(axis=0)
    return np.where(is_observed, values * weights, 0).sum(axis=0) / np.where(totals, totals, np.nan)


def compute_column_medians(values: FloatArray) -> FloatArray:
    """Return the median of each column's observed values. It is quicker than `np.nanmedian`."""
    ordered, columns = np.sort(values, axis=0), np.arange(values.shape[1])
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    return (ordered[(counts - 1) // 2, columns] + ordered[counts // 2, columns]) / 2


def winsorize_columns(values: FloatArray) -> FloatArray:
    """Clip each column to its second lowest and second highest value, if it has three or more."""
    ordered, columns = np.sort(values, axis=0), np.arange(values.shape[1])
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    trimmed = (counts > 2).astype(int)
    return values.clip(ordered[trimmed, columns], ordered[counts - 1 - trimmed, columns])


def standardize_columns(values: FloatArray, history_length: int) -> FloatArray:
    """Return the columns of `values` less their mean, over their deviation, in the history."""
    values = np.asfortranarray(values)  # Reductions over the rows are many times faster.
    means = compute_column_means(values[:history_length])
    deviations = np.sqrt(compute_column_means((values[:history_length] - means) ** 2))
    return (values - means) / np.where(deviations > 1e-9 * np.abs(means), deviations, np.inf)
