"""Read the weight of each series of a panel, from a mapping or a table."""

import math
import numbers
from collections.abc import Collection, Hashable, Mapping

import pandas as pd

from selection.base.errors import InputError
from selection.base.formatting import format_list, quote_value
from selection.data.io.files import read_table
from selection.data.options import ReadOptions
from selection.data.parsing.columns import find_column
from selection.data.parsing.labels import match_ids
from selection.data.parsing.numbers import parse_numbers


def read_weights(
    source: object, series_ids: Collection[Hashable], id_names: tuple[str, ...]
) -> dict[Hashable, float]:
    """Return the weight of each of `series_ids` in `source`. Other ids are ignored.

    `source` is a mapping or a Series by id, or a table with the columns `id_names` and "weight".
    """
    is_by_id = isinstance(source, Mapping | pd.Series)
    pairs = list(source.items()) if is_by_id else _read_pairs(source, id_names)  # type: ignore[attr-defined]
    requested: dict[Hashable, object] = {}
    for key, weight in pairs:
        if key in requested:
            raise InputError(f"weights has the id {quote_value(key)} twice. Keep one.")
        requested[key] = weight
    matches = match_ids(requested, series_ids)
    weights = {matches[key]: _validate_weight(key, requested[key]) for key in matches}
    if missing_ids := [key for key in series_ids if key not in weights]:
        raise InputError(
            f"weights must have every series, and lacks {format_list(missing_ids, 5)}. Add them, "
            "with a weight of 0 to exclude a series."
        )
    if not any(weights.values()):
        raise InputError("weights must be above 0 for at least one series; all are 0.")
    return {key: weights[key] for key in series_ids}


def _read_pairs(source: object, id_names: tuple[str, ...]) -> list[tuple[Hashable, object]]:
    """Return the id and the weight in each row of the table `source`."""
    options = ReadOptions()
    table = read_table(source, options)
    columns = [find_column(table.frame, name) for name in (*id_names, "weight")]
    if None in columns:
        raise InputError(
            f"A table of weights needs the columns {format_list([*id_names, 'weight'])}; it has "
            f"{format_list(table.frame.columns)}."
        )
    rows = table.frame[columns[:-1]].itertuples(index=False, name=None)
    ids = [row if len(row) > 1 else row[0] for row in rows]
    return list(
        zip(ids, parse_numbers(table.frame[columns[-1]], table, options).select_rows(), strict=True)
    )


def _validate_weight(key: Hashable, weight: object) -> float:
    if not isinstance(weight, numbers.Real) or not 0 <= float(weight) < math.inf:
        raise InputError(
            f"weights must be finite numbers of at least 0; got {quote_value(weight)} for series "
            f"{quote_value(key)}."
        )
    return float(weight)
