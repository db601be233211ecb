"""Local models wrapped in preprocessing."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from search_spaces import Sarima
from selection import search
from selection.data.holidays import parse_holidays
from selection.features.transforms import IDENTITY
from selection.features.window import Window
from selection.models import arima, theta
from selection.models.family import SearchContext
from selection.models.preprocessed import add_preprocessing
from selection.models.protocol import Forecasts, LocalModel
from selection.models.theta import ThetaCandidate
from selection.preprocessing.windows import preprocess_window
from tests.selection.preprocessing.simulations import (
    CLEAN_SIMULATORS,
    build_series,
    build_window,
    simulate_sales,
)

GRID = Sarima(p=(0, 1), d=1, q=(0, 1), P=0, D=0, Q=0)


def simulate_promotions(n=200, is_multiplicative=True):
    rng = np.random.default_rng(0)
    promo, level = (rng.random(n) < 0.2).astype(float), np.linspace(100, 300, n)
    y = level * (1 + promo) if is_multiplicative else level + 80 * promo
    return y * rng.normal(1, 0.02, n), {"promo": promo}


def truncate_window(full_window, origin, horizon=7, refit=True):
    known = full_window.known[: origin + horizon]
    return replace(full_window, y=full_window.y[:origin], known=known, horizon=horizon, refit=refit)


def record_windows(block, **keywords):
    recorded = []

    def record_backtest(candidates, windows):
        recorded.extend(windows)
        return [Forecasts(np.zeros((1, window.horizon))) for window in windows]

    add_preprocessing(LocalModel(theta.fit_candidate, record_backtest), **keywords).backtest(
        [None], block
    )
    return recorded


def test_window_without_effects_is_passed_unchanged():
    window = build_window(simulate_sales(np.random.default_rng(0), 60, 12), "MS")
    assert record_windows([window])[0] is window
    assert type(theta.FAMILY.model.fit(ThetaCandidate(None), window)) is theta.ThetaFit


def test_families_share_preprocessed_window_or_keep_regressors():
    y, known = simulate_promotions()
    window = build_window(y, known=known)
    assert record_windows([window])[0] is record_windows([window])[0] is not window
    assert record_windows([window], estimates_known=True)[0] is window


def test_later_windows_reuse_effects_and_screen_new_values():
    y, known = simulate_promotions()
    y[169] *= 10
    full_window = build_window(y, known=known)
    first, later = record_windows(
        [truncate_window(full_window, 150), truncate_window(full_window, 170, refit=False)]
    )
    np.testing.assert_array_equal(later.y[:150], first.y)
    np.testing.assert_allclose(later.y, np.linspace(100, 300, 200)[:170], rtol=0.08)
    assert not later.refit


@pytest.mark.parametrize("transform", [None, "log", "boxcox"])
@pytest.mark.parametrize("is_multiplicative", [False, True])
def test_fitted_model_reports_on_original_scale(transform, is_multiplicative):
    y, known = simulate_promotions(is_multiplicative=is_multiplicative)
    window = truncate_window(build_window(y, known=known), 193)
    candidate = ThetaCandidate(transform)
    fit = pickle.loads(pickle.dumps(theta.FAMILY.model.fit(candidate, window)))
    preprocessed = preprocess_window(window)
    inner = theta.fit_candidate(candidate, preprocessed.without_regressors.window)
    assert fit.transform == (inner.transform if is_multiplicative else IDENTITY)

    future, adjustment = window.known[193:], preprocessed.adjustment
    actual, inner_prediction = fit.predict(future), inner.predict(future)
    (backtest,) = theta.FAMILY.model.backtest([candidate], [window])
    np.testing.assert_allclose(actual.point, backtest.mean[0])
    np.testing.assert_allclose(actual.point, adjustment[193:].restore(inner_prediction.point))
    np.testing.assert_allclose(
        actual.original_scale_deviation,
        adjustment.factor[193:] * inner_prediction.original_scale_deviation,
    )

    def compute_fitted_values(model, values):
        return model.transform.invert(model.transform.apply(values) - model.residuals)

    expected = adjustment[:193].restore(compute_fitted_values(inner, preprocessed.adjusted_values))
    np.testing.assert_allclose(compute_fitted_values(fit, window.y), expected)


def test_log_model_fits_despite_stock_out():
    y = simulate_sales(np.random.default_rng(0), 200, 7)
    y[150:160] = 0
    fit = theta.FAMILY.model.fit(ThetaCandidate("log"), build_window(y))
    assert fit.transform == IDENTITY
    assert (fit.residuals[150:160] < -y.mean() / 2).all()


def test_wrapped_model_exposes_inner_attributes():
    y = simulate_sales(np.random.default_rng(0), 60, 12)
    y[40] *= 10
    window = build_window(y, "MS")
    *_, best, average = arima.propose_candidates(GRID, SearchContext(1, (12,), 60, 60, 0))
    fit = arima.FAMILY.get_model(best).fit(best, window)
    inner = arima.EXACT.fit(best, preprocess_window(window).with_regressors.window)
    assert (fit.order, fit.aic, fit.params) == (inner.order, inner.aic, inner.params)
    assert "order" in dir(fit)
    assert not hasattr(fit, "members")
    assert "1 unusual value set aside" in fit.summary()
    for member in arima.FAMILY.get_model(average).fit(average, window).members:
        assert member.residuals[40] > 0.8 * y[40]


def test_metadata_lists_removed_effects_and_outliers():
    y, known = simulate_promotions()
    y[100] *= 10
    (forecasts,) = theta.FAMILY.model.backtest(
        [ThetaCandidate(None)], [build_window(y, known=known)]
    )
    assert forecasts.metadata[0].regressors == ("promo",)
    assert forecasts.metadata[0].note == "adjusted for promo; 1 unusual value set aside"


def test_backtests_do_not_depend_on_future_values():
    y, known = simulate_promotions(300)
    y[[120, 249]] *= 10
    changed = np.where(np.arange(300) < 250, y, y[::-1] * 3)
    fold_forecasts = []
    for values in (y, changed):
        full_window = build_window(values, known=known, holidays="DE")
        block = [
            truncate_window(full_window, 230),
            truncate_window(full_window, 250, refit=False),
            truncate_window(full_window, 270, refit=False),
        ]
        fold_forecasts.append(theta.FAMILY.model.backtest([ThetaCandidate(None)], block))
    is_equal = [np.array_equal(a.mean, b.mean) for a, b in zip(*fold_forecasts, strict=True)]
    assert is_equal == [True, True, False]


def test_baselines_use_unadjusted_values():
    y = simulate_sales(np.random.default_rng(0), 60, 12)
    y[-1] *= 10
    result = search(build_series(y, "MS"), 3, spaces=["theta"], n_jobs=1)
    np.testing.assert_allclose(result.model("Naive").forecast()["forecast"], y[-1])


def simulate_edge_case_window(seed):
    """Return a window with random frequency, length, gaps, outliers, regressors and holidays."""
    rng = np.random.default_rng(seed)
    freq, seasons = [
        *[("D", (7,)), ("D", (7, 365)), ("B", (5,)), ("h", (24, 168)), ("W-MON", (52,))],
        *[("ME", (12,)), ("SME", (24,)), ("QS", (4,)), ("5YS", ()), ("ms", ()), ("2W", (26,))],
    ][seed % 11]
    n = int(10 ** rng.uniform(0, 1.5 if freq == "5YS" else 2.9))
    y = np.asarray(rng.choice(list(CLEAN_SIMULATORS.values()))(rng, n, (*seasons, 1)[0]), float)
    known = np.column_stack([rng.random(n + 3) < 0.1, rng.normal(size=n + 3), np.ones(n + 3)])
    y = [y, y, np.full(n, y[0]), np.arange(1.0, n + 1)][rng.integers(4)]
    y *= 1 + rng.choice([0, -1, 2]) * known[:n, 0]
    y[rng.integers(n)] *= rng.choice([1, 0, 50])
    y[rng.random(n) < rng.choice([0, 0, 0.1, 0.7])] = np.nan
    known = known[:, : rng.choice([0, 1, 3])]
    zone = rng.choice([None, "Europe/Berlin"])
    return Window(
        *(y, known, np.empty((n, 0)), ("a", "b", "c")[: known.shape[1]], (), seasons, 3),
        grid=pd.date_range("2001-03-10", periods=n, freq=freq, tz=zone),
        holidays=parse_holidays(rng.choice([None, "US"])),
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_preprocessing_keeps_gaps_and_sign_and_is_scale_equivariant():
    for seed in range(300):
        window = simulate_edge_case_window(seed)
        actual = preprocess_window(window)
        scaled = preprocess_window(replace(window, y=window.y * 1e6 / 3))
        for part in (actual.without_regressors, actual.with_regressors):
            np.testing.assert_array_equal(
                ~np.isfinite(part.window.y), np.isnan(window.y), str(seed)
            )
            assert np.isfinite(part.adjustment.restore(1.0)).all(), seed
            assert (window.y <= 0).any() or not (part.window.y <= 0).any(), seed
        size = np.nanmax(np.abs(window.y), initial=0)
        np.testing.assert_allclose(
            scaled.adjusted_values * 3e-6,
            actual.adjusted_values,
            rtol=1e-5,
            atol=1e-6 * size,
            err_msg=str(seed),
        )
