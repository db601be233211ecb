"""Holidays, excluded times, effects and outliers, through the public API."""

import numpy as np
import pandas as pd
import pytest
from holidays import country_holidays

from selection import InputError, load, search, search_many

OPTIONS = {"spaces": ["ets", "theta"], "n_jobs": 1}
DAYS = pd.date_range("2022-01-03", "2024-10-09", name="day")


def build_sales(country, seed=0):
    """Sales of 100 that a public holiday lowers by 40."""
    calendar = country_holidays(country, years=range(2022, 2025))
    is_holiday = np.array([day in calendar for day in DAYS])
    return pd.Series(
        100 - 40 * is_holiday + np.random.default_rng(seed).normal(0, 2, len(DAYS)), DAYS
    )


@pytest.mark.slow
def test_holidays_apply_to_forecasts_after_save_and_update(tmp_path):
    y = build_sales("DE")
    result = load(search(y[:"2024-09-20"], 14, holidays="DE", **OPTIONS).save(tmp_path / "run"))
    forecast = result.update(y["2024-09-21":"2024-09-25"]).forecast()["forecast"]
    np.testing.assert_allclose(forecast, np.where(forecast.index == "2024-10-03", 60, 100), atol=4)
    effect = result.effects.loc["German Unity Day"]
    assert effect["lower_95"] < -40 < effect["upper_95"] < -30


@pytest.mark.slow
@pytest.mark.parametrize("id", ["shop", ["shop", "country"]])
def test_holidays_column_sets_the_country_of_each_series(id):
    shops = {("Köln", "DE"): build_sales("DE"), ("Lyon", "FR"): build_sales("FR", 1)}
    frame = pd.concat(shops, names=["shop", "country"]).rename("sales").reset_index()
    frame = frame[frame["day"] <= "2024-09-30"]
    panel = search_many(frame, 7, id=id, target="sales", holidays="country", **OPTIONS)
    holiday_rows = panel.forecast().set_index("day").loc["2024-10-03"]
    np.testing.assert_allclose(holiday_rows["forecast"], [60, 100], atol=4)
    assert all(data.observed.empty for data in panel.data.series.values())


def test_holidays_require_a_date_index():
    with pytest.raises(InputError, match="needs dates"):
        search(np.arange(30.0), holidays="DE")


@pytest.mark.parametrize(
    "exclude", [[("2019-03", "2019-06")], ("2019-03-01", pd.Timestamp("2019-06-01"))]
)
def test_excluded_times_are_missing_for_models_and_kept_in_data(monthly, exclude, tmp_path):
    y = monthly()
    is_excluded = y.index.isin(y["2019-03":"2019-06"].index)
    changed = y.mask(is_excluded, y * 1.15)
    result = load(search(changed[:82], 6, exclude=exclude, **OPTIONS).save(tmp_path / "run"))
    expected = search(y.mask(is_excluded)[:82], 6, **OPTIONS)
    pd.testing.assert_frame_equal(result.leaderboard, expected.leaderboard)
    pd.testing.assert_frame_equal(*(run.update(y[82:]).forecast() for run in (result, expected)))
    pd.testing.assert_series_equal(result.data.y, changed[:82])


def test_excluding_all_times_is_rejected(monthly):
    with pytest.raises(InputError, match="needs observations in its training"):
        search(monthly(), exclude=[("2000", "2030")])


def test_outliers_are_listed_and_kept_in_data(monthly):
    y = monthly()
    with_outlier = y.mask(y.index == "2020-05-01", 10 * y)
    result = search(with_outlier, 6, **OPTIONS)
    ((time, value, expected),) = result.unusual.itertuples(index=False)
    assert (time, value) == (pd.Timestamp("2020-05-01"), with_outlier["2020-05-01"])
    assert expected == pytest.approx(y["2020-05-01"], rel=0.05)
    assert "1 unusual value" in result.notes[0]
    pd.testing.assert_series_equal(result.data.y, with_outlier)
    panel = search_many({"clean": y, "outlier": with_outlier}, 6, **OPTIONS)
    assert panel.unusual["series"].tolist() == ["outlier"]


@pytest.mark.slow
def test_effects_match_scenario_forecasts_and_intervals_cover():
    is_covered = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(
            {"price": rng.normal(5, 1, 90), "offer": ["none", *rng.choice(["none", "tv"], 89)]}
        )
        frame["y"] = 100 - 6 * frame["price"] + 30 * (frame["offer"] == "tv") + rng.normal(0, 4, 90)
        result = search(frame, 4, target="y", known=["price", "offer"], n_jobs=1)
        effects = result.effects
        is_covered += list((effects["lower_95"] < [-6, 30]) & (effects["upper_95"] > [-6, 30]))
        assert (effects["upper_95"] - effects["lower_95"] < [3, 6]).all()
    plans = [
        frame[:4].assign(price=frame["price"].median(), offer=offer) for offer in ("tv", "none")
    ]
    with_offer, without_offer = (
        result.forecast(future=plan[["price", "offer"]])["mean"] for plan in plans
    )
    assert effects["effect"]["offer=tv"] == pytest.approx(
        (with_offer - without_offer).mean(), rel=0.01
    )
    assert np.mean(is_covered) >= 0.85


@pytest.mark.slow
def test_collinear_flags_keep_separate_futures_with_holidays():
    weeks = pd.date_range("2019-01-06", periods=238, freq="W-SUN")
    frame = pd.DataFrame(
        dict.fromkeys(["advert", "display"], (np.arange(238) % 9 == 4) * 1.0), weeks
    )
    frame.iloc[230:] = 0
    frame.iloc[231, 0] = frame.iloc[235, 1] = 1
    y = 100 + 30 * frame.sum(axis=1) + np.random.default_rng(0).normal(size=238)
    options = {"target": "y", "known": list(frame), "future": frame[230:], "holidays": "US"}
    result = search(frame.assign(y=y)[:230], 8, spaces="boosting", **options)
    forecast = result.model("Boosting").forecast()["forecast"]
    assert forecast.iloc[[1, 5]].to_numpy() == pytest.approx(130, abs=10)
