"""Encoding of a window as model inputs and targets. Scalers are fitted on that window only."""

from dataclasses import dataclass, replace

import numpy as np

from selection.base.arrays import FloatArray, IntArray
from selection.base.errors import FitError
from selection.features.running import fill_forward
from selection.features.transforms import Transform, choose_transform
from selection.features.window import Window
from selection.models.lagged.config import LagConfig, resolve_transform_name
from selection.models.lagged.stationarity import (
    FIRST_LEAD,
    Differencing,
    Scaler,
    fit_column_scaler,
    fit_scaler,
    get_future_values,
)

# Observations: over five years of hourly data. It bounds the memory of one fit.
MAX_HISTORY = 50_000
MIN_EXAMPLE_COUNT = 2  # Training examples for each lead.
HARMONIC_COUNT = 2  # Fourier pairs for each season.


@dataclass(frozen=True, eq=False)
class Encoding:
    """The transform, differences and scalers of one training window."""

    transform: Transform
    differencing: Differencing
    lookback: int
    leads: int
    periods: tuple[float, ...]  # of the Fourier terms, in steps
    has_gap_flag: bool  # False if the window had no gaps, as the flag would be untrained.
    target_scaler: Scaler  # one column for each lead
    observed_scaler: Scaler
    known_scaler: Scaler

    @property
    def lead_offsets(self) -> IntArray:
        """The offset of each lead from its origin, starting at 0."""
        return np.arange(self.leads)

    @property
    def first_origin(self) -> int:
        """The first origin with a full lookback of differenced values."""
        return self.differencing.order + self.lookback

    @property
    def history_column_count(self) -> int:
        """The number of leading columns of `EncodedWindow.features`: target and `observed`."""
        return 1 + len(self.observed_scaler.center)

    def standardize_differences(self, differences: FloatArray) -> FloatArray:
        """Return one-step `differences` on the scale of the first lead's target."""
        return Scaler(self.target_scaler.center[0], self.target_scaler.scale[0]).transform_values(
            differences
        )


@dataclass(frozen=True, eq=False)
class EncodedWindow:
    """An encoded window. The example at origin t reads `features[:t]` and forecasts from step t."""

    encoding: Encoding
    levels: FloatArray  # (n,), transformed, NaN in gaps
    # (n, features): differenced target, observed, gap flag, known, Fourier terms
    features: FloatArray
    known: FloatArray  # (n or more, k), standardized

    def get_origins(self) -> IntArray:
        """Return every origin that has a full lookback."""
        return np.arange(self.encoding.first_origin, len(self.levels))

    def compute_targets(self, origins: IntArray) -> FloatArray:
        """Return the standardized targets (origins, leads).

        A target is NaN if its value, its base or the last value before the origin is missing, so
        that no model is trained on an imputed value.
        """
        encoding = self.encoding
        changes = encoding.differencing.compute_changes(self.levels, origins, encoding.lead_offsets)
        changes[np.isnan(self.levels[origins - 1])] = np.nan
        return encoding.target_scaler.transform_values(changes)

    def get_lags(self, origins: IntArray, length: int) -> FloatArray:
        """Return the `length` feature rows before each origin: (origins, length, features)."""
        return self.features[origins[:, None] + np.arange(-length, 0)]

    def build_lead_inputs(
        self, origins: IntArray, lead_offsets: IntArray | None = None
    ) -> FloatArray:
        """Return the known regressors at each lead: (origins, leads, 2k).

        Each regressor appears as a level and differenced like the target, since either may drive
        it.
        """
        lead_offsets = self.encoding.lead_offsets if lead_offsets is None else lead_offsets
        values = get_future_values(self.known, origins, lead_offsets)
        base = self.encoding.differencing.compute_base(self.known, origins, lead_offsets)
        changes = values - base
        return np.nan_to_num(np.concatenate([values, changes], axis=-1))

    def decode_outputs(self, outputs: FloatArray, origins: IntArray) -> FloatArray:
        """Return the transformed levels that a model's `outputs` (origins, leads) predict."""
        base = self.encoding.differencing.compute_base(
            self.levels, origins, self.encoding.lead_offsets
        )
        return base + self.encoding.target_scaler.restore_values(outputs)


