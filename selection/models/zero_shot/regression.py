"""The in-context regression layer: an average of similar tokens, adjusted for the covariates.

Each of H heads averages the other history tokens by attention, which gives a baseline. It then
fits a ridge regression of the baseline's errors on learned basis functions of the covariates.
Shapes: B series, T tokens, P steps per token, K covariates, N basis functions per covariate.
"""

import math
from dataclasses import dataclass

from selection.models.zero_shot.backend import Tensor, shift_steps
from selection.models.zero_shot.encoding import TargetScaler
from selection.models.zero_shot.layers import ATTENTION_HEAD_WIDTH, MASKED_LOGIT, Layers
from selection.models.zero_shot.layouts import Layout

HEAD_COUNT = 4  # The first half works on the linear scale, and the second on the log scale.


@dataclass(frozen=True, eq=False)
class EncodedBatch:
    """The inputs that all layers share."""

    layout: Layout
    scaler: TargetScaler
    targets: Tensor  # (B, H, T, P) on each head's scale, 0 where unobserved
    calendar: Tensor  # (B, T, P, features)
    covariate_features: Tensor | None  # (B, T, P, K, features); None if K is 0
    is_active: Tensor  # (B, K): the covariate varies in the history
    lags: Tensor  # (T, T): the query token's index less the key token's
    lag_distances: Tensor  # (T, T): the absolute lags, as float32
    has_observations: Tensor  # (B, 1, 1, T)


@dataclass(frozen=True, eq=False)
class RegressionOutput:
    """The fit of each head, (B, H, T, P), and the features derived from it, (B, 6 * H, T, P)."""

    fitted: Tensor
    residuals: Tensor
    seasonal_residuals: Tensor  # those of one long season earlier
    channels: Tensor


def apply_regression_layer(
    layers: Layers, name: str, state: Tensor, batch: EncodedBatch
) -> tuple[Tensor, RegressionOutput]:
    """Return `state` (B, T, width) updated with the fit of the layer `name`, and that fit."""
    xp, scaler, layout = layers.backend.xp, batch.scaler, batch.layout
    normalized, mask = layers.apply_rms_norm(state), scaler.mask[:, None]
    attention = _compute_attention(layers, name, normalized, batch)
    coverage = attention @ mask + 1e-6
    baseline = attention @ batch.targets / coverage
    effect = leverage = xp.zeros_like(baseline)
    if batch.covariate_features is not None:
        design = _build_design(layers, name, baseline, batch)
        masked_design = (design * mask[..., None]).reshape(*design.shape[:3], -1)
        design = design - (attention @ masked_design).reshape(design.shape) / coverage[..., None]
        row_logits = layers.apply_linear(f"{name}.row_weights.{layout.name}", normalized)
        row_logits = row_logits.reshape(*state.shape[:2], HEAD_COUNT, -1).swapaxes(1, 2)
        row_weights = mask * (1 + xp.tanh(row_logits)) / 2 * coverage
        effect, leverage = _fit_ridge(layers, name, design, batch.targets - baseline, row_weights)
    fitted = baseline + effect
    residuals = (batch.targets - fitted) * mask
    seasonal_residuals = shift_steps(xp, residuals, layout.long_season, token_axis=2)
    relative = fitted * (scaler.scale / scaler.deviation)[:, None]
    features = [fitted / 2, relative, effect, 2 * residuals, 2 * seasonal_residuals, 4 * leverage]
    channels = layers.backend.apply_asinh(xp.concat(features, axis=1))
    by_token = channels.swapaxes(1, 2).reshape(*state.shape[:2], -1)
    state = state + layers.apply_linear(f"{name}.feedback.{layout.name}", by_token)
    return state, RegressionOutput(fitted, residuals, seasonal_residuals, channels)


def _compute_attention(
    layers: Layers, name: str, normalized: Tensor, batch: EncodedBatch
) -> Tensor:
    """Return the weights (B, H, T, T) of each token on the other tokens with observations."""
    xp = layers.backend.xp
    query, key = layers.project_to_heads(f"{name}.query_key", normalized, 2)
    lag_bias = layers.get_lag_bias(f"{name}.lag_bias.{batch.layout.name}", batch.lags)
    decay = layers.weights[f"{name}.lag_decay"][:, None, None]
    lag_bias = lag_bias - decay * xp.log(batch.lag_distances.clip(1, None))
    logits = query @ key.mT / math.sqrt(ATTENTION_HEAD_WIDTH) + lag_bias
    is_visible = batch.has_observations & (batch.lags != 0)
    return layers.backend.apply_softmax(xp.where(is_visible, logits, MASKED_LOGIT))


