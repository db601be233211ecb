"""Time series charts that the page can zoom and tabulate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from reports.charts import Band, Chart, Line, Mark, Plot, Role, Scatter
from reports.times import format_timestamp


@dataclass(frozen=True, eq=False)
class Track:
    """One labeled sequence of values on consecutive steps of a `Timeline`."""

    label: str
    role: Role
    start: int  # Index in `Timeline.times` of the first value.
    values: np.ndarray
    exponent: int  # Power of ten of the last displayed digit.
    # A hidden track appears only in tooltips and tables.
    shape: Literal["line", "dots", "band", "hidden"] = "line"
    upper: np.ndarray | None = None  # Upper bound of a band; `values` is then the lower bound.
    # Value drawn at index `start - 1`, so that a track of one step is visible.
    anchor: float = math.nan


@dataclass(frozen=True, eq=False)
class Timeline:
    """Tracks on a shared, regular time index."""

    times: pd.Index
    pattern: str  # For `format_timestamp`.
    tracks: Sequence[Track]
    initial_start: int  # First index that is visible before the reader zooms out.
    y_label: str = ""
    note: str = ""  # Shown under the zoomable chart.

    def to_plot(self, title: str = "") -> Plot:
        """Return a static plot of the initially visible range."""
        marks = [mark for track in self.tracks if (mark := self._build_mark(track))]
        return Plot(
            marks, title, y_label=self.y_label, format_x=partial(format_timestamp, self.pattern)
        )

    def to_chart(self, title: str, caption: str) -> InteractiveChart:
        return InteractiveChart(title, caption, [self.to_plot()], is_wide=True, timeline=self)

    def truncate(self, step_count: int) -> Timeline:
        """Return at most `step_count` steps on each side of the end of the first track."""
        end = self.tracks[0].start + len(self.tracks[0].values)
        start = max(end - max(step_count, 1), 0)
        stop = min(end + step_count, len(self.times))
        if stop - start == len(self.times):
            return self
        first, last = (format_timestamp(self.pattern, self.times[i]) for i in (start, stop - 1))
        return replace(
            self,
            times=self.times[start:stop],
            tracks=[_slice_track(track, start, stop) for track in self.tracks],
            initial_start=max(self.initial_start - start, 0),
            note=f"To limit the size of this page, the chart runs only from {first} to {last}.",
        )

    def _build_mark(self, track: Track) -> Mark | None:
        """Return the mark for the initially visible part of `track`, or None if that is empty."""
        anchor_values = [] if math.isnan(track.anchor) else [track.anchor]
        indices = np.arange(track.start - len(anchor_values), track.start + len(track.values))
        is_visible = indices >= self.initial_start
        x = self.times[indices[is_visible]]
        y = np.append(anchor_values, track.values)[is_visible]
        if track.shape == "hidden" or np.isnan(y).all():
            return None
        if track.upper is not None:
            return Band(
                x, y, np.append(anchor_values, track.upper)[is_visible], track.role, track.label
            )
        if track.shape == "dots":
            return Scatter(x, y, track.role, track.label)
        return Line(x, y, track.role, track.label, bool(indices[is_visible][0] < track.start))


@dataclass(frozen=True, eq=False, kw_only=True)
class InteractiveChart(Chart):
    """A chart whose static plot the page's script replaces with a zoomable `timeline`."""

    timeline: Timeline


def _slice_track(track: Track, start: int, stop: int) -> Track:
    """Return `track` for a timeline that has only the steps from `start` to before `stop`."""
    kept = slice(max(start - track.start, 0), max(stop - track.start, 0))
    return replace(
        track,
        start=max(track.start - start, 0),
        values=track.values[kept],
        upper=None if track.upper is None else track.upper[kept],
    )
