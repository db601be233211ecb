"""Layout, contrast, chart readouts and history navigation of the HTML report in Chromium."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from reports.document import Document, Section, Summary, Table
from reports.html import render_page
from selection import search_many

pytestmark = pytest.mark.slow

LONG_ID = "Brake_pad_front_left_ceramic_extended_warranty_OEM_000123456789"
LONG_NAME = "Net_weekly_sales_after_returns_and_discounts_in_all_channels"
UNITS = "constant US dollars"


@pytest.fixture(scope="module")
def long_text_html(sales, tmp_path_factory):
    """A panel with long ids, column names and units, whose total is about 80 million."""
    series = {key: 1e5 * sales[-48:].rename(LONG_NAME) for key in (LONG_ID, "b", "c")}
    frame = pd.concat(series, names=["part", "month"]).reset_index()
    panel = search_many(frame, 6, id="part", spaces="theta", n_jobs=1)
    path = tmp_path_factory.mktemp("long_text") / "report.html"
    return panel.report(path, title=LONG_NAME, units=UNITS, quantiles=[0.9, 0.95])


def read_all_tooltips(page, title):
    """Return the lines of each tooltip of the static chart `title`, as the arrow key shows them."""
    script = """chart => Array.from({ length: 100 }, () => {
        chart.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" }));
        return [...chart.querySelector(".tooltip").children].map(line => line.textContent);
    })"""
    return page.locator(f"[aria-label^='{title}.']").evaluate(script)


@pytest.mark.parametrize(
    ("css", "violation"),
    [
        ("h1 { width: 3000px }", "overflow: HTML"),
        ("h1 { width: 20px; white-space: nowrap; overflow: hidden }", "clipped: Forecast of"),
        ("td { font-size: 40px; word-break: break-all }", "broken: baseline"),
        (".area text { translate: -8px }", "clipped: 2"),
        (".area text { font-size: 80px }", "overlap: "),
        ("h1 { color: #888 }", "contrast: Forecast of"),
        ("#specialist svg path { fill: #78b2ff !important }", "contrast: 0.0"),
    ],
)
def test_page_checks_detect_planted_violations(open_page, html, find_violations, css, violation):
    page = open_page(html)
    page.get_by_text("ARIMA orders").click()
    page.add_style_tag(content=css)
    assert any(text.startswith(violation) for text in find_violations(page))


def test_series_report_is_legible(open_page, screen, html, assert_legible):
    assert_legible(open_page(html, **screen))
    assert html.stat().st_size < 1_500_000


def test_long_text_is_legible(open_page, screen, long_text_html, assert_legible):
    page = open_page(long_text_html, **screen)
    assert "80M" in page.locator("header .area text").all_text_contents()
    assert page.locator("header .axis-label").inner_text() == f"{LONG_NAME} ({UNITS})"
    assert_legible(page)
    page.locator("#series").get_by_role("button", name=LONG_ID).click()
    assert_legible(page)


def test_stale_parts_and_their_quantiles_are_legible(
    open_page, screen, parts_panel, write_page, assert_legible, assert_displayed
):
    page = open_page(write_page(parts_panel, quantiles=0.95), **screen)
    rows = page.locator("#series tbody tr")
    assert re.match(r"washer.*Jan to Mar 2020.*baseline exact", rows.nth(1).text_content())
    assert re.match(r"old large.*Jan to Mar 2017", rows.nth(2).text_content())
    assert_legible(page)
    rows.get_by_role("button", name="bolt").click()
    figure = page.locator("dialog .key-figures div", has_text="95% quantile of the total")
    expected = parts_panel.total(quantiles=0.95).query("series == 'bolt'")["q95"]
    assert_displayed([figure.locator("b").inner_text()], expected)
    expected = parts_panel.forecast(quantiles=0.95).query("series == 'bolt'")["q95"]
    assert_displayed(page.locator("dialog [data-label='95% quantile']").all_inner_texts(), expected)
    assert_legible(page)


def test_stacked_rows_label_each_value(open_page, screen, long_text_html):
    table = open_page(long_text_html, **screen).locator("#series .table")
    headings = table.locator("thead [role=button]").all_inner_texts()[1:]
    cells = table.locator("tbody tr").first.locator("td")
    labels = cells.evaluate_all("cells => cells.map(e => getComputedStyle(e, '::before').content)")
    is_phone = screen.get("has_touch")
    assert labels == [f'"{heading.strip()}"' if is_phone else "none" for heading in headings]


def test_value_label_escapes_its_heading(open_page, phone, tmp_path):
    heading = '"}</style><img src=x> \\ 東京'
    table = Table(pd.DataFrame({heading: ["long text " * 9]}))
    path = tmp_path / "report.html"
    path.write_bytes(render_page(Document(Summary("", "", ""), None, [Section("A", [table])])))
    cell = open_page(path, **phone).locator("td")
    assert json.loads(cell.evaluate("e => getComputedStyle(e, '::before').content")) == heading


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_lowest_aic_has_the_darkest_cell(open_page, screen, html, scheme):
    page = open_page(html, **screen)
    page.emulate_media(color_scheme=scheme)
    chart = page.locator("[aria-label^='AIC over the orders']")
    cells = chart.locator("svg").first.locator("path[style*='stroke: var(--background)']")
    fills = cells.evaluate_all("cells => cells.map(cell => getComputedStyle(cell).fill)")
    brightness = [sum(map(int, re.findall(r"\d+", fill))) for fill in fills[:9]]
    texts = chart.locator("svg").first.locator("text[style*='font-size: 8px']").all_text_contents()
    order = np.argsort([float(text.lstrip(">")) for text in texts[:9]])
    assert np.take(brightness, order).tolist() == sorted(brightness)
    assert min(brightness) < max(brightness)


def test_chart_readouts_match_the_folds_and_the_holdout(open_page, screen, html, result, sales):
    page = open_page(html, **screen)
    first_fold = result.backtests.query("origin == origin.min()")
    origin, first, last = first_fold["origin"].iloc[0], *first_fold["time"].agg(["min", "max"])
    lines = {line for title, line in read_all_tooltips(page, "The folds") if title == "Backtest 1"}
    start = f"{first:%b}" if first.year == last.year else f"{first:%b %Y}"
    assert lines == {
        f"Learned from: Jan 2010 to {origin:%b %Y}",
        f"Forecast: {start} to {last:%b %Y}",
        "Held out: Jan to Dec 2019",
    }
    forecast_times = {
        title
        for title, *lines in read_all_tooltips(page, "Forecast against holdout")
        if any(line.startswith("Forecast") for line in lines)
    }
    assert forecast_times == set(sales.index[-12:].strftime("%b %Y"))


def test_back_closes_a_card_and_stays_in_the_report(open_page, screen, long_text_html):
    page = open_page(long_text_html, **screen)
    card, report_url = page.locator("dialog"), page.url
    for close_card in (
        page.go_back,
        lambda: page.keyboard.press("Escape"),
        lambda: card.get_by_label("Close").evaluate("button => [button.click(), button.click()]"),
    ):
        page.locator("#series").get_by_role("button", name=LONG_ID).click()
        card.get_by_label("Next").click()
        title = card.locator("h2").inner_text()
        close_card()
        card.wait_for(state="hidden")
        assert page.url == report_url
        assert page.evaluate("history.state") is None
    page.go_forward()
    card.wait_for()
    assert card.locator("h2").inner_text() == title != LONG_ID


def test_back_restores_a_filter_with_its_rows(open_page, screen, long_text_html):
    page = open_page(long_text_html, **screen)
    table = page.locator("#series .table")
    table.get_by_label("Filter rows").fill("brake")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("body.ready")
    assert table.get_by_label("Filter rows").input_value() == "brake"
    assert table.locator("tbody .card-link:visible").all_inner_texts() == [LONG_ID]
