"""Long-form tables, built from blocks of rows and read back in the same blocks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa


class TableWriter:
    """Concatenates blocks of rows. A column that a block lacks is null or NaN in its rows."""

    def __init__(self) -> None:
        self._blocks: list[tuple[int, Mapping[str, Any]]] = []

    def add_rows(self, row_count: int, columns: Mapping[str, Any]) -> None:
        """Append a block. A column is an array or list of `row_count` values, or one scalar."""
        self._blocks.append((row_count, columns))

    def build_table(self) -> pa.Table:
        names = dict.fromkeys(name for _, columns in self._blocks for name in columns)
        return pa.table({name: self._build_column(name) for name in names})

    def _build_column(self, name: str) -> pa.Array:
        row_counts = [row_count for row_count, _ in self._blocks]
        parts = [columns.get(name) for _, columns in self._blocks]
        first_sequence = next((part for part in parts if isinstance(part, np.ndarray | list)), None)
        if first_sequence is None:
            values = pa.array(parts)
            values = values.dictionary_encode() if pa.types.is_string(values.type) else values
            return values.take(np.arange(len(parts), dtype=np.int32).repeat(row_counts))
        if isinstance(first_sequence, list):
            filled = (
                part or [None] * row_count
                for part, row_count in zip(parts, row_counts, strict=True)
            )
            return pa.array([value for part in filled for value in part], from_pandas=True)
        missing_value = np.datetime64("NaT", "us") if first_sequence.dtype.kind == "M" else np.nan
        arrays = [
            np.full(row_count, missing_value) if part is None else part
            for part, row_count in zip(parts, row_counts, strict=True)
        ]
        return pa.array(np.concatenate(arrays))


class TableReader:
    """Returns the rows in the order in which they were added."""

    def __init__(self, table: pa.Table) -> None:
        self._table, self._columns, self._start = table, dict[str, np.ndarray](), 0

    def read_rows(self, row_count: int) -> Block:
        """Return the next `row_count` rows. Raise `ValueError` if fewer remain."""
        if not 0 <= row_count <= len(self._table) - self._start:
            raise ValueError(
                f"a table has {len(self._table) - self._start} rows left; expected {row_count}"
            )
        self._start += row_count
        return Block(self, slice(self._start - row_count, self._start))

    def get_column(self, name: str) -> np.ndarray:
        if name not in self._columns:
            self._columns[name] = np.array(self._table[name].to_pandas())
        return self._columns[name]


class Block:
    """Consecutive rows of a table, indexed by column name."""

    def __init__(self, reader: TableReader, row_slice: slice) -> None:
        self._reader, self._rows = reader, row_slice

    def __getitem__(self, name: str) -> np.ndarray:
        return self._reader.get_column(name)[self._rows]


def to_local_times(index: pd.Index) -> np.ndarray | None:
    """Return `index` as naive local times, or None if it holds step numbers."""
    if not isinstance(index, pd.DatetimeIndex):
        return None
    local = index if index.tz is None else index.tz_localize(None)
    return np.asarray(local.to_numpy("datetime64[us]"))
