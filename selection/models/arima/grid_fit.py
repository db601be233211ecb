"""Fit a grid of orders on one window, and compare them by an information criterion."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from selection.base.arrays import BoolArray, FloatArray, IntArray
from selection.base.errors import FitError
from selection.features.window import Window
from selection.models.arima.candidates import OrderGrid, SweepConfig
from selection.models.arima.differenced import difference_window
from selection.models.arima.factors import (
    expand_factor,
    find_cancelling_factors,
    has_inverse_root_beyond,
)
from selection.models.arima.kernel import StartStrategy
from selection.models.arima.lattice import Lattice, build_lattice
from selection.models.arima.pilot import fit_pilot_regression
from selection.models.arima.problem import Estimates, LikelihoodProblem
from selection.models.arima.sample import TrainingSample
from selection.models.arima.structure import Structure
from selection.models.criteria import compute_akaike_weights, compute_criterion

# A factor with a partial autocorrelation beyond this is treated as having a unit root.
UNIT_ROOT_THRESHOLD = 0.99
# The same threshold in the kernel's parameterization of AR, seasonal AR, MA and seasonal MA.
PARAMETER_THRESHOLDS = np.array(
    [
        np.arctanh(UNIT_ROOT_THRESHOLD),
        np.arctanh(UNIT_ROOT_THRESHOLD),
        UNIT_ROOT_THRESHOLD,
        UNIT_ROOT_THRESHOLD,
    ]
)


@dataclass(frozen=True, eq=False)
class GridFitResult:
    """A lattice fitted without a constant (rows 0..N-1) and optionally with one (rows N..2N-1)."""

    config: SweepConfig
    structure: Structure
    sample: TrainingSample
    estimates: tuple[Estimates, ...]  # without a constant, then optionally with one

    @property
    def window(self) -> Window:
        return self.sample.window

    @property
    def lattice(self) -> Lattice:
        return self.estimates[0].lattice

    def get_rows(self, grid: OrderGrid) -> IntArray:
        """Return the row of each pair in `grid`."""
        with_constant = (
            constant
            for constant in grid.constants
            if has_constant(self.config, self.structure, constant)
        )
        return _get_grid_rows(self.lattice, grid, frozenset(with_constant))

    def get_order_choice(self, row: int) -> tuple[tuple[int, int, int, int], bool]:
        """Return the (p, q, P, Q) of `row`, and whether it has a constant."""
        order_tuples = self.lattice.order_tuples
        return order_tuples[row % len(order_tuples)], row >= len(order_tuples)

    @cached_property
    def loglik(self) -> FloatArray:
        return np.concatenate([estimates.loglik for estimates in self.estimates])

    @cached_property
    def parameter_count(self) -> IntArray:
        """Each row's number of coefficients, plus one for the variance."""
        arma_counts = self.lattice.orders.sum(axis=1)
        return np.concatenate(
            [arma_counts + estimates.slopes.shape[1] + 1 for estimates in self.estimates]
        )

    @cached_property
    def is_overparameterized(self) -> BoolArray:
        """Whether each row's AICc is undefined. In R, its correction would favor these orders."""
        return self.estimates[0].observation_count - self.parameter_count - 1 <= 0

    @cached_property
    def has_failed(self) -> BoolArray:
        return self.is_overparameterized | np.isnan(self.loglik)

    def describe_failure(self, row: int) -> str:
        """Return the reason why `row` failed."""
        if self.is_overparameterized[row]:
            return "too few observations for this many coefficients"
        return "the likelihood could not be computed"

    @cached_property
    def parameters(self) -> FloatArray:
        """Each row's ARMA parameters, in the kernel's padded layout."""
        return np.concatenate([estimates.parameters for estimates in self.estimates])

    @cached_property
    def has_unit_root(self) -> BoolArray:
        """(rows, 4): whether the AR, seasonal AR, MA or seasonal MA factor has a unit root."""
        factor = np.repeat(np.arange(4), np.diff(self.lattice.offsets))
        is_beyond = np.abs(self.parameters) > PARAMETER_THRESHOLDS[factor]
        has_root = is_beyond @ (factor[:, None] == np.arange(4))
        # One root of a long MA factor can reach the circle while its reflections stay moderate.
        for index in () if self.structure.startup_length else (2, 3):
            coefficients = expand_factor(self.lattice, self.parameters, index)
            has_root[:, index] |= has_inverse_root_beyond(coefficients, UNIT_ROOT_THRESHOLD)
        return has_root

    @cached_property
    def has_ar_unit_root(self) -> BoolArray:
        return self.has_unit_root[:, 0] | self.has_unit_root[:, 1]

    @cached_property
    def is_inadmissible(self) -> BoolArray:
        """Whether each row has a unit root for which the selection of a single order skips it.

        That is an AR unit root, or an MA unit root if nothing was differenced, which makes the
        standard errors of the mean and the slopes far too small. After differencing, an MA unit
        root only cancels a difference, and skipping those rows too reduced accuracy on M3.
        """
        if self.structure.startup_length:
            return self.has_ar_unit_root
        return np.asarray(self.has_unit_root.any(axis=1))

    @cached_property
    def has_cancelling_factors(self) -> BoolArray:
        """(rows, 2): whether the nonseasonal, or the seasonal, AR and MA factors nearly cancel."""
        return find_cancelling_factors(self.lattice, self.parameters)

    def compute_criterion(self, name: str) -> FloatArray:
        """Return each row's information criterion `name`, or NaN if the row failed."""
        values = compute_criterion(
            name, self.loglik, self.parameter_count, self.estimates[0].observation_count
        )
        return np.where(self.has_failed, np.nan, values)

    @property
    def mean(self) -> FloatArray:
        """Each row's forecasts (rows, horizon) from the fitted window, on the transformed scale."""
        return np.concatenate([estimates.mean for estimates in self.estimates])

    def compute_weights(self, grid: OrderGrid, is_average: bool) -> tuple[IntArray, FloatArray]:
        """Return the rows of `grid` to average, best first, and their weights.

        Unless `is_average`, return only the best admissible row. An average has no standard
        errors, so it skips only AR unit roots.
        """
        key = (self.estimates, grid, self.config.criterion, self.config.is_transformed)
        rows, weights = self.window.memoize(
            key, lambda: self._compute_average_weights(grid, self.has_ar_unit_root)
        )
        if is_average:
            return rows, weights
        if self.is_inadmissible[rows[0]]:
            rows, _ = self._compute_average_weights(grid, self.is_inadmissible)
        return rows[:1], np.ones(1)

    def _compute_average_weights(
        self, grid: OrderGrid, is_skipped: BoolArray
    ) -> tuple[IntArray, FloatArray]:
        is_allowed = np.zeros(len(self.has_failed), dtype=bool)
        is_allowed[self.get_rows(grid)] = True
        has_mean = is_allowed[len(self.lattice.orders) :] & (self.structure.constant_name == "mean")
        has_mean_failed = (
            has_mean.any() and self.has_failed[len(self.lattice.orders) :][has_mean].all()
        )
        is_allowed &= ~self.has_failed
        # If no order with a mean can be fitted, the others would forecast zero.
        if has_mean_failed or not is_allowed.any():
            raise FitError("too few observations for any order")
        is_preferred = is_allowed & ~is_skipped
        rows = np.flatnonzero(is_preferred if is_preferred.any() else is_allowed)
        values = self.compute_criterion(self.config.criterion)[rows]
        indices, weights = compute_akaike_weights(values, self.parameter_count[rows], average=True)
        return rows[indices], weights


