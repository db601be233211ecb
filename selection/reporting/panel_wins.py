"""Report which rows and families have the lowest backtest loss on the series of a panel."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from reports.document import Table
from reports.numbers import format_percent
from selection.results import wins
from selection.results.run import Run

FAMILY_HEADINGS = {
    "family": "Family",
    "series": "Series",
    "wins": "Wins",
    "better_than_recommended": "Better than recommended",
    "worse_than_recommended": "Worse than recommended",
}
FAMILY_CAPTION = (
    "Wins by family: on how many series its best model had the lowest backtest error, and on how "
    "many it did better or worse than the recommended one. A tie is a win for both families."
)
SERIES_CAPTION = (
    "The margin is how much less backtest error the best model had than the recommended one. "
    "The best of many owes some of that to luck."
)


@dataclass(frozen=True, eq=False)
class PanelWins:
    """The tables of `panel.best_models` and `panel.family_wins`, formatted for a report."""

    run: Run

    @cached_property
    def best_models(self) -> pd.DataFrame:
        return wins.build_best_model_table(self.run)

    @cached_property
    def family_wins(self) -> pd.DataFrame:
        return wins.build_family_win_table(self.run)

    def describe_margins(self) -> str:
        """Return a sentence that counts the series on which the recommended row is not the best."""
        margins = self.best_models["margin"]
        if (positive_margins := margins[margins > 0]).empty:
            return "No model had a lower backtest error than the recommended one on any series."
        return (
            f"Another model had a lower backtest error on {len(positive_margins):,} of "
            f"{len(margins):,} series, by a median of {format_percent(positive_margins.median())}."
        )

    def add_series_columns(self, table: Table, keys: Sequence[Hashable]) -> Table:
        """Return `table` with the best row and its margin. Its first rows are the series `keys`."""
        indices = {key: index for index, key in enumerate(self.run.series)}
        rows = self.best_models.iloc[[indices[key] for key in keys]].reset_index(drop=True)
        return replace(
            table,
            frame=table.frame.assign(best_model=rows["model"], margin=rows["margin"]),
            caption=f"{table.caption} {SERIES_CAPTION}",
            headings={**table.headings, "best_model": "Best in backtests", "margin": "Margin"},
            formatters={**table.formatters, "margin": format_percent},
        )

    def build_family_table(self) -> Table:
        frame = self.family_wins[list(FAMILY_HEADINGS)]
        formatters = dict.fromkeys(frame.columns[1:], "{:,}".format)
        return Table(frame, FAMILY_CAPTION, FAMILY_HEADINGS, formatters, row_header="family")
