"""The chart and table of the issued forecast's decomposition."""

from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from reports.charts import Chart, Line, Plot, ReferenceLine
from reports.document import Block, Section
from selection.base.errors import InputError
from selection.ensemble.combination import get_members
from selection.evaluation.windows import encode_future_regressors
from selection.models.registry import get_candidate_family
from selection.pipeline.fitted_model import Model, decompose_model_forecast
from selection.reporting.forecast_summary import ForecastSummary
from selection.results.run import SeriesRun

MAX_DISPLAYED_PARTS = 6  # The smallest regressors and holidays are summed to fit this count.
MAX_DISPLAYED_STEPS = 168  # Limits the size of the page. The .xlsx and .json tables are whole.
RESERVED_COLUMNS = ("time", "origin", "forecast", "Other parts")
HEADINGS = {"trend": "Trend", "seasonal": "Season"}
CAPTION = (
    "The parts add up to the forecast. A regressor's part is measured from its past median, and a "
    "holiday's from an ordinary day."
)
OPTIONAL_BACKEND_NOTE = (
    "A report does not run the neural network of this model, which is slow to start. Call "
    "result.decompose_forecast() for the parts of its forecast."
)


@dataclass(frozen=True, eq=False)
class ForecastParts:
    """The parts of the forecast that `series_run` has issued with `model`, computed on demand."""

    series_run: SeriesRun
    model: Model | None
    summary: ForecastSummary

    @property
    def is_supported(self) -> bool:
        """Whether there is a forecast, and its model needs no optional backend."""
        if self.model is None or self.series_run.forecast is None:
            return False
        candidate = self.series_run.ranking.get_row(self.model.name).candidate
        members = get_members(candidate).values() or [candidate]
        return not any(get_candidate_family(member).tags.extra for member in members)

    @cached_property
    def _outcome(self) -> pd.DataFrame | str:
        """The parts by time, or the reason to report for their absence, which may be empty."""
        if self.model is None or self.series_run.forecast is None:
            return ""
        if not self.is_supported:
            return OPTIONAL_BACKEND_NOTE
        try:
            known = encode_future_regressors(self.series_run.data, len(self.summary.times))
            frame = decompose_model_forecast(self.model, known, self.series_run.forecast)
        except InputError as error:
            return str(error)
        names = {name: f"{name} (part)" for name in RESERVED_COLUMNS}
        return frame.rename(columns=names).rename_axis("time")

    def to_frame(self) -> pd.DataFrame:
        """Return every part, with a `time` column."""
        return pd.DataFrame() if isinstance(self._outcome, str) else self._outcome.reset_index()

    def build_chart(self) -> Chart:
        """Return a plot of each displayed part, or one empty plot if the model failed."""
        title = "The forecast by part"
        if isinstance(self._outcome, str):
            return Chart(title, self._outcome, [Plot([])])
        plots = [
            Plot(
                [
                    Line(part.index, part.to_numpy(), "forecast"),
                    *([] if name == "trend" else [ReferenceLine(0)]),  # It would flatten a trend.
                ],
                HEADINGS.get(str(name), str(name)),
                y_label=self.summary.measure.units,
                format_x=self.summary.time_formatter.format_time,
            )
            for name, part in _select_displayed_parts(self._outcome).items()
        ]
        return Chart(title, self._format_caption(), plots, 1.7, min(len(plots), 2), is_wide=True)

    def build_blocks(self, charts: list[Chart]) -> list[Block]:
        """Return the blocks of the section, with any `charts` before its table."""
        if isinstance(self._outcome, str):
            return [self._outcome] if self._outcome else []
        frame = _select_displayed_parts(self._outcome)
        frame = frame.assign(forecast=frame.sum(axis=1))
        table = self.summary.build_table(
            frame.reset_index(), "" if charts else self._format_caption()
        )
        table = replace(table, headings={**table.headings, **HEADINGS})
        return [*charts, Section("The parts as a table", [table])] if charts else [table]

    def _format_caption(self) -> str:
        if len(self._outcome) <= MAX_DISPLAYED_STEPS:
            return CAPTION
        return f"{CAPTION} These are the first {MAX_DISPLAYED_STEPS} steps."


def _select_displayed_parts(parts: pd.DataFrame) -> pd.DataFrame:
    """Return the trend and the nonzero `parts`, with the smallest summed as "Other parts"."""
    parts = parts.iloc[:MAX_DISPLAYED_STEPS]
    sizes = parts.drop(columns=list(HEADINGS)).abs().max()
    names = list(sizes[sizes > 0].sort_values(ascending=False, kind="stable").index)
    names = ["trend", *(["seasonal"] if parts["seasonal"].any() else []), *names]
    if len(names) <= MAX_DISPLAYED_PARTS:
        return parts[names]
    kept, others = names[: MAX_DISPLAYED_PARTS - 1], names[MAX_DISPLAYED_PARTS - 1 :]
    return parts[kept].assign(**{"Other parts": parts[others].sum(axis=1)})
