"""Parse numbers with locale formats, units, status flags and missing-value codes."""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from selection.base.errors import InputError
from selection.base.formatting import format_list, format_option, pluralize, quote_value
from selection.data.options import ReadOptions
from selection.data.parsing.cells import (
    CURRENCY,
    MISSING_MARKER,
    MISSING_TOKENS,
    SAMPLE_SIZE,
    STATUS_FLAG,
    TEXT_DTYPE,
    UNIT,
    CellType,
    ParsedColumn,
    build_parsing_notes,
    cast_with_arrow,
    classify_column,
    get_time_component,
    sample_cells,
    to_mask,
    to_text,
)
from selection.data.parsing.labels import parse_categories
from selection.data.parsing.layout import Table

_NUMBER_EXPECTATION = "a finite number like the others. Correct it, or leave it blank for a gap."
# A spreadsheet stores 10% as 0.1, and its CSV export writes "10%", which is read as 10.
_FRACTION_EXPECTATION = "a fraction like the earlier values. Write 10% as 0.1."
_PERCENT_EXPECTATION = (
    "a percentage like the earlier values. Write it with a % sign in a text file, because a "
    "workbook stores 10% as 0.1."
)
_MARK_NAMES = {".": "point", ",": "comma"}
_OTHER_MARK = {".": ",", ",": "."}
_GROUP_SEPARATORS = " '’\u00a0\u202f\u2009"
_AMBIGUOUS_NUMBER = r"-?[1-9][0-9]{0,2}[.,][0-9]{3}"
# Codes that statistical and weather offices write for "no value".
_MISSING_CODES = (-99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999, -999999)
_MIN_REFERENCE_VALUES = 10  # Other values needed to distinguish a code from a value.
_MIN_CODE_DISTANCE = 10  # In an update, a code this many ranges below the minimum is no value.
_KEEP_CODES_HINT = f"{format_option('missing_codes')} none keeps such numbers"
_CODE_EXPECTATION = (
    f"clearly a value or a missing-value code. {format_option('missing_codes')} {{:g}} reads it "
    f"as a gap; {_KEEP_CODES_HINT}."
)


def _build_number_pattern(decimal: str) -> str:
    separators = (_OTHER_MARK[decimal], _GROUP_SEPARATORS)
    groups = (f"[1-9][0-9]{{0,2}}(?:[{separator}][0-9]{{3}})+" for separator in separators)
    indian_groups = ["[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"] if decimal == "." else []
    integer_part = "|".join(["[0-9]+", *groups, *indian_groups])
    return f"[-+]?(?:(?:{integer_part})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:e[-+]?[0-9]+)?"


def parse_numbers(column: pd.Series, table: Table | None, options: ReadOptions) -> ParsedColumn:
    """Parse `column` as floats with NaN for blanks. `table` helps to infer the decimal mark."""
    name, notes = str(column.name), list[str]()
    saved_format = options.saved_schema.reading.get("numbers", {}).get(name, {})
    history = options.saved_schema.history.get(name, np.empty(0))
    values = _cast_numeric_dtype(column)
    is_invalid = np.zeros(len(column), dtype=bool)
    mark, is_percent = None, False
    if values is None and column.dtype == TEXT_DTYPE and options.decimal != ",":
        values, mark = cast_with_arrow(column, CellType.NUMBER), options.decimal
        if values is not None and (values > np.floor(values)).any():
            mark = "."
        values = values if _is_point_decimal(column) else None
    if values is None:
        cells = to_text(column)
        is_percent = bool(cells.str.contains("%", regex=False).any())
        text, is_censored, has_wrong_unit = _normalize_number_text(cells, notes)
        saved_mark = saved_format.get("decimal")
        mark = options.decimal or _infer_decimal_mark(text, table, saved_mark, history, notes)
        values, is_invalid = _parse_number_text(text, mark or ".")
        values = np.where(is_censored, values / 2, values)
        is_invalid = is_invalid | has_wrong_unit
    is_invalid, expectation = is_invalid | np.isinf(values), _NUMBER_EXPECTATION
    codes, ambiguous = _find_missing_codes(values, name, options)
    if codes:
        code_list = format_list(codes, formatter="{:g}".format)
        notes.append(f"read {code_list} as missing; {_KEEP_CODES_HINT}")
        values = np.where(np.isin(values, codes), np.nan, values)
    if ambiguous:
        expectation = expectation if is_invalid.any() else _CODE_EXPECTATION.format(ambiguous[0])
        is_invalid = is_invalid | np.isin(values, ambiguous)
    was_percent = saved_format.get("percent", False)
    if table and table.is_from_text and is_percent != was_percent and not is_invalid.any():
        fractions, percentages = (history, values) if is_percent else (values, history)
        if 0 < _compute_max_magnitude(fractions) <= 1 < _compute_max_magnitude(percentages):
            is_invalid = np.abs(values) > 0
            expectation = _FRACTION_EXPECTATION if is_percent else _PERCENT_EXPECTATION
    formats = {"decimal": mark, "missing_codes": codes, "percent": is_percent}
    reading = {key: value for key, value in formats.items() if value}
    column_notes = build_parsing_notes(column.name, notes)
    return ParsedColumn(values, column, is_invalid, expectation, column_notes, reading)


