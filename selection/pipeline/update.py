"""Update a run after its search, with new data, future regressors or another model."""

import datetime
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from selection.base.errors import InputError
from selection.base.failures import Failure, FailureCode
from selection.data import TimeSeries
from selection.data.periods import reindex_times
from selection.data.updates.updating import (
    PanelUpdate,
    attach_future,
    attach_panel_future,
    update_panel,
    update_series,
)
from selection.pipeline.fitting import Fitter
from selection.pipeline.forecasting import add_hindcasts, evaluate_holdouts, issue_forecasts
from selection.pipeline.reconciliation import is_reconcilable
from selection.ranking.recommendation import Recommendation
from selection.results.aggregates import reject_blank_ids
from selection.results.pooling import RECOMMENDED_ROW_NAME
from selection.results.requests import Future
from selection.results.run import FittedWeights, Run, SeriesRun
from selection.results.staleness import count_stale_steps

NOT_SEARCHED_FAILURE = Failure(FailureCode.NOT_SEARCHED, "It was not searched. Search again.")
REJECTION_PREFIX = "Its new rows were rejected, so it keeps its earlier forecast."


def create_fitter(run: Run) -> Fitter:
    """Return a fitter for the latest data of `run`, which restores its saved weights."""
    return Fitter(
        {key: series_run.data for key, series_run in run.series.items()}, run.fitted_weights
    )


def update_run(
    run: Run, new_data: object, future: Future, read_options: dict[str, Any], n_jobs: int | None
) -> tuple[Run, Fitter]:
    """Return `run` with `new_data` and `future` applied, and a fitter for the result.

    Each changed series issues a forecast of `run.horizon` steps. A series that has no new rows, or
    whose new rows are rejected, is unchanged.
    """
    previous_series = run.series
    if new_data is not None:
        run = _apply_update(run, _read_update(run, new_data, read_options))
        run = replace(run, updated_on=datetime.date.today())
    elif read_options:
        raise InputError(
            f"{next(iter(read_options))}= applies only to new_data, which is None. Pass both."
        )
    run = _apply_update(
        run,
        PanelUpdate(apply_future_regressors(run, future, run.horizon), {}, (), ()),
        is_future_only=True,
    )
    outdated_keys = [
        key for key, series_run in run.series.items() if not _is_current(series_run, run.horizon)
    ]
    if outdated_keys and is_reconcilable(run):
        # Series from earlier partial updates can be reconciled now.
        outdated_keys = list(run.series)
    if new_data is not None or future is not None:
        hindcast_keys = [
            key
            for key in outdated_keys
            # A hindcast stays valid if only future regressors changed.
            if (new_data is not None or not run.series[key].hindcast)
            and _is_hindcast_required(run.series[key], previous_series[key])
        ]
        run = add_hindcasts(run, hindcast_keys, n_jobs)
    fitter = create_fitter(run)
    return issue_forecasts(run, fitter, outdated_keys, n_jobs), fitter


def select_model(run: Run, fitter: Fitter, name: str, n_jobs: int | None) -> Run:
    """Return `run` with row `name` in use for every series, and its forecasts issued."""
    if run.id_name is not None and name == RECOMMENDED_ROW_NAME:
        raise InputError(
            f"{name!r} is not one model. To restore each series' recommendation, call rerank() "
            "(sweepcast rerank)."
        )
    series = {}
    for key, series_run in run.series.items():
        try:
            series[key] = replace(
                series_run,
                recommendation=_build_manual_recommendation(
                    series_run, name, should_show_rank=run.id_name is None
                ),
            )
        except InputError as error:
            raise InputError(f"Series {key!r}: {error}" if run.id_name else str(error)) from None
    run = replace(run, series=series, should_reconcile=False)
    if run.settings.holdout:
        run = evaluate_holdouts(run, dict.fromkeys(series, (name,)), n_jobs)
    return issue_forecasts(run, fitter, list(series), n_jobs)


def apply_future_regressors(run: Run, future: Future, horizon: int) -> dict[Hashable, TimeSeries]:
    """Return the series that `future` covers, with it attached as their future known regressors."""
    if future is None:
        return {}
    if run.id_name is None:
        return {
            key: attach_future(series_run.data, future, horizon)
            for key, series_run in run.series.items()
        }
    searched = {key: series_run.data for key, series_run in run.series.items()}
    panel, stale_steps = replace(run.panel, series=searched), count_stale_steps(run, searched)
    series = attach_panel_future(panel, future, horizon, stale_steps).series
    return {key: data for key, data in series.items() if data is not searched[key]}


