"""Numbers such as -999, which may be a missing-value code or a value."""

import numpy as np
import pandas as pd
import pytest

from selection import InputError
from selection.cli.options import collect_read_options
from selection.data import as_series
from selection.data.updates.updating import update_series

MONTHS = pd.date_range("2019-01", periods=62, freq="MS")
PROFIT = pd.Series(np.random.default_rng(0).normal(300, 120, 60).round(), MONTHS[:60], name="v")
LOSS = pd.Series(-999.0, MONTHS[60:61], name="v")
LATER_LOSS = pd.Series(-999.0, MONTHS[61:], name="v")


def build_order_lines(price):
    days = pd.date_range("2024-01-01", periods=12).repeat(2)
    return pd.DataFrame({"day": days, "amount": [20, price] * 11 + [30, -99.99]})


def test_refund_of_a_sold_amount_is_summed():
    y = as_series(build_order_lines(99.99), duplicates="sum").y
    assert y.iloc[-1] == pytest.approx(30 - 99.99)


def test_unmatched_refund_needs_missing_codes():
    lines = build_order_lines(25)
    with pytest.raises(InputError, match=r"-99\.99.*--missing-codes"):
        as_series(lines, duplicates="sum")
    assert as_series(lines, duplicates="sum", missing_codes=-99.99).y.iloc[-1] == 30
    y = as_series(lines, duplicates="sum", missing_codes="none").y
    assert y.iloc[-1] == pytest.approx(30 - 99.99)


def test_plausible_loss_in_update_needs_missing_codes_once():
    data = as_series(PROFIT)
    with pytest.raises(InputError, match=r"-999.*--missing-codes"):
        update_series(data, LOSS, {})
    data = update_series(data, LOSS, {"missing_codes": "none"})
    assert data.reading["missing_codes"] == []
    assert update_series(data, LATER_LOSS, {}).y.iloc[-2:].tolist() == [-999, -999]


@pytest.mark.parametrize(("codes", "expected"), [([], [-999, 7]), ([-999, 9999], [np.nan, 7])])
def test_missing_codes_are_remembered_for_updates(codes, expected):
    data = as_series(PROFIT, missing_codes=codes)
    y = update_series(data, pd.Series([-999, 7], MONTHS[60:]), {}).y
    np.testing.assert_array_equal(y.iloc[-2:], expected)


def test_command_line_codes_replace_the_default_codes():
    y = as_series([*range(12), -999, 99, -1, 5], **collect_read_options(missing_codes="99,-1")).y
    np.testing.assert_array_equal(y.iloc[-4:], [-999, np.nan, np.nan, 5])


@pytest.mark.parametrize("codes", ["ND", [np.nan], "inf"])
def test_missing_codes_must_be_finite_numbers(codes):
    with pytest.raises(InputError, match="takes numbers or 'none'"):
        as_series(PROFIT, missing_codes=codes)
