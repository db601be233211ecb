"""A level shift that no known regressor explains does not recur through the yearly lags."""

import numpy as np
import pytest

from selection.models.boosting import _DEFAULTS
from selection.models.boosting.candidate import BoostingCandidate
from selection.models.boosting.model import train_model
from selection.preprocessing.cleaning import clean_window
from tests.selection.preprocessing.simulations import build_window


def simulate_promotions(step_count, shift_index, lift=0.3):
    """Return sales whose level rises from 100 to 150 at `shift_index`, and a promotion flag."""
    rng = np.random.default_rng(0)
    promo = rng.random(step_count) < 0.1
    level = np.where(np.arange(step_count) >= shift_index, 150, 100)
    return level * (1 + lift * promo) * rng.normal(1, 0.04, step_count), promo


def forecast_sales(freq, step_count, shift_index, horizon, lift):
    y, promo = simulate_promotions(step_count, shift_index, lift)
    window = build_window(y, freq, known={"promo": promo} if lift else None)
    model = train_model(BoostingCandidate(horizon, 0, **_DEFAULTS), [window])
    return model.fit(window).predict(np.zeros((horizon, len(window.known_names)))).point


def test_daily_forecast_stays_at_the_level_on_the_anniversary():
    np.testing.assert_allclose(forecast_sales("D", 1095, 737, 28, lift=0.3), 150, rtol=0.05)


def test_weekly_forecast_on_the_anniversary_is_the_same_with_a_regressor():
    expected = forecast_sales("W-SUN", 156, 107, 13, lift=0)
    np.testing.assert_allclose(forecast_sales("W-SUN", 156, 107, 13, 0.3), expected, rtol=0.05)


@pytest.mark.parametrize("lift", [0.3, 1.0])
def test_shift_is_removed_and_the_promotions_are_kept(lift):
    y, promo = simulate_promotions(400, 300, lift)
    cleaned = clean_window(build_window(y, known={"promo": promo})).y
    assert np.mean((cleaned / (1 + lift * promo))[:300]) == pytest.approx(150, rel=0.05)


def test_shift_that_a_regressor_explains_is_kept():
    y, promo = simulate_promotions(400, 300)
    price = np.where(np.arange(400) >= 300, 9, 10)
    window = build_window(y, known={"promo": promo, "price": price})
    np.testing.assert_array_equal(clean_window(window).y, y)


def test_closed_steps_stay_zero():
    y, is_closed = simulate_promotions(400, 300, lift=0)
    is_closed &= np.arange(400) % 4 == 0
    cleaned = clean_window(build_window(y * ~is_closed, known={"closed": is_closed})).y
    assert np.median(cleaned[:300]) == pytest.approx(150, rel=0.05)
    assert not cleaned[is_closed].any()
