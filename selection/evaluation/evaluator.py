"""Backtest local and global models on the same folds, and store their trials."""

import itertools
import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from selection.base.arrays import FloatArray
from selection.base.naming import normalize_repr
from selection.evaluation.checkpoint import get_window_cache_key
from selection.evaluation.execution import ExecutionConfig
from selection.evaluation.global_models import schedule_global_refits
from selection.evaluation.plans import BacktestPlan
from selection.evaluation.refit_tasks import RefitTask, schedule_local_refits
from selection.evaluation.row_names import add_auto_suffix
from selection.evaluation.trials import BacktestResult, Trial, build_trials, concatenate_trials
from selection.features.window import Window
from selection.models.protocol import Candidate, GlobalModel, LocalModel
from selection.models.refits import backtest_local, forecast_global
from selection.models.registry import get_candidate_model

CHUNK_SIZE = 4  # candidates in one task of a global model, and about as many of a slow local one
MIN_SLOW_TASKS = 6  # a batch of a slow local model is split into about this many tasks or more
MAX_UNSPLIT_STEPS = 2_400  # Windows with this many steps in all are one task of a pretrained model.


@dataclass(eq=False)
class Evaluator:
    """Backtests candidates on series of one frequency. A local model takes exactly one series."""

    plans: Sequence[BacktestPlan]
    windows: Sequence[list[Window]]  # `plan.build_windows()` for each plan
    execution: ExecutionConfig = field(default_factory=ExecutionConfig)
    max_global_refits: int | None = None  # None: as many as the series with the most refits
    trials: dict[Candidate, list[Trial]] = field(default_factory=dict)  # one for each series
    _loss_scales: FloatArray | None = None  # (series, 1), from the first scored batch

    def score_candidates(self, batch: Sequence[Candidate]) -> list[float]:
        """Backtest `batch`, and return each candidate's loss, NaN for a failure.

        A global model's loss is a mean over series, each scaled so that they count equally.
        """
        if not batch:
            return []
        self.backtest_candidates(batch)
        trials_by_series = zip(*(self.trials[candidate] for candidate in batch), strict=True)
        losses = list(map(_compute_losses, trials_by_series, self.plans, strict=True))
        if isinstance(get_candidate_model(batch[0]), LocalModel):
            return losses[0].tolist()
        finite = np.ma.masked_invalid(losses)
        if self._loss_scales is None and finite.count():
            self._loss_scales = np.abs(finite).mean(axis=1, keepdims=True)
        scaled = finite if self._loss_scales is None else finite / self._loss_scales
        return list(scaled.mean(axis=0).filled(np.nan))

    def backtest_candidates(self, batch: Sequence[Candidate]) -> None:
        """Backtest the candidates of `batch` that are not in `trials`, and add them to it.

        Raises `DeadlineExceededError` at the deadline. Finished candidates stay in `trials`.
        """
        for candidate in batch:
            if all(candidate in plan.finished_trials for plan in self.plans):
                self.trials[candidate] = [plan.finished_trials[candidate] for plan in self.plans]
        chunks = _split_into_chunks(
            candidate for candidate in batch if candidate not in self.trials
        )
        if not chunks:
            return
        schedules = [self._get_schedule(chunk[0]) for chunk in chunks]
        indices = [(i, j) for i, schedule in enumerate(schedules) for j in range(len(schedule))]
        tasks = [(chunks[i], schedules[i][j]) for i, j in indices]
        results: list[dict[int, BacktestResult]] = [{} for _ in chunks]
        families = [candidates[0].family for candidates, _ in tasks]
        stage = f"Backtesting {', '.join(dict.fromkeys(families))}"
        finished_tasks = self.execution.run_tasks(
            _run_backtest_task, tasks, _get_cache_key, use_processes=False
        )
        for index, result in self.execution.events.track_tasks(stage, families, finished_tasks):
            chunk, refit_index = indices[index]
            results[chunk][refit_index] = result
            if len(results[chunk]) == (task_count := len(schedules[chunk])):
                self._add_trials(chunks[chunk], [results[chunk].pop(j) for j in range(task_count)])

    def _get_schedule(self, candidate: Candidate) -> list[RefitTask]:
        """Return the tasks that together cover all folds of `candidate`."""
        model = get_candidate_model(candidate)
        if isinstance(model, GlobalModel):
            step_count = sum(len(window.y) for windows in self.windows for window in windows)
            if not model.is_trainable and step_count <= MAX_UNSPLIT_STEPS:
                return schedule_global_refits(self.plans, self.windows, max_refits=1)
            return self._global_schedule
        (plan,), (windows,) = self.plans, self.windows
        # On a cluster each worker compiles a slow model, so one task takes all of its folds.
        should_split = not (model.is_slow or self.execution.is_default)
        return schedule_local_refits(windows, plan.actuals.values.shape[1], should_split)

    @cached_property
    def _global_schedule(self) -> list[RefitTask]:
        return schedule_global_refits(self.plans, self.windows, self.max_global_refits)

    def _add_trials(self, candidates: list[Candidate], results: list[BacktestResult]) -> None:
        """Join the `results` of consecutive tasks into one trial for each candidate and series."""
        model = get_candidate_model(candidates[0])
        for row, candidate in enumerate(candidates):
            trials = [
                concatenate_trials([result.groups[series][row] for result in results])
                for series in range(len(self.plans))
            ]
            if isinstance(model, GlobalModel):  # Its tasks have no window of all the data.
                trials = [
                    replace(trial, metadata=model.describe(candidate, windows[-1]))
                    for trial, windows in zip(trials, self.windows, strict=True)
                ]
            self.trials[candidate] = list(map(add_auto_suffix, trials))


