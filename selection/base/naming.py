"""Describe user-defined objects with text that is the same in every process."""

import re


def normalize_repr(text: str) -> str:
    """Return `text` on one line and without memory addresses, which differ between processes."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(text.split()))


def describe_user_object(value: object) -> str:
    """Return the `__name__` of `value`, or else its repr without memory addresses."""
    return normalize_repr(getattr(value, "__name__", None) or repr(value))
