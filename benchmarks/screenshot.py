"""Write docs/report.png, the first screen of the report in the example of docs/reports.md.

    python benchmarks/screenshot.py

It needs Playwright and Chromium.
"""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from selection import search

REPOSITORY = Path(__file__).parents[1]
PAGE_WIDTH, BOTTOM_MARGIN = 1080, 20  # CSS pixels.
PIXEL_RATIO = 1.5


def capture_first_screen(path: Path) -> bytes:
    """Return a PNG of the report at `path`, down to the end of its header."""
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(device_scale_factor=PIXEL_RATIO)
        page.set_viewport_size({"width": PAGE_WIDTH, "height": 800})
        page.goto(path.as_uri())
        page.wait_for_selector("body.ready")
        bottom = page.locator("header").evaluate("header => header.getBoundingClientRect().bottom")
        page.set_viewport_size({"width": PAGE_WIDTH, "height": round(bottom) + BOTTOM_MARGIN})
        return page.screenshot()


def main() -> None:
    result = search(REPOSITORY / "examples" / "co2.csv", horizon=12, holdout=24)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "report.html")
        result.report(path, title="Carbon dioxide at Mauna Loa", units="ppm")
        (REPOSITORY / "docs" / "report.png").write_bytes(capture_first_screen(path))


if __name__ == "__main__":
    main()