def fit_structure(
    config: SweepConfig, structure: Structure, sample: TrainingSample, *grids: OrderGrid
) -> GridFitResult:
    """Fit all orders of `grids` on `sample`.

    Estimates are cached on its window, and shared by configs that resolve to the same structure.
    """
    window = sample.window
    orders = frozenset().union(*(grid.orders for grid in grids))
    needs_constant = any(
        has_constant(config, structure, option) for grid in grids for option in grid.constants
    )
    cached_estimates: list[tuple[Estimates, ...]] = window.memoize((structure, config.effort), list)
    for estimates in cached_estimates:
        if len(estimates) > needs_constant and orders <= estimates[0].lattice.row_by_order.keys():
            return GridFitResult(config, structure, sample, estimates)
    cached_estimates.append(
        _estimate_lattice(structure, window, build_lattice(orders), needs_constant, config.effort)
    )
    return GridFitResult(config, structure, sample, cached_estimates[-1])


@lru_cache(maxsize=256)
def _get_grid_rows(
    lattice: Lattice, grid: OrderGrid, with_constant: frozenset[bool | None]
) -> IntArray:
    """Return the row of each pair in `grid`. Options in `with_constant` resolve to a constant."""
    row_by_order, order_count = lattice.row_by_order, len(lattice.orders)
    rows = [
        row_by_order[order] + order_count * (constant in with_constant)
        for order, constant in grid.pairs
    ]
    return np.array(rows, dtype=np.int64)


def _estimate_lattice(
    structure: Structure, window: Window, lattice: Lattice, needs_constant: bool, effort: str
) -> tuple[Estimates, ...]:
    """Estimate `lattice` without a constant, and also with one if `needs_constant`."""
    series, fixed_slopes = difference_window(structure, window), None
    is_backtest = window.horizon > 0
    is_multistart = effort == "full" or (effort == "medium" and not is_backtest)
    start_strategy = StartStrategy.MULTIPLE if is_multistart else StartStrategy.SINGLE
    if effort == "low" and (regressor_count := series.get_regressors(has_constant=False).shape[1]):
        fixed_slopes = fit_pilot_regression(series).slopes[-regressor_count:]
    problem = LikelihoodProblem(series, False, fixed_slopes)
    without_constant = problem.estimate_orders(lattice, start_strategy)
    if not needs_constant:
        return (without_constant,)
    problem = LikelihoodProblem(series, True, fixed_slopes)
    return without_constant, problem.estimate_orders(lattice, start_strategy, without_constant)


def has_constant(config: SweepConfig, structure: Structure, constant: bool | None) -> bool:
    """Return whether the option `constant` of an `OrderChoice` gives a constant in `structure`."""
    if constant is None:
        return config.is_transformed and structure.constant_name == "mean"
    return constant and structure.constant_name is not None
