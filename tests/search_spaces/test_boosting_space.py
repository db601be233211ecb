"""The `Boosting` search space."""

import dataclasses

import pytest

from search_spaces import Boosting, InputError


def test_settings_become_tuples_of_distinct_values():
    space = Boosting(trees=[100, 200, 100], learning_rate=0.05)
    assert (space.trees, space.learning_rate, space.leaves) == ((100, 200), (0.05,), (None,))
    assert space in {Boosting(trees=(100, 200), learning_rate=[0.05])}
    with pytest.raises(dataclasses.FrozenInstanceError):
        space.trees = (1,)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trees": 0}, "trees must be an integer from 1"),
        ({"leaves": 1}, "leaves must be an integer from 2"),
        ({"learning_rate": 0}, "learning_rate must be a number above 0"),
        ({"learning_rate": float("nan")}, "learning_rate must be a number above 0"),
        ({"feature_fraction": "half"}, "feature_fraction must be a number"),
        ({"min_leaf": []}, "min_leaf is empty"),
        ({"max_features": 0.5}, "Write feature_fraction="),
        ({"n_estimators": 100, "trees": 50}, "n_estimators and trees are the same setting"),
        ({"trials": 5}, "trials=5 needs a setting that is a FloatRange"),
        ({"trees": range(1, 21), "leaves": range(2, 22)}, "at most 200 models; this one spans 400"),
    ],
)
def test_invalid_settings_are_rejected(settings, message):
    with pytest.raises(InputError, match=message):
        Boosting(**settings)
