"""A seasonal peak that is missing in some cycles is still seasonal."""

import numpy as np
import pytest

from selection.preprocessing.outliers import detect_extreme_values, detect_outliers


@pytest.mark.parametrize(("between", "expected"), [(np.nan, []), (100.0, [11, 47])])
def test_peaks_recur_across_missing_cycles_only(between, expected):
    y = np.random.default_rng(0).poisson(100, 48).astype(float)
    y[[11, 47]], y[[23, 35]] = 2000, between
    assert np.flatnonzero(detect_extreme_values(y, [12])).tolist() == expected
    assert np.flatnonzero(detect_outliers(y, [12], 12)).tolist() == expected
