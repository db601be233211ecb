"""The steps of a search, from planning the folds to issuing the first forecast."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from search_spaces import Given
from selection.base.errors import InputError
from selection.base.failures import Failure, FailureCode
from selection.base.formatting import format_list
from selection.base.notes import Note, NoteCode, Severity
from selection.data import Panel, TimeSeries
from selection.data.assembly import build_season_note
from selection.data.frequency import get_calendar_seasons
from selection.data.given import read_given_forecasts
from selection.evaluation.execution import ExecutionConfig
from selection.evaluation.given_forecasts import GivenForecasts, derive_splitter
from selection.evaluation.plans import BacktestPlan, make_backtest_plans
from selection.evaluation.rolling_origin import RollingOrigin
from selection.evaluation.trials import BacktestResult
from selection.models.family import Tuner
from selection.models.refits import catch_fit_error
from selection.models.registry import find_family, get_candidate_family
from selection.pipeline.backtests import backtest_panel, backtest_series
from selection.pipeline.fitting import Fitter
from selection.pipeline.forecasting import (
    PredictionsBySeries,
    evaluate_holdouts,
    get_future_regressors,
    issue_forecasts,
)
from selection.pipeline.global_stage import GlobalStage
from selection.pipeline.recommendation import (
    TIME_LIMIT_NOTE,
    GivenForecastsBySeries,
    collect_trials,
    rank_and_recommend,
    rank_series,
)
from selection.pipeline.reconciliation import is_hierarchy, search_total
from selection.ranking.holdout import drop_holdout, get_holdout_regressors
from selection.ranking.leaderboard import Leaderboard, rank_trials
from selection.results.aggregates import reject_blank_non_totals
from selection.results.panel_notes import summarize_notes
from selection.results.run import Run, SeriesRun
from selection.results.series_names import format_series_list
from selection.results.settings import SearchSettings

TIME_LIMIT_FAILURE = Failure(
    FailureCode.TIME_LIMIT, "The time limit ended the search before this series."
)


def search_series(
    data: TimeSeries, settings: SearchSettings, given: Sequence[Given], execution: ExecutionConfig
) -> tuple[Run, Fitter]:
    """Search `data`, and return the run and its fitted models. Raise `InputError` if it fails."""
    key, data = data.name, _apply_calendar_seasons(data, settings.holdout)
    given_forecasts = read_comparisons(given, {key: data}, ())
    plans, failures = _plan_backtests({key: data}, settings, given_forecasts)
    if failures:
        raise InputError(str(failures[key]))
    plan = plans[key]
    fitter = Fitter({key: plan.data})
    result, is_finished = backtest_series(plan, fitter.get_window(key), settings, execution)
    if not is_finished:
        plan = replace(plan, notes=(*plan.notes, TIME_LIMIT_NOTE))
    series, failures = rank_and_recommend(
        {key: data}, {key: plan}, {key: result}, given_forecasts, settings, execution
    )
    if failures:
        raise InputError(str(failures[key]))
    run, fitter = _finish_search(Run(series, settings, settings.horizon), fitter, {}, execution)
    fit_best_tuned_model(run.single_series.ranking, fitter, key)
    return run, fitter


def search_panel(
    panel: Panel, settings: SearchSettings, given: Sequence[Given], execution: ExecutionConfig
) -> tuple[Run, Fitter]:
    """Search each series of `panel`, and return the run and its fitted models.

    A series that fails is listed in `Run.failures`. Raise `InputError` if all of them fail.
    """
    reject_blank_non_totals(panel)
    data = {
        key: _apply_calendar_seasons(series_data, settings.holdout)
        for key, series_data in panel.series.items()
    }
    given_forecasts = read_comparisons(given, data, panel.id_names)
    plans, failures = _plan_backtests(data, settings, given_forecasts)
    if settings.holdout:
        futures = {key: get_holdout_regressors(data[key], plan.data) for key, plan in plans.items()}
    else:
        futures = get_future_regressors({key: data[key] for key in plans}, settings.horizon)
    global_stage = GlobalStage(plans, settings, execution)
    results = backtest_panel(
        plans, futures, settings, execution, partial(global_stage.precompute_forecasts, futures)
    )
    failures |= {key: TIME_LIMIT_FAILURE for key in plans if key not in results}
    failures |= {key: result.failure for key, result in results.items() if result.failure}
    results = {key: result for key, result in results.items() if not result.failure}
    global_stage = global_stage.restrict_to(results)
    trials = collect_trials(global_stage.plans, results, global_stage.trials, given_forecasts)
    series, unranked = rank_series(data, global_stage.plans, trials)
    failures = {key: {**failures, **unranked}[key] for key in data if key not in series}
    if not series:
        key, failure = next(iter(failures.items()))
        raise InputError(
            f"None of the {len(failures):,} series could be searched. {key!r}: {failure}"
        )
    run = Run(
        series,
        settings,
        settings.horizon,
        panel.id_name,
        unsearched={key: data[key] for key in failures},
        failures={**panel.failures, **failures},
        data_notes=panel.notes,
        should_reconcile=is_hierarchy(panel, settings),
    )
    run = replace(run, notes=build_panel_notes(run))
    run = search_total(run, ExecutionConfig(execution.n_jobs, execution.deadline))
    global_stage = global_stage.restrict_to(series)
    for key, predictions in global_stage.predictions.items():
        results[key] = replace(
            results[key], predictions={**results[key].predictions, **predictions}
        )
    return _finish_search(run, global_stage.fitter, results, execution)


def rebuild_full_leaderboard(run: Run, key: Hashable, n_jobs: int | None) -> SeriesRun:
    """Return series `key` of a panel with its pruned rows backtested again on the same folds."""
    series_run, settings = run.series[key], run.settings
    plan = rebuild_plan(run, key)
    result, _ = backtest_series(plan, plan.build_windows()[-1], settings, ExecutionConfig(n_jobs))
    saved_rows = [row for row in series_run.ranking.rows if row.failure or row.is_complete]
    # A saved row keeps its name, which may come from the whole panel or from an earlier release.
    saved_candidates = {row.candidate for row in saved_rows}
    new_rows = (
        row for group in result.groups for row in group if row.candidate not in saved_candidates
    )
    rows = {row.metadata.name: row for row in (*new_rows, *saved_rows)}
    leaderboard = rank_trials(
        rows.values(), plan.metric, plan.folds, plan.actuals, plan.data.y.index
    )
    return replace(series_run, ranking=leaderboard, dropped_count=0)


def rebuild_plan(run: Run, key: Hashable) -> BacktestPlan:
    """Return the plan of series `key` on its searched folds, scored by the settings of `run`."""
    series_run, settings = run.series[key], run.settings
    return BacktestPlan.from_folds(
        drop_holdout(series_run.searched_data, settings.holdout),
        series_run.ranking.folds,
        settings.metric,
        [note for note in series_run.notes if note.code is NoteCode.FOLDS],
        settings.lead_weights,
    )


def _apply_calendar_seasons(data: TimeSeries, holdout: int | None) -> TimeSeries:
    """Return `data` with the calendar's seasons in place of inferred ones.

    Seasons that were inferred from all the values would leak future data into the backtests. Each
    family tests the calendar's seasons on its training window instead.
    """
    index = data.y.index
    if not data.reading or "season_length" in data.reading or isinstance(index, pd.RangeIndex):
        return data
    seasons = get_calendar_seasons(index[: max(len(index) - (holdout or 0), 2)])
    if seasons == data.seasons:
        return data
    notes = [note for note in data.notes if note.code is not NoteCode.SEASON]
    notes.append(build_season_note(seasons, "from the calendar; each model tests them for itself"))
    return replace(data, seasons=seasons, notes=tuple(notes))


def read_comparisons(
    given: Sequence[Given], data: Mapping[Hashable, TimeSeries], id_names: tuple[str, ...]
) -> GivenForecastsBySeries:
    """Read the forecasts of each `Given` space, by series. Some must have actual values."""
    given_forecasts: dict[Hashable, list[GivenForecasts]] = {key: [] for key in data}
    for space in given:
        forecasts_by_series = read_given_forecasts(space.forecasts, data, id_names)
        if not forecasts_by_series:
            raise InputError(
                f"{space.name} has rows for none of the series, such as {next(iter(data))!r}. "
                f"Check its ids in {format_list(id_names)}."
            )
        if not any(forecasts_by_series.values()):
            raise InputError(
                f"{space.name} has no forecast of a time that has been observed, so it cannot be "
                "scored. Give forecasts that were made earlier."
            )
        for key in data:
            given_forecasts[key].append(
                GivenForecasts(space.name, forecasts_by_series.get(key, {}))
            )
    return given_forecasts


def _plan_backtests(
    data: Mapping[Hashable, TimeSeries],
    settings: SearchSettings,
    given_forecasts: GivenForecastsBySeries,
) -> tuple[dict[Hashable, BacktestPlan], dict[Hashable, Failure]]:
    """Return each series' backtest plan or failure.

    With the default splitter, a series that has given forecasts is tested at their origins.
    """
    training_data, failures = {}, {}
    for key, series_data in data.items():
        try:
            training_data[key] = drop_holdout(series_data, settings.holdout)
        except InputError as error:
            failures[key] = Failure.from_error(error)
    splitters = {}
    for key, series_data in training_data.items() if settings.cv == RollingOrigin() else ():
        splitter = derive_splitter(given_forecasts[key], series_data, settings.horizon)
        if splitter.origins:
            splitters[key] = splitter
    plans = make_backtest_plans(
        training_data,
        settings.cv,
        settings.horizon,
        settings.metric,
        splitters,
        settings.lead_weights,
    )
    failures |= {
        key: Failure.from_error(plan) for key, plan in plans.items() if isinstance(plan, InputError)
    }
    return {key: plan for key, plan in plans.items() if isinstance(plan, BacktestPlan)}, failures


def _finish_search(
    run: Run, fitter: Fitter, results: Mapping[Hashable, BacktestResult], execution: ExecutionConfig
) -> tuple[Run, Fitter]:
    """Score the holdout, if any, and issue the first forecasts.

    `fitter` and `results` come from the data without the holdout. The returned fitter has all data.
    """
    predictions = {key: result.predictions for key, result in results.items()}
    for key, result in results.items():
        fitter.store_weights(key, result.weights)
        fitter.snapshots[key] = result.snapshot
    if run.settings.holdout:
        run = score_finalists(run, execution.n_jobs, fitter, predictions)
        fitter = Fitter({key: series_run.data for key, series_run in run.series.items()})
        predictions = {}
    return issue_forecasts(run, fitter, list(run.series), execution.n_jobs, predictions), fitter


def score_finalists(
    run: Run,
    n_jobs: int | None,
    fitter: Fitter | None = None,
    predictions: PredictionsBySeries | None = None,
) -> Run:
    """Score each recommendation on the holdout, and for a single series each finalist too."""
    names = {
        key: [
            series_run.recommendation.name,
            *([] if run.id_name else series_run.ranking.get_finalists(models_only=True)),
        ]
        for key, series_run in run.series.items()
    }
    return evaluate_holdouts(run, names, n_jobs, fitter, predictions)


def fit_best_tuned_model(leaderboard: Leaderboard, fitter: Fitter, key: Hashable) -> None:
    """Fit the best tuned candidate now, so that a report needs no training to show its losses."""
    rows = (
        row
        for row in leaderboard.rows[: leaderboard.ranked_count]
        if find_family(row.candidate.family)
    )
    if best := next(
        (row for row in rows if isinstance(get_candidate_family(row.candidate).propose, Tuner)),
        None,
    ):
        catch_fit_error(fitter.fit, key, best.candidate)


def build_panel_notes(run: Run) -> tuple[Note, ...]:
    """Return a summary of the search notes of the series of `run`, and of its timed-out series."""
    notes = summarize_notes(run, lambda series_run: series_run.notes)
    if keys := [
        key for key, failure in run.failures.items() if failure.code is FailureCode.TIME_LIMIT
    ]:
        message = f"The time limit ended the search with {format_series_list(run, keys)} left."
        notes.append(Note(NoteCode.TIME_LIMIT, message, Severity.WARNING))
    return tuple(notes)
