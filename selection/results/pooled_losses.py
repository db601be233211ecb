"""A panel's pooled loss on each fold, which is the input of the significance tests.

The fold is the unit of the tests. Series are not, because they share shocks.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from selection.base.arrays import FloatArray
from selection.evaluation.metrics import ROOT_METRICS
from selection.evaluation.rolling_origin import Fold
from selection.ranking.leaderboard import Leaderboard, convert_to_losses
from selection.ranking.significance import compute_p_values, count_effective_origins
from selection.results.pooling import PooledRows


@dataclass(frozen=True, eq=False)
class SeriesScores:
    """Some rows of one series, and the coefficient of their `metric` in a pooled score."""

    key: Hashable
    ranking: Leaderboard
    indices: list[int]  # of the rows in `ranking`
    metric: str
    coefficient: float


def collect_series_scores(
    pooled: PooledRows, metric: str, names: Sequence[str]
) -> list[SeriesScores]:
    """Return the ranked rows `names` of each series that counts in the pooled `metric`."""
    series_metric, coefficients = pooled.compute_coefficients(metric)
    return [
        SeriesScores(
            key,
            pooled.run.series[key].ranking,
            [pooled.row_indices[name][key] for name in names],
            series_metric,
            coefficient,
        )
        for key, coefficient in zip(pooled.series_ids, coefficients, strict=True)
        if coefficient != 0
    ]


def get_longest_folds(series: Sequence[SeriesScores]) -> tuple[Fold, ...]:
    """Return the folds of the first of `series` that has the most."""
    return max((scores.ranking.folds for scores in series), key=len)


def pool_fold_losses(series: Sequence[SeriesScores]) -> FloatArray:
    """Return losses (rows, folds) whose mean over the folds is each row's pooled loss.

    Folds are aligned at the last one. A series with fewer folds adds its score to every fold, and
    its deviations to its own, scaled so that they keep their share of the variance of the mean.
    """
    fold_count = len(get_longest_folds(series))
    pooled_terms = np.zeros((len(series[0].indices), fold_count))
    for scores in series:
        terms = scores.ranking.compute_fold_terms(scores.metric, scores.indices)
        means = terms.mean(axis=1, keepdims=True)
        deviations = (terms - means) * (fold_count / terms.shape[1])
        if scores.metric in ROOT_METRICS:  # The roots are pooled, so use the delta method.
            means = np.sqrt(means)
            deviations /= 2 * np.where(means > 0, means, 1)
        pooled_terms += scores.coefficient * means
        pooled_terms[:, -terms.shape[1] :] += scores.coefficient * deviations
    return convert_to_losses(pooled_terms, series[0].metric)


def compute_pooled_p_values(pooled: PooledRows, metric: str, names: Sequence[str]) -> FloatArray:
    """Return the p-value of each of the rows `names`, which are in rank order, being the best."""
    series = collect_series_scores(pooled, metric, names)
    origin_count = count_effective_origins(get_longest_folds(series), include_gap=True)
    return compute_p_values(pool_fold_losses(series), origin_count)
