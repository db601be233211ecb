"""Preprocess a training window once for all families: effects, launch, outliers, level shifts."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from selection.base.arrays import BoolArray, FloatArray, IntArray
from selection.features.calendar import get_step_days
from selection.features.seasonality import get_max_history
from selection.features.window import Window
from selection.preprocessing.decomposition import compute_median, select_main_period
from selection.preprocessing.effects import Adjustment, Effects
from selection.preprocessing.estimation import MAX_HISTORY_STEPS, estimate_effects
from selection.preprocessing.features import Feature, RegressorTerm
from selection.preprocessing.launch import compute_launch_length
from selection.preprocessing.level_shifts import NO_LEVEL_SHIFTS, LevelShifts, detect_level_shifts
from selection.preprocessing.outliers import (
    MIN_RELATIVE_DEVIATION,
    compute_expected_values,
    detect_outliers,
)
from selection.preprocessing.timeline import get_year_length
from selection.preprocessing.zero_runs import (
    find_end_of_sales,
    has_yearly_closure,
    mask_ended_outage,
)

# New values are screened and imputed from this many preceding cycles, or steps if that is more.
CONTEXT_CYCLES, CONTEXT_STEPS = 8, 400


@dataclass(frozen=True, eq=False)
class Outliers:
    """The outliers of a window, with their actual and expected values in the data's units."""

    indices: IntArray  # in the window's `y`, ascending
    values: FloatArray
    expected: FloatArray


@dataclass(frozen=True, eq=False)
class AdjustedWindow:
    """The window that a model is fitted to, and the adjustment that restores its results."""

    source: Window
    window: Window  # `source` itself if nothing was removed
    effects: Effects
    adjustment: Adjustment  # (n + horizon,), for `effects` and the level shifts
    is_outlier: BoolArray  # (n,)
    level_shift_count: int

    @classmethod
    def from_values(cls, source: Window, values: FloatArray) -> AdjustedWindow:
        """Return `source` with its last values replaced by `values`, and no effects to restore."""
        y = np.concatenate([source.y[: len(source.y) - len(values)], values])
        window = source if np.array_equal(y, source.y, equal_nan=True) else replace(source, y=y)
        step_count = len(y) + source.horizon
        identity = Adjustment(np.ones(step_count), np.zeros(step_count))
        return cls(source, window, Effects(), identity, np.zeros(len(y), bool), 0)

    def replace_values(self, values: FloatArray) -> AdjustedWindow:
        """Return a copy whose window ends with `values`, and which restores the same effects."""
        return replace(self, window=AdjustedWindow.from_values(self.source, values).window)

    @property
    def outlier_count(self) -> int:
        return int(self.is_outlier.sum())

    @property
    def is_unchanged(self) -> bool:
        return self.window is self.source


@dataclass(frozen=True, eq=False)
class PreprocessingResult:
    """The effects, outliers and level shifts of the window `source`."""

    source: Window
    effects: Effects
    adjustment: Adjustment  # (n + horizon,), for `effects` alone
    # (n,), without the effects and with imputed outliers. It still has the level shifts.
    adjusted_values: FloatArray
    is_outlier: BoolArray  # (n,)
    first: PreprocessingResult | None = None  # The result at the last refit, if that was earlier.

    @cached_property
    def outliers(self) -> Outliers:
        indices = np.flatnonzero(self.is_outlier)
        expected = self.adjustment[: len(self.source.y)].restore(self.adjusted_values)
        return Outliers(indices, self.source.y[indices], expected[indices])

    @cached_property
    def level_shifts(self) -> LevelShifts:
        """The level shifts of `adjusted_values`."""
        source, earlier = self.source, None
        if not source.preprocess:
            return NO_LEVEL_SHIFTS
        if self.first is not None:
            earlier = self.first.level_shifts.drop_steps(source.start - self.first.source.start)
        return detect_level_shifts(self.adjusted_values, source, earlier)

    @cached_property
    def without_regressors(self) -> AdjustedWindow:
        """The window for a family that cannot use regressors."""
        return self._build_window(
            self.adjusted_values, self.effects, self.adjustment, self.level_shifts
        )

    @cached_property
    def with_regressors(self) -> AdjustedWindow:
        """The window for a family that estimates the known regressors' effects itself.

        It keeps those effects, except for closures and lags, and the level shifts, which they may
        explain.
        """
        if not self.source.known_names:
            return self.without_regressors
        actual = self.source.y
        kept: dict[Feature, float] = {}
        removed: dict[Feature, float] = {}
        for feature, coefficient in self.effects.coefficients.items():
            is_kept = isinstance(feature, RegressorTerm) and feature.lag is None
            (kept if is_kept else removed)[feature] = coefficient
        if not kept:
            return self._build_window(self.adjusted_values, self.effects, self.adjustment)
        others = replace(self.effects, coefficients=removed)
        kept_adjustment = self.effects.restrict_to(kept).compute_adjustment(self.source)
        y = kept_adjustment[: len(actual)].restore(self.adjusted_values)
        adjustment = others.compute_adjustment(self.source)
        has_no_effect = ((adjustment.factor == 1) & (adjustment.shift == 0))[: len(y)]
        y = np.where(has_no_effect & ~self.is_outlier & ~np.isnan(y), actual, y)
        if np.nanmin(actual) > 0:
            y = np.where(y <= 0, actual, y)
        return self._build_window(y, others, adjustment)

    def _build_window(
        self,
        y: FloatArray,
        effects: Effects,
        adjustment: Adjustment,
        level_shifts: LevelShifts = NO_LEVEL_SHIFTS,
    ) -> AdjustedWindow:
        """Return the window of `y`, from which `effects` were removed, without `level_shifts`."""
        shift_count = len(level_shifts.effects)
        if shift_count:
            y = level_shifts.remove_offsets(y)
            offsets = level_shifts.compute_offsets(len(adjustment.shift))
            if level_shifts.is_log:
                adjustment = replace(adjustment, factor=adjustment.factor * np.exp(offsets))
            else:
                adjustment = replace(adjustment, shift=adjustment.restore(offsets))
        is_changed = effects or self.is_outlier.any() or shift_count
        window = replace(self.source, y=y) if is_changed else self.source
        return AdjustedWindow(
            self.source, window, effects, adjustment, self.is_outlier, shift_count
        )


