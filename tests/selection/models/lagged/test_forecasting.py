"""Forecasting behavior that the regression and recurrent families share."""

from functools import partial

import numpy as np
import pytest

from selection.base.errors import FitError
from selection.models.lagged.encoding import encode_training_window
from selection.models.lagged.forecasting import LagModel, forecast_window
from selection.models.refits import backtest_local
from selection.models.registry import get_candidate_model
from tests.selection.models.lagged.cases import (
    NO_REGRESSORS,
    make_network,
    make_regression,
    make_seasonal_series,
    make_window,
)

CANDIDATE_FACTORIES = {
    "ridge": make_regression,
    "recursive": partial(make_network, strategy="recursive"),
    "vector": make_network,
    "seq2seq": partial(make_network, strategy="seq2seq", cell="lstm"),
    "stateful": partial(make_network, stateful=True),
}


@pytest.fixture(
    params=[
        name if name == "ridge" else pytest.param(name, marks=pytest.mark.slow)
        for name in CANDIDATE_FACTORIES
    ]
)
def make_candidate(request):
    return CANDIDATE_FACTORIES[request.param]


def forecast_windows(candidate, *windows):
    return [
        result.mean[0]
        for result in backtest_local(get_candidate_model(candidate), [candidate], windows)
    ]


def make_regressor_driven_series(lag):
    """Return a white-noise target, and regressors that predict it almost exactly at `lag`."""
    rng = np.random.default_rng(0)
    driver, other = rng.normal(size=(2, 500))
    y = 10 + 3 * np.roll(driver, lag) + rng.normal(0, 0.1, 500)
    known, observed = (other, driver) if lag else (driver, other)
    return y, {"known": known, "observed": observed}


def test_forecasts_follow_trend_and_season_past_the_trained_horizon(make_candidate):
    (forecast,) = forecast_windows(make_candidate(), make_window(make_seasonal_series(), 24))

    truth = make_seasonal_series(184, noise=0)[160:]
    seasonal_naive = np.tile(make_seasonal_series()[-12:], 2)
    assert np.abs(forecast - truth).mean() < np.abs(seasonal_naive - truth).mean() / 2


@pytest.mark.parametrize("lag", [0, 1], ids=["known", "observed"])
def test_predictive_regressor_reduces_the_error(make_candidate, lag):
    y, regressors = make_regressor_driven_series(lag)
    horizon, origins = 1 if lag else 8, range(440, 480)
    windows = [make_window(y, horizon, end=t, refit=t == 440, **regressors) for t in origins]

    errors = np.array(forecast_windows(make_candidate(d=0, lookback=3), *windows)) - [
        y[t:][:horizon] for t in origins
    ]

    best_without_regressors = 3 * np.sqrt(2 / np.pi)  # mean absolute value of N(0, 3²)
    assert np.abs(errors).mean() < best_without_regressors / 2


def test_forecasts_do_not_depend_on_later_values(make_candidate):
    y, regressors = make_regressor_driven_series(1)

    def run_backtest():
        ends = [(400, True), (410, False), (420, False), (430, True)]
        windows = [make_window(y, 9, end=end, refit=refit, **regressors) for end, refit in ends]
        return forecast_windows(make_candidate(d=0, lookback=3), *windows)

    before = run_backtest()
    regressors["observed"][410:] += 5
    y[410:] *= 2
    after = run_backtest()

    np.testing.assert_array_equal(after[:2], before[:2])
    assert not np.allclose(after[2], before[2])


def test_fitted_model_matches_its_backtest_at_any_horizon(make_candidate):
    (y, regressors), candidate = make_regressor_driven_series(0), make_candidate(lookback=3)
    fit = get_candidate_model(candidate).fit(candidate, make_window(y, end=400, **regressors))

    (backtest,) = forecast_windows(candidate, make_window(y, 15, end=400, **regressors))

    for steps in (2, 15):
        future = regressors["known"][400 : 400 + steps, None]
        np.testing.assert_allclose(fit.predict(future).point, backtest[:steps], rtol=1e-9)


@pytest.mark.parametrize("transform", [None, "log", "boxcox"])
def test_forecasts_are_scale_equivariant(make_candidate, transform):
    candidate, y = make_candidate(transform=transform), make_seasonal_series()

    small, large = (
        forecast_windows(candidate, make_window(y * unit, 12))[0] / unit for unit in (1e-6, 1e6)
    )

    np.testing.assert_allclose(small, large, rtol=1e-9)


def test_trailing_gap_is_forecast_through(make_candidate):
    y = make_seasonal_series()
    y[:3] = y[70:74] = y[155:] = np.nan

    across, short = forecast_windows(
        make_candidate(), make_window(y, 12, end=155), make_window(y, 7, refit=False)
    )

    np.testing.assert_allclose(short, across[5:], rtol=1e-9)


def test_parameters_are_reused_between_refits(make_candidate):
    y = make_seasonal_series()
    shifted = y + 40

    first, reused = forecast_windows(
        make_candidate(), make_window(y, 6), make_window(shifted, 6, refit=False)
    )
    noisy = np.concatenate([make_seasonal_series(20, noise=9), y[20:]])
    refitted = forecast_windows(make_candidate(), make_window(y, 6), make_window(noisy, 6))[1]

    np.testing.assert_allclose(reused, first + 40, rtol=1e-9)
    assert not np.allclose(refitted, first, rtol=1e-6)


@pytest.mark.parametrize("y", [np.full(60, 0.3), 0.1 * np.arange(60)], ids=["flat", "line"])
def test_deterministic_series_is_extrapolated_exactly(make_candidate, y):
    (forecast,) = forecast_windows(make_candidate(), make_window(y, 9, end=50))

    np.testing.assert_allclose(forecast, y[50:59], rtol=1e-12)


def test_residuals_are_one_step_errors_on_the_original_scale():
    y, candidate = make_seasonal_series(), make_regression(transform="log", D=1)
    y[50] = np.nan
    steps = [make_window(y, 1, end=end, refit=False) for end in range(130, 160)]

    residuals = get_candidate_model(candidate).fit(candidate, make_window(y)).residuals

    one_step = np.ravel(forecast_windows(candidate, make_window(y, 1), *steps)[1:])
    np.testing.assert_allclose(residuals[130:], y[130:] - one_step, atol=1e-9)
    assert np.flatnonzero(np.isnan(residuals)).tolist() == [*range(25), 50, 51, 62, 63]


def test_failure_is_isolated_to_its_window_and_candidate():
    y = make_seasonal_series()
    y[150] = 0
    candidates = [make_regression(transform="log"), make_regression()]
    windows = [make_window(y, 3, end=140), make_window(y, 3, refit=False), make_window(y)]

    early, late, full = backtest_local(get_candidate_model(candidates[0]), candidates, windows)

    assert (early.failures, late.failures) == ({}, {0: "log and Box-Cox need values above zero"})
    assert full.failures == late.failures
    assert np.isfinite([*early.mean, late.mean[1]]).all()
    assert [metadata.name for metadata in full.metadata] == [
        "Ridge(lookback 12, log+diff)",
        "Ridge(lookback 12, diff)",
    ]


def test_diverging_forecast_raises_fit_error():
    data = make_window(make_seasonal_series())
    encoding = encode_training_window(make_regression(horizon=1), data).encoding
    explosive = LagModel(encoding, lambda lags, lead_inputs: 1e6 * lags[:, -1, :1], 12)

    with pytest.raises(FitError, match="without bound"):
        forecast_window(explosive, data, NO_REGRESSORS)
