"""Search results, a static HTML parser and a browser for the tests of reports."""

import os
import re
import shutil
from html import unescape
from html.parser import HTMLParser
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd
import pytest

from reports import drawing
from selection import RollingOrigin, Sarima, search, search_many, select_order

SMALL_GRID = Sarima(p=range(3), q=range(3), P=(0, 1), Q=(0, 1))

SCREENS = {
    "laptop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 390, "height": 740}, "has_touch": True},
}
COLOR_SCHEMES = ("light", "dark")
PAGE_CHECKS = Path(__file__).with_name("page_checks.js").read_text("utf-8")


class ParsedPage(HTMLParser):
    """The tags, ids, text, warnings and tables of an HTML report."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.ids, self.tables = [], [], []
        self._text_nodes, self._is_in_cell = [], False
        self.feed(html)
        aside = re.search("<aside.*?</aside>", html, re.DOTALL)
        paragraphs = re.findall("<p>(.*?)</p>", aside[0] if aside else "")
        self.warnings = list(map(unescape, paragraphs))
        self.text = " ".join(" ".join(self._text_nodes).split())

    def find_table(self, *headings):
        """Return the first table that has all `headings`, as a DataFrame of strings."""
        rows = next(rows for rows in self.tables if set(headings) <= set(rows[0]))
        return pd.DataFrame(rows[1:], columns=rows[0])

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.ids += [value for name, value in attributes if name == "id"]
        self._is_in_cell = tag in ("td", "th")  # This excludes a nested badge or note.
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif self._is_in_cell:
            self.tables[-1][-1].append("")

    def handle_data(self, data):
        if self.tags and self.tags[-1] not in ("style", "script"):
            self._text_nodes.append(data)
        if self._is_in_cell:
            self.tables[-1][-1][-1] += data.strip()


@pytest.fixture(scope="session")
def read_page():
    return lambda path: ParsedPage(path.read_text("utf-8"))


def stub_svg_rendering(monkeypatch):
    """Replace static charts, which take most of a report's time, with empty SVG."""
    monkeypatch.setattr(drawing, "render_svg", lambda *_, **__: drawing.SvgChart("", [], []))


@pytest.fixture
def without_svg(monkeypatch):
    stub_svg_rendering(monkeypatch)


@pytest.fixture
def write_page(tmp_path):
    """Return a function that writes the HTML report of a result, without static charts."""

    def write_report(result, **options):
        with pytest.MonkeyPatch.context() as monkeypatch:
            stub_svg_rendering(monkeypatch)
            return result.report(tmp_path / "report.html", **options)

    return write_report


@pytest.fixture
def render_page(write_page, read_page):
    """Return a function from a result to its `ParsedPage`, without static charts."""
    return lambda result, **options: read_page(write_page(result, **options))


@pytest.fixture(scope="session")
def assert_displayed():
    """Return an assertion that each text equals its value, rounded to the displayed digits."""

    def assert_rounded(texts, values):
        for text, value in zip(texts, values, strict=True):
            digits, _, scale = text.replace(",", "").replace("−", "-").rstrip("%×").partition(" ")
            resolution = 10.0 ** -len(digits.partition(".")[2])
            expected = value / {"": 1, "million": 1e6}[scale]
            assert abs(float(digits) - expected) <= 0.5001 * resolution, text

    return assert_rounded


@pytest.fixture(scope="session")
def sales():
    steps, noise = np.arange(120), np.random.default_rng(0).normal(0, 2, 120)
    values = 200 + 0.5 * steps + 20 * np.sin(steps * np.pi / 6) + noise
    return pd.Series(values, pd.date_range("2010-01-01", periods=120, freq="MS"), name="sales")


@pytest.fixture(scope="session")
def result(sales):
    return search(sales, 6, spaces=[SMALL_GRID, "theta"], holdout=12, n_jobs=1)


@pytest.fixture(scope="session")
def html(result, tmp_path_factory):
    return result.report(tmp_path_factory.mktemp("report") / "report.html", units="kg")


@pytest.fixture(scope="session")
def orders(sales):
    return select_order(sales, SMALL_GRID, criterion="bic", n_jobs=1)


@pytest.fixture(scope="session")
def panel(sales):
    noise = np.random.default_rng(1).normal(0, 1, (8, len(sales)))
    series = {f"shop {i}": sales + i * row.cumsum() for i, row in enumerate(noise)}
    return search_many(series | {"new": sales[:1]}, 6, spaces="theta", holdout=6, n_jobs=1)


@pytest.fixture(scope="session")
def parts_panel(sales):
    """Two current series, and two that ended three years earlier. "washer" ends in zeros."""
    counts = sales[-72:].round()
    series = {
        "old large": 9 * counts[:36],
        "old small": 2 * counts[:36],
        "bolt": counts,
        "washer": (3.0 * (counts % 3 == 0)).where(counts.index < "2017-07", 0),
    }
    cv = RollingOrigin(folds=3, step=1)
    return search_many(series, 3, spaces="theta", cv=cv, n_jobs=1).choose("Theta")


