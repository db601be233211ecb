"""Execution settings: parallelism, deadline, checkpoint and events."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from selection.base.event_stream import EventStream
from selection.evaluation.checkpoint import Checkpoint
from selection.evaluation.trials import BacktestResult
from selection.evaluation.workers import run_tasks


@dataclass(frozen=True)
class ExecutionConfig:
    """How tasks are run. No setting changes the result of a finished task."""

    n_jobs: int | None = 1  # With joblib's meaning.
    deadline: float | None = None  # A `time.monotonic` value.
    checkpoint: Checkpoint | None = None
    # Not compared, so that a listener never changes how the work is split into tasks.
    events: EventStream = field(default_factory=EventStream, compare=False)

    def run_tasks(
        self,
        function: Callable[..., BacktestResult],
        tasks: Sequence[tuple[Any, ...]],
        get_cache_key: Callable[..., object],
        use_processes: bool,
    ) -> Generator[tuple[int, BacktestResult]]:
        """Call `function(*task)` for each of `tasks`, and yield (index, result) as each finishes.

        A task that is in the checkpoint is read from it. `get_cache_key(*task)` must return
        everything that the result depends on. Raises `DeadlineExceededError` at the deadline.
        """
        checkpoint, pending_indices = self.checkpoint, []
        paths = [checkpoint.get_path(get_cache_key(*task)) for task in tasks] if checkpoint else []
        for index in range(len(tasks)):
            if checkpoint and (cached_result := checkpoint.read_result(paths[index])):
                yield index, cached_result
            else:
                pending_indices.append(index)
        pending_tasks = [tasks[index] for index in pending_indices]
        results = run_tasks(function, pending_tasks, self.n_jobs, use_processes, self.deadline)
        with closing(results):
            for pending_index, result in results:
                if checkpoint and not _has_forecaster_failure(result):
                    checkpoint.write_result(paths[pending_indices[pending_index]], result)
                yield pending_indices[pending_index], result

    @property
    def is_default(self) -> bool:
        """Whether every setting has its default, so that splitting tasks has no benefit."""
        return self == ExecutionConfig()


def _has_forecaster_failure(result: BacktestResult) -> bool:
    """Return whether a `Custom` forecaster failed, which may be transient, as a timeout is."""
    return any(
        trial.failure and trial.candidate.family == "custom"
        for group in result.groups
        for trial in group
    )
