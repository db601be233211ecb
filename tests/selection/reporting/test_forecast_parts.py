"""A report shows the parts of the forecast, as `decompose_forecast` returns them."""

import json

import numpy as np
import pandas as pd
import pytest

from selection import Custom, search
from selection.reporting import forecast_parts


def test_page_and_dataset_have_the_parts(shifted_result, render_page, assert_displayed):
    parts = shifted_result.decompose_forecast()
    table = render_page(shifted_result).find_table("Trend", "Season", "Forecast")
    assert_displayed(table["Trend"], parts["trend"])
    assert_displayed(table["Season"], parts["seasonal"])
    assert_displayed(table["Forecast"], shifted_result.forecast()["forecast"])
    rows = pd.DataFrame(json.loads(shifted_result.to_json())["forecast_parts"])
    np.testing.assert_allclose(rows[list(parts)], parts)


def test_markdown_workbook_and_plot_have_the_parts(result, tmp_path):
    assert "| Time | Trend | Season | Forecast |" in result.report(tmp_path / "r.md").read_text()
    sheet = pd.read_excel(result.report(tmp_path / "r.xlsx"), "Forecast parts", engine="openpyxl")
    parts = result.decompose_forecast()
    np.testing.assert_allclose(sheet[["trend", "seasonal"]], parts)
    plots = result.plot("forecast_parts").axes
    np.testing.assert_allclose([axes.lines[0].get_ydata() for axes in plots], parts.T)
    assert plots[1].get_ylim()[0] <= parts["seasonal"].min() < 0


def test_smallest_parts_are_summed(render_page):
    names, rng = ["origin", *"abcdef"], np.random.default_rng(0)
    frame = pd.DataFrame(0.0, range(30), names).assign(y=rng.normal(size=30))
    frame.loc[0, names] = 1.0
    future = pd.DataFrame([[70.0, 60, 50, 40, 30, 20, 10]], [30], names)
    space = Custom(lambda y, horizon, known: 5 + known[-horizon:].sum(axis=1), name="sum")
    result = search(frame, 1, target="y", known=names, future=future, spaces=space).choose("sum")
    table = render_page(result).find_table("Trend", "Other parts").drop(columns="Time")
    expected = {"Trend": 5, "origin (part)": 70, "a": 60, "b": 50, "c": 40, "Other parts": 60}
    assert table.iloc[0].astype(float).to_dict() == expected | {"Forecast": 285}


def test_report_says_why_a_model_has_no_parts(read_page, tmp_path):
    space = Custom(lambda y, horizon: [1.0, 2.0], name="fixed")
    result = search(list(range(24)), 2, spaces=space).choose("fixed")
    assert "fixed fails on one" in read_page(result.report(tmp_path / "report.html")).text
    assert json.loads(result.to_json())["forecast_parts"] == []


def test_other_charts_and_a_panel_do_not_decompose(result, panel, write_page, monkeypatch):
    monkeypatch.setattr(
        forecast_parts, "decompose_model_forecast", lambda *_: pytest.fail("decomposed")
    )
    result.plot("leaderboard")
    write_page(panel)


def test_long_horizon_is_truncated_only_in_the_page(sales, render_page):
    result = search(sales, 3, spaces="theta", n_jobs=1).update(horizon=200)
    page = render_page(result)
    assert len(page.find_table("Trend", "Season")) == 168
    assert "the first 168 steps" in page.text
    assert len(json.loads(result.to_json())["forecast_parts"]) == 200


def test_average_lists_its_members_with_their_weights(result, render_page, assert_displayed):
    table = render_page(result).find_table("Weight")
    assert result.recommended.name == "SARIMA average"
    assert table["Model"].tolist() == result.recommended.params.index.tolist()
    assert_displayed(table["Weight"], 100 * result.recommended.params)
