"""The Theta method, as simple exponential smoothing with drift (Hyndman and Billah 2003)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from search_spaces import Theta
from search_spaces.settings import TransformSetting
from selection.base.arrays import FloatArray
from selection.features.seasonality import (
    compute_seasonal_strength,
    compute_strength_threshold,
    estimate_classical_season,
    fill_gaps,
    get_max_history,
    is_negligible,
)
from selection.features.transforms import Transform, choose_transform, format_transform_suffix
from selection.features.window import Window
from selection.models.diagnostics import compute_acf, format_ljung_box_test
from selection.models.ets.fitted import EtsFit, EtsForm, fit_form
from selection.models.family import Defaults, Family, SearchContext, Tags
from selection.models.prediction import Prediction
from selection.models.preprocessed import add_preprocessing
from selection.models.protocol import CandidateMetadata, Forecasts, LocalModel
from selection.models.refits import backtest_separately, map_over_windows

# The 90% test of the autocorrelation at the seasonal lag (Assimakopoulos and Nikolopoulos 2000).
SEASONAL_Z = 1.645
# Dividing by a smaller seasonal index would inflate one value enough to dominate the level.
MIN_SEASONAL_INDEX = 0.05


@dataclass(frozen=True)
class ThetaCandidate:
    """The Theta method on the series after `transform`."""

    transform: TransformSetting

    family = "theta"
    group = "theta"


@dataclass(frozen=True, eq=False)
class SeasonalIndices:
    """Classical seasonal indices (m,). Step t of the whole series has `indices[t % m]`."""

    indices: FloatArray
    is_multiplicative: bool

    def get_pattern(self, start: int, length: int) -> FloatArray:
        """Return the seasonal indices of `length` steps from step `start`."""
        return self.indices[np.arange(start, start + length) % len(self.indices)]

    def adjust_window(self, window: Window, transform: Transform) -> Window:
        """Return `window` after `transform` and seasonal adjustment."""
        y = transform.apply(window.y)
        pattern = self.get_pattern(window.start, len(window.y))
        return replace(window, y=y / pattern if self.is_multiplicative else y - pattern, seasons=())


@dataclass(frozen=True, eq=False)
class ThetaFit:
    """Simple exponential smoothing of the seasonally adjusted series, plus drift."""

    _smoothed: EtsFit
    _drift: float
    _season: SeasonalIndices
    transform: Transform
    _window: Window

    @property
    def resolved_name(self) -> str:
        """The name with the season that the test selected: "Theta, additive season, log"."""
        season_type = "multiplicative" if self._season.is_multiplicative else "additive"
        has_season = len(self._season.indices) > 1
        return f"Theta, {season_type if has_season else 'no'} season{self.transform.name_suffix}"

    @property
    def params(self) -> dict[str, float]:
        return {"alpha": self._smoothed.params["alpha"], "drift": self._drift}

    @property
    def residuals(self) -> FloatArray:
        alpha, season, n = self.params["alpha"], self._season, len(self._window.y)
        errors = self._smoothed.residuals - self._drift * (1 - (1 - alpha) ** np.arange(n)) / alpha
        return (
            errors * season.get_pattern(self._window.start, n)
            if season.is_multiplicative
            else errors
        )

    def predict(self, known: FloatArray) -> Prediction:
        """Forecast len(known) steps.

        After n observations, step h adds drift * (h - 1 + (1 - (1 - alpha)^n) / alpha) to the
        level.
        """
        level_prediction, alpha = self._smoothed.predict(known), self.params["alpha"]
        n = len(self._window.y)
        observed_indices = np.flatnonzero(~np.isnan(self._window.y))
        leads = np.arange(len(known)) + (n - 1 - observed_indices[-1])
        drift_steps = leads + (1 - (1 - alpha) ** len(observed_indices)) / alpha
        center = level_prediction.center + self._drift * drift_steps
        pattern = self._season.get_pattern(self._window.start + n, len(known))
        if self._season.is_multiplicative:
            deviation = pattern * level_prediction.deviation  # type: ignore[operator]
            return Prediction(center * pattern, deviation, self.transform)
        return Prediction(center + pattern, level_prediction.deviation, self.transform)

    def summary(self) -> str:
        season_type = "multiplicative" if self._season.is_multiplicative else "additive"
        lines = [f"{name:8}{value:12.6g}" for name, value in self.params.items()]
        lines.append(f"season  {season_type if len(self._season.indices) > 1 else 'none':>12}")
        return "\n".join(
            [*lines, format_ljung_box_test(self.residuals, self._window.season_length)]
        )

    def advance_to(self, window: Window) -> ThetaFit:
        """Return this fit with the same parameters, and its level updated by a later `window`."""
        smoothed = self._smoothed.advance_to(self._season.adjust_window(window, self.transform))
        return replace(self, _smoothed=smoothed, _window=window)


def propose_candidates(space: Theta, context: SearchContext) -> list[ThetaCandidate]:
    return [ThetaCandidate(transform) for transform in space.transform]


def backtest_candidates(
    candidates: Sequence[ThetaCandidate], windows: Sequence[Window]
) -> list[Forecasts]:
    """Fit `candidates` on `windows[0]`, and forecast from every window."""

    def forecast_window(fitted: ThetaFit, window: Window) -> FloatArray:
        current = fitted if window.refit else fitted.advance_to(window)
        return current.predict(window.known[len(window.y) :]).point

    def build_metadata(candidate: ThetaCandidate, fitted: ThetaFit | None) -> CandidateMetadata:
        return CandidateMetadata(
            f"Theta{format_transform_suffix(candidate.transform)}", 4, is_automatic=True
        )

    return backtest_separately(
        candidates, windows, fit_candidate, map_over_windows(forecast_window), build_metadata
    )


def fit_candidate(candidate: ThetaCandidate, window: Window) -> ThetaFit:
    """Fit `candidate` on `window`. The drift is half the slope of the adjusted series' trend."""
    window = window.get_recent(get_max_history(window.seasons))
    transform = choose_transform(candidate.transform, window.y, window.season_length)
    y, m = transform.apply(window.y), window.season_length
    season = SeasonalIndices(np.zeros(1), is_multiplicative=False)
    if _is_seasonal(y, m):
        season = _estimate_seasonal_indices(
            y, m, window.start, can_multiply=candidate.transform is None
        )
    adjusted = season.adjust_window(window, transform)
    smoothed = fit_form(EtsForm("A", "N", "N"), adjusted)
    observed_indices = np.flatnonzero(~np.isnan(y))
    steps = observed_indices - observed_indices.mean()
    values = adjusted.y[observed_indices]
    slope = float(steps @ (values - values.mean()) / (steps @ steps))
    return ThetaFit(smoothed, slope / 2, season, transform, window)


