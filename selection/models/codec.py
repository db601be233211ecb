"""JSON encoding of spaces, candidates, ids and settings. Decoding runs no code that JSON names."""

import dataclasses
import datetime
import decimal
import json
import math
import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

import search_spaces
from selection.base.errors import InputError
from selection.models.family import Json, dump_fields
from selection.models.plugins import MissingCandidate, MissingSpace
from selection.models.protocol import Candidate
from selection.models.registry import (
    find_family,
    find_space_family,
    get_candidate_family,
    list_space_types,
)
from selection.models.user_objects import LoadArguments, UserObjectResolver

# The type and parser of each value that is written as {tag: text}. Subclasses precede their
# parents.
_TEXT_TYPES: dict[str, tuple[type, Callable[[str], object]]] = {
    "timestamp": (pd.Timestamp, pd.Timestamp),
    "datetime": (datetime.datetime, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.fromisoformat),
    "decimal": (decimal.Decimal, decimal.Decimal),
    "uuid": (uuid.UUID, uuid.UUID),
    "float": (float, float),
}
_RANGE_TYPES = {"FloatRange": search_spaces.FloatRange, "IntRange": search_spaces.IntRange}
_REGRESSION_KEYS = ("regressors", "regressor_lags", "interventions")
# The saved name of each built-in space, and its saved constructor parameters.
_SPACE_SCHEMAS: dict[type, tuple[str, tuple[str, ...]]] = {
    search_spaces.Analogues: ("Analogues", ()),
    search_spaces.Arima: (
        "Arima",
        ("p", "d", "q", "constant", "transform", "history", "effort", *_REGRESSION_KEYS),
    ),
    search_spaces.Boosting: (
        "Boosting",
        (
            *("trees", "leaves", "learning_rate", "min_leaf", "feature_fraction"),
            *("max_depth", "bagging_fraction", "lambda_l1", "lambda_l2", "trials"),
        ),
    ),
    search_spaces.Custom: ("Custom", ("forecaster", "name")),
    search_spaces.DynamicRegression: ("DynamicRegression", ()),
    search_spaces.Ets: ("Ets", ("error", "trend", "season")),
    search_spaces.Intermittent: ("Intermittent", ("method",)),
    search_spaces.KerasModel: (
        "KerasModel",
        (
            *("build_model", "name", "lookback", "transform", "d", "D"),
            *("batch_size", "epochs", "patience", "tuner", "trials"),
        ),
    ),
    search_spaces.Pretrained: ("Pretrained", ("model", "context")),
    search_spaces.Recurrent: (
        "Recurrent",
        (
            *("cell", "strategy", "units", "layers", "lookback", "activation"),
            *("dropout", "learning_rate", "batch_size", "epochs", "stateful", "bidirectional"),
            *("transform", "d", "D", "patience", "tuner", "trials", "pooled"),
        ),
    ),
    search_spaces.Regression: (
        "Regression",
        ("estimator", "params", "lookback", "transform", "d", "D", "name"),
    ),
    search_spaces.Sarima: (
        "Sarima",
        (
            *("p", "d", "q", "P", "D", "Q"),
            *("constant", "transform", "history", "max_order", "fourier", "effort"),
            *_REGRESSION_KEYS,
        ),
    ),
    search_spaces.StlArima: (
        "StlArima",
        (
            *("p", "d", "q", "constant", "transform", "history"),
            *("robust", "seasonal_window", "trend_window", "seasonal_degree", "effort"),
        ),
    ),
    search_spaces.Theta: ("Theta", ("transform",)),
    search_spaces.ZeroShot: ("ZeroShot", ()),
}


