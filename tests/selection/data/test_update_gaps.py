"""The notes on steps that an update skips or drops."""

import pandas as pd
import pytest

from selection.data import as_panel, as_series
from selection.data.updates.updating import update_panel, update_series

UNITS = pd.Series(1.0, pd.date_range("2024-01", periods=12, freq="MS"), name="units")


def list_gap_notes(notes):
    return [str(note) for note in notes if note.code == "gaps"]


@pytest.mark.parametrize(
    ("start", "expected"),
    [(6, []), (8, ["Left 2 new steps without a value as gaps: 2024-07-01, 2024-08-01."])],
)
def test_update_names_only_the_new_gaps(start, expected):
    old = as_series(UNITS[:6].drop(UNITS.index[2]))
    assert list_gap_notes(update_series(old, UNITS[start:], {}).notes) == expected


def test_panel_update_counts_the_series_with_new_gaps():
    old = as_panel(dict.fromkeys("abc", UNITS[:6]))
    update = update_panel(old, {"a": UNITS[6:], "b": UNITS[7:], "c": UNITS[8:]}, {})
    assert list_gap_notes(update.notes) == [
        "Series 'b' and 1 more: Left 1 new step without a value as gaps: 2024-07-01."
    ]


def test_panel_update_reports_a_dropped_partial_period():
    days = pd.date_range("2024-01-01", "2024-04-09")
    lines = pd.DataFrame({"day": days.repeat(2), "shop": ["a", "b"] * len(days), "units": 1})
    old = as_panel(lines[lines["day"] < "2024-03"], id="shop", freq="MS", duplicates="sum")
    update = update_panel(old, lines[lines["day"] >= "2024-03"], {})
    [note] = [note for note in update.notes if note.code == "partial"]
    assert note.startswith("Series 'a' and 1 more: ")
    assert "2024-04-01" in note
