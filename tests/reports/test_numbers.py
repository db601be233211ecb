import math

import numpy as np
import pytest

from reports.numbers import (
    compute_digit_exponent,
    find_exact_exponent,
    format_compact,
    format_number,
    format_percent,
    make_column_formatter,
)


@pytest.mark.parametrize(
    ("value", "exponent", "text"),
    [
        (1234.567, -1, "1,234.6"),
        (1234.567, 2, "1,235"),
        (0.012345, None, "0.0123"),
        (-2.5, None, "−2.50"),
        (-0.0001, -2, "0.00"),
        (1.2345e-7, None, "1.23e-07"),
        (1e-20, -9, "0"),
        (2.5e21, None, "2.50e+21"),
        (0, None, "0"),
        (math.nan, None, ""),
        (-math.inf, -1, "−∞"),
    ],
)
def test_format_number(value, exponent, text):
    assert format_number(value, exponent) == text


def test_format_number_round_trips_at_any_magnitude():
    generator = np.random.default_rng(0)
    for value in generator.normal(size=500) * 10.0 ** generator.integers(-20, 20, 500):
        parsed = float(format_number(value).replace(",", "").replace("−", "-"))
        assert abs(parsed - value) <= 0.501 * 10.0 ** compute_digit_exponent(value, 3)


def test_format_compact_scales_unless_units_digit_is_significant():
    assert format_compact(12_345_678, 4) == "12.35 million"
    assert format_compact(-5.37e12) == "−5.37 trillion"
    assert format_compact(12_345_678, 0) == "12,345,678"


def test_format_percent_shows_0_and_100_only_if_exact():
    fractions = [0, 0.0001, 0.034, 0.8, 0.999, 1]
    assert list(map(format_percent, fractions)) == [
        "0%",
        "under 0.1%",
        "3.4%",
        "80%",
        "over 99%",
        "100%",
    ]


def test_column_formatter_uses_fixed_decimals():
    values = [0.0, 1.234, 2.5, 1500.0, math.nan]
    assert list(map(make_column_formatter(values), values)) == [
        "0.00",
        "1.23",
        "2.50",
        "1,500.00",
        "",
    ]


@pytest.mark.parametrize(
    ("values", "exponent"),
    [
        ([3, 1200], 0),
        ([1.5, 2.25, np.nan], -2),
        ([1 / 3], -7),
        ([1e12 / 3], 0),
        ([2e-9], -9),
        ([0], 0),
    ],
)
def test_find_exact_exponent(values, exponent):
    assert find_exact_exponent(np.array(values, float), 7) == exponent
