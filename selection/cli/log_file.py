"""The log of `--log`: the command line, the events of the run, and the outcome."""

import logging
import re
import shlex
import sys
import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import typer

from selection.base.atomic_write import ensure_writable_directory
from selection.base.errors import InputError
from selection.base.event_stream import LOGGER
from selection.base.formatting import escape_control_characters
from selection.base.version import VERSION

STANDARD_ERROR = "-"
_RECORD_FORMAT = "%(asctime)s %(levelname)s %(message)s"
_TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%z"
_RECORD_START = re.compile(rb"\d{4}-\d\d-\d\dT\S+ (DEBUG|INFO|WARNING|ERROR) ")


class _LineFormatter(logging.Formatter):
    """Formats each record as one line, whatever text it quotes."""

    def format(self, record: logging.LogRecord) -> str:
        return escape_control_characters(super().format(record))


@contextmanager
def write_log(destination: str | None, level: str) -> Iterator[None]:
    """Append the records of the block from `level` up to `destination`, unless that is None."""
    if destination is None:
        yield
        return
    with closing(_create_handler(destination)) as handler:
        handler.setFormatter(_LineFormatter(_RECORD_FORMAT, _TIME_FORMAT))
        previous_level = LOGGER.level
        LOGGER.addHandler(handler)
        LOGGER.setLevel(level.upper())
        try:
            LOGGER.info("Sweepcast %s: %s", VERSION, shlex.join(sys.argv[1:]))
            yield
            LOGGER.info("The command succeeded.")
        except BaseException as error:
            _log_error(error)
            raise
        finally:
            LOGGER.setLevel(previous_level)
            LOGGER.removeHandler(handler)


def _log_error(error: BaseException) -> None:
    match error:
        case InputError():
            LOGGER.error("The command failed: %s", error)
        case typer.Exit(exit_code=status) | SystemExit(code=status):
            LOGGER.error("The command exits with status %s.", status)
        case KeyboardInterrupt():
            LOGGER.error("The command was interrupted.")
        case _:
            for line in "".join(traceback.format_exception(error)).splitlines():
                LOGGER.error("%s", line)


def _create_handler(destination: str) -> logging.Handler:
    """Return a handler for `destination`. Raise `InputError` if that is another kind of file."""
    if destination == STANDARD_ERROR:
        return logging.StreamHandler()
    path = Path(destination).expanduser()
    try:
        if path.suffix != ".log" and path.is_file():
            with path.open("rb") as file:
                if (start := file.read(100)) and not _RECORD_START.match(start):
                    raise InputError(
                        f"--log would append to {path}, which is not a log. Choose a new file, or "
                        "one whose name ends in .log."
                    )
        if not path.parent.exists():
            ensure_writable_directory(path.parent)
        return logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise InputError(f"Cannot write --log {path}: {error.strerror}.") from None
