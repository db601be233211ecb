"""Check that the optional dependencies of a package extra are installed."""

import importlib.util

from selection.base.errors import InputError

INSTALL_HINTS = {"tensorflow": " TensorFlow has no build for Python 3.15 yet."}


def require_extra(feature: str, extra: str, *modules: str) -> None:
    """Raise `InputError`, naming `feature` and `extra`, if any of `modules` is not installed."""
    for module in modules:
        try:
            spec = importlib.util.find_spec(module)
        except ImportError, ValueError:
            spec = None
        if spec is None:
            raise InputError(
                f"{feature} needs {module}, which is not installed. Install Sweepcast with its "
                f'{extra} extra: pip install ".[{extra}]" in its source directory.'
                + INSTALL_HINTS.get(module, "")
            )
