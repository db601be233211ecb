"""Hash user-defined code and settings, so that results computed with other code are not reused."""

import contextlib
import dis
import functools
import hashlib
import importlib.util
import logging
import pickle
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from selection.base.naming import normalize_repr
from selection.base.version import HASHED_PACKAGES

_STDLIB_DIRECTORY = sysconfig.get_paths()["stdlib"]
_LIBRARY_DIRECTORY_NAMES = {"site-packages", "dist-packages"}
_SCALAR_TYPES = (type(None), bool, int, float, complex, str, bytes, np.generic)
# Class attributes that record the source position, or that Python and libraries add on first use.
_IGNORED_ATTRIBUTES = {"__firstlineno__", "__slotnames__", "__doc__", "_abc_impl"}


def compute_fingerprint(value: object, *, library_versions: bool = True) -> str:
    """Return a SHA-256 of `value` that is the same in any process.

    It covers the bytecode, constants, closures, classes and modules of the user's that `value`
    reaches, as they are in memory. A library's code counts by its name and, with
    `library_versions`, its `__version__`.
    """
    digest, stack = hashlib.sha256(), [value]
    visited: dict[int, tuple[int, object]] = {}  # Holding each object keeps its id unique.
    while stack:
        match item := stack.pop():
            case _ if isinstance(item, _SCALAR_TYPES):
                token = repr(item)
            case np.ndarray() if item.dtype != object:
                token = f"{item.dtype} {item.shape} {hashlib.sha256(item.tobytes()).hexdigest()}"
            case _ if id(item) in visited:
                token = f"reference {visited[id(item)][0]}"
            case _:
                if not isinstance(item, tuple | frozenset):  # The compiler may share equal ones.
                    visited[id(item)] = len(visited), item
                children = _get_children(item)
                token = f"{type(item).__qualname__} {len(children)}"
                if library_versions:
                    token += _get_library_version(item)
                stack += reversed(children)
        digest.update(f"{token}\n".encode(errors="replace"))
    return digest.hexdigest()


def _get_children(value: object) -> list[object]:
    """Return the objects that determine the behavior of `value`."""
    match value:
        case list() | tuple() | np.ndarray():
            return list(value.flat if isinstance(value, np.ndarray) else value)
        case set() | frozenset():
            return sorted(value, key=lambda item: normalize_repr(repr(item)))
        case Mapping():
            return [part for pair in list(value.items()) for part in pair]
        case functools.partial():
            return [value.func, value.args, value.keywords]
        case types.MethodType():
            return [value.__func__, value.__self__]
        case staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return [value.fget, value.fset]
        case types.CodeType():
            return [value.co_code, value.co_consts, value.co_names]
        case types.CellType():
            with contextlib.suppress(ValueError):  # The variable is not assigned yet.
                return [value.cell_contents]
            return []
        case types.FunctionType():
            return _get_function_children(value)
        case types.ModuleType():
            attributes = vars(value).items() if _is_user_module(value) else ()
            return [value.__name__, *(pair for pair in attributes if not pair[0].startswith("__"))]
        case type():
            if not _is_user_defined(value):
                return [value.__module__, value.__qualname__]
            members = {k: v for k, v in vars(value).items() if k not in _IGNORED_ATTRIBUTES}
            return [value.__qualname__, value.__bases__, sorted(members.items())]
        case logging.Logger():  # Its attributes reach every other logger.
            return [value.name]
        case pd.DataFrame() | pd.Series():
            return [value.to_numpy(), *(axis.to_numpy() for axis in value.axes)]
    return [type(value), _get_instance_state(value)]


def _get_instance_state(value: object) -> object:
    """Return the state of the instance `value`: its parameters, data or pickled form."""
    if hasattr(value, "get_params"):
        return value.get_params(deep=False)
    if hasattr(value, "to_numpy"):
        return np.asarray(value.to_numpy())
    if (wrapped := getattr(value, "__wrapped__", None)) is not None:  # functools.cache, numba
        return wrapped
    try:  # This reaches slots and the state of extension types, which `vars` does not.
        reduced = value.__reduce_ex__(4)
    except TypeError, ValueError, RuntimeError, pickle.PicklingError:
        return getattr(value, "__dict__", None) or normalize_repr(repr(value))
    if isinstance(reduced, str):
        return reduced
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _get_function_children(function: types.FunctionType) -> list[object]:
    """Return the code, closure, defaults, globals and imports that `function` depends on."""
    if not _is_user_defined(function):  # A library's decorator holds user code in its closure.
        cells = function.__closure__ if "<locals>" in function.__code__.co_qualname else None
        return [function.__module__, function.__qualname__, cells]
    children: list[object] = [function.__code__, function.__closure__, vars(function)]
    children += [function.__defaults__, function.__kwdefaults__]
    for code in _walk_code(function.__code__):
        instructions = list(dis.get_instructions(code))
        names = (
            item.argval for item in instructions if item.opname in ("LOAD_GLOBAL", "LOAD_NAME")
        )
        children += [function.__globals__.get(name) for name in names]
        children += _import_user_modules(instructions, function.__globals__.get("__package__"))
    return children


def _walk_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _walk_code(constant)


def _import_user_modules(instructions: list[dis.Instruction], package: str | None) -> list[object]:
    """Run the imports of user modules in a function's body, and return the modules."""
    modules: list[object] = []
    instructions = [item for item in instructions if item.opname != "EXTENDED_ARG"]
    for index, instruction in enumerate(instructions):
        if instruction.opname != "IMPORT_NAME":
            continue
        level, from_names = (item.argval for item in instructions[index - 2 : index])
        with contextlib.suppress(ImportError, ValueError):  # The function reports its own failure.
            name = importlib.util.resolve_name("." * level + instruction.argval, package)
            spec = importlib.util.find_spec(top_name := name.partition(".")[0])
            if spec and _is_user_path(top_name, spec.origin, spec.submodule_search_locations):
                modules.append(__import__(name, fromlist=from_names))
    return modules


def _is_user_defined(value: type | types.FunctionType) -> bool:
    if isinstance(value, types.FunctionType):
        module_name = value.__globals__.get("__name__", "")
        return _is_user_path(module_name, value.__code__.co_filename, None)
    module = sys.modules.get(value.__module__)
    return module is None or _is_user_module(module)


def _is_user_module(module: types.ModuleType) -> bool:
    attributes = vars(module)
    return module.__name__ == "__main__" or _is_user_path(
        module.__name__, attributes.get("__file__"), attributes.get("__path__")
    )


def _is_user_path(module_name: str, file: str | None, directories: list[str] | None) -> bool:
    """Return whether a module is neither Sweepcast's, nor the standard library's, nor installed."""
    path = file or next(iter(directories or ()), "built-in")  # A namespace package has no file.
    return not (
        module_name.partition(".")[0] in HASHED_PACKAGES
        or path.startswith((_STDLIB_DIRECTORY, "<frozen"))
        or path in ("built-in", "frozen")
        or _LIBRARY_DIRECTORY_NAMES.intersection(Path(path).parts)
    )


def _get_library_version(value: object) -> str:
    """Return the `__version__` of the package that defines a module, class or function, or ""."""
    if not isinstance(value, types.ModuleType | types.FunctionType | type):
        return ""
    module_name = value.__name__ if isinstance(value, types.ModuleType) else value.__module__
    package = sys.modules.get(str(module_name).partition(".")[0])
    return str(vars(package).get("__version__", "")) if package else ""
