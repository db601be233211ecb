"""The report inside a notebook's page, in Chromium."""

import pytest

from selection import search_many


@pytest.mark.slow
def test_inline_report_is_interactive_and_isolated(browser, monthly, tmp_path):
    title = '"></iframe><h1>Sales & costs'
    data = {"North": monthly(40), "South": monthly(40, seed=1)}
    report = search_many(data, 3, spaces="theta", cv=3, n_jobs=1).report(title=title)
    path = tmp_path / "notebook.html"
    path.write_text(f'<meta charset="utf-8"><p>Cell</p>{report._repr_html_()}', "utf-8")
    with browser.new_page() as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(path.as_uri())
        frame = page.frame_locator("iframe")
        frame.locator("body.ready").wait_for()
        assert page.locator("h1").count() == 0
        assert frame.locator("h1").inner_text() == title
        frame.locator("button.card-link:visible").first.click()
        frame.locator("dialog [aria-label=Close]").click()
        frame.locator("dialog").wait_for(state="hidden")
        frame.locator("nav a[href='#specialist']").click()
        frame.locator("#specialist:target").wait_for()
        assert frame.locator("body").evaluate("() => window.origin") == "null"
        assert (page.url, errors) == (path.as_uri(), [])
