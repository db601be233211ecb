"""The compiled sweep, which estimates each order of a lattice from the orders nested in it.

A sweep is one pass over many ARIMA orders on the same differenced series. An order has four
factors, always indexed as AR, seasonal AR, MA, seasonal MA.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from selection.base.arrays import FloatArray, IntArray
from selection.models.arima.likelihood import (
    ERRORS,
    SLOPES,
    VARIANCE,
    WEIGHT,
    FilterWorkspace,
    compute_scaled_residuals,
    run_filter,
)
from selection.numerics.compiling import jit_helper, jit_inline, jit_kernel
from selection.numerics.optimizer import TOLERANCE, OptimizerWorkspace, build_minimizer
from selection.numerics.simd import LANE_COUNT, broadcast, get_lane, get_row

AR_BOUND = 9.0  # on the artanh of an AR reflection coefficient; tanh(9) is 1 - 3e-8
MA_BOUND = 0.9999  # on the absolute value of an MA reflection coefficient
# MA reflection coefficients beyond the threshold are multiplied by the shrinkage for a restart.
MA_RESTART_THRESHOLD = 0.98
MA_RESTART_SHRINKAGE = 0.7
SINGLE_START_TOLERANCE = 0.05  # In -2 log L. It changes a weight in an average by under 1%.

# The first two reflection coefficients of factors that the AR and MA polynomials may share, with
# inverse roots of modulus 0.9: a real one of either sign, both of those, or a complex pair at one
# of eleven frequencies.
REAL_FACTOR_COUNT = 2
COMMON_FACTORS = np.array(
    [(-0.9, 0), (0.9, 0), (0, -0.8), *((math.cos(math.pi * k / 12), 0.8) for k in range(1, 12))]
)

_minimize = build_minimizer(compute_scaled_residuals)


class StartStrategy(IntEnum):
    """The starting points of the optimizer for each order."""

    NONE = 0  # no estimation: the parameters are given
    SINGLE = 1  # the estimates of the best nested order
    MULTIPLE = 2  # also the regions where other local maxima are common


class SweepWorkspace(NamedTuple):
    """N orders, and the preallocated arrays for their results."""

    start_strategy: int  # a value of `StartStrategy`
    orders: IntArray  # (N, 4): p, P, q, Q, nested orders first
    parents: IntArray  # (N, 4): the rows of the orders with one term fewer, or -1
    offsets: IntArray  # (5,): where each polynomial starts in a row of `parameters`
    targets: FloatArray  # (N, steps) if each order has a separate series, or empty
    # (N, k) estimates of the same orders without the constant, or empty
    nested_parameters: FloatArray
    nested_deviance: FloatArray  # (N,) at `nested_parameters`, or empty
    parameters: FloatArray  # (N, k), zero padded, so that a parent's row is a start for its child
    deviance: FloatArray  # (N,): n log(sum of squares) + log determinant
    variance: FloatArray  # (N,) of the innovations
    slopes: FloatArray  # (N, regressors)
    errors: FloatArray  # (N, last steps): each value, or its placeholder, less its forecast
    variances: FloatArray  # (N, steps) of `errors`, relative to `variance`; or empty
    start: FloatArray  # (k,) scratch


@jit_kernel
def run_sweep(
    workspace: FilterWorkspace, optimizer: OptimizerWorkspace, sweep: SweepWorkspace
) -> None:
    """Fill in the results of each order in `sweep`, estimating it unless the strategy is NONE."""
    index = 0
    while index < len(sweep.orders):
        for factor in range(4):
            workspace.order[factor] = sweep.orders[index, factor]
        row_count = _load_targets(workspace, sweep, index) if len(sweep.targets) else 1
        if sweep.start_strategy != StartStrategy.NONE.value:
            _estimate_order(workspace, optimizer, sweep, index)
        _forecast_order(workspace, optimizer, sweep, index, row_count)
        index += row_count


@jit_inline
def _load_targets(workspace: FilterWorkspace, sweep: SweepWorkspace, index: int) -> int:
    """Copy consecutive targets that share the model of row `index` to lanes. Return their count."""
    row_count, max_count = 1, min(LANE_COUNT, len(sweep.orders) - index)
    while row_count < max_count and _is_same_model(sweep, index, index + row_count):
        row_count += 1
    for t in range(sweep.targets.shape[1]):
        get_row(workspace.lane_data, 0)[t] = broadcast(sweep.targets[index, t])
        for lane in range(1, row_count):
            workspace.lane_data[0, t, lane] = sweep.targets[index + lane, t]
    return row_count


@jit_helper
def _is_same_model(sweep: SweepWorkspace, first: int, second: int) -> bool:
    """Return whether rows `first` and `second` have equal orders and parameters."""
    is_same = True
    for factor in range(4):
        is_same &= sweep.orders[first, factor] == sweep.orders[second, factor]
    for i in range(sweep.parameters.shape[1]):
        is_same &= sweep.parameters[first, i] == sweep.parameters[second, i]
    return is_same


@jit_inline
def _estimate_order(
    workspace: FilterWorkspace, optimizer: OptimizerWorkspace, sweep: SweepWorkspace, index: int
) -> None:
    """Estimate order `index`, keeping the best result of all starts.

    Starts depend only on nested orders, so the result is independent of the rest of the grid.
    """
    best_parent, is_multistart = 0, sweep.start_strategy == StartStrategy.MULTIPLE.value
    for factor in range(4):
        parent = sweep.parents[index, factor]
        if parent >= 0 and sweep.deviance[parent] < sweep.deviance[best_parent]:
            best_parent = parent
    nested_deviance = sweep.nested_deviance[index] if len(sweep.nested_parameters) else math.inf
    sweep.deviance[index] = math.inf
    if is_multistart or not nested_deviance < sweep.deviance[best_parent]:
        _optimize_from_start(workspace, optimizer, sweep, index, sweep.parameters[best_parent])
    if is_multistart:
        if best_parent:
            # Row 0 is white noise, so this start is all zeros.
            _optimize_from_start(workspace, optimizer, sweep, index, sweep.parameters[0])
        _try_common_factors(workspace, optimizer, sweep, index)
        _restart_from_invertible_ma(workspace, optimizer, sweep, index)
    if nested_deviance < sweep.deviance[index]:
        _optimize_from_start(workspace, optimizer, sweep, index, sweep.nested_parameters[index])


@jit_inline
def _try_common_factors(
    workspace: FilterWorkspace, optimizer: OptimizerWorkspace, sweep: SweepWorkspace, index: int
) -> None:
    """Restart from cancelling AR and MA factors, whose ridges often have several maxima."""
    start = sweep.start
    for ar_factor in range(2):
        common_degree = min(workspace.order[ar_factor], workspace.order[ar_factor + 2])
        start_count = (
            len(COMMON_FACTORS) if common_degree > 1 and ar_factor == 0 else REAL_FACTOR_COUNT
        )
        for start_index in range(start_count if common_degree else 0):
            for i in range(len(start)):
                start[i] = sweep.parameters[index, i]
            for factor in range(ar_factor, 4, 2):
                for i in range(workspace.order[factor]):
                    reflection = COMMON_FACTORS[start_index, i] if i < 2 else 0.0
                    start[sweep.offsets[factor] + i] = (
                        math.atanh(reflection) if factor < 2 else reflection
                    )
            _optimize_from_start(workspace, optimizer, sweep, index, start)


@jit_inline
def _restart_from_invertible_ma(
    workspace: FilterWorkspace, optimizer: OptimizerWorkspace, sweep: SweepWorkspace, index: int
) -> None:
    """Restart from shrunken MA coefficients if an MA root is near the unit circle.

    The likelihood always has a stationary point there, which need not be a maximum.
    """
    start, estimate = sweep.start, sweep.parameters[index]
    is_on_boundary = False
    for i in range(len(start)):
        start[i] = estimate[i]
        if i >= sweep.offsets[2] and abs(start[i]) > MA_RESTART_THRESHOLD:
            start[i], is_on_boundary = start[i] * MA_RESTART_SHRINKAGE, True
    if is_on_boundary:
        _optimize_from_start(workspace, optimizer, sweep, index, start)


@jit_helper
def _optimize_from_start(
    workspace: FilterWorkspace,
    optimizer: OptimizerWorkspace,
    sweep: SweepWorkspace,
    index: int,
    start: FloatArray,
) -> None:
    """Optimize from the padded `start`, and keep the result if it is the best for order `index`."""
    estimate = sweep.parameters[index]
    _pack_parameters(workspace, sweep, estimate, optimizer.incumbent)
    k = _pack_parameters(workspace, sweep, start, optimizer.point)
    for i in range(k):
        optimizer.upper[i] = AR_BOUND if i < workspace.order[0] + workspace.order[1] else MA_BOUND
        optimizer.lower[i] = -optimizer.upper[i]
    tolerance = (
        TOLERANCE
        if sweep.start_strategy == StartStrategy.MULTIPLE.value
        else SINGLE_START_TOLERANCE
    )
    deviance = _minimize(
        workspace,
        optimizer,
        k,
        workspace.n,
        workspace.observation_count,
        sweep.deviance[index],
        tolerance,
    )
    if deviance < sweep.deviance[index]:
        sweep.deviance[index], k = deviance, 0
        for factor in range(4):
            for i in range(workspace.order[factor]):
                estimate[sweep.offsets[factor] + i] = optimizer.point[k]
                k += 1


@jit_helper
def _pack_parameters(
    workspace: FilterWorkspace, sweep: SweepWorkspace, padded: FloatArray, packed: FloatArray
) -> int:
    """Copy the current order's parameters from `padded` to `packed`, and return their count."""
    k = 0
    for factor in range(4):
        for i in range(workspace.order[factor]):
            packed[k] = padded[sweep.offsets[factor] + i]
            k += 1
    return k