def encode_training_window(candidate: LagConfig, window: Window) -> EncodedWindow:
    """Fit an encoding to `window` and apply it. Raises `FitError` if examples are too few."""
    transform_key = resolve_transform_name(candidate, window.y)
    window = window.get_recent(MAX_HISTORY)
    differencing = Differencing(candidate.d, candidate.D, window.season_length)
    step_count = len(window.y)
    required_count = (
        differencing.order + candidate.lookback + candidate.leads + MIN_EXAMPLE_COUNT - 1
    )
    if (observation_count := int((~np.isnan(window.y)).sum())) < required_count:
        raise FitError(
            f"lookback={candidate.lookback} needs {required_count} observations, and the "
            f"training window has {observation_count}"
        )
    transform = choose_transform(transform_key, window.y, window.season_length)
    levels = transform.apply(window.y)
    origins = np.arange(differencing.order, step_count)
    changes = differencing.compute_changes(levels, origins, np.arange(candidate.leads))
    encoding = Encoding(
        transform,
        differencing,
        candidate.lookback,
        candidate.leads,
        _get_fourier_periods(window.seasons, step_count),
        has_gap_flag=observation_count < step_count,
        target_scaler=fit_scaler(changes, np.nanmax(np.abs(levels))),
        observed_scaler=fit_column_scaler(window.observed),
        known_scaler=fit_column_scaler(window.known[:step_count]),
    )
    encoded = encode_window(encoding, replace(window, known=window.known[:step_count]))
    is_observed = ~np.isnan(encoded.compute_targets(encoded.get_origins()))
    if is_observed.sum(axis=0).min() < MIN_EXAMPLE_COUNT:
        raise FitError(f"gaps leave fewer than {MIN_EXAMPLE_COUNT} complete training examples")
    return encoded


def encode_window(encoding: Encoding, window: Window) -> EncodedWindow:
    """Apply `encoding` to `window`. Gaps are forward-filled, since later values are targets."""
    step_count, order = len(window.y), encoding.differencing.order
    levels = encoding.transform.apply(window.y)
    differences = np.full((step_count, 1), np.nan)
    differences[order:] = encoding.differencing.compute_changes(
        levels, np.arange(order, step_count), FIRST_LEAD
    )
    gap_flags = np.isnan(differences) & encoding.has_gap_flag
    known = encoding.known_scaler.transform_values(window.known)
    angles = (
        2 * np.pi * (window.start + np.arange(step_count))[:, None] / np.array(encoding.periods)
    )
    columns = [
        encoding.standardize_differences(differences if order else fill_forward(differences)),
        encoding.observed_scaler.transform_values(fill_forward(window.observed)),
        gap_flags,
        known[:step_count],
        np.sin(angles),
        np.cos(angles),
    ]
    return EncodedWindow(encoding, levels, np.nan_to_num(np.hstack(columns)), known)


def count_features(window: Window) -> tuple[int, int, int]:
    """Return the number of inputs at each lag, of history columns among them, and at each lead."""
    history_count, known_count = 1 + window.observed.shape[1], window.known.shape[1]
    lag_input_count = count_lag_inputs(window.seasons, window.observed.shape[1] + known_count)
    return lag_input_count, history_count, 2 * known_count


def count_lag_inputs(seasons: tuple[int, ...], regressor_count: int) -> int:
    """Return the number of inputs at each lag: the target, its gap flag, regressors and seasons."""
    return 2 + regressor_count + 2 * len(_get_fourier_periods(seasons, 0))


def _get_fourier_periods(seasons: tuple[int, ...], step_count: int) -> tuple[float, ...]:
    """Return the period of each Fourier pair, for a window of `step_count` steps.

    A season with under two cycles could be confounded with the trend. It gets an infinite period,
    which makes its terms constant and keeps the feature count, and so the compiled network, the
    same on every fold.
    """
    return tuple(
        m / harmonic if step_count >= 2 * m else np.inf
        for m in seasons
        for harmonic in range(1, min(HARMONIC_COUNT, m // 2) + 1)
    )
