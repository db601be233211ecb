"""Axis labels and captions of a report describe the values beside them."""

import json

import numpy as np
import pandas as pd
import pytest


def test_charts_of_the_bias_loss_are_labeled_as_absolute(result):
    reranked = result.rerank(metric="bias")
    axes = reranked.plot("leaderboard").axes[0]
    bias = reranked.leaderboard.set_index("model")["bias"]
    assert bias["Seasonal naive"] < 0 < np.mean(axes.get_xlim())
    assert axes.get_xlabel() == "Absolute bias"
    assert reranked.plot("aic_vs_error").axes[0].get_ylabel() == "Absolute bias in backtests"
    assert result.plot("leaderboard").axes[0].get_xlabel() == "MASE"


@pytest.mark.parametrize(
    ("fixture_name", "source"), [("panel", "holdout"), ("parts_panel", "backtests")]
)
def test_series_table_names_the_source_of_its_errors(fixture_name, source, request, render_page):
    page = render_page(request.getfixturevalue(fixture_name))
    assert f"Source of the typical error: {source}." in page.text


def test_only_html_says_that_a_name_opens_a_card(parts_panel, render_page, tmp_path):
    assert "A name opens that series." in render_page(parts_panel).text
    assert "A name opens" not in parts_panel.report(tmp_path / "r.md").read_text("utf-8")


def test_xlsx_and_json_have_the_margins_that_markdown_refers_to(parts_panel, tmp_path):
    path = parts_panel.report(tmp_path / "r.xlsx")
    sheets = pd.read_excel(path, sheet_name=None, engine="openpyxl")
    tables = json.loads(parts_panel.to_json())
    for name, sheet in (("best_models", "Best models"), ("family_wins", "Family wins")):
        for frame in (sheets[sheet], pd.DataFrame(tables[name])):
            pd.testing.assert_frame_equal(frame, getattr(parts_panel, name), check_dtype=False)
