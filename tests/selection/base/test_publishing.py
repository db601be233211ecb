"""A commit that stops at any rename leaves the old files or the new ones."""

import shutil
from pathlib import Path

import pytest

from selection.base.publishing import LOCK_FILE, Transaction

OLD_FILES = {"run": "old", "table": "old", "stale": "old"}
NEW_FILES = {"run": "new", "table": "new", "added": "new"}
RENAMES_BEFORE_COMMIT = 2  # of "table" and "stale"
RENAME_COUNT = 5


def read_files(directory):
    return {
        path.name: path.is_file() and path.read_text()
        for path in directory.iterdir()
        if path.name != LOCK_FILE
    }


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).write_text(text)


def publish_new_files(directory, files=NEW_FILES):
    transaction = Transaction(directory, "run")
    with transaction.stage_files() as staging_directory:
        write_files(staging_directory, files)
        transaction.commit_files(OLD_FILES)


@pytest.fixture
def directory(tmp_path):
    (path := tmp_path / "out").mkdir()
    write_files(path, OLD_FILES)
    return path


def interrupt_rename(monkeypatch, rename_index):
    indices, replace = iter(range(100)), Path.replace

    def replace_or_interrupt(source, target):
        if next(indices) == rename_index:
            raise KeyboardInterrupt
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_or_interrupt)


@pytest.mark.parametrize("rename_index", range(RENAME_COUNT))
def test_interrupt_completes_or_rolls_back_the_commit(directory, monkeypatch, rename_index):
    interrupt_rename(monkeypatch, rename_index)
    with pytest.raises(KeyboardInterrupt):
        publish_new_files(directory)
    expected = OLD_FILES if rename_index <= RENAMES_BEFORE_COMMIT else NEW_FILES
    assert read_files(directory) == expected


@pytest.mark.parametrize("rename_index", range(RENAME_COUNT))
def test_commit_without_the_commit_file_is_atomic_too(directory, monkeypatch, rename_index):
    new_files = {"table": "new", "added": "new"}
    interrupt_rename(monkeypatch, rename_index)
    with pytest.raises(KeyboardInterrupt):
        publish_new_files(directory, new_files)
    assert read_files(directory) == (OLD_FILES if rename_index < len(OLD_FILES) else new_files)


def test_next_lock_recovers_from_a_kill(directory, tmp_path, monkeypatch):
    snapshots, replace = [], Path.replace

    def snapshot_and_replace(source, target):
        snapshots.append(shutil.copytree(directory, tmp_path / str(len(snapshots))))
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", snapshot_and_replace)
        publish_new_files(directory)
    assert len(snapshots) == RENAME_COUNT
    for rename_index, snapshot in enumerate(snapshots):
        expected = OLD_FILES if rename_index <= RENAMES_BEFORE_COMMIT else NEW_FILES
        visible_files = {name: text for name, text in read_files(snapshot).items() if text}
        assert "run" in visible_files
        assert visible_files.items() <= expected.items()
        with Transaction(snapshot, "run").lock_directory(on_wait=pytest.fail):
            assert read_files(snapshot) == expected
