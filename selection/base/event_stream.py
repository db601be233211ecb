"""Deliver the events of one call to the logger, the progress bar and the user's callbacks.

Workers emit nothing. The calling thread emits an event when it receives a task's result, so the
listeners are never pickled and need no lock, wherever the tasks run.
"""

import logging
import time
from collections.abc import Generator, Hashable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

from selection.base.errors import InputError
from selection.base.events import (
    Callback,
    Event,
    RunFinished,
    RunStarted,
    StageStarted,
    TaskFinished,
)
from selection.base.progress import open_progress_bar

LOGGER = logging.getLogger("selection")

type Callbacks = Callback | Sequence[Callback] | None


@dataclass(frozen=True)
class EventStream:
    """Calls each of `listeners` with each event, in order. Their exceptions propagate."""

    listeners: tuple[Callback, ...] = ()

    def emit_event(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)

    def emit_events(self, events: Iterable[Event]) -> None:
        """Emit each of `events`. Without listeners, a generator is not run."""
        for event in events if self.listeners else ():
            self.emit_event(event)

    def track_tasks[T](
        self, stage: str, subjects: Sequence[Hashable], results: Generator[tuple[int, T]]
    ) -> Iterator[tuple[int, T]]:
        """Yield each (index, result) of `results`, as a stage with a task for each of `subjects`.

        If a listener raises, `results` is closed, which cancels the remaining tasks.
        """
        with closing(results):
            if subjects:
                self.emit_event(StageStarted(stage, len(subjects)))
            for finished_count, (index, result) in enumerate(results, start=1):
                self.emit_event(TaskFinished(stage, subjects[index], finished_count, len(subjects)))
                yield index, result


@contextmanager
def open_event_stream(
    operation: str, series_count: int, callbacks: Callbacks = None, progress: bool = False
) -> Iterator[EventStream]:
    """Yield the stream of one call of `operation`, between `RunStarted` and `RunFinished`.

    Raises `InputError` if `callbacks` or `progress` is invalid.
    """
    user_callbacks, start_time = _validate_callbacks(callbacks), time.monotonic()
    # Without a handler, `logging` would print warnings to standard error.
    loggers = [_log_event] if LOGGER.hasHandlers() else []
    with open_progress_bar(progress) as progress_bar:
        bars = [progress_bar] if progress_bar else []
        stream = EventStream((*loggers, *bars, *user_callbacks))
        try:
            stream.emit_event(RunStarted(operation, series_count))
            yield stream
        except BaseException as error:
            stream.emit_event(RunFinished(operation, time.monotonic() - start_time, error))
            raise
        stream.emit_event(RunFinished(operation, time.monotonic() - start_time, None))


def _log_event(event: Event) -> None:
    LOGGER.log(event.level, "%s", event, extra={"event": event})


def _validate_callbacks(callbacks: Callbacks) -> Sequence[Callback]:
    if callbacks is None:
        return ()
    if callable(callbacks):
        return (callbacks,)
    if not isinstance(callbacks, Sequence) or not all(map(callable, callbacks)):
        raise InputError(
            "callbacks must be a list of functions that take one event, such as [print]; got "
            f"{callbacks!r}."
        )
    return callbacks
