"""Select d and D for a training window, by the rules of R's auto.arima."""

import math
from typing import Any

import numpy as np
import pandas as pd

from selection.base.arrays import FloatArray
from selection.features.seasonality import (
    compute_seasonal_strength,
    compute_strength_threshold,
    fill_gaps,
    is_negligible,
)

# The 5% point for level stationarity, from Kwiatkowski et al. (1992), table 1.
KPSS_THRESHOLD = 0.463
# The 5% point with a constant, as a polynomial in 1/n, from MacKinnon (2010), table 2.
ADF_THRESHOLD = (-2.86154, -2.8903, -4.234, -40.04)
MAX_DIFFERENCES = 2


def apply_differencing(values: FloatArray, d: int, D: int, m: int) -> FloatArray:
    """Apply (1 - B)^d (1 - B^m)^D along the first axis of `values`, which loses d + mD rows."""
    return np.diff(values[m:] - values[:-m] if D else values, d, axis=0)


def choose_seasonal_difference(y: FloatArray, m: int) -> int:
    """Return D: 1 if the seasonal strength of `y` at period `m` is over its threshold, else 0."""
    if m == 1 or len(y) <= 2 * m or not has_every_phase(y, m):
        return 0
    return int(compute_seasonal_strength(y, m) > compute_strength_threshold(len(y), m))


def choose_differences(y: FloatArray, D: int, m: int) -> int:
    """Return the smallest d, up to MAX_DIFFERENCES, at which KPSS does not reject stationarity."""
    filled = fill_gaps(y, m)
    for d in range(MAX_DIFFERENCES):
        if compute_kpss_statistic(apply_differencing(filled, d, D, m), filled) <= KPSS_THRESHOLD:
            return d
    return MAX_DIFFERENCES


def has_every_phase(y: FloatArray, m: int) -> bool:
    """Return whether `y` has an observation in each of the `m` phases of the season."""
    return bool(np.bincount(np.flatnonzero(~np.isnan(y)) % m, minlength=m).all())


def compute_kpss_statistic(values: FloatArray, source: FloatArray) -> float:
    """Return the KPSS statistic of `values` for level stationarity.

    Return 0 if their variation is negligible relative to `source`, the undifferenced series.
    statsmodels' version warns about its p-value on most calls, and warning filters are not
    thread-safe.
    """
    n = len(values)
    if n < 3 or is_negligible(centered := values - values.mean(), source):
        return 0.0
    lag_count = int(3 * math.sqrt(n) / 13)
    variance = centered @ centered + 2 * sum(
        (1 - lag / (lag_count + 1)) * (centered[lag:] @ centered[:-lag])
        for lag in range(1, lag_count + 1)
    )
    return float((centered.cumsum() ** 2).sum() / (n * variance))


def compute_test_statistics(y: FloatArray, d: int, D: int, m: int) -> list[dict[str, Any]]:
    """Return one row for each test behind `d` and `D`. ADF is for information only."""
    rows = []

    def add_row(
        test: str, differences: tuple[int, int], statistic: float, threshold: float, conclusion: str
    ) -> None:
        columns = ("test", "d", "D", "statistic", "threshold", "conclusion")
        rows.append(
            dict(zip(columns, (test, *differences, statistic, threshold, conclusion), strict=True))
        )

    if m > 1:
        value = compute_seasonal_strength(y, m) if len(y) > 2 * m else math.nan
        threshold = compute_strength_threshold(len(y), m)
        conclusion = "strong season" if value > threshold else "weak season"
        conclusion = "too short to measure" if math.isnan(value) else conclusion
        add_row("seasonal strength", (0, 0), value, threshold, conclusion)
    filled = fill_gaps(y, m)
    for difference_count in range(d + 1):
        values = apply_differencing(filled, difference_count, D, m)
        value = compute_kpss_statistic(values, filled)
        add_row(
            "KPSS",
            (difference_count, D),
            value,
            KPSS_THRESHOLD,
            _format_stationarity(value <= KPSS_THRESHOLD),
        )
        if value and len(values) >= 12:
            statistic, threshold = _compute_adf_statistic(values)
            add_row(
                "ADF",
                (difference_count, D),
                statistic,
                threshold,
                _format_stationarity(statistic < threshold),
            )
    return rows


def describe_differencing_tests(tests: pd.DataFrame) -> str:
    """Return how d and D were decided, from the table of `run_differencing_tests`."""
    selected, sentences = set(tests["selects"]), []
    if "D" in selected:
        sentences.append("A strong season calls for a seasonal difference (D).")
    elif (tests["test"] == "seasonal strength").any():
        sentences.append(
            f"D={tests['D'].max()} was requested, so the seasonal strength did not select it."
        )
    if "d" in selected:
        sentences.append("The series is differenced (d) until KPSS finds it stationary.")
    else:
        sentences.append(f"d={tests['d'].max()} was requested, so KPSS did not select it.")
    return " ".join([*sentences, "ADF is a second opinion, and decides nothing."])


def _compute_adf_statistic(values: FloatArray) -> tuple[float, float]:
    """Return the augmented Dickey-Fuller statistic with a constant, and its 5% critical value.

    statsmodels' version warns about singular designs and about a change to its return type.
    """
    # Said and Dickey (1984)
    lag_count = min(int((len(values) - 1) ** (1 / 3)), len(values) // 2 - 3)
    scaled = (values - values.mean()) / values.std()
    lagged_changes = np.lib.stride_tricks.sliding_window_view(np.diff(scaled), lag_count + 1)
    design = np.column_stack(
        [scaled[lag_count:-1], lagged_changes[:, :-1], np.ones(len(lagged_changes))]
    )
    inverse, changes = np.linalg.pinv(design), lagged_changes[:, -1]
    slopes = inverse @ changes
    errors = changes - design @ slopes
    variance = errors @ errors / (len(errors) - np.linalg.matrix_rank(design))
    with np.errstate(all="ignore"):  # An exact fit has no standard error.
        statistic = slopes[0] / np.sqrt(variance * inverse[0] @ inverse[0])
    return float(statistic), sum(
        coefficient / len(errors) ** power for power, coefficient in enumerate(ADF_THRESHOLD)
    )


def _format_stationarity(is_stationary: bool) -> str:
    return "stationary" if is_stationary else "not stationary"
