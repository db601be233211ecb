"""Notes, reasons and errors for inputs that contradict each other."""

import numpy as np
import pandas as pd
import pytest

from selection import Given, InputError, search, search_many

OPTIONS = {"spaces": "theta", "n_jobs": 1}


def list_bound_severities(result):
    return [note.severity for note in result.notes if "outside bounds=" in note]


def test_values_outside_the_bounds_give_a_note(monthly):
    y = monthly(40)
    upper = y.max()
    result = search(y[:38], 2, bounds=(None, upper), **OPTIONS)
    assert list_bound_severities(result) == []
    result = result.update(y[38:39] * 0 + upper + 1)
    assert list_bound_severities(result) == ["warning"]
    assert list_bound_severities(result.update(y[39:])) == ["info"]


def test_excluded_holdout_has_no_coverage(monthly):
    y = monthly(40)
    result = search(y, 2, holdout=2, exclude=[(y.index[-2], y.index[-1])], **OPTIONS)
    assert result.holdout[["mae", "coverage_80", "coverage_95"]].isna().all(axis=None)


def test_holdout_error_suggests_no_impossible_length():
    with pytest.raises(InputError, match=r"Use a smaller holdout, or none\.$"):
        search([1, 2], 1, holdout=1)


def build_exact_plan(y):
    return pd.DataFrame({"origin": y.index[-13:-1], "time": y.index[-12:], "plan": y.array[-12:]})


def test_reason_does_not_advise_using_given_forecasts(monthly):
    y = monthly(48)
    result = search(y, 1, spaces=["theta", Given(build_exact_plan(y))], n_jobs=1)
    assert result.leaderboard.query("tied")["family"].tolist() == ["given"]
    assert "is not tied with rank 1. Given did better" in result.recommended.reason


def test_given_forecasts_need_the_id_of_some_series(monthly):
    y = monthly(48)
    frame = y.rename_axis("time").reset_index().assign(shop=np.repeat(["a", "b"], 24))
    with pytest.raises(
        InputError, match=r"none of the series, such as 'a'\. Check its ids in 'shop'"
    ):
        search_many(frame, 1, id="shop", spaces=Given(build_exact_plan(y).assign(shop="c")))


def test_unranked_given_forecasts_give_a_note(monthly):
    y = monthly(48)
    result = search(y, 3, **OPTIONS).add_models(Given(build_exact_plan(y), name="Plan"))
    assert result.leaderboard.set_index("model").loc["Plan", "reason"].endswith("is missing")
    for ranked in (result, result.rerank(metric="rmse")):
        assert sum(note.startswith("Plan is not ranked") for note in ranked.notes) == 1


def test_choosing_the_pooled_row_names_the_way_back(monthly):
    panel = search_many({"a": monthly(30), "b": 2 * monthly(30)}, 2, **OPTIONS)
    chosen = panel.choose("Naive")
    with pytest.raises(InputError, match=r"call rerank\(\)"):
        chosen.choose("Recommended for each series")
    pd.testing.assert_frame_equal(chosen.rerank().forecast(), panel.forecast())
