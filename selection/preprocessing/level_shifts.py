"""Level shifts that are removed from a history, so that models forecast from the new level."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from selection.base.arrays import FloatArray
from selection.features.dates import mask_holiday_spans
from selection.features.window import Window
from selection.preprocessing.decomposition import (
    compute_median,
    compute_robust_std,
    compute_seasonal_profile,
    compute_trend_line,
    select_main_period,
)
from selection.preprocessing.interventions import detect_interventions
from selection.preprocessing.outliers import MAX_RARE_COUNT, SIMILAR_FRACTION
from selection.preprocessing.sparsity import is_sparse
from selection.preprocessing.timeline import get_year_length

MAX_SHIFT_HISTORY = 1000  # Latest steps in which shifts are detected.
MIN_SHIFT_LENGTH = 3  # Steps for which a new level must have lasted.
PERSISTENCE_RATIO = 4  # The medians over this multiple of that length must confirm a shift.


@dataclass(frozen=True, eq=False)
class LevelShifts:
    """The level shifts of a series, in logs or in its units."""

    is_log: bool
    effects: dict[int, float]  # The change of level, by the first index of the new level.
    reference_index: int  # A step at the level to which `remove_offsets` moves all others.

    def compute_offsets(self, step_count: int) -> FloatArray:
        """Return the level of each step (step_count,) minus the reference level."""
        steps, offsets = np.arange(step_count), np.zeros(step_count)
        for index, effect in self.effects.items():
            offsets += effect * ((steps >= index) - float(self.reference_index >= index))
        return offsets

    def remove_offsets(self, y: FloatArray) -> FloatArray:
        """Return `y` with every step at the reference level."""
        offsets = self.compute_offsets(len(y))
        return y / np.exp(offsets) if self.is_log else y - offsets

    def drop_steps(self, count: int) -> LevelShifts:
        """Return the shifts for the series without its first `count` steps."""
        effects = {index - count: effect for index, effect in self.effects.items()}
        return LevelShifts(self.is_log, effects, self.reference_index - count)


NO_LEVEL_SHIFTS = LevelShifts(False, {}, 0)


def detect_level_shifts(y: FloatArray, window: Window, earlier: LevelShifts | None) -> LevelShifts:
    """Return the level shifts of `y`, the values of `window` without outliers.

    A shift of a positive series must be significant both in logs and on the original scale. Its
    size is taken from the scale on which the adjusted history varies most like the latest values.

    The reference level is the latest. If a model was fitted without the shifts `earlier`, those and
    their reference level are kept, so that its parameters still apply, and later shifts are added.
    """
    fallback, detections = earlier or NO_LEVEL_SHIFTS, {}
    if is_sparse(y):
        return fallback
    for is_log in (False,) if (y <= 0).any() else (True, False):
        values, effects = _detect_on_scale(np.log(y) if is_log else y, window.seasons)
        if not effects:
            return fallback
        detections[is_log] = values, effects
    confirmed_indices = set.intersection(*(set(effects) for _, effects in detections.values()))
    candidates = []
    for is_log, (values, effects) in detections.items():
        if set(effects) != confirmed_indices or not _is_lasting(values, effects, window):
            continue
        if earlier is None:
            candidates.append(LevelShifts(is_log, effects, max(effects)))
        elif is_log == earlier.is_log or not earlier.effects:
            start = earlier.reference_index + MIN_SHIFT_LENGTH
            later = {index: effect for index, effect in effects.items() if index >= start}
            candidates.append(LevelShifts(is_log, earlier.effects | later, earlier.reference_index))
    valid = [
        shifts
        for shifts in candidates
        if shifts.effects and not np.nanmin(shifts.remove_offsets(y)) <= 0 < np.nanmin(y)
    ]
    return min(valid, key=lambda shifts: _compute_variation_mismatch(shifts, y), default=fallback)


def _detect_on_scale(
    values: FloatArray, seasons: Sequence[int]
) -> tuple[FloatArray, dict[int, float]]:
    """Return `values` without trend and season, and the effects of their shifts by index."""
    start = max(len(values) - MAX_SHIFT_HISTORY, 0)
    if not compute_robust_std(np.diff(values[start:])):
        return values, {}  # In a step function, such as a price list, shifts are all the variation.
    m = select_main_period(seasons, len(values) - start)
    phases = (np.arange(len(values)) - start) % m
    values = values - compute_seasonal_profile(values[start:], phases[start:], m)[phases]
    values -= compute_trend_line(values, m)
    interventions = detect_interventions(values[start:])
    return values, {start + i.index: i.effect for i in interventions if i.kind == "level_shift"}


def _is_lasting(values: FloatArray, effects: dict[int, float], window: Window) -> bool:
    """Return whether the shifts `effects` of `values` are rare, persistent and not seasonal."""
    seasons, year_length = window.seasons, get_year_length(window.grid)
    # A new level must also have lasted for a season that is shorter than a year, such as a week.
    has_short_season = seasons and year_length and seasons[0] < year_length
    min_length = max(MIN_SHIFT_LENGTH, seasons[0] if has_short_season else 0)
    period = year_length or max(seasons, default=0)
    is_reversed = min(effects.values()) < 0 < max(effects.values())
    # A holiday dip that is still in progress looks like a shift, so its days are not counted.
    is_counted = ~np.isnan(values) & ~mask_holiday_spans(window)[: len(values)]
    if (
        len(effects) > MAX_RARE_COUNT
        or np.count_nonzero(is_counted[max(effects) :]) < min_length
        or (is_reversed and len(values) <= 2 * period)  # It may be a season that was seen once.
    ):
        return False

    def has_step(index: int, width: int, effect: float) -> bool:
        is_inside = 0 < index < len(values)
        return is_inside and _measure_step(values, index, width) / effect > SIMILAR_FRACTION

    return all(
        has_step(index, PERSISTENCE_RATIO * min_length, effect)
        and not any(has_step(index + lag, min_length, effect) for lag in {-period, period} - {0})
        for index, effect in effects.items()
    )


def _measure_step(values: FloatArray, index: int, width: int) -> float:
    """Return the median of `width` values from `index` minus that of the `width` before."""
    before, after = values[max(index - width, 0) : index], values[index : index + width]
    if np.isnan(before).all() or np.isnan(after).all():
        return 0.0
    return compute_median(after) - compute_median(before)


def _compute_variation_mismatch(shifts: LevelShifts, y: FloatArray) -> float:
    """Return how much the mean absolute change differs before and after the last shift, 0 to 1."""
    is_observed = ~np.isnan(y)
    changes = np.abs(np.diff(shifts.remove_offsets(y)[is_observed]))
    split = max(np.count_nonzero(is_observed[: max(*shifts.effects, 0)]) - 1, 1)
    before, after = changes[:split].mean(), changes[split:].mean()
    return float(abs(before - after) / (before + after or 1))
