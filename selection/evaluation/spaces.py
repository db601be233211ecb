"""Backtest the requested spaces, cheapest first, until they finish or the deadline passes."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from selection.base.deadline import DeadlineExceededError
from selection.base.errors import InputError
from selection.base.notes import Note, NoteCode, Severity
from selection.base.ordering import sort_ids
from selection.evaluation.evaluator import Evaluator
from selection.evaluation.execution import ExecutionConfig
from selection.evaluation.plans import BacktestPlan, build_search_context
from selection.evaluation.trials import Trial
from selection.evaluation.windows import get_frequency_key
from selection.features.window import Window
from selection.models.family import Family, SearchContext, Tuner
from selection.models.protocol import Candidate, GlobalModel, LocalModel
from selection.models.registry import (
    BASELINES,
    get_family,
    get_space_family,
    list_families,
    list_space_types,
)

DEFAULT_SPACES = "default"  # in `spaces`: every family that is enabled by default
# Bounds memory use: all backtest forecasts are stored, and scoring makes several copies.
MAX_FORECASTS = 50_000_000

type TrialGroups = list[list[Trial]]  # one series' trials, grouped by space


@dataclass(frozen=True, eq=False)
class RequestedSpace:
    """A search space, with the family that implements it."""

    family: Family[Any, Any]
    space: object
    is_default: bool  # It was requested by its family's name, not as a space object.

    def propose_grid(self, context: SearchContext) -> list[Candidate]:
        """Return its candidates, or none if it has a tuner. Raises `InputError`."""
        if isinstance(self.family.propose, Tuner):
            return []
        context = context if self.is_default else replace(context, automatic_only=False)
        return list(self.family.propose(self.space, context))

    def count_tuner_trials(self, context: SearchContext) -> int:
        """Return the number of candidates that its tuner will propose. Raises `InputError`."""
        tuner = self.family.propose
        return tuner.count_trials(self.space, context) if isinstance(tuner, Tuner) else 0

    def run_tuner(
        self, context: SearchContext, evaluator: Evaluator, proposed: list[Candidate]
    ) -> None:
        """Run its tuner, if any. Each batch is appended to `proposed` before its backtest."""

        def evaluate_batch(batch: Sequence[Candidate]) -> list[float]:
            proposed.extend(batch)
            return evaluator.score_candidates(batch)

        if isinstance(self.family.propose, Tuner):
            self.family.propose.run(self.space, context, evaluate_batch)


def backtest_local_spaces(
    plan: BacktestPlan,
    full_window: Window,
    spaces: Sequence[object],
    seed: int,
    execution: ExecutionConfig,
    automatic_only: bool,
) -> tuple[TrialGroups, bool]:
    """Return the local models' trials on one series, baselines first, and whether all finished.

    The baselines have no time limit. `full_window` is the window of all the data.
    """
    windows = plan.build_windows(full_window)
    context = replace(build_search_context(windows, seed), automatic_only=automatic_only)
    requested = _resolve_spaces(spaces, context, LocalModel)
    grids = [space.propose_grid(context) for space in requested]
    tuned_count = sum(space.count_tuner_trials(context) for space in requested)
    _check_forecast_count(sum(map(len, grids)) + tuned_count, plan)
    evaluator = Evaluator([plan], [windows], execution)
    # The copy shares `evaluator.trials`.
    baseline_evaluator = replace(evaluator, execution=replace(execution, n_jobs=1, deadline=None))
    baseline_evaluator.backtest_candidates(grids[0])
    (groups,), is_finished = _run_spaces(requested, grids, context, evaluator)
    return groups, is_finished


def backtest_global_spaces(
    plans: Mapping[Hashable, BacktestPlan],
    spaces: Sequence[object],
    seed: int,
    max_refits: int | None,
    execution: ExecutionConfig,
) -> tuple[dict[Hashable, TrialGroups], dict[Hashable, list[Note]], bool]:
    """Return the global models' trials and notes by series, and whether all finished in time."""
    results: dict[Hashable, TrialGroups] = {key: [] for key in plans}
    notes: dict[Hashable, list[Note]] = {key: [] for key in plans}
    ids_by_frequency: dict[str, list[Hashable]] = {}
    for key in sort_ids(plans):  # Training examples are sampled by the series' index in the pool.
        ids_by_frequency.setdefault(get_frequency_key(plans[key].data), []).append(key)
    for series_ids in ids_by_frequency.values():
        pool = [plans[key] for key in series_ids]
        context = _build_pool_context(pool, seed)
        if not (requested := _resolve_spaces(spaces, context, GlobalModel)):
            continue
        evaluator = Evaluator(pool, [plan.build_windows() for plan in pool], execution, max_refits)
        for space in requested:  # One at a time, to hold only one space's training data in memory.
            if note := _explain_unavailable_default(space, spaces, is_panel=len(plans) > 1):
                for key in series_ids:
                    notes[key].append(note)
                continue
            grids = [space.propose_grid(context)]
            groups_by_series, is_finished = _run_spaces([space], grids, context, evaluator)
            for key, groups in zip(series_ids, groups_by_series, strict=True):
                results[key] += filter(None, groups)
            if not is_finished:
                return results, notes, False
    return results, notes, True


