"""`future=`: which of its rows are stored, and when it is refused."""

import io

import numpy as np
import pandas as pd
import pytest

from selection import InputError, load, search
from selection.data import as_panel, as_series, read_future
from selection.data.updates.updating import attach_future, attach_panel_future

MONTHS = pd.date_range("2022-01", periods=36, freq="MS", name="month")
FRAME = pd.DataFrame({"price": np.arange(36) % 5 + 1.0}, MONTHS).assign(
    units=lambda frame: 50 - 3 * frame["price"] + np.arange(36) % 2
)
# The target is observed for 24 months, and the price is known for 36.
PLANNED = FRAME.assign(units=FRAME["units"][:24])


def build_plan(start, stop, price=9.0):
    return pd.DataFrame({"price": price}, MONTHS[start:stop])


def build_panel():
    frame = pd.concat({"a": PLANNED, "b": PLANNED}, names=["shop"]).reset_index()
    return as_panel(frame, id="shop", known="price")


def test_future_overrides_the_stored_rows_after_the_horizon():
    data = attach_future(as_series(PLANNED, known="price"), build_plan(24, 30), 2)
    assert data.known["price"][24:].tolist() == [9.0] * 6 + FRAME["price"][30:].tolist()


def test_update_uses_the_rows_of_future_after_the_horizon(tmp_path):
    options = {"known": "price", "spaces": "theta", "n_jobs": 1}
    result = search(FRAME[:24], 2, future=FRAME[["price"]][24:], **options)
    updated = load(result.save(tmp_path / "run.sweepcast"), n_jobs=1).update(FRAME[24:25])
    expected = search(PLANNED, 2, **options).update(FRAME[24:25])
    pd.testing.assert_frame_equal(updated.forecast(), expected.forecast())


def test_future_is_stored_up_to_its_last_value():
    plan = build_plan(24, 30, [9, 9, 9, np.nan, np.nan, np.nan])
    data = attach_future(as_series(FRAME[:24], known="price"), plan, 2)
    assert data.known.index.equals(MONTHS[:27])


def test_naive_times_are_stored_up_to_the_end_of_daylight_saving_time():
    hours = pd.date_range("2024-10-26", periods=40, freq="h", tz="Europe/Berlin")
    frame = pd.DataFrame({"units": 1.0, "price": np.arange(40.0)}, hours)
    plan = frame[["price"]][20:].tz_localize(None)
    data = attach_future(as_series(frame[:20], known="price"), plan, 2)
    assert data.known["price"].tolist() == list(range(26))  # 02:00 occurs twice.


@pytest.mark.parametrize(
    "plan", [build_plan(12, 14), build_plan(26, 36), build_plan(24, 26, np.nan)]
)
def test_future_without_a_value_in_the_horizon_is_refused(plan):
    message = "no value from 2024-01-01 to 2024-02-01"
    data = as_series(PLANNED, known="price")
    with pytest.raises(InputError, match=message):
        read_future(plan, data, 2)
    with pytest.raises(InputError, match=message):
        attach_future(data, plan, 2)
    with pytest.raises(InputError, match=message):
        attach_panel_future(build_panel(), plan, 2)


def test_future_needs_the_id_of_some_series():
    plan = build_plan(24, 26)
    with pytest.raises(InputError, match="Its ids are 'c', and the data's are 'a', 'b'"):
        attach_panel_future(build_panel(), plan.assign(shop="c"), 2)
    panel = attach_panel_future(build_panel(), plan.assign(shop=["b", "c"]), 2)
    assert [panel.series[key].known["price"].iloc[24] for key in "ab"] == [5, 9]


@pytest.mark.parametrize("plan", [{"price": [1, 2]}, np.ones((2, 1)), FRAME["price"]])
def test_future_of_another_type_is_refused_with_a_hint(plan):
    with pytest.raises(InputError, match=rf"type {type(plan).__name__}\. Convert it"):
        read_future(plan, as_series(PLANNED, known="price"), 2)


