"""Map the steps of a series of any frequency onto the slots of one of the network's layouts.

Hourly to monthly series map one to one. A series with a shorter cycle than the layout's, such as
business days, leaves slots empty. In one with a longer cycle, such as half hours, several steps
share a slot.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from selection.base.arrays import DAY, MONTH, IntArray
from selection.features.calendar import MAX_DAILY_STEP_DAYS, compute_day_edges, get_step_days
from selection.features.dates import get_local_days, get_local_times
from selection.features.window import Window
from selection.models.zero_shot.calendar import FEATURE_COUNT, build_calendar_features
from selection.models.zero_shot.layouts import DAILY, HOURLY, MONTHLY, QUARTERLY, WEEKLY, Layout

HOUR = np.timedelta64(1, "h")
# The shortest seasonal period that each layout was trained on, ascending.
_LAYOUT_BY_PERIOD = {4: QUARTERLY, 7: DAILY, 12: MONTHLY, 24: HOURLY, 52: WEEKLY}


@dataclass(frozen=True, eq=False)
class SlotGrid:
    """The slot of each past and future step of a window."""

    layout: Layout
    slots: IntArray  # (n + horizon,), ascending, from 0
    start: np.datetime64 | None = None  # the local time at which slot 0 starts; None if undated
    duration: np.timedelta64 = DAY  # of one slot
    is_aggregated: bool = False  # Steps are shorter than slots, which hold their means.

    @classmethod
    def from_window(cls, window: Window) -> SlotGrid:
        """Return the grid of the calendar if that explains the window's season, else its own."""
        return _map_by_calendar(window) or _map_by_period(window)

    def build_calendar(self, slots: IntArray) -> NDArray[np.float32]:
        """Return the calendar features (len(slots), FEATURE_COUNT); zeros without dates."""
        if self.start is None:
            return np.zeros((len(slots), FEATURE_COUNT), np.float32)
        starts = self.start + slots * self.duration
        days = starts.astype("datetime64[D]")
        if self.layout is HOURLY:
            return build_calendar_features(days, days + DAY, (starts - days) // HOUR)
        return build_calendar_features(days, (starts + self.duration).astype("datetime64[D]"))


def _map_by_calendar(window: Window) -> SlotGrid | None:
    step_days = get_step_days(window.grid)
    period_days = step_days * window.season_length
    if not step_days:
        return None
    days = get_local_days(window)
    steps = np.arange(len(days))

    def has_period(*lengths: float) -> bool:
        return not window.seasons or any(abs(period_days / length - 1) < 0.03 for length in lengths)

    if step_days <= 1 / 24 and window.seasons and has_period(1, 7):
        # Slots follow the local clock, so a clock change empties one or makes steps share one.
        hours = get_local_times(window).astype("datetime64[h]")
        slots = (hours - hours.min()) // HOUR
        return SlotGrid(HOURLY, slots, hours.min(), HOUR, is_aggregated=step_days < 1 / 24)
    if 1 <= step_days < MAX_DAILY_STEP_DAYS and has_period(7, 365):
        return SlotGrid(DAILY, (days - days[0]) // DAY, days[0], DAY)
    if step_days == 7 and has_period(365):
        first_day = compute_day_edges(days[:1], step_days, window.week_label)[0]
        return SlotGrid(WEEKLY, steps, first_day, 7 * DAY)
    if round(step_days) == 30 and has_period(365):
        return SlotGrid(MONTHLY, steps, days[0].astype("datetime64[M]"), MONTH)
    return None


def _map_by_period(window: Window) -> SlotGrid:
    steps, period = np.arange(len(window.y) + window.horizon), window.season_length
    if period == 1:  # The weekly layout reads five times as many steps as the quarterly one.
        return SlotGrid(QUARTERLY if len(window.y) <= 2 * WEEKLY.long_season else WEEKLY, steps)
    slot_count = next((count for count in _LAYOUT_BY_PERIOD if period <= count), 52)
    slots = steps * slot_count // period
    return SlotGrid(_LAYOUT_BY_PERIOD[slot_count], slots, is_aggregated=period > slot_count)
