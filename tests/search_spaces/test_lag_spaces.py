"""The `Recurrent` and `Regression` search spaces."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge

from search_spaces import InputError, Recurrent, Regression


def test_settings_become_tuples_of_normalized_values():
    space = Recurrent(["LSTM", "SimpleRNN"], units=np.array([8, 16]), dropout=0)

    assert (space.cell, space.units, space.dropout) == (("lstm", "rnn"), (8, 16), (0.0,))


def test_default_cells_are_limited_by_trials():
    assert Recurrent(trials=2).cell == ("lstm", "gru")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cell": "transformer"}, "cell must be one of 'lstm', 'gru', 'rnn'"),
        ({"cell": []}, "cell is empty"),
        ({"cell": ["rnn", "gru"], "trials": 1}, "Use trials=2"),
        ({"units": 0}, "units must be an integer from 1"),
        ({"dropout": 1}, "dropout must be a number from 0 to 0.9"),
        ({"learning_rate": float("nan")}, "learning_rate must be a number"),
        ({"tuner": "optuna"}, "tuner must be one of"),
        ({"max_trials": 5}, "Write trials=20"),
        ({"tuner": "grid", "units": range(1, 100)}, "at most 2,000 trials"),
        ({"units": 512, "batch_size": 512, "lookback": 512}, "to fit in memory"),
    ],
)
def test_recurrent_rejects_invalid_settings(settings, message):
    with pytest.raises(InputError, match=message):
        Recurrent(**settings)


def test_regression_grid_has_every_combination():
    space = Regression(RandomForestRegressor(), {"max_depth": [2, None], "max_features": "sqrt"})

    assert space.list_parameter_combinations() == [
        {"max_depth": depth, "max_features": "sqrt"} for depth in (2, None)
    ]
    assert Regression().list_parameter_combinations() == [{}]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"estimator": Ridge}, r"Write Ridge\(\)"),
        ({"estimator": "ridge"}, "must be a scikit-learn regressor"),
        ({"estimator": LogisticRegression()}, "is a classifier"),
        ({"estimator": Ridge(), "params": {"depth": [1]}}, "Ridge has no parameter 'depth'"),
        ({"params": [{"alpha": [1]}]}, "params must be a dict"),
        ({"params": {"alpha": []}}, "is empty"),
        ({"params": {"alpha": [1, 0]}}, "above zero"),
        ({"params": {"alpha": range(1, 10**9)}}, "at most 5,000 models"),
        ({"lags": 3}, "Write lookback=24"),
    ],
)
def test_regression_rejects_invalid_settings(settings, message):
    with pytest.raises(InputError, match=message):
        Regression(**settings)
