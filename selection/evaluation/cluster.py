"""Run tasks on the dask cluster of joblib's active backend.

Tasks are submitted directly to the dask client, for two reasons. joblib is not notified when dask
abandons a task, and would block forever. It also bypasses a cluster that has only one thread.
"""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from selection.base.deadline import get_remaining_seconds
from selection.base.errors import InputError
from selection.base.side_effects import import_without_side_effects
from selection.base.threads import limit_blas_threads
from selection.base.version import get_build_id

TASKS_PER_THREAD = 2  # Submitted tasks per worker thread. The limit bounds memory use.
POLL_SECONDS = 1.0


def run_on_cluster[T](
    function: Callable[..., T],
    tasks: Sequence[tuple[Any, ...]],
    backend: Any,
    deadline: float | None,
) -> Iterator[tuple[int, T]]:
    """Call `function(*task)` for each of `tasks`, and yield (index, result) as each finishes.

    Raises `DeadlineExceededError` after `deadline`, a `time.monotonic` value. Raises `InputError`
    if the cluster has no workers, a worker has another build, or a task keeps killing its worker.
    """
    distributed = import_without_side_effects("distributed")
    cloudpickle = import_without_side_effects("cloudpickle")
    client, pending, running = backend.client, enumerate(tasks), dict[Any, int]()
    thread_count, last_poll_time = _count_worker_threads(backend), time.monotonic()
    build_id = get_build_id()
    for address, worker_build_id in client.run(get_build_id, on_error="return").items():
        _check_build_id(address, worker_build_id, build_id)
    try:
        while True:
            free_slot_count = max(TASKS_PER_THREAD * thread_count - len(running), 0)
            for index, task in itertools.islice(pending, free_slot_count):
                # Pickled here, so that dask does not traverse the arguments in search of its
                # collections.
                payload = cloudpickle.dumps((function, task))
                future = client.submit(
                    _run_task, payload, build_id, pure=False, **backend.submit_kwargs
                )
                running[future] = index
            if not running:
                return
            for future in _wait_for_futures(backend, list(running), deadline):
                yield running.pop(future), future.result()
            if time.monotonic() > last_poll_time + POLL_SECONDS:  # Workers may join or leave.
                thread_count = _count_worker_threads(backend)
                last_poll_time = time.monotonic()
    except distributed.KilledWorker as error:
        raise InputError(
            f"One task killed {error.allowed_failures + 1} dask workers in succession. The usual "
            "cause is running out of memory: check their logs, and raise their memory limit."
        ) from error
    finally:
        client.cancel(list(running))


@limit_blas_threads()
def _run_task(payload: bytes, build_id: str) -> Any:
    """Run the pickled task `payload` on a worker, which must have the build `build_id`."""
    _check_build_id("a worker that joined during the search", get_build_id(), build_id)
    function, task = import_without_side_effects("cloudpickle").loads(payload)
    return function(*task)


def _wait_for_futures(backend: Any, futures: list[Any], deadline: float | None) -> list[Any]:
    """Return the finished `futures`, after waiting up to POLL_SECONDS for the first."""
    timeout = (
        POLL_SECONDS if deadline is None else min(get_remaining_seconds(deadline), POLL_SECONDS)
    )
    distributed = import_without_side_effects("distributed")
    with backend.retrieval_context():
        try:
            return list(distributed.wait(futures, timeout, "FIRST_COMPLETED").done)
        except TimeoutError:
            return []


def _count_worker_threads(backend: Any) -> int:
    try:
        return max(int(backend.effective_n_jobs(-1)), 1)
    except TimeoutError:
        raise InputError(
            f"The dask cluster has had no workers for {backend.wait_for_workers_timeout} seconds. "
            "Start workers, or check their logs for why they exited."
        ) from None


def _check_build_id(worker_name: str, actual: object, expected: str) -> None:
    """Refuse a worker with other code. `actual` is an exception if it cannot report a build ID."""
    if actual != expected:
        installed = actual if isinstance(actual, str) else "none, or a version before 0.7.0"
        raise InputError(
            f"Every dask worker needs Sweepcast {expected} (version+hash of the code), and "
            f"{worker_name} has {installed}. Restart it with the same code and extras."
        )
