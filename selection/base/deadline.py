"""Cooperative cancellation. A thread cannot be killed, so long tasks call `check_deadline`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(eq=False)
class SharedDeadline:
    """A deadline shared by the tasks of one batch, so that an interrupt can cancel them all."""

    expires_at: float | None  # A `time.monotonic` value, or None for no time limit.


_CURRENT_DEADLINE: ContextVar[SharedDeadline | None] = ContextVar("deadline", default=None)


class DeadlineExceededError(Exception):
    """The time limit has passed."""


def get_remaining_seconds(deadline: float) -> float:
    """Return the seconds until `deadline`, a `time.monotonic` value.

    Raises `DeadlineExceededError` if it has passed.
    """
    remaining_seconds = deadline - time.monotonic()
    if remaining_seconds <= 0:
        raise DeadlineExceededError
    return remaining_seconds


@contextmanager
def apply_deadline(shared_deadline: SharedDeadline) -> Iterator[None]:
    """Apply `shared_deadline` to the `check_deadline` calls within the block."""
    token = _CURRENT_DEADLINE.set(shared_deadline)
    try:
        check_deadline()
        yield
    finally:
        _CURRENT_DEADLINE.reset(token)


def check_deadline() -> None:
    """Raise `DeadlineExceededError` if the deadline of the current task has passed."""
    if (current := _CURRENT_DEADLINE.get()) and current.expires_at is not None:
        get_remaining_seconds(current.expires_at)
