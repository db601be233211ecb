"""The what-if forecasts of ZeroShot and Boosting, against the true effect of a simulated price."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from search_spaces import Boosting
from selection import search
from selection.features.window import Window
from selection.models.boosting import train_model
from selection.models.zero_shot import ZeroShotModel
from selection.preprocessing.prior_effects import remove_prior_effects
from tests.selection.models.boosting.helpers import propose_candidates

HORIZON, SLOPE = 6, -9.0


def simulate_window(seed, length=72, frequency="MS", lag=0, is_multiplicative=False):
    """Return a window whose price rises in steps, and lowers the target by SLOPE or 9% a unit."""
    rng, steps = np.random.default_rng(seed), np.arange(length + HORIZON)
    price = np.cumsum((rng.random(len(steps)) < 0.2) * rng.uniform(0.5, 1.5, len(steps)))
    deviations = SLOPE * (price[np.maximum(steps - lag, 0)] - price.mean()) + steps
    deviations += 8 * np.sin(2 * np.pi * steps / 12) + rng.normal(0, 2, len(steps))
    y = 300 * np.exp(deviations / 100) if is_multiplicative else 300 + deviations
    grid = pd.date_range("2015-01-01", periods=length, freq=frequency)
    observed = np.empty((length, 0))
    return Window(y[:length], price[:, None], observed, ("price",), (), (12,), HORIZON, grid=grid)


def predict_price_rise(model, windows):
    """Return the last step's forecasts (2, windows), without and with a price rise of 1."""
    raised = [window.extend_horizon(window.known[-HORIZON:] + 1) for window in windows]
    predictions = model.predict_windows([*windows, *raised])
    return np.reshape([prediction.point[-1] for prediction in predictions], (2, -1))


def train_boosting(windows):
    return train_model(propose_candidates(HORIZON, Boosting(trees=30))[0], windows)


@pytest.mark.parametrize(("length", "frequency"), [(48, "MS"), (120, "MS"), (104, "W")])
def test_zero_shot_recovers_an_additive_slope(length, frequency):
    windows = [simulate_window(seed, length, frequency) for seed in range(6)]
    base, raised = predict_price_rise(ZeroShotModel(), windows)
    assert np.mean(raised - base) == pytest.approx(SLOPE, rel=0.1)


def test_zero_shot_recovers_a_multiplicative_slope():
    windows = [simulate_window(seed, is_multiplicative=True) for seed in range(6)]
    base, raised = predict_price_rise(ZeroShotModel(), windows)
    assert 100 * np.log(raised / base).mean() == pytest.approx(SLOPE, rel=0.1)


def test_zero_shot_recovers_a_lagged_slope():
    windows = [simulate_window(seed, 120, lag=2) for seed in range(6)]
    base, raised = predict_price_rise(ZeroShotModel(), windows)
    assert np.mean(raised - base) == pytest.approx(SLOPE, rel=0.15)


def test_boosting_recovers_a_slope_beyond_the_historical_prices():
    windows = [simulate_window(seed) for seed in range(6)]
    base, raised = predict_price_rise(train_boosting(windows), windows)
    assert np.mean(raised - base) == pytest.approx(SLOPE, rel=0.1)


def test_boosting_residuals_are_those_of_the_original_values():
    window = simulate_window(0)
    residuals = train_boosting([window]).fit(window).residuals
    assert np.sqrt(np.nanmean(residuals**2)) < 6  # The price's effect spans over 100.


def test_closed_steps_are_forecast_as_zero():
    window = simulate_window(0)
    is_closed = np.arange(len(window.known)) % 5 == 0
    window = replace(
        window,
        y=window.y * ~is_closed[:-HORIZON],
        known=np.column_stack([window.known, is_closed]),
        known_names=("price", "closed"),
    )
    for model in (ZeroShotModel(), train_boosting([window])):
        (prediction,) = model.predict_windows([window])
        np.testing.assert_array_equal(prediction.quantiles.any(axis=0), ~is_closed[-HORIZON:])


def test_flags_daily_data_and_disabled_preprocessing_keep_their_effects():
    window = simulate_window(0)
    flag = (window.known > window.known.mean()).astype(float)
    flagged = replace(window, y=window.y + 100 * flag[:-HORIZON, 0], known=flag)
    assert not remove_prior_effects(window).is_unchanged
    for kept in (flagged, simulate_window(0, frequency="D"), replace(window, preprocess=False)):
        assert remove_prior_effects(kept).is_unchanged


def test_adjustments_list_the_removed_effect():
    window = simulate_window(0)
    data = pd.DataFrame({"y": window.y, "price": window.known[:-HORIZON, 0]}, window.grid)
    result = search(data, HORIZON, target="y", known="price", spaces="zero_shot", cv=2, n_jobs=1)
    table = result.get_adjustments(name="ZeroShot")
    assert np.polyfit(data["price"], table["price"], 1)[0] == pytest.approx(SLOPE, rel=0.15)
    np.testing.assert_allclose(table["value"] - table["price"], table["adjusted"])
