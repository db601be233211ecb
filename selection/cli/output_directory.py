"""Which files of `--out` a command may replace, and their replacement as one transaction."""

import contextlib
import csv
import hashlib
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from selection.base.atomic_write import ensure_writable_directory, write_atomically
from selection.base.errors import InputError
from selection.base.publishing import Transaction, translate_os_errors
from selection.cli import terminal
from selection.data import Panel, TimeSeries
from selection.persistence.history import read_history
from selection.reporting.recognition import is_foreign_file
from selection.results.history import History, describe_conflicts, find_conflicts
from selection.results.run import Run

RUN_FILE = "run.sweepcast"
REPORT_FILE = "report.html"
MANIFEST_FILE = ".sweepcast.sha256"  # The tables of the run, in the format of sha256sum.
STANDARD_INPUT = "-"

# Headers of the tables, after the id columns, for a directory that has a run and no manifest.
_FORECAST_HEADER = r".+,forecast,lower_80,upper_80,lower_95,upper_95(,q[\d.]+)*(,mean)?"
_PANEL_HEADERS = {
    "recommendations.csv": "model,family,.+,baseline_mae,(.+,)?reason",
    "failures.csv": "reason",
    "health.csv": "status,reason",
}
_HEADERS = {
    "forecast.csv": _FORECAST_HEADER,
    "track_record.csv": "origin,time,lead,actual,forecast,.+,error,inside_80,inside_95",
}


def get_sum_file_name(by: Sequence[str]) -> str:
    """Return the name of the table of sums by the id columns `by`; none is the grand total."""
    suffix = re.sub(r"[^\w-]+", "_", "_".join(["by", *by])) if by else "total"
    return f"forecast_{suffix}.csv"


@dataclass(frozen=True)
class OutputDirectory:
    """A directory whose lock this process holds."""

    path: Path
    input_paths: Sequence[str | Path]

    @property
    def run_path(self) -> Path:
        return self.path / RUN_FILE

    @cached_property
    def history(self) -> History:
        """The issued forecasts of the run that was here when the lock was acquired."""
        return read_history(self.run_path) if self.run_path.exists() else History()

    def has_run_at(self, path: Path) -> bool:
        return self.run_path.exists() and path.exists() and self.run_path.samefile(path)

    def check_history(self, target: TimeSeries | Panel | Run | None) -> None:
        """Raise `InputError` unless `target` can take over every forecast that was issued here."""
        if conflicts := find_conflicts(self.history, target):
            raise InputError(
                f"The forecasts issued by the run in {self.path} would be lost: "
                f"{describe_conflicts(conflicts)}. Choose another --out, or delete that "
                "directory's run and tables to discard them."
            )

    def check_file_names(self, new_names: Collection[str]) -> list[str]:
        """Return the names of the earlier run's files, which `new_names` will replace.

        Raises `InputError` if that would overwrite or remove an input or a user's file.
        """
        with translate_os_errors(self.path):
            old_names = self._find_generated_names()
            for name in dict.fromkeys([*new_names, *old_names]):
                path = self.path / name
                if path.exists() and any(_is_same_file(path, other) for other in self.input_paths):
                    raise InputError(
                        f"{path} is an input of this command, and --out {self.path} would replace "
                        "it. Rename or move it, or choose another --out."
                    )
                if path.exists() and name not in old_names:
                    raise InputError(
                        f"--out {self.path} would overwrite {path}, which Sweepcast did not write "
                        "or which was edited since. Rename or delete it, or choose another --out."
                    )
        return old_names

    def publish_files(self, write_files: Callable[[Path], list[Path]]) -> list[str]:
        """Replace the earlier run's files by those that `write_files` writes to a directory."""
        transaction = Transaction(self.path, RUN_FILE)
        with transaction.stage_files() as staging_directory:
            paths = write_files(staging_directory)
            lines = [_format_checksum(path) for path in paths if path.suffix == ".csv"]
            write_atomically(staging_directory / MANIFEST_FILE, "\n".join([*lines, ""]).encode())
            new_names = [path.name for path in paths]
            transaction.commit_files(self.check_file_names(new_names))
        return new_names

    def _find_generated_names(self) -> list[str]:
        """Return the names of the files that Sweepcast wrote. Tables must be unedited."""
        manifest_path, report_path = self.path / MANIFEST_FILE, self.path / REPORT_FILE
        names = [path.name for path in (self.run_path, manifest_path) if path.is_file()]
        if report_path.is_file() and not is_foreign_file(report_path):
            names.append(REPORT_FILE)
        tables: Iterable[Path] = filter(Path.is_file, self.path.glob("*.csv"))
        if MANIFEST_FILE in names:
            lines = manifest_path.read_text("utf-8", "replace").splitlines()
            checksums = {line.partition("  ")[2]: line for line in lines}
            tables = [path for path in tables if path.name in checksums]
            return names + [
                path.name for path in tables if _format_checksum(path) == checksums[path.name]
            ]
        if RUN_FILE in names:
            return names + [path.name for path in tables if self._has_generated_header(path)]
        return names

    def _has_generated_header(self, path: Path) -> bool:
        """Return whether the name and header of `path` are those of a table of the run."""
        if path.name == "leaderboard.csv":
            return not is_foreign_file(path)
        ids = list(self.history.id_names)
        pattern = (_HEADERS | _PANEL_HEADERS if ids else _HEADERS).get(path.name)
        is_sum = bool(ids) and path.name.startswith("forecast_")
        if not pattern and not is_sum:
            return False
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            columns = next(csv.reader([file.readline(csv.field_size_limit())]))
        if not pattern:
            ids = [column for column in columns if column in ids]
            pattern = _FORECAST_HEADER
            if path.name != get_sum_file_name(ids):
                return False
        return columns[: len(ids)] == ids and bool(
            re.fullmatch(pattern, ",".join(columns[len(ids) :]))
        )


@contextlib.contextmanager
def lock_output_directory(
    path: Path, input_paths: Sequence[str | Path] = ()
) -> Iterator[OutputDirectory]:
    """Create and lock `path`. A command holds the lock from reading the run there to publishing."""
    directory = ensure_writable_directory(path)
    message = f"Waiting for another command that is writing to {directory}."
    with Transaction(directory, RUN_FILE).lock_directory(lambda: terminal.print_message(message)):
        yield OutputDirectory(directory, input_paths)


def _is_same_file(path: Path, input_path: str | Path) -> bool:
    """Compare inodes, which finds symbolic links, hard links and a redirected standard input."""
    try:
        status = (
            os.fstat(0) if input_path == STANDARD_INPUT else Path(input_path).expanduser().stat()
        )
    except OSError:  # The reader reports a missing input.
        return False
    return os.path.samestat(path.stat(), status)


def _format_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {path.name}"
