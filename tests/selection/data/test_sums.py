"""Aggregation with `duplicates="sum"`: partial periods, zero filling and outages."""

import numpy as np
import pandas as pd
import pytest

from selection import InputError
from selection.data import as_panel, as_series

SUM = {"duplicates": "sum"}


def build_ones(start, end, freq="D"):
    return pd.Series(1.0, pd.date_range(start, end, freq=freq))


@pytest.mark.parametrize("seed", range(5))
def test_summed_order_lines_match_pivot_table(seed):
    rng = np.random.default_rng(seed)
    days = pd.date_range("2022-01-01", "2023-11-09")
    lines = pd.DataFrame({
        "day": rng.choice(days, 3000),
        "region": rng.choice(["n", "s"], 3000),
        "item": rng.choice([1, 2, 3], 3000, p=[0.9, 0.09, 0.01]),
        "units": rng.integers(1, 9, 3000),
    })  # fmt: skip
    panel = as_panel(lines, id=["region", "item"], freq="MS", **SUM)
    month = pd.Grouper(key="day", freq="MS")
    table = lines.pivot_table("units", month, ["region", "item"], "sum", fill_value=0)[:"2023-10"]
    assert set(panel.series) == set(table.columns)
    for key, data in panel.series.items():
        assert data.y.tolist() == np.trim_zeros(table[key].tolist(), "f")
    assert any("2023-11-01, since the data covers only 30%" in note for note in panel.notes)


@pytest.mark.parametrize(
    ("rows", "freq", "expected"),
    [
        (build_ones("2023-03-01", "2023-04-27"), "MS", [31, 27]),
        (build_ones("2023-03-01", "2023-04-26"), "MS", [31]),
        (build_ones("2023-03-05", "2023-04-30"), "ME", [30]),
        (build_ones("2024-01-01", "2024-01-19", "B"), "W-SUN", [5, 5, 5]),
        (build_ones("2024-01-01", "2024-01-18", "B"), "W-SUN", [5, 5]),
        (
            build_ones("2024-01-01", "2024-01-20").loc[lambda y: y.index.day_of_week < 6],
            "W-SUN",
            [6, 6, 6],
        ),
        (build_ones("2024-01-01", "2024-01-04", "h").between_time("9:00", "17:00"), "D", [9, 9, 9]),
        (build_ones("2024-01-01", "2024-01-03 12:00", "h"), "D", [24, 24]),
        (build_ones("2023-01-01", "2023-08-31", "ME"), "QS", [3, 3]),
        (build_ones("2023-01-01", "2023-09-01", "MS"), "QE", [3, 3, 3]),
        (build_ones("2024-01-01", "2024-02-26", "W-MON"), "MS", [5, 4]),
        (build_ones("2024-03-30", "2024-04-01 05:00", "h").tz_localize("UTC"), "D", [24, 24]),
    ],
)
def test_end_period_is_kept_if_90_percent_covered(rows, freq, expected):
    assert as_series(rows, freq=freq, **SUM).y.tolist() == expected


def test_mistyped_year_does_not_add_years_of_zeros():
    rows = pd.concat(
        [build_ones("2020-01-01", "2020-10-31"), build_ones("2029-10-31", "2029-10-31")]
    )
    with pytest.raises(InputError, match=r"2020-10-31 to 2029-10-31.*--missing"):
        as_series(rows, freq="MS", **SUM)
    assert as_series(rows, freq="MS", missing="gap", **SUM).y.count() == 11


def test_less_than_one_period_is_rejected():
    with pytest.raises(InputError, match="No whole period"):
        as_series(build_ones("2024-01-05", "2024-01-20"), freq="MS", **SUM)


def test_outage_is_a_gap_and_closed_weekdays_are_zeros():
    rows = build_ones("2023-01-02", "2023-12-29").loc[lambda y: y.index.day_of_week < 6]
    rows = rows.drop(rows["2023-06-05":"2023-06-24"].index)
    data = as_series(rows, freq="D", **SUM)
    assert list(data.y.index[data.y.isna()]) == list(pd.date_range("2023-06-04", "2023-06-25"))
    assert data.y["2023-01-08"] == 0
    assert any("outage" in note for note in data.notes)
    assert not as_series(rows, freq="D", missing="zero", **SUM).y.hasnans
    assert as_series(rows, freq="D", missing="gap", **SUM).y.min() == 1


def test_table_wide_outage_is_a_gap_in_sparse_series():
    days = pd.date_range("2023-01-01", periods=200).delete(slice(100, 120))
    frame = pd.DataFrame({"day": days.append(days[::30]), "item": ["a"] * 180 + ["b"] * 6, "v": 1})
    sparse_y = as_panel(frame, id="item", **SUM).series["b"].y
    assert (len(sparse_y), sparse_y.isna().sum(), sparse_y.sum()) == (200, 20, 6)


def test_missing_zero_fills_target_and_forward_fills_regressors(read):
    content = "year,v,price\n2000,1,5\n2001,,6\n2003,4,7\n2004,,8\n"
    data = read(content, known="price", missing="zero")
    assert (data.y.tolist(), data.known["price"].tolist()) == ([1, 0, 0, 4], [5, 6, 6, 7, 8])
