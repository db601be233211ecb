"""A global network for all the series of a panel (the public option `pooled=True`).

An encoder reads the most recent steps. Its output and one lead's named features pass through a
hidden layer to that lead's quantiles, which are trained with the pinball loss.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from selection.base.arrays import FloatArray
from selection.base.errors import FitError
from selection.base.failures import Failure
from selection.features.lags import FeatureSchema
from selection.features.sampling import MIN_ORIGIN, sample_series
from selection.features.transforms import IDENTITY
from selection.features.window import Window
from selection.models.lagged.stationarity import Scaler, fit_scaler
from selection.models.neural import training
from selection.models.neural.batching import Float32Array, InputSource, pad_to_shape
from selection.models.prediction import MEDIAN_INDEX, Prediction, resample_quantiles
from selection.models.protocol import TrainedPoints, Weights
from selection.models.recurrent.candidate import (
    GLOBAL_LEAD_COUNT,
    NetworkCandidate,
    describe_network,
)
from selection.models.recurrent.global_features import (
    GlobalExamples,
    build_forecast_examples,
    sample_global_examples,
)
from selection.models.recurrent.graph import export_keras_model
from selection.models.recurrent.layout import QUANTILE_LEVELS
from selection.models.recurrent.task import RecurrentTask
from selection.models.refits import catch_fit_error, extract_point_forecasts, predict_window
from selection.preprocessing.target import Target

# The training period is split into time blocks, and VALIDATION_BLOCKS are held out for early
# stopping. The last block is never held out, as it is the most informative.
TIME_BLOCK_COUNT = 14
VALIDATION_BLOCKS = (4, 11)
MAX_ABS_INPUT = 6.0  # In standard deviations. Larger inputs are too rare in training.
# The lead inputs are padded to a multiple of this, so that one compiled program serves every refit.
LEAD_INPUT_MULTIPLE = 32
MAX_BATCH_ROWS = 20_000  # Bounds the memory of inference.
MAX_RESIDUAL_COUNT = 1_000


@dataclass(frozen=True, eq=False)
class GlobalNetwork:
    """A network trained across series. It implements `FittedGlobalModel`."""

    network: NetworkCandidate
    schema: FeatureSchema
    scaler: Scaler  # of the lead features
    input_counts: tuple[int, int]  # at each lag and at each lead
    weight_vector: Float32Array  # packed and padded
    history: FloatArray  # (epochs, 2): training and validation loss

    def build_inputs(self, examples: GlobalExamples) -> list[Float32Array]:
        """Return the lags and the lead features of `examples`."""
        return [
            examples.lags[:, -self.network.lookback :],
            _build_lead_inputs(examples, self.scaler),
        ]

    def predict_quantiles(self, examples: GlobalExamples) -> FloatArray:
        """Return the quantiles (PROBABILITIES, rows) in the units of the examples' windows."""
        task = _build_task(self.network, *self.build_inputs(examples))
        outputs = task.predict_outputs(self.weight_vector, np.arange(len(examples.lags)))
        return self.decode_outputs(examples, outputs)

    def decode_outputs(self, examples: GlobalExamples, outputs: FloatArray) -> FloatArray:
        """Return the quantiles (PROBABILITIES, rows) that the network's `outputs` predict.

        Beyond the trained horizon, their spread grows like a random walk's.
        """
        rows = examples.rows
        quantiles = resample_quantiles(
            QUANTILE_LEVELS, np.sinh(outputs.reshape(-1, len(QUANTILE_LEVELS)).T)
        )
        medians = quantiles[MEDIAN_INDEX]
        inflation = np.sqrt(np.maximum(rows.leads / self.network.horizon, 1))
        return rows.centers + rows.scales * (medians + inflation * (quantiles - medians))

    def predict_windows(self, windows: Sequence[Window]) -> list[Prediction | Failure]:
        return [
            prediction
            for batch in ForecastBatch.generate_batches(self.schema, windows, self.network.lookback)
            for prediction in batch.predict(self)
        ]

    def fit(self, window: Window) -> GlobalNetworkFit:
        Target.from_window(window)  # raises FitError without observations
        return GlobalNetworkFit(self, window)

    def get_weights(self) -> Weights:
        return {
            **self.network.build_layout(*self.input_counts).dump_weights(self.weight_vector),
            **self.schema.to_arrays(),
            "history": self.history,
            "widths": np.array(self.input_counts),
            "scaler": np.array([self.scaler.center, self.scaler.scale]),
        }


