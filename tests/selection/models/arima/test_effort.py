"""The `effort` levels and default ARIMA spaces, compared with full estimation."""

import contextlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from statsmodels.tsa.statespace.sarimax import SARIMAX

from selection import InputError, RollingOrigin, Sarima, StlArima, search, select_order
from selection.models import arima
from selection.models.family import SearchContext

EFFORTS = ["full", "medium", "low"]
SMALL_SPACE = Sarima(range(2), 0, range(2), 0, 1, range(2))
SEARCH_OPTIONS = {"target": "y", "known": ["price", "offer"], "season_length": 7, "n_jobs": 1}


def make_sales_frame(n, seed=0):
    """Return `n` days of a weekly season, two regressors and ARMA(1, 1) noise."""
    rng = np.random.default_rng(seed)
    price, offer = rng.normal(size=n), (rng.random(n) < 0.2).astype(float)
    noise = lfilter([1, 0.3], [1, -0.7], rng.normal(size=n))
    y = 100 + np.resize([0, 1, 2, 3, 6, 12, -9], n) - 3 * price + 8 * offer + noise
    return pd.DataFrame({"y": y, "price": price, "offer": offer})


def collect_forecasts(result, fold_count):
    """Return the set of each model's forecasts in the first `fold_count` folds.

    Model names depend on the full series, so they cannot identify a model across two searches.
    """
    backtests = result.backtests.query("fold <= @fold_count")
    return set(backtests.groupby("model")["forecast"].agg(tuple))


def test_low_effort_estimates_are_close_to_full_effort():
    space = Sarima(1, 0, 1, 0, 1, 1, constant=False)
    full, low = (
        select_order(make_sales_frame(600), replace(space, effort=effort), **SEARCH_OPTIONS).best
        for effort in ("full", "low")
    )
    assert full.loglik - 0.3 < low.loglik <= full.loglik + 0.01
    np.testing.assert_allclose(low.params, full.params, atol=0.03)
    errors = [model.standard_errors[:4] for model in (low, full)]
    np.testing.assert_allclose(*errors, rtol=0.05)


def test_low_effort_likelihood_matches_statsmodels_at_same_parameters():
    frame = make_sales_frame(200)
    best = select_order(
        frame, Sarima(1, 0, 1, 1, 0, 0, effort="low", constant=False), **SEARCH_OPTIONS
    ).best
    reference = SARIMAX(frame["y"], frame[["price", "offer"]], (1, 0, 1), (1, 0, 0, 7))
    assert best.loglik == pytest.approx(reference.loglike(best.params.to_numpy()), abs=1e-4)


@pytest.mark.slow
def test_medium_effort_keeps_aic_and_approximates_backtests(monthly):
    full, medium = (
        search(monthly(120), 12, spaces=Sarima(d=1, effort=effort)).leaderboard.set_index("model")
        for effort in ("full", "medium")
    )
    pd.testing.assert_series_equal(medium["aic"].sort_index(), full["aic"].sort_index())
    name = "SARIMA average, d=1"
    assert medium["mase"][name] == pytest.approx(full["mase"][name], rel=0.02)


@pytest.mark.parametrize("effort", ["full", "low"])
def test_slopes_are_fixed_between_refits(effort):
    frame = make_sales_frame(150)
    space = Sarima(1, 0, 0, 0, 1, 1, constant=False, effort=effort)
    cv = RollingOrigin(origins=[100, 130], refit_every=2)
    backtests = search(frame, 5, spaces=space, cv=cv, **SEARCH_OPTIONS).backtests
    is_selected = backtests["model"].str.startswith("SARIMA") & (backtests["fold"] == 2)
    actual = backtests[is_selected]["forecast"]
    first_fit = select_order(frame[:100], space, **SEARCH_OPTIONS).best.to_statsmodels()
    known = frame[["price", "offer"]]
    expected = first_fit.apply(frame["y"][:130], known[:130]).forecast(5, exog=known[130:135])
    np.testing.assert_allclose(actual, expected, rtol=1e-4)


@pytest.mark.slow
@settings(max_examples=30)
@given(
    st.sampled_from(EFFORTS),
    st.sampled_from(["zero", "constant", "collinear", "weekly"]),
    st.integers(0, 110),
    st.integers(40, 160),
    st.integers(0, 999),
)
def test_constant_or_collinear_regressors_do_not_fail_backtests(
    effort, degeneracy, start, span, seed
):
    frame = make_sales_frame(160, seed)
    replacement = {
        "zero": 0.0,
        "constant": 1.0,
        "collinear": 2 * frame["price"],
        "weekly": (frame.index % 7 == 0).astype(float),
    }[degeneracy]
    frame["offer"] = frame["offer"].mask(frame.index.isin(range(start, start + span)), replacement)
    spaces = [replace(SMALL_SPACE, effort=effort), StlArima(1, None, 0, effort=effort)]
    cv = RollingOrigin(origins=[60, 90, 120, 150], window=45, refit_every=4)
    leaderboard = search(frame, 5, spaces=spaces, cv=cv, **SEARCH_OPTIONS).leaderboard
    assert set(leaderboard["status"]) == {"ok"}


