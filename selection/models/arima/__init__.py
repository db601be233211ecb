"""ARIMA and SARIMA by exact maximum likelihood."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from search_spaces import Arima, Sarima
from selection.base.arrays import FloatArray, IntArray
from selection.base.errors import FitError
from selection.base.failures import Failure, FailureCode
from selection.features.seasonality import has_two_cycles, is_short_seasonal
from selection.features.window import Window
from selection.models.arima.candidates import (
    ArimaCandidate,
    GridCandidate,
    OrderCandidate,
    OrderGrid,
    build_order_grid,
    build_sweep_configs,
    from_json,
    get_seasonal_lag,
    has_regression_settings,
    to_json,
    to_sarima,
)
from selection.models.arima.differencing import apply_differencing, describe_differencing_tests
from selection.models.arima.entries import OrderEntry, build_order_leaderboard, build_order_record
from selection.models.arima.fitted import OrderFit
from selection.models.arima.grid_fit import GridFitResult
from selection.models.arima.metadata import build_metadata, build_unresolved_metadata, list_choices
from selection.models.arima.order_selection import (
    fit_orders,
    group_orders,
    run_differencing_tests,
    select_best_order,
)
from selection.models.arima.refiltering import generate_means
from selection.models.arima.regression_reports import (
    build_regressor_table,
    describe_regression,
    validate_regression,
)
from selection.models.arima.sweep import build_window_grid, fit_order_grid
from selection.models.effort import get_default_effort, is_long_series
from selection.models.family import Defaults, Family, SearchContext, Tags
from selection.models.logit import add_logit_scale
from selection.models.mixture import MixtureFit
from selection.models.preprocessed import add_preprocessing
from selection.models.protocol import Forecasts, LocalModel
from selection.models.refits import backtest_jointly

__all__ = [
    "EXACT",
    "FAMILY",
    "OrderCandidate",
    "OrderEntry",
    "apply_differencing",
    "build_order_leaderboard",
    "build_order_record",
    "build_regressor_table",
    "build_sweep_configs",
    "describe_differencing_tests",
    "describe_regression",
    "fit_orders",
    "group_orders",
    "run_differencing_tests",
    "select_best_order",
    "to_sarima",
    "validate_regression",
]

# The limit on p + q + P + Q in a default search. On M3 and Tourism, a fifth term took 30% more
# time and forecast no better. `Sarima()` and `select_order` go to 5.
DEFAULT_MAX_ORDER = 4


@dataclass(frozen=True, eq=False)
class _GroupFit:
    """One sweep, and the rows that each candidate of a group uses until the next refit."""

    grid_fit: GridFitResult
    rows: IntArray  # each candidate's row; the best row for a `GridCandidate`
    # rows and weights, by index of a `GridCandidate`
    members: dict[int, tuple[IntArray, FloatArray]]
    failures: dict[int, Failure]
    later_means: Iterator[FloatArray | Failure]  # of each window without a refit, in order


def propose_candidates(space: Sarima | Arima, context: SearchContext) -> list[ArimaCandidate]:
    """Return each fixed order of `space`, and each grid's automatic selection and average."""
    space = to_sarima(space)
    configs = build_sweep_configs(space, context.seasons, "aicc")
    # A short seasonal series, such as two years of weeks, is too short to test D. Its previous
    # cycle is still the best predictor of a seasonal peak, so D = 1 is tried too.
    configs += [
        replace(config, D=1)
        for config in configs
        if config.D is None and is_short_seasonal(context.min_observation_count, config.m)
    ]
    candidates: list[ArimaCandidate] = []
    for config in configs:
        grid = build_order_grid(space, config.m, context.min_observation_count)
        has_several_orders = (
            len(build_order_grid(space, config.m, context.series_length).orders) > 1
        )
        if not (has_several_orders and context.automatic_only):
            candidates += [
                OrderCandidate(config, order, constant) for order, constant in grid.pairs
            ]
        if has_several_orders:
            candidates += [GridCandidate(config, space, is_average) for is_average in (False, True)]
    return candidates


