"""Reports of a holdout without actuals, and of an effect without an interval."""

import warnings

import numpy as np
import pandas as pd
import pytest

from selection import search
from selection.reporting.drivers import build_effect_blocks


@pytest.mark.slow
def test_report_of_an_excluded_holdout_says_that_it_has_no_scores(tmp_path):
    months = pd.date_range("2020-01", periods=40, freq="MS")
    y = pd.Series(np.arange(40) % 12 + np.random.default_rng(0).normal(50, 1, 40), months)
    result = search(y, 3, spaces="theta", holdout=3, exclude=list(months[-3:]), n_jobs=1)
    with warnings.catch_warnings(action="error"):
        text = result.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Every value of the holdout is excluded" in text
    assert "by component" not in text


def test_effect_without_an_interval_has_its_own_badge():
    frame = pd.DataFrame(
        [("seasonal", 5, np.nan, np.nan), ("weak", 1, -1, 3), ("strong", 9, 8, 10)],
        columns=["driver", "effect", "lower_95", "upper_95"],
    )
    [table] = build_effect_blocks(frame, "")
    assert list(zip(table.frame["driver"], table.badges, strict=True)) == [
        ("strong", ()),
        ("seasonal", ("no interval",)),
        ("weak", ("may be nothing",)),
    ]
