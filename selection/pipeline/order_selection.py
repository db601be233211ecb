"""The steps of `select_order`: fit the orders, compare their groups and describe the best."""

from collections.abc import Sequence

import numpy as np

from search_spaces import Sarima
from selection.base.errors import InputError
from selection.base.event_stream import EventStream
from selection.base.formatting import format_list
from selection.base.notes import Note, NoteCode
from selection.data import TimeSeries
from selection.evaluation.folds import Splitter, filter_usable_folds, plan_folds
from selection.evaluation.plans import BacktestPlan
from selection.evaluation.rolling_origin import RollingOrigin
from selection.evaluation.trials import build_trials
from selection.evaluation.workers import run_tasks
from selection.features.window import Window
from selection.models import arima
from selection.models.criteria import CRITERIA
from selection.models.refits import backtest_local
from selection.results.panel_orders import OrderSettings
from selection.results.requests import get_default_horizon
from selection.results.run import OrderRun

# Orders with comparable likelihoods (the same differencing, transform and sample), best first.
type OrderGroup = list[arima.OrderEntry]


def rank_orders(
    series: TimeSeries,
    window: Window,
    settings: OrderSettings,
    n_jobs: int | None,
    events: EventStream,
) -> OrderRun:
    """Rank the orders of `settings` on `window`, the full window of `series`.

    Raises `InputError` if no order can be fitted.
    """
    groups, notes = compare_orders(series, window, settings, n_jobs, events)
    best = arima.select_best_order(groups[0])
    leaderboard = arima.build_order_leaderboard(groups)
    ranked = [entry for group in groups for entry in group if not entry.has_failed]
    # Reversed, so that the best-ranked entry of each name is kept.
    candidates = {entry.name: entry.candidate for entry in reversed(ranked)}
    return OrderRun(series, settings.criterion, leaderboard, candidates, best.name, tuple(notes))


def compare_orders(
    series: TimeSeries,
    window: Window,
    settings: OrderSettings,
    n_jobs: int | None,
    events: EventStream,
) -> tuple[list[OrderGroup], list[Note]]:
    """Fit the orders as `rank_orders` does. Return their groups, best first, and the notes."""
    spaces, criterion = settings.spaces, settings.criterion
    horizon, cv = settings.horizon, settings.cv
    for space in spaces:
        arima.validate_regression(space, window)
    groups, notes = _fit_order_groups(spaces, window, criterion, n_jobs, events)
    messages = []
    if len(series.observed.columns):
        messages.append(f"The observed regressors {format_list(series.observed)} were not used.")
    if len(groups) == 1 and (cv is not None or horizon is not None):
        messages.append("All the orders are in one AIC group, so cv and horizon were not used.")
    if len(groups) > 1:
        groups = _sort_groups_by_backtest(groups, series, window, cv, horizon, n_jobs, events)
        messages.append(
            f"{CRITERIA[criterion]} cannot compare these {len(groups)} groups, so their winners "
            f"were cross-validated: {groups[0][0].aic_group} had the lowest mean error."
        )
    best = arima.select_best_order(groups[0])
    messages += _describe_best_order(best, groups[0][0], criterion, len(window.y))
    return groups, notes + [Note(NoteCode.GENERAL, message) for message in messages]


def _fit_order_groups(
    spaces: Sequence[Sarima],
    window: Window,
    criterion: str,
    n_jobs: int | None,
    events: EventStream,
) -> tuple[list[OrderGroup], list[Note]]:
    """Fit every order of `spaces` to `window`. Return the groups, and a note for each failure.

    Raises `InputError` if no order can be fitted.
    """
    tasks = [
        (config, window, space)
        for space in spaces
        for config in arima.build_sweep_configs(space, window.seasons, criterion)
    ]
    fits = run_tasks(arima.fit_orders, tasks, n_jobs if len(tasks) > 1 else 1, use_processes=False)
    outcomes = dict(events.track_tasks("Fitting orders", ["sarima"] * len(tasks), fits))
    groups, failures = arima.group_orders([outcomes[index] for index in range(len(tasks))])
    if not groups:
        raise InputError(
            f"No order could be fitted to these {len(window.y)} steps: {failures[0]}. Use a "
            "simpler space, or search, which also has baselines."
        )
    return groups, [
        Note(NoteCode.FAILURES, f"Part of the space was left out: {failure}.")
        for failure in dict.fromkeys(failures)
    ]


def _sort_groups_by_backtest(
    groups: list[OrderGroup],
    data: TimeSeries,
    full_window: Window,
    cv: Splitter | None,
    horizon: int | None,
    n_jobs: int | None,
    events: EventStream,
) -> list[OrderGroup]:
    """Return `groups` in ascending order of the backtest MAE of each group's best order."""
    horizon = horizon or get_default_horizon(data)
    folds, _ = filter_usable_folds(plan_folds(cv or RollingOrigin(), data, horizon), data, horizon)
    plan = BacktestPlan.from_folds(data, folds, "mae")
    fold_windows = plan.build_windows(full_window)[:-1]
    test_length = plan.actuals.values.shape[1]

    def compute_backtest_loss(candidate: arima.OrderCandidate) -> float:
        outcomes = backtest_local(arima.EXACT, [candidate], fold_windows)
        (trial,) = build_trials([candidate], fold_windows, outcomes, 1, test_length)
        return float(plan.actuals.compute_loss(plan.metric, trial.forecasts[None])[0])

    tasks = [(arima.select_best_order(group).candidate,) for group in groups]
    backtests = run_tasks(compute_backtest_loss, tasks, n_jobs, use_processes=False)
    group_names = [group[0].aic_group for group in groups]
    loss_by_index = dict(events.track_tasks("Backtesting AIC groups", group_names, backtests))
    losses = [loss_by_index[index] for index in range(len(groups))]
    # Rounded, so that floating-point noise does not break ties.
    rounded_losses = [float(f"{loss:.9g}") for loss in np.nan_to_num(losses, nan=np.inf)]
    return [groups[index] for index in np.argsort(rounded_losses, kind="stable")]


def _describe_best_order(
    best: arima.OrderEntry, top_ranked: arima.OrderEntry, criterion: str, series_length: int
) -> list[str]:
    """Return messages on why `best` is not `top_ranked`, and on the data that it was fitted to."""
    messages = []
    if best is not top_ranked:
        defect = (
            "an AR root next to the unit circle, which is seldom real"
            if top_ranked.has_ar_unit_root
            else "an MA root next to the unit circle with no differencing, which makes standard "
            "errors too small"
        )
        messages.append(
            f"{top_ranked.name} has the lowest {CRITERIA[criterion]}, but {defect}. The best is "
            f"{best.name}."
        )
    if best.has_cancelling_factors:
        messages.append(
            f"{best.name} has AR and MA factors that nearly cancel, so their coefficients are "
            "poorly identified. Compare it with lower orders."
        )
    messages += arima.describe_regression(best.grid_fit)
    messages += [f"{text[0].upper()}{text[1:]}." for text in best.describe_window(series_length)]
    if np.isinf(best.criterion_value):
        messages.append(
            "Nothing is left to model after differencing: the forecast continues exactly."
        )
    return messages
