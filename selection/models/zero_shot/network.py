"""The forward pass of the zero-shot network: a patch transformer with two regression layers.

Shapes: B series, T tokens, P steps per token, K covariates, H regression heads. The first
`context_tokens` tokens are history, and the others are forecast.
"""

from statistics import NormalDist

from selection.models.zero_shot.backend import Tensor, compute_weighted_mean, to_float
from selection.models.zero_shot.encoding import TargetScaler, encode_covariates
from selection.models.zero_shot.layers import MASKED_LOGIT, MAX_TOKENS, Layers
from selection.models.zero_shot.layouts import Layout
from selection.models.zero_shot.regression import (
    HEAD_COUNT,
    EncodedBatch,
    RegressionOutput,
    apply_regression_layer,
)

_LOWER_LEVELS = (0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4)
QUANTILE_LEVELS = (*_LOWER_LEVELS, 0.5, *(1 - level for level in reversed(_LOWER_LEVELS)))
_NORMAL_SCORES = tuple(NormalDist().inv_cdf(level) for level in QUANTILE_LEVELS)
# The transformer blocks of each stage. A regression layer lies between two stages.
_STAGES = (range(2), range(2, 5), range(5, 8))


def compute_quantiles(
    layers: Layers,
    layout: Layout,
    context_tokens: int,
    target: Tensor,
    covariates: Tensor,
    calendar: Tensor,
) -> tuple[Tensor, TargetScaler]:
    """Return quantiles (B, forecast steps, levels) in the units of `to_linear`, and the scaler.

    `target` is (B, T, P), and NaN in gaps and in the forecast tokens. `covariates` is
    (B, T, P, K), and `calendar` is (B, T, P, features).
    """
    batch = _encode_batch(layers, layout, context_tokens, target, covariates, calendar)
    state = _embed_tokens(layers, batch, context_tokens)
    attention_bias = _build_attention_bias(layers, batch, context_tokens)
    for stage, blocks in enumerate(_STAGES):
        if stage:
            state, fit = apply_regression_layer(layers, f"regressions.{stage - 1}", state, batch)
        for block in blocks:
            # The output head reads only the forecast tokens.
            first_token = context_tokens if block == _STAGES[-1][-1] else 0
            state = layers.apply_transformer_block(
                f"blocks.{block}", state, attention_bias, first_token
            )
    outputs = _apply_output_head(layers, state, fit, batch, context_tokens)
    median = _compute_median(layers, outputs, fit, batch.scaler, context_tokens)
    quantiles = median[..., None] + _compute_quantile_offsets(layers, outputs)
    return quantiles.reshape(len(target), -1, len(QUANTILE_LEVELS)), batch.scaler


def _encode_batch(
    layers: Layers,
    layout: Layout,
    context_tokens: int,
    target: Tensor,
    covariates: Tensor,
    calendar: Tensor,
) -> EncodedBatch:
    xp = layers.backend.xp
    scaler = TargetScaler(xp, target, layout, context_tokens)
    linear, logs = scaler.to_linear(scaler.values), scaler.to_log(scaler.values)
    targets = xp.stack([linear, linear, logs, logs], axis=1) * scaler.mask[:, None]
    features, is_active = None, xp.isfinite(covariates[:, 0, 0])
    if covariates.shape[-1]:
        features, is_active = encode_covariates(xp, covariates, scaler.mask)
    tokens = xp.arange(target.shape[1], device=target.device)
    lags = tokens[:, None] - tokens
    return EncodedBatch(
        layout=layout,
        scaler=scaler,
        targets=targets,
        calendar=calendar,
        covariate_features=features,
        is_active=is_active,
        lags=lags,
        lag_distances=xp.asarray(abs(lags), dtype=xp.float32),
        has_observations=(scaler.mask.sum(axis=2) > 0)[:, None, None],
    )


def _embed_tokens(layers: Layers, batch: EncodedBatch, context_tokens: int) -> Tensor:
    """Return the initial state (B, T, width)."""
    xp, calendar, layout_name = layers.backend.xp, batch.calendar, batch.layout.name
    active_count = to_float(xp, batch.is_active).sum(axis=1)[:, None, None]
    statistics = xp.concat([batch.scaler.encode_statistics(), active_count.clip(0, 1)], axis=-1)
    step_calendar = layers.apply_linear("calendar_embedding", calendar)
    token_calendar = xp.concat(
        [step_calendar.reshape(*calendar.shape[:2], -1), calendar.mean(axis=2)], axis=-1
    )
    state = (
        layers.apply_linear(f"embedding.{layout_name}", batch.scaler.encode_steps())
        + layers.apply_linear(f"calendar_projection.{layout_name}", token_calendar)
        + layers.apply_mlp("statistics_embedding", statistics)
        + layers.weights["position_embedding"][MAX_TOKENS - context_tokens :][: calendar.shape[1]]
    )
    if batch.covariate_features is None:
        return state
    embeddings = layers.apply_mlp("covariate_embedding", batch.covariate_features.mean(axis=2))
    total = (embeddings * batch.is_active[:, None, :, None]).sum(axis=2)
    return state + 0.5 * total / active_count.clip(1, None)


