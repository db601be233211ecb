"""Run the network in numpy, in batches over folds and series, for any horizon."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from selection.base.arrays import FloatArray
from selection.base.deadline import check_deadline
from selection.models.zero_shot.backend import NumpyBackend, Tensor
from selection.models.zero_shot.inputs import NetworkInput
from selection.models.zero_shot.layers import Layers
from selection.models.zero_shot.layouts import Layout
from selection.models.zero_shot.network import QUANTILE_LEVELS, compute_quantiles

WEIGHTS_PATH = Path(__file__).with_name("weights.npz")
MEDIAN_LEVEL_INDEX = len(QUANTILE_LEVELS) // 2
BATCH_SLOTS = 2_400  # A larger batch no longer fits the processor's cache, and is slower.
TOKEN_MULTIPLE = 4  # Histories are padded to a multiple of this, so that more share a batch.
MAX_PADDING_TOKENS = 48  # Of one batch. They take about as long as the fixed cost of another.


@cache
def load_layers() -> Layers:
    """Return the shipped network."""
    with np.load(WEIGHTS_PATH) as stored:
        # Products use the transposes, which Fortran order makes contiguous.
        weights = {name: stored[name].astype(np.float32, order="F") for name in stored}
    return Layers(weights, NumpyBackend())


def forecast_slots(inputs: Sequence[NetworkInput]) -> list[FloatArray]:
    """Return the quantiles (levels, forecast slots) of each input, on the scale of its target.

    Beyond the layout's horizon, the network takes its own median as history and runs again.
    """
    first_passes = _run_batches(inputs)
    medians = [quantiles[MEDIAN_LEVEL_INDEX] for quantiles in first_passes]
    while pending := [
        i for i, item in enumerate(inputs) if len(medians[i]) < item.forecast_slot_count
    ]:
        later_passes = _run_batches([_append_history(inputs[i], medians[i]) for i in pending])
        for index, quantiles in zip(pending, later_passes, strict=True):
            medians[index] = np.append(medians[index], quantiles[MEDIAN_LEVEL_INDEX])
    return list(map(_extend_quantiles, first_passes, medians, strict=True))


def _append_history(item: NetworkInput, values: FloatArray) -> NetworkInput:
    target = np.append(item.target, values)
    future_slots = item.future_slots - len(values)
    return replace(item, target=target, future_slots=future_slots)


def _extend_quantiles(quantiles: FloatArray, median: FloatArray) -> FloatArray:
    """Extend `quantiles` along the longer `median`, with squared offsets that grow linearly.

    The network's own later quantiles are too narrow, since its median has no noise.
    """
    median = median[quantiles.shape[1] :]
    if not len(median):
        return quantiles
    offsets, half = quantiles - quantiles[MEDIAN_LEVEL_INDEX], quantiles.shape[1] // 2
    early, late = ((part**2).mean(axis=1) for part in (offsets[:, :half], offsets[:, half:]))
    growth = (late / np.maximum(early, 1e-300) - 1).clip(0, 2) * early / half
    squares = late[:, None] + growth[:, None] * (half / 2 + np.arange(1, len(median) + 1))
    signs = np.sign(np.arange(len(quantiles)) - MEDIAN_LEVEL_INDEX)[:, None]
    return np.hstack([quantiles, np.sort(median + signs * np.sqrt(squares), axis=0)])


def _run_batches(inputs: Sequence[NetworkInput]) -> list[FloatArray]:
    """Return the quantiles (levels, slots) of each input, up to its layout's horizon."""
    groups: dict[tuple[Layout, int, int], dict[int, int]] = defaultdict(dict)
    for index, item in enumerate(inputs):
        context_tokens, forecast_tokens = _count_tokens(item)
        groups[item.grid.layout, forecast_tokens, item.covariates.shape[1]][index] = context_tokens
    results: dict[int, FloatArray] = {}
    for (layout, forecast_tokens, _), token_counts in groups.items():
        max_tokens = BATCH_SLOTS // layout.patch_size
        for batch in _split_batches(token_counts, forecast_tokens, max_tokens):
            check_deadline()
            context_tokens = token_counts[batch[0]]
            arrays = zip(*(_build_tokens(inputs[i], context_tokens) for i in batch), strict=True)
            quantiles, scaler = compute_quantiles(
                load_layers(), layout, context_tokens, *map(np.stack, arrays)
            )
            quantiles = quantiles.astype(float) * scaler.scale + scaler.location
            results.update(zip(batch, quantiles.swapaxes(1, 2), strict=True))
    return [results[index] for index in range(len(inputs))]


def _split_batches(
    token_counts: Mapping[int, int], forecast_tokens: int, max_tokens: int
) -> list[list[int]]:
    """Split the keys of `token_counts`, the history tokens by index, into batches, longest first.

    A batch is padded to its first history, and has at most `max_tokens` tokens or one input.
    """
    batches: list[list[int]] = []
    length = padding = 0
    for index in sorted(token_counts, key=lambda index: -token_counts[index]):
        padding += length - token_counts[index]
        is_full = not batches or (len(batches[-1]) + 1) * (length + forecast_tokens) > max_tokens
        if is_full or padding > MAX_PADDING_TOKENS:
            batches.append([])
            length, padding = token_counts[index], 0
        batches[-1].append(index)
    return batches


def _count_tokens(item: NetworkInput) -> tuple[int, int]:
    """Return the numbers of history and forecast tokens of one pass."""
    layout = item.grid.layout
    history = TOKEN_MULTIPLE * math.ceil(len(item.target) / layout.patch_size / TOKEN_MULTIPLE)
    forecast = math.ceil(item.forecast_slot_count / layout.patch_size)
    return min(history, layout.context_tokens), min(forecast, layout.forecast_tokens)


def _build_tokens(item: NetworkInput, context_tokens: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return the target (T, P), covariates (T, P, K) and calendar (T, P, features) of one pass."""
    (_, forecast_tokens), patch_size = _count_tokens(item), item.grid.layout.patch_size
    slots = len(item.target) + np.arange(-context_tokens * patch_size, forecast_tokens * patch_size)
    is_history = (slots >= 0) & (slots < len(item.target))
    target = np.where(is_history, item.target.take(slots, mode="clip"), np.nan)
    covariates = np.where(slots[:, None] >= 0, item.covariates.take(slots, 0, mode="clip"), np.nan)
    shape = (context_tokens + forecast_tokens, patch_size)
    target, covariates, calendar = (
        array.astype(np.float32).reshape(*shape, *array.shape[1:])
        for array in (target, covariates, item.grid.build_calendar(slots))
    )
    return target, covariates, calendar
