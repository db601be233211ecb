"""A report shows what preprocessing changed, as `get_adjustments` returns it."""

import json

import numpy as np
import pytest

from selection import RollingOrigin, search


def test_table_and_chart_summarize_the_adjustments(shifted_result, render_page, assert_displayed):
    values = shifted_result.get_adjustments()
    table = render_page(shifted_result).find_table("Adjustment").set_index("Adjustment")
    promo = values["promo"][values["promo"] != 0]
    assert table.loc["promo", "Values changed"] == str(len(promo)) == "18"
    assert_displayed([table.loc["promo", "Mean size"]], [promo.abs().mean()])
    assert table.loc["Outliers", "Time of largest"] == "May 2015"
    assert float(table.loc["Outliers", "Largest removed"]) == pytest.approx(90, abs=10)
    (axes,) = shifted_result.plot("adjustments").axes
    drawn = [line.get_ydata() for line in axes.lines[:2]]
    np.testing.assert_allclose(drawn, values[["value", "adjusted"]].T)


@pytest.mark.parametrize("preprocess", [True, False])
def test_section_exists_only_if_a_value_was_changed(preprocess, tmp_path):
    result = search([5.0] * 12 + [90.0] + [5.0] * 11, 2, spaces="theta", preprocess=preprocess)
    assert ("## Preprocessing" in result.report(tmp_path / "r.md").read_text()) == preprocess
    row = {"adjustment": "outliers", "count": 1, "mean_size": 85, "largest_removed": 85, "time": 12}
    assert json.loads(result.to_json())["adjustments"] == [row] * preprocess


def test_omitted_values_are_counted(sales, render_page):
    result = search(sales.where(sales.index >= "2011", 0), 3, spaces="theta", n_jobs=1)
    table = render_page(result).find_table("Adjustment").set_index("Adjustment")
    omitted_count = result.get_adjustments()["adjusted"].isna().sum()
    assert int(table.loc["Imputed or omitted", "Values changed"]) == omitted_count >= 12


def test_chart_of_a_long_series_shows_the_last_change():
    y = np.random.default_rng(0).normal(50, 1, 1_800)
    y[700] = 400
    result = search(y, 2, spaces="theta", cv=RollingOrigin(folds=2), n_jobs=1)
    (axes,) = result.plot("adjustments").axes
    np.testing.assert_allclose(axes.lines[0].get_ydata(), y[200:1_200])
