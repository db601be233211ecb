"""Rows that fail on every fold, and can be fitted to all the data."""

import numpy as np

from selection import Custom, search


def test_user_model_without_a_backtest_is_not_combined():
    y = 100 + np.random.default_rng(0).normal(size=40)

    def forecast_from_all_data(history, horizon):
        if len(history) < len(y):
            raise ValueError("too short")
        return np.full(horizon, 1000.0)

    result = search(y, 4, spaces=["theta", Custom(forecast_from_all_data)], n_jobs=1)
    assert result.leaderboard.query("family == 'custom'")["status"].tolist() == ["failed"]
    np.testing.assert_allclose(result.forecast()["forecast"], 100, atol=3)


def test_automatic_row_that_needs_all_the_data_is_combined():
    season = 100 + 30 * np.sin(np.arange(25) * np.pi / 6)
    y = season + np.random.default_rng(0).normal(size=25)
    result = search(y, 6, season_length=12, spaces=["theta", "stl"], n_jobs=1)
    failed_names = set(result.leaderboard.query("status == 'failed'")["model"])
    assert failed_names & set(result.model("Combination").params.index)
