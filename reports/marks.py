"""Draw each type of mark on a matplotlib Axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm

from reports.charts import (
    Band,
    Heatmap,
    Histogram,
    HorizontalBars,
    Line,
    Mark,
    ReferenceLine,
    Scatter,
    Stems,
    Values,
)

# Blue and orange are distinguishable with color blindness. Baselines are also dashed, for print.
ROLE_COLORS = {
    "actual": "#27303b",
    "forecast": "#1f66c1",
    "alternative": "#d9791a",
    "baseline": "#7d8793",
    "inner-interval": "#b3cdee",
    "outer-interval": "#dfeaf8",
    "issued-interval": "#f8e3cb",
    "neutral": "#c3cad3",
    "alert": "#c0281c",
}
BACKGROUND_COLOR = "#fefefe"
# It contains none of ROLE_COLORS, which dark mode replaces, so darker is better in both themes.
HEATMAP_COLORMAP = LinearSegmentedColormap.from_list("heat", ["#16529f", "#a9c6ea", "#f3f6fa"])
# White and black text have equal contrast, 4.58:1, on this relative luminance (WCAG 2).
EQUAL_CONTRAST_LUMINANCE = 0.179
# Upper end of the color scale. A model whose AIC is over 10 above the minimum has essentially no
# support (Burnham and Anderson 2002).
MAX_HEATMAP_VALUE = 20
MAX_ANNOTATED_HEATMAP_SIZE = 11  # Rows or columns. The cells of a larger heatmap have no text.
MAX_LINE_POINTS = 1_600  # About two per pixel of a wide chart.
MAX_MARKED_POINTS = 30  # Lines with at most this many points have markers.


def draw_mark(axes: Axes, mark: Mark) -> None:
    match mark:
        case Line():
            _draw_line(axes, mark)
        case Scatter():
            size = 7 if len(mark.y) == 1 else 4.5 if len(mark.y) <= MAX_MARKED_POINTS else 3
            axes.plot(
                to_x_coordinates(mark.x), mark.y, "o", markersize=size, mew=0, **_get_style(mark)
            )
        case Stems():
            width = min(3.0, 150 / len(mark.y))
            axes.vlines(mark.x, 0, mark.y, linewidth=width, zorder=3, **_get_style(mark))
        case Band():
            indices = np.union1d(
                downsample_min_max(np.asarray(mark.lower)),
                downsample_min_max(np.asarray(mark.upper)),
            )
            lower = np.asarray(mark.lower)[indices]
            upper = np.asarray(mark.upper)[indices]
            zorder = 0.8 if mark.role == "outer-interval" else 0.9
            axes.fill_between(
                to_x_coordinates(mark.x)[indices],
                lower,
                upper,
                lw=0,
                zorder=zorder,
                **_get_style(mark),
            )
        case HorizontalBars():
            _draw_bars(axes, mark)
        case Histogram():
            axes.stairs(mark.counts, mark.edges, fill=True, linewidth=0, **_get_style(mark))
        case ReferenceLine():
            draw_reference_line = axes.axvline if mark.is_vertical else axes.axhline
            draw_reference_line(mark.value, color=ROLE_COLORS["baseline"], linewidth=0.7)
        case Heatmap():
            _draw_heatmap(axes, mark.cells)


def to_x_coordinates(x: Values) -> np.ndarray:
    """Return `x` as an array, with timestamps converted to naive local time."""
    return np.asarray(x.tz_localize(None) if isinstance(x, pd.DatetimeIndex) else x)


def downsample_min_max(y: np.ndarray) -> np.ndarray:
    """Return the indices of the ends of `y` and of the minimum and maximum of each block.

    At most MAX_LINE_POINTS + 2 indices are returned. Unlike decimation, this preserves spikes.
    """
    if len(y) <= MAX_LINE_POINTS:
        return np.arange(len(y))
    block_size = -(-2 * len(y) // MAX_LINE_POINTS)
    blocks = np.append(y, [np.nan] * (-len(y) % block_size)).reshape(-1, block_size)
    starts, is_missing = np.arange(0, len(y), block_size), np.isnan(blocks)
    min_indices = starts + np.where(is_missing, np.inf, blocks).argmin(axis=1)
    max_indices = starts + np.where(is_missing, -np.inf, blocks).argmax(axis=1)
    return np.unique([0, *min_indices, *max_indices, len(y) - 1])


def _get_style(mark: Any) -> dict[str, Any]:
    return {"color": ROLE_COLORS[mark.role], "label": mark.label}


def _draw_line(axes: Axes, line: Line) -> None:
    indices = downsample_min_max(np.asarray(line.y, float))
    x, y = to_x_coordinates(line.x)[indices], np.asarray(line.y, float)[indices]
    is_observed = np.pad(~np.isnan(y), 1)
    # A point between two gaps has no line segment, so it needs a marker to be visible.
    has_marker = is_observed[1:-1] & (
        (len(y) <= MAX_MARKED_POINTS) | ~(is_observed[:-2] | is_observed[2:])
    )
    has_marker[:1] &= not line.has_anchor
    width = (1.7 if line.role == "forecast" else 1.2) * (0.6 if len(y) > 400 else 1)
    marker_style = (
        {"marker": "o", "markevery": has_marker.tolist(), "ms": 3.5, "mew": 0}
        if has_marker.any()
        else {}
    )
    line_style = "--" if line.role == "baseline" else "-"
    axes.plot(x, y, linestyle=line_style, linewidth=width, **marker_style, **_get_style(line))


def _draw_bars(axes: Axes, bars: HorizontalBars) -> None:
    width, stop = min(9.0, 95 / len(bars.y)), to_x_coordinates(bars.stop)
    axes.hlines(bars.y, to_x_coordinates(bars.start), stop, linewidth=width, **_get_style(bars))
    if bars.role != "neutral":  # An end marker keeps a very short bar visible.
        axes.plot(stop, bars.y, "|", markersize=width, mew=2.5, color=ROLE_COLORS[bars.role])
    axes.set_ylim(max(bars.y) + 0.7, min(bars.y) - 0.7)
    axes.grid(False)


def _draw_heatmap(axes: Axes, cells: pd.DataFrame) -> None:
    values = cells.to_numpy(float)
    norm = PowerNorm(0.6, 0, MAX_HEATMAP_VALUE, clip=True)
    axes.pcolormesh(
        np.ma.masked_invalid(values),
        cmap=HEATMAP_COLORMAP,
        norm=norm,
        edgecolors=BACKGROUND_COLOR,
        lw=1,
    )
    for axis, labels in ((axes.xaxis, cells.columns), (axes.yaxis, cells.index)):
        tick_slice = slice(None, None, -(-len(labels) // 12))
        axis.set_ticks(
            np.arange(len(labels))[tick_slice] + 0.5, [str(label) for label in labels[tick_slice]]
        )
    axes.grid(False)
    axes.spines["bottom"].set_visible(False)
    axes.tick_params(length=0)
    for row, column in np.argwhere(
        np.isfinite(values) & (max(values.shape) <= MAX_ANNOTATED_HEATMAP_SIZE)
    ):
        value = values[row, column]
        text = f"{value:.1f}" if value < 10 else f"{value:.0f}" if value < 1000 else ">999"
        color = _select_text_color(HEATMAP_COLORMAP(norm(value))[:3])
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=color, size=8)


def _select_text_color(background: Sequence[float]) -> str:
    """Return "white" or "black", whichever has more contrast on the sRGB color `background`."""
    channels = np.asarray(background)
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    return "white" if linear @ [0.2126, 0.7152, 0.0722] < EQUAL_CONTRAST_LUMINANCE else "black"
