"""The report content for the result of `select_order`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from reports.charts import Chart
from reports.document import Block, Card, Dataset, KeyFigure, Section, Summary, Table
from reports.numbers import format_number
from search_spaces import Sarima
from selection.base.errors import InputError
from selection.base.formatting import pluralize
from selection.pipeline.fitted_model import Model
from selection.pipeline.fitting import Fitter
from selection.pipeline.order_models import (
    build_differencing_test_table,
    build_regressor_table,
    fit_order_model,
)
from selection.reporting import criteria, leaderboards, provenance, timelines
from selection.reporting.diagnostics import Diagnostics
from selection.reporting.forecast_summary import ForecastSummary, ForecastValues
from selection.reporting.formatting import (
    TimeFormatter,
    describe_data_range,
    format_subject,
    get_heading,
    select_charts,
)
from selection.reporting.measures import Measure
from selection.results.requests import ForecastColumns
from selection.results.run import OrderRun

MAX_FEATURED_ORDERS = 10
ESTIMATE_HEADINGS = {
    "estimate": "Estimate",
    "std_error": "Standard error",
    "p_value": "p-value",
    "lower_95": "Lower 95%",
    "upper_95": "Upper 95%",
    "effect": "Effect",
    "standard_error": "Standard error",
    "criterion_with": "Criterion with it",
    "criterion_without": "Criterion without it",
    "gain": "Gain",
    "threshold": "Threshold",
}
NO_BACKTEST_CAVEAT = (
    "The order was chosen by how well it fits the past, and no accuracy was measured for this "
    "report. The range assumes that the model is right, so it is likely to be too narrow. A search "
    "backtests these orders against baselines."
)


@dataclass(frozen=True, eq=False)
class OrderView:
    """Implements `formats.View` for an order selection."""

    run: OrderRun
    fitter: Fitter
    columns: ForecastColumns

    @property
    def leaderboard(self) -> pd.DataFrame:
        return self.run.leaderboard

    @cached_property
    def best_model(self) -> Model:
        return fit_order_model(self.run, self.fitter, self.run.best)

    @cached_property
    def differencing_tests(self) -> pd.DataFrame:
        return build_differencing_test_table(self.run, self.fitter)

    @cached_property
    def regression_tables(self) -> dict[str, pd.DataFrame]:
        """The tables of the regressor selection and of the interventions, if there are any."""
        tables = {}
        if self.run.has_selected_regressors:
            tables["regressors"] = build_regressor_table(self.run, self.fitter)
        if len(interventions := self.best_model.interventions):
            tables["interventions"] = interventions
        return tables

    @cached_property
    def forecast_summary(self) -> ForecastSummary:
        data = self.run.data
        measure = Measure.from_series(self.run.data, self.run.units)
        try:
            steps = self.best_model.forecast(quantiles=self.columns.quantiles)
            total = self.best_model.total(quantiles=self.columns.quantiles)
        except InputError as error:
            return ForecastSummary(data, measure, None, str(error))
        columns = {str(name): values.to_numpy() for name, values in steps.items()}
        return ForecastSummary(
            data, measure, ForecastValues(columns, total.to_dict(), is_mean=False)
        )

    @cached_property
    def diagnostics(self) -> Diagnostics:
        return Diagnostics(self.run.data, self.best_model, self.differencing_tests)

    @cached_property
    def comparable_orders(self) -> pd.DataFrame:
        """The ranked orders in the AIC group of the first leaderboard row."""
        leaderboard = self.run.leaderboard
        return leaderboard[
            (leaderboard["aic_group"] == leaderboard["aic_group"].iloc[0])
            & (leaderboard["status"] == "ok")
        ]

    def build_summary(self) -> Summary:
        run = self.run
        value = format_number(getattr(self.best_model, run.criterion), -1)
        warnings, notes = self.diagnostics.describe_autocorrelation()
        return Summary(
            *self._format_titles(),
            self.forecast_summary.format_headline(format_subject(run.data, run.title)),
            [
                *self.forecast_summary.build_key_figures(),
                KeyFigure(get_heading(run.criterion), value, self.best_model.name),
            ],
            [
                Section("How far to trust it", [NO_BACKTEST_CAVEAT]),
                Section(f"The model: {self.best_model.name}", [self._describe_selection()]),
            ],
            warnings,
            [*notes, *run.notes],
        )

    def build_notebook_summary(self) -> tuple[Summary, Table]:
        return Summary(
            *self._format_titles(), self._describe_selection(), notes=self.run.notes
        ), self._build_ranking_table()

    def get_chart_builders(self) -> dict[str, Callable[[], Chart]]:
        builders: dict[str, Callable[[], Chart]] = {
            "forecast": lambda: timelines.build_forecast_chart(
                self.forecast_summary, timelines.build_timeline(self.forecast_summary)
            )
        }
        orders = self.comparable_orders[np.isfinite(self.comparable_orders[self.run.criterion])]
        if criteria.has_multiple_orders(orders):
            builders["aic"] = partial(criteria.build_criterion_heatmap, orders, self.run.criterion)
        return builders | self.diagnostics.get_chart_builders()

    def build_sections(self, charts: Mapping[str, Chart]) -> list[Section]:
        failed = leaderboards.build_failed_model_blocks(self.run.leaderboard)
        return [
            Section("Forecast", self.forecast_summary.build_blocks()),
            Section(
                "Leaderboard", [self._build_ranking_table(), *failed, *select_charts(charts, "aic")]
            ),
            Section("Coefficients", _build_estimate_blocks(self._build_coefficient_frame())),
            *self._build_regression_sections(),
            Section("Residual tests", self._build_residual_test_blocks()),
            *self.diagnostics.build_sections(charts),
            *self._build_provenance_sections(),
        ]

    def build_cards(self) -> dict[str, Card]:
        return {}

    def build_dataset(self) -> Dataset:
        run, best_model = self.run, self.best_model
        metadata = {
            "title": self._format_titles()[0],
            "series": run.data.name,
            "units": self.run.units or None,
            "criterion": run.criterion,
            "best": best_model.name,
            "order": best_model.order,
            "seasonal_order": best_model.seasonal_order,
            "notes": [*run.notes, *filter(None, [self.forecast_summary.unavailable_reason])],
            "data_notes": run.data.notes,
            "versions": provenance.collect_versions(()),
        }
        tables = {
            "forecast": self.forecast_summary.to_frame(),
            "leaderboard": run.leaderboard,
            "coefficients": self._build_coefficient_frame(),
            "tests": self.differencing_tests,
            "residual_tests": best_model.residual_tests.reset_index(),
        }
        return Dataset(metadata, tables | self.regression_tables)

    def _format_titles(self) -> tuple[str, str]:
        """Return the title and the subtitle."""
        data, ranked_count = self.run.data, int(self.run.leaderboard["rank"].count())
        search_summary = (
            f"{pluralize(ranked_count, 'order')} compared by {get_heading(self.run.criterion)}"
        )
        return (
            self.run.title or f"ARIMA orders for {data.name}",
            f"{describe_data_range(data)} · {search_summary}",
        )

    def _describe_selection(self) -> str:
        name, criterion = self.run.best, get_heading(self.run.criterion)
        rank = self.comparable_orders.loc[self.comparable_orders["model"] == name, "rank"].iloc[0]
        rank_phrase = "has the lowest" if rank == 1 else f"is number {rank} by"
        return (
            f"{name} {rank_phrase} {criterion} of "
            f"{pluralize(len(self.comparable_orders), 'comparable order')}. "
            f"{criterion} rewards a close fit, and charges for each parameter."
        )

    def _build_ranking_table(self) -> Table:
        leaderboard, criterion = self.run.leaderboard, self.run.criterion
        best_name = self.run.best
        flagged = leaderboard.assign(recommended=leaderboard["model"] == best_name)
        featured_names = [
            best_name,
            *leaderboard["model"][:MAX_FEATURED_ORDERS],
            *leaderboard["model"][leaderboard["rank"] == 1],
        ]
        scores = dict.fromkeys([criterion, "aic", "aicc", "bic", "loglik"])
        caption = f"Ranked by {get_heading(criterion)} within each group. Lower is better."
        return leaderboards.build_ranking_table(
            flagged, ["rank", "model", *scores, "aic_group"], featured_names, caption
        )

    def _build_regression_sections(self) -> list[Section]:
        sections, tables = [], self.regression_tables
        if (gains := tables.get("regressors")) is not None:
            frame = gains.assign(selected=np.where(gains["selected"], "yes", "no"))
            caption = (
                f"The gain is how much a term lowers {get_heading(self.run.criterion)}, with the "
                "best order and its other terms fixed. Selection needs a gain above the threshold."
            )
            sections.append(Section("Regressors", _build_estimate_blocks(frame, caption)))
        if (interventions := tables.get("interventions")) is not None:
            format_time = TimeFormatter.from_index(self.run.data.y.index).format_time
            frame = interventions.assign(
                time=interventions["time"].map(format_time),
                kind=interventions["kind"].str.replace("_", " "),
            )
            caption = (
                "A pulse changes one step, and a level shift every step from its time on. Effects "
                "are on the model's scale, after any transform."
            )
            sections.append(Section("Interventions", _build_estimate_blocks(frame, caption)))
        return sections

    def _build_residual_test_blocks(self) -> list[Block]:
        frame = self.best_model.residual_tests.reset_index()
        caption = "The intervals assume uncorrelated, normal residuals of constant variance."
        return _build_estimate_blocks(frame, caption)

    def _build_coefficient_frame(self) -> pd.DataFrame:
        return self.best_model.coefficients.drop(columns="z").rename_axis("term").reset_index()

    def _build_provenance_sections(self) -> list[Section]:
        data, best_model = self.run.data, self.best_model
        candidate = self.run.candidates[self.run.best]
        config, constant = candidate.config, candidate.constant
        (p, d, q), (P, D, Q, _) = best_model.order, best_model.seasonal_order
        space = Sarima(
            p=p, d=d, q=q, P=P, D=D, Q=Q, constant=bool(constant),
            transform=config.transform, history=config.history, fourier=config.fourier,
        )  # fmt: skip
        arguments = {"space": config.regression or space, "criterion": self.run.criterion}
        code = provenance.build_snippet(
            "select_order", provenance.build_read_arguments(data), arguments
        )
        purpose = (
            "This repeats the selection." if config.regression else "This refits the chosen order."
        )
        return provenance.build_closing_sections(data.notes, purpose, code, ())


def _build_estimate_blocks(frame: pd.DataFrame, caption: str = "") -> list[Block]:
    """Return `frame` as a table whose rows are named by its first column, unless it is empty."""
    if frame.empty:
        return []
    formatters = dict.fromkeys(ESTIMATE_HEADINGS, format_number) | {"p_value": "{:.3f}".format}
    headings = {name: name.capitalize() for name in map(str, frame)} | ESTIMATE_HEADINGS
    return [Table(frame, caption, headings, formatters, row_header=str(frame.columns[0]))]
