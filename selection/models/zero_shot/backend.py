"""The array operations of the network, so that one definition runs in numpy and trains in torch."""

import math
from typing import Any

import numpy as np

# A float32 or boolean array of the backend's library.
Tensor = Any


class NumpyBackend:
    """The operations that numpy and torch spell differently. All others are called on `xp`."""

    xp: Any = np

    def apply_linear(self, inputs: Tensor, weight: Tensor) -> Tensor:
        """Return `inputs` (..., n) times the transpose of `weight` (m, n)."""
        outputs = inputs.reshape(-1, inputs.shape[-1]) @ weight.T
        return outputs.reshape(*inputs.shape[:-1], len(weight))

    def apply_relu(self, inputs: Tensor) -> Tensor:
        """Return the positive part of `inputs`, which may be overwritten."""
        return inputs.clip(0, np.inf, out=inputs)  # np.maximum is slower with a scalar.

    def apply_squared_relu(self, inputs: Tensor) -> Tensor:
        """Return the square of the positive part of `inputs`, which may be overwritten."""
        return np.square(self.apply_relu(inputs), out=inputs)

    def apply_asinh(self, inputs: Tensor) -> Tensor:
        """Return the inverse hyperbolic sine, to an absolute error of about 1e-7 near zero."""
        # np.asinh is several times slower, as it is vectorized only on processors with AVX-512.
        return np.copysign(np.log(np.abs(inputs) + np.sqrt(inputs * inputs + 1)), inputs)

    def apply_softmax(self, logits: Tensor) -> Tensor:
        """Return the softmax over the last axis."""
        weights = logits.copy()
        weights /= _exponentiate_logits(weights)
        return weights

    def apply_attention(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
        """Return scaled dot-product attention with `bias` added to the logits."""
        weights = (query / math.sqrt(query.shape[-1])) @ key.mT
        weights += bias
        totals = _exponentiate_logits(weights)
        return weights @ value / totals

    def invert_matrices(self, matrices: Tensor) -> Tensor:
        """Return the inverse of each matrix on the last two axes."""
        return np.linalg.inv(matrices)


def _exponentiate_logits(logits: Tensor) -> Tensor:
    """Overwrite `logits` (..., n) with unnormalized softmax weights. Return their sums (..., 1)."""
    logits -= logits.max(axis=-1, keepdims=True)
    # The floor avoids subnormal numbers, on which the later matrix products are slow.
    np.exp(logits.clip(-50, 0, out=logits), out=logits)
    return logits @ np.ones((logits.shape[-1], 1), logits.dtype)


def to_float(xp: Any, flags: Tensor) -> Tensor:
    """Return boolean `flags` as float32."""
    return xp.asarray(flags, dtype=xp.float32)


def compute_weighted_mean(
    values: Tensor, weights: Tensor, axis: tuple[int, int] = (1, 2)
) -> Tensor:
    """Return the weighted mean over `axis`, which is kept with size 1. It is 0 with no weight."""
    total_weight = weights.sum(axis=axis, keepdims=True).clip(1e-20, None)
    return (values * weights).sum(axis=axis, keepdims=True) / total_weight


def shift_steps(xp: Any, values: Tensor, lag: int, token_axis: int = 1) -> Tensor:
    """Delay `values` (..., tokens, patch, ...) by `lag` steps, with zeros before the first step."""
    step_count = values.shape[token_axis] * values.shape[token_axis + 1]
    steps = values.reshape(math.prod(values.shape[:token_axis]), step_count, -1)
    kept_count = max(step_count - lag, 0)
    shifted = xp.concat([xp.zeros_like(steps[:, kept_count:]), steps[:, :kept_count]], axis=1)
    return shifted.reshape(values.shape)
