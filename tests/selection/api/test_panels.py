"""`search_many` and `PanelResult`."""

import re

import numpy as np
import pandas as pd
import pytest

from selection import Ets, InputError, Sarima, Theta, load, search, search_many

SPACES = [Ets(), Theta()]


@pytest.fixture(scope="module")
def long_table(monthly):
    series = {7: monthly(60, 1), 12: monthly(84, 2), 30: monthly(1), 41: monthly(30) * np.nan}
    frames = [
        y.rename("y").rename_axis("ds").reset_index().assign(unique_id=key)
        for key, y in series.items()
    ]
    return pd.concat(frames, ignore_index=True)


@pytest.fixture(scope="module")
def panel(long_table):
    return search_many(long_table, 6, spaces=SPACES)


def test_each_series_matches_its_single_series_search(panel, monthly):
    single_result = search(monthly(84, 2), 6, spaces=SPACES)
    forecast = panel.forecast(level=90)
    assert forecast.columns.tolist() == [
        "unique_id",
        "ds",
        "forecast",
        "lower_90",
        "upper_90",
        "mean",
    ]
    assert forecast["unique_id"].tolist() == [7] * 6 + [12] * 6
    np.testing.assert_array_equal(forecast.iloc[6:, 2:], single_result.forecast(level=90))
    np.testing.assert_array_equal(
        panel.forecast(9)["forecast"][9:], single_result.forecast(9)["forecast"]
    )
    pd.testing.assert_frame_equal(panel[12].leaderboard, single_result.leaderboard)
    # A panel prunes single orders, so its reason omits the rank and the p-value that they affect.
    expected_reason = re.sub(
        r"It ranks \d+ of (\d+ models)\. (.*less error\.).*",
        r"Of \1, \2",
        single_result.recommended.reason,
    )
    assert panel.recommendations["reason"][1] == expected_reason


def test_invalid_series_are_listed_and_the_others_are_searched(panel):
    assert list(panel) == [7, 12]
    assert sorted(panel.failures["unique_id"]) == [30, 41]
    with pytest.raises(KeyError, match="at least 2 observations"):
        panel[30]


def test_leaderboard_averages_over_series(panel):
    scores = [panel[key].leaderboard.set_index("model")["mase"]["Theta"] for key in panel]
    assert panel.leaderboard.set_index("model")["mase"]["Theta"] == pytest.approx(np.mean(scores))
    assert panel.leaderboard["mase"].is_monotonic_increasing


def test_model_that_fails_on_one_series_is_unranked(monthly):
    wide = pd.DataFrame({"a": monthly(), "b": monthly() - 110})
    leaderboard = search_many(wide, 6, spaces=Theta(transform=[None, "log"])).leaderboard
    assert leaderboard.iloc[-1][["model", "reason"]].tolist() == [
        "Theta, log",
        "ran on only 1 of 2 series",
    ]
    assert pd.isna(leaderboard["rank"].iloc[-1])


@pytest.mark.slow
def test_worker_processes_give_the_same_result(monthly):
    series_by_id = {f"{i:03}": monthly(40, i) for i in range(40)}
    sequential, parallel = (
        search_many(series_by_id, 3, spaces=Theta(), n_jobs=n_jobs).forecast() for n_jobs in (1, 2)
    )
    pd.testing.assert_frame_equal(sequential, parallel, check_exact=True)
    assert sequential["series"][0] == "000"


def test_known_regressors_accept_a_long_form_future(monthly):
    rng = np.random.default_rng(0)
    frame = pd.concat(
        [monthly(66, i).reset_index().assign(shop=shop) for i, shop in enumerate("ab")]
    )
    frame["offer"] = rng.integers(2, size=132)
    frame["sales"] += 80 * frame["offer"]
    past, future = (frame[(frame["month"] < "2020") == is_past] for is_past in (True, False))
    columns = {"id": "shop", "time": "month", "target": "sales", "known": "offer"}
    panel = search_many(past, 6, spaces=Sarima(0, 1, 1, 0, 1, 1), **columns)
    with pytest.raises(InputError, match=r"(?s)Series 'a'.*offer"):
        panel.forecast()
    forecast = panel.forecast(future=future.drop(columns="sales"))
    assert np.abs(forecast["forecast"] - future["sales"].to_numpy()).max() < 15


def test_saved_panel_is_updated_without_a_search(long_table, tmp_path):
    earlier = search_many(long_table.groupby("unique_id").head(-2), 6, spaces=SPACES)
    loaded = load(earlier.save(tmp_path / "panel"))
    pd.testing.assert_frame_equal(loaded.forecast(), earlier.forecast(), check_exact=True)
    pd.testing.assert_frame_equal(loaded.recommendations, earlier.recommendations)
    new_rows = long_table.query("unique_id == 12").tail(2)
    updated = loaded.update(pd.concat([new_rows, new_rows.assign(unique_id=99)]))
    expected = earlier[12].update(new_rows.set_index("ds")["y"])
    np.testing.assert_array_equal(updated.forecast().iloc[6:, 2:], expected.forecast())
    pd.testing.assert_frame_equal(updated[12].forecast(), expected.forecast())
    pd.testing.assert_frame_equal(updated.track_record.iloc[:, 1:], expected.track_record)
    (absent_id,) = set(earlier) - {12}
    assert 99 in updated.failures["unique_id"].tolist()
    assert updated.notes[-1].startswith(f"1 series (Unique_id {absent_id}) had no new data")
