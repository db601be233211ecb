"""The periods and ratios in a panel's Series table, and the subject of a headline."""

import pytest


@pytest.fixture
def parts_page(parts_panel, render_page):
    return render_page(parts_panel)


def test_stale_series_are_last_and_show_their_period(parts_page):
    table = parts_page.find_table("Period")
    assert table.iloc[:, 0].tolist() == ["bolt", "washer", "old large", "old small"]
    assert table["Period"].tolist() == ["Jan to Mar 2020"] * 2 + ["Jan to Mar 2017"] * 2


def test_outlook_prefers_current_series_to_as_many_stale_ones(parts_page):
    assert "data to Dec 2019" in parts_page.text
    assert "over the next 3 months (Jan to Mar 2020)" in parts_page.text


def test_exact_baseline_gives_no_infinite_ratio(parts_page):
    table = parts_page.find_table("Against a baseline").set_index("series")
    assert table.loc["washer", "Against a baseline"] == "baseline exact"
    assert "∞" not in parts_page.text


@pytest.mark.parametrize("fixture_name", ["result", "orders"])
def test_title_replaces_the_column_name_in_the_headline(fixture_name, request, render_page):
    result = request.getfixturevalue(fixture_name)
    assert "sales is forecast to" in render_page(result).text
    assert "This series is forecast to" in render_page(result, title="Outlook for 2020").text
