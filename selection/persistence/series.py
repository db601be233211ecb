"""A series in a saved run: its description in the manifest, and its rows in the `series` table."""

import datetime
from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa

from selection.base.errors import InputError
from selection.data import TimeSeries
from selection.data.holidays import Holidays
from selection.data.periods import build_regular_index
from selection.data.series import slice_time_grid
from selection.models.codec import JsonCodec
from selection.models.family import Json
from selection.persistence.notes import dump_notes, load_notes
from selection.persistence.tables import Block, TableReader, TableWriter, to_local_times

_CODEC = JsonCodec()
CHECKED_TIME_COUNT = 3  # How many times of an index are rebuilt, as a check, before it is saved.
REGRESSOR_KINDS = ("known", "observed")


def dump_series(data: TimeSeries, table: TableWriter, key_columns: Mapping[str, object]) -> Json:
    """Append the rows of `data`, with `key_columns`, to `table`. Return its manifest entry."""
    index, row_count = data.y.index, max(len(data.y), len(data.known))
    columns = {
        **key_columns,
        "step": np.arange(row_count, dtype=np.int32),
        "time": to_local_times(slice_time_grid(index, 0, row_count)),
        "y": _pad_values(data.y, row_count),
    }
    regressor_columns: Json = {kind: [] for kind in REGRESSOR_KINDS}
    for kind, frame in zip(REGRESSOR_KINDS, (data.known, data.observed), strict=True):
        for name, values in frame.items():
            column = f"{kind}{'' if values.dtype == float else ' text'}: {name}"
            columns[column] = _pad_values(values, row_count)
            regressor_columns[kind].append({"name": _CODEC.dump(name), "column": column})
    table.add_rows(row_count, columns)
    return {
        "name": _CODEC.dump(data.y.name),
        "grid": _dump_grid(index),
        "steps": len(data.y),
        "known_steps": len(data.known),
        **regressor_columns,
        "seasons": list(data.seasons),
        "holidays": data.holidays.to_json(),
        "bounds": _CODEC.dump(list(data.bounds)),
        "excluded": _CODEC.dump([list(span) for span in data.excluded]),
        "static": dict(data.static),
        "week_label": data.week_label,
        "preprocess": data.preprocess,
        "reading": dict(data.reading),
        "notes": dump_notes(data.notes),
    }


def load_series(saved: Json, table: TableReader) -> TimeSeries:
    """Return the series that `saved` describes, from the next rows of `table`."""
    step_count, known_step_count = saved["steps"], saved["known_steps"]
    block = table.read_rows(max(step_count, known_step_count))
    grid = load_grid(saved["grid"], max(step_count, known_step_count))
    return TimeSeries(
        pd.Series(block["y"][:step_count], grid[:step_count], name=_CODEC.load(saved["name"])),
        tuple(saved["seasons"]),
        _load_regressors(saved["known"], block, grid[:known_step_count]),
        _load_regressors(saved["observed"], block, grid[:step_count]),
        load_notes(saved["notes"]),
        Holidays.from_json(saved["holidays"]),
        saved["reading"],
        tuple(_CODEC.load(saved["bounds"])),
        tuple(map(tuple, _CODEC.load(saved["excluded"]))),
        saved.get("static", {}),
        saved.get("week_label", "end"),  # Formats 1 to 6 read every week by its last day.
        saved.get("preprocess", True),
    )


def load_grid(saved: Json, step_count: int) -> pd.Index:
    """Return the first `step_count` times of the index that `saved` describes."""
    name, first = _CODEC.load(saved["name"]), saved["first"]
    if "step" in saved:
        return pd.RangeIndex(first, first + step_count * saved["step"], saved["step"], name=name)
    offset_type = vars(pd.offsets)[saved["offset"]]
    if not issubclass(offset_type, pd.offsets.BaseOffset):
        raise ValueError(f"unknown frequency {saved['offset']}")
    offset = offset_type(saved["multiple"], **_CODEC.load_settings(saved["settings"]))
    return _build_date_range(first, saved["unit"], saved["zone"], offset, step_count).rename(name)


@lru_cache(maxsize=256)
def _build_date_range(
    first: int, unit: str, zone: str | None, offset: Any, step_count: int
) -> pd.DatetimeIndex:
    """Return `step_count` times from `first`. Cached, as pandas builds most ranges date by date."""
    start = pd.Timestamp(np.datetime64(first, unit))  # type: ignore[call-overload]
    start = start.tz_localize("UTC").tz_convert(zone) if zone else start
    return build_regular_index(start, step_count, offset, None)


def _dump_grid(index: pd.Index) -> Json:
    """Return the description of `index`. Raise `InputError` if `load_grid` cannot rebuild it."""
    name = _CODEC.dump(index.name)
    if isinstance(index, pd.RangeIndex):
        return {"name": name, "first": index.start, "step": index.step}
    try:
        saved = {"name": name, **_dump_date_range(index)}
        first_times = index[:CHECKED_TIME_COUNT]
        if np.array_equal(load_grid(saved, len(first_times)).asi8, first_times.asi8):
            return saved
    except LookupError, TypeError, ValueError:
        pass
    raise InputError(
        f"An index with frequency {index.freq!r} and time zone {index.tz!r} cannot be saved, "
        "because `load` could not rebuild it. Use a frequency of pandas.offsets without `offset`, "
        'and a named time zone such as "Europe/Berlin".'
    )


def _dump_date_range(index: pd.DatetimeIndex) -> Json:
    settings = {
        key: value for key, value in index.freq.kwds.items() if key not in ("calendar", "offset")
    }
    return {
        "first": int(index.asi8[0]),
        "unit": index.unit,
        "zone": index.tz and _dump_time_zone(index.tz),
        "offset": type(index.freq).__name__,  # a public name of pandas
        "multiple": index.freq.n,
        "settings": {key: _CODEC.dump(value) for key, value in settings.items()},
    }


def _dump_time_zone(zone: datetime.tzinfo) -> str:
    """Return an IANA name, or "+HH:MM" for a fixed offset, whose own name may be arbitrary."""
    if not isinstance(zone, ZoneInfo) and (utc_offset := zone.utcoffset(None)) is not None:
        zone = datetime.timezone(utc_offset)
    return str(pa.timestamp("s", zone).tz)


def _pad_values(values: pd.Series, row_count: int) -> np.ndarray | list[object]:
    """Return `values` padded to `row_count`: floats with NaN, and text with None."""
    if values.dtype == float:
        return np.append(values.to_numpy(), np.full(row_count - len(values), np.nan))
    return [*values.tolist(), *[None] * (row_count - len(values))]


def _load_regressors(columns: list[Json], block: Block, index: pd.Index) -> pd.DataFrame:
    values = {}
    for entry in columns:
        column = block[entry["column"]][: len(index)]
        values[_CODEC.load(entry["name"])] = np.where(pd.isna(column), np.nan, column)
    return pd.DataFrame(values or np.empty((len(index), 0)), index)
