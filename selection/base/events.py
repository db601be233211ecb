"""The events of a run. Callbacks, the logger and the progress bar all receive the same ones."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from selection.base.failures import Failure
from selection.base.formatting import escape_control_characters, format_list, pluralize
from selection.base.notes import Note, Severity

MAX_LISTED_MODELS = 3

type Callback = Callable[[Event], object]


class Event(ABC):
    """The base class of the immutable objects that `callbacks` receive.

    ``str(event)`` is one line of text, with control characters escaped. Its wording may change, so
    test an event's class and attributes.

    Examples
    --------
    >>> from selection import search
    >>> events = []
    >>> result = search(list(range(24)), 2, spaces="theta", callbacks=[events.append])
    >>> print(events[0])
    search started: 1 series
    """

    @property
    def level(self) -> int:
        """The level at which the logger `selection` records the event."""
        return logging.INFO

    @abstractmethod
    def _format_message(self) -> str: ...

    def __str__(self) -> str:
        return escape_control_characters(self._format_message())


@dataclass(frozen=True)
class RunStarted(Event):
    """The first event of a call.

    Attributes
    ----------
    operation : str
        The name of the function or method, such as "search" or "update".
    series_count : int
        The number of series.

    Examples
    --------
    >>> from selection import RunStarted
    >>> print(RunStarted("search_many", 1200))
    search_many started: 1,200 series
    """

    operation: str
    series_count: int

    def _format_message(self) -> str:
        return f"{self.operation} started: {self.series_count:,} series"


@dataclass(frozen=True)
class StageStarted(Event):
    """A batch of tasks is about to run. A tuner starts a stage for each batch of its trials.

    Attributes
    ----------
    stage : str
        A description of the tasks.
    task_count : int
        The number of tasks.

    Examples
    --------
    >>> from selection import StageStarted
    >>> print(StageStarted("Backtesting theta", 5))
    Backtesting theta: 5 tasks
    """

    stage: str
    task_count: int

    def _format_message(self) -> str:
        return f"{self.stage}: {pluralize(self.task_count, 'task')}"


@dataclass(frozen=True)
class TaskFinished(Event):
    """A task of the current stage has finished. Parallel tasks finish in any order.

    Attributes
    ----------
    stage : str
        The description of the stage.
    subject : hashable
        What the task worked on, such as the name of a family or the id of a series.
    finished_count, task_count : int
        The number of the stage's tasks that have finished, and the number of all its tasks.

    Examples
    --------
    >>> from selection import TaskFinished
    >>> print(TaskFinished("Searching series", "North", 2, 5))
    Searching series: 2 of 5 finished (North)
    """

    stage: str
    subject: Hashable
    finished_count: int
    task_count: int

    @property
    def level(self) -> int:
        """INFO for the task that completes each tenth of a stage of over 10 tasks, else DEBUG."""
        completes_tenth = self.finished_count * 10 % self.task_count < 10 < self.task_count
        return logging.INFO if completes_tenth else logging.DEBUG

    def _format_message(self) -> str:
        counts = f"{self.finished_count:,} of {self.task_count:,}"
        return f"{self.stage}: {counts} finished ({self.subject})"


@dataclass(frozen=True)
class NoteIssued(Event):
    """The data or the result has a note.

    Attributes
    ----------
    note : str
        An item of ``result.data.notes`` or ``result.notes``, with its `code` and `severity`.

    Examples
    --------
    >>> from selection import NoteIssued, search
    >>> events = []
    >>> result = search(list(range(24)), 2, spaces="theta", cv=2, callbacks=[events.append])
    >>> NoteIssued("The ranking rests on only 2 folds.") in events
    True
    """

    note: Note

    @property
    def level(self) -> int:
        """WARNING if that is the severity of the note, else INFO."""
        return logging.WARNING if self.note.severity is Severity.WARNING else logging.INFO

    def _format_message(self) -> str:
        return str(self.note)


@dataclass(frozen=True)
class ModelsFailed(Event):
    """Rows of a series' leaderboard have failed for the same reason.

    Attributes
    ----------
    series_id : hashable
        The id of the series in a panel, or else its name.
    models : tuple of str
        The names of the rows.
    reason : str
        Why they failed.

    Examples
    --------
    >>> from selection import ModelsFailed
    >>> print(ModelsFailed("sales", ("Theta",), "the forecast is not finite"))
    sales: 1 model failed ('Theta'): the forecast is not finite
    """

    series_id: Hashable
    models: tuple[str, ...]
    reason: str

    def _format_message(self) -> str:
        count, names = len(self.models), format_list(self.models, MAX_LISTED_MODELS)
        return f"{self.series_id}: {pluralize(count, 'model')} failed ({names}): {self.reason}"


@dataclass(frozen=True)
class ModelRecommended(Event):
    """A model has been recommended for a series.

    Attributes
    ----------
    series_id : hashable
        The id of the series in a panel, or else its name.
    model : str
        The name of the model's row.
    reason : str
        Why it is recommended.

    Examples
    --------
    >>> from selection import ModelRecommended, search
    >>> events = []
    >>> result = search(list(range(24)), 2, spaces="theta", callbacks=[events.append])
    >>> [event.model for event in events if isinstance(event, ModelRecommended)]
    ['Drift']
    """

    series_id: Hashable
    model: str
    reason: str

    def _format_message(self) -> str:
        return f"{self.series_id}: recommended {self.model}. {self.reason}"


@dataclass(frozen=True)
class SeriesFailed(Event):
    """A series has no forecast.

    Attributes
    ----------
    series_id : hashable
        The id of the series in a panel, or else its name.
    failure : str
        The reason, with a `code`.

    Examples
    --------
    >>> from selection import SeriesFailed, search_many
    >>> events, data = [], {"old": list(range(24)), "new": [5]}
    >>> panel = search_many(data, 2, spaces="theta", callbacks=[events.append])
    >>> [event.series_id for event in events if isinstance(event, SeriesFailed)]
    ['new']
    """

    series_id: Hashable
    failure: Failure

    @property
    def level(self) -> int:
        """WARNING."""
        return logging.WARNING

    def _format_message(self) -> str:
        return f"{self.series_id}: failed. {self.failure}"


@dataclass(frozen=True)
class HealthAssessed(Event):
    """An update has tested a series' latest values against its forecast.

    Attributes
    ----------
    series_id : hashable
        The id of the series in a panel, or else its name.
    status, reason : str
        As in the result's `health`.

    Examples
    --------
    >>> from selection import HealthAssessed, search
    >>> events = []
    >>> result = search(list(range(24)), 2, spaces="theta")
    >>> updated = result.update(list(range(26)), callbacks=[events.append])
    >>> [event.status for event in events if isinstance(event, HealthAssessed)]
    ['ok']
    """

    series_id: Hashable
    status: str
    reason: str

    @property
    def level(self) -> int:
        """INFO if the status is "ok", else WARNING."""
        return logging.INFO if self.status == "ok" else logging.WARNING

    def _format_message(self) -> str:
        return f"{self.series_id}: health is {self.status}. {self.reason}"


@dataclass(frozen=True)
class RunFinished(Event):
    """The last event of a call, whether it returns or raises.

    Attributes
    ----------
    operation : str
        The name of the function or method.
    seconds : float
        The wall-clock time since `RunStarted`.
    error : BaseException or None
        The exception that the call is about to raise, if any.

    Examples
    --------
    >>> from selection import RunFinished
    >>> print(RunFinished("search", 2.5, None))
    search finished in 2.5 s
    """

    operation: str
    seconds: float
    error: BaseException | None

    @property
    def level(self) -> int:
        """ERROR if there is an `error`, else INFO."""
        return logging.INFO if self.error is None else logging.ERROR

    def _format_message(self) -> str:
        if self.error is None:
            return f"{self.operation} finished in {self.seconds:,.1f} s"
        return f"{self.operation} failed after {self.seconds:,.1f} s: {self.error!r}"
