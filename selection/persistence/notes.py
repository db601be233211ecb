"""The saved form of notes and failures."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from selection.base.failures import Failure, FailureCode
from selection.base.notes import Note, NoteCode, Severity
from selection.models.codec import JsonCodec
from selection.models.family import Json
from selection.persistence.tables import Block


def dump_notes(notes: Iterable[Note]) -> list[Json]:
    return [
        {
            "code": note.code.value,
            "severity": note.severity.value,
            "message": note.message,
            "api_hint": note.api_hint,
        }
        for note in notes
    ]


def load_notes(saved: Iterable[Json]) -> tuple[Note, ...]:
    return tuple(
        Note(NoteCode(note["code"]), note["message"], Severity(note["severity"]), note["api_hint"])
        for note in saved
    )


def dump_failures(failures: Mapping[Hashable, Failure], codec: JsonCodec) -> Json:
    """Return failures by series id, in the codec's form for a mapping."""
    return {"pairs": [[codec.dump(key), failure.to_json()] for key, failure in failures.items()]}


def load_failures(saved: Json, codec: JsonCodec) -> dict[Hashable, Failure]:
    return {codec.load(key): Failure.from_json(failure) for key, failure in saved["pairs"]}


def dump_failure_columns(failures: Sequence[Failure | None]) -> dict[str, Any]:
    """Return the leaderboard's columns for its rows' failures: "" and 0 stand for None."""
    return {
        "failure": [failure.message if failure else "" for failure in failures],
        "failure_code": [failure.code.value if failure else "" for failure in failures],
        "failure_fold": np.array([(failure.fold or 0) if failure else 0 for failure in failures]),
    }


def load_failure_columns(block: Block) -> list[Failure | None]:
    columns = (block[name].tolist() for name in ("failure_code", "failure", "failure_fold"))
    return [
        Failure(FailureCode(code), message, fold or None) if code else None
        for code, message, fold in zip(*columns, strict=True)
    ]
