"""Prepare a window for the kernel: difference it, mark its gaps and allocate the workspaces."""

from dataclasses import dataclass

import numpy as np

from selection.base.arrays import BoolArray, FloatArray, IntArray
from selection.base.errors import FitError
from selection.features.seasonality import fill_gaps
from selection.features.window import Window
from selection.models.arima.differencing import has_every_phase
from selection.models.arima.kernel import StartStrategy, SweepWorkspace, run_sweep
from selection.models.arima.lattice import Lattice
from selection.models.arima.likelihood import ERRORS, POLYNOMIAL_ROW_COUNT, FilterWorkspace
from selection.models.arima.structure import Structure
from selection.numerics.optimizer import allocate_optimizer
from selection.numerics.simd import allocate_lanes

# With more gaps, estimation uses the gap factor: the dummies' cost grows with their count squared.
MAX_GAP_DUMMIES = 32


@dataclass(frozen=True, eq=False)
class DifferencedSeries:
    """A differenced window and its horizon, without the first `structure.startup_length` steps."""

    structure: Structure
    target: FloatArray  # (steps,), transformed; gaps hold an arbitrary finite placeholder
    regressors: FloatArray  # (steps, k), with the constant first if the structure allows one
    is_missing: BoolArray  # (steps,)
    impulses: FloatArray  # the differencing polynomial, then each start-up gap's effect
    filled: FloatArray  # the transformed window with its gaps filled, before differencing
    n: int  # steps up to the last observation
    complete_length: int  # steps before the first gap
    observation_count: int
    horizon: int

    def get_regressors(self, has_constant: bool) -> FloatArray:
        """Return the regressors (steps, k), with the constant only if `has_constant`."""
        if has_constant or not self.structure.constant_name:
            return self.regressors
        return self.regressors[:, 1:]

    def compute_forecasts(self, errors: FloatArray) -> FloatArray:
        """Return forecasts (N, horizon) from prediction `errors` that end at the last step.

        Future steps hold the placeholder `filled[-1]`, so a forecast is that less its error.
        """
        return self.filled[-1] - errors[:, errors.shape[1] - self.horizon :]

    def run_filter(
        self,
        lattice: Lattice,
        rows: IntArray,
        parameters: FloatArray,
        targets: FloatArray,
        keep_history: bool,
    ) -> SweepWorkspace:
        """Filter each row of `targets` (N, steps) with its entry of `rows` and of `parameters`.

        With `keep_history`, the result has the error and its variance at every step. Otherwise it
        has only the errors of the horizon. Consecutive targets with the same model share one pass.
        """
        sweep = self.allocate_sweep(lattice, rows, parameters, 0)._replace(targets=targets)
        if keep_history:
            errors, variances = np.empty((2, *targets.shape))
            sweep = sweep._replace(errors=errors, variances=variances)
        self.run_kernel(sweep, np.empty((1, len(self.target))))
        return sweep

    def allocate_sweep(
        self, lattice: Lattice, rows: IntArray, parameters: FloatArray, regressor_count: int
    ) -> SweepWorkspace:
        """Return a workspace that evaluates `rows` of `lattice` at `parameters` (N, k)."""
        order_count, k = parameters.shape
        empty = np.empty((0, 0))
        return SweepWorkspace(
            StartStrategy.NONE.value,
            lattice.orders[rows],
            lattice.parents,
            lattice.offsets,
            targets=empty,
            nested_parameters=empty,
            nested_deviance=np.empty(0),
            parameters=parameters,
            deviance=np.zeros(order_count),
            variance=np.empty(order_count),
            slopes=np.empty((order_count, regressor_count)),
            errors=np.empty((order_count, self.horizon)),
            variances=empty,
            start=np.empty(k),
        )

    def run_kernel(self, sweep: SweepWorkspace, data: FloatArray) -> None:
        """Fill in `sweep`. `data` (columns, steps) holds the regressors and then the target."""
        m = self.structure.m
        startup_length = self.structure.startup_length
        column_count = len(data)
        p, P, q, Q = sweep.orders.max(axis=0).tolist()
        width = max(p + m * P + startup_length, q + m * Q) + 2
        gap_count = np.count_nonzero(
            self.is_missing if len(sweep.variances) else self.is_missing[: self.n]
        )
        dummy_spans = self._allocate_dummy_spans(sweep)
        row_count = column_count + len(dummy_spans)
        workspace = FilterWorkspace(
            data,
            allocate_lanes(min(len(sweep.targets), 1), len(self.is_missing)),
            self.is_missing,
            dummy_spans,
            difference_polynomial=self.impulses[0],
            diffuse_impulses=self.impulses[1:],
            m=m,
            n=self.n,
            complete_length=self.complete_length,
            observation_count=self.observation_count,
            order=np.zeros(4, dtype=np.int64),
            polynomial_rows=allocate_lanes(
                POLYNOMIAL_ROW_COUNT, 3 * width + row_count + p + P + q + Q
            ),
            series_rows=allocate_lanes(ERRORS + row_count, len(self.is_missing) + width + 1),
            gap_factor=allocate_lanes(
                min(int(gap_count) + len(self.impulses) - 1, width) + 2, width
            ),
            gram=allocate_lanes(row_count, row_count),
        )
        optimizer = allocate_optimizer(int(sweep.orders.sum(axis=1).max()), self.n)
        run_sweep(workspace, optimizer, sweep)

    def _allocate_dummy_spans(self, sweep: SweepWorkspace) -> IntArray:
        """Return `FilterWorkspace.dummy_spans`: empty unless `sweep` estimates with few gaps."""
        gap_count = self.n - self.observation_count  # start-up gaps included
        if sweep.start_strategy == StartStrategy.NONE or not 0 < gap_count <= MAX_GAP_DUMMIES:
            return np.empty((0, 2), dtype=np.int64)
        spans = np.zeros((gap_count, 2), dtype=np.int64)
        spans[len(self.impulses) - 1 :, 0] = np.flatnonzero(self.is_missing[: self.n])
        return spans


