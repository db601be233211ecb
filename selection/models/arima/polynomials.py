"""Lag polynomials and ARMA autocovariances, on SIMD vectors.

A polynomial is 1 + c_1 B + c_2 B^2 + ..., where B is the backshift operator. Its reflection
coefficients are the partial autocorrelations, up to sign.
"""

from selection.numerics.compiling import jit_helper
from selection.numerics.simd import Lanes, Pointer, absolute, broadcast, is_below


@jit_helper
def fill_zeros(values: Pointer, start: int, stop: int) -> None:
    for i in range(start, stop):
        values[i] = broadcast(0.0)


@jit_helper
def is_zero(value: Lanes) -> bool:
    """Return whether every lane is zero. Seasonal polynomials are sparse, so loops skip zeros."""
    return is_below(absolute(value), 1e-300)


@jit_helper
def add_multiple(target: Pointer, source: Pointer, factor: Lanes, start: int, stop: int) -> None:
    """Add `factor * source[start:stop]` to `target[start:stop]`."""
    for i in range(start, stop):
        target[i] += source[i] * factor


@jit_helper
def apply_levinson_step(polynomial: Pointer, order: int, reflection: Lanes) -> None:
    """Extend `polynomial` in place to degree `order`, by one step of the Levinson recursion.

    If every `reflection` is within (-1, 1), all roots lie outside the unit circle.
    """
    for i in range(1, order // 2 + 1):
        low, high = polynomial[i], polynomial[order - i]
        polynomial[i] = low + reflection * high
        polynomial[order - i] = high + reflection * low
    polynomial[order] = reflection


@jit_helper
def expand_polynomial(
    reflections: Pointer,
    nonseasonal_order: int,
    seasonal_order: int,
    m: int,
    out: Pointer,
    scratch: Pointer,
) -> None:
    """Add the product of a polynomial in B and a polynomial in B^m to `out`.

    `reflections` holds the reflection coefficients of the first, then those of the second.
    """
    nonseasonal, seasonal = scratch, scratch + nonseasonal_order + 1
    nonseasonal[0] = seasonal[0] = broadcast(1.0)
    for i in range(nonseasonal_order):
        apply_levinson_step(nonseasonal, i + 1, reflections[i])
    for i in range(seasonal_order):
        apply_levinson_step(seasonal, i + 1, reflections[nonseasonal_order + i])
    for i in range(seasonal_order + 1):
        add_multiple(out + i * m, nonseasonal, seasonal[i], 0, nonseasonal_order + 1)


@jit_helper
def compute_autocovariances(
    ar: Pointer,
    p: int,
    ma: Pointer,
    q: int,
    out: Pointer,
    ar_autocovariances: Pointer,
    scratch: Pointer,
) -> None:
    """Write the autocovariances of ar(B) y = ma(B) e, at lags 0..max(p, q), to `out`.

    The variance of e is 1. Those of the AR part go to `ar_autocovariances`, and are convolved with
    those of the MA part, so no linear system is solved.
    """
    max_lag = max(p, q)
    lag_zero = ar_autocovariances + q  # leaves q entries for the negative lags
    _compute_ar_autocovariances(ar, p, lag_zero, max_lag + q, scratch)
    for lag in range(1, q + 1):
        ar_autocovariances[q - lag] = lag_zero[lag]
    fill_zeros(scratch, 0, q + 1)
    for lag in range(q + 1):
        if not is_zero(ma[lag]):
            add_multiple(scratch, ma + lag, ma[lag], 0, q + 1 - lag)
    fill_zeros(out, 0, max_lag + 1)
    for lag in range(-q, q + 1):
        if not is_zero(scratch[abs(lag)]):
            add_multiple(out, lag_zero + lag, scratch[abs(lag)], 0, max_lag + 1)


@jit_helper
def _compute_ar_autocovariances(
    ar: Pointer, p: int, out: Pointer, max_lag: int, scratch: Pointer
) -> None:
    """Write the autocovariances of ar(B) y = e, at lags 0..max_lag, to `out`."""
    for i in range(p + 1):
        scratch[i] = ar[i]
    variance = broadcast(1.0)
    # The step-down recursion leaves each order's reflection coefficient in scratch[order].
    for order in range(p, 0, -1):
        reflection = scratch[order]
        variance_ratio = 1.0 / (1.0 - reflection * reflection)
        variance *= variance_ratio
        for i in range(1, order // 2 + 1):
            low, high = scratch[i], scratch[order - i]
            scratch[i] = (low - reflection * high) * variance_ratio
            scratch[order - i] = (high - reflection * low) * variance_ratio
    out[0] = variance
    # Step-up recursion: each order's Yule-Walker equation gives one lag.
    for lag in range(1, max_lag + 1):
        if lag <= p:
            apply_levinson_step(scratch, lag, scratch[lag])
        total = broadcast(0.0)
        for i in range(min(lag, p), 0, -1):
            total -= scratch[i] * out[lag - i]
        out[lag] = total
