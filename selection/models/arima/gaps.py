"""The additional error covariance due to missing values, as a banded Cholesky factor.

The filter runs as if the series were complete. Each gap adds one column to this factor, and columns
are removed as later observations resolve them. So the cost grows with the number of recent gaps,
and never exceeds that of an ordinary Kalman step. Column j starts at time t + j, and is stored as a
row of a ring buffer.
"""

from selection.base.arrays import FloatArray
from selection.numerics.compiling import jit_helper
from selection.numerics.simd import Pointer, broadcast, get_row, is_below, sqrt

NEGLIGIBLE_VARIANCE = 1e-13  # relative to the innovation variance; a smaller column is dropped


@jit_helper
def add_gap_column(
    gap_factor: FloatArray, t: int, column_count: int, column: Pointer, width: int
) -> int:
    """Merge `column`, which starts at time t, into `gap_factor` by Givens rotations.

    `column` has `width` entries, and is overwritten. Return the new `column_count`.
    """
    ring_index = t % len(gap_factor)
    for j in range(column_count):
        stored, remainder = get_row(gap_factor, ring_index), column + j
        ring_index = ring_index + 1 if ring_index + 1 < len(gap_factor) else 0
        # The pivot is never zero, so two zeros give the identity rotation instead of 0 / 0. Adding
        # and subtracting 1e-60 rounds away any value small enough to cancel the 1e-100.
        pivot = stored[0] + 1e-60 - 1e-60 + 1e-100
        square = pivot * pivot + remainder[0] * remainder[0]
        scale = sqrt(square) * (1.0 / square)  # The root and the division run in parallel.
        cosine, sine = pivot * scale, remainder[0] * scale
        for i in range(width - j):
            stored_value, new_value = stored[i], remainder[i]
            stored[i] = cosine * stored_value + sine * new_value
            remainder[i] = cosine * new_value - sine * stored_value
    new_column, variance = get_row(gap_factor, ring_index), broadcast(0.0)
    for i in range(width):
        new_column[i] = column[column_count + i] if column_count + i < width else broadcast(0.0)
        variance += new_column[i] * new_column[i]
    return column_count if is_below(variance, NEGLIGIBLE_VARIANCE) else column_count + 1
