"""The chart and table of what preprocessing changed in a series."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from reports.charts import Chart
from reports.document import Block, Table
from reports.numbers import find_exact_exponent, format_number
from reports.timelines import Timeline, Track
from selection.features.window import Window
from selection.pipeline.adjustments import tabulate_adjustments
from selection.preprocessing import preprocess_window
from selection.reporting.forecast_summary import ForecastSummary
from selection.reporting.timelines import ACTUAL_DIGITS

MAX_FEATURED_ADJUSTMENTS = 12
MAX_DRAWN_STEPS = 1_000  # Limits the size of the page.
LABELS = {"level_shifts": "Level shifts", "outliers": "Outliers", "other": "Imputed or omitted"}
HEADINGS = {
    "adjustment": "Adjustment",
    "count": "Values changed",
    "mean_size": "Mean size",
    "largest_removed": "Largest removed",
    "time": "Time of largest",
}
CAPTION = (
    "What was removed from the data before ETS, Theta and STL were fitted. The effects of holidays "
    "and regressors are added back to their forecasts. result.get_adjustments() lists every value, "
    "for any model, and preprocess=False turns preprocessing off."
)


@dataclass(frozen=True, eq=False)
class AdjustmentSummary:
    """The preprocessing of `window`, which holds the latest data in full."""

    window: Window
    summary: ForecastSummary

    @cached_property
    def _values(self) -> pd.DataFrame:
        return tabulate_adjustments(preprocess_window(self.window).without_regressors)

    @cached_property
    def _changes(self) -> pd.DataFrame:
        return self._values.drop(columns=["value", "adjusted"])

    @cached_property
    def frame(self) -> pd.DataFrame:
        """A row for each adjustment that changed a value, by descending total size.

        A value that was omitted from the fit counts as changed, and has no size.
        """
        changes, rows = self._changes, []
        for name in changes.abs().sum().sort_values(ascending=False, kind="stable").index:
            if len(removed := changes[name][changes[name] != 0]):
                index = np.argmax(removed.abs().fillna(0))
                size = removed.abs().mean()
                rows.append((name, len(removed), size, removed.iloc[index], removed.index[index]))
        return pd.DataFrame(rows, columns=list(HEADINGS))

    def build_chart(self) -> Chart:
        """Return a chart of the series before and after preprocessing, around its last change."""
        last_change = np.flatnonzero((self._changes != 0).any(axis=1))[-1]
        values = self._values.iloc[: last_change + MAX_DRAWN_STEPS // 2].iloc[-MAX_DRAWN_STEPS:]
        exponent = find_exact_exponent(values["value"].to_numpy(), ACTUAL_DIGITS)
        exponent = min(exponent, self.summary.exponent)
        tracks = [
            Track("Data", "alternative", 0, values["value"].to_numpy(), exponent),
            Track("After preprocessing", "actual", 0, values["adjusted"].to_numpy(), exponent),
        ]
        caption = "Where the two lines differ, preprocessing changed the value."
        if len(values) < len(self._values):
            caption += f" These are {len(values):,} steps around the last change."
        pattern, units = self.summary.time_formatter.pattern, self.summary.measure.units
        timeline = Timeline(values.index, pattern, tracks, 0, units)
        return timeline.to_chart("The data before and after preprocessing", caption)

    def build_blocks(self, charts: list[Chart]) -> list[Block]:
        """Return `charts` and the table, or no block if nothing was changed."""
        if self.frame.empty:
            return []
        size_columns = ("mean_size", "largest_removed")
        table = Table(
            self.frame.replace({"adjustment": LABELS}),
            CAPTION,
            HEADINGS,
            {
                **dict.fromkeys(size_columns, format_number),
                "count": "{:,}".format,
                "time": self.summary.time_formatter.format_time,
            },
            is_featured=[index < MAX_FEATURED_ADJUSTMENTS for index in range(len(self.frame))],
            row_header="adjustment",
            units=dict.fromkeys(size_columns, self.summary.measure.units),
        )
        return [*charts, table]
