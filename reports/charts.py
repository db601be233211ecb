"""Renderer-independent chart specifications.

A mark is a graphical element, such as a line or a band. Its role selects its color and style, so
that all charts are consistent.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

type Role = Literal[
    "actual",
    "forecast",
    "alternative",
    "baseline",
    "inner-interval",
    "outer-interval",
    "issued-interval",
    "neutral",
    "alert",
]
type Values = Any  # A 1-D array of numbers or, for x, of timestamps.


@dataclass(frozen=True, eq=False)
class Line:
    """A line, with a gap wherever `y` is NaN."""

    x: Values
    y: Values
    role: Role
    label: str = ""
    # Whether the first point only joins the line to another, and so has no marker or tooltip.
    has_anchor: bool = False


@dataclass(frozen=True, eq=False)
class Scatter:
    """Unconnected points."""

    x: Values
    y: Values
    role: Role
    label: str = ""
    names: Sequence[str] = ()  # Tooltip title of each point, if `x` does not identify it.


@dataclass(frozen=True, eq=False)
class Stems:
    """Vertical lines from zero to `y`."""

    x: Values
    y: Values
    role: Role
    label: str = ""


@dataclass(frozen=True, eq=False)
class Band:
    """The area between `lower` and `upper`."""

    x: Values
    lower: Values
    upper: Values
    role: Role
    label: str = ""


@dataclass(frozen=True, eq=False)
class HorizontalBars:
    """Horizontal bars from `start` to `stop`, each at an integer `y`."""

    y: Values
    start: Values
    stop: Values
    role: Role
    label: str = ""
    descriptions: Sequence[str] = ()  # Tooltip text of each bar. Default: the number `stop`.


@dataclass(frozen=True, eq=False)
class Histogram:
    """Bin `counts`, with one more element in `edges`."""

    edges: Values
    counts: Values
    role: Role
    label: str = ""


@dataclass(frozen=True, eq=False)
class ReferenceLine:
    """A horizontal or vertical line across the whole plot, at `value`."""

    value: float
    is_vertical: bool = False


@dataclass(frozen=True, eq=False)
class Heatmap:
    """A grid of differences from the best cell, which is 0 and darkest."""

    cells: pd.DataFrame


type Mark = Line | Scatter | Stems | Band | HorizontalBars | Histogram | ReferenceLine | Heatmap


@dataclass(frozen=True, eq=False)
class Plot:
    """The marks and labels of one pair of axes."""

    marks: Sequence[Mark]
    title: str = ""
    x_label: str = ""
    y_label: str = ""
    x_ticks: Mapping[float, str] = field(default_factory=dict)
    y_ticks: Mapping[float, str] = field(default_factory=dict)
    has_zero_baseline: bool = False
    format_x: Callable[[Any], str] = str  # Formats an x value for a tooltip.


@dataclass(frozen=True, eq=False)
class Chart:
    """A titled grid of plots."""

    title: str
    caption: str
    plots: Sequence[Plot]
    height: float = 2.7  # Inches per row of plots.
    column_count: int = 1
    is_wide: bool = False  # Whether it spans the full page width instead of half.
