"""Bounded Levenberg-Marquardt, for likelihoods that reduce to a sum of squares.

The objective is the deviance, observation_count * log(sum of squares), which is -2 log L up to a
constant. A gain is a decrease in the deviance.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from selection.base.arrays import FloatArray
from selection.numerics.compiling import jit_helper, jit_inline
from selection.numerics.products import compute_dot_product
from selection.numerics.simd import (
    LANE_COUNT,
    allocate_lanes,
    broadcast,
    get_lane,
    get_row,
    replace_first_lane,
)

DIFFERENCE_STEP = 1e-6  # added to a parameter for the forward-difference Jacobian
MAX_STEP = 1.0  # the largest change of any parameter in one iteration
MAX_ITERATIONS = 200

# Tuned on M3 and Tourism series, for the fewest evaluations that still reach statsmodels' optima.
TOLERANCE = 0.002  # Iteration stops when the expected gain is below this.
BFGS_GAIN_THRESHOLD = 0.5  # After a step with a smaller gain, the Hessian is updated by BFGS.
# A start that is worse than the incumbent is abandoned if it is within this distance of it (in the
# maximum norm), or if it trails by more than this many expected gains.
SAME_OPTIMUM_DISTANCE = 0.3
MAX_CATCH_UP_STEPS = 7


class OptimizerWorkspace(NamedTuple):
    """Preallocated arrays for up to k parameters and n residuals. Callers set the first four."""

    point: FloatArray  # (k,) the start, and afterwards the optimum
    lower: FloatArray  # bounds on `point`
    upper: FloatArray
    incumbent: FloatArray  # the best optimum from earlier starts
    trial: FloatArray  # the next point to evaluate
    step: FloatArray
    # (1, k) vectors: `trial`, with at most one parameter perturbed in each lane
    perturbed: FloatArray
    # (batches, n) vectors: the residuals at `trial`, then at each of its k perturbations
    residuals: FloatArray
    products: FloatArray  # (k + 1, k + 1) Gram matrix of [residuals, Jacobian] at `trial`
    # The gradient (column 0) and Hessian at `point`, divided by the sum of squares. Laid out as
    # `products`.
    quadratic_model: FloatArray
    cholesky: FloatArray  # (k, k) factor of the damped Hessian, with reciprocals on the diagonal


def allocate_optimizer(parameter_count: int, residual_count: int) -> OptimizerWorkspace:
    """Return a workspace for up to `parameter_count` parameters and `residual_count` residuals."""
    point, lower, upper, incumbent, trial, step = np.zeros((6, parameter_count + 1))
    products, model, cholesky = np.empty((3, parameter_count + 1, parameter_count + 1))
    perturbed = allocate_lanes(1, parameter_count + 1)
    residuals = allocate_lanes(parameter_count // LANE_COUNT + 1, residual_count)
    return OptimizerWorkspace(
        point, lower, upper, incumbent, trial, step, perturbed, residuals, products, model, cholesky
    )


def build_minimizer(compute_residuals: Callable[..., None]) -> Any:
    """Return a compiled function that minimizes the deviance of `compute_residuals`.

    `compute_residuals(problem, parameters, out)` writes n residuals to `out`, or NaN at an
    infeasible point.
    """

    @jit_inline
    def minimize(
        problem: Any,
        optimizer: OptimizerWorkspace,
        k: int,
        n: int,
        observation_count: int,
        incumbent_deviance: float,
        tolerance: float,
    ) -> float:
        """Move the k parameters in `optimizer.point` to a local minimum, and return its deviance.

        Return infinity for an infeasible start. Stop when the expected gain is below `tolerance`,
        or earlier if this start is unlikely to improve on `incumbent_deviance`.
        """
        trial, perturbed = optimizer.trial, optimizer.perturbed
        for i in range(k):
            trial[i] = optimizer.point[i]
        best_deviance, expected_gain, damping = math.inf, 0.0, 1e-3
        for iteration in range(MAX_ITERATIONS):
            for batch in range(k // LANE_COUNT + 1):
                for i in range(k):
                    get_row(perturbed, 0)[i] = broadcast(trial[i])
                    if (i + 1) // LANE_COUNT == batch:
                        perturbed[0, i, (i + 1) % LANE_COUNT] += DIFFERENCE_STEP
                compute_residuals(
                    problem, get_row(perturbed, 0), get_row(optimizer.residuals, batch)
                )
            _compute_cross_products(optimizer, k, n)
            deviance = observation_count * math.log(optimizer.products[0, 0])
            gain = best_deviance - deviance
            if gain > 0:
                best_deviance = deviance
                _accept_trial(optimizer, k, gain < BFGS_GAIN_THRESHOLD)
                if iteration > 0:  # Nielsen's (1999) rule
                    damping *= max(1 / 3, 1 - (2 * min(gain / expected_gain, 1.0) - 1) ** 3.0)
            elif iteration == 0:
                break
            else:
                damping = max(damping * 6, 0.02)
            expected_gain = observation_count * _propose_trial(optimizer, k, damping)
            distance = 0.0
            for i in range(k):
                distance = max(distance, abs(trial[i] - optimizer.incumbent[i]))
            slack = 0.0 if distance < SAME_OPTIMUM_DISTANCE else MAX_CATCH_UP_STEPS * expected_gain
            if not expected_gain > tolerance or best_deviance > incumbent_deviance + slack:
                break
        return best_deviance

    return minimize


@jit_helper
def _compute_cross_products(optimizer: OptimizerWorkspace, k: int, n: int) -> None:
    """Convert the perturbed residuals to Jacobian columns in place, and fill in `products`."""
    residuals, products = optimizer.residuals, optimizer.products
    first_batch = get_row(residuals, 0)
    for batch in range(k // LANE_COUNT, -1, -1):
        columns = get_row(residuals, batch)
        for t in range(n):
            residual = get_lane(first_batch[t], 0)
            derivatives = (columns[t] - residual) * (1 / DIFFERENCE_STEP)
            columns[t] = derivatives if batch else replace_first_lane(derivatives, residual)
    for i in range(k + 1):
        for batch in range(i // LANE_COUNT + 1):
            columns = get_row(residuals, batch)
            column = residuals[i // LANE_COUNT, :, i % LANE_COUNT]
            total = compute_dot_product(columns, column, n)
            for j in range(batch * LANE_COUNT, min(i + 1, (batch + 1) * LANE_COUNT)):
                products[i, j] = get_lane(total, j % LANE_COUNT)


@jit_helper
def _accept_trial(optimizer: OptimizerWorkspace, k: int, should_use_bfgs: bool) -> None:
    """Move `point` to `trial`, and update the quadratic model.

    The Hessian is that of Gauss-Newton, or a BFGS update if `should_use_bfgs` (Fletcher and Xu
    1987). Gauss-Newton converges slowly near an optimum, because the residuals are far from zero.
    """
    point = optimizer.point
    trial = optimizer.trial
    model = optimizer.quadratic_model
    products = optimizer.products
    hessian_step, scale = optimizer.step, 1 / products[0, 0]
    observed_curvature = model_curvature = 0.0
    if should_use_bfgs:
        for i in range(k):
            hessian_step[i] = 0.0
            for j in range(k):
                hessian_step[i] += model[max(i, j) + 1, min(i, j) + 1] * (trial[j] - point[j])
            model[i + 1, 0] = products[i + 1, 0] * scale - model[i + 1, 0]
            observed_curvature += model[i + 1, 0] * (trial[i] - point[i])
            model_curvature += hessian_step[i] * (trial[i] - point[i])
    for i in range(k):
        if observed_curvature > 0 and model_curvature > 0:
            added_weight = model[i + 1, 0] / observed_curvature
            removed_weight = hessian_step[i] / model_curvature
            for j in range(i + 1):
                model[i + 1, j + 1] += (
                    added_weight * model[j + 1, 0] - removed_weight * hessian_step[j]
                )
        else:
            for j in range(i + 1):
                model[i + 1, j + 1] = products[i + 1, j + 1] * scale
    for i in range(k):
        point[i], model[i + 1, 0] = trial[i], products[i + 1, 0] * scale


@jit_helper
def _propose_trial(optimizer: OptimizerWorkspace, k: int, damping: float) -> float:
    """Set `trial` by a damped Newton step, and return the expected gain per observation."""
    point = optimizer.point
    step = optimizer.step
    model = optimizer.quadratic_model
    cholesky = optimizer.cholesky
    for j in range(k):  # Cholesky by columns, because the entries of a column are independent.
        gradient, pivot = model[j + 1, 0], model[j + 1, j + 1] + damping
        is_at_bound = (
            point[j] <= optimizer.lower[j] if gradient > 0 else point[j] >= optimizer.upper[j]
        )
        step[j] = -gradient
        for earlier in range(j):
            pivot -= cholesky[j, earlier] * cholesky[j, earlier]
            step[j] -= cholesky[j, earlier] * step[earlier]
        # A zero excludes the parameter from the step.
        cholesky[j, j] = 0.0 if is_at_bound else 1 / math.sqrt(pivot)
        step[j] *= cholesky[j, j]
        for i in range(j + 1, k):
            total = model[i + 1, j + 1]
            for earlier in range(j):
                total -= cholesky[i, earlier] * cholesky[j, earlier]
            cholesky[i, j] = total * cholesky[j, j]
    step_norm = MAX_STEP
    for i in range(k - 1, -1, -1):
        step[i] *= cholesky[i, i]
        for j in range(i):
            step[j] -= cholesky[i, j] * step[i]
        step_norm = max(step_norm, abs(step[i]))
    expected_reduction = 0.0
    for i in range(k):
        change = step[i] * MAX_STEP / step_norm
        optimizer.trial[i] = min(max(point[i] + change, optimizer.lower[i]), optimizer.upper[i])
        expected_reduction -= model[i + 1, 0] * change
    return expected_reduction