def _compute_max_magnitude(values: np.ndarray) -> float:
    """Return the largest absolute value that is not NaN, or 0 if there is none."""
    return float(np.fmax.reduce(np.abs(values), initial=0))


def _cast_numeric_dtype(column: pd.Series) -> np.ndarray | None:
    if column.dtype.kind in "iufb":
        return np.asarray(column.to_numpy(dtype=float, na_value=np.nan))
    if column.dtype == object and pd.api.types.infer_dtype(column) in (
        "integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty",
    ):  # fmt: skip
        with suppress(OverflowError):
            return np.asarray(column.where(column.notna(), np.nan).astype(float))
    return None


def _is_point_decimal(column: pd.Series) -> bool:
    """Return whether `column` has no point, or a number like 1.2 that proves it is decimal."""
    cells = map(str, islice(column, SAMPLE_SIZE))
    if any("." in cell and not re.fullmatch(_AMBIGUOUS_NUMBER, cell) for cell in cells):
        return True
    return not column.str.contains(".", regex=False).any()


def _parse_number_text(text: pd.Series, decimal: str) -> tuple[np.ndarray, Any]:
    """Return the floats in `text`, and a mask of its invalid cells."""
    is_valid = to_mask(text.str.fullmatch(_build_number_pattern(decimal)))
    separators = f"[{_OTHER_MARK[decimal]}{_GROUP_SEPARATORS}]"
    digits = text.where(is_valid, "nan").str.replace(separators, "", regex=True)
    values: Any = cast_with_arrow(digits.str.replace(",", ".", regex=False), CellType.NUMBER)
    return values, ~is_valid & to_mask(text != "")


def parse_regressor(column: pd.Series, table: Table, options: ReadOptions) -> ParsedColumn:
    """Parse `column` as numbers or categories: as in the saved data, or else by its cells."""
    if (history := options.saved_schema.history.get(str(column.name))) is not None:
        if history.dtype == float:
            return parse_numbers(column, table, options)
        return parse_categories(column, pd.unique(history[~pd.isna(history)]))
    if column.dtype == object:
        column = column.infer_objects()
    numeric_types = (CellType.NUMBER, CellType.BLANK)
    is_numeric = column.dtype.kind == "b" or classify_column(column) in numeric_types
    if is_numeric and not isinstance(column.dtype, pd.CategoricalDtype):
        return parse_numbers(column, table, options)
    return parse_categories(column)


def _normalize_number_text(
    text: pd.Series, notes: list[str]
) -> tuple[pd.Series, np.ndarray, np.ndarray]:
    """Return plain numbers as text, and masks of censored ("<1") and wrong-unit cells."""
    text, has_flag = _strip_flags(text, notes)
    text, has_wrong_unit = _strip_units(text, has_flag, notes)
    text = text.str.replace("[−–]", "-", regex=True)
    for negative_pattern in (r"^\( *([^-]+?) *\)$", r"^([^-]+)-$", r"^- +(.+)$"):
        text = text.str.replace(negative_pattern, r"-\1", regex=True)
    is_censored = to_mask(text.str.match(r"< ?[0-9]"))
    if is_censored.any():
        example = quote_value(text[is_censored].iloc[0])
        value_count = pluralize(is_censored.sum(), "value")
        notes.append(f"read {value_count} like {example} as half the bound")
        text = text.str.replace("^< ?", "", regex=True)
    return text, is_censored, has_wrong_unit


