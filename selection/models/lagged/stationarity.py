"""Differencing and standardization, and their inverses."""

from dataclasses import dataclass

import numpy as np

from selection.base.arrays import FloatArray, IntArray

# A smaller standard deviation, relative to the values, is float64 rounding error.
MIN_RELATIVE_SCALE = 1e-12
# Standardized values are rounded so that a change of units, which alters their last bits, gives a
# model identical inputs. Training would amplify any difference.
DECIMALS = 5

FIRST_LEAD = np.array([0])  # The `lead_offsets` of a one-step forecast.


@dataclass(frozen=True)
class Differencing:
    """The operator (1 - B)^d (1 - B^m)^D, with backshift B, for d and D of 0 or 1."""

    d: int
    D: int
    m: int

    @property
    def order(self) -> int:
        """The number of initial values that differencing consumes."""
        return self.d + self.D * self.m

    def compute_base(
        self, values: FloatArray, origins: IntArray, lead_offsets: IntArray
    ) -> FloatArray:
        """Return the continuation of `values[:origin]` if all later differences are zero.

        The shape is (origins, leads, ...). `origins` are at least `order`, and offset 0 is
        `values[origin]`.
        """
        last = origins[..., None] - 1
        if not self.D:
            last_values = values[last + 0 * lead_offsets]
            return last_values if self.d else np.zeros_like(last_values)
        base = values[last + 1 + lead_offsets % self.m - self.m]
        if self.d:
            cycles = (lead_offsets // self.m + 1).reshape(-1, *[1] * (values.ndim - 1))
            base = base + cycles * (values[last] - values[last - self.m])
        return base

    def compute_changes(
        self, values: FloatArray, origins: IntArray, lead_offsets: IntArray
    ) -> FloatArray:
        """Return the values after each origin minus their base: the integrated differences.

        Training on these sums, not on single differences, makes each lead's loss its forecast
        error.
        """
        future_values = get_future_values(values, origins, lead_offsets)
        return future_values - self.compute_base(values, origins, lead_offsets)


def get_future_values(values: FloatArray, origins: IntArray, lead_offsets: IntArray) -> FloatArray:
    """Return `values[origin + lead_offsets]` for each origin, with NaN beyond the end."""
    indices = origins[..., None] + lead_offsets
    future_values = values[np.minimum(indices, len(values) - 1)]
    future_values[indices >= len(values)] = np.nan
    return future_values


@dataclass(frozen=True, eq=False)
class Scaler:
    """Standardizes columns. A column that was constant in training always maps to zero."""

    center: FloatArray
    scale: FloatArray  # standard deviation; 0 for a constant column

    def transform_values(self, values: FloatArray) -> FloatArray:
        divisor = np.where(self.scale > 0, self.scale, np.inf)
        return np.round((values - self.center) / divisor, DECIMALS)

    def restore_values(self, values: FloatArray) -> FloatArray:
        return self.center + self.scale * values


def fit_scaler(values: FloatArray, magnitude: FloatArray | float) -> Scaler:
    """Return the scaler of `values` (n, columns), ignoring NaN.

    `magnitude` is the size of the numbers that `values` were computed from. It sets the tolerance
    below which a column is constant.
    """
    observation_counts = np.maximum((~np.isnan(values)).sum(axis=0), 1)
    center = np.nansum(values, axis=0) / observation_counts
    scale = np.sqrt(np.nansum((values - center) ** 2, axis=0) / observation_counts)
    return Scaler(center, np.where(scale > MIN_RELATIVE_SCALE * magnitude, scale, 0))


def fit_column_scaler(values: FloatArray) -> Scaler:
    """Return the scaler of raw `values` (n, columns), with each column's maximum as magnitude."""
    return fit_scaler(values, np.fmax.reduce(np.abs(values), axis=0))
