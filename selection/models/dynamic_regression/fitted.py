"""The fitted model: g(y) = effects + baseline + error, and y = 0 on closed steps.

The transform g is the square root, or the identity if y has negative values.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from selection.base.arrays import BoolArray, FloatArray
from selection.features.calendar import MAX_DAILY_STEP_DAYS, get_step_days
from selection.features.dates import get_local_steps
from selection.features.transforms import IDENTITY, RootTransform, Transform
from selection.features.window import Window
from selection.models.diagnostics import format_ljung_box_test
from selection.models.dynamic_regression.baseline import YEAR_DAYS, Baseline
from selection.models.dynamic_regression.design import build_terms
from selection.models.dynamic_regression.effects import estimate_date_effect, estimate_effects
from selection.models.prediction import Prediction
from selection.preprocessing.extrapolation import append_lagged_columns
from selection.preprocessing.lags import Lag
from selection.preprocessing.launch import compute_transient_length
from selection.preprocessing.windows import PreprocessingResult

MAX_HISTORY_STEPS = 10_000  # Over a year of hours.
MIN_CYCLES = 1.25  # One cycle sets the initial season, and the rest evaluates it.
MIN_LEAD = 4  # Forecasts are compared at this lead or at the shortest period, if that is longer.
# In leads. The smoothers have followed an older level shift, which may also be seasonal.
MAX_SHIFT_AGE = 6
PHASE_PRIOR_COUNT = 10  # Errors of average size that are added to those of each phase.
EXTRAPOLATION_ERROR = 0.5  # The relative error of the part of an effect beyond its past range.


@dataclass(frozen=True, eq=False)
class Components:
    """The model's parts over the past and future steps of a window, in units of `scale`."""

    is_open: BoolArray  # (n + horizon,)
    root: RootTransform
    scale: float  # The standard deviation of g(y).
    effects: dict[str, FloatArray]  # (n + horizon,) each
    baseline: Baseline

    @classmethod
    def from_window(cls, window: Window, preprocessed: PreprocessingResult) -> Components:
        """Fit the model without the launch, closures and outliers that `preprocessed` has found.

        Raises `FitError` if no observation remains.
        """
        is_open = preprocessed.effects.compute_adjustment(window).factor > 0
        n, step_days = len(window.y), get_step_days(window.grid)
        window = append_lagged_columns(window, _select_lags(preprocessed))
        window = replace(window, y=mask_target(preprocessed)).get_recent(MAX_HISTORY_STEPS)
        offset, n = n - len(window.y), len(window.y)
        root = RootTransform.from_values(window.y)
        y = root.transform_values(window.y)
        scale = float(np.nanstd(y) if np.nanmin(y) < np.nanmax(y) else abs(y[0]) or 1)
        window = replace(window, y=y / scale)

        steps = get_local_steps(window)
        periods = [m for m in window.seasons if n >= MIN_CYCLES * m]
        # A year has no whole number of weeks, and holidays move within it.
        exact_periods = [m for m in periods if step_days > 7 or abs(m * step_days - YEAR_DAYS) > 7]
        lead = max(min(exact_periods, default=1), MIN_LEAD)
        shifts = [index - offset for index in preprocessed.level_shifts.effects]
        terms = build_terms(window, [t for t in shifts if n - t <= MAX_SHIFT_AGE * lead])
        effects = estimate_effects(window, terms, steps, max(exact_periods, default=1))
        values = window.y - sum(effect[:n] for effect in effects.values())
        if 1 <= step_days < MAX_DAILY_STEP_DAYS:
            effects["fixed dates"] = estimate_date_effect(replace(window, y=values))
            values -= effects["fixed dates"][:n]
        periods = exact_periods if step_days < 7 else periods
        baseline = Baseline(values, steps, periods, step_days, lead)
        return cls(is_open[offset:], root, scale, effects, baseline)

    @property
    def point(self) -> FloatArray:
        """The forecasts (horizon,) in the original units."""
        return self.restore(self.baseline.forecast(self.baseline.lead))[len(self.baseline.values) :]

    def restore(self, baseline_values: FloatArray) -> FloatArray:
        """Return `baseline_values` (n + horizon,) with the effects, in the original units."""
        values = self.scale * (baseline_values + sum(self.effects.values()))
        return np.where(self.is_open, self.root.restore_values(values), 0.0)

    def estimate_deviation(self) -> FloatArray:
        """Return the standard deviation (horizon,) of the forecast errors, in units of `scale`.

        The variance is linear in the lead, through the mean squared errors at lead 1 and at
        `baseline.lead`. It is multiplied by the relative variance of the step's phase.
        """
        baseline, n = self.baseline, len(self.baseline.values)
        forecasts = np.array([baseline.forecast(lead)[:n] for lead in (1, baseline.lead)])
        squares = (baseline.values - forecasts) ** 2
        indices = np.flatnonzero(~np.isnan(squares).any(axis=0))
        if not len(indices):
            return np.ones(len(baseline.steps) - n)
        first_mse, last_mse = squares[:, indices].mean(axis=1)
        slope = max(last_mse - first_mse, 0) / (baseline.lead - 1)
        variance = first_mse + slope * np.arange(len(baseline.steps) - n)
        period = min(baseline.periods, default=1)
        phases = baseline.steps % period
        sums = np.bincount(phases[indices], squares[1, indices] / (last_mse or 1), period)
        counts = np.bincount(phases[indices], minlength=period)
        ratios = (sums + PHASE_PRIOR_COUNT) / (counts + PHASE_PRIOR_COUNT)
        return np.sqrt(variance * ratios[phases[n:]])

    def estimate_extrapolation_deviation(self) -> FloatArray:
        """Return the standard deviation (horizon,) of extrapolated effects, in units of `scale`.

        Past errors do not show whether an effect stays linear far outside its past range. The
        deviation is 0 up to half of that range's width beyond it.
        """
        n = len(self.baseline.values)
        effect = sum(self.effects.values(), np.zeros(len(self.is_open)))
        low, high = effect[:n].min(), effect[:n].max()
        excess = np.abs(effect[n:] - (low + high) / 2) - (high - low)
        return EXTRAPOLATION_ERROR * excess.clip(0)


