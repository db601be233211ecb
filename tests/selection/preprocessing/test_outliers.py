"""Outlier detection. Its simulation studies are in benchmarks/preprocessing_accuracy.py."""

import numpy as np
import pandas as pd
import pytest

from selection import search
from selection.preprocessing import find_window_outliers
from selection.preprocessing.outliers import detect_outliers
from selection.preprocessing.sparsity import is_sparse
from selection.preprocessing.windows import preprocess_window
from tests.selection.preprocessing.simulations import (
    SEASONS,
    build_window,
    simulate_sales,
)

# The frequency, the range of lengths, the event's start in steps before the end, and its factors.
EVENTS = {
    "ten times the usual": ("MS", (36, 120), 1, [10]),
    "partial month": ("MS", (36, 120), 1, [0.2]),
    "partial week": ("W-SUN", (60, 100), 1, [0.25]),
    "bulk order": ("MS", (36, 120), 4, [4]),
    "lockdown": ("MS", (48, 120), 10, [0.5, 0.1, 0.25, 0.55]),
    "two closed years": ("MS", (100, 140), 42, [0.05] * 24),
    "slow recovery": ("MS", (100, 140), 46, np.geomspace(0.01, 0.4, 26)),
    "stock-out": ("D", (100, 330), 28, [0] * 21),
    "burst": ("D", (100, 330), 16, [9, 5, 3, 2]),
}


def simulate_event(kind, seed, horizon=0):
    freq, lengths, before_end, factors = EVENTS[kind]
    rng = np.random.default_rng(seed)
    n = rng.integers(*lengths)
    truth = simulate_sales(rng, n + horizon, SEASONS[freq][0], noise=0.03)
    y, indices = truth[:n].copy(), n - before_end + np.arange(len(factors))
    y[indices] *= factors
    return y, freq, indices, truth


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", EVENTS)
def test_event_is_detected_and_imputed(kind, seed):
    y, freq, indices, truth = simulate_event(kind, seed)
    window = build_window(y, freq)
    outliers = find_window_outliers(window)
    assert set(indices) <= set(outliers.indices)
    assert len(outliers.indices) <= len(indices) + 3
    np.testing.assert_array_equal(outliers.values, y[outliers.indices])
    np.testing.assert_allclose(outliers.expected, truth[outliers.indices], rtol=0.2)
    cleaned = preprocess_window(window).without_regressors.window.y
    np.testing.assert_array_equal(cleaned[outliers.indices], outliers.expected)
    np.testing.assert_array_equal(
        np.delete(cleaned, outliers.indices), np.delete(y, outliers.indices)
    )
    np.testing.assert_array_equal(window.y, y)


@pytest.mark.parametrize("shift_length", [2, 3, 8, 25])
@pytest.mark.parametrize("factor", [0, 0.3, 3])
def test_lasting_level_shift_is_not_an_outlier(factor, shift_length):
    y = simulate_sales(np.random.default_rng(shift_length), 96, 12)
    y[-shift_length:] *= factor
    assert not len(find_window_outliers(build_window(y, "MS")).indices)


@pytest.mark.parametrize("months", [18, 23, 24, 30, 36, 60])
def test_recurring_peak_is_not_an_outlier(months):
    rng = np.random.default_rng(months)
    y = simulate_sales(rng, months, 12)
    y[4::12] *= rng.uniform(3.5, 4.5, len(y[4::12]))
    assert not len(find_window_outliers(build_window(y, "MS")).indices)


def test_frequent_irregular_peaks_are_not_outliers():
    rng = np.random.default_rng(0)
    y = simulate_sales(rng, 300, 7) * np.where(rng.random(300) < 0.06, 4, 1)
    assert not len(find_window_outliers(build_window(y)).indices)


def test_stock_out_is_detected_across_closed_sundays_and_gaps():
    y = simulate_sales(np.random.default_rng(1), 280, 7)
    y[6::7], y[240:254], y[[30, 100, 245]] = 0, 0, np.nan
    outliers = find_window_outliers(build_window(y, start="2024-01-01")).indices
    assert set(outliers) == set(range(240, 254)) - {244, 245, 251}


@pytest.mark.slow
def test_imputed_sparse_demand_stays_near_observed_range():
    rng = np.random.default_rng(0)
    for _ in range(300):
        y = rng.poisson(1.0, rng.integers(25, 60)).astype(float)
        start = rng.integers(15)
        y[:start] = y[start + rng.integers(1, 12) : len(y) - rng.integers(3)] = 0
        assert (
            np.nanmax(preprocess_window(build_window(y, "MS")).adjusted_values, initial=0)
            <= 2 * y.max()
        )


@pytest.mark.parametrize("mean", [0.3, 20, 500])
@pytest.mark.parametrize("indices", [[30], [47], [5, 20, 30]])
def test_sentinel_values_are_outliers(indices, mean):
    clean = np.random.default_rng(0).poisson(mean, 48).astype(float)
    y = clean.copy()
    y[indices] = 999_999
    if mean < 1 and len(indices) > 1:
        y, clean = np.append(y, np.tile(clean, 2)), np.tile(clean, 3)  # Three must be rare.
    result = preprocess_window(build_window(y, "MS"))
    assert result.outliers.indices.tolist() == indices
    assert np.nanmax(result.adjusted_values) <= 2 * clean.max()
    assert is_sparse(y) == is_sparse(clean)


@pytest.mark.parametrize(
    ("index", "value", "expected"), [(46, 200, []), (46, 999_999, [46]), (20, 200, [20])]
)
def test_phase_observed_once_keeps_a_peak_but_not_a_sentinel_value(index, value, expected):
    y = np.random.default_rng(0).normal(100, 1, 91)
    y[index] = value
    assert np.flatnonzero(detect_outliers(y, (52,), 52)).tolist() == expected


def test_monthly_payment_is_not_an_outlier_and_has_a_narrow_upper_bound():
    days = pd.date_range("2024-01-01", "2024-09-26")
    y = pd.Series(np.random.default_rng(0).normal(5000, 50, len(days)) * (days.day == 1), days)
    result = search(y, 14, spaces="theta", n_jobs=1)
    assert result.unusual.empty
    assert 5000 < result.forecast().loc["2024-10-01", "upper_95"] < 5500


@pytest.mark.parametrize(
    ("freq", "date", "is_outlier"),
    [
        ("D", "2023-11-28", True),
        ("D", "2023-12-12", True),
        ("D", "2023-12-24", False),
        ("W-SUN", "2023-12-10", True),
        ("W-SUN", "2023-12-24", False),
    ],
)
def test_single_year_end_peak_is_yearly_only_on_a_holiday(freq, date, is_outlier):
    times = pd.date_range("2023-03-01", "2024-11-01", freq=freq)
    y = np.random.default_rng(0).normal(100, 5, len(times)) + 800 * (times == date)
    result = preprocess_window(build_window(y, freq, times[0]))
    assert result.is_outlier[times == date].tolist() == [is_outlier]
    assert bool(result.effects) != is_outlier
