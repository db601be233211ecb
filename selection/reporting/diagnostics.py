"""Diagnostics of a series and of a model's residuals: tests, STL and correlograms."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from reports.charts import Band, Chart, Histogram, Line, Plot, ReferenceLine, Stems
from reports.document import Section, Table
from reports.numbers import format_compact, format_number
from selection.base.arrays import FloatArray
from selection.data import TimeSeries
from selection.evaluation.windows import build_full_window
from selection.features import seasonality
from selection.features.transforms import IDENTITY
from selection.models import arima
from selection.models.diagnostics import (
    compute_acf,
    compute_pacf,
    format_ljung_box_test,
    run_ljung_box_test,
)
from selection.pipeline.fitted_model import Model
from selection.ranking.holdout import Holdout
from selection.reporting.formatting import HEADINGS, TimeFormatter, select_charts

MIN_CORRELOGRAM_OBSERVATIONS = 8
MAX_LAGS = 120
MAX_DRAWN_CYCLES = 40
# In a long series even a negligible autocorrelation is significant, so a warning also requires a
# minimum effect size.
MIN_WARNING_CORRELATION = 0.2
NOTE_P_VALUE, WARNING_P_VALUE = 0.05, 0.01  # Thresholds for the Ljung-Box test.
COMPONENT_NAMES = ("Trend", "Season", "Remainder")


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """The diagnostics of `data` and, unless it is None, of the fitted `model`."""

    data: TimeSeries
    model: Model | None
    # The differencing tests that selected the model's order, if any.
    selection_tests: pd.DataFrame | None = None

    @cached_property
    def recent_values(self) -> pd.Series:
        """The training window of the statistical models, without leading missing values."""
        y = self.data.y.iloc[-seasonality.get_max_history(self.data.seasons) :]
        return y.iloc[int(y.notna().argmax()) :]

    @cached_property
    def differencing_tests(self) -> pd.DataFrame:
        if self.selection_tests is not None:
            return self.selection_tests
        return arima.run_differencing_tests(
            build_full_window(self.data).get_recent(len(self.recent_values))
        )

    @cached_property
    def residuals(self) -> pd.Series:
        """The residuals on the regular time index, with NaN in gaps so that lags are preserved."""
        if self.model is None or (values := self.model.residuals).empty:
            return self.recent_values.iloc[:0]
        return values.reindex(self.recent_values.index).loc[values.index[0] :]

    def get_chart_builders(self) -> dict[str, Callable[[], Chart]]:
        """Return a function that builds each available chart, by kind."""
        builders = {
            "decomposition": (
                self.is_seasonal(len(self.recent_values)),
                self._build_decomposition_chart,
            ),
            "acf": (self._has_variation(self._differenced[0]), self._build_correlation_chart),
            "residuals": (
                self._has_variation(self.residuals.to_numpy(), self._is_original_scale),
                self._build_residual_chart,
            ),
        }
        return {
            kind: build_chart
            for kind, (is_available, build_chart) in builders.items()
            if is_available
        }

    def build_sections(self, charts: Mapping[str, Chart]) -> list[Section]:
        caption = arima.describe_differencing_tests(self.differencing_tests)
        frame = self.differencing_tests.drop(columns="selects")
        tests = Table(frame, caption, HEADINGS, row_header="test")
        return [
            Section("Differencing tests", [tests], is_collapsed=True),
            Section("Trend and season", select_charts(charts, "decomposition", "components"), True),
            Section(
                "Autocorrelation and residuals", select_charts(charts, "acf", "residuals"), True
            ),
        ]

    def describe_autocorrelation(self) -> tuple[list[str], list[str]]:
        """Return (warnings, notes), with at most one message on residual autocorrelation."""
        values, m = self.residuals.to_numpy(), self.data.season_length
        test = self._has_variation(values, self._is_original_scale) and run_ljung_box_test(
            values, m, self._arma_coefficient_count
        )
        if not test or not test[2] < NOTE_P_VALUE:
            return [], []
        lags, _, p_value = test
        correlations = _compute_displayed_acf(values, m)[1 : lags + 1]
        lag = int(np.abs(correlations).argmax())
        pattern = (
            f"{format_number(correlations[lag], -2)} at "
            f"{self._time_formatter.format_steps(lag + 1)} apart"
        )
        if p_value < WARNING_P_VALUE and abs(correlations[lag]) >= MIN_WARNING_CORRELATION:
            warning = (
                f"The model's past errors are autocorrelated ({pattern}): it has missed a pattern, "
                "so a better forecast may be possible."
            )
            return [warning], []
        return [], [f"The model's past errors are slightly autocorrelated ({pattern})."]

    def is_seasonal(self, length: int) -> bool:
        """Return whether the series has a season, and `length` steps exceed two cycles."""
        return bool(self.data.seasons) and length > 2 * self.data.season_length

    def build_components_chart(self, holdout: Holdout, training_length: int) -> Chart:
        """Return a chart of the STL components of the `holdout` actuals and of their forecast.

        `training_length` is the number of steps before the holdout.
        """
        m, holdout_length = self.data.season_length, len(holdout.times)
        start = max(training_length - len(self.recent_values), 0)
        history = self.data.y.to_numpy()[start:training_length]
        actual, forecast = (
            compute_stl_components(np.append(history, holdout_values), m)[:, -holdout_length:]
            for holdout_values in (holdout.actual, holdout.columns["forecast"][0])
        )
        actual[:, np.isnan(holdout.actual)] = np.nan
        plots = [
            Plot(
                [
                    Line(holdout.times, actual_component, "actual", "Actual"),
                    Line(holdout.times, forecast_component, "forecast", "Forecast"),
                ],
                f"{name}: average miss "
                f"{format_compact(np.nanmean(np.abs(actual_component - forecast_component)))}",
                format_x=self._time_formatter.format_time,
            )
            for name, actual_component, forecast_component in zip(
                COMPONENT_NAMES, actual, forecast, strict=True
            )
        ]
        caption = "The holdout and its forecast, each split by STL, to show which part was missed."
        return Chart("Forecast against holdout, by component", caption, plots, height=1.7)

    @cached_property
    def _time_formatter(self) -> TimeFormatter:
        return TimeFormatter.from_index(self.data.y.index)

    @property
    def _arma_coefficient_count(self) -> int:
        """p + q + P + Q, which the Ljung-Box test subtracts from its degrees of freedom."""
        p, _, q = getattr(self.model, "order", (0, 0, 0))
        P, _, Q, _ = getattr(self.model, "seasonal_order", (0, 0, 0, 0))
        return int(p + q + P + Q)

    @cached_property
    def _differenced(self) -> tuple[FloatArray, int, int]:
        """The differenced recent values, with the orders d and D."""
        d = int(self.differencing_tests["d"].max())
        D = int(self.differencing_tests["D"].max())
        m = self.data.season_length
        return arima.apply_differencing(self.recent_values.to_numpy(), d, D, m), d, D

    def _has_variation(self, values: FloatArray, is_original_scale: bool = True) -> bool:
        """Return whether `values` are numerous enough for a correlogram, and not constant."""
        observed = values[~np.isnan(values)]
        if len(observed) < MIN_CORRELOGRAM_OBSERVATIONS:
            return False
        scale = self.recent_values.dropna().to_numpy() if is_original_scale else np.ones(1)
        return not seasonality.is_negligible(observed - observed.mean(), scale, digits=11)

    @property
    def _is_original_scale(self) -> bool:
        return self.model is None or self.model.transform == IDENTITY

    def _build_decomposition_chart(self) -> Chart:
        m = self.data.season_length
        components = compute_stl_components(self.recent_values.to_numpy(), m)
        components[2, self.recent_values.isna().to_numpy()] = np.nan
        times = self.recent_values.index[-MAX_DRAWN_CYCLES * m :]
        plots = [
            Plot(
                [Line(times, values[-len(times) :], "actual")],
                name,
                format_x=self._time_formatter.format_time,
            )
            for name, values in zip(COMPONENT_NAMES, components, strict=True)
        ]
        time_formatter = self._time_formatter
        caption = (
            f"{time_formatter.format_span(times)} as a trend, a season of "
            f"{time_formatter.format_steps(m)} and what is left."
        )
        return Chart("STL decomposition", caption[0].upper() + caption[1:], plots, height=1.7)

    def _build_correlation_chart(self) -> Chart:
        values, d, D = self._differenced
        correlations = _compute_displayed_acf(values, self.data.season_length)
        partial_correlations = compute_pacf(correlations)
        plots = [
            _build_correlogram(correlations, values, "Autocorrelation (ACF)"),
            _build_correlogram(partial_correlations, values, "Partial autocorrelation (PACF)"),
        ]
        caption = f"Of the series after differencing (d={d}, D={D}). Noise stays within the band."
        return Chart("ACF and PACF", caption, plots, height=2.55)

    def _build_residual_chart(self) -> Chart:
        assert self.model is not None
        values, m = self.residuals.to_numpy(), self.data.season_length
        observed = values[~np.isnan(values)]
        counts, edges = np.histogram(observed, min(int(len(observed) ** 0.5) + 2, 40))
        title = (
            "One-step errors"
            if self._is_original_scale
            else "One-step errors, on the transformed scale"
        )
        plots = [
            Plot(
                [Line(self.residuals.index, values, "actual"), ReferenceLine(0)],
                title,
                format_x=self._time_formatter.format_time,
            ),
            _build_correlogram(_compute_displayed_acf(values, m), values, "Their autocorrelation"),
            Plot(
                [Histogram(edges, counts, "inner-interval"), ReferenceLine(0, is_vertical=True)],
                "Their distribution",
            ),
        ]
        caption = (
            f"Of {self.model.name}. "
            f"{format_ljung_box_test(values, m, self._arma_coefficient_count)}."
        )
        return Chart("Residual checks", caption, plots, height=1.7)


def compute_stl_components(y: FloatArray, m: int) -> FloatArray:
    """Return trend, seasonal and remainder of `y` for period `m`, with shape (3, len(y)).

    They sum to `y` with its gaps filled.
    """
    filled = seasonality.fill_gaps(y, m)
    season, remainder = seasonality.decompose_stl(filled, m, passes=2, seasonal=11, seasonal_deg=0)
    return np.array([filled - season - remainder, season, remainder])


def _compute_displayed_acf(values: FloatArray, m: int) -> FloatArray:
    """Return the autocorrelations from lag 0 to three periods `m`, limited to MAX_LAGS."""
    return compute_acf(values, min(max(3 * m, 20), MAX_LAGS, len(values) // 2 - 1))


def _build_correlogram(correlations: FloatArray, values: FloatArray, title: str) -> Plot:
    """Plot `correlations` from lag 1, with the 95% white-noise band for `values`."""
    bound = np.full(2, 1.96 / np.sqrt(np.count_nonzero(~np.isnan(values))))
    stems = Stems(np.arange(1, len(correlations)), correlations[1:], "forecast")
    band = Band([0, len(correlations)], -bound, bound, "outer-interval")
    return Plot([stems, band, ReferenceLine(0)], f"{title}, by lag", format_x="Lag {}".format)
