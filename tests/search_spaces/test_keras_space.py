"""The `KerasModel` search space."""

import pytest

from search_spaces import InputError, IntRange, KerasModel
from selection.models.space_names import assign_unique_names
from selection.reporting.provenance import to_source


def build_model(hp, input_shape, horizon):
    raise NotImplementedError


class HyperModelWithFit:
    declare_hyperparameters = build = fit = build_model


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"build_model": "gru"}, "must be a function"),
        ({"build_model": HyperModelWithFit}, r"Write HyperModelWithFit\(\)"),
        ({"build_model": HyperModelWithFit()}, "overrides fit"),
        ({"build_model": lambda hp, shape: None}, r"its parameters are \(hp, shape\)"),
        ({"build_model": lambda input_shape, horizon: None}, "must take hp"),
        ({"build_model": build_model, "loss": "mse"}, "with model.compile"),
        ({"build_model": build_model, "trials": 0}, "trials must be an integer from 1"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, message):
    with pytest.raises(InputError, match=message):
        KerasModel(**arguments)


def test_different_functions_get_different_names():
    spaces = [KerasModel(lambda hp: 1), KerasModel(lambda hp: 2)]
    assert [space.name for space in assign_unique_names(spaces)] == ["KerasModel", "KerasModel #2"]


def test_source_recreates_the_space():
    space = KerasModel(build_model, "Mine", lookback=IntRange(4, 12), tuner="hyperband")
    assert eval(to_source(space)) == space
