"""Evaluate the recommended model and its competitors in backtests, on the holdout and live."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from selection.base.arrays import FloatArray
from selection.preprocessing.sparsity import is_count_data, is_sparse
from selection.results.issued import IssuedSteps
from selection.results.run import SeriesRun

SQUARED_METRICS = ("rmse", "rmsse")
RELATIVE_TOLERANCE = 1e-6  # Losses within this relative difference are equal.


class Score(NamedTuple):
    error: float  # In the data's units: MAE or RMSE, as `get_error_metric` selects.
    loss: float  # In the ranking metric.


@dataclass(frozen=True)
class Evaluation:
    """The scores of the recommended model and its competitors on one set of actuals."""

    recommended: Score
    mean_absolute_actual: float
    observation_count: int
    coverage: float | None = None  # Of the 80% interval.
    baselines: Mapping[str, Score] = field(default_factory=dict)
    given: Mapping[str, Score] = field(default_factory=dict)  # Forecasts passed with `Given`.

    @classmethod
    def from_series_evaluations(cls, evaluations: Sequence[Evaluation]) -> Evaluation:
        """Average the `evaluations` of several series. A competitor that any lacks is dropped."""
        with_coverage = [
            evaluation for evaluation in evaluations if evaluation.coverage is not None
        ]
        covered_count = sum(
            (evaluation.coverage or 0) * evaluation.observation_count
            for evaluation in with_coverage
        )
        return cls(
            _average_scores([evaluation.recommended for evaluation in evaluations]),
            float(np.mean([evaluation.mean_absolute_actual for evaluation in evaluations])),
            sum(evaluation.observation_count for evaluation in evaluations),
            covered_count / sum(evaluation.observation_count for evaluation in with_coverage)
            if with_coverage
            else None,
            _average_shared_scores([evaluation.baselines for evaluation in evaluations]),
            _average_shared_scores([evaluation.given for evaluation in evaluations]),
        )

    def compute_baseline_ratio(self, name: str) -> float:
        """Return the recommended model's error relative to that of the baseline `name`."""
        return compute_loss_ratio(self.recommended.error, self.baselines[name].error)


def get_error_metric(metric: str) -> str:
    """Return the metric in the data's units that corresponds to the ranking `metric`.

    A squared metric maps to RMSE: on sparse demand, a forecast of the mean would have a higher MAE
    than a forecast of zero.
    """
    return "rmse" if metric in SQUARED_METRICS else "mae"


def compute_loss_ratio(loss: float, reference: float) -> float:
    """Return 1 + (loss - reference) / |reference|, or loss / reference if neither is negative.

    The result exceeds 1 exactly if `loss` is worse, whatever the signs. Two zero losses give 1.
    """
    if abs(loss - reference) <= RELATIVE_TOLERANCE * max(abs(loss), abs(reference)):
        return 1.0
    if not reference:
        return -np.inf if loss < 0 else np.inf
    return loss / reference if reference > 0 else 2 - loss / reference


def evaluate_backtests(run: SeriesRun, metric: str) -> Evaluation:
    leaderboard = run.ranking
    names = [row.metadata.name for row in leaderboard.rows[: leaderboard.ranked_count]]
    return _build_evaluation(
        run,
        names,
        leaderboard.scores,
        metric,
        leaderboard.actuals.values,
        compute_backtest_coverage(run),
    )


def evaluate_holdout(run: SeriesRun, metric: str) -> Evaluation | None:
    """Return the holdout evaluation, or None if the recommended model has no holdout score."""
    holdout = run.holdout
    if holdout is None or run.recommendation.name not in holdout.names or not holdout.has_actuals:
        return None
    coverage = float(holdout.scores["coverage_80"][holdout.names.index(run.recommendation.name)])
    return _build_evaluation(run, holdout.names, holdout.scores, metric, holdout.actual, coverage)


