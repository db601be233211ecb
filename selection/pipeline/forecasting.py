"""Forecasts of a run's series: issued forecasts, scenarios, hindcasts and holdouts."""

import bisect
import contextlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from selection.base.arrays import FloatArray
from selection.base.errors import InputError
from selection.base.failures import Failure
from selection.base.formatting import format_list, format_option, pluralize
from selection.base.notes import Note, NoteCode, Severity
from selection.calibration.distribution import Forecast
from selection.calibration.intervals import calibrate_forecast
from selection.calibration.paths import select_steps
from selection.data import TimeSeries
from selection.ensemble.combination import assemble_prediction, get_members
from selection.evaluation.execution import ExecutionConfig
from selection.evaluation.global_models import Time, select_refit_times
from selection.evaluation.windows import (
    build_target_window,
    encode_future_regressors,
    get_frequency_key,
)
from selection.models.prediction import Prediction
from selection.models.protocol import Candidate
from selection.pipeline import reconciliation
from selection.pipeline.fitted_model import format_refit_failure, pad_future_regressors
from selection.pipeline.fitting import Fitter, has_isolated_zeros
from selection.pipeline.preprocessing_notes import (
    build_bound_notes,
    build_closure_notes,
    build_collinearity_notes,
    build_outlier_notes,
)
from selection.ranking.holdout import drop_holdout, get_holdout_regressors, score_holdout
from selection.results.issued import IssuedForecast
from selection.results.run import Run, SeriesRun

# By series id: the prediction or failure of each candidate.
type PredictionsBySeries = Mapping[Hashable, Mapping[Candidate, Prediction | Failure]]

NO_FUTURE_NOTE = Note(
    NoteCode.FUTURE,
    "No forecast is issued, so none joins the track record, until the known regressors' future is "
    f"given with {format_option('future')}.",
)
RECONCILED_NOTE = Note(
    NoteCode.GENERAL,
    "The forecast is reconciled with a direct forecast of the total of all the series.",
)


def get_future_regressors(
    series: Mapping[Hashable, TimeSeries], horizon: int
) -> dict[Hashable, FloatArray]:
    """Return the known regressors over `horizon` steps, for the `series` whose data have them."""
    futures = {}
    for key, data in series.items():
        with contextlib.suppress(InputError):
            futures[key] = encode_future_regressors(data, horizon)
    return futures


def issue_forecasts(
    run: Run,
    fitter: Fitter,
    keys: Iterable[Hashable],
    n_jobs: int | None,
    predictions: PredictionsBySeries | None = None,
) -> Run:
    """Return `run` with a new issued forecast for each of `keys`.

    `predictions` holds any that are already computed. A series without future regressors gets a
    note instead of a forecast.
    """
    run = reconciliation.search_total(run, ExecutionConfig(n_jobs))
    series = dict(run.series)
    futures = get_future_regressors({key: series[key].data for key in keys}, run.horizon)
    model_names = {key: [series[key].recommendation.name] for key in futures}
    predictions = _complete_predictions(
        run, fitter, model_names, futures, n_jobs, predictions or {}
    )
    forecasts = _forecast_recommended(run, predictions, n_jobs)
    for key in keys:
        series_run = replace(
            series[key], forecast=None, failure=None, forecast_notes=(NO_FUTURE_NOTE,)
        )
        if key in futures:
            series_run = _record_forecast(series_run, forecasts[key], predictions[key])
        window = fitter.get_window(key)
        notes = (
            *series_run.forecast_notes,
            *build_closure_notes(window),
            *build_bound_notes(window, run.horizon),
            *build_collinearity_notes(window),
            *build_outlier_notes(window),
        )
        series[key] = replace(series_run, forecast_notes=notes)
    return replace(run, series=series)


def compute_scenario_forecasts(
    run: Run, fitter: Fitter, futures: Mapping[Hashable, FloatArray], n_jobs: int | None
) -> dict[Hashable, Forecast | Failure]:
    """Return each series' forecast or failure for the regressors `futures`, without issuing it.

    Each array of `futures` is (horizon, columns), and so sets the horizon.
    """
    model_names = {key: [run.series[key].recommendation.name] for key in futures}
    padded = {key: pad_future_regressors(future, run.horizon) for key, future in futures.items()}
    predictions = _complete_predictions(run, fitter, model_names, padded, n_jobs, {})
    return {
        key: result
        if isinstance(result, Failure)
        else select_steps(result, slice(len(futures[key])))
        for key, result in _forecast_recommended(run, predictions, n_jobs).items()
    }


