"""Classify text cells and column names, before any values are parsed."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from selection.base.errors import InputError
from selection.base.formatting import pluralize, quote_value
from selection.base.notes import Note, NoteCode

TEXT_DTYPE = "string[pyarrow]"
SAMPLE_SIZE = 60  # Cells sampled to infer the type of a column.

MISSING_TOKENS = frozenset({
    "", ".", "..", "...", "…", "-", "--", "---", "–", "—", "?", ":", "///", "na", "n/a", "n.a.",
    "#n/a", "#na", "#nv", "<na>", "nan", "nat", "null", "\\n", "none", "missing", "not available",
    "no data", "*", "**", "***", "****", "*****", "/",
})  # fmt: skip
# A status flag after a number (12 p, 12E, 12 (e), 12[r], 12*, 12¹, : @C) or before it (r 12).
_FLAG_SYMBOL = r"[(\[][a-z]{1,3}[)\]]|[*†‡¹²³⁴-⁹ᵉᵖʳ]{1,3}"
STATUS_FLAG = (
    rf"([0-9:%])(?: @?[a-fnprsuz]{{1,3}}|[epr]| ?(?:{_FLAG_SYMBOL}))$"
    rf"|^(?:[epr] |(?:{_FLAG_SYMBOL}) ?)(-?[0-9])"
)
# A marker that replaces a missing number: ND, x, (D), [c], ..C, k.A., (NA), [low].
MISSING_MARKER = r"(?:[-–—.:…*†‡×?/@()\[\] ]*[a-z]?){2}[-–—.:…*†‡×?/@()\[\] ]*|[(\[][a-z]{3}[)\]]"
UNCALCULATED = "a formula that was never calculated: open the workbook and save it"
CURRENCY = r"(?:us|au|nz|hk|[acr])?\$|[€£¥￥₹₩₽₺₪円元]|usd|eur|gbp|jpy|chf|cad|aud|inr|kr\.?|zł|kč"
UNIT = f"{CURRENCY}|%"
# English, German, French, Spanish, Italian, Portuguese and Dutch, short and in full.
MONTHS = (
    "jan|january|januar|jän|jänner|janv|janvier|ene|enero|gen|gennaio|janeiro|januari",
    "feb|february|februar|févr?|février|febrero|febbraio|fev|fevereiro|februari",
    "mar|march|mär|märz|mrz|mars|marzo|março|mrt|maart",
    "apr|april|avr|avril|abr|abril|aprile",
    "may|mai|mayo|mag|maggio|maio|mei",
    "jun|june|juni|juin|junio|giu|giugno|junho",
    "jul|july|juli|juil|juillet|julio|lug|luglio|julho",
    "aug|august|août|ago|agosto|augustus",
    "sept?|september|septembre|septiembre|set|settembre|setembro",
    "oct|october|okt|oktober|octobre|octubre|ott|ottobre|out|outubro",
    "nov|november|novembre|noviembre|novembro",
    "dec|december|dez|dezember|déc|décembre|dic|diciembre|dicembre|dezembro",
)
# Patterns of column names by time component, the most likely component first.
TIME_NAMES = {
    "date": r"date|datetime|timestamp|ds|dt|time|period|\w+ date|yyyymmdd|datum|fecha|data|zeit|"
    "日付|日期|日時|时间|年月日?|날짜|дата",
    "year": "year|yr|fy|fiscal year|yyyy|jahr|année|año|anno|ano|jaar|年|年度|年份|год",
    "quarter": "quarter|qtr|quartal|trimestre",
    "month": "month|mon?|year ?month|yyyymm|mm|monat|mois|mes|mês|mese|maand|月|月份",
    "week": "week|wk|year ?week|yyyyww|woche|kw|semaine|semana",
    "day": "day|dd|tag|jour|día|dia|日",
    "hour": "hour|hr|hh|stunde|heure|hora|時",
    "minute": "minute|minuto|分",
    "second": "second|秒",
    "step": "t|step|timestep|time step|time idx|index|no|nr|obs|row|#",
}

# The year before each Japanese era began. H31.4.1 and 平成31年4月1日 are 2019-04-01.
ERAS = {"s": 1925, "昭和": 1925, "h": 1988, "平成": 1988, "r": 2018, "令和": 2018}
ERA_YEAR = r"(昭和|平成|令和|[shr])(\d\d?|元)(?=年|[./]\d\d?[./]\d\d?$)"
_MONTH = rf"(?<![^\W\d])(?:{'|'.join(MONTHS)})(?![^\W\d])"
_NUMBER = re.compile(
    rf"(?:[-+−–(<\s]|{UNIT})*"
    r"(?:\d{1,3}(?:[.,'’\s]\d{2,3})*[.,'’\s]\d{3}(?:[.,]\d*)?|\d+[.,]?\d*|[.,]\d+|inf(?:inity)?)"
    rf"(?:e[-+]?\d+)?(?:[-)\s]|{UNIT})*"
)
_DATE = re.compile(
    r"(?:[^\W\d]+\.?,?\s)?(?:\d{1,4}(?:[-/]|\.\s?)\d{1,4}(?:(?:[-/]|\.\s?)\d{1,4}\.?)?|\d{8})"
    r"(?:,?[t\s]+\d\d?:\d.*|t\d+|z|\s?\(\w+\))?"
    rf"|(?:[^\W\d]+\.?,?\s)?(?:\d+(?:st|nd|rd|th|\sde)?\W*)?{_MONTH}(?:\W|de)*\d[-\d ,.:/'+]*"
    r"(?:(?:st|nd|rd|th|t|[ap]m|utc|gmt|z)[-\d ,.:/+]*)*"
    rf"|\d{{2,4}}\W*{_MONTH}\.?"
    r"|\d{4}\W*[qwm]\d\d?|[qw]\d\d?\W*\d{4}|q\d\W+\d\d|\dq\W*\d{2,4}"
    rf"|\d{{4}}\s?[年년].*|\d\d\s?[年년]\s?\d.*|{ERA_YEAR}.*"
)
TIME_OF_DAY = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:\s?[ap]m)?"
YEAR = r"(?:fy ?)?((?:1[7-9]|20)\d\d)(?:[-/–](?:\d\d){1,2})?"  # Also fiscal years, such as 2024/25.
_STATUS_FLAG_REGEX = re.compile(STATUS_FLAG)
_INTERVAL = re.compile(
    r"(.*\d[ a-z]{0,3}?)(?: (?:-|–|to|bis) |(?<=-\d\d|:\d\d|\d\dz)/(?=\d{4}-))(.*\d.*)"
)
_QUARTER = re.compile(r"[qt] ?[1-4]|[1-4]\.? ?(?:q|quartal|quarter)|quarter [1-4]")
_MAX_VALUE_LENGTH = 60  # In characters. Longer cells are text.


class CellType(IntEnum):
    """The type of a cell or column. Callers rely on the order: values compare above TEXT."""

    BLANK = 0
    TEXT = 1
    NUMBER = 2
    DATE = 3


def classify_cell(cell: str) -> CellType:
    if len(cell) > _MAX_VALUE_LENGTH:
        return CellType.NUMBER if cell == UNCALCULATED else CellType.TEXT
    cell = strip_status_flag(cell)
    if cell in MISSING_TOKENS:
        return CellType.BLANK
    if re.search('[|;\t"]', cell):  # The line was split at the wrong separator.
        return CellType.TEXT
    if _NUMBER.fullmatch(cell):
        return CellType.NUMBER
    return CellType.DATE if _DATE.fullmatch(get_interval_start(cell)) else CellType.TEXT


def is_value_cell(cell: str) -> bool:
    """Return whether `cell` is a number or a date."""
    return classify_cell(cell) > CellType.TEXT


def strip_status_flag(cell: str) -> str:
    return _STATUS_FLAG_REGEX.sub(r"\1\2", cell.strip().lower())


def get_interval_start(cell: str) -> str:
    """Return the start of a lower-case "start - end" interval. Other cells are unchanged."""
    match = _INTERVAL.fullmatch(cell)
    if match and (_DATE.fullmatch(match[1]) or re.fullmatch(TIME_OF_DAY, match[1])):
        return match[1]
    return cell


def format_cell(cell: object) -> str:
    """Return a typed `cell` as text. 1.234 becomes "1.2340", so it cannot be parsed as 1,234."""
    if not isinstance(cell, float):
        return str(cell)
    if cell.is_integer():
        return str(int(cell))
    return f"{cell}0" if re.search(r"\.\d{3}$", str(cell)) else str(cell)


def find_dominant_type(cell_types: Any) -> CellType:
    """Return the type of a column from its `cell_types`, tolerating up to two thirds of text.

    The invalid cells of a numeric or date column are then reported by its parser.
    """
    _, text_count, number_count, date_count = np.bincount(cell_types, minlength=len(CellType))
    if text_count > 2 * (number_count + date_count):
        return CellType.TEXT
    if date_count > number_count:
        return CellType.DATE
    return CellType.NUMBER if number_count else CellType.BLANK


def classify_column(column: pd.Series) -> CellType:
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return CellType.DATE
    if column.dtype.kind in "iuf":
        return CellType.NUMBER
    is_text = column.dtype == TEXT_DTYPE
    if is_text and cast_with_arrow(column.iloc[:1000], CellType.NUMBER) is not None:
        return CellType.NUMBER
    cell_type = find_dominant_type([classify_cell(cell) for cell in sample_cells(column)])
    if cell_type == CellType.BLANK:  # The sample can miss every value of a sparse column.
        unique_cells = sample_cells(to_text(column).drop_duplicates())
        cell_type = find_dominant_type([classify_cell(cell) for cell in unique_cells])
    return cell_type


def sample_cells(column: pd.Series) -> list[str]:
    """Return up to SAMPLE_SIZE evenly spaced cells of `column`, as stripped strings."""
    rows = np.linspace(0, len(column) - 1, min(len(column), SAMPLE_SIZE), dtype=int)
    cells = column.array
    # `take` on a long Arrow column would first concatenate all of its chunks.
    sampled_cells = (
        [cells[row] for row in rows] if len(column) > 10_000 else np.asarray(cells[rows], object)
    )
    return [str(cell).strip() for cell in sampled_cells]


def to_text(column: pd.Series) -> pd.Series:
    is_text = column.dtype == TEXT_DTYPE and not column.hasnans
    text = column if is_text else column.astype(TEXT_DTYPE).fillna("")
    return text.str.strip()


def cast_with_arrow(text: pd.Series, cell_type: CellType) -> np.ndarray | None:
    """Return `text` cast to floats or ISO times by Arrow's fast path, or None if a cell fails."""
    try:
        arrow_type = "float64" if cell_type == CellType.NUMBER else "timestamp[us]"
        values = pa.array(text.array).cast(arrow_type)
    except pa.ArrowInvalid:
        return None
    return np.asarray(values)


