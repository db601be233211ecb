"""Simulations of `select_order`'s inference: coverage, regressor selection and interventions.

Usage: python benchmarks/order_inference.py [coverage] [errors] [regressors] [interventions]

Without arguments it runs all four parts.
"""

import sys
import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from statsmodels.datasets import nile
from statsmodels.tools.numdiff import approx_hess3
from statsmodels.tsa.statespace.sarimax import SARIMAX

from selection import Arima, Sarima, select_order
from selection.base.arrays import FloatArray

TRUE_TERMS = {"x0", "x1[t-2]"}
# Each maps white noise to a series without interventions.
CLEAN_PROCESSES: dict[str, Callable[[FloatArray], FloatArray]] = {
    "white noise": lambda noise: noise,
    "AR(1), 0.7": lambda noise: lfilter([1], [1, -0.7], noise),
    "AR(2), 1.2 and -0.6": lambda noise: lfilter([1], [1, -1.2, 0.6], noise),
    "random walk": np.cumsum,
    "seasonal AR(1), 0.5": lambda noise: (
        lfilter([1], [1, -0.5], noise) + 4 * np.sin(np.arange(len(noise)) * np.pi / 2)
    ),
}


def measure_coverage(series_count: int = 400) -> None:
    """Print how often the 95% interval covers a step of 2 in 100 values of white noise."""
    step, covered_count = (np.arange(100) >= 28) * 1.0, 0
    for seed in range(series_count):
        y = 10 + 2 * step + np.random.default_rng(seed).normal(size=100)
        best = select_order(pd.DataFrame({"y": y, "step": step}), target="y", known="step").best
        lower, upper = best.coefficients.loc["step", ["lower_95", "upper_95"]]
        covered_count += lower <= 2 <= upper
    print(f"Coverage of the step's 95% interval: {covered_count} of {series_count}")


def measure_standard_errors(series_count: int = 20) -> None:
    """Print the largest relative difference from a numerical Hessian of statsmodels' likelihood."""
    differences = []
    for seed in range(series_count):
        noise, x = np.random.default_rng(seed).normal(size=(2, 200))
        x += np.roll(noise, 1)  # This correlates the slope with the ARMA coefficients.
        y = 1 + 0.5 * x + lfilter([1, 0.2, 0.3], [1, -0.5], noise)
        frame, space = pd.DataFrame({"y": y, "x": x}), Arima(1, 0, 2, constant=True)
        best = select_order(frame, space, target="y", known="x").best
        with warnings.catch_warnings(action="ignore"):
            model = SARIMAX(y, np.column_stack([np.ones(200), x]), (1, 0, 2))
            hessian = approx_hess3(best.params.to_numpy(), model.loglike)
        expected = np.sqrt(np.diag(np.linalg.inv(-hessian)))[:-1]
        differences.append(np.abs(best.standard_errors.to_numpy() / expected - 1).max())
    print(f"Standard errors of {series_count} fits differ by at most {np.max(differences):.3%}")


def simulate_regression(seed: int, n: int) -> pd.DataFrame:
    """Return six AR(1) regressors, and y = 10 + x0 + 0.8 x1[t-2] + AR(1) errors."""
    rng = np.random.default_rng(seed)
    x = lfilter([1], [1, -0.5], rng.normal(size=(6, n + 2)))
    y = 10 + x[0, 2:] + 0.8 * x[1, :-2] + lfilter([1], [1, -0.6], rng.normal(size=n))
    return pd.DataFrame({"y": y} | {f"x{i}": column[2:] for i, column in enumerate(x)})


def measure_regressor_selection(series_count: int = 100) -> None:
    """Print how often BIC finds both true terms among 24 with at most one extra, and the time."""
    space = Sarima(regressors="select", regressor_lags=range(4))
    known = [f"x{i}" for i in range(6)]
    for n in (120, 200):
        selections, seconds = [], []
        for seed in range(series_count):
            frame, start = simulate_regression(seed, n), time.process_time()
            orders = select_order(frame, space, criterion="bic", target="y", known=known)
            selections.append(set(orders.best.regressors))
            seconds.append(time.process_time() - start)
        extra_counts = [len(terms) - 2 for terms in selections if terms >= TRUE_TERMS]
        print(
            f"n={n}: both terms in {len(extra_counts)} of {series_count}, with at most one extra "
            f"in {sum(count <= 1 for count in extra_counts)}; CPU seconds: median "
            f"{np.median(seconds):.2f}, maximum {max(seconds):.2f}"
        )


def measure_interventions(series_count: int = 100) -> None:
    """Print the Nile's interventions, and how many clean series of 100 values get one."""
    space, table = Sarima(interventions="detect"), nile.load().data
    flow = pd.Series(table["volume"].to_numpy(), pd.date_range("1871", periods=100, freq="YS"))
    best = select_order(flow, space).best
    print(f"Nile: {best.name}\n{best.interventions}")
    for name, simulate in CLEAN_PROCESSES.items():
        m, detection_count = 4 if name.startswith("seasonal") else 1, 0
        for seed in range(series_count):
            y = simulate(np.random.default_rng(seed).normal(size=100))
            detection_count += len(select_order(y, space, season_length=m).best.interventions) > 0
        print(f"{name}: an intervention in {detection_count} of {series_count}")


PARTS = {
    "coverage": measure_coverage,
    "errors": measure_standard_errors,
    "regressors": measure_regressor_selection,
    "interventions": measure_interventions,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
