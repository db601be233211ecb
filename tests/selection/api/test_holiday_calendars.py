"""Weekends, make-up workdays, regional holidays, and columns that are named like a country."""

import io

import numpy as np
import pandas as pd
import pytest
from holidays import country_holidays

from selection import InputError, search, search_many
from selection.data.holidays import parse_holidays
from selection.features.calendar import find_bridge_days, find_rest_weekdays, get_public_holidays

OPTIONS = {"spaces": "theta", "n_jobs": 1}


def build_days(*dates):
    return np.array(dates, "datetime64[D]")


@pytest.mark.parametrize(
    ("country", "expected"), [(None, [6, 6]), ("DE", [6, 6]), ("EG", [5, 5]), ("AE", [5, 6])]
)
def test_rest_day_follows_the_weekend_of_each_date(country, expected):
    days = build_days("2021-06-02", "2022-06-01")
    assert find_rest_weekdays(parse_holidays(country), days).tolist() == expected


@pytest.mark.parametrize(
    ("country", "holiday", "expected"),
    [
        ("DE", "2024-10-03", ["2024-10-04"]),  # A Thursday.
        ("DE", "2023-10-03", ["2023-10-02"]),  # A Tuesday.
        ("HK", "2024-10-03", []),  # Its Saturday is a workday.
        ("AE", "2021-06-02", ["2021-06-03"]),  # A Wednesday, before a Friday-Saturday weekend.
        ("AE", "2022-06-01", []),
    ],
)
def test_bridge_days_follow_the_weekend(country, holiday, expected):
    bridges = find_bridge_days(build_days(holiday), parse_holidays(country))
    assert bridges.astype(str).tolist() == expected


def test_bridge_days_of_a_saturday_sunday_country_are_mondays_and_fridays():
    holidays = parse_holidays("FR")
    for day in get_public_holidays(holidays, 2015, 2025):
        offsets = {1: [-1], 3: [1]}.get(day.item().weekday(), [])
        assert find_bridge_days(build_days(day), holidays).tolist() == [
            (day + np.timedelta64(offset, "D")).item() for offset in offsets
        ]


def test_make_up_workday_is_forecast_as_a_workday():
    days = pd.date_range("2022-01-01", "2024-09-15")
    calendar = country_holidays("CN", years=range(2021, 2026))
    expected = pd.Series([100.0 if calendar.is_working_day(day) else 40.0 for day in days], days)
    y = expected + np.random.default_rng(0).normal(0, 2, len(days))
    forecast = search(y[:-7], 7, holidays="CN", **OPTIONS).forecast()["forecast"]
    assert expected["2024-09-14"] == 100  # A Saturday.
    np.testing.assert_allclose(forecast, expected[-7:], atol=8)


@pytest.fixture
def frame():
    days = pd.date_range("2024-01-01", periods=40, name="day")
    sales = np.random.default_rng(0).normal(100, 2, 40)
    parts = [
        pd.DataFrame({"shop": code * 2, "geo": code, "sales": sales}, days) for code in ("FR", "GB")
    ]
    return pd.concat(parts).reset_index()


@pytest.mark.parametrize("is_file", [False, True])
def test_column_name_takes_precedence_over_a_country_code(frame, tmp_path, is_file):
    frame.to_csv(tmp_path / "shops.csv", index=False)
    source = tmp_path / "shops.csv" if is_file else frame
    panel = search_many(source, 2, id="shop", target="sales", holidays="geo", **OPTIONS)
    assert [data.holidays.regions for data in panel.data.series.values()] == [("FR",), ("GB",)]
    assert sum("Easter Monday" in note for note in panel.data.notes) == 1


def test_ambiguous_name_is_rejected_for_a_stream(frame):
    stream = io.StringIO(frame.to_csv(index=False))
    with pytest.raises(InputError, match="'geo', the name of a column"):
        search_many(stream, 2, id="shop", target="sales", holidays="geo", **OPTIONS)


@pytest.mark.parametrize(("code", "is_noted"), [("GB", True), ("GB-ENG", False), ("NYSE", False)])
def test_omitted_regional_holidays_get_a_note(frame, code, is_noted):
    result = search(frame[:40], 2, target="sales", holidays=code, **OPTIONS)
    assert result.data.holidays.regions == (code,)
    assert any("Easter Monday" in note for note in result.data.notes) == is_noted
