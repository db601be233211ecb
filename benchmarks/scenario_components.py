"""Random times, levels, patterns and noise, and the tolerance bands of simulated cases."""

import numpy as np
import pandas as pd
from forecast_bands import Case


def draw_times(rng, freq, min_length, max_length, horizon):
    """Return `min_length` to `max_length` times from a random start, plus `horizon` more."""
    start = pd.Timestamp("2012-01-01") + pd.Timedelta(days=int(rng.integers(2_000)))
    return pd.date_range(
        start, periods=rng.integers(min_length, max_length + 1) + horizon, freq=freq
    )


def draw_level(rng):
    return 10 ** rng.uniform(2, 5)


def add_noise(rng, truth, noise=0.04):
    """Return `truth` times lognormal noise with the log standard deviation `noise`."""
    return truth * rng.lognormal(0, noise, len(truth))


def draw_monthly_pattern(rng, min_length, max_length, horizon=12):
    """Return monthly times, and noiseless values with a season and a slight trend."""
    times = draw_times(rng, "MS", min_length, max_length, horizon)
    t = np.arange(len(times))
    wave = rng.uniform(0.08, 0.22) * np.sin(t * np.pi / 6 + rng.uniform(0, 7))
    season = 1 + wave + np.resize(rng.normal(0, 0.05, 12), len(t))
    return times, draw_level(rng) * season * (1 + rng.uniform(0, 0.003) * t)


def draw_daily_pattern(rng, min_length, max_length, horizon):
    """Return daily times, and noiseless values with a weekly season."""
    times = draw_times(rng, "D", min_length, max_length, horizon)
    return times, draw_level(rng) * rng.uniform(0.75, 1.3, 7)[times.day_of_week]


def draw_weeks(rng, month, horizon):
    """Return weekly times that end `horizon` weeks after `month` starts in a random year."""
    end = pd.Timestamp(int(rng.integers(2019, 2027)), month, 1) + pd.Timedelta(weeks=horizon)
    return pd.date_range(end=end, periods=rng.integers(220, 340), freq="W-SUN")


def build_relative_case(
    times, y, truth, horizon, relative_tolerance, absolute_tolerance=0.0, **options
):
    """Return a case whose band is the last `horizon` values of `truth`, with tolerances."""
    future = truth[-horizon:]
    half_width = relative_tolerance * np.abs(truth[-horizon:]) + absolute_tolerance
    n = len(times) - horizon
    return Case(pd.Series(y[:n], times[:n]), future - half_width, future + half_width, options)


def build_bounded_case(times, y, horizon, lower, upper, **options):
    """Return a case whose band is `lower` to `upper` on each of the last `horizon` times."""
    n = len(times) - horizon
    return Case(
        pd.Series(y[:n], times[:n]), np.full(horizon, lower), np.full(horizon, upper), options
    )
