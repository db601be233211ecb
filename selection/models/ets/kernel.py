"""The ETS recursions (Hyndman, Koehler, Ord and Snyder 2008, tables 2.2 and 2.3), compiled."""

import math
from typing import NamedTuple

from selection.base.arrays import FloatArray, IntArray
from selection.numerics.compiling import jit_helper, jit_kernel
from selection.numerics.optimizer import TOLERANCE, OptimizerWorkspace, build_minimizer
from selection.numerics.products import accumulate_product
from selection.numerics.simd import Pointer, broadcast, exp, get_lane, get_row, log

# Indices into `RecursionWorkspace.values`. The ratios are beta / alpha and gamma / (1 - alpha),
# which turns the usual parameter region into a box. The m initial seasonal states follow.
ALPHA, BETA_RATIO, GAMMA_RATIO, PHI, LEVEL, SLOPE, SEASON = range(7)


class RecursionWorkspace(NamedTuple):
    """A scaled series, the parameters of one ETS form, and the arrays of its recursion."""

    y: FloatArray  # (n,), scaled; NaN in gaps
    has_relative_error: bool  # the error type is "M"
    has_multiplicative_season: bool
    values: FloatArray  # (SEASON + m,); a form without trend or season keeps those at zero
    free_indices: IntArray  # the entries of `values` to estimate
    state: FloatArray  # (1, SEASON + m) SIMD vectors
    fitted: FloatArray  # (n,) one-step forecasts
    observation_count: int


@jit_helper
def _compute_residuals(workspace: RecursionWorkspace, parameters: Pointer, out: Pointer) -> None:
    """Write the likelihood's residuals at `parameters` to `out`, and the final states to `state`.

    The loop carries `base`, the level plus the damped slope, and removes the season from each value
    first. So no step depends on a division in the previous step.
    """
    state, m = get_row(workspace.state, 0), len(workspace.values) - SEASON
    for i in range(len(workspace.values)):
        state[i] = broadcast(workspace.values[i])
    for i in range(len(workspace.free_indices)):
        state[workspace.free_indices[i]] = parameters[i]
    alpha, phi, level, slope = state[ALPHA], state[PHI], state[LEVEL], state[SLOPE]
    beta, gamma = alpha * state[BETA_RATIO], (1.0 - alpha) * state[GAMMA_RATIO]
    base, gain = level + phi * slope, alpha + phi * beta
    log_scale, product, phase = broadcast(0.0), broadcast(1.0), SEASON
    for t in range(len(workspace.y)):
        season = state[phase]
        mean = base * season if workspace.has_multiplicative_season else base + season
        workspace.fitted[t] = get_lane(mean, 0)
        innovation = out[t] = broadcast(0.0)
        if not math.isnan(workspace.y[t]):
            if workspace.has_multiplicative_season:
                innovation = workspace.y[t] / season - base
                relative_innovation = innovation / base
                out[t] = (
                    relative_innovation if workspace.has_relative_error else innovation * season
                )
                state[phase] = season + gamma * season * relative_innovation
            else:
                innovation = (workspace.y[t] - season) - base
                out[t] = innovation / mean if workspace.has_relative_error else innovation
                if m > 1:
                    state[phase] = season + gamma * innovation
            if workspace.has_relative_error:
                factor = mean if get_lane(mean, 0) > 0 else broadcast(math.nan)
                product, log_scale = accumulate_product(product, log_scale, factor)
        damped_slope = phi * slope
        level, slope = base + alpha * innovation, damped_slope + beta * innovation
        base = (base + phi * damped_slope) + gain * innovation
        phase = phase + 1 if phase + 1 < SEASON + m else SEASON
    state[LEVEL], state[SLOPE] = level, slope
    if workspace.has_relative_error:
        scale = exp((log_scale + log(product)) / float(workspace.observation_count))
        for t in range(len(workspace.y)):
            out[t] *= scale


_minimize = build_minimizer(_compute_residuals)


@jit_kernel
def run_recursion(
    workspace: RecursionWorkspace, optimizer: OptimizerWorkspace, starts: FloatArray
) -> float:
    """Estimate `values` from the rows of `starts`, if any, and return the sum of squares.

    On return, `state` and `fitted` are those of the best estimate.
    """
    k = len(workspace.free_indices)
    parameters = get_row(optimizer.perturbed, 0)
    best_deviance = math.inf
    for start_index in range(len(starts)):
        for i in range(k):
            optimizer.point[i] = starts[start_index, workspace.free_indices[i]]
        deviance = _minimize(
            workspace,
            optimizer,
            k,
            len(workspace.y),
            workspace.observation_count,
            math.inf,
            TOLERANCE,
        )
        if deviance < best_deviance:
            best_deviance = deviance
            for i in range(k):
                workspace.values[workspace.free_indices[i]] = optimizer.point[i]
    for i in range(k):
        parameters[i] = broadcast(workspace.values[workspace.free_indices[i]])
    _compute_residuals(workspace, parameters, get_row(optimizer.residuals, 0))
    sum_of_squares = 0.0
    for t in range(len(workspace.y)):
        sum_of_squares += optimizer.residuals[0, t, 0] * optimizer.residuals[0, t, 0]
    return sum_of_squares