def _strip_flags(text: pd.Series, notes: list[str]) -> tuple[pd.Series, np.ndarray]:
    """Blank missing markers and strip status flags. Also return a mask of the flagged numbers."""
    if to_mask(text.str.contains("[０-９]")).any():
        text = text.str.normalize("NFKC").astype(TEXT_DTYPE)
    lowercase = text.str.lower()
    if to_mask(lowercase.str.contains(r"[0-9:][^-0-9.,]|^[^-0-9].*[0-9]")).any():  # Fast prefilter.
        lowercase = lowercase.str.replace(STATUS_FLAG, r"\1\2", regex=True)
    has_flag = to_mask(lowercase.str.len() < text.str.len())
    if has_flag.any():
        example = quote_value(text[has_flag].iloc[0])
        notes.append(
            f"dropped the status flag of {pluralize(has_flag.sum(), 'cell')} like {example}"
        )
    is_missing = to_mask(lowercase.isin(MISSING_TOKENS) | lowercase.str.fullmatch(MISSING_MARKER))
    if markers := [marker for marker in text[is_missing & ~has_flag].unique() if marker]:
        notes.append(f"read {format_list(markers)} as missing")
    return lowercase.where(~is_missing, ""), has_flag & ~is_missing


def _strip_units(
    text: pd.Series, has_flag: np.ndarray, notes: list[str]
) -> tuple[pd.Series, np.ndarray]:
    """Strip the most frequent unit. Also return a mask of the cells that conflict with it."""
    units = text.str.replace(f"[-−–+()<0-9.,{_GROUP_SEPARATORS}]", "", regex=True)
    counts = {
        unit: count for unit, count in units.value_counts().items() if re.fullmatch(UNIT, unit)
    }
    has_wrong_unit = np.zeros(len(text), dtype=bool)
    if counts:
        unit = next(iter(counts))
        notes.append(f"dropped the sign {quote_value(unit)} and kept the numbers as written")
        unit_pattern = re.escape(unit) if unit != "kr" else r"kr\.?"
        padding = f"[{_GROUP_SEPARATORS}]*"
        text = text.str.replace(f"{padding}{unit_pattern}{padding}", "", regex=True)
        if re.fullmatch(CURRENCY, unit):  # Accounting formats write zero as "$ -".
            text = text.where(text != "-", "0")
        else:  # Among percentages, 0.12 may mean 12%.
            has_wrong_unit = to_mask((units != unit) & text.str.contains("[1-9]"))
        has_wrong_unit |= to_mask((text == "") & (units == unit))
        has_wrong_unit |= has_flag & to_mask(units != unit)  # 50p next to £1.20 is not 50.
    return text, has_wrong_unit


def _infer_decimal_mark(
    text: pd.Series,
    table: Table | None,
    saved_mark: str | None,
    history: np.ndarray,
    notes: list[str],
) -> str | None:
    """Infer the decimal mark from `text`, or else `saved_mark`, `history` or `table`, in order."""
    marked_cells = text[to_mask(text.str.contains("[.,]"))]
    is_ambiguous = to_mask(marked_cells.str.fullmatch(_AMBIGUOUS_NUMBER))
    mark = _infer_mark_from_matches(lambda pattern: int(marked_cells.str.fullmatch(pattern).sum()))
    if mark is None and is_ambiguous.any():
        mark = saved_mark or _infer_mark_from_history(marked_cells[is_ambiguous], history)
        mark = mark or _infer_mark_from_table(text, marked_cells[is_ambiguous], table)
        if mark not in marked_cells[is_ambiguous].iloc[0]:
            notes.append(f"read the {_MARK_NAMES[_OTHER_MARK[mark]]} as a thousands separator")
    if mark == ",":
        notes.append("read the comma as the decimal mark")
    return mark


