"""Inferred forecast bounds, their notes, and the logit scale between user-defined bounds."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from selection import search
from selection.models import theta
from selection.models.theta import ThetaCandidate
from selection.pipeline.preprocessing_notes import build_bound_notes
from selection.preprocessing.bounds import compute_forecast_bounds
from tests.selection.preprocessing.simulations import build_series, build_window


def compute_bounds(y, horizon, *arguments, **keywords):
    window = build_window(y, *arguments, **keywords)
    future = np.zeros((horizon, window.known.shape[1]))
    return compute_forecast_bounds(window.extend_horizon(future))


def compute_summer_shop_bounds(end, is_extra_open, horizon):
    days = pd.date_range("2022-05-01", end)
    is_open = days.month.isin(range(5, 10)) | is_extra_open(days)
    y = np.random.default_rng(0).poisson(200 * is_open)
    return compute_bounds(y, horizon, start=days[0])


@pytest.mark.parametrize("refund", [-1, -400])
@pytest.mark.parametrize("refund_index", [10, 38, 42, 47])
def test_refund_does_not_revive_an_ended_product(refund_index, refund):
    y = np.random.default_rng(0).poisson(300 * (np.arange(48) < 38))
    y[refund_index] = refund
    bounds = compute_bounds(y, 6, "MS")
    assert not bounds.lower.any()
    assert not bounds.upper.any()


def test_run_of_losses_is_not_a_closure():
    y = np.random.default_rng(0).normal(np.where(np.arange(120) < 112, 300, -50), 10)
    assert np.isinf(compute_bounds(y, 6, "MS").upper).all()


def test_closure_that_a_known_flag_explains_is_not_extrapolated():
    is_open = np.arange(200) < 160
    y = np.random.default_rng(0).poisson(50 * is_open)
    assert not compute_bounds(y, 7).upper.any()
    assert np.isinf(compute_bounds(y, 7, known={"open": is_open}).upper).all()


def test_closed_weekday_is_bounded_at_zero():
    y = np.random.default_rng(0).poisson(50 * (np.arange(140) % 7 != 6))
    assert compute_bounds(y, 7).upper.tolist() == [np.inf] * 6 + [0]


@pytest.mark.parametrize("reopening", ["2024-03-15", "2024-04-12", "2024-04-19"])
def test_early_reopening_ends_only_this_years_closure(reopening):
    bounds = compute_summer_shop_bounds("2024-04-19", lambda days: days >= reopening, 200)
    assert np.isinf(bounds.upper[:160]).all()
    assert not bounds.upper[170:].any()


def test_late_closing_postpones_the_closure():
    bounds = compute_summer_shop_bounds("2024-10-08", lambda days: days >= "2024-10", 60)
    assert np.isinf(bounds.upper[:7]).all()
    assert not bounds.upper[14:].any()


@pytest.mark.parametrize("freq", ["D", "h"])
def test_level_without_sunday_readings_is_not_bounded_at_zero(freq):
    times = pd.date_range("2024-01-01", periods=2000, freq=freq)
    y = np.where(times.day_of_week == 6, np.nan, np.random.default_rng(0).normal(1013, 3, 2000))
    assert np.isinf(compute_bounds(y, 168, freq, times[0]).upper).all()
    (note,) = build_bound_notes(build_window(y, freq, times[0]), 168)
    assert "missing=" in note


def test_rate_may_fall_but_running_total_may_not():
    rng = np.random.default_rng(0)
    rate = 0.25 * np.clip(np.arange(80) // 2 - 14, 1, 18)
    assert compute_bounds(rate, 1, "MS").lower == 0
    for increments in (rng.poisson(0.2, 80), rng.exponential(5, 80) * (np.arange(80) % 7 < 5)):
        assert compute_bounds(increments.cumsum(), 1).lower == increments.cumsum()[-1]


def test_trend_through_the_inferred_bound_gets_a_warning():
    window = build_window(np.random.default_rng(0).normal(600 - 10 * np.arange(57), 5), "MS")
    (note,) = build_bound_notes(window, 12)
    assert note.severity == "warning"
    assert not build_bound_notes(window, 2)
    assert not build_bound_notes(replace(window, bounds=(0, None)), 12)


@pytest.mark.parametrize("direction", [1, -1])
def test_share_approaches_its_bound_gradually(direction):
    logits = direction * (np.arange(72) - 24) / 9
    y = 100 / (1 + np.exp(-np.random.default_rng(0).normal(logits, 0.06)))
    result = search(build_series(y[:48], "MS"), 24, bounds=(0, 100), spaces="ets", n_jobs=1)
    forecast = result.forecast()["forecast"]
    assert np.abs(forecast - 100 / (1 + np.exp(-logits[48:]))).mean() < 1
    assert forecast.between(0, 100, inclusive="neither").all()


def test_logit_fit_matches_its_backtest_and_has_original_scale_residuals():
    y = 100 / (1 + np.exp(-np.random.default_rng(0).normal(2, 0.1, 48)))
    window = replace(build_window(y, "MS").extend_horizon(np.empty((6, 0))), bounds=(0, 100))
    model, candidate = theta.FAMILY.model, ThetaCandidate("log")
    fit = pickle.loads(pickle.dumps(model.fit(candidate, window)))
    prediction = fit.predict(np.empty((6, 0)))
    np.testing.assert_allclose(prediction.point, model.backtest([candidate], [window])[0].mean[0])
    assert np.nanstd(fit.residuals) == pytest.approx(y.std(), rel=0.2)
    assert prediction.deviation[0] == pytest.approx(y.std(), rel=0.2)


@pytest.mark.parametrize("seed", range(3))
def test_running_total_does_not_fall_over_christmas(seed):
    values = np.random.default_rng(seed).poisson(50, 380).cumsum()
    y = pd.Series(values, pd.date_range("2024-01-01", periods=380))
    forecast = search(y[:-28], 28, spaces="zero_shot", n_jobs=1).model("ZeroShot").forecast()
    assert (forecast.diff()[1:] >= 0).all(axis=None)
    assert forecast["forecast"].iloc[-1] == pytest.approx(values[-1], abs=250)
