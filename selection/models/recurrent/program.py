"""Training and inference loops, compiled by XLA once for many trials and all their folds.

Keras's `fit` and `predict` spend most of their time tracing and dispatching single steps. Here one
call runs many batches through the same Keras layers. The weights, the rates, the lookback and the
batch count are arguments, and no shape depends on the length of the series.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from selection.models.neural import backend
from selection.models.neural.batching import BatchInputs, compute_batch_shapes, create_batch_specs
from selection.models.recurrent.graph import NetworkLayers, build_keras_model
from selection.models.recurrent.layout import QUANTILE_LEVELS, Architecture

# Keras's defaults for Adam and the Huber loss.
BETAS = (0.9, 0.999)
EPSILON = 1e-7
HUBER_DELTA = 1.0
# The usual guard against exploding gradients (Pascanu, Mikolov and Bengio, 2013).
CLIP_NORM = 1.0


class TrainingInputs(NamedTuple):
    """The additional arguments of one training call."""

    targets: Any  # (batches, batch_size, leads), NaN where missing
    dropout_masks: Any  # (batches, layers, batch_size, width)
    trainable_mask: Any  # (weights,): 1 for unpadded weights, 0 for padding
    learning_rate: Any


class TrainingState(NamedTuple):
    """The state that training passes from one batch to the next."""

    adam: Any  # (3, weights): the weights and Adam's two moments
    step_count: Any
    loss: Any  # summed over targets
    recurrent_state: Any  # (layers, states, batch_size, width)


@dataclass(frozen=True)
class CompiledProgram:
    """The compiled training and inference functions of one padded architecture."""

    train: Callable[[TrainingState, BatchInputs, TrainingInputs], TrainingState]
    infer: Callable[[Any, Any, BatchInputs], tuple[Any, Any]]  # weights, state -> outputs, state
    shapes: BatchInputs  # of the arguments
    state_shape: tuple[int, ...]


@backend.cache_programs
def get_program(
    architecture: Architecture, batch_size: int, padded_lookback: int
) -> CompiledProgram:
    """Return the compiled program for these sizes, compiling it on first use."""
    tf, layers = backend.import_tensorflow(), build_keras_model(architecture)[1]
    shapes = compute_batch_shapes(
        (padded_lookback, architecture.lag_input_count),
        (architecture.leads, architecture.lead_input_count),
        batch_size,
    )
    (batch_count,) = shapes.carries_state
    weight_count = sum(math.prod(variable.shape) for variable in layers.variables)
    state_shape = (architecture.layers, architecture.state_count, batch_size, architecture.width)
    spec, batches = tf.TensorSpec, create_batch_specs(shapes)
    training_state = TrainingState(spec((3, weight_count)), spec(()), spec(()), spec(state_shape))
    training_inputs = TrainingInputs(
        spec((batch_count, batch_size, architecture.leads)),
        spec((batch_count, architecture.layers, batch_size, architecture.width)),
        spec((weight_count,)),
        spec(()),
    )
    return CompiledProgram(
        backend.compile_for_cpu(
            partial(_train_batches, layers), training_state, batches, training_inputs
        ),
        backend.compile_for_cpu(
            partial(_infer_batches, layers, (batch_count, batch_size, *architecture.output_shape)),
            spec((weight_count,)),
            spec(state_shape),
            batches,
        ),
        shapes,
        state_shape,
    )


def compute_losses(ops: Any, outputs: Any, targets: Any) -> Any:
    """Return each target's loss: Huber for point outputs, twice the mean pinball for quantiles.

    `ops` is `numpy` or `keras.ops`.
    """
    if len(outputs.shape) > len(targets.shape):
        residuals = targets[..., None] - outputs
        return ops.mean(
            ops.abs(residuals) + residuals * (2 * np.array(QUANTILE_LEVELS, np.float32) - 1),
            axis=-1,
        )
    errors = ops.abs(outputs - targets)
    clipped_errors = ops.minimum(errors, HUBER_DELTA)
    return clipped_errors * (errors - clipped_errors / 2)


def _train_batches(
    layers: NetworkLayers,
    training_state: TrainingState,
    batches: BatchInputs,
    training_inputs: TrainingInputs,
) -> TrainingState:
    """Take one Adam step for each batch."""
    tf = backend.import_tensorflow()

    def train_batch(index: Any, previous: TrainingState) -> tuple[Any, TrainingState]:
        weights = _split_weights(layers, previous.adam[0])
        targets = training_inputs.targets[index]
        is_observed = tf.math.is_finite(targets)
        with tf.GradientTape() as tape:
            tape.watch(weights)
            dropout_masks = training_inputs.dropout_masks[index]
            outputs, state = _run_forward_pass(
                layers, weights, previous.recurrent_state, batches, index, dropout_masks
            )
            target_losses = compute_losses(
                backend.import_keras().ops, outputs, tf.where(is_observed, targets, 0.0)
            )
            loss_sum = tf.reduce_sum(target_losses * tf.cast(is_observed, tf.float32))
            loss = loss_sum / tf.maximum(tf.reduce_sum(tf.cast(is_observed, tf.float32)), 1)
        gradient = tf.concat([tf.reshape(part, [-1]) for part in tape.gradient(loss, weights)], 0)
        step_count = previous.step_count + 1
        adam = _apply_adam_update(
            previous.adam,
            gradient * training_inputs.trainable_mask,
            step_count,
            training_inputs.learning_rate,
        )
        return index + 1, TrainingState(adam, step_count, previous.loss + loss_sum, state)

    return tf.while_loop(
        lambda index, _: index < batches.batch_count, train_batch, (0, training_state)
    )[1]


def _infer_batches(
    layers: NetworkLayers,
    output_shape: tuple[int, ...],
    weight_vector: Any,
    state: Any,
    batches: BatchInputs,
) -> tuple[Any, Any]:
    """Return the outputs of every batch, and the final recurrent state."""
    tf, weights = backend.import_tensorflow(), _split_weights(layers, weight_vector)
    dropout_masks = [1.0] * len(layers.encoders)

    def infer_batch(index: Any, results: Any, state: Any) -> tuple[Any, Any, Any]:
        outputs, state = _run_forward_pass(layers, weights, state, batches, index, dropout_masks)
        return index + 1, tf.tensor_scatter_nd_update(results, [[index]], [outputs]), state

    start = (0, tf.zeros(output_shape), state)
    return tuple(
        tf.while_loop(lambda index, *_: index < batches.batch_count, infer_batch, start)[1:]
    )


def _run_forward_pass(
    layers: NetworkLayers,
    weights: list[Any],
    state: Any,
    batches: BatchInputs,
    index: Any,
    dropout_masks: Any,
) -> tuple[Any, Any]:
    """Return the outputs and final state of batch `index`, as `build_keras_model`'s model would.

    The encoder cells are stepped explicitly, since their layers would be compiled for each
    lookback.
    """
    tf = backend.import_tensorflow()
    state = tf.where(batches.carries_state[index] > 0, state, 0.0)
    encode = _encode_bidirectionally if layers.is_bidirectional else _encode_lags
    with backend.import_keras().StatelessScope(list(zip(layers.variables, weights, strict=True))):
        final_states = encode(layers, batches.lags[index], batches.lookback, state, dropout_masks)
        outputs = layers.apply_head(
            final_states[-1][0] * dropout_masks[-1],
            final_states[-1],
            batches.lead_inputs[index],
            partial(_run_decoder, layers),
        )
    return outputs, tf.stack(final_states)


def _encode_lags(
    layers: NetworkLayers, lags: Any, lookback: Any, state: Any, dropout_masks: Any
) -> list[list[Any]]:
    """Return each encoder's state after the first `lookback` of `lags` (time, batch, features)."""
    tf = backend.import_tensorflow()

    def encode_step(time: Any, states: list[list[Any]]) -> tuple[Any, list[list[Any]]]:
        values, next_states = lags[time], []
        for depth, encoder in enumerate(layers.encoders):
            values, cell_state = encoder.cell(values, states[depth])
            values *= dropout_masks[depth]
            next_states.append(list(cell_state))
        return time + 1, next_states

    start = (0, [tf.unstack(layer) for layer in tf.unstack(state)])
    return list(
        tf.while_loop(
            lambda time, _: time < lookback, encode_step, start, maximum_iterations=lags.shape[0]
        )[1]
    )


