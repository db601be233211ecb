"""Known regressors that follow a fixed schedule."""

import numpy as np
import pandas as pd
import pytest

from selection import search


def search_promotions(freq, length, period, cycle_amplitude=0):
    """Search sales with a promotion of +40 every `period` steps, and a sine of that period."""
    steps = np.arange(length + period)
    promo = (steps % period == 0) * 1.0
    sales = 100 + 0.1 * steps + 40 * promo + cycle_amplitude * np.sin(2 * np.pi * steps / period)
    sales += np.random.default_rng(0).normal(0, 2, len(steps))
    times = pd.date_range("2015", periods=len(steps), freq=freq)
    frame = pd.DataFrame({"sales": sales, "promo": promo}, times)
    options = {"known": "promo", "future": frame[length:], "spaces": "theta", "n_jobs": 1}
    return search(frame[:length], period, **options), frame[length:]


@pytest.mark.parametrize(
    ("freq", "length", "period"), [("MS", 60, 5), ("D", 200, 14), ("W", 90, 6)]
)
def test_scheduled_promotion_is_not_absorbed_by_a_cycle(freq, length, period):
    result, future = search_promotions(freq, length, period)
    assert result.effects.loc["promo", "effect"] == pytest.approx(40, abs=4)
    forecast = result.forecast(future=future.assign(promo=0.0))["forecast"]
    np.testing.assert_allclose(forecast, future["sales"] - 40 * future["promo"], atol=10)


def test_cycle_that_the_regressor_does_not_explain_is_kept():
    result, future = search_promotions("MS", 60, 5, cycle_amplitude=30)
    np.testing.assert_allclose(result.forecast()["forecast"], future["sales"], atol=10)


@pytest.mark.parametrize(("period", "is_collinear"), [(3, True), (5, False)])
def test_regressor_that_repeats_with_the_season_has_a_note_and_no_interval(period, is_collinear):
    result, _ = search_promotions("MS", 60, period)
    assert result.effects.loc["promo"].isna().tolist() == [False, is_collinear, is_collinear]
    assert any("'promo' repeat every 12 steps" in note for note in result.notes) == is_collinear
