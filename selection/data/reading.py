"""Entry points that read a file, frame or array as a TimeSeries or a Panel."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from selection.base.errors import InputError
from selection.base.formatting import format_option
from selection.base.notes import Note, NoteCode
from selection.data.assembly import assemble_series, build_season_note
from selection.data.grid import build_grid
from selection.data.io.files import is_frame
from selection.data.options import KEYWORDS, ReadOptions, parse_read_options
from selection.data.panels import build_panel
from selection.data.parsing.rows import (
    SeriesRows,
    build_panel_input_error,
    is_table,
    read_single_rows,
    read_table_series,
)
from selection.data.series import WIDE_ID, Panel, TimeSeries

type Columns = Hashable | Sequence[Hashable]


def read_series(
    source: Any,
    *,
    time: Columns = None,
    target: Columns = None,
    id: Columns = None,
    known: Columns = None,
    observed: Columns = None,
    static: Columns = None,
    freq: Any = None,
    season_length: int | Sequence[int] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    date_format: str | None = None,
    duplicates: str | None = None,
    missing: str | None = None,
    decimal: str | None = None,
    missing_codes: float | Sequence[float] | str | None = None,
    week_label: str | None = None,
) -> TimeSeries | Panel:
    """Read a file or a DataFrame as one series or a panel.

    Every option left as None is inferred, and the result's `notes` report how.

    Parameters
    ----------
    source : path, "-", file object or DataFrame
        A CSV, Excel, JSON or Parquet file, optionally compressed; "-" for standard input; or a
        pandas, polars or Arrow table.
    time : str or sequence of str, optional
        The time column, or its components, such as ``["year", "month"]``.
    target : str or sequence of str, optional
        The column to forecast. Several columns give a panel.
    id : str or sequence of str, optional
        The column that identifies the series of a panel. Several columns make each id a tuple.
    known : str or sequence of str, optional
        Regressors whose future values are known. None by default.
    observed : str or sequence of str, optional
        Regressors that are available only up to the present. None by default.
    static : str or sequence of str, optional
        Columns that are constant within each series, such as a store's region, for global models.
        They may be `id` columns. None by default.
    freq : str or pandas offset, optional
        The frequency of the grid. Each row is assigned to the period that contains it.
    season_length : int or sequence of int, optional
        Season lengths in steps, or 1 for none.
    sheet : str, optional
        The sheet of a workbook, the file in an archive, or the number of a table in a text file.
    encoding : str, optional
        The encoding of a text file, such as "cp1252".
    date_format : str, optional
        A strptime format, such as "%d/%m/%Y".
    duplicates : {"sum", "mean", "last"}, optional
        How to aggregate rows in the same period. By default they are an error.
    missing : {"gap", "zero"}, optional
        The meaning of a period without a value. The default is a gap, except that with
        ``duplicates="sum"`` a period without rows is zero.
    decimal : {".", ","}, optional
        The decimal mark, for ambiguous numbers such as 1,234.
    missing_codes : float, sequence of float or "none", optional
        Numbers that mark a gap, such as -999, or "none" if every number is a value.
    week_label : {"start", "end"}, optional
        Whether a date is the first or the last day of its week or retail period. By default the
        format or header of the times decides, or else Mondays start a week and other days end it.

    Returns
    -------
    TimeSeries or Panel
        A Panel if the table has an id column or several targets, and otherwise a TimeSeries.

    Raises
    ------
    InputError
        If the data is unreadable, ambiguous or over a size limit. The message names the row to
        correct or the keyword to set.

    Examples
    --------
    >>> import pandas as pd
    >>> from selection import read_series
    >>> months = ["Jan 2024", "Feb 2024", "Apr 2024"]
    >>> frame = pd.DataFrame({"month": months, "units": [1.5, 2, 4]})
    >>> read_series(frame).y.tolist()
    [1.5, 2.0, nan, 4.0]
    """
    keywords = dict(locals())
    return _read_source(keywords.pop("source"), parse_read_options(keywords), is_wide=False)


def as_series(data: Any, **keywords: Any) -> TimeSeries:
    """Return a TimeSeries from a TimeSeries, a Series, an array or a source of `read_series`."""
    options = parse_read_options(keywords)
    result = _read_single_series(data, options)
    return result if isinstance(result, TimeSeries) else _assemble_single_series(result, options)


def as_panel(data: Any, **keywords: Any) -> Panel:
    """Return a Panel from a Panel, a mapping of id to series, or a long or wide table."""
    options = parse_read_options(keywords)
    if isinstance(data, Panel):
        reject_conflicting_options(replace(options, id=()), next(iter(data.series.values()), None))
        if options.season_length is None:
            return data
        series = {key: override_seasons(item, options) for key, item in data.series.items()}
        return replace(data, series=series, notes=_replace_season_note(data.notes, options))
    if isinstance(data, Mapping):
        item_options = replace(options, id=())
        readers = {
            key: partial(_read_single_series, item, item_options) for key, item in data.items()
        }
        return build_panel(readers, tuple(map(str, options.id)) or (WIDE_ID,), options)
    data = convert_stacked_series(data)
    if is_table(data):
        result = _read_source(data, options, is_wide=True)
    else:
        result = as_series(data, **keywords)
    if isinstance(result, Panel):
        return result
    return Panel({result.y.name: result}, WIDE_ID, notes=result.notes)


def convert_stacked_series(data: Any) -> Any:
    """Convert a Series with ids in its MultiIndex to a DataFrame. Return other `data` unchanged."""
    if isinstance(data, pd.Series) and data.index.nlevels > 1:
        return data.to_frame("y" if data.name is None else data.name)
    return data


def _read_single_series(data: Any, options: ReadOptions) -> SeriesRows | TimeSeries:
    if isinstance(data, Panel | Mapping):
        raise build_panel_input_error()
    if isinstance(data, TimeSeries):
        reject_conflicting_options(options, data)
        return override_seasons(data, options)
    _reject_unused_file_options(data, options)
    return read_single_rows(data, options)


def _reject_unused_file_options(data: Any, options: ReadOptions) -> None:
    for name in ("sheet", "encoding"):
        if getattr(options, name) is not None and (is_frame(data) or not is_table(data)):
            raise InputError(
                f"{format_option(name)} applies to files, not to a {type(data).__name__}."
            )


def _assemble_single_series(rows: SeriesRows, options: ReadOptions) -> TimeSeries:
    grid = build_grid(rows.times, rows.has_value, options.freq, options.should_fill_zeros)
    return assemble_series(rows.require_values(), grid, options)


def reject_conflicting_options(options: ReadOptions, data: TimeSeries | None) -> None:
    """Raise InputError for `options` that cannot apply because `data` is already read."""
    current = {} if data is None else {
        "target": (data.y.name,), "time": (data.y.index.name,),
        "known": tuple(data.known), "observed": tuple(data.observed),
        "static": tuple(data.static), "week_label": data.week_label,
    }  # fmt: skip
    for name in KEYWORDS:
        if name != "season_length" and getattr(options, name) not in (None, (), current.get(name)):
            raise InputError(
                f"The data is already read. Give {format_option(name)} to read_series instead."
            )


def override_seasons(data: TimeSeries, options: ReadOptions) -> TimeSeries:
    """Return `data` with the season lengths of `options`, if it sets any."""
    if options.season_length is None:
        return data
    notes = _replace_season_note(data.notes, options)
    reading = {**data.reading, "season_length": options.to_reading()["season_length"]}
    return replace(data, seasons=options.season_length, notes=notes, reading=reading)


def _replace_season_note(notes: tuple[Note, ...], options: ReadOptions) -> tuple[Note, ...]:
    other_notes = (note for note in notes if note.code is not NoteCode.SEASON)
    return (*other_notes, build_season_note(options.season_length or (), "as given"))


def _read_source(source: Any, options: ReadOptions, is_wide: bool) -> TimeSeries | Panel:
    _reject_unused_file_options(source, options)
    table = read_table_series(source, options, is_wide)
    if table.id_names:
        return build_panel(
            table.readers, table.id_names, options, table.notes, is_single_table=True
        )
    return _assemble_single_series(table.read_single_series(), options)