@dataclass(frozen=True, eq=False)
class ForecastBatch:
    """The forecast examples of several windows, which the networks of one schema share."""

    targets: Sequence[Target | Failure]
    examples: Sequence[GlobalExamples]  # one for each `Target`

    @classmethod
    def generate_batches(
        cls, schema: FeatureSchema, windows: Sequence[Window], lookback: int
    ) -> Iterator[ForecastBatch]:
        """Yield `windows` in batches of about MAX_BATCH_ROWS forecasts."""
        horizon = max((window.horizon for window in windows), default=0)
        batch_size = 1 + MAX_BATCH_ROWS // max(horizon, GLOBAL_LEAD_COUNT)
        for batch in itertools.batched(windows, batch_size, strict=False):
            targets = [catch_fit_error(Target.from_window, window) for window in batch]
            examples = [
                build_forecast_examples(schema, target.window, lookback)
                for target in targets
                if isinstance(target, Target)
            ]
            yield cls(targets, examples)

    def predict(self, model: GlobalNetwork) -> list[Prediction | Failure]:
        if not self.examples:
            return [target for target in self.targets if isinstance(target, Failure)]
        ends = np.cumsum([len(part.rows.leads) for part in self.examples])
        all_quantiles = model.predict_quantiles(GlobalExamples.concatenate(self.examples))
        parts = iter(np.split(all_quantiles, ends[:-1], axis=1))
        return [
            target if isinstance(target, Failure) else _build_prediction(target, next(parts))
            for target in self.targets
        ]


