"""Replace a set of files in a directory as one transaction.

New files are written to a staging directory. The commit moves the old files to a backup directory,
renames one new file into place, which is the commit point, and then moves in the others. The
directory therefore never shows old and new files together, and it always has the commit file. If
the process is killed in between, the next holder of the lock completes or rolls back the commit.
"""

import contextlib
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from selection.base.errors import InputError
from selection.base.side_effects import import_without_side_effects

LOCK_FILE = ".sweepcast.lock"
STAGING_DIRECTORY = ".sweepcast-staging"
BACKUP_DIRECTORY = ".sweepcast-backup"


@dataclass(frozen=True)
class Transaction:
    """A replacement of files in `directory`. Renaming `commit_file_name` is its commit point."""

    directory: Path
    commit_file_name: str

    @property
    def staging_directory(self) -> Path:
        return self.directory / STAGING_DIRECTORY

    @contextlib.contextmanager
    def lock_directory(self, on_wait: Callable[[], None]) -> Iterator[None]:
        """Hold an exclusive lock. If another process has it, call `on_wait` and block."""
        filelock = import_without_side_effects("filelock")
        lock = filelock.FileLock(self.directory / LOCK_FILE)
        with contextlib.ExitStack() as stack:
            with translate_os_errors(self.directory):
                try:
                    stack.enter_context(lock.acquire(blocking=False))
                except filelock.Timeout:
                    on_wait()
                    stack.enter_context(lock)
                self._finish_commit()
            yield

    @contextlib.contextmanager
    def stage_files(self) -> Iterator[Path]:
        """Yield an empty directory for the new files. Only `commit_files` publishes them."""
        with translate_os_errors(self.directory):
            try:
                self.staging_directory.mkdir()
                yield self.staging_directory
            finally:  # Also completes a commit that was interrupted.
                self._finish_commit()

    def commit_files(self, old_names: Iterable[str]) -> None:
        """Replace the files `old_names` by the staged files. Call it last within `stage_files`.

        If the commit file is not staged, the commit point is the removal of a placeholder for it.
        """
        staged_path = self.staging_directory / self.commit_file_name
        has_commit_file = staged_path.exists()
        if not has_commit_file:
            staged_path.touch()
        backup_directory = self.directory / BACKUP_DIRECTORY
        backup_directory.mkdir()
        for name in old_names:
            if (self.staging_directory / name).exists():
                shutil.copymode(self.directory / name, self.staging_directory / name)
            if name != self.commit_file_name or not has_commit_file:
                (self.directory / name).replace(backup_directory / name)
        if has_commit_file:
            staged_path.replace(self.directory / self.commit_file_name)
        else:
            staged_path.unlink()
        self._finish_commit()

    def _finish_commit(self) -> None:
        """Roll a commit forward if it passed the commit point, and back otherwise; clean up."""
        backup_directory = self.directory / BACKUP_DIRECTORY
        if backup_directory.exists():
            is_committed = not (self.staging_directory / self.commit_file_name).exists()
            source = self.staging_directory if is_committed else backup_directory
            for path in sorted(source.glob("*")):
                if not (self.directory / path.name).exists():
                    path.replace(self.directory / path.name)
            shutil.rmtree(backup_directory)
        if self.staging_directory.exists():
            shutil.rmtree(self.staging_directory)


@contextlib.contextmanager
def translate_os_errors(directory: Path) -> Iterator[None]:
    """Raise an `OSError` about a file in `directory` as `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to {error.filename or directory}: {error.strerror}. Check its "
            "permissions and that no program has it open, or choose another directory."
        ) from error
