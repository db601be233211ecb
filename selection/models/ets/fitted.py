"""Fit one ETS form on one window: initial states, estimation and forecasts."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from selection.base.arrays import FloatArray
from selection.base.errors import FitError
from selection.features.seasonality import estimate_classical_season, fill_gaps
from selection.features.transforms import IDENTITY
from selection.features.window import Window
from selection.models.criteria import compute_criterion
from selection.models.diagnostics import format_ljung_box_test
from selection.models.ets.kernel import (
    ALPHA,
    BETA_RATIO,
    GAMMA_RATIO,
    LEVEL,
    PHI,
    SEASON,
    SLOPE,
    RecursionWorkspace,
    run_recursion,
)
from selection.models.prediction import Prediction
from selection.numerics.optimizer import allocate_optimizer
from selection.numerics.simd import allocate_lanes

# alpha, beta / alpha, gamma / (1 - alpha) and phi: the usual region of Hyndman et al. (2008).
LOWER_BOUNDS = np.array([1e-4, 1e-4, 1e-4, 0.8])
UPPER_BOUNDS = np.array([0.9999, 0.9999, 0.9999, 0.98])
# Rows of the same four values. The likelihood often has several local maxima, with a changing or a
# fixed slope or level.
SMOOTHING_STARTS = np.array(
    [[0.3, 0.1, 0.1, 0.95], [0.9, 0.6, 0.1, 0.9], [0.5, 1e-4, 1e-4, 0.97], [0.01, 1e-4, 1e-4, 0.97]]
)
INITIAL_TREND_LENGTH = 10  # The initial level and slope use this many values, or two cycles.
# Initial seasonal states are optimized for periods up to this. Longer ones keep their classical
# estimate.
MAX_ESTIMATED_SEASON_LENGTH = 24
# From this many cycles on, they keep it too: it is accurate for a stable season, and irrelevant for
# a changing one.
MAX_ESTIMATED_SEASON_CYCLES = 50
EXACT_FIT_TOLERANCE = 1e-11  # Errors below this fraction of the largest value are rounding errors.


@dataclass(frozen=True)
class EtsForm:
    """An ETS model type: "N" is none, "A" additive, "Ad" additive damped and "M" multiplicative."""

    error: str
    trend: str
    season: str

    @property
    def name(self) -> str:
        return f"ETS({self.error},{self.trend},{self.season})"


class SampleStatistics(NamedTuple):
    """Statistics of a window's observations, shared by all forms."""

    observation_count: int
    minimum: float
    max_magnitude: float
    mean: float
    deviation: float  # the mean absolute deviation


