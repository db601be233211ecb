"""Serialize tables as CSV and datasets as JSON."""

import datetime
import json
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from reports.document import Dataset
from reports.escaping import escape_control_characters

# Prefixes that a spreadsheet evaluates as a formula (OWASP, CSV injection). Signed numbers are
# exempt.
FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)(\s*[=+\-@]|[\t\r])")


def serialize_csv(frame: pd.DataFrame) -> bytes:
    """Return `frame` as CSV, including its index if that is named.

    Text that a spreadsheet would evaluate is prefixed with an apostrophe.
    """
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    escaped = frame.apply(
        lambda values: values.map(_escape_formula) if values.dtype.kind in "OU" else values
    )
    text = escaped.rename(columns=_escape_formula).to_csv(index=False, lineterminator="\r\n")
    text = escape_control_characters(text)
    # Excel detects UTF-8 only by its byte order mark.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def serialize_json(dataset: Dataset) -> str:
    """Return `dataset` as one JSON object, with each table as a list of records.

    Missing and non-finite values become null.
    """
    tables = {name: _to_records(frame) for name, frame in dataset.tables.items()}
    return json.dumps(_to_json_value(dataset.metadata) | tables, allow_nan=False) + "\n"


def _escape_formula(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def _to_records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    names = [str(name) for name in frame.columns]
    values = [map(_to_json_value, column.tolist()) for _, column in frame.items()]
    return [dict(zip(names, row, strict=True)) for row in zip(*values, strict=True)]


def _to_json_value(value: Any) -> Any:
    """Convert `value` recursively to types that strict JSON can represent."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | int):
        return value
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return {str(key): _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    return _to_json_value(value.item()) if isinstance(value, np.generic) else str(value)
