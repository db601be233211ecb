"""Time and size of the HTML report, for the CO2 example, a long series and a panel.

The "horizon" case is the long series at a horizon of 1,500, with two quantiles.

    python benchmarks/report.py [--series N] [--repeats N]

Each case runs in a new process. The first report includes imports and the fit of the recommended
model; of the later ones, the fastest is kept. The reference is a matplotlib line chart of the
series, saved as SVG in the same process. With Playwright and Chromium, each page is also timed
until its charts and tables are interactive. The exit status is 1 if a report exceeds MAX_BYTES.
"""

import argparse
import importlib.util
import io
import shutil
import sys
import tempfile
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from selection import RollingOrigin, search, search_many

MAX_BYTES = {"co2": 1_000_000, "hourly": 1_000_000, "horizon": 1_500_000, "panel": 5_000_000}
CO2_PATH = Path(__file__).parents[1] / "examples" / "co2.csv"


def simulate_series(length: int, season_length: int, freq: str, seed: int) -> pd.Series:
    noise = np.random.default_rng(seed).normal(0, 3, length)
    values = 100 + 20 * np.sin(2 * np.pi * np.arange(length) / season_length) + noise
    return pd.Series(values, pd.date_range("2020", periods=length, freq=freq), name="demand")


def search_case(case: str, series_count: int) -> tuple[Any, pd.Series]:
    """Return the search result of `case`, and a series for the reference chart."""
    if case == "panel":
        panel = {seed: simulate_series(60, 12, "MS", seed) for seed in range(series_count)}
        return search_many(panel, 12, spaces="theta", cv=RollingOrigin(folds=3), n_jobs=1), panel[0]
    if case == "co2":
        result = search(CO2_PATH, 12, holdout=24)
    elif case == "horizon":
        result = search(simulate_series(40_000, 24, "h", 0), 1_500, spaces="theta")
    else:
        result = search(simulate_series(40_000, 24, "h", 0), 48, spaces=["ets", "theta"])
    return result, result.data.y


def render_reference_chart(y: pd.Series) -> None:
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    figure.subplots().plot(y)
    figure.savefig(io.StringIO(), format="svg")


def measure_load_seconds(path: Path) -> float:
    """Return the seconds until the page at `path` is interactive, or NaN without a browser."""
    if not (chromium := shutil.which("chromium")) or not importlib.util.find_spec("playwright"):
        return np.nan
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        page.goto(path.as_uri())
        page.wait_for_selector("body.ready")
        return float(page.evaluate("performance.now()")) / 1000


def measure_report(
    case: str, series_count: int, repeats: int
) -> tuple[float, float, float, float, int]:
    """Return the seconds of a first report, a repeat, the chart and loading, and the bytes."""
    result, y = search_case(case, series_count)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "report.html")
        options = {"quantiles": [0.9, 0.95]} if case == "horizon" else {}
        first_seconds, *repeat_seconds = timeit.repeat(
            partial(result.report, path, **options), number=1, repeat=repeats + 1
        )
        chart_seconds = min(
            timeit.repeat(partial(render_reference_chart, y), number=1, repeat=repeats)
        )
        return (
            first_seconds,
            min(repeat_seconds),
            chart_seconds,
            measure_load_seconds(path),
            path.stat().st_size,
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=1_000, help="in the panel")
    parser.add_argument("--repeats", type=int, default=3)
    arguments, is_too_large = parser.parse_args(), False
    print("case     first (s)  later (s)  reference charts  opens (s)  size (kB)")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for case, max_bytes in MAX_BYTES.items():
            task = pool.submit(measure_report, case, arguments.series, arguments.repeats)
            first_seconds, repeat_seconds, chart_seconds, load_seconds, byte_count = task.result()
            is_too_large |= byte_count > max_bytes
            print(
                f"{case:7}  {first_seconds:9.2f}  {repeat_seconds:9.2f}  "
                f"{repeat_seconds / chart_seconds:16.1f}  {load_seconds:9.2f}  "
                f"{byte_count / 1e3:9.0f}"
            )
    return int(is_too_large)


if __name__ == "__main__":
    sys.exit(main())
