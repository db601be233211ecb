"""Backtests of the local models, for one series or for each series of a panel."""

import contextlib
import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from search_spaces import Arima, Theta
from selection.base.arrays import FloatArray
from selection.base.deadline import DeadlineExceededError
from selection.base.errors import InputError
from selection.base.failures import Failure
from selection.base.naming import normalize_repr
from selection.data import as_series
from selection.evaluation.checkpoint import get_window_cache_key
from selection.evaluation.execution import ExecutionConfig
from selection.evaluation.plans import BacktestPlan
from selection.evaluation.rolling_origin import Fold
from selection.evaluation.row_names import align_auto_suffixes
from selection.evaluation.spaces import backtest_local_spaces
from selection.evaluation.trials import BacktestResult, Trial
from selection.evaluation.workers import should_use_processes
from selection.features.window import Window
from selection.models.protocol import Candidate
from selection.pipeline.fit_snapshots import compute_max_snapshot_bytes
from selection.pipeline.fitting import Fitter
from selection.ranking.leaderboard import assign_unique_names, rank_trials, select_shared_rows
from selection.results.settings import SearchSettings


def backtest_series(
    plan: BacktestPlan,
    full_window: Window,
    settings: SearchSettings,
    execution: ExecutionConfig,
    is_panel: bool = False,
) -> tuple[BacktestResult, bool]:
    """Return a group of trials per space, baselines first, and whether all met the deadline."""
    groups, is_finished = backtest_local_spaces(
        plan, full_window, settings.spaces, settings.seed, execution, automatic_only=is_panel
    )
    return BacktestResult(assign_unique_names(groups)), is_finished


def backtest_panel(
    plans: Mapping[Hashable, BacktestPlan],
    futures: Mapping[Hashable, FloatArray],
    settings: SearchSettings,
    execution: ExecutionConfig,
    overlapped_step: Callable[[], object] | None = None,
) -> dict[Hashable, BacktestResult]:
    """Backtest each of `plans` as one task. Series that miss the deadline are omitted.

    `futures` holds the future known regressors, (horizon, columns), of the series that have them.
    `overlapped_step` may be called while worker processes search the series. It is not called if
    it would delay the series past a deadline, or their results on the way to a checkpoint.
    """
    keys, results = list(plans), {}
    settings = replace(settings, weights=None)  # No task needs the weights of all series.
    max_snapshot_bytes = compute_max_snapshot_bytes(len(plans))
    tasks = [(plan, settings, futures.get(key), max_snapshot_bytes) for key, plan in plans.items()]
    use_processes = should_use_processes(len(tasks), settings.needs_processes)
    if use_processes and execution.n_jobs != 1:
        _compile_kernels(settings)
    outcomes = execution.run_tasks(
        _backtest_panel_series, tasks, _get_checkpoint_key, use_processes
    )
    with contextlib.closing(outcomes), contextlib.suppress(DeadlineExceededError):
        first_outcomes = []
        if overlapped_step and use_processes and not (execution.deadline or execution.checkpoint):
            first_outcomes = list(itertools.islice(outcomes, 1))  # This dispatches the tasks.
            # Invalid settings fail every series, and their error should not wait for the step.
            if not any(result.failure for _, result in first_outcomes):
                overlapped_step()
        remaining = (outcome for outcome in itertools.chain(first_outcomes, outcomes))
        for task_index, result in execution.events.track_tasks("Searching series", keys, remaining):
            results[keys[task_index]] = result
    return _align_shared_names({key: results[key] for key in keys if key in results})


def _align_shared_names(
    results: Mapping[Hashable, BacktestResult],
) -> dict[Hashable, BacktestResult]:
    """Return `results` with one name for each candidate of the panel's leaderboard."""
    renamed = align_auto_suffixes(
        select_shared_rows(list(itertools.chain(*result.groups))) for result in results.values()
    )
    return {
        key: replace(
            result, groups=[[renamed.get(row, row) for row in group] for group in result.groups]
        )
        for key, result in results.items()
    }


def _backtest_panel_series(
    plan: BacktestPlan, settings: SearchSettings, future: FloatArray | None, max_snapshot_bytes: int
) -> BacktestResult:
    """Backtest one series. With `future`, also predict with the likely ensemble members.

    Predicting in the same worker avoids a second dispatch. An `InputError` fails only this series.
    Any other exception is a bug, and stops the search.
    """
    fitter = Fitter({0: plan.data})
    try:
        result, is_finished = backtest_series(
            plan, fitter.get_window(0), settings, ExecutionConfig(), True
        )
    except InputError as error:
        return BacktestResult([], failure=Failure.from_error(error))
    if not is_finished:
        raise DeadlineExceededError
    result = _prune_trials(result, plan)
    if future is None:
        return result
    predictions = fitter.predict(0, list_likely_members(result.groups[1:]), future)
    snapshot = fitter.dump_snapshot(0, max_snapshot_bytes)
    return replace(
        result, predictions=predictions, weights=fitter.get_weights(0), snapshot=snapshot
    )


def list_likely_members(groups: Sequence[Sequence[Trial]]) -> list[Candidate]:
    """Return the candidates of `groups` that join the combination whatever their rank."""
    return [
        row.candidate
        for group in groups
        for row in group
        if row.is_fittable and (row.metadata.is_automatic or len(group) == 1)
    ]


def _prune_trials(result: BacktestResult, plan: BacktestPlan) -> BacktestResult:
    """Return `result` without the individual orders of a grid, except the finalists.

    Full leaderboards of thousands of series would not fit in memory.
    """
    rows = list(dict.fromkeys(row for group in result.groups for row in group))
    leaderboard = rank_trials(rows, plan.metric, plan.folds, plan.actuals, plan.data.y.index)
    kept_names = {
        *leaderboard.get_finalists(),
        *(row.metadata.name for row in select_shared_rows(rows)),
    }
    for group in result.groups:
        # Without an automatic row, any row may receive its space's ensemble weight.
        if not any(row.metadata.is_automatic for row in group):
            kept_names |= {row.metadata.name for row in group}
    kept_rows = {
        row: replace(row, forecasts=row.forecasts.copy())
        for row in rows
        if row.metadata.name in kept_names
    }
    groups = [
        [kept_rows[row] for row in dict.fromkeys(group) if row in kept_rows]
        for group in result.groups
    ]
    dropped_count = sum(
        row.metadata.name not in kept_names for row in leaderboard.rows[: leaderboard.ranked_count]
    )
    return BacktestResult(groups, dropped_count)


def _get_checkpoint_key(plan: BacktestPlan, settings: SearchSettings, *_: object) -> object:
    """Return the inputs that identify a task's result in a checkpoint."""
    settings_repr = normalize_repr(repr((settings.spaces, settings.metric, settings.seed)))
    return (
        get_window_cache_key(plan.build_windows()[-1]),
        plan.folds,
        settings_repr,
        settings.lead_weights,
    )


def _compile_kernels(settings: SearchSettings) -> None:
    """Fill numba's cache in this process, so that the workers do not each compile the kernels."""
    plan = BacktestPlan.from_folds(as_series(np.arange(12.0) % 5), [Fold(0, 11, 11, 12)], "mae")
    _backtest_panel_series(plan, replace(settings, spaces=(Arima(0, 0, 0), Theta())), None, 0)