def _encode_bidirectionally(
    layers: NetworkLayers, lags: Any, lookback: Any, state: Any, dropout_masks: Any
) -> list[list[Any]]:
    """Return `_encode_lags` for bidirectional encoders, each of which needs its whole input."""
    tf, sequence, final_states = backend.import_tensorflow(), lags, []
    # Reverses the first `lookback` steps, and is its own inverse on them.
    reverse_order = tf.maximum(lookback - 1 - tf.range(lags.shape[0]), 0)
    for depth, encoder in enumerate(layers.encoders):
        forward_start, backward_start = map(tf.unstack, tf.split(state[depth], 2, axis=-1))
        forward, forward_state = _run_cell(
            encoder.forward_layer.cell, sequence, lookback, forward_start
        )
        backward, backward_state = _run_cell(
            encoder.backward_layer.cell,
            tf.gather(sequence, reverse_order),
            lookback,
            backward_start,
        )
        sequence = (
            tf.concat([forward, tf.gather(backward, reverse_order)], -1) * dropout_masks[depth]
        )
        final_states.append(
            tf.unstack(tf.concat([tf.stack(forward_state), tf.stack(backward_state)], -1))
        )
    return final_states


def _run_cell(cell: Any, inputs: Any, step_count: Any, state: list[Any]) -> tuple[Any, list[Any]]:
    """Return the outputs and final state of `cell` on the first `step_count` of `inputs`.

    The inputs and outputs are (time, batch, features). This loop compiles faster than Keras's.
    """
    tf, length = backend.import_tensorflow(), inputs.shape[0]

    def run_step(time: Any, outputs: Any, state: list[Any]) -> tuple[Any, Any, list[Any]]:
        values, state = cell(tf.gather(inputs, time), state)
        return time + 1, outputs.write(time, values), list(state)

    start = (0, tf.TensorArray(tf.float32, length, element_shape=state[0].shape), state)
    _, outputs, state = tf.while_loop(
        lambda time, *_: time < step_count, run_step, start, maximum_iterations=length
    )
    return outputs.stack(), state


