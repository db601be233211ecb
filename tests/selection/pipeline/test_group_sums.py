"""Forecasts of sums of a panel's series."""

import numpy as np
import pandas as pd
import pytest

from selection import InputError, Theta, load, search, search_many

MONTHS = pd.date_range("2018-01-01", periods=66, freq="MS", name="month")
READ_OPTIONS = {"id": ["segment", "region"], "time": "month", "target": "sales"}


def simulate_company(seed, shared_variance):
    """Return six series in long form, with the pairwise noise correlation `shared_variance`."""
    rng = np.random.default_rng(seed)
    noise = shared_variance**0.5 * rng.normal(size=66) + (1 - shared_variance) ** 0.5 * rng.normal(
        size=(6, 66)
    )
    keys = [(segment, region) for segment in "abc" for region in (1, 2)]
    series = {
        key: pd.Series(100 + 8 * series_noise, MONTHS)
        for key, series_noise in zip(keys, noise, strict=True)
    }
    return pd.concat(series, names=READ_OPTIONS["id"]).rename("sales").reset_index()


@pytest.fixture(scope="module")
def panel():
    return search_many(simulate_company(0, 0.3), 6, spaces=Theta(), **READ_OPTIONS)


def test_sums_add_up_exactly_at_every_level(panel, tmp_path):
    panel = load(panel.save(tmp_path / "run"))
    forecast = panel.forecast()
    assert list(forecast)[:4] == ["segment", "region", "month", "forecast"]
    for by in (["segment"], ["region"], ["region", "segment"], []):
        sums = panel.forecast(by=by, quantiles=0.9).set_index([*by, "month"]).sort_index()
        np.testing.assert_allclose(sums["forecast"], forecast.groupby([*by, "month"])["mean"].sum())
        assert (sums["upper_80"] == sums["q90"]).all()
        assert panel.total(by=by)["forecast"].sum() == pytest.approx(forecast["mean"].sum())
    totals = panel.total().set_index(READ_OPTIONS["id"])["mean"]
    np.testing.assert_allclose(totals, forecast.groupby(READ_OPTIONS["id"])["mean"].sum())


@pytest.mark.slow
@pytest.mark.parametrize("shared_variance", [0, 0.8])
def test_sum_interval_width_follows_error_correlation(shared_variance):
    widths = []
    for seed in range(4):
        sums = search_many(
            simulate_company(seed, shared_variance), 6, spaces="ets", **READ_OPTIONS
        ).forecast(by=[])
        widths.append((sums["upper_80"] - sums["lower_80"]).mean())
    true_width = 2 * 1.2816 * 8 * np.sqrt(36 * shared_variance + 6 * (1 - shared_variance))
    assert np.mean(widths) == pytest.approx(true_width, rel=0.25)


def test_unknown_column_and_discontinued_series_are_rejected(panel):
    with pytest.raises(InputError, match="'segment', 'region'; got 'store'"):
        panel.forecast(by=["store"])
    truncated = search_many(simulate_company(0, 0)[:-13], 6, spaces=Theta(), **READ_OPTIONS)
    with pytest.raises(InputError, match="may be discontinued"):
        truncated.forecast(by=[])


def test_unsearched_series_is_summed_at_its_mean():
    new_rows = pd.DataFrame({"segment": "d", "region": 1, "month": MONTHS[-1:], "sales": 500.0})
    panel = search_many(
        pd.concat([simulate_company(0, 0), new_rows]), 6, spaces=Theta(), **READ_OPTIONS
    )
    sums = panel.forecast(by="segment")
    assert sums.query("segment == 'd'")["forecast"].tolist() == [500] * 6
    assert panel.total(by=[])["forecast"].item() == pytest.approx(
        panel.total()["mean"].sum() + 3000
    )


def test_series_with_same_end_share_origins(monthly):
    series_by_length = {length: monthly(130)[-length:] for length in (130, 126, 123, 119, 20)}
    run = search_many(series_by_length, 6, spaces=Theta()).run
    origins = {
        length: [series_run.ranking.times[fold.origin - 1] for fold in series_run.ranking.folds]
        for length, series_run in run.series.items()
    }
    assert origins[130] == origins[126] == origins[123]
    assert set(origins[119]) <= set(origins[123])
    assert origins[20] == list(
        search(series_by_length[20], 6, spaces=Theta()).backtests["origin"].unique()
    )