def add_hindcasts(run: Run, keys: Sequence[Hashable], n_jobs: int | None) -> Run:
    """Return `run` with a forecast of the values that `health` tests, for each of `keys`.

    The model in use is fitted to the data before those values.
    """
    if not keys:
        return run
    truncated = {}
    for key, series_run in run.series.items():
        y, observed = (
            part.iloc[: series_run.window_origin + 1]
            for part in (series_run.data.y, series_run.data.observed)
        )
        truncated[key] = replace(series_run, data=replace(series_run.data, y=y, observed=observed))
    training_data = {key: series_run.data for key, series_run in truncated.items()}
    futures = {
        key: get_holdout_regressors(run.series[key].data, training_data[key]) for key in keys
    }
    should_reconcile = (
        run.should_reconcile and len({len(future) for future in futures.values()}) == 1
    )
    earlier_run = replace(run, series=truncated, should_reconcile=should_reconcile)
    fitter = Fitter(training_data, cutoffs=_compute_cutoffs(training_data))
    series = dict(run.series)
    for key, forecast in compute_scenario_forecasts(earlier_run, fitter, futures, n_jobs).items():
        if isinstance(forecast, Forecast):
            hindcast = _to_issued_forecast(truncated[key], forecast)
            series[key] = replace(series[key], hindcast=hindcast)
    return replace(run, series=series)


def evaluate_holdouts(
    run: Run,
    names: Mapping[Hashable, Sequence[str]],
    n_jobs: int | None,
    fitter: Fitter | None = None,
    predictions: PredictionsBySeries | None = None,
) -> Run:
    """Return `run` with the rows `names` first in each series' holdout.

    Rows that already have a holdout forecast are not forecast again. `fitter` and `predictions`, if
    given, must come from the data without the holdout.
    """
    training_data = {
        key: drop_holdout(series_run.searched_data, run.settings.holdout)
        for key, series_run in run.series.items()
    }
    fitter = fitter or Fitter(training_data)
    fitter.cutoffs = _compute_cutoffs(training_data)
    series = dict(run.series)
    scored_forecasts = {key: _get_holdout_forecasts(series[key]) for key in names}
    unscored_names = {
        key: [name for name in names[key] if name not in scored_forecasts[key]] for key in names
    }
    futures = {
        key: get_holdout_regressors(series[key].searched_data, training_data[key]) for key in names
    }
    predictions = _complete_predictions(
        run, fitter, unscored_names, futures, n_jobs, predictions or {}
    )
    for key, columns in scored_forecasts.items():
        series_run = series[key]
        for name in unscored_names[key]:
            forecast = _calibrate_row(series_run, name, training_data[key], predictions[key], None)
            if not isinstance(forecast, Failure):
                columns[name] = forecast.steps.get_interval_columns()
        if ordered_columns := {
            name: columns[name] for name in (*names[key], *columns) if name in columns
        }:
            training_length = len(training_data[key].y)
            holdout = score_holdout(
                series_run.searched_data,
                training_length,
                ordered_columns,
                run.settings.metric or "mase",
            )
            series[key] = replace(series_run, holdout=holdout)
    return replace(run, series=series)


def _get_holdout_forecasts(series_run: SeriesRun) -> dict[str, dict[str, FloatArray]]:
    """Return the holdout forecasts by model. Those of format 1 panels are NaN, and omitted."""
    columns_by_model = series_run.holdout.get_columns_by_model() if series_run.holdout else {}
    return {
        name: columns
        for name, columns in columns_by_model.items()
        if not np.isnan(columns["forecast"]).all()
    }


def _complete_predictions(
    run: Run,
    fitter: Fitter,
    names: Mapping[Hashable, Sequence[str]],
    futures: Mapping[Hashable, FloatArray],
    n_jobs: int | None,
    predictions: PredictionsBySeries,
) -> PredictionsBySeries:
    """Return `predictions` plus any that the rows `names`, or their members, still need."""
    requests = {}
    for key, model_names in names.items():
        rows = [run.series[key].ranking.get_row(name).candidate for name in model_names]
        candidates = dict.fromkeys(
            candidate for row in rows for candidate in get_members(row).values() or [row]
        )
        requests[key] = (
            [candidate for candidate in candidates if candidate not in predictions.get(key, {})],
            futures[key],
        )
    new_predictions = fitter.predict_many(requests, n_jobs)
    return {key: {**predictions.get(key, {}), **new_predictions[key]} for key in names}


