"""The reason of a recommendation agrees with the leaderboard's ranks and p-values."""

import numpy as np
import pandas as pd
import pytest

from selection.ensemble.backtest import COMBINATION_NAME
from selection.evaluation.metrics import Actuals
from selection.evaluation.rolling_origin import Fold
from selection.evaluation.trials import ScoresOnlyCandidate, Trial
from selection.models.protocol import CandidateMetadata
from selection.ranking.leaderboard import rank_trials
from selection.ranking.recommendation import recommend_model


def build_reason(error_scales, top_weight=0.5, fold_count=8, dropped_count=0):
    """Return the reason and the leaderboard for rows "A", "B" and the combination."""
    rng = np.random.default_rng(0)
    folds = [Fold(0, t, t, t + 6) for t in range(12, 60, 6)]
    y, folds = rng.normal(size=60), folds[:fold_count]
    actuals = Actuals.from_folds(y, folds, 1)
    rows = [
        Trial(
            ScoresOnlyCandidate(name),
            CandidateMetadata(name, 0),
            actuals.values + scale * rng.normal(size=actuals.values.shape),
        )
        for name, scale in zip(["A", "B", COMBINATION_NAME], error_scales, strict=True)
    ]
    leaderboard = rank_trials(rows, "mae", folds, actuals, pd.RangeIndex(60))
    weights = {rows[0]: top_weight, rows[1]: 1 - top_weight}
    recommendation = recommend_model(leaderboard, weights, 3 + dropped_count)
    return recommendation.reason, leaderboard.to_frame(recommendation.name)


@pytest.mark.parametrize(("scale", "is_tied"), [(1.2, True), (4, False)])
def test_reason_gives_the_rank_and_p_value_of_the_combination(scale, is_tied):
    reason, leaderboard = build_reason([1, 9, scale])
    row = leaderboard.query("recommended").iloc[0]
    assert (row["model"], row["rank"], row["tied"]) == (COMBINATION_NAME, 2, is_tied)
    assert "It ranks 2 of 3 models. A ranks first" in reason
    assert f"p = {row['p_value']:.3f}" in reason
    assert ("not tied" in reason) != is_tied


@pytest.mark.parametrize(
    ("error_scales", "expected"),
    [([1, 9, 1.2], "cannot tell it from 1 other."), ([1, 9, 4], "No other is tied")],
)
def test_reason_for_a_dominant_member_counts_the_tied_rows(error_scales, expected):
    assert expected in build_reason(error_scales, top_weight=0.95)[0]


def test_reason_claims_no_significance_without_a_test():
    assert "do not allow a test" in build_reason([1, 9, 4], fold_count=2)[0]
    pruned_reason, _ = build_reason([1, 9, 4], dropped_count=100)
    assert pruned_reason.endswith("less error.")
    assert "It ranks" not in pruned_reason
