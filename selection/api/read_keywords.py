"""Forwarding of the keywords of `read_series`, which the other public functions also accept."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from selection.data.options import KEYWORDS

type ColumnNames = Hashable | Sequence[Hashable]
type SeasonLengths = int | Sequence[int] | None
type MissingCodes = float | Sequence[float] | str | None


def collect_read_keywords(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `arguments` that are keywords of `read_series` and are not None.

    A public function lists these keywords in its signature, so that IDEs complete them, and passes
    its `locals()` here in its first statement.
    """
    return {name: arguments[name] for name in KEYWORDS if arguments.get(name) is not None}
