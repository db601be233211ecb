"""Wall time of `select_order_many` on two cores against a loop over `select_order` on one.

python benchmarks/order_panels.py [--series COUNT]
"""

import argparse
import time

import numpy as np
import pandas as pd
from harness import pin_cores

from selection import read_series, select_order, select_order_many

MONTH_COUNT = 120


def simulate_panel(series_count):
    """Return monthly random walks with noise, and seasons of random strength."""
    rng, shape = np.random.default_rng(0), (series_count, MONTH_COUNT)
    seasons = np.tile(rng.normal(size=(series_count, 12)), MONTH_COUNT // 12)
    values = 100 + rng.normal(size=shape).cumsum(axis=1) + rng.normal(size=shape)
    values += rng.uniform(0, 5, (series_count, 1)) * seasons
    index = pd.MultiIndex.from_product(
        [range(series_count), pd.date_range("2015", periods=MONTH_COUNT, freq="MS")],
        names=["store", "month"],
    )
    return read_series(pd.Series(values.ravel(), index, name="sales").reset_index(), id="store")


def select_in_loop(panel):
    return [select_order(series, n_jobs=1).run.best for series in panel.series.values()]


def select_in_parallel(panel, n_jobs):
    return select_order_many(panel, n_jobs=n_jobs, progress=False).orders["model"].tolist()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=1000, help="the number of series")
    panel = simulate_panel(parser.parse_args().series)
    select_in_loop(simulate_panel(4))
    methods = {
        "A loop over `select_order`": lambda: select_in_loop(panel),
        "`select_order_many`, one core": lambda: select_in_parallel(panel, 1),
        "`select_order_many`, two cores": lambda: select_in_parallel(panel, 2),
    }
    print("| Method | Wall time (s) | CPU time (s) | Faster by |")
    models, durations = [], []
    for name, select in methods.items():
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        models.append(select())
        durations.append(time.perf_counter() - wall_start)
        cpu_seconds = time.process_time() - cpu_start
        speedup = durations[0] / durations[-1]
        print(f"| {name} | {durations[-1]:.1f} | {cpu_seconds:.1f} | {speedup:.2f}x |", flush=True)
        assert models[-1] == models[0]


if __name__ == "__main__":
    pin_cores(2)
    main()
