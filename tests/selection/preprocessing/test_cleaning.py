"""The launches, closures, outliers and level shifts that the global models share."""

import numpy as np
import pandas as pd
import pytest

from selection import search
from selection.preprocessing.cleaning import clean_window, mask_anomalies
from selection.preprocessing.target import Target
from selection.preprocessing.windows import preprocess_window
from tests.selection.preprocessing.simulations import build_window


@pytest.mark.parametrize(
    ("freq", "expected"), [("D", [110, 139]), ("W-SUN", [139]), ("MS", [139]), ("h", [])]
)
def test_only_the_outliers_of_the_last_eight_weeks_are_masked(freq, expected):
    y = np.random.default_rng(0).normal(100, 4, 140)
    y[[40, 110, 139]] = 180, 20, 180
    assert np.flatnonzero(mask_anomalies(build_window(y, freq))).tolist() == expected


@pytest.mark.parametrize(("holidays", "expected"), [(None, [184]), ("US", [])])
def test_recent_outlier_on_a_holiday_is_kept(holidays, expected):
    y = np.random.default_rng(0).normal(100, 4, 200)
    y[184] = 20  # 4 July
    window = build_window(y, start="2015-01-01", holidays=holidays)
    assert np.flatnonzero(mask_anomalies(window)).tolist() == expected


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("flag_index", "expected"), [(30, []), (31, [30])])
def test_extreme_value_is_masked_unless_a_regressor_explains_it(flag_index, expected, sign):
    y = np.random.default_rng(0).normal(sign * 100, 4, 140)
    y[30] = sign * 5000
    window = build_window(y, known={"sale": np.arange(140) == flag_index})
    assert np.flatnonzero(mask_anomalies(window)).tolist() == expected


def test_global_and_local_models_have_the_same_launch():
    y = np.random.default_rng(0).normal(100, 2, 140) * ((np.arange(140) - 30) / 10).clip(0, 1)
    window = build_window(y)
    assert np.flatnonzero(mask_anomalies(window)).tolist() == list(range(39))
    assert preprocess_window(window).effects.launch_end == 39


@pytest.mark.parametrize("flag_value", [0, 1])
def test_global_and_local_models_have_the_same_closures(flag_value):
    steps = np.arange(140)
    is_flagged = np.isin(steps, [17, 60, 101])
    is_closed = is_flagged | (steps % 7 == 6)
    y = np.random.default_rng(0).normal(100, 4, 140) * ~is_closed
    window = build_window(y, known={"flag": is_flagged == flag_value})
    np.testing.assert_array_equal(Target.from_window(window).is_closed, is_closed)
    np.testing.assert_array_equal(preprocess_window(window).adjustment.factor == 0, is_closed)


def simulate_drop(first_day, last_day):
    """Return a window of 250 days up to `last_day`, whose level halves on `first_day`."""
    days = pd.date_range(end=last_day, periods=250)
    mean = np.where(days >= first_day, 50, 100)
    return build_window(mean * np.random.default_rng(0).normal(1, 0.04, 250), start=days[0])


@pytest.mark.parametrize(
    ("first_day", "last_day"),
    [("2023-12-22", "2023-12-31"), ("2023-12-24", "2024-01-05"), ("2024-03-25", "2024-04-03")],
)
def test_first_holiday_dip_is_not_a_level_shift(first_day, last_day):
    window = simulate_drop(first_day, last_day)
    assert np.nanmedian(clean_window(window).y) == pytest.approx(100, abs=2)
    assert not preprocess_window(window).level_shifts.effects


@pytest.mark.parametrize(
    ("first_day", "last_day"), [("2023-12-22", "2024-01-14"), ("2023-10-20", "2023-10-29")]
)
def test_drop_that_lasts_a_week_of_ordinary_days_is_a_level_shift(first_day, last_day):
    window = simulate_drop(first_day, last_day)
    assert np.nanmedian(clean_window(window).y) == pytest.approx(50, rel=0.1)


def test_zero_shot_does_not_repeat_a_launch_ramp_on_its_anniversary():
    times = pd.date_range("2017-12-25", periods=380)
    level = 100 * (1 - 0.9 * (1 - np.arange(380) / 30).clip(0) ** 2)
    y = pd.Series(level * np.random.default_rng(0).lognormal(0, 0.03, 380), times)
    forecast = search(y[:-28], 28, spaces="zero_shot", n_jobs=1).model("ZeroShot").forecast()
    assert forecast["forecast"].to_numpy() == pytest.approx(100, rel=0.12)
