"""Compare the mean that is issued under RMSE with the point forecast that the backtests score.

    python benchmarks/issued_mean.py [--runs 40]

Each simulated history has many simulated futures, on which both forecasts are scored. In the
table, "shift" is the mean minus the point, in percent of the mean, and "rmse" is the percentage by
which the mean's RMSE exceeds the point's.
"""

import argparse
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from harness import pin_cores
from scipy.signal import lfilter
from scipy.special import ndtr

from selection import Sarima, search
from selection.base.arrays import FloatArray

HISTORY_LENGTH, HORIZON, FUTURE_COUNT = 120, 12, 500
SEASON = 0.2 * np.sin(np.arange(HISTORY_LENGTH + HORIZON) * np.pi / 6)
LOG_SPACE = Sarima(0, 1, 1, 0, 1, 1, transform="log")


def simulate_log_level(shocks: FloatArray, deviation: float) -> FloatArray:
    """Return seasonal series whose log is ARIMA(0,1,1), with `deviation` as the error's."""
    return 100 * np.exp(SEASON + deviation * lfilter([1, -0.7], [1, -1], shocks))


# Each maps standard normal shocks (futures, steps) to series of the same shape.
PROCESSES: dict[str, Callable[[FloatArray], FloatArray]] = {
    "log, 0.05": lambda shocks: simulate_log_level(shocks, 0.05),
    "log, 0.2": lambda shocks: simulate_log_level(shocks, 0.2),
    "log, 0.5": lambda shocks: simulate_log_level(shocks, 0.5),
    "additive": lambda shocks: 100 * (1 + SEASON) + 15 * lfilter([1], [1, -0.5], shocks),
    "sparse": lambda shocks: np.floor(np.log(ndtr(shocks)) / np.log(0.3)),  # Geometric.
}


def compare_forecasts(paths: FloatArray) -> Iterator[tuple[str, float, float]]:
    """Yield each row's label, shift and change in RMSE, for `paths` that share their history."""
    history, futures = paths[0, :HISTORY_LENGTH], paths[:, HISTORY_LENGTH:]
    result = search(history, HORIZON, season_length=12, metric="rmse", n_jobs=1)
    models = {name: result.model(name) for name in ("Combination", "ZeroShot")}
    if history.min() > 0:
        result = search(
            history, HORIZON, season_length=12, metric="rmse", spaces=LOG_SPACE, n_jobs=1
        )
        (name,) = result.leaderboard.query("family == 'sarima'")["model"]
        models["SARIMA on logs"] = result.model(name)
    for label, model in models.items():
        mean = model.forecast()["forecast"].to_numpy()
        point = model._fit.predict(np.empty((HORIZON, 0))).point.clip(0)
        mse_ratio = np.mean((futures - mean) ** 2) / np.mean((futures - point) ** 2)
        yield label, 1 - point.sum() / mean.sum(), np.sqrt(mse_ratio) - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40)
    rng, rows = np.random.default_rng(0), []
    for _ in range(parser.parse_args().runs):
        shocks = rng.normal(size=(FUTURE_COUNT, HISTORY_LENGTH + HORIZON))
        shocks[:, :HISTORY_LENGTH] = shocks[0, :HISTORY_LENGTH]
        for process, simulate in PROCESSES.items():
            rows += [(process, *outcome) for outcome in compare_forecasts(simulate(shocks))]
    fractions = pd.DataFrame(rows, columns=["process", "row", "shift", "rmse"])
    percentages = 100 * fractions.set_index(["row", "process"])
    table = percentages.groupby(["row", "process"]).agg(["mean", "sem", "min", "max"])
    print(table.round(2).to_string())


if __name__ == "__main__":
    pin_cores(1)
    main()
