"""The refit schedule of a global model, for all the series of one frequency.

The model trains on every series up to a cutoff, and forecasts only from origins at or after it. So
no series' later values reach another's backtest, however their spans differ.
"""

import bisect
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from selection.data import TimeSeries
from selection.evaluation.plans import BacktestPlan
from selection.evaluation.refit_tasks import FoldBlock, RefitTask
from selection.evaluation.rolling_origin import Fold
from selection.evaluation.windows import build_fold_windows
from selection.features.window import Window

DEFAULT_REFITS = 4  # the maximum number of times that a default backtest trains a global model

type Time = Any  # a timestamp or a step number


def schedule_global_refits(
    plans: Sequence[BacktestPlan], windows: Sequence[list[Window]], max_refits: int | None
) -> list[RefitTask]:
    """Return one task for each cutoff: the data up to it, and the folds until the next cutoff.

    `windows` holds `plan.build_windows()` for each of `plans`.
    """
    origins = [list(plan.data.y.index[[fold.origin - 1 for fold in plan.folds]]) for plan in plans]
    refit_times = [
        [time for time, fold in zip(times, plan.folds, strict=True) if fold.refit]
        for times, plan in zip(origins, plans, strict=True)
    ]
    cutoffs = select_refit_times(
        (time for times in refit_times for time in times), max_refits or max(map(len, refit_times))
    )
    tasks = []
    for cutoff, next_cutoff in zip(cutoffs, [*cutoffs[1:], None], strict=True):
        blocks, training_windows = [], []
        for plan, series_windows, times in zip(plans, windows, origins, strict=True):
            start = bisect.bisect_left(times, cutoff)
            stop = len(times) if next_cutoff is None else bisect.bisect_left(times, next_cutoff)
            test_length = plan.actuals.values.shape[1]
            blocks.append(FoldBlock(series_windows[start:stop], start + 1, test_length))
            length = _get_sliding_length(plan)
            if window := build_window_until(plan.data, series_windows[-1], cutoff, length):
                training_windows.append(window)
        tasks.append(RefitTask(blocks, training_windows))
    return tasks


def build_window_until(
    data: TimeSeries, full_window: Window, time: Time, length: int | None = None
) -> Window | None:
    """Return the window of the last `length` steps (default: all) up to and including `time`.

    Return None if those steps hold no observation.
    """
    stop = int(data.y.index.searchsorted(time, side="right"))
    start = max(stop - length, 0) if length else 0
    if np.isnan(full_window.y[start:stop]).all():
        return None
    return build_fold_windows(data, full_window, [Fold(start, stop, stop, stop)])[0]


def select_refit_times(origins: Iterable[Time], max_count: int) -> list[Time]:
    """Return at most `max_count` evenly spaced quantiles of `origins`, from the earliest on."""
    sorted_origins = sorted(origins)
    if len(unique_origins := list(dict.fromkeys(sorted_origins))) <= max_count:
        return unique_origins
    return list(
        dict.fromkeys(
            sorted_origins[len(sorted_origins) * i // max_count] for i in range(max_count)
        )
    )


def _get_sliding_length(plan: BacktestPlan) -> int | None:
    """Return the length of the sliding training window of `plan`, or None if it expands."""
    last_fold = plan.folds[-1]
    return last_fold.origin - last_fold.start if last_fold.start else None
