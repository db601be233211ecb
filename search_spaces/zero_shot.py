"""The search space of the pretrained network that ships with the package."""

from dataclasses import dataclass

from search_spaces.settings import reject_unknown_settings


@reject_unknown_settings()
@dataclass(frozen=True)
class ZeroShot:
    """A small transformer, pretrained on simulated series, that forecasts with no fitting.

    It has no settings. It uses known regressors and holidays, and gives its own quantiles.

    Examples
    --------
    >>> from selection import ZeroShot
    >>> ZeroShot()
    ZeroShot()
    """
