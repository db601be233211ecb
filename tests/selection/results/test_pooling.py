"""WAPE, the weights of series and the choice of series in a panel's leaderboard."""

import numpy as np
import pandas as pd
import pytest

from selection import InputError, Theta, load, search, search_many
from selection.evaluation import metrics
from selection.persistence.candidates import dump_settings

OPTIONS = {"spaces": Theta(), "n_jobs": 1}
PRICES = {"small": 30.0, "large": 1.0, "closed": 2.0}


@pytest.fixture(scope="module")
def series(monthly):
    closed = monthly(60, 2).where(np.arange(60) < 28, 0)
    return {"small": monthly(48, 0), "large": 50 * monthly(60, 1) - 3000, "closed": closed}


def collect_backtests(panel, model):
    """Return the backtest of `model` on every series, with the absolute errors."""
    frames = {
        key: series_run.ranking.build_backtest_frame([model])
        for key, series_run in panel.run.series.items()
    }
    frame = pd.concat(frames, names=["id"]).reset_index("id")
    return frame.assign(error=(frame["forecast"] - frame["actual"]).abs())


def test_wape_of_one_series_is_the_total_error_over_the_total_actual(monthly):
    result = search(monthly(48) - 110, 3, metric="wape", holdout=3, **OPTIONS)
    backtest = result.backtests.query("model == 'Theta'")
    total_error = (backtest["forecast"] - backtest["actual"]).abs().sum()
    wape = result.leaderboard.set_index("model")["wape"]
    assert wape["Theta"] == pytest.approx(100 * total_error / backtest["actual"].abs().sum())
    assert wape.is_monotonic_increasing
    assert result.holdout["wape"].notna().all()


@pytest.mark.parametrize("weights", [None, "volume", PRICES])
def test_wape_is_pooled_over_series_including_those_without_demand(series, weights):
    panel = search_many(series, 3, metric="wape", weights=weights, **OPTIONS)
    backtest = collect_backtests(panel, "Seasonal naive")
    assert backtest.query("id == 'closed'")[["actual", "error"]].any().tolist() == [False, True]
    prices = backtest["id"].map(PRICES) if weights == PRICES else 1
    expected = 100 * (prices * backtest["error"]).sum() / (prices * backtest["actual"]).sum()
    wape = panel.leaderboard.set_index("model")["wape"]
    assert wape["Seasonal naive"] == pytest.approx(expected)
    assert panel.metric == "wape"
    assert wape.dropna().is_monotonic_increasing


@pytest.mark.parametrize("weights", ["volume", PRICES])
def test_other_metrics_are_weighted_means_and_the_weights_are_saved(series, weights, tmp_path):
    panel = search_many(series, 3, metric="mae", weights=weights, **OPTIONS)
    by_series = collect_backtests(panel, "Naive").groupby("id")
    series_weights = by_series["actual"].sum() if weights == "volume" else pd.Series(PRICES)
    expected = (by_series["error"].mean() * series_weights).sum() / series_weights.sum()
    assert panel.leaderboard.set_index("model")["mae"]["Naive"] == pytest.approx(expected)
    loaded = load(panel.save(tmp_path / "run.sweepcast"))
    pd.testing.assert_frame_equal(loaded.leaderboard, panel.leaderboard)
    assert loaded["small"].run.settings.weights is None


def test_weights_are_read_from_a_file_with_ids_as_text(monthly, tmp_path):
    (path := tmp_path / "weights.csv").write_text("series,weight\n2,0.5\n9,7\n1,3\n")
    panel = search_many({1: monthly(30), 2: monthly(30, 1)}, 2, weights=path, **OPTIONS)
    assert panel.run.settings.weights == {1: 3.0, 2: 0.5}


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ("volumes", "takes 'volume'"),
        ([1, 2, 3], "takes 'volume'"),
        ({"small": 1}, "lacks 'large', 'closed'"),
        (PRICES | {"small": -1}, "got '-1' for series 'small'"),
        (PRICES | {"small": np.nan}, "got 'nan' for series 'small'"),
        (dict.fromkeys(PRICES, 0), "all are 0"),
        (pd.Series([1, 2], ["small", "small"]), "twice"),
        (pd.DataFrame({"series": ["small"], "price": [1]}), "needs the columns 'series', 'weight'"),
    ],
)
def test_invalid_weights_are_rejected(series, weights, message):
    with pytest.raises(InputError, match=message):
        search_many(series, 3, weights=weights, **OPTIONS)


