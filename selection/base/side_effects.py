"""Call libraries without changing the caller's warning filters or `random` state."""

import importlib
import random
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

# `warnings.catch_warnings` replaces global state, so it is not thread-safe.
_LOCK = threading.RLock()


@contextmanager
def restore_random_state() -> Iterator[None]:
    """Restore the state of `random` on exit. The caller must hold a lock."""
    state = random.getstate()
    try:
        yield
    finally:
        random.setstate(state)


@contextmanager
def suppress_warnings(*categories: type[Warning]) -> Iterator[None]:
    """Ignore the warning `categories`, and restore the filters and `random` state on exit.

    The block holds a process-wide lock.
    """
    with _LOCK, warnings.catch_warnings(), restore_random_state():
        for category in categories:
            warnings.simplefilter("ignore", category)
        yield


@cache
def import_without_side_effects(name: str) -> Any:
    """Import the module `name`, and restore the warning filters and the `random` state.

    statsmodels, SciPy and keras-tuner install filters on import, and LightGBM draws random numbers.
    """
    with suppress_warnings():
        return importlib.import_module(name)
