"""Assign the roles time, target, id, known and observed to the columns of a table."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from selection.base.errors import InputError
from selection.base.formatting import format_list, format_option, quote_value
from selection.base.notes import Note, NoteCode
from selection.data.options import ReadOptions
from selection.data.parsing.cells import (
    TIME_NAMES,
    TIME_OF_DAY,
    YEAR,
    CellType,
    classify_column,
    get_interval_start,
    get_time_component,
    infer_time_component,
    normalize_name,
    sample_cells,
    to_text,
)
from selection.data.parsing.layout import INDEX_COLUMN, UNNAMED_COLUMN

_NIXTLA_ID, _NIXTLA_TIME, _NIXTLA_TARGET = "unique_id", "ds", "y"
_COMPACT_DATE = r"(?:1[7-9]|20)\d\d(?:0[1-9]|1[0-2])(?:[0-3]\d(?:[0-2]\d(?:[0-5]\d){0,2})?)?"
_DECIMAL_YEAR = r"[12]\d{3}([.,]\d+)?"  # The fraction is optional.
_CALENDAR_COMPONENTS = ("date", "year", "quarter", "month", "week", "day", "hour")
# Fraction of intervals that must be even in a time column, which may have gaps.
_MIN_EVEN_FRACTION = 0.8
_SPACING_TOLERANCE = 0.12  # Relative deviation of an even interval; months have 28 to 31 days.


@dataclass(frozen=True)
class ColumnRoles:
    time: tuple[Hashable, ...]  # If empty, the rows are in time order.
    targets: tuple[Hashable, ...]
    ids: tuple[Hashable, ...]
    known: tuple[Hashable, ...]
    observed: tuple[Hashable, ...]
    static: tuple[Hashable, ...]
    ignored: tuple[Hashable, ...]
    notes: tuple[Note, ...]


def find_column(frame: pd.DataFrame, name: Hashable) -> Hashable | None:
    """Return the column matching `name`, exactly or else ignoring case and spacing, or None."""
    if name in frame.columns:
        return name
    normalized = normalize_name(name)
    return next((column for column in frame.columns if normalize_name(column) == normalized), None)


def assign_roles(frame: pd.DataFrame, options: ReadOptions, is_wide: bool) -> ColumnRoles:
    """Return the column roles, inferring those that `options` leave unset.

    With `is_wide`, several numeric columns are all targets instead of an error.
    """
    time_names, targets, ids, known, observed, static = (
        require_columns(frame, getattr(options, role), role)
        for role in ("time", "target", "id", "known", "observed", "static")
    )
    attributes = [name for name in static if name not in (ids or (_NIXTLA_ID,))]
    assigned = pd.Index([*time_names, *targets, *ids, *known, *observed, *attributes], dtype=object)
    if assigned.has_duplicates:
        raise InputError(
            f"Column {quote_value(assigned[assigned.duplicated()][0])} is named twice. A column "
            "has one role: time, target, id, known, observed or static."
        )
    types = {name: classify_column(cells) for name, cells in frame.items() if name not in assigned}
    if not ids and _NIXTLA_ID in types:
        ids = (_NIXTLA_ID,)
        del types[_NIXTLA_ID]
    unassigned = [normalize_name(name) for name in types if name != INDEX_COLUMN]
    # As the only column, "data" holds values; it is not the Portuguese or Italian for "date".
    is_data_only = unassigned == ["data"] and not targets
    candidates = {name: types[name] for name in types if name == INDEX_COLUMN or not is_data_only}
    time_names = time_names or find_time_columns(frame, candidates, can_use_index=not ids)
    types = {name: cell_type for name, cell_type in types.items() if name not in time_names}
    targets = targets or _find_targets(frame, types, time_names, is_wide and not ids)
    if ids and len(targets) > 1:
        raise InputError(
            f"With {format_option('id')} there is one target; choose among {format_list(targets)}."
        )
    roles = {"time": time_names, "target": targets, "id": ids, "known": known, "observed": observed}
    excluded = {*targets, INDEX_COLUMN}
    roles["static"] = static
    roles["ignored"] = tuple(
        name for name in types if name not in excluded and types[name] != CellType.BLANK
    )
    summary = "; ".join(f"{role} {format_list(names)}" for role, names in roles.items() if names)
    notes = [Note(NoteCode.SOURCE, f"Columns: {summary}.")]
    if not time_names:
        notes.append(Note(NoteCode.LAYOUT, "Found no time column, so the rows are taken in order."))
    return ColumnRoles(
        time_names, targets, ids, known, observed, static, roles["ignored"], tuple(notes)
    )


def require_columns(
    frame: pd.DataFrame, names: Iterable[Hashable], role: str
) -> tuple[Hashable, ...]:
    """Return the columns matching `names`, which the option `role` gave, or raise InputError."""
    columns = tuple(find_column(frame, name) for name in names)
    if missing := [name for name, column in zip(names, columns, strict=True) if column is None]:
        raise InputError(
            f"There is no column {format_list(missing)} for {format_option(role)}. The columns are "
            f"{format_list(frame.columns, 30)}."
        )
    return columns


def find_time_columns(
    frame: pd.DataFrame, types: dict[Hashable, CellType], can_use_index: bool
) -> tuple[Hashable, ...]:
    """Return the time columns among the keys of `types`: dates, date components or step numbers.

    `can_use_index` is true for a single series, whose DataFrame index may number the steps.
    """
    components = _find_time_components(frame, types)
    text_names = _select_by_type(types, CellType.TEXT)
    clock_names = [name for name in text_names if _is_full_match(frame[name], f"{TIME_OF_DAY}|")]
    intraday = clock_names[:1] or _take_components(components, "hour", "minute", "second")
    date_columns = _select_by_type(types, CellType.DATE)
    if date_columns := [name for name in date_columns if name not in components.values()]:
        date_column = _select_date_column(frame, date_columns)
        cells = sample_cells(frame[date_column])
        has_time_of_day = any(re.search(r":(?!00(:00)?$)|[1-9]0?:", cell) for cell in cells)
        if intraday and not has_time_of_day and not frame[date_column].is_unique:
            return (date_column, *intraday)
        return (date_column,)
    if "year" in components and (
        "date" not in components or _is_full_match(frame[components["date"]], _DECIMAL_YEAR)
    ):
        month_and_day = _take_components(components, "month", "day")
        if len(month_and_day) == 2:
            return (components["year"], *month_and_day, *intraday)
        subyear = _take_components(components, "week") or month_and_day
        return (components["year"], *(subyear or _take_components(components, "quarter")))
    numeric_names = _select_by_type(types, CellType.NUMBER)
    if named := [components[key] for key in TIME_NAMES if components.get(key) in numeric_names]:
        return (named[0], *(intraday if get_time_component(named[0]) == "date" else ()))
    return _find_unrecognized_time(frame, text_names, numeric_names, can_use_index)


def _find_unrecognized_time(
    frame: pd.DataFrame,
    text_names: list[Hashable],
    numeric_names: list[Hashable],
    can_use_index: bool,
) -> tuple[Hashable, ...]:
    """Return a column that resembles times although its name and format are unknown, or ()."""
    for name in text_names:
        # Falling back to row order would misread times in an unknown format, so select the column
        # and let its parser fail.
        cells = sample_cells(frame[name])
        is_varied = len(set(cells)) > len(cells) / 2
        is_time_code = is_varied and all(re.search(r"\d", cell) for cell in cells)
        if is_time_code or infer_time_component(frame[name]) not in (None, "step"):
            return (name,)
    if can_use_index and INDEX_COLUMN in numeric_names:
        return (INDEX_COLUMN,)
    numeric_count = sum(classify_column(column) == CellType.NUMBER for _, column in frame.items())
    timelike_columns = (
        name
        for name in numeric_names
        if numeric_count > 1 and _is_timelike(frame[name], can_use_index, name == frame.columns[0])
    )
    return tuple(islice(timelike_columns, 1))


def _select_by_type(types: dict[Hashable, CellType], cell_type: CellType) -> list[Hashable]:
    return [name for name in types if types[name] == cell_type]


def _find_time_components(
    frame: pd.DataFrame, types: dict[Hashable, CellType]
) -> dict[str | None, Hashable]:
    """Return the first column for each time component, judged by its name or its cells."""
    components: dict[str | None, Hashable] = {}
    for name, cell_type in types.items():
        is_text_component = cell_type == CellType.TEXT and get_time_component(name) != "date"
        if cell_type == CellType.NUMBER or is_text_component:
            components.setdefault(infer_time_component(frame[name]), name)
    if "month" in components or "quarter" in components:
        for name, cell_type in types.items():
            can_be_year = cell_type != CellType.DATE or get_time_component(name) == "year"
            if can_be_year and _is_full_match(frame[name], YEAR):
                components.setdefault("year", name)
    return components


def _take_components(components: dict[str | None, Hashable], *requested: str) -> list[Hashable]:
    """Return the columns of the `requested` components, up to the first that is missing."""
    if not requested or requested[0] not in components:
        return []
    return [components[requested[0]], *_take_components(components, *requested[1:])]


def _is_full_match(column: pd.Series, pattern: str) -> bool:
    """Return whether every sampled cell of `column` matches the lower-case `pattern`."""
    cells = sample_cells(column)
    return all(re.fullmatch(pattern, get_interval_start(cell.lower())) for cell in cells)


def _is_timelike(column: pd.Series, is_single_series: bool, is_leftmost: bool) -> bool:
    """Return whether a numeric `column` holds times, in any order, despite an unrecognized name."""
    text = to_text(column).str.removesuffix(".0")
    unique_values = np.unique(pd.to_numeric(text, errors="coerce").dropna().to_numpy(float))
    if len(unique_values) < 3:
        return False
    if text.str.fullmatch(_COMPACT_DATE).all():
        return True
    is_years = bool(text.str.fullmatch(r"(?:1[7-9]|20)\d\d(?:\.\d+)?").all())
    if is_years and is_leftmost and (text.is_monotonic_increasing or text.is_monotonic_decreasing):
        return True
    differences = np.diff(unique_values)
    median_step = np.median(differences)
    is_even = (abs(differences / median_step - 1) < _SPACING_TOLERANCE).mean() >= _MIN_EVEN_FRACTION
    # Seconds or milliseconds from 1973 on, at least a minute apart.
    is_unix_time = any(
        minimum <= unique_values[0] and median_step >= minimum / 1e8 * 60 for minimum in (1e8, 1e11)
    )
    words = re.split(r"[\W_]+", str(column.name))
    has_time_name = any(get_time_component(word) in _CALENDAR_COMPONENTS for word in words)
    has_duplicates = is_single_series and len(unique_values) < len(column)
    return bool(is_even and (is_years or ((is_unix_time or has_time_name) and not has_duplicates)))


def _select_date_column(frame: pd.DataFrame, names: list[Hashable]) -> Hashable:
    if len(names) > 1:  # A constant column is the export date.
        names = [name for name in names if frame[name].nunique() > 1] or names[:1]
    for preferred in (
        [name for name in names if name == INDEX_COLUMN or get_time_component(name) == "date"],
        [name for name in names if get_time_component(name)],
        names,
    ):
        # Adjacent tables repeat the column name, and their dates may differ.
        copies = [name for original in preferred if (name := f"{original} (2)") in names]
        if len(preferred) == 1 and all(frame[preferred[0]].equals(frame[name]) for name in copies):
            return preferred[0]
    raise InputError(
        f"Several columns hold times: {format_list(names)}. Choose with {format_option('time')}."
    )


def _find_targets(
    frame: pd.DataFrame, types: dict[Hashable, CellType], time: tuple[Hashable, ...], is_wide: bool
) -> tuple[Hashable, ...]:
    if time == (_NIXTLA_TIME,) and _NIXTLA_TARGET in types:
        return (_NIXTLA_TARGET,)
    numeric = [name for name in _select_by_type(types, CellType.NUMBER) if name != INDEX_COLUMN]
    numeric = [name for name in numeric if not _is_auxiliary_column(frame[name], time)] or numeric
    if not numeric:
        raise InputError(
            "No column holds numbers to forecast, besides any time. The columns are "
            f"{format_list(frame.columns)}. Name one with {format_option('target')} to see what "
            "is wrong with it."
        )
    if len(numeric) > 1 and not is_wide:
        raise InputError(
            f"Several columns could be the target: {format_list(numeric, 30)}. Name one with "
            f"{format_option('target')}, or several for a panel."
            + ("" if time else f" If one is the time, name it with {format_option('time')}.")
        )
    return tuple(numeric)


def _is_auxiliary_column(column: pd.Series, time_names: tuple[Hashable, ...]) -> bool:
    """Return whether `column` holds row numbers, or a date component that repeats the time."""
    component = get_time_component(column.name)
    if component in ("year", "quarter", "month", "week", "day", "hour"):
        return bool(time_names) and _is_full_match(column, r"[0-5]?\d|(19|20)\d\d")
    if component == "date":
        return bool(time_names) and _is_full_match(column, _DECIMAL_YEAR)
    if component == "step" or re.fullmatch(f"{UNNAMED_COLUMN}|id", normalize_name(column.name)):
        return bool((np.diff(pd.to_numeric(column, errors="coerce").astype(float)) == 1).all())
    return False
