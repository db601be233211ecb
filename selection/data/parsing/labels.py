"""Parse series ids and categories, merging variant spellings."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable

import numpy as np
import pandas as pd

from selection.base.errors import InputError
from selection.base.formatting import format_list, format_time, quote_value
from selection.base.notes import Note, NoteCode
from selection.data.parsing.cells import (
    TEXT_DTYPE,
    ParsedColumn,
    build_parsing_notes,
    normalize_name,
    to_mask,
    to_text,
)

BLANK_ID = "(blank)"  # Replaces an empty id cell, which marks a total.
# Excludes "None" and "-", which commonly name the baseline category.
_MISSING_CATEGORIES = ("", "na", "n/a", "#n/a", "nan", "null")


def parse_categories(column: pd.Series, preferred_spellings: Iterable[str] = ()) -> ParsedColumn:
    """Return `column` as text with NaN for blanks, using `preferred_spellings` where they match."""
    text, notes = _unify_spellings(to_text(column), _normalize_category, preferred_spellings)
    is_missing = to_mask(text.str.lower().isin(_MISSING_CATEGORIES))
    values = np.where(is_missing, np.nan, text.to_numpy(dtype=object))
    note = Note(NoteCode.SOURCE, f"Read {quote_value(column.name)} as categories.")
    return ParsedColumn(values, column, notes=(note, *notes))


def group_rows_by_id(
    columns: pd.DataFrame, times: pd.Index | None, is_from_text: bool
) -> tuple[dict[Hashable, np.ndarray], tuple[Note, ...]]:
    """Return row indices by id, in order of appearance, and notes. Several columns give tuples."""
    parts = [_fill_blank_ids(column, times, is_from_text) for _, column in columns.items()]
    notes: tuple[Note, ...] = ()
    for level, ids in enumerate(parts if is_from_text and times is not None else ()):
        merged, merge_notes = _unify_spellings(ids, _normalize_id)
        unified = [*parts[:level], merged, *parts[level + 1 :]]
        # Two spellings with rows at the same time are two series.
        if merge_notes and _count_unique_rows(unified, times) == _count_unique_rows(parts, times):
            parts, notes = unified, notes + merge_notes
    codes = np.zeros(len(columns), dtype=np.int64)
    levels: list[tuple[np.ndarray, list[Hashable]]] = []
    for ids in parts:
        id_codes, names = pd.factorize(ids)
        codes = pd.factorize(codes * len(names) + id_codes)[0] if levels else id_codes
        notes += _build_case_notes(names, ids.name)
        # An id with leading zeros, such as 007, stays text.
        is_integer = is_from_text and names.str.fullmatch(r"(?:0|[1-9][0-9]{0,17})").all()
        levels.append((id_codes, [int(name) for name in names] if is_integer else names.tolist()))
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    keys = [tuple(names[id_codes[rows[0]]] for id_codes, names in levels) for rows in groups]
    series_ids = [key if len(key) > 1 else key[0] for key in keys]
    return dict(zip(series_ids, groups, strict=True)), notes


def match_ids(
    new_ids: Iterable[Hashable], old_ids: Collection[Hashable]
) -> dict[Hashable, Hashable]:
    """Map each of `new_ids` to its only match in `old_ids`, by the strictest test that has one."""
    matches: dict[Hashable, Hashable] = {}
    new_ids = list(new_ids)
    normalizers: tuple[Callable[[Hashable], Hashable], ...] = (
        lambda key: key,
        _format_id,
        _normalize_id,
        _strip_leading_zeros,
    )
    for normalize in normalizers:
        matched = set(matches.values())
        unmatched = defaultdict(list)
        for key in old_ids:
            if key not in matched:
                unmatched[normalize(key)].append(key)
        for key in new_ids:
            if key not in matches and len(unmatched[normalize(key)]) == 1:
                matches[key] = unmatched[normalize(key)].pop()
    return matches


def _fill_blank_ids(column: pd.Series, times: pd.Index | None, is_from_text: bool) -> pd.Series:
    ids = to_text(column) if is_from_text else column
    is_blank = to_mask(ids == "") if is_from_text else ids.isna().to_numpy()
    if not is_blank.any():
        return ids
    # Too few for a total.
    if times is not None and 2 * times[is_blank].nunique() < times.nunique():
        raise InputError(
            f"Row {column.index[is_blank][0]} has no id in column {quote_value(column.name)}. "
            "Fill it in."
        )
    return (ids if is_from_text else ids.astype(object)).mask(is_blank, BLANK_ID)


def _build_case_notes(ids: pd.Index, column: Hashable) -> tuple[Note, ...]:
    similar_ids = ids[ids.astype(str).str.casefold().duplicated(keep=False)]
    message = f"kept ids apart that differ only in case: {format_list(similar_ids, 6)}"
    return build_parsing_notes(column, [message]) if len(similar_ids) else ()


def _format_id(key: Hashable) -> Hashable:
    return tuple(map(_format_id, key)) if isinstance(key, tuple) else format_time(key)


def _normalize_id(key: Hashable) -> Hashable:
    """Normalize spacing, Unicode width and a trailing period. Case is kept: aB3 is not Ab3."""
    if isinstance(key, tuple):
        return tuple(map(_normalize_id, key))
    text = " ".join(unicodedata.normalize("NFKC", format_time(key)).split()).rstrip(".")
    return text.removesuffix(".0") if isinstance(key, float) else text


def _strip_leading_zeros(key: Hashable) -> Hashable:
    """Return the normalized `key` as a spreadsheet saves it, which turns 007 into 7."""
    if isinstance(key, tuple):
        return tuple(map(_strip_leading_zeros, key))
    text = str(_normalize_id(key))
    return (text.lstrip("0") or "0") if text.isdigit() else text


def _normalize_category(label: Hashable) -> str:
    return normalize_name(label).rstrip(".")


def _count_unique_rows(ids: list[pd.Series], times: pd.Index) -> int:
    return len(pd.MultiIndex.from_arrays([*ids, times]).unique())


def _unify_spellings(
    text: pd.Series,
    normalize: Callable[[Hashable], Hashable],
    preferred_spellings: Iterable[str] = (),
) -> tuple[pd.Series, tuple[Note, ...]]:
    """Replace labels that `normalize` equates by the preferred or else most frequent spelling."""
    labels = text.value_counts().index.tolist()
    canonical: dict[Hashable, str] = {}
    for label in (*preferred_spellings, *labels):
        canonical.setdefault(normalize(label), label)
    spellings = {label: canonical[normalize(label)] for label in labels}
    changes = [
        f"{quote_value(old)} as {quote_value(new)}" for old, new in spellings.items() if old != new
    ]
    notes = build_parsing_notes(text.name, [f"read {format_list(changes, 5, str)}"])
    return (text.map(spellings).astype(TEXT_DTYPE), notes) if changes else (text, ())
