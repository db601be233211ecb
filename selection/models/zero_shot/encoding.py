"""Scaled input features of the target and the covariates, computed from the history alone.

Shapes: B series, T tokens, P steps per token, K covariates. The numbers in this module are part of
the network's architecture: changing one requires retraining.
"""

from typing import Any

from selection.models.zero_shot.backend import (
    Tensor,
    compute_weighted_mean,
    shift_steps,
    to_float,
)
from selection.models.zero_shot.layouts import Layout


class TargetScaler:
    """The location and scales (B, 1, 1) of `target` (B, T, P), which is NaN where unobserved.

    `location` is the recent level. `magnitude` is the mean absolute value, `deviation` the mean
    absolute distance from `location`, and `scale` the error of the best naive forecast. All are
    means whose weights decay exponentially with a token's age.
    """

    def __init__(self, xp: Any, target: Tensor, layout: Layout, context_tokens: int) -> None:
        self.xp = xp
        self.lags = (1, layout.patch_size, layout.long_season)
        self.mask = mask = to_float(xp, xp.isfinite(target))
        self.values = values = xp.nan_to_num(target)
        tokens = xp.arange(target.shape[1], dtype=xp.float32, device=target.device)
        ages = (context_tokens - 1 - tokens).clip(0, None)[:, None]
        weights = mask * xp.exp(-ages / 40)
        self.location = compute_weighted_mean(values, mask * xp.exp(-ages / 4))
        magnitude = compute_weighted_mean(abs(values), weights)
        self.magnitude = xp.where(magnitude > 0, magnitude, 1.0)
        deviation = compute_weighted_mean(abs(values - self.location), weights)
        self.deviation = deviation + 1e-4 * self.magnitude
        naive_errors = xp.stack([self._compute_naive_error(weights, lag) for lag in self.lags])
        self.scale = xp.amin(naive_errors, axis=0) + 0.02 * self.deviation
        self.is_nonnegative = xp.amin(values, axis=(1, 2), keepdims=True) >= 0
        self._log_center = abs(self.location) + 0.1 * self.magnitude

    def to_linear(self, values: Tensor) -> Tensor:
        """Return `values` less `location`, divided by `scale`."""
        return (values - self.location) / self.scale

    def to_log(self, values: Tensor) -> Tensor:
        """Return a log scale with unit slope at `location`, or asinh if any value is negative."""
        xp, center = self.xp, self._log_center
        logs = center / self.scale * xp.log1p(((values - self.location) / center).clip(-0.9999))
        return xp.where(self.is_nonnegative, logs, 2 * xp.asinh(self.to_linear(values) / 2))

    def convert_log_to_linear(self, logs: Tensor) -> Tensor:
        """Convert `logs` (B, heads, T, P) from the units of `to_log` to those of `to_linear`."""
        xp, gain = self.xp, (self._log_center / self.scale)[:, None]
        from_log = gain * xp.expm1((logs / gain).clip(None, 5))
        from_asinh = 2 * xp.sinh((logs / 2).clip(-5, 5))
        return xp.where(self.is_nonnegative[:, None], from_log, from_asinh)

    def encode_steps(self) -> Tensor:
        """Return (B, T, 9 * P): the target on four scales, two flags and three differences."""
        xp, mask = self.xp, self.mask
        linear = self.to_linear(self.values) * mask
        differences = [
            xp.asinh(linear - shift_steps(xp, linear, lag)) * mask * shift_steps(xp, mask, lag)
            for lag in self.lags
        ]
        channels = [
            xp.asinh(linear) / 2,
            xp.asinh(self.to_log(self.values) * mask) / 2,
            xp.asinh(linear * self.scale / self.deviation),
            xp.asinh(linear * self.scale / self.magnitude),
            mask - 1,
            mask * (self.values == 0),
        ]
        return xp.concat([*channels, *differences], axis=-1)

    def encode_statistics(self) -> Tensor:
        """Return (B, 1, 5): the ratios of the scales, the sign and the observation count."""
        xp = self.xp
        observation_count = self.mask.sum(axis=(1, 2), keepdims=True).clip(1, None)
        statistics = [
            xp.log(self.deviation / self.scale),
            xp.log(self.magnitude / self.scale) / 2,
            xp.asinh(self.location / self.magnitude),
            to_float(xp, self.is_nonnegative),
            xp.log(observation_count) / 2 - 2,
        ]
        return xp.concat(statistics, axis=-1)

    def _compute_naive_error(self, weights: Tensor, lag: int) -> Tensor:
        """Return the mean absolute difference at `lag`, or 2 * `deviation` with too few pairs."""
        pair_weights = weights * shift_steps(self.xp, self.mask, lag)
        differences = self.values - shift_steps(self.xp, self.values, lag)
        error = compute_weighted_mean(abs(differences), pair_weights)
        pair_count = (pair_weights > 0).sum(axis=(1, 2), keepdims=True)
        return self.xp.where(pair_count >= (1 if lag == 1 else 6), error, 2 * self.deviation)


def encode_covariates(xp: Any, covariates: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Return features (B, T, P, K, 16) and whether each covariate varies in the history (B, K).

    A covariate counts up to half its historical range beyond either end of that range, which
    bounds the extrapolation of its effect.
    """
    is_present = xp.isfinite(covariates)
    weights, values = mask[..., None] * is_present, xp.nan_to_num(covariates)
    values = xp.where(is_present, values, compute_weighted_mean(values, weights))
    low = xp.amin(xp.where(weights > 0, values, xp.inf), axis=(1, 2), keepdims=True)
    high = xp.amax(xp.where(weights > 0, values, -xp.inf), axis=(1, 2), keepdims=True)
    is_active = high > low
    low, span = xp.where(is_active, low, 0.0), xp.where(is_active, high - low, 1.0)
    unit = ((values - low) / span).clip(-0.5, 1.5) * is_active
    unit_mean = compute_weighted_mean(unit, weights)
    deviation = xp.sqrt(compute_weighted_mean((unit - unit_mean) ** 2, weights))
    standardized = (unit - unit_mean) / (deviation + 0.08)
    is_binary = compute_weighted_mean(abs(unit * (1 - unit)), weights) < 1e-6
    token_mean = xp.broadcast_to(standardized.mean(axis=2, keepdims=True), unit.shape)
    next_step = _shift_to_next_step(xp, standardized)
    features = [
        standardized,
        2 * unit - 1,
        *(shift_steps(xp, standardized, lag) for lag in (1, 2)),
        next_step,
        _shift_to_next_step(xp, next_step),
        token_mean,
        shift_steps(xp, token_mean, unit.shape[2]),
        to_float(xp, unit <= 0),
        to_float(xp, is_binary),
        2 * unit_mean - 1,
        4 * deviation,
        *(shift_steps(xp, standardized, lag) for lag in (3, 4, 7)),
        standardized - token_mean,
    ]
    stacked = xp.stack([xp.broadcast_to(feature, unit.shape) for feature in features], axis=-1)
    return stacked, is_active[:, 0, 0]


def _shift_to_next_step(xp: Any, values: Tensor) -> Tensor:
    """Return `values` (B, T, P, K) one step early. The last step is repeated."""
    steps = values.reshape(len(values), -1, values.shape[-1])
    return xp.concat([steps[:, 1:], steps[:, -1:]], axis=1).reshape(values.shape)
