"""Summarize one forecast as a headline, key figures and a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from reports.document import Block, KeyFigure, Table
from reports.numbers import compute_digit_exponent, format_compact, format_number
from selection.base.arrays import FloatArray
from selection.calibration.distribution import Forecast
from selection.data import TimeSeries
from selection.evaluation.metrics import MEAN_OPTIMAL_METRICS
from selection.reporting.changes import PeriodChange
from selection.reporting.formatting import HEADINGS, TimeFormatter, format_signed_percent
from selection.reporting.measures import Measure
from selection.results.requests import ForecastColumns
from selection.results.run import SeriesRun

MAX_FEATURED_STEPS = 31
MEDIAN_CAPTION = "The forecast is the median, as likely to be too high as too low."
MEAN_CAPTION = "The forecast is the mean, so forecasts add up."
TOTAL_QUANTILE_CAPTION = (
    "A quantile of the total is the amount that suffices with that probability. It comes from "
    "sample paths, and is not the sum of the steps' quantiles."
)


@dataclass(frozen=True, eq=False)
class ForecastValues:
    """A forecast's values, keyed by the column names of the forecast table."""

    steps: Mapping[str, FloatArray]
    total: Mapping[str, float]  # The sum of the means over the horizon, and its bounds.
    is_mean: bool  # Whether the point forecast is the mean instead of the median.
    is_count: bool = False  # Whether the bounds are integers.

    @classmethod
    def from_forecast(
        cls, forecast: Forecast, is_mean: bool, columns: ForecastColumns
    ) -> ForecastValues:
        total = {
            name: float(sums[0]) for name, sums in columns.compute_columns(forecast.total).items()
        }
        return cls(
            columns.compute_columns(forecast.steps),
            total,
            is_mean,
            forecast.steps.is_count,
        )

    @classmethod
    def from_run(cls, run: SeriesRun, columns: ForecastColumns) -> ForecastValues | None:
        """Return the values of the forecast that `run` has issued, or None if there is none."""
        return (
            cls.from_forecast(run.forecast, run.ranking.metric in MEAN_OPTIMAL_METRICS, columns)
            if run.forecast
            else None
        )

    @property
    def horizon(self) -> int:
        return len(self.steps["forecast"])

    @property
    def has_distinct_mean(self) -> bool:
        return not np.array_equal(self.steps["forecast"], self.steps["mean"])

    @property
    def point_caption(self) -> str:
        if self.is_mean:
            return MEAN_CAPTION
        if self.has_distinct_mean:
            return f"{MEDIAN_CAPTION} Totals and averages are made of the mean, in the last column."
        return f"{MEDIAN_CAPTION} Here it is also the mean."


