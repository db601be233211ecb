"""Interactive behavior of the HTML report in Chromium, at laptop and phone sizes."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from selection import search, search_many

pytestmark = pytest.mark.slow

NUMBER = r"−?[\d,]+(?:\.\d+)?"


@pytest.fixture(scope="module")
def hourly_result():
    steps, noise = np.arange(5_000), np.random.default_rng(0).normal(size=5_000)
    times = pd.date_range("2020", periods=5_000, freq="h", tz="Europe/Madrid")
    y = pd.Series(10 * np.sin(steps * np.pi / 12) + noise, times).round(2)
    return search(y, 6, spaces="theta", n_jobs=1)


@pytest.fixture(scope="module")
def hourly_html(hourly_result, tmp_path_factory):
    return hourly_result.report(tmp_path_factory.mktemp("hourly") / "report.html")


def get_row_names(table):
    rows = table.locator("tbody tr:visible > th")
    return rows.evaluate_all("cells => cells.map(cell => cell.firstChild.textContent.trim())")


def expand_sections(page):
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")


def read_tooltip(chart):
    """Return the tooltip's title, and its numbers by label."""
    title, *lines = chart.locator(".tooltip").inner_text().splitlines()
    pairs = (line.split(": ") for line in lines)
    return title, {label: re.findall(NUMBER, values) for label, values in pairs}


def move_pointer(chart, fraction, screen):
    """Tap or hover at `fraction` of the chart's width."""
    box = chart.bounding_box()
    position = {"x": fraction * (box["width"] - 2), "y": box["height"] / 2}
    (chart.tap if screen.get("has_touch") else chart.hover)(position=position)


def get_top(page, selector):
    return page.locator(selector).first.bounding_box()["y"]


def assert_vertical_order(page, selectors):
    tops = [get_top(page, selector) for selector in selectors.split(", ")]
    assert tops == sorted(tops)


def test_tooltips_show_exact_values(open_page, screen, html, result, sales, assert_displayed):
    page, forecast = open_page(html, **screen), result.forecast()
    chart = page.locator("header .area")
    move_pointer(chart, 1, screen)
    title, values = read_tooltip(chart)
    assert title == "Jun 2020"
    assert_displayed(
        [*values["Forecast"], *values["80% range"], *values["95% range"]], forecast.iloc[-1, :5]
    )
    chart.press("Home")
    chart.press("ArrowRight")
    title, values = read_tooltip(chart)
    assert title == "Feb 2010"
    assert_displayed(values["Actual"], [sales.iloc[1]])

    name = result.recommended.name
    backtests = result.backtests.query("model == @name")
    absolute_errors = (backtests["forecast"] - backtests["actual"]).abs()
    scales = result.run.single_series.ranking.actuals.mase_scales[backtests["fold"] - 1]
    lead_scores = (absolute_errors / scales).groupby(backtests["lead"]).mean()
    chart = page.locator("[aria-label^='Error by lead']")
    move_pointer(chart, 1, screen)
    assert read_tooltip(chart)[0] == "Lead 6"
    chart.press("ArrowLeft")
    assert_displayed(read_tooltip(chart)[1][name], [lead_scores[5]])

    expand_sections(page)
    for chart in page.locator("figure [tabindex]").all():
        chart.press("End")
        assert re.search(r"\d", chart.locator(".tooltip:visible").inner_text())


@pytest.mark.parametrize("report", ["shifted_html", "store_panel_html"])
def test_all_warnings_and_prose_are_visible(open_page, screen, read_page, report, request):
    """The tests that parse a page statically rely on its text being displayed."""
    path = request.getfixturevalue(report)
    page, expected = open_page(path, **screen), read_page(path).warnings
    assert page.locator("aside p:visible").all_inner_texts() == expected != []
    expand_sections(page)
    prose = page.locator("p, li, dt, dd, pre, h1, h2")
    find_hidden = "nodes => nodes.filter(e => e.textContent.trim() && !e.checkVisibility()).length"
    assert prose.count() > 20
    assert prose.evaluate_all(find_hidden) == 0


