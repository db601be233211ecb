"""Rank the orders of a grid by an information criterion, and report the differencing tests."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from search_spaces import Sarima
from selection.base.errors import FitError
from selection.base.failures import Failure, FailureCode
from selection.features.transforms import IDENTITY
from selection.features.window import Window
from selection.models.arima.candidates import (
    OrderCandidate,
    SweepConfig,
    get_seasonal_lag,
)
from selection.models.arima.differencing import (
    choose_differences,
    choose_seasonal_difference,
    compute_test_statistics,
)
from selection.models.arima.entries import OrderEntry
from selection.models.arima.metadata import format_order_name
from selection.models.arima.structure import Structure
from selection.models.arima.structure_selection import compute_test_series
from selection.models.arima.sweep import build_window_grid, fit_order_grid


def fit_orders(config: SweepConfig, window: Window, space: Sarima) -> list[OrderEntry] | Failure:
    """Fit every order of `space` under `config`, and return one entry for each."""
    try:
        grid = build_window_grid(space, config, window)
        with np.errstate(all="ignore"):
            result = fit_order_grid(config, window, grid)
    except FitError as error:
        return Failure.from_error(error)
    values = result.compute_criterion(config.criterion)
    rows = np.unique(result.get_rows(grid)).tolist()
    is_explicit = space.p and space.q and (config.m == 1 or (space.P and space.Q))
    is_excluded = (result.is_inadmissible & (not is_explicit)).tolist()
    return [
        OrderEntry(
            result, row, format_order_name(result, row), float(values[row]), is_excluded[row]
        )
        for row in rows
    ]


def group_orders(
    results: Sequence[list[OrderEntry] | Failure],
) -> tuple[list[list[OrderEntry]], list[Failure]]:
    """Return the entries by AIC group in rank order, and the failures of groups with no fit."""
    entries_by_group: dict[str, dict[str, OrderEntry]] = {}
    failures = []
    for result in results:
        if isinstance(result, Failure):
            failures.append(result)
            continue
        entries = entries_by_group.setdefault(result[0].aic_group, {})
        for entry in result:
            entries.setdefault(entry.name, entry)
    groups = [sorted(entries.values(), key=_get_rank_key) for entries in entries_by_group.values()]
    failures += [
        Failure(FailureCode.MODEL, first.grid_fit.describe_failure(first.row))
        for first, *_ in groups
        if first.has_failed
    ]
    return [group for group in groups if not group[0].has_failed], failures


def select_best_order(group: Sequence[OrderEntry]) -> OrderEntry:
    """Return the first fitted entry that is not skipped for a unit root, or else the first."""
    return next(
        (entry for entry in group if not entry.is_skipped and not entry.has_failed), group[0]
    )


def run_differencing_tests(window: Window, candidate: OrderCandidate | None = None) -> pd.DataFrame:
    """Return the tests at the d and D of `candidate`, or at the automatic choice.

    The column `selects` is "d" or "D" if the test selected that setting, and else empty.
    """
    selects = {"seasonal strength": "D", "KPSS": "d"}
    if candidate is None:
        m = get_seasonal_lag(Sarima(), window.seasons)
        y = compute_test_series(Structure(0, 0, m, IDENTITY), window)
        D = choose_seasonal_difference(y, m)
        rows = compute_test_statistics(y, choose_differences(y, D, m), D, m)
    else:
        config = candidate.config
        result = fit_order_grid(config, window, candidate.single_order_grid)
        structure = result.structure
        y = compute_test_series(structure, result.window)
        rows = compute_test_statistics(y, structure.d, structure.D, structure.m)
        selects = {test: name for test, name in selects.items() if getattr(config, name) is None}
    return pd.DataFrame([row | {"selects": selects.get(row["test"], "")} for row in rows])


def _get_rank_key(entry: OrderEntry) -> tuple[bool, float, int, int]:
    """Return the sort key of `entry`: failures last, then by criterion and parameter count."""
    return (
        entry.has_failed,
        0.0 if entry.has_failed else entry.criterion_value,
        entry.grid_fit.parameter_count[entry.row],
        entry.row,
    )
