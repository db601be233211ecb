"""Out-of-sample accuracy of the default `search(...).forecast()` on M3 and Tourism.

    python benchmarks/accuracy.py [--tuning] [--peers] [--spaces default,pretrained]

MASE and MSIS are averaged within each of the six groups and then combined by geometric mean;
coverage is the arithmetic mean. Tune defaults only with --tuning, which uses the other series.
"""

import argparse

import joblib
import numpy as np
import pandas as pd
from harness import FREQUENCIES, build_peer_models, load_competition_series, pin_cores

from selection import search

COLUMNS = ["forecast", "lower_80", "upper_80", "lower_95", "upper_95"]


def forecast_with_sweepcast(y, m, horizon, spaces):
    """Return forecasts of shape (COLUMNS, horizon) by name, and the forecast of the total."""
    result = search(y, horizon, spaces=spaces, season_length=m, n_jobs=1)
    naive = result.model("Seasonal naive" if m > 1 else "Naive")
    models = {
        "Sweepcast": result.recommended,
        "Sweepcast rank 1": result.top_ranked,
        "seasonal naive": naive,
    }
    return {
        name: model.forecast()[COLUMNS].to_numpy().T for name, model in models.items()
    }, result.total()


def forecast_with_peers(y, m, horizon):
    """Return statsforecast's forecasts and their median, each of shape (COLUMNS, horizon)."""
    forecasts = {}
    for model in build_peer_models(m):
        columns = model.forecast(y, horizon, level=[80, 95])
        forecasts[str(model)] = np.array(
            [columns[column] for column in ("mean", "lo-80", "hi-80", "lo-95", "hi-95")]
        )
    return forecasts | {"median of peers": np.median(list(forecasts.values()), axis=0)}


def score_series(group, series, has_peers, spaces):
    """Return one row for each forecast of `series`, with its MASE, MSIS and coverage."""
    y = np.asarray(series.x, float)
    actual = np.asarray(series.xx, float)
    m = series.period
    scale = np.abs(y[m:] - y[:-m]).mean()
    forecasts, total = forecast_with_sweepcast(y, m, series.h, spaces)
    forecasts |= forecast_with_peers(y, m, series.h) if has_peers else {}
    cases = {name: (values, actual) for name, values in forecasts.items()}
    cases["Sweepcast's totals"] = total[COLUMNS].to_numpy() / series.h, actual.mean()
    rows = []
    for name, ((point, lower_80, upper_80, lower_95, upper_95), observed) in cases.items():
        exceedance = np.maximum(lower_95 - observed, 0) + np.maximum(observed - upper_95, 0)
        scores = {
            "MASE": np.mean(np.abs(point - observed)) / scale,
            "MSIS": np.mean(upper_95 - lower_95 + 2 / 0.05 * exceedance) / scale,
            "80%": np.mean((lower_80 <= observed) & (observed <= upper_80)),
            "95%": np.mean(exceedance == 0),
        }
        rows.append({"forecast": name, "group": group} | scores)
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument(
        "--peers", action="store_true", help="also run statsforecast, which is slow"
    )
    parser.add_argument("--spaces", type=lambda text: text.split(","))
    options = parser.parse_args()
    tasks = [
        joblib.delayed(score_series)(f"{name} {frequency}", series, options.peers, options.spaces)
        for frequency in FREQUENCIES
        for name, group in load_competition_series(frequency, options.tuning).items()
        for series in group
    ]
    rows = pd.DataFrame([row for batch in joblib.Parallel(2)(tasks) for row in batch])
    group_means = rows.groupby(["forecast", "group"], sort=False).mean()
    errors = np.exp(np.log(group_means[["MASE", "MSIS"]]).groupby("forecast", sort=False).mean())
    print(f"{len(tasks):,} series")
    print(errors.join(group_means[["80%", "95%"]].groupby("forecast").mean()).round(3).to_string())
    print(group_means["MASE"].unstack().round(3).to_string())


if __name__ == "__main__":
    pin_cores(2)
    main()
