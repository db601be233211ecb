"""The health status of a series after updates."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from selection import load, search, search_many
from selection.results.health import assess_health, combine_p_values
from selection.results.issued import IssuedForecast

BOUNDS = stats.norm.ppf([0.5, 0.1, 0.9, 0.025, 0.975])[:, None]
OPTIONS = {"spaces": "theta", "n_jobs": 1}


def assess_each_update(y, is_walk=False):
    """Return the status after each value, under the true model with innovations of variance 1."""
    values = BOUNDS * np.sqrt(np.arange(1, 13)) + y[0] if is_walk else BOUNDS * np.ones(12)
    forecasts, y = [IssuedForecast("true", 0, values)], pd.Series(y)
    return [assess_health(forecasts, y[: t + 1], 0).status for t in range(1, len(y))]


@pytest.mark.slow
@pytest.mark.parametrize("is_walk", [False, True])
def test_false_alarms_in_twelve_updates_are_under_five_percent(is_walk):
    noise = np.random.default_rng(0).normal(size=(300, 13))
    histories = [assess_each_update(y.cumsum() if is_walk else y, is_walk) for y in noise]
    assert np.mean(["search again" in statuses for statuses in histories]) < 0.05


def test_tripled_errors_are_detected_within_twelve_updates():
    noise = 3 * np.random.default_rng(0).normal(size=(50, 13))
    assert np.mean(["search again" in assess_each_update(y) for y in noise]) > 0.8


def test_single_outlier_gives_watch_status():
    y = np.where(np.arange(13) == 5, 100, 0.1)
    assert assess_each_update(y) == ["ok"] * 4 + ["watch"] + ["ok"] * 7


def test_combined_p_value_is_simes_test_without_the_smallest():
    p_values = np.random.default_rng(0).random(12) ** 3
    expected = multipletests(np.sort(p_values)[1:], method="fdr_bh")[1].min()
    assert combine_p_values(p_values) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("level", "values", "expected"),
    [
        (100, [40, 30, 50], "3 of 3 values after 0 lay outside the 95% interval, on average 60% b"),
        (100, [90, 130, 150], "10% below the forecast (1 of them) or 40% above the forecast (2 of"),
        (-5, [5, 7, -5], "2 of 3 values after 0 lay outside the 95% interval, on average 11 above"),
    ],
)
def test_reason_gives_direction_and_size(level, values, expected):
    forecast = IssuedForecast("true", 0, level + BOUNDS * np.ones(3))
    assert expected in assess_health([forecast], pd.Series([level, *values], dtype=float), 0).reason


def test_level_drop_is_detected_in_two_updates(monthly):
    y = monthly()
    result = search(y[:80], 6, **OPTIONS)
    assert result.health.status == result.update(y[80:82]).health.status == "ok"
    first = result.update(y[80:81] / 2)
    second = first.update(y[81:82] / 2)
    assert (first.health.status, second.health.status) == ("watch", "search again")
    assert "2 of 2 values after 2021-08-01 lay outside" in second.health.reason


@pytest.mark.parametrize(("horizon", "new_count"), [(12, 12), (3, 12), (12, 15)])
def test_status_does_not_depend_on_update_frequency(monthly, tmp_path, horizon, new_count):
    y = monthly(60 + new_count)
    result = stepwise = search(y[:60], horizon, **OPTIONS)
    assert result.update(y[60:]).health.status == "ok"
    y.iloc[-3:] /= 2
    for index in range(60, len(y)):
        stepwise = stepwise.update(y[index : index + 1])
    at_once = result.update(y[60:])
    assert at_once.health == stepwise.health == load(at_once.save(tmp_path / "run")).health
    assert at_once.health.status == "search again"
    assert "3 of 12 values" in at_once.health.reason
    assert at_once.issued["origin"].nunique() == 2


def test_errors_of_five_times_backtest_mae_are_detected(monthly):
    result = search(monthly(), 12, **OPTIONS)
    mae = result.leaderboard.set_index("model")["mae"][result.recommended.name]
    new_values = result.forecast()["forecast"] + 5 * mae * np.resize([1, -1], 12)
    assert result.update(new_values.rename(result.data.name)).health.status == "search again"


def test_panel_values_beyond_the_horizon_are_tested(monthly):
    changed = monthly(72, 1)
    changed.iloc[-3:] /= 2
    long = pd.concat({1: monthly(72), 2: changed}, names=["unique_id", "ds"]).rename("y")
    frame = long.reset_index()
    panel = search_many(frame.groupby("unique_id").head(60), 3, **OPTIONS)
    assert panel.update(frame).health["status"].tolist() == ["ok", "search again"]


def test_hindcast_uses_the_known_regressors(monthly):
    promo = (np.random.default_rng(0).random(75) < 0.3) * 1.0
    frame = (monthly(75) + 200 * promo).to_frame().assign(promo=promo)
    result = search(frame[:60], 3, target="sales", known="promo", future=frame[60:63], **OPTIONS)
    assert "of 12 values" in (health := result.update(frame).health).reason
    assert health.status != "search again"


@pytest.mark.parametrize("is_replanned", [False, True])
def test_health_uses_the_revised_regressors(monthly, is_replanned):
    """The search's plan lacks two promotions, which the data or a later plan then have."""
    promo = np.isin(np.arange(72), [3, 10, 19, 24, 33, 44, 50, 57, 61, 62])
    frame = (monthly(72) + 200 * promo).to_frame().assign(promo=promo * 1.0)
    plan = frame[["promo"]][60:] * 0
    searched = search(frame[:60], 6, target="sales", known="promo", future=plan, **OPTIONS)
    result = searched.update(frame[60:61], future=frame[61:] if is_replanned else None)
    result = result.update(frame[61:63]).update(frame[63:64])
    assert result.track_record["inside_95"][:3].tolist() == [True, False, False]
    assert result.health == searched.update(frame[60:64]).health
    assert result.health.status == "ok"


def test_health_skips_excluded_times(monthly):
    y = monthly(66)
    closed = y[60:].mask(y.index[60:] >= y.index[62], 0)
    result = search(y[:60], 6, exclude=[(y.index[62], y.index[65])], **OPTIONS).update(closed)
    assert result.health.status == "ok"
    assert result.health.reason.startswith("0 of 2 values")
