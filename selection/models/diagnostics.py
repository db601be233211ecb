"""Residual diagnostics: ACF, PACF, and tests of autocorrelation, normality and equal variance.

statsmodels has these too, but importing it would double the time to write a report.
"""

import numpy as np
import pandas as pd

from selection.base.arrays import FloatArray
from selection.base.side_effects import import_without_side_effects

MIN_TESTED_RESIDUALS = 8  # for the normality and variance tests
SIGNIFICANCE_LEVEL = 0.05
# For each test, its conclusion if the p-value is at least SIGNIFICANCE_LEVEL, and if it is below.
CONCLUSIONS = {
    "Ljung-Box": ("no autocorrelation found", "residuals are autocorrelated"),
    "Jarque-Bera": ("no departure from normality found", "residuals are not normal"),
    "Heteroskedasticity": ("no change of variance found", "the variance changes over time"),
}


def compute_acf(values: FloatArray, lag_count: int) -> FloatArray:
    """Return the autocorrelations at lags 0 to `lag_count` of non-constant `values`.

    A NaN contributes zero to every lag.
    """
    is_observed = ~np.isnan(values)
    centered = np.where(is_observed, values - values[is_observed].mean(), 0)
    centered /= np.abs(centered).max()  # prevents overflow in the products
    return np.correlate(np.append(centered, np.zeros(lag_count)), centered) / (centered @ centered)


def compute_pacf(correlations: FloatArray) -> FloatArray:
    """Return the partial autocorrelations from lag 0, by the Durbin-Levinson recursion."""
    partial, coefficients = [1.0], np.empty(0)
    for lag in range(1, len(correlations)):
        unexplained = correlations[lag] - coefficients @ correlations[1:lag][::-1]
        partial.append(unexplained / (1 - coefficients @ correlations[1:lag]))
        coefficients = np.append(coefficients - partial[-1] * coefficients[::-1], partial[-1])
    return np.array(partial)


def run_ljung_box_test(
    residuals: FloatArray, m: int, coefficient_count: int = 0
) -> tuple[int, float, float] | None:
    """Return the lag count, statistic and p-value, or None if `residuals` are too few or constant.

    `coefficient_count` is the number of estimated ARMA coefficients. The lag count follows Hyndman
    and Athanasopoulos: 2 * `m`, or 10 without a season, and at most a fifth of the residuals.
    """
    values = residuals[~np.isnan(residuals)]
    lag_count = max(min(2 * m if m > 1 else 10, len(values) // 5), coefficient_count + 3)
    if lag_count >= len(values) or not values.std():
        return None
    n, correlations = len(values), compute_acf(values, lag_count)[1:]
    statistic = n * (n + 2) * (correlations**2 / (n - np.arange(1, lag_count + 1))).sum()
    p_value = import_without_side_effects("scipy.special").chdtrc(
        lag_count - coefficient_count, statistic
    )
    return lag_count, float(statistic), float(p_value)


def format_ljung_box_test(residuals: FloatArray, m: int, coefficient_count: int = 0) -> str:
    """Return the result of `run_ljung_box_test` as one line of a model summary."""
    result = run_ljung_box_test(residuals, m, coefficient_count)
    if result is None:
        return "Ljung-Box: too few residuals that vary"
    lag_count, statistic, p_value = result
    conclusion = _get_conclusion("Ljung-Box", p_value)
    return f"Ljung-Box ({lag_count} lags): Q = {statistic:.2f}, p = {p_value:.3f}, {conclusion}"


def run_distribution_tests(residuals: FloatArray) -> dict[str, tuple[float, float]]:
    """Return the statistic and p-value of the normality test and of the variance test, by name.

    Jarque-Bera is n (S² + (K - 3)² / 4) / 6, for skewness S and kurtosis K. The variance test is
    Harvey's H: the sum of squares of the last third over that of the first third, with a two-sided
    F test. The result is empty if `residuals` are too few or constant.
    """
    values = residuals[~np.isnan(residuals)]
    if len(values) < MIN_TESTED_RESIDUALS or not np.ptp(values):
        return {}
    values = values / np.abs(values).max()  # prevents overflow in the powers
    standardized = (values - values.mean()) / values.std()
    third = round(len(values) / 3)
    skewness, kurtosis = (standardized**3).mean(), (standardized**4).mean()
    jarque_bera = len(values) * (skewness**2 + (kurtosis - 3) ** 2 / 4) / 6
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = (values[-third:] ** 2).sum() / (values[:third] ** 2).sum()
        tail = import_without_side_effects("scipy.special").fdtr(
            third, third, min(ratio, 1 / ratio)
        )
    return {
        "Jarque-Bera": (float(jarque_bera), float(np.exp(-jarque_bera / 2))),
        "Heteroskedasticity": (float(ratio), float(2 * tail)),
    }


def format_distribution_tests(residuals: FloatArray) -> list[str]:
    """Return the results of `run_distribution_tests` as lines of a model summary."""
    return [
        f"{test}: statistic = {statistic:.2f}, p = {p_value:.3f}, {_get_conclusion(test, p_value)}"
        for test, (statistic, p_value) in run_distribution_tests(residuals).items()
    ]


def build_residual_test_table(
    residuals: FloatArray, m: int, coefficient_count: int
) -> pd.DataFrame:
    """Return the `statistic`, `p_value` and `conclusion` of each test that `residuals` allow."""
    ljung_box = run_ljung_box_test(residuals, m, coefficient_count)
    results = {"Ljung-Box": ljung_box[1:]} if ljung_box else {}
    results |= run_distribution_tests(residuals)
    rows = [(*result, _get_conclusion(test, result[1])) for test, result in results.items()]
    return pd.DataFrame(
        rows, pd.Index(list(results), name="test"), ["statistic", "p_value", "conclusion"]
    )


def _get_conclusion(test: str, p_value: float) -> str:
    return CONCLUSIONS[test][p_value < SIGNIFICANCE_LEVEL]
