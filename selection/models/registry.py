"""The registry of model families. No other module lists them or keeps a copy of the list.

The built-in families come first. Plug-ins follow: those of entry points, which are imported on the
first lookup, and those registered at run time.
"""

import dataclasses
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any, NamedTuple

from selection.base.errors import InputError
from selection.models import (
    analogues,
    arima,
    baselines,
    boosting,
    custom,
    dynamic_regression,
    ets,
    intermittent,
    keras_model,
    pretrained,
    recurrent,
    regression,
    stl,
    theta,
    zero_shot,
)
from selection.models.family import Family
from selection.models.plugins import INSTALL_HINT, Families, load_entry_points
from selection.models.protocol import Candidate, Model

BASELINES = baselines.FAMILY
# In order of increasing cost, which is the order in which a search runs them.
_BUILT_IN: Families = tuple(
    module.FAMILY
    for module in (
        baselines,
        intermittent,
        theta,
        ets,
        arima,
        stl,
        dynamic_regression,
        zero_shot,
        analogues,
        boosting,
        regression,
        custom,
        pretrained,
        recurrent,
        keras_model,
    )
)
# Values of `spaces` and of --models, and the families of rows without a model of their own.
_RESERVED_NAMES = ("default", "all", "combination", "given")

_registered: Families = ()
_scoped_plugins: ContextVar[Families | None] = ContextVar("scoped_plugins", default=None)


class _Index(NamedTuple):
    by_name: dict[str, Family[Any, Any]]
    # By module and name, so that a space still matches after a notebook redefines its class.
    by_space_type: dict[tuple[str, str], Family[Any, Any]]


def add_family(family: Family[Any, Any]) -> None:
    """Register `family` in this process. Raises `InputError` if it is invalid."""
    global _registered
    _registered = merge_plugin(_registered, family)


def merge_plugin(plugins: Families, family: Family[Any, Any]) -> Families:
    """Return `plugins` with `family` in place of any that shares a name. Raises `InputError`."""
    if family in _BUILT_IN:
        return plugins
    _validate_plugin(family, ())
    others = tuple(other for other in plugins if set(other.names).isdisjoint(family.names))
    _validate_plugin(family, others)
    return (*others, family)


def list_plugins() -> Families:
    """Return the families that are not built in."""
    scoped = _scoped_plugins.get()
    return _combine_plugins(_registered) if scoped is None else scoped


@contextmanager
def use_plugins(plugins: Families) -> Iterator[None]:
    """Make `plugins` the only plug-ins of this thread, such as a worker's for one task."""
    with _scoped_plugins.set(plugins):
        yield


def list_families() -> list[Family[Any, Any]]:
    """Return the registered families, in search order."""
    return [*_BUILT_IN, *list_plugins()]


def list_space_types() -> list[type]:
    """Return the space types of all families, in search order."""
    return [space_type for family in list_families() for space_type in family.spaces]


def list_space_names() -> list[str]:
    """Return the family names that `spaces` accepts. The baselines always run, so have none."""
    families = (family for family in list_families() if family.defaults and family is not BASELINES)
    return [name for family in families for name in family.names]


def find_family(name: str) -> Family[Any, Any] | None:
    """Return the family called `name`, or None for a row without one, such as the ensemble."""
    return _build_index(list_plugins()).by_name.get(name)


def get_family(name: str) -> Family[Any, Any]:
    """Return the family called `name`. Raises `InputError` if its plug-in is missing."""
    if family := find_family(name):
        return family
    raise InputError(f"The model family {name!r} is not installed. {INSTALL_HINT}")


def find_space_family(space: object) -> Family[Any, Any] | None:
    """Return the family that searches `space`, or None if there is none."""
    return _build_index(list_plugins()).by_space_type.get(_get_type_key(type(space)))


def get_space_family(space: object) -> Family[Any, Any]:
    """Return the family that searches `space`. Raises `InputError` if its plug-in is missing."""
    if family := find_space_family(space):
        return family
    raise InputError(f"The model family of {space!r} is not installed. {INSTALL_HINT}")


def get_candidate_family(candidate: Candidate) -> Family[Any, Any]:
    """Return the family that proposed `candidate`."""
    return get_family(candidate.family)


def get_candidate_model(candidate: Candidate) -> Model[Any]:
    """Return the local or global model that fits `candidate`."""
    return get_candidate_family(candidate).get_model(candidate)


@lru_cache(maxsize=8)
def _build_index(plugins: Families) -> _Index:
    families = (*_BUILT_IN, *plugins)
    return _Index(
        {name: family for family in families for name in family.names},
        {_get_type_key(space): family for family in families for space in family.spaces},
    )


def _get_type_key(space_type: type) -> tuple[str, str]:
    return space_type.__module__, space_type.__qualname__


@lru_cache(maxsize=1)
def _combine_plugins(registered: Families) -> Families:
    """Return the installed plug-ins that do not conflict with `registered`, then `registered`."""
    installed = (family for family in _load_installed() if not _list_conflicts(family, registered))
    return (*installed, *registered)


@cache
def _load_installed() -> Families:
    return load_entry_points(_validate_plugin)


def _validate_plugin(family: Any, plugins: Families) -> None:
    """Raise `InputError` unless `family` is well formed and can be registered beside `plugins`."""
    if not isinstance(family, Family):
        raise InputError(f"family must be a selection.extending.Family; got {family!r}.")
    names, spaces = family.names, family.spaces
    # The command converts names to lower case, and splits them at commas.
    if not (
        isinstance(names, tuple)
        and names
        and all(isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9_]*", name) for name in names)
    ):
        raise InputError(
            "Family.names must be a tuple of lower-case identifiers, such as ('my_model',); got "
            f"{names!r}."
        )
    if not (
        isinstance(spaces, tuple)
        and spaces
        and all(isinstance(space, type) and dataclasses.is_dataclass(space) for space in spaces)
    ):
        raise InputError(f"Family.spaces must be a tuple of dataclass types; got {spaces!r}.")
    conflicts = _list_conflicts(family, (*_BUILT_IN, *plugins))
    if conflicts := conflicts + [name for name in names if name in _RESERVED_NAMES]:
        raise InputError(
            f"Another family is already registered for {', '.join(conflicts)}. Give the family and "
            "its space classes names of their own."
        )


def _list_conflicts(family: Family[Any, Any], others: Families) -> list[str]:
    """Return the names that `family` shares with `others`."""
    used_names = {name for other in others for name in _list_saved_names(other)}
    return [name for name in _list_saved_names(family) if name in used_names]


def _list_saved_names(family: Family[Any, Any]) -> list[str]:
    """Return the names that identify `family` and its spaces in a saved run."""
    return [*family.names, *(space_type.__name__ for space_type in family.spaces)]
