"""Draw one plot on a matplotlib Axes: marks, ticks and labels. Lengths are in inches."""

import re
import unicodedata
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes

from reports import marks
from reports.charts import Heatmap, Histogram, HorizontalBars, Plot
from reports.numbers import MAX_FIXED_POINT_VALUE, compute_digit_exponent, format_number

CHARACTER_WIDTH = 0.082  # Width of a digit in the chart font, in inches.
SCALE_SUFFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"))


def draw_plot(axes: Axes, plot: Plot, width: float, height: float) -> None:
    """Draw `plot` on `axes`, with ticks and labels that fit `width` by `height` inches."""
    for mark in plot.marks:
        marks.draw_mark(axes, mark)
    axes.set_title(truncate_text(plot.title, width - 1.0))
    axes.set_xlabel(truncate_axis_label(plot.x_label, width))
    axes.set_ylabel(truncate_axis_label(plot.y_label, height - 0.2))
    first_mark = plot.marks[0]
    if isinstance(first_mark, Heatmap):
        return
    if plot.has_zero_baseline:
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    if isinstance(axes.xaxis.get_major_locator(), dates.AutoDateLocator):
        _configure_date_axis(axes.xaxis, width)
    else:
        x = np.asarray(getattr(first_mark, "x", getattr(first_mark, "start", 0.0)))
        _configure_number_axis(axes.xaxis, int(width) + 2, is_integer=x.dtype.kind == "i")
    _configure_number_axis(
        axes.yaxis,
        int(1.5 * height) + 2,
        is_integer=isinstance(first_mark, HorizontalBars | Histogram),
    )
    if plot.x_ticks:
        width_ratio = (
            max(map(estimate_text_width, plot.x_ticks.values())) * len(plot.x_ticks) / (width - 0.9)
        )
        tick_slice = slice(None, None, int(width_ratio) + 1)
        axes.set_xticks(list(plot.x_ticks)[tick_slice], list(plot.x_ticks.values())[tick_slice])
    if plot.y_ticks:
        labels = [truncate_text(label, width / 2) for label in plot.y_ticks.values()]
        axes.set_yticks(list(plot.y_ticks), labels)


def estimate_tick_label_width(axes: Axes) -> float:
    """Return the estimated width of the widest y tick label of `axes`."""
    labels = axes.yaxis.get_major_formatter().format_ticks(list(axes.yaxis.get_majorticklocs()))
    return max(map(estimate_text_width, labels), default=0.0)


def estimate_text_width(text: str) -> float:
    """Return the estimated width of `text`.

    The browser selects the font, so measuring the text here would be no more accurate.
    """
    return CHARACTER_WIDTH * sum(
        1.65 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text
    )


def truncate_text(text: str, max_width: float) -> str:
    """Return `text` as one line of at most `max_width` inches, with an ellipsis if truncated."""
    line = "".join(character if character.isprintable() else " " for character in text[:200])
    while len(line) > 1 and estimate_text_width(line) > max_width:
        line = f"{line[:-2]}…"
    return line


def truncate_axis_label(label: str, max_width: float) -> str:
    """Truncate `label` like `truncate_text`, but keep the units of a "name (units)" label."""
    if match := re.fullmatch(r"(.+?) (\(.+\))", label):
        units = truncate_text(match[2], max_width - 4 * CHARACTER_WIDTH)
        name = truncate_text(match[1], max_width - estimate_text_width(f" {units}"))
        return f"{name} {units}"
    return truncate_text(label, max_width)


def _configure_date_axis(axis: Any, width: float) -> None:
    """Set the date locator and formatter of an `axis` that is `width` inches long."""
    span_days = np.ptp(axis.get_data_interval())
    max_ticks = max(int(1.2 * width) + 1, 6)
    # Ticks at round days of the month would overlap at the 31st and the 1st.
    locator = dates.AutoDateLocator(None, 2, max_ticks, interval_multiples=not 3 < span_days < 90)
    formats = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%S.%f"]
    zero_formats = ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"]
    offset_formats = ["", "%Y", "%Y", "%Y", "%d %b %Y", "%d %b %Y %H:%M"]
    axis.set_major_locator(locator)
    axis.set_major_formatter(
        dates.ConciseDateFormatter(locator, None, formats, offset_formats, zero_formats)
    )


def _configure_number_axis(axis: Any, max_intervals: int, is_integer: bool) -> None:
    """Place ticks at round values, at most `max_intervals` apart from first to last."""
    locator = ticker.MaxNLocator(
        max_intervals, steps=[1, 2, 5, 10], integer=is_integer, min_n_ticks=2 - is_integer
    )
    axis.set_major_locator(locator)
    axis.set_major_formatter(
        ticker.StrMethodFormatter("{x:z.0f}") if is_integer else _TickFormatter()
    )


class _TickFormatter(ticker.Formatter):
    """Formats ticks as full values, such as 1,200 or 1.2M, with no offset notation."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return format_number(x)

    def format_ticks(self, values: Any) -> list[str]:
        step = abs(values[1] - values[0]) if len(values) > 1 else abs(values[0])
        max_magnitude = np.abs(values).max()
        scales = (
            scale for scale in SCALE_SUFFIXES if scale[0] <= max_magnitude < MAX_FIXED_POINT_VALUE
        )
        divisor, suffix = next(scales, (1.0, ""))
        exponent = compute_digit_exponent(1.001 * step / divisor, 1)
        return [
            format_number(value / divisor, exponent) + suffix if abs(value) > step / 2 else "0"
            for value in values
        ]