def to_mask(matches: pd.Series) -> np.ndarray:
    return matches.to_numpy(dtype=bool, na_value=False)


@lru_cache(maxsize=256)
def parse_month(word: str) -> int | None:
    word = word.lower().rstrip(".")
    return next((month for month, names in enumerate(MONTHS, 1) if re.fullmatch(names, word)), None)


def normalize_name(name: Hashable) -> str:
    """Normalize the case, spacing, underscores and Unicode form of a column `name`."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split())


def get_time_component(name: Hashable) -> str | None:
    """Return the key of TIME_NAMES that matches the column `name`, or None."""
    text = normalize_name(name)
    return next((key for key, pattern in TIME_NAMES.items() if re.fullmatch(pattern, text)), None)


def infer_time_component(column: pd.Series) -> str | None:
    """Return the time component of `column`, from its name or from month or quarter cells."""
    if (component := get_time_component(column.name)) or column.dtype.kind != "O":
        return component
    cells = {cell.lower() for cell in sample_cells(column)} - {""}
    if len(cells) > 1 and all(map(parse_month, cells)):
        return "month"
    return "quarter" if len(cells) > 1 and all(map(_QUARTER.fullmatch, cells)) else None


def build_parsing_notes(column_name: Hashable, messages: Iterable[str]) -> tuple[Note, ...]:
    prefix = f"In {quote_value(column_name)}"
    return tuple(Note(NoteCode.PARSING, f"{prefix}, {message}.") for message in messages)


@dataclass(frozen=True, eq=False)
class ParsedColumn:
    """A column's values, with a mask of invalid cells so that each fails only its own series."""

    values: Any  # An array, or an Index of times.
    cells: pd.Series  # The original cells, indexed by row number.
    is_invalid: np.ndarray | None = None
    expectation: str = ""  # Completes the error message "..., which is not ".
    notes: tuple[Note, ...] = ()
    reading: Mapping[str, Any] = field(default_factory=dict)  # Inferred formats, as JSON values.

    @property
    def invalid_count(self) -> int:
        return 0 if self.is_invalid is None else int(self.is_invalid.sum())

    def select_rows(self, rows: np.ndarray | slice = slice(None)) -> Any:
        """Return the values at `rows`, by default all. Raise InputError if any is invalid."""
        if self.is_invalid is not None and self.is_invalid[rows].any():
            invalid_cells = self.cells.iloc[rows][self.is_invalid[rows]]
            other_count = len(invalid_cells) - 1
            suffix = f" (and {pluralize(other_count, 'other cell')})" if other_count else ""
            raise InputError(
                f"Row {invalid_cells.index[0]} of column {quote_value(invalid_cells.name)} holds "
                f"{quote_value(invalid_cells.iloc[0])}{suffix}, which is not {self.expectation}"
            )
        return self.values[rows]
