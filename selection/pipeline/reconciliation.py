"""Reconcile the series of a hierarchy with a direct forecast of their total.

Small series are noisy, so their models miss a trend that they all share, and bottom-up sums inherit
that bias. On Australian tourism data, using only the total was more accurate at every level than
also using intermediate levels.
"""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from selection.base.arrays import FloatArray
from selection.base.deadline import DeadlineExceededError
from selection.base.errors import FitError
from selection.base.notes import Note, NoteCode, Severity
from selection.base.ordering import sort_ids
from selection.calibration.distribution import Forecast
from selection.calibration.intervals import calibrate_forecast
from selection.data import Panel, TimeSeries
from selection.data.holidays import Holidays
from selection.evaluation.execution import ExecutionConfig
from selection.evaluation.plans import BacktestPlan
from selection.evaluation.spaces import DEFAULT_SPACES
from selection.evaluation.trials import Trial
from selection.evaluation.windows import (
    build_target_window,
    encode_future_regressors,
    get_frequency_key,
)
from selection.features.seasonality import fill_gaps
from selection.models.protocol import CandidateMetadata
from selection.pipeline.backtests import backtest_series
from selection.pipeline.fitting import Fitter
from selection.pipeline.group_sums import align_backtest_errors
from selection.pipeline.recommendation import TIME_LIMIT_NOTE, rank_and_recommend
from selection.ranking.leaderboard import rank_trials
from selection.ranking.recommendation import Recommendation
from selection.results.aggregates import has_measure_column
from selection.results.run import Run, SeriesRun, TotalModel
from selection.results.settings import SearchSettings

TOTAL_KEY = "total"
MAX_IMPUTED_SHARE = 0.05  # A step of the total with a larger imputed share is treated as a gap.
ORIGIN_SAMPLE_SIZE = 0.4  # The effective sample size of one backtest origin at horizon 1.
UNRECONCILED_NOTE = Note(
    NoteCode.TIME_LIMIT,
    "The time limit ended the search before the total, so the forecasts are not reconciled.",
    Severity.WARNING,
)


def is_hierarchy(panel: Panel, settings: SearchSettings) -> bool:
    """Return whether a search of `panel` is reconciled: it has several id columns that add up.

    Known regressors exclude it, because the total has none and would cancel their effects. So does
    a search without the default spaces, whose models are used as requested.
    """
    has_no_regressors = all(data.known.columns.empty for data in panel.series.values())
    is_additive = len(panel.id_names) > 1 and not has_measure_column(panel.id_names)
    return is_additive and DEFAULT_SPACES in settings.spaces and has_no_regressors


def compute_scale_factors(
    run: Run, forecasts: Mapping[Hashable, Forecast], n_jobs: int | None
) -> dict[Hashable, FloatArray]:
    """Return a factor in [0.5, 2] for each step of each series, or {} if `run` is not reconcilable.

    The difference between the total's forecast and the bottom-up sum is allocated in proportion to
    the series' standard deviations. No series shifts by more than one standard deviation.
    """
    if not is_reconcilable(run) or not forecasts.keys() >= set(run.summed_ids):
        return {}
    forecasts = {key: forecasts[key] for key in sort_ids(run.summed_ids)}
    series_runs = [run.series[key] for key in forecasts]
    means = np.array([forecast.steps.mean for forecast in forecasts.values()])
    deviations = np.array(
        [forecast.steps.estimate_scale(np.inf) for forecast in forecasts.values()]
    )
    if (model := search_total(run, ExecutionConfig(n_jobs)).total_model) is None:
        return {}
    try:
        total_means, total_run = _forecast_total(model, _plan_total(run), means.shape[1])
    except FitError:
        return {}
    difference = _compute_total_weight(series_runs, total_run) * (total_means - means.sum(axis=0))
    shifts = deviations * np.clip(difference / deviations.sum(axis=0).clip(1e-300), -1, 1)
    return dict(zip(forecasts, (1 + shifts / means.clip(1e-300)).clip(0.5, 2), strict=True))


def is_reconcilable(run: Run) -> bool:
    """Return whether `run` reconciles, and its summed series end together and are nonnegative."""
    if (
        not run.should_reconcile
        or len(series_runs := [run.series[key] for key in run.summed_ids]) < 2
    ):
        return False
    ends = {
        (get_frequency_key(series_run.data), series_run.data.y.index[-1])
        for series_run in series_runs
    }
    return len(ends) == 1 and all(series_run.data.y.min() >= 0 for series_run in series_runs)


def search_total(run: Run, execution: ExecutionConfig) -> Run:
    """Return `run` with a model of its total, if it is reconcilable and the search succeeds.

    An earlier model is kept unless the total's backtested values were revised. A search that misses
    the deadline of `execution` turns reconciliation off, with a note.
    """
    if not is_reconcilable(run):
        return run
    plan = _plan_total(run)
    if _is_current(run.total_model, plan):
        return run
    try:
        return replace(run, total_model=_select_total_model(plan, run.settings, execution))
    except FitError:
        return replace(run, total_model=None)
    except DeadlineExceededError:
        return replace(run, should_reconcile=False, notes=(*run.notes, UNRECONCILED_NOTE))


