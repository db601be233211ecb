"""Forecast from the windows between two refits, by filtering them at the existing estimates.

Windows of the same length and gaps pass through the filter together, one in each SIMD lane. A
lane's arithmetic is independent of the others, so a forecast is the same as from its window alone.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from selection.base.arrays import BoolArray, FloatArray
from selection.base.failures import Failure
from selection.features.seasonality import get_max_history
from selection.features.window import Window
from selection.models.arima.differenced import DifferencedSeries, difference_window
from selection.models.arima.grid_fit import GridFitResult
from selection.models.arima.sample import get_training_sample
from selection.models.refits import catch_fit_error
from selection.numerics.simd import LANE_COUNT


def generate_means(
    grid_fit: GridFitResult, is_required: BoolArray, windows: Sequence[Window]
) -> Iterator[FloatArray | Failure]:
    """Yield the forecasts (rows, horizon) from each of `windows`, on the transformed scale.

    Rows where `is_required` (rows,) is False are NaN.
    """
    outcomes = (catch_fit_error(_difference_later_window, grid_fit, window) for window in windows)
    for key, group in itertools.groupby(outcomes, _get_batch_key):
        for batch in itertools.batched(group, LANE_COUNT, strict=False):
            if isinstance(key, Failure):
                yield from [key] * len(batch)
            else:
                series = [item for item in batch if isinstance(item, DifferencedSeries)]
                yield from _forecast_batch(grid_fit, is_required, series)


def _difference_later_window(grid_fit: GridFitResult, window: Window) -> DifferencedSeries:
    config, structure = grid_fit.config, grid_fit.structure
    if config.effort == "low":  # Filtering needs far less history than estimation.
        window = window.get_recent(get_max_history([structure.m]))
    return difference_window(structure, get_training_sample(config, window).window)


def _get_batch_key(series: DifferencedSeries | Failure) -> tuple[bytes, bytes, int] | Failure:
    """Return a key that is equal for series whose filters differ only in their data."""
    if isinstance(series, Failure):
        return series
    return series.is_missing.tobytes(), series.impulses.tobytes(), series.horizon


def _forecast_batch(
    grid_fit: GridFitResult, is_required: BoolArray, batch: Sequence[DifferencedSeries]
) -> list[FloatArray]:
    """Return the forecasts (rows, horizon) of each series of `batch`, which share a batch key."""
    first, is_required = batch[0], is_required.reshape(len(grid_fit.estimates), -1)
    errors = np.full((*is_required.shape, len(batch), first.horizon), np.nan)
    for with_constant, estimates in enumerate(grid_fit.estimates):
        if not len(rows := np.flatnonzero(is_required[with_constant])):
            continue
        targets = np.empty((len(rows), len(batch), len(first.target)))
        for index, series in enumerate(batch):
            targets[:, index] = estimates.subtract_regression(series, bool(with_constant), rows)
        repeated_rows = np.repeat(rows, len(batch))
        sweep = first.run_filter(
            estimates.lattice,
            repeated_rows,
            estimates.parameters[repeated_rows],
            targets.reshape(len(repeated_rows), -1),
            keep_history=False,
        )
        errors[with_constant, rows] = sweep.errors.reshape(len(rows), len(batch), first.horizon)
    errors = np.concatenate(errors)
    return [series.compute_forecasts(errors[:, index]) for index, series in enumerate(batch)]
