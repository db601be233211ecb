"""Render a report's text and tables as GitHub-flavored Markdown. Charts are omitted."""

import html
import re

from reports import cells
from reports.document import Block, BulletList, CodeBlock, Document, KeyFigure, Section, Table
from reports.escaping import escape_control_characters

# "]" ends a link only before ( [ or :, so names such as SARIMA(...)[12] need no escaping.
MARKUP = re.compile(r"[\\`*_|$~#]|\](?=[(\[:])")
LIST_MARKER = re.compile(r"^(\d+(?=[.)] )|(?=[-+=]))")


def render_markdown(document: Document) -> bytes:
    summary = document.summary
    figure_lines = map(_render_key_figure, summary.key_figures)
    parts = [f"# {_escape_inline(summary.title)}", _escape_line(summary.subtitle)]
    parts += [f"> **Warning:** {_escape_inline(warning)}" for warning in summary.warnings]
    parts += [_escape_line(summary.headline), "\n".join(figure_lines)]
    notes = Section("Notes", [BulletList(tuple(summary.notes))])
    parts += [
        _render_section(section, "##") for section in (*summary.sections, notes, *document.sections)
    ]
    return escape_control_characters("\n\n".join(filter(None, parts)) + "\n").encode()


def _render_key_figure(figure: KeyFigure) -> str:
    amount = _escape_inline(f"{figure.value} {figure.units}")
    return f"- {_escape_inline(figure.label)}: **{amount}** {_escape_inline(figure.detail)}"


def _render_section(section: Section, heading_marker: str) -> str:
    blocks = list(filter(None, map(_render_block, section.blocks)))
    return (
        "\n\n".join([f"{heading_marker} {_escape_inline(section.title)}", *blocks])
        if blocks
        else ""
    )


def _render_block(block: Block) -> str:
    match block:
        case str():
            return _escape_line(block)
        case BulletList():
            return "\n".join(f"- {_escape_line(line)}" for line in block.lines)
        case CodeBlock():
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block.text))])
            return f"{fence}python\n{block.text}\n{fence}"
        case Table():
            return _render_table(block)
        case Section():
            return _render_section(block, "###")
    return ""


def _render_table(table: Table) -> str:
    """Return `table` as Markdown. A sortable table is truncated to its featured rows."""
    columns = cells.build_columns(table)
    rows = cells.build_rows(table, 0 if table.is_sortable else cells.MAX_UNFEATURED_ROWS)
    headings = [
        f"{column.heading} ({column.units})" if column.units else column.heading
        for column in columns
    ]
    lines = [
        list(map(_escape_inline, headings)),
        ["--:" if column.is_numeric else ":--" for column in columns],
    ]
    for row in rows:
        badges = f" *({_escape_inline(', '.join(row.badges))})*" if row.badges else ""
        pairs = zip(map(_escape_inline, row.cells), columns, strict=True)
        lines.append([cell + badges if column.is_row_header else cell for cell, column in pairs])
    parts = [_escape_line(table.caption), "\n".join(f"| {' | '.join(line)} |" for line in lines)]
    if len(rows) < len(table.frame):
        parts.append(f"{len(rows):,} of {len(table.frame):,} rows. The .xlsx report has them all.")
    return "\n\n".join(filter(None, parts))


def _escape_inline(text: str) -> str:
    """Collapse whitespace in `text`, and escape Markdown and HTML syntax."""
    return html.escape(MARKUP.sub(r"\\\g<0>", " ".join(text.split())), quote=False)


def _escape_line(text: str) -> str:
    """Escape `text` for the start of a line, where list markers are also syntax."""
    return LIST_MARKER.sub(r"\1\\", _escape_inline(text))
