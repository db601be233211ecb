"""Typed notes. Behavior depends on a note's code and severity, never on its text."""

from enum import StrEnum
from typing import NoReturn, Self


class Severity(StrEnum):
    """How prominently a report shows a note. The values are part of the saved format."""

    INFO = "info"
    WARNING = "warning"  # the forecast or the recommendation may be unreliable


class NoteCode(StrEnum):
    """The subject of a note. The values are part of the saved format."""

    # Notes on the data. A panel reports one example for each code.
    SOURCE = "source"  # what was read: the sheet, the columns and the time range
    SEASON = "season"
    ENCODING = "encoding"
    LAYOUT = "layout"  # no header, no time column, or repeated column names
    SKIPPED = "skipped"  # rows that were not read
    PARSING = "parsing"  # how a column's cells were interpreted
    TIME_ZONE = "time_zone"
    ALIGNED = "aligned"  # times that were moved to the label of their period
    DUPLICATES = "duplicates"
    OUTAGE = "outage"
    ZERO_FILL = "zero_fill"
    GAPS = "gaps"
    REGRESSOR_GAPS = "regressor_gaps"  # observations at which a known regressor is blank
    TRIMMED = "trimmed"  # blank steps before the first value or after the last
    PARTIAL = "partial"  # a period that the rows cover only in part
    FUTURE = "future"  # the future values of known regressors
    UPDATE = "update"
    FAILURES = "failures"  # series, models or new rows that could not be used

    # Notes on the search and the forecast.
    TIME_LIMIT = "time_limit"
    FOLDS = "folds"
    OUTLIERS = "outliers"
    RERANK = "rerank"  # the effects of ranking a run again, or of adding models to it
    REFIT = "refit"  # saved fitted state that this release cannot restore
    PLUGIN = "plugin"  # a family of a loaded run that is not registered
    GENERAL = "general"  # any subject that has no code of its own


class Note(str):
    """An immutable string with a `code` and a `severity`. It compares and hashes as its text.

    The text is `message`, followed by `api_hint` if there is one. `api_hint` refers to the Python
    API, so reports omit it.
    """

    code: NoteCode
    message: str
    severity: Severity
    api_hint: str

    def __new__(
        cls, code: NoteCode, message: str, severity: Severity = Severity.INFO, api_hint: str = ""
    ) -> Self:
        note = super().__new__(cls, f"{message} {api_hint}" if api_hint else message)
        vars(note).update(code=code, message=message, severity=severity, api_hint=api_hint)
        return note

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"Cannot set {name!r}: a Note is immutable.")

    def __reduce__(self) -> tuple[type[Self], tuple[NoteCode, str, Severity, str]]:
        return type(self), (self.code, self.message, self.severity, self.api_hint)

    def with_message(self, message: str) -> Self:
        """Return a copy with another `message`."""
        return type(self)(self.code, message, self.severity, self.api_hint)
