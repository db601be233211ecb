"""`FloatRange` and `IntRange`, and the spaces that accept them."""

import json
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from search_spaces import Boosting, FloatRange, InputError, IntRange, Recurrent, Regression
from search_spaces.ranges import compute_quantile
from selection.models.codec import JsonCodec
from selection.reporting.provenance import to_source

PROBABILITIES = (np.arange(600) + 0.5) / 600


@pytest.mark.parametrize(
    ("axis", "distribution"),
    [
        (FloatRange(0.1, 0.5), stats.uniform(0.1, 0.4)),
        (FloatRange(1e-4, 1e-2, log=True), stats.loguniform(1e-4, 1e-2)),
        (IntRange(3, 8), stats.randint(3, 9)),
    ],
)
def test_quantiles_match_scipy(axis, distribution):
    actual = [compute_quantile(axis, probability) for probability in PROBABILITIES]
    np.testing.assert_allclose(actual, distribution.ppf(PROBABILITIES), rtol=5e-4)
    assert (compute_quantile(axis, 0), compute_quantile(axis, 1)) == (axis.low, axis.high)


def test_logarithmic_integers_are_even_over_octaves():
    values = [compute_quantile(IntRange(1, 7, log=True), level) for level in PROBABILITIES]
    assert Counter(value.bit_length() for value in values) == {1: 200, 2: 200, 3: 200}


@pytest.mark.parametrize(
    ("create", "message"),
    [
        (lambda: FloatRange(1, 1), "low below high; got low=1 and high=1"),
        (lambda: FloatRange(0, float("inf")), "a finite float as high"),
        (lambda: FloatRange(0, 1, log=True), "log=True needs low above 0"),
        (lambda: IntRange(1.5, 4), "a finite int as low"),
        (lambda: IntRange(8, 64, 8), "log must be True or False; got 8"),
        (lambda: Recurrent(units=FloatRange(8, 64)), "units must be an integer"),
        (lambda: Recurrent(dropout=FloatRange(0, 1)), "dropout must be a number from 0 to 0.9"),
        (lambda: Recurrent(units=IntRange(8, 64), tuner="grid"), "tuner='grid' needs a list"),
        (lambda: Recurrent(stateful=True, bidirectional=True), "exclude each other"),
        (lambda: Regression(lookback=IntRange(2, 9)), "lookback takes one value or a list"),
        (lambda: Boosting(leaves=IntRange(2, 9), trials=201), "trials must be an integer from 1"),
    ],
)
def test_invalid_range_is_rejected(create, message):
    with pytest.raises(InputError, match=message):
        create()


@pytest.mark.parametrize(
    "space",
    [
        Recurrent(learning_rate=FloatRange(1e-4, 1e-2, log=True), lookback=IntRange(3, 9)),
        Boosting(num_leaves=IntRange(np.int64(4), 64), trials=5),
    ],
)
def test_space_with_ranges_is_restored_from_json_and_from_source(space):
    assert JsonCodec().load(json.loads(json.dumps(JsonCodec().dump(space)))) == space
    assert eval(to_source(space)) == space