@dataclass(frozen=True, eq=False)
class ForecastSummary:
    """A series and its forecast, with the precision and wording that a report uses for them."""

    data: TimeSeries
    measure: Measure
    forecast: ForecastValues | None  # If None, `unavailable_reason` says why.
    unavailable_reason: str = ""
    is_total: bool = False  # Whether headline values are sums over the horizon instead of means.
    # For a sum of series; see `PeriodChange.from_forecasts`.
    summands: Sequence[tuple[TimeSeries, FloatArray]] | None = None

    @cached_property
    def time_formatter(self) -> TimeFormatter:
        return TimeFormatter.from_index(self.data.y.index)

    @cached_property
    def times(self) -> pd.Index:
        return (
            self.data.build_future_index(self.forecast.horizon) if self.forecast else pd.Index([])
        )

    @cached_property
    def quantile_headings(self) -> dict[str, str]:
        """The headings of the requested quantiles, such as "95% quantile", by column name."""
        names = self.forecast.steps if self.forecast else ()
        return {name: f"{name[1:]}% quantile" for name in names if name.startswith("q")}

    @cached_property
    def change(self) -> PeriodChange | None:
        if self.forecast is None:
            return None
        self_only = [(self.data, self.forecast.steps["mean"])]
        return PeriodChange.from_forecasts(
            self.data, self_only if self.summands is None else self.summands
        )

    @cached_property
    def exponent(self) -> int:
        """The power of ten of the last displayed digit of one step's forecast."""
        return self._compute_exponent(self.forecast.horizon if self.forecast else 1)

    def get_column_exponent(self, column: str) -> int:
        """Return `exponent` for `column`, with no decimals for the bounds of count data."""
        is_bound = column.startswith(("lower", "upper", "q"))
        return (
            max(self.exponent, 0)
            if is_bound and self.forecast and self.forecast.is_count
            else self.exponent
        )

    @cached_property
    def headline_values(self) -> dict[str, float]:
        """The total or mean over the horizon and its bounds, by column; empty with no forecast."""
        total = self.forecast.total if self.forecast else {}
        return {name: value / self._divisor for name, value in total.items()}

    def format_headline(self, subject: str) -> str:
        """Return the report's first sentence, which starts with `subject`."""
        if self.forecast is None:
            return f"There is no forecast yet. {self.unavailable_reason}"
        value = self.measure.append_units(self._format_totals(self._divisor)["mean"])
        prefix = f"{subject} is forecast to"
        period = self.time_formatter.format_span(self.times)
        if self.forecast.horizon == 1:
            return f"{prefix} be {value} for {period}."
        verb = "come to" if self.is_total else "average"
        steps = self.time_formatter.format_steps(len(self.times))
        return f"{prefix} {verb} {value} over the next {steps} ({period})."

    def build_key_figures(self) -> list[KeyFigure]:
        """Return the headline value, its change on the previous season, and its intervals."""
        if self.forecast is None:
            return []
        texts, units = self._format_totals(self._divisor), self.measure.units
        label, noun = f"Average per {self.time_formatter.step_name}", "average"
        if self.forecast.horizon == 1:
            label = "Forecast (mean)" if self.forecast.has_distinct_mean else "Forecast"
            noun = "forecast"
        elif self.is_total:
            label = f"Total over {self.time_formatter.format_steps(self.forecast.horizon)}"
            noun = "total"
        figures = [
            KeyFigure(label, texts["mean"], self.time_formatter.format_span(self.times), units)
        ]
        if self.change:
            figures.append(self._build_change_figure(self.change))
        if texts["lower_80"]:
            label = f"Likely range of the {noun} (80%)"
            figures.append(
                KeyFigure(
                    label, _format_interval(texts, 80), f"95%: {_format_interval(texts, 95)}", units
                )
            )
        return figures

    def build_quantile_figures(self) -> list[KeyFigure]:
        """Return the requested quantiles of the headline value."""
        noun, units = "total" if self.is_total else "average", self.measure.units
        exponent = self._compute_quantile_exponent(self._divisor)
        return [
            KeyFigure(
                f"{heading} of the {noun}",
                format_number(self.headline_values[name], exponent),
                units=units,
            )
            for name, heading in self.quantile_headings.items()
        ]

    def to_frame(self) -> pd.DataFrame:
        """Return the forecast with a `time` column, or an empty frame if there is no forecast."""
        if self.forecast is None:
            return pd.DataFrame()
        return pd.DataFrame({"time": self.times, **self.forecast.steps})

    def build_blocks(self) -> list[Block]:
        """Return the forecast table, after a sentence on the total if the values are additive."""
        if self.forecast is None:
            return []
        frame = (
            self.to_frame()
            if self.forecast.has_distinct_mean
            else self.to_frame().drop(columns="mean")
        )
        caption = (
            f"{self.forecast.point_caption} Four values in five should fall inside the 80% range."
        )
        table = self.build_table(frame, caption)
        if self.forecast.horizon == 1 or not self.measure.is_additive:
            return [table]
        texts, append_units = self._format_totals(1), self.measure.append_units
        total = (
            f"the total over {self.time_formatter.format_steps(self.forecast.horizon)} is "
            f"{append_units(texts['mean'])}"
        )
        if texts["lower_80"]:
            total += f", with an 80% range of {append_units(_format_interval(texts, 80))}"
        prefix = "In all" if self.is_total else "For amounts that add up, such as sales"
        return [f"{prefix}, {total}.", *self._build_total_quantile_blocks(), table]

    def build_table(self, frame: pd.DataFrame, caption: str) -> Table:
        """Return `frame` as a table, with times formatted and floats in the data's units."""
        value_columns = list(frame.select_dtypes(float))
        formatters = {
            name: partial(format_number, exponent=self.get_column_exponent(name))
            for name in value_columns
        }
        return Table(
            frame,
            caption,
            {**HEADINGS, **self.quantile_headings},
            {**formatters, **dict.fromkeys(["time", "origin"], self.time_formatter.format_time)},
            is_featured=(np.arange(len(frame)) < MAX_FEATURED_STEPS).tolist(),
            row_header="time",
            units=dict.fromkeys(value_columns, self.measure.units),
        )

    @property
    def _divisor(self) -> int:
        return 1 if self.is_total or self.forecast is None else self.forecast.horizon

    def _compute_exponent(self, divisor: int) -> int:
        """Return the exponent of the second digit of the total's 80% half-width over `divisor`.

        Without an interval, return that of the fourth digit of the largest observation.
        """
        max_magnitude = float(np.nanmax(np.abs(self.data.y.to_numpy())))
        if self.forecast:
            half_width = (
                (self.forecast.total["upper_80"] - self.forecast.total["lower_80"]) / 2 / divisor
            )
            if half_width > 1e-9 * max_magnitude:
                return compute_digit_exponent(half_width, 2)
        return compute_digit_exponent(max_magnitude, 4)

    def _compute_quantile_exponent(self, divisor: int) -> int:
        """Return the exponent of the total's quantiles over `divisor`. A count has no decimals."""
        exponent = self._compute_exponent(divisor)
        is_count = self.forecast and self.forecast.is_count and divisor == 1
        return max(exponent, 0) if is_count else exponent

    def _build_total_quantile_blocks(self) -> list[Block]:
        """Return a table of the requested quantiles of the total, or no block without any."""
        if self.forecast is None or not self.quantile_headings:
            return []
        totals = pd.Series(self.forecast.total)[list(self.quantile_headings)]
        steps = self.time_formatter.format_steps(self.forecast.horizon)
        frame = pd.DataFrame(
            {
                "quantile": self.quantile_headings,
                "total": totals,
                "excess": totals - self.forecast.total["mean"],
            }
        )
        table = Table(
            frame,
            TOTAL_QUANTILE_CAPTION,
            {"quantile": "Quantile", "total": f"Total over {steps}", "excess": "Above the mean"},
            {
                "total": partial(format_number, exponent=self._compute_quantile_exponent(1)),
                "excess": partial(format_number, exponent=self._compute_exponent(1)),
            },
            row_header="quantile",
            units=dict.fromkeys(["total", "excess"], self.measure.units),
        )
        return [table]

    def _format_totals(self, divisor: int) -> dict[str, str]:
        """Return the total and its bounds, divided by `divisor` and formatted, by column."""
        assert self.forecast
        exponent = self._compute_exponent(divisor)
        bound_exponent = self._compute_quantile_exponent(divisor)
        return {
            name: format_compact(
                value / divisor, exponent if name in ("forecast", "mean") else bound_exponent
            )
            for name, value in self.forecast.total.items()
        }

    def _build_change_figure(self, change: PeriodChange) -> KeyFigure:
        divisor = 1 if self.is_total else change.observed_step_count
        difference = (change.forecast_sum - change.previous_sum) / divisor
        amount = format_compact(abs(difference), self._compute_exponent(self._divisor))
        units = self.measure.units
        if any(digit in amount for digit in "123456789"):
            amount = ("+" if difference > 0 else "−") + amount
            if self.measure.is_ratio_scale and np.isfinite(change.relative_change):
                units = f"{units} ({format_signed_percent(change.relative_change)})".strip()
        detail = f"on {self.time_formatter.format_span(change.times)}"
        if change.observed_step_count < len(change.times):
            detail += (
                f", in the {self.time_formatter.format_steps(change.observed_step_count)} observed"
            )
        elif not change.is_complete:
            detail += ", for the series observed then"
        return KeyFigure("Change", amount, detail, units)


def _format_interval(texts: Mapping[str, str], level: int) -> str:
    """Join the bounds at `level` percent, with one scale word: "1.2 to 1.4 million"."""
    lower, upper = texts[f"lower_{level}"], texts[f"upper_{level}"]
    scale_word = upper.partition(" ")[2]
    return f"{lower.removesuffix(f' {scale_word}')} to {upper}"
