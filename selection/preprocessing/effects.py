"""The estimated effects of holidays, the calendar and regressors, evaluated at any step."""

from dataclasses import dataclass, field

import numpy as np

from selection.base.arrays import BoolArray, FloatArray, IntArray
from selection.features.calendar import get_step_days
from selection.features.window import Window
from selection.preprocessing.features import DayIndicator, Feature, RegressorTerm
from selection.preprocessing.lags import Lag
from selection.preprocessing.period_lengths import compute_length_factors
from selection.preprocessing.timeline import Timeline
from selection.preprocessing.zero_runs import find_seasonal_closures

MAX_LOG_EFFECT = np.log(1000)  # Prevents overflow in a scenario far outside the data.
LENGTH_EFFECT_NAME = "53rd weeks"
# A value whose effects multiply it by less, as on a closed day, is uninformative about the level.
MIN_INFORMATIVE_FACTOR = 0.1


@dataclass(frozen=True, eq=False)
class Adjustment:
    """The affine map at each step: actual = adjusted * `factor` + `shift`."""

    factor: FloatArray
    shift: FloatArray

    def __getitem__(self, steps: slice | IntArray) -> Adjustment:
        return Adjustment(self.factor[steps], self.shift[steps])

    def restore(self, adjusted_values: FloatArray) -> FloatArray:
        return adjusted_values * self.factor + self.shift

    def remove_effects(self, y: FloatArray) -> FloatArray:
        """Invert `restore`, with NaN where a value is uninformative or would lose its sign."""
        is_informative = self.factor > MIN_INFORMATIVE_FACTOR
        unshifted = np.where(np.isclose(y, self.shift, rtol=1e-9, atol=0), 0, y - self.shift)
        values = unshifted / np.where(is_informative, self.factor, np.nan)
        return np.where(values > 0, values, np.nan) if np.nanmin(y) > 0 else values


@dataclass(frozen=True, eq=False)
class FeatureContext:
    """Evaluates features at a window's past and future steps. Results have shape (n + horizon,)."""

    window: Window
    timeline: Timeline | None
    # If set, seasonal phases follow local time, and equal `indices % m` at this offset (in steps).
    utc_offset: float | None = None

    @property
    def indices(self) -> IntArray:
        """The index of each step in the full series."""
        return self.window.start + np.arange(len(self.window.y) + self.window.horizon)

    def compute_phases(self, m: int) -> IntArray:
        """Return each step's phase in a season of period `m`."""
        if self.timeline is None or self.utc_offset is None:
            return self.indices % m
        return (self.indices + np.rint(self.timeline.utc_offsets - self.utc_offset).astype(int)) % m

    def compute_rest_day_contrast(self, season: FloatArray) -> FloatArray:
        """Return `season` at the same time on the rest day, minus `season` at each step.

        It is 0 unless the period of `season` is one week.
        """
        m, phases = len(season), self.compute_phases(len(season))
        if self.timeline is None or m < 7 or not np.isclose(m * self.timeline.step_days, 7):
            return np.zeros(len(phases))
        return season[(phases + self.timeline.steps_to_rest_day) % m] - season[phases]

    def sum_features(self, coefficients: dict[Feature, float]) -> FloatArray:
        """Return the sum of the features times their `coefficients`, without interactions."""
        total, day_values = np.zeros(len(self.window.y) + self.window.horizon), []
        for feature, coefficient in coefficients.items():
            if not isinstance(feature, DayIndicator):
                total += coefficient * feature.compute_values(self.window)
            elif self.timeline is not None:
                day_values.append(coefficient * feature.mask_days(self.timeline))
        if self.timeline is not None and day_values:
            total += self.timeline.sum_by_step(np.sum(day_values, axis=0))
        return total


