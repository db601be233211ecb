"""Pool the scores of a panel's series, so that every ranked row is scored on the same series."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from selection.base.arrays import BoolArray, FloatArray
from selection.ranking.leaderboard import select_shared_rows
from selection.results.run import Run
from selection.results.settings import VOLUME_WEIGHTS

RECOMMENDED_ROW_NAME = "Recommended for each series"


@dataclass(frozen=True, eq=False)
class PooledRows:
    """The rows of a panel's leaderboard, and the series on which they are compared."""

    run: Run
    # By row name and series id: the index in that series' leaderboard, where the row is ranked.
    row_indices: Mapping[str, Mapping[Hashable, int]]
    ranked_names: tuple[str, ...]  # The rows that ran on all of `series_ids`.
    series_ids: tuple[Hashable, ...]

    @classmethod
    def from_run(cls, run: Run, metric: str) -> PooledRows:
        """Return the shared rows of `run`. `metric` is the ranking metric."""
        row_indices: dict[str, dict[Hashable, int]] = {RECOMMENDED_ROW_NAME: {}}
        for key, series_run in run.series.items():
            ranking = series_run.ranking
            recommended_index = ranking.row_indices[series_run.recommendation.name]
            row_indices[RECOMMENDED_ROW_NAME][key] = recommended_index
            for row in select_shared_rows(ranking.rows[: ranking.ranked_count]):
                name = row.metadata.name
                row_indices.setdefault(name, {})[key] = ranking.row_indices[name]
        names, keys = sorted(row_indices), list(run.series)
        has_score = np.array([[key in row_indices[name] for key in keys] for name in names])
        is_compared = _select_series(has_score, compute_series_weights(run, keys, metric))
        is_ranked = has_score[:, is_compared].all(axis=1)
        return cls(
            run,
            row_indices,
            tuple(names[index] for index in np.flatnonzero(is_ranked)),
            tuple(keys[index] for index in np.flatnonzero(is_compared)),
        )

    def compute_coefficients(self, metric: str) -> tuple[str, FloatArray]:
        """Return a metric and coefficients c (series,): the pooled `metric` is sum(c * scores).

        For WAPE the scores are MAEs, because a series whose actuals are all zero has no WAPE, and
        its errors still count. For another metric, c is 0 for a series where it is undefined.
        """
        weights = compute_series_weights(self.run, self.series_ids, metric)
        rankings = [self.run.series[key].ranking for key in self.series_ids]
        with np.errstate(divide="ignore", invalid="ignore"):
            if metric == "wape":
                step_counts = np.array([ranking.actuals.step_weights.sum() for ranking in rankings])
                unit_weights = _get_user_weights(self.run, self.series_ids)
                return "mae", 100 * unit_weights * step_counts / (weights.sum() or np.nan)
            weights *= np.isfinite(self.collect_scores(metric)).any(axis=0)
            return metric, weights / weights.sum()

    def compute_scores(self, metric: str) -> FloatArray:
        """Return the pooled `metric` of each of `ranked_names`, or NaN if it is undefined."""
        series_metric, coefficients = self.compute_coefficients(metric)
        terms = np.where(coefficients == 0, 0, self.collect_scores(series_metric)) * coefficients
        return terms.sum(axis=1)

    def collect_scores(self, metric: str) -> FloatArray:
        """Return `metric` as (ranked rows, series), NaN for a series that lacks it."""
        scores = np.full((len(self.ranked_names), len(self.series_ids)), np.nan)
        for column, key in enumerate(self.series_ids):
            if (values := self.run.series[key].ranking.scores.get(metric)) is not None:
                indices = [self.row_indices[name][key] for name in self.ranked_names]
                scores[:, column] = values[indices]
        return scores


def compute_series_weights(run: Run, keys: Sequence[Hashable], metric: str) -> FloatArray:
    """Return the weight of each series of `keys` in the pooled `metric`, not normalized.

    WAPE is weighted by volume by its definition, so weights="volume" does not apply again. Nor
    does it apply if every volume is 0.
    """
    weights = _get_user_weights(run, keys)
    if metric == "wape" or run.settings.weights == VOLUME_WEIGHTS:
        volumes = weights * [run.series[key].ranking.actuals.volume for key in keys]
        return volumes if metric == "wape" or volumes.any() else weights
    return weights


def list_weighted_ids(run: Run) -> list[Hashable]:
    """Return the searched series that weights by id do not exclude."""
    keys = list(run.series)
    return [keys[index] for index in np.flatnonzero(_get_user_weights(run, keys))]


def _get_user_weights(run: Run, keys: Sequence[Hashable]) -> FloatArray:
    """Return the weights by id of `keys`, or ones if there are none or all of them are 0."""
    by_id = run.settings.weights
    weights = np.array([by_id[key] if isinstance(by_id, Mapping) else 0.0 for key in keys])
    return weights if weights.any() else np.ones(len(keys))


def _select_series(has_score: BoolArray, weights: FloatArray) -> BoolArray:
    """Return the series (series,) of a large complete block of `has_score` (rows, series).

    A set of series has a share: the smaller of its fractions of the series count and of `weights`.
    Rows are added in descending order of the share that they ran on, and each removes the series
    that it lacks. The block with the largest row count times share is selected, and the one with
    more series among equals.
    """

    def compute_shares(masks: BoolArray) -> FloatArray:
        return np.minimum(masks.mean(axis=1), masks @ weights / (weights.sum() or 1))

    order = np.argsort(-compute_shares(has_score), kind="stable")
    blocks = np.logical_and.accumulate(has_score[order], axis=0)
    blocks = np.vstack([np.ones(len(weights), dtype=bool), blocks])
    row_counts = np.array([has_score[:, block].all(axis=1).sum() for block in blocks])
    sizes = np.round(row_counts * compute_shares(blocks), 9)  # Rounding error must not break a tie.
    is_compared: BoolArray = blocks[np.argmax(sizes)]
    return is_compared
