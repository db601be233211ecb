"""Read files, frames and arrays into series on a regular time grid."""

from selection.data.future import read_future, split_future
from selection.data.reading import as_panel, as_series, read_series
from selection.data.series import Panel, TimeSeries

__all__ = [
    "Panel",
    "TimeSeries",
    "as_panel",
    "as_series",
    "read_future",
    "read_series",
    "split_future",
]