def test_long_series_starts_at_the_forecast_and_zooms(
    open_page, screen, hourly_result, hourly_html
):
    page, y = open_page(hourly_html, **screen), hourly_result.data.y
    chart = page.locator("header .area")

    def get_first_visible_index():
        move_pointer(chart, 0, screen)
        title, values = read_tooltip(chart)
        position = y.index.get_loc(pd.Timestamp(title, tz=y.index.tz))
        assert float(values["Actual"][0].replace("−", "-")) == y.iloc[position]
        return position

    assert chart.locator(".band").first.bounding_box()["width"] > chart.bounding_box()["width"] / 8
    initial_index = get_first_visible_index()
    header = page.locator("header")
    header.get_by_label("Zoom out").click()
    assert get_first_visible_index() < initial_index
    header.get_by_label("All the history").click()
    assert get_first_visible_index() == 0
    chart.press("+")
    assert get_first_visible_index() == pytest.approx(2_500, abs=10)
    header.get_by_label("Earlier").click()
    assert get_first_visible_index() == pytest.approx(1_250, abs=10)
    header.get_by_label("Reset the zoom").click()
    assert get_first_visible_index() == initial_index
    box = chart.bounding_box()
    ends = [{"x": fraction * box["width"], "y": 100} for fraction in (0.5, 0.75)]
    chart.drag_to(chart, source_position=ends[0], target_position=ends[1])
    assert get_first_visible_index() > initial_index + 10


def test_sorting_and_filtering_use_all_rows_unrounded(open_page, screen, html, result):
    page, leaderboard = open_page(html, **screen), result.leaderboard
    table = page.locator("#leaderboard .sortable")
    initial_names = get_row_names(table)
    assert len(initial_names) < 15 < len(leaderboard)
    for heading in ("Bias", "AIC"):
        for ascending in (True, False):
            table.get_by_role("button", name=re.compile(rf"^{heading}\W*$")).click()
            expected = leaderboard.sort_values(heading.lower(), ascending=ascending, kind="stable")
            assert get_row_names(table) == expected["model"][:15].tolist()
    table.get_by_label("Show all").check()
    assert get_row_names(table) == expected["model"].tolist()
    table.get_by_label("Filter rows").fill("SARIMA(2,")
    assert (
        set(get_row_names(table))
        == {name for name in leaderboard["model"] if "SARIMA(2," in name}
        > set(initial_names) & set(get_row_names(table))
    )


def test_filter_finds_failed_models(open_page, screen, write_page):
    result = search([12.0, 14, 13, 17, 16, 19, 18, 22, 21, 24], 3, spaces="sarima", n_jobs=1)
    page = open_page(write_page(result), **screen)
    expand_sections(page)
    table, last = page.locator(".sortable"), result.leaderboard.iloc[-1]
    assert last["status"] == "failed"
    table.get_by_label("Filter rows").fill(last["model"])
    assert last["model"] in get_row_names(table)
    assert last["reason"] in table.inner_text()


def test_leaderboard_opens_on_the_leaders_and_each_family(open_page, screen, html, result):
    table = open_page(html, **screen).locator("#leaderboard .table")
    leaderboard = result.leaderboard.query("status == 'ok'")
    expected = leaderboard[
        ~leaderboard["family"].duplicated()
        | (leaderboard["family"] == "baseline")
        | leaderboard["recommended"]
        | (leaderboard["rank"] <= 5)
    ]
    assert table.count() == 1
    assert get_row_names(table) == expected["model"].tolist()


