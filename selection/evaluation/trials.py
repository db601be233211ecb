"""Trials: the backtest forecasts, metadata and failure of each candidate."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from selection.base.arrays import FloatArray
from selection.base.failures import Failure
from selection.features.window import Window
from selection.models.prediction import Prediction
from selection.models.protocol import (
    Candidate,
    CandidateMetadata,
    Choices,
    Forecasts,
    TunedCandidate,
    Weights,
)
from selection.models.refits import NOT_FINITE
from selection.preprocessing.bounds import compute_forecast_bounds

PLACEHOLDER_METADATA = CandidateMetadata("", 0)  # Until the candidate is fitted to all the data.


@dataclass(frozen=True)
class ScoresOnlyCandidate:
    """A placeholder for a row without a model: given forecasts, or an early format's panel row."""

    family: str

    group = "scores only"


@dataclass(frozen=True, eq=False, slots=True)
class Trial:
    """The backtest of one candidate, on all folds or on a consecutive range of them."""

    candidate: Candidate
    metadata: CandidateMetadata
    forecasts: FloatArray  # (folds, horizon), NaN on a fold that failed
    failure: Failure | None = None  # The first failure, on a fold or on all the data.
    is_fittable: bool = True  # Whether the fit to all the data succeeded.
    # Whether the data of any window was adjusted. None in a run of formats 1 to 6.
    is_preprocessed: bool | None = None
    choices: Choices = frozenset()  # of all its windows; not saved
    # Of the combination: its members' weights (folds,), by name. Empty in formats 1 to 6.
    fold_weights: Mapping[str, FloatArray] = field(default_factory=dict)
    # Of a network: the epochs run by the model of each fold. Empty in formats 1 to 6.
    epoch_counts: tuple[int, ...] = ()

    @property
    def is_partly_trained(self) -> bool:
        """Whether a tuner cut the training short, so that the row must not be recommended."""
        return isinstance(self.candidate, TunedCandidate) and self.candidate.is_partly_trained

    @property
    def is_complete(self) -> bool:
        """Whether every fold has a forecast."""
        return not np.isnan(self.forecasts).any()


@dataclass(frozen=True, eq=False)
class BacktestResult:
    """The result of one task. A checkpoint stores the first three fields."""

    groups: Sequence[Sequence[Trial]]
    dropped_count: int = 0  # The number of ranked rows that were discarded to save memory.
    failure: Failure | None = None  # why a series of a panel could not be searched
    # Of the models fitted to all the data, computed in the task to avoid a second fit.
    predictions: Mapping[Candidate, Prediction | Failure] = field(default_factory=dict)
    weights: Mapping[Candidate, Weights] = field(default_factory=dict)
    snapshot: bytes | None = None  # See `pipeline/fit_snapshots.py`.


def build_trials(
    candidates: Sequence[Candidate],
    windows: Sequence[Window],
    window_forecasts: Sequence[Forecasts],
    first_fold: int,
    test_length: int,
) -> list[Trial]:
    """Return one trial for each of `candidates`, from their forecasts on each of `windows`.

    The windows are consecutive folds, numbered from `first_fold` and scored on their last
    `test_length` steps. A last window with horizon 0 holds all the data, and supplies the metadata.
    """
    full_fit = window_forecasts[-1] if windows and not windows[-1].horizon else None
    folds = window_forecasts[:-1] if full_fit else window_forecasts
    forecasts = np.empty((len(candidates), len(folds), test_length))
    full_failures = full_fit.failures if full_fit else {}
    fold_failures: dict[int, Failure] = {}
    for index, fold in enumerate(folds):
        clipped = compute_forecast_bounds(windows[index]).clip(fold.mean)
        forecasts[:, index] = clipped[:, -test_length:]
        is_finite = np.isfinite(fold.mean[:, -test_length:]).all(axis=1)
        failures = dict.fromkeys(np.flatnonzero(~is_finite).tolist(), NOT_FINITE)
        for row, failure in {**failures, **fold.failures}.items():
            forecasts[row, index] = np.nan
            fold_failures.setdefault(row, failure.with_fold(first_fold + index))
    metadata = full_fit.metadata if full_fit else [PLACEHOLDER_METADATA] * len(candidates)
    is_preprocessed = any(forecasts.is_preprocessed for forecasts in window_forecasts)
    window_choices = [forecasts.choices for forecasts in window_forecasts if forecasts.choices]
    fold_epochs = [fold.epoch_counts for fold in folds if fold.epoch_counts]
    return [
        Trial(
            candidate,
            row_metadata,
            forecasts[row],
            _select_failure(fold_failures.get(row), full_failures.get(row)),
            row not in full_failures,
            is_preprocessed,
            _merge_choices(tuple([choices[row] for choices in window_choices])),
            epoch_counts=tuple([counts[row] for counts in fold_epochs if row in counts]),
        )
        for row, (candidate, row_metadata) in enumerate(zip(candidates, metadata, strict=True))
    ]


def is_any_preprocessed(trials: Iterable[Trial]) -> bool | None:
    """Return whether any of `trials` was preprocessed, or None if a saved run does not tell."""
    flags = {trial.is_preprocessed for trial in trials}
    return True if True in flags else None if None in flags else False


def concatenate_trials(parts: Sequence[Trial]) -> Trial:
    """Concatenate `parts`, the trials of one candidate on consecutive blocks of windows."""
    if len(parts) == 1:
        return parts[0]
    first_failure = next((part.failure for part in parts if part.failure), None)
    return replace(
        parts[-1],
        forecasts=np.concatenate([part.forecasts for part in parts]),
        failure=_select_failure(
            first_failure, None if parts[-1].is_fittable else parts[-1].failure
        ),
        is_preprocessed=is_any_preprocessed(parts),
        choices=_merge_choices(tuple([part.choices for part in parts])),
        epoch_counts=tuple([count for part in parts for count in part.epoch_counts]),
    )


@lru_cache(maxsize=256)
def _merge_choices(window_choices: tuple[Choices, ...]) -> Choices:
    """Return the union of `window_choices`. It is cached, so that the rows of a grid share it."""
    return frozenset().union(*window_choices)


def _select_failure(fold_failure: Failure | None, full_failure: Failure | None) -> Failure | None:
    """Return `fold_failure`, unless it is absent or the fit to all the data fails the same way."""
    if not fold_failure or (full_failure and fold_failure.message == full_failure.message):
        return full_failure
    return fold_failure
