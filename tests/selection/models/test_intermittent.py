"""The intermittent-demand methods, against direct formulas and simulations."""

import numpy as np
import pandas as pd
import pytest

from selection import Intermittent, search, search_many
from selection.features.window import Window
from selection.models.intermittent.kernel import ALPHAS, compute_smoothed_levels
from selection.models.intermittent.pooled import fit_global_demand
from selection.preprocessing.sparsity import get_values_since_launch, is_sparse


def compute_reference_level(values):
    """Return the final level, averaged over ALPHAS by the likelihood of the one-step errors."""
    levels, likelihoods = [], []
    for rate in ALPHAS:
        level, squared_error = values[0], 0.0
        for count, value in enumerate(values, 1):
            squared_error += (value - level) ** 2
            level += max(rate, 1 / count) * (value - level)
        levels.append(level)
        likelihoods.append(squared_error ** (-len(values) / 2))
    return np.average(levels, weights=likelihoods)


@pytest.fixture(params=range(3))
def demand(request):
    rng = np.random.default_rng(request.param)
    return np.append(3, rng.poisson(2, 59) * (rng.random(59) < 0.35)).astype(float)


def test_smoothing_matches_the_formula(demand):
    assert compute_smoothed_levels(demand)[-1] == pytest.approx(compute_reference_level(demand))


def test_each_method_matches_its_formula(demand):
    result = search(demand, 2, spaces=Intermittent(), n_jobs=1)
    steps = np.flatnonzero(demand)
    intervals = np.append(len(demand) - steps[-1], np.diff(steps))
    periods = [demand[len(demand) % k :].reshape(-1, k).mean(axis=1) for k in range(1, 13)]
    expected = {
        "Croston-SBA": 0.95
        * compute_reference_level(demand[steps])
        / compute_reference_level(intervals),
        "TSB": compute_reference_level(demand[steps]) * compute_reference_level((demand > 0) * 1.0),
        "Temporal aggregation": np.mean(
            list(map(compute_reference_level, periods[: round(intervals.mean())]))
        ),
    }
    for name, mean in expected.items():
        np.testing.assert_allclose(result.model(name).forecast()["mean"], mean)


@pytest.mark.slow
def test_sparse_demand_uses_squared_error_and_mean_forecasts():
    rng, means = np.random.default_rng(0), []
    for _ in range(12):
        result = search(rng.poisson(0.3, 60), 6, season_length=12, n_jobs=1)
        forecast = result.forecast(quantiles=[0.5, 0.95])
        assert result.metric in ("rmsse", "rmse")
        assert "intermittent" in set(result.leaderboard["family"])
        assert "Naive is clearly" not in result.recommended.reason
        assert forecast["forecast"].equals(forecast["mean"])
        quantiles = forecast.drop(columns=["forecast", "mean"])
        assert quantiles.equals(quantiles.round())
        means.append(forecast["mean"].mean())
    assert np.mean(means) == pytest.approx(0.3, abs=0.08)
    assert min(means) > 0.05


def test_only_long_runs_of_leading_zeros_are_dropped(demand):
    short, long = (get_values_since_launch(np.append(np.zeros(n), demand)) for n in (5, 500))
    assert len(short) == len(demand) + 5
    assert len(long) < 2 * len(demand)


def test_dense_series_skips_the_intermittent_family(monthly):
    assert "intermittent" not in set(search(monthly(40), 3).leaderboard["family"])


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        ([5, 0, 0, 4, 0, 7, 0, 0], True),
        ([500, 1e-3, 1e-3, 400, 1e-3, 700], True),
        ([0] * 20 + [9], True),
        ([0] * 20 + [9, 8, 9, 7, 9], False),  # a launch
        ([5, 6, 5, 7, 6, 0, 0] * 4, False),  # closed at weekends
        ([5, 0, 0, -4, 0, 7, 0, 0], False),
    ],
)
def test_is_sparse_classification(y, expected):
    assert is_sparse(np.array(y, float)) == expected


def test_seasonal_zeros_get_a_seasonal_forecast():
    rate = np.where(np.arange(48) % 12 >= 8, 40, 0)
    y = np.random.default_rng(0).poisson(rate[:36])
    forecast = search(y, 12, season_length=12).forecast()["forecast"]
    assert np.abs(forecast - rate[36:]).mean() < 2


def test_all_zero_test_periods_do_not_select_a_zero_forecast():
    y = np.zeros(39)
    y[[1, 4, 9, 13]] = 2
    result = search(y, 12, season_length=12)
    assert result.recommended.name == "Combination"
    assert result.total()["mean"] > 0.2


def test_promotion_effect_on_sparse_demand_is_multiplicative():
    rng, lifts = np.random.default_rng(0), []
    frame = pd.DataFrame(index=pd.date_range("2022-01-03", periods=714))
    frame["promo"] = (np.arange(714) // 7 % 6 == 5) * 1.0
    for _ in range(5):
        past = frame.assign(y=rng.poisson(0.3 * (1 + 2 * frame["promo"])))[:700]
        options = {"target": "y", "known": "promo", "future": frame[700:]}
        result = search(past, 14, spaces="intermittent", n_jobs=1, **options)
        mean = result.model("TSB").forecast()["mean"].to_numpy()
        assert mean[:7] == pytest.approx(0.3, abs=0.12)
        lifts.append(mean[7:].mean() / mean[:7].mean())
    assert np.mean(lifts) == pytest.approx(3, rel=0.2)


def fit_global_means(demands):
    """Return each item's mean forecast from `demands` (items, steps), without a search."""
    no_regressors = np.empty((demands.shape[1], 0))
    windows = [
        Window(y, no_regressors, no_regressors, (), (), (12,), 0) for y in demands.astype(float)
    ]
    model = fit_global_demand(6, windows)
    return np.array([model.fit(window).params["mean"] for window in windows])


def forecast_global_means(demands):
    """Return each item's mean forecast from a search of monthly `demands` (items, steps)."""
    frame = pd.DataFrame(demands.T, pd.date_range("2020", periods=demands.shape[1], freq="MS"))
    panel = search_many(frame.rename(columns=str), 6, spaces=Intermittent("pooled"), n_jobs=1)
    table = panel.choose("Pooled demand").forecast()
    return table.groupby(table.columns[0], sort=False)["mean"].mean().to_numpy()


def test_global_model_estimates_rates_better_than_item_means():
    rng = np.random.default_rng(0)
    rates = rng.uniform(0.2, 0.5, 150)
    demands = rng.poisson(rates[:, None], (150, 24))
    means = fit_global_means(demands)
    assert means.mean() == pytest.approx(rates.mean(), rel=0.1)
    assert np.mean((means - rates) ** 2) < 0.7 * np.mean((demands.mean(axis=1) - rates) ** 2)


def test_global_model_learns_demand_decay_with_item_age():
    rng = np.random.default_rng(0)
    ages = np.arange(46) - rng.integers(0, 30, 200)[:, None]
    rates = (ages >= 0) * 8 / (8 + ages.clip(0))
    means = fit_global_means(rng.poisson(rates[:, :40]))
    truth = rates[:, 40:].mean(axis=1)
    is_old = ages[:, 39] > 25
    assert means[is_old].mean() == pytest.approx(truth[is_old].mean(), rel=0.2)


@pytest.mark.slow
def test_global_model_is_scale_equivariant_for_each_item():
    rng = np.random.default_rng(0)
    demands, units = rng.poisson(0.4, (30, 36)), rng.uniform(1, 100, 30)
    np.testing.assert_allclose(
        forecast_global_means(demands * units[:, None]),
        forecast_global_means(demands) * units,
        rtol=1e-6,
    )
