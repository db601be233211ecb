"""The logit scale of a series that lies between two finite bounds."""

from dataclasses import dataclass, replace

import numpy as np

from selection.base.arrays import FloatArray
from selection.features.window import Window

# Logits are clipped to this size, and raised by twice as much, so that they are positive for the
# models that need it.
MAX_LOGIT = 20.0


@dataclass(frozen=True)
class LogitScale:
    """The scale log((y - lower) / (upper - y)) + 2 * MAX_LOGIT."""

    lower: float
    upper: float

    @classmethod
    def from_window(cls, window: Window) -> LogitScale | None:
        """Return the scale of `window`, or None unless `y` is strictly between finite bounds."""
        lower, upper = window.bounds
        if (
            not window.preprocess
            or lower is None
            or upper is None
            or not np.isfinite(upper - lower)
        ):
            return None
        return None if ((window.y <= lower) | (window.y >= upper)).any() else cls(lower, upper)

    def transform_values(self, y: FloatArray) -> FloatArray:
        """Return `y` on this scale, with NaN for a value at or beyond a bound."""
        y = np.where((y > self.lower) & (y < self.upper), y, np.nan)
        logits = np.log((y - self.lower) / (self.upper - y))
        return logits.clip(-MAX_LOGIT, MAX_LOGIT) + 2 * MAX_LOGIT

    def restore_values(self, values: FloatArray) -> FloatArray:
        logits = (values - 2 * MAX_LOGIT).clip(-MAX_LOGIT, MAX_LOGIT)
        return self.lower + (self.upper - self.lower) / (1 + np.exp(-logits))

    def apply_to_window(self, window: Window) -> Window:
        """Return `window` on this scale, cached so that all models share it."""
        return window.memoize(
            self, lambda: replace(window, y=self.transform_values(window.y), bounds=(None, None))
        )
