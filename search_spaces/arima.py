"""Grids of ARIMA orders: non-seasonal and seasonal."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from search_spaces.errors import InputError
from search_spaces.regression_terms import (
    Interventions,
    InterventionsLike,
    Regressors,
    parse_regression_settings,
)
from search_spaces.settings import (
    OneOrMany,
    TransformSetting,
    make_enum_validator,
    make_integer_validator,
    make_optional_validator,
    parse_choices,
    parse_optional_choices,
    reject_unknown_settings,
    store_settings,
    validate_boolean,
    validate_transform,
)

# The upper limits of (p, q, P, Q) and of their sum in R's auto.arima. They give 96 orders.
DEFAULT_LIMITS = (5, 5, 2, 2)
DEFAULT_MAX_ORDER = 5

# An order's optimizer starts from the estimates of its nested orders, so those are fitted too.
MAX_NESTED_ORDER_COUNT = 5_000
MAX_LAG = 200  # Of p and q.
MAX_SEASONAL_LAG = 10  # Of P and Q.
MAX_FOURIER_PAIR_COUNT = 50  # For each season.

KEYWORD_HINTS = {
    **{f"max_{name}": f"Write {name}=range(4) to search 0 to 3." for name in "pdqPDQ"},
    **{f"start_{name}": f"Write {name}=range(1, 4) to search 1 to 3." for name in "pqPQ"},
    "order": "Write p=1, d=1, q=1.",
    "seasonal_order": "Write Sarima(P=0, D=1, Q=1), and pass season_length=12 to the search.",
    "m": "Pass season_length=12 to the search.",
    "season_length": "Pass it to select_order or search.",
    "seasonal": "Use Sarima for seasonal orders and Arima for the others.",
    "stepwise": "Every order in the grid is fitted.",
    "trend": "Write constant=True for a mean or drift.",
    "with_intercept": "Write constant=True for a mean or drift.",
}

type Orders = tuple[int, ...] | None  # None stands for the default range.
Order = tuple[int, int, int, int]  # (p, q, P, Q)


@reject_unknown_settings(KEYWORD_HINTS)
@dataclass(frozen=True, init=False)
class Sarima:
    """A grid of SARIMA(p,d,q)(P,D,Q)[m] orders.

    One value fixes a setting, and several values search it. The season length m comes from the
    data.

    Parameters
    ----------
    p : int or iterable of int, optional
        The autoregressive order. By default 0 to 5.
    d : int, None or iterable of them, default None
        The order of differencing, 0 to 2. None selects it by KPSS tests on each training window.
    q : int or iterable of int, optional
        The moving-average order. By default 0 to 5.
    P : int or iterable of int, optional
        The seasonal autoregressive order. By default 0 to 2.
    D : int, None or iterable of them, default None
        The order of seasonal differencing, 0 or 1. None selects it by the seasonal strength of each
        training window.
    Q : int or iterable of int, optional
        The seasonal moving-average order. By default 0 to 2.
    constant : bool or iterable of bool, optional
        Whether to include a mean (d+D = 0) or a drift (d+D = 1). By default both are tried.
    transform : {None, "log", "boxcox"}, float or iterable of them, default None
        The variance-stabilizing transform, which needs positive values. "boxcox" estimates the
        Box-Cox lambda, and a number from 0 to 2 fixes it.
    history : int, optional
        The number of latest observations to estimate on. By default only very long series are
        truncated.
    max_order : int, optional
        The upper limit of p+q+P+Q. By default the orders left at None sum to at most 5.
    fourier : int, None or iterable of them, default None
        The number of sine and cosine pairs for each season that the seasonal orders do not cover.
        None selects it by the information criterion.
    effort : {"full", "medium", "low"}, default "full"
        Trades the exact optimum for speed. At "medium", a backtest fit starts only from the best
        nested order, and a window with over 24 gaps has them imputed seasonally. At "low", the
        final fit has one starting point too, every gap is imputed, and all orders share one
        estimate of the regression coefficients.
    regressors : {"all", "select"} or iterable of str, default "all"
        The `known` columns to use. "select" selects columns and lags jointly with the order, on
        each training window. A name such as "spend[t-2]" fixes that column's lag.
    regressor_lags : int or iterable of int, default 0
        The lags of each regressor, in steps. The sample starts after the longest.
    interventions : "detect" or mapping, default ()
        Pulses and level shifts, as in ``{"2020-03": "level_shift", "2021-07": "pulse"}``. "detect"
        finds them on each training window.

    Raises
    ------
    InputError
        If a setting is unknown or has an invalid value, or the grid is too large.

    Examples
    --------
    >>> from selection import Sarima
    >>> len(Sarima().list_orders())
    96
    >>> Sarima(p=range(3), d=1, transform=[None, "log"]).p
    (0, 1, 2)
    """

    p: Orders
    d: tuple[int | None, ...]
    q: Orders
    P: Orders
    D: tuple[int | None, ...]
    Q: Orders
    constant: tuple[bool, ...] | None
    transform: tuple[TransformSetting, ...]
    history: int | None
    max_order: int | None
    fourier: tuple[int | None, ...]
    effort: str = "full"
    regressors: Regressors = "all"
    regressor_lags: tuple[int, ...] = (0,)
    interventions: Interventions = ()

    def __init__(
        self,
        p: OneOrMany[int] | None = None,
        d: OneOrMany[int | None] = None,
        q: OneOrMany[int] | None = None,
        P: OneOrMany[int] | None = None,
        D: OneOrMany[int | None] = None,
        Q: OneOrMany[int] | None = None,
        *,
        constant: OneOrMany[bool] | None = None,
        transform: OneOrMany[TransformSetting] = None,
        history: int | None = None,
        max_order: int | None = None,
        fourier: OneOrMany[int | None] = None,
        effort: str = "full",
        regressors: OneOrMany[str] = "all",
        regressor_lags: OneOrMany[int] = 0,
        interventions: InterventionsLike = (),
    ) -> None:
        store_settings(
            self,
            **_parse_non_seasonal_settings(p, d, q, constant, transform, history, effort),
            **parse_regression_settings(regressors, regressor_lags, interventions),
            P=_parse_orders("P", P, MAX_SEASONAL_LAG),
            D=parse_choices("D", D, make_optional_validator(make_integer_validator(0, 1))),
            Q=_parse_orders("Q", Q, MAX_SEASONAL_LAG),
            max_order=make_optional_validator(
                make_integer_validator(0, 2 * (MAX_LAG + MAX_SEASONAL_LAG))
            )("max_order", max_order),
            fourier=parse_choices(
                "fourier",
                fourier,
                make_optional_validator(make_integer_validator(0, MAX_FOURIER_PAIR_COUNT)),
            ),
        )
        _validate_grid(self)

    def list_orders(self, limits: Sequence[int] = DEFAULT_LIMITS) -> list[Order]:
        """Return every order of the grid.

        Parameters
        ----------
        limits : sequence of int, default (5, 5, 2, 2)
            The upper limits of p, q, P and Q. They apply only to the settings left at None.

        Returns
        -------
        list of tuple
            The orders (p, q, P, Q).

        Examples
        --------
        >>> from selection import Sarima
        >>> Sarima(p=[0, 1], q=1, P=0, Q=1).list_orders()
        [(0, 1, 0, 1), (1, 1, 0, 1)]
        """
        settings = (self.p, self.q, self.P, self.Q)
        axes = [axis or range(limit + 1) for axis, limit in zip(settings, limits, strict=True)]
        is_capped = [axis is None or self.max_order is not None for axis in settings]
        max_order = DEFAULT_MAX_ORDER if self.max_order is None else self.max_order
        return [
            (p, q, P, Q)
            for p, q, P, Q in itertools.product(*axes)
            if sum(itertools.compress((p, q, P, Q), is_capped)) <= max_order
        ]


@reject_unknown_settings(KEYWORD_HINTS)
@dataclass(frozen=True, init=False)
class Arima:
    """A grid of non-seasonal ARIMA(p,d,q) orders.

    One value fixes a setting, and several values search it.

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
    effort : {"full", "medium", "low"}, default "full"
        Trades the exact optimum for speed, as in `Sarima`.
    regressors : {"all", "select"} or iterable of str, default "all"
        The `known` columns to use, as in `Sarima`.
    regressor_lags : int or iterable of int, default 0
        The lags of each regressor, in steps.
    interventions : "detect" or mapping, default ()
        Pulses and level shifts, as in `Sarima`.

    Raises
    ------
    InputError
        If a setting is unknown or has an invalid value, or the grid is too large.

    Examples
    --------
    >>> from selection import Arima, select_order
    >>> y = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4]
    >>> select_order(y, Arima(2, 0, 0)).best.order  # AR(2)
    (2, 0, 0)
    """

    p: Orders
    d: tuple[int | None, ...]
    q: Orders
    constant: tuple[bool, ...] | None
    transform: tuple[TransformSetting, ...]
    history: int | None
    effort: str = "full"
    regressors: Regressors = "all"
    regressor_lags: tuple[int, ...] = (0,)
    interventions: Interventions = ()

    def __init__(
        self,
        p: OneOrMany[int] | None = None,
        d: OneOrMany[int | None] = None,
        q: OneOrMany[int] | None = None,
        *,
        constant: OneOrMany[bool] | None = None,
        transform: OneOrMany[TransformSetting] = None,
        history: int | None = None,
        effort: str = "full",
        regressors: OneOrMany[str] = "all",
        regressor_lags: OneOrMany[int] = 0,
        interventions: InterventionsLike = (),
    ) -> None:
        store_settings(
            self,
            **_parse_non_seasonal_settings(p, d, q, constant, transform, history, effort),
            **parse_regression_settings(regressors, regressor_lags, interventions),
        )
        remove_seasonal_part(self)  # Validates the grid.


def remove_seasonal_part(space: Arima) -> Sarima:
    """Return the grid of `space` as a `Sarima` with no seasonal orders or Fourier terms."""
    return Sarima(
        *(space.p, space.d, space.q, 0, 0, 0),
        constant=space.constant,
        transform=space.transform,
        history=space.history,
        fourier=0,
        effort=space.effort,
        regressors=space.regressors,
        regressor_lags=space.regressor_lags,
        interventions=space.interventions,
    )


def _parse_non_seasonal_settings(
    p: Any, d: Any, q: Any, constant: Any, transform: Any, history: Any, effort: Any
) -> dict[str, object]:
    """Return the validated settings that both spaces have, by name."""
    return {
        "p": _parse_orders("p", p, MAX_LAG),
        "d": parse_choices("d", d, make_optional_validator(make_integer_validator(0, 2))),
        "q": _parse_orders("q", q, MAX_LAG),
        "constant": parse_optional_choices("constant", constant, validate_boolean),
        "transform": parse_choices("transform", transform, validate_transform),
        "history": make_optional_validator(make_integer_validator(2, 10**9))("history", history),
        "effort": make_enum_validator("full", "medium", "low")("effort", effort),
    }


def _parse_orders(name: str, values: object, max_order: int) -> Orders:
    return parse_optional_choices(name, values, make_integer_validator(0, max_order))


def _validate_grid(space: Sarima) -> None:
    """Raise `InputError` if the grid is empty, is too large, or cannot have its constant."""
    axes = (space.p, space.q, space.P, space.Q)
    max_orders = [max(axis or [limit]) for axis, limit in zip(axes, DEFAULT_LIMITS, strict=True)]
    if space.max_order is not None:
        max_orders = [min(order, space.max_order) for order in max_orders]
        min_order_sum = sum(min(axis or [0]) for axis in axes)
        if min_order_sum > space.max_order:
            raise InputError(
                f"max_order={space.max_order} leaves no order to try: the smallest has "
                f"p+q+P+Q = {min_order_sum}. Raise max_order or omit it."
            )
    order_count = math.prod(order + 1 for order in max_orders)
    if order_count > MAX_NESTED_ORDER_COUNT:
        raise InputError(
            f"A grid may span at most {MAX_NESTED_ORDER_COUNT:,} orders, counting those nested "
            f"in its highest; this one spans {order_count:,}. Lower p, q, P or Q."
        )
    if (
        space.constant == (True,)
        and min(d or 0 for d in space.d) + min(D or 0 for D in space.D) > 1
    ):
        raise InputError(
            "constant=True needs d+D <= 1, or the forecast would have a quadratic trend; got "
            f"d={space.d} and D={space.D}. Lower d or D, or omit constant."
        )
