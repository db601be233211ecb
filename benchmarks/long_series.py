"""CPU time of the default search of long series against MSTL with AutoARIMA, on one core.

    python benchmarks/long_series.py [--no-peer]

Sweepcast runs the whole search and the final forecast. statsforecast cross-validates one model on 8
folds. Both get the same regressors, and both are timed after a warm-up run.
"""

import argparse
import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
from harness import pin_cores
from scipy.signal import lfilter

from selection import search

PEER_FOLD_COUNT = 8


@dataclass(frozen=True)
class Case:
    name: str
    frame: pd.DataFrame  # ds, y and the regressors; the last `horizon` rows are the future
    frequency: str
    seasons: list[int]
    horizon: int


def simulate_ar1(rng, n, phi):
    return lfilter([1], [1, -phi], rng.normal(size=n))


def simulate_hourly_load(horizon=24):
    """Return a year of hourly load with a daily profile, a temperature and a price."""
    rng = np.random.default_rng(0)
    times = pd.date_range("2022", periods=8760 + horizon, freq="h")
    n, hour, is_weekend = len(times), times.hour.to_numpy(), times.day_of_week >= 5
    daily_profile = np.exp(-(((hour - 9) / 2.5) ** 2)) + 1.3 * np.exp(-(((hour - 18) / 3) ** 2))
    temperature = 10 - 8 * np.cos(2 * np.pi * np.arange(n) / 8760) + simulate_ar1(rng, n, 0.97)
    price = 50 + 3 * simulate_ar1(rng, n, 0.9)
    y = 200 + daily_profile * np.where(is_weekend, 25, 60) - 1.5 * temperature - 0.4 * price
    y += 2 * simulate_ar1(rng, n, 0.85) + rng.normal(0, 2, n)
    frame = pd.DataFrame({"ds": times, "y": y, "temperature": temperature, "price": price})
    return Case("a year of hours, two regressors", frame, "h", [24, 168], horizon)


def simulate_daily_sales(horizon=28):
    """Return four years of daily sales with a trend, two seasons and ten holidays a year."""
    rng, times = np.random.default_rng(1), pd.date_range("2019", periods=1461 + horizon)
    n, weekly_profile = len(times), np.array([0.9, 0.85, 0.9, 1.0, 1.2, 1.4, 0.75])
    is_holiday = np.isin(times.day_of_year, [1, 45, 100, 121, 150, 185, 246, 305, 359, 360])
    level = (100 + 0.02 * np.arange(n)) * (1 + 0.15 * np.sin(2 * np.pi * np.arange(n) / 365.25))
    y = level * weekly_profile[times.day_of_week] * np.where(is_holiday, 0.6, 1)
    y *= np.exp(0.03 * simulate_ar1(rng, n, 0.7) + rng.normal(0, 0.03, n))
    frame = pd.DataFrame({"ds": times, "y": y, "holiday": is_holiday.astype(float)})
    return Case("four years of days, a holiday flag", frame, "D", [7, 365], horizon)


def run_sweepcast(case):
    frame = case.frame.assign(y=case.frame["y"].iloc[: -case.horizon])
    known = list(frame.columns[2:])
    search(frame, case.horizon, time="ds", target="y", known=known, n_jobs=1).forecast()


def run_peer(case):
    from statsforecast import StatsForecast
    from statsforecast.models import MSTL, AutoARIMA

    model = MSTL(season_length=case.seasons, trend_forecaster=AutoARIMA())
    StatsForecast([model], freq=case.frequency, n_jobs=1).cross_validation(
        df=case.frame.iloc[: -case.horizon].assign(unique_id=0),
        h=case.horizon,
        n_windows=PEER_FOLD_COUNT,
        step_size=case.horizon,
    )


def measure_cpu_seconds(forecaster, case):
    start = time.process_time()
    forecaster(case)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-peer", action="store_true", help="leave out the peer, which is slow")
    has_peer = not parser.parse_args().no_peer
    cases = [simulate_hourly_load(), simulate_daily_sales()]
    warm_up = Case("warm-up", cases[1].frame.iloc[:120], "D", [7], 2)
    for forecaster in (run_sweepcast, run_peer) if has_peer else (run_sweepcast,):
        forecaster(warm_up)
    print("| Series | Sweepcast (s) | statsforecast (s) | Faster by |")
    for case in cases:
        sweepcast_seconds = np.median([measure_cpu_seconds(run_sweepcast, case) for _ in range(3)])
        peer_seconds = measure_cpu_seconds(run_peer, case) if has_peer else np.nan
        speedup = peer_seconds / sweepcast_seconds
        print(
            f"| {case.name} | {sweepcast_seconds:.2f} | {peer_seconds:.1f} | {speedup:.1f}x |",
            flush=True,
        )


if __name__ == "__main__":
    pin_cores(1)
    main()