@dataclass(frozen=True, eq=False)
class EtsFit:
    """One ETS form, fitted to (y - `_offset`) / `_scale`. Results are in the data's units."""

    _form: EtsForm
    _window: Window
    _offset: float
    _scale: float
    _recursion: RecursionWorkspace
    _sum_of_squares: float

    transform = IDENTITY

    @property
    def name(self) -> str:
        return self._form.name

    @property
    def parameter_count(self) -> int:
        """The number of estimated parameters, including the variance."""
        return _count_parameters(self._form, len(self._recursion.values) - SEASON)

    @cached_property
    def loglik(self) -> float:
        """The Gaussian log-likelihood, which is infinite for an exact fit."""
        n = self._recursion.observation_count
        if (
            self._scale * math.sqrt(self._sum_of_squares / n)
            <= EXACT_FIT_TOLERANCE * _get_sample_statistics(self._window).max_magnitude
        ):
            return math.inf
        log_variance_term = math.log(2 * math.pi * self._sum_of_squares / n)
        return -n / 2 * (1 + log_variance_term + 2 * math.log(self._scale))

    @property
    def aic(self) -> float:
        n = self._recursion.observation_count
        return float(compute_criterion("aic", self.loglik, self.parameter_count, n))

    @cached_property
    def aicc(self) -> float:
        n = self._recursion.observation_count
        return float(compute_criterion("aicc", self.loglik, self.parameter_count, n))

    @property
    def params(self) -> dict[str, float]:
        """The smoothing parameters and the initial states, by name."""
        form, values = self._form, self._recursion.values
        alpha, beta, gamma, phi = self._smoothing
        params = {"alpha": alpha, "initial_level": values[LEVEL] * self._scale + self._offset}
        if form.trend != "N":
            params |= {"beta": beta, "initial_trend": values[SLOPE] * self._scale}
        if form.trend == "Ad":
            params["phi"] = phi
        if form.season != "N":
            seasons = values[SEASON:] * (self._scale if form.season == "A" else 1)
            params |= {"gamma": gamma} | {
                f"initial_season{i}": state for i, state in enumerate(seasons)
            }
        return {name: float(value) for name, value in params.items()}

    @property
    def residuals(self) -> FloatArray:
        return (self._recursion.y - self._recursion.fitted) * self._scale

    def predict(self, known: FloatArray) -> Prediction:
        """Forecast len(known) steps.

        The variances are exact for additive forms, and first-order approximations for the others.
        """
        recursion, (alpha, beta, gamma, phi) = self._recursion, self._smoothing
        trailing_gap_length = int(np.argmax(~np.isnan(recursion.y[::-1])))
        base, season = self._forecast_components(np.arange(1 - trailing_gap_length, len(known) + 1))
        mean = base * season if recursion.has_multiplicative_season else base + season
        steps = np.arange(1, len(mean))
        impulse_response = alpha + beta * np.cumsum(phi**steps)
        impulse_response += gamma * (steps % (len(recursion.values) - SEASON) == 0)
        errors = recursion.y - recursion.fitted
        errors = errors / recursion.fitted if recursion.has_relative_error else errors
        degrees_of_freedom = max(recursion.observation_count - self.parameter_count + 1, 1)
        variance = np.nansum(errors**2) / degrees_of_freedom
        factor = season if recursion.has_multiplicative_season else np.ones(len(mean))
        innovation_scales = (mean if recursion.has_relative_error else 1.0) / factor
        variances = (
            variance
            * np.convolve(innovation_scales**2, np.append(1, impulse_response**2))[: len(mean)]
        )
        deviation = np.sqrt(variances) * np.abs(factor) * self._scale
        return Prediction(
            (mean * self._scale + self._offset)[trailing_gap_length:],
            deviation[trailing_gap_length:],
        )

    def forecast_mean(self, horizon: int) -> FloatArray:
        """Return the point forecasts (horizon,), without computing variances."""
        base, season = self._forecast_components(np.arange(1, horizon + 1))
        mean = base * season if self._recursion.has_multiplicative_season else base + season
        return mean * self._scale + self._offset

    def summary(self) -> str:
        lines = [f"{self.name}: log-likelihood {self.loglik:.2f}   AICc {self.aicc:.2f}"]
        lines += [f"{name:18}{value:12.6g}" for name, value in self.params.items()]
        return "\n".join(
            [*lines, format_ljung_box_test(self.residuals, self._window.season_length)]
        )

    def advance_to(self, window: Window) -> EtsFit:
        """Return this fit with the same parameters, and its states updated by a later `window`."""
        overlap_length = self._window.start + len(self._window.y) - window.start
        y = np.concatenate([self._recursion.y, np.full(max(-overlap_length, 0), np.nan)])
        y = np.concatenate([y, (window.y[max(overlap_length, 0) :] - self._offset) / self._scale])
        recursion = self._recursion._replace(
            y=y, fitted=np.empty(len(y)), state=allocate_lanes(1, len(self._recursion.values))
        )
        run_recursion(
            recursion, allocate_optimizer(len(recursion.free_indices), len(y)), np.empty((0, 0))
        )
        return EtsFit(
            self._form, self._window, self._offset, self._scale, recursion, self._sum_of_squares
        )

    @property
    def _smoothing(self) -> tuple[float, float, float, float]:
        """The smoothing parameters (alpha, beta, gamma, phi)."""
        alpha, beta_ratio, gamma_ratio, phi = self._recursion.values[:LEVEL].tolist()
        return alpha, alpha * beta_ratio, (1 - alpha) * gamma_ratio, phi

    def _forecast_components(self, leads: np.ndarray) -> tuple[FloatArray, FloatArray]:
        """Return the trend and the seasonal component at `leads` steps after the last state."""
        state, phi = self._recursion.state[0, :, 0], self._recursion.values[PHI]
        slope_multipliers = (
            leads if phi == 1 else phi * (1 - phi ** np.maximum(leads, 0.0)) / (1 - phi)
        )
        phases = (len(self._recursion.y) + leads - 1) % (len(state) - SEASON)
        return state[LEVEL] + slope_multipliers * state[SLOPE], state[SEASON + phases]


