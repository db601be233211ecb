"""The compiled STL, compared with statsmodels."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.tsa.seasonal import STL

from selection.numerics.stl import decompose_stl


def make_seasonal_series(m, extra_length, seed):
    """Return 2m + 1 + `extra_length` steps of a season, a random walk and heavy-tailed noise."""
    rng, n = np.random.default_rng(seed), 2 * m + 1 + extra_length
    return np.resize(rng.normal(0, 3, m), n) + rng.normal(size=n).cumsum() + rng.standard_t(2, n)


@settings(max_examples=60)
@given(
    st.sampled_from([2, 4, 7, 12, 52]),
    st.integers(0, 300),
    st.sampled_from([3, 7, 11, 35]),
    st.integers(0, 1),
    st.sampled_from([None, 55]),
    st.integers(0, 999),
)
def test_decomposition_matches_statsmodels(m, extra_length, width, degree, trend, seed):
    y, jump = make_seasonal_series(m, extra_length, seed), max(1, m // 13)
    reference = STL(y, m, width, trend, seasonal_deg=degree, trend_jump=jump, low_pass_jump=jump)
    expected = reference.fit()
    np.testing.assert_allclose(
        decompose_stl(y, m, width, degree, trend), (expected.seasonal, expected.resid), atol=1e-8
    )


def test_robust_weights_match_statsmodels():
    y = make_seasonal_series(12, 120, seed=0)
    expected = STL(y, 12, robust=True).fit()
    np.testing.assert_allclose(
        decompose_stl(y, 12, 7, 1, robust=True), (expected.seasonal, expected.resid), atol=1e-6
    )


def test_r_jumps_match_statsmodels_with_r_settings():
    y = make_seasonal_series(24, 2000, seed=0)
    expected = STL(y, 24, 11, 43, 25, seasonal_deg=0, trend_jump=5, low_pass_jump=3).fit(
        inner_iter=2
    )
    np.testing.assert_allclose(
        decompose_stl(y, 24, 11, 0, passes=2, use_r_jumps=True),
        (expected.seasonal, expected.resid),
        atol=1e-8,
    )
