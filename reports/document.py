"""The data model of a report. All strings are plain text, which each renderer escapes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from reports.charts import Chart
from reports.comparison import Comparison
from reports.timelines import Timeline


@dataclass(frozen=True)
class KeyFigure:
    """A labeled number in the summary."""

    label: str
    value: str
    detail: str = ""
    units: str = ""
    is_alert: bool = False


@dataclass(frozen=True)
class BulletList:
    lines: tuple[str, ...]


@dataclass(frozen=True)
class CodeBlock:
    text: str


@dataclass(frozen=True, eq=False)
class Table:
    """A DataFrame with display options.

    Each mapping is keyed by column name. Each sequence has one entry per row, or is empty.
    """

    frame: pd.DataFrame
    caption: str = ""
    headings: Mapping[str, str] = field(default_factory=dict)  # Default: the column name.
    formatters: Mapping[str, Callable[[Any], str]] = field(default_factory=dict)
    # Featured rows are visible initially; the reader can expand the rest.
    is_featured: Sequence[bool] = ()
    row_header: str | None = None  # The column that identifies a row and shows its badges and note.
    badges: Sequence[tuple[str, ...]] = ()
    row_notes: Sequence[str] = ()
    is_sortable: bool = False  # An ordered categorical column sorts by its categories.
    units: Mapping[str, str] = field(default_factory=dict)
    card_keys: Sequence[str] = ()  # Key in `Document.cards` of the card that each row opens.
    # This many leading rows are the models of the page's `Comparison`, in the same order.
    comparable_row_count: int = 0


type Block = str | BulletList | CodeBlock | Table | Chart | Comparison | Section


@dataclass(frozen=True, eq=False)
class Section:
    title: str
    blocks: Sequence[Block]
    is_collapsed: bool = False  # A section nested in another is always collapsed.


@dataclass(frozen=True, eq=False)
class Summary:
    """The text and key figures at the top of a report."""

    title: str
    subtitle: str
    headline: str
    key_figures: Sequence[KeyFigure] = ()
    sections: Sequence[Section] = ()  # Their blocks must be paragraphs.
    warnings: Sequence[str] = ()  # Shown before the headline.
    notes: Sequence[str] = ()  # Shown last.


@dataclass(frozen=True, eq=False)
class Card:
    """The details of one series or group of a panel, rendered in a dialog on demand."""

    title: str
    warnings: Sequence[str]
    key_figures: Sequence[KeyFigure]
    timeline: Timeline
    paragraphs: Sequence[str]
    tables: Sequence[tuple[str, Sequence[str]]]  # (caption, labels of the tracks to tabulate)


@dataclass(frozen=True, eq=False)
class Document:
    """A whole report: summary, main chart, sections, and cards by key."""

    summary: Summary
    chart: Chart | None
    sections: Sequence[Section]
    cards: Mapping[str, Card] = field(default_factory=dict)
    max_bytes: int | None = None  # Of the HTML page. See `size_budget`.


@dataclass(frozen=True, eq=False)
class Dataset:
    """A result's metadata and tables at full precision, for JSON and Excel output."""

    metadata: Mapping[str, Any]
    tables: Mapping[str, pd.DataFrame]