def fit_form(form: EtsForm, window: Window) -> EtsFit:
    """Fit `form` by maximum likelihood on `window`, which must start with an observation.

    A gap has an innovation of zero. Raise `FitError` if `form` cannot be fitted.
    """
    y, sample = window.y, _get_sample_statistics(window)
    m = window.season_length if form.season != "N" else 1
    needs_positive_values = "M" in (form.error, form.season)
    if needs_positive_values and sample.minimum <= 0:
        raise FitError("multiplicative forms need values above zero")
    if sample.observation_count < max(2 * m, _count_parameters(form, m) + 2):
        raise FitError("too few observations for this form")
    offset, scale = (
        (0.0, sample.mean) if needs_positive_values else (sample.mean, sample.deviation or 1.0)
    )
    values = _build_initial_values(form, window, offset, scale)
    free_indices = _list_free_indices(form, m, sample.observation_count)
    recursion = RecursionWorkspace(
        (y - offset) / scale,
        form.error == "M",
        form.season == "M",
        values,
        np.array(free_indices, dtype=np.int64),
        allocate_lanes(1, len(values)),
        np.empty(len(y)),
        sample.observation_count,
    )
    optimizer = allocate_optimizer(len(free_indices), len(y))
    optimizer.lower[:-1] = [LOWER_BOUNDS[i] if i < LEVEL else -np.inf for i in free_indices]
    optimizer.upper[:-1] = [UPPER_BOUNDS[i] if i < LEVEL else np.inf for i in free_indices]
    starts = np.empty((len(SMOOTHING_STARTS), len(values)))
    starts[:, :LEVEL], starts[:, LEVEL:] = SMOOTHING_STARTS, values[LEVEL:]
    sum_of_squares = run_recursion(recursion, optimizer, starts)
    if not math.isfinite(sum_of_squares):
        raise FitError("the likelihood could not be computed")
    return EtsFit(form, window, offset, scale, recursion, sum_of_squares)


def _get_sample_statistics(window: Window) -> SampleStatistics:
    def compute_statistics() -> SampleStatistics:
        observed = window.y[~np.isnan(window.y)]
        mean = observed.mean()
        return SampleStatistics(
            len(observed),
            observed.min(),
            np.abs(observed).max(),
            mean,
            np.abs(observed - mean).mean(),
        )

    return window.memoize(SampleStatistics, compute_statistics)


def _build_initial_values(form: EtsForm, window: Window, offset: float, scale: float) -> FloatArray:
    """Return `RecursionWorkspace.values` with the initial states, no smoothing and no damping."""
    seasons, trend_states, mean_level = window.memoize(
        ("ets", form.season), lambda: _estimate_initial_states(window, form.season)
    )
    level, slope = trend_states if form.trend != "N" else (mean_level, 0.0)
    values = np.zeros(SEASON + len(seasons))
    values[PHI] = 1
    values[LEVEL] = (level - offset) / scale
    values[SLOPE] = slope / scale
    values[SEASON:] = seasons / scale if form.season == "A" else seasons
    return values


def _list_free_indices(form: EtsForm, m: int, observation_count: int) -> list[int]:
    """Return the indices into `RecursionWorkspace.values` that `form` estimates."""
    free_indices = [ALPHA, LEVEL]
    if form.trend != "N":
        free_indices += [BETA_RATIO, SLOPE]
    if form.trend == "Ad":
        free_indices.append(PHI)
    if m > 1:
        free_indices.append(GAMMA_RATIO)
    if m <= MAX_ESTIMATED_SEASON_LENGTH and observation_count < MAX_ESTIMATED_SEASON_CYCLES * m:
        free_indices += range(SEASON, SEASON + m - 1)
    return free_indices


def _count_parameters(form: EtsForm, m: int) -> int:
    """Return the number of parameters of `form` at period `m`, with initial states and variance."""
    return 3 + 2 * (form.trend != "N") + (form.trend == "Ad") + m * (form.season != "N")


def _estimate_initial_states(
    window: Window, season: str
) -> tuple[FloatArray, tuple[float, float], float]:
    """Return the initial seasonal states, (level, slope) with a trend, and the level without."""
    m = window.season_length if season != "N" else 1
    y = fill_gaps(window.y, m)
    seasons = estimate_classical_season(window.y, m, season == "M") if m > 1 else np.zeros(1)
    initial_values = y[: max(INITIAL_TREND_LENGTH, 2 * m)]
    pattern = seasons[np.arange(len(initial_values)) % m]
    initial_values = initial_values / pattern if season == "M" else initial_values - pattern
    steps = np.arange(len(initial_values)) - (len(initial_values) - 1) / 2
    mean = float(initial_values.mean())
    slope = float(steps @ (initial_values - mean) / (steps @ steps))
    return seasons, (mean + slope * (steps[0] - 1), slope), mean