def _compute_losses(trials: Sequence[Trial], plan: BacktestPlan) -> FloatArray:
    """Return the loss of each of `trials` in the metric of `plan`, NaN for a failure."""
    losses = plan.actuals.compute_loss(plan.metric, np.array([trial.forecasts for trial in trials]))
    return np.where([bool(trial.failure) for trial in trials], np.nan, losses)


def _split_into_chunks(candidates: Iterable[Candidate]) -> list[list[Candidate]]:
    """Return the candidates that share a task. The split does not depend on the worker count."""
    groups: dict[Hashable, list[Candidate]] = {}
    for candidate in dict.fromkeys(candidates):
        groups.setdefault(candidate.group, []).append(candidate)
    candidate_count = sum(map(len, groups.values()))
    slow_size = min(math.ceil(candidate_count / MIN_SLOW_TASKS), CHUNK_SIZE)
    chunks: list[list[Candidate]] = []
    slow_groups = []
    for group in groups.values():
        model = get_candidate_model(group[0])
        if isinstance(model, GlobalModel):
            chunks += map(list, itertools.batched(group, CHUNK_SIZE, strict=False))
        elif model.is_slow:
            slow_groups.append(group)
        else:
            chunks.append(group)
    # The largest go first, so that the workers finish together. A group is divided evenly, since a
    # small remainder would mostly wait for the compile that it shares with the preceding chunk.
    for group in sorted(slow_groups, key=len, reverse=True):
        size = math.ceil(len(group) / max(round(len(group) / slow_size), 1))
        chunks += map(list, itertools.batched(group, size, strict=False))
    return chunks


def _run_backtest_task(candidates: list[Candidate], task: RefitTask) -> BacktestResult:
    """Run one task. The result has one group of trials for each series."""
    model = get_candidate_model(candidates[0])
    windows = [window for block in task.blocks for window in block.windows]
    if isinstance(model, GlobalModel):
        forecasts = iter(forecast_global(model, candidates, task.training_windows, windows))
    else:
        forecasts = iter(backtest_local(model, candidates, windows))
    return BacktestResult(
        [
            build_trials(
                candidates, block, [next(forecasts) for _ in block], first_fold, test_length
            )
            for block, first_fold, test_length in task.blocks
        ]
    )


def _get_cache_key(candidates: list[Candidate], task: RefitTask) -> object:
    """Return all that the result of `_run_backtest_task` depends on."""
    blocks = [
        (list(map(get_window_cache_key, windows)), *block_fields)
        for windows, *block_fields in task.blocks
    ]
    return (
        normalize_repr(repr(candidates)),
        list(map(get_window_cache_key, task.training_windows)),
        blocks,
    )
