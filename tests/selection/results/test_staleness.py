"""Series whose data end before the panel's, in its health table and in its sums."""

import numpy as np
import pandas as pd
import pytest

from selection import InputError, load, search_many
from selection.cli.terminal import format_health_lines

MONTHS = pd.date_range("2018-01-01", periods=66, freq="MS", name="month")
IDS = ["region", "store"]
OPTIONS = {"id": IDS, "target": "y", "spaces": "theta", "n_jobs": 1, "progress": False}


def build_table(start, stop, stale_stop=None):
    """Return months `start` to `stop` of three stores. Store 2 ends at `stale_stop`, if given."""
    season = 100 + 30 * np.sin(np.arange(len(MONTHS)) * np.pi / 6)
    values = np.random.default_rng(0).normal(season, 2, (3, len(MONTHS)))
    stops = {("North", 1): stop, ("North", 2): stale_stop or stop, ("South", 3): stop}
    series = {
        key: pd.Series(row, MONTHS).iloc[start : stops[key]]
        for key, row in zip(stops, values, strict=True)
    }
    return pd.concat(series, names=IDS).rename("y").reset_index()


def assert_sum_is_complete(result, gap, **options):
    """North's sum must be store 1's forecast plus store 2's at `gap` more steps ahead."""
    current = result.forecast(**options).query("store == 1")
    stale = result["North", 2].forecast(result.horizon + gap, **options).iloc[gap:]
    summed = result.forecast(by="region", **options).query("region == 'North'")
    assert list(summed["month"]) == list(current["month"]) == list(stale.index)
    np.testing.assert_allclose(summed["mean"], current["mean"] + stale["mean"].to_numpy())
    total = result.total(by="region", **options).iloc[0]
    assert total["lower_80"] < total["mean"] == pytest.approx(summed["mean"].sum())


@pytest.fixture(scope="module")
def panel_result():
    return search_many(build_table(0, 48), 3, **OPTIONS)


@pytest.mark.parametrize("gap", [1, 14])
def test_series_absent_from_an_update_is_stale_and_stays_in_sums(panel_result, gap, tmp_path):
    result = load(panel_result.update(build_table(48, 48 + gap, 48)).save(tmp_path / "run"))
    assert (result.health["status"] == "stale").tolist() == [False, True, False]
    assert (
        f"North 2: stale. Its data end at 2021-12-01, {gap} step" in format_health_lines(result)[-1]
    )
    assert_sum_is_complete(result, gap)
    text = result.report(tmp_path / "report.md").read_text()
    for expected in ("The sum of all 3 series", "Stale: the data end", "across the gap"):
        assert expected in text
    assert "stale" not in result.update(build_table(48, 48 + gap)).health["status"].tolist()


def test_series_that_ends_early_in_the_search_stays_in_sums():
    result = search_many(build_table(0, 48, 46), 3, **OPTIONS)
    assert result.health["status"].tolist() == ["ok", "stale", "ok"]
    assert_sum_is_complete(result, 2)


def test_series_with_refused_rows_stays_in_sums(panel_result):
    rows = build_table(48, 49)
    result = panel_result.update(pd.concat([rows, rows.query("store == 2").assign(y=1.0)]))
    assert result.health["status"][1] == "watch"
    assert "1 step before the panel's" in result.health["reason"][1]
    assert_sum_is_complete(result, 1)


def test_unsearched_series_absent_from_an_update_stays_in_sums():
    new_rows = pd.DataFrame({"region": "West", "store": 4, "month": MONTHS[47:48], "y": 500.0})
    result = search_many(pd.concat([build_table(0, 48), new_rows]), 3, **OPTIONS)
    sums = result.update(build_table(48, 49)).forecast(by="region").query("region == 'West'")
    assert sums["forecast"].tolist() == [500] * 3
    assert list(sums["month"]) == list(MONTHS[49:52])


def test_discontinued_series_is_never_silently_counted_or_dropped(tmp_path):
    result = search_many(build_table(0, 60, 40), 3, **OPTIONS)
    with pytest.raises(InputError, match=r"20 steps before the others'.*discontinued"):
        result.forecast(by=[])
    text = result.report(tmp_path / "report.md").read_text()
    assert "The sum of 2 of the 3 series" in text
    assert "may be discontinued" in text
    assert "North, Store 2: Its data end" in text


def test_stale_series_needs_its_regressors_across_the_gap():
    prices = pd.DataFrame({"month": MONTHS, "price": np.random.default_rng(1).normal(5, 1, 66)})
    table = build_table(0, 48, 46).merge(prices)
    short_future = build_table(46, 51, 49).merge(prices).drop(columns="y")
    result = search_many(table, 3, known="price", future=short_future, **OPTIONS)
    with pytest.raises(InputError, match=r"is stale.*'price' has none at 2022-02-01"):
        result.forecast(by=[])
    assert_sum_is_complete(result, 2, future=prices)
    assert len(result.update(future=prices).forecast(by=[])) == 3


def test_arrays_of_different_lengths_are_not_stale():
    values = np.random.default_rng(0).normal(100, 5, 30)
    result = search_many({"a": values, "b": values[:27]}, 3, spaces="theta", n_jobs=1)
    assert result.health["status"].tolist() == ["ok", "ok"]
    with pytest.raises(InputError, match="end together"):
        result.forecast(by=[])
