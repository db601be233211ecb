"""The pilot regression: slopes under one small ARIMA order, shared by all orders of a grid.

This is feasible generalized least squares. The order is estimated on the residuals of ordinary
least squares, and its filter then whitens the regressors and the target.
"""

from dataclasses import dataclass

import numpy as np

from search_spaces.arima import Order
from selection.base.arrays import FloatArray
from selection.features.seasonality import is_negligible
from selection.models.arima.differenced import DifferencedSeries, check_degrees_of_freedom
from selection.models.arima.kernel import StartStrategy
from selection.models.arima.lattice import Lattice, build_lattice
from selection.models.arima.problem import LikelihoodProblem


@dataclass(frozen=True, eq=False)
class PilotRegression:
    """A least-squares fit of the whitened target on the whitened regressors."""

    series: DifferencedSeries
    r_factor: FloatArray  # (k + 1, k + 1): R of the QR decomposition of [regressors, target]

    @property
    def slopes(self) -> FloatArray:
        """The regression coefficients (k,), with the constant's first if there is one."""
        regressor_factor = self.r_factor[:-1, :-1]
        # The slope of a regressor that varies only in gaps is not identified.
        is_unidentified = np.diag(regressor_factor) == 0
        return np.asarray(
            np.linalg.solve(regressor_factor + np.diag(is_unidentified), self.r_factor[:-1, -1])
        )

    def compute_loglik(self, regressor_count: int) -> float:
        """Return log L, up to a constant, with the first `regressor_count` regressors.

        It is infinite for an exact fit.
        """
        n, residual_components = self.series.observation_count, self.r_factor[regressor_count:, -1]
        deviation = np.sqrt(residual_components @ residual_components / n)
        if is_negligible(deviation, self.series.filled):
            return np.inf
        return float(-n * np.log(deviation))


def get_pilot_order(m: int) -> Order:
    """Return the pilot's (p, q, P, Q), which has a seasonal MA term if `m` > 1."""
    return 2, 1, 0, int(m > 1)


def fit_pilot_regression(series: DifferencedSeries, iteration_count: int = 1) -> PilotRegression:
    """Fit the pilot regression, starting each iteration from the previous one's slopes.

    Raise `FitError` if `series` has too many regressors for its observations.
    """
    check_degrees_of_freedom(series.observation_count - series.regressors.shape[1])
    lattice = build_lattice(frozenset({get_pilot_order(series.structure.m)}))
    columns = np.column_stack([series.regressors, series.target])
    pilot = PilotRegression(series, np.asarray(np.linalg.qr(columns[: series.n], mode="r")))
    for _ in range(iteration_count):
        estimates = LikelihoodProblem(series, True, pilot.slopes).estimate_orders(
            lattice, StartStrategy.SINGLE
        )
        best_row = int(np.nan_to_num(estimates.loglik, nan=-np.inf).argmax())
        whitened = whiten_columns(
            series, columns, lattice, best_row, estimates.parameters[best_row]
        )
        pilot = PilotRegression(series, np.asarray(np.linalg.qr(whitened, mode="r")))
    return pilot


def whiten_columns(
    series: DifferencedSeries,
    columns: FloatArray,
    lattice: Lattice,
    row: int,
    parameters: FloatArray,
) -> FloatArray:
    """Return the standardized prediction errors of `columns` (steps, k) at the observed steps.

    The filter is that of `row` of `lattice` at `parameters`.
    """
    k = columns.shape[1]
    sweep = series.run_filter(
        lattice, np.full(k, row), np.tile(parameters, (k, 1)), columns.T.copy(), keep_history=True
    )
    return (sweep.errors / np.sqrt(sweep.variances[:1]))[:, ~series.is_missing].T
