"""The result of an ARIMA order selection for each series of a panel, as plain data."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from search_spaces import Sarima
from selection.base.failures import Failure
from selection.data import Panel
from selection.evaluation.folds import Splitter
from selection.results.tables import prepend_id_columns

# The columns of the table of orders after the ids, and their types, which allow a failed row.
COLUMN_TYPES = {
    "model": "str",
    **dict.fromkeys(("p", "d", "q", "P", "D", "Q", "m"), "Int64"),
    "constant": "boolean",
    "transform": "str",
    **dict.fromkeys(("loglik", "aic", "aicc", "bic"), "float64"),
    **dict.fromkeys(("aic_group", "notes", "status", "reason"), "str"),
}

type OrderRecord = Mapping[str, Any]  # A series' best order, by the names of COLUMN_TYPES.


@dataclass(frozen=True)
class OrderSettings:
    """The validated settings of `select_order`."""

    spaces: Sequence[Sarima]
    criterion: str
    horizon: int | None
    cv: Splitter | None


@dataclass(frozen=True, eq=False)
class PanelOrderRun:
    """The best order of each series of `panel`, or why it has none."""

    panel: Panel
    settings: OrderSettings
    outcomes: Mapping[Hashable, OrderRecord | Failure]  # by id, unreadable series included
    title: str = ""

    def build_table(self) -> pd.DataFrame:
        """Return a row for each series: its ids, and then the columns of COLUMN_TYPES."""
        records = [
            {"notes": "", "status": "failed", "reason": str(outcome)}
            if isinstance(outcome, Failure)
            else outcome
            for outcome in self.outcomes.values()
        ]
        columns = {
            name: pd.array([record.get(name) for record in records], dtype=dtype)
            for name, dtype in COLUMN_TYPES.items()
        }
        return prepend_id_columns(pd.DataFrame(columns), self.panel, list(self.outcomes))
