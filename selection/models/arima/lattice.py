"""A set of orders together with all the orders nested in them, in the kernel's layout."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from search_spaces.arima import Order
from selection.base.arrays import IntArray

KERNEL_AXES = [0, 2, 1, 3]  # (p, q, P, Q) to the kernel's (p, P, q, Q)


@dataclass(frozen=True, eq=False)
class Lattice:
    """N orders, closed under nesting, and sorted so that each follows those nested in it."""

    row_by_order: Mapping[Order, int]
    order_tuples: tuple[Order, ...]  # (p, q, P, Q) of each row
    orders: IntArray  # (N, 4) in the kernel's axes
    parents: IntArray  # (N, 4): the row with p, q, P or Q lowered by one, or -1
    offsets: IntArray  # (5,): the bounds of the four polynomials in a padded row of parameters


@lru_cache(maxsize=64)
def build_lattice(requested_orders: frozenset[Order]) -> Lattice:
    """Return the smallest lattice that contains `requested_orders`."""
    closure: set[Order] = set()
    frontier = {*requested_orders, (0, 0, 0, 0)}
    while frontier:
        closure |= frontier
        frontier = {
            parent for order in frontier for parent in _list_parents(order) if min(parent) >= 0
        } - closure
    row_by_order = {order: index for index, order in enumerate(sorted(closure))}
    orders = np.array(list(row_by_order), dtype=np.int64)[:, KERNEL_AXES].copy()
    parents = [
        [row_by_order.get(parent, -1) for parent in _list_parents(order)] for order in row_by_order
    ]
    offsets = np.concatenate([[0], orders.max(axis=0).cumsum()])
    return Lattice(
        row_by_order, tuple(row_by_order), orders, np.array(parents, dtype=np.int64), offsets
    )


def _list_parents(order: Order) -> list[Order]:
    """Return `order` with each of its four terms lowered by one in turn, possibly to -1."""
    p, q, P, Q = order
    return [(p - 1, q, P, Q), (p, q - 1, P, Q), (p, q, P - 1, Q), (p, q, P, Q - 1)]
