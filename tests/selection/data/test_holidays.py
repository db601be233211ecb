"""Parsing and expansion of the `holidays` option."""

import datetime
import json

import numpy as np
import pandas as pd
import pytest
from dateutil.easter import easter

from selection import InputError
from selection.data.holidays import Holidays, parse_holidays


def format_dates(days):
    return days.astype(str).tolist()


def test_region_adds_holidays_to_its_country():
    bavaria, germany = (parse_holidays(name).get_days(2020, 2030) for name in ("de-by", "DE"))
    assert "Epiphany" in bavaria.keys() - germany.keys()
    one_day = datetime.timedelta(days=1)
    assert germany["Easter Monday"].tolist() == [
        easter(year) + one_day for year in range(2020, 2031)
    ]


def test_substitute_days_share_the_holiday_name_but_are_not_start_days():
    states = parse_holidays("US")
    assert format_dates(states.get_days(2021, 2021)["Christmas Day"]) == [
        "2021-12-24",
        "2021-12-25",
    ]
    assert format_dates(states.get_start_days(2021, 2021)["Christmas Day"]) == ["2021-12-25"]
    assert format_dates(parse_holidays("ES-MD").get_days(2022, 2022)["Christmas Day"]) == [
        "2022-12-26"
    ]
    for region in ("CN", "SA", "GB-ENG"):
        names = " ".join(parse_holidays(region).get_days(2015, 2032))
        assert not any(word in names for word in ("observed", "estimated", "substituted"))


def test_renamed_holiday_has_its_latest_name_in_all_years():
    victoria = parse_holidays("AU-VIC")
    assert len(victoria.get_days(2020, 2025)["King's Birthday"]) == 6
    assert "King's Birthday" in victoria.get_days(2015, 2016)


def test_financial_calendars_and_categories_are_accepted():
    assert format_dates(parse_holidays("nyse").get_days(2024, 2024)["Good Friday"]) == [
        "2024-03-29"
    ]
    assert "Columbus Day" in parse_holidays("US:Government").get_days(2024, 2024)
    both = parse_holidays(["DE-BY", "DE-BY:catholic"])
    assert both.get_days(2024, 2024).keys() - parse_holidays("DE-BY").get_days(2024, 2024).keys()
    assert Holidays.from_json(both.to_json()) == both


def test_user_defined_dates_accept_date_types_and_round_trip_through_json():
    days = ["2024-07-02", datetime.date(2024, 7, 1), np.datetime64("2024-07-01")]
    holidays = parse_holidays(
        [
            "DE-BY",
            {"Sale": days, "Fair": "2024-03-01"},
            {"Sale": pd.date_range("2025-07-01", periods=2)},
        ]
    )
    assert format_dates(holidays.get_days(2024, 2024)["Sale"]) == ["2024-07-01", "2024-07-02"]
    assert format_dates(holidays.get_start_days(2024, 2025)["Sale"]) == ["2024-07-01", "2025-07-01"]
    for calendar in (holidays, Holidays()):
        assert Holidays.from_json(json.loads(json.dumps(calendar.to_json()))) == calendar


@pytest.mark.parametrize(
    ("holidays", "message"),
    [
        ("Germany", "no country 'Germany'"),
        ("DE-XX", "no region 'XX' of DE.*BY"),
        ("DE:bank", "no holiday category 'bank'.*catholic"),
        (True, "holidays takes a country"),
        ([datetime.date(2024, 1, 1)], "holidays takes a country"),
        ({"Sale": []}, "has no dates"),
        ({"Sale": ["01/07/2024"]}, "needs dates such as"),
        ({"Sale": ["2024-07"]}, "needs dates such as"),
        ({"Sale": [20240701]}, "needs dates such as"),
        ({"Sale": [pd.NaT]}, "needs dates such as"),
        ({7: ["2024-07-01"]}, "name is text"),
    ],
)
def test_invalid_holidays_are_rejected(holidays, message):
    with pytest.raises(InputError, match=message):
        parse_holidays(holidays)
