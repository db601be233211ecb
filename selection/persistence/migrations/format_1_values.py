"""The decoder of format 1 values. An object becomes a dict, with its class name in "class"."""

import math
from typing import Any

import numpy as np
import pandas as pd

from selection.data import limits
from selection.models.codec import JsonCodec
from selection.models.family import Json
from selection.persistence.archive import Archive
from selection.persistence.candidates import load_splitter
from selection.persistence.series import load_grid


class SavedObject(dict[str, Any]):
    """One object's fields. Hashed by identity, as format 1 used objects as mapping keys."""

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)


class ValueDecoder:
    """Decodes format 1, where any value but a scalar is a list that starts with a type tag."""

    def __init__(self, archive: Archive, codec: JsonCodec) -> None:
        self._numbers = np.array(archive.tables["numbers"]["value"], dtype=float)
        self._codec = codec
        self._objects: list[SavedObject] = []
        for name, fields in archive.manifest["objects"]:  # each refers to earlier ones only
            values = {field: self.decode(value) for field, value in fields.items()}
            self._objects.append(SavedObject({**values, "class": name}))

    def decode(self, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        match value:
            case ["object", object_index]:
                return self._objects[object_index]
            case ["tuple", *items]:
                return tuple(map(self.decode, items))
            case ["list", *items]:
                return list(map(self.decode, items))
            case ["dict", *items]:
                keys = map(self.decode, items[::2])
                values = map(self.decode, items[1::2])
                return dict(zip(keys, values, strict=True))
            case ["array", start, "float32" | "float64" as dtype, *shape]:
                return self._numbers[start : start + math.prod(shape)].reshape(shape).astype(dtype)
            case ["float" | "Timestamp" | "datetime" | "date" | "time" as kind, text]:
                return self._codec.load({kind.lower(): text})
            case ["TimeSeriesSplit", settings]:
                saved = {**self.decode(settings), "splitter": "TimeSeriesSplit"}
                return load_splitter(saved, self._codec)
            case ["own", keyword, description]:
                return self._codec.load({"own": keyword, "description": description})
        return self._decode_pandas(value)

    def _decode_pandas(self, value: list[Any]) -> Any:
        match value:
            case ["frame", index, columns]:
                times = self.decode(index)
                return pd.DataFrame(self.decode(columns) or np.empty((len(times), 0)), times)
            case ["series", name, index, values]:
                return pd.Series(self.decode(values), self.decode(index), name=self.decode(name))
            case ["range", name, start, stop, step]:
                return pd.RangeIndex(start, stop, step, name=self.decode(name))
            case ["index", name, values]:
                return pd.Index(self.decode(values), name=self.decode(name))
            case ["times", name, unit, zone, timestamps]:
                times = pd.DatetimeIndex(np.array(timestamps, f"datetime64[{unit}]"))
                times = times.tz_localize("UTC").tz_convert(zone) if zone else times
                return times.rename(self.decode(name))
            case ["grid", name, unit, zone, first, step_count, [offset, multiple, settings]]:
                if step_count > limits.MAX_CELLS:  # No table bounds this number.
                    raise ValueError(f"a series has {step_count:,} steps")
                grid: Json = {"name": None, "first": first, "unit": unit, "zone": zone}
                grid |= {"offset": offset, "multiple": multiple}
                grid["settings"] = {
                    key: self._codec.dump(setting) for key, setting in self.decode(settings).items()
                }
                return load_grid(grid, step_count).rename(self.decode(name))
        raise ValueError(f"unknown entry {str(value)[:40]}")
