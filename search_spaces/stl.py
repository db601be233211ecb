"""A grid of ARIMA orders on an STL-adjusted series."""

from dataclasses import dataclass
from typing import Any

from search_spaces.arima import KEYWORD_HINTS, Arima, Orders
from search_spaces.errors import InputError
from search_spaces.settings import (
    OneOrMany,
    TransformSetting,
    make_integer_validator,
    make_optional_validator,
    parse_choices,
    reject_unknown_settings,
    store_settings,
    validate_boolean,
)

SHARED_SETTINGS = ("p", "d", "q", "constant", "transform", "history", "effort")  # with `Arima`
STL_KEYWORD_HINTS = KEYWORD_HINTS | {
    "seasonal": "Write seasonal_window=7.",
    "trend": "Write trend_window=23.",
}


@reject_unknown_settings(STL_KEYWORD_HINTS)
@dataclass(frozen=True, init=False)
class StlArima:
    """A grid of ARIMA orders, fitted to the series after seasonal adjustment by STL.

    The seasonal component is added back to the forecast. One value fixes a setting, and several
    values search it.

    Parameters
    ----------
    p : int or iterable of int, optional
        The autoregressive order. By default 0 to 5.
    d : int, None or iterable of them, default None
        The order of differencing, 0 to 2. None selects it by KPSS tests on each training window.
    q : int or iterable of int, optional
        The moving-average order. By default 0 to 5.
    constant : bool or iterable of bool, optional
        Whether to include a mean (d = 0) or a drift (d = 1). By default both are tried.
    transform : {None, "log", "boxcox"}, float or iterable of them, default None
        The variance-stabilizing transform, which needs positive values. "boxcox" estimates the
        Box-Cox lambda, and a number from 0 to 2 fixes it.
    history : int, optional
        The number of latest observations to estimate on. By default only very long series are
        truncated.
    robust : bool or iterable of bool, default False
        Whether STL uses robustness weights, which keep outliers out of the seasonal component.
    seasonal_window, trend_window : int, None or iterable of them, default None
        The odd lengths of STL's smoothers. None takes statsmodels' default.
    seasonal_degree : {0, 1} or iterable of them, default 1
        The degree of the seasonal smoother: locally linear as in statsmodels, or locally constant
        as in R.
    effort : {"full", "medium", "low"}, default "full"
        As in `Sarima`. At "low", STL also uses the approximations of R's implementation.

    Raises
    ------
    InputError
        If a setting is unknown or has an invalid value, or the grid is too large.

    Examples
    --------
    >>> from selection import StlArima
    >>> StlArima(2, 1, 0, robust=[False, True]).robust
    (False, True)
    """

    p: Orders
    d: tuple[int | None, ...]
    q: Orders
    constant: tuple[bool, ...] | None
    transform: tuple[TransformSetting, ...]
    history: int | None
    robust: tuple[bool, ...]
    seasonal_window: tuple[int | None, ...]
    trend_window: tuple[int | None, ...]
    seasonal_degree: tuple[int, ...]
    effort: str = "full"

    def __init__(
        self,
        p: OneOrMany[int] | None = None,
        d: OneOrMany[int | None] = None,
        q: OneOrMany[int] | None = None,
        *,
        constant: OneOrMany[bool] | None = None,
        transform: OneOrMany[TransformSetting] = None,
        history: int | None = None,
        robust: OneOrMany[bool] = False,
        seasonal_window: OneOrMany[int | None] = None,
        trend_window: OneOrMany[int | None] = None,
        seasonal_degree: OneOrMany[int] = 1,
        effort: str = "full",
    ) -> None:
        grid = Arima(
            p, d, q, constant=constant, transform=transform, history=history, effort=effort
        )
        store_settings(
            self,
            **{name: getattr(grid, name) for name in SHARED_SETTINGS},
            robust=parse_choices("robust", robust, validate_boolean),
            seasonal_window=parse_choices(
                "seasonal_window", seasonal_window, make_optional_validator(_validate_odd_window)
            ),
            trend_window=parse_choices(
                "trend_window", trend_window, make_optional_validator(_validate_odd_window)
            ),
            seasonal_degree=parse_choices(
                "seasonal_degree", seasonal_degree, make_integer_validator(0, 1)
            ),
        )


def to_adjusted_space(space: StlArima) -> Arima:
    """Return the grid of `space` for the series after its transform and seasonal adjustment."""
    return Arima(
        space.p,
        space.d,
        space.q,
        constant=space.constant,
        history=space.history,
        effort=space.effort,
    )


def _validate_odd_window(name: str, value: Any) -> int:
    length = make_integer_validator(3, 100_001)(name, value)
    if length % 2 == 0:
        raise InputError(f"{name} must be odd; got {length}. Use {length + 1}.")
    return length
