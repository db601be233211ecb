"""The AR and MA polynomials of estimated orders: their coefficients, and their common roots."""

import numpy as np

from selection.base.arrays import BoolArray, FloatArray
from selection.models.arima.lattice import KERNEL_AXES, Lattice

# An AR and an MA factor nearly cancel if the MA polynomial is below this in modulus at an AR root.
# For ARMA(1,1), that is a relative difference of 10% between the two coefficients.
CANCELLATION_THRESHOLD = 0.1


def expand_factor(lattice: Lattice, parameters: FloatArray, factor: int) -> FloatArray:
    """Return c (N, k) of the polynomial 1 + c1 B + ... + ck B^k of `factor`, padded with zeros.

    `parameters` (N, all factors) are in the kernel's layout. `factor` is 0 to 3, for AR, seasonal
    AR, MA and seasonal MA.
    """
    values = parameters[:, lattice.offsets[factor] : lattice.offsets[factor + 1]]
    coefficients = np.tanh(values) if factor < 2 else values.copy()
    for lag in range(1, values.shape[1]):  # the Levinson recursion
        coefficients[:, :lag] += coefficients[:, lag, None] * coefficients[:, lag - 1 :: -1]
    return coefficients


def compute_coefficients(lattice: Lattice, row: int, parameters: FloatArray) -> FloatArray:
    """Return the coefficients (N, p + q + P + Q) of order `row`, with statsmodels' signs."""
    return np.hstack(
        [
            (-1 if factor < 2 else 1)
            * expand_factor(lattice, parameters, factor)[:, : lattice.orders[row, factor]]
            for factor in KERNEL_AXES
        ]
    )


def has_inverse_root_beyond(coefficients: FloatArray, radius: float) -> BoolArray:
    """Return whether each polynomial of `expand_factor` has an inverse root beyond `radius`.

    This is the Schur-Cohn test, on the polynomial whose inverse roots are divided by `radius`.
    """
    reduced = coefficients / radius ** np.arange(1, coefficients.shape[1] + 1)
    is_beyond = np.zeros(len(reduced), dtype=bool)
    while reduced.shape[1]:
        is_beyond |= np.abs(reduced[:, -1]) >= 1
        reflection, rest = (reduced[:, -1] * ~is_beyond)[:, None], reduced[:, :-1]
        reduced = (rest - reflection * rest[:, ::-1]) / (1 - reflection**2)
    return is_beyond


def find_cancelling_factors(lattice: Lattice, parameters: FloatArray) -> BoolArray:
    """Return (N, 2): whether the nonseasonal, or the seasonal, AR and MA factors nearly cancel."""
    is_cancelling = np.zeros((len(parameters), 2), dtype=bool)
    for factor in range(2):
        ar, ma = (expand_factor(lattice, parameters, index) for index in (factor, factor + 2))
        rows = np.flatnonzero(ar.any(axis=1) & ma.any(axis=1) & np.isfinite(ar).all(axis=1))
        if not len(rows):
            continue
        companions = np.tile(np.eye(ar.shape[1], k=-1), (len(rows), 1, 1))
        companions[:, 0] = -ar[rows]
        inverse_roots = np.linalg.eigvals(companions)
        # r^q ma(1 / r), which is finite at the inverse roots r = 0 of the padding
        values = np.ones_like(inverse_roots)
        for coefficient in ma[rows].T:
            values = values * inverse_roots + coefficient[:, None]
        limits = CANCELLATION_THRESHOLD * np.abs(inverse_roots) ** ma.shape[1]
        is_cancelling[rows, factor] = (np.abs(values) < limits).any(axis=1)
    return is_cancelling
