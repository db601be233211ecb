"""Sorting, searching, headings and number formats of the HTML report's tables in Chromium."""

import itertools
from dataclasses import replace

import pandas as pd
import pytest

from reports.document import Document, Section, Summary, Table
from reports.html import render_page
from reports.numbers import format_number
from selection import RollingOrigin, search_many

pytestmark = pytest.mark.slow


def test_enter_selects_the_exact_name_before_a_better_ranked_match(open_page, html):
    page = open_page(html)
    table = page.locator("#leaderboard .sortable")
    table.get_by_label("Filter rows").fill("naive")
    assert table.locator(".card-link:visible").all_inner_texts() == ["Seasonal naive", "Naive"]
    page.keyboard.press("Enter")
    selected = page.get_by_label("Second model").locator("option:checked").inner_text()
    assert selected.startswith("Naive (rank ")


def test_periods_sort_by_time(open_page, screen, sales, write_page):
    series = {
        "current": sales[-36:],
        "oldest": sales["2013":"2016-08"],
        "older": sales["2014":"2017-03"],
        "failed": sales[:1],
    }
    panel = search_many(series, 3, spaces="theta", cv=RollingOrigin(folds=3), n_jobs=1)
    table = open_page(write_page(panel), **screen).locator("#series .sortable")
    expected = ["Sep to Nov 2016", "Apr to Jun 2017", "Jan to Mar 2020"]
    for periods in (expected, expected[::-1]):
        table.get_by_role("button", name="Period").click()
        assert table.locator("tbody td:nth-child(2)").all_text_contents() == [*periods, ""]


@pytest.mark.parametrize("units", ["passengers", "x" * 200], ids=["word", "long"])
def test_units_of_narrow_columns_are_legible(open_page, screen, units, tmp_path, find_violations):
    frame = pd.DataFrame({"name": ["Theta"], **{column: [1] for column in "abcde"}})
    table = Table(frame, row_header="name", units=dict.fromkeys("abcde", units))
    tables = [table, replace(table, frame=frame.assign(reason="long text " * 30))]
    path = tmp_path / "report.html"
    path.write_bytes(render_page(Document(Summary("", "", ""), None, [Section("A", tables)])))
    assert find_violations(open_page(path, **screen)) == []


def test_javascript_formats_numbers_as_python_does(open_page, html):
    mantissas = [0.0, 1.0, -1.0, 2.1725762271, -9.9996]
    cases = [
        (mantissa * 10.0**power, power + offset)
        for mantissa, power, offset in itertools.product(
            mantissas, [-20, -7, -4, 0, 5, 17], [-3, 0, 2]
        )
    ]
    texts = open_page(html).evaluate("cases => cases.map(pair => formatNumber(...pair))", cases)
    assert texts == list(itertools.starmap(format_number, cases))
