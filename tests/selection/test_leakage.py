"""No future value reaches a backtest: in default searches, in hourly data and across a panel.

Each test perturbs the data after an origin, and expects the same forecasts from that origin.
`test_contract.py` has the same check for each family on its own.
"""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from selection import (
    Analogues,
    Boosting,
    Pretrained,
    Recurrent,
    RollingOrigin,
    Theta,
    load,
    search,
    search_many,
)
from selection.evaluation import plans

pytestmark = pytest.mark.slow

DAILY_CV = RollingOrigin(origins=[150, 170, 190, 230], refit_every=2)
FIRST_PERTURBED_DAY = 190
# The second origin is at 09:00 and reuses the estimates of the first. The third is a refit.
HOURLY_ORIGINS = [24 * 35, 24 * 37 + 9, 24 * 39]
HOURLY_MODELS = ["Analogues", "Boosting", "Combination"]
GLOBAL_SPACES = {
    "Boosting": Boosting(),
    "GRU(4, pooled, lookback 6)": Recurrent(
        cell="gru", units=4, lookback=6, epochs=3, trials=1, tuner="random"
    ),
    "Pretrained(chronos-bolt-tiny)": Pretrained("amazon/chronos-bolt-tiny"),
}


@pytest.fixture(scope="module")
def daily_series():
    """Return 260 days with no weekly season, so that a season which starts later is detectable."""
    noise = np.random.default_rng(0).normal(size=(2, 260))
    return pd.Series(100 + noise[0].cumsum() / 2 + noise[1], pd.date_range("2024", periods=260))


def perturb_days(y, perturbation):
    """Return `y` with the named perturbation applied from `FIRST_PERTURBED_DAY` on."""
    tail = y[FIRST_PERTURBED_DAY:]
    days = np.arange(len(tail))
    perturbed_tail = {
        "zeros": tail * (days % 3 > 0),
        "negatives": tail - 2 * tail.mean(),
        "season": tail + 40 * (days % 7 > 4),
        "outlier": tail * np.where(days == 9, 30, 1),
    }[perturbation]
    return pd.concat([y[:FIRST_PERTURBED_DAY], perturbed_tail])


@pytest.fixture(scope="module")
def daily_leaderboard(daily_series):
    return search(daily_series, 7, cv=DAILY_CV).run.single_series.ranking


@pytest.mark.parametrize("perturbation", ["zeros", "negatives", "season", "outlier"])
def test_default_search_does_not_depend_on_future_values(
    daily_series, daily_leaderboard, perturbation
):
    perturbed = search(perturb_days(daily_series, perturbation), 7, cv=DAILY_CV)
    actual, expected = perturbed.run.single_series.ranking, daily_leaderboard
    # Model names depend on all the data, so the forecasts are compared as sets.
    assert {row.forecasts[:3].tobytes() for row in actual.rows} == {
        row.forecasts[:3].tobytes() for row in expected.rows
    }
    np.testing.assert_array_equal(
        actual.get_row("Combination").forecasts[:3], expected.get_row("Combination").forecasts[:3]
    )
    np.testing.assert_array_equal(actual.actuals.mase_scales[:3], expected.actuals.mase_scales[:3])


def compute_holdout_tables(y):
    """Return the leaderboard and the holdout forecasts of a default search of `y`."""
    result = search(y, 7, holdout=len(y) - FIRST_PERTURBED_DAY)
    forecasts = result.run.single_series.holdout.build_forecast_frame()
    return result.leaderboard, forecasts.drop(columns="actual")


@pytest.fixture(scope="module")
def holdout_tables(daily_series):
    return compute_holdout_tables(daily_series)


@pytest.mark.parametrize("perturbation", ["zeros", "negatives", "season"])
def test_default_search_does_not_depend_on_holdout_values(
    daily_series, holdout_tables, perturbation
):
    perturbed_tables = compute_holdout_tables(perturb_days(daily_series, perturbation))
    for actual, expected in zip(perturbed_tables, holdout_tables, strict=True):
        pd.testing.assert_frame_equal(actual, expected, check_exact=True)


