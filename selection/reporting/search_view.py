"""The report content for the search of one series."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial

import pandas as pd

from reports.charts import Chart
from reports.document import Block, Card, Dataset, Section, Summary, Table
from reports.timelines import Timeline
from selection.base.errors import InputError
from selection.base.formatting import pluralize
from selection.evaluation.windows import encode_future_regressors
from selection.pipeline.fitted_model import Model, compute_effects, fit_leaderboard_model
from selection.pipeline.fitting import Fitter
from selection.pipeline.preprocessing_notes import build_outlier_table
from selection.reporting import (
    backtests,
    criteria,
    drivers,
    leaderboards,
    networks,
    notices,
    provenance,
    timelines,
)
from selection.reporting.accuracy_summary import AccuracySummary
from selection.reporting.adjustment_summary import AdjustmentSummary
from selection.reporting.diagnostics import Diagnostics
from selection.reporting.forecast_parts import ForecastParts
from selection.reporting.forecast_summary import ForecastSummary, ForecastValues
from selection.reporting.formatting import (
    TimeFormatter,
    describe_data_range,
    format_subject,
    select_charts,
)
from selection.reporting.measures import Measure
from selection.reporting.model_comparison import build_comparison_blocks
from selection.results.horizon_totals import build_horizon_total_table
from selection.results.issued import build_issued_table
from selection.results.requests import ForecastColumns
from selection.results.run import Run, SeriesRun


@dataclass(frozen=True, eq=False)
class SearchView:
    """Implements `formats.View` for the result of `search`."""

    run: Run
    fitter: Fitter
    columns: ForecastColumns

    @property
    def series_run(self) -> SeriesRun:
        return self.run.single_series

    @property
    def leaderboard(self) -> pd.DataFrame:
        return self.series_run.leaderboard

    @property
    def key(self) -> Hashable:
        return next(iter(self.run.series))

    def fit_model(self, name: str) -> Model:
        return fit_leaderboard_model(self.run, self.fitter, self.key, name)

    @cached_property
    def recommended_model(self) -> Model | None:
        """The fitted recommended model, or None if fitting it to the latest data fails."""
        try:
            return self.fit_model(self.series_run.recommendation.name)
        except InputError:
            return None

    @cached_property
    def forecast_summary(self) -> ForecastSummary:
        data = self.series_run.data
        forecast = ForecastValues.from_run(self.series_run, self.columns)
        unavailable_reason = "" if forecast else self._explain_missing_forecast()
        return ForecastSummary(
            data, Measure.from_series(data, self.run.units), forecast, unavailable_reason
        )

    @cached_property
    def forecast_parts(self) -> ForecastParts:
        return ForecastParts(self.series_run, self.recommended_model, self.forecast_summary)

    @cached_property
    def adjustments(self) -> AdjustmentSummary:
        return AdjustmentSummary(self.fitter.get_window(self.key), self.forecast_summary)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        return Diagnostics(self.series_run.data, self.recommended_model)

    @cached_property
    def effects(self) -> pd.DataFrame:
        if self.recommended_model is None or not drivers.has_drivers(self.series_run.data):
            return pd.DataFrame()
        try:
            return compute_effects(self.run, self.fitter, self.key).reset_index()
        except InputError:  # A user-defined model fails to forecast.
            return pd.DataFrame()

    @cached_property
    def outliers(self) -> pd.DataFrame:
        return build_outlier_table(self.fitter.get_window(self.key))

    @cached_property
    def timeline(self) -> Timeline:
        return timelines.build_timeline(
            self.forecast_summary, self.series_run.issued, self.outliers
        )

    @cached_property
    def finalists(self) -> list[str]:
        """The names of the recommended model and of each family's best model."""
        return list(
            dict.fromkeys(
                [self.series_run.recommendation.name, *self.series_run.ranking.get_finalists()]
            )
        )

    def build_summary(self) -> Summary:
        series_run = self.series_run
        health_warnings = notices.describe_health(self.series_run.health)
        accuracy = AccuracySummary.from_run(
            series_run,
            self.forecast_summary,
            series_run.ranking.metric,
            is_failing=bool(health_warnings),
        )
        backtest_phrase = pluralize(len(series_run.ranking.folds), "backtest")
        holdout_length = self.run.settings.holdout
        warnings, notes = self.diagnostics.describe_autocorrelation()
        return Summary(
            *self._format_titles(),
            self.forecast_summary.format_headline(format_subject(series_run.data, self.run.title)),
            [*self.forecast_summary.build_key_figures(), accuracy.build_key_figure()],
            [
                Section(
                    "How far to trust it",
                    accuracy.build_paragraphs(backtest_phrase, holdout_length),
                ),
                Section(
                    f"The model: {series_run.recommendation.name}",
                    [series_run.recommendation.reason],
                ),
            ],
            [
                *health_warnings,
                *accuracy.build_warnings(),
                *notices.select_warnings(series_run.all_notes),
                *warnings,
            ],
            [*notices.select_info_notes(series_run.all_notes), *notes],
        )

    def build_notebook_summary(self) -> tuple[Summary, Table]:
        series_run = self.series_run
        columns = ["rank", "model", *leaderboards.list_score_columns(series_run.ranking.metric)]
        warnings = [
            *notices.describe_health(series_run.health),
            *notices.select_warnings(series_run.all_notes),
        ]
        notes = notices.select_info_notes(series_run.all_notes)
        summary = Summary(
            *self._format_titles(), series_run.recommendation.reason, warnings=warnings, notes=notes
        )
        return summary, leaderboards.build_ranking_table(
            series_run.leaderboard, columns, self.finalists
        )

    def get_chart_builders(self) -> dict[str, Callable[[], Chart]]:
        series_run, leaderboard, units = self.series_run, self.series_run.ranking, self.run.units
        builders: dict[str, Callable[[], Chart]] = {
            "forecast": lambda: timelines.build_forecast_chart(
                self.forecast_summary, self.timeline
            ),
            "leaderboard": partial(backtests.build_leaderboard_chart, series_run),
            "folds": partial(backtests.build_folds_chart, series_run),
            "backtests": partial(backtests.build_backtest_chart, series_run, units),
            "error_by_lead": partial(backtests.build_error_by_lead_chart, series_run, units),
            "error_by_fold": partial(backtests.build_error_by_fold_chart, series_run, units),
        }
        if self.forecast_parts.is_supported:
            builders["forecast_parts"] = self.forecast_parts.build_chart
        if not self.adjustments.frame.empty:
            builders["adjustments"] = self.adjustments.build_chart
        if any(track.label == timelines.ISSUED_LABEL for track in self.timeline.tracks):
            builders["track_record"] = partial(timelines.build_track_record_chart, self.timeline)
        if series_run.holdout:
            builders["holdout"] = partial(backtests.build_holdout_chart, series_run, units)
            training_length = len(leaderboard.times)
            if series_run.holdout.has_actuals and self.diagnostics.is_seasonal(training_length):
                builders["components"] = partial(
                    self.diagnostics.build_components_chart, series_run.holdout, training_length
                )
        if criteria.has_multiple_orders(orders := criteria.collect_comparable_orders(leaderboard)):
            builders["aic"] = partial(criteria.build_criterion_heatmap, orders, "aic")
            builders["aic_vs_error"] = partial(
                criteria.build_aic_error_chart, orders, leaderboard.metric
            )
        if networks.list_ranked_networks(leaderboard):
            builders["trials"] = partial(networks.build_trials_chart, leaderboard)
            if networks.can_train() and self.recommended_model is not None:
                builders["training"] = partial(
                    networks.build_training_chart, series_run, self.fit_model
                )
        return builders | self.diagnostics.get_chart_builders()

    def build_sections(self, charts: Mapping[str, Chart]) -> list[Section]:
        tuning_blocks: list[Block] = [*select_charts(charts, "trials", "training")]
        if networks.list_ranked_networks(self.series_run.ranking):
            tuning_blocks.append(networks.build_network_table(self.series_run.ranking))
        return [
            Section("Forecast", self.forecast_summary.build_blocks()),
            Section(
                "Track record",
                [*select_charts(charts, "track_record"), *self._build_track_record_blocks()],
            ),
            Section(
                "Parts of the forecast",
                self.forecast_parts.build_blocks(select_charts(charts, "forecast_parts")),
            ),
            Section("Effects", drivers.build_effect_blocks(self.effects, self.run.units)),
            Section(
                "Unusual values", drivers.build_outlier_blocks(self.outliers, self.forecast_summary)
            ),
            Section(
                "Preprocessing", self.adjustments.build_blocks(select_charts(charts, "adjustments"))
            ),
            Section("Leaderboard", self._build_leaderboard_blocks(bool(charts))),
            Section("Compare models", build_comparison_blocks(self.run, bool(charts))),
            Section(
                "The model",
                drivers.build_parameter_blocks(self.recommended_model),
            ),
            Section("Backtests", select_charts(charts, "leaderboard", "folds")),
            Section("Holdout", [*select_charts(charts, "holdout"), *self._build_holdout_blocks()]),
            Section(
                "ARIMA orders", select_charts(charts, "aic", "aic_vs_error"), is_collapsed=True
            ),
            *self.diagnostics.build_sections(charts),
            Section("Network tuning", tuning_blocks, is_collapsed=True),
            *provenance.build_search_sections(self.run),
        ]

    def build_cards(self) -> dict[str, Card]:
        return {}

    def build_dataset(self) -> Dataset:
        series_run = self.series_run
        forecast_summary = self.forecast_summary
        settings = self.run.settings
        metadata = {
            "title": self._format_titles()[0],
            "series": series_run.data.name,
            "units": self.run.units or None,
            "horizon": self.run.horizon,
            "metric": series_run.ranking.metric,
            "recommended": series_run.recommendation.name,
            "reason": series_run.recommendation.reason,
            "health": asdict(series_run.health),
            "total": forecast_summary.forecast.total if forecast_summary.forecast else None,
            "notes": [*series_run.all_notes, *filter(None, [forecast_summary.unavailable_reason])],
            "data_notes": series_run.data.notes,
            "settings": provenance.format_settings(settings),
            "versions": provenance.collect_versions(settings.spaces),
        }
        tables = {
            "forecast": forecast_summary.to_frame(),
            "totals": build_horizon_total_table(self.run, self.columns),
            "leaderboard": series_run.leaderboard,
            "holdout": series_run.holdout_scores if series_run.holdout else pd.DataFrame(),
            "holdout_forecasts": series_run.holdout.build_forecast_frame()
            if series_run.holdout
            else pd.DataFrame(),
            "backtests": series_run.ranking.build_backtest_frame(self.finalists),
            "track_record": series_run.track_record,
            "issued": build_issued_table(series_run.issued, series_run.data.y.index),
            "forecast_parts": self.forecast_parts.to_frame(),
            "effects": self.effects,
            "unusual": self.outliers,
            "adjustments": self.adjustments.frame,
        }
        return Dataset(metadata, tables)

    def _format_titles(self) -> tuple[str, str]:
        """Return the title and the subtitle."""
        data, leaderboard = self.series_run.data, self.series_run.ranking
        models = pluralize(leaderboard.ranked_count, "model")
        search_summary = f"{models} compared in {pluralize(len(leaderboard.folds), 'backtest')}"
        update = TimeFormatter.from_index(data.y.index).describe_update(
            self.series_run, self.run.updated_on
        )
        parts = [describe_data_range(data), update, search_summary]
        return self.run.title or f"Forecast of {data.name}", " · ".join(filter(None, parts))

    def _explain_missing_forecast(self) -> str:
        """Return the reason why no forecast was issued."""
        try:
            encode_future_regressors(self.series_run.data, self.run.horizon)
        except InputError as error:
            return self.series_run.failure or str(error)
        return self.series_run.failure or "Update the run to issue one."

    def _build_leaderboard_blocks(self, is_interactive: bool) -> list[Block]:
        leaderboard = self.series_run.leaderboard
        metric = self.series_run.ranking.metric
        units = self.run.units
        caption = (
            f"{leaderboards.describe_ranking_metric(metric)} The opening rows are the leaders, the "
            "recommended model, the best of each family and the baselines."
            f"{leaderboards.describe_ties(leaderboard)}"
        )
        if leaderboard["aic"].notna().any():
            caption += " AIC compares only the models of one group."
        if is_interactive:
            caption += " Choose a name to compare that model below."
        columns = [
            "rank",
            "model",
            *leaderboards.list_score_columns(metric),
            "p_value",
            "family",
            "aic",
            "aic_group",
        ]
        featured_names = [*self.finalists, *leaderboards.list_featured_names(leaderboard)]
        table = leaderboards.build_ranking_table(
            leaderboard, columns, featured_names, caption, units
        )
        return [
            replace(table, comparable_row_count=self.series_run.ranking.ranked_count),
            *leaderboards.build_failed_model_blocks(leaderboard),
        ]

    def _build_holdout_blocks(self) -> list[Block]:
        holdout, scores = self.series_run.holdout, self.series_run.holdout_scores
        if holdout is None or scores is None:
            return []
        if not holdout.has_actuals:
            return ["Every value of the holdout is excluded, so it has no scores."]
        columns = [
            *leaderboards.list_score_columns(self.series_run.ranking.metric),
            "coverage_80",
            "coverage_95",
        ]
        recommendation = self.series_run.recommendation
        timing = (
            "after the holdout was opened, so the choice may flatter its errors here"
            if recommendation.is_revised
            else "before the holdout was opened, so the choice cannot flatter its errors here"
        )
        caption = (
            f"{recommendation.name} was chosen {timing}. It is one forecast, so luck plays a part."
        )
        return [
            leaderboards.build_ranking_table(
                scores, ["model", *columns], scores["model"], caption, self.run.units
            )
        ]

    def _build_track_record_blocks(self) -> list[Block]:
        record = self.series_run.track_record
        if record.empty:
            return []
        columns = ["time", "origin", "actual", "forecast", "error", "inside_80", "inside_95"]
        caption = (
            "Every earlier forecast, latest first. The origin is the last value that it had seen."
        )
        return [self.forecast_summary.build_table(record[columns].iloc[::-1], caption)]
