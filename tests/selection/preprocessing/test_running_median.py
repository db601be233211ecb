import numpy as np
import pytest
from scipy.ndimage import median_filter

from selection.preprocessing.decomposition import compute_running_median


@pytest.mark.parametrize("length", [1, 2, 3, 4, 9, 120, 2_000])
@pytest.mark.parametrize("width", [1, 7, 24])
def test_running_median_equals_scipy(length, width):
    values = np.random.default_rng(length).normal(size=length)
    expected = median_filter(values, min(width, length - 1) | 1, mode="mirror")
    np.testing.assert_array_equal(compute_running_median(values, width), expected)
