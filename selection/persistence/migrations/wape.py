"""Add WAPE to the scores of a run that was saved without it."""

from dataclasses import replace

import numpy as np

from selection.base.arrays import FloatArray
from selection.evaluation.metrics import get_metric_name
from selection.results.run import Run, SeriesRun


def add_wape_scores(run: Run) -> Run:
    """Return `run` with WAPE in each leaderboard and holdout.

    The scores of a user-defined metric named wape move to the column that it has now.
    """
    return replace(
        run, series={key: _migrate_series(run, series) for key, series in run.series.items()}
    )


def _migrate_series(run: Run, series_run: SeriesRun) -> SeriesRun:
    ranking, holdout = series_run.ranking, series_run.holdout
    metric = run.settings.metric or "mase"
    column = get_metric_name(metric)
    ranking = replace(ranking, scores=_add_wape(ranking.scores, ranking.actuals.values, column))
    if ranking.metric == "wape":
        forecasts = np.array([row.forecasts for row in ranking.rows[: ranking.ranked_count]])
        losses = ranking.actuals.compute_loss(metric, forecasts, by_fold=True)
        ranking = replace(ranking, metric=column, losses=losses)
    if holdout:
        holdout = replace(holdout, scores=_add_wape(holdout.scores, holdout.actual, column))
    return replace(series_run, ranking=ranking, holdout=holdout)


def _add_wape(
    scores: dict[str, FloatArray], actuals: FloatArray, user_column: str
) -> dict[str, FloatArray]:
    """Return `scores` with WAPE, derived from MAE because format 1 lacks a panel's forecasts."""
    scores = {user_column if name == "wape" else name: values for name, values in scores.items()}
    step_count = np.count_nonzero(~np.isnan(actuals))
    volume = np.nansum(np.abs(actuals))
    return scores | {"wape": 100 * step_count * scores["mae"] / (volume or np.nan)}