def difference_window(structure: Structure, window: Window) -> DifferencedSeries:
    """Transform and difference `window`, which must start with an observation.

    Raise `FitError` if it has too few observations for the differencing of `structure`.
    """
    y, startup_length = structure.transform.apply(window.y), structure.startup_length
    is_missing = np.concatenate([np.isnan(y), np.ones(window.horizon, dtype=bool)])
    observed_indices = np.flatnonzero(~is_missing)
    check_degrees_of_freedom(len(observed_indices) - startup_length)
    if structure.D and not has_every_phase(y, structure.m):
        raise FitError("seasonal differencing needs every season to be observed at least once")
    filled = fill_gaps(y, structure.m)
    return DifferencedSeries(
        structure,
        structure.apply_differencing(np.concatenate([filled, np.full(window.horizon, filled[-1])])),
        structure.build_regressors(
            window, structure.constant_name is not None, is_differenced=True
        ),
        is_missing[startup_length:],
        _compute_impulse_responses(structure, is_missing),
        filled,
        n=int(observed_indices[-1]) + 1 - startup_length,
        complete_length=max(int(np.append(is_missing, True).argmax()) - startup_length, 0),
        observation_count=len(observed_indices) - startup_length,
        horizon=window.horizon,
    )


def check_degrees_of_freedom(degrees_of_freedom: int) -> None:
    """Raise `FitError` if differencing and regressors leave no `degrees_of_freedom`."""
    if degrees_of_freedom < 1:
        raise FitError("too few observations for its differencing and regressors")


def _compute_impulse_responses(structure: Structure, is_missing: BoolArray) -> FloatArray:
    """Return the differencing polynomial, then the differenced impulse of each start-up gap."""
    indices = [structure.startup_length, *np.flatnonzero(is_missing[: structure.startup_length])]
    impulses = np.zeros((2 * structure.startup_length + 1, len(indices)))
    impulses[indices, np.arange(len(indices))] = 1
    return structure.apply_differencing(impulses).T.copy()
