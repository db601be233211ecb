"""`simulate_paths`, and forecasts at other horizons."""

import numpy as np
import pandas as pd
import pytest

from selection import Arima, InputError, load, search, search_many, select_order
from selection.calibration.paths import SUM_PATH_COUNT

MONTHS = pd.date_range("2018-01-01", periods=84, freq="MS", name="month")


def simulate_series(seed, level=100):
    noise = np.random.default_rng(seed).normal(0, 5, len(MONTHS))
    return pd.Series(level + 20 * np.sin(np.arange(len(MONTHS)) * np.pi / 6) + noise, MONTHS)


@pytest.fixture(scope="module")
def result():
    return search(simulate_series(0), 6, spaces="theta", n_jobs=1)


@pytest.fixture(scope="module")
def panel():
    keys = [("North", 1), ("North", 2), ("South", 1)]
    series = {key: simulate_series(seed).round() for seed, key in enumerate(keys)}
    table = pd.concat(series, names=["region", "store"]).rename("sales").reset_index()
    return search_many(table, 3, id=["region", "store"], spaces="theta", n_jobs=1)


def test_paths_agree_with_the_forecast_and_the_total(result):
    paths, forecast = result.simulate_paths(SUM_PATH_COUNT), result.forecast()
    assert paths.index.equals(forecast.index)
    np.testing.assert_allclose(paths.mean(axis=1), forecast["mean"])
    np.testing.assert_allclose(paths.quantile(0.9, axis=1), forecast["upper_80"], rtol=2e-3)
    assert paths.sum().quantile(0.975) == pytest.approx(result.total()["upper_95"], rel=1e-3)
    pd.testing.assert_frame_equal(result.recommended.simulate_paths(SUM_PATH_COUNT), paths)


def test_paths_are_the_same_after_loading(result, panel, tmp_path):
    for original in (result, panel):
        loaded = load(original.save(tmp_path / "run"))
        pd.testing.assert_frame_equal(
            loaded.simulate_paths(20), original.simulate_paths(20), check_freq=False
        )


def test_group_paths_are_the_sums_of_the_series_paths(panel):
    paths = panel.simulate_paths(50)
    assert list(paths) == ["region", "store", "month", *range(50)]
    assert (paths[0] == paths[0].round()).all()
    for by in (["region"], []):
        expected = paths.groupby([*by, "month"])[list(range(50))].sum()
        np.testing.assert_allclose(panel.simulate_paths(50, by=by)[list(range(50))], expected)


def test_paths_of_an_order_have_its_normal_intervals():
    model = select_order(simulate_series(0), Arima(0, 1, 0)).best
    upper_bounds = model.simulate_paths(horizon=4).quantile(0.9, axis=1)
    np.testing.assert_allclose(upper_bounds, model.forecast(4)["upper_80"], rtol=2e-3)


@pytest.mark.parametrize("path_count", [0, 2.5, True, "10"])
def test_invalid_path_count_is_rejected(result, panel, path_count):
    for source in (result, panel):
        with pytest.raises(InputError, match="path_count must be an integer"):
            source.simulate_paths(path_count)


def test_oversized_table_is_rejected(panel):
    with pytest.raises(InputError, match="1,000,000 × 40 × 3, above the limit"):
        panel.simulate_paths(1_000_000, horizon=40)


@pytest.mark.parametrize("level", [0, 100])
def test_intervals_do_not_depend_on_the_requested_horizon(level):
    result = search(simulate_series(1, level), 6, spaces="ets", n_jobs=1)
    for source in (result, result.model("Seasonal naive")):
        for horizon in (1, 2, 9):
            shared_count = min(horizon, 6)
            pd.testing.assert_frame_equal(
                source.forecast(horizon)[:shared_count], source.forecast()[:shared_count]
            )
