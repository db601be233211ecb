"""Scale a regression with ARIMA errors for the kernel, and scale the kernel's results back."""

import math
from dataclasses import dataclass

import numpy as np

from selection.base.arrays import FloatArray, IntArray
from selection.features.seasonality import is_negligible
from selection.models.arima.differenced import DifferencedSeries, check_degrees_of_freedom
from selection.models.arima.kernel import StartStrategy, SweepWorkspace
from selection.models.arima.lattice import Lattice


@dataclass(frozen=True, eq=False)
class Estimates:
    """The results of N orders of a lattice on one window, on the transformed scale."""

    lattice: Lattice
    parameters: FloatArray  # (N, k) in the kernel's padded layout
    loglik: FloatArray  # (N,): NaN for a failed fit, infinite for an exact fit
    variance: FloatArray  # (N,) of the innovations
    slopes: FloatArray  # (N, regressors)
    mean: FloatArray  # (N, horizon)
    observation_count: int  # after differencing

    def run_filter(
        self, series: DifferencedSeries, has_constant: bool, rows: IntArray, keep_history: bool
    ) -> SweepWorkspace:
        """Filter `series`, which may be a later window, with the estimates of `rows`."""
        targets = np.empty((len(rows), len(series.target)))
        targets[:] = self.subtract_regression(series, has_constant, rows)
        return series.run_filter(self.lattice, rows, self.parameters[rows], targets, keep_history)

    def subtract_regression(
        self, series: DifferencedSeries, has_constant: bool, rows: IntArray
    ) -> FloatArray:
        """Return the target of `series` less the regression of each of `rows`.

        The shape is (rows, steps), or (1, steps) if all have the same slopes.
        """
        slopes = self.slopes[rows]
        if (slopes == slopes[0]).all():
            slopes = slopes[:1]
        # One product for each row, whose rounding then does not depend on the other rows.
        return series.target - (series.get_regressors(has_constant) @ slopes[:, :, None])[:, :, 0]


class LikelihoodProblem:
    """The likelihood of a regression with ARIMA errors on `series`.

    `fixed_slopes` fixes the slopes of the last len(fixed_slopes) regressors. The other slopes are
    estimated separately for each order.
    """

    def __init__(
        self, series: DifferencedSeries, has_constant: bool, fixed_slopes: FloatArray | None = None
    ) -> None:
        self.series = series
        self.fixed_slopes = np.empty(0) if fixed_slopes is None else fixed_slopes
        columns, n = series.get_regressors(has_constant), series.n
        check_degrees_of_freedom(series.observation_count - columns.shape[1])
        free_count = columns.shape[1] - len(self.fixed_slopes)
        target = series.target - columns[:, free_count:] @ self.fixed_slopes
        regressors = columns[:, :free_count]

        # The kernel receives orthonormal regressors and the least-squares residuals of the target,
        # so neither the units nor a large offset reduce its precision.
        self.orthonormalizer, self.ols_slopes = np.empty((0, 0)), np.zeros(free_count)
        if free_count:
            self.orthonormalizer = _compute_orthonormalizer(regressors[:n])
            regressors = regressors @ self.orthonormalizer
            for _ in range(2):
                projection = target[:n] @ regressors[:n]
                target = target - regressors @ projection
                self.ols_slopes = self.ols_slopes + projection
        self.is_exact_fit = is_negligible(target[:n], series.filled)
        self.scale = 1.0 if self.is_exact_fit else math.sqrt(target[:n] @ target[:n] / n)
        self.data = np.empty((free_count + 1, len(target)))
        self.data[:-1], self.data[-1] = regressors.T, target / self.scale

    def estimate_orders(
        self,
        lattice: Lattice,
        start_strategy: StartStrategy,
        without_constant: Estimates | None = None,
    ) -> Estimates:
        """Estimate every order of `lattice` by maximum likelihood.

        The models in `without_constant` are nested in these, so they provide additional starts.
        """
        order_count = len(lattice.orders)
        sweep = self._allocate_sweep(
            lattice, np.arange(order_count), np.zeros((order_count, lattice.offsets[4]))
        )
        if without_constant is not None:
            nested_deviance = -2 * without_constant.loglik - self._deviance_offset
            sweep = sweep._replace(
                nested_parameters=without_constant.parameters, nested_deviance=nested_deviance
            )
        return self._run_sweep(
            lattice,
            sweep if self.is_exact_fit else sweep._replace(start_strategy=start_strategy.value),
        )

    def evaluate_orders(
        self, lattice: Lattice, rows: IntArray, parameters: FloatArray
    ) -> Estimates:
        """Evaluate `rows` of `lattice` at the padded `parameters`, with the slopes profiled out."""
        return self._run_sweep(lattice, self._allocate_sweep(lattice, rows, parameters))

    @property
    def _deviance_offset(self) -> float:
        """The difference between -2 log L and the kernel's deviance."""
        n = self.series.observation_count
        return n * (1 + math.log(2 * math.pi / n) + 2 * math.log(self.scale))

    def _allocate_sweep(
        self, lattice: Lattice, rows: IntArray, parameters: FloatArray
    ) -> SweepWorkspace:
        return self.series.allocate_sweep(lattice, rows, parameters, len(self.data) - 1)

    def _run_sweep(self, lattice: Lattice, sweep: SweepWorkspace) -> Estimates:
        self.series.run_kernel(sweep, self.data)
        loglik = -0.5 * (sweep.deviance + self._deviance_offset)
        free_count = len(self.orthonormalizer)
        slopes = np.empty((len(loglik), free_count + len(self.fixed_slopes)))
        orthonormal_slopes = self.ols_slopes + sweep.slopes * self.scale
        slopes[:, :free_count] = orthonormal_slopes @ self.orthonormalizer.T
        slopes[:, free_count:] = self.fixed_slopes
        return Estimates(
            lattice,
            sweep.parameters,
            loglik=np.full_like(loglik, np.inf) if self.is_exact_fit else loglik,
            variance=sweep.variance * (0.0 if self.is_exact_fit else self.scale**2),
            slopes=slopes,
            mean=self.series.compute_forecasts(sweep.errors * self.scale),
            observation_count=self.series.observation_count,
        )


def _compute_orthonormalizer(regressors: FloatArray) -> FloatArray:
    """Return W such that `regressors @ W` is orthonormal.

    The common case of a single column, the constant, skips the QR decomposition.
    """
    if regressors.shape[1] == 1 and (norm := np.linalg.norm(regressors)):
        return np.array([[1 / norm]])
    return np.linalg.inv(np.linalg.qr(regressors, mode="r"))
