"""The effect of a price that two what-if forecasts imply, relative to its true effect.

    python benchmarks/regressor_effects.py [--spaces zero_shot] [--seeds N] [--shapes MS48,W104]

A series has a trend, a random walk, a season, noise, and the effect of a price, either added or
multiplied. The second what-if raises the price by one standard deviation, or by one typical rise.
`strong` and `weak` are the mean ratio of the implied effect to a true one of 3 and 0.7 standard
deviations of the noise. `none` is the root mean square of the implied effect if there is none, and
`error` is the mean absolute error of the forecast, both in those standard deviations.
"""

import argparse
import itertools

import numpy as np
import pandas as pd
from harness import pin_cores

from selection import search

# The frequency, history length, seasonal period and horizon.
SHAPES = {
    f"{shape[0]}{shape[1]}": shape
    for shape in [
        ("QS", 40, 4, 4),
        ("MS", 48, 12, 12),
        ("MS", 120, 12, 12),
        ("W", 104, 52, 13),
        ("D", 90, 7, 14),
        ("D", 365, 7, 14),
    ]
}
SLOPES = {"strong": -3.0, "weak": -0.7, "none": 0.0}
PRICE_KINDS = ("white noise", "autocorrelated", "rising")
AUTOCORRELATION = 0.85
LINKS = (lambda values: 200 + 3 * values, lambda values: 100 * np.exp(0.04 * values))


def simulate_price(kind, length, rng):
    """Return `length` prices: stationary with unit variance, or with rises of about 1."""
    if kind == "rising":
        return np.cumsum((rng.random(length) < 10 / length) * rng.uniform(0.5, 1.5, length))
    phi = AUTOCORRELATION * (kind == "autocorrelated")
    innovations = np.sqrt(1 - phi**2) * rng.normal(size=length)
    return np.array([*itertools.accumulate(innovations, lambda last, new: phi * last + new)])


def measure_effect(shape, kind, slope, seed, spaces):
    """Return the implied slope and the forecast error, in standard deviations of the noise."""
    frequency, n, period, horizon = shape
    rng = np.random.default_rng([seed, n, PRICE_KINDS.index(kind)])
    steps, link = np.arange(n + horizon), LINKS[seed % len(LINKS)]
    price = simulate_price(kind, len(steps), rng)
    mean = (
        slope * (price - price.mean())
        + rng.normal(0, 4) * steps / n
        + rng.normal(0, rng.choice([0, 0.2, 0.5]), len(steps)).cumsum()
        + rng.uniform(0, 5) * np.sin(2 * np.pi * (steps / period + rng.random()))
    )
    y = link(mean + rng.normal(size=len(steps)))
    times = pd.date_range("2012-01-01", periods=len(steps), freq=frequency)
    data = pd.DataFrame({"y": y, "price": 20 + price}, times)
    result = search(data[:n], horizon, target="y", known="price", spaces=spaces, n_jobs=1)
    model = result.model("Combination") if spaces is None else result
    future = data[["price"]][n:]
    base, raised = (model.forecast(future=future + rise)["forecast"] for rise in (0, 1))
    step = slope or -1.0
    unit = (link(mean + step) - link(mean))[n:].mean() / step
    return (raised - base).mean() / unit, np.abs(base - y[n:]).mean() / unit


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spaces", type=lambda text: text.split(","))
    parser.add_argument("--shapes", type=lambda text: text.split(","), default=list(SHAPES))
    parser.add_argument("--seeds", type=int, default=6)
    options, rows = parser.parse_args(), {}
    for name, kind in itertools.product(options.shapes, PRICE_KINDS):
        row, errors = {}, []
        for label, slope in SLOPES.items():
            slopes, forecast_errors = np.transpose(
                [
                    measure_effect(SHAPES[name], kind, slope, seed, options.spaces)
                    for seed in range(options.seeds)
                ]
            )
            row[label] = slopes.mean() / slope if slope else np.sqrt(np.mean(slopes**2))
            errors.extend(forecast_errors)
        rows[name, kind] = row | {"error": np.mean(errors)}
    table = pd.DataFrame(rows).T
    for summary in (table, *(table.groupby(level=level, sort=False).mean() for level in (0, 1))):
        print(summary.round(2).to_string(), end="\n\n")


if __name__ == "__main__":
    pin_cores(1)
    main()
