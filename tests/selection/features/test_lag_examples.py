"""The named features of (origin, lead) pairs, and their sampling."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from selection.features.lags import FeatureSchema, build_examples
from selection.features.sampling import MAX_SERIES_COUNT, sample_examples, sample_series
from tests.selection.models.boosting.helpers import build_window, simulate_shop

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("grid", "seasons", "origin"),
    [
        (pd.date_range("2020", periods=900), (7, 365), 800),
        (pd.date_range("2020", periods=900), (7, 365), 4),
        (pd.date_range("2020", periods=250, freq="W"), (52,), 130),
        (pd.date_range("2024-10", periods=900, freq="h", tz="Europe/Berlin"), (24, 168), 620),
        (pd.RangeIndex(200), (12,), 100),
    ],
)
def test_no_feature_reads_past_its_origin(grid, seasons, origin):
    rng, n = np.random.default_rng(0), len(grid)
    windows = [
        build_window(y, None, seasons, {"price": rng.random(n)}, {"visits": rng.random(n)}, grid)
        for y in rng.uniform(1, 2, (2, n))
    ]
    # Regressors are standardized over the window, so their future is shuffled and not replaced.
    order = np.append(np.arange(origin + 1), rng.permutation(np.arange(origin + 1, n)))
    changed = [
        replace(window, y=window.y[order], observed=window.observed[order]) for window in windows
    ]
    leads = np.arange(1, 81)
    expected, actual = (
        build_examples(FeatureSchema.from_windows(panel), panel[0], np.full(80, origin), leads)
        for panel in (windows, changed)
    )
    np.testing.assert_allclose(actual.features, expected.features)
    np.testing.assert_allclose(actual.centers, expected.centers)
    np.testing.assert_array_equal(actual.scales, expected.scales)
    assert (actual.targets != expected.targets).mean() > 0.9


def test_seasonal_lag_is_the_last_value_at_the_targets_phase():
    window = build_window(np.random.default_rng(0).normal(size=60))
    schema = FeatureSchema.from_windows([window])
    examples = build_examples(schema, window, np.full(3, 40), np.array([1, 7, 8]))
    lags = examples.features[:, examples.names.index("cycle_7_lag_1")]
    for scaled, steps in [(lags, [34, 40, 34]), (examples.targets, [41, 47, 48])]:
        values = examples.centers + examples.scales * scaled
        np.testing.assert_allclose(values, window.y[steps], atol=1e-4)


def test_schema_with_static_attributes_is_restored_from_arrays():
    windows = [
        replace(simulate_shop(0), static={"area": area, "region": region, "country": "DE"})
        for area, region in [(100.0, "north"), (300.0, "south")]
    ]
    schema = FeatureSchema.from_windows(windows)
    pairs = (np.array([390]), np.array([3]))
    expected, actual = (
        build_examples(item, windows[0], *pairs)
        for item in (schema, FeatureSchema.from_arrays(schema.to_arrays()))
    )
    np.testing.assert_array_equal(actual.features, expected.features)
    assert pd.Series(actual.features[0], actual.names).filter(like="static").to_dict() == {
        "static_area": -1,
        "static_region=north": 1,
        "static_region=south": 0,
    }


def test_sample_size_is_bounded():
    windows = [simulate_shop(0, 1000)] * 20
    examples = sample_examples(FeatureSchema.from_windows(windows), windows, 28, 2000, 0)
    assert 1800 < len(examples.targets) <= 2020
    assert set(examples.leads) == set(range(1, 29))
    assert len(set(sample_series(range(50_000), 0))) == MAX_SERIES_COUNT
