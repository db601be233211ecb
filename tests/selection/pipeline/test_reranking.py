"""`rerank` and `add_models` give the result of a new search, with no repeated backtest."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from selection import (
    Arima,
    Boosting,
    Custom,
    Given,
    InputError,
    PanelResult,
    Regression,
    RollingOrigin,
    Theta,
    load,
    search,
    search_many,
)
from selection.evaluation import evaluator

FORMATS_DIRECTORY = Path(__file__).parents[1] / "persistence" / "formats"
OPTIONS = {"horizon": 3, "cv": RollingOrigin(folds=5), "n_jobs": 1}
# Two spaces of one family, so that the ensemble depends on which space a row came from.
SPACES = [Theta(), Theta(transform="log"), Arima(p=[0, 1], d=1, q=0)]


def compute_max_error(y_true, y_pred):
    return np.abs(y_true - y_pred).max()


def forecast_recent_mean(y, horizon):
    return np.full(horizon, y.iloc[-6:].mean())


def assert_same_result(actual, expected):
    pd.testing.assert_frame_equal(actual.leaderboard, expected.leaderboard, rtol=1e-9)
    pd.testing.assert_frame_equal(actual.forecast(), expected.forecast(), rtol=1e-9)
    for key, series_run in expected.run.series.items():
        actual_run = actual.run.series[key]
        assert actual_run.recommendation.name == series_run.recommendation.name
        assert actual_run.recommendation.reason == series_run.recommendation.reason
        assert get_ensemble_weights(actual_run) == pytest.approx(get_ensemble_weights(series_run))
        assert [note for note in actual_run.notes if note.code != "rerank"] == [*series_run.notes]
        if series_run.holdout:
            pd.testing.assert_frame_equal(actual_run.holdout_scores, series_run.holdout_scores)
    if isinstance(expected, PanelResult):
        pd.testing.assert_frame_equal(actual.recommendations, expected.recommendations)


def get_ensemble_weights(series_run):
    members = series_run.ranking.get_row("Combination").candidate.members
    return {member.name: member.weight for member in members}


@pytest.fixture(scope="module")
def result(monthly):
    return search(monthly(48), spaces=SPACES, **OPTIONS)


@pytest.fixture(scope="module")
def series(monthly):
    return {f"s{index}": (1 + index) * monthly(40 + index, index) for index in range(3)}


@pytest.fixture
def backtested(monkeypatch):
    """Return the set of the candidates that are backtested from now on."""
    candidates, run_task = set(), evaluator._run_backtest_task

    def record_task(batch, task):
        candidates.update(batch)
        return run_task(batch, task)

    monkeypatch.setattr(evaluator, "_run_backtest_task", record_task)
    return candidates


@pytest.mark.parametrize(
    "settings",
    [
        {"metric": "rmse"},
        {"metric": "pinball"},
        {"metric": "wape", "lead_weights": [0, 1, 4]},
        {"metric": compute_max_error},
    ],
    ids=["rmse", "pinball", "lead_weights", "function"],
)
def test_rerank_equals_a_new_search(result, monthly, settings, backtested, tmp_path):
    original = result.leaderboard.copy()
    loaded = load(result.save(tmp_path / "run.sweepcast"))
    reranked_results = [source.rerank(**settings) for source in (result, loaded)]
    assert not backtested
    expected = search(monthly(48), spaces=SPACES, **settings, **OPTIONS)
    assert backtested
    assert not expected.forecast().equals(result.forecast())
    for reranked in reranked_results:
        assert_same_result(reranked, expected)
    pd.testing.assert_frame_equal(result.leaderboard, original)


def test_omitted_settings_are_kept_and_none_restores_the_default(result):
    reranked = result.rerank(metric="rmse").rerank(lead_weights=[1, 0, 0])
    assert reranked.metric == "rmse"
    assert_same_result(reranked.rerank(metric=None, lead_weights=None), result)


def test_lead_weights_give_weighted_means_and_are_saved(result, tmp_path):
    reranked = result.rerank(metric="rmse", lead_weights=np.array([1, 0, 3]))
    backtest = reranked.backtests.query("model == 'Naive'")
    errors = backtest["forecast"] - backtest["actual"]
    weights = backtest["lead"].map({1: 1, 2: 0, 3: 3})
    scores = reranked.leaderboard.set_index("model").loc["Naive"]
    assert scores["rmse"] == pytest.approx(np.sqrt(np.average(errors**2, weights=weights)))
    expected_wape = 100 * (weights @ errors.abs()) / (weights @ backtest["actual"])
    assert scores["wape"] == pytest.approx(expected_wape)
    loaded = load(reranked.save(tmp_path / "run.sweepcast"))
    assert_same_result(loaded, reranked)
    losses = (source.run.single_series.ranking.losses for source in (loaded, reranked))
    np.testing.assert_array_equal(*losses)


def test_a_model_that_is_exact_only_on_the_weighted_leads_is_not_called_exact():
    y, cv = np.arange(1.0, 41).repeat(2)[:-1], RollingOrigin(folds=5, step=2)
    result = search(y, 2, spaces=Theta(), cv=cv, lead_weights=[1, 0], n_jobs=1)
    assert result.leaderboard.loc[0, "mae"] == 0
    assert "exactly" not in result.recommended.reason


def test_leads_count_equally_if_no_tested_lead_has_weight(monthly):
    options = {"spaces": Theta(), "cv": RollingOrigin(folds=3, horizon=2), "n_jobs": 1}
    unweighted = search(monthly(40), 3, **options)
    weighted = unweighted.rerank(lead_weights=[0, 0, 1])
    pd.testing.assert_frame_equal(weighted.leaderboard, unweighted.leaderboard)
    assert any("leads count equally" in note for note in weighted.notes)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metric": "accuracy"}, "metric must be one of"),
        ({"lead_weights": [1, 2]}, "list of 3 numbers"),
        ({"lead_weights": [0, 0, 0]}, "not all 0"),
        ({"lead_weights": [1, -1, np.nan]}, "at least 0"),
        ({"lead_weights": {1: 1, 2: 1, 3: 1}}, "list of 3 numbers"),
        ({"lead_weights": [1, 2, 3], "metric": compute_max_error}, "metric function"),
        ({"weights": "volume"}, "this run has one series"),
    ],
)
def test_invalid_settings_are_rejected(result, settings, message):
    with pytest.raises(InputError, match=message):
        result.rerank(**settings)


def test_a_row_that_only_the_metric_failed_is_ranked_again(result):
    def compute_limited_error(y_true, y_pred):
        is_flat = len(y_pred) == 15 and y_pred[0] == y_pred[1]
        return np.inf if is_flat else compute_max_error(y_true, y_pred)

    reranked = result.rerank(metric=compute_limited_error)
    assert "Naive" in reranked.leaderboard.query("status == 'failed'")["model"].tolist()
    assert_same_result(reranked.rerank(metric=None), result)


def test_add_models_equals_a_new_search(result, monthly, backtested, tmp_path):
    new_spaces = [Custom(forecast_recent_mean), Arima(p=[1, 2], d=1, q=0), "ets", Theta()]
    loaded = load(result.save(tmp_path / "run.sweepcast"))
    extended_results = [source.add_models(new_spaces) for source in (result, loaded)]
    assert {candidate.family for candidate in backtested} >= {"custom", "ets"}
    assert backtested.isdisjoint(row.candidate for row in result.run.single_series.ranking.rows)
    expected = search(monthly(48), spaces=[*SPACES, *new_spaces[:-1]], **OPTIONS)
    path = extended_results[0].save(tmp_path / "extended.sweepcast")
    for extended in (*extended_results, load(path, estimator=forecast_recent_mean).rerank()):
        assert_same_result(extended, expected)


def test_added_forecasters_get_unique_names(result):
    first, second = (Custom(lambda y, horizon, c=c: np.full(horizon, c), "Flat") for c in (99, 130))
    extended = result.add_models(first).add_models([second, first, Regression(lookback=3)])
    names = extended.leaderboard.query("family == 'custom'")["model"]
    assert sorted(names) == ["Flat", "Flat #2"]
    assert_same_result(extended.add_models(Regression(lookback=3)), extended)


def test_given_forecasts_are_added_and_kept_by_rerank(result, monthly):
    plan = result.backtests.query("model == 'Naive'")[["origin", "time", "forecast"]]
    given = Given(plan.assign(forecast=plan["forecast"] + 1), name="Plan")
    expected = search(monthly(48), spaces=[*SPACES, given], metric="mae", **OPTIONS)
    assert_same_result(result.add_models(given).rerank(metric="mae"), expected)


def test_the_holdout_is_scored_again_and_never_ranks(monthly):
    y, options = monthly(52), {"holdout": 4, **OPTIONS}

    def revise_search(values):
        searched = search(values, spaces=SPACES[:2], **options)
        return searched.rerank(metric="rmse").add_models(SPACES[2])

    revised = revise_search(y)
    assert_same_result(revised, search(y, spaces=SPACES, metric="rmse", **options))
    assert sum("after the holdout had been scored" in note for note in revised.notes) == 1
    assert revised.run.single_series.recommendation.is_revised
    perturbed = revise_search(y.where(np.arange(52) < 48, 2 * y))
    pd.testing.assert_frame_equal(perturbed.leaderboard, revised.leaderboard)


def test_after_an_update_the_folds_and_the_track_record_are_kept(monthly):
    y = monthly(51)
    updated = search(y[:48], spaces=SPACES[:2], **OPTIONS).update(y[48:])
    revised = updated.rerank(metric="rmse").add_models(SPACES[2])
    expected = search(y[:48], spaces=SPACES, metric="rmse", **OPTIONS).update(y[48:])
    assert_same_result(revised, expected)
    pd.testing.assert_frame_equal(revised.track_record, updated.track_record)
    assert revised.issued["replaced"].tolist() == [False] * 3 + [True] * 6 + [False] * 3


def test_the_recommendation_replaces_a_chosen_model_with_a_note(result):
    reranked = result.choose("Naive").rerank()
    assert_same_result(reranked, result)
    assert f"The model in use changed from Naive to {result.recommended.name}." in reranked.notes


@pytest.mark.slow
@pytest.mark.parametrize("holdout", [None, 3])
def test_a_panel_equals_a_new_search(series, holdout, backtested, tmp_path):
    options, settings = {"holdout": holdout, **OPTIONS}, {"metric": "wape", "weights": "volume"}
    new_spaces = ["ets", Boosting(trees=5)]
    panel = search_many(series, spaces=SPACES, **options)
    backtested.clear()
    loaded = load(panel.save(tmp_path / "run.sweepcast"), n_jobs=1)
    reranked = loaded.rerank(lead_weights=[2, 1, 1], **settings)
    assert not backtested
    extended = reranked.add_models(new_spaces)
    assert {candidate.family for candidate in backtested} == {"ets", "boosting"}
    expected = search_many(
        series, spaces=[*SPACES, *new_spaces], lead_weights=[2, 1, 1], **settings, **options
    )
    assert_same_result(extended, expected)


def test_new_weights_alone_keep_a_panel_s_chosen_model_and_forecasts(series):
    chosen = search_many(series, spaces=SPACES[:2], **OPTIONS).choose("Naive")
    reranked = chosen.rerank(weights={"s0": 0, "s1": 1, "s2": 0})
    pd.testing.assert_frame_equal(reranked.issued, chosen.issued)
    expected = chosen.recommendations["mase"][1]
    assert reranked.leaderboard.set_index("model")["mase"]["Naive"] == pytest.approx(expected)


def test_one_series_of_a_panel_keeps_all_its_rows(series):
    series_result = search_many(series, spaces=["theta", "ets"], **OPTIONS)["s0"]
    expected = search(series["s0"], spaces=["theta", "ets"], metric="rmse", **OPTIONS)
    reranked = series_result.rerank(metric="rmse")
    pd.testing.assert_frame_equal(reranked.leaderboard, expected.leaderboard)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["result-1", "result-6", "panel-6"])
def test_a_run_of_an_earlier_format_is_ranked_again(name):
    loaded = load(FORMATS_DIRECTORY / f"{name}.sweepcast", n_jobs=1)
    leaderboard = loaded.rerank(metric="wape").leaderboard
    assert leaderboard["wape"].dropna().is_monotonic_increasing
    old_scores, new_scores = (
        table.query("family != 'combination'").set_index("model")["wape"].sort_index()
        for table in (loaded.leaderboard, leaderboard)
    )
    pd.testing.assert_series_equal(new_scores, old_scores)


def test_a_panel_without_backtests_is_rejected():
    with pytest.raises(InputError, match="only the scores"):
        load(FORMATS_DIRECTORY / "panel-1.sweepcast").rerank(metric="rmse")
