"""Format numbers for display.

An `exponent` is the power of ten of the last displayed digit: -2 gives two decimals, and 3 means
that digits below the thousands are not significant.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

# Beyond these two limits, numbers are written in scientific notation.
MAX_DECIMALS = 6
MAX_FIXED_POINT_VALUE = 1e15
MAX_MANTISSA_DECIMALS = 12
SCALE_WORDS = ((1e12, "trillion"), (1e9, "billion"), (1e6, "million"))


def compute_digit_exponent(value: float, digits: int) -> int:
    """Return the exponent of the last of `digits` significant digits of `value`, or 0 for zero."""
    return math.floor(math.log10(abs(value))) - digits + 1 if value and math.isfinite(value) else 0


def format_number(value: float, exponent: int | None = None) -> str:
    """Format `value` to `exponent`, or to three significant digits if that is None.

    Digits before the decimal point are never rounded away. NaN gives an empty string.
    """
    if not math.isfinite(value):
        return "" if math.isnan(value) else "−∞" if value < 0 else "∞"
    exponent = compute_digit_exponent(value, 3) if exponent is None else exponent
    if exponent < -MAX_DECIMALS or abs(value) >= MAX_FIXED_POINT_VALUE:
        decimals = min(compute_digit_exponent(value, 1) - exponent, MAX_MANTISSA_DECIMALS)
        text = f"{value:.{decimals}e}" if value and decimals >= 0 else "0"
    else:
        text = f"{value:z,.{max(-exponent, 0)}f}"
    return "−" + text[1:] if text.startswith("-") else text


def format_compact(value: float, exponent: int | None = None) -> str:
    """Format like `format_number`, with large values scaled: "12.35 million"."""
    exponent = compute_digit_exponent(value, 3) if exponent is None else exponent
    for scale, word in SCALE_WORDS:
        if scale <= abs(value) < MAX_FIXED_POINT_VALUE and exponent > 0:
            scaled_exponent = exponent - compute_digit_exponent(scale, 1)
            return f"{format_number(value / scale, scaled_exponent)} {word}"
    return format_number(value, exponent)


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage, which reads 0% or 100% only if it is exact."""
    if 0.995 <= fraction < 1:
        return "over 99%"
    if 0 < fraction < 0.0005:
        return "under 0.1%"
    return f"{format_number(100 * fraction, -1 if 0 < fraction < 0.095 else 0)}%"


def find_exact_exponent(values: np.ndarray, digits: int) -> int:
    """Return the largest exponent that represents all `values` exactly.

    Precision is limited to `digits` significant digits of the largest value.
    """
    finite = values[np.isfinite(values)]
    min_exponent = min(compute_digit_exponent(float(np.abs(finite).max(initial=0)), digits), 0)
    rounded = np.round(finite, -min_exponent)
    for exponent in range(min(min_exponent + digits, 0), min_exponent, -1):
        if np.array_equal(np.round(finite, -exponent), rounded):
            return exponent
    return min_exponent


def make_exact_formatter(values: np.ndarray, digits: int) -> Callable[[float], str]:
    """Return a formatter with the precision of `find_exact_exponent(values, digits)`."""
    return partial(format_number, exponent=find_exact_exponent(values, digits))


def make_column_formatter(values: Iterable[float]) -> Callable[[float], str]:
    """Return a formatter whose decimals give the median magnitude three significant digits."""
    magnitudes = np.abs(np.fromiter(values, float))
    magnitudes = magnitudes[np.isfinite(magnitudes) & (magnitudes > 0)]
    exponent = compute_digit_exponent(float(np.median(magnitudes)), 3) if len(magnitudes) else 0
    return lambda value: format_number(value, exponent)
