"""The layout of a network's weights in the flat weight vector of a larger, padded network.

Compiling costs more than training, so many networks share one compiled program. The weights of the
padding units and leads start at zero and are never updated, so they do not change the outputs of
the unpadded network.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from statistics import NormalDist
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from selection.base.arrays import BoolArray
from selection.models.neural.batching import Float32Array

type Head = Literal["dense", "decoder", "quantiles"]

GATE_COUNTS = {"rnn": 1, "gru": 3, "lstm": 4}
# Units of the hidden layer between a lead's known regressors and its output.
REGRESSOR_UNITS = 8
# Units of the hidden layer of the quantile head.
HEAD_UNITS = 48
QUANTILE_LEVELS = (0.025, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.975)


@dataclass(frozen=True)
class Architecture:
    """The sizes and layer types that determine a network's computation graph."""

    cell: str
    head: Head
    layers: int
    activation: str
    units: int
    leads: int
    lag_input_count: int
    lead_input_count: int
    direction_count: int  # 2 if the encoders are bidirectional, else 1

    @property
    def width(self) -> int:
        """The size of an encoder's output and of each of its states."""
        return self.units * self.direction_count

    @property
    def state_count(self) -> int:
        """The number of state vectors of a layer: h, and also c for an LSTM."""
        return 2 if self.cell == "lstm" else 1

    @property
    def output_shape(self) -> tuple[int, ...]:
        """The output shape of one example."""
        return (self.leads, len(QUANTILE_LEVELS)) if self.head == "quantiles" else (self.leads,)


@dataclass(frozen=True)
class WeightLayout:
    """The mapping between a network's Keras weights and the padded weight vector."""

    unpadded: Architecture
    padded: Architecture

    @cached_property
    def mask(self) -> BoolArray:
        """The entries of the padded vector that belong to the unpadded network."""
        return np.concatenate(
            [reduce(np.outer, axes).ravel() for _, axes in self._iterate_weights()]
        )

    @property
    def parameter_count(self) -> int:
        return sum(
            math.prod(int(axis.sum()) for axis in axes) for _, axes in self._iterate_weights()
        )

    def initialize_weights(self, rng: np.random.Generator) -> list[Float32Array]:
        """Return random initial Keras weights of the unpadded network."""
        return [
            _initialize_weight(role, [int(axis.sum()) for axis in axes], rng).astype(np.float32)
            for role, axes in self._iterate_weights()
        ]

    def pack_weights(self, weights: Sequence[Float32Array]) -> Float32Array:
        """Return the padded vector that holds the Keras `weights`."""
        vector = np.zeros(self.mask.size, np.float32)
        vector[self.mask] = np.concatenate([weight.ravel() for weight in weights])
        return vector

    def unpack_weights(self, vector: Float32Array) -> list[Float32Array]:
        """Return the Keras weights that the padded `vector` holds."""
        shapes = [[int(axis.sum()) for axis in axes] for _, axes in self._iterate_weights()]
        parts = np.split(vector[self.mask], np.cumsum([np.prod(shape) for shape in shapes])[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

    def dump_weights(self, vector: Float32Array) -> dict[str, np.ndarray]:
        """Return the Keras weights of `vector` under the keys of the saved format."""
        return {f"weight_{index}": array for index, array in enumerate(self.unpack_weights(vector))}

    def load_weights(self, saved: Mapping[str, np.ndarray]) -> Float32Array:
        """Return the padded vector that `dump_weights` converted to `saved`."""
        return self.pack_weights(
            [saved[f"weight_{index}"] for index, _ in enumerate(self._iterate_weights())]
        )

    def _iterate_weights(self) -> Iterator[tuple[str, list[BoolArray]]]:
        """Yield each weight's role and axis masks, in the order of `NetworkLayers.variables`."""
        unpadded = self.unpadded
        cell_units = np.arange(self.padded.units) < unpadded.units
        units = np.tile(cell_units, unpadded.direction_count)
        leads = np.arange(self.padded.leads) < unpadded.leads
        lag_inputs = _create_full_mask(unpadded.lag_input_count)
        for inputs in [lag_inputs] + [units] * (unpadded.layers - 1):
            for _ in range(unpadded.direction_count):
                yield from _iterate_cell_weights(unpadded.cell, inputs, cell_units)
        if unpadded.head == "quantiles":
            hidden = _create_full_mask(HEAD_UNITS)
            levels = _create_full_mask(len(QUANTILE_LEVELS))
            yield from [
                (
                    "kernel",
                    [np.append(units, _create_full_mask(unpadded.lead_input_count)), hidden],
                ),
                ("bias", [hidden]),
            ]
            yield from [("output", [hidden, levels]), ("quantile bias", [levels])]
            return
        if unpadded.head == "decoder":
            yield from _iterate_cell_weights(
                unpadded.cell, np.append(units, _create_full_mask(unpadded.lead_input_count)), units
            )
            leads = _create_full_mask(1)
        yield from [("output", [units, leads]), ("bias", [leads])]
        if unpadded.lead_input_count:
            yield (
                "kernel",
                [_create_full_mask(unpadded.lead_input_count), _create_full_mask(REGRESSOR_UNITS)],
            )
            yield "bias", [_create_full_mask(REGRESSOR_UNITS)]
            yield (
                "output",
                [
                    _create_full_mask(unpadded.lead_input_count + REGRESSOR_UNITS),
                    _create_full_mask(1),
                ],
            )


def _iterate_cell_weights(
    cell: str, inputs: BoolArray, units: BoolArray
) -> Iterator[tuple[str, list[BoolArray]]]:
    gates = np.tile(units, GATE_COUNTS[cell])
    yield "kernel", [inputs, gates]
    yield "recurrent", [units, gates]
    yield (
        "lstm bias" if cell == "lstm" else "bias",
        [_create_full_mask(2), gates] if cell == "gru" else [gates],
    )


def _initialize_weight(role: str, shape: list[int], rng: np.random.Generator) -> NDArray[Any]:
    """Return one initial weight, by Keras's default initializer for its `role`.

    Output weights start at zero instead, so that an untrained network gives the naive forecast that
    its differencing implies.
    """
    if role == "kernel":
        return rng.uniform(-1, 1, shape) * np.sqrt(6 / sum(shape))
    if role == "recurrent":
        q, r = np.linalg.qr(rng.standard_normal(shape[::-1]))
        return (q * np.sign(np.diag(r))).T
    if role == "lstm bias":
        return np.repeat([0, 1, 0, 0], shape[0] // 4)  # unit forget-gate bias
    if role == "quantile bias":
        return np.array([NormalDist().inv_cdf(level) for level in QUANTILE_LEVELS])
    return np.zeros(shape)


def _create_full_mask(size: int) -> BoolArray:
    return np.ones(size, bool)
