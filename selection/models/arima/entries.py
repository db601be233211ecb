"""The fitted orders as rows of the `select_order` leaderboard."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from selection.models.arima.candidates import OrderCandidate
from selection.models.arima.grid_fit import GridFitResult
from selection.models.arima.metadata import (
    build_window_notes,
    format_aic_group,
)
from selection.models.arima.root_notes import describe_roots
from selection.models.criteria import CRITERIA

COLUMNS = (
    *("rank", "model", "p", "d", "q", "P", "D", "Q", "m", "constant", "transform", "loglik"),
    *(*CRITERIA, "aic_group", "status", "reason"),
)
TEXT_COLUMNS = ("model", "transform", "aic_group", "status", "reason")
UNRANKED = 0  # The rank of a failed entry, until it is masked.


@dataclass(frozen=True, eq=False)
class OrderEntry:
    """One fitted order: `row` of `grid_fit`."""

    grid_fit: GridFitResult
    row: int
    name: str
    criterion_value: float  # of the information criterion; NaN if the fit failed
    is_skipped: bool  # by `select_best_order`, because of a unit root

    @property
    def has_failed(self) -> bool:
        return math.isnan(self.criterion_value)

    @property
    def aic_group(self) -> str:
        return format_aic_group(self.grid_fit)

    @property
    def candidate(self) -> OrderCandidate:
        return OrderCandidate(self.grid_fit.config, *self.grid_fit.get_order_choice(self.row))

    @property
    def has_ar_unit_root(self) -> bool:
        return bool(self.grid_fit.has_ar_unit_root[self.row])

    @property
    def has_cancelling_factors(self) -> bool:
        return bool(self.grid_fit.has_cancelling_factors[self.row].any())

    def describe_window(self, series_length: int) -> list[str]:
        """Return notes on the data that the order was fitted to, out of `series_length` steps."""
        return build_window_notes(self.grid_fit, series_length)


def build_order_leaderboard(groups: Sequence[Sequence[OrderEntry]]) -> pd.DataFrame:
    """Return the leaderboard: each of `groups` in its given order, then all failed entries."""
    records = [record for group in groups for record in _build_records(group)]
    records.sort(key=lambda record: record[0] == UNRANKED)
    # pandas infers the type of a list more slowly than NumPy does.
    columns: dict[str, Any] = {
        name: list(values) if name in TEXT_COLUMNS else np.array(values)
        for name, values in zip(COLUMNS, zip(*records, strict=True), strict=True)
    }
    ranks = pd.arrays.IntegerArray(columns["rank"], mask=columns["rank"] == UNRANKED)
    return pd.DataFrame(columns | {"rank": ranks}, copy=False)


def build_order_record(entry: OrderEntry) -> dict[str, Any]:
    """Return the leaderboard row of `entry` without its rank, by column name."""
    return dict(zip(COLUMNS[1:], _build_records([entry])[0][1:], strict=True))


def _build_records(group: Sequence[OrderEntry]) -> list[tuple[Any, ...]]:
    """Return one tuple of COLUMNS for each entry of `group`, ranked in the given order."""
    grid_fits = {entry.grid_fit for entry in group}
    group_name = format_aic_group(group[0].grid_fit)
    criteria = {
        grid_fit: [grid_fit.compute_criterion(criterion).tolist() for criterion in CRITERIA]
        for grid_fit in grid_fits
    }
    root_notes = {grid_fit: describe_roots(grid_fit) for grid_fit in grid_fits}
    setting = group[0].grid_fit.config.transform
    transform = None if setting is None else str(setting)  # A column has one type.
    records = []
    for rank, entry in enumerate(group, 1):
        grid_fit, row, structure = entry.grid_fit, entry.row, entry.grid_fit.structure
        (p, q, P, Q), has_constant = grid_fit.get_order_choice(row)
        model_fields = (entry.name, p, structure.d, q, P, structure.D, Q, structure.m, has_constant)
        scores = (
            math.nan if entry.has_failed else grid_fit.loglik[row],
            *(values[row] for values in criteria[grid_fit]),
        )
        status = (
            ("failed", grid_fit.describe_failure(row))
            if entry.has_failed
            else ("ok", root_notes[grid_fit][row])
        )
        displayed_rank = UNRANKED if entry.has_failed else rank
        records.append((displayed_rank, *model_fields, transform, *scores, group_name, *status))
    return records