@dataclass(frozen=True, eq=False)
class FittedDynamicRegression:
    """The model of one window. Its estimates do not depend on the horizon."""

    _window: Window
    _preprocessed: PreprocessingResult
    _components: Components

    transform = IDENTITY

    @classmethod
    def from_window(
        cls, window: Window, preprocessed: PreprocessingResult
    ) -> FittedDynamicRegression:
        """Fit the model. Raises `FitError` if `window` has no usable observation."""
        return cls(window, preprocessed, Components.from_window(window, preprocessed))

    @property
    def params(self) -> dict[str, float]:
        """Weighted mean rates, the weights of the baseline's parts, and the size of each effect.

        An effect's size is its past standard deviation, as a fraction of that of g(y).
        """
        baseline, n = self._components.baseline, len(self._components.baseline.values)
        rates = np.array([(smoother.alpha, smoother.gamma) for smoother in baseline.smoothers])
        alpha, gamma = baseline.weights @ rates
        sizes = {name: effect[:n].std() for name, effect in self._components.effects.items()}
        params = {
            "alpha": alpha,
            "gamma": gamma,
            "trend_weight": baseline.weights[-1],
            "yearly_weight": baseline.yearly_weight,
        } | {f"effect of {name}": size for name, size in sizes.items() if size}
        return {name: float(value) for name, value in params.items()}

    @cached_property
    def residuals(self) -> FloatArray:
        """One-step errors in the original units, with coefficients from the whole window."""
        baseline = self._components.baseline
        n = len(baseline.values)
        return self._window.y[-n:] - self._components.restore(baseline.forecast(1))[:n]

    def predict(self, known: FloatArray) -> Prediction:
        """Forecast one step for each row of `known` (horizon, k)."""
        parts = Components.from_window(self._window.extend_horizon(known), self._preprocessed)
        point, n = parts.point, len(parts.baseline.values)
        deviation = np.hypot(parts.estimate_deviation(), parts.estimate_extrapolation_deviation())
        deviation *= parts.scale * parts.is_open[n:]
        if not parts.root.is_square_root:
            return Prediction(point, deviation)
        # The Box-Cox transform with power 1/2 is 2 * sqrt(y) - 2, and needs positive values.
        if np.nanmin(self._window.y) > 0 and point.min() > 0:
            transform = Transform(0.5)
            return Prediction(transform.apply(point), 2 * deviation, transform)
        # The square of a normal with mean m and deviation s has the variance 4 m^2 s^2 + 2 s^4.
        return Prediction(point, deviation * np.sqrt(4 * point + 2 * deviation**2))

    def summary(self) -> str:
        """Return the transform, `params` and a test of the residuals."""
        target = "square root of the target" if self._components.root.is_square_root else "target"
        width = max(map(len, self.params))
        return "\n".join(
            [
                f"Regression with exponential smoothing errors, on the {target}",
                *(f"{name:{width}}{value:8.3f}" for name, value in self.params.items()),
                format_ljung_box_test(self.residuals, self._window.season_length),
            ]
        )


def mask_target(preprocessed: PreprocessingResult) -> FloatArray:
    """Return the values of the source window, with NaN in launches, closures and outliers."""
    window = preprocessed.source
    if not window.preprocess:
        return window.y
    is_excluded = np.isnan(preprocessed.adjusted_values) | preprocessed.is_outlier
    is_excluded |= preprocessed.adjustment.factor[: len(window.y)] <= 0
    is_excluded[: compute_transient_length(window.y, get_step_days(window.grid))] = True
    is_excluded[: max((lag.step_count for lag in _select_lags(preprocessed)), default=0)] = True
    return np.where(is_excluded, np.nan, window.y)


def _select_lags(preprocessed: PreprocessingResult) -> list[Lag]:
    """Return the selected lags, except lag 1 of a known column, which the design already has."""
    return [lag for lag in preprocessed.effects.lags if not lag.is_known or lag.step_count > 1]
