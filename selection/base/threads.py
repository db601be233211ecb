"""Limit BLAS to one thread while Sweepcast runs.

Its matrices are small, and it parallelizes over tasks. When the cores are busy, OpenBLAS's threads
spin-wait on each other, which can make a search 40 times slower.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from types import FunctionType
from typing import Any

from threadpoolctl import ThreadpoolController

from selection.base.side_effects import import_without_side_effects

_LIMITED_SPECIAL_METHODS = ("__getitem__", "__getattr__")

_lock = threading.Lock()
_active_count = 0  # of `limit_blas_threads` blocks, in all threads
_shared_limiter: Any = None  # holds the user's setting while `_active_count` is above zero


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, as a context manager or a decorator.

    The user's setting is restored when the last thread exits the block.
    """
    global _active_count, _shared_limiter
    shared_pools, thread_local_pools = _get_controllers()
    with _lock:
        if not _active_count:
            _shared_limiter = shared_pools.limit(limits=1)
            # threadpoolctl ignores other threads until the one that set a limit exits a `with`.
            with shared_pools.limit():
                pass
        _active_count += 1
    try:
        with thread_local_pools.limit(limits=1):
            yield
    finally:
        with _lock:
            _active_count -= 1
            if not _active_count:
                with _shared_limiter:  # restores the setting on exit
                    pass


def limit_blas_threads_in_methods[T: type](cls: T) -> T:
    """Apply `limit_blas_threads` to the public methods and properties that `cls` defines."""
    limit = limit_blas_threads()
    for name, member in list(vars(cls).items()):
        if name.startswith("_") and name not in _LIMITED_SPECIAL_METHODS:
            continue
        if isinstance(member, FunctionType):
            setattr(cls, name, limit(member))
        elif isinstance(member, property) and member.fget:
            setattr(cls, name, member.getter(limit(member.fget)))
        elif isinstance(member, cached_property):
            member.func = limit(member.func)
    return cls


@cache
def _get_controllers() -> tuple[ThreadpoolController, ThreadpoolController]:
    """Return the BLAS libraries with a process-wide limit, and those with a limit per thread."""
    # SciPy bundles a separate OpenBLAS, and threadpoolctl finds only loaded libraries.
    import_without_side_effects("scipy.linalg")
    blas = ThreadpoolController().select(user_api="blas")
    shared_pools = blas.select(threading_layer="pthreads")
    paths = [
        lib.filepath for lib in blas.lib_controllers if lib not in shared_pools.lib_controllers
    ]
    return shared_pools, blas.select(filepath=paths)
