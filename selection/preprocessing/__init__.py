"""Preprocess each training window for the statistical families, as regARIMA does in X-13.

The effects of holidays, the calendar and regressors are estimated from the window alone, and
outliers are replaced. A family models the adjusted series, and the effects are added back to its
forecasts.
"""

from selection.preprocessing.features import DayIndicator, Feature
from selection.preprocessing.timeline import DayEncoding, Timeline, get_calendar_step_days
from selection.preprocessing.windows import Outliers, find_window_outliers, preprocess_window

__all__ = [
    "DayEncoding",
    "DayIndicator",
    "Feature",
    "Outliers",
    "Timeline",
    "find_window_outliers",
    "get_calendar_step_days",
    "preprocess_window",
]
