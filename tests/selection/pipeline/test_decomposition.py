"""A forecast's parts add up, match simulated components, and agree with `effects`."""

import io

import numpy as np
import pandas as pd
import pytest

from selection import (
    Arima,
    Custom,
    Ets,
    InputError,
    RollingOrigin,
    load,
    search,
    search_many,
    select_order,
)

OPTIONS = {"n_jobs": 1, "cv": RollingOrigin(folds=2)}
WEEK = np.array([0, 5, 10, 20, 30, -25, -40.0])
YEAR = np.array([-30, -20, 5, 0, 10, 25, 40, 30, 0, -15, -35, -10.0])
LENGTH, HORIZON = 420, 14


def simulate_monthly(seed=0, length=96):
    """Return a series, and its trend and season over the next 12 months."""
    steps = np.arange(length + 12)
    trend, season = 200 + 1.5 * steps, YEAR[steps % 12]
    y = trend + season + np.random.default_rng(seed).normal(0, 1, len(steps))
    index = pd.date_range("2015-01", periods=length, freq="MS")
    return pd.Series(y[:length], index, name="y"), trend[length:], season[length:]


def assert_parts_add_up(model, **request):
    parts = model.decompose_forecast(**request)
    forecast = model.forecast(**request)["forecast"]
    pd.testing.assert_series_equal(parts.sum(axis=1, skipna=False), forecast, check_names=False)
    return parts


@pytest.fixture(scope="module")
def daily():
    """Return the data of a daily series, its search and its true future parts."""
    rng, steps = np.random.default_rng(1), np.arange(LENGTH + HORIZON)
    index = pd.date_range("2023-02-06", periods=len(steps))
    frame = pd.DataFrame(
        {
            "promo": (rng.random(len(steps)) < 0.2).astype(float),
            "price": rng.normal(10, 1, len(steps)),
            "sky": rng.choice(["sun", "rain", "snow"], len(steps), p=[0.6, 0.2, 0.2]),
        },
        index,
    )
    fair_days = index[[30, 95, 171, 240, 303, 377, LENGTH + 4]]
    parts = pd.DataFrame(
        {
            "trend": 300 + 0.05 * steps,
            "seasonal": WEEK[steps % 7],
            "promo": 40 * frame["promo"],
            "price": -8 * (frame["price"] - frame["price"][:LENGTH].median()),
            "sky": frame["sky"].map({"sun": 0.0, "rain": -15.0, "snow": -30.0}),
            "Fair": 70.0 * index.isin(fair_days),
        }
    )
    past = frame.assign(y=parts.sum(axis=1) + rng.normal(0, 1, len(steps)))[:LENGTH]
    result = search(
        past,
        HORIZON,
        target="y",
        known=list(frame),
        future=frame[LENGTH:],
        holidays={"Fair": fair_days},
        spaces=["dynamic_regression", "zero_shot", "boosting", Ets(trend="A", season="A")],
        **OPTIONS,
    )
    return frame[LENGTH:], result, parts[LENGTH:]


def get_best_model(result, family):
    return result.model(result.leaderboard.query("family == @family")["model"].iloc[0])


@pytest.mark.parametrize(
    ("family", "tolerance"),
    [("ets", 1), ("dynamic_regression", 5), ("combination", 5), ("zero_shot", 10)],
)
def test_parts_match_the_simulation(daily, family, tolerance):
    _, result, expected = daily
    parts = assert_parts_add_up(get_best_model(result, family))
    assert list(parts) == list(expected)
    np.testing.assert_allclose(parts, expected, atol=tolerance)


def test_parts_of_boosted_trees_add_up(daily):
    future, result, _ = daily
    parts = assert_parts_add_up(get_best_model(result, "boosting"))
    assert parts["promo"][future["promo"] == 1].mean() == pytest.approx(40, rel=0.25)


def test_parts_agree_with_effects(daily):
    future, result, _ = daily
    parts, effects = assert_parts_add_up(result), result.effects["effect"]
    assert parts["promo"][future["promo"] == 1].mean() == pytest.approx(effects["promo"], rel=0.05)
    # A holiday's effect is preprocessing's estimate, which ETS shares and other families do not.
    assert parts["Fair"].sum() == pytest.approx(effects["Fair"], rel=0.1)
    ets_parts = get_best_model(result, "ets").decompose_forecast()
    assert ets_parts["Fair"].sum() == pytest.approx(effects["Fair"], rel=1e-4)
    # `effects` compares the quartiles of the price, with the other regressors at their medians.
    quartiles = result.data.known["price"][:LENGTH].quantile([0.25, 0.75], "nearest").to_numpy()
    low, high = (
        result.decompose_forecast(future=future.assign(promo=0.0, sky="sun", price=price))["price"]
        for price in quartiles
    )
    assert (high - low).mean() / np.ptp(quartiles) == pytest.approx(effects["price"], rel=0.02)


