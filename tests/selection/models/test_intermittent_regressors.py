"""The local demand methods use observed columns through preprocessing."""

import numpy as np
import pandas as pd

from selection import Intermittent, RollingOrigin, search


def test_used_observed_column_is_not_reported_as_unused():
    rng = np.random.default_rng(0)
    quotes = rng.binomial(1, 0.3, 202).astype(float)
    frame = pd.DataFrame(
        {"orders": rng.poisson(0.2 + 8 * quotes[:-2]), "quotes": quotes[2:]},
        pd.date_range("2023-01-02", periods=200),
    )
    options = {"spaces": Intermittent("tsb"), "cv": RollingOrigin(folds=2), "n_jobs": 1}
    result = search(frame, 2, target="orders", observed="quotes", **options)
    assert "quotes" in result.leaderboard.set_index("model").loc["TSB", "regressors"]
    assert not any("uses observed columns" in note for note in result.notes)
