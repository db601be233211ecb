"""The analogue family, which forecasts whole cycles by kernel ridge regression."""

import numpy as np
import pandas as pd
import pytest
from sklearn.kernel_ridge import KernelRidge as Reference
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel

from selection import Analogues, InputError, RollingOrigin, load, search
from selection.models.analogues.kernel_ridge import (
    LOCAL_TIMESCALE,
    RBF_GAMMA,
    RBF_WEIGHT,
    KernelRidge,
)

DAY = pd.Timedelta(days=1)


def compute_reference_kernel(inputs, local_weight):
    """Return the kernel matrix of consecutive examples, computed with scikit-learn."""
    lags = np.abs(np.subtract.outer(*[np.arange(len(inputs))] * 2))
    rbf_weights = RBF_WEIGHT + local_weight * np.exp(-lags / LOCAL_TIMESCALE)
    return linear_kernel(inputs) + rbf_weights * rbf_kernel(inputs, gamma=RBF_GAMMA)


@pytest.fixture(scope="module")
def examples():
    rng = np.random.default_rng(0)
    inputs = 5 + 3 * rng.normal(size=(41, 6))
    return inputs, np.sin(inputs[:, :2]) + rng.normal(size=(41, 2))


@pytest.mark.parametrize("local_weight", [0.0, 0.5])
def test_kernel_ridge_matches_scikit_learn(examples, local_weight):
    inputs, outputs = examples
    centered = inputs - inputs[1:].mean(axis=0)
    kernel = compute_reference_kernel(
        centered / np.sqrt((centered[1:] ** 2).sum(axis=1).mean()), local_weight
    )
    reference = Reference(0.25, kernel="precomputed").fit(kernel[1:, 1:], outputs[1:])
    np.testing.assert_allclose(
        KernelRidge.from_examples(inputs[1:], outputs[1:], 0.25, local_weight).predict(inputs[:1]),
        reference.predict(kernel[:1, 1:]),
    )


def test_leave_one_out_errors_match_refits(examples):
    inputs, outputs = examples
    ridge = KernelRidge.from_examples(inputs, outputs, 0.25, local_weight=0.5)
    kernel = compute_reference_kernel(ridge.kernel.inputs, 0.5)
    errors = ridge.compute_leave_one_out_errors()
    for row in (0, 17, 40):
        rest = np.arange(41) != row
        fit = Reference(0.25, kernel="precomputed").fit(kernel[rest][:, rest], outputs[rest])
        np.testing.assert_allclose(
            errors[row], outputs[row] - fit.predict(kernel[[row]][:, rest])[0]
        )


def test_extreme_input_gets_wider_interval(examples):
    ridge = KernelRidge.from_examples(*examples, 0.25)
    typical, extreme = (
        ridge.predict_absolute_errors(np.full((1, 6), value)) for value in (5.0, 25.0)
    )
    assert (extreme > 2 * typical).all()


