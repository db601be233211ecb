"""A search that is interrupted resumes from its checkpoint."""

import signal

import pandas as pd
import pytest

from selection import search, search_many
from selection.evaluation import checkpoint

OPTIONS = {"horizon": 6, "spaces": "theta", "n_jobs": 1}

KILL_AFTER_THREE_TASKS = f"""
import os, signal, sys
import pandas as pd
from selection import search, search_many
from selection.evaluation import checkpoint

write_atomically = checkpoint.write_atomically

def write_and_kill(path, content):
    write_atomically(path, content)
    if len(os.listdir(sys.argv[2])) == 3:
        os.kill(os.getpid(), signal.SIGKILL)

checkpoint.write_atomically = write_and_kill
data = pd.read_parquet(sys.argv[1])
(search_many if data.shape[1] > 1 else search)(data, checkpoint=sys.argv[2], **{OPTIONS})
"""


@pytest.fixture(params=[1, 5], ids=["series", "panel"])
def data(request, monthly):
    return pd.DataFrame({f"s{seed}": monthly(48, seed) for seed in range(request.param)})


@pytest.fixture
def run_search(monkeypatch):
    """Return a function that searches, and returns the result and the number of tasks run."""
    written_paths, write_atomically = [], checkpoint.write_atomically

    def record_write(path, content):
        written_paths.append(path)
        write_atomically(path, content)

    def run_and_count_tasks(data, directory):
        written_paths.clear()
        result = (search_many if data.shape[1] > 1 else search)(
            data, checkpoint=directory, **OPTIONS
        )
        return result, len(written_paths)

    monkeypatch.setattr(checkpoint, "write_atomically", record_write)
    return run_and_count_tasks


@pytest.mark.slow
def test_killed_search_resumes_without_repeating_tasks(python, data, run_search, tmp_path):
    data_path, directory = tmp_path / "data.parquet", tmp_path / "checkpoint"
    data.to_parquet(data_path)
    process = python(KILL_AFTER_THREE_TASKS, data_path, directory, check=False)
    assert process.returncode == -signal.SIGKILL

    _, task_count = run_search(data, tmp_path / "empty")
    actual, remaining_count = run_search(data, directory)
    assert remaining_count == task_count - 3
    expected, _ = run_search(data, None)
    pd.testing.assert_frame_equal(actual.leaderboard, expected.leaderboard, check_exact=True)
    pd.testing.assert_frame_equal(actual.forecast(), expected.forecast(), check_exact=True)


def test_only_corrupt_files_and_changed_data_rerun_tasks(data, run_search, tmp_path):
    _, task_count = run_search(data, tmp_path)
    assert task_count > 1
    next(tmp_path.iterdir()).write_bytes(b"corrupt")
    assert run_search(data, tmp_path)[1] == 1
    assert run_search(data + 1, tmp_path)[1] == task_count
