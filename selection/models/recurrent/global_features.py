"""The examples of a global network: the recent steps at an origin, and its leads' features."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from selection.base.arrays import FloatArray, IntArray
from selection.base.deadline import check_deadline
from selection.base.errors import FitError
from selection.features.lags import DECIMALS, Examples, FeatureSchema, build_examples
from selection.features.running import compute_running_mean, fill_forward
from selection.features.sampling import MIN_TARGET_COUNT, sample_pairs
from selection.features.window import Window
from selection.models.neural.batching import Float32Array
from selection.models.recurrent.candidate import GLOBAL_LEAD_COUNT

MAX_ORIGIN_COUNT = 8_000  # in a training set
CALENDAR_PERIODS = {"hour": 24, "weekday": 7}


@dataclass(frozen=True, eq=False)
class GlobalExamples:
    """Origins with GLOBAL_LEAD_COUNT leads each."""

    lags: Float32Array  # (origins, lookback, 2): the scaled value and a gap flag
    rows: Examples  # GLOBAL_LEAD_COUNT consecutive rows for each origin

    @classmethod
    def from_window(
        cls,
        schema: FeatureSchema,
        window: Window,
        origins: IntArray,
        leads: IntArray,
        lookback: int,
    ) -> GlobalExamples:
        """Return the examples at `origins` (origins,) and `leads` (origins, GLOBAL_LEAD_COUNT)."""
        rows = build_examples(schema, window, origins.repeat(GLOBAL_LEAD_COUNT), leads.ravel())
        steps = origins[:, None] + np.arange(1 - lookback, 1)
        values = np.where(steps >= 0, window.y[np.maximum(steps, 0)], np.nan)
        levels = fill_forward(compute_running_mean(window.y, max(schema.periods[0], 3)))
        scales = rows.scales[::GLOBAL_LEAD_COUNT, None]
        scaled = (values - levels[origins, None]) / np.where(scales > 0, scales, np.inf)
        lags = np.dstack([np.arcsinh(np.nan_to_num(scaled)).round(DECIMALS), np.isnan(values)])
        return cls(lags.astype(np.float32), rows)

    @classmethod
    def concatenate(cls, parts: Sequence[GlobalExamples]) -> GlobalExamples:
        lags = np.concatenate([part.lags for part in parts])
        return cls(lags, Examples.concatenate([part.rows for part in parts]))

    @property
    def targets(self) -> Float32Array:
        """The asinh of the scaled targets (origins, GLOBAL_LEAD_COUNT), NaN where unobserved."""
        return np.arcsinh(self.rows.targets).astype(np.float32).reshape(-1, GLOBAL_LEAD_COUNT)

    def encode_lead_features(self) -> FloatArray:
        """Return the asinh of the named features, and two Fourier pairs of each phase (rows, p)."""
        columns = [np.arcsinh(self.rows.features)]
        for name, values in zip(self.rows.names, self.rows.features.T, strict=True):
            phase = re.fullmatch(r"phase_(\d+)", name)  # of a series without dates
            if period := int(phase[1]) if phase else CALENDAR_PERIODS.get(name):
                angles = 2 * np.pi * np.outer(values / period, (1, 2))
                columns += [np.sin(angles), np.cos(angles)]
        return np.hstack(columns)


def build_forecast_examples(schema: FeatureSchema, window: Window, lookback: int) -> GlobalExamples:
    """Return the examples whose first `window.horizon` rows are its leads. The rest is padding."""
    indices = np.arange(window.horizon + -window.horizon % GLOBAL_LEAD_COUNT)
    leads = np.minimum(indices + 1, window.horizon).reshape(-1, GLOBAL_LEAD_COUNT)
    origins = np.full(len(leads), len(window.y) - 1)
    return GlobalExamples.from_window(schema, window, origins, leads, lookback)


def sample_global_examples(
    schema: FeatureSchema, windows: Sequence[Window], horizon: int, lookback: int, seed: int
) -> GlobalExamples:
    """Return about MAX_ORIGIN_COUNT origins of `windows` at most, with stratified random leads.

    Raises `FitError` if they have fewer than MIN_TARGET_COUNT distinct target times.
    """
    generator, step_count = np.random.default_rng(seed), sum(len(w.y) for w in windows)
    parts, target_times = [], set()
    for window in windows:
        check_deadline()
        n = len(window.y)
        count = min(MAX_ORIGIN_COUNT * n // step_count + 1, 2 * n)
        origins, _ = sample_pairs(window, horizon, count, generator)
        fractions = np.arange(GLOBAL_LEAD_COUNT) + generator.random((len(origins), 1))
        max_leads = np.minimum(horizon, n - 1 - origins)[:, None]
        leads = 1 + (fractions / GLOBAL_LEAD_COUNT * max_leads).astype(np.int64)
        parts.append(part := GlobalExamples.from_window(schema, window, origins, leads, lookback))
        target_times.update(part.rows.times[np.isfinite(part.rows.targets)].tolist())
    if len(target_times) < MIN_TARGET_COUNT:
        raise FitError("there are too few values that vary to learn from")
    return GlobalExamples.concatenate(parts)
