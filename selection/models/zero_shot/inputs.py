"""Convert a training window to the network's arrays, and its quantiles back to the window."""

from dataclasses import dataclass, replace

import numpy as np

from selection.base.arrays import FloatArray, IntArray
from selection.features.dates import build_holiday_features
from selection.features.running import compute_group_means
from selection.features.window import Window
from selection.models.zero_shot.grid import SlotGrid
from selection.preprocessing.cleaning import mask_anomalies
from selection.preprocessing.effects import Adjustment
from selection.preprocessing.extrapolation import append_lagged_columns
from selection.preprocessing.lags import select_lags
from selection.preprocessing.outliers import compute_expected_values
from selection.preprocessing.prior_effects import remove_prior_effects
from selection.preprocessing.windows import AdjustedWindow

# The network was trained on 4 covariates, and its cost grows with the square of their number.
MAX_COVARIATES = 8
MAX_NETWORK_LAG = 4  # The network reads lags up to this one of its covariates by itself.
MAX_LEVEL_RATIO = 1_000  # of the lowest value to the range of the values
PROFILE_CYCLES = 7  # over which the mean deviation of a step from its slot is estimated
MAX_GAP_FRACTION = 0.25  # With more gaps, the seasonal pattern is too uncertain to impute from.
MAX_HISTORY_STEPS = 200_000  # covers the hourly layout's context at one step a minute


@dataclass(frozen=True, eq=False)
class NetworkInput:
    """One window on the slots of its layout, scaled to a size that float32 represents well."""

    grid: SlotGrid
    target: FloatArray  # (history slots,), NaN where a slot has no observation
    covariates: FloatArray  # (history and forecast slots, k)
    future_slots: IntArray  # (horizon,): each step's index among the forecast slots
    profile: FloatArray  # (horizon,): each step's deviation from the mean of its slot
    offset: float
    scale: float
    adjustment: Adjustment  # (horizon,): adds back the effects that were removed from `target`

    @classmethod
    def from_window(cls, window: Window) -> NetworkInput:
        """Return the input for `window`. Raises `FitError` if it has no observations."""
        adjusted = preprocess_target(window)
        window = window.get_recent(MAX_HISTORY_STEPS)
        y = adjusted.window.y[-len(window.y) :]
        grid, n = SlotGrid.from_window(window), len(y)
        history_slots = grid.slots[:n]
        profile = _estimate_profile(y, grid.slots, window.season_length)
        target = compute_group_means(y - profile[:n], history_slots)
        offset, scale = _fit_scaling(target)
        covariates = _select_covariates(window, y, excluded_names=adjusted.effects.regressors)
        columns = [compute_group_means(column, grid.slots) for column in covariates]
        return cls(
            grid=grid,
            target=(target - offset) / (scale or 1.0),
            covariates=np.array(columns).reshape(len(columns), grid.slots[-1] + 1).T,
            future_slots=np.maximum(grid.slots[n:] - len(target), 0),
            profile=profile[n:],
            offset=offset,
            scale=scale,
            adjustment=adjusted.adjustment[len(adjusted.source.y) :],
        )

    @property
    def forecast_slot_count(self) -> int:
        """The number of slots to forecast."""
        return int(self.future_slots[-1]) + 1

    def restore_quantiles(self, quantiles: FloatArray) -> FloatArray:
        """Return `quantiles` (levels, forecast slots) by step, in the data's units."""
        values = self.offset + self.scale * quantiles[:, self.future_slots] + self.profile
        return self.adjustment.restore(values[::-1] if self.scale < 0 else values)


def preprocess_target(window: Window) -> AdjustedWindow:
    """Return `window` with its last MAX_HISTORY_STEPS values as the network receives them.

    Its scales are means, which extreme values and long closures would distort, so those are gaps.
    """
    adjusted = remove_prior_effects(window)
    recent = window.get_recent(MAX_HISTORY_STEPS)
    y = _impute_rarely_observed_phases(replace(recent, y=adjusted.window.y[-len(recent.y) :]))
    return adjusted.replace_values(np.where(mask_anomalies(recent), np.nan, y))


def _impute_rarely_observed_phases(window: Window) -> FloatArray:
    """Return `window.y`, with seasonal values in the phases that are missing in half the cycles.

    The network would read a rarely observed seasonal peak at the end as a level shift. A phase
    needs two observations.
    """
    y, is_gap = window.y, np.isnan(window.y)
    if not window.preprocess or window.season_length == 1 or not is_gap.any():
        return y
    phases = np.arange(len(y)) % window.season_length
    gap_counts = np.bincount(phases, is_gap)
    observation_counts = np.bincount(phases, ~is_gap)
    is_imputed = is_gap & ((observation_counts >= 2) & (gap_counts >= observation_counts))[phases]
    if not is_imputed.any() or is_gap.mean() > MAX_GAP_FRACTION:
        return y
    return np.where(is_imputed, compute_expected_values(y, window.seasons), y)


def _fit_scaling(target: FloatArray) -> tuple[float, float]:
    """Return the offset and the scale that the network's input is standardized by.

    Zero stays at zero, unless the level is so far from it that float32 would round the variation
    away. A series without positive values is negated, as the network was trained on few of those.
    """
    sign = 1.0 if np.nanmax(target) > 0 else -1.0
    low, high = np.nanmin(sign * target), np.nanmax(sign * target)
    offset = sign * max(low - MAX_LEVEL_RATIO * (high - low), 0.0)
    return offset, sign * float(np.nanmean(np.abs(target - offset)))


def _estimate_profile(y: FloatArray, slots: IntArray, period: int) -> FloatArray:
    """Return (n + horizon,): the recent mean deviation from its slot of each phase of `period`."""
    phases, history_slots = np.arange(len(slots)) % period, slots[: len(y)]
    deviations = y - compute_group_means(y, history_slots)[history_slots]
    deviations[: -PROFILE_CYCLES * period] = np.nan
    padded = np.append(deviations, np.full(len(slots) - len(y), np.nan))
    return np.nan_to_num(compute_group_means(padded, phases))[phases]


def _select_covariates(
    window: Window, y: FloatArray, excluded_names: list[str]
) -> list[FloatArray]:
    """Return the standardized regressors and holidays that correlate most with the changes in y.

    `excluded_names` are the regressors whose effects were removed from `y`. The network would
    attribute a trend to one that rises, and so cancel a part of its effect.
    """
    n, columns = len(y), []
    lags = [
        lag for lag in select_lags(window) if not lag.is_known or lag.step_count > MAX_NETWORK_LAG
    ]
    extended = append_lagged_columns(window, lags)
    is_included = [name not in excluded_names for name in extended.known_names]
    for column in [*extended.known.T[is_included], *build_holiday_features(window).values()]:
        history = column[:n][~np.isnan(y)]
        if np.ptp(history) > 0:
            columns.append((column - history.min()) / np.ptp(history))
    if len(columns) <= MAX_COVARIATES:
        return columns
    changes = np.nan_to_num(np.diff(y))
    column_changes = np.diff(np.array(columns)[:, :n])
    correlations = np.abs(column_changes @ changes) / np.linalg.norm(column_changes, axis=1)
    return [columns[index] for index in sorted(np.argsort(-correlations)[:MAX_COVARIATES])]
