"""Plan and validate the folds of a search, from `RollingOrigin` or another time-series splitter."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from selection.base.arrays import IntArray
from selection.base.errors import InputError
from selection.base.formatting import pluralize
from selection.base.notes import Note, NoteCode, Severity
from selection.data import TimeSeries
from selection.evaluation.rolling_origin import (
    MAX_FOLDS,
    Fold,
    RollingOrigin,
    compute_season_coverage,
)


class Splitter(Protocol):
    """`RollingOrigin`, or one of scikit-learn's such as `TimeSeriesSplit`."""

    def split(self, X: Any) -> Iterable[tuple[IntArray, IntArray]]: ...


def plan_folds(cv: Splitter, data: TimeSeries, horizon: int) -> list[Fold]:
    """Return the folds of `cv` on `data`, oldest first. All have the same test length."""
    if isinstance(cv, RollingOrigin):
        return cv.plan_folds(data.y.index, horizon, data.seasons)
    return _convert_splits(cv, len(data.y))


def filter_usable_folds(
    planned_folds: Sequence[Fold], data: TimeSeries, horizon: int
) -> tuple[list[Fold], list[Note]]:
    """Return the folds with observations in both training and test windows, and notes on them.

    A dropped fold passes its refit to the next usable one. Raises `InputError` if none is usable.
    """
    y = data.masked_values
    cumulative_count = np.concatenate([[0], np.cumsum(~np.isnan(y))])
    folds, is_refit_due = [], False
    for fold in planned_folds:
        is_refit_due |= fold.refit
        has_training_data = cumulative_count[fold.origin] > cumulative_count[fold.start]
        if (
            has_training_data
            and cumulative_count[fold.test_stop] > cumulative_count[fold.test_start]
        ):
            folds.append(replace(fold, refit=is_refit_due))
            is_refit_due = False
    if not folds:
        raise InputError(
            f"A fold needs observations in its training and test windows, and gaps leave none of "
            f"the {len(planned_folds)} folds with both. Change origins, or use the default folds."
        )
    return folds, _build_fold_notes(folds, len(planned_folds), horizon, data)


def _convert_splits(cv: Splitter, observation_count: int) -> list[Fold]:
    """Convert the splits of a scikit-learn splitter to folds. Raises `InputError` if invalid."""
    if isinstance(cv, str) or not hasattr(cv, "split"):
        raise InputError(
            "cv must be a number of folds, a RollingOrigin or a splitter such as "
            f"TimeSeriesSplit; got {cv!r}."
        )
    try:
        splits = list(itertools.islice(cv.split(np.zeros((observation_count, 1))), MAX_FOLDS + 1))
    except ValueError as error:
        raise InputError(f"cv cannot split {observation_count} observations: {error}") from error
    folds = [
        Fold(int(train[0]), int(train[-1]) + 1, int(test[0]), int(test[-1]) + 1)
        for train, test in splits
    ]
    is_contiguous = all((np.diff(indices) == 1).all() for split in splits for indices in split)
    shapes = {(fold.test_start - fold.origin, fold.test_stop - fold.test_start) for fold in folds}
    if not is_contiguous or len(shapes) != 1 or min(shapes)[0] < 0 or len(folds) > MAX_FOLDS:
        raise InputError(
            f"cv must yield at most {MAX_FOLDS:,} folds, each a contiguous training window "
            "followed by a contiguous test window, with the same gap and test length in every "
            f"fold; {type(cv).__name__} does not. Use RollingOrigin."
        )
    return sorted(folds, key=lambda fold: fold.origin)


def _build_fold_notes(
    folds: list[Fold], planned_count: int, horizon: int, data: TimeSeries
) -> list[Note]:
    """Return notes on dropped folds, short test windows, few folds and untested seasonal phases."""
    notes, test_length = [], folds[0].test_stop - folds[0].test_start
    if len(folds) < planned_count:
        dropped_count = planned_count - len(folds)
        message = f"{dropped_count} of {planned_count} folds fell in gaps and were dropped."
        notes.append(Note(NoteCode.FOLDS, message))
    if test_length < horizon:
        message = f"The folds test {test_length} of the {horizon} steps to forecast."
        notes.append(Note(NoteCode.FOLDS, message, Severity.WARNING))
    if len(folds) < 3:
        message = f"The ranking rests on only {pluralize(len(folds), 'fold')}."
        notes.append(Note(NoteCode.FOLDS, message, Severity.WARNING))
    for season in data.seasons:
        test_starts = np.array([fold.test_start for fold in folds])
        coverage = compute_season_coverage(test_starts, test_length, season)
        if coverage < 1:
            message = f"The folds test {int(100 * coverage)}% of the {season}-step season."
            notes.append(Note(NoteCode.FOLDS, message))
    return notes
