"""A forecast of the zero-shot network does not depend on the padding that its batch adds."""

import numpy as np
import pandas as pd
import pytest

from selection.features.window import Window
from selection.models.zero_shot import inference
from selection.models.zero_shot.inputs import NetworkInput


def build_input(frequency, season_length, length, regressor_count):
    rng, horizon = np.random.default_rng(length), 4
    known = rng.normal(size=(length + horizon, regressor_count))
    y = 20 + np.sin(2 * np.pi * np.arange(length) / season_length) + rng.normal(size=length)
    names = ("price",) * regressor_count
    grid = pd.date_range("2020", periods=9, freq=frequency)
    y += known[:length].sum(axis=1)
    window = Window(
        y, known, np.empty((length, 0)), names, (), (season_length,), horizon, grid=grid
    )
    return NetworkInput.from_window(window)


@pytest.mark.parametrize("regressor_count", [0, 1])
@pytest.mark.parametrize(
    ("frequency", "season_length", "lengths"),
    [
        ("QS", 4, (4, 9, 20)),
        ("MS", 12, (5, 30, 60)),
        ("W", 52, (20, 70, 110)),
        ("D", 7, (10, 60, 150)),
        ("h", 24, (50, 200, 500)),
    ],
)
def test_padded_forecast_equals_separate_one(frequency, season_length, lengths, regressor_count):
    inputs = [build_input(frequency, season_length, length, regressor_count) for length in lengths]
    for item, actual in zip(inputs, inference.forecast_slots(inputs), strict=True):
        np.testing.assert_allclose(actual, inference.forecast_slots([item])[0], rtol=1e-5)


def test_batches_limit_their_padding_and_size():
    token_counts = dict(enumerate([4, 60, 40, 60, 60, 60, 60, 8]))
    assert inference._split_batches(token_counts, 4, 256) == [[1, 3, 4, 5], [6, 2], [7, 0]]
