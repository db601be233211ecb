"""Updates and plans whose export differs from the first file's."""

import io

import numpy as np
import pandas as pd
import pytest

from selection import InputError, read_series
from selection.data import read_future
from selection.data.updates.updating import update_panel, update_series

MONTHS = pd.date_range("2023-01", periods=12, freq="MS")
FRAME = pd.DataFrame({"month": MONTHS, "units": np.arange(12), "cost": 5})


def read_history(discounts):
    text = FRAME.assign(discount=discounts * 6).to_csv(index=False)
    return read_series(io.StringIO(text), target="units", known="discount")


def update_with_text(old, text, **options):
    return update_series(old, io.StringIO(text), options)


def test_renamed_target_is_refused_until_it_is_named():
    old, text = read_history([0, 1]), "month,quantity,discount\n2024-01,40,0"
    with pytest.raises(InputError, match="There is no column 'units'"):
        update_with_text(old, text)
    assert update_with_text(old, text, target="quantity").y.iloc[-1] == 40


@pytest.mark.parametrize(
    "text", ["month,cost,discount\n2024-01,5,1", "year,month,discount\n2024,2024-01,1"]
)
def test_ignored_and_time_columns_are_no_renamed_target(text):
    old = read_history([0, 1])
    assert update_with_text(old, text).known["discount"][12:].tolist() == [1]


@pytest.mark.parametrize(
    ("history", "cell", "message"),
    [(["0%", "20%"], "0.1", "not a percentage"), ([0, 0.2], "10%", "not a fraction")],
)
def test_percentages_and_fractions_are_not_mixed(history, cell, message):
    old, text = read_history(history), f"month,discount\n2024-01,{cell}"
    with pytest.raises(InputError, match=message):
        read_future(io.StringIO(text), old, 1)
    with pytest.raises(InputError, match=message):
        update_with_text(old, text)


@pytest.mark.parametrize(
    ("history", "cell", "expected"),
    [
        (["0%", "20%"], "0.5%", 0.5),
        (["0%", "20%"], "10", 10),
        (["0%", "20%"], "0", 0),
        (["0%", "0.5%"], "2%", 2),
        ([0, 20], "10%", 10),
    ],
)
def test_percentages_in_the_same_unit_are_accepted(history, cell, expected):
    plan = io.StringIO(f"month,discount\n2024-01,{cell}")
    assert read_future(plan, read_history(history), 1)["discount"].tolist() == [expected]


def test_panel_update_counts_new_and_revised_values():
    frame = pd.concat([FRAME.assign(shop="a"), FRAME.assign(shop="b")])
    old = read_series(frame, id="shop", target="units")
    text = "shop,month,units\na,2024-01,40\na,2024-02,41\nb,2023-01,40"
    update = update_panel(old, io.StringIO(text), {})
    assert update.notes[-1] == "Updated with 2 new and 1 revised values."
