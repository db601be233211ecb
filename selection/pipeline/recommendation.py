"""Rank each series' backtests, with the global models and the ensemble, and recommend a model."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from selection.base.failures import Failure, FailureCode
from selection.base.notes import Note, NoteCode, Severity
from selection.data import TimeSeries
from selection.ensemble.backtest import backtest_combination, get_final_weights
from selection.ensemble.candidates import collect_ensemble_candidates
from selection.ensemble.weights import compute_ensemble_weights
from selection.evaluation.execution import ExecutionConfig
from selection.evaluation.given_forecasts import GIVEN_CANDIDATE, GivenForecasts
from selection.evaluation.global_models import DEFAULT_REFITS
from selection.evaluation.plans import BacktestPlan
from selection.evaluation.rolling_origin import RollingOrigin
from selection.evaluation.spaces import backtest_global_spaces
from selection.evaluation.trials import BacktestResult, Trial
from selection.features.seasonality import get_max_history
from selection.models.registry import find_family
from selection.ranking.leaderboard import Leaderboard, assign_unique_names, rank_trials
from selection.ranking.recommendation import recommend_model
from selection.results.run import SeriesRun
from selection.results.settings import SearchSettings

TIME_LIMIT_NOTE = Note(
    NoteCode.TIME_LIMIT,
    "The time limit ended the search. The leaderboard holds what had finished.",
    Severity.WARNING,
)

type GivenForecastsBySeries = Mapping[Hashable, Sequence[GivenForecasts]]


@dataclass(frozen=True, eq=False)
class SeriesTrials:
    """All the trials of one series, before they are combined and ranked."""

    groups: Sequence[Sequence[Trial]]  # One for each space, the baselines first.
    other_rows: Sequence[Trial]  # Ranked but never combined, such as given forecasts.
    dropped_count: int  # The number of ranked rows that were discarded to save memory.
    notes: Sequence[Note]

    @property
    def rows(self) -> list[Trial]:
        """The distinct trials, in order."""
        groups = (*self.groups, self.other_rows)
        return list(dict.fromkeys(row for group in groups for row in group))


def rank_and_recommend(
    data: Mapping[Hashable, TimeSeries],
    plans: Mapping[Hashable, BacktestPlan],
    local_results: Mapping[Hashable, BacktestResult],
    given_forecasts: GivenForecastsBySeries,
    settings: SearchSettings,
    execution: ExecutionConfig,
) -> tuple[dict[Hashable, SeriesRun], dict[Hashable, Failure]]:
    """Add the global models and given forecasts to `local_results`, and call `rank_series`."""
    global_trials = backtest_global_models(plans, settings, execution)
    trials = collect_trials(plans, local_results, global_trials, given_forecasts)
    return rank_series(data, plans, trials)


def backtest_global_models(
    plans: Mapping[Hashable, BacktestPlan], settings: SearchSettings, execution: ExecutionConfig
) -> dict[Hashable, SeriesTrials]:
    """Return the trials of the global models on each of `plans`, with notes on those omitted."""
    cv = settings.cv
    is_default_cv = isinstance(cv, RollingOrigin) and not (cv.refit_every or cv.folds or cv.origins)
    max_refit_count = DEFAULT_REFITS if is_default_cv else None
    groups, notes, is_finished = backtest_global_spaces(
        plans, settings.spaces, settings.seed, max_refit_count, execution
    )
    time_notes = [] if is_finished else [TIME_LIMIT_NOTE]
    return {key: SeriesTrials(groups[key], [], 0, [*time_notes, *notes[key]]) for key in plans}


def collect_trials(
    plans: Mapping[Hashable, BacktestPlan],
    local_results: Mapping[Hashable, BacktestResult],
    global_trials: Mapping[Hashable, SeriesTrials],
    given_forecasts: GivenForecastsBySeries,
) -> dict[Hashable, SeriesTrials]:
    """Join `local_results`, `global_trials` and `given_forecasts`, for each of `plans`."""
    return {
        key: SeriesTrials(
            [*local_results[key].groups, *global_trials[key].groups],
            [forecasts.build_trial(plan) for forecasts in given_forecasts[key]],
            local_results[key].dropped_count,
            global_trials[key].notes,
        )
        for key, plan in plans.items()
    }


def rank_series(
    data: Mapping[Hashable, TimeSeries],
    plans: Mapping[Hashable, BacktestPlan],
    trials: Mapping[Hashable, SeriesTrials],
) -> tuple[dict[Hashable, SeriesRun], dict[Hashable, Failure]]:
    """Add the combination to each series' `trials`, then rank them and recommend one.

    Return a `SeriesRun` for each series of `plans` that has a scored model, and a failure for each
    other one.
    """
    series, failures = {}, {}
    for key, plan in plans.items():
        groups = assign_unique_names([*trials[key].groups, trials[key].other_rows])
        ensemble_candidates = collect_ensemble_candidates(groups[:-1], plan)
        weights = compute_ensemble_weights(ensemble_candidates)
        rows = list(dict.fromkeys(row for group in groups for row in group))
        if sum(row.candidate.family != "baseline" for row in ensemble_candidates.rows) > 1:
            rows.append(backtest_combination(ensemble_candidates, weights))
        leaderboard = rank_trials(rows, plan.metric, plan.folds, plan.actuals, plan.data.y.index)
        if leaderboard.best_model_name is None:
            message = f"No model could be scored: {leaderboard.rows[0].failure}. Check the metric."
            failures[key] = Failure(FailureCode.MODEL, message)
            continue
        final_weights = get_final_weights(ensemble_candidates, weights)
        recommendation = recommend_model(
            leaderboard, final_weights, leaderboard.ranked_count + trials[key].dropped_count
        )
        notes = [
            *plan.notes,
            *trials[key].notes,
            *_build_search_notes(plan.data, leaderboard, rows),
        ]
        series[key] = SeriesRun(
            data[key],
            data[key],
            leaderboard,
            recommendation,
            None,
            (*dict.fromkeys(notes),),
            space_rows=tuple(tuple(row.metadata.name for row in group) for group in groups[:-1]),
            dropped_count=trials[key].dropped_count,
        )
    return series, failures


def _build_search_notes(
    data: TimeSeries, leaderboard: Leaderboard, rows: Sequence[Trial]
) -> list[Note]:
    """Return notes on the limits of a search: too few origins, truncation and unused inputs."""
    messages = []
    if not leaderboard.can_test_ties:
        messages.append(
            "Other models may be as good as rank 1: the data gives too few origins to tell."
        )
    if len(data.y) > (max_history := get_max_history(data.seasons)):
        messages.append(
            f"By default, statistical models are estimated on the last {max_history:,} steps."
        )
    if len(data.observed.columns):
        families = filter(None, (find_family(row.candidate.family) for row in rows))
        if not any("observed" in family.tags.regressors for family in families):
            messages.append("None of the models that were tried uses observed columns.")
    messages += [
        f"{row.metadata.name} is not ranked, because it lacks forecasts for some folds. The "
        "default folds of a new search with it take its origins."
        for row in rows
        if row.candidate == GIVEN_CANDIDATE and row.failure
    ]
    return [Note(NoteCode.GENERAL, message) for message in messages]
