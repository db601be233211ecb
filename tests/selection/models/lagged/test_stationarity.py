"""Differencing and standardization, against linear filters."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from selection.models.lagged.stationarity import Differencing, fit_scaler


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(0, 1), st.integers(0, 1), st.integers(2, 7), st.integers(1, 20), st.integers(0))
def test_changes_equal_integrated_differences(d, D, m, leads, seed):
    y = np.random.default_rng(seed).normal(size=40)
    polynomial = np.convolve([1, -d], [1, *[0] * (m - 1), -D])
    differences = lfilter(polynomial, 1, y)
    origins = np.array([m + 1, 15, 20])

    changes = Differencing(d, D, m).compute_changes(y, origins, np.arange(leads))

    expected = [lfilter([1], polynomial, differences[t : t + leads]) for t in origins]
    np.testing.assert_allclose(changes, expected, atol=1e-10)


def test_columns_are_differenced_independently():
    table = np.random.default_rng(0).normal(size=(30, 3))
    differencing = Differencing(1, 1, 4)
    arguments = np.array([[6, 9], [12, 20]]), np.arange(7)

    joint = differencing.compute_base(table, *arguments)

    for column in range(3):
        separate = differencing.compute_base(table[:, column], *arguments)
        np.testing.assert_array_equal(joint[..., column], separate)


def test_constant_column_is_scaled_to_zero():
    values = np.array([[0.1 + 0.2, 1, np.nan], [0.3, 3, np.nan]])

    scaler = fit_scaler(values, 1.0)

    assert scaler.transform_values(np.array([7.0, 4.0, 5.0])) == pytest.approx([0, 2, 0])