def _build_design(layers: Layers, name: str, baseline: Tensor, batch: EncodedBatch) -> Tensor:
    """Return (B, H, T, P, K * N): basis functions, scaled by the calendar and by the baseline."""
    xp, scaler, features = layers.backend.xp, batch.scaler, batch.covariate_features
    basis = layers.apply_mlp(f"{name}.basis", features)
    basis = basis + layers.apply_linear(f"{name}.linear_basis", features)
    basis = basis * batch.is_active[:, None, None, :, None]
    calendar_gain = layers.apply_linear(f"{name}.modulation", batch.calendar)
    calendar_gain = calendar_gain.reshape(*calendar_gain.shape[:3], HEAD_COUNT, -1)
    level_weights = layers.weights[f"{name}.level_modulation"][:, None, None]
    asinh = layers.backend.apply_asinh
    by_magnitude = asinh(baseline * (scaler.scale / scaler.magnitude)[:, None])[..., None]
    by_deviation = asinh(baseline * (scaler.scale / scaler.deviation)[:, None] / 2)[..., None]
    level_gain = by_magnitude * level_weights[..., 0, :] + by_deviation * level_weights[..., 1, :]
    gain = 1 + 0.5 * xp.moveaxis(calendar_gain, 3, 1) + 4 * level_gain
    return (basis[:, None] * gain[..., None, :]).reshape(*baseline.shape, -1)


def _fit_ridge(
    layers: Layers, name: str, design: Tensor, response: Tensor, row_weights: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the fitted values and leverages (B, H, T, P) of a weighted ridge regression."""
    xp, shape = layers.backend.xp, response.shape
    design, response, row_weights = (
        values.reshape(*shape[:2], shape[2] * shape[3], -1)
        for values in (design, response, row_weights)
    )
    weighted_design = (design * row_weights).mT
    gram, moments = weighted_design @ design, weighted_design @ response
    diagonal = xp.linalg.diagonal(gram)
    sum_of_squares = (row_weights * response**2).sum(axis=2) + 1e-3
    row_count = row_weights.sum(axis=2) + 1e-3
    t_squared = row_count * moments[..., 0] ** 2 / ((diagonal + 1e-3) * sum_of_squares)
    penalties = _compute_penalties(layers, name, t_squared, diagonal, row_count)
    identity = xp.eye(gram.shape[-1], dtype=xp.float32, device=gram.device)
    projected = design @ layers.backend.invert_matrices(gram + identity * penalties[..., None])
    return (projected @ moments).reshape(shape), (projected * design).sum(axis=-1).reshape(shape)


def _compute_penalties(
    layers: Layers, name: str, t_squared: Tensor, diagonal: Tensor, row_count: Tensor
) -> Tensor:
    """Return the ridge penalty (B, H, K * N) of each column, learned from its marginal t test."""
    xp = layers.backend.xp
    basis_size = len(layers.weights[f"{name}.linear_basis.weight"])
    shape = (*diagonal.shape[:2], diagonal.shape[2] // basis_size, basis_size)
    t_squared = t_squared.reshape(shape)
    statistics = [
        xp.log1p(t_squared) / 2,
        xp.log1p(xp.amax(t_squared, axis=-1, keepdims=True)) / 2,
        xp.log1p(diagonal.reshape(shape)) / 4,
        xp.log1p(row_count[..., None]) / 4,
    ]
    head_codes = xp.eye(HEAD_COUNT, dtype=xp.float32, device=diagonal.device)[:, None, None]
    basis_codes = xp.eye(basis_size, dtype=xp.float32, device=diagonal.device)
    columns = [*(statistic[..., None] for statistic in statistics), head_codes, basis_codes]
    inputs = [xp.broadcast_to(column, (*shape, column.shape[-1])) for column in columns]
    logits = layers.apply_mlp(f"{name}.penalty", xp.concat(inputs, axis=-1))
    return xp.exp(7 * xp.tanh(logits.reshape(diagonal.shape) / 3.5)) + 4e-3 * diagonal
