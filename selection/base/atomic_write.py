"""Atomic file writes: a file is either replaced completely or left unchanged."""

import os
import secrets
from pathlib import Path

from selection.base.errors import InputError

type PathLike = str | os.PathLike[str]


def write_atomically(path: PathLike, content: bytes) -> Path:
    """Write `content` to `path` atomically, and return the path with `~` expanded.

    A crash leaves any existing file intact. Raises `InputError` if `path` is not writable.
    """
    target = Path(path).expanduser()
    resolved_path = target.resolve()
    temporary_path = resolved_path.with_name(
        f".{resolved_path.name[:100]}.{secrets.token_hex(4)}.partial"
    )
    try:
        try:
            with temporary_path.open("xb") as file:
                if resolved_path.is_file():
                    temporary_path.chmod(resolved_path.stat().st_mode)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(resolved_path)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise _build_write_error(target, error) from error
    return target


def ensure_writable_directory(path: PathLike) -> Path:
    """Create the directory `path`, check that it is writable, and return it.

    Call it before a long computation, so that an unwritable path raises `InputError` early.
    """
    directory = Path(path).expanduser()
    try:
        directory.mkdir(parents=True, exist_ok=True)
        # On Windows, tempfile mistakes a permission error for a name collision and keeps retrying.
        probe_path = directory / f".{secrets.token_hex(4)}.partial"
        probe_path.touch(exist_ok=False)
        probe_path.unlink()
    except OSError as error:
        raise _build_write_error(directory, error) from error
    return directory


def _build_write_error(path: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write to {path}: {error.strerror}. Choose another path.")
