"""A progress bar that listens to a run's events, shown only on a terminal or in a notebook."""

import html
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from selection.base.errors import InputError
from selection.base.events import Callback, Event, StageStarted, TaskFinished

NOTEBOOK_REFRESH_SECONDS = 0.2  # A Jupyter server drops output that exceeds its message rate.

# Takes the current stage, the number of finished tasks and the number of all tasks so far.
type DrawBar = Callable[[str, int, int], None]


@dataclass
class _TaskCounter:
    """A listener that counts the tasks of all stages, and calls `draw_bar` after each change."""

    draw_bar: DrawBar
    finished_count: int = 0
    task_count: int = 0

    def __call__(self, event: Event) -> None:
        match event:
            case StageStarted():
                self.task_count += event.task_count
            case TaskFinished():
                self.finished_count += 1
            case _:
                return
        self.draw_bar(event.stage, self.finished_count, self.task_count)


def is_notebook() -> bool:
    """Return whether this process is a Jupyter kernel."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def is_interactive() -> bool:
    """Return whether this process is a notebook kernel, or its standard error is a terminal."""
    return is_notebook() or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def open_progress_bar(is_enabled: bool) -> Iterator[Callback | None]:
    """Yield a listener that draws a bar, or None unless `is_enabled` and `is_interactive()`."""
    if is_enabled not in (True, False, None):
        raise InputError(
            f"progress must be True or False; got {is_enabled!r}. Pass a function with callbacks."
        )
    if not (is_enabled and is_interactive()):
        yield None
        return
    with _open_notebook_bar() if is_notebook() else _open_terminal_bar() as draw_bar:
        yield _TaskCounter(draw_bar)


@contextmanager
def _open_terminal_bar() -> Iterator[DrawBar]:
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        # rich redirects to its own stream, which would divert a callback's output from a pipe.
        redirect_stdout=sys.stdout is not None and sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, finished_count, task_count: bar.update(
            task, description=stage, completed=finished_count, total=task_count
        )


@contextmanager
def _open_notebook_bar() -> Iterator[DrawBar]:
    """Yield a function that redraws an HTML progress element. rich's bar would need ipywidgets."""
    from IPython.display import display

    handle = display({"text/plain": ""}, raw=True, display_id=True)
    drawn_stage, drawn_time = "", -math.inf

    def draw_bar(stage: str, finished_count: int, task_count: int) -> None:
        nonlocal drawn_stage, drawn_time
        if stage == drawn_stage and time.monotonic() < drawn_time + NOTEBOOK_REFRESH_SECONDS:
            return
        drawn_stage, drawn_time = stage, time.monotonic()
        text = f"{stage} {finished_count:,}/{task_count:,}"
        element = f'<progress value="{finished_count}" max="{task_count}"></progress>'
        handle.update({"text/plain": text, "text/html": f"{element} {html.escape(text)}"}, raw=True)

    try:
        yield draw_bar
    finally:
        handle.update({"text/plain": "", "text/html": ""}, raw=True)
