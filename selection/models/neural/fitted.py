"""A local network: its training and validation split, and the fitted model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from selection.base.arrays import FloatArray
from selection.features.transforms import IDENTITY
from selection.features.window import Window
from selection.models.lagged.encoding import EncodedWindow
from selection.models.lagged.forecasting import (
    LagModel,
    backtest_lag_models,
    compute_residuals,
    encode_first_pass,
    forecast_window,
)
from selection.models.neural.batching import Float32Array
from selection.models.neural.config import NetworkConfig
from selection.models.neural.training import (
    MAX_VALIDATION_EXAMPLES,
    MIN_VALIDATION_EXAMPLES,
    VALIDATION_FRACTION,
    ExampleSet,
    TrainingTask,
    build_history_table,
    find_usable_origins,
    format_training_summary,
    train_network,
)
from selection.models.prediction import Prediction
from selection.models.protocol import CandidateMetadata, Forecasts, Weights

# The inputs and targets of a local network. Its saved weights are invalid if they change.
FEATURE_NAMES = ("target", "observed", "gap_flag", "known", "fourier", "future_known")


class LocalTask(TrainingTask, Protocol):
    """The training task of a local network, with the uses of its trained `weights`."""

    @property
    def has_lead_inputs(self) -> bool:
        """Whether the Keras model has a second input, for the future known regressors."""

    def describe_network(self, window: Window) -> CandidateMetadata: ...

    def build_lag_model(self, encoded: EncodedWindow, weights: Float32Array) -> LagModel: ...

    def export_model(self, weights: Float32Array) -> Any:
        """Return a new `keras.Model` that holds `weights`."""

    def dump_weights(self, weights: Float32Array) -> dict[str, np.ndarray]: ...

    def load_weights(self, saved: Weights) -> Float32Array: ...


# Encodes a training window for a candidate. Raises `FitError` if it has too few examples.
type BuildTask = Callable[[Any, Window], tuple[LocalTask, EncodedWindow]]


def fit_network(build_task: BuildTask, network: NetworkConfig, window: Window) -> NetworkFit:
    """Train `network` on `window`. Raises `FitError` if training diverges or lacks examples."""
    task, encoded = build_task(network, window)
    weights, losses = train_network(task, *split_examples(network, encoded))
    return NetworkFit(task, encoded, window, weights, losses)


def restore_network(
    build_task: BuildTask, network: NetworkConfig, window: Window, saved: Weights
) -> NetworkFit:
    """Return the fitted model whose `get_weights` returned `saved`, without training."""
    task, encoded = build_task(network, window)
    weights = task.load_weights(saved)
    return NetworkFit(task, encoded, window, weights, saved["history"], saved.get("residuals"))


def backtest_networks(
    build_task: BuildTask,
    describe: Callable[[Any, Window], CandidateMetadata],
    networks: Sequence[NetworkConfig],
    windows: Sequence[Window],
) -> list[Forecasts]:
    """Implement `LocalModel.backtest`, and record the epochs that each network ran."""
    epoch_counts: dict[NetworkConfig, int] = {}

    def train_lag_model(network: NetworkConfig, window: Window) -> LagModel:
        fit = fit_network(build_task, network, window)
        epoch_counts[network] = len(fit._losses)
        return fit._build_lag_model()

    results = backtest_lag_models(networks, windows, train_lag_model, describe)
    counts = {row: epoch_counts[n] for row, n in enumerate(networks) if n in epoch_counts}
    return [replace(forecasts, epoch_counts=counts) for forecasts in results]


def split_examples(
    network: NetworkConfig, encoded: EncodedWindow
) -> tuple[ExampleSet, ExampleSet | None]:
    """Return the training examples, and the validation examples at the end of the window.

    No value is a target in both. The validation set is None without early stopping, or if it would
    be too small.
    """
    origins = encoded.get_origins()
    targets = np.full((len(encoded.levels), encoded.encoding.leads), np.nan, np.float32)
    targets[origins] = encoded.compute_targets(origins)
    usable_origins = find_usable_origins(targets)
    validation_count = round(VALIDATION_FRACTION * len(usable_origins))
    if network.patience is None or validation_count < MIN_VALIDATION_EXAMPLES:
        return _select_examples(network, targets), None
    split_index = usable_origins[-validation_count]
    steps = np.arange(len(targets))[:, None]
    training_targets = np.where(
        steps + encoded.encoding.lead_offsets < split_index, targets, np.nan
    )
    if np.isnan(training_targets).all():
        return _select_examples(network, targets), None
    validation_targets = np.where(steps >= split_index, targets, np.nan)
    if network.stateful:
        validation_origins = origins[origins <= usable_origins[-1]][-MAX_VALIDATION_EXAMPLES:]
    else:
        offsets = np.linspace(-validation_count, -1, min(validation_count, MAX_VALIDATION_EXAMPLES))
        validation_origins = usable_origins[offsets.round().astype(int)]
    return _select_examples(network, training_targets), ExampleSet(
        validation_origins, validation_targets
    )


def _select_examples(network: NetworkConfig, targets: Float32Array) -> ExampleSet:
    """Return the examples that have a target. A stateful network also needs those between them."""
    usable_origins = find_usable_origins(targets)
    return ExampleSet(
        np.arange(usable_origins[0], usable_origins[-1] + 1)
        if network.stateful
        else usable_origins,
        targets,
    )


class NetworkFit:
    """A network trained on one series."""

    transform = IDENTITY

    def __init__(
        self,
        task: LocalTask,
        encoded: EncodedWindow,
        window: Window,
        weights: Float32Array,
        losses: FloatArray,
        residuals: FloatArray | None = None,
    ) -> None:
        self._task, self._encoded, self._window = task, encoded, window
        self._weights, self._losses, self._residuals = weights, losses, residuals

    @property
    def params(self) -> Mapping[str, Any]:
        return self._task.network.to_dict()

    @property
    def history(self) -> pd.DataFrame:
        """The training history, with one row for each epoch.

        Returns
        -------
        pandas.DataFrame
            Columns `epoch`, `loss` and `val_loss`. The losses are those of standardized targets.
            `val_loss` is that of the end of the window, and NaN without early stopping.
        """
        return build_history_table(self._losses)

    @property
    def residuals(self) -> FloatArray:
        if self._residuals is None:
            outputs = self._task.predict_outputs(self._weights, self._encoded.get_origins())
            self._residuals = compute_residuals(self._encoded, self._window, outputs)
        return self._residuals

    def predict(self, known: FloatArray) -> Prediction:
        return forecast_window(self._build_lag_model(), self._window, known)

    def summary(self) -> str:
        metadata = self._task.describe_network(self._window)
        return format_training_summary(metadata, metadata.parameter_count, self._losses)

    def to_keras(self) -> Any:
        """Export the network as plain Keras layers.

        Returns
        -------
        keras.Model
            A new model with the trained weights, which accepts the inputs of `keras_data`. A
            stateful model has batch size 1.
        """
        return self._task.export_model(self._weights)

    def keras_data(self) -> tuple[FloatArray | list[FloatArray], FloatArray]:
        """Return every example of the training window, standardized.

        Returns
        -------
        inputs : numpy.ndarray or list of numpy.ndarray
            The lags, of shape (examples, lookback, features). With known regressors, a list of
            the lags and the regressors, of shape (examples, leads, 2k).
        targets : numpy.ndarray of shape (examples, leads)
            The differenced target. A missing target is NaN.
        """
        encoded, origins = self._encoded, self._encoded.get_origins()
        lags = encoded.get_lags(origins, self._task.network.lookback)
        inputs = self._select_inputs(lags, encoded.build_lead_inputs(origins))
        return inputs, encoded.compute_targets(origins)

    def keras_inputs(self, window: Window) -> tuple[Any, Callable[[FloatArray], FloatArray]]:
        """Encode the end of `window` with the scalers of the training window.

        Parameters
        ----------
        window : Window
            The series up to the origin, and the known regressors of the horizon.

        Returns
        -------
        inputs : numpy.ndarray or list of numpy.ndarray
            One example for the model of `to_keras`.
        decode : callable
            Maps the model's outputs to the first steps of the horizon, on the original scale.
        """
        lags, lead_inputs, decode = encode_first_pass(self._build_lag_model(), window)
        return self._select_inputs(lags, lead_inputs), decode

    def get_weights(self) -> dict[str, np.ndarray]:
        """Return the arrays that `restore_network` takes: weights, losses and residuals.

        With the residuals saved, a loaded run can be reported without importing TensorFlow.
        """
        extras = {"history": self._losses.copy(), "residuals": self.residuals}
        return self._task.dump_weights(self._weights) | extras

    def _build_lag_model(self) -> LagModel:
        return self._task.build_lag_model(self._encoded, self._weights)

    def _select_inputs(self, lags: FloatArray, lead_inputs: FloatArray) -> Any:
        return [lags, lead_inputs] if self._task.has_lead_inputs else lags
