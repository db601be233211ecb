"""Build training windows: the part of a series and its regressors that is known at an origin."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from selection.base.arrays import FloatArray
from selection.base.errors import InputError
from selection.data import TimeSeries, read_future
from selection.data.retail import infer_period_lengths
from selection.evaluation.rolling_origin import Fold
from selection.features.window import Window

MAX_REGRESSOR_COLUMNS = 200
WEEKDAY_COLUMN = "(weekday)"


@dataclass(frozen=True, eq=False)
class EncodedRegressors:
    """Numeric regressors. A text column is one-hot encoded, without its first level to appear."""

    values: FloatArray  # (rows, columns)
    names: tuple[str, ...]
    # (columns,): the row where each level first occurs, or 0 for a numeric column.
    first_rows: FloatArray


def _encode_regressors(frame: pd.DataFrame) -> EncodedRegressors:
    """Encode the columns of `frame`. Raises `InputError` beyond MAX_REGRESSOR_COLUMNS columns."""
    columns, names, first_rows = [], [], []
    for name in frame.columns:
        column = frame[name]
        if column.dtype == float:
            columns.append(column.to_numpy())
            names.append(str(name))
            first_rows.append(0)
            continue
        codes, levels = pd.factorize(column)
        if len(names) + len(levels) > MAX_REGRESSOR_COLUMNS:
            raise InputError(
                f"Regressors may encode to at most {MAX_REGRESSOR_COLUMNS} columns, and the text "
                f"column {name!r} has {len(levels):,} different values. Group its values, or omit "
                "the column."
            )
        for code, level in list(enumerate(levels))[1:]:
            columns.append(np.where(codes < 0, np.nan, codes == code))
            names.append(f"{name}={level}")
            first_rows.append(int(np.argmax(codes == code)))
    values = np.column_stack(columns) if columns else np.empty((len(frame), 0))
    return EncodedRegressors(values, tuple(names), np.array(first_rows, dtype=float))


def _has_skipped_days(data: TimeSeries) -> bool:
    """Return whether the index omits holidays, so that the week has no fixed number of steps."""
    offset = getattr(data.y.index, "freq", None)
    return isinstance(offset, pd.offsets.CustomBusinessDay) and bool(offset.holidays)


def _add_weekdays(known: pd.DataFrame, data: TimeSeries) -> pd.DataFrame:
    """Add the weekday to `known`, rows of the regressors of `data`, if no season can model it."""
    if not _has_skipped_days(data):
        return known
    return known.assign(**{WEEKDAY_COLUMN: known.index.day_name()})


def build_full_window(data: TimeSeries) -> Window:
    """Return the window of all of `data`, with horizon 0."""
    row_count = len(data.y)
    known = _encode_regressors(_add_weekdays(data.known.iloc[:row_count], data))
    observed = _encode_regressors(data.observed)
    # A known regressor is missing only where the target is, so the fill value has no effect.
    values = known.values
    if np.isnan(values).any():
        values = pd.DataFrame(values).ffill().bfill().fillna(0).to_numpy()
    y = data.masked_values
    return Window(
        y,
        values,
        observed.values,
        known.names,
        observed.names,
        data.seasons,
        0,
        grid=data.y.index,
        holidays=data.holidays,
        bounds=data.bounds,
        static=data.static,
        week_label=data.week_label,
        preprocess=data.preprocess,
        period_lengths=infer_period_lengths(data.reading.get("retail_calendar")),
    )


def build_target_window(data: TimeSeries, horizon: int) -> Window:
    """Return the window of all of `data` with `horizon` future steps, for its forecast bounds.

    The future of the known regressors is filled with zeros, as the bounds use only their past.
    """
    window = build_full_window(data)
    return window.extend_horizon(np.zeros((horizon, window.known.shape[1])))


def build_fold_windows(
    data: TimeSeries, full_window: Window, folds: Sequence[Fold]
) -> list[Window]:
    """Return the window of each of `folds`, sliced from `full_window`. The first must refit."""
    first_rows, windows = _encode_regressors(data.observed).first_rows, []
    for fold in folds:
        # A column for a level that first occurs after the origin would leak future data.
        if fold.refit:
            columns = np.flatnonzero(first_rows < fold.origin)
            observed = (
                full_window.observed
                if len(columns) == len(first_rows)
                else full_window.observed[:, columns]
            )
        windows.append(
            Window(
                y=full_window.y[fold.start : fold.origin],
                known=full_window.known[fold.start : fold.test_stop],
                observed=observed[fold.start : fold.origin],
                known_names=full_window.known_names,
                observed_names=tuple(full_window.observed_names[i] for i in columns),
                seasons=data.seasons,
                horizon=fold.test_stop - fold.origin,
                start=fold.start,
                refit=fold.refit,
                grid=full_window.grid,
                holidays=full_window.holidays,
                bounds=full_window.bounds,
                static=full_window.static,
                week_label=full_window.week_label,
                preprocess=full_window.preprocess,
                period_lengths=full_window.period_lengths,
            )
        )
    return windows


def get_frequency_key(data: TimeSeries) -> str:
    """Return a key that is equal for series whose times are comparable and can share a model."""
    index = data.y.index
    if isinstance(index, pd.DatetimeIndex):
        return index.freqstr if index.tz is None else f"{index.freqstr} zoned"
    return f"{index.step} steps"


def encode_future_regressors(data: TimeSeries, horizon: int, future: object = None) -> FloatArray:
    """Return the future known regressors (horizon, columns), from `future` or else from `data`."""
    if future is None and data.known.columns.empty and not _has_skipped_days(data):
        return np.empty((horizon, 0))
    return encode_future(data, read_future(future, data, horizon), strict=True)


def encode_future(data: TimeSeries, future: pd.DataFrame, strict: bool) -> FloatArray:
    """Encode `future` in the columns of `build_full_window(data).known`.

    A text level that is absent from `data` raises `InputError` if `strict`, and otherwise has no
    effect.
    """
    past = data.known.iloc[: len(data.y)]
    for name in past.select_dtypes(exclude=float) if strict else ():
        if new_levels := sorted(set(future[name]) - set(past[name]), key=str):
            levels = ", ".join(map(repr, past[name].dropna().unique()[:12]))
            raise InputError(
                f"The future of {name!r} has {new_levels[0]!r}, which the data never had, so its "
                f"effect is unknown. Use one of {levels}."
            )
    rows = [_add_weekdays(past, data), _add_weekdays(future, data)]
    encoded = _encode_regressors(pd.concat(rows, ignore_index=True))
    return encoded.values[len(past) :, encoded.first_rows < len(past)]
