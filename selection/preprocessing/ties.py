"""Select among days that have always shared a week or month, and so fit the data equally well."""

from collections.abc import Sequence
from statistics import median_high

import numpy as np

from selection.base.arrays import IntArray
from selection.preprocessing.effects import FeatureContext
from selection.preprocessing.features import DayIndicator, Feature, get_holiday_offset
from selection.preprocessing.timeline import Timeline


def break_tie(
    context: FeatureContext,
    features: Sequence[Feature],
    tied: IntArray,
    is_peak: bool,
    selected: IntArray,
) -> int:
    """Return one of the indices `tied` of `features`, of which those at `selected` have entered.

    The effect goes to the day nearest to a holiday or user-defined event. A peak near a public
    holiday may be the shopping before it, however, so it goes to the median day, which is the
    most likely to stay in the same step as the true one. So does any other date.
    """
    offsets = np.array([get_holiday_offset(features[index]) for index in tied])
    near, offsets = tied[np.isfinite(offsets)], offsets[np.isfinite(offsets)]
    event_names = dict(context.window.holidays.user_defined)
    is_event = np.array([features[index].name in event_names for index in near], bool)
    if is_event.any() or (len(near) and not is_peak):
        return int(near[np.lexsort((np.abs(offsets), ~is_event))[0]])
    timeline = context.timeline
    if timeline and timeline.step_days == 7 and (days := _find_days(timeline, features, tied)):
        holidays = {days[index] for index in near[offsets == 0].tolist()}
        selected_days = _find_days(timeline, features, selected).values()
        day = _select_day(set(days.values()), holidays, set(selected_days))
        indices = (index for index in days if days[index] == day)
        return min(indices, key=lambda index: abs(get_holiday_offset(features[index])))
    candidates = near if len(near) else tied
    return int(candidates[len(candidates) // 2])


def _find_days(
    timeline: Timeline, features: Sequence[Feature], indices: IntArray
) -> dict[int, int]:
    """Map those of `indices` whose feature is a single day to its last index in `timeline.days`."""
    return {
        index: int(np.flatnonzero(feature.mask_days(timeline))[-1])
        for index in indices.tolist()
        if isinstance(feature := features[index], DayIndicator)
        and feature.min_code == feature.max_code
    }


def _select_day(days: set[int], holidays: set[int], selected_days: set[int]) -> int:
    """Return the median of the `days` of one week, or its eve if it is one of `holidays`.

    A day that is a week from one of `selected_days` is preferred. The effects of adjacent weeks
    then move together, and never add up in one week.
    """
    aligned = {day for day in days if {day - 7, day + 7} & selected_days}
    median = median_high(aligned or days)
    return median - 1 if median in holidays and median - 1 in days else median
