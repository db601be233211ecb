"""Run tasks in threads, in processes or on a cluster, until they finish or the deadline passes."""

import contextlib
import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from typing import Any

import joblib

from selection.base.deadline import (
    DeadlineExceededError,
    SharedDeadline,
    apply_deadline,
    get_remaining_seconds,
)
from selection.base.side_effects import suppress_warnings
from selection.base.threads import limit_blas_threads
from selection.evaluation.cluster import run_on_cluster
from selection.evaluation.processes import block_sigint, exit_with_parent, run_in_processes
from selection.models.plugins import Families
from selection.models.registry import list_plugins, use_plugins

# A worker takes as long to start as a search of 10 to 20 monthly series takes. Forecasting from
# fitted models is quicker, so the threshold is above that.
MIN_SERIES_FOR_PROCESSES = 40
GRACE_SECONDS = 3.0  # How long to wait for cancelled threads to call `check_deadline`.

# By the identifier of each thread that is running a task.
_active_deadlines: dict[int, SharedDeadline] = {}


def should_use_processes(series_count: int, has_slow_models: bool) -> bool:
    """Return whether a panel of `series_count` series is worth the startup of processes."""
    return has_slow_models or series_count >= MIN_SERIES_FOR_PROCESSES


def run_tasks[T](
    function: Callable[..., T],
    tasks: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    use_processes: bool,
    deadline: float | None = None,
) -> Generator[tuple[int, T]]:
    """Call `function(*task)` for each of `tasks`, and yield (index, result) as each finishes.

    Tasks run in threads unless `use_processes`; the compiled kernels release the GIL. A backend set
    by `joblib.parallel_config`, such as dask's, takes precedence. Raises `DeadlineExceededError`
    after `deadline`, a `time.monotonic` value. Without a deadline, this process is one of the
    `n_jobs` processes. With one it only waits, so that every task can be killed.
    """
    if not tasks:
        return
    function = partial(_call_with_plugins, list_plugins(), function)
    backend = joblib.parallel.get_active_backend()[0]
    # A daemon, such as a worker of a multiprocessing pool, may not start processes.
    use_processes = use_processes and not multiprocessing.current_process().daemon
    if isinstance(backend, joblib.parallel.SequentialBackend):
        n_jobs = 1
    if n_jobs == 1 and deadline is None:
        yield from enumerate(function(*task) for task in tasks)
    elif n_jobs != 1 and hasattr(backend, "client"):
        yield from run_on_cluster(function, tasks, backend, deadline)
    elif use_processes and deadline is None and (worker_count := _count_pool_workers(n_jobs)):
        calls = [
            partial(_run_task, index, function, task, SharedDeadline(None), os.getpid())
            for index, task in enumerate(tasks)
        ]
        yield from run_in_processes(calls, worker_count)
    else:
        options: dict[str, Any] = {
            "n_jobs": n_jobs,
            "prefer": "processes" if use_processes else "threads",
        }
        # The multiprocessing backend cannot stream results.
        if not backend.supports_return_generator:
            options["backend"] = "loky"
        yield from _run_locally(function, tasks, options, deadline)


def _count_pool_workers(n_jobs: int | None) -> int:
    """Return the workers that make `n_jobs` processes with the caller, or 0 on another backend."""
    is_default = isinstance(joblib.parallel.get_active_backend()[0], joblib.parallel.LokyBackend)
    return joblib.effective_n_jobs(n_jobs) - 1 if is_default else 0


def _call_with_plugins[T](plugins: Families, function: Callable[..., T], *arguments: Any) -> T:
    """Return `function(*arguments)`, run with the `plugins` of the process that sent the task."""
    with use_plugins(plugins):
        return function(*arguments)


def _run_locally[T](
    function: Callable[..., T],
    tasks: Sequence[tuple[Any, ...]],
    options: dict[str, Any],
    deadline: float | None,
) -> Iterator[tuple[int, T]]:
    """Implement `run_tasks` on this machine. `options` are keywords of `joblib.Parallel`."""
    if deadline is not None:
        options["timeout"] = get_remaining_seconds(deadline)
        # In a daemon process, joblib warns that it cannot start processes even if none is needed.
        with suppress_warnings(UserWarning):
            is_sequential = joblib.effective_n_jobs(options["n_jobs"]) == 1
        if is_sequential:  # A task can time out only if it runs outside the calling thread.
            options |= {"n_jobs": 2, "pre_dispatch": 1}
    parallel = joblib.Parallel(return_as="generator_unordered", batch_size=1, **options)
    shared_deadline, parent_pid = SharedDeadline(deadline), os.getpid()
    calls = (
        joblib.delayed(_run_task)(index, function, task, shared_deadline, parent_pid)
        for index, task in enumerate(tasks)
    )
    try:
        with contextlib.ExitStack() as stack:
            with block_sigint():
                results = parallel(calls)
                stack.callback(results.close)  # Cancels the remaining tasks after an interrupt.
            for result in results:
                if deadline is not None:  # joblib's timeout applies to each result separately.
                    parallel.timeout = max(deadline - time.monotonic(), 0.0)
                yield result
    except DeadlineExceededError, TimeoutError, multiprocessing.TimeoutError:
        if deadline is None:
            raise
        raise DeadlineExceededError from None
    finally:  # Also after an interrupt or an error.
        _cancel_threads(shared_deadline)


def _cancel_threads(shared_deadline: SharedDeadline) -> None:
    """Expire `shared_deadline`, and wait up to GRACE_SECONDS for its threads to stop."""
    shared_deadline.expires_at = now = time.monotonic()
    while (
        shared_deadline in _active_deadlines.copy().values()
        and time.monotonic() < now + GRACE_SECONDS
    ):
        time.sleep(0.01)


def _run_task[T](
    index: int,
    function: Callable[..., T],
    task: tuple[Any, ...],
    shared_deadline: SharedDeadline,
    parent_pid: int,
) -> tuple[int, T]:
    """Return `index` and `function(*task)`, run under `shared_deadline` with one BLAS thread."""
    if os.getppid() == parent_pid:
        exit_with_parent(parent_pid)
    _active_deadlines[threading.get_ident()] = shared_deadline
    try:
        with apply_deadline(shared_deadline), limit_blas_threads():
            return index, function(*task)
    finally:
        _active_deadlines.pop(threading.get_ident(), None)
