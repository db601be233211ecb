"""Sweepcast's version, and a hash that distinguishes builds with the same version."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

VERSION = "0.7.0"  # setup.cfg reads it from here.
HASHED_PACKAGES = ("selection", "search_spaces")  # `reports` affects no forecast.
HASHED_SUFFIXES = (".py", ".npz")  # Source code and shipped weights.


@cache
def get_build_id() -> str:
    """Return VERSION and the hash of the installed code, such as "0.7.0+1f3a9c0b52de4e67"."""
    root = Path(__file__).parents[2]
    return f"{VERSION}+{hash_packages(root / name for name in HASHED_PACKAGES)[:16]}"


def hash_packages(directories: Iterable[Path]) -> str:
    """Return the SHA-256 of the relative paths and contents of the source and weight files."""
    digest = hashlib.sha256()
    for directory in directories:
        paths = (path for path in directory.rglob("[!.]*") if path.suffix in HASHED_SUFFIXES)
        for name in sorted(path.relative_to(directory.parent).as_posix() for path in paths):
            digest.update(name.encode())
            digest.update(hashlib.sha256((directory.parent / name).read_bytes()).digest())
    return digest.hexdigest()
