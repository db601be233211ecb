"""Intervals from which a tuner draws the values of a setting."""

import math
import numbers
from dataclasses import dataclass

from search_spaces.errors import InputError

# A drawn float is rounded, so that a model's name gives its exact settings.
SIGNIFICANT_DIGITS = 4


@dataclass(frozen=True)
class FloatRange:
    """All real numbers from `low` to `high`, inclusive, as the values of a tuned setting.

    Parameters
    ----------
    low : float
        The smallest value.
    high : float
        The largest value, above `low`.
    log : bool, default False
        Whether values are drawn uniformly on a logarithmic scale. `low` must then be above 0.

    Raises
    ------
    InputError
        If a bound is not a finite number, or the bounds are not in ascending order.

    Examples
    --------
    >>> from selection import FloatRange, Recurrent
    >>> Recurrent(learning_rate=FloatRange(1e-4, 1e-2, log=True)).learning_rate
    FloatRange(low=0.0001, high=0.01, log=True)
    """

    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        _normalize_bounds(self, numbers.Real, float)


@dataclass(frozen=True)
class IntRange:
    """All integers from `low` to `high`, inclusive, as the values of a tuned setting.

    Parameters
    ----------
    low : int
        The smallest value.
    high : int
        The largest value, above `low`.
    log : bool, default False
        Whether values are drawn uniformly on a logarithmic scale. `low` must then be above 0.

    Raises
    ------
    InputError
        If a bound is not an integer, or the bounds are not in ascending order.

    Examples
    --------
    >>> from selection import Boosting, IntRange
    >>> Boosting(leaves=IntRange(4, 64, log=True)).leaves
    IntRange(low=4, high=64, log=True)
    """

    low: int
    high: int
    log: bool = False

    def __post_init__(self) -> None:
        _normalize_bounds(self, numbers.Integral, int)


type Range = FloatRange | IntRange
# The stored values of a setting that accepts a range.
type Axis[T] = tuple[T, ...] | Range

RANGE_TYPES = (FloatRange, IntRange)


def get_extremes(axis: Axis[int]) -> tuple[int, int]:
    """Return the smallest and the largest value of `axis`."""
    return (min(axis), max(axis)) if isinstance(axis, tuple) else (int(axis.low), int(axis.high))


def count_values(axis: Axis[object]) -> float:
    """Return the number of values of `axis`, which is infinite for a `FloatRange`."""
    if isinstance(axis, tuple):
        return len(axis)
    return axis.high - axis.low + 1 if isinstance(axis, IntRange) else math.inf


def compute_quantile[T](axis: Axis[T], probability: float) -> T | float:
    """Return the value of `axis` at the cumulative `probability`, from 0 to 1."""
    if isinstance(axis, tuple):
        return axis[min(int(probability * len(axis)), len(axis) - 1)]
    is_integer = isinstance(axis, IntRange)
    low, stop = axis.low, axis.high + is_integer
    value = low * (stop / low) ** probability if axis.log else low + (stop - low) * probability
    rounded = math.floor(value) if is_integer else float(f"{value:.{SIGNIFICANT_DIGITS}g}")
    return min(max(rounded, axis.low), axis.high)


def _normalize_bounds(interval: Range, number_type: type, convert: type) -> None:
    """Validate the fields of `interval`, and store its bounds as Python numbers."""
    type_name, low, high = type(interval).__name__, interval.low, interval.high
    for name, bound in (("low", low), ("high", high)):
        if isinstance(bound, bool) or not (
            isinstance(bound, number_type) and abs(bound) < math.inf
        ):
            raise InputError(
                f"{type_name} needs a finite {convert.__name__} as {name}; got {bound!r}."
            )
        object.__setattr__(interval, name, convert(bound))
    if low >= high:
        raise InputError(
            f"{type_name} needs low below high; got low={low} and high={high}. "
            "To fix a setting, pass one number."
        )
    if not isinstance(interval.log, bool):
        raise InputError(f"log must be True or False; got {interval.log!r}.")
    if interval.log and low <= 0:
        raise InputError(f"{type_name} with log=True needs low above 0; got low={low}.")
