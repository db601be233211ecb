"""Intermittent-demand methods. Each forecasts one constant mean for the whole horizon."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from search_spaces import Intermittent
from search_spaces.intermittent import POOLED
from selection.base.arrays import FloatArray
from selection.features.seasonality import get_max_history
from selection.features.window import Window
from selection.models.family import Codec, Defaults, Family, Json, SearchContext, StateSchema, Tags
from selection.models.intermittent import pooled
from selection.models.intermittent.fitted import DemandFit, get_demand_history
from selection.models.intermittent.kernel import compute_smoothed_levels
from selection.models.preprocessed import add_preprocessing
from selection.models.protocol import CandidateMetadata, Forecasts, GlobalModel, LocalModel
from selection.models.refits import backtest_separately, map_over_windows
from selection.preprocessing.sparsity import has_demand

# Croston's ratio is biased upward. Syntetos and Boylan (2005) multiply it by 1 - alpha / 2, here
# with alpha = 0.1.
SBA_CORRECTION = 0.95
MAX_AGGREGATION_LEVEL = 12  # Steps in one aggregated period.
MIN_GLOBAL_SERIES_COUNT = 20  # Series that a default search needs to add the global model.


@dataclass(frozen=True)
class IntermittentCandidate:
    method: str
    horizon: int = 0  # that the global model is trained for; 0 for a local method

    family = "intermittent"

    @property
    def group(self) -> tuple[str, int]:
        return self.family, self.horizon


def propose_candidates(space: Intermittent, context: SearchContext) -> list[IntermittentCandidate]:
    horizon = context.horizon if is_global(space) else 0
    return [IntermittentCandidate(method, horizon) for method in space.method]


def get_default_spaces(name: str, context: SearchContext) -> list[Intermittent]:
    """Return the local methods, and the global one for a large panel without regressors."""
    use_global = context.series_count >= MIN_GLOBAL_SERIES_COUNT and not context.regressor_count
    return [Intermittent(method) for method in ([*_METHODS, POOLED] if use_global else _METHODS)]


def is_global(space_or_candidate: Intermittent | IntermittentCandidate) -> bool:
    return space_or_candidate.method in (POOLED, (POOLED,))


def backtest_demand_methods(
    candidates: Sequence[IntermittentCandidate], windows: Sequence[Window]
) -> list[Forecasts]:
    """Backtest the local methods. They have no parameters to keep, so every window is refitted."""

    def validate_candidate(
        candidate: IntermittentCandidate, window: Window
    ) -> IntermittentCandidate:
        fit_demand_method(candidate, window)
        return candidate

    def predict_point(candidate: IntermittentCandidate, window: Window) -> FloatArray:
        return np.full(window.horizon, fit_demand_method(candidate, window).params["mean"])

    def describe_candidate(
        candidate: IntermittentCandidate, _: IntermittentCandidate | None
    ) -> CandidateMetadata:
        return CandidateMetadata(_METHODS[candidate.method][0], 2, is_automatic=True)

    return backtest_separately(
        candidates, windows, validate_candidate, map_over_windows(predict_point), describe_candidate
    )


def fit_demand_method(candidate: IntermittentCandidate, window: Window) -> DemandFit:
    """Return the local method of `candidate`, fitted to `window` and cached on it."""

    def smooth_demand() -> DemandFit:
        y = window.get_recent(get_max_history(window.seasons)).y
        values = get_demand_history(y)
        means = _METHODS[candidate.method][1](values)[1:] if values.any() else values
        return DemandFit(y, means)

    return window.memoize(candidate, smooth_demand)


def _count_previous_demands(values: FloatArray) -> np.ndarray:
    """Return the number of demands before each value and after the last: (n + 1,)."""
    return np.append(0, has_demand(values).cumsum())


def _compute_sba_means(values: FloatArray) -> FloatArray:
    """Return the means (n + 1,) of Croston's method with the Syntetos-Boylan correction.

    The first interval also includes the steps after the last demand, so that every zero counts.
    """
    demand_indices = np.flatnonzero(has_demand(values))
    intervals = np.diff(demand_indices, prepend=demand_indices[-1] - len(values)).astype(float)
    means = (
        SBA_CORRECTION
        * compute_smoothed_levels(values[demand_indices])
        / compute_smoothed_levels(intervals)
    )
    return means[_count_previous_demands(values)]


def _compute_tsb_means(values: FloatArray) -> FloatArray:
    """Return the means (n + 1,) of the TSB method (Teunter, Syntetos and Babai 2011)."""
    is_demand = has_demand(values)
    return (
        compute_smoothed_levels(is_demand.astype(float))
        * compute_smoothed_levels(values[is_demand])[_count_previous_demands(values)]
    )


def _compute_aggregated_means(values: FloatArray) -> FloatArray:
    """Return the means (n + 1,), averaged over aggregation levels up to the mean demand interval.

    See Petropoulos and Kourentzes (2015).
    """
    mean_interval = round(len(values) / has_demand(values).sum())
    estimates = []
    for length in range(1, max(min(mean_interval, MAX_AGGREGATION_LEVEL, len(values) // 2), 1) + 1):
        offset = len(values) % length
        levels = compute_smoothed_levels(values[offset:].reshape(-1, length).mean(axis=1))
        estimates.append(levels[(np.arange(len(values) + 1) - offset).clip(0) // length])
    return np.mean(estimates, axis=0)


# The model name and the mean function of each local method.
_METHODS: dict[str, tuple[str, Callable[[FloatArray], FloatArray]]] = {
    "sba": ("Croston-SBA", _compute_sba_means),
    "tsb": ("TSB", _compute_tsb_means),
    "aggregation": ("Temporal aggregation", _compute_aggregated_means),
}


def _to_json(candidate: IntermittentCandidate, codec: Codec) -> Json:
    return {"method": candidate.method, "horizon": candidate.horizon}


def _from_json(saved: Json, codec: Codec) -> IntermittentCandidate:
    return IntermittentCandidate(method=saved["method"], horizon=saved.get("horizon", 0))


LOCAL_MODEL = add_preprocessing(
    LocalModel(
        fit_demand_method,
        backtest_demand_methods,
        fit_block=lambda candidate, windows: [
            fit_demand_method(candidate, window) for window in windows
        ],
    )
)
GLOBAL_MODEL = GlobalModel[IntermittentCandidate](
    fit=lambda candidate, training_windows: pooled.fit_global_demand(
        candidate.horizon, training_windows
    ),
    restore=lambda candidate, weights: pooled.GlobalDemandModel(weights["coefficients"]),
    describe=lambda candidate, window: CandidateMetadata(
        "Pooled demand", pooled.FEATURE_COUNT, is_automatic=True
    ),
)
FAMILY = Family[Intermittent, IntermittentCandidate](
    names=("intermittent",),
    spaces=(Intermittent,),
    defaults=Defaults(get_default_spaces, is_enabled=lambda context: context.is_sparse),
    tags=Tags(regressors=("known", "observed"), is_sparse_only=True, prior_weight=3),
    propose=propose_candidates,
    model=lambda source: GLOBAL_MODEL if is_global(source) else LOCAL_MODEL,
    to_json=_to_json,
    from_json=_from_json,
    get_state_schema=lambda candidate: StateSchema(version=1, feature_names=pooled.FEATURE_NAMES),
)
