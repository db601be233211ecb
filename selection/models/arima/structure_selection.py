"""Select the transform, the differencing and the regressors of a sweep on one window."""

from dataclasses import replace

import numpy as np

from selection.base.arrays import FloatArray
from selection.features.transforms import IDENTITY, choose_transform
from selection.features.window import Window
from selection.models.arima.candidates import SweepConfig
from selection.models.arima.differenced import difference_window
from selection.models.arima.differencing import choose_differences, choose_seasonal_difference
from selection.models.arima.pilot import fit_pilot_regression, get_pilot_order
from selection.models.arima.structure import InterventionTerm, Structure, find_redundant_columns
from selection.models.criteria import compute_criterion
from selection.preprocessing.stepwise import compute_ols_residuals

FOURIER_PAIR_COUNTS = (0, 1, 2, 3, 4, 6, 8, 10, 13, 20, 27, 34, 48)  # the counts that are tried
# Low effort allows more pairs, because they are cheap there. The weekends of hourly data need them,
# but they overfit if there are few cycles.
DEFAULT_MAX_PAIRS = 10
MAX_PAIRS_PER_CYCLE = 5
MAX_PAIRS_TIMES_STEPS = 200_000  # bounds the running time
MIN_FOURIER_CYCLES = 1.25  # With fewer cycles, a sinusoid is confounded with the trend.


def select_structure(
    config: SweepConfig, window: Window, interventions: tuple[InterventionTerm, ...] = ()
) -> Structure:
    """Return the structure of `config` on `window`, selecting the settings that are None."""
    m = config.m
    transform = window.memoize(
        config.transform, lambda: choose_transform(config.transform, window.y, window.season_length)
    )
    undifferenced = Structure(0, 0, m, transform, interventions=interventions)
    y = window.memoize(
        ("tested", transform, interventions), lambda: compute_test_series(undifferenced, window)
    )
    D = config.D
    if D is None:
        D = window.memoize((transform, m, interventions), lambda: choose_seasonal_difference(y, m))
    d = choose_differences(y, D, m) if config.d is None else config.d
    base_structure = Structure(d, D, m, transform, interventions=interventions)
    key = (base_structure, config.fourier, config.criterion, config.effort)
    return window.memoize(key, lambda: _complete_columns(base_structure, window, config))


def compute_test_series(structure: Structure, window: Window) -> FloatArray:
    """Return the input of the differencing tests: the transformed series, net of regressors."""
    y = structure.transform.apply(window.y)
    if not window.known_names and not structure.interventions:
        return y
    steps, is_observed = window.start + np.arange(len(y)), ~np.isnan(y)
    columns = window.known[: len(y)]
    if structure.interventions:
        columns = np.hstack(
            [columns, *(term.build_column(steps) for term in structure.interventions)]
        )
    columns, mean, adjusted = columns[is_observed], y[is_observed].mean(), y.copy()
    centered = (columns - columns.mean(axis=0)).T
    adjusted[is_observed] = mean + compute_ols_residuals(y[is_observed] - mean, centered)
    return adjusted


def _complete_columns(structure: Structure, window: Window, config: SweepConfig) -> Structure:
    """Return `structure` without redundant regressors, and with other seasons' Fourier terms."""
    structure = _drop_redundant_columns(structure, window)
    for season in window.seasons:
        if season == config.m:
            continue
        if config.fourier is not None:
            structure = _add_fourier_terms(
                structure, window, season, min(config.fourier, season // 2)
            )
        elif len(window.y) >= MIN_FOURIER_CYCLES * season:
            structure = _select_fourier_terms(structure, window, season, config)
    return structure


def _drop_redundant_columns(structure: Structure, window: Window) -> Structure:
    """Return `structure` with its `dropped_columns` recomputed on `window`."""
    full_structure = replace(structure, transform=IDENTITY, dropped_columns=frozenset())
    dropped = window.memoize(
        ("dropped", full_structure), lambda: find_redundant_columns(full_structure, window)
    )
    return replace(structure, dropped_columns=dropped)


def _add_fourier_terms(
    structure: Structure, window: Window, season: int, pair_count: int
) -> Structure:
    """Return `structure` with `pair_count` sine and cosine pairs of period `season` added."""
    if not pair_count:
        return structure
    return _drop_redundant_columns(
        replace(structure, harmonics=(*structure.harmonics, (season, pair_count))), window
    )


def _compute_max_pairs(step_count: int, season: int, effort: str) -> float:
    """Return the limit on the Fourier pairs of `season`, for a window of `step_count` steps."""
    if effort != "low":
        return DEFAULT_MAX_PAIRS
    return max(
        DEFAULT_MAX_PAIRS,
        min(MAX_PAIRS_PER_CYCLE * step_count / season, MAX_PAIRS_TIMES_STEPS / step_count),
    )


def _select_fourier_terms(
    structure: Structure, window: Window, season: int, config: SweepConfig
) -> Structure:
    """Add the number of Fourier pairs of `season` that minimizes the pilot's criterion."""
    n = int(np.count_nonzero(~np.isnan(window.y))) - structure.startup_length
    regressor_count = len(
        structure.get_regressor_names(window, structure.constant_name is not None)
    )
    # with the variance
    base_parameter_count = regressor_count + sum(get_pilot_order(structure.m)) + 1
    max_pairs = _compute_max_pairs(len(window.y), season, config.effort)
    pair_counts = sorted(
        {
            min(pair_count, season // 2)
            for pair_count in FOURIER_PAIR_COUNTS
            if pair_count <= max_pairs
        }
    )
    pair_counts = [
        pair_count for pair_count in pair_counts if base_parameter_count + 2 * pair_count + 1 < n
    ]
    if len(pair_counts) < 2:
        return structure
    largest_structure = _add_fourier_terms(structure, window, season, pair_counts[-1])
    # Least squares on differences estimates low frequencies poorly, so one iteration is not enough.
    pilot = fit_pilot_regression(difference_window(largest_structure, window), iteration_count=2)
    first_column = len(structure.get_column_names(window))

    def score_pair_count(pair_count: int) -> float:
        added_count = len(
            set(range(first_column, first_column + 2 * pair_count))
            - largest_structure.dropped_columns
        )
        return compute_criterion(
            config.criterion,
            pilot.compute_loglik(regressor_count + added_count),
            base_parameter_count + added_count,
            n,
        )

    best_count = min(pair_counts, key=score_pair_count)
    if not best_count:
        return structure
    dropped = frozenset(
        column
        for column in largest_structure.dropped_columns
        if column < first_column + 2 * best_count
    )
    return replace(
        structure, harmonics=(*structure.harmonics, (season, best_count)), dropped_columns=dropped
    )
