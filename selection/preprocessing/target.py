"""The target as a global model sees it: recent, variance-stabilized, and with known closures."""

from dataclasses import dataclass, replace

import numpy as np

from selection.base.arrays import BoolArray, FloatArray, IntArray, get_weekday
from selection.features.calendar import get_step_days
from selection.features.dates import build_holiday_features, get_local_days, get_local_steps
from selection.features.transforms import RootTransform
from selection.features.window import Window
from selection.preprocessing.effects import Adjustment
from selection.preprocessing.windows import AdjustedWindow
from selection.preprocessing.zero_runs import find_closed_phases, is_closing_flag

MAX_HISTORY_STEPS = 18_000  # just over two years of hours


@dataclass(frozen=True, eq=False)
class Target:
    """A window with transformed values, and the inverse of the transform."""

    window: Window
    root: RootTransform
    is_closed: BoolArray | None  # (n + horizon,), or None if a value is negative
    adjustment: Adjustment | None = None  # (n + horizon,): restores effects that were removed

    @classmethod
    def from_window(cls, window: Window, use_square_root: bool = True) -> Target:
        """Return the last MAX_HISTORY_STEPS of `window`, as square roots if none is negative.

        Pass `use_square_root=False` to forecast a mean, since the square of a mean root is too
        low. Raises `FitError` if those steps have no observations.
        """
        window = window.get_recent(MAX_HISTORY_STEPS)
        is_nonnegative = not (window.y < 0).any()
        root = RootTransform(use_square_root and is_nonnegative)
        is_closed = None
        if is_nonnegative:
            is_closed = window.memoize("closed steps", lambda: _find_closed_steps(window))
        return cls(replace(window, y=root.transform_values(window.y)), root, is_closed)

    @classmethod
    def from_adjusted_window(cls, adjusted: AdjustedWindow, use_square_root: bool) -> Target:
        """Return the target of `adjusted.window`, whose `restore_values` adds the effects back."""
        target = cls.from_window(adjusted.window, use_square_root)
        if not adjusted.effects:
            return target
        return replace(target, adjustment=adjusted.adjustment[-len(target.window.known) :])

    def mask_closures(self) -> Target:
        """Return the target with gaps at the closed steps, which need no model."""
        if self.is_closed is None or not self.is_closed.any():
            return self
        y = np.where(self.is_closed[: len(self.window.y)], np.nan, self.window.y)
        return replace(self, window=replace(self.window, y=y))

    def restore_values(self, values: FloatArray, steps: IntArray | None = None) -> FloatArray:
        """Return `values` (..., len(steps)) in the original units, with 0 at closed steps.

        `steps` are indices into `window`, and by default those of its horizon.
        """
        index = slice(len(self.window.y), None) if steps is None else steps
        if self.is_closed is not None:
            values = np.where(self.is_closed[index], 0.0, np.maximum(values, 0))
            values = self.root.restore_values(values)
        return values if self.adjustment is None else self.adjustment[index].restore(values)


def _find_closed_steps(window: Window) -> BoolArray:
    """Return the mask (n + horizon,) of the closed phases and weekdays, and of closing flags."""
    y, n = window.y, len(window.y)
    is_closed = np.zeros(n + window.horizon, bool)
    if not (window.preprocess and (y == 0).any()):
        return is_closed
    cycles = [(get_local_steps(window) % m, m) for m in window.seasons]
    if 0 < get_step_days(window.grid) < 1:  # One hour of a closed weekday is little evidence.
        cycles.append((get_weekday(get_local_days(window)), 7))
    for phases, m in cycles:
        is_closed |= find_closed_phases(y, phases[:n], m)[phases]
    used_steps = np.flatnonzero(~is_closed[:n] & ~np.isnan(y))
    for column in (*window.known.T, *build_holiday_features(window).values()):
        for is_set in (column != 0, column == 0):
            if is_closing_flag(y[used_steps], is_set[used_steps]):
                is_closed |= is_set
    return is_closed
