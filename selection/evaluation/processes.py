"""A pool of worker processes in which the calling process works too, and their signal handling.

A worker takes seconds to import the package and load the kernels. With joblib's pool, the caller
would be idle meanwhile, and one more worker would have to start.
"""

import contextlib
import os
import queue
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from functools import cache, lru_cache, partial

import joblib
from joblib.externals.loky import ProcessPoolExecutor

IDLE_TIMEOUT_SECONDS = 300  # An idle worker exits after this time, as in joblib.
THREAD_COUNT_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def run_in_processes[T](calls: Sequence[Callable[[], T]], worker_count: int) -> Generator[T]:
    """Run `calls` in `worker_count` workers and in the calling thread, and yield each result.

    The workers continue while the generator is suspended. They are killed if it is closed early or
    a call raises.
    """
    executor = _get_executor(worker_count, os.getpid())
    pending = deque(calls)
    finished: queue.SimpleQueue[Future[T]] = queue.SimpleQueue()
    last_submitted: deque[Future[T]] = deque(maxlen=1)
    lock = threading.Lock()

    def pop_call() -> Callable[[], T] | None:
        with lock:
            return pending.popleft() if pending else None

    def submit_call(reserved_count: int) -> None:
        """Submit one call, and another when it finishes, until `reserved_count` are pending."""
        with lock:
            if len(pending) <= reserved_count:
                return
            last_submitted.append(future := executor.submit(pending[0]))
            pending.popleft()
        future.add_done_callback(partial(receive_result, reserved_count))

    def receive_result(reserved_count: int, future: Future[T]) -> None:
        finished.put(future)
        # After a worker has died, the executor refuses calls, which then stay pending.
        with contextlib.suppress(RuntimeError):
            submit_call(reserved_count)

    try:
        own_call = pop_call()
        # Each worker has a second call queued, so that it does not wait for the caller's GIL. The
        # last calls are not queued, because another process may become idle first.
        with block_sigint():
            for reserved_count in [0] * worker_count + [worker_count + 1] * worker_count:
                submit_call(reserved_count)
        for _ in calls:
            if own_call is None and finished.empty():
                own_call = pop_call()
            yield own_call() if own_call else finished.get().result()
            own_call = None
    except BaseException:
        with lock:
            pending.clear()
        _get_executor.cache_clear()
        # loky's manager thread raises `KeyError` if it is shut down before it has queued a call.
        while any(not (future.running() or future.done()) for future in last_submitted):
            time.sleep(0.001)
        executor.shutdown(kill_workers=True)
        raise


@lru_cache(maxsize=1)
def _get_executor(worker_count: int, parent_pid: int) -> ProcessPoolExecutor:
    """Return an executor whose workers later calls reuse. A forked process needs its own."""
    thread_count = str(max(joblib.cpu_count() // (worker_count + 1), 1))
    environment = {name: os.environ.get(name, thread_count) for name in THREAD_COUNT_VARIABLES}
    return ProcessPoolExecutor(worker_count, timeout=IDLE_TIMEOUT_SECONDS, env=environment)


@contextlib.contextmanager
def block_sigint() -> Iterator[None]:
    """Block SIGINT in this thread, so that the workers that it starts inherit the signal mask.

    A terminal sends Ctrl-C to the whole process group, and a worker that is starting or idle would
    print a traceback. Only the parent handles the signal, and then kills the workers.
    """
    if not hasattr(signal, "pthread_sigmask"):  # Windows
        yield
        return
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


@cache
def exit_with_parent(parent_pid: int) -> None:
    """Start a thread that ends this worker process once `parent_pid` is no longer its parent.

    Otherwise the worker would outlive a parent that is killed.
    """

    def poll_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=poll_parent, daemon=True).start()
