"""The training loop: epochs, validation and early stopping."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from selection.base.arrays import FloatArray, IntArray
from selection.base.deadline import check_deadline
from selection.base.errors import FitError
from selection.models.neural.batching import Float32Array
from selection.models.neural.config import NetworkConfig
from selection.models.protocol import CandidateMetadata

# On a long series, each epoch draws a new sample of this size, which bounds the cost of a fit.
MAX_EPOCH_EXAMPLES = 4_096
MAX_VALIDATION_EXAMPLES = 2_048
VALIDATION_FRACTION = 0.15
# With fewer, the validation loss is too noisy for early stopping, so all examples are trained on.
MIN_VALIDATION_EXAMPLES = 4


@dataclass(frozen=True, eq=False)
class ExampleSet:
    """The origins and targets of a training or validation set."""

    origins: IntArray  # ascending; consecutive for a stateful network
    targets: Float32Array  # (all origins, leads), NaN where there is no target


class TrainingTask(Protocol):
    """A network with the source of its inputs. Its weights are one flat vector."""

    @property
    def network(self) -> NetworkConfig: ...

    @property
    def divergence_hint(self) -> str:
        """The remedy that the failure message of a diverged network suggests."""

    def iterate_epochs(
        self, examples: ExampleSet, rng: np.random.Generator
    ) -> Iterator[tuple[Float32Array, float]]:
        """Train a new network without end, and yield each epoch's weights and mean loss."""

    def compute_mean_loss(self, weights: Float32Array, examples: ExampleSet) -> float: ...

    def predict_outputs(self, weights: Float32Array, origins: IntArray) -> FloatArray:
        """Return the outputs (origins, leads, ...) at the ascending `origins`."""


def train_network(
    task: TrainingTask, training: ExampleSet, validation: ExampleSet | None
) -> tuple[Float32Array, FloatArray]:
    """Return the best epoch's weights, and each epoch's (loss, validation loss).

    Without `validation`, the last epoch is the best. Raises `FitError` if training diverges.
    """
    network, rng = task.network, np.random.default_rng(task.network.seed % 2**32)
    epochs = itertools.islice(task.iterate_epochs(training, rng), network.epochs)
    history, best_epoch, best_loss = [], 0, math.inf
    for epoch, (weights, loss) in enumerate(epochs, 1):
        check_deadline()
        validation_loss = task.compute_mean_loss(weights, validation) if validation else math.nan
        if not (
            np.isfinite(weights).all() and math.isfinite(validation_loss if validation else loss)
        ):
            raise FitError(f"training diverged in epoch {epoch}: {task.divergence_hint}")
        history.append((loss, validation_loss))
        if validation is None or validation_loss < best_loss:
            best_weights, best_epoch, best_loss = weights, epoch, validation_loss
        elif epoch - best_epoch == network.patience:
            break
    return best_weights, np.array(history)


def sample_epoch_origins(
    network: NetworkConfig, examples: ExampleSet, rng: np.random.Generator
) -> IntArray:
    """Return the origins of one epoch: shuffled, or consecutive for a stateful network."""
    if not network.stateful:
        return rng.permutation(examples.origins)[:MAX_EPOCH_EXAMPLES]
    start = rng.integers(max(len(examples.origins) - MAX_EPOCH_EXAMPLES, 0) + 1)
    return examples.origins[start : start + MAX_EPOCH_EXAMPLES]


def build_history_table(history: FloatArray) -> pd.DataFrame:
    """Return the `history` (epochs, 2) of a training run as a table."""
    loss, validation_loss = history.T
    return pd.DataFrame(
        {"epoch": np.arange(len(loss)) + 1, "loss": loss, "val_loss": validation_loss}
    )


def format_training_summary(
    metadata: CandidateMetadata, parameter_count: int, history: FloatArray
) -> str:
    validation_losses = history[:, 1]
    best_epoch = (
        len(validation_losses)
        if np.isnan(validation_losses).all()
        else validation_losses.argmin() + 1
    )
    return (
        f"{metadata.name}\n{parameter_count:,} weights; {metadata.qualifier}.\n"
        f"Trained for {len(validation_losses)} epochs, keeping the weights of epoch {best_epoch}."
    )


def find_usable_origins(targets: Float32Array) -> IntArray:
    """Return the indices of the rows of `targets` that are not entirely NaN."""
    return np.flatnonzero(~np.isnan(targets).all(axis=1))