def preprocess_window(
    window: Window, first: PreprocessingResult | None = None
) -> PreprocessingResult:
    """Return the preprocessing of `window`, which is cached on it.

    `first` is the result of an earlier window of the same series. Its effects and older outliers
    are then reused, and only the recent values are screened.
    """
    return window.memoize(("preprocessing", first), lambda: _preprocess_window(window, first))


def cache_preprocessing(result: PreprocessingResult) -> None:
    """Make `preprocess_window` return `result` for its window, whose cache pickling has emptied."""
    result.source.memoize(("preprocessing", result.first), lambda: result)


def find_window_outliers(window: Window) -> Outliers:
    """Return the outliers that remain in `window` once its effects are removed."""
    return preprocess_window(window).outliers


def _preprocess_window(window: Window, first: PreprocessingResult | None) -> PreprocessingResult:
    y, n = window.y, len(window.y)
    is_outlier = np.zeros(n, bool)
    if not window.preprocess or np.isnan(y).all():
        return PreprocessingResult(
            window, Effects(), Effects().compute_adjustment(window), y, is_outlier
        )
    launch_length = compute_launch_length(y, window.season_length)
    end_index = find_end_of_sales(window)
    effects = replace(
        estimate_effects(window) if first is None else first.effects,
        launch_end=launch_length and window.start + launch_length,
        has_yearly_closure=has_yearly_closure(y, get_step_days(window.grid)),
        discontinued_at=None if end_index is None else window.start + end_index,
    )
    adjustment = effects.compute_adjustment(window)
    values = adjustment[:n].remove_effects(y) if effects else y.copy()
    # The lagged regressors of the first steps precede the window, so their effects are unknown.
    values[: max([launch_length, *(lag.step_count for lag in effects.lags)])] = np.nan

    # The steps from `start` are screened, using those from `context_start`.
    context_length = max(CONTEXT_CYCLES * select_main_period(window.seasons, n), CONTEXT_STEPS)
    start = context_start = max(n - max(MAX_HISTORY_STEPS, get_max_history(window.seasons)), 0)
    if first is not None:
        offset = window.start - first.source.start
        shared_count = min(len(first.adjusted_values) - offset, n)
        # A run that was in progress at the refit may since have ended, so it is screened again.
        start = max(shared_count - context_length // 2, 0)
        context_start = max(shared_count - context_length, 0)
    detected = detect_outliers(values[context_start:], window.seasons, get_year_length(window.grid))
    is_outlier[start:] = detected[start - context_start :] & ~np.isnan(values[start:])
    # On a step with a large additive effect, such as a payday, the noise is relative to the effect.
    min_deviations = MIN_RELATIVE_DEVIATION * np.abs(adjustment.shift[:n])
    is_outlier &= np.abs(values - compute_median(values)) >= min_deviations
    is_outlier[start:] |= mask_ended_outage(values, window.season_length)[start:]
    values[is_outlier] = np.nan
    if first is not None:
        values[:start] = first.adjusted_values[offset:][:start]
        is_outlier[:start] = first.is_outlier[offset:][:start]
    values = _impute_masked_values(values, window, context_length)
    values[:launch_length] = np.nan
    return PreprocessingResult(window, effects, adjustment, values, is_outlier, first)


def _impute_masked_values(values: FloatArray, window: Window, context_length: int) -> FloatArray:
    """Fill the NaN in `values` with expected values, except in the gaps of `window`."""
    masked_indices = np.flatnonzero(np.isnan(values) & ~np.isnan(window.y))
    kept_indices = np.flatnonzero(~np.isnan(values))
    if not len(masked_indices):
        return values
    if not len(kept_indices):  # The series is closed throughout, so it has no level.
        return window.y
    start = max(min(masked_indices[0], kept_indices[-1]) - context_length, 0)
    expected = compute_expected_values(values[start:], window.seasons)
    imputed = values.copy()
    imputed[masked_indices] = expected[masked_indices - start]
    return imputed
