"""CPU time of each public call after a default search, on one core.

    python benchmarks/public_calls.py [--series-count 30] [--day-count 1100]

The inputs are a monthly panel and a daily series, both with two known regressors.
"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd
from harness import pin_cores
from snapshot import simulate_sales

from selection import load, search, search_many

HORIZON, MONTH_COUNT = 6, 72
OPTIONS = {"time": "ds", "target": "y", "known": ["promotion", "heat"], "n_jobs": 1}
SERIES_TABLES = ("leaderboard", "backtests", "effects", "unusual", "health")
PANEL_TABLES = ("leaderboard", "backtests", "recommendations", "best_models", "unusual", "health")


def print_cpu_time(name, function):
    """Print the CPU time of `function()` as a table row, and return its result."""
    start = time.process_time()
    result = function()
    print(f"| {name} | {time.process_time() - start:.2f} |", flush=True)
    return result


def split_future(frame):
    """Return `frame` without its last HORIZON + 1 targets, the first of those, and a scenario."""
    first_time = frame["ds"].unique()[-HORIZON - 1]
    is_future = frame["ds"] >= first_time
    scenario = frame[is_future].drop(columns="y").assign(promotion=1.0)
    return frame.assign(y=frame["y"].mask(is_future)), frame[frame["ds"] == first_time], scenario


def time_shared_calls(result, table_names, new_rows, scenario):
    """Time the tables `table_names`, and the methods that series and panels share."""
    for name in table_names:
        print_cpu_time(name, lambda name=name: getattr(result, name))
    first, second = result.leaderboard["model"][:2]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "run.sweepcast")
        calls = {
            "forecast, what-if": lambda: result.forecast(future=scenario),
            "simulate_paths": result.simulate_paths,
            "compare_models": lambda: result.compare_models(first, second),
            "rerank": lambda: result.rerank(metric="rmse"),
            "add_models": lambda: result.add_models("regression"),
            "report, xlsx": lambda: result.report(path.with_suffix(".xlsx")),
            "save": lambda: result.save(path),
            "load": lambda: load(path),
            "update": lambda: result.update(new_rows),
        }
        for name, call in calls.items():
            print_cpu_time(name, call)


def time_series_calls(day_count):
    frame, new_rows, scenario = split_future(simulate_sales("D", 7, day_count, seed=1))
    print(f"\n| {day_count:,} days | CPU (s) |")
    result = print_cpu_time("search", lambda: search(frame, HORIZON, holidays="US", **OPTIONS))
    time_shared_calls(result, SERIES_TABLES, new_rows, scenario)
    print_cpu_time("decompose_forecast", result.decompose_forecast)
    print_cpu_time("get_fold_models", lambda: result.get_fold_models(result.recommended.name))
    print_cpu_time("get_adjustments", result.get_adjustments)
    print_cpu_time("fitted_values", lambda: result.recommended.fitted_values)


def time_panel_calls(series_count):
    frames = [
        simulate_sales("MS", 12, MONTH_COUNT, seed).assign(group=seed % 3, item=seed)
        for seed in range(series_count)
    ]
    frame, new_rows, scenario = split_future(pd.concat(frames, ignore_index=True))
    print(f"\n| {series_count:,} monthly series | CPU (s) |")
    result = print_cpu_time(
        "search_many", lambda: search_many(frame, HORIZON, id=["group", "item"], **OPTIONS)
    )
    time_shared_calls(result, PANEL_TABLES, new_rows, scenario)
    print_cpu_time("forecast, by group", lambda: result.forecast(by="group"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series-count", type=int, default=30)
    parser.add_argument("--day-count", type=int, default=1100)
    arguments = parser.parse_args()
    search(simulate_sales("D", 7, 200, seed=0)[["ds", "y"]], HORIZON, n_jobs=1)  # a warm-up
    time_series_calls(arguments.day_count)
    time_panel_calls(arguments.series_count)


if __name__ == "__main__":
    pin_cores(1)
    main()
