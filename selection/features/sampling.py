"""Random samples of training examples, whose size is bounded however large the panel is."""

from collections.abc import Sequence

import numpy as np

from selection.base.arrays import IntArray
from selection.base.deadline import check_deadline
from selection.base.errors import FitError
from selection.features.calendar import get_step_days
from selection.features.lags import Examples, FeatureSchema, build_examples
from selection.features.window import Window

MAX_SERIES_COUNT = 1_000
MAX_ROWS_PER_STEP = 8  # The examples of one target differ only in their lead, so more add little.
MIN_ORIGIN = 3  # Earlier origins have too few values for a scale.
MIN_TARGET_COUNT = 6  # distinct times
RECENCY_POWER = 1.3  # A target's age is u ** RECENCY_POWER of the history, for a uniform u.
# For steps under a day: the fraction of origins at the time of day when the window ends.
ALIGNED_FRACTION = 0.8
TOO_FEW_EXAMPLES = "there are too few values that vary to learn from"


def sample_series[T](series: Sequence[T], seed: int) -> list[T]:
    """Return a random MAX_SERIES_COUNT of `series` at most, in their order."""
    indices = np.random.default_rng(seed).permutation(len(series))[:MAX_SERIES_COUNT]
    return [series[index] for index in np.sort(indices)]


def sample_pairs(
    window: Window, horizon: int, count: int, generator: np.random.Generator
) -> tuple[IntArray, IntArray]:
    """Return the origins and leads of at most `count` distinct targets and leads in `window`."""
    last_index, step_days = len(window.y) - 1, get_step_days(window.grid)
    # Origins in the first two cycles have a poor center and scale. Only a short series needs them.
    first_origin = max(MIN_ORIGIN, min(2 * window.season_length, last_index // 8))
    span = max(last_index - first_origin, 1)
    count = min(count, span * MAX_ROWS_PER_STEP)
    leads = generator.integers(1, min(horizon, span) + 1, count)
    ages = ((span - leads + 1) * generator.random(count) ** RECENCY_POWER).astype(np.int64)
    origins = last_index - ages - leads
    if 0 < step_days < 1 and horizon >= (day := round(1 / step_days)):
        origins -= (origins - last_index) % day * (generator.random(count) < ALIGNED_FRACTION)
    return np.divmod(
        np.unique((origins * (horizon + 1) + leads)[origins >= first_origin]), horizon + 1
    )


def sample_examples(
    schema: FeatureSchema, windows: Sequence[Window], horizon: int, row_count: int, seed: int
) -> Examples:
    """Return at most about `row_count` examples of `windows`, all with finite targets.

    Raises `FitError` if they have fewer than MIN_TARGET_COUNT distinct target times.
    """
    generator, step_count = np.random.default_rng(seed), sum(len(w.y) for w in windows)
    parts = []
    for window in windows:
        check_deadline()
        pairs = sample_pairs(
            window, horizon, row_count * len(window.y) // step_count + 1, generator
        )
        examples = build_examples(schema, window, *pairs)
        parts.append(examples.select_rows(np.isfinite(examples.targets)))
    if not parts or len(np.unique(np.concatenate([p.times for p in parts]))) < MIN_TARGET_COUNT:
        raise FitError(TOO_FEW_EXAMPLES)
    return Examples.concatenate(parts)
