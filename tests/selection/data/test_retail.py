"""The lengths of retail periods, against calendars that are built from their year-end rule."""

import numpy as np
import pandas as pd
import pytest

from selection.data import as_series
from selection.data.retail import infer_period_lengths
from selection.data.updates.updating import update_series


def build_week_counts(first_year, stop_year, pattern=(4, 5, 4), month=1, is_nearest=True):
    """Return the weeks of each period by its first day.

    A year ends on the Saturday nearest to the end of `month`, or else on that month's last one.
    """
    month_ends = pd.date_range(
        f"{first_year}-{month}", periods=stop_year - first_year + 1, freq="12ME"
    )
    latest = month_ends + pd.Timedelta(days=3 * is_nearest)
    year_ends = latest - pd.to_timedelta((latest.day_of_week - 5) % 7, "D")
    counts = np.tile(pattern, (len(year_ends) - 1, 4))
    counts[:, -1] += (year_ends[1:] - year_ends[:-1]).days // 7 - 52
    days = 1 + 7 * np.cumulative_sum(counts.ravel(), include_initial=True)[:-1]
    return pd.Series(counts.ravel(), year_ends[0] + pd.to_timedelta(days, "D"))


def count_weeks(data, future_count):
    lengths = infer_period_lengths(data.reading["retail_calendar"])
    times = data.y.index.append(data.build_future_index(future_count))
    return lengths.count_weeks(times)[1].tolist()


@pytest.mark.parametrize("is_start", [True, False])
@pytest.mark.parametrize(
    ("pattern", "month", "is_nearest"),
    [((4, 5, 4), 1, True), ((4, 4, 5), 12, True), ((5, 4, 4), 9, False), ((4, 4, 5), 6, False)],
)
def test_lengths_follow_the_year_end_rule(pattern, month, is_nearest, is_start):
    counts = build_week_counts(2004, 2036, pattern, month, is_nearest)
    if not is_start:
        counts.index += pd.to_timedelta(7 * counts.to_numpy() - 1, "D")
    data = as_series(counts[:150], week_label="start" if is_start else "end")
    assert count_weeks(data, len(counts) - 150) == counts.tolist()


def test_nrf_calendar_needs_no_past_53rd_week():
    counts = build_week_counts(2019, 2030)
    data = as_series(counts[:36])
    assert count_weeks(data, len(counts) - 36) == counts.tolist()
    assert any(
        "NRF 4-5-4 calendar, forecasts assume one in '2024-01'" in note for note in data.notes
    )


def test_other_calendar_assumes_no_53rd_week_until_its_dates_show_one():
    counts = build_week_counts(2018, 2030, (4, 4, 5), 9, False)  # 2023-09 has six weeks.
    data = as_series(counts[:48])
    assert count_weeks(data, 24) == [4, 4, 5] * 24
    assert any("forecasts assume none" in note for note in data.notes)
    with_blank_rows = as_series(counts[:61].where(np.arange(61) < 48))
    assert count_weeks(with_blank_rows, 96) == counts.tolist()
    for new_rows in (counts[48:61], as_series(counts[48:61])):
        assert count_weeks(update_series(data, new_rows, {}), 83) == counts.tolist()


def test_update_by_month_adds_no_period_dates():
    data = as_series(build_week_counts(2019, 2023))
    # The months include Sunday, October 1.
    months = pd.Series(4.0, pd.date_range("2023-02", periods=12, freq="MS"))
    assert update_series(data, months, {}).reading == data.reading
