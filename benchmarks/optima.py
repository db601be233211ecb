"""Maximized log-likelihoods against statsmodels', on series that the optimizer was not tuned on.

python benchmarks/optima.py [--tuning]
"""

import argparse
import warnings

import joblib
import numpy as np
from harness import load_competition_series, pin_cores
from statsmodels.tsa.statespace.sarimax import SARIMAX

from selection import select_order

SERIES_PER_GROUP = 30
ORDERS_PER_SERIES = 10


def compare_likelihoods(series, seed):
    """Return our log-likelihood minus statsmodels' for sampled orders, and a violation count.

    A violation is an order whose likelihood is below that of an order nested in it.
    """
    y, m = np.asarray(series.x, float), series.period
    leaderboard = select_order(y, season_length=m, n_jobs=1).leaderboard.query("status == 'ok'")
    terms = leaderboard[["p", "q", "P", "Q", "constant"]].to_numpy(int)
    loglik = leaderboard["loglik"].to_numpy()
    is_nested = (terms[:, None] >= terms).all(axis=2)
    violation_count = (is_nested & (loglik[:, None] < loglik - 1e-7)).sum()
    differenced = np.diff(y[m:] - y[:-m] if leaderboard["D"][0] else y, leaderboard["d"][0])
    differences = []
    for row in (
        leaderboard.query("p + q + P + Q > 0")
        .sample(ORDERS_PER_SERIES, random_state=seed)
        .itertuples()
    ):
        orders = {"order": (row.p, 0, row.q), "seasonal_order": (row.P, 0, row.Q, m)}
        model = SARIMAX(
            differenced / differenced.std(), **orders, trend="c" if row.constant else "n"
        )
        try:
            with warnings.catch_warnings(action="ignore"):
                fitted = model.fit(disp=False, maxiter=200, cov_type="none")
        except np.linalg.LinAlgError:
            continue
        differences.append(row.loglik - (fitted.llf - len(differenced) * np.log(differenced.std())))
    return differences, violation_count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the other series instead")
    is_tuning = parser.parse_args().tuning
    groups = [
        group
        for frequency in ("quarterly", "monthly")
        for group in load_competition_series(frequency, is_tuning).values()
    ]
    sample = [
        series
        for group in groups
        for series in group[:: len(group) // SERIES_PER_GROUP][:SERIES_PER_GROUP]
    ]
    results = joblib.Parallel(2)(
        joblib.delayed(compare_likelihoods)(series, seed) for seed, series in enumerate(sample)
    )
    differences = np.concatenate([batch for batch, _ in results])
    print(f"{len(differences):,} fits of {len(sample)} series")
    print(f"below statsmodels by over 0.05: {np.mean(differences < -0.05):.1%}")
    print(f"above statsmodels by over 0.05: {np.mean(differences > 0.05):.1%}")
    print(f"orders less likely than one nested in them: {sum(count for _, count in results)}")


if __name__ == "__main__":
    pin_cores(2)
    main()
