"""Time and memory of `search_many` on two cores: against statsforecast, and on large panels.

python benchmarks/panels.py peer [--series N]
python benchmarks/panels.py scale
"""

import argparse
import threading
import time

import numpy as np
import pandas as pd
import psutil
from harness import build_peer_models, load_competition_series, measure_seconds, pin_cores

from selection import search_many


def build_long_frame(series):
    """Return the arrays in `series` as one frame with `unique_id`, `ds` and `y`."""
    ids = np.repeat(np.arange(len(series)), [len(y) for y in series])
    steps = np.concatenate([np.arange(len(y)) for y in series])
    return pd.DataFrame({"unique_id": ids, "ds": steps, "y": np.concatenate(series).astype(float)})


def compare_with_peer(series_count):
    """Print the time of `search_many` with one and two workers, and statsforecast's."""
    from statsforecast import StatsForecast

    sample = load_competition_series("monthly")["M3"][::2][:series_count]
    frame = build_long_frame([series.x for series in sample])
    search_many(frame.query("unique_id < 2"), 18, season_length=12)
    two_worker_seconds, one_worker_seconds = (
        measure_seconds(
            lambda n_jobs=n_jobs: search_many(frame, 18, season_length=12, n_jobs=n_jobs).forecast()
        )
        for n_jobs in (2, 1)
    )
    peer_seconds = measure_seconds(
        lambda: StatsForecast(build_peer_models(12), freq=1, n_jobs=2).forecast(df=frame, h=18)
    )
    print(f"{frame['unique_id'].nunique()} M3 monthly series, starting the workers included")
    print(
        f"Sweepcast {two_worker_seconds:.1f} s, "
        f"statsforecast (no folds) {peer_seconds:.1f} s: {peer_seconds / two_worker_seconds:.1f}x"
    )
    print(
        f"One worker {one_worker_seconds:.1f} s: "
        f"two are {one_worker_seconds / two_worker_seconds:.2f}x as fast"
    )


def measure_scaling():
    """Print the time and the peak memory of all processes for 1,000 and 10,000 series."""
    peak_bytes = [0]

    def track_peak_memory():
        while True:
            processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
            peak_bytes[0] = max(
                peak_bytes[0], sum(process.memory_info().rss for process in processes)
            )
            time.sleep(1)

    threading.Thread(target=track_peak_memory, daemon=True).start()
    rng, yearly = np.random.default_rng(0), load_competition_series("yearly")["M3"]
    for series_count in (1_000, 10_000):
        sample = (yearly[i % len(yearly)].x for i in range(series_count))
        frame = build_long_frame([y * rng.lognormal(0, 0.01, len(y)) for y in sample])
        duration = measure_seconds(lambda frame=frame: search_many(frame, 6).forecast())
        print(
            f"{series_count:,} yearly series: {duration:.0f} s, "
            f"{peak_bytes[0] / 2**20:.0f} MB in all",
            flush=True,
        )


if __name__ == "__main__":
    pin_cores(2)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=["peer", "scale"])
    parser.add_argument("--series", type=int, help="for peer; by default all 179")
    options = parser.parse_args()
    if options.benchmark == "peer":
        compare_with_peer(options.series)
    else:
        measure_scaling()
