"""Backtest the combination. Its weights at each origin use only the errors known by then."""

from collections import defaultdict

import numpy as np

from selection.base.arrays import FloatArray
from selection.base.failures import Failure, FailureCode
from selection.ensemble.candidates import EnsembleCandidates
from selection.ensemble.combination import Combination, Member, compute_trimmed_mean
from selection.evaluation.trials import Trial, is_any_preprocessed
from selection.models.protocol import CandidateMetadata

COMBINATION_NAME = "Combination"


def backtest_combination(candidates: EnsembleCandidates, weights: FloatArray) -> Trial:
    """Return the combination's trial, for `weights` (members, stages) of `candidates`."""
    forecasts = np.full(candidates.forecasts.shape[1:], np.nan)
    for fold, fold_weights in enumerate(weights.T[:-1]):
        if (has_weight := fold_weights > 0).any():
            member_forecasts = candidates.forecasts[has_weight, fold]
            forecasts[fold] = compute_trimmed_mean(member_forecasts, fold_weights[has_weight])
    row_weights = get_final_weights(candidates, weights)
    members = tuple(
        Member(row.metadata.name, row.candidate, weight) for row, weight in row_weights.items()
    )
    metadata = CandidateMetadata(
        COMBINATION_NAME,
        parameter_count=1 + sum(row.metadata.parameter_count for row in row_weights),
        regressors=tuple(
            dict.fromkeys(name for row in row_weights for name in row.metadata.regressors)
        ),
        note=f"of {'; '.join(row.metadata.name for row in row_weights)}",
    )
    failure = None
    if not row_weights or np.isnan(forecasts).any():
        failure = Failure(FailureCode.MODEL, "all its members failed on a fold")
    fold_weights = _collect_fold_weights(candidates, weights)
    return Trial(
        Combination(members),
        metadata,
        forecasts,
        failure,
        is_preprocessed=is_any_preprocessed([*fold_weights, *row_weights]),
        fold_weights={row.metadata.name: values for row, values in fold_weights.items()},
    )


def _collect_fold_weights(
    candidates: EnsembleCandidates, weights: FloatArray
) -> dict[Trial, FloatArray]:
    """Return the weights (folds,) of each row that has a nonzero weight on some fold."""
    row_weights: dict[Trial, FloatArray] = defaultdict(lambda: np.zeros(weights.shape[1] - 1))
    for member, fold in np.argwhere(weights[:, :-1] > 0).tolist():
        row_weights[candidates.stage_rows[member][fold]][fold] += weights[member, fold]
    return row_weights


def get_final_weights(candidates: EnsembleCandidates, weights: FloatArray) -> dict[Trial, float]:
    """Return the nonzero weight of each row on all the data, in descending order.

    A row that represents several members gets the sum of their weights.
    """
    row_weights: dict[Trial, float] = {}
    for row, weight in zip(candidates.rows, weights[:, -1].tolist(), strict=True):
        if weight:
            row_weights[row] = row_weights.get(row, 0.0) + weight
    return dict(sorted(row_weights.items(), key=lambda pair: -round(pair[1], 9)))
