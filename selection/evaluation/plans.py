"""Plan the backtest of each series. The series of a panel share origins where their spans allow."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from selection.base.errors import InputError
from selection.base.notes import Note, NoteCode, Severity
from selection.data import TimeSeries
from selection.evaluation.folds import Splitter, filter_usable_folds, plan_folds
from selection.evaluation.metrics import Actuals, Metric, get_metric_name
from selection.evaluation.rolling_origin import (
    MIN_DEFAULT_FOLDS,
    Fold,
    RollingOrigin,
    compute_first_origin,
)
from selection.evaluation.trials import Trial
from selection.evaluation.windows import build_fold_windows, build_full_window, get_frequency_key
from selection.features.window import Window
from selection.models.family import SearchContext
from selection.models.protocol import Candidate
from selection.preprocessing.sparsity import get_values_since_launch, is_sparse


@dataclass(frozen=True, eq=False)
class BacktestPlan:
    """The folds of one series, with the actuals and the metric that score them."""

    data: TimeSeries  # Without the holdout.
    folds: tuple[Fold, ...]
    actuals: Actuals
    metric: Metric  # The requested or default metric, or a fallback if that is undefined.
    notes: tuple[Note, ...]
    is_metric_requested: bool  # False if `metric` is the default for this series.
    # The trials of an earlier search on these folds. Their candidates are not backtested again.
    finished_trials: Mapping[Candidate, Trial] = field(default_factory=dict)

    @classmethod
    def from_folds(
        cls,
        data: TimeSeries,
        folds: Sequence[Fold],
        metric: Metric | None,
        notes: Sequence[Note] = (),
        lead_weights: Sequence[float] | None = None,
    ) -> BacktestPlan:
        """Return the plan for `folds` of `data`.

        The default `metric` is MASE. For a sparse series it is RMSSE, because absolute errors would
        reward a forecast of zero. An undefined metric falls back to MAE or RMSE, with a note.
        """
        y = data.masked_values
        actuals = Actuals.from_folds(y, folds, data.season_length).apply_lead_weights(lead_weights)
        if lead_weights and actuals.lead_weights is None:
            message = "The leads count equally: lead_weights is 0 for every step that was tested."
            notes = [*notes, Note(NoteCode.GENERAL, message, Severity.WARNING)]
        elif lead_weights:
            message = "The backtest errors are weighted by lead, as set by lead_weights."
            notes = [*notes, Note(NoteCode.GENERAL, message)]
        is_requested = metric is not None
        metric = metric or ("rmsse" if is_sparse(y) else "mase")
        if not actuals.is_metric_defined(metric):
            name = get_metric_name(metric)
            constant_reason = "a training window is constant"
            reasons = {
                "mase": constant_reason,
                "rmsse": constant_reason,
                "mape": "some values are zero",
                "wape": "all tested values are zero",
            }
            metric = "rmse" if name == "rmsse" else "mae"
            reason = reasons.get(name, "it is not finite")
            message = f"Ranked by {metric.upper()}: {name} is undefined, as {reason}."
            notes = [*notes, Note(NoteCode.GENERAL, message)]
        return cls(data, tuple(folds), actuals, metric, tuple(notes), is_requested)

    def build_windows(self, full_window: Window | None = None) -> list[Window]:
        """Return the window of each fold, followed by the window of all the data."""
        full_window = full_window or build_full_window(self.data)
        return [*build_fold_windows(self.data, full_window, self.folds), full_window]


def build_search_context(windows: Sequence[Window], seed: int) -> SearchContext:
    """Return the context for proposing candidates, from `BacktestPlan.build_windows()`."""
    first_window, full_window = windows[0], windows[-1]
    values_since_launch = get_values_since_launch(first_window.y)
    grid = full_window.grid
    return SearchContext(
        horizon=first_window.horizon,
        seasons=full_window.seasons,
        min_observation_count=min(int(np.count_nonzero(~np.isnan(window.y))) for window in windows),
        series_length=len(full_window.y),
        seed=seed,
        is_positive=not ((first_window.y <= 0).any() or is_sparse(first_window.y)),
        is_sparse=any(is_sparse(window.y) for window in windows),
        nonzero_fraction=np.count_nonzero(values_since_launch) / max(len(values_since_launch), 1),
        regressor_count=len(first_window.known_names) + len(first_window.observed_names),
        known_count=len(first_window.known_names),
        frequency=grid.freqstr if isinstance(grid, pd.DatetimeIndex) else None,
    )


def make_backtest_plans(
    series: Mapping[Hashable, TimeSeries],
    cv: Splitter,
    horizon: int,
    metric: Metric | None,
    splitter_overrides: Mapping[Hashable, RollingOrigin],
    lead_weights: Sequence[float] | None = None,
) -> dict[Hashable, BacktestPlan | InputError]:
    """Return the plan of each of `series`, or the `InputError` that prevents one.

    `splitter_overrides` replaces `cv` for the series that it contains.
    """
    plans: dict[Hashable, BacktestPlan | InputError] = {}
    folds_by_series: dict[Hashable, list[Fold]] = {}
    for key, data in series.items():
        try:
            folds_by_series[key] = plan_folds(splitter_overrides.get(key, cv), data, horizon)
        except InputError as error:
            plans[key] = error
    if isinstance(cv, RollingOrigin) and cv.origins is None:
        alignable_folds = {
            key: folds for key, folds in folds_by_series.items() if key not in splitter_overrides
        }
        folds_by_series |= _align_folds(series, alignable_folds, cv)
    for key, folds in folds_by_series.items():
        try:
            usable_folds, notes = filter_usable_folds(folds, series[key], horizon)
            plans[key] = BacktestPlan.from_folds(
                series[key], usable_folds, metric, notes, lead_weights
            )
        except InputError as error:
            plans[key] = error
    return {key: plans[key] for key in series}


def _align_folds(
    series: Mapping[Hashable, TimeSeries],
    folds_by_series: Mapping[Hashable, list[Fold]],
    cv: RollingOrigin,
) -> dict[Hashable, list[Fold]]:
    """Return replacement folds that align the origins of series with one frequency and end time.

    Each series takes the origins of its group's series of median length, if enough of them are
    valid for it. Series that keep their folds are omitted.
    """
    groups: dict[Hashable, list[Hashable]] = {}
    for key in folds_by_series:
        group_key = get_frequency_key(series[key]), series[key].y.index[-1]
        groups.setdefault(group_key, []).append(key)
    aligned_folds = {}
    for keys in groups.values():
        median_key = sorted(keys, key=lambda key: len(series[key].y))[(len(keys) - 1) // 2]
        for key in keys:
            shift = len(series[key].y) - len(series[median_key].y)
            if shift:
                folds = _shift_folds(
                    folds_by_series[median_key], shift, series[key], folds_by_series[key], cv.window
                )
                if len(folds) >= (cv.folds or min(len(folds_by_series[key]), MIN_DEFAULT_FOLDS)):
                    aligned_folds[key] = folds
    return aligned_folds


def _shift_folds(
    folds: Sequence[Fold],
    shift: int,
    data: TimeSeries,
    original_folds: Sequence[Fold],
    window: int | None,
) -> list[Fold]:
    """Return another series' `folds` with their indices moved by `shift`, for use on `data`.

    Folds with a shorter test window than `original_folds`, or too little training data, are
    dropped.
    """
    min_origin = min(
        original_folds[0].origin,
        max(compute_first_origin(len(data.y), data.season_length), window or 1),
    )
    test_length = original_folds[0].test_stop - original_folds[0].test_start
    shifted_folds = [
        Fold(
            start=fold.origin + shift - window if window else 0,
            origin=fold.origin + shift,
            test_start=fold.test_start + shift,
            test_stop=fold.test_stop + shift,
            refit=fold.refit,
        )
        for fold in folds
        if fold.origin + shift >= min_origin and fold.test_stop - fold.test_start >= test_length
    ]
    return [replace(shifted_folds[0], refit=True), *shifted_folds[1:]] if shifted_folds else []
