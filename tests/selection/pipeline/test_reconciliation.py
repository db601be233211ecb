"""Reconciliation of a hierarchy's series with a direct forecast of their total."""

from collections import namedtuple

import numpy as np
import pandas as pd
import pytest

from selection import load, search, search_many

pytestmark = pytest.mark.slow  # Only a search of the default spaces is reconciled.

IDS = ["region", "shop"]

HierarchyCase = namedtuple("HierarchyCase", ["panel", "training_data", "full_data", "true_total"])


def simulate_hierarchy(seed, n=40, shop_count=24):
    """Return training data, full data and the true future total of a simulated hierarchy.

    All shops share a trend change that is too small to detect in any one. One series is constant.
    """
    rng, t = np.random.default_rng(seed), np.arange(n + 8)
    true_mean = 100 + 1.5 * (t - 24).clip(0)
    values = [*(true_mean + rng.normal(0, 14, (shop_count, n + 8))), np.full(n + 8, 50.0)]
    times = pd.date_range("2010", periods=n + 8, freq="QS")
    frames = [
        pd.DataFrame({"region": "NS"[i % 2], "shop": f"s{i}", "time": times, "y": y})
        for i, y in enumerate(values)
    ]
    frame = pd.concat(frames)
    return frame[frame["time"] < times[n]], frame, shop_count * true_mean[n:] + 50


@pytest.fixture(scope="module")
def hierarchy():
    training_data, full_data, true_total = simulate_hierarchy(0)
    return HierarchyCase(
        search_many(training_data, 8, id=IDS, n_jobs=1), training_data, full_data, true_total
    )


def test_total_matches_direct_forecast_and_beats_bottom_up(hierarchy):
    panel, training_data, _, true_total = hierarchy
    bottom_up = search_many(training_data.drop(columns="region"), 8, id="shop", n_jobs=1).forecast(
        by=[]
    )
    direct = search(training_data.groupby("time")["y"].sum(), 8).forecast()

    total = panel.forecast(by=[])

    np.testing.assert_allclose(total["mean"], direct["mean"], rtol=0.005)
    assert (
        np.abs(total["mean"] - true_total).mean()
        < 0.7 * np.abs(bottom_up["mean"] - true_total).mean()
    )
    assert any("reconciled" in note for note in panel.notes)


@pytest.mark.parametrize("horizon", [8, 3, 11])
def test_levels_are_coherent_and_constant_series_is_unchanged(hierarchy, horizon):
    panel = hierarchy.panel
    series = panel.forecast(horizon)
    for by in ([], ["region"]):
        sums = series.groupby([*by, "time"])["mean"].sum()
        np.testing.assert_allclose(panel.forecast(horizon, by=by)["forecast"], sums, rtol=1e-12)
    assert series.query("shop == 's24'")["forecast"].tolist() == [50] * horizon
    first_means = [forecast.groupby(IDS)["mean"].first() for forecast in (series, panel.forecast())]
    np.testing.assert_allclose(*first_means, rtol=5e-3)


def test_reconciliation_survives_save_and_update(hierarchy, tmp_path):
    panel, _, full_data, _ = hierarchy
    loaded = load(panel.save(tmp_path / "run"))
    pd.testing.assert_frame_equal(loaded.forecast(by="region"), panel.forecast(by="region"))
    updated = loaded.update(full_data)
    pd.testing.assert_frame_equal(updated.forecast(), panel.update(full_data).forecast())
    assert all(run.forecast.reconciliation_shift is not None for run in updated.run.series.values())


def test_manually_chosen_model_is_not_reconciled(hierarchy):
    panel, training_data, full_data, _ = hierarchy
    naive = panel.choose("Naive")
    for result, data in [(naive, training_data), (naive.update(full_data), full_data)]:
        expected = data.groupby(IDS, sort=False)["y"].last()
        actual = result.forecast().groupby(IDS, sort=False)["forecast"].last()
        np.testing.assert_allclose(actual, expected[actual.index])


def test_inaccurate_total_forecast_is_ignored():
    """Each series is a noisy constant, but new series keep starting, so their total trends up."""
    rng, times = np.random.default_rng(0), pd.date_range("2000", periods=120, freq="QS")
    frame = pd.concat(
        pd.DataFrame(
            {
                "region": "N",
                "shop": f"s{i}",
                "time": series_times,
                "y": rng.normal(100, 1, len(series_times)),
            }
        )
        for i, series_times in enumerate(times[start:] for start in range(0, 108, 6))
    )
    total = search_many(frame, 8, id=IDS, n_jobs=1).forecast(by=[])
    np.testing.assert_allclose(total["forecast"], 1800, rtol=0.005)


def test_partial_updates_equal_one_full_update(hierarchy):
    panel, _, full_data, _ = hierarchy
    partially_updated = panel.update(full_data.query("region == 'N'")).update(
        full_data.query("region == 'S'")
    )
    pd.testing.assert_frame_equal(partially_updated.forecast(), panel.update(full_data).forecast())


def build_table(values):
    months = pd.date_range("2020", periods=48, freq="MS")
    return pd.concat(
        pd.DataFrame({"region": "N", "shop": f"s{i}", "time": months, "y": y})
        for i, y in enumerate(values)
    )


def test_missing_peaks_in_one_series_do_not_shift_others():
    rng = np.random.default_rng(3)
    seasonal_values = rng.poisson(np.resize([100] * 11 + [900], 48)).astype(float)
    seasonal_values[[23, 35]] = np.nan
    panel = search_many(
        build_table([*rng.poisson(100, (4, 48)), seasonal_values]), 12, id=IDS, n_jobs=1
    )
    series_result = panel["N", "s0"]
    np.testing.assert_allclose(
        series_result.forecast()["mean"], series_result.recommended.forecast()["mean"], rtol=0.05
    )


def test_sums_respect_bounds_of_their_terms():
    values = np.random.default_rng(0).poisson(np.linspace(60, 103, 48), (4, 48)).clip(max=100)
    sums = search_many(build_table(values), 6, id=IDS, bounds=(0, 100), n_jobs=1).forecast(by=[])
    assert sums["upper_95"].max() == 400
