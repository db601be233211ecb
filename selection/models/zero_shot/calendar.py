"""The calendar features of a step, shared by pretraining and forecasting.

Columns 0 to 16 are daily features averaged over the step's days, columns 17 and 18 encode the
hour, and column 19 is 1. A calendar of zeros therefore means that the dates are unknown.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from selection.base.arrays import get_month_ends, get_weekday
from selection.features.calendar import (
    DateArray,
    count_days_from_easter,
    count_days_from_period_start,
)

type Column = NDArray[np.float64 | np.bool_]

DAILY_FEATURE_COUNT = 17
HOUR_SINE_COLUMN, HOUR_COSINE_COLUMN, IS_KNOWN_COLUMN = 17, 18, 19
FEATURE_COUNT = 20
DECADE = "datetime64[10Y]"  # Tables cover whole decades, so that the folds of a series share them.


def build_calendar_features(
    first_days: DateArray,
    stop_days: DateArray,
    hours: NDArray[np.integer | np.floating] | None = None,
) -> NDArray[np.float32]:
    """Return the features (steps, FEATURE_COUNT) of one or more steps.

    Step i covers the days from `first_days[i]` up to, but excluding, `stop_days[i]`; both are
    datetime64[D]. `hours` is the hour of the day of each step, for hourly series only.
    """
    table_start = first_days.min().astype(DECADE)
    sums = _accumulate_daily_features(table_start, stop_days.max().astype(DECADE))
    first, stop = ((days - table_start).astype(np.int64) for days in (first_days, stop_days))
    features = np.zeros((len(first), FEATURE_COUNT), np.float32)
    features[:, :DAILY_FEATURE_COUNT] = (sums[stop] - sums[first]) / (stop - first)[:, None]
    if hours is not None:
        angle = 2 * np.pi * hours / 24
        features[:, HOUR_SINE_COLUMN] = np.sin(angle)
        features[:, HOUR_COSINE_COLUMN] = np.cos(angle)
    features[:, IS_KNOWN_COLUMN] = 1
    return features


def build_daily_features(days: DateArray) -> NDArray[np.float32]:
    """Return the features (len(days), DAILY_FEATURE_COUNT) of datetime64[D] `days`."""
    columns = [
        *_encode_weekday(days),
        *_encode_day_of_month(days),
        *_encode_day_of_year(days),
        *_encode_year_end(days),
        *_encode_easter(days),
    ]
    return np.column_stack(columns).astype(np.float32)


@lru_cache(maxsize=16)
def _accumulate_daily_features(
    first_decade: np.datetime64, last_decade: np.datetime64
) -> NDArray[np.float64]:
    """Return prefix sums over whole decades: row i sums the features of the first i days."""
    days = np.arange(first_decade, last_decade + np.timedelta64(10, "Y"), dtype="datetime64[D]")
    return np.cumulative_sum(
        build_daily_features(days), axis=0, dtype=np.float64, include_initial=True
    )


def _encode_weekday(days: DateArray) -> list[Column]:
    """Return one weekly harmonic, and indicators of Saturday and Sunday."""
    weekdays = get_weekday(days)
    angle = 2 * np.pi * weekdays / 7
    return [np.sin(angle), np.cos(angle), weekdays == 5, weekdays == 6]


def _encode_day_of_month(days: DateArray) -> list[Column]:
    """Return one harmonic whose period is the length of each day's month."""
    month_lengths = count_days_from_period_start(get_month_ends(days), "M") + 1
    angle = 2 * np.pi * count_days_from_period_start(days, "M") / month_lengths
    return [np.sin(angle), np.cos(angle)]


def _encode_day_of_year(days: DateArray) -> list[Column]:
    """Return two annual harmonics."""
    angle = 2 * np.pi * (count_days_from_period_start(days, "Y") + 1) / 365.25
    return [np.sin(angle), np.cos(angle), np.sin(2 * angle), np.cos(2 * angle)]


def _encode_year_end(days: DateArray) -> list[Column]:
    """Return a ramp over December 1 to 23, and indicators of the days up to January 6."""
    month = days.astype("datetime64[M]").astype(np.int64) % 12 + 1
    day = count_days_from_period_start(days, "M") + 1
    is_december, is_january = month == 12, month == 1
    return [
        is_december * (day <= 23) * (day / 23) ** 2,
        is_december & np.isin(day, (24, 31)),
        (is_december & (day == 25)) | (is_january & (day == 1)),
        is_december & (day >= 26) & (day <= 30),
        is_january & (day >= 2) & (day <= 6),
    ]


def _encode_easter(days: DateArray) -> list[Column]:
    """Return indicators of the six days before Easter, and of its Friday, Sunday and Monday."""
    offset = count_days_from_easter(days)
    return [(offset >= -6) & (offset <= -1), np.isin(offset, (-2, 0, 1))]
