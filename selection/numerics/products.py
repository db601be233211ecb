"""Running products and dot products of SIMD vectors."""

from selection.base.arrays import FloatArray
from selection.numerics.compiling import jit_helper
from selection.numerics.simd import Lanes, Pointer, broadcast, is_below, log

MAX_PRODUCT = 1e100  # A running product stays between this and its reciprocal, far from overflow.


@jit_helper
def accumulate_product(product: Lanes, log_scale: Lanes, factor: Lanes) -> tuple[Lanes, Lanes]:
    """Multiply the number `product * exp(log_scale)` by a positive `factor`.

    Return the new (product, log_scale). Logarithms are slow, so `product` moves into `log_scale`
    only when it leaves the range that MAX_PRODUCT sets.
    """
    product *= factor
    if is_below(product, MAX_PRODUCT) and is_below(0.0 - product, -1 / MAX_PRODUCT):
        return product, log_scale
    return broadcast(1.0), log_scale + log(product)


@jit_helper
def compute_dot_product(left: Pointer, right: Pointer | FloatArray, n: int) -> Lanes:
    """Return the sum of `left[t] * right[t]` over t < n, in each lane."""
    # Four independent accumulators shorten the dependency chain.
    sum_0 = sum_1 = sum_2 = sum_3 = broadcast(0.0)
    for block in range(n // 4):  # With a stepped range, numba checks each index for being negative.
        t = 4 * block
        sum_0 += left[t] * right[t]
        sum_1 += left[t + 1] * right[t + 1]
        sum_2 += left[t + 2] * right[t + 2]
        sum_3 += left[t + 3] * right[t + 3]
    for t in range(n - n % 4, n):
        sum_0 += left[t] * right[t]
    return (sum_0 + sum_1) + (sum_2 + sum_3)
