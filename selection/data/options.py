"""The reading options that a caller sets. Anything unset is inferred from the data."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from selection.base.errors import InputError
from selection.base.formatting import format_list, format_option

_CHOICES = {
    "duplicates": ("sum", "mean", "last"),
    "missing": ("gap", "zero"),
    "decimal": (".", ","),
    "week_label": ("start", "end"),
}
_COLUMN_OPTIONS = ("time", "target", "id", "known", "observed", "static")


@dataclass(frozen=True, eq=False)
class SavedSchema:
    """The columns and formats of data read earlier, which resolve ambiguities in a new table."""

    reading: Mapping[str, Any] = field(default_factory=dict)  # As in TimeSeries.reading.
    target: tuple[Hashable, ...] = ()
    id: tuple[Hashable, ...] = ()
    known: tuple[Hashable, ...] = ()
    observed: tuple[Hashable, ...] = ()
    static: tuple[Hashable, ...] = ()
    history: Mapping[str, np.ndarray] = field(default_factory=dict)  # Saved values by column.
    expected_times: tuple[pd.Index, ...] = ()  # Likely times; each breaks the previous one's ties.


@dataclass(frozen=True)
class ReadOptions:
    """The validated keywords of `read_series`, and the schema of any data being updated."""

    time: tuple[Hashable, ...] = ()
    target: tuple[Hashable, ...] = ()
    id: tuple[Hashable, ...] = ()
    known: tuple[Hashable, ...] = ()
    observed: tuple[Hashable, ...] = ()
    static: tuple[Hashable, ...] = ()
    freq: Any = None
    season_length: tuple[int, ...] | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    date_format: str | None = None
    duplicates: str | None = None
    missing: str | None = None
    decimal: str | None = None
    missing_codes: tuple[float, ...] | None = None
    week_label: str | None = None
    saved_schema: SavedSchema = field(default_factory=SavedSchema)

    @property
    def named_columns(self) -> tuple[Hashable, ...]:
        columns = self.time + self.target + self.id + self.known + self.observed + self.static
        return columns + self.saved_schema.target + self.saved_schema.known

    @property
    def should_fill_zeros(self) -> bool:
        return self.missing == "zero" or (self.missing is None and self.duplicates == "sum")

    @property
    def is_coverage_required(self) -> bool:
        return self.should_fill_zeros or self.duplicates is not None

    def to_reading(self) -> dict[str, Any]:
        """Return the options to store in `TimeSeries.reading` that no parser reports, as JSON."""
        names = ("date_format", "encoding", "duplicates", "missing", "week_label")
        reading = {name: value for name in names if (value := getattr(self, name)) is not None}
        if self.season_length is not None:
            reading["season_length"] = list(self.season_length) or [1]
        if self.missing_codes is not None:
            reading["missing_codes"] = list(self.missing_codes)
        return reading


KEYWORDS = tuple(option.name for option in fields(ReadOptions) if option.name != "saved_schema")


def parse_read_options(keywords: Mapping[str, Any]) -> ReadOptions:
    """Validate and normalize `keywords`, which are those of `read_series`. None means unset."""
    if unknown := [name for name in keywords if name not in KEYWORDS]:
        raise InputError(f"There is no reading option {unknown[0]}=. Use {', '.join(KEYWORDS)}.")
    options = {name: value for name, value in keywords.items() if value is not None}
    for name, choices in _CHOICES.items():
        if name in options and options[name] not in choices:
            raise InputError(
                f"{format_option(name)} is one of {format_list(choices)}, not {options[name]!r}."
            )
    options |= {name: _to_tuple(options[name]) for name in _COLUMN_OPTIONS if name in options}
    if "season_length" in options:
        options["season_length"] = _parse_season_lengths(options["season_length"])
    if "missing_codes" in options:
        options["missing_codes"] = _parse_missing_codes(options["missing_codes"])
    return ReadOptions(**options)


def _parse_missing_codes(value: Any) -> tuple[float, ...]:
    parts = value.split(",") if isinstance(value, str) else _to_tuple(value)
    codes = pd.to_numeric(pd.Series([str(part) for part in parts if part != "none"]), "coerce")
    if not np.isfinite(codes).all():
        raise InputError(
            f"{format_option('missing_codes')} takes numbers or 'none', not {value!r}."
        )
    return tuple(map(float, codes))


def _to_tuple(value: Any) -> tuple[Any, ...]:
    return (value,) if isinstance(value, str) or not isinstance(value, Iterable) else tuple(value)


def _parse_season_lengths(season_length: Any) -> tuple[int, ...]:
    lengths = _to_tuple(season_length)
    for length in lengths:
        if isinstance(length, bool) or not isinstance(length, Real) or length < 1 or length % 1:
            raise InputError(
                f"{format_option('season_length')} takes whole numbers of steps, such as 12, or 1 "
                f"for no season; got {season_length!r}."
            )
    return tuple(sorted({int(length) for length in lengths} - {1}))