def simulate_demand(days, freq="h", seed=0):
    """Return a frame and the noiseless load. Midday heat raises that evening's load."""
    rng = np.random.default_rng(seed)
    times = pd.date_range("2024-01-01", pd.Timestamp("2024-01-01") + days * DAY, freq=freq)[:-1]
    hour, heat = times.hour.to_numpy(), rng.normal(size=days).repeat(len(times) // days)
    temperature = 20 + 6 * heat * ((hour >= 10) & (hour < 15))
    truth = 100 + 20 * np.sin(hour * np.pi / 12) + 15 * heat.clip(0) * (hour >= 18)
    truth -= 10 * (times.day_of_week > 4)
    noisy = truth + rng.normal(size=len(times))
    return pd.DataFrame({"load": noisy, "temperature": temperature}, times), truth


def search_demand(frame, steps, horizon=24, **settings):
    frame = frame.assign(load=frame["load"].mask(np.arange(len(frame)) >= len(frame) - steps))
    return search(frame, horizon, target="load", known="temperature", n_jobs=1, **settings)


@pytest.fixture(scope="module")
def hourly():
    frame, truth = simulate_demand(140)
    return search_demand(frame, 24 * 10), truth[-24 * 10 :]


@pytest.mark.slow
def test_default_hourly_search_learns_daily_weather_effect(hourly):
    result, truth = hourly
    errors = result.leaderboard.set_index("model")["mae"]
    assert errors["Analogues"] < 0.8 * errors.filter(like="ARIMA").min()
    assert np.abs(result.forecast()["forecast"] - truth[:24]).mean() < 1.2


@pytest.mark.slow
def test_intervals_have_nominal_coverage():
    is_covered = []
    for seed in range(8):
        frame, _ = simulate_demand(120, seed=seed)
        result = search_demand(frame, 72, 72, spaces=Analogues(), cv=RollingOrigin(folds=2))
        table = result.model("Analogues").forecast()
        is_covered.append(frame["load"][-72:].between(table["lower_80"], table["upper_80"]))
    assert 0.74 < np.mean(is_covered) < 0.88


@pytest.mark.slow
def test_extreme_regressor_widens_recommended_interval(hourly):
    result, _ = hourly
    times, widths = result.forecast().index, []
    for noon in (20, 80):
        heat = np.where((times.hour >= 10) & (times.hour < 15), noon, 20)
        table = result.forecast(future=pd.DataFrame({"temperature": heat}, times))
        widths.append((table["upper_80"] - table["lower_80"]).mean())
        np.testing.assert_allclose(table["mean"], table["forecast"], rtol=0.05)
    assert widths[1] > 2 * widths[0]


@pytest.mark.slow
def test_combination_led_by_analogues_has_no_residuals():
    combination = search_demand(simulate_demand(140)[0], 24, spaces=["analogues", "theta"]).model(
        "Combination"
    )
    assert combination.params["Analogues"] > 0.5
    assert combination.residuals.empty


@pytest.mark.slow
def test_forecast_extends_beyond_a_week_and_ends_mid_cycle(hourly):
    result, truth = hourly
    table = result.model("Analogues").forecast(24 * 10 - 5)
    errors = np.abs(table["forecast"] - truth[:-5])
    assert errors[24 * 7 :].mean() < 1.5
    assert (errors < table["upper_95"] - table["forecast"]).mean() > 0.9


@pytest.mark.slow
def test_loaded_run_updates_at_any_hour(hourly, tmp_path):
    result, truth = hourly
    newer = simulate_demand(140)[0][-24 * 10 :][:7]
    updated = load(result.save(tmp_path / "run")).update(newer)
    forecast = updated.model("Analogues").forecast()["forecast"]
    assert forecast.index[0] == newer.index[-1] + pd.Timedelta(hours=1)
    assert np.abs(forecast - truth[7:31]).mean() < 1.5


@pytest.mark.slow
def test_quarter_hourly_series_with_gaps_is_forecast():
    frame, truth = simulate_demand(100, "15min")
    frame.loc["2024-02-03":"2024-02-05", "load"] = np.nan
    result = search_demand(frame, 96, 96, spaces=Analogues(), cv=RollingOrigin(folds=2))
    assert np.abs(result.model("Analogues").forecast()["forecast"] - truth[-96:]).mean() < 1.2


@pytest.mark.slow
def test_noise_gets_larger_penalty_than_pattern(hourly):
    noise = np.random.default_rng(0).normal(100, size=24 * 100)
    result = search(noise, 24, season_length=24, spaces="analogues", cv=RollingOrigin(folds=2))
    penalties = [
        search_result.model("Analogues").params["penalty"] for search_result in (hourly[0], result)
    ]
    assert penalties[0] < penalties[1]


@pytest.mark.slow
@pytest.mark.parametrize(("freq", "steps"), [("h", 24 * 60), ("D", 400)])
def test_default_search_skips_short_hourly_and_daily_series(freq, steps):
    values = np.random.default_rng(0).normal(100, size=steps)
    result = search(pd.Series(values, pd.date_range("2024", periods=steps, freq=freq)), 7)
    assert "analogues" not in set(result.leaderboard["family"])


def test_unsupported_input_is_rejected_with_reason():
    values = np.random.default_rng(0).normal(100, size=24 * 8)
    with pytest.raises(InputError, match="needs a season"):
        search(values, 3, spaces="analogues")
    with pytest.raises(InputError, match="has no setting k"):
        Analogues(k=3)
    leaderboard = search(values, 24, season_length=24, spaces="analogues").leaderboard
    assert "too few cycles" in leaderboard.set_index("model").loc["Analogues", "reason"]