def _explain_unavailable_default(
    requested: RequestedSpace, spaces: Sequence[object], is_panel: bool
) -> Note | None:
    """Return a note if only "default" requested the space, and its family cannot run here."""
    family = requested.family
    if requested.is_default and not any(name in spaces for name in family.names):
        try:
            family.resolve_space(family.names[0], is_panel)
        except InputError as error:
            message = f"The search skipped the {family.names[0]} family. {error}"
            return Note(NoteCode.FAILURES, message, Severity.WARNING)
    return None


def _run_spaces(
    requested: Sequence[RequestedSpace],
    grids: Sequence[list[Candidate]],
    context: SearchContext,
    evaluator: Evaluator,
) -> tuple[list[TrialGroups], bool]:
    """Backtest `grids`, then run the tuners. Return the trials by series, and whether all ran."""
    is_finished = True
    try:
        evaluator.backtest_candidates([candidate for grid in grids for candidate in grid])
        for space, proposed in zip(requested, grids, strict=True):
            space.run_tuner(context, evaluator, proposed)
    except DeadlineExceededError:
        is_finished = False
    trials_by_space = [list(filter(None, map(evaluator.trials.get, grid))) for grid in grids]
    return [
        [[trials[series] for trials in space_trials] for space_trials in trials_by_space]
        for series in range(len(evaluator.plans))
    ], is_finished


def _resolve_spaces(
    spaces: Sequence[object], context: SearchContext, model_type: type
) -> list[RequestedSpace]:
    """Expand the names in `spaces`, and return those with a `model_type` model in search order."""
    requested = [RequestedSpace(BASELINES, None, is_default=True)]
    for space in spaces:
        if not isinstance(space, str):
            requested.append(RequestedSpace(get_space_family(space), space, is_default=False))
            continue
        for name in _list_enabled_names(context) if space == DEFAULT_SPACES else [space]:
            family = get_family(name)
            defaults = family.get_default_spaces(name, context)
            requested += [RequestedSpace(family, default, is_default=True) for default in defaults]
    order = list_space_types()
    return sorted(
        (
            entry
            for entry in requested
            if isinstance(entry.family.get_model(entry.space), model_type)
        ),
        key=lambda entry: order.index(type(entry.space)),
    )


def _list_enabled_names(context: SearchContext) -> list[str]:
    return [
        family.names[0]
        for family in list_families()
        if family.defaults and family.defaults.is_enabled(context)
    ]


def _build_pool_context(plans: list[BacktestPlan], seed: int) -> SearchContext:
    """Return the context of the series of median length, with the longest horizon of any."""
    median_plan = sorted(plans, key=lambda plan: len(plan.data.y))[len(plans) // 2]
    horizon = max(plan.folds[0].test_stop - plan.folds[0].origin for plan in plans)
    return replace(
        build_search_context(median_plan.build_windows(), seed),
        horizon=horizon,
        series_count=len(plans),
    )


def _check_forecast_count(model_count: int, plan: BacktestPlan) -> None:
    """Raise `InputError` if `model_count` models on `plan` exceed MAX_FORECASTS forecasts."""
    if (forecast_count := model_count * plan.actuals.values.size) > MAX_FORECASTS:
        fold_count, horizon = plan.actuals.values.shape
        raise InputError(
            f"A search keeps at most {MAX_FORECASTS:,} backtest forecasts; models × folds × "
            f"horizon = {model_count:,} × {fold_count:,} × {horizon:,} = {forecast_count:,}. "
            "Reduce spaces, folds or horizon."
        )
