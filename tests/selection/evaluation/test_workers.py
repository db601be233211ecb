"""joblib backends, interrupts and the lifetime of worker processes."""

import os
import signal
import subprocess
import sys
import threading
import time

import joblib
import pandas as pd
import psutil
import pytest
from joblib.externals.loky import get_reusable_executor

from selection import search
from selection.base.deadline import check_deadline
from selection.evaluation import workers
from selection.evaluation.workers import MIN_SERIES_FOR_PROCESSES, run_tasks


@pytest.mark.slow
@pytest.mark.parametrize(
    ("time_limit", "expected"), [(None, ["interrupted", "finished"]), (600, ["finished"] * 2)]
)
def test_worker_processes_ignore_sigint_and_the_parent_does_not(time_limit, expected):
    """Ctrl-C reaches the whole process group, and only the parent may act on it."""

    def raise_sigint():
        # A background job inherits a handler that ignores SIGINT.
        previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            return "interrupted"
        finally:
            signal.signal(signal.SIGINT, previous_handler)
        return "finished"

    get_reusable_executor().shutdown(kill_workers=True)  # Another test may have started workers.
    deadline = time_limit and time.monotonic() + time_limit
    results = dict(run_tasks(raise_sigint, [(), ()], 2, use_processes=True, deadline=deadline))
    assert results == dict(enumerate(expected))  # Without a deadline, the parent runs task 0.
    assert signal.SIGINT not in signal.pthread_sigmask(signal.SIG_BLOCK, ())


@pytest.mark.parametrize(
    "backend", [pytest.param("multiprocessing", marks=pytest.mark.slow), "sequential", "threading"]
)
def test_result_does_not_depend_on_the_joblib_backend(monthly, backend):
    with joblib.parallel_config(backend=backend):
        actual = search(monthly(60), 6, spaces="theta")
    expected = search(monthly(60), 6, spaces="theta")
    pd.testing.assert_frame_equal(actual.forecast(), expected.forecast())


def test_sequential_backend_runs_tasks_in_the_calling_thread():
    def get_worker_id():
        return os.getpid(), threading.get_ident()

    with joblib.parallel_config(backend="sequential"):
        results = dict(run_tasks(get_worker_id, [()] * 4, n_jobs=-1, use_processes=True))
    assert set(results.values()) == {get_worker_id()}


@pytest.mark.slow
def test_error_names_numba_disable_jit(python):
    code = "from selection import search; search(list(range(30)), 2)"
    process = python(code, check=False, NUMBA_DISABLE_JIT="1")
    assert "InputError" in process.stderr
    assert "NUMBA_DISABLE_JIT" in process.stderr.splitlines()[-1]


SEARCH_IN_DAEMON = f"""
import multiprocessing
import numpy as np
from selection import RollingOrigin, search_many

def run_search():
    panel = {{i: np.arange(30.0) % (2 + i) for i in range({MIN_SERIES_FOR_PROCESSES})}}
    print(len(search_many(panel, 2, spaces="theta", cv=RollingOrigin(folds=1), time_limit=600)))

process = multiprocessing.get_context("fork").Process(target=run_search, daemon=True)
process.start()
process.join()
"""


@pytest.mark.slow
def test_search_in_a_daemon_process_prints_no_warning(python):
    process = python(SEARCH_IN_DAEMON)
    assert (process.stdout, process.stderr) == (f"{MIN_SERIES_FOR_PROCESSES}\n", "")


def test_interrupt_cancels_running_threads(monkeypatch):
    monkeypatch.setattr(workers, "GRACE_SECONDS", 120)
    is_running, is_stopped = threading.Event(), threading.Event()

    def run_task(should_interrupt):
        if should_interrupt:
            is_running.wait(120)
            raise KeyboardInterrupt
        try:
            while True:
                is_running.set()
                check_deadline()
                time.sleep(0.01)
        finally:
            is_stopped.set()

    with pytest.raises(KeyboardInterrupt):
        list(run_tasks(run_task, [(False,), (True,)], n_jobs=2, use_processes=False))
    assert is_stopped.is_set()


# Replaces the tasks that go to processes by tasks that create a file and then block.
BLOCK_WORKERS = """
import os, pathlib, signal, sys, time
from selection.evaluation import execution

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would ignore it.
run_tasks = execution.run_tasks

def block_worker(*task):
    pathlib.Path(f"{os.getpid()}.started").touch()
    time.sleep(600)

def run_blocking_tasks(function, tasks, n_jobs, use_processes, deadline):
    function = block_worker if use_processes else function
    return run_tasks(function, tasks, n_jobs, use_processes, deadline)

execution.run_tasks = run_blocking_tasks
"""
SEARCH_FROM_PYTHON = """
from selection import search_many
search_many("panel.parquet", id="unique_id", spaces="theta", n_jobs=2)
"""
SEARCH_FROM_COMMAND = """
from selection.cli import main
sys.argv = "sweepcast search panel.parquet --id unique_id --n-jobs 2".split()
main()
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "signal_number"),
    [
        (SEARCH_FROM_PYTHON, signal.SIGINT),
        (SEARCH_FROM_PYTHON, signal.SIGTERM),
        (SEARCH_FROM_COMMAND, signal.SIGTERM),
    ],
    ids=["python-sigint", "python-sigterm", "command-sigterm"],
)
def test_signal_terminates_all_worker_processes(monthly, tmp_path, code, signal_number):
    panel = pd.DataFrame({f"s{i}": monthly(24, i) for i in range(MIN_SERIES_FOR_PROCESSES)})
    panel.melt(var_name="unique_id", ignore_index=False).to_parquet(tmp_path / "panel.parquet")
    command = [sys.executable, "-c", BLOCK_WORKERS + code]
    process = psutil.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)
    while len(list(tmp_path.glob("*.started"))) < 2:
        with pytest.raises(psutil.TimeoutExpired):
            process.wait(0.2)
    children = process.children(recursive=True)
    process.send_signal(signal_number)
    process.wait(120)
    _, survivors = psutil.wait_procs(children, timeout=20)
    assert len(children) >= 2
    assert [child for child in survivors if child.status() != psutil.STATUS_ZOMBIE] == []