def evaluate_issued_forecasts(
    run: SeriesRun, metric: str, is_latest_only: bool = False
) -> Evaluation | None:
    """Evaluate the issued forecasts whose actuals are observed, or return None if there are none.

    With `is_latest_only`, only the latest of these forecasts counts.
    """
    steps, actual = IssuedSteps.from_forecasts(run.issued, run.data.y.index).match_actuals(
        run.data.y.to_numpy()
    )
    if not len(actual):
        return None
    is_included = steps.origins >= (steps.origins.max() if is_latest_only else 0)
    actual, (forecast, lower, upper) = actual[is_included], steps.values[:3, is_included]
    power = 2 if metric in SQUARED_METRICS else 1
    error = float(np.mean(np.abs(forecast - actual) ** power) ** (1 / power))
    coverage = float(np.mean((lower <= actual) & (actual <= upper)))
    return Evaluation(Score(error, error), float(np.abs(actual).mean()), len(actual), coverage)


def _build_evaluation(
    run: SeriesRun,
    names: Sequence[str],
    scores: Mapping[str, FloatArray],
    metric: str,
    actual: FloatArray,
    coverage: float | None,
) -> Evaluation:
    """Build an `Evaluation` from `scores`, which has one array per metric, parallel to `names`."""
    errors = scores[get_error_metric(metric)]
    losses = scores.get(metric, np.full(len(errors), np.nan))
    losses = np.abs(losses) if metric == "bias" else losses
    rows = zip(names, errors.tolist(), losses.tolist(), strict=True)
    model_scores = {name: Score(error, loss) for name, error, loss in rows}

    def select_family_scores(family: str) -> dict[str, Score]:
        return {
            name: score
            for name, score in model_scores.items()
            if run.ranking.get_row(name).candidate.family == family
        }

    absolute_actuals = np.abs(actual[~np.isnan(actual)])
    competitors = select_family_scores("baseline"), select_family_scores("given")
    return Evaluation(
        model_scores[run.recommendation.name],
        float(absolute_actuals.mean()),
        len(absolute_actuals),
        coverage,
        *competitors,
    )


def compute_backtest_coverage(run: SeriesRun) -> float | None:
    """Return the fraction of backtest errors within the 80% interval issued on the searched data.

    A later interval may have widened after a large error, and would overstate the coverage. The
    result is None for sparse demand, whose interval changes shape with the level and so does not
    apply to the errors of other forecasts.
    """
    if is_sparse(y := run.searched_data.masked_values):
        return None
    source = run.recommendation.name, run.searched_data.y.index[-1]
    issued = (forecast for forecast in run.issued if not forecast.is_inherited)
    initial = next(
        (forecast for forecast in issued if (forecast.model, forecast.origin) == source), None
    )
    backtest = run.ranking.get_backtest_errors(run.recommendation.name)
    if initial is None or backtest is None or backtest.gap >= initial.values.shape[1]:
        return None
    forecast, lower, upper = initial.values[:3, backtest.gap :][:, : backtest.forecasts.shape[1]]
    errors = (backtest.actuals - backtest.forecasts)[:, : len(forecast)]
    if np.isnan(errors).all():
        return None
    # The bounds of count data are rounded to integers.
    tolerance = 0.5 if is_count_data(y) else 1e-12 * np.abs(forecast).max()
    is_covered = (lower - forecast - tolerance <= errors) & (errors <= upper - forecast + tolerance)
    return float(is_covered.sum() / np.count_nonzero(~np.isnan(errors)))


def _average_shared_scores(series_scores: Sequence[Mapping[str, Score]]) -> dict[str, Score]:
    """Return the mean score of each model that is in every mapping of `series_scores`."""
    names = [name for name in series_scores[0] if all(name in scores for scores in series_scores)]
    return {name: _average_scores([scores[name] for scores in series_scores]) for name in names}


def _average_scores(scores: Sequence[Score]) -> Score:
    """Return the mean of `scores`, ignoring those for which a metric is undefined."""
    means = np.ma.masked_invalid(scores).mean(axis=0).filled(np.nan)
    return Score(*means.tolist())
