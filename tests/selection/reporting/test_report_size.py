"""The size limit of one series' HTML report."""

import numpy as np
import pandas as pd
import pytest

from selection import search


@pytest.mark.slow
def test_long_series_with_a_long_horizon_stays_under_the_limit(tmp_path, read_page):
    steps, noise = np.arange(40_000), np.random.default_rng(0).normal(0, 20, 40_000)
    times = pd.date_range("2015", periods=len(steps), freq="h")
    y = pd.Series(1_000 + 100 * np.sin(steps * np.pi / 12) + noise, times)
    result = search(y, 1_500, spaces="theta", holdout=1_500, n_jobs=1)
    path = result.report(tmp_path / "report.html", quantiles=[0.5, 0.9, 0.95, 0.99])
    assert path.stat().st_size <= 1_500_000
    text = read_page(path).text
    assert "of 1,500 rows. The .xlsx and .json reports have them all" in text
    assert "the chart is left out" not in text
