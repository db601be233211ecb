"""The covariance matrix of one order's estimates, from the observed information."""

import itertools

import numpy as np

from selection.base.arrays import FloatArray
from selection.models.arima.differenced import DifferencedSeries
from selection.models.arima.factors import compute_coefficients
from selection.models.arima.pilot import whiten_columns
from selection.models.arima.problem import Estimates, LikelihoodProblem

HESSIAN_STEP = 1e-4  # of the central differences, in the kernel's parameterization


def compute_covariance(
    series: DifferencedSeries,
    estimates: Estimates,
    row: int,
    has_constant: bool,
    has_fixed_slopes: bool,
) -> FloatArray:
    """Return the covariance of the slopes b and the ARMA coefficients a of `row`, in that order.

    It is the inverse of the full observed information, computed in blocks. The Hessian of the
    likelihood with b profiled out gives cov(a). With J = db/da, cov(b, a) = J cov(a), and cov(b)
    is the generalized least-squares covariance plus J cov(a) J'. If cov(a) is undefined, it is NaN
    and cov(b) is conditional on a. `has_fixed_slopes` means that only the constant depends on a.
    """
    lattice, point, slopes = estimates.lattice, estimates.parameters[row], estimates.slopes[row]
    slope_count, k = len(slopes), int(lattice.orders[row].sum())
    covariance = np.zeros((slope_count + k, slope_count + k))
    if slope_count:
        whitened = whiten_columns(series, series.get_regressors(has_constant), lattice, row, point)
        inverse = np.linalg.inv(np.linalg.qr(whitened, mode="r"))
        covariance[:slope_count, :slope_count] = estimates.variance[row] * inverse @ inverse.T
    if not k:
        return covariance

    spans = zip(lattice.offsets, lattice.orders[row], strict=False)
    indices = [offset + i for offset, count in spans for i in range(count)]
    steps = HESSIAN_STEP * np.eye(len(point))[indices]
    corners = itertools.product(steps, steps, (1, -1), (1, -1))
    points = np.array(
        [
            point + row_sign * row_step + column_sign * column_step
            for row_step, column_step, row_sign, column_sign in corners
        ]
    )
    problem = LikelihoodProblem(
        series, has_constant, slopes[has_constant:] if has_fixed_slopes else None
    )
    profile = problem.evaluate_orders(lattice, np.full(len(points), row), points)
    with np.errstate(invalid="ignore"):  # An exact fit has an infinite likelihood.
        information = profile.loglik.reshape(k, k, 4) @ [-1, 1, 1, -1] / (2 * HESSIAN_STEP) ** 2
    if not np.isfinite(information).all() or np.linalg.eigvalsh(information)[0] <= 0:
        covariance[slope_count:, slope_count:] = np.nan
        return covariance
    values = np.hstack([profile.slopes, compute_coefficients(lattice, row, points)])
    # The first and last corners of a diagonal entry are two steps above and below `point`.
    diagonal_corners = values.reshape(k, k, 4, -1).diagonal()
    jacobian = (diagonal_corners[0] - diagonal_corners[3]) / (4 * HESSIAN_STEP)
    return covariance + jacobian @ np.linalg.solve(information, jacobian.T)
