"""Unique names for the spaces that hold user-defined objects."""

import copy
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from search_spaces import Custom, Given, KerasModel, Regression
from selection.base.naming import normalize_repr
from selection.models.user_objects import hash_object

type NamedSpace = Custom | Given | KerasModel | Regression


def assign_unique_names(spaces: Iterable[Any], reserved_names: Collection[str] = ()) -> list[Any]:
    """Return `spaces`, with " #2", " #3" and so on added where a name would not identify a space.

    Names are assigned before any backtest, so that a name means the same space on every series.
    No `Custom` or `Given` space keeps one of `reserved_names`.
    """
    spaces, result = list(spaces), []
    used_names = {getattr(space, "name", None) for space in spaces}
    variants_by_key: dict[object, list[tuple[Any, str | None]]] = defaultdict(list)
    for space in spaces:
        if isinstance(space, Custom | Given | KerasModel | Regression):
            variants = variants_by_key[_get_collision_key(space)]
            names = [name for other, name in variants if _has_same_objects(space, other)]
            if not names:
                is_reserved = isinstance(space, Custom | Given) and space.name in reserved_names
                is_taken = variants or is_reserved
                names = [_find_unused_name(space, used_names) if is_taken else space.name]
                variants.append((space, names[0]))
                used_names.add(names[0])
            if names[0] != space.name:
                space = copy.copy(space)
                object.__setattr__(space, "name", names[0])
        result.append(space)
    return result


def _get_collision_key(space: NamedSpace) -> object:
    if isinstance(space, Regression):  # Its model names also include the parameters.
        return space.name, normalize_repr(repr((space.estimator, space.params)))
    return space.name


def _has_same_objects(first: Any, second: Any) -> bool:
    if isinstance(first, Regression):  # Estimators are cloned, so only their parameters count.
        contents = [[space.estimator, space.params] for space in (first, second)]
        return hash_object(contents[0]) == hash_object(contents[1])
    if isinstance(first, Custom) and isinstance(second, Custom):
        return first.forecaster is second.forecaster
    if isinstance(first, KerasModel) and isinstance(second, KerasModel):
        return first.build_model is second.build_model
    return first is second


def _find_unused_name(space: NamedSpace, used_names: set[Any]) -> str:
    stem, number = space.title if isinstance(space, Regression) else space.name, 2
    while f"{stem} #{number}" in used_names:
        number += 1
    return f"{stem} #{number}"
