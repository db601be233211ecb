"""Read the forecasts passed to `Given` and align them with their series."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from selection.base.errors import InputError
from selection.base.formatting import format_list, format_time, quote_value
from selection.data.frequency import get_unit
from selection.data.io.files import read_table
from selection.data.options import ReadOptions
from selection.data.parsing.cells import CellType, classify_column
from selection.data.parsing.columns import find_column
from selection.data.parsing.labels import group_rows_by_id, match_ids
from selection.data.parsing.numbers import parse_numbers
from selection.data.parsing.times import parse_times_like
from selection.data.periods import convert_to_zone, is_end_labeled
from selection.data.series import TimeSeries, slice_time_grid
from selection.data.updates.saved_schema import adapt_schema, build_saved_schema

# One series' forecasts: {training length at the origin: {step index: forecast}}.
type ForecastsByOrigin = dict[int, dict[int, float]]

ORIGIN_NAMES = ("origin", "cutoff", "made", "issued")
TIME_NAMES = ("time", "ds", "date")
FORECAST_NAMES = ("forecast", "plan")


def read_given_forecasts(
    source: object, series: Mapping[Hashable, TimeSeries], id_names: tuple[str, ...]
) -> dict[Hashable, ForecastsByOrigin]:
    """Return the forecasts in `source` by series id, omitting the series that it lacks.

    `id_names` is empty for a single series.
    """
    table, first = read_table(source, ReadOptions()), next(iter(series.values()))
    frame = table.frame
    ids = [_require_column(frame, [name], [], f"the id {quote_value(name)}") for name in id_names]
    origin_column = next(filter(None, (find_column(frame, name) for name in ORIGIN_NAMES)), None)
    others = [name for name in frame if name not in (*ids, origin_column)]
    numeric = [name for name in others if classify_column(frame[name]) == CellType.NUMBER]
    time_names = [first.y.index.name, *TIME_NAMES]
    non_numeric = [name for name in others if name not in numeric]
    time_column = _require_column(frame, time_names, non_numeric, "the time")
    candidates = [name for name in numeric if name != time_column]
    forecast_names = [*FORECAST_NAMES, first.y.name]
    forecast_column = _require_column(frame, forecast_names, candidates, "the forecast")
    # The series resolves ambiguous numbers and dates, as in an update.
    history = np.concatenate([data.y.to_numpy() for data in series.values()])
    saved_schema = replace(build_saved_schema([first]), history={str(forecast_column): history})
    options = ReadOptions(saved_schema=adapt_schema(saved_schema, table))
    values = parse_numbers(frame[forecast_column], table, options).select_rows()
    times = parse_times_like([frame[time_column]], first.y.index, options)
    origins = None
    if origin_column is not None:
        origins = parse_times_like([frame[origin_column]], first.y.index, options)
    series_rows = dict.fromkeys(series, np.arange(len(frame)))
    if ids:
        groups, _ = group_rows_by_id(frame[ids], None, table.is_from_text)
        series_rows = {key: groups[table_id] for table_id, key in match_ids(groups, series).items()}
    return {
        key: _group_by_origin(
            series[key],
            times[indices],
            None if origins is None else origins[indices],
            values[indices],
        )
        for key, indices in series_rows.items()
    }


def _require_column(
    frame: pd.DataFrame, names: list[Hashable], fallback_columns: list[Hashable], description: str
) -> Hashable:
    """Return the first of `names` in `frame`, or else the only item of `fallback_columns`."""
    for name in filter(None, names):
        if (column := find_column(frame, name)) is not None:
            return column
    if len(fallback_columns) != 1:
        raise InputError(
            f"The given forecasts need a column for {description}, called "
            f"{format_list(filter(None, names))}; they have {format_list(frame.columns)}. Rename "
            "one."
        )
    return fallback_columns[0]


def _group_by_origin(
    data: TimeSeries, times: pd.Index, origins: pd.Index | None, values: np.ndarray
) -> ForecastsByOrigin:
    grid = slice_time_grid(data.y.index, 0, len(data.y) + 1)
    steps, _ = _locate_periods(times, grid, data)
    if origins is None:
        training_lengths = np.full(len(steps), steps.min())
    else:  # A period that was incomplete at the origin is not training data.
        origin_indices, is_period_complete = _locate_periods(origins, grid, data)
        first_steps = pd.Series(steps).groupby(origins.to_numpy()).transform("min").to_numpy()
        training_lengths = np.minimum(origin_indices + is_period_complete, first_steps)
    forecasts: ForecastsByOrigin = {}
    rows = zip(training_lengths.tolist(), steps.tolist(), values, times, strict=True)
    for training_length, step, value, time in rows:
        if 0 < training_length <= step < len(data.y) and not np.isnan(value):
            if step in forecasts.setdefault(training_length, {}):
                raise InputError(
                    f"The given forecasts have two rows for {format_time(time)} from one origin. "
                    "Keep one, or tell them apart with a column called origin."
                )
            forecasts[training_length][step] = float(value)
    return forecasts


def _locate_periods(
    times: pd.Index, grid: pd.Index, data: TimeSeries
) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of the period containing each time, and whether it denotes all of it."""
    if not isinstance(grid, pd.DatetimeIndex):
        return grid.searchsorted(times), times.isin(grid)
    times, offset = convert_to_zone(times, grid.tz), data.y.index.freq
    if is_end_labeled(offset, data.week_label):
        return grid.searchsorted(times), times.isin(grid)
    is_month_end = times.is_month_end & (get_unit(offset) == "M")
    return grid.searchsorted(times, side="right") - 1, times.isin(grid) | is_month_end
