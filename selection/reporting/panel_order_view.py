"""The report content for the result of `select_order_many`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from reports.charts import Chart
from reports.document import Block, Card, Dataset, KeyFigure, Section, Summary, Table
from selection.reporting import leaderboards, provenance
from selection.reporting.formatting import get_heading
from selection.results.aggregates import split_id
from selection.results.panel_orders import PanelOrderRun

MAX_FEATURED_ROWS = 20
CAVEAT = (
    "Each order was chosen by how well it fits its series' past, and no accuracy was measured for "
    "this report. Criteria compare the orders of one series, and never two series."
)


@dataclass(frozen=True, eq=False)
class PanelOrderView:
    """Implements `formats.View` for the order selection of a panel."""

    run: PanelOrderRun

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        return self.run.build_table()

    @cached_property
    def labeled_orders(self) -> pd.DataFrame:
        """The table of orders, with the ids joined in the one text column `series`."""
        id_count = len(self.run.panel.id_names)
        labels = [", ".join(map(str, split_id(key, id_count))) for key in self.run.outcomes]
        return self.leaderboard.iloc[:, id_count:].assign(series=labels)

    @cached_property
    def model_counts(self) -> pd.DataFrame:
        """The number of series of each selected model, most frequent first."""
        return self.leaderboard["model"].value_counts().rename("series").reset_index()

    def build_summary(self) -> Summary:
        criterion = get_heading(self.run.settings.criterion)
        model, count = self.model_counts.iloc[0]
        selected_count = int(self.model_counts["series"].sum())
        failed_count = len(self.leaderboard) - selected_count
        return Summary(
            self._format_title(),
            f"{len(self.leaderboard):,} series · orders compared by {criterion}",
            f"The most frequent model is {model}, for {count:,} of {selected_count:,} series.",
            [
                KeyFigure("Series with an order", f"{selected_count:,}"),
                KeyFigure("Distinct models", f"{len(self.model_counts):,}"),
                KeyFigure("Failed series", f"{failed_count:,}", is_alert=failed_count > 0),
            ],
            [Section("How far to trust it", [CAVEAT])],
        )

    def build_notebook_summary(self) -> tuple[Summary, Table]:
        return self.build_summary(), _build_table(self.model_counts[:MAX_FEATURED_ROWS])

    def get_chart_builders(self) -> dict[str, Callable[[], Chart]]:
        return {}

    def build_sections(self, charts: Mapping[str, Chart]) -> list[Section]:
        return [
            Section("Models", [_build_table(self.model_counts)]),
            Section("Orders", [self._build_order_table()]),
            Section("Failures", self._build_failure_blocks()),
            *self._build_provenance_sections(),
        ]

    def build_cards(self) -> dict[str, Card]:
        return {}

    def build_dataset(self) -> Dataset:
        metadata = {
            "title": self._format_title(),
            "criterion": self.run.settings.criterion,
            "data_notes": self.run.panel.notes,
            "versions": provenance.collect_versions(()),
        }
        return Dataset(metadata, {"orders": self.leaderboard, "models": self.model_counts})

    def _format_title(self) -> str:
        return self.run.title or f"ARIMA orders by {' and '.join(self.run.panel.id_names)}"

    def _build_order_table(self) -> Table:
        orders = self.labeled_orders[self.labeled_orders["status"] == "ok"]
        notes = [
            " ".join(filter(None, [text, reason and f"({reason})"]))
            for text, reason in zip(orders["notes"], orders["reason"], strict=True)
        ]
        return _build_table(orders[["series", "model", "loglik", "aic", "aicc", "bic"]], notes)

    def _build_failure_blocks(self) -> list[Block]:
        failed = self.labeled_orders[self.labeled_orders["status"] != "ok"]
        caption = f"No order was selected for {len(failed):,} series."
        return leaderboards.build_failure_blocks(failed["series"], failed["reason"], caption)

    def _build_provenance_sections(self) -> list[Section]:
        panel, settings = self.run.panel, self.run.settings
        arguments = {
            "space": list(settings.spaces),
            "criterion": settings.criterion,
            "horizon": settings.horizon,
            "cv": settings.cv,
        }
        code = provenance.build_snippet(
            "select_order_many",
            provenance.build_panel_read_arguments(panel, list(panel.series.values())),
            {name: value for name, value in arguments.items() if value is not None},
        )
        return provenance.build_closing_sections(
            panel.notes, "This repeats the selection.", code, ()
        )


def _build_table(frame: pd.DataFrame, row_notes: list[str] | None = None) -> Table:
    """Return `frame` as a sortable table whose rows are named by its first column."""
    return Table(
        frame,
        headings={name: get_heading(name) for name in map(str, frame)},
        is_featured=[index < MAX_FEATURED_ROWS for index in range(len(frame))],
        row_header=str(frame.columns[0]),
        row_notes=row_notes or (),
        is_sortable=True,
    )
