"""ARIMA candidates, their order grids and their JSON form."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from search_spaces.arima import DEFAULT_LIMITS, Arima, Order, Sarima, remove_seasonal_part
from search_spaces.settings import TransformSetting
from selection.base.errors import InputError
from selection.models.family import Codec, Json

# One week of hours. Longer seasonal lags need more cycles than most data have, so longer seasons
# get Fourier terms instead.
MAX_SEASONAL_LAG = 168

# An order, and whether it has a constant where the differencing allows one. None means no constant,
# except that transformed data get a mean: the level of a logarithm depends on the units.
type OrderChoice = tuple[Order, bool | None]


@dataclass(frozen=True, eq=False)
class OrderGrid:
    """Pairs of an order and a constant. Hashed by identity, so build it with `from_pairs`."""

    pairs: tuple[OrderChoice, ...]
    orders: frozenset[Order]
    constants: frozenset[bool | None]

    @staticmethod
    @lru_cache(maxsize=256)
    def from_pairs(pairs: tuple[OrderChoice, ...]) -> OrderGrid:
        """Return the grid of `pairs`. It is cached, because every fold requests the same grids."""
        orders = frozenset(order for order, _ in pairs)
        return OrderGrid(pairs, orders, frozenset(constant for _, constant in pairs))


@dataclass(frozen=True)
class SweepConfig:
    """The settings that all orders of one sweep share.

    If `d`, `D` or `fourier` is None, it is selected on each training window.
    """

    d: int | None
    D: int | None
    transform: TransformSetting
    fourier: int | None  # sine and cosine pairs for each season other than m
    m: int  # the period of the seasonal orders; 1 for none
    history: int | None  # the maximum number of recent steps to fit; None for the default
    criterion: str  # selects the Fourier terms, and the orders of a `GridCandidate`
    is_transformed: bool  # by `transform`, or beforehand by the caller
    effort: str = "full"
    # The space, if it has regressor or intervention settings. Their selection uses its orders.
    regression: Sarima | None = None


@dataclass(frozen=True)
class OrderCandidate:
    """One fixed ARIMA order."""

    config: SweepConfig
    order: Order  # p, q, P, Q
    constant: bool | None

    family = "sarima"

    @property
    def single_order_grid(self) -> OrderGrid:
        """The grid that holds only this candidate's order and constant."""
        return OrderGrid.from_pairs(((self.order, self.constant),))

    @property
    def group(self) -> SweepConfig:
        return self.config


@dataclass(frozen=True)
class GridCandidate:
    """The best order of `space` on each window, or the criterion-weighted average of its orders."""

    config: SweepConfig
    space: Sarima
    is_average: bool

    family = "sarima"

    @property
    def group(self) -> SweepConfig:
        return self.config

    @property
    def is_short_seasonal(self) -> bool:
        """Whether D = 1 was added for a short seasonal series, rather than requested."""
        return self.config.D == 1 and 1 not in self.space.D


type ArimaCandidate = OrderCandidate | GridCandidate


def to_json(candidate: ArimaCandidate, codec: Codec) -> Json:
    """Return `candidate` in the saved format."""
    config = candidate.config
    saved: Json = {
        "d": config.d,
        "D": config.D,
        "transform": config.transform,
        "fourier": config.fourier,
        "m": config.m,
        "history": config.history,
        "criterion": config.criterion,
        "transformed": config.is_transformed,
        "effort": config.effort,
        "regression": codec.dump(config.regression),
    }
    if isinstance(candidate, GridCandidate):
        return saved | {"grid": codec.dump(candidate.space), "average": candidate.is_average}
    return saved | {"order": list(candidate.order), "constant": candidate.constant}


def from_json(saved: Json, codec: Codec) -> ArimaCandidate:
    """Return the candidate that `to_json` converted to `saved`."""
    config = SweepConfig(
        d=saved["d"],
        D=saved["D"],
        transform=saved["transform"],
        fourier=saved["fourier"],
        m=saved["m"],
        history=saved["history"],
        criterion=saved["criterion"],
        is_transformed=saved["transformed"],
        effort=saved.get("effort", "full"),
        regression=codec.load(saved.get("regression")),
    )
    if "grid" in saved:
        return GridCandidate(config, codec.load(saved["grid"]), saved["average"])
    p, q, P, Q = saved["order"]
    return OrderCandidate(config, (p, q, P, Q), saved["constant"])


def to_sarima(space: Sarima | Arima) -> Sarima:
    """Return `space` as a `Sarima`, with no seasonal part if it is an `Arima`."""
    return remove_seasonal_part(space) if isinstance(space, Arima) else space


def has_regression_settings(space: Sarima | Arima) -> bool:
    """Return whether `space` has other terms than every known regressor at lag 0."""
    return (space.regressors, space.regressor_lags, space.interventions) != ("all", (0,), ())


def build_sweep_configs(space: Sarima, seasons: Sequence[int], criterion: str) -> list[SweepConfig]:
    """Return one config for each combination of transform, d, D and fourier in `space`.

    If `space` requires a constant, combinations with d + D > 1 are omitted.
    """
    m = get_seasonal_lag(space, seasons)
    seasonal_differences = space.D if m > 1 else (0,)
    return [
        SweepConfig(
            d,
            D,
            transform,
            fourier,
            m,
            space.history,
            criterion,
            transform is not None,
            space.effort,
            space if has_regression_settings(space) else None,
        )
        for transform, d, D, fourier in itertools.product(
            space.transform, space.d, seasonal_differences, space.fourier
        )
        if space.constant != (True,) or (d or 0) + (D or 0) <= 1
    ]


def get_seasonal_lag(space: Sarima, seasons: Sequence[int]) -> int:
    """Return the period that P, D and Q apply to, or 1 if there is none.

    Raise `InputError` if `space` requests seasonal orders and `seasons` is empty.
    """
    seasonal_axes = (space.P or (None,), space.D, space.Q or (None,))
    is_requested = any(any(axis) for axis in seasonal_axes)
    if is_requested and not seasons:
        raise InputError(
            "Seasonal orders (P, D, Q) need a season, and this series has none. Pass "
            "season_length= (--season-length), or use Arima."
        )
    if not seasons or all(axis == (0,) for axis in seasonal_axes):
        return 1
    return seasons[0] if is_requested or seasons[0] <= MAX_SEASONAL_LAG else 1


@lru_cache(maxsize=256)
def _build_limited_grid(space: Sarima, m: int, limits: tuple[int, ...]) -> OrderGrid:
    """Return the grid of `space`, with default p, q, P and Q capped at `limits`."""

    def has_overlapping_lags(order: Order) -> bool:
        # A nonseasonal lag of m or more duplicates a seasonal lag.
        p, q, P, Q = order
        return bool((P and p >= m and not space.p) or (Q and q >= m and not space.q))

    orders = itertools.filterfalse(has_overlapping_lags, space.list_orders(limits))
    return OrderGrid.from_pairs(tuple(itertools.product(orders, space.constant or (None, True))))


def build_order_grid(space: Sarima, m: int, n: int) -> OrderGrid:
    """Return the grid of `space` for n observations and period m.

    As in R's auto.arima, default p and q are at most n / 3, and P and Q at most n / (3m).
    """
    max_seasonal_order = n // (3 * m) if m > 1 else 0
    supported_orders = (n // 3, n // 3, max_seasonal_order, max_seasonal_order)
    return _build_limited_grid(
        space, m, tuple(map(min, DEFAULT_LIMITS, supported_orders, strict=True))
    )