def test_a_short_series_is_omitted_for_all_rows_instead_of_failing_them(monthly):
    long_series = {key: monthly(48, key) for key in range(3)}
    expected = search_many(long_series, 3, spaces="theta", n_jobs=1)
    panel = search_many(long_series | {3: monthly(48, 3)[-6:]}, 3, spaces="theta", n_jobs=1)
    pd.testing.assert_frame_equal(panel.leaderboard, expected.leaderboard)
    assert set(panel.leaderboard["status"]) == {"ok"}
    assert panel.recommendations["compared"].tolist() == [True, True, True, False]
    assert any("on 3 of 4 series. It omits 1 series (Series 3)" in note for note in panel.notes)
    assert 3 in panel.forecast()["series"].tolist()


def test_a_series_with_most_of_the_weight_is_not_omitted(monthly):
    series = {0: monthly(48), 1: monthly(48, 1), 2: monthly(48, 2)[-6:]}
    panel = search_many(series, 3, spaces="theta", weights={0: 1, 1: 1, 2: 10}, n_jobs=1)
    assert panel.recommendations["compared"].all()
    reasons = panel.leaderboard.set_index("model")["reason"]
    assert reasons["Seasonal naive"] == "ran on only 2 of 3 series"


def test_many_small_series_are_not_omitted_to_rank_one_more_row(monthly):
    series = {0: 1000 * monthly(48), 1: monthly(48, 1) - 110, 2: monthly(48, 2) - 110}
    panel = search_many(series, 3, spaces="theta", metric="wape", n_jobs=1)
    assert panel.recommendations["compared"].all()
    assert panel.leaderboard.set_index("model")["status"]["Theta, log"] == "failed"


@pytest.mark.parametrize(
    ("first", "second", "weights"),
    [
        ([0.0] * 30, [0.0] * 30, "volume"),
        ([5.0] * 30, range(30), {"a": 1, "b": 0}),
        ([5.0], range(30), {"a": 1, "b": 0}),
    ],
    ids=["no volume", "no MASE", "not searched"],
)
def test_the_ranking_metric_is_defined_for_degenerate_weights(first, second, weights):
    panel = search_many({"a": first, "b": list(second)}, 2, weights=weights, **OPTIONS)
    assert panel.leaderboard[panel.metric][0] == 0


def test_the_p_values_follow_the_weights(monthly):
    panel = search_many({"a": monthly(48), "b": 9 * monthly(48, 1)}, 3, **OPTIONS)
    weighted = panel.rerank(weights={"a": 1, "b": 0}).leaderboard.set_index("model")["p_value"]
    single = search_many({"a": monthly(48)}, 3, **OPTIONS).leaderboard.set_index("model")["p_value"]
    pd.testing.assert_series_equal(weighted, single)
    assert not panel.leaderboard.set_index("model")["p_value"].equals(single)


def test_an_earlier_run_keeps_the_scores_of_its_own_metric_named_wape(
    monthly, tmp_path, monkeypatch
):
    def wape(y_true, y_pred):
        return np.abs(y_true - y_pred).max()

    with monkeypatch.context() as patch:  # Search and save as a release without WAPE did.
        patch.setattr(metrics, "NAMED_METRICS", ())
        patch.setattr("selection.ranking.leaderboard.METRICS", metrics.METRICS[:-1])
        patch.setattr("selection.persistence.writer.dump_settings", dump_earlier_settings)
        earlier = search(monthly(36), 3, metric=wape, **OPTIONS)
        path = earlier.save(tmp_path / "run.sweepcast")
    assert earlier.metric == "wape"
    loaded = load(path, metric=wape)
    expected = search(monthly(36), 3, metric=wape, **OPTIONS)
    assert loaded.metric == "score"
    pd.testing.assert_frame_equal(loaded.leaderboard, expected.leaderboard, check_like=True)


def dump_earlier_settings(settings, codec):
    saved = dump_settings(settings, codec)
    return {key: value for key, value in saved.items() if "weights" not in key}
