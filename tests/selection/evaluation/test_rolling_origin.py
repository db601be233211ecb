"""The folds of `RollingOrigin` and of scikit-learn's splitters."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score

from selection import InputError, RollingOrigin
from selection.data import as_series
from selection.evaluation.folds import filter_usable_folds, plan_folds


def make_folds(cv, data, horizon):
    return filter_usable_folds(plan_folds(cv, data, horizon), data, horizon)


def make_folds_for_length(n, horizon, m=1, cv=None):
    return make_folds(cv or RollingOrigin(), as_series(np.ones(n), season_length=m), horizon)


@pytest.mark.parametrize(("gap", "window"), [(0, None), (2, None), (1, 30)])
def test_folds_match_time_series_split(gap, window):
    rolling_origin = RollingOrigin(folds=4, step=5, gap=gap, window=window, horizon=5)
    time_series_split = TimeSeriesSplit(4, test_size=5, gap=gap, max_train_size=window)
    assert make_folds_for_length(80, 5, cv=rolling_origin) == make_folds_for_length(
        80, 5, cv=time_series_split
    )
    X = np.random.default_rng(0).normal(size=(80, 2))
    scores = [
        cross_val_score(LinearRegression(), X[:, :1], X[:, 1], cv=cv)
        for cv in (rolling_origin, time_series_split)
    ]
    np.testing.assert_array_equal(*scores)


@given(st.integers(2, 3000), st.integers(1, 200), st.sampled_from([1, 4, 7, 12, 24, 52, 365]))
def test_default_folds_fit_any_length_and_end_at_the_last_step(n, horizon, m):
    folds, notes = make_folds_for_length(n, horizon, m)
    test_length = folds[0].test_stop - folds[0].test_start
    assert folds[-1].test_stop == n
    assert folds[0].origin >= n / 2
    assert folds[0].refit
    assert len({fold.origin for fold in folds}) == len(folds) <= 48
    assert test_length == horizon or f"test {test_length} of the {horizon}" in notes[0]


@pytest.mark.parametrize(
    ("n", "horizon", "m"), [(144, 1, 12), (144, 6, 12), (143, 13, 52), (400, 1, 7)]
)
def test_default_folds_cover_the_season(n, horizon, m):
    folds, notes = make_folds_for_length(n, horizon, m)
    assert len({t % m for fold in folds for t in range(fold.test_start, fold.test_stop)}) == m
    assert notes == []


def test_long_series_get_many_origins_over_their_last_half():
    folds, _ = make_folds_for_length(17_520, 24, 24)
    assert len(folds) == 48
    assert folds[0].origin < 0.55 * 17_520
    assert sum(fold.refit for fold in folds) == 4


def test_note_reports_incomplete_season_coverage():
    assert (
        "test 25% of the 12-step"
        in make_folds_for_length(60, 1, 12, RollingOrigin(folds=3, step=1))[1][0]
    )


def test_origins_are_times_or_training_lengths(monthly):
    cv = RollingOrigin(origins=["2019-12", pd.Timestamp("2020-06-01"), 72])
    assert [fold.origin for fold in make_folds(cv, as_series(monthly()), 6)[0]] == [60, 66, 72]


def test_fold_in_a_gap_is_dropped_and_the_next_fold_refits():
    y = np.ones(40)
    y[25:30] = np.nan
    folds, notes = make_folds(RollingOrigin(folds=3, step=5, refit_every=3), as_series(y), 5)
    assert [(fold.origin, fold.refit) for fold in folds] == [(30, True), (35, False)]
    assert notes[0].startswith("1 of 3 folds")


@pytest.mark.parametrize(
    ("make_splitter", "message"),
    [
        (
            lambda: RollingOrigin(folds=5),
            "at least 84 observations; the series has 61.*--folds 3.*--horizon 7",
        ),
        (lambda: RollingOrigin(folds=10**6), "from 1 to 2,000; got 1000000"),
        (lambda: RollingOrigin(origins=[55]), "1 to 49 training steps"),
        (lambda: RollingOrigin(origins=5), "use folds"),
        (lambda: RollingOrigin(window=61), "Shorten the window"),
        (lambda: KFold(3), "contiguous training window"),
        (lambda: 5, "RollingOrigin"),
    ],
)
def test_invalid_splitter_raises(make_splitter, message):
    with pytest.raises(InputError, match=message):
        make_folds_for_length(61, 12, 12, make_splitter())


@pytest.mark.parametrize("n", [52, 53, 60, 69])
def test_series_too_short_for_a_seasonal_difference_is_tested_on_its_last_half(n):
    folds, _ = make_folds_for_length(n, 13, m=52)
    assert [fold.test_stop - fold.test_start for fold in folds] == [13] * 5
    assert n / 2 <= folds[0].origin < 52