@dataclass(frozen=True, eq=False)
class Effects:
    """The effects estimated on one window, in logs if `is_multiplicative` and else in its units."""

    is_multiplicative: bool = False
    coefficients: dict[Feature, float] = field(default_factory=dict)
    # The features, and the seasonal phases, at which the target has always been 0.
    closures: tuple[Feature, ...] = ()
    closed_phases: BoolArray = field(default_factory=lambda: np.zeros(1, bool))
    # By phase. It is not removed, since the family models it.
    season: FloatArray = field(default_factory=lambda: np.zeros(1))
    cycle: FloatArray = field(default_factory=lambda: np.zeros(1))  # by index modulo its length
    utc_offset: float | None = None  # as in `FeatureContext`
    step_days: float | None = None
    # For erratic demand: additive effects become factors 1 + effect / base_level, which keep zeros.
    base_level: float = 0.0
    launch_end: int = 0  # the index in the full series of the first step after the launch
    has_yearly_closure: bool = False
    discontinued_at: int | None = None  # the index in the full series since which the target is 0
    is_length_adjusted: bool = False  # Retail periods are scaled to their usual length.

    def __bool__(self) -> bool:
        return bool(self.names)

    @property
    def names(self) -> list[str]:
        """The display name of each effect."""
        is_present = {
            "closing times": self.closed_phases.any(),
            "closed seasons": self.has_yearly_closure,
            "the launch": self.launch_end > 0,
            "the end of sales": self.discontinued_at is not None,
            f"a cycle of {len(self.cycle)} steps": len(self.cycle) > 1,
            "clock changes": self.utc_offset is not None,
            LENGTH_EFFECT_NAME: self.is_length_adjusted,
        }
        names = [feature.name for feature in self._features]
        return list(dict.fromkeys(names + [name for name in is_present if is_present[name]]))

    @property
    def regressors(self) -> list[str]:
        """The names of the regressors that have an effect."""
        terms = (feature for feature in self._features if isinstance(feature, RegressorTerm))
        return list(dict.fromkeys(term.name for term in terms))

    @property
    def lags(self) -> list[Lag]:
        """The lagged regressors that have an effect."""
        terms = (feature for feature in self.coefficients if isinstance(feature, RegressorTerm))
        return [term.lag for term in terms if term.lag]

    @property
    def _features(self) -> tuple[Feature, ...]:
        return (*self.closures, *self.coefficients)

    def restrict_to(self, coefficients: dict[Feature, float]) -> Effects:
        """Return the effects of `coefficients` alone, on the same scale."""
        return Effects(
            self.is_multiplicative,
            coefficients,
            season=self.season,
            step_days=self.step_days,
            base_level=self.base_level,
        )

    def build_context(self, window: Window) -> FeatureContext:
        """Return the context of `window`, with a timeline only if these effects need one."""
        needs_timeline = self.utc_offset is not None or any(
            isinstance(feature, DayIndicator) or feature.is_rest_day_interaction
            for feature in self._features
        )
        timeline = None
        if needs_timeline and self.step_days:
            timeline = Timeline.from_window(window, self.step_days)
        return FeatureContext(window, timeline, self.utc_offset)

    def compute_total(self, context: FeatureContext) -> FloatArray:
        """Return the sum of the effects (n + horizon,) on their own scale, without closures."""
        main_effects: dict[Feature, float] = {}
        interactions: dict[Feature, float] = {}
        for feature, coefficient in self.coefficients.items():
            group = interactions if feature.is_rest_day_interaction else main_effects
            group[feature] = coefficient
        total = context.sum_features(main_effects) + self.cycle[context.indices % len(self.cycle)]
        if interactions:
            contrast = context.compute_rest_day_contrast(self.season)
            total += context.sum_features(interactions) * contrast
        if self.utc_offset is not None:
            m = len(self.season)
            total += self.season[context.compute_phases(m)] - self.season[context.indices % m]
        return total

    def mask_open_steps(self, context: FeatureContext) -> BoolArray:
        """Return the mask (n + horizon,) of the steps that are in no closure."""
        is_closed = self.closed_phases[context.compute_phases(len(self.closed_phases))]
        if self.has_yearly_closure:
            window = context.window
            is_closed |= find_seasonal_closures(
                window.y, get_step_days(window.grid), len(is_closed)
            )
        if self.discontinued_at is not None:
            is_closed |= context.indices >= self.discontinued_at
        return ~is_closed & (context.sum_features(dict.fromkeys(self.closures, 1.0)) <= 0)

    def compute_adjustment(self, window: Window) -> Adjustment:
        """Return the adjustment of the past and future steps of `window`."""
        context = self.build_context(window)
        total = self.compute_total(context)
        scale = self.mask_open_steps(context).astype(float)
        if self.is_length_adjusted:
            scale *= compute_length_factors(window)
        if self.is_multiplicative:
            factor = np.exp(np.clip(total, -MAX_LOG_EFFECT, MAX_LOG_EFFECT))
        elif self.base_level:
            factor = (1 + total / self.base_level).clip(0)
        else:
            return Adjustment(scale, total * scale)
        return Adjustment(factor * scale, np.zeros(len(total)))
