"""Leaderboard scores against direct implementations of their formulas."""

import numpy as np
import pytest

from selection import RollingOrigin, Theta, search


def compute_rmsse(y, backtests, residuals):
    scales = [(y[:origin].diff(12) ** 2).mean() for origin in backtests["origin"]]
    return np.sqrt(np.mean(residuals**2 / scales))


def compute_pinball(y, backtests, residuals):
    losses = []
    for fold, residual in zip(backtests["fold"], residuals, strict=True):
        preceding = residuals[backtests["fold"] < fold] if fold > 1 else np.zeros(1)
        for level in np.arange(1, 10) / 10:
            excess = residual - (np.quantile(preceding, level) - np.median(preceding))
            losses.append(2 * max(level * excess, (level - 1) * excess))
    return np.mean(losses)


@pytest.mark.parametrize(
    ("metric", "compute_expected"), [("rmsse", compute_rmsse), ("pinball", compute_pinball)]
)
def test_metric_matches_its_formula(monthly, metric, compute_expected):
    y = monthly()
    result = search(y, 6, spaces=Theta(), cv=RollingOrigin(folds=4), metric=metric)
    backtests = result.backtests.query("model == 'Theta'")
    residuals = (backtests["actual"] - backtests["forecast"]).to_numpy()
    actual = result.leaderboard.set_index("model")[metric]["Theta"]
    assert result.metric == metric
    assert actual == pytest.approx(compute_expected(y, backtests, residuals))
