"""The note of a run that was loaded without the plug-in of one of its families."""

from collections.abc import Iterable
from dataclasses import replace

from selection.base.notes import Note, NoteCode, Severity
from selection.models.plugins import INSTALL_HINT, MissingCandidate
from selection.models.protocol import Candidate
from selection.results.run import Run


def update_missing_family_note(run: Run, candidates: Iterable[Candidate]) -> Run:
    """Return `run` with notes on the missing families of `candidates`, in place of saved ones."""
    names = sorted({item.family for item in candidates if isinstance(item, MissingCandidate)})
    new_notes = [
        Note(
            NoteCode.PLUGIN,
            f"The model family {name!r} is not installed. Its backtests and the "
            f"issued forecasts are intact, but its models cannot be fitted. {INSTALL_HINT}",
            Severity.WARNING,
        )
        for name in names
    ]

    def update_notes(notes: Iterable[Note]) -> tuple[Note, ...]:
        return (*(note for note in notes if note.code is not NoteCode.PLUGIN), *new_notes)

    if run.id_name is not None:
        return replace(run, notes=update_notes(run.notes))
    series = {
        key: replace(item, notes=update_notes(item.notes)) for key, item in run.series.items()
    }
    return replace(run, series=series)
