"""`update` and `choose` on the result of one series."""

import numpy as np
import pandas as pd
import pytest

from selection import InputError, Sarima, Theta, load, search, select_order

AIRLINE = Sarima(0, 1, 1, 0, 1, 1)
AIRLINE_NAME = "SARIMA(0,1,1)(0,1,1)[12]"


@pytest.mark.parametrize("new_slice", [slice(None), slice(72, None), slice(70, None)])
def test_update_refits_same_model_on_full_or_partial_data(monthly, new_slice):
    y = monthly()
    before = search(y[:72], 6, spaces=AIRLINE)
    after = before.update(y[new_slice])
    expected = select_order(y, AIRLINE).best.forecast(6)["forecast"]
    pd.testing.assert_series_equal(after.model(AIRLINE_NAME).forecast()["forecast"], expected)
    pd.testing.assert_frame_equal(after.leaderboard, before.leaderboard)
    assert (len(before.data.y), after.recommended.name) == (72, before.recommended.name)


def test_track_record_keeps_issued_values(monthly, tmp_path):
    y = monthly()
    first = search(y[:72], 6, spaces=Theta())
    assert first.track_record.empty
    second = load(first.save(tmp_path / "run")).update(y[72:73])
    revised = y[:76].copy()
    revised.iloc[72] += 100
    third = second.update(revised)
    track_record = third.track_record
    assert track_record["lead"].tolist() == [1, 2, 3, 4, 1, 2, 3]
    issued = pd.concat([first.forecast()[:4], second.forecast()[:3]])
    issued = issued.drop(columns="mean")
    np.testing.assert_array_equal(track_record[issued.columns], issued)
    np.testing.assert_array_equal(track_record["actual"], revised[track_record["time"]])
    assert not track_record["inside_95"][0]
    assert third.data.notes[-1] == "Updated with 3 new and 1 revised values."


def test_update_reads_regressors_and_their_future(monthly):
    frame = monthly().to_frame().assign(offer=np.resize(["no", "no", "yes", "no", "tv"], 84))
    frame.iloc[78:, 0] = np.nan
    result = search(frame[:72], 6, spaces=AIRLINE, target="sales", known="offer").update(frame[72:])
    expected_model = select_order(frame, AIRLINE, target="sales", known="offer").best
    np.testing.assert_allclose(
        result.model(AIRLINE_NAME).forecast()["forecast"], expected_model.forecast()["forecast"]
    )
    assert result.track_record.empty  # The search had no future regressors, so it issued nothing.
    with pytest.raises(InputError, match="'radio', which the data never had"):
        result.forecast(future=pd.DataFrame({"offer": ["radio"] * 6}))


def test_update_rejects_data_on_another_time_grid(monthly):
    result = search(monthly(), spaces=Theta())
    daily = pd.Series(1.0, pd.date_range("2022-01-01", periods=40))
    quarterly = pd.Series(1.0, pd.date_range("2022-01-01", periods=8, freq="QS"))
    for new_data in (daily, quarterly, pd.Series(np.ones(90))):
        with pytest.raises(InputError, match=r"time grid|more than one row|needs dates"):
            result.update(new_data)
    with pytest.raises(InputError, match="whole series"):
        search(np.arange(30.0), spaces=Theta()).update([30, 31])


@pytest.fixture
def promotion_data(monthly):
    """Monthly sales, which are 30 higher when the regressor `offer` is 1."""
    offer = (np.random.default_rng(0).random(84) < 0.3).astype(float)
    return monthly().to_frame().assign(offer=offer, sales=monthly() + 30 * offer)


def test_track_record_uses_regressors_as_issued(promotion_data):
    future = 1 - promotion_data[["offer"]][72:78]
    before = search(
        promotion_data[:72], 6, spaces=AIRLINE, target="sales", known="offer", future=future
    )
    before.forecast(future=promotion_data[["offer"]][72:78])  # a scenario, which is not issued
    track_record = before.update(promotion_data[72:78]).track_record
    np.testing.assert_array_equal(track_record["forecast"], before.forecast()["forecast"])
    assert track_record["error"].abs().min() > 15


