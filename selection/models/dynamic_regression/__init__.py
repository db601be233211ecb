"""Regression on known regressors, holidays and the calendar, with exponential smoothing errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pandas.tseries.frequencies import to_offset

from search_spaces import DynamicRegression
from selection.base.arrays import FloatArray
from selection.features.calendar import (
    MAX_DAILY_STEP_DAYS,
    MAX_WEEKLY_STEP_DAYS,
    compute_mean_step_days,
)
from selection.features.window import Window
from selection.models.dynamic_regression.baseline import YEAR_DAYS
from selection.models.dynamic_regression.fitted import (
    Components,
    FittedDynamicRegression,
    mask_target,
)
from selection.models.family import Defaults, Family, SearchContext, Tags
from selection.models.preprocessed import add_calendar_shifts, preprocess_block
from selection.models.protocol import (
    Candidate,
    CandidateMetadata,
    FittedModel,
    Forecasts,
    LocalModel,
)
from selection.models.refits import backtest_separately, map_over_windows
from selection.preprocessing import preprocess_window
from selection.preprocessing.windows import AdjustedWindow, PreprocessingResult

# The nonzero values that a default search requires in the first fold.
MIN_DAILY_STEPS, MIN_WEEKLY_STEPS = 84, 40
PARAMETER_COUNT = 100  # nominal: it loses a tie with any statistical model


@dataclass(frozen=True)
class DynamicRegressionCandidate(Candidate):
    """The family's only candidate."""

    family = "dynamic_regression"


def is_enabled_by_default(context: SearchContext) -> bool:
    """Return whether the data are weekly or finer, and long enough. Weeks must span a year."""
    step_days = compute_mean_step_days(to_offset(context.frequency)) if context.frequency else 0.0
    nonzero_count = context.min_observation_count * context.nonzero_fraction
    if step_days < MAX_DAILY_STEP_DAYS:
        return step_days > 0 and nonzero_count >= MIN_DAILY_STEPS
    has_year = context.series_length * step_days > YEAR_DAYS
    return step_days < MAX_WEEKLY_STEP_DAYS and has_year and nonzero_count >= MIN_WEEKLY_STEPS


def fit_candidate(candidate: DynamicRegressionCandidate, window: Window) -> FittedDynamicRegression:
    """Fit the model to `window`. Raises `FitError` if it has no usable observation."""
    return FittedDynamicRegression.from_window(window, preprocess_window(window))


def backtest_candidates(
    candidates: Sequence[DynamicRegressionCandidate], windows: Sequence[Window]
) -> list[Forecasts]:
    """Fit on each of `windows`. Only the preprocessing keeps the estimates of the first."""

    def forecast_window(first: PreprocessingResult, window: Window) -> FloatArray:
        preprocessed = first if window is windows[0] else preprocess_window(window, first)
        return Components.from_window(window, preprocessed).point

    def preprocess_first(candidate: Candidate, window: Window) -> PreprocessingResult:
        return preprocess_window(window)

    lagged_names = (lag.name for lag in preprocess_window(windows[0]).effects.lags)
    regressors = tuple(dict.fromkeys([*windows[0].known_names, *lagged_names]))
    metadata = CandidateMetadata(
        "DynamicRegression", PARAMETER_COUNT, regressors, is_automatic=True
    )
    results = backtest_separately(
        candidates,
        windows,
        preprocess_first,
        map_over_windows(forecast_window),
        lambda *_: metadata,
    )
    is_preprocessed = any(not adjusted.is_unchanged for adjusted in mask_windows(windows))
    return [replace(forecasts, is_preprocessed=is_preprocessed) for forecasts in results]


def fit_windows(
    candidate: DynamicRegressionCandidate, windows: Sequence[Window]
) -> list[FittedModel]:
    """Return the fit of `backtest_candidates` on each of `windows`."""
    results = preprocess_block(windows)
    return [FittedDynamicRegression.from_window(result.source, result) for result in results]


def mask_windows(windows: Sequence[Window]) -> list[AdjustedWindow]:
    """Return each of `windows` without the values that the regression excludes."""
    return [
        AdjustedWindow.from_values(result.source, mask_target(result))
        for result in preprocess_block(windows)
    ]


FAMILY = Family[DynamicRegression, DynamicRegressionCandidate](
    names=("dynamic_regression",),
    spaces=(DynamicRegression,),
    candidate_type=DynamicRegressionCandidate,
    defaults=Defaults(is_enabled=is_enabled_by_default),
    propose=lambda space, context: [DynamicRegressionCandidate()],
    model=add_calendar_shifts(
        LocalModel(
            fit_candidate, backtest_candidates, fit_block=fit_windows, preprocess=mask_windows
        )
    ),
    tags=Tags(regressors=("known", "observed"), prior_weight=4, supports_short_season=True),
)
