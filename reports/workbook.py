"""Render an Excel workbook: a summary sheet, then one sheet of typed cells per table."""

import datetime
import io
import math
import numbers
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import xlsxwriter

from reports.document import Dataset, Summary
from reports.numbers import MAX_DECIMALS, compute_digit_exponent

# Excel's limits. A longer table continues on another sheet. Earlier dates and larger integers are
# written as text.
MAX_SHEET_ROWS = 1_048_575
MIN_DATE = datetime.datetime(1900, 3, 1)
MAX_EXACT_INTEGER = 10**15

# Constant, so that the output is reproducible byte for byte.
CREATION_TIME = datetime.datetime(1980, 1, 1)
MAX_COLUMN_WIDTH = 60  # Characters.
SUMMARY_WIDTH = 110  # Characters.
WARNING_LABEL = "Warning"

type FormatFactory = Callable[..., Any]


def render_workbook(summary: Summary, dataset: Dataset) -> bytes:
    """Return the .xlsx file of `summary` and the non-empty tables of `dataset`."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as workbook:
        workbook.set_properties({"created": CREATION_TIME})
        get_format = cache(lambda **settings: workbook.add_format(settings))
        _write_summary(workbook.add_worksheet("Summary"), summary, get_format)
        for name, frame in dataset.tables.items():
            title = name.replace("_", " ").capitalize()
            for sheet_number, start in enumerate(range(0, len(frame), MAX_SHEET_ROWS), 1):
                sheet = workbook.add_worksheet(f"{title} {sheet_number}" if start else title)
                _write_table(sheet, frame.iloc[start : start + MAX_SHEET_ROWS], get_format)
    return buffer.getvalue()


def _write_summary(sheet: Any, summary: Summary, get_format: FormatFactory) -> None:
    lines = [("", summary.subtitle), *((WARNING_LABEL, text) for text in summary.warnings)]
    lines.append(("In short", summary.headline))
    for figure in summary.key_figures:
        amount = f"{figure.value} {figure.units}".strip()
        lines.append((figure.label, f"{amount}, {figure.detail}" if figure.detail else amount))
    for section in summary.sections:
        lines += [("" if i else section.title, str(text)) for i, text in enumerate(section.blocks)]
    lines += [("" if i else "Notes", text) for i, text in enumerate(summary.notes)]
    sheet.hide_gridlines(2)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.set_column(0, 0, 38)
    sheet.set_column(1, 1, SUMMARY_WIDTH)
    sheet.write_string(0, 0, summary.title, get_format(bold=True, font_size=16))
    for row, (label, text) in enumerate(lines, 1):
        color = "#C0281C" if label == WARNING_LABEL else "#000000"
        sheet.set_row(row, 6 + 15 * math.ceil(len(text) / SUMMARY_WIDTH))
        sheet.write_string(row, 0, label, get_format(bold=True, valign="top", font_color=color))
        sheet.write_string(row, 1, text, get_format(text_wrap=True, valign="top"))


def _write_table(sheet: Any, frame: pd.DataFrame, get_format: FormatFactory) -> None:
    for column, (name, values) in enumerate(frame.items()):
        if zone := getattr(values.dtype, "tz", None):  # Excel has no time zones.
            name, values = f"{name} ({zone})", values.dt.tz_localize(None)
        max_length = 16 if values.dtype.kind == "M" else 11
        if values.dtype.kind == "O":
            max_length = max(len(str(value)) for value in values)
        elif values.dtype.kind == "f" and np.isfinite(values).any():
            max_length = max(max_length, len(f"{values[np.isfinite(values)].abs().max():,.2f}") + 1)
        sheet.set_column(
            column, column, min(max(max_length, len(str(name)) + 2) + 2, MAX_COLUMN_WIDTH)
        )
        # The indent leaves space for the autofilter button.
        alignment = {"align": "right", "indent": 2} if values.dtype.kind in "Mfiu" else {}
        heading_format = get_format(
            bold=True, font_color="#FFFFFF", bg_color="#1F3A5F", **alignment
        )
        sheet.write_string(0, column, str(name), heading_format)
        cell_format = get_format(num_format=_select_number_format(values))
        for row, value in enumerate(values.tolist(), 1):
            _write_cell(sheet, row, column, value, cell_format)
    sheet.freeze_panes(1, 0)
    sheet.repeat_rows(0)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.autofilter(0, 0, len(frame), len(frame.columns) - 1)


def _write_cell(sheet: Any, row: int, column: int, value: Any, cell_format: Any) -> None:
    """Write `value` by its type. `sheet.write` would convert some strings to formulas or links."""
    if isinstance(value, float):
        if math.isfinite(value):
            sheet.write_number(row, column, value, cell_format)
    elif pd.isna(value) is True or value == "":
        return
    elif isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, numbers.Integral) and abs(int(value)) < MAX_EXACT_INTEGER:
        sheet.write_number(row, column, value, cell_format)
    elif isinstance(value, datetime.datetime) and not value.tzinfo and value >= MIN_DATE:
        sheet.write_datetime(row, column, value, cell_format)
    else:
        sheet.write_string(row, column, str(value).removesuffix(" 00:00:00"))


def _select_number_format(values: pd.Series) -> str:
    """Return the Excel number format for the column `values`."""
    if values.dtype.kind == "M":
        time_format = " hh:mm:ss" if values.dt.second.any() else " hh:mm"
        return "yyyy-mm-dd" + time_format * bool((values != values.dt.normalize()).any())
    if values.dtype.kind != "f":
        return "General"
    decimals = -compute_digit_exponent(float(values.abs().median()) if values.count() else 0.0, 4)
    if decimals > MAX_DECIMALS:
        return "0.000E+00"
    return "#,##0" if decimals < -1 else f"#,##0.{'0' * max(decimals, 2)}"
