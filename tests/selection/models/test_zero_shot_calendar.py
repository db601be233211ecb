"""The zero-shot network's calendar features, against known dates and direct averages."""

import numpy as np
import pytest

from selection.models.zero_shot.calendar import build_calendar_features, build_daily_features


@pytest.mark.parametrize(
    ("column", "expected_dates"),
    [
        (11, ["2024-12-24", "2024-12-31"]),
        (12, ["2024-01-01", "2024-12-25"]),
        (16, ["2024-03-29", "2024-03-31", "2024-04-01"]),
    ],
)
def test_holiday_indicators_mark_the_expected_dates(column, expected_dates):
    days = np.arange("2024", "2025", dtype="datetime64[D]")
    assert days[build_daily_features(days)[:, column] == 1].astype(str).tolist() == expected_dates


@pytest.mark.parametrize("year", [1600, 2023, 2400])
def test_a_month_has_the_mean_features_of_its_days(year):
    starts = np.arange(f"{year}-11", f"{year + 1}-05", dtype="datetime64[M]").astype("M8[D]")
    features = build_calendar_features(starts[:-1], starts[1:])
    for row, first_day, stop_day in zip(features, starts[:-1], starts[1:], strict=True):
        days = np.arange(first_day, stop_day, np.timedelta64(1, "D"))
        np.testing.assert_allclose(row, [*build_daily_features(days).mean(0), 0, 0, 1], atol=1e-6)


def test_hours_are_encoded_as_sine_and_cosine():
    days = np.array(["2024-12-31"] * 3, "datetime64[D]")
    features = build_calendar_features(days, days + np.timedelta64(1, "D"), np.array([0, 6, 12]))
    np.testing.assert_allclose(features[:, 17:19], [[0, 1], [1, 0], [0, -1]], atol=1e-6)