@pytest.fixture(scope="session")
def make_stores(sales):
    """Return a factory of long tables by region and store. Sales scale with the store number."""

    def make_table(regions, store_count):
        keys = [(region, store + 1) for region in regions for store in range(store_count)]
        noise = np.random.default_rng(2).normal(1, 0.02, (len(keys), 48))
        series = {key: sales[-48:] * key[1] * row for key, row in zip(keys, noise, strict=True)}
        return pd.concat(series, names=["region", "store", "month"]).round(2).reset_index()

    return make_table


@pytest.fixture(scope="session")
def store_panel(make_stores):
    """A panel updated after North store 20 lost half its sales. Store 99 is too short to search.

    The other stores' new values equal their forecasts. Random values would give a false alarm of
    the health test in about 1% of the stores.
    """
    frame = make_stores(["North", "South"], 21)
    history = frame[frame["month"] <= "2019-08-01"]
    initial = pd.concat([history, frame[43:44].assign(store=99)])
    options = {"id": ["region", "store"], "spaces": "theta", "n_jobs": 1}
    searched = search_many(initial, 6, cv=RollingOrigin(folds=3), **options)
    new_rows = searched.forecast().rename(columns={"forecast": "sales"})[frame.columns]
    new_rows = new_rows[new_rows["month"] < "2020"].round({"sales": 2})
    new_rows.loc[(new_rows["region"] == "North") & (new_rows["store"] == 20), "sales"] /= 2
    return searched.update(pd.concat([history, new_rows, frame[47:48].assign(store=99)]))


@pytest.fixture(scope="session")
def store_panel_html(store_panel, tmp_path_factory):
    return store_panel.report(tmp_path_factory.mktemp("stores") / "report.html", units="kg")


@pytest.fixture(scope="session")
def shifted_result(sales):
    """A result updated after a level shift of -150, with a regressor and one outlier."""
    promo = (np.arange(126) % 7 == 0).astype(float)
    y = sales + 15 * promo[:120] - 150 * (sales.index > "2019-08") + 90 * (sales.index == "2015-05")
    months = pd.date_range("2010", periods=126, freq="MS", name="month")
    frame = y.reindex(months).reset_index().assign(promo=promo)
    initial = frame.assign(sales=frame["sales"][:116])[:122]
    options = {"target": "sales", "known": ["promo"], "spaces": [SMALL_GRID, "theta"], "n_jobs": 1}
    return search(initial, 6, **options).update(frame)


@pytest.fixture(scope="session")
def shifted_html(shifted_result, tmp_path_factory):
    return shifted_result.report(tmp_path_factory.mktemp("shifted") / "report.html", units="kg")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def tabs(browser):
    """Browser tabs by their options. They are reused, because each takes a second to start."""
    return {}


@pytest.fixture
def open_page(browser, tabs):
    """Return a function that opens a report, which must log nothing and make no request."""
    used_tabs, violations, report_urls = set(), [], set()
    listeners = {
        "console": lambda message: violations.append(message.text),
        "pageerror": lambda error: violations.append(error),
        "request": lambda request: request.url in report_urls or violations.append(request.url),
    }

    def open_report(path, **options):
        options = options or SCREENS["laptop"]
        if (key := repr(options)) not in tabs:
            tabs[key] = browser.new_page(**options)
        page = tabs[key]
        if page not in used_tabs:
            used_tabs.add(page)
            for event, listener in listeners.items():
                page.on(event, listener)
        # A new query string forces a fresh load, with no restored scroll position or form state.
        report_urls.add(url := f"{path.as_uri()}?{uuid4()}")
        page.emulate_media(media="null", color_scheme="light")
        page.goto(url)
        if options.get("java_script_enabled", True):
            page.wait_for_selector("body.ready")
        return page

    yield open_report
    for page in used_tabs:
        for event, listener in listeners.items():
            page.remove_listener(event, listener)
    assert violations == []


@pytest.fixture
def find_violations():
    """Return a function that lists a page's overflow and clipped, overlapping or faint text."""
    return lambda page: page.evaluate(PAGE_CHECKS)


@pytest.fixture
def assert_legible(find_violations, request):
    """Return an assertion that a page, or its open card, has no violation in either color scheme.

    It expands every section. If the environment variable SCREENSHOT_DIRECTORY is set, it also saves
    screenshots there.
    """

    def assert_no_violations(page):
        page.evaluate("document.querySelectorAll('details').forEach(node => node.open = true)")
        is_card = page.locator("dialog").is_visible()
        for scheme in COLOR_SCHEMES:
            page.emulate_media(color_scheme=scheme)
            if directory := os.environ.get("SCREENSHOT_DIRECTORY"):
                name = f"{request.node.name}-{'card' if is_card else 'page'}-{scheme}.png"
                page.screenshot(path=Path(directory, name), full_page=not is_card)
            assert find_violations(page) == [], scheme

    return assert_no_violations


@pytest.fixture(params=SCREENS.values(), ids=SCREENS)
def screen(request):
    return request.param


@pytest.fixture
def phone():
    """The options of a phone that is narrower than that of `screen`."""
    return SCREENS["phone"] | {"viewport": {"width": 360, "height": 740}}