def test_series_and_group_cards_open_by_name(
    open_page, screen, store_panel, store_panel_html, assert_displayed
):
    page = open_page(store_panel_html, **screen)
    table, card = page.locator("#series .sortable"), page.locator("dialog")
    search_box = table.get_by_label("Filter rows")
    for query, expected in {
        "Store 2": {"North, Store 2", "South, Store 2"},
        "store 99": {"North, Store 99"},
        "region sou 21": {"South, Store 21"},
        "north store 20": {"North, Store 20"},
    }.items():
        search_box.fill(query)
        assert set(get_row_names(table)) == expected
    search_box.press("Enter")

    def select_store(frame):
        return frame.query("region == 'North' and store == 20")

    assert card.locator("h2").inner_text() == "North, Store 20"
    assert select_store(store_panel.health)["reason"].item() in card.locator("aside").inner_text()
    assert select_store(store_panel.recommendations)["reason"].item() in card.inner_text()
    for table_index, frame, columns in (
        (0, store_panel.forecast(), ["forecast", "lower_80", "upper_80", "lower_95", "upper_95"]),
        (1, store_panel.track_record, ["actual", "forecast", "lower_80", "upper_80"]),
    ):
        rows = card.locator(".card-table tbody").nth(table_index).locator("tr").all_inner_texts()
        for row, values in zip(rows, select_store(frame)[columns].to_numpy(), strict=True):
            assert_displayed(re.findall(NUMBER, row)[1 : len(columns) + 1], values)
    move_pointer(card.locator(".area"), 1, screen)
    assert_displayed(
        read_tooltip(card)[1]["Forecast"], select_store(store_panel.forecast())["forecast"][-1:]
    )
    assert card.evaluate("card => card.scrollWidth <= card.clientWidth")

    card.get_by_label("Close").click()
    page.locator("#groups").get_by_role("button", name="Region South").click()
    total = store_panel.total(by="region").query("region == 'South'")["mean"]
    assert_displayed([card.locator(".key-figures b").first.inner_text()], total)
    card.get_by_label("Next").click()
    assert card.locator("h2").inner_text() == "Region North"


def test_panel_page_shows_warnings_before_the_total(
    open_page, screen, store_panel, store_panel_html
):
    page = open_page(store_panel_html, **screen)
    assert_vertical_order(
        page, "aside, .key-figures, header .area, #needs-attention, #groups, #series, #leaderboard"
    )
    assert re.match("Search again: .*North, Store 20", page.locator("aside").inner_text())
    day = store_panel.run.updated_on
    assert abs(pd.Timestamp(day) - pd.Timestamp.now()) < pd.Timedelta(days=2)
    assert (
        f"searched on data to Aug 2019, updated to Dec 2019 on {day.day} {day:%b %Y}"
        in page.locator(".subtitle").inner_text()
    )
    reason = store_panel.health.query("region == 'North' and store == 20")["reason"].item()
    assert reason in page.locator("#needs-attention tr", has_text="North, Store 20").inner_text()
    table = page.locator("#series .sortable")
    table.get_by_role("button", name="Total forecast").press("Enter")
    smallest = store_panel.total().nsmallest(1, "mean").iloc[0]
    assert get_row_names(table)[0] == f"{smallest['region']}, Store {smallest['store']}"


def test_failed_health_check_shows_alert_and_live_error(
    open_page, screen, shifted_result, shifted_html, assert_displayed
):
    page, record = open_page(shifted_html, **screen), shifted_result.track_record
    assert shifted_result.health.reason in page.locator("aside").inner_text()
    assert_displayed([page.locator(".alert b").inner_text()], [record["error"].abs().mean()])
    assert all(" kg" in tile for tile in page.locator("header dl div").all_inner_texts())
    assert_vertical_order(
        page, "aside, .headline, #forecast, #track-record, #effects, #unusual-values, #leaderboard"
    )
    chart = page.locator("#track-record .area")
    move_pointer(chart, 1, screen)
    values = read_tooltip(chart)[1]
    assert_displayed(
        [*values["Actual"], *values["Earlier forecast"]], record[["actual", "forecast"]].iloc[-1]
    )


def test_summary_fits_a_laptop_and_navigation_scrolls(open_page, screen, html):
    page = open_page(html, **screen)
    if not screen.get("has_touch"):
        assert get_top(page, "header") + page.locator("header").bounding_box()["height"] <= 800
    for name in ("Leaderboard", "Forecast"):
        page.locator("nav").get_by_role("link", name=name, exact=True).click()
        assert 30 < get_top(page, f"#{name.lower()}") < 60