def _forecast_recommended(
    run: Run, predictions: PredictionsBySeries, n_jobs: int | None
) -> dict[Hashable, Forecast | Failure]:
    """Return the forecast of each series' model in use, reconciled if `run.should_reconcile`."""

    def calibrate_series(key: Hashable, factor: FloatArray | float = 1.0) -> Forecast | Failure:
        series_run = run.series[key]
        return _calibrate_row(
            series_run,
            series_run.recommendation.name,
            series_run.data,
            predictions[key],
            run.horizon,
            factor,
        )

    results = {key: calibrate_series(key) for key in predictions}
    base_forecasts = {
        key: result for key, result in results.items() if isinstance(result, Forecast)
    }
    for key, factor in reconciliation.compute_scale_factors(run, base_forecasts, n_jobs).items():
        scaled = calibrate_series(key, factor)
        assert isinstance(scaled, Forecast)
        results[key] = replace(
            scaled, reconciliation_shift=scaled.steps.mean - base_forecasts[key].steps.mean
        )
    return results


def _calibrate_row(
    series_run: SeriesRun,
    name: str,
    data: TimeSeries,
    predictions: Mapping[Candidate, Prediction | Failure],
    run_horizon: int | None,
    factor: FloatArray | float = 1.0,
) -> Forecast | Failure:
    """Return the calibrated forecast of row `name` from the end of `data`, scaled by `factor`."""
    prediction = assemble_prediction(series_run.ranking.get_row(name).candidate, predictions)
    if isinstance(prediction, Failure):
        return Failure(prediction.code, format_refit_failure(name, prediction))
    backtest_errors = series_run.ranking.get_backtest_errors(name)
    assert backtest_errors is not None
    window = build_target_window(data, len(prediction.center))
    return calibrate_forecast(prediction, backtest_errors, window, factor, run_horizon)


def _record_forecast(
    series_run: SeriesRun,
    forecast: Forecast | Failure,
    predictions: Mapping[Candidate, Prediction | Failure],
) -> SeriesRun:
    """Return `series_run` with `forecast` issued, unless it duplicates the last issued one."""
    if isinstance(forecast, Failure):
        return replace(series_run, failure=forecast, forecast_notes=())
    issued, new_forecast = series_run.issued, _to_issued_forecast(series_run, forecast)
    if not issued or not new_forecast.is_duplicate_of(issued[-1]):
        issued = (*issued, new_forecast)
    notes = _build_model_notes(series_run, predictions)
    if forecast.reconciliation_shift is not None:
        notes = (*notes, RECONCILED_NOTE)
    return replace(series_run, forecast=forecast, issued=issued, forecast_notes=notes)


def _to_issued_forecast(series_run: SeriesRun, forecast: Forecast) -> IssuedForecast:
    values = np.array(list(forecast.steps.get_interval_columns().values()))
    return IssuedForecast(series_run.recommendation.name, series_run.data.y.index[-1], values)


def _build_model_notes(
    series_run: SeriesRun, predictions: Mapping[Candidate, Prediction | Failure]
) -> tuple[Note, ...]:
    """Return notes on how the model in use differs from the one that was backtested."""
    y, notes = series_run.data.masked_values, []
    backtested_values = series_run.searched_data.y.iloc[: len(series_run.ranking.times)]
    if has_isolated_zeros(y) and not (backtested_values <= 0).any():
        message = (
            f"Log-transformed models treat the {pluralize(int((y <= 0).sum()), 'value')} at or "
            "below zero as missing."
        )
        notes.append(Note(NoteCode.GENERAL, message))
    members = get_members(series_run.ranking.get_row(series_run.recommendation.name).candidate)
    failures = {
        name: predictions[member]
        for name, member in members.items()
        if isinstance(predictions[member], Failure)
    }
    if failures:
        data_label, hint, severity = "updated", " Search again.", Severity.WARNING
        if series_run.data is series_run.searched_data:
            data_label, hint, severity = "full", "", Severity.INFO
        message = (
            f"{series_run.recommendation.name} excludes {format_list(failures, 4)}, which "
            f"cannot be fitted to the {data_label} data: {next(iter(failures.values()))}.{hint}"
        )
        notes.append(Note(NoteCode.FAILURES, message, severity))
    return tuple(notes)


def _compute_cutoffs(training_data: Mapping[Hashable, TimeSeries]) -> dict[Hashable, Time]:
    """Return, for each series, the last time that its global models may train on.

    A global model that forecasts one series' holdout must not see other series at those times.
    """
    end_times: dict[str, list[Time]] = {}
    for data in training_data.values():
        end_times.setdefault(get_frequency_key(data), []).append(data.y.index[-1])
    refit_times = {
        frequency: select_refit_times(times, max_count=2) for frequency, times in end_times.items()
    }
    cutoffs = {}
    for key, data in training_data.items():
        times = refit_times[get_frequency_key(data)]
        cutoffs[key] = times[bisect.bisect_right(times, data.y.index[-1]) - 1]
    return cutoffs