def _infer_mark_from_history(ambiguous: pd.Series, history: np.ndarray) -> str | None:
    """Return the mark that puts `ambiguous` closer to `history`; the two differ 1000-fold."""
    max_history = _compute_max_magnitude(history)
    if not max_history:
        return None
    mark = "." if "." in ambiguous.iloc[0] else ","
    max_as_decimal = ambiguous.str.replace(",", ".").astype(float).abs().max()
    return _OTHER_MARK[mark] if max_history / max_as_decimal > np.sqrt(1000) else mark


def _infer_mark_from_matches(count_matches: Callable[[str], int]) -> str | None:
    """Return the decimal mark whose number pattern matches more cells, or None for a tie."""
    point_count, comma_count = (count_matches(_build_number_pattern(mark)) for mark in ".,")
    return None if point_count == comma_count else "." if point_count > comma_count else ","


def _infer_mark_from_table(text: pd.Series, ambiguous: pd.Series, table: Table | None) -> str:
    """Infer the decimal mark from the separator and other columns, or raise InputError."""
    example = ambiguous.iloc[0]
    three_digit_cells = text[to_mask(text.str.fullmatch("-?[1-9][0-9]{2}"))]
    # Next to 950, 1.020 is more likely 1020 than 1.02.
    has_scale_jump = len(three_digit_cells) > 0 and to_mask(ambiguous.str.match("-?[0-9][.]")).any()
    separator = table.separator if table else None
    if "." in example and separator in (",", " ", None) and not has_scale_jump:
        return "."
    if table is not None:
        names = (name for name in table.frame.columns[:50] if not get_time_component(name))
        columns = (table.frame[name] for name in names)
        cells = [
            re.sub(UNIT, "", cell.lower()).strip()
            for column in columns
            if column.dtype.kind not in "iuf" and classify_column(column) == CellType.NUMBER
            for cell in sample_cells(column)
        ]
        if mark := _infer_mark_from_matches(
            lambda pattern: sum(bool(re.fullmatch(pattern, cell)) for cell in cells)
        ):
            return mark
    if "," in example and separator == ",":  # Decimal-comma locales separate with ";".
        return "."
    raise InputError(
        f"In column {quote_value(text.name)}, {quote_value(example)} (row {ambiguous.index[0]}) "
        "may have a decimal mark or a thousands separator. Give the decimal mark, '.' or ',', "
        f"with {format_option('decimal')}."
    )


def _find_missing_codes(
    values: np.ndarray, name: str, options: ReadOptions
) -> tuple[list[float], list[float]]:
    """Return the codes in `values` that are gaps, and those that need the `missing_codes` option.

    A candidate code lies further below the other values than their range.
    """
    reading = options.saved_schema.reading
    declared = options.to_reading().get("missing_codes", reading.get("missing_codes"))
    if declared is not None:
        return [code for code in declared if (values == code).any()], []
    if np.fmin.reduce(values, initial=np.inf) > max(_MISSING_CODES):
        return [], []
    history = options.saved_schema.history.get(name, np.empty(0))
    candidates = [float(code) for code in _MISSING_CODES if code in values and code not in history]
    other_values = np.concatenate([history, values])
    other_values = other_values[np.isfinite(other_values) & ~np.isin(other_values, candidates)]
    saved_codes = reading.get("numbers", {}).get(name, {}).get("missing_codes", [])
    codes, ambiguous = [code for code in candidates if code in saved_codes], []
    for code in candidates if len(other_values) >= _MIN_REFERENCE_VALUES else ():
        distance, spread = other_values.min() - code, np.ptp(other_values)
        if code in saved_codes or distance <= spread:
            continue
        if (options.duplicates or reading.get("duplicates")) == "sum":
            ambiguous += [] if -code in values else [code]  # Probably a refund.
        elif history.size and (distance < _MIN_CODE_DISTANCE * spread or (values == code).all()):
            ambiguous.append(code)
        else:
            codes.append(code)
    return codes, ambiguous