@pytest.mark.parametrize("report", ["html", "store_panel_html", "shifted_html", "hourly_html"])
def test_no_horizontal_overflow_on_a_phone(open_page, phone, report, request):
    page = open_page(request.getfixturevalue(report), **phone)
    expand_sections(page)
    find_overflows = "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.innerText)"
    assert page.locator("html, .scroll, td, th").evaluate_all(find_overflows) == []


def test_dark_mode_applies_on_screen_but_not_in_print(open_page, screen, html):
    page = open_page(html, **screen)

    def is_light(selector, css_property):
        color = page.locator(selector).first.evaluate(f"e => getComputedStyle(e).{css_property}")
        return np.mean([int(part) for part in re.findall(r"\d+", color)[:3]]) > 128

    for media, scheme in (("screen", "light"), ("screen", "dark"), ("print", "dark")):
        page.emulate_media(media=media, color_scheme=scheme)
        is_dark = (media, scheme) == ("screen", "dark")
        assert is_light("body", "backgroundColor") != is_dark
        assert is_light("body", "color") == is_light(".area .track", "stroke") == is_dark
        assert is_light("#backtests svg text", "fill") == is_dark


def test_print_repeats_table_headers_on_each_page(open_page, html, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("poppler is not installed")
    page = open_page(html)
    page.locator("#leaderboard").get_by_label("Show all").check()
    page.pdf(path=tmp_path / "report.pdf", width="210mm", height="120mm")
    text = subprocess.check_output(["pdftotext", tmp_path / "report.pdf", "-"], text=True)
    sheets = [sheet for sheet in text.split("\f") if sheet.count("sarima") > 8]
    assert len(sheets) > 1
    assert all("Family" in sheet for sheet in sheets)


def test_print_includes_all_coefficients(open_page, orders, shifted_html, write_page):
    page = open_page(write_page(orders))
    page.emulate_media(media="print")
    assert get_row_names(page.locator("#coefficients")) == orders.best.params.index.tolist()
    page = open_page(shifted_html)
    page.emulate_media(media="print")
    assert (
        page.locator("#the-model tbody tr:visible").count()
        == page.locator("#the-model tbody tr").count()
        > 0
    )
    assert not page.locator("nav").is_visible()


def test_page_is_readable_without_javascript(open_page, screen, store_panel, store_panel_html):
    page = open_page(store_panel_html, java_script_enabled=False, **screen)
    assert page.locator("header svg:visible").count() == 1
    page.locator("#series").get_by_label("Show all").check()
    assert page.locator("#series tbody tr:visible").count() == len(store_panel) + 1


def test_card_escapes_series_name(open_page, sales, write_page):
    name = "</script><img src=x onerror=alert(1)> 東京"
    panel = search_many({name: sales[:20], "other": sales[:20]}, 2, spaces="theta", n_jobs=1)
    page = open_page(write_page(panel, units=name))
    page.locator("#series").get_by_label("Filter rows").fill("東京")
    page.keyboard.press("Enter")
    assert page.locator("dialog h2").inner_text() == name
    assert page.locator("img").count() == 0


@pytest.mark.parametrize(
    ("start", "freq", "size"),
    [("1749", "QS", 1e-9), ("1990", "YE", 1e17), ("2020", "250ms", -1e4), (None, None, 1)],
)
def test_javascript_and_python_formatting_agree(open_page, start, freq, size, sales, write_page):
    y = size * sales[:40].reset_index(drop=True)
    y = y.set_axis(pd.date_range(start, periods=40, freq=freq)) if freq else y
    result = search(y, 2, spaces="theta", n_jobs=1)
    page = open_page(write_page(result))
    page.locator("header .area").press("End")
    title, forecast, *_ = page.locator("header .tooltip").inner_text().splitlines()
    time, value, *_ = page.locator("#forecast tr").last.inner_text().split("\t")
    assert title == time
    displayed, tabulated = (
        float(re.sub("[^-+.e0-9]", "", t.split()[-1].replace("−", "-"))) for t in (forecast, value)
    )
    assert displayed == pytest.approx(tabulated, rel=1e-3, abs=0)
    assert page.locator("header .area path[d*=NaN]").count() == 0
