"""The coverage and power of the tied set, and the size of the Diebold-Mariano test.

    python benchmarks/significance.py [--runs 200]

The first table ranks real backtests of simulated monthly series. The truly best row is the one with
the lowest mean loss on other series of the same process. The second has the least favorable case:
rows that are all equally good.
"""

import argparse
from collections import defaultdict

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from selection import Ets, RollingOrigin, Sarima, Theta, search
from selection.base.arrays import BoolArray, FloatArray
from selection.evaluation.rolling_origin import Fold
from selection.ranking.significance import (
    SIGNIFICANCE_LEVEL,
    compute_diebold_mariano,
    compute_p_values,
    count_degrees_of_freedom,
    count_effective_origins,
)

TIMES = np.arange(180)
SEASON = np.sin(TIMES * np.pi / 6)
SPACES = [
    Sarima(range(3), [0, 1], range(2), [0, 1], [0, 1], [0, 1], transform=[None, "log"]),
    Ets(),
    Theta(),
]
ORIGIN_STEP, ORIGIN_COUNT, PILOT_RUN_COUNT = 3, 29, 60
# (folds, steps between origins, horizon)
DESIGNS = [(3, 12, 12), (5, 12, 12), (8, 12, 12), (8, 6, 6), (24, 3, 12), (12, 3, 1)]


def simulate_airline(rng: np.random.Generator) -> FloatArray:
    """Return a growing series whose log is SARIMA(0,1,1)(0,1,1)[12]."""
    moving_average = np.convolve([1, -0.4], [1, *[0] * 11, -0.56])
    differences = np.convolve([1, -1], [1, *[0] * 11, -1])
    noise = lfilter(moving_average, differences, rng.normal(0, 0.02, len(TIMES)))
    return 100 * np.exp(0.008 * TIMES + 0.2 * SEASON + noise)


def backtest_series(seed: int) -> dict[str, FloatArray]:
    """Return the errors (origins, 12) of each ranked row on the series with `seed`."""
    cv = RollingOrigin(folds=ORIGIN_COUNT, step=ORIGIN_STEP, refit_every=ORIGIN_COUNT)
    y = simulate_airline(np.random.default_rng(seed))
    result = search(y, 12, season_length=12, spaces=SPACES, cv=cv, metric="mae", n_jobs=1)
    ranking = result.run.single_series.ranking
    errors = ranking.actuals.compute_errors(ranking.get_forecasts(range(ranking.ranked_count)))
    return dict(zip(ranking.row_indices, errors, strict=False))


def build_folds(fold_count: int, step: int, horizon: int) -> list[Fold]:
    return [Fold(0, t, t, t + horizon) for t in range(0, fold_count * step, step)]


def find_tied_rows(losses: FloatArray, folds: list[Fold]) -> BoolArray:
    """Return which rows of `losses` (rows, folds), in any order, are tied with rank 1."""
    order = np.argsort(losses.mean(axis=1))
    p_values = compute_p_values(losses[order], count_effective_origins(folds))
    return p_values[np.argsort(order)] >= SIGNIFICANCE_LEVEL


def measure_backtests(run_count: int) -> pd.DataFrame:
    """Return the rates of each design on `run_count` simulated series.

    Two rows with twice the best row's error are added. "Scaled" doubles its errors, and "noisy"
    adds independent ones: those of the same row on the previous series, times the root of 3.
    """
    pilot_runs = [backtest_series(seed) for seed in range(PILOT_RUN_COUNT)]
    pilot_losses = pd.DataFrame(
        {name: np.abs(errors).mean(axis=0) for name, errors in run.items()} for run in pilot_runs
    ).dropna(axis=1)
    lead_losses = pilot_losses.sum()
    previous_run, outcomes = pilot_runs[-1], defaultdict(list)
    for seed in range(PILOT_RUN_COUNT, PILOT_RUN_COUNT + run_count):
        run = backtest_series(seed)
        for design in DESIGNS:
            fold_count, step, horizon = design
            best_name = lead_losses.map(lambda losses, h=horizon: losses[:h].mean()).idxmin()
            if best_name not in run or best_name not in previous_run:  # It failed on a fold.
                continue
            best, other = run[best_name], previous_run[best_name]
            errors = np.array([*run.values(), 2 * best, best + np.sqrt(3) * other])
            errors = errors[:, :: step // ORIGIN_STEP][:, -fold_count:, :horizon]
            is_tied = find_tied_rows(np.abs(errors).mean(axis=2), build_folds(*design))
            is_best_tied = is_tied[list(run).index(best_name)]
            outcomes[design].append([is_best_tied, *~is_tied[-2:], is_tied.mean(), len(run)])
        previous_run = run
    rows = [[*design, len(values), *np.mean(values, axis=0)] for design, values in outcomes.items()]
    rates = ["best tied", "scaled out", "noisy out", "share tied"]
    return pd.DataFrame(rows, columns=["folds", "step", "horizon", "runs", *rates, "rows"])


def measure_equal_rows(run_count: int) -> pd.DataFrame:
    """Return the share of equal rows that is tied, and how often a pair of them differs at 5%.

    A row's errors are the sum of a shared random walk and its own, from each origin.
    """
    rng, rows = np.random.default_rng(0), []
    for design in [*DESIGNS, (4, 1, 1), (48, 1, 1)]:
        fold_count, step, horizon = design
        folds = build_folds(*design)
        steps = step * np.arange(fold_count)[:, None] + np.arange(horizon)
        outcomes = []
        for _ in range(run_count):
            shocks = rng.normal(size=(301, steps.max() + 1))
            errors = (shocks[0] + shocks[1:])[:, steps].cumsum(axis=2)
            absolute, squared = np.abs(errors).mean(axis=2), (errors**2).mean(axis=2)
            samples = [absolute[:2], absolute[:20], absolute, squared[:20]]
            p_values = [
                compute_diebold_mariano(first, second, count_degrees_of_freedom(folds))[1]
                for first, second in absolute[:20].reshape(10, 2, -1)
            ]
            shares = [find_tied_rows(losses, folds).mean() for losses in samples]
            outcomes.append([*shares, np.mean(np.array(p_values) < 0.05)])
        rows.append([*design, *np.mean(outcomes, axis=0)])
    rates = ["2 rows", "20 rows", "300 rows", "20 rows, RMSE", "DM rejects"]
    return pd.DataFrame(rows, columns=["folds", "step", "horizon", *rates])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    run_count = parser.parse_args().runs
    print(measure_backtests(run_count).round(3).to_string(index=False), flush=True)
    print("Equally good rows")
    print(measure_equal_rows(run_count).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
