"""The search space of a user-defined Keras model."""

import inspect
from dataclasses import dataclass
from typing import Any

from search_spaces.errors import InputError
from search_spaces.lag_settings import parse_lag_settings
from search_spaces.ranges import Axis, IntRange
from search_spaces.settings import (
    OneOrMany,
    reject_unknown_settings,
    resolve_model_name,
    store_settings,
)
from search_spaces.training_settings import (
    DEFAULT_BATCH_SIZE,
    DEFAULT_PATIENCE,
    DEFAULT_TRIAL_COUNT,
    TRAINING_KEYWORD_HINTS,
    parse_training_settings,
    reject_ranges_in_grid,
    validate_trial_count,
)

# The parameters that a build function may have after `hp`.
BUILD_PARAMETERS = ("input_shape", "horizon", "known_shape")

KEYWORD_HINTS = TRAINING_KEYWORD_HINTS | dict.fromkeys(
    ("loss", "optimizer", "learning_rate"), "Set it in build_model, with model.compile."
)


@reject_unknown_settings(KEYWORD_HINTS)
@dataclass(frozen=True, init=False)
class KerasModel:
    """A user-defined Keras model, tuned on its backtest error. It needs the extra "neural".

    It learns from the same windows as `Recurrent`. One value fixes a setting, and several values
    or an `IntRange` search it.

    Parameters
    ----------
    build_model : callable or keras_tuner.HyperModel
        ``build_model(hp, input_shape, horizon)`` returns a `keras.Model` that maps lags of shape
        (batch, *input_shape) to (batch, horizon). `hp` is a `keras_tuner.HyperParameters`. The
        other parameters are optional, and are passed by name, as is `known_shape`: the shape of a
        second input with the future known regressors, or None without any. A compiled model keeps
        its loss and optimizer. The `build` method of a `HyperModel` follows the same rules.
    name : str, optional
        The start of its rows' names. By default, the name of the function or class.
    lookback : int, iterable of int or IntRange, optional
        The number of lags that the model reads, at most 1,024. By default one and two seasons, or 6
        and 12 without a season.
    transform : {None, "auto", "log", "boxcox"} or iterable of them, default (None, "auto")
        The variance-stabilizing transform. "auto" takes logs if all values are positive.
    d : {0, 1} or iterable of them, default both
        The order of differencing.
    D : {0, 1} or iterable of them, optional
        The order of seasonal differencing. By default 0, and also 1 given three seasons of data.
    batch_size : int, iterable of int or IntRange, default 32
        The number of examples in a batch, at most 1,024.
    epochs : int, iterable of int or IntRange, optional
        The maximum number of epochs. By default 60.
    patience : int or None, default 10
        Training stops after this many epochs with no improvement of the validation loss, which is
        measured on the end of the training window. None disables early stopping.
    tuner : {"random", "bayesian", "hyperband", "grid"}, default "random"
        The algorithm that proposes the hyperparameters.
    trials : int, optional
        The number of models to try. By default 12, or the whole grid for ``tuner="grid"``. At most
        2,000.

    Raises
    ------
    InputError
        If `build_model` cannot be called in that way, or a setting is unknown or invalid.

    Examples
    --------
    >>> from selection import KerasModel
    >>> def build_dense(hp, input_shape, horizon):
    ...     from keras import Input, Sequential, layers
    ...
    ...     hidden = layers.Dense(hp.Int("units", 8, 64), "relu")
    ...     return Sequential([Input(input_shape), layers.Flatten(), hidden, layers.Dense(horizon)])
    >>> space = KerasModel(build_dense, lookback=24, trials=8)
    >>> space.name, space.lookback
    ('build_dense', (24,))
    """

    build_model: Any
    name: str
    lookback: Axis[int] | None
    transform: tuple[str | None, ...]
    d: tuple[int, ...]
    D: tuple[int, ...] | None
    batch_size: Axis[int]
    epochs: Axis[int] | None
    patience: int | None
    tuner: str
    trials: int | None  # None for the whole grid, whose size depends on `build_model`

    def __init__(
        self,
        build_model: Any,
        name: str | None = None,
        *,
        lookback: OneOrMany[int] | IntRange | None = None,
        transform: OneOrMany[str | None] = (None, "auto"),
        d: OneOrMany[int] = (0, 1),
        D: OneOrMany[int] | None = None,
        batch_size: OneOrMany[int] | IntRange = DEFAULT_BATCH_SIZE,
        epochs: OneOrMany[int] | IntRange | None = None,
        patience: int | None = DEFAULT_PATIENCE,
        tuner: str = "random",
        trials: int | None = None,
    ) -> None:
        list_build_parameters(build_model)
        default_trial_count = None if tuner == "grid" else DEFAULT_TRIAL_COUNT
        store_settings(
            self,
            build_model=build_model,
            name=resolve_model_name(name, build_model, "KerasModel"),
            **parse_lag_settings(lookback, transform, d, D, is_tuned=True),
            **parse_training_settings(batch_size, epochs, patience, tuner),
            trials=validate_trial_count("trials", trials) or default_trial_count,
        )
        reject_ranges_in_grid(self)


def is_hypermodel(build_model: object) -> bool:
    """Return whether `build_model` is a `keras_tuner.HyperModel`, without importing the library."""
    return hasattr(build_model, "declare_hyperparameters")


def list_build_parameters(build_model: Any) -> list[str]:
    """Return those of BUILD_PARAMETERS that `build_model` has. Raises `InputError` if unusable."""
    if isinstance(build_model, type):
        raise InputError(f"build_model must be an instance. Write {build_model.__name__}().")
    is_builder = callable(build_model) or is_hypermodel(build_model)
    if hasattr(build_model, "trainable_weights") or not is_builder:
        raise InputError(
            "build_model must be a function (hp, input_shape, horizon) that returns a new Keras "
            f"model, or a keras_tuner.HyperModel; got {build_model!r}."
        )
    function = build_model
    if is_hypermodel(build_model):
        if not build_model.fit.__module__.startswith("keras_tuner."):
            raise InputError(
                f"{type(build_model).__name__} overrides fit, which a search does not call. Remove "
                "it, and pass batch_size, epochs and patience to KerasModel."
            )
        function = type(build_model).build.__get__(build_model)  # The attribute is a wrapper.
    signature = inspect.signature(function)
    names = [name for name in BUILD_PARAMETERS if name in signature.parameters]
    try:
        signature.bind("hp", **dict.fromkeys(names))
    except TypeError as error:
        raise InputError(
            f"build_model must take hp, and then any of {', '.join(BUILD_PARAMETERS)} by those "
            f"names; its parameters are {signature}."
        ) from error
    return names
