"""Find the families that installed packages declare, and stand in for those that are missing."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any

from selection.models.family import Family, Json

ENTRY_POINT_GROUP = "sweepcast.families"
INSTALL_HINT = (
    "Install the package that provides it, or pass it to register_family, and load the run again."
)

type Families = tuple[Family[Any, Any], ...]


@dataclass(frozen=True)
class MissingCandidate:
    """A saved candidate whose family is not registered. It is saved again as it was read."""

    family: str
    saved_json: str

    group = "missing"


class MissingSpace:
    """A saved space whose family is not registered. It is saved again as it was read."""

    def __init__(self, saved: Json) -> None:
        self.saved = saved

    def __repr__(self) -> str:
        name = self.saved["space"]
        return f"{name}(...)" if name.isidentifier() else "..."


def load_entry_points(validate: Callable[[Any, Families], None]) -> Families:
    """Import the families of ENTRY_POINT_GROUP, in the order of their entry points' names.

    `validate(family, earlier_families)` raises for an invalid one. An entry point that fails is
    skipped with a warning, so that it cannot stop the searches that do not use it.
    """
    families: Families = ()
    for entry_point in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda item: item.name):
        try:
            validate(family := entry_point.load(), families)
        except Exception as error:  # A third-party import can raise anything.
            warnings.warn(
                f"Sweepcast skipped the plug-in {entry_point.name} = {entry_point.value}. "
                f"{type(error).__name__}: {error}",
                stacklevel=1,
            )
        else:
            families += (family,)
    return families
