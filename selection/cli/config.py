"""Read the TOML file of `--config` as defaults for the flags of a command."""

import contextlib
import datetime
import difflib
import tomllib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import typer

from selection.base.errors import InputError
from selection.base.formatting import escape_control_characters, quote_value
from selection.base.side_effects import import_without_side_effects

MAX_CONFIG_BYTES = 1_000_000

# Parameters whose text is a path, except for the listed values. Those of type Path are paths too.
_PATH_KEYWORDS = {
    "file": ("-",),
    "data": ("-",),
    "future": ("-",),
    "log": ("-",),
    "weights": ("volume", "default"),
}
# Parameters that take one comma-separated text, for which the file may give an array.
_COMMA_SEPARATED = {
    *("models", "add_models", "bounds", "lead_weights", "missing_codes", "transform"),
    *("p", "d", "q", "seasonal_p", "seasonal_d", "seasonal_q"),
    *("regressors", "regressor_lags", "interventions"),
}
# The keys of the file that a flag overrides, beside its own.
_OVERRIDDEN_KEYS = {
    "models": ("spaces",),
    "add_models": ("spaces",),
    "spaces": ("models", "add_models", "trials"),
    "cv": ("folds", "step", "gap", "window", "refit_every"),
}
# By a parameter's type: the accepted types of TOML values, and their description.
_VALUE_TYPES: dict[type, tuple[tuple[type, ...], str]] = {
    bool: ((bool,), "true or false"),
    int: ((int,), "an integer"),
    float: ((int, float), "a number"),
}
_TEXT_TYPES = (str, int, float, datetime.date, datetime.datetime), "a string"


def read_config(path: Path, context: Any, flag_names: Collection[str]) -> dict[str, object]:
    """Return the values in the file at `path`, by the name of the command's parameter.

    `context` is the command's, and `flag_names` are the parameters on its command line. Raises
    `InputError`, with the file and the key, for an unknown key or an invalid value.
    """
    parameters = {
        parameter.opts[0].removeprefix("--").replace("_", "-"): parameter
        for parameter in context.command.params
        if parameter.name != "config"
    }
    values: dict[str, object] = {}
    for key, value in _read_table(path).items():
        try:
            if not (parameter := parameters.get(key.replace("_", "-"))):
                raise InputError(_describe_unknown_key(key, value, context.info_name, parameters))
            if parameter.name in values:
                raise InputError("It is given twice, with - and with _. Remove one.")
            values[parameter.name] = _convert_value(value, parameter, path.parent)
            parameter.process_value(context, values[parameter.name])
        except (InputError, typer.BadParameter) as error:
            raise InputError(f"{path}, key {quote_value(key)}: {error}") from None
    overridden = {key for name in flag_names for key in _OVERRIDDEN_KEYS.get(name, ())}
    return {name: value for name, value in values.items() if name not in overridden}


def _read_table(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
        if len(content) > MAX_CONFIG_BYTES:
            raise ValueError(f"it has over {MAX_CONFIG_BYTES:,} bytes")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read --config {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"--config takes a TOML file in UTF-8, and {path} is not one: {error}. Write lines "
            "such as horizon = 12 and file = 'data\\sales.csv'."
        ) from None


def _describe_unknown_key(key: str, value: object, command: str, keys: Iterable[str]) -> str:
    if matches := difflib.get_close_matches(key, keys, n=1):
        hint = f"Did you mean {matches[0]}?"
    elif isinstance(value, dict):
        hint = "Write its keys at the top of the file, outside any [table]."
    else:
        hint = f"The keys are {', '.join(keys)}."
    return f"sweepcast {command} has no such key. {hint}"


def _convert_value(value: object, parameter: Any, directory: Path) -> object:
    """Return the TOML `value` as the command line gives it. Paths start from `directory`."""
    if parameter.name == "scheduler":
        raise InputError(
            "A dask scheduler can run code on this machine, so a file may not name one. Pass "
            "--scheduler on the command line."
        )
    if parameter.name in ("spaces", "cv"):
        json_options = import_without_side_effects("selection.cli.json_options")
        with contextlib.chdir(directory):  # A space resolves its paths when it is constructed.
            return json_options.normalize_option(parameter.name, value)
    is_array = parameter.multiple or parameter.name in _COMMA_SEPARATED
    items = value if is_array and isinstance(value, list) else [value]
    converted = [_convert_item(item, parameter, directory) for item in items]
    if parameter.multiple:
        return converted
    return ",".join(map(str, converted)) if is_array else converted[0]


def _convert_item(item: object, parameter: Any, directory: Path) -> object:
    item_type = parameter.type_descriptor.item_type
    value_types, description = _VALUE_TYPES.get(item_type, _TEXT_TYPES)
    if type(item) not in value_types:
        raise InputError(f"It takes {description}; got {item!r}.")
    if item_type in _VALUE_TYPES:
        return item
    text = str(item)
    is_path = item_type is Path or text not in _PATH_KEYWORDS.get(parameter.name, (text,))
    if not is_path:
        return text
    if not text or escape_control_characters(text) != text:
        raise InputError(
            f"It takes a path, not empty and without control characters; got {text!r}. Put a "
            "path with backslashes in single quotes."
        )
    return str((directory / Path(text).expanduser()).absolute())
