"""Simulated series and windows for the preprocessing tests and benchmarks."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from selection.data import as_series
from selection.data.holidays import parse_holidays
from selection.evaluation.windows import build_full_window

SEASONS = {"YS": (), "QS": (4,), "MS": (12,), "W-SUN": (52,), "D": (7,), "B": (5,), "h": (24, 168)}
LENGTH_RANGES = {
    "YS": (12, 50),
    "QS": (16, 80),
    "MS": (24, 150),
    "W-SUN": (40, 300),
    "D": (40, 1200),
}


def build_series(y, freq="D", start="2015-01-01", holidays=None, known=None, tz=None):
    times = pd.date_range(start, periods=len(y), freq=freq, tz=tz)
    data = as_series(pd.Series(np.asarray(y, float), times))
    columns = pd.DataFrame(known or {}, times, dtype=float)
    return replace(data, seasons=SEASONS[freq], known=columns, holidays=parse_holidays(holidays))


def build_window(y, *arguments, **keywords):
    return build_full_window(build_series(y, *arguments, **keywords))


def simulate_season(rng, n, m):
    """Return `n` factors around 1: a sinusoid of period `m` plus a random offset by phase."""
    angle = 2 * np.pi * (np.arange(m) / m + rng.random())
    return np.resize(1 + rng.uniform(0.1, 0.3) * np.sin(angle) + rng.normal(0, 0.03, m), n)


def simulate_sales(rng, n, m, noise=0.04):
    """Return `n` values with a trend, a season of length `m` and multiplicative noise."""
    level = 10 ** rng.uniform(1, 6) * np.linspace(1, rng.uniform(0.9, 1.4), n)
    return level * simulate_season(rng, n, m) * (1 + rng.normal(0, noise, n))


CLEAN_SIMULATORS = {
    "noise": lambda rng, n, m: rng.normal(rng.choice([0, 5, 100]), 1, n),
    "seasonal": lambda rng, n, m: simulate_sales(rng, n, m, rng.uniform(0.02, 0.15)),
    "lognormal": lambda rng, n, m: rng.lognormal(3, rng.uniform(0.2, 1.2), n),
    "counts": lambda rng, n, m: rng.poisson(
        10 ** rng.uniform(-0.3, 2) * simulate_season(rng, n, m)
    ),
    "spread counts": lambda rng, n, m: rng.negative_binomial(2, rng.uniform(0.05, 0.6), n),
    "sparse": lambda rng, n, m: rng.poisson(rng.uniform(0.03, 0.4), n),
    "lumpy": lambda rng, n, m: (rng.random(n) < rng.uniform(0.05, 0.6)) * rng.lognormal(4, 1, n),
    "random walk": lambda rng, n, m: rng.choice([0, 30]) + rng.normal(0, 1, n).cumsum(),
    "price": lambda rng, n, m: np.exp(rng.normal(0.002, 0.05, n).cumsum()),
    "autoregression": lambda rng, n, m: 10 + lfilter([1], [1, -0.8], rng.normal(size=n)),
    "growth": lambda rng, n, m: simulate_sales(rng, n, m) * np.geomspace(1, 30, n),
    "shift": lambda rng, n, m: simulate_sales(rng, n, m) * np.where(np.arange(n) > 0.7 * n, 2, 1),
}


def simulate_clean_window(kind, seed):
    rng = np.random.default_rng(seed)
    freq = list(LENGTH_RANGES)[seed % len(LENGTH_RANGES)]
    n, m = rng.integers(*LENGTH_RANGES[freq]), (*SEASONS[freq], 1)[0]
    return build_window(CLEAN_SIMULATORS[kind](rng, n, m), freq)
