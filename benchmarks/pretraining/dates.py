"""The Gregorian calendar as lookup tables on a device. A day is an index from 1900-01-01."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from selection.features.calendar import count_days_from_easter
from selection.models.zero_shot import calendar


@dataclass(frozen=True)
class Dates:
    """The calendar fields of each step, as integer tensors (series_count, length)."""

    day: Tensor
    weekday: Tensor  # 0 for Monday
    day_of_month: Tensor  # from 0
    days_to_month_end: Tensor
    day_of_year: Tensor  # 0 to 364: February 29 has the index of February 28
    easter_offset: Tensor


class CalendarTable:
    """The calendar fields and features of the years 1900 to 2100."""

    def __init__(self, device: str) -> None:
        days = np.arange("1900", "2101", dtype="datetime64[D]")
        index = pd.DatetimeIndex(days)
        fields = {
            "weekday": index.day_of_week,
            "day_of_month": index.day - 1,
            "days_to_month_end": index.days_in_month - index.day,
            "day_of_year": index.day_of_year - 1 - (index.is_leap_year & (index.day_of_year > 59)),
            "easter_offset": count_days_from_easter(days),
        }
        self.fields = {
            name: torch.tensor(np.array(values), device=device).long()
            for name, values in fields.items()
        }
        self.month_starts = (self.fields["day_of_month"] == 0).nonzero()[:, 0]
        features = torch.tensor(calendar.build_daily_features(days), device=device)
        self.prefix_sums = functional.pad(features.double().cumsum(0), (0, 0, 1, 0))

    def get_dates(self, day: Tensor) -> Dates:
        return Dates(day, **{name: values[day] for name, values in self.fields.items()})

    def build_features(self, first_day: Tensor, stop_day: Tensor) -> Tensor:
        """Return `calendar.build_calendar_features` for a batch, with zeros for the hour."""
        sums = self.prefix_sums[stop_day] - self.prefix_sums[first_day]
        means = (sums / (stop_day - first_day)[..., None]).float()
        features = functional.pad(means, (0, calendar.FEATURE_COUNT - calendar.DAILY_FEATURE_COUNT))
        features[..., calendar.IS_KNOWN_COLUMN] = 1
        return features
