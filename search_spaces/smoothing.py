"""The search spaces of exponential smoothing and the Theta method."""

from dataclasses import dataclass

from search_spaces.settings import (
    OneOrMany,
    TransformSetting,
    make_enum_validator,
    parse_choices,
    reject_unknown_settings,
    store_settings,
    validate_transform,
)


@reject_unknown_settings(dict.fromkeys(("damped", "damped_trend"), "Write trend='Ad'."))
@dataclass(frozen=True, init=False)
class Ets:
    """Exponential smoothing models, ETS(error, trend, season).

    Parameters
    ----------
    error : {"A", "M"} or iterable of them, default both
        Additive or multiplicative errors.
    trend : {"N", "A", "Ad"} or iterable of them, default all three
        No trend, an additive trend, or a damped additive trend.
    season : {"N", "A", "M"} or iterable of them, default all three
        No season, an additive season, or a multiplicative season.

    Raises
    ------
    InputError
        If a setting is unknown or has an invalid value.

    Examples
    --------
    >>> from selection import Ets
    >>> Ets(trend="Ad", season=["N", "A"])
    Ets(error=('A', 'M'), trend=('Ad',), season=('N', 'A'))
    """

    error: tuple[str, ...]
    trend: tuple[str, ...]
    season: tuple[str, ...]

    def __init__(
        self,
        error: OneOrMany[str] = ("A", "M"),
        trend: OneOrMany[str] = ("N", "A", "Ad"),
        season: OneOrMany[str] = ("N", "A", "M"),
    ) -> None:
        store_settings(
            self,
            error=parse_choices("error", error, make_enum_validator("A", "M")),
            trend=parse_choices("trend", trend, make_enum_validator("N", "A", "Ad")),
            season=parse_choices("season", season, make_enum_validator("N", "A", "M")),
        )


@reject_unknown_settings()
@dataclass(frozen=True, init=False)
class Theta:
    """The Theta method: simple exponential smoothing plus half the linear trend.

    A seasonal series is seasonally adjusted first.

    Parameters
    ----------
    transform : {None, "log", "boxcox"}, float or iterable of them, default None
        The variance-stabilizing transform, which needs positive values. "boxcox" estimates the
        Box-Cox lambda, and a number from 0 to 2 fixes it.

    Raises
    ------
    InputError
        If a setting is unknown or has an invalid value.

    Examples
    --------
    >>> from selection import Theta
    >>> Theta(transform=[None, "log"])
    Theta(transform=(None, 'log'))
    """

    transform: tuple[TransformSetting, ...]

    def __init__(self, *, transform: OneOrMany[TransformSetting] = None) -> None:
        store_settings(self, transform=parse_choices("transform", transform, validate_transform))
