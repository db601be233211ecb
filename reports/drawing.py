"""Render charts as matplotlib figures and inline SVG, independently of pyplot and rcParams."""

import io
import math
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from reports import marks
from reports.axes import draw_plot, estimate_text_width, estimate_tick_label_width, truncate_text
from reports.charts import Chart
from reports.fonts import select_font_families
from reports.tooltips import Tooltip, build_tooltips

# Lengths in inches.
WIDE_FIGURE_WIDTH, NARROW_FIGURE_WIDTH = 10.4, 4.9
LINE_HEIGHT = 0.21
RIGHT_MARGIN = 0.25
LEGEND_HANDLE_WIDTH = 0.38

LABEL_COLOR, GRID_COLOR, AXIS_COLOR = "#525c68", "#e6e9ee", "#b8c0ca"
# Colors that SVG output replaces with CSS variables, which report.css overrides in dark mode.
CSS_VARIABLE_COLORS = {
    **marks.ROLE_COLORS,
    "muted": LABEL_COLOR,
    "grid": GRID_COLOR,
    "border": AXIS_COLOR,
    "background": marks.BACKGROUND_COLOR,
}
STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": AXIS_COLOR,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.labelcolor": LABEL_COLOR,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9.5,
    "axes.titley": 1.0,
    "axes.xmargin": 0.02,
    "font.size": 9.5,
    "grid.color": GRID_COLOR,
    "legend.columnspacing": 1.0,
    "legend.frameon": False,
    "legend.handlelength": 1.5,
    "legend.handletextpad": 0.5,
    "svg.fonttype": "none",  # Write <text> elements, which are smaller than paths and searchable.
    "text.color": marks.ROLE_COLORS["actual"],
    "text.parse_math": False,
    "xtick.color": AXIS_COLOR,
    "xtick.labelcolor": LABEL_COLOR,
    "ytick.labelcolor": LABEL_COLOR,
    "ytick.left": False,
}
# rcParams is global, so only one thread at a time may override it.
_STYLE_LOCK = threading.RLock()


