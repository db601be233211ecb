"""Training and evaluation loops of a user-defined model, compiled by XLA once for all folds.

One call runs many batches through the model's own layers, loss and optimizer. Every variable is an
argument, so threads can share a program.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from types import FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

from selection.models.keras_model.building import (
    InputSizes,
    build_model,
    convert_user_errors,
    has_lead_inputs,
)
from selection.models.keras_model.candidate import ModelBuilder
from selection.models.neural import backend
from selection.models.neural.batching import (
    BatchInputs,
    Float32Array,
    compute_batch_shapes,
    create_batch_specs,
)


class ModelState(NamedTuple):
    """The values of all variables of a model and its optimizer."""

    weights: Any  # (weights,): `model.weights`, flattened
    auxiliary: list[Any]  # of the optimizer, the random generators and the metrics


@dataclass(frozen=True)
class KerasProgram:
    """The compiled functions of one model. Their losses are summed over the observed targets."""

    # state, batches, targets -> state, loss
    train: Callable[[ModelState, BatchInputs, Float32Array], tuple[ModelState, Any]]
    # weights, batches, targets -> outputs (batches, batch_size, leads), loss
    evaluate: Callable[[Float32Array, BatchInputs, Float32Array], tuple[Any, Any]]
    shapes: BatchInputs  # of the arguments
    initial_state: ModelState


@dataclass(frozen=True)
class _TracedModel:
    """A model, with what tracing its loops needs to know about it."""

    model: Any
    output_shape: tuple[int, ...]
    has_lead_inputs: bool
    variables: list[Any]  # `model.weights`, then the auxiliary variables

    def split_state(self, state: ModelState) -> list[Any]:
        """Return the value of each of `variables`."""
        tf, weights = backend.import_tensorflow(), self.model.weights
        parts = tf.split(state.weights, [math.prod(variable.shape) for variable in weights])
        return [
            tf.cast(tf.reshape(part, variable.shape), variable.dtype)
            for part, variable in zip(parts, weights, strict=True)
        ] + list(state.auxiliary)

    def join_state(self, values: Sequence[Any]) -> ModelState:
        """Return the inverse of `split_state`."""
        tf, count = backend.import_tensorflow(), len(self.model.weights)
        parts = [tf.reshape(tf.cast(value, tf.float32), [-1]) for value in values[:count]]
        return ModelState(tf.concat(parts, 0), list(values[count:]))

    def create_scope(self, values: Sequence[Any]) -> Any:
        """Return the `keras.StatelessScope` in which `variables` have `values`."""
        mapping = list(zip(self.variables, values, strict=True))
        return backend.import_keras().StatelessScope(mapping, collect_losses=True)

    def run_batch(
        self, batches: BatchInputs, all_targets: Any, index: Any, is_training: bool
    ) -> tuple[Any, Any, Any]:
        """Return the outputs of batch `index`, the model's loss, and the observed target count.

        A missing target and its output are both replaced by 0. The loss, apart from regularization,
        is rescaled to a mean over the observed targets.
        """
        tf = backend.import_tensorflow()
        lags = tf.transpose(batches.lags[index], [1, 0, 2])
        inputs = [lags, batches.lead_inputs[index]] if self.has_lead_inputs else lags
        outputs = tf.cast(self.model(inputs, training=is_training), tf.float32)
        targets = tf.reshape(all_targets[index], [lags.shape[0], *self.output_shape])
        is_observed = tf.math.is_finite(targets)
        count = tf.reduce_sum(tf.cast(is_observed, tf.float32))
        pair = (tf.where(is_observed, values, 0.0) for values in (targets, outputs))
        total = tf.cast(self.model._compute_loss(inputs, *pair, None, is_training), tf.float32)
        penalty = sum(tf.reduce_sum(tf.cast(part, tf.float32)) for part in self.model.losses)
        loss = penalty + (total - penalty) * math.prod(targets.shape) / tf.maximum(count, 1)
        return tf.reshape(outputs, all_targets.shape[1:]), loss, count


def get_program(builder: ModelBuilder, sizes: InputSizes, batch_size: int) -> KerasProgram:
    """Return the program of this model, tracing it on first use. Raises `FitError`."""
    return _compile_program(builder, builder.code_hash, sizes, batch_size)


@backend.cache_programs
def _compile_program(
    builder: ModelBuilder, code_hash: str, sizes: InputSizes, batch_size: int
) -> KerasProgram:
    """Trace the loops of a model. `code_hash` is only a part of the cache key."""
    tf, (model, output_shape) = backend.import_tensorflow(), build_model(builder, sizes)
    lead_shape = output_shape[0], sizes.lead_input_count
    shapes = compute_batch_shapes((sizes.lookback, sizes.feature_count), lead_shape, batch_size)
    with convert_user_errors():
        with tf.device("CPU"):
            model.optimizer.build(model.trainable_variables)
        groups = model.weights, model.variables, model.metrics_variables, model.optimizer.variables
        variables = list({id(item): item for group in groups for item in group}.values())
        _make_stateless(model.optimizer, variables)
        auxiliary = [variable.value.numpy() for variable in variables[len(model.weights) :]]
        state = ModelState(flatten_weights(model), auxiliary)
        state_spec = tf.nest.map_structure(
            lambda value: tf.TensorSpec(value.shape, value.dtype), state
        )
        specs = create_batch_specs(shapes), tf.TensorSpec(shapes.lead_inputs[:3])
        traced = _TracedModel(model, output_shape, has_lead_inputs(builder, sizes), variables)
        train = backend.compile_for_cpu(partial(_train_batches, traced), state_spec, *specs)
        evaluate = backend.compile_for_cpu(
            partial(_evaluate_batches, traced, auxiliary), state_spec.weights, *specs
        )
    # XLA compiles on the first call, and may reject an operation then.
    return KerasProgram(
        convert_user_errors()(train), convert_user_errors()(evaluate), shapes, state
    )


def flatten_weights(model: Any) -> Float32Array:
    """Return `model.weights` as one vector."""
    return np.concatenate([np.ravel(item.value.numpy()) for item in model.weights]).astype(
        np.float32
    )


def assign_weights(model: Any, vector: Float32Array) -> None:
    """Set `model.weights` to the values that `flatten_weights` converted to `vector`."""
    ends = np.cumsum([math.prod(variable.shape) for variable in model.weights])
    for variable, part in zip(model.weights, np.split(vector, ends[:-1]), strict=True):
        variable.assign(part.reshape(variable.shape).astype(variable.dtype))


def _make_stateless(optimizer: Any, variables: Sequence[Any]) -> None:
    """Make `optimizer` work in a `StatelessScope`, as it does on Keras's other backends.

    The TensorFlow subclass overrides the generic methods with ones for `tf.distribute`, which need
    `tf.Variable` objects. This binds the generic methods to the instance.
    """
    classes = {base.__name__: vars(base) for base in type(optimizer).__mro__}
    keys = {id(variable): optimizer._var_key(variable) for variable in variables}
    methods = {
        name: MethodType(classes["BaseOptimizer"][name], optimizer)
        for name, member in classes["TFOptimizer"].items()
        if isinstance(member, FunctionType)
        and name in classes["BaseOptimizer"]
        and getattr(type(optimizer), name) is member
    }
    vars(optimizer).update(methods, _var_key=lambda variable: keys[id(variable)])


def _train_batches(
    traced: _TracedModel, state: ModelState, batches: BatchInputs, targets: Any
) -> tuple[ModelState, Any]:
    """Take one step of the model's optimizer for each batch."""
    tf, model = backend.import_tensorflow(), traced.model

    def train_batch(index: Any, values: list[Any], loss_sum: Any) -> tuple[Any, list[Any], Any]:
        with traced.create_scope(values) as scope:
            trainable_values = list(map(scope.get_current_value, model.trainable_variables))
            with tf.GradientTape() as tape:
                tape.watch(trainable_values)
                _, loss, count = traced.run_batch(batches, targets, index, is_training=True)
            gradients = [
                None if gradient is None else tf.convert_to_tensor(gradient)  # Sparse to dense.
                for gradient in tape.gradient(loss, trainable_values)
            ]
            model.optimizer.apply(gradients, model.trainable_variables)
        values = list(map(scope.get_current_value, traced.variables))
        return index + 1, values, loss_sum + loss * count

    _, values, loss_sum = tf.while_loop(
        lambda index, *_: index < batches.batch_count,
        train_batch,
        (0, traced.split_state(state), 0.0),
    )
    return traced.join_state(values), loss_sum


def _evaluate_batches(
    traced: _TracedModel, auxiliary: list[Any], weights: Any, batches: BatchInputs, targets: Any
) -> tuple[Any, Any]:
    """Return the outputs of every batch in inference mode, and their summed loss."""
    tf = backend.import_tensorflow()
    values = traced.split_state(ModelState(weights, auxiliary))

    def evaluate_batch(index: Any, results: Any, loss_sum: Any) -> tuple[Any, Any, Any]:
        with traced.create_scope(values):
            outputs, loss, count = traced.run_batch(batches, targets, index, is_training=False)
        results = tf.tensor_scatter_nd_update(results, [[index]], [outputs])
        return index + 1, results, loss_sum + loss * count

    start = (0, tf.zeros_like(targets), 0.0)
    return tuple(
        tf.while_loop(lambda index, *_: index < batches.batch_count, evaluate_batch, start)[1:]
    )
