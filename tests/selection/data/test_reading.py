"""Reading of in-memory data, regressors and panels."""

import io

import numpy as np
import pandas as pd
import pytest

from selection import InputError
from selection.data import as_panel, as_series, read_future, split_future

NAN = np.nan
MONTHS = pd.date_range("2024-01-01", periods=4, freq="MS")
PROMOTIONS = """month,units,price,deal,rain
2023-12,,9,none,0
2024-01,1,5,none,1
2024-02,,,,2
2024-03,3,6,Flyer,3
2024-04,,7,flyer,4
2024-05,,8,none,
2024-06,,,,
"""


@pytest.mark.parametrize(
    "data",
    [
        pd.Series([1, NAN, 3, 4], MONTHS),
        pd.Series([4, 1, 3], MONTHS[[3, 0, 2]]),
        pd.Series([1, None, 3, 4], MONTHS.to_period(), dtype="Int64"),
        pd.Series([1, None, 3, 4], MONTHS.date, dtype=object),
        pd.Series(["1", "", "3", "4"], MONTHS.strftime("%b %Y")),
        pd.DataFrame({"v": [1, NAN, 3, 4]}, MONTHS),
        pd.DataFrame({"v": [1, NAN, 3, 4], "when": MONTHS}, [7, 3, 9, 1]),
        pd.DataFrame({"v": [1, NAN, 3, 4], "when": MONTHS}).convert_dtypes(dtype_backend="pyarrow"),
        pd.DataFrame({"year": 2024, "month": [1, 3, 4], "v": [1, 3, 4]}),
    ],
)
def test_pandas_inputs_are_read_without_mutation(data):
    before = data.copy(deep=True)
    series = as_series(data)
    assert (list(series.y.index), series.y.index.freqstr) == (list(MONTHS), "MS")
    np.testing.assert_array_equal(series.y.to_numpy(), np.array([1, NAN, 3, 4]), strict=True)
    assert series.known.shape == series.observed.shape == (4, 0)
    series.y.iloc[0] = 99
    assert data.equals(before)


@pytest.mark.parametrize(
    "data",
    [[1, None, 3], (1, pd.NA, 3), np.array([1, NAN, 3]), np.ma.masked_equal([1, 2, 3], 2)],
)
def test_arrays_are_read_with_gaps(data):
    series = as_series(data)
    np.testing.assert_array_equal(series.y, [1, NAN, 3])
    assert (series.seasons, list(series.build_future_index(2))) == ((), [3, 4])


def test_integer_index_gives_step_numbers():
    series = as_series(pd.Series([3.0, 1, 2], [2020, 2000, 2005]))
    np.testing.assert_array_equal(series.y, [1, 2, NAN, NAN, 3])
    assert list(series.build_future_index(1)) == [2025]


@pytest.mark.parametrize(
    "data",
    [
        [],
        [None, NAN],
        ["a", "b"],
        [1, np.inf],
        [1 + 2j, 3],
        [[1, 2], [3, 4]],
        [[1, 2], [3]],
        5,
        None,
        {"a": [1, 2]},
        pd.DataFrame(),
        pd.Series(MONTHS),
        pd.Series([1, 2], ["a", "b"]),
        pd.Series([1, 2], [MONTHS[0], pd.NaT]),
        pd.Series([1, 2], [0, 0]),
        pd.DataFrame({"unique_id": "a", "ds": MONTHS, "y": 1}),
    ],
)
def test_unusable_input_is_rejected(data):
    with pytest.raises(InputError):
        as_series(data)


@pytest.mark.parametrize(
    "options",
    [{"season_length": length} for length in (0, -1, 2.5, "12", True, NAN, [7, 0])]
    + [{"freq": "often"}, {"duplicates": "max"}, {"horizon": 3}, {"known": "price"}],
)
def test_invalid_options_are_rejected(options):
    with pytest.raises(InputError):
        as_series(pd.Series(1.0, MONTHS), **options)