@pytest.fixture(scope="module")
def hourly_frame():
    """Return 40 days of hourly load that depends on a known and an observed regressor.

    One future day follows. The load and the observed regressor have a gap just before each origin.
    """
    rng = np.random.default_rng(0)
    times = pd.date_range("2024-01-01", periods=24 * 41, freq="h")
    temperature, wind, noise = rng.normal(size=(3, len(times)))
    wind = np.convolve(wind, np.ones(6) / 6)[: len(times)]
    load = 100 + 20 * np.sin(times.hour * np.pi / 12) - 10 * (times.day_of_week > 4)
    load += 4 * temperature + 15 * np.roll(wind, 1) + noise
    frame = pd.DataFrame({"load": load, "temperature": temperature, "wind": wind}, times)
    frame.loc[times[np.array(HOURLY_ORIGINS) - 1].union(times[-24:]), ["load", "wind"]] = np.nan
    return frame


def backtest_hours(frame):
    """Return the backtest forecasts of `HOURLY_MODELS`, with shape (models, folds, 24)."""
    result = search(
        frame,
        24,
        target="load",
        known="temperature",
        observed="wind",
        spaces=[Boosting(), Analogues(), Theta()],
        cv=RollingOrigin(origins=HOURLY_ORIGINS, refit_every=2),
        n_jobs=1,
    )
    leaderboard = result.run.single_series.ranking
    forecasts = np.array([leaderboard.get_row(name).forecasts for name in HOURLY_MODELS])
    assert np.isfinite(forecasts).all()
    return forecasts


def find_leaking_models(frame, expected, fold_index):
    """Return the models whose forecasts up to `fold_index` change when later values do.

    `expected` is `backtest_hours(frame)`. The target and the observed regressor are perturbed from
    the fold's origin on, and the known regressor from the end of its horizon on.
    """
    origin, perturbed = HOURLY_ORIGINS[fold_index], frame.copy()
    factors = np.random.default_rng(1).uniform(2, 9, frame.shape)
    perturbed.iloc[origin:, [0, 2]] *= factors[origin:, [0, 2]]
    perturbed.iloc[origin + 24 :, 1] *= factors[origin + 24 :, 1]
    is_changed = (backtest_hours(perturbed) != expected).any(axis=2)
    assert is_changed[:, fold_index + 1 :].all(), "the perturbation must reach the later folds"
    return np.array(HOURLY_MODELS)[is_changed[:, : fold_index + 1].any(axis=1)].tolist()


@pytest.fixture(scope="module")
def hourly_forecasts(hourly_frame):
    return backtest_hours(hourly_frame)


@pytest.mark.parametrize("fold_index", range(len(HOURLY_ORIGINS)))
def test_hourly_backtests_do_not_depend_on_future_values(
    hourly_frame, hourly_forecasts, fold_index
):
    assert find_leaking_models(hourly_frame, hourly_forecasts, fold_index) == []


@pytest.mark.parametrize("field", ["y", "observed"])
def test_hourly_leakage_check_detects_interpolation_from_future_values(
    hourly_frame, field, monkeypatch
):
    build_fold_windows = plans.build_fold_windows

    def build_leaking_windows(data, full_window, folds):
        values = getattr(full_window, field)
        interpolated = pd.DataFrame(values).interpolate().to_numpy().reshape(values.shape).copy()
        return build_fold_windows(data, replace(full_window, **{field: interpolated}), folds)

    monkeypatch.setattr(plans, "build_fold_windows", build_leaking_windows)
    assert find_leaking_models(hourly_frame, backtest_hours(hourly_frame), 1) == HOURLY_MODELS


