"""The search space of the regression with exponential smoothing errors."""

from dataclasses import dataclass

from search_spaces.settings import reject_unknown_settings


@reject_unknown_settings()
@dataclass(frozen=True)
class DynamicRegression:
    """A penalized regression whose errors follow a weighted set of exponential smoothers.

    It has no settings. It estimates nonlinear and lagged effects of known regressors, and the
    effects of holidays and the calendar. On daily and weekly data it also uses earlier years.

    Examples
    --------
    >>> from selection import DynamicRegression
    >>> DynamicRegression()
    DynamicRegression()
    """
