"""The quantiles, means and bounds of forecast distributions."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from selection import Arima, InputError, Theta, search, search_many, select_order
from selection.calibration.distribution import QUANTILE_GRID, Distribution
from selection.calibration.quantile_functions import (
    compute_count_quantiles,
    compute_gamma_quantiles,
)

QUANTILES = [0.01, 0.1, 0.33, 0.5, 0.8, 0.975]
GENERATORS = {
    "decays": lambda rng, t: (1000 * rng.uniform(0.7, 0.9) ** t).round(),
    "falling": lambda rng, t: (t[::-1] * 10 + rng.normal(0, 5, len(t))).clip(0),
    "lognormal": lambda rng, t: rng.lognormal(3, rng.uniform(0.3, 1.2), len(t)),
    "small counts": lambda rng, t: rng.poisson(rng.uniform(0.1, 4), len(t)),
    "lumpy": lambda rng, t: rng.gamma(1, 200, len(t)) * (rng.random(len(t)) < 0.2),
    "seasonal zeros": lambda rng, t: rng.normal(50 * np.sin(t * np.pi / 6), 9).clip(0),
    "geometric": lambda rng, t: 50 * np.exp(rng.normal(0, 0.15, len(t)).cumsum()),
    "near zero once": lambda rng, t: np.where(t == 2, 1e-3, rng.uniform(50, 150, len(t))),
    "steady": lambda rng, t: 1000 + rng.normal(size=len(t)),
}


@pytest.mark.parametrize("n", [5, 12, 30, 70])
@pytest.mark.parametrize("kind", GENERATORS)
def test_quantiles_are_nonnegative_ordered_and_bounded(kind, n):
    rng = np.random.default_rng([n, len(kind)])
    y = GENERATORS[kind](rng, np.arange(n)).astype(float)
    result = search(y, 12, season_length=12, n_jobs=1)
    forecast = result.forecast(quantiles=QUANTILES)
    total = result.total(quantiles=QUANTILES)
    for table in (forecast, total.to_frame().T):
        assert (table >= 0).all(axis=None)
        assert (np.diff(table.filter(like="q"), axis=1) >= 0).all()
        assert (np.diff(table[["lower_95", "lower_80", "upper_80", "upper_95"]], axis=1) >= 0).all()
    assert forecast["upper_95"].max() <= y.max() + 25 * np.ptp(y) + 1
    assert total["forecast"] == total["mean"] == pytest.approx(forecast["mean"].sum())


@pytest.mark.parametrize(
    "y",
    [
        [107, 93.5, 0.001, 113],
        [118, 103, 0.001, 142, 79, 142, 77, 144],
        [5, 6, 1, 3],
        [0] * 12 + [2] + [0] * 12 + [1, 1],
    ],
    ids=["near zero late", "near zero early", "four counts", "three nonzero values"],
)
def test_log_scale_outliers_do_not_inflate_the_forecast(y):
    result = search(pd.Series(y, pd.date_range("2018", periods=len(y), freq="MS"), float), 12)
    forecast = result.forecast()
    assert forecast["mean"].max() < 2 * max(y)
    assert forecast["upper_95"].max() < 15 * max(y)


def test_log_model_mean_is_bounded_after_values_near_zero():
    y = np.where(np.arange(40) % 9 == 2, 1e-3, np.random.default_rng(0).uniform(80, 120, 40))
    result = search(y, 12, spaces=Arima(0, 1, 0, transform="log"))
    forecast = result.model("ARIMA(0,1,0), log").forecast()
    assert (forecast["mean"] < 3.1 * forecast["forecast"]).all()


def test_short_low_variance_series_gets_a_narrow_interval():
    forecast = search([1000, 1001, 999, 1000, 1002], 3).forecast()
    assert forecast["lower_95"].between(980, 999).all()
    assert forecast["upper_95"].between(1002, 1022).all()


@pytest.mark.slow
def test_totals_of_skewed_series_are_near_the_true_mean():
    values = np.random.default_rng(0).lognormal(3, 0.7, (36, 96))
    panel = search_many(dict(enumerate(values)), 12, n_jobs=1)
    expected_total = 12 * np.exp(3 + 0.7**2 / 2)
    assert panel.total()["forecast"].mean() == pytest.approx(expected_total, rel=0.05)
    forecast = panel.forecast().mean(numeric_only=True)
    assert forecast["forecast"] < 0.95 * forecast["mean"]
    upper_offset, lower_offset = forecast[["upper_95", "lower_95"]] - forecast["forecast"]
    assert upper_offset > -1.5 * lower_offset


def test_log_model_mean_matches_the_lognormal_formula(monthly):
    forecast = select_order(monthly(), Arima(0, 1, 0, transform="log")).best.forecast(
        24, quantiles=[stats.norm.cdf(1)]
    )
    deviation = np.log(forecast.iloc[:, -2] / forecast["forecast"])
    np.testing.assert_allclose(forecast["mean"], forecast["forecast"] * np.exp(deviation**2 / 2))


def test_point_is_the_median_for_mae_and_the_mean_for_rmse():
    y = np.random.default_rng(0).lognormal(3, 0.8, 80)
    for metric, column in (("mae", "q50"), ("rmse", "mean")):
        result = search(y, 3, spaces=Theta(transform="log"), metric=metric)
        forecast = result.model("Theta, log").forecast(quantiles=0.5)
        np.testing.assert_allclose(forecast["forecast"], forecast[column])
        assert (forecast["mean"] > 1.2 * forecast["q50"]).all()


def test_quantiles_are_named_and_agree_with_the_bounds(monthly):
    result = search(monthly(), 3, spaces=Theta())
    forecast = result.forecast(level=95, quantiles=[0.975, 0.5])
    assert list(forecast) == ["forecast", "lower_95", "upper_95", "q50", "q97.5", "mean"]
    np.testing.assert_array_equal(forecast["q97.5"], forecast["upper_95"])
    with pytest.raises(InputError, match=r"such as 0\.95; got 95"):
        result.forecast(quantiles=[95])


@pytest.mark.parametrize("probability", [0.0003, 0.01, 0.075, 0.15, 0.45, 0.93, 0.99])
def test_interpolated_quantiles_match_student_t(probability):
    distribution = Distribution(
        np.zeros(1), np.zeros(1), QUANTILE_GRID, stats.t.ppf(QUANTILE_GRID, 7)[:, None]
    )
    assert distribution.get_quantile(probability) == pytest.approx(
        stats.t.ppf(probability, 7), rel=0.03
    )


def test_count_and_gamma_quantiles_have_the_requested_moments():
    mean, deviation = np.array([0.4, 3.0, 50.0]), np.array([0.9, 4.0, 9.0])
    probabilities = (np.arange(20_000) + 0.5) / 20_000
    for values in (
        compute_count_quantiles(mean, deviation, probabilities),
        compute_gamma_quantiles(mean, deviation, stats.norm.ppf(probabilities)),
    ):
        np.testing.assert_allclose(values.mean(axis=0), mean, rtol=0.005)
        np.testing.assert_allclose(values.std(axis=0), deviation, rtol=0.01)


def test_single_outlier_does_not_widen_the_intervals():
    y = 100 + np.random.default_rng(0).normal(size=120)
    y_with_outlier = np.where(np.arange(120) == 100, 900, y)
    widths = [
        search(values, 6, spaces=["ets", "theta"]).forecast().eval("upper_80 - lower_80").mean()
        for values in (y, y_with_outlier)
    ]
    assert widths[1] < 1.5 * widths[0]


def test_total_of_a_decaying_series_is_nonnegative():
    result = search((1000 * 0.8 ** np.arange(12)).round(), 12)
    assert 0 <= result.total()["lower_95"] <= result.total()["forecast"] < 12 * 86
    assert result.backtests["forecast"].min() >= 0


def test_bounds_clip_all_forecasts_and_override_the_zero_floor():
    rising = 60 + np.arange(40.0) + np.random.default_rng(0).normal(size=40) / 2
    result = search(rising, 10, bounds=(None, 100))
    assert result.forecast(quantiles=0.999).max(axis=None) == 100
    assert result.total()["upper_95"] <= 1000
    assert result.update(np.append(rising, 99.5)).model("Drift").forecast().max(axis=None) == 100
    falling = search(100 - rising, 10, bounds=(-np.inf, None)).forecast()["forecast"]
    assert falling.iloc[-1] == pytest.approx(-9, abs=2)


def test_cumulative_series_is_not_forecast_to_decrease():
    y = np.random.default_rng(0).exponential(1, 150).cumsum()
    assert search(y, 5, spaces=["ets", "theta"]).forecast().min(axis=None) >= y[-1]


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_trading_hours_that_were_never_observed_are_forecast_as_zero(zone):
    times = pd.date_range("2024-03-04", "2024-03-29 17:00", freq="h", tz=zone)
    y = pd.Series(np.random.default_rng(0).normal(100 + 150 * (times.hour == 12), 5), times)
    y = y.where(times.hour.isin(range(9, 18)) & (times.day_of_week < 6))
    forecast = search(y, 96, spaces=["ets", "theta"]).forecast()
    is_open = forecast.index.hour.isin(range(9, 18)) & (forecast.index.day_of_week < 6)
    assert (forecast[~is_open] == 0).all(axis=None)
    expected = 100 + 150 * (forecast.index.hour == 12)
    np.testing.assert_allclose(forecast["forecast"][is_open], expected[is_open], atol=10)