def _estimate_seasonal_indices(
    y: FloatArray, m: int, start: int, can_multiply: bool
) -> SeasonalIndices:
    """Return the seasonal indices of `y`, which begins at step `start`.

    They are multiplicative if `can_multiply`, `y` is positive and all exceed MIN_SEASONAL_INDEX.
    """
    if can_multiply and np.nanmin(y) > 0:
        indices = estimate_classical_season(y, m, multiplicative=True)
        if indices.min() > MIN_SEASONAL_INDEX:
            return SeasonalIndices(np.roll(indices, start), is_multiplicative=True)
    indices = estimate_classical_season(y, m, multiplicative=False)
    return SeasonalIndices(np.roll(indices, start), is_multiplicative=False)


def _is_seasonal(y: FloatArray, m: int) -> bool:
    """Return whether `y` has a significant autocorrelation at lag `m`, or a strong season."""
    if m == 1 or len(y) < 2 * m:
        return False
    filled = fill_gaps(y, m)
    centered = filled - filled.mean()
    if is_negligible(centered, filled):
        return False
    acf = compute_acf(filled, m)[1:]
    if abs(acf[-1]) > SEASONAL_Z * np.sqrt((1 + 2 * acf[:-1] @ acf[:-1]) / len(y)):
        return True
    # That test misses smooth seasons, whose autocorrelations at lower lags raise its threshold.
    if len(y) <= 2 * m:
        return False
    return compute_seasonal_strength(y, m) > compute_strength_threshold(len(y), m)


def _get_default_spaces(name: str, context: SearchContext) -> list[Theta]:
    return [Theta(transform=(None, "log") if context.is_positive else None)]


FAMILY = Family[Theta, ThetaCandidate](
    names=("theta",),
    spaces=(Theta,),
    defaults=Defaults(_get_default_spaces, is_enabled=lambda context: True),
    propose=propose_candidates,
    model=add_preprocessing(LocalModel(fit_candidate, backtest_candidates)),
    tags=Tags(regressors=("known", "observed")),
    to_json=lambda candidate, codec: {"transform": candidate.transform},
    from_json=lambda saved, codec: ThetaCandidate(saved["transform"]),
)
