"""Subtracting a constant from a metric changes no ranking, weight or report warning."""

import numpy as np
import pandas as pd
import pytest

from selection import Given, RollingOrigin, search, search_many
from selection.reporting.scoring import compute_loss_ratio

OPTIONS = {"cv": RollingOrigin(folds=4), "n_jobs": 1}


def compute_mae(y_true, y_pred):
    return np.abs(y_true - y_pred).mean()


def compute_negative_score(y_true, y_pred):
    return compute_mae(y_true, y_pred) - 1000


def test_weights_and_ties_are_those_of_the_positive_metric(monthly):
    expected, actual = (
        search(monthly(), 6, spaces="theta", metric=metric, **OPTIONS)
        for metric in (compute_mae, compute_negative_score)
    )
    pd.testing.assert_frame_equal(actual.forecast(), expected.forecast())
    columns = ["model", "tied", "recommended"]
    pd.testing.assert_frame_equal(actual.leaderboard[columns], expected.leaderboard[columns])


@pytest.mark.parametrize(("error", "outcome"), [(0.01, "better"), (300, "worse")])
def test_report_compares_the_model_with_the_given_forecast(monthly, tmp_path, error, outcome):
    y = monthly()
    plan = pd.concat(
        pd.DataFrame({"origin": y.index[:-lead], "month": y.index[lead:]}).assign(
            forecast=y.to_numpy()[lead:] + error
        )
        for lead in range(1, 7)
    ).reset_index(drop=True)
    spaces = ["theta", Given(plan, name="Plan")]
    result = search(y, 6, spaces=spaces, metric=compute_negative_score, **OPTIONS)
    text = result.report(tmp_path / "report.md").read_text("utf-8")
    model_outcome = "worse" if outcome == "better" else "better"
    assert f"It did {model_outcome} than Plan" in text
    assert f"the recommended model had a {model_outcome} score" in text
    assert ("Your own forecast did better" in text) == (outcome == "better")
    assert "A baseline did better" not in text


def test_panel_report_has_the_warnings_of_the_positive_metric(monthly, tmp_path):
    series = {"a": monthly(), "b": monthly(84, 1)}
    counts = []
    for metric in (compute_mae, compute_negative_score):
        panel = search_many(series, 6, spaces="theta", metric=metric, **OPTIONS)
        counts.append(panel.report(tmp_path / "r.md").read_text("utf-8").count("rule did better"))
    assert counts[0] == counts[1]


@pytest.mark.parametrize(("better", "worse"), [(1, 2), (-2, -1), (-1, 1), (-1, 0), (0, 1)])
def test_ratio_is_above_one_for_the_worse_loss(better, worse):
    assert compute_loss_ratio(better, worse) < 1 < compute_loss_ratio(worse, better)
    assert compute_loss_ratio(better, better) == 1
