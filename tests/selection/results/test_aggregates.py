"""Panels that hold their own totals or unlike targets, and the order of a panel's rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from selection import InputError, load, read_series, search_many
from selection.data import as_panel
from selection.results.aggregates import find_aggregates

MONTHS = pd.date_range("2020-01-01", periods=36, freq="MS", name="month")
IDS = ["region", "item"]
OPTIONS = {"spaces": "theta", "n_jobs": 1, "progress": False}


def simulate_values(series_count, seed=0):
    season = 1 + 0.2 * np.sin(np.arange(len(MONTHS)) * np.pi / 6)
    return np.random.default_rng(seed).normal(100 * season, 8, (series_count, len(MONTHS)))


def build_table(values):
    series = {key: pd.Series(row, MONTHS) for key, row in values.items()}
    return pd.concat(series, names=IDS).rename("y").reset_index()


def build_hierarchy(label):
    """Return a region-by-item table, and the same with all its margins under the id `label`."""
    keys = [(region, item) for region in ("north", "south") for item in "ab"]
    bottom = build_table(dict(zip(keys, simulate_values(4), strict=True)))
    margins = [
        bottom.groupby([*kept_columns, "month"], as_index=False)["y"]
        .sum()
        .assign(**{name: label for name in IDS if name not in kept_columns})
        for kept_columns in (["region"], ["item"], [])
    ]
    return bottom, pd.concat([*margins, bottom], ignore_index=True)[list(bottom)]


def detect_totals(values):
    panel = as_panel({key: pd.Series(row, MONTHS) for key, row in values.items()})
    return find_aggregates(panel.series, 1)


@pytest.mark.parametrize("label", ["Total", "Insgesamt", None])
def test_sums_equal_those_of_the_panel_without_its_totals(label, tmp_path):
    bottom, table = build_hierarchy(label)
    expected, result = (search_many(rows, 3, id=IDS, **OPTIONS) for rows in (bottom, table))
    result = load(result.save(tmp_path / "run"))
    assert len(result) == 9
    assert any(note.startswith("5 series are totals") for note in result.notes)
    for by in ([], ["region"], ["item"]):
        pd.testing.assert_frame_equal(result.forecast(by=by), expected.forecast(by=by))
        pd.testing.assert_frame_equal(result.total(by=by), expected.total(by=by))
    assert "The sum of all 4 series" in result.report(tmp_path / "report.md").read_text()


@pytest.mark.slow
def test_reconciliation_excludes_totals():
    bottom, table = build_hierarchy("Total")
    result = search_many(table, 3, id=IDS, n_jobs=1)
    reconciled_ids = [
        key
        for key, run in result.run.series.items()
        if run.forecast.reconciliation_shift is not None
    ]
    assert reconciled_ids == list(bottom.groupby(IDS).groups)
    expected = 400 * (1 + 0.2 * np.sin(np.arange(36, 39) * np.pi / 6))
    np.testing.assert_allclose(result.forecast(by=[])["mean"], expected, rtol=0.06)


def test_rounded_nested_totals_are_detected_in_one_id_column():
    a, b, c, d = simulate_values(4) * 10
    values = {"EU": a + b + c + d, "DE": a + b, "FR": c + d, "DE1": a, "DE2": b, "FR1": c, "FR2": d}
    assert detect_totals({key: row.round() for key, row in values.items()}) == ["EU", "DE", "FR"]


def test_total_is_detected_with_negative_values_gaps_and_late_members():
    a, b, c = simulate_values(3) * [[1], [-3], [1]]
    c[:20] = np.nan
    total = a + b + np.nan_to_num(c)
    a[5] = np.nan
    assert detect_totals({"a": a, "b": b, "c": c, "net": total}) == ["net"]


def test_label_marks_a_total_only_if_it_covers_the_other_series():
    a, b, unlisted = simulate_values(3)
    assert detect_totals({"a": a, "b": b, "Total": a + b + unlisted}) == ["Total"]
    assert detect_totals({"a": a, "b": b, "Total": unlisted}) == []


def test_coincidences_are_not_totals():
    scales = np.array([[1], [2], [3]])
    assert detect_totals(dict(enumerate(simulate_values(1) * scales))) == []
    assert detect_totals(dict(enumerate(np.ones(len(MONTHS)) * scales))) == []
    for seed in range(20):
        assert detect_totals(dict(enumerate(simulate_values(3, seed) * scales))) == []
        counts = np.random.default_rng(seed).poisson(0.2 * scales, (3, len(MONTHS)))
        assert detect_totals(dict(enumerate(counts))) == []


def test_duplicate_beside_a_short_series_is_not_a_total():
    values = np.random.default_rng(0).normal(100, 8, 120)
    long = pd.Series(values, pd.date_range("2010", periods=120, freq="MS"))
    assert find_aggregates(as_panel({"a": long, "b": long, "c": long[-8:]}).series, 1) == []


def test_blank_ids_are_read_as_totals():
    path = Path(__file__).with_name("blank_hierarchy_levels.csv")
    panel = read_series(path, id=["Comunidades y Ciudades Autónomas", "Provincias"])
    assert {key: (len(data.y), data.y.sum()) for key, data in panel.series.items()} == {
        ("(blank)", "(blank)"): (14, 18_462_105),
        ("01 Norte", "(blank)"): (14, 18_462_105),
        ("01 Norte", "04 Valle"): (14, 12_779_583),
        ("01 Norte", "11 Río"): (14, 5_682_522),
    }
    assert find_aggregates(panel.series, 2) == list(panel.series)[:2]


def test_blank_ids_that_are_not_totals_are_refused():
    table, _ = build_hierarchy("Total")
    with pytest.raises(InputError, match="Row 7 has no id in column 'region'"):
        read_series(table.assign(region=table["region"].mask(table.index == 7)), id=IDS)
    blank = table.assign(region=table["region"].mask(table.index < len(MONTHS)))
    blank.loc[blank["region"].isna(), "y"] /= 2
    with pytest.raises(InputError, match="blank id is accepted only for a total"):
        search_many(blank, 3, id=IDS, **OPTIONS)
    with pytest.raises(InputError, match="has no id in column 'region'"):
        search_many(table, 3, id=IDS, **OPTIONS).update(blank)


@pytest.mark.parametrize("is_long", [False, True])
def test_unlike_targets_are_not_added_in_the_headline(is_long, tmp_path):
    values = simulate_values(3).T * [1000, 0.03, 0.07]
    table = pd.DataFrame(values, MONTHS, ["sales", "fuel_price", "unemployment"]).reset_index()
    table, reading = (table.melt("month"), {"id": "variable"}) if is_long else (table, {})
    result = search_many(table, 3, **reading, **OPTIONS)
    text = result.report(tmp_path / "report.md").read_text()
    assert "The sum of" not in text
    assert "Typical error per series" not in text
    assert "may measure different things" in text
    assert "The sum of all 3" in result.report(tmp_path / "report.md", units="kg").read_text()


@pytest.mark.slow
def test_row_order_does_not_change_forecasts():
    table, _ = build_hierarchy("Total")
    results = [
        search_many(rows, 3, id=IDS, spaces=["default", "boosting"], n_jobs=1)
        for rows in (table, table.sample(frac=1, random_state=0))
    ]
    assert list(results[0]) != list(results[1])
    for name in ("forecast", "total"):
        expected, actual = (getattr(r, name)().set_index(IDS).sort_index() for r in results)
        pd.testing.assert_frame_equal(actual, expected, check_exact=True)
    pd.testing.assert_frame_equal(results[1].leaderboard, results[0].leaderboard)