@dataclass(frozen=True, eq=False)
class GlobalNetworkFit:
    """A global network bound to one series."""

    _model: GlobalNetwork
    _window: Window

    transform = IDENTITY

    @property
    def params(self) -> Mapping[str, Any]:
        return self._model.network.to_dict()

    @property
    def history(self) -> pd.DataFrame:
        """The training history, with one row for each epoch.

        Returns
        -------
        pandas.DataFrame
            Columns `epoch`, `loss` and `val_loss`. The losses are twice the mean pinball loss.
            `val_loss` is that of the held-out time blocks, and NaN without early stopping.
        """
        return training.build_history_table(self._model.history)

    @cached_property
    def residuals(self) -> FloatArray:
        """The in-sample one-step errors of the last MAX_RESIDUAL_COUNT steps, and NaN before."""
        model, target = self._model, Target.from_window(self._window)
        y, n = self._window.y, len(target.window.y)
        origins = np.arange(MIN_ORIGIN, n - 1)[-MAX_RESIDUAL_COUNT:]
        residuals = np.full(len(y), np.nan)
        if len(origins):
            leads = np.ones((len(origins), GLOBAL_LEAD_COUNT), np.int64)
            examples = GlobalExamples.from_window(
                model.schema, target.window, origins, leads, model.network.lookback
            )
            medians = model.predict_quantiles(examples)[MEDIAN_INDEX, ::GLOBAL_LEAD_COUNT]
            fitted_values = target.restore_values(medians, origins + 1)
            residuals[-len(origins) :] = y[-len(origins) :] - fitted_values
        return residuals

    def predict(self, known: FloatArray) -> Prediction:
        return predict_window(self._model, self._window.extend_horizon(known))

    def summary(self) -> str:
        network, history = self._model.network, self._model.history
        parameter_count = network.build_layout(*self._model.input_counts).parameter_count
        return training.format_training_summary(
            describe_network(network, self._window), parameter_count, history
        )

    def to_keras(self) -> Any:
        """Export the network as plain Keras layers.

        Returns
        -------
        keras.Model
            A new model with the trained weights. It maps the inputs of `keras_data` to nine
            quantiles of each target.
        """
        network = self._model.network
        layout = network.build_layout(*self._model.input_counts)
        return export_keras_model(
            layout.unpadded,
            layout.unpack_weights(self._model.weight_vector),
            network.dropout,
            False,
        )

    def keras_data(self) -> tuple[list[Float32Array], Float32Array]:
        """Return a sample of this series' examples.

        Returns
        -------
        inputs : list of numpy.ndarray
            The lags, of shape (examples, lookback, features), and the lead features, of shape
            (examples, leads, p).
        targets : numpy.ndarray of shape (examples, leads)
            The asinh of each value's scaled distance from a naive forecast, or NaN if missing.
        """
        model, network = self._model, self._model.network
        window = Target.from_window(self._window).window
        examples = sample_global_examples(
            model.schema, [window], network.horizon, network.lookback, network.seed
        )
        return model.build_inputs(examples), examples.targets

    def keras_inputs(self, window: Window) -> tuple[Any, Callable[[FloatArray], FloatArray]]:
        """Encode the end of `window` with the scalers of the training set.

        Parameters
        ----------
        window : Window
            The series up to the origin, and the known regressors of the horizon.

        Returns
        -------
        inputs : list of numpy.ndarray
            The examples for the model of `to_keras`, one for every eight leads.
        decode : callable
            Maps the model's outputs to the median of each lead, on the original scale.
        """
        model, target = self._model, Target.from_window(window)
        examples = build_forecast_examples(model.schema, target.window, model.network.lookback)

        def decode_outputs(outputs: FloatArray) -> FloatArray:
            return _build_prediction(target, model.decode_outputs(examples, outputs)).point

        return model.build_inputs(examples), decode_outputs


@dataclass(frozen=True, eq=False)
class GlobalTrainingSet:
    """The training examples of a panel, which all networks of a group share."""

    schema: FeatureSchema
    scaler: Scaler
    examples: GlobalExamples

    @classmethod
    def from_windows(
        cls, networks: Sequence[NetworkCandidate], training_windows: Sequence[Window]
    ) -> GlobalTrainingSet:
        """Sample examples for the longest lookback of `networks`. Raises `FitError` if too few."""
        horizon, seed = networks[0].horizon, networks[0].seed
        targets = [
            catch_fit_error(Target.from_window, window)
            for window in sample_series(training_windows, seed)
        ]
        windows = [target.window for target in targets if isinstance(target, Target)]
        if not windows:
            raise FitError("the training windows have no observations")
        schema = FeatureSchema.from_windows(windows)
        lookback = max(n.lookback for n in networks)
        examples = sample_global_examples(schema, windows, horizon, lookback, seed)
        return cls(schema, fit_scaler(examples.encode_lead_features(), 1.0), examples)

    def train_network(self, network: NetworkCandidate) -> GlobalNetwork:
        """Train `network` on these examples. Raises `FitError` if training diverges."""
        lags, targets = self.examples.lags[:, -network.lookback :], self.examples.targets
        lead_inputs = _build_lead_inputs(self.examples, self.scaler)
        input_counts = lags.shape[-1], lead_inputs.shape[-1]
        times, time_indices = np.unique(self.examples.rows.times, return_inverse=True)
        blocks = time_indices.reshape(targets.shape) * TIME_BLOCK_COUNT // len(times)
        is_validation = np.isin(blocks, VALIDATION_BLOCKS) & (len(times) >= TIME_BLOCK_COUNT)
        validation = _select_examples(
            np.where(is_validation, targets, np.nan), training.MAX_VALIDATION_EXAMPLES
        )
        task = _build_task(network, lags, lead_inputs)
        if network.patience is None or len(validation.origins) < training.MIN_VALIDATION_EXAMPLES:
            weights, history = training.train_network(task, _select_examples(targets), None)
        else:
            weights, history = training.train_network(
                task, _select_examples(np.where(is_validation, np.nan, targets)), validation
            )
        return GlobalNetwork(network, self.schema, self.scaler, input_counts, weights, history)


