"""Describe forecast accuracy for non-specialists, with the source of each figure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from reports.document import KeyFigure
from reports.numbers import format_compact, format_number, format_percent
from selection.base.formatting import pluralize
from selection.reporting import scoring
from selection.reporting.forecast_summary import ForecastSummary
from selection.reporting.formatting import SEASONAL_BASELINE, get_heading
from selection.reporting.scoring import Evaluation, Score, compute_loss_ratio
from selection.results.run import SeriesRun

MIN_HOLDOUT_COVERAGE = 0.5  # A lower holdout coverage of the 80% interval gives a warning.
# Live error over backtest error, above which a panel with a failing series shows an alert.
ALERT_ERROR_RATIO = 1.5


@dataclass(frozen=True, eq=False)
class AccuracySummary:
    """The evaluations of a series' recommended model, or their means over a panel."""

    forecast_summary: ForecastSummary  # Provides the units and the time format.
    metric: str
    recommended_name: str  # Empty for a panel.
    backtests: Evaluation
    holdout: Evaluation | None
    live: Evaluation | None  # Of the issued forecasts whose actuals have been observed.
    latest: Evaluation | None = None  # Of the latest such forecast; set only if `is_failing`.
    is_failing: bool = False
    is_revised: bool = False  # Of the recommendation; for a panel, of any series'.

    @classmethod
    def from_run(
        cls, run: SeriesRun, forecast_summary: ForecastSummary, metric: str, is_failing: bool
    ) -> AccuracySummary:
        """Evaluate the recommended model of `run`. `is_failing` comes from its health check."""
        latest = None
        if is_failing:
            latest = scoring.evaluate_issued_forecasts(run, metric, is_latest_only=True)
        return cls(
            forecast_summary,
            metric,
            run.recommendation.name,
            scoring.evaluate_backtests(run, metric),
            scoring.evaluate_holdout(run, metric),
            scoring.evaluate_issued_forecasts(run, metric),
            latest,
            is_failing,
            run.recommendation.is_revised,
        )

    @classmethod
    def from_series_summaries(
        cls, summaries: Sequence[AccuracySummary], forecast_summary: ForecastSummary
    ) -> AccuracySummary:
        """Average the `summaries` of a panel's series, which must share one metric."""

        def average_evaluations(evaluations: Sequence[Evaluation | None]) -> Evaluation | None:
            available = [evaluation for evaluation in evaluations if evaluation]
            return Evaluation.from_series_evaluations(available) if available else None

        backtests = Evaluation.from_series_evaluations([summary.backtests for summary in summaries])
        holdout = average_evaluations([summary.holdout for summary in summaries])
        live = average_evaluations([summary.live for summary in summaries])
        is_worse = (
            live is not None
            and live.recommended.error > ALERT_ERROR_RATIO * backtests.recommended.error
        )
        is_failing = is_worse and any(summary.is_failing for summary in summaries)
        return cls(
            forecast_summary,
            summaries[0].metric,
            "",
            backtests,
            holdout,
            live,
            None,
            is_failing,
            any(summary.is_revised for summary in summaries),
        )

    @property
    def primary_evaluation(self) -> tuple[str, Evaluation]:
        """The evaluation with the least selection bias, as (source name, evaluation)."""
        if (
            self.live
            and self.latest
            and self.latest.recommended.error > self.live.recommended.error
        ):
            return "latest forecast", self.latest
        if self.live:
            return "in use", self.live
        return ("holdout", self.holdout) if self.holdout else ("backtests", self.backtests)

    @property
    def baseline_error_ratio(self) -> float:
        """The backtest error divided by that of the best baseline, which may be the same model."""
        min_error = min(
            (score.error for score in self.backtests.baselines.values()), default=float("nan")
        )
        return compute_loss_ratio(self.backtests.recommended.error, min_error)

    def compute_relative_error(self, evaluation: Evaluation) -> float | None:
        """Return the error over the mean absolute actual, or None if a percentage would mislead."""
        if (
            self.forecast_summary.measure.is_ratio_scale
            and evaluation.recommended.error < evaluation.mean_absolute_actual
        ):
            return evaluation.recommended.error / evaluation.mean_absolute_actual
        return None

    def build_key_figure(self) -> KeyFigure:
        """Return the typical error of `primary_evaluation`, compared with a reference."""
        (source, evaluation), units = self.primary_evaluation, self.forecast_summary.measure.units
        if (relative_error := self.compute_relative_error(evaluation)) is not None:
            units = f"{units} ({format_percent(relative_error)})".strip()
        detail, is_beaten = "", False
        if self.live:
            detail = f"against {self._format_amount(self.backtests.recommended.error)} in backtests"
        elif baseline := self._find_best_baseline(evaluation.baselines):
            detail = self._compare_with_baseline(evaluation, baseline)
            is_beaten = evaluation.compute_baseline_ratio(baseline) > 1
        label = f"Typical error{'' if self.recommended_name else ' per series'} ({source})"
        return KeyFigure(
            label,
            format_compact(evaluation.recommended.error),
            detail,
            units,
            self.is_failing or is_beaten,
        )

    def build_paragraphs(self, backtest_phrase: str, holdout_length: int | None) -> list[str]:
        """Return one paragraph per evaluation. `backtest_phrase` is, for example, "5 backtests"."""
        lines = []
        subject = "the model was" if self.recommended_name else "a series' forecast was"
        if self.live:
            values = pluralize(self.live.observation_count, "value")
            lines.append(
                f"In use, earlier forecasts of {values} were {self._describe_accuracy(self.live)}"
            )
        if self.holdout and holdout_length:
            steps = self.forecast_summary.time_formatter.format_steps(holdout_length)
            result = (
                f"{steps} hidden from the search. There {subject} "
                f"{self._describe_accuracy(self.holdout)}"
            )
            lines.append(
                f"The holdout is {result} The choice of model came later, so this may flatter it."
                if self.is_revised
                else f"{'Another' if lines else 'The'} fair test is the holdout: {result}"
            )
        caveat = "These backtests also picked the model and set its range, so they may flatter it."
        if not lines:
            caveat += " No data was held out for an independent test."
        lines.append(
            f"In {backtest_phrase} on past data, {subject} "
            f"{self._describe_accuracy(self.backtests)} {caveat}"
        )
        for name, given in self.backtests.given.items():
            comparison = compare_losses(self.backtests.recommended.loss, given.loss)
            lines.append(
                f"In the backtests, the recommended model had {comparison} "
                f"{self._describe_competitor(name)}."
            )
        return lines

    def build_warnings(self, margin: float = 0.0) -> list[str]:
        """Return warnings of low holdout coverage, and of competitors that beat the recommendation.

        A competitor counts only if the loss ratio exceeds 1 + `margin`.
        """
        lines = []
        if self.holdout:
            lines += self._describe_underperformance(self.holdout, "on the holdout", margin)
        lines += self._describe_underperformance(self.backtests, "in the backtests", margin)
        if self.holdout and (self.holdout.coverage or 0) < MIN_HOLDOUT_COVERAGE:
            lines.append("The 80% range missed most of the holdout, so it may be too narrow.")
        return lines

    def _describe_underperformance(
        self, evaluation: Evaluation, context: str, margin: float
    ) -> list[str]:
        """Return a sentence each for the best baseline and the best given forecast, if it won.

        A baseline may win by the error in the data's units or only by the ranking metric. `context`
        is a phrase such as "on the holdout".
        """
        recommended = evaluation.recommended
        by_metric = f", by {get_heading(self.metric)}"

        def describe_largest_deficit(
            recommended_loss: float, losses: Mapping[str, float], detail: str
        ) -> str:
            lower_losses = {
                name: loss
                for name, loss in losses.items()
                if compute_loss_ratio(recommended_loss, loss) > 1 + margin
            }
            if not lower_losses:
                return ""
            name = min(lower_losses, key=lower_losses.__getitem__)
            comparison = compare_losses(recommended_loss, lower_losses[name])
            competitor = self._describe_competitor(name)
            return f"{context}: the recommended model had {comparison} {competitor}{detail}."

        baseline_deficit = describe_largest_deficit(
            recommended.error,
            {name: score.error for name, score in evaluation.baselines.items()},
            "",
        )
        baseline_deficit = baseline_deficit or describe_largest_deficit(
            recommended.loss,
            {name: score.loss for name, score in evaluation.baselines.items()},
            by_metric,
        )
        given_deficit = describe_largest_deficit(
            recommended.loss, {name: score.loss for name, score in evaluation.given.items()}, ""
        )
        losses = {"A baseline": baseline_deficit, "Your own forecast": given_deficit}
        return [
            f"{competitor} did better {detail}" for competitor, detail in losses.items() if detail
        ]

    def _find_best_baseline(self, baselines: Mapping[str, Score]) -> str | None:
        """Return the name of the lowest-error baseline, excluding the recommended model."""
        others = [name for name in baselines if name != self.recommended_name]
        return min(others, key=lambda name: baselines[name].error, default=None)

    def _describe_accuracy(self, evaluation: Evaluation) -> str:
        """Return the end of a sentence on the error and the coverage of `evaluation`."""
        amount = self._format_amount(evaluation.recommended.error)
        text = f"{amount} off"
        if (relative_error := self.compute_relative_error(evaluation)) is not None:
            qualifier = "about " if format_percent(relative_error)[0].isdigit() else ""
            text = f"{qualifier}{format_percent(relative_error)} off ({amount})"
        if scoring.get_error_metric(self.metric) == "rmse":
            text += " by RMSE"
        best_baseline = self._find_best_baseline(evaluation.baselines)
        baseline_names = [
            name for name in evaluation.baselines if name in (best_baseline, SEASONAL_BASELINE)
        ]
        if comparisons := [
            self._compare_with_baseline(evaluation, name)
            for name in baseline_names
            if name != self.recommended_name
        ]:
            text += f", with {', and '.join(comparisons)}"
        if evaluation.coverage is not None:
            text += f". The 80% range held {format_percent(evaluation.coverage)} of the values"
        return f"{text}."

    def _compare_with_baseline(self, evaluation: Evaluation, baseline: str) -> str:
        error_ratio = evaluation.compute_baseline_ratio(baseline)
        return f"{describe_error_ratio(error_ratio)} {self._describe_competitor(baseline)}"

    def _describe_competitor(self, name: str) -> str:
        if name in self.backtests.given:
            return f"your own forecast ({name})"
        return self.forecast_summary.time_formatter.describe_baseline(
            name, self.forecast_summary.data.season_length
        )

    def _format_amount(self, value: float) -> str:
        return self.forecast_summary.measure.append_units(format_compact(value))


def compare_losses(loss: float, reference_loss: float) -> str:
    """Describe `loss` relative to `reference_loss`, with both values if either is negative."""
    error_ratio = compute_loss_ratio(loss, reference_loss)
    if min(loss, reference_loss) >= 0 or error_ratio == 1:
        return describe_error_ratio(error_ratio)
    direction = "better" if error_ratio < 1 else "worse"
    return f"a {direction} score ({loss:.4g} against {reference_loss:.4g}) than"


def describe_error_ratio(error_ratio: float) -> str:
    """Return a phrase for `error_ratio`, such as "20% less error than", to precede a name."""
    if error_ratio < 1 / 4:
        return "less than a quarter of the error of"
    if error_ratio < 1 / 2:
        return "less than half the error of"
    if error_ratio == 1:
        return "the same error as"
    if error_ratio < 2:
        direction = "less" if error_ratio < 1 else "more"
        return f"{format_percent(abs(error_ratio - 1))} {direction} error than"
    if error_ratio < 100:
        return f"{format_number(error_ratio, -1)} times the error of"
    return "far more error than"