@pytest.fixture(scope="module")
def ragged_panel(monthly):
    """Return monthly series that start and end at different times."""
    spans = [(0, 96), (0, 96), (10, 96), (0, 70), (30, 96), (5, 81), (40, 90)]
    return {seed: monthly(96, seed)[start:stop] for seed, (start, stop) in enumerate(spans)}


def search_panel(panel, model_name, holdout):
    spaces = [GLOBAL_SPACES[model_name], Theta()]
    return search_many(panel, 6, spaces=spaces, holdout=holdout, n_jobs=1)


@pytest.fixture(scope="module")
def search_ragged_panel(ragged_panel):
    """Return a cached `search_panel` of the unperturbed panel."""
    return cache(lambda model_name, holdout: search_panel(ragged_panel, model_name, holdout))


def collect_forecasts(result, model_name, cutoff):
    """Return, by series id, the backtest and holdout forecasts with an origin up to `cutoff`."""
    forecasts, chosen_run = {}, None
    for series_id, series_run in result.run.series.items():
        backtests = series_run.ranking.build_backtest_frame([model_name, "Combination"])
        forecasts[series_id] = backtests[backtests["origin"] <= cutoff]["forecast"].tolist()
        if series_run.holdout and series_run.ranking.times[-1] <= cutoff:
            chosen_run = chosen_run or result.choose(model_name).run
            forecasts[series_id] += (
                chosen_run.series[series_id].holdout.columns["forecast"][0].tolist()
            )
    return forecasts


@pytest.mark.parametrize(
    ("month", "holdout"), [("2019-03", None), ("2021-02", None), ("2020-07", 6)]
)
@pytest.mark.parametrize("model_name", GLOBAL_SPACES)
def test_global_backtests_do_not_depend_on_future_values_of_other_series(
    ragged_panel, search_ragged_panel, model_name, month, holdout
):
    rng, cutoff = np.random.default_rng(0), pd.Timestamp(month)
    perturbed_panel = {
        series_id: y.mask(y.index > cutoff, y * rng.uniform(1, 9, len(y)))
        for series_id, y in ragged_panel.items()
    }
    expected = collect_forecasts(search_ragged_panel(model_name, holdout), model_name, cutoff)
    assert sum(map(len, expected.values())) > 30
    perturbed = search_panel(perturbed_panel, model_name, holdout)
    actual = collect_forecasts(perturbed, model_name, cutoff)
    # Chronos computes in float32, whose rounding depends on which series share a holdout batch.
    tolerance = 2e-7 if holdout and model_name.startswith("Pretrained") else 0
    assert actual.keys() == expected.keys()
    for series_id, forecasts in expected.items():
        np.testing.assert_allclose(actual[series_id], forecasts, rtol=tolerance)


@pytest.mark.parametrize("model_name", list(GLOBAL_SPACES)[:2])
def test_global_model_trains_on_all_series_and_keeps_its_state(ragged_panel, model_name, tmp_path):
    space = GLOBAL_SPACES[model_name]
    result = search_many(ragged_panel, 6, spaces=space, n_jobs=1).choose(model_name)
    parallel = search_many(ragged_panel, 6, spaces=space, n_jobs=2).choose(model_name)
    pd.testing.assert_frame_equal(parallel.forecast(), result.forecast(), check_exact=True)

    expected = result.forecast(9).query("series == 4")["forecast"].to_numpy()
    single_series = search(ragged_panel[4], 6, spaces=result.run.settings.spaces)
    assert not np.allclose(expected[:6], single_series.model(model_name).forecast()["forecast"])

    loaded = load(result.save(tmp_path / "panel"))
    loaded_series = load(loaded[4].save(tmp_path / "series"))
    np.testing.assert_array_equal(loaded_series.forecast(9)["forecast"], expected)
    new_rows = {0: pd.Series([140.0], result.data.series[0].build_future_index(1))}
    pd.testing.assert_frame_equal(
        loaded.update(new_rows).forecast(), result.update(new_rows).forecast()
    )
