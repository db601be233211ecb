"""Codes for the notes and failures of formats 1 to 6, which saved only their text.

The patterns are the wording that those formats were written with. They do not follow later changes
to the messages.
"""

import re

import pyarrow as pa

from selection.base.failures import Failure, FailureCode
from selection.base.notes import Note, NoteCode, Severity
from selection.models.family import Json
from selection.persistence.notes import dump_failure_columns, dump_notes

# The prefix that a panel adds to the note of one or more of its series.
_PANEL_PREFIX = re.compile(r"""[\d,]+ series: |Series (['"]).*?\1( and [\d,]+ more)?: """)
# Matched in order, at the start of a note.
_NOTE_PATTERNS = {
    NoteCode.SOURCE: r"Read |Columns: ",
    NoteCode.SEASON: r"Season length",
    NoteCode.ENCODING: r"Decoded ",
    NoteCode.LAYOUT: r"Found no |Column names repeat",
    NoteCode.SKIPPED: r"Skipped ",
    NoteCode.PARSING: r"In ",
    NoteCode.TIME_ZONE: r"Kept local times",
    NoteCode.ALIGNED: r"Moved ",
    NoteCode.DUPLICATES: r"Took the |Averaged ",
    NoteCode.OUTAGE: r"Treated ",
    NoteCode.ZERO_FILL: r"Counted ",
    NoteCode.GAPS: r"Left \d",
    NoteCode.TRIMMED: r"Trimmed ",
    NoteCode.FUTURE: r"Kept [\d,]+ later row|No forecast is issued",
    NoteCode.PARTIAL: r"Dropped the sum|Kept ",
    NoteCode.UPDATE: r"Updated with ",
    NoteCode.FAILURES: r"Left out |Part of the space was left out|.* does without ",
    NoteCode.TIME_LIMIT: r"The time limit ",
    NoteCode.FOLDS: r"The folds test |The ranking rests on |\d+ of \d+ folds ",
    NoteCode.OUTLIERS: r"Found [\d,]+ unusual value",
}
_WARNING = re.compile("Search again|time limit|rests on only|were refused|steps to forecast")
_OUTLIER_HINT = "`unusual` lists them."
_FAILURE_PATTERNS = {
    FailureCode.TIME_LIMIT: r"The time limit ",
    FailureCode.NOT_SEARCHED: r"It was not searched",
    FailureCode.NO_VALUES: r".* has no values",
    FailureCode.MODEL: r"No model could be scored",
}
_FOLD_PREFIX = re.compile(r"fold (\d+): ")


def migrate_manifest(manifest: Json) -> Json:
    """Return a manifest of formats 2 to 6 with its notes and failures as format 7 has them."""
    migrated = _migrate_notes(manifest)
    if manifest["kind"] != "search":
        return migrated
    for key in ("failures", "refusals"):
        pairs = [
            [series_id, parse_series_failure(text).to_json()]
            for series_id, text in manifest[key]["pairs"]
        ]
        migrated[key] = {"pairs": pairs}
    for key in ("series", "unsearched"):
        migrated[key] = [_migrate_notes(series) for series in manifest[key]]
    for series in migrated["series"]:
        failure = parse_model_failure(series["failure"])
        series["failure"] = failure.to_json() if failure else None
        series["advice"] = series["advice"] | {
            "revised": is_manual_choice(series["advice"]["reason"])
        }
    return migrated


def is_manual_choice(reason: str) -> bool:
    """Return whether `reason` is that of a recommendation that `choose` made."""
    return " was chosen by hand, in place of " in reason


def migrate_leaderboard(table: pa.Table) -> pa.Table:
    """Return a search's leaderboard with `failure` split into the columns of format 7."""
    failures = [parse_model_failure(text) for text in table["failure"].to_pylist()]
    table = table.drop_columns("failure")
    for name, values in dump_failure_columns(failures).items():
        table = table.append_column(name, pa.array(values))
    return table


def parse_note(text: str) -> Note:
    """Return `text` as a note, with the code and severity that its wording implies."""
    start = prefix.end() if (prefix := _PANEL_PREFIX.match(text)) else 0
    code = _match_code(_NOTE_PATTERNS, text[start:], NoteCode.GENERAL)
    severity = Severity.WARNING if _WARNING.search(text) else Severity.INFO
    message = text.removesuffix(f" {_OUTLIER_HINT}")
    return Note(code, message, severity, "" if message == text else _OUTLIER_HINT)


def parse_series_failure(text: str) -> Failure:
    """Return why a series of a panel was not searched or updated."""
    return Failure(_match_code(_FAILURE_PATTERNS, text, FailureCode.INPUT), text)


def parse_model_failure(text: str) -> Failure | None:
    """Return why a model has no backtest or forecast, or None if `text` is empty."""
    if prefix := _FOLD_PREFIX.match(text):
        return Failure(FailureCode.MODEL, text[prefix.end() :], int(prefix[1]))
    return Failure(FailureCode.MODEL, text) if text else None


def _migrate_notes(saved: Json) -> Json:
    """Return a copy of a manifest, or of a series' entry in it, with typed notes."""
    migrated = dict(saved)
    for key in saved.keys() & {"notes", "data_notes", "remarks"}:
        migrated[key] = dump_notes(map(parse_note, saved[key]))
    for key in ("data", "searched"):
        if saved.get(key):
            migrated[key] = _migrate_notes(saved[key])
    return migrated


def _match_code[Code](patterns: dict[Code, str], text: str, default: Code) -> Code:
    return next((code for code, pattern in patterns.items() if re.match(pattern, text)), default)
