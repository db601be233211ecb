"""The length-of-period adjustment of retail periods, for the 53rd week.

It is the prior adjustment that X-13 makes for leap years: a value is divided by its period's length
over the usual length of that period, and a forecast is multiplied by it.
"""

import math

import numpy as np

from selection.base.arrays import FloatArray
from selection.features.window import Window

# The geometric mean of the ratios of a 5-week to a 4-week period: 5/4 in a flow, and 1 in a stock.
FLOW_RATIO_THRESHOLD = math.sqrt(5 / 4)


def needs_length_adjustment(window: Window) -> bool:
    """Return whether `window` has a calendar with 53rd weeks, and values that grow with length.

    Sales do, and a price or an inventory does not. The test is whether most 5-week periods exceed
    FLOW_RATIO_THRESHOLD times the mean of their two neighbors.
    """
    if window.period_lengths is None or not window.period_lengths.long_months:
        return False
    sizes = np.abs(window.y)
    usual = window.period_lengths.count_weeks(window.times[: len(sizes)])[0]
    excess = sizes[1:-1] - FLOW_RATIO_THRESHOLD * (sizes[:-2] + sizes[2:]) / 2
    return bool(np.nansum(np.sign(excess[usual[1:-1] == 5])) > 0)


def compute_length_factors(window: Window) -> FloatArray:
    """Return each retail period's (n + horizon,) length, divided by its usual length."""
    assert window.period_lengths is not None
    usual, actual = window.period_lengths.count_weeks(window.times)
    return actual / usual
