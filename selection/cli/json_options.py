"""`--spaces` and `--cv`, which take the JSON form of a saved run, and never name code."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from search_spaces.settings import make_integer_validator
from selection.api.validation import resolve_splitter
from selection.base.errors import InputError
from selection.base.formatting import format_list, quote_value
from selection.evaluation.folds import Splitter
from selection.evaluation.rolling_origin import RollingOrigin
from selection.models.codec import JsonCodec
from selection.models.family import Json
from selection.models.registry import list_space_types
from selection.models.user_objects import LoadArguments
from selection.persistence.candidates import SPLITTER_KEYS, dump_splitter, load_splitter


class _NoUserObjects(LoadArguments):
    """A resolver that refuses every reference to user-defined code."""

    def resolve_reference(self, reference: Json) -> NoReturn:
        raise InputError(
            f"The command runs no user-defined code; got {quote_value(reference['description'])}. "
            "Call search from Python."
        )


def parse_spaces(value: object) -> list[Any]:
    """Return the spaces and family names in `value`, which is JSON text or its data."""
    data = [] if value is None else _parse_json(value)
    return [_load_space(item) for item in (data if isinstance(data, list) else [data])]


def parse_splitter(value: object, fold_options: Mapping[str, Any]) -> Splitter:
    """Return the splitter in `value`, JSON text or its data, with `fold_options` as overrides."""
    data = _parse_json(value)
    splitter = _load_splitter(data) if isinstance(data, dict) else resolve_splitter(data)
    if isinstance(splitter, RollingOrigin):
        return dataclasses.replace(splitter, **fold_options)
    if not isinstance(data, dict):
        raise InputError(
            'cv takes a number of folds, or settings such as {"splitter": "RollingOrigin", '
            f'"folds": 5}}; got {quote_value(value)}.'
        )
    if fold_options:
        raise InputError(
            f"The options {format_list(fold_options)} apply to RollingOrigin, and cv is "
            f"{data['splitter']}. Remove them, or cv."
        )
    return splitter


def normalize_option(name: str, value: object) -> str:
    """Validate `value` of the option `name`, "spaces" or "cv", and return it as JSON text."""
    codec = JsonCodec()
    if name == "cv":
        return json.dumps(dump_splitter(parse_splitter(value, {}), codec))
    return json.dumps(codec.dump(parse_spaces(value)))


def _parse_json(value: object) -> Any:
    """Return the data of the JSON text `value`. A family's name or other data is unchanged."""
    if not isinstance(value, str) or value.isidentifier():
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{quote_value(value)} is neither a name nor JSON: {error}.") from None


def _load_space(saved: object) -> object:
    if isinstance(saved, str):
        return saved  # `search` validates a name.
    names = [space.__name__ for space in list_space_types() if dataclasses.is_dataclass(space)]
    if not isinstance(saved, dict) or saved.get("space") not in names:
        raise InputError(
            f'Each space needs the key "space", one of {", ".join(sorted(names))}; got '
            f"{quote_value(saved)}."
        )
    with _translate_errors(saved["space"]):
        return JsonCodec(_NoUserObjects()).load(saved)


def _load_splitter(saved: Json) -> Splitter:
    settings = dict(saved)
    name = str(settings.pop("splitter", "RollingOrigin"))
    if name not in SPLITTER_KEYS:
        raise InputError(f"splitter must be {' or '.join(SPLITTER_KEYS)}; got {name!r}.")
    for key, value in settings.items():
        if key not in SPLITTER_KEYS[name]:
            raise InputError(
                f"{name} has no setting {key}. Its settings are {', '.join(SPLITTER_KEYS[name])}."
            )
        if name != "RollingOrigin" and value is not None:  # scikit-learn checks only n_splits.
            make_integer_validator(0 if key == "gap" else 1, 10**9)(key, value)
    with _translate_errors(name):
        splitter: Splitter = load_splitter(
            {"splitter": name, **settings}, JsonCodec(_NoUserObjects())
        )
        return splitter


@contextlib.contextmanager
def _translate_errors(name: str) -> Iterator[None]:
    """Convert the errors of the codec, which expects a well-formed file, to `InputError`."""
    try:
        yield
    except InputError:
        raise
    except (
        ArithmeticError,
        AttributeError,
        KeyError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(
            f"The settings of {name} are not in the form of a saved run: {error!r}. Use numbers, "
            'strings and arrays of them, and {"pairs": [[key, value]]} for a mapping.'
        ) from None