def test_season_length_overrides_inferred_seasons():
    series = as_series([1, 2, 3], season_length=[168, 24])
    assert series.seasons == (24, 168)
    assert as_series(series) is series
    nonseasonal = as_series(series, season_length=1)
    assert (nonseasonal.seasons, nonseasonal.notes[-1]) == ((), "Season length: none, as given.")
    with pytest.raises(InputError, match="already read"):
        as_series(series, known="price")


def test_repr_summarizes_series_and_panel():
    series = as_series(pd.Series(1.0, MONTHS, name="v"))
    assert (
        repr(series) == "TimeSeries('v', 4 steps, 2024-01-01 to 2024-04-01, freq=MS, seasons=(12,))"
    )
    assert repr(as_panel({1: series, 2: []})) == "Panel(1 series by 'series', 1 unusable)"


def test_known_regressors_keep_future_rows(read):
    data = read(PROMOTIONS, known=["price", "deal"], observed="rain")
    np.testing.assert_array_equal(data.y, [1, NAN, 3])
    np.testing.assert_array_equal(data.known["price"], [5, NAN, 6, 7, 8])
    assert data.observed["rain"].tolist() == [1, 2, 3]
    assert sum(note.startswith("Trimmed") for note in data.notes) == 2
    assert read_future(None, data, 2).to_dict("list") == {
        "price": [7, 8],
        "deal": ["Flyer", "none"],
    }
    with pytest.raises(InputError, match="'price' has none at 2024-06-01; 'deal'"):
        read_future(None, data, 3)


def test_missing_known_regressor_at_observed_step_is_rejected(read):
    with pytest.raises(InputError, match="'price' has none at 2024-03-01"):
        read(PROMOTIONS.replace("3,6", "3,"), target="units", known="price")


@pytest.mark.parametrize(
    "future",
    [
        pd.DataFrame({"price": [1.5, 2, 3]}),
        pd.DataFrame({"price": [1.5, 2]}, index=[40, 41]),
        pd.DataFrame({"price": [0, 1.5, 2]}, pd.date_range("2024-03", periods=3, freq="MS")),
        pd.DataFrame({"price": [1.5, 2]}, pd.period_range("2024-04", periods=2, freq="M")),
        pd.DataFrame({"Month": ["2024-05-31", "2024-04-30"], "Price": [2, 1.5]}),
        "month;price\n01/04/2024;1,5\n01/05/2024;2\n",
        "price\n1.5\n2\n",
    ],
)
def test_read_future_accepts_frames_and_files(read, future):
    data = read(PROMOTIONS, target="units", known="price")
    known = read_future(io.StringIO(future) if isinstance(future, str) else future, data, 2)
    assert (known["price"].tolist(), list(known.index)) == (
        [1.5, 2],
        list(data.build_future_index(2)),
    )


@pytest.mark.parametrize(
    ("future", "message"),
    [
        (pd.DataFrame({"cost": [1]}), "'price'"),
        (pd.DataFrame({"price": [1]}), "2024-05-01"),
        (pd.DataFrame({"price": ["1", "cheap"]}), "'cheap'"),
        (pd.DataFrame({"price": [1, 2]}, MONTHS[:2]), "2024-04-01, 2024-05-01"),
        (pd.DataFrame({"price": [1, 2]}, MONTHS[[3, 3]]), "more than one row"),
    ],
)
def test_read_future_rejects_incomplete_table(future, message):
    data = as_series(pd.DataFrame({"v": 1, "price": 2}, MONTHS[:3]), known="price")
    with pytest.raises(InputError, match=message):
        read_future(future, data, 2)


def test_read_future_aligns_step_numbers():
    data = as_series(pd.DataFrame({"v": [1, 2, 3], "price": 2}), known="price")
    for index in ([0, 1], [3, 4]):
        future = pd.DataFrame({"price": [5, 6]}, index)
        assert read_future(future, data, 2)["price"].to_dict() == {3: 5, 4: 6}


