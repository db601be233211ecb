"""False alarm and detection rates of `health` on simulated monthly series.

python benchmarks/health.py [--series 300] [--seed 0]
"""

import argparse

import numpy as np
import pandas as pd
from harness import pin_cores

from selection import search
from selection.results.health import assess_health

UPDATE_COUNT = 12
PROCESSES = (
    "noise",
    "trend and season",
    "random walk",
    "persistent noise",
    "skewed noise",
    "counts",
)


def simulate_series(process, rng):
    """Return 4 to 10 years of months, plus 2 for updates, at level 100 with 2% to 12% noise."""
    n = int(rng.integers(48, 121)) + 2 * UPDATE_COUNT
    steps, noise = np.arange(n), rng.uniform(0.02, 0.12) * rng.normal(size=n)
    season = 1 + rng.uniform(0, 0.3) * np.sin(2 * np.pi * (steps / 12 + rng.random()))
    persistent = np.convolve(noise, 0.7**steps)[:n] * 0.7
    values = {
        "noise": 100 * (1 + noise),
        "trend and season": (100 + rng.uniform(0, 1) * steps) * season * (1 + noise),
        "random walk": 100 * np.exp((noise / 3).cumsum()),
        "persistent noise": 100 * season * (1 + persistent),
        "skewed noise": (
            100 * season * np.exp(0.7 * noise * rng.standard_gamma(4, n) / 4 + abs(noise) / 2)
        ),
        "counts": rng.poisson(100 * season).astype(float),
    }[process]
    return pd.Series(values, pd.date_range("2010", periods=n, freq="MS"))


def is_alarm(forecast, y):
    """Return whether `health` says "search again" of `y`, with a forecast of its last values.

    An update makes the same call. Calling it directly saves the fit for the next forecast.
    """
    return assess_health([forecast], y, y.index.get_loc(forecast.origin)).status == "search again"


def measure_series(process, rng):
    """Return whether `health` raises an alarm in each scenario, for one series of `process`."""
    y = simulate_series(process, rng)
    start = len(y) - 2 * UPDATE_COUNT
    result = search(y[:start], 12, n_jobs=1)
    forecast, first_year = result.run.single_series.issued[0], y[: start + UPDATE_COUNT]
    indices = np.arange(len(first_year))
    drop_index = start + int(rng.integers(UPDATE_COUNT - 1))
    backtest_rmse = result.leaderboard.set_index("model")["rmse"][forecast.model]
    noisy = first_year.copy()
    noisy.iloc[start:] = forecast.values[0] + 5 * backtest_rmse * rng.normal(size=UPDATE_COUNT)
    return {
        "process": process,
        "false alarm, any update": any(
            is_alarm(forecast, first_year[: t + 1]) for t in indices[start:]
        ),
        "false alarm, 24 months": result.update(y[start:]).health.status == "search again",
        "halved, two values": is_alarm(
            forecast, first_year.where(indices < drop_index, first_year / 2)[: drop_index + 2]
        ),
        "last three halved": is_alarm(
            forecast, first_year.where(indices < len(first_year) - 3, first_year / 2)
        ),
        "five times the error": is_alarm(forecast, noisy),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0, help="the significance level was set with 1")
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    table = pd.DataFrame(
        measure_series(PROCESSES[i % len(PROCESSES)], rng) for i in range(options.series)
    )
    alarm_rates = table.groupby("process", sort=False).mean()
    alarm_rates.loc["all"] = alarm_rates.mean()
    print(alarm_rates.round(3).to_string())


if __name__ == "__main__":
    pin_cores(1)
    main()
