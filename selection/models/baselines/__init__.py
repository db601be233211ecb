"""The baseline forecasts that models are compared with: naive, seasonal naive and drift."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from selection.base.arrays import FloatArray
from selection.base.errors import FitError
from selection.features.transforms import IDENTITY
from selection.features.window import Window
from selection.models.family import Family, SearchContext, Tags
from selection.models.prediction import Prediction
from selection.models.protocol import CandidateMetadata, Forecasts, LocalModel
from selection.models.refits import backtest_separately, map_over_windows


@dataclass(frozen=True)
class BaselineCandidate:
    """A baseline: "Naive", "Seasonal naive", "Weekly naive" or "Drift"."""

    name: str

    family = "baseline"
    group = "baseline"


@dataclass(frozen=True, eq=False)
class RandomWalkFit:
    """A random walk at lag m: each forecast is the last observation in its phase, plus drift."""

    _y: FloatArray
    _m: int
    _drift: float | None

    transform = IDENTITY

    @property
    def params(self) -> dict[str, float]:
        return {} if self._drift is None else {"drift": self._drift}

    @property
    def residuals(self) -> FloatArray:
        changes = self._y[self._m :] - self._y[: -self._m] - (self._drift or 0.0)
        return np.concatenate([np.full(self._m, np.nan), changes])[: len(self._y)]

    def predict(self, known: FloatArray) -> Prediction:
        """Forecast len(known) steps.

        At h lags from the last observation, the variance is h sigma^2. With a drift estimated from
        n changes, it is h (1 + h / n) sigma^2.
        """
        observed_indices, m = np.flatnonzero(~np.isnan(self._y)), self._m
        last_index_by_phase = np.full(m, -1)
        np.maximum.at(last_index_by_phase, observed_indices % m, observed_indices)
        # for a phase with no observation
        last_index_by_phase[last_index_by_phase < 0] = observed_indices[-1]
        times = np.arange(len(self._y), len(self._y) + len(known))
        source_indices = last_index_by_phase[times % m]
        steps = np.ceil((times - source_indices) / m)
        errors = self.residuals[~np.isnan(self.residuals)]
        errors = errors if len(errors) else np.diff(self._y[observed_indices])
        variance = errors @ errors / max(len(errors) - (self._drift is not None), 1)
        variance_factors = (
            steps if self._drift is None else steps * (1 + steps / max(len(errors), 1))
        )
        return Prediction(
            self._y[source_indices] + (self._drift or 0.0) * steps,
            np.sqrt(variance * variance_factors),
        )

    def summary(self) -> str:
        if self._drift is not None:
            return f"The last value, changing by {self._drift:.6g} a step."
        return "The last value." if self._m == 1 else f"The value {self._m} steps earlier."


def propose_candidates(space: None, context: SearchContext) -> list[BaselineCandidate]:
    """Return the baselines that apply to the seasons of `context`."""
    names = ["Naive", "Seasonal naive", "Drift"] if context.seasons else ["Naive", "Drift"]
    week_length = 7 * context.seasons[0] if context.seasons else None
    # as in hourly data
    if week_length in context.seasons and week_length <= context.min_observation_count:
        names.append("Weekly naive")
    return [BaselineCandidate(name) for name in names]


def backtest_candidates(
    candidates: Sequence[BaselineCandidate], windows: Sequence[Window]
) -> list[Forecasts]:
    """Fit `candidates` on `windows[0]`, and forecast from every window."""

    def forecast_window(fitted: RandomWalkFit, window: Window) -> FloatArray:
        return replace(fitted, _y=window.y).predict(window.known[len(window.y) :]).center

    def build_metadata(
        candidate: BaselineCandidate, fitted: RandomWalkFit | None
    ) -> CandidateMetadata:
        return CandidateMetadata(candidate.name, int(candidate.name == "Drift"))

    return backtest_separately(
        candidates, windows, fit_candidate, map_over_windows(forecast_window), build_metadata
    )


def fit_candidate(candidate: BaselineCandidate, window: Window) -> RandomWalkFit:
    """Fit `candidate` on `window`. Raise `FitError` if the window is too short."""
    y, observed_indices = window.y, np.flatnonzero(~np.isnan(window.y))
    if candidate.name == "Drift":
        if len(observed_indices) < 2:
            raise FitError("drift needs two observations")
        return RandomWalkFit(
            y,
            1,
            float(
                (y[observed_indices[-1]] - y[observed_indices[0]])
                / (observed_indices[-1] - observed_indices[0])
            ),
        )
    season = window.season_length
    m = {"Naive": 1, "Seasonal naive": season, "Weekly naive": 7 * season}[candidate.name]
    if len(y) < m:
        raise FitError("the training window is shorter than one season")
    return RandomWalkFit(y, m, None)


FAMILY = Family[None, BaselineCandidate](
    names=("baseline",),
    spaces=(type(None),),
    propose=propose_candidates,
    model=LocalModel(fit_candidate, backtest_candidates),
    # The baselines ignore regressors and outliers, so only clear evidence gives them weight.
    tags=Tags(prior_weight=0.01),
    to_json=lambda candidate, codec: {"name": candidate.name},
    from_json=lambda saved, codec: BaselineCandidate(saved["name"]),
)
