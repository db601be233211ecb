"""Validation and storage of a search space's settings."""

import difflib
import functools
import inspect
import itertools
import numbers
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from search_spaces.errors import InputError
from search_spaces.ranges import RANGE_TYPES, Axis

type OneOrMany[T] = T | Iterable[T]
# Takes a setting's name and one value. Returns the normalized value, or raises `InputError`.
type Validator[T] = Callable[[str, Any], T]
type TransformSetting = str | float | None  # "log", "boxcox", a Box-Cox lambda, or no transform

MAX_BOXCOX_LAMBDA = 2  # The lower limit is 0, because the inverse transform has a pole below it.
MAX_VALUE_COUNT = 1_000  # Of one setting. It bounds the work spent on an endless iterable.


def parse_choices[T](name: str, values: object, validator: Validator[T]) -> tuple[T, ...]:
    """Return the distinct, validated `values` of the setting `name`, in their original order.

    `values` is one value or an iterable. A string counts as one value.
    """
    if isinstance(values, RANGE_TYPES):
        raise InputError(f"{name} takes one value or a list, and no range; got {values}.")
    if isinstance(values, str) or not isinstance(values, Iterable):
        return (validator(name, values),)
    first_values = list(itertools.islice(values, MAX_VALUE_COUNT + 1))
    if not first_values:
        raise InputError(f"{name} is empty. Pass at least one value.")
    if len(first_values) > MAX_VALUE_COUNT:
        value_count = operator.length_hint(values)
        raise InputError(
            f"A setting takes at most {MAX_VALUE_COUNT:,} values; {name} has "
            f"{f'{value_count:,}' if value_count > MAX_VALUE_COUNT else 'more'}. Pass fewer."
        )
    return tuple(dict.fromkeys(validator(name, value) for value in first_values))


def parse_optional_choices[T](
    name: str, values: object, validator: Validator[T]
) -> tuple[T, ...] | None:
    """Return `parse_choices` of `values`, or None, which leaves the setting to the data."""
    return None if values is None else parse_choices(name, values, validator)


def parse_axis[T](name: str, values: object, validator: Validator[T]) -> Axis[T]:
    """Return `values` if it is a range with valid bounds, or else `parse_choices` of it."""
    if not isinstance(values, RANGE_TYPES):
        return parse_choices(name, values, validator)
    for bound in (values.low, values.high):
        validator(name, bound)
    return values


def make_float_validator(low: float, high: float) -> Validator[float]:
    """Return a validator of real numbers from `low` to `high`, inclusive."""

    def validate_float(name: str, value: Any) -> float:
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if not (is_number and low <= value <= high):
            raise InputError(f"{name} must be a number from {low:g} to {high:g}; got {value!r}.")
        return float(value)

    return validate_float


def make_integer_validator(low: int, high: int) -> Validator[int]:
    """Return a validator of integers from `low` to `high`, inclusive."""

    def validate_integer(name: str, value: Any) -> int:
        is_integer = isinstance(value, numbers.Integral) and not isinstance(value, bool)
        if not (is_integer and low <= int(value) <= high):
            raise InputError(f"{name} must be an integer from {low:,} to {high:,}; got {value!r}.")
        return int(value)

    return validate_integer


def make_enum_validator[T](*allowed_values: T) -> Validator[T]:
    """Return a validator that accepts only `allowed_values`."""

    def validate_member(name: str, value: Any) -> T:
        if value not in allowed_values:
            allowed_text = ", ".join(map(repr, allowed_values))
            raise InputError(f"{name} must be one of {allowed_text}; got {value!r}.")
        return allowed_values[allowed_values.index(value)]

    return validate_member


def make_optional_validator[T](validator: Validator[T]) -> Validator[T | None]:
    """Return a validator that accepts None, and passes any other value to `validator`."""
    return lambda name, value: None if value is None else validator(name, value)


validate_boolean = make_enum_validator(False, True)


def validate_transform(name: str, value: Any) -> TransformSetting:
    """Return None, "log", "boxcox" or a Box-Cox lambda above 0. A lambda of 0 becomes "log"."""
    if value is None or (isinstance(value, str) and value in ("log", "boxcox")):
        return value
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and 0 <= float(value) <= MAX_BOXCOX_LAMBDA):
        raise InputError(
            f"{name} must be one of None, 'log', 'boxcox', or a Box-Cox lambda from 0 to "
            f"{MAX_BOXCOX_LAMBDA}; got {value!r}."
        )
    return float(value) or "log"


def validate_model_name(name: object) -> str:
    """Return `name` without surrounding whitespace. Raise `InputError` if it is no model name."""
    if not (isinstance(name, str) and name.strip()):
        raise InputError(f"name must be a non-empty string; got {name!r}.")
    return name.strip()


def resolve_model_name(name: object, code: object, fallback: str) -> str:
    """Return the validated `name`, or by default the name of the function or class of `code`."""
    if name is not None:
        return validate_model_name(name)
    code_name = getattr(code, "__name__", type(code).__name__)
    return code_name if code_name.isidentifier() else fallback  # As for "<lambda>".


def store_settings(space: object, /, **settings: object) -> None:
    """Set the fields of the frozen dataclass `space` to `settings`."""
    for name, value in settings.items():
        object.__setattr__(space, name, value)


def reject_unknown_settings[T](
    hints: Mapping[str, str] | None = None, aliases: Mapping[str, str] | None = None
) -> Callable[[T], T]:
    """Return a class decorator that makes `__init__` raise `InputError` for an unknown keyword.

    `hints` maps other libraries' keywords to a sentence that gives the equivalent here. `aliases`
    maps further accepted keywords to their settings. The signature of `__init__` stays explicit,
    for `inspect.signature` and for IDEs.
    """

    def decorate_class(space_type: Any) -> Any:
        initialize = space_type.__init__
        _, *names = inspect.signature(initialize).parameters

        @functools.wraps(initialize)
        def initialize_checked(self: object, /, *args: object, **keywords: object) -> None:
            keywords = _resolve_aliases(keywords, aliases or {})
            for keyword in keywords:
                if keyword not in names:
                    hint = (hints or {}).get(keyword) or _suggest_setting(keyword, names)
                    raise InputError(f"{type(self).__name__} has no setting {keyword}. {hint}")
            initialize(self, *args, **keywords)

        space_type.__init__ = initialize_checked
        return space_type

    return decorate_class


def _resolve_aliases(
    keywords: Mapping[str, object], aliases: Mapping[str, str]
) -> dict[str, object]:
    """Return `keywords` under the names of their settings. Raises `InputError` for a duplicate."""
    keywords_by_setting: dict[str, str] = {}
    for keyword in keywords:
        if (
            first := keywords_by_setting.setdefault(aliases.get(keyword, keyword), keyword)
        ) != keyword:
            raise InputError(f"{first} and {keyword} are the same setting. Pass only one.")
    return {name: keywords[keyword] for name, keyword in keywords_by_setting.items()}


def _suggest_setting(keyword: str, names: Sequence[str]) -> str:
    """Return a sentence with the closest of `names` to `keyword`, or else with all of them."""
    if matches := difflib.get_close_matches(keyword, names, n=1):
        return f"Did you mean {matches[0]}?"
    return f"Its settings are {', '.join(names)}." if names else "It takes no settings."
