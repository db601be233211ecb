"""Time `rerank` against a default search of a daily series.

python benchmarks/rerank.py
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from selection import load, search

HORIZON = 28
DAY_COUNTS = (730, 1826)


def simulate_daily_sales(day_count: int) -> pd.Series:
    """Return a positive series with a weekly and a yearly season, and a random-walk level."""
    days = np.arange(day_count)
    noise = np.random.default_rng(0).normal(size=(2, day_count))
    seasons = 0.2 * (days % 7 > 4) + 0.15 * np.sin(2 * np.pi * days / 365.25)
    values = 500 * np.exp(seasons + 0.005 * noise[0].cumsum() + 0.05 * noise[1])
    return pd.Series(values, pd.date_range("2020-01-01", periods=day_count), name="sales")


def measure_call[T](function: Callable[..., T], *args: object, **kwargs: object) -> tuple[T, float]:
    """Return the result of the call, and its CPU time in seconds."""
    start = time.process_time()
    return function(*args, **kwargs), time.process_time() - start


def print_timings(day_count: int) -> None:
    y = simulate_daily_sales(day_count)
    result, search_seconds = measure_call(search, y, HORIZON, n_jobs=1)
    with tempfile.TemporaryDirectory() as directory:
        loaded = load(result.save(Path(directory) / "run.sweepcast"), n_jobs=1)
    print(f"{day_count:,} days: search {search_seconds:.2f} s")
    for label, source in (("in memory", result), ("loaded", loaded)):
        _, seconds = measure_call(source.rerank, metric="rmse")
        print(f"  rerank, {label}: {seconds:.3f} s, {seconds / search_seconds:.1%} of the search")


if __name__ == "__main__":
    search(simulate_daily_sales(150), 7, n_jobs=1)  # Imports libraries and loads the kernels.
    for count in DAY_COUNTS:
        print_timings(count)