def _read_update(run: Run, new_data: object, read_options: dict[str, Any]) -> PanelUpdate:
    """Merge `new_data` into the series of `run`. Raise `InputError` if it updates none of them."""
    if run.id_name is None:
        series = {
            key: update_series(series_run.data, new_data, read_options)
            for key, series_run in run.series.items()
        }
        return PanelUpdate(series, {}, (), ())
    update = update_panel(run.panel, new_data, read_options)
    reject_blank_ids(update.unknown_ids, run.panel.id_names)
    if not run.series.keys() & update.series.keys():
        for key, failure in update.rejected.items():
            raise InputError(f"No series could be updated. {key!r}: {failure}")
        example = f"; it has {update.unknown_ids[0]!r}" if update.unknown_ids else ""
        raise InputError(
            f"The new data has values of none of the run's series, such as "
            f"{next(iter(run.series))!r}{example}. For other series, search again."
        )
    return update


def _apply_update(run: Run, update: PanelUpdate, is_future_only: bool = False) -> Run:
    """Return `run` with the series of `update`, and without their outdated forecasts and weights.

    With `is_future_only`, only future regressors changed, so weights and hindcasts stay valid.
    """
    series, unsearched = dict(run.series), dict(run.unsearched)
    for key, data in update.series.items():
        if key in series:
            issued = tuple(forecast.align_origin(data.y.index) for forecast in series[key].issued)
            hindcast = series[key].hindcast if is_future_only else None
            series[key] = replace(
                series[key], data=data, issued=issued, forecast=None, hindcast=hindcast
            )
        else:
            unsearched[key] = data
    if is_future_only:
        return replace(run, series=series)
    absent_ids = tuple(
        key for key in series if key not in update.series and key not in update.rejected
    )
    valid_weights = {
        key: weights
        for key, weights in run.fitted_weights.local_models.items()
        if key not in update.series
    }
    return replace(
        run,
        series=series,
        unsearched=unsearched,
        failures={**dict.fromkeys(update.unknown_ids, NOT_SEARCHED_FAILURE), **run.failures},
        rejected_updates={
            key: Failure(failure.code, f"{REJECTION_PREFIX} {failure}")
            for key, failure in update.rejected.items()
            if key in series
        },
        absent_count=len(absent_ids),
        absent_ids=absent_ids,
        data_notes=update.notes,
        fitted_weights=FittedWeights(valid_weights),
    )


def _is_current(series_run: SeriesRun, horizon: int) -> bool:
    """Return whether `series_run` has a forecast of `horizon` steps from its latest data."""
    return series_run.forecast is not None and len(series_run.forecast.steps.point) == horizon


def _is_hindcast_required(series_run: SeriesRun, previous: SeriesRun) -> bool:
    """Return whether no issued forecast can be compared with the values that `health` tests.

    `previous` is the series before this update. An issued forecast does not count once the known
    regressors have been revised, because its errors would be due to their old values.
    """
    index, origin = series_run.data.y.index, series_run.window_origin
    step_count = len(index) - 1 - origin
    if step_count == 0:
        return False
    if not (old_known := previous.data.known).columns.empty:
        new_known = reindex_times(old_known.index, series_run.data.known)
        is_revised = (old_known.notna() & (old_known != new_known)).to_numpy().any()
        if is_revised or previous.hindcast:  # The hindcast may be due to an earlier revision.
            return True
    return not any(
        forecast.origin == index[origin] and forecast.values.shape[1] >= step_count
        for forecast in series_run.issued
        if not forecast.is_inherited
    )


def _build_manual_recommendation(
    series_run: SeriesRun, name: str, should_show_rank: bool
) -> Recommendation:
    """Return a recommendation of row `name`. Raise `InputError` if that row cannot forecast."""
    leaderboard = series_run.ranking
    leaderboard.get_usable_row(name)
    if name == series_run.recommendation.name:
        return series_run.recommendation
    rank_text = (
        f" It ranks {leaderboard.row_indices[name] + 1:,} of {leaderboard.ranked_count:,}."
        if should_show_rank
        else ""
    )
    return Recommendation(
        name,
        f"{name} was chosen by hand, in place of {series_run.recommendation.name}.{rank_text}",
        is_revised=True,
    )
