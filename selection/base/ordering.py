"""A canonical order of series ids, so that no result depends on the order of the input rows."""

from collections.abc import Hashable, Iterable
from typing import Any


def sort_ids(ids: Iterable[Hashable]) -> list[Hashable]:
    """Return `ids` in ascending order, or in that of their `repr` if they are not comparable."""
    keys: list[Any] = list(ids)
    try:
        return sorted(keys)
    except TypeError:
        return sorted(keys, key=repr)