@pytest.mark.parametrize("name", ["Naive", "Drift", "Seasonal naive"])
def test_baseline_has_only_the_parts_that_it_models(daily, name):
    parts = assert_parts_add_up(daily[1].model(name))
    assert "Fair" not in parts
    assert not parts[["promo", "price", "sky"]].any(axis=None)
    if name == "Seasonal naive":
        np.testing.assert_allclose(parts["trend"], daily[1].data.y.iloc[-7:].mean())
    else:
        np.testing.assert_allclose(parts["seasonal"], 0, atol=1e-9)


def test_scenario_reads_a_file_object_once(daily):
    future, result, _ = daily
    scenario = future.assign(promo=1.0)[:5].rename_axis("date")
    for model in (result, result.recommended):
        parts = model.decompose_forecast(5, io.StringIO(scenario.to_csv()))
        np.testing.assert_allclose(parts["promo"], 40, rtol=0.15)
        np.testing.assert_allclose(
            parts.sum(axis=1), result.forecast(5, future=scenario)["forecast"]
        )
    with pytest.raises(InputError, match="future"):
        result.decompose_forecast(HORIZON + 1)


def test_loaded_result_has_the_same_parts(daily, tmp_path):
    loaded = load(daily[1].save(tmp_path / "run.sweepcast"))
    pd.testing.assert_frame_equal(assert_parts_add_up(loaded), daily[1].decompose_forecast())


def test_parts_of_ets_are_those_of_statsmodels():
    from statsmodels.tsa.exponential_smoothing.ets import ETSModel

    y, *_ = simulate_monthly()
    result = search(y, 12, spaces=Ets(error="A", trend="A", season="A"), **OPTIONS)
    states = ETSModel(y, trend="add", seasonal="add").fit(disp=False).states
    season = states["seasonal"].iloc[-12:].to_numpy()
    trend = states["level"].iloc[-1] + states["trend"].iloc[-1] * np.arange(1, 13) + season.mean()
    parts = get_best_model(result, "ets").decompose_forecast()
    np.testing.assert_allclose(parts, np.column_stack([trend, season - season.mean()]), atol=0.1)


def test_season_of_a_log_model_grows_with_its_trend():
    steps = np.arange(108)
    trend, factors = 100 * np.exp(0.005 * steps), 1 + YEAR[steps % 12] / 100
    y = trend * factors * np.random.default_rng(0).lognormal(0, 0.003, len(steps))
    space = Ets(error="M", trend="A", season="M")
    result = search(y[:96], 12, season_length=12, spaces=[space, "theta"], **OPTIONS)
    log_name = next(name for name in result.leaderboard["model"] if "log" in name)
    ets_parts = assert_parts_add_up(get_best_model(result, "ets"))
    np.testing.assert_allclose(ets_parts["trend"], trend[96:], rtol=0.02)
    for parts in (ets_parts, assert_parts_add_up(result.model(log_name))):
        np.testing.assert_allclose(parts["seasonal"] / parts["trend"], YEAR / 100, atol=0.02)


@pytest.mark.parametrize("coefficient", [0.3, 0.7, 0.95])
def test_autoregressive_decay_is_not_a_season(coefficient):
    y = np.random.default_rng(0).normal(size=120)
    for step in range(1, len(y)):
        y[step] += coefficient * y[step - 1]
    model = select_order(y, Arima(1, 0, 0, constant=True), season_length=12).best
    assert not assert_parts_add_up(model)["seasonal"].any()


def test_bounded_forecast_has_no_part_beyond_the_bound():
    y, *_ = simulate_monthly()
    result = search(y, 12, spaces="theta", bounds=(0, y.max() + 1), **OPTIONS)
    assert_parts_add_up(result)
    parts = assert_parts_add_up(result.model("Drift"), horizon=60)
    assert parts["trend"].iloc[-1] == pytest.approx(y.max() + 1)