def _build_attention_bias(layers: Layers, batch: EncodedBatch, context_tokens: int) -> Tensor:
    """Return (B, heads, T, T). A token sees itself, the history and earlier forecast tokens."""
    xp, lags = layers.backend.xp, batch.lags
    lag_bias = layers.get_lag_bias(f"lag_bias.{batch.layout.name}", lags)
    decay = xp.linspace(0, 2, len(lag_bias), dtype=xp.float32, device=lags.device)[:, None, None]
    is_forecast = xp.arange(len(lags), device=lags.device) >= context_tokens
    is_visible = batch.has_observations | (is_forecast & (lags >= 0)) | (lags == 0)
    return xp.where(is_visible, lag_bias - decay * xp.log1p(batch.lag_distances), MASKED_LOGIT)


def _apply_output_head(
    layers: Layers, state: Tensor, fit: RegressionOutput, batch: EncodedBatch, context_tokens: int
) -> Tensor:
    """Return (B, forecast tokens, P, outputs) from the `state` of the forecast tokens.

    The outputs are 4 * H residual gates, H mixture logits, 2 offsets, the log of the spread, and
    the log of each relative distance between adjacent quantiles.
    """
    xp, calendar = layers.backend.xp, batch.calendar[:, context_tokens:]
    tokens = layers.apply_rms_norm(state)
    steps = layers.apply_linear(f"step_projection.{batch.layout.name}", tokens)
    inputs = [
        steps.reshape(*calendar.shape[:3], -1),
        xp.moveaxis(fit.channels[:, :, context_tokens:], 1, -1),
        calendar,
        xp.broadcast_to(tokens[:, :, None], (*calendar.shape[:3], tokens.shape[-1])),
    ]
    return layers.apply_mlp("head", xp.concat(inputs, axis=-1))


def _compute_median(
    layers: Layers,
    outputs: Tensor,
    fit: RegressionOutput,
    scaler: TargetScaler,
    context_tokens: int,
) -> Tensor:
    """Return (B, forecast tokens, P): a mixture of the heads' fits and their gated residuals."""
    xp, half = layers.backend.xp, HEAD_COUNT // 2
    residuals, mask = fit.residuals[:, :, :context_tokens], scaler.mask[:, None, :context_tokens]
    persistent_residuals = [
        residuals[:, :, -1:, -1:],
        compute_weighted_mean(residuals[:, :, -1:], mask[:, :, -1:], (2, 3)),
        compute_weighted_mean(residuals[:, :, -4:], mask[:, :, -4:], (2, 3)),
        fit.seasonal_residuals[:, :, context_tokens:],
    ]
    gates, heads = xp.moveaxis(outputs, -1, 1), fit.fitted[:, :, context_tokens:]
    for index, residual in enumerate(persistent_residuals):
        heads = heads + 0.5 * gates[:, index * HEAD_COUNT : (index + 1) * HEAD_COUNT] * residual
    heads = xp.concat([heads[:, :half], scaler.convert_log_to_linear(heads[:, half:])], axis=1)
    mixture = layers.backend.apply_softmax(outputs[..., 4 * HEAD_COUNT : 5 * HEAD_COUNT])
    median = (xp.moveaxis(heads, 1, -1) * mixture).sum(axis=-1)
    level = (median + scaler.location / scaler.scale).clip(0, 10) * scaler.is_nonnegative
    additive = outputs[..., 5 * HEAD_COUNT]
    proportional = outputs[..., 5 * HEAD_COUNT + 1]
    return median + xp.sinh(additive.clip(-6, 6)) + level * xp.tanh(proportional / 4)


def _compute_quantile_offsets(layers: Layers, outputs: Tensor) -> Tensor:
    """Return each quantile less the median, (B, forecast tokens, P, levels). They never cross."""
    xp, level_count = layers.backend.xp, len(QUANTILE_LEVELS)
    log_spread = outputs[..., -level_count, None]
    log_ratios = outputs[..., 1 - level_count :]
    scores = xp.asarray(_NORMAL_SCORES, dtype=xp.float32, device=outputs.device)
    distances = xp.exp((log_spread + 0.5 * log_ratios).clip(-9, 7)) * xp.diff(scores)
    cumulative = xp.concat([xp.zeros_like(log_spread), distances.cumsum(axis=-1)], axis=-1)
    return cumulative - cumulative[..., level_count // 2, None]
