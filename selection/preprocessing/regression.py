"""The robust regression of a window on its candidate features.

    g(y[t]) = level[t] + season[t] + cycle[t] + sum_j coefficient[j] * feature[j, t] + noise[t]

g is the log or the identity. Level and season are filtered out of both sides, features are selected
stepwise, and outliers are downweighted by iteratively reweighted least squares.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from selection.base.arrays import BoolArray, FloatArray, IntArray
from selection.preprocessing.cycles import (
    MIN_STRENGTH,
    compute_seasonal_strength,
    detect_cycle_length,
)
from selection.preprocessing.decomposition import (
    MIN_LEVEL_WIDTH,
    Scale,
    compute_robust_std,
    compute_seasonal_profile,
    subtract_running_median,
)
from selection.preprocessing.effects import Effects, FeatureContext
from selection.preprocessing.features import (
    HOLIDAY_AS_REST_DAY,
    Feature,
    has_encoding,
    is_linear_term,
    is_screened,
)
from selection.preprocessing.launch import build_transient_curves
from selection.preprocessing.screening import (
    BUILTIN_HOLIDAY_INDICATORS,
    MIN_T_RATIO,
    screen_day_indicators,
)
from selection.preprocessing.stepwise import (
    LEVEL_WIDTH_DAYS,
    LEVEL_WIDTH_STEPS,
    DetrendingFilter,
    fit_stepwise,
)
from selection.preprocessing.ties import break_tie

ITERATION_COUNT = 3
# A residual r has the weight min(1, (c * noise / r)²). For erratic demand c is doubled, because its
# large values are part of a promotion's mean.
WEIGHT_CUTOFF = 2.5
ERRATIC_T_FACTOR = 1.4  # on the thresholds of screened features, as the noise is heavy-tailed
BUILTIN_HOLIDAY_DAYS = 5  # the typical length of BUILTIN_HOLIDAY_INDICATORS
MAX_EFFECT_RATIO = 10  # An effect over this multiple of the target's range is due to collinearity.


@dataclass(frozen=True, eq=False)
class EffectsRegression:
    """The regression of one window on one scale."""

    context: FeatureContext
    y: FloatArray  # (n,), NaN in gaps and closures
    scale: Scale
    m: int  # the seasonal period
    fixed_cycle_length: int | None = None  # None: detect it
    is_erratic: bool = False  # If so, large values are noise rather than outliers.

    @cached_property
    def cycle_length(self) -> int:
        """The length of the cycle, or 1 if there is none or known regressors explain it."""
        if self.fixed_cycle_length:
            return self.fixed_cycle_length
        adjusted = self._values - self._initial_season[self._phases]
        length = detect_cycle_length(adjusted, self.context.window.seasons)
        return 1 if length > 1 and self._is_regressor_cycle(length) else length

    def fit(self, features: Sequence[Feature], should_screen: bool = False) -> Effects:
        """Return the significant effects among `features`, and screened days if `should_screen`."""
        context, values, season = self.context, self._values, self._initial_season
        effects = Effects(self.scale.is_log, season=season, utc_offset=context.utc_offset)
        if self.cycle_length > 1:
            phases = context.indices % self.cycle_length
            adjusted = values - season[self._phases]
            cycle = compute_seasonal_profile(adjusted, phases, self.cycle_length)
            effects, values = replace(effects, cycle=cycle), values - cycle[phases]
        if not (features or context.timeline) or np.nanmin(values) == np.nanmax(values):
            return effects
        residuals = subtract_running_median(values - season[self._phases], self._level_width)
        if should_screen:
            features = [*features, *self._screen_features(residuals)]
        return self._fit_coefficients(effects, values, features, residuals)

    def compute_mae(self, effects: Effects) -> float:
        """Return the mean absolute residual under `effects`, in the units of `y`."""
        adjusted = self._values - effects.compute_total(self.context)
        phases = self.context.indices % self.m
        adjusted -= compute_seasonal_profile(adjusted, phases, self.m)[phases]
        residuals = subtract_running_median(adjusted, self._level_width)
        return float(
            np.nanmean(np.abs(self.y - self.scale.restore_values(self._values - residuals)))
        )

    @cached_property
    def _values(self) -> FloatArray:
        return self.scale.transform_values(self.y)

    @cached_property
    def _phases(self) -> IntArray:
        return self.context.compute_phases(self.m)

    @cached_property
    def _initial_season(self) -> FloatArray:
        """The seasonal profile (m,) before any effect is removed."""
        return compute_seasonal_profile(self._values, self._phases, self.m)

    @cached_property
    def _transient_curves(self) -> FloatArray:
        step_days = self.context.timeline.step_days if self.context.timeline else 0
        return build_transient_curves(self._values, step_days)

    @property
    def _steps_per_day(self) -> int:
        timeline = self.context.timeline
        return max(round(1 / timeline.step_days), 1) if timeline else 1

    @property
    def _level_width(self) -> int:
        if self.context.timeline and self.context.timeline.step_days <= 1:
            return min(LEVEL_WIDTH_DAYS * self._steps_per_day, 2 * len(self.y))
        is_seasonal = bool(self.context.window.seasons)
        return max(self.m | 1, LEVEL_WIDTH_STEPS if is_seasonal else MIN_LEVEL_WIDTH)

    def _is_regressor_cycle(self, length: int) -> bool:
        """Return whether known regressors with a cycle of `length` steps explain that of `y`.

        A promotion on a fixed schedule is one. As a cycle, its effect would ignore the plan.
        """
        columns = self.context.window.known[: len(self.y)].T
        columns = columns[[compute_seasonal_strength(x, length) > MIN_STRENGTH for x in columns]]
        if not len(columns):
            return False
        is_observed = ~np.isnan(self._values)
        target, filtered = DetrendingFilter(
            is_observed.astype(float), self._phases, self._level_width, self._transient_curves
        ).detrend_columns(np.nan_to_num(self._values), columns)
        coefficients = np.linalg.lstsq(filtered.T[is_observed], target[is_observed])[0]
        remainder = self._values - coefficients @ columns
        remainder -= compute_seasonal_profile(remainder, self._phases, self.m)[self._phases]
        return detect_cycle_length(remainder, self.context.window.seasons) == 1

    def _estimate_noise(self, residuals: FloatArray) -> float:
        """Return the standard deviation for t statistics, kept above rounding error."""
        noise = _estimate_long_run_std(residuals, self._steps_per_day)
        noise = max(noise, 1e-6 * float(np.nanstd(self._values)))
        return max(noise, float(np.nanstd(residuals))) if self.is_erratic else noise

    def _screen_features(self, residuals: FloatArray) -> list[Feature]:
        """Return the day indicators that may explain `residuals` (n,)."""
        timeline, noise = self.context.timeline, self._estimate_noise(residuals)
        if timeline is None:
            return []
        # In sparse demand, two orders often share a date by chance.
        include_yearly = bool(np.mean(self.y == 0) < 0.5)
        indicators = screen_day_indicators(timeline, residuals / noise, include_yearly)
        if include_yearly and timeline.step_days <= 1:
            # These span several days, so autocorrelation inflates their t statistics.
            block_length = BUILTIN_HOLIDAY_DAYS * self._steps_per_day
            inflation = max(_estimate_long_run_std(residuals, block_length) / noise, 1)
            indicators += [
                replace(indicator, t_threshold=inflation * indicator.t_threshold)
                for indicator in BUILTIN_HOLIDAY_INDICATORS
            ]
        factor = ERRATIC_T_FACTOR if self.is_erratic else 1
        return [
            replace(indicator, t_threshold=factor * indicator.t_threshold)
            for indicator in indicators
        ]

    def _fit_coefficients(
        self,
        effects: Effects,
        values: FloatArray,
        features: Sequence[Feature],
        initial_residuals: FloatArray,
    ) -> Effects:
        """Return `effects` with the coefficients of `features`, and the season estimated with them.

        `initial_residuals` are `values` minus their season and their running median.
        """
        if not features:
            return effects
        is_observed, season = ~np.isnan(values), effects.season
        noise = self._estimate_noise(initial_residuals)
        weights = is_observed.astype(float)
        design = _DesignMatrix.from_features(features, self.context)
        for iteration in range(1, ITERATION_COUNT + 1):
            columns, priors = design.build_columns(self.context.compute_rest_day_contrast(season))
            target = np.where(is_observed, values - season[self._phases] - priors @ columns, 0)
            detrending_filter = DetrendingFilter(
                weights, self._phases, self._level_width, self._transient_curves
            )
            target, filtered = detrending_filter.detrend_columns(target, columns)
            coefficients, t_ratios = fit_stepwise(
                target,
                filtered,
                weights,
                design.t_thresholds * noise,
                partial(break_tie, self.context, design.features),
            )
            if iteration == ITERATION_COUNT:
                break
            residuals = np.where(is_observed, target - coefficients @ filtered, np.nan)
            noise = self._estimate_noise(residuals)
            noise /= 1 - np.count_nonzero(coefficients) / is_observed.sum()
            weights = _compute_weights(residuals, WEIGHT_CUTOFF * noise * (1 + self.is_erratic))
            adjusted = values - (coefficients + priors) @ columns
            season = compute_seasonal_profile(adjusted, self._phases, self.m)
            is_artifact = self._mask_filter_artifacts(design, coefficients, initial_residuals)
            design = design.keep_features((t_ratios > MIN_T_RATIO) & ~is_artifact | (priors > 0))
        effect_ranges = np.abs(coefficients) * np.ptp(columns, axis=1)
        if (effect_ranges > MAX_EFFECT_RATIO * (np.nanmax(values) - np.nanmin(values))).any():
            remaining = list(design.features)
            del remaining[effect_ranges.argmax()]
            return self._fit_coefficients(effects, values, remaining, initial_residuals)
        pairs = zip(design.features, (coefficients + priors).tolist(), strict=True)
        nonzero = {feature: coefficient for feature, coefficient in pairs if coefficient}
        return replace(effects, coefficients=nonzero, season=season)

    def _mask_filter_artifacts(
        self, design: _DesignMatrix, coefficients: FloatArray, initial_residuals: FloatArray
    ) -> BoolArray:
        """Return which screened features only fit the moving average's error at a level shift.

        A running median has no such error, so `initial_residuals` show under half of their effect.
        """
        if self.context.timeline is None or self.context.timeline.step_days > 7:
            return np.zeros(len(coefficients), bool)
        is_observed = ~np.isnan(initial_residuals)
        products = np.abs(design.values @ np.where(is_observed, initial_residuals, 0))
        is_tested = [
            is_screened(feature) and not has_encoding(feature, "builtin_holiday_offset")
            for feature in design.features
        ]
        is_unconfirmed = products < np.abs(coefficients) * (design.values**2 @ is_observed) / 2
        return np.array(is_tested, bool) & is_unconfirmed


@dataclass(frozen=True, eq=False)
class _DesignMatrix:
    features: Sequence[Feature]
    values: FloatArray  # (features, n), before any rest-day interaction

    @classmethod
    def from_features(cls, features: Sequence[Feature], context: FeatureContext) -> _DesignMatrix:
        return cls(features, np.array([context.sum_features({item: 1.0}) for item in features]))

    @property
    def t_thresholds(self) -> FloatArray:
        return np.array([feature.t_threshold for feature in self.features])

    def build_columns(self, rest_day_contrast: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the columns (features, n), and their coefficients under the null hypothesis.

        Those are 0, except that a public holiday is a rest day.
        """
        columns = self.values.copy()
        is_interaction = [feature.is_rest_day_interaction for feature in self.features]
        columns[np.array(is_interaction, bool)] *= rest_day_contrast
        has_contrast = rest_day_contrast.any()
        priors = [feature == HOLIDAY_AS_REST_DAY and has_contrast for feature in self.features]
        return columns, np.array(priors, float)

    def keep_features(self, mask: BoolArray) -> _DesignMatrix:
        """Return the features of `mask`, and all linear terms, which an outlier may have masked."""
        is_linear = np.array([is_linear_term(feature) for feature in self.features], bool)
        indices = np.flatnonzero(mask | is_linear)
        return _DesignMatrix([self.features[i] for i in indices.tolist()], self.values[indices])


def _estimate_long_run_std(residuals: FloatArray, block_length: int) -> float:
    """Return the robust standard deviation of `residuals` (n,), raised for their autocorrelation.

    It is at least the batch-means estimate, std(block sums) / sqrt(`block_length`), and half the
    mean absolute residual, since the robust estimate is 0 for sparse data.
    """
    std = max(compute_robust_std(residuals), float(np.nanmean(np.abs(residuals))) / 2)
    if block_length == 1:
        return std
    blocks = residuals[: len(residuals) // block_length * block_length].reshape(-1, block_length)
    return max(std, compute_robust_std(np.nansum(blocks, axis=1)) / np.sqrt(block_length))


def _compute_weights(residuals: FloatArray, cutoff: float) -> FloatArray:
    """Return min(1, (`cutoff` / residual)²) for each of `residuals`, and 0 for NaN."""
    sizes = np.nan_to_num(np.abs(residuals), nan=np.inf)
    return np.divide(cutoff, sizes, out=np.ones(len(sizes)), where=sizes > cutoff) ** 2