def backtest_global_networks(
    networks: Sequence[NetworkCandidate],
    training_windows: Sequence[Window],
    windows: Sequence[Window],
) -> TrainedPoints:
    """Train `networks` on shared examples, and return their point forecasts of `windows`."""
    training_set = GlobalTrainingSet.from_windows(networks, training_windows)
    models = [catch_fit_error(training_set.train_network, network) for network in networks]
    points: list[list[FloatArray | Failure]] = [[] for _ in networks]
    lookback = max(network.lookback for network in networks)
    for batch in ForecastBatch.generate_batches(training_set.schema, windows, lookback):
        for model, model_points in zip(models, points, strict=True):
            if isinstance(model, Failure):
                model_points += [model] * len(batch.targets)
            else:
                model_points += extract_point_forecasts(batch.predict(model))
    epoch_counts = {
        row: len(model.history)
        for row, model in enumerate(models)
        if not isinstance(model, Failure)
    }
    return TrainedPoints(points, epoch_counts)


def fit_global_network(
    network: NetworkCandidate, training_windows: Sequence[Window]
) -> GlobalNetwork:
    """Train `network` on all of `training_windows`."""
    return GlobalTrainingSet.from_windows([network], training_windows).train_network(network)


def restore_global_network(network: NetworkCandidate, weights: Weights) -> GlobalNetwork:
    """Return the trained network that saved `weights`."""
    lag_input_count, lead_input_count = map(int, weights["widths"])
    return GlobalNetwork(
        network,
        FeatureSchema.from_arrays(weights),
        Scaler(*weights["scaler"]),
        (lag_input_count, lead_input_count),
        network.build_layout(lag_input_count, lead_input_count).load_weights(weights),
        weights["history"],
    )


def _build_prediction(target: Target, quantiles: FloatArray) -> Prediction:
    """Return the prediction of `target` on the original scale, from its padded `quantiles`."""
    # Rounding can reverse two equal quantiles.
    quantiles = np.sort(target.restore_values(quantiles[:, : target.window.horizon]), axis=0)
    return Prediction(quantiles[MEDIAN_INDEX], quantiles=quantiles)


def _build_lead_inputs(examples: GlobalExamples, scaler: Scaler) -> Float32Array:
    """Return the standardized lead features (origins, GLOBAL_LEAD_COUNT, p), with 0 for NaN."""
    inputs = np.nan_to_num(scaler.transform_values(examples.encode_lead_features()))
    inputs = inputs.clip(-MAX_ABS_INPUT, MAX_ABS_INPUT).astype(np.float32)
    width = inputs.shape[1] + -inputs.shape[1] % LEAD_INPUT_MULTIPLE
    return pad_to_shape(inputs, (len(inputs), width)).reshape(-1, GLOBAL_LEAD_COUNT, width)


def _build_task(
    network: NetworkCandidate, lags: Float32Array, lead_inputs: Float32Array
) -> RecurrentTask:
    source = InputSource(
        lambda origins: lags[origins], lambda origins: lead_inputs[origins], network.lookback
    )
    return RecurrentTask(
        network, network.build_layout(lags.shape[-1], lead_inputs.shape[-1]), source
    )


def _select_examples(targets: Float32Array, max_count: int | None = None) -> training.ExampleSet:
    """Return the examples that have a target, subsampled evenly to at most `max_count`."""
    origins = training.find_usable_origins(targets)
    return training.ExampleSet(
        origins[:: 1 + len(origins) // max_count if max_count else 1], targets
    )