def test_closed_holiday_cancels_the_other_parts():
    index = pd.date_range("2023-01-02", periods=307)
    closed_days = index[[20, 66, 101, 150, 193, 240, 281, 303]]
    y = 100 + WEEK[np.arange(307) % 7] + np.random.default_rng(0).normal(0, 1, 307)
    y = pd.Series(y, index).mask(index.isin(closed_days), 0)
    result = search(y[:300], 7, holidays={"Closed": closed_days}, spaces="theta", **OPTIONS)
    parts = assert_parts_add_up(result).loc[closed_days[-1]]
    np.testing.assert_allclose(parts, [100, WEEK[303 % 7], -100 - WEEK[303 % 7]], atol=2)


def test_weekly_holiday_that_hardly_moves_agrees_with_effects():
    index = pd.date_range("2016-01-09", periods=312, freq="W-SAT")
    dates = pd.to_datetime([f"{year}-11-{11 + year % 3 * 4}" for year in range(2016, 2026)])
    is_event = np.isin(np.arange(312), index.searchsorted(dates))
    y = 500 + 40 * np.sin(np.arange(312) * 2 * np.pi / 52.18) + 150 * is_event
    y = pd.Series(y + np.random.default_rng(0).normal(0, 2, 312), index)
    result = search(y[:300], 12, holidays={"Sale": dates}, spaces="theta", **OPTIONS)
    part = assert_parts_add_up(result)["Sale"]
    np.testing.assert_allclose(part, 150 * is_event[300:], atol=15)
    assert part.max() == pytest.approx(result.effects.loc["Sale", "effect"], rel=0.1)


@pytest.mark.parametrize("effect", [0, 60])
def test_monthly_holiday_has_a_part_only_if_it_has_an_effect(effect):
    y, _, season = simulate_monthly()
    months = [3, 4, 4, 3, 4, 3, 3, 4, 3, 4, 4, 3]
    dates = pd.to_datetime([f"{2015 + index}-{month}-10" for index, month in enumerate(months)])
    y += effect * y.index.to_period().isin(dates.to_period("M"))
    parts = assert_parts_add_up(search(y, 12, holidays={"Fair": dates}, spaces="ets", **OPTIONS))
    assert ("Fair" in parts) == bool(effect)
    np.testing.assert_allclose(parts.get("Fair", 0), effect * (parts.index.month == 3), atol=6)
    np.testing.assert_allclose(parts["seasonal"], season, atol=6)


def test_hourly_season_includes_the_week():
    steps = np.arange(168 * 6 + 48)
    season = 20 * np.sin(steps * 2 * np.pi / 24) + WEEK[steps // 24 % 7]
    y = pd.Series(200 + season, pd.date_range("2024-01-01", periods=len(steps), freq="h"))
    model = search(y[:-48], 48, spaces="theta", **OPTIONS).model("Weekly naive")
    np.testing.assert_allclose(model.decompose_forecast()["seasonal"], season[-48:], atol=1e-9)


def test_interaction_is_shared_equally_and_names_stay_distinct():
    def forecast_product(y, horizon, known):
        return (5 + known["trend"] * known["b"]).iloc[-horizon:]

    frame = pd.DataFrame({"trend": [0.0, 0, 1] * 10, "b": [0.0, 1, 0] * 10, "y": np.arange(30.0)})
    future = pd.DataFrame({"trend": [2.0, 2], "b": [3.0, 0]}, [30, 31])
    space = Custom(forecast_product, name="product")
    result = search(frame, 2, target="y", known=["trend", "b"], future=future, spaces=space)
    assert result.model("product").decompose_forecast().to_dict("list") == {
        "trend": [5, 5],
        "seasonal": [0, 0],
        "trend (regressor)": [3, 0],
        "b": [3, 0],
    }


def test_forecaster_with_a_fixed_horizon_is_refused():
    space = Custom(lambda y, horizon: [1.0, 2.0], name="fixed")
    with pytest.raises(InputError, match=r"beyond the horizon.*returned 2 values"):
        search(list(range(24)), 2, spaces=space).model("fixed").decompose_forecast()


@pytest.mark.slow
def test_parts_of_a_panel_member_add_up_to_its_reconciled_forecast():
    frames = [
        simulate_monthly(seed, 48)[0].rename_axis("month").reset_index().assign(r=r, s=s)
        for seed, (r, s) in enumerate(["ax", "ay", "bx", "by"])
    ]
    panel = search_many(pd.concat(frames), 12, id=["r", "s"], target="y", **OPTIONS)
    member = panel["a", "x"]
    assert any("reconciled" in note for note in member.notes)
    _, trend, season = simulate_monthly(0, 48)
    np.testing.assert_allclose(
        assert_parts_add_up(member), np.column_stack([trend, season]), atol=5
    )
    assert (member.recommended.fitted_values - member.data.y).abs().median() < 3
