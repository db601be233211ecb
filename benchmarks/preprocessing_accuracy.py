"""Simulation studies of preprocessing: false positives, outliers and promotions.

    python benchmarks/preprocessing_accuracy.py [PYTEST_OPTION ...]

The results depend on the seeds, so they are not in the test suite. pytest reports each missed
target, and the exit status is then 1.
"""

import sys

import numpy as np
import pytest

from selection import search
from selection.preprocessing.windows import preprocess_window
from tests.selection.preprocessing.simulations import (
    CLEAN_SIMULATORS,
    build_series,
    simulate_clean_window,
)
from tests.selection.preprocessing.test_effects import assert_promotion_lift_is_recovered
from tests.selection.preprocessing.test_outliers import EVENTS, simulate_event


@pytest.mark.parametrize("seed", [10, 11])
@pytest.mark.parametrize("kind", [kind for kind in EVENTS if kind != "partial week"])
def test_event_does_not_move_forecast(kind, seed):
    y, freq, _, truth = simulate_event(kind, seed, horizon=12)
    forecast = search(build_series(y, freq), 12, spaces=["ets", "theta"], n_jobs=1).forecast()
    np.testing.assert_allclose(forecast["forecast"], truth[len(y) :], rtol=0.18)


def test_false_positive_rate_on_clean_series():
    windows = [
        preprocess_window(simulate_clean_window(kind, seed))
        for kind in CLEAN_SIMULATORS
        for seed in range(60)
    ]
    assert np.mean([window.is_outlier.any() for window in windows]) < 0.02
    assert np.mean([bool(window.effects) for window in windows]) < 0.02


@pytest.mark.parametrize("seed", range(20))
def test_every_member_recovers_promotion_lift(seed):
    assert_promotion_lift_is_recovered(seed)


if __name__ == "__main__":
    sys.exit(pytest.main([__file__, *sys.argv[1:]]))
