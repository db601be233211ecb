"""Split a run's notes and health status into warnings and informational messages."""

from collections.abc import Iterable

from selection.base.notes import Note, Severity
from selection.results.health import Health


def describe_health(health: Health) -> list[str]:
    """Return a warning for `health`, or an empty list if its status is "ok"."""
    return [] if health.status == "ok" else [f"{health.status.capitalize()}: {health.reason}"]


def select_warnings(notes: Iterable[Note]) -> list[str]:
    return [note.message for note in notes if note.severity is Severity.WARNING]


def select_info_notes(notes: Iterable[Note]) -> list[str]:
    return [note.message for note in notes if note.severity is Severity.INFO]
