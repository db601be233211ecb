"""Training, inference and export of one recurrent network, through its compiled program."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from selection.base.arrays import FloatArray, IntArray
from selection.features.window import Window
from selection.models.lagged.encoding import EncodedWindow, encode_training_window
from selection.models.lagged.forecasting import LagModel
from selection.models.neural.batching import (
    PADDING_ORIGIN,
    BatchSchedule,
    Float32Array,
    InputSource,
    gather_targets,
    iterate_batches,
    pad_to_shape,
    schedule_chains,
    schedule_stateful,
    schedule_stateless,
)
from selection.models.neural.training import ExampleSet, sample_epoch_origins
from selection.models.protocol import CandidateMetadata, Weights
from selection.models.recurrent.candidate import (
    NetworkCandidate,
    build_window_layout,
    describe_network,
)
from selection.models.recurrent.graph import export_keras_model
from selection.models.recurrent.layout import WeightLayout
from selection.models.recurrent.program import (
    CompiledProgram,
    TrainingInputs,
    TrainingState,
    compute_losses,
    get_program,
)

# A global network's weights are an exponential moving average over epochs, which reduces noise.
WEIGHT_AVERAGING_RATE = 0.3
# Steps of history that a stateful network reads before it forecasts.
MAX_STATEFUL_CONTEXT = 1_024


@dataclass(frozen=True, eq=False)
class RecurrentTask:
    """A network, its weight layout and the source of its inputs. It implements `LocalTask`."""

    network: NetworkCandidate
    layout: WeightLayout
    source: InputSource

    @property
    def program(self) -> CompiledProgram:
        return get_program(
            self.layout.padded, self.network.batch_size, self.network.padded_lookback
        )

    @property
    def has_lead_inputs(self) -> bool:
        return bool(self.layout.unpadded.lead_input_count)

    @property
    def divergence_hint(self) -> str:
        return f"reduce learning_rate={self.network.learning_rate:g}"

    def iterate_epochs(
        self, examples: ExampleSet, rng: np.random.Generator
    ) -> Iterator[tuple[Float32Array, float]]:
        weights = self.layout.pack_weights(self.layout.initialize_weights(rng))
        adam, step_count = pad_to_shape(weights[None], (3, len(weights))), np.float32(0)
        zero_state = np.zeros(self.program.state_shape, np.float32)
        while True:
            origins = sample_epoch_origins(self.network, examples, rng)
            state = TrainingState(adam, step_count, np.float32(0), zero_state)
            adam, step_count, loss_sum, _ = self._run_epoch(state, examples, origins, rng)
            weights = (
                weights + WEIGHT_AVERAGING_RATE * (adam[0] - weights)
                if self.network.pooled
                else adam[0]
            )
            yield weights, float(loss_sum) / max(np.isfinite(examples.targets[origins]).sum(), 1)

    def compute_mean_loss(self, weights: Float32Array, examples: ExampleSet) -> float:
        targets = examples.targets[examples.origins]
        target_losses = compute_losses(np, self.predict_outputs(weights, examples.origins), targets)
        return float(target_losses[~np.isnan(targets)].mean())

    def predict_outputs(self, weights: Float32Array, origins: IntArray) -> FloatArray:
        return self._run_inference(weights, self.source, self._schedule_batches(origins))

    def build_lag_model(self, encoded: EncodedWindow, weights: Float32Array) -> LagModel:
        network, lookback = self.network, self.network.lookback
        max_context = min(len(encoded.get_origins()) + lookback, MAX_STATEFUL_CONTEXT)
        chain_length = max_context // lookback if network.stateful else 1
        context_length = chain_length * lookback

        def predict_leads(lags: FloatArray, lead_inputs: FloatArray) -> FloatArray:
            """Concatenate the rows of `lags`, and run each row as one chain of examples."""
            features = lags.reshape(-1, lags.shape[-1])
            source = InputSource.from_features(
                features, lambda origins: lead_inputs[(origins - 1) // context_length], lookback
            )
            chains = np.arange(lookback, len(features) + 1, lookback).reshape(-1, chain_length).T
            schedule = schedule_chains(chains, network.batch_size)
            return self._run_inference(weights, source, schedule)[chain_length - 1 :: chain_length]

        return LagModel(encoded.encoding, predict_leads, context_length)

    def describe_network(self, window: Window) -> CandidateMetadata:
        return describe_network(self.network, window)

    def export_model(self, weights: Float32Array) -> Any:
        network, layout = self.network, self.layout
        return export_keras_model(
            layout.unpadded, layout.unpack_weights(weights), network.dropout, network.stateful
        )

    def dump_weights(self, weights: Float32Array) -> dict[str, np.ndarray]:
        return self.layout.dump_weights(weights)

    def load_weights(self, saved: Weights) -> Float32Array:
        return self.layout.load_weights(saved)

    def _schedule_batches(self, origins: IntArray) -> BatchSchedule:
        network = self.network
        if network.stateful:
            return schedule_stateful(origins, network.lookback, network.batch_size)
        return schedule_stateless(origins, network.batch_size)

    def _run_epoch(
        self,
        state: TrainingState,
        examples: ExampleSet,
        epoch_origins: IntArray,
        rng: np.random.Generator,
    ) -> TrainingState:
        """Return `state` after one pass over the `examples` at `epoch_origins`."""
        network, program = self.network, self.program
        trainable_mask = self.layout.mask.astype(np.float32)
        learning_rate = np.float32(network.learning_rate)
        batch_count = program.shapes.carries_state[0]
        mask_shape = (batch_count, network.layers, network.batch_size, self.layout.padded.width)
        schedule = self._schedule_batches(epoch_origins)
        for origins, batches in iterate_batches(program.shapes, self.source, schedule):
            targets = gather_targets(examples.targets, origins, program.shapes)
            dropout_masks = draw_dropout_mask(mask_shape, network.dropout, rng)
            inputs = TrainingInputs(targets, dropout_masks, trainable_mask, learning_rate)
            state = program.train(state, batches, inputs)
        return state

    def _run_inference(
        self, weights: Float32Array, source: InputSource, schedule: BatchSchedule
    ) -> FloatArray:
        """Return the outputs (origins, leads, ...) at the scheduled origins, ascending."""
        program = self.program
        state, chunks = np.zeros(program.state_shape, np.float32), []
        for origins, batches in iterate_batches(program.shapes, source, schedule):
            outputs, state = program.infer(weights, state, batches)
            chunks.append(outputs[: len(origins)][origins != PADDING_ORIGIN])
        order = schedule.origins[schedule.origins != PADDING_ORIGIN].argsort()
        return np.concatenate(chunks)[order, : self.network.leads].astype(float)


def build_training_task(
    network: NetworkCandidate, window: Window
) -> tuple[RecurrentTask, EncodedWindow]:
    """Encode `window`, and return the task of training `network` on it, with the encoded window."""
    encoded = encode_training_window(network, window)
    source = InputSource.from_encoded_window(encoded)
    return RecurrentTask(network, build_window_layout(network, window), source), encoded


def draw_dropout_mask(
    shape: tuple[int, ...], rate: float, rng: np.random.Generator
) -> Float32Array:
    """Return multipliers that are 0 with probability `rate`, and 1 / (1 - rate) otherwise."""
    if not rate:
        return np.ones(shape, np.float32)
    is_kept = rng.random(shape, np.float32) >= rate
    return is_kept.astype(np.float32) / np.float32(1 - rate)
