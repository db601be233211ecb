"""Compute the tooltips of a plot that is rendered as static SVG."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from reports.charts import (
    Band,
    Heatmap,
    Histogram,
    HorizontalBars,
    Line,
    Mark,
    Plot,
    Scatter,
    Stems,
    Values,
)
from reports.marks import downsample_min_max, to_x_coordinates
from reports.numbers import format_number, make_exact_formatter

SIGNIFICANT_DIGITS = 5


class TooltipEntry(NamedTuple):
    """One line of a tooltip, at a point in data coordinates."""

    x: float
    y: float | None  # None if `x` alone selects the entry.
    title: str
    line: str


@dataclass(frozen=True)
class Tooltip:
    """The text to show at a point in axes coordinates (0 to 1, from the bottom left)."""

    x: float
    y: float | None
    lines: list[str] = field(default_factory=list)  # The title, then one line per value.


def build_tooltips(axes: Axes, plot: Plot) -> list[Tooltip]:
    """Return the tooltips of `plot` on `axes`, sorted by x. Entries at one point are merged."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    tooltips: dict[tuple[float, float | None], Tooltip] = {}
    for mark in plot.marks:
        for x, y, title, line in _describe_mark(axes, plot, mark):
            y_fraction = None if y is None else round(float((y - bottom) / (top - bottom)), 4)
            point = round(float((x - left) / (right - left)), 5), y_fraction
            lines = tooltips.setdefault(point, Tooltip(*point, [title])).lines
            if line not in lines:
                lines.append(line)
    return sorted(tooltips.values(), key=lambda tooltip: tooltip.x)


def _describe_mark(axes: Axes, plot: Plot, mark: Mark) -> Iterator[TooltipEntry]:
    match mark:
        case Line() | Stems() | Scatter():
            yield from _describe_points(axes, plot, mark)
        case Band() if mark.label:
            format_value = make_exact_formatter(
                np.append(mark.lower, mark.upper), SIGNIFICANT_DIGITS
            )
            for i, x, title in _iterate_drawn_points(axes, plot, mark.x, mark.lower):
                if mark.lower[i] < mark.upper[i]:
                    interval = f"{format_value(mark.lower[i])} to {format_value(mark.upper[i])}"
                    line = f"{mark.label}: {interval}"
                    yield TooltipEntry(x, None, title, line)
        case HorizontalBars():
            yield from _describe_bars(axes, plot, mark)
        case Histogram():
            for lower, upper, count in zip(mark.edges, mark.edges[1:], mark.counts, strict=False):
                title = f"{format_number(lower)} to {format_number(upper)}"
                yield TooltipEntry(
                    (lower + upper) / 2, None, title, f"{plot.y_label or 'Count'}: {count}"
                )
        case Heatmap():
            cells = mark.cells
            for row, column in np.argwhere(cells.notna().to_numpy()):
                title = f"{plot.y_label} {cells.index[row]}, {plot.x_label} {cells.columns[column]}"
                line = f"Above the lowest: {format_number(cells.iloc[row, column], -2)}"
                yield TooltipEntry(column + 0.5, row + 0.5, title, line)


def _describe_points(
    axes: Axes, plot: Plot, mark: Line | Stems | Scatter
) -> Iterator[TooltipEntry]:
    values = np.asarray(mark.y, float)
    format_value = make_exact_formatter(values, SIGNIFICANT_DIGITS)
    label = mark.label or "Value"
    for i, x, title in _iterate_drawn_points(axes, plot, mark.x, values):
        if isinstance(mark, Line) and mark.has_anchor and i == 0:
            continue
        if isinstance(mark, Scatter) and len(mark.names):
            line = f"{title}; {plot.y_label}: {format_value(values[i])}"
            yield TooltipEntry(x, values[i], mark.names[i], line)
        else:
            yield TooltipEntry(x, None, title, f"{label}: {format_value(values[i])}")


def _describe_bars(axes: Axes, plot: Plot, bars: HorizontalBars) -> Iterator[TooltipEntry]:
    starts, ends = (axes.convert_xunits(to_x_coordinates(x)) for x in (bars.start, bars.stop))
    for i in np.flatnonzero(np.isfinite(ends)).tolist():
        y = bars.y[i]
        if bars.descriptions:
            line = f"{bars.label}: {bars.descriptions[i]}"
        else:
            line = f"{plot.x_label}: {format_number(bars.stop[i])}"
        title = plot.y_ticks.get(y, f"{plot.y_label} {y}")
        yield TooltipEntry((starts[i] + ends[i]) / 2, y, title, line)


def _iterate_drawn_points(
    axes: Axes, plot: Plot, x: Values, y: Values
) -> Iterator[tuple[int, float, str]]:
    """Yield (index, axis coordinate, formatted x) of each point that downsampling retains."""
    values = np.asarray(y, float)
    indices = downsample_min_max(values)
    indices = indices[~np.isnan(values[indices])]
    coordinates = axes.convert_xunits(to_x_coordinates(x)[indices])
    x_values = pd.Index(x)[indices]
    for index, coordinate, x_value in zip(indices.tolist(), coordinates, x_values, strict=True):
        yield index, coordinate, plot.format_x(x_value)
