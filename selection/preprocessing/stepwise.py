"""Stepwise weighted least squares, and the linear filter that removes level and season for it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from selection.base.arrays import FloatArray, IntArray
from selection.base.side_effects import import_without_side_effects

# A column cannot enter if its tolerance, 1 - R² on the selected columns, is under this.
MIN_TOLERANCE = 0.02
MIN_FILTERED_VARIANCE_RATIO = 1e-3  # A column that the filter reduces further is set to 0.
MIN_OBSERVATIONS_PER_COLUMN = 4
# The width of the level's moving average: for daily or finer data, and for other seasonal data.
LEVEL_WIDTH_DAYS, LEVEL_WIDTH_STEPS = 29, 13


@dataclass(frozen=True, eq=False)
class DetrendingFilter:
    """Subtracts a weighted moving average, the mean of each phase, and a regression on time.

    It is linear, so filtering the target and the columns alike keeps their coefficients.
    """

    weights: FloatArray  # (n,), 0 in gaps
    phases: IntArray  # (n,)
    width: int  # of the moving average, in steps
    transient_curves: FloatArray  # (p, n): too fast for the moving average, so projected out

    def detrend_columns(
        self, target: FloatArray, columns: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the finite `target` (n,) and `columns` (k, n), filtered.

        A column that is only level and season, as a fixed holiday is in monthly data, becomes 0.
        """
        filtered = self._filter_rows(np.vstack([target, columns]))
        squares = columns**2 @ self.weights
        centered_squares = squares - (columns @ self.weights) ** 2 / self.weights.sum()
        min_squares = MIN_FILTERED_VARIANCE_RATIO * centered_squares + 1e-12 * squares
        is_kept = filtered[1:] ** 2 @ self.weights > min_squares
        # At both ends, the moving average passes a little of an exactly periodic column.
        _, first_indices, inverse = np.unique(self.phases, return_index=True, return_inverse=True)
        is_kept &= (columns != columns[:, first_indices[inverse]]).any(axis=1)
        return filtered[0], filtered[1:] * is_kept[:, None]

    def _filter_rows(self, rows: FloatArray) -> FloatArray:
        average = import_without_side_effects("scipy.ndimage").uniform_filter1d
        mean_weights = np.maximum(average(self.weights, self.width, mode="constant"), 1e-9)
        # The moving average is biased by a trend at both ends, so filtered time is projected out.
        row_count = len(rows)
        rows = np.vstack([rows, np.linspace(-1, 1, len(self.weights)), self.transient_curves])
        rows -= average(rows * self.weights, self.width, mode="constant") / mean_weights
        phase_weights = np.maximum(np.bincount(self.phases, self.weights), 1e-9)
        for row in rows:
            row -= (np.bincount(self.phases, row * self.weights) / phase_weights)[self.phases]
        rows, curves = rows[:row_count], rows[row_count:]
        weighted_curves = (curves * self.weights).T
        return rows - rows @ weighted_curves @ np.linalg.pinv(curves @ weighted_curves) @ curves


def compute_t_threshold(p_value: float, degrees_of_freedom: int) -> float:
    """Return the |t| whose two-sided p-value is `p_value`."""
    special = import_without_side_effects("scipy.special")
    return -float(special.stdtrit(degrees_of_freedom, p_value / 2))


def compute_ols_residuals(target: FloatArray, columns: FloatArray) -> FloatArray:
    """Return the residuals of `target` (n,) on `columns` (k, n), whose units may differ widely."""
    columns = columns / np.maximum(np.linalg.norm(columns, axis=1, keepdims=True), 1e-300)
    return target - np.linalg.lstsq(columns.T, target)[0] @ columns


def fit_stepwise(
    target: FloatArray,
    columns: FloatArray,
    weights: FloatArray,
    thresholds: FloatArray,
    break_tie: Callable[[IntArray, bool, IntArray], int] = lambda tied, *_: int(tied[0]),
) -> tuple[FloatArray, FloatArray]:
    """Regress `target` (n,) on a subset of `columns` (k, n), selected as in Efroymson (1960).

    `thresholds` (k,) are the required |t| times the noise's standard deviation. The column with the
    largest ratio of |t| to its requirement enters while that is over 1, and a column whose ratio
    falls under 1 leaves for good. `break_tie` selects among the indices of equal ratios, given
    whether the coefficient is positive and the indices of the selected columns.

    Return the coefficients (k,), which are 0 for excluded columns, and the ratios (k,).
    """
    rows = np.vstack([columns, target]) * np.sqrt(weights)
    gram, k = rows @ rows.T, len(columns)
    min_pivots = MIN_TOLERANCE * np.diag(gram)[:k]
    max_column_count = np.count_nonzero(weights) / MIN_OBSERVATIONS_PER_COLUMN
    is_selected, is_removed = np.zeros(k, bool), np.zeros(k, bool)
    while True:
        pivots = np.abs(np.diag(gram)[:k])
        is_usable = is_selected | (pivots > min_pivots)
        ratios = np.zeros(k)
        ratios[is_usable] = (
            np.abs(gram[:k, k][is_usable]) / np.sqrt(pivots[is_usable]) / thresholds[is_usable]
        )
        selected_ratios = np.where(is_selected, ratios, np.inf)
        entry_ratios = np.where(is_selected | is_removed, 0, ratios)
        if selected_ratios.min(initial=1) < 1:
            index = int(selected_ratios.argmin())
            is_removed[index] = True
        elif entry_ratios.max(initial=0) > 1 and is_selected.sum() < max_column_count:
            tied = np.flatnonzero(entry_ratios >= entry_ratios.max() * (1 - 1e-7))
            index = break_tie(tied, bool(gram[tied[0], k] > 0), np.flatnonzero(is_selected))
        else:
            return np.where(is_selected, gram[:k, k], 0), ratios
        _sweep_column(gram, index)
        is_selected[index] = not is_selected[index]


def _sweep_column(gram: FloatArray, index: int) -> None:
    """Apply the sweep operator (Goodnight 1979), which adds or removes column `index`."""
    pivot, column = gram[index, index], gram[:, index].copy()
    row = gram[index] / pivot
    gram -= np.outer(column, row)
    gram[index], gram[:, index] = row, -column / pivot
    gram[index, index] = 1 / pivot