@jit_helper
def _forecast_order(
    workspace: FilterWorkspace,
    optimizer: OptimizerWorkspace,
    sweep: SweepWorkspace,
    index: int,
    row_count: int,
) -> None:
    """Filter with the parameters of row `index`, and store `row_count` lanes from that row on."""
    parameters, steps = get_row(optimizer.perturbed, 0), len(workspace.is_missing)
    for i in range(_pack_parameters(workspace, sweep, sweep.parameters[index], optimizer.point)):
        parameters[i] = broadcast(optimizer.point[i])
    exact_steps = steps if len(sweep.variances) else workspace.n
    log_determinant = get_lane(run_filter(workspace, parameters, steps, exact_steps, False), 0)
    target_row, error_count = ERRORS + len(workspace.data) - 1, sweep.errors.shape[1]
    errors = get_row(workspace.series_rows, target_row)
    weights, squares = get_row(workspace.series_rows, WEIGHT), broadcast(0.0)
    for i in range(len(workspace.data) - 1):
        sweep.slopes[index, i] = workspace.polynomial_rows[SLOPES, i, 0]
    for t in range(workspace.n):
        residual = errors[t] * weights[t]
        squares += residual * residual
    for lane in range(row_count):
        row, sum_of_squares = index + lane, get_lane(squares, lane)
        sweep.deviance[row] = (
            workspace.observation_count * math.log(sum_of_squares) + log_determinant
        )
        sweep.variance[row] = sum_of_squares / workspace.observation_count
        for i in range(error_count):
            sweep.errors[row, i] = workspace.series_rows[target_row, steps - error_count + i, lane]
        for t in range(sweep.variances.shape[1]):
            sweep.variances[row, t] = workspace.series_rows[VARIANCE, t, 0]
