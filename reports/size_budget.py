"""Reduce the parts of a page that grow with the data, until the page fits a size limit."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

# An indivisible part is removed only if no divisible part is larger than this.
MIN_PREFERRED_BYTES = 50_000


@dataclass(eq=False)
class _Part:
    render: Callable[[int], str]  # From a number of items, such as rows or steps, to markup.
    item_count: int
    markup: str

    @property
    def byte_count(self) -> int:
        return len(self.markup.encode())


@dataclass(eq=False)
class SizeBudget:
    """The reducible parts of one page. Their markup is cached, so a second rendering is quick."""

    _parts: dict[Hashable, _Part] = field(default_factory=dict)

    def render_part(self, key: Hashable, item_count: int, render: Callable[[int], str]) -> str:
        """Return the current markup of the part `key`, which is `render(item_count)` at first.

        `render` must accept any count down to 0. A part of one item is indivisible.
        """
        if key not in self._parts:
            self._parts[key] = _Part(render, item_count, render(item_count))
        return self._parts[key].markup

    def reduce_size(self, excess_bytes: int) -> None:
        """Halve the items of the largest part until `excess_bytes` are saved or none is left."""
        while excess_bytes > 0 and (parts := [p for p in self._parts.values() if p.item_count]):
            part = max(parts, key=_get_reduction_priority)
            previous_byte_count = part.byte_count
            part.item_count //= 2
            part.markup = part.render(part.item_count)
            excess_bytes -= previous_byte_count - part.byte_count


def _get_reduction_priority(part: _Part) -> tuple[bool, int]:
    return part.item_count > 1 and part.byte_count > MIN_PREFERRED_BYTES, part.byte_count