class NotebookFigure(Figure):
    """A Figure that a notebook displays even if pyplot has not been imported."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


@dataclass(frozen=True)
class SvgChart:
    """A chart's SVG markup, and the geometry that the page's script needs for tooltips."""

    svg: str
    # Per plot: left, bottom, width and height, in figure coordinates.
    axes_bounds: list[list[float]]
    tooltips: list[list[Tooltip]]  # Per plot.


def render_figure(chart: Chart) -> Figure:
    """Return `chart` as a matplotlib figure with its title."""
    with _apply_style(chart):
        return _build_figure(chart, chart.is_wide, chart.title)


def render_svg(chart: Chart, is_wide: bool, id_salt: str, has_tooltips: bool = True) -> SvgChart:
    """Return `chart` as inline SVG, at full page width if `is_wide`.

    `id_salt` must be unique within a page, so that element ids do not collide. Tooltips are
    computed only if `has_tooltips`.
    """
    buffer = io.StringIO()
    with _apply_style(chart, {"svg.hashsalt": id_salt}), warnings.catch_warnings():
        # The browser renders the text, so glyphs missing from local fonts do not matter.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        empty_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure = _build_figure(chart, is_wide)
        figure.savefig(buffer, format="svg", metadata=empty_metadata, transparent=True)
    return SvgChart(
        _to_inline_svg(buffer.getvalue()),
        [np.round(axes.get_position().bounds, 4).tolist() for axes in figure.axes],
        list(map(build_tooltips, figure.axes, chart.plots, strict=True)) if has_tooltips else [],
    )


def _to_inline_svg(document: str) -> str:
    """Return the <svg> element of `document`, with rounded coordinates and CSS variable colors."""
    text = re.sub(r'<g id="[^"]*"', "<g", document[document.index("<svg") :])
    text = re.sub(r' d="[^"]*"', lambda path: re.sub(r"(\.\d\d)\d+| (?=\n)", r"\1", path[0]), text)
    text = re.sub(
        r' style="[^"<>]*"(?=[^<>]*>)', lambda style: _substitute_css_variables(style[0]), text
    )
    return re.sub(r">\s+<", "><", text)


def _substitute_css_variables(style: str) -> str:
    for name, color in CSS_VARIABLE_COLORS.items():
        style = style.replace(color, f"var(--{name})")
    return style


@contextmanager
def _apply_style(chart: Chart, overrides: dict[str, Any] | None = None) -> Iterator[None]:
    """Apply STYLE, `overrides` and fonts that cover the text of `chart`, holding the lock."""
    text = chart.title + "".join(plot.title + plot.x_label + plot.y_label for plot in chart.plots)
    fonts = {"font.family": select_font_families(text)}
    with _STYLE_LOCK, matplotlib.style.context(["default", STYLE | fonts | (overrides or {})]):
        yield


def _build_figure(chart: Chart, is_wide: bool, title: str = "") -> Figure:
    """Draw the plots of `chart` in a grid, under `title` and the legend."""
    max_columns = 1 if chart.is_wide and not is_wide else chart.column_count
    column_count = min(max_columns, len(chart.plots))
    row_count = math.ceil(len(chart.plots) / column_count)
    width = WIDE_FIGURE_WIDTH if is_wide else NARROW_FIGURE_WIDTH
    figure = NotebookFigure()
    for plot in chart.plots:
        draw_plot(figure.add_axes((0, 0, 1, 1)), plot, width / column_count, chart.height)
    title_height = 1.6 * LINE_HEIGHT * bool(title)
    height = title_height + _add_legend(figure, width) + row_count * chart.height
    figure.set_size_inches(width, height)
    for legend in figure.legends:
        legend.set_bbox_to_anchor((0, 1 - title_height / height))
    if title:
        anchor = {"x": 0.05 / width, "y": 1 - 0.08 / height, "ha": "left"}
        figure.suptitle(truncate_text(title, 0.85 * width), fontsize=11, **anchor)
    _position_axes(figure, chart, row_count, column_count)
    return figure


def _position_axes(figure: Figure, chart: Chart, row_count: int, column_count: int) -> None:
    """Arrange the axes of `figure` in a grid, with margins for their ticks and labels.

    matplotlib's layout engines would more than double the rendering time.
    """
    width, height = figure.get_size_inches()
    has_y_label = any(plot.y_label for plot in chart.plots)
    left = max(map(estimate_tick_label_width, figure.axes)) + 0.15 + LINE_HEIGHT * has_y_label
    top = 0.08 + LINE_HEIGHT * any(plot.title for plot in chart.plots)
    bottom = 0.08 + 2 * LINE_HEIGHT  # One line of ticks, and one for the axis label or the year.
    axes_width = width / column_count - left - RIGHT_MARGIN
    axes_height = chart.height - top - bottom
    for index, axes in enumerate(figure.axes):
        row, column = divmod(index, column_count)
        x = column * width / column_count + left
        y = (row_count - 1 - row) * chart.height + bottom
        axes.set_position((x / width, y / height, axes_width / width, axes_height / height))
        axes.xaxis.set_label_coords(0.5, -(LINE_HEIGHT + 0.08) / axes_height)
        axes.yaxis.set_label_coords((LINE_HEIGHT - left) / axes_width, 0.5)


def _add_legend(figure: Figure, width: float) -> float:
    """Add the first plot's legend in as few lines as fit `width`, and return its height."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    if not labels:
        return 0.0
    labels = [truncate_text(label, width - LEGEND_HANDLE_WIDTH) for label in labels]
    widths = np.array([estimate_text_width(label) + LEGEND_HANDLE_WIDTH for label in labels])
    for column_count in range(len(labels), 0, -1):
        if sum(part.max() for part in np.array_split(widths, column_count)) <= width:
            break
    figure.legend(handles, labels, loc="upper left", ncols=column_count, borderaxespad=0)
    return 0.08 + LINE_HEIGHT * -(-len(labels) // column_count)