def _plan_total(run: Run) -> BacktestPlan:
    """Return the plan of the latest total of `run`, on the folds of its longest series."""
    series_runs = [run.series[key] for key in sort_ids(run.summed_ids)]
    longest = max(series_runs, key=lambda series_run: len(series_run.data.y))
    data = _sum_series([series_run.data for series_run in series_runs], longest.data)
    return BacktestPlan.from_folds(data, longest.ranking.folds, None)


def _is_current(model: TotalModel | None, plan: BacktestPlan) -> bool:
    """Return whether `model` was backtested on the actual values of `plan`."""
    return model is not None and np.array_equal(model.actuals, plan.actuals.values, equal_nan=True)


def _select_total_model(
    plan: BacktestPlan, settings: SearchSettings, execution: ExecutionConfig
) -> TotalModel:
    """Search the default spaces on `plan`. Raise `FitError` or `DeadlineExceededError`."""
    settings = replace(settings, spaces=(DEFAULT_SPACES,))
    backtest, is_finished = backtest_series(
        plan, plan.build_windows()[-1], settings, execution, is_panel=True
    )
    if not is_finished:
        raise DeadlineExceededError
    series, failures = rank_and_recommend(
        {TOTAL_KEY: plan.data},
        {TOTAL_KEY: plan},
        {TOTAL_KEY: backtest},
        {TOTAL_KEY: []},
        settings,
        execution,
    )
    if failures:
        raise FitError(failures[TOTAL_KEY])
    total_run = series[TOTAL_KEY]
    if TIME_LIMIT_NOTE in total_run.notes:
        raise DeadlineExceededError
    row = total_run.ranking.get_row(total_run.recommendation.name)
    return TotalModel(row.candidate, row.forecasts.copy(), plan.actuals.values)


def _forecast_total(
    model: TotalModel, plan: BacktestPlan, horizon: int
) -> tuple[FloatArray, SeriesRun]:
    """Fit `model` to the data of `plan`. Raise `FitError` if that fails.

    Return its forecast means, (horizon,), and a run whose leaderboard has only its row.
    """
    data = plan.data
    row = Trial(model.candidate, CandidateMetadata(TOTAL_KEY, 0), model.forecasts)
    leaderboard = rank_trials([row], plan.metric, plan.folds, plan.actuals, data.y.index)
    fit = Fitter({TOTAL_KEY: data}).fit(TOTAL_KEY, model.candidate)
    prediction = fit.predict(encode_future_regressors(data, horizon))
    backtest_errors = leaderboard.get_backtest_errors(TOTAL_KEY)
    assert backtest_errors is not None
    forecast = calibrate_forecast(prediction, backtest_errors, build_target_window(data, horizon))
    total_run = SeriesRun(data, data, leaderboard, Recommendation(TOTAL_KEY, ""), None, ())
    return forecast.steps.mean, total_run


def _sum_series(series: list[TimeSeries], longest: TimeSeries) -> TimeSeries:
    """Return the sum of `series` on the index of `longest`.

    A series counts as zero before it starts. Its gaps are imputed, up to `MAX_IMPUTED_SHARE`.
    """
    index = longest.y.index
    values, imputed = np.zeros((2, len(index)))
    for data in series:
        y = fill_gaps(data.masked_values, data.season_length)
        values[-len(y) :] += y
        imputed[-len(y) :] += np.where(np.isnan(data.masked_values), y, 0)
    is_observed = imputed <= MAX_IMPUTED_SHARE * values
    has_shared_holidays = all(data.holidays == longest.holidays for data in series)
    y = pd.Series(values, index, name=TOTAL_KEY).where(is_observed)
    no_regressors = pd.DataFrame(index=index)
    holidays = longest.holidays if has_shared_holidays else Holidays()
    return TimeSeries(
        y,
        longest.seasons,
        no_regressors,
        no_regressors,
        holidays=holidays,
        reading=longest.reading if "retail_calendar" in longest.reading else {},
        week_label=longest.week_label,
        preprocess=longest.preprocess,
    )


def _compute_total_weight(series_runs: list[SeriesRun], total_run: SeriesRun) -> float:
    """Return the weight of the total's forecast, in [0, 1], against the bottom-up sum.

    It is exp(-n * log(max(r, 1))**2). r is the ratio of the total's absolute backtest errors to
    those of the bottom-up sum, and n = ORIGIN_SAMPLE_SIZE * origins * sqrt(horizon).
    """
    errors, origin_count = align_backtest_errors([*series_runs, total_run])
    is_tested = ~np.isnan(errors[-1])
    direct_loss, bottom_up_loss = (
        np.abs(level_errors[is_tested]).sum()
        for level_errors in (errors[-1], np.nansum(errors[:-1], axis=0))
    )
    if not bottom_up_loss > 0:
        return 0.0
    log_loss_ratio = np.log(max(direct_loss / bottom_up_loss, 1))
    sample_size = ORIGIN_SAMPLE_SIZE * origin_count * np.sqrt(errors.shape[2])
    return float(np.exp(-sample_size * log_loss_ratio**2))