def backtest_candidates(
    candidates: Sequence[ArimaCandidate], windows: Sequence[Window]
) -> list[Forecasts]:
    """Fit `candidates`, which share a config, on `windows[0]`, and forecast from every window."""
    fixed_grid = OrderGrid.from_pairs(
        tuple(
            [
                (candidate.order, candidate.constant)
                for candidate in candidates
                if type(candidate) is OrderCandidate
            ]
        )
    )
    grid_candidates = {
        i: candidate for i, candidate in enumerate(candidates) if type(candidate) is GridCandidate
    }
    fixed_indices = np.delete(np.arange(len(candidates)), list(grid_candidates))

    def fit_group(window: Window) -> _GroupFit:
        grids = {
            i: build_window_grid(candidate.space, candidate.config, window)
            for i, candidate in grid_candidates.items()
        }
        grid_fit = fit_order_grid(candidates[0].config, window, fixed_grid, *grids.values())
        rows = np.zeros(len(candidates), dtype=np.int64)
        rows[fixed_indices] = grid_fit.get_rows(fixed_grid)
        failed_indices = fixed_indices[grid_fit.has_failed[rows[fixed_indices]]].tolist()
        failures = {
            i: Failure(FailureCode.MODEL, grid_fit.describe_failure(rows[i]))
            for i in failed_indices
        }
        members = {}
        for i, candidate in grid_candidates.items():
            try:
                members[i] = grid_fit.compute_weights(grids[i], candidate.is_average)
                rows[i] = members[i][0][0]
            except FitError as error:
                failures[i] = Failure.from_error(error)
        is_required = np.zeros(len(grid_fit.loglik), dtype=bool)
        is_required[np.concatenate([rows, *(indices for indices, _ in members.values())])] = True
        later_windows = [later for later in windows if not later.refit]
        later_means = generate_means(grid_fit, is_required, later_windows)
        return _GroupFit(grid_fit, rows, members, failures, later_means)

    def forecast_group(group_fit: _GroupFit, window: Window) -> Forecasts:
        grid_fit, rows = group_fit.grid_fit, group_fit.rows
        means = grid_fit.mean if window.refit else next(group_fit.later_means)
        if isinstance(means, Failure):
            raise FitError(means)
        mean = means[rows]
        for i, (members, weights) in group_fit.members.items():
            mean[i] = weights @ means[members]
        metadata = (
            ()
            if window.horizon
            else build_metadata(candidates, grid_fit, rows.tolist(), len(window.y))
        )
        choices = list_choices(candidates, grid_fit, rows.tolist()) if window.refit else ()
        mean = grid_fit.structure.transform.invert(mean)
        return Forecasts(mean, group_fit.failures, metadata, choices)

    return backtest_jointly(
        windows, fit_group, forecast_group, lambda: list(map(build_unresolved_metadata, candidates))
    )


def fit_candidate(candidate: ArimaCandidate, window: Window) -> OrderFit | MixtureFit:
    """Fit `candidate` on `window`. Raise `FitError` if it cannot be fitted."""
    if isinstance(candidate, GridCandidate):
        grid = build_window_grid(candidate.space, candidate.config, window)
        grid_fit = fit_order_grid(candidate.config, window, grid)
        rows, weights = grid_fit.compute_weights(grid, candidate.is_average)
        member_rows = tuple(rows.tolist())
        members = tuple(OrderFit(grid_fit, row, member_rows) for row in member_rows)
        return MixtureFit(members, weights) if candidate.is_average else members[0]
    single_grid = candidate.single_order_grid
    grid_fit = fit_order_grid(candidate.config, window, single_grid)
    row = int(grid_fit.get_rows(single_grid)[0])
    if grid_fit.has_failed[row]:
        raise FitError(grid_fit.describe_failure(row))
    return OrderFit(grid_fit, row)


def _get_default_spaces(name: str, context: SearchContext) -> list[Sarima | Arima]:
    """Return the default spaces, tuned on M3, Tourism, and long daily and hourly business data."""
    transform = (None, "log") if context.is_positive else None
    grid = Sarima(d=(None, 1), transform=transform, effort=get_default_effort(context))
    if is_long_series(context) and get_seasonal_lag(grid, context.seasons) > 1:
        # Over many cycles, a seasonal MA term cancels an unnecessary difference.
        return [replace(grid, p=(0, 1, 2), q=(0, 1, 2), P=(0, 1), D=(1,), Q=(0, 1))]
    grid = replace(grid, max_order=DEFAULT_MAX_ORDER)
    if has_two_cycles(context.series_length, context.seasons):
        return [grid]
    return [grid, Arima(0, 1, 0, constant=True, effort=grid.effort)]


EXACT = LocalModel(fit_candidate, backtest_candidates)  # without preprocessing, for `select_order`
_PREPROCESSED = add_preprocessing(EXACT, estimates_known=True)
_UNPREPROCESSED = add_logit_scale(EXACT)


def _get_model(item: Sarima | Arima | ArimaCandidate) -> LocalModel[ArimaCandidate]:
    """Return the model of a space or a candidate.

    Preprocessing would remove the lags, pulses and shifts that regression settings estimate.
    """
    space = item if isinstance(item, Sarima | Arima) else item.config.regression
    return _UNPREPROCESSED if space and has_regression_settings(space) else _PREPROCESSED


FAMILY = Family[Sarima | Arima, ArimaCandidate](
    names=("sarima",),
    spaces=(Arima, Sarima),
    defaults=Defaults(_get_default_spaces, is_enabled=lambda context: True),
    propose=propose_candidates,
    model=_get_model,
    tags=Tags(regressors=("known", "observed")),
    to_json=to_json,
    from_json=from_json,
)