def test_new_future_regressors_replace_issued_forecast(promotion_data):
    future = promotion_data[["offer"]][72:78]
    without_future = search(promotion_data[:72], 6, spaces=AIRLINE, target="sales", known="offer")
    assert "No forecast is issued" in without_future.notes[0]
    first = without_future.update(future=1 - future)
    second = first.update(future=future)
    pd.testing.assert_frame_equal(second.forecast(), without_future.forecast(future=future))
    later = second.update(promotion_data[72:78])
    np.testing.assert_array_equal(later.track_record["forecast"], second.forecast()["forecast"])
    assert later.issued["replaced"].tolist() == [True] * 6 + [False] * 6


def test_revision_replaces_forecast_from_same_origin(monthly, tmp_path):
    y = monthly()
    first = search(y[:72], 6, spaces=AIRLINE)
    mistyped = load(first.update(y[72:73] + 9).save(tmp_path / "run"))
    corrected = mistyped.update(y[72:73])
    later = corrected.update(y[73:75])
    pd.testing.assert_frame_equal(
        later.track_record, first.update(y[:73]).update(y[:75]).track_record
    )
    replaced = later.issued.query("replaced")
    np.testing.assert_array_equal(replaced["forecast"], mistyped.forecast()["forecast"])


def test_shorter_horizon_replaces_only_covered_steps(monthly):
    y = monthly()
    first = search(y[:72], 6, spaces=Theta())
    short = first.choose("Drift").update(horizon=2)
    assert (short.horizon, len(short.forecast())) == (2, 2)
    track_record = short.update(y[:78]).track_record.sort_values("lead")
    expected = [*short.forecast()["forecast"], *first.choose("Drift").forecast()["forecast"][2:]]
    assert track_record["forecast"].tolist() == expected


def test_isolated_zero_keeps_log_transformed_members(monthly):
    y = monthly()
    first = search(y[:72], 6)
    members = list(first.recommended.params.index)
    assert any(name.endswith("log") for name in members)
    with_one_zero = first.update(y[72:76].mask(y.index[72:76].month == 2, 0))
    assert list(with_one_zero.recommended.params.index) == members
    assert "treat the 1 value at or below zero as missing" in with_one_zero.notes[0]
    with_zero_run = first.update(0 * y[72:76])
    assert not any(name.endswith("log") for name in with_zero_run.recommended.params.index)
    assert "cannot be fitted to the updated data" in with_zero_run.notes[0]


@pytest.mark.parametrize("holdout", [None, 6])
def test_chosen_model_survives_save_and_update(monthly, tmp_path, holdout):
    y = monthly()
    result = search(y[:80], 6, spaces=["ets", "theta"], holdout=holdout)
    chosen = load(result.choose("ETS(A,N,N)").save(tmp_path / "run"))
    assert result.recommended.name == "Combination"
    assert chosen.leaderboard.query("recommended")["model"].tolist() == ["ETS(A,N,N)"]
    pd.testing.assert_frame_equal(chosen.forecast(), result.model("ETS(A,N,N)").forecast())
    updated = chosen.update(y)
    pd.testing.assert_frame_equal(
        updated.forecast(), result.update(y).model("ETS(A,N,N)").forecast()
    )
    np.testing.assert_array_equal(
        updated.track_record["forecast"], chosen.forecast()["forecast"][:4]
    )
    assert "chosen by hand" in updated.report(tmp_path / "report.md").read_text()
    if holdout:
        holdout_forecast = search(y[:74], 6, spaces=["ets", "theta"]).model("ETS(A,N,N)").forecast()
        row = chosen.holdout.query("recommended").iloc[0]
        assert row.mae == pytest.approx((holdout_forecast["forecast"] - y[74:80]).abs().mean())
    with pytest.raises(InputError, match="Did you mean 'Theta'"):
        result.choose("Thetta")
