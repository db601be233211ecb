"""The steps of `select_order_many`: select each series' order, in parallel batches."""

import itertools
from collections.abc import Generator, Hashable, Sequence
from contextlib import closing

import joblib

from selection.base.errors import InputError
from selection.base.event_stream import EventStream
from selection.base.failures import Failure
from selection.base.formatting import quote_value
from selection.data import Panel, TimeSeries
from selection.evaluation.windows import build_full_window
from selection.evaluation.workers import run_tasks
from selection.models import arima
from selection.models.refits import catch_fit_error
from selection.pipeline.order_selection import compare_orders
from selection.results.panel_orders import OrderRecord, OrderSettings, PanelOrderRun

# One series takes about as long as a dispatch to a cluster, so a task has several. A small panel
# is still split into MIN_TASK_COUNT tasks, to keep every worker busy.
MAX_SERIES_PER_TASK = 16
MIN_TASK_COUNT = 64
# About a quarter of a series' time holds the GIL, so more threads than this gain little. Processes
# take seconds to start, which only a large panel repays.
MAX_USEFUL_THREADS = 4
MIN_SERIES_FOR_PROCESSES = 2_000


def select_panel_orders(
    panel: Panel, settings: OrderSettings, n_jobs: int | None, events: EventStream
) -> PanelOrderRun:
    """Select the order of each series of `panel`. Raise `InputError` if every series fails."""
    keys = list(panel.series)
    results = _generate_outcomes(list(panel.series.values()), settings, n_jobs)
    outcome_by_index = dict(events.track_tasks("Selecting orders", keys, results))
    outcomes: dict[Hashable, OrderRecord | Failure] = {
        key: outcome_by_index[index] for index, key in enumerate(keys)
    }
    if all(isinstance(outcome, Failure) for outcome in outcomes.values()):
        raise InputError(
            f"No series has an order. Series {quote_value(keys[0])}: {outcomes[keys[0]]}"
        )
    return PanelOrderRun(panel, settings, outcomes | dict(panel.failures))


def _generate_outcomes(
    series: Sequence[TimeSeries], settings: OrderSettings, n_jobs: int | None
) -> Generator[tuple[int, OrderRecord | Failure]]:
    """Yield the index and the outcome of each of `series`, as its batch finishes."""
    batch_size = min(max(len(series) // MIN_TASK_COUNT, 1), MAX_SERIES_PER_TASK)
    tasks = [(batch, settings) for batch in itertools.batched(series, batch_size, strict=False)]
    use_processes = (
        len(series) >= MIN_SERIES_FOR_PROCESSES
        and joblib.effective_n_jobs(n_jobs) > MAX_USEFUL_THREADS
    )
    if use_processes:  # Fill numba's cache, so that the workers do not each compile the kernels.
        _select_batch_orders(*tasks[0])
    with closing(run_tasks(_select_batch_orders, tasks, n_jobs, use_processes)) as results:
        for task_index, outcomes in results:
            yield from enumerate(outcomes, task_index * batch_size)


def _select_batch_orders(
    batch: Sequence[TimeSeries], settings: OrderSettings
) -> list[OrderRecord | Failure]:
    return [catch_fit_error(_select_series_order, series, settings) for series in batch]


def _select_series_order(series: TimeSeries, settings: OrderSettings) -> OrderRecord | Failure:
    """Return the best order of `series`, without building its leaderboard."""
    try:
        window = build_full_window(series)
        groups, notes = compare_orders(series, window, settings, 1, EventStream())
    except InputError as error:
        return Failure.from_error(error)
    record = arima.build_order_record(arima.select_best_order(groups[0]))
    return record | {"notes": " ".join(notes)}