def _run_decoder(layers: NetworkLayers, decoder_inputs: Any, state: list[Any]) -> Any:
    """Return the outputs of the decoder and the output layer, as `layers.run_decoder` would."""
    tf, leads = backend.import_tensorflow(), decoder_inputs.shape[1]
    decoded, _ = _run_cell(
        layers.decoder.cell, tf.transpose(decoder_inputs, [1, 0, 2]), leads, state
    )
    return layers.output.layer(tf.transpose(decoded, [1, 0, 2]))


def _split_weights(layers: NetworkLayers, weight_vector: Any) -> list[Any]:
    tf = backend.import_tensorflow()
    shapes = [variable.shape for variable in layers.variables]
    parts = tf.split(weight_vector, [math.prod(shape) for shape in shapes])
    return [tf.reshape(part, shape) for part, shape in zip(parts, shapes, strict=True)]


def _apply_adam_update(adam_state: Any, gradient: Any, step_count: Any, learning_rate: Any) -> Any:
    """Return `adam_state` after one step on the clipped `gradient` (Kingma and Ba 2015)."""
    tf = backend.import_tensorflow()
    weights, first_moment, second_moment = tf.unstack(adam_state)
    gradient = tf.clip_by_norm(gradient, CLIP_NORM)
    first_moment += (gradient - first_moment) * (1 - BETAS[0])
    second_moment += (gradient * gradient - second_moment) * (1 - BETAS[1])
    rate = learning_rate * tf.sqrt(1 - BETAS[1] ** step_count) / (1 - BETAS[0] ** step_count)
    return tf.stack(
        [
            weights - rate * first_moment / (tf.sqrt(second_moment) + EPSILON),
            first_moment,
            second_moment,
        ]
    )