@pytest.mark.slow
def test_long_series_defaults_have_no_leakage_and_are_scale_invariant():
    frame = make_sales_frame(520)
    cv = RollingOrigin(origins=[400, 440, 480], refit_every=2)
    frame.loc[[50, 300, 301, 398, 399, 437, 439], "y"] = np.nan
    changed_frame = frame.copy()
    changed_frame.loc[440:, "y"] *= 3
    original, perturbed, scaled = (
        search(data, 7, cv=cv, **SEARCH_OPTIONS)
        for data in (frame, changed_frame, frame.eval("y = y * 1e6"))
    )
    assert collect_forecasts(original, 2) == collect_forecasts(perturbed, 2)
    assert scaled.top_ranked.name == original.top_ranked.name
    scaled_backtests, original_backtests = (
        result.backtests.sort_values(["model", "time"]) for result in (scaled, original)
    )
    np.testing.assert_allclose(
        scaled_backtests["forecast"] / 1e6, original_backtests["forecast"], rtol=1e-4
    )


@pytest.mark.parametrize(("m", "n"), [(7, 600), (52, 330)])
def test_long_series_defaults_extrapolate_trend(m, n):
    rng = np.random.default_rng(0)
    signal = 100 + 0.3 * np.arange(n + 52) + np.resize(rng.normal(0, 5, m), n + 52)
    result = search(signal[:n] + rng.normal(0, 2, n), 52, season_length=m, n_jobs=1)
    assert abs((result.forecast()["forecast"] - signal[n:]).mean()) < 1.5


@pytest.mark.slow
def test_closed_hours_are_filled_in_but_have_no_residuals():
    times = pd.date_range("2024", periods=32 * 24, freq="h")
    times = times[(times.hour >= 9) & (times.hour < 19)]
    signal = pd.Series(30 + 20 * np.sin(times.hour / 2), times)
    result = search(signal[:-10] + np.random.default_rng(0).normal(size=310), 24, n_jobs=1)
    np.testing.assert_allclose(result.forecast()["forecast"][times[-10:]], signal[-10:], atol=1.5)
    row = result.leaderboard.query("family == 'sarima'").iloc[0]
    assert "gaps filled in: 420" in row.reason
    assert result.model(row.model).residuals.index.isin(times).all()


@pytest.mark.slow
def test_high_cardinality_categorical_regressor_reduces_error():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(0, 150, 700), rng.normal(0, 5, 150)
    frame = pd.DataFrame({"y": effects[codes] + rng.normal(size=700), "host": codes.astype(str)})
    frame["host"] = "host " + frame["host"]
    result = search(frame, 7, target="y", known="host", season_length=7, n_jobs=1)
    errors = result.leaderboard.groupby("family")["mae"].min()
    assert errors["sarima"] < 0.6 * errors["ets"]


def test_fourier_terms_capture_weekends_in_hourly_data():
    t = np.arange(2000)
    rush = 20 * np.exp(-(((t % 24 - 8) / 2) ** 2)) * (t % 168 < 120)
    y = 50 + rush + np.random.default_rng(0).normal(size=2000)
    space = Sarima(1, 0, 0, 0, 1, 1, constant=False, effort="low")
    best = select_order(y[:-168], space, season_length=[24, 168]).best
    assert np.abs(best.forecast(168)["forecast"] - 50 - rush[-168:]).max() < 2


@pytest.mark.parametrize(
    ("seasons", "n", "order_count", "effort"),
    [
        ((12,), 900, 60, "medium"),
        ((7,), 400, 60, "medium"),
        ((7, 365), 900, 36, "low"),
        ((24, 168), 200, 36, "low"),
    ],
)
def test_default_grid_is_smaller_for_long_series_except_monthly(seasons, n, order_count, effort):
    (space,) = arima.FAMILY.get_default_spaces(
        "sarima", SearchContext(7, seasons, n // 2, n, seed=0)
    )
    assert (len(space.list_orders()), space.effort) == (order_count, effort)


def test_period_365_gets_no_seasonal_orders():
    context, candidates = SearchContext(7, (365,), 450, 900, seed=0), []
    for space in arima.FAMILY.get_default_spaces("sarima", context):
        candidates += arima.propose_candidates(space, context)
    assert {candidate.config.m for candidate in candidates} == {1}


def test_sarima_rejects_unknown_effort():
    with pytest.raises(InputError, match="effort must be one of 'full', 'medium', 'low'"):
        Sarima(effort="high")


@pytest.mark.slow
@settings(max_examples=100)
@given(
    st.sampled_from(EFFORTS),
    st.integers(6, 70),
    st.sampled_from([0, 0.1, 0.5]),
    st.sampled_from(["noise", "constant", "regressor", "wave"]),
    st.sampled_from([None, 1]),
    st.integers(0, 999),
)
def test_short_incomplete_or_exact_series_raise_only_input_error(
    effort, n, gap_fraction, kind, D, seed
):
    frame, rng = make_sales_frame(n, seed), np.random.default_rng(seed)
    wave = np.sin(np.arange(n) * np.pi / 5)
    y = {"noise": frame["y"], "constant": 3.0, "regressor": 2 * frame["price"], "wave": wave}[kind]
    is_gap = rng.random(n) < gap_fraction
    is_gap[[0, 1, 2, -1]] = False
    frame = frame.assign(y=y, offer=is_gap.astype(float))
    frame.loc[is_gap, "y"] = np.nan
    space = Sarima(range(2), None, range(2), 0, D, 0, effort=effort)
    options = SEARCH_OPTIONS | {"season_length": [4, 10]}
    leaderboard = search(frame, 2, spaces=space, **options).leaderboard
    assert not leaderboard["reason"].str.contains("equations").any()
    with contextlib.suppress(InputError):  # The series may be too short for every order.
        best = select_order(frame, space, **options).best
        assert np.isfinite(best.forecast(1, future=frame[["price", "offer"]][:1])["forecast"]).all()
