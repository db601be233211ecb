"""Render a report as one self-contained HTML page, or as a fragment for notebooks."""

import base64
import hashlib
import itertools
from functools import cache, partial
from importlib import resources

import jinja2

from reports import cells, packing
from reports.charts import Chart
from reports.document import Document, Summary, Table
from reports.escaping import escape_control_characters, escape_css_string
from reports.size_budget import SizeBudget
from reports.timelines import InteractiveChart

# Concatenated in this order into the page's only script.
SCRIPTS = (
    "dom.js",
    "formatting.js",
    "tooltip.js",
    "ticks.js",
    "timeline.js",
    "tables.js",
    "cards.js",
    "diebold_mariano.js",
    "comparison.js",
    "report.js",
)


def render_page(document: Document) -> bytes:
    """Return `document` as UTF-8 HTML with its styles, script and chart data inlined."""
    budget, script = SizeBudget(), "\n".join(map(_read_asset, SCRIPTS))
    render_template = partial(
        _get_template_environment().get_template("report.html").render,
        document=document,
        render_part=lambda key, item_count, caller: budget.render_part(key, item_count, caller),
        render_svgs=_render_svgs,
        create_id=partial(next, itertools.count(1)),
        cards=packing.encode_cards(document.cards),
        style=_read_asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    page = escape_control_characters(render_template()).encode()
    if document.max_bytes is None or len(page) <= document.max_bytes:
        return page
    budget.reduce_size(len(page) - document.max_bytes)
    return escape_control_characters(render_template()).encode()


def render_notebook_fragment(summary: Summary, table: Table) -> str:
    """Return HTML with no script or style sheet, so that the notebook's theme applies."""
    text = (
        _get_template_environment()
        .get_template("notebook.html")
        .render(summary=summary, table=table)
    )
    return escape_control_characters(text)


def _render_svgs(chart: Chart, chart_id: int) -> tuple[dict[str, str], str]:
    """Return the SVG markup of `chart` by CSS class, and the payload of its tooltips.

    An interactive chart has one size and no tooltips, as it is seen only without JavaScript.
    """
    from reports.drawing import render_svg  # Notebook fragments do not need matplotlib.

    if isinstance(chart, InteractiveChart):
        return {"fallback": render_svg(chart, False, f"{chart_id}c", has_tooltips=False).svg}, ""
    renderings = {"compact": render_svg(chart, False, f"{chart_id}c")}
    if chart.is_wide:
        renderings["full-width"] = render_svg(chart, True, f"{chart_id}r", has_tooltips=False)
    content = {
        "tooltips": [list(map(vars, plot)) for plot in renderings["compact"].tooltips],
        "axesBounds": {size: rendering.axes_bounds for size, rendering in renderings.items()},
    }
    svgs = {size: rendering.svg for size, rendering in renderings.items()}
    return svgs, packing.encode_payload(content)


def _encode_timeline(chart: InteractiveChart, step_count: int) -> str:
    return packing.encode_payload(packing.serialize_timeline(chart.timeline.truncate(step_count)))


@cache
def _get_template_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        build_columns=cells.build_columns,
        escape_css_string=escape_css_string,
        build_rows=cells.build_rows,
        build_layout=cells.build_layout,
        count_unfeatured_rows=cells.count_unfeatured_rows,
        encode_timeline=_encode_timeline,
        get_block_type=lambda block: "Chart" if isinstance(block, Chart) else type(block).__name__,
    )
    return environment


def _read_asset(name: str) -> str:
    return resources.files("reports").joinpath("templates", name).read_text("utf-8")
