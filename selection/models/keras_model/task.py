"""Training, inference and export of one user-defined model, through its compiled program."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from selection.base.arrays import FloatArray, IntArray
from selection.base.errors import FitError
from selection.features.window import Window
from selection.models.keras_model.building import InputSizes, build_model, has_lead_inputs
from selection.models.keras_model.candidate import KerasCandidate, describe_candidate
from selection.models.keras_model.program import KerasProgram, assign_weights, get_program
from selection.models.lagged.encoding import EncodedWindow, count_features, encode_training_window
from selection.models.lagged.forecasting import LagModel
from selection.models.neural.batching import (
    PADDING_ORIGIN,
    Float32Array,
    InputSource,
    gather_targets,
    iterate_batches,
    schedule_stateless,
)
from selection.models.neural.training import ExampleSet, sample_epoch_origins
from selection.models.protocol import CandidateMetadata, Weights


@dataclass(frozen=True, eq=False)
class KerasTask:
    """A candidate and the source of its inputs. It implements `LocalTask`."""

    network: KerasCandidate
    sizes: InputSizes
    source: InputSource

    divergence_hint = "reduce the optimizer's learning rate, or check the loss"

    @property
    def program(self) -> KerasProgram:
        program = get_program(self.network.builder, self.sizes, self.network.batch_size)
        if (leads := program.shapes.lead_inputs[2]) != self.network.leads:
            raise FitError(
                f"the model outputs {leads} leads, and {self.network.leads} in its search"
            )
        return program

    @property
    def has_lead_inputs(self) -> bool:
        return has_lead_inputs(self.network.builder, self.sizes)

    def iterate_epochs(
        self, examples: ExampleSet, rng: np.random.Generator
    ) -> Iterator[tuple[Float32Array, float]]:
        program = self.program
        state = program.initial_state
        while True:
            epoch_origins = sample_epoch_origins(self.network, examples, rng)
            loss_sum = 0.0
            schedule = schedule_stateless(epoch_origins, self.network.batch_size)
            for origins, batches in iterate_batches(program.shapes, self.source, schedule):
                targets = gather_targets(examples.targets, origins, program.shapes)
                state, loss = program.train(state, batches, targets)
                loss_sum += float(loss)
            yield state.weights, loss_sum / np.isfinite(examples.targets[epoch_origins]).sum()

    def compute_mean_loss(self, weights: Float32Array, examples: ExampleSet) -> float:
        _, loss_sum = self._evaluate_origins(
            weights, self.source, examples.origins, examples.targets
        )
        return float(loss_sum / np.isfinite(examples.targets[examples.origins]).sum())

    def predict_outputs(self, weights: Float32Array, origins: IntArray) -> FloatArray:
        return self._evaluate_origins(weights, self.source, origins)[0]

    def build_lag_model(self, encoded: EncodedWindow, weights: Float32Array) -> LagModel:
        lookback, batch_size = self.network.lookback, self.network.batch_size

        def predict_leads(lags: FloatArray, lead_inputs: FloatArray) -> FloatArray:
            """Give each row a batch of its own, since a layer may mix the rows of a batch.

            The rows belong to different folds, so mixing would leak later values.
            """
            source = InputSource(
                lags.astype(np.float32).__getitem__, lead_inputs.__getitem__, lookback
            )
            rows = np.arange(len(lags)).repeat(batch_size)
            return self._evaluate_origins(weights, source, rows)[0][::batch_size]

        return LagModel(encoded.encoding, predict_leads, lookback)

    def describe_network(self, window: Window) -> CandidateMetadata:
        return describe_candidate(self.network, window)

    def export_model(self, weights: Float32Array) -> Any:
        model = build_model(self.network.builder, self.sizes).model
        assign_weights(model, weights)
        return model

    def dump_weights(self, weights: Float32Array) -> dict[str, np.ndarray]:
        return {"weights": weights}

    def load_weights(self, saved: Weights) -> Float32Array:
        return saved["weights"]

    def _evaluate_origins(
        self,
        weights: Float32Array,
        source: InputSource,
        origins: IntArray,
        targets: Float32Array | None = None,
    ) -> tuple[FloatArray, float]:
        """Return the outputs (origins, leads), and their summed loss if there are `targets`."""
        program, chunks, loss_sum = self.program, [], 0.0
        if targets is None:
            targets = np.zeros((origins.max() + 1, self.network.leads), np.float32)
        schedule = schedule_stateless(origins, self.network.batch_size)
        for batch_origins, batches in iterate_batches(program.shapes, source, schedule):
            batch_targets = gather_targets(targets, batch_origins, program.shapes)
            outputs, loss = program.evaluate(weights, batches, batch_targets)
            chunks.append(outputs[: len(batch_origins)][batch_origins != PADDING_ORIGIN])
            loss_sum += float(loss)
        return np.concatenate(chunks).astype(float), loss_sum


def build_training_task(
    candidate: KerasCandidate, window: Window
) -> tuple[KerasTask, EncodedWindow]:
    """Encode `window`, and return the task of training `candidate` on it, with the encoding."""
    encoded = encode_training_window(candidate, window)
    feature_count, _, lead_input_count = count_features(window)
    sizes = InputSizes(candidate.lookback, feature_count, lead_input_count)
    return KerasTask(candidate, sizes, InputSource.from_encoded_window(encoded)), encoded
