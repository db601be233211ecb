"""Residual diagnostics, against statsmodels."""

import numpy as np
import pytest
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.tsa.stattools import acf, pacf

from selection.models.diagnostics import compute_acf, compute_pacf, run_ljung_box_test


@pytest.fixture(params=range(3))
def values(request):
    noise = np.random.default_rng(request.param).normal(size=81 + 100 * request.param)
    return 1e6 + noise[1:] + 0.3 * noise[:-1]


def test_acf_and_pacf_match_statsmodels(values):
    correlations = compute_acf(values, 30)
    np.testing.assert_allclose(correlations, acf(values, nlags=30), atol=1e-9)
    partial = compute_pacf(correlations)
    np.testing.assert_allclose(partial, pacf(values, 30, method="ldb"), atol=1e-9)


def test_acf_with_gaps_matches_statsmodels(values):
    values[[5, 40]] = np.nan
    expected = acf(values, nlags=10, missing="conservative")
    np.testing.assert_allclose(compute_acf(values, 10), expected, atol=1e-9)


@pytest.mark.parametrize("coefficient_count", [0, 4])
def test_ljung_box_matches_statsmodels(values, coefficient_count):
    lags, *actual = run_ljung_box_test(values, 12, coefficient_count)
    np.testing.assert_allclose(
        actual, acorr_ljungbox(values, [lags], model_df=coefficient_count).iloc[0]
    )
