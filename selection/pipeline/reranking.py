"""Rank a finished run again, by other settings or with more models, reusing its backtests."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from search_spaces import Given
from selection.base.errors import InputError
from selection.base.notes import Note, NoteCode, Severity
from selection.ensemble.combination import Combination
from selection.evaluation.execution import ExecutionConfig
from selection.evaluation.given_forecasts import GIVEN_CANDIDATE
from selection.evaluation.plans import BacktestPlan
from selection.evaluation.trials import BacktestResult, ScoresOnlyCandidate, Trial
from selection.models.family import Tuner
from selection.models.protocol import GlobalModel
from selection.models.registry import get_candidate_family, get_candidate_model, list_families
from selection.pipeline import search
from selection.pipeline.backtests import backtest_panel, backtest_series
from selection.pipeline.fitting import Fitter
from selection.pipeline.forecasting import issue_forecasts
from selection.pipeline.recommendation import (
    TIME_LIMIT_NOTE,
    SeriesTrials,
    backtest_global_models,
    collect_trials,
    rank_series,
)
from selection.pipeline.reconciliation import is_hierarchy
from selection.results.run import Run, SeriesRun
from selection.results.settings import SearchSettings

HOLDOUT_NOTE = Note(
    NoteCode.RERANK,
    "The metric or the models were changed after the holdout had been scored. The ranking does not "
    "use the holdout, but if its errors guided that change, they are now too optimistic.",
    Severity.WARNING,
)
TUNER_NOTE = Note(
    NoteCode.RERANK,
    "The tuned models were proposed under the earlier ranking. A new search may propose others.",
)


def rerank_run(run: Run, fitter: Fitter, settings: SearchSettings, n_jobs: int | None) -> Run:
    """Return `run` ranked by the metric and weights of `settings`, with new issued forecasts."""
    trials = {key: _restore_trials(series_run) for key, series_run in run.series.items()}
    if (settings.metric, settings.lead_weights) != (run.settings.metric, run.settings.lead_weights):
        trials = {key: _add_tuner_note(series_trials) for key, series_trials in trials.items()}
    run = replace(run, settings=settings)
    plans = {key: search.rebuild_plan(run, key) for key in run.series}
    return _replace_rankings(run, fitter, plans, trials, n_jobs)


def has_timed_out(run: Run) -> bool:
    """Return whether a time limit ended the backtests of any ranked series of `run`."""
    return any(TIME_LIMIT_NOTE in series_run.notes for series_run in run.series.values())


def extend_spaces(settings: SearchSettings, spaces: Sequence[object]) -> SearchSettings:
    """Return `settings` with those of `spaces` that it lacks."""
    new_spaces = [space for space in spaces if space not in settings.spaces]
    return replace(settings, spaces=(*settings.spaces, *new_spaces))


def add_spaces(
    run: Run,
    fitter: Fitter,
    spaces: Sequence[object],
    given: Sequence[Given],
    execution: ExecutionConfig,
) -> Run:
    """Return `run` with `spaces` and `given` scored on its folds, and with new issued forecasts.

    Any of `spaces` that `run` has already is resumed: only its unfinished models are backtested.
    """
    trials = {key: _restore_trials(series_run) for key, series_run in run.series.items()}
    searched_data = {key: series_run.searched_data for key, series_run in run.series.items()}
    id_names = run.panel.id_names if run.id_name else ()
    given_forecasts = search.read_comparisons(given, searched_data, id_names)
    plans = {
        key: replace(
            search.rebuild_plan(run, key),
            finished_trials={row.candidate: row for row in trials[key].rows},
        )
        for key in run.series
    }
    new_settings = replace(run.settings, spaces=tuple(spaces))
    results, notes = _backtest_local_spaces(plans, fitter, new_settings, execution, run.id_name)
    global_trials = backtest_global_models(plans, new_settings, execution)
    new_trials = collect_trials(plans, results, global_trials, given_forecasts)
    is_resumed = [space in spaces for space in run.settings.spaces]
    for key in plans:
        earlier, added = trials[key], new_trials[key]
        if any(is_resumed):
            earlier, added = _drop_repeated_groups(earlier, added)
        if all(is_resumed):  # The note is added again if this call reaches its own time limit.
            earlier = replace(
                earlier, notes=[note for note in earlier.notes if note != TIME_LIMIT_NOTE]
            )
        trials[key] = _merge_trials(earlier, added, notes.get(key))
    run = replace(run, settings=extend_spaces(run.settings, spaces))
    run = _replace_rankings(run, fitter, plans, trials, execution.n_jobs)
    if run.id_name is None:
        search.fit_best_tuned_model(run.single_series.ranking, fitter, next(iter(plans)))
    return run


def _backtest_local_spaces(
    plans: Mapping[Hashable, BacktestPlan],
    fitter: Fitter,
    settings: SearchSettings,
    execution: ExecutionConfig,
    id_name: object,
) -> tuple[dict[Hashable, BacktestResult], dict[Hashable, Note]]:
    """Return a result for each of `plans`, and a note for each series whose result is partial."""
    if id_name is None:
        ((key, plan),) = plans.items()
        is_fitted = fitter.series[key] is plan.data  # False with a holdout, or after an update.
        window = fitter.get_window(key) if is_fitted else plan.build_windows()[-1]
        result, is_finished = backtest_series(plan, window, settings, execution)
        return {key: result}, {} if is_finished else {key: TIME_LIMIT_NOTE}
    results = backtest_panel(plans, {}, settings, execution)
    notes = {key: TIME_LIMIT_NOTE for key in plans if key not in results}
    for key, result in results.items():
        if result.failure:
            message = f"The added models could not be backtested: {result.failure}"
            notes[key] = Note(NoteCode.FAILURES, message, Severity.WARNING)
    return {key: results.get(key, BacktestResult([])) for key in plans}, notes


def _drop_repeated_groups(
    earlier: SeriesTrials, added: SeriesTrials
) -> tuple[SeriesTrials, SeriesTrials]:
    """Return both without the less complete group of each space that both have backtested.

    Two groups would double the space's weight in the combination.
    """

    def drop_subsets(trials: SeriesTrials, other: SeriesTrials) -> SeriesTrials:
        supersets = [{row.candidate for row in group} for group in other.groups]
        groups = [
            group
            for group in trials.groups
            if not any(map({row.candidate for row in group}.issubset, supersets))
        ]
        return replace(trials, groups=groups)

    model_groups = [group for group in added.groups if group and not _is_baseline(group)]
    earlier = drop_subsets(earlier, replace(added, groups=model_groups))
    return earlier, drop_subsets(added, earlier)


def _merge_trials(trials: SeriesTrials, added: SeriesTrials, note: Note | None) -> SeriesTrials:
    """Return `trials` and `added` together. Both have the baselines as their first group."""
    groups = [group for group in (*trials.groups, *added.groups) if group]
    baselines, *other_groups = groups
    model_groups = [group for group in other_groups if not _is_baseline(group)]
    return SeriesTrials(
        [baselines, *_sort_groups(model_groups)],
        [*trials.other_rows, *added.other_rows],
        trials.dropped_count + added.dropped_count,
        [*trials.notes, *added.notes, *([note] if note else [])],
    )


def _is_baseline(group: Sequence[Trial]) -> bool:
    return group[0].candidate.family == "baseline"


def _sort_groups(groups: Iterable[Sequence[Trial]]) -> list[Sequence[Trial]]:
    """Return `groups` in the order of a search: local models first, then by family."""
    families = list_families()

    def get_sort_key(group: Sequence[Trial]) -> tuple[bool, int]:
        is_global = isinstance(get_candidate_model(group[0].candidate), GlobalModel)
        return is_global, families.index(get_candidate_family(group[0].candidate))

    return sorted(groups, key=get_sort_key)


def _restore_trials(series_run: SeriesRun) -> SeriesTrials:
    """Return the trials of `series_run` as they were before they were combined and ranked."""
    rows = {
        row.metadata.name: _clear_metric_failure(row)
        for row in series_run.ranking.rows
        if not isinstance(row.candidate, Combination)
    }
    model_rows = [row for row in rows.values() if row.candidate != GIVEN_CANDIDATE]
    if any(isinstance(row.candidate, ScoresOnlyCandidate) for row in model_rows):
        raise InputError(
            "This run was saved with only the scores of its models, and not their backtests. "
            "Search again."
        )
    space_groups = [[rows[name] for name in names] for names in series_run.space_rows]
    groups: Sequence[Sequence[Trial]] = space_groups or _group_by_family(model_rows)
    grouped_rows = {row for group in groups for row in group}
    return SeriesTrials(
        groups,
        [row for row in rows.values() if row not in grouped_rows],
        series_run.dropped_count,
        # Planning and ranking write the general notes again, and the plan has those on folds.
        [note for note in series_run.notes if note.code not in (NoteCode.GENERAL, NoteCode.FOLDS)],
    )


def _group_by_family(rows: Iterable[Trial]) -> list[Sequence[Trial]]:
    """Return a group for each family, for a run that was saved without its rows' spaces.

    The first row of a group is the ensemble's choice before any backtest, so the order within a
    group must not depend on the ranks.
    """
    groups: dict[Hashable, list[Trial]] = {}
    for row in sorted(rows, key=lambda row: (row.metadata.parameter_count, row.metadata.name)):
        groups.setdefault(get_candidate_family(row.candidate), []).append(row)
    return _sort_groups(groups.values())


def _clear_metric_failure(row: Trial) -> Trial:
    """Return `row` without its failure if only the ranking metric, and no fit, had failed."""
    has_run = row.is_fittable or row.candidate == GIVEN_CANDIDATE
    return replace(row, failure=None) if row.failure and has_run and row.is_complete else row


def _add_tuner_note(trials: SeriesTrials) -> SeriesTrials:
    families = (get_candidate_family(group[0].candidate) for group in trials.groups if group)
    is_tuned = any(isinstance(family.propose, Tuner) for family in families)
    return replace(trials, notes=[*trials.notes, TUNER_NOTE]) if is_tuned else trials


def _replace_rankings(
    run: Run,
    fitter: Fitter,
    plans: Mapping[Hashable, BacktestPlan],
    trials: Mapping[Hashable, SeriesTrials],
    n_jobs: int | None,
) -> Run:
    """Rank `trials`, score any holdout again, and issue forecasts from the latest data of `run`."""
    searched_data = {key: series_run.searched_data for key, series_run in run.series.items()}
    ranked, failures = rank_series(searched_data, plans, trials)
    for key, failure in failures.items():
        raise InputError(f"Series {key!r}: {failure}" if run.id_name else str(failure))
    holdout_notes = (HOLDOUT_NOTE,) if run.settings.holdout else ()
    series = {
        key: replace(
            ranked[key],
            data=previous.data,
            issued=previous.issued,
            hindcast=previous.hindcast,
            # A combination keeps its name when its weights change, so every new one is a revision.
            recommendation=replace(ranked[key].recommendation, is_revised=bool(holdout_notes)),
            notes=(*dict.fromkeys((*ranked[key].notes, *holdout_notes)),),
        )
        for key, previous in run.series.items()
    }
    reranked = replace(run, series=series)
    if run.id_name:
        reranked = replace(
            reranked,
            notes=search.build_panel_notes(reranked),
            should_reconcile=is_hierarchy(run.panel, run.settings),
        )
    if run.settings.holdout:
        reranked = search.score_finalists(reranked, n_jobs)
    reranked = issue_forecasts(reranked, fitter, list(series), n_jobs)
    return replace(
        reranked,
        series={key: _add_change_note(reranked.series[key], run.series[key]) for key in series},
    )


def _add_change_note(series_run: SeriesRun, previous: SeriesRun) -> SeriesRun:
    """Return `series_run`, with a note if its model in use is not that of `previous`."""
    name, previous_name = series_run.recommendation.name, previous.recommendation.name
    if name == previous_name:
        return series_run
    note = Note(NoteCode.RERANK, f"The model in use changed from {previous_name} to {name}.")
    return replace(series_run, forecast_notes=(note, *series_run.forecast_notes))