def test_split_future_assigns_rows_by_id():
    frame = pd.DataFrame({"shop": [1, 1, 2, 2], "month": [*MONTHS[:2]] * 2, "v": 1, "price": 2})
    panel = as_panel(frame, id="shop", known="price")
    futures = split_future(io.StringIO("Shop;month;price\n2;2024-03;1,250\n1;2024-03;0,5\n"), panel)
    prices = {key: read_future(futures[key], panel.series[key], 1).iloc[0, 0] for key in (1, 2)}
    assert prices == {1: 0.5, 2: 1.25}
    shared = split_future(pd.DataFrame({"price": [9]}), panel)
    assert [read_future(shared[key], panel.series[key], 1).iloc[0, 0] for key in (1, 2)] == [9, 9]


def collect_values(panel):
    return {key: data.y.fillna(-1).tolist() for key, data in panel.series.items()}


def test_long_wide_and_mapped_panels_agree():
    wide = pd.DataFrame({7: [1, 2, 3, 4], 8: [NAN, 5, 6, NAN]}, MONTHS.rename("ds"))
    long = wide.reset_index().melt("ds", var_name="unique_id", value_name="y").assign(extra=1)
    stacked = long.set_index(["unique_id", "ds"])["y"]
    for data in (wide, wide.T, long, stacked, dict(wide.items()), io.StringIO(long.to_csv())):
        panel = as_panel(data)
        assert collect_values(panel) == {7: [1, 2, 3, 4], 8: [5, 6]}
        assert [type(key) for key in panel.series] == [int, int]
    assert as_panel(panel, season_length=2).series[7].seasons == (2,)


def test_unusable_series_does_not_fail_the_panel(read):
    rows = {
        "good": "2024-01,1|2024-02,2|2024-03,3|2024-04,4",
        "NA": "2024-01,1|2024-03,3",
        "new": "2024-04,9",
        "blank": "2024-01,|2024-02,",
        "dirty": "2024-01,1|2024-02,oops",
        "twice": "2024-01,1|2024-01,2|2024-02,2",
        "undated": "2024-01,1|2024-13,2",
    }
    lines = (f"{key},{row}\n" for key, text in rows.items() for row in text.split("|"))
    panel = read("shop,month,v\n" + "".join(lines), id="shop")
    assert collect_values(panel) == {"good": [1, 2, 3, 4], "NA": [1, -1, 3], "new": [9]}
    assert set(panel.failures) == {"blank", "dirty", "twice", "undated"}
    assert "Row 12 of column 'v' holds 'oops'" in panel.failures["dirty"]
    assert "Left out 4 series" in panel.notes[-1]


def test_panel_keeps_mixed_frequencies():
    freqs = ("W-MON", "W-THU", "MS")
    panel = as_panel(
        {alias: pd.Series(1.0, pd.date_range("2024", periods=20, freq=alias)) for alias in freqs}
    )
    assert tuple(data.y.index.freqstr for data in panel.series.values()) == freqs


def test_id_spellings_are_merged_unless_times_overlap(read):
    content = "shop,year,v\nNord,2000,1\nNord,2001,2\nNord.,2002,3\n"
    assert collect_values(read(content, id="shop")) == {"Nord": [1, 2, 3]}
    assert collect_values(read(content + "Nord.,2001,4\n", id="shop")) == {
        "Nord": [1, 2],
        "Nord.": [4, 3],
    }


def test_ids_that_differ_in_case_are_different(read):
    content = "shop,year,v\naB3,2000,1\naB3,2001,2\nAb3,2002,3\nAb3,2003,4\n"
    assert collect_values(read(content, id="shop")) == {"aB3": [1, 2], "Ab3": [3, 4]}
    assert any("only in case: 'aB3', 'Ab3'" in note for note in read(content, id="shop").notes)
