"""numba decorators that compile a kernel once, cache it on disk and announce the compilation."""

import contextlib
import hashlib
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import numba
from numba.core import event
from numba.extending import register_jitable

from selection.base.errors import InputError
from selection.base.progress import is_interactive

# Kernels allocate nothing, so they need no reference counting; that halves their compile time.
_JIT_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_COMPILE_LOCK = threading.Lock()
_HELPER_SOURCE_PATHS: set[Path] = set()
_ALWAYS_ANNOUNCE = threading.Event()


def announce_compiles() -> None:
    """Announce compilations even if standard error is not a terminal, as the CLI requires."""
    _ALWAYS_ANNOUNCE.set()


def jit_helper(function: Callable[..., Any]) -> Any:
    """Register `function` as a helper that only other compiled functions call."""
    _HELPER_SOURCE_PATHS.add(Path(function.__code__.co_filename))
    # Unlike njit, this does not compile again for each literal argument.
    return register_jitable(**_JIT_OPTIONS)(function)


def jit_inline(function: Callable[..., Any]) -> Any:
    """Register `function` as a helper that numba inlines.

    Use it for a helper with one caller: LLVM optimizes a callee again at each call level above it.
    """
    _HELPER_SOURCE_PATHS.add(Path(function.__code__.co_filename))
    return numba.njit(function, inline="always", **_JIT_OPTIONS)


def jit_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on its first call, as a kernel that releases the GIL.

    Python must always call it with the same argument types.
    """
    if vars(numba.config)["DISABLE_JIT"]:
        return _raise_jit_disabled
    function.__qualname__ += f"_{_hash_sources(function)}"
    compiled = numba.njit(function, nogil=True, **_JIT_OPTIONS)
    # If neither the package nor the user's cache directory is writable, each process compiles.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()

    def call_kernel(*arguments: Any) -> Any:
        if not compiled.overloads:
            with _COMPILE_LOCK, event.install_listener("numba:compile", _CompileListener(compiled)):
                compiled.compile(tuple(map(numba.typeof, arguments)))
        return compiled(*arguments)

    return call_kernel


def _raise_jit_disabled(*arguments: Any) -> NoReturn:
    raise InputError(
        "Sweepcast's kernels use vector types that exist only in compiled code, and numba's "
        "compiler is disabled. Unset NUMBA_DISABLE_JIT."
    )


def _hash_sources(kernel: Callable[..., Any]) -> str:
    """Return a hash of this package's sources and of the helpers in the directory of `kernel`.

    numba's cache checks only the kernel's source file. With this hash in the kernel's name, a
    change to a helper invalidates the cache too.
    """
    directory = Path(kernel.__code__.co_filename).parent
    helper_paths = {path for path in _HELPER_SOURCE_PATHS if path.parent == directory}
    sources = sorted(helper_paths.union(Path(__file__).parent.glob("*.py")))
    return hashlib.sha1(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]


class _CompileListener(event.Listener):
    """Prints a message when `kernel` starts to compile, which happens only on a cache miss."""

    def __init__(self, kernel: Any) -> None:
        self.kernel = kernel

    def on_start(self, compile_event: Any) -> None:
        should_announce = _ALWAYS_ANNOUNCE.is_set() or is_interactive()
        if compile_event.data["dispatcher"] is self.kernel and should_announce:
            name = self.kernel.__module__.removesuffix(".kernel").split(".")[-1].upper()
            print(f"Compiling the {name} kernel for this machine (once)...", file=sys.stderr)

    def on_end(self, compile_event: Any) -> None:
        pass
