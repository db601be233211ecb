"""The search space of the analogue method, which forecasts whole cycles from similar ones."""

from dataclasses import dataclass

from search_spaces.settings import reject_unknown_settings


@reject_unknown_settings()
@dataclass(frozen=True)
class Analogues:
    """Forecast each future cycle, such as a day of hourly values, from similar past cycles.

    The model is a kernel ridge regression that selects its penalty. Two cycles are similar if their
    preceding values, regressors, weekdays and times of year are. It has no settings.

    Examples
    --------
    >>> from selection import Analogues
    >>> Analogues()
    Analogues()
    """
