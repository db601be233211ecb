"""The TimeSeries and Panel containers, and operations on their time grids."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from selection.base.arrays import FloatArray
from selection.base.failures import Failure
from selection.base.formatting import format_time
from selection.base.notes import Note
from selection.data.holidays import Holidays
from selection.data.periods import build_regular_index

type Bounds = tuple[float | None, float | None]
type TimeSpan = tuple[Any, Any]  # Half-open interval [start, stop), in local time.
MAX_GAP_STEPS = 100_000  # `count_steps_until` stops counting beyond this.
WIDE_ID = "series"  # The id name of a panel that has no id column.


@dataclass(frozen=True, eq=False)
class TimeSeries:
    """One target on a regular time grid, from its first observation to its last.

    Create it with `read_series`. Regressor columns are float64 or text, with NaN for blanks.

    Attributes
    ----------
    y : pandas.Series
        The named float64 target, with NaN for gaps, on a DatetimeIndex with a `freq` or a
        RangeIndex.
    seasons : tuple of int
        Season lengths above 1, in steps and ascending, such as ``(24, 168)``.
    known : pandas.DataFrame
        Regressors whose future is known, on the index of `y` followed by any future rows.
    observed : pandas.DataFrame
        Regressors that are available only up to the present, on the index of `y`.
    notes : tuple of str
        What was inferred, skipped or changed during reading.
    holidays : Holidays
        The calendars that the `holidays` option of `search` sets. Empty by default.
    reading : mapping
        The formats and options that the data was read with, as JSON values. Updates reuse them.
    bounds : tuple of (float or None)
        Lower and upper bounds on the forecasts. ``(None, None)`` by default.
    excluded : tuple of (start, stop)
        Half-open intervals, in local time, that models treat as missing.
    static : mapping of str to float or str
        The values of the `static` columns, without blank ones. Empty by default.
    week_label : {"start", "end"}
        Whether a date is the first or the last day of a step of several days, such as a week.
    preprocess : bool
        Whether models may adjust the values, as the `preprocess` option of `search` sets it.

    Examples
    --------
    >>> import pandas as pd
    >>> from selection import read_series
    >>> months = pd.date_range("2024-01", periods=3, freq="MS")
    >>> read_series(pd.DataFrame({"month": months, "units": [5, 7, 6]}))
    TimeSeries('units', 3 steps, 2024-01-01 to 2024-03-01, freq=MS, seasons=(12,))
    """

    y: pd.Series
    seasons: tuple[int, ...]
    known: pd.DataFrame
    observed: pd.DataFrame
    notes: tuple[Note, ...] = ()
    holidays: Holidays = field(default_factory=Holidays)
    reading: Mapping[str, Any] = field(default_factory=dict)
    bounds: Bounds = (None, None)
    excluded: tuple[TimeSpan, ...] = ()
    static: Mapping[str, float | str] = field(default_factory=dict)
    week_label: str = "end"
    preprocess: bool = True

    def __repr__(self) -> str:
        index = self.y.index
        frequency = f", freq={index.freqstr}" if isinstance(index, pd.DatetimeIndex) else ""
        span = f"{format_time(index[0])} to {format_time(index[-1])}"
        size = f"{len(index)} steps, {span}{frequency}"
        return f"TimeSeries({self.name!r}, {size}, seasons={self.seasons})"

    @property
    def name(self) -> str:
        """The name of the target, as a string."""
        return str(self.y.name)

    @property
    def season_length(self) -> int:
        """The shortest season length in steps, or 1 if there is none."""
        return self.seasons[0] if self.seasons else 1

    @property
    def masked_values(self) -> FloatArray:
        """A copy of the values of `y`, with NaN where `excluded` or where `known` has a blank."""
        values, index = np.array(self.y, dtype=float), self.y.index
        if len(self.known.columns):
            values[pd.isna(self.known.to_numpy()[: len(values)]).any(axis=1)] = np.nan
        if self.excluded:
            times = index.tz_localize(None) if isinstance(index, pd.DatetimeIndex) else index
            for start, stop in self.excluded:
                values[(start <= times) & (times < stop)] = np.nan
        return values

    def build_future_index(self, horizon: int) -> pd.Index:
        """Return the index of the steps after the last observation.

        Parameters
        ----------
        horizon : int
            Number of steps.

        Returns
        -------
        pandas.Index
            The next `horizon` times on the grid of `y`.
        """
        return _build_future_times(self.y.index, horizon)


@dataclass(frozen=True, eq=False)
class Panel:
    """A collection of series, by id. Create it with `read_series`.

    Attributes
    ----------
    series : mapping of id to TimeSeries
        The usable series.
    id_name : str or tuple of str
        The name of the id column, or "series" if there is none. With several, each id is a tuple.
    failures : mapping of id to str
        The reason why each unusable series was left out.
    notes : tuple of str
        What was inferred, skipped or changed during reading, summarized over the series.

    Examples
    --------
    >>> import pandas as pd
    >>> from selection import read_series
    >>> frame = pd.DataFrame({"shop": list("aabb"), "year": [2023, 2024] * 2, "units": 5})
    >>> read_series(frame, id="shop")
    Panel(2 series by 'shop')
    """

    series: Mapping[Hashable, TimeSeries]
    id_name: str | tuple[str, ...]
    failures: Mapping[Hashable, Failure] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()

    def __repr__(self) -> str:
        failed = f", {len(self.failures)} unusable" if self.failures else ""
        return f"Panel({len(self.series)} series by {self.id_name!r}{failed})"

    @property
    def id_names(self) -> tuple[str, ...]:
        """The names of the id columns, always as a tuple."""
        return (self.id_name,) if isinstance(self.id_name, str) else tuple(self.id_name)


def slice_time_grid(grid: pd.Index, start: int, stop: int) -> pd.Index:
    """Return `grid[start:stop]`, extending `grid` past its end if necessary."""
    if stop <= len(grid):
        return grid[start:stop]
    future = _build_future_times(grid, stop - len(grid))
    if isinstance(grid, pd.DatetimeIndex) and grid.unit != future.unit:
        grid = grid.as_unit(future.unit)  # The extension is beyond the nanosecond range.
    return grid[start:].append(future) if start < len(grid) else future[start - len(grid) :]


def count_steps_until(data: TimeSeries, end: Any) -> int:
    """Return the number of steps of `data`'s grid after its last value, up to the time `end`."""
    step_count = 16
    while data.y.index[-1] < end:
        if (times := data.build_future_index(step_count))[-1] >= end or step_count > MAX_GAP_STEPS:
            return int(times.searchsorted(end, side="right"))
        step_count *= 4
    return 0


def _build_future_times(index: pd.Index, step_count: int) -> pd.Index:
    if isinstance(index, pd.RangeIndex):
        first = index[-1] + index.step
        return pd.RangeIndex(first, first + step_count * index.step, index.step, name=index.name)
    return build_regular_index(index[-1], step_count + 1, index.freq, index.name)[1:]
