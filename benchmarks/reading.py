"""Time and peak memory of `read_series` on a clean million-row file, against `pandas.read_csv`.

    python benchmarks/reading.py [--rows N] [--repeats N]

Each read runs in a new process, and the fastest is kept. The exit status is 1 if a file takes more
than three times as long as pandas takes with `parse_dates`.
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

from selection.data import as_series

MAX_TIME_RATIO = 3
READERS = {
    "pandas": lambda path: pd.read_csv(path, parse_dates=["time"])["load"],
    "sweepcast": lambda path: as_series(path, target="load").y,
}


def write_csv(path: Path, row_count: int, extra_column_count: int) -> None:
    rng = np.random.default_rng(0)
    names = ["load", *(f"sensor_{number}" for number in range(extra_column_count))]
    times = pd.date_range("2020-01-01", periods=row_count, freq="min", name="time")
    values = rng.normal(500, 50, (row_count, len(names))).round(2)
    pd.DataFrame(values, times, names).to_csv(path)


def measure_reader(reader: str, path: Path) -> tuple[float, int, float]:
    """Return the seconds, the peak resident memory and the sum of the values read from `path`."""
    start = time.perf_counter()
    values = READERS[reader](path)
    seconds = time.perf_counter() - start
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, values.sum()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    ratios = []
    print("columns  pandas (s)  sweepcast (s)  time ratio  memory ratio")
    with (
        tempfile.TemporaryDirectory() as directory,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        for extra_column_count in (0, 8):
            path = Path(directory, "load.csv")
            pool.submit(write_csv, path, arguments.rows, extra_column_count).result()
            runs = [
                [pool.submit(measure_reader, reader, path).result() for reader in READERS]
                for _ in range(arguments.repeats)
            ]
            pandas_best, sweepcast_best = np.min(runs, axis=0)
            np.testing.assert_allclose(sweepcast_best[2], pandas_best[2], rtol=1e-12)
            ratios.append(sweepcast_best[0] / pandas_best[0])
            print(
                f"{extra_column_count + 2:7}  {pandas_best[0]:10.2f}  "
                f"{sweepcast_best[0]:13.2f}  {ratios[-1]:10.2f}"
                f"  {sweepcast_best[1] / pandas_best[1]:12.2f}"
            )
    return int(max(ratios) > MAX_TIME_RATIO)


if __name__ == "__main__":
    sys.exit(main())
