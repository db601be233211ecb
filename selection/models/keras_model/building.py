"""Calls of the user's build function, and checks of the model that it returns."""

import random
import re
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from search_spaces.keras_model import is_hypermodel, list_build_parameters
from selection.base.errors import FitError
from selection.base.naming import normalize_repr
from selection.models.keras_model.candidate import ModelBuilder
from selection.models.neural import backend

DEFAULT_LEARNING_RATE = 0.003  # of a model that is not compiled
MAX_MESSAGE_LENGTH = 400  # Keras appends whole call signatures to an error's message.


class InputSizes(NamedTuple):
    """The sizes of a model's inputs that depend on the data and the window settings."""

    lookback: int
    feature_count: int  # at each lag
    lead_input_count: int  # at each lead


class BuiltModel(NamedTuple):
    """A new, compiled `keras.Model` with its initial weights."""

    model: Any
    output_shape: tuple[int, ...]  # of one example: (leads,) or (leads, 1)


@contextmanager
def convert_user_errors() -> Iterator[None]:
    """Raise any error in user-defined code as `FitError`, which fails only one candidate."""
    try:
        yield
    except FitError:
        raise
    except Exception as error:
        message = normalize_repr(re.sub(r"\x1b\[\d*m", "", str(error)))  # Keras uses bold text.
        raise FitError(
            textwrap.shorten(f"{type(error).__name__}: {message}", MAX_MESSAGE_LENGTH)
        ) from error


def has_lead_inputs(builder: ModelBuilder, sizes: InputSizes) -> bool:
    """Return whether the model takes the future known regressors as a second input."""
    parameters = list_build_parameters(builder.space.build_model)
    return bool(sizes.lead_input_count) and "known_shape" in parameters


def create_hyperparameters(builder: ModelBuilder) -> Any:
    """Return a `HyperParameters` with the values of `builder`, whose `space` is still empty."""
    hp = backend.import_keras_tuner().HyperParameters()
    hp.values = dict(builder.values)
    return hp


def build_model(builder: ModelBuilder, sizes: InputSizes, hp: Any = None) -> BuiltModel:
    """Return the user's model, whose initial weights depend only on `builder.seed`.

    The build function declares its hyperparameters in `hp`, by default a new
    `create_hyperparameters(builder)`. Raises `FitError` if it fails or its model is unsuitable.
    """
    keras, tf = backend.import_keras(), backend.import_tensorflow()
    hp = create_hyperparameters(builder) if hp is None else hp
    input_shape = sizes.lookback, sizes.feature_count
    known_shape = (
        (builder.horizon, sizes.lead_input_count) if has_lead_inputs(builder, sizes) else None
    )
    arguments = {"input_shape": input_shape, "horizon": builder.horizon, "known_shape": known_shape}
    function = builder.space.build_model
    keywords = {name: arguments[name] for name in list_build_parameters(function)}
    with backend.preserve_random_state(), tf.device("CPU"), convert_user_errors():
        random.seed(builder.seed)  # Keras draws the seeds of initializers and dropout from it.
        if is_hypermodel(function):
            function.declare_hyperparameters(hp)
            function = function.build
        model = function(hp, **keywords)
        if not isinstance(model, keras.Model):
            raise FitError(f"build_model must return a keras.Model; got {type(model).__name__}")
        lags = keras.Input(input_shape)
        outputs = model([lags, keras.Input(known_shape)] if known_shape else lags)
        output_shape = _validate_outputs(outputs, builder.horizon, bool(known_shape))
        _complete_compilation(model)
        _reject_unsupported_features(model)
    return BuiltModel(model, output_shape)


def _validate_outputs(outputs: Any, horizon: int, is_width_fixed: bool) -> tuple[int, ...]:
    """Return one example's output shape. It must have `horizon` leads if `is_width_fixed`."""
    shape = tuple(getattr(outputs, "shape", ()))
    if len(shape) < 2 or not shape[1] or shape[2:] not in ((), (1,)):
        raise FitError(
            f"the model needs one output of shape (batch, {horizon}) or (batch, {horizon}, 1); "
            f"got {shape or type(outputs).__name__}"
        )
    if is_width_fixed and shape[1] != horizon:
        raise FitError(f"a model with known_shape must output {horizon} leads; got {shape[1]}")
    return shape[1:]


def _complete_compilation(model: Any) -> None:
    """Give `model` the optimizer and the loss of `Recurrent`, unless it has its own."""
    keras = backend.import_keras()
    optimizer, loss = getattr(model, "optimizer", None), getattr(model, "loss", None)
    if optimizer is None or loss is None:
        default_optimizer = keras.optimizers.Adam(DEFAULT_LEARNING_RATE, global_clipnorm=1.0)
        model.compile(optimizer or default_optimizer, "huber" if loss is None else loss)


def _reject_unsupported_features(model: Any) -> None:
    """Raise `FitError` if `model` needs anything of `Model.fit` that the compiled loop lacks."""
    keras = backend.import_keras()
    features = {
        "train_step": type(model).train_step is not keras.Model.train_step,
        "stateful=True": any(
            getattr(layer, "stateful", False) for layer in model._flatten_layers()
        ),
        "use_ema=True": model.optimizer.use_ema,
        "gradient_accumulation_steps": model.optimizer.gradient_accumulation_steps,
    }
    if name := next((name for name, is_used in features.items() if is_used), None):
        raise FitError(f"KerasModel cannot train a model with {name}: remove it, or use Custom")
