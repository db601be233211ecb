"""A fitted analogue model: one kernel ridge regression for each future cycle."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from selection.base.arrays import FloatArray, IntArray
from selection.base.deadline import check_deadline
from selection.base.errors import FitError
from selection.features.transforms import IDENTITY
from selection.features.window import Window
from selection.models.analogues.features import MAX_CONTEXT_CYCLES, CycleSeries
from selection.models.analogues.kernel_ridge import KernelRidge
from selection.models.prediction import PROBABILITIES, Prediction

# Time grows with the cube of the examples. Three years of days forecast no better than two.
MAX_EXAMPLES = 730
MIN_EXAMPLES = 8
PENALTIES = (0.07, 1.5)  # for series with a strong pattern, and for noisy ones
# The extra kernel weight of neighbors in time. It applies only at offset 0 without overlap, since
# the outputs of neighboring examples otherwise share their noise.
LOCAL_WEIGHT = 0.15
# For the same reason, leave-one-out errors are too small by this power of 1 + offset.
OFFSET_ERROR_EXPONENT = 0.07
RECURSION_ERROR_EXPONENT = 0.25  # Errors grow as this power of the number of recursive passes.
# The quantiles of a Laplace distribution whose mean absolute value is 1.
LAPLACE_QUANTILES = np.sign(0.5 - PROBABILITIES) * np.log(1 - np.abs(2 * PROBABILITIES - 1))


@dataclass(frozen=True, eq=False)
class AnalogueFit:
    """The model of one window. Each regression is fitted when it is first needed."""

    _series: CycleSeries
    _fixed_penalty: float | None = None  # selected on an earlier window
    _regressions: dict[int, KernelRidge] = field(default_factory=dict)  # by cycle offset

    transform = IDENTITY

    @classmethod
    def from_window(cls, window: Window, penalty: float | None = None) -> AnalogueFit:
        """Return the model of `window`. Raises `FitError` if it has too few cycles."""
        max_length = (MAX_EXAMPLES + 2 * MAX_CONTEXT_CYCLES) * window.season_length
        series = CycleSeries.from_window(window.get_recent(max_length))
        fit = cls(series, penalty)
        if len(fit._find_origins(series.context_cycles - 1)) < MIN_EXAMPLES:
            raise FitError("there are too few cycles to compare")
        return fit

    @property
    def params(self) -> dict[str, float]:
        return {
            "cycle": self._series.cycle_length,
            "examples": len(self._find_origins(0)),
            "penalty": self._penalty,
        }

    @property
    def residuals(self) -> FloatArray:
        """All NaN: the model forecasts whole cycles, so it has no one-step errors."""
        return np.full(len(self._series.y), np.nan)

    def predict(self, known: FloatArray) -> Prediction:
        series = CycleSeries.from_window(self._series.window.extend_horizon(known))
        horizon, invert = len(known), series.scaler.restore_values
        center, origin = self._predict_scaled(series), np.array([len(series.y)])
        errors = np.hstack(
            [
                self._fit_regression(offset).predict_absolute_errors(
                    series.build_features(origin, offset)
                )
                * (1 + offset) ** OFFSET_ERROR_EXPONENT
                for offset in series.get_direct_offsets(horizon)
            ]
        )
        pass_counts = 1 + np.arange(horizon) // len(errors)
        errors = np.resize(errors, horizon) * pass_counts**RECURSION_ERROR_EXPONENT
        half_width = math.sqrt(math.pi / 2) * errors  # a normal's standard deviation
        deviation = (invert(center + half_width) - invert(center - half_width)) / 2
        if series.has_overlapping_examples:  # Leave-one-out errors are too small to be trusted.
            return Prediction(invert(center), deviation)
        quantiles = invert(center + LAPLACE_QUANTILES[:, None] * errors)
        return Prediction(invert(center), deviation, quantiles=quantiles)

    def predict_point(self, window: Window) -> FloatArray:
        """Forecast the fitted window, or a later `window` with the same penalty."""
        fit = self if window.refit else AnalogueFit.from_window(window, self._penalty)
        return fit._series.scaler.restore_values(fit._predict_scaled(fit._series))

    def summary(self) -> str:
        return "\n".join(f"{name:10}{value:10.4g}" for name, value in self.params.items())

    @cached_property
    def _penalty(self) -> float:
        """The one of PENALTIES with the least mean absolute leave-one-out error at offset 0."""
        if self._fixed_penalty is not None:
            return self._fixed_penalty
        examples, local_weight = self._build_examples(0), self._get_local_weight(0)
        self._regressions[0] = min(
            (KernelRidge.from_examples(*examples, penalty, local_weight) for penalty in PENALTIES),
            key=lambda regression: np.abs(regression.compute_leave_one_out_errors()).mean(),
        )
        return self._regressions[0].penalty

    def _predict_scaled(self, series: CycleSeries) -> FloatArray:
        """Return the standardized forecasts (horizon,), recursively beyond the direct offsets."""
        n, horizon = len(series.y), series.window.horizon
        while (remaining_steps := n + horizon - len(series.y)) > 0:
            origin = np.array([len(series.y)])
            changes = [
                self._fit_regression(offset).predict(series.build_features(origin, offset))
                for offset in series.get_direct_offsets(remaining_steps)
            ]
            forecasts = series.compute_levels(origin) + np.hstack(changes)
            series = replace(series, y=np.append(series.y, forecasts))
        return series.y[n : n + horizon]

    def _fit_regression(self, offset: int) -> KernelRidge:
        penalty = self._penalty  # Selecting it fits offset 0.
        if offset not in self._regressions:
            check_deadline()
            self._regressions[offset] = KernelRidge.from_examples(
                *self._build_examples(offset), penalty, self._get_local_weight(offset)
            )
        return self._regressions[offset]

    def _get_local_weight(self, offset: int) -> float:
        return 0.0 if offset or self._series.has_overlapping_examples else LOCAL_WEIGHT

    def _build_examples(self, offset: int) -> tuple[FloatArray, FloatArray]:
        """Return the features (examples, p) and outputs (examples, cycle_length) at `offset`."""
        series, origins = self._series, self._find_origins(offset)
        cycles = series.slice_cycles(series.y, origins, offset)[:, 0]
        return series.build_features(origins, offset), cycles - series.compute_levels(origins)

    def _find_origins(self, offset: int) -> IntArray:
        """Return the origins whose cycle at `offset` has an observation, the latest first."""
        series, y = self._series, self._series.window.y
        first = series.context_cycles * series.cycle_length
        last = len(y) - (offset + 1) * series.cycle_length
        origins = np.arange(last, first - 1, -series.stride)[:MAX_EXAMPLES]
        return origins[~np.isnan(series.slice_cycles(y, origins, offset)).all(axis=(1, 2))]