@pytest.mark.parametrize(
    ("freq", "plan_freq"), [("W-MON", "D"), ("QS", "MS"), ("D", "h"), ("B", "h")]
)
def test_future_of_a_higher_frequency_is_refused(freq, plan_freq):
    times = pd.date_range("2024-01-01", periods=12, freq=freq)
    data = as_series(pd.DataFrame({"units": 1.0, "price": 2.0}, times[:10]), known="price")
    plan = pd.DataFrame({"price": 3.0}, pd.date_range(times[10], times[11], freq=plan_freq))
    with pytest.raises(InputError, match="between two steps"):
        read_future(plan, data, 2)


@pytest.mark.parametrize("freq", ["B", pd.offsets.CustomBusinessDay(weekmask="1111110")])
def test_future_of_business_days_may_include_weekends(freq):
    times = pd.date_range("2024-01-01", "2024-01-31", freq=freq)
    data = as_series(pd.DataFrame({"units": 1.0, "price": 2.0}, times), known="price")
    days = pd.date_range("2024-02-01", "2024-02-29")
    known = read_future(pd.DataFrame({"price": days.day}, days), data, 6)
    assert known["price"].tolist() == known.index.day.tolist()


def test_blank_rows_between_two_steps_are_ignored():
    weeks = pd.date_range("2024-01-01", periods=10, freq="W-MON", name="day")
    data = as_series(pd.DataFrame({"units": 1.0, "price": 2.0}, weeks), known="price")
    plan = io.StringIO("day,price\n2024-03-11,3\n2024-03-12,\n2024-03-18,4\n")
    assert read_future(plan, data, 2)["price"].tolist() == [3, 4]


def test_daily_rows_before_the_end_of_the_only_week_are_refused():
    weeks = pd.date_range("2024-01-07", periods=10, freq="W-SUN")
    data = as_series(pd.DataFrame({"units": 1.0, "price": 2.0}, weeks), known="price")
    plan = pd.DataFrame({"price": 3.0}, pd.date_range("2024-03-11", "2024-03-17"))
    with pytest.raises(InputError, match="a row at 2024-03-11, between two steps"):
        read_future(plan, data, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("shop,month,price\na,2024-01,1\nb,2024-01,1\nb,2024-13,1", r"future\): Row 4 of column"),
        ("shop,month,price\na,2024-01,1\na,2024-02,2\nb,2024-01,#REF!", r"future\): Row 4 of"),
        ("shop,month,price\na,2024-01,1\n,2024-02,1", "Row 3 of future.* has no id"),
        ("store,month,price\na,2024-01,1\na,2024-02,1", "Rename that column to 'shop'"),
    ],
)
def test_error_in_the_plan_of_a_panel_gives_its_location(text, message):
    with pytest.raises(InputError, match=message):
        attach_panel_future(build_panel(), io.StringIO(text), 2)


def test_shared_file_without_times_is_read_in_row_order():
    frame = pd.DataFrame({"shop": list("aaabbb"), "step": [1, 2, 3] * 2, "price": 1, "units": 2})
    panel = as_panel(frame, id="shop", known="price", time="step")
    panel = attach_panel_future(panel, io.StringIO("price\n5\n6\n7\n8\n"), 2)
    assert panel.series["b"].known["price"][3:].tolist() == [5, 6]


@pytest.mark.parametrize("name", ["Price GBP", "prices", "unit_price"])
def test_renamed_regressor_is_refused(name):
    data = as_series(PLANNED.assign(promo=0.0), known=["price", "promo"])
    plan = pd.DataFrame({"promo": 1.0, "comment": "draft"}, MONTHS[24:26])
    assert read_future(plan, data, 2).to_dict("list") == {"price": [5, 1], "promo": [1, 1]}
    with pytest.raises(InputError, match=f"no column 'price', and its column '{name}'"):
        read_future(plan.assign(**{name: 9}), data, 2)
