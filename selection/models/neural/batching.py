"""Assignment of examples to batches, and the inputs of a compiled program."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from selection.base.arrays import BoolArray, FloatArray, IntArray
from selection.models.lagged.encoding import EncodedWindow
from selection.models.neural import backend

type Float32Array = NDArray[np.float32]

PADDING_ORIGIN = -1  # Marks an unused slot of a batch.
# Enough batches to amortize the overhead of a call, while the buffer fits in a core's cache.
MAX_BATCHES_PER_CALL = 16
BUFFER_SIZE = 2**18  # Values in the lag buffer.


class BatchInputs(NamedTuple):
    """The inputs of one call. Only the first `batch_count` batches and `lookback` lags are read."""

    lags: Any  # (batches, padded_lookback, batch_size, features)
    lead_inputs: Any  # (batches, batch_size, leads, lead inputs)
    carries_state: Any  # (batches,): 1 keeps the previous batch's state, and 0 resets it
    batch_count: Any
    lookback: Any


def compute_batch_shapes(
    lag_shape: tuple[int, int], lead_shape: tuple[int, int], batch_size: int
) -> BatchInputs:
    """Return the shapes of one call's inputs, from those of one example's lags and lead inputs."""
    lookback, feature_count = lag_shape
    batch_count = BUFFER_SIZE // (lookback * batch_size * feature_count)
    batch_count = min(max(batch_count, 1), MAX_BATCHES_PER_CALL)
    return BatchInputs(
        (batch_count, lookback, batch_size, feature_count),
        (batch_count, batch_size, *lead_shape),
        (batch_count,),
        (),
        (),
    )


def create_batch_specs(shapes: BatchInputs) -> BatchInputs:
    """Return the `tf.TensorSpec` of each of `shapes`."""
    tf = backend.import_tensorflow()
    dtypes = (tf.float32, tf.float32, tf.float32, tf.int32, tf.int32)
    return BatchInputs(*map(tf.TensorSpec, shapes, dtypes, strict=True))


@dataclass(frozen=True, eq=False)
class BatchSchedule:
    """The origins in each batch of one pass over the examples."""

    origins: IntArray  # (batches, batch_size), PADDING_ORIGIN in unused slots
    carries_state: BoolArray  # (batches,): whether the batch starts from the previous batch's state


@dataclass(frozen=True, eq=False)
class InputSource:
    """Functions that return the network inputs at given origins."""

    get_lags: Callable[[IntArray], Float32Array]  # origins -> (*origins.shape, lookback, features)
    # origins -> (*origins.shape, leads, lead inputs)
    get_lead_inputs: Callable[[IntArray], FloatArray | Float32Array]
    lookback: int

    @classmethod
    def from_features(
        cls, features: FloatArray, get_lead_inputs: Callable[[IntArray], FloatArray], lookback: int
    ) -> InputSource:
        """Return the source whose origins are row indices of `features` (n, features)."""
        return cls(
            partial(_slice_lags, features.astype(np.float32), lookback), get_lead_inputs, lookback
        )

    @classmethod
    def from_encoded_window(cls, encoded: EncodedWindow) -> InputSource:
        return cls.from_features(
            encoded.features, encoded.build_lead_inputs, encoded.encoding.lookback
        )


def schedule_stateless(origins: IntArray, batch_size: int) -> BatchSchedule:
    """Return the schedule in which every example starts from a zero state."""
    origin_table = _reshape_origins(origins, batch_size)
    return BatchSchedule(origin_table, np.zeros(len(origin_table), bool))


def schedule_chains(chains: IntArray, batch_size: int) -> BatchSchedule:
    """Return the schedule in which each column of `chains` keeps one batch slot and its state."""
    groups = np.array_split(chains, -(-chains.shape[1] // batch_size), axis=1)
    origin_table = np.vstack(
        [pad_to_shape(group, (len(group), batch_size), PADDING_ORIGIN) for group in groups]
    )
    return BatchSchedule(origin_table, np.arange(len(origin_table)) % len(chains) > 0)


def schedule_stateful(origins: IntArray, lookback: int, batch_size: int) -> BatchSchedule:
    """Return the schedule in which each origin continues from the one `lookback` steps earlier.

    `origins` are consecutive, so every chain reads each step of the series once, in order.
    """
    return schedule_chains(_reshape_origins(origins, lookback), batch_size)


def iterate_batches(
    shapes: BatchInputs, source: InputSource, schedule: BatchSchedule
) -> Iterator[tuple[IntArray, BatchInputs]]:
    """Yield the origins and the padded inputs of each call of a program with these `shapes`.

    Unused slots cycle through the scheduled examples, so that batch statistics stay representative.
    """
    is_used = schedule.origins != PADDING_ORIGIN
    filled_origins = np.where(
        is_used, schedule.origins, np.resize(schedule.origins[is_used], is_used.shape)
    )
    batch_count = shapes.carries_state[0]
    for start in range(0, len(schedule.origins), batch_count):
        origins = schedule.origins[start : start + batch_count]
        valid_origins = filled_origins[start : start + batch_count]
        yield (
            origins,
            BatchInputs(
                pad_to_shape(source.get_lags(valid_origins).swapaxes(1, 2), shapes.lags),
                pad_to_shape(
                    source.get_lead_inputs(valid_origins).astype(np.float32), shapes.lead_inputs
                ),
                pad_to_shape(
                    schedule.carries_state[start : start + batch_count].astype(np.float32),
                    shapes.carries_state,
                ),
                np.int32(len(origins)),
                np.int32(source.lookback),
            ),
        )


def gather_targets(targets: Float32Array, origins: IntArray, shapes: BatchInputs) -> Float32Array:
    """Return the rows `origins` of `targets` as (batches, batch_size, leads), padded with NaN."""
    rows = np.where(origins[..., None] == PADDING_ORIGIN, np.nan, targets[origins])
    return pad_to_shape(rows, shapes.lead_inputs[:3], np.nan)


def pad_to_shape(values: np.ndarray, shape: tuple[int, ...], fill_value: float = 0) -> np.ndarray:
    """Return `values` padded with `fill_value` at the end of each axis, up to `shape`."""
    padded = np.full(shape, fill_value, values.dtype)
    padded[tuple(map(slice, values.shape))] = values
    return padded


def _slice_lags(features: Float32Array, lookback: int, origins: IntArray) -> Float32Array:
    return features[origins[..., None] + np.arange(-lookback, 0)]


def _reshape_origins(origins: IntArray, width: int) -> IntArray:
    """Return `origins` in rows of `width`, with the last row padded."""
    return pad_to_shape(origins, (-(-len(origins) // width) * width,), PADDING_ORIGIN).reshape(
        -1, width
    )