@dataclass(frozen=True, eq=False)
class JsonCodec:
    """Converts values to and from JSON. User-defined objects are saved as references."""

    user_objects: UserObjectResolver = field(default_factory=LoadArguments)
    # Spaces by their JSON. Each is loaded once, so that its references are resolved once, in order.
    _loaded_spaces: dict[str, object] = field(default_factory=dict, init=False, repr=False)

    def dump(self, value: object) -> Any:
        """Return `value` as JSON data. Raises `InputError` if its type cannot be saved."""
        if isinstance(value, np.datetime64):
            value = pd.Timestamp(value)
        elif isinstance(value, np.generic):
            value = value.item()
        match value:
            case None | bool() | int() | str():
                return value
            case float() if math.isfinite(value):
                return value
            case list():
                return [self.dump(item) for item in value]
            case tuple():
                return {"tuple": self.dump(list(value))}
            case Mapping():
                return {"pairs": [self.dump(list(pair)) for pair in value.items()]}
            case MissingSpace():
                return value.saved
        for tag, (value_type, _) in _TEXT_TYPES.items():
            if isinstance(value, value_type):
                return {tag: str(value)}
        for name, range_type in _RANGE_TYPES.items():
            if isinstance(value, range_type):
                return {"range": name, **self.dump_settings(value, ("low", "high", "log"))}
        if type(value) in _SPACE_SCHEMAS:
            name, keys = _SPACE_SCHEMAS[type(value)]
            return {
                "space": name,
                **self.dump_settings(self.user_objects.get_original_space(value), keys),
            }
        if dataclasses.is_dataclass(value) and find_space_family(value):
            return {"space": type(value).__name__, **dump_fields(value, self)}
        if reference := self.user_objects.find_reference(value):
            return reference
        raise InputError(
            f"A {type(value).__name__} such as {value!r} cannot be saved. Use text or numbers for "
            "ids, names and regressor values."
        )

    def load(self, value: Any) -> Any:
        """Return the object that `dump` converted to `value`."""
        match value:
            case list():
                return [self.load(item) for item in value]
            case {"space": name, **settings}:
                if (key := json.dumps(value, sort_keys=True)) not in self._loaded_spaces:
                    space_type = _get_space_types().get(name)
                    self._loaded_spaces[key] = (
                        space_type(**self.load_settings(settings))
                        if space_type
                        else MissingSpace(value)
                    )
                return self._loaded_spaces[key]
            case {"range": name, **settings}:
                return _RANGE_TYPES[name](**self.load_settings(settings))
            case {"tuple": items}:
                return tuple(self.load(items))
            case {"pairs": pairs}:
                return dict(self.load(pairs))
            case {"own": _, "description": _}:
                return self.user_objects.resolve_reference(value)
            case dict():
                ((tag, text),) = value.items()
                return _TEXT_TYPES[tag][1](text)
        return value

    def dump_settings(self, instance: object, keys: Iterable[str]) -> Json:
        """Return the constructor parameters `keys` of a space or a splitter."""
        settings = {key: vars(instance)[key] for key in keys}
        return {
            name: self.dump(list(value) if isinstance(value, tuple) else value)
            for name, value in settings.items()
        }

    def load_settings(self, settings: Mapping[Any, object]) -> dict[str, Any]:
        """Return the constructor parameters that `dump_settings` converted to `settings`."""
        return {name: self.load(value) for name, value in settings.items()}

    def dump_candidate(self, candidate: Candidate) -> Json:
        """Return `candidate` as JSON, with its family's name under "family"."""
        if isinstance(candidate, MissingCandidate):
            return dict(json.loads(candidate.saved_json))
        return {
            "family": candidate.family,
            **get_candidate_family(candidate).dump_candidate(candidate, self),
        }

    def load_candidate(self, saved: Json) -> Candidate:
        """Return the candidate that `dump_candidate` converted to `saved`."""
        if not (family := find_family(saved["family"])):
            return MissingCandidate(saved["family"], json.dumps(saved))
        settings = {name: value for name, value in saved.items() if name != "family"}
        candidate: Candidate = family.load_candidate(settings, self)
        return candidate


def _get_space_types() -> dict[str, type]:
    """Return the registered space types by their saved names. A plug-in's is its class name."""
    return {
        _SPACE_SCHEMAS[item][0] if item in _SPACE_SCHEMAS else item.__name__: item
        for item in filter(dataclasses.is_dataclass, list_space_types())
    }
