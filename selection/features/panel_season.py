"""The yearly pattern that the series of a panel share, for a series too new to have its own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from selection.base.arrays import FloatArray, IntArray, to_naive_array
from selection.features.window import Window


@dataclass(frozen=True, eq=False)
class PanelSeason:
    """At each time, the mean over a panel's series of their value over their own mean."""

    times: IntArray  # ascending, in seconds
    indices: FloatArray

    @classmethod
    def from_windows(cls, windows: Sequence[Window], steps_per_year: int) -> PanelSeason:
        """Estimate it from the nonnegative `windows` that span a year, if there are several."""
        windows = [
            w
            for w in windows
            if 0 < steps_per_year <= len(w.y) and np.nanmin(w.y) >= 0 < np.nanmax(w.y)
        ]
        if len(windows) < 2:
            return cls(np.empty(0, np.int64), np.empty(0))
        times = np.concatenate([get_integer_times(window)[: len(window.y)] for window in windows])
        ratios = np.concatenate([window.y / np.nanmean(window.y) for window in windows])
        means = pd.Series(ratios).groupby(times).mean()
        return cls(means.index.to_numpy(), means.to_numpy())

    def align_indices(self, window: Window, lead_in: int) -> FloatArray:
        """Return the indices (lead_in + n + horizon,), from `lead_in` steps before `window` starts.

        They are NaN where the panel has none.
        """
        seconds = get_integer_times(window)
        aligned = np.full(lead_in + len(window.times), np.nan)
        matches = np.searchsorted(self.times, seconds)
        shared = np.flatnonzero(self.times.take(matches, mode="clip") == seconds)
        if len(shared):
            first = matches[shared[0]] - shared[0] - lead_in
            positions = first + np.arange(len(aligned))
            is_inside = (positions >= 0) & (positions < len(self.times))
            aligned[is_inside] = self.indices[positions[is_inside]]
        return aligned


def get_integer_times(window: Window) -> IntArray:
    """Return the times (n + horizon,) of `window` in seconds, or its step numbers."""
    return to_naive_array(window.times).astype("datetime64[s]").astype(np.int64)
