"""Select the known regressors jointly with the ARMA order, by the information criterion.

Every subset is fitted by exact maximum likelihood, on one sample and one differencing.
"""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from selection.base.errors import FitError
from selection.models.arima.candidates import OrderGrid, SweepConfig
from selection.models.arima.grid_fit import GridFitResult, fit_structure
from selection.models.arima.lattice import build_lattice
from selection.models.arima.sample import TrainingSample
from selection.models.arima.structure import Structure

# The search is exhaustive up to both limits, which is about half a second.
MAX_EXHAUSTIVE_CANDIDATES = 8
MAX_EXHAUSTIVE_SIZE = 150_000  # subsets times orders times steps
# Among more candidates, BIC often admits several by chance, so the extended BIC replaces it.
MAX_PLAIN_BIC_CANDIDATES = 8
# The differencing tests use the residuals of a regression on all the candidates.
MIN_OBSERVATIONS_PER_CANDIDATE = 2


@dataclass(frozen=True, eq=False)
class BestFit:
    """The best row of a grid for one structure."""

    grid_fit: GridFitResult
    row: int

    @classmethod
    def from_structure(
        cls, config: SweepConfig, structure: Structure, sample: TrainingSample, grid: OrderGrid
    ) -> BestFit:
        """Fit `grid`. Raise `FitError` if none of its orders can be fitted."""
        grid_fit = fit_structure(config, structure, sample, grid)
        return cls(grid_fit, int(grid_fit.compute_weights(grid, is_average=False)[0][0]))

    @property
    def criterion_value(self) -> float:
        return float(self.grid_fit.compute_criterion(self.grid_fit.config.criterion)[self.row])

    def compute_subset_penalty(self, unselected_columns: frozenset[int]) -> float:
        """Return what the extended BIC adds to BIC for a subset, or 0 for any other criterion.

        It is log C(K, k) for k terms of K candidates (Chen and Chen 2008, with gamma = 1/2). k is
        capped at K / 2, so that a further term never lowers it.
        """
        candidate_count = len(list_candidate_columns(self.grid_fit.structure, self.grid_fit.sample))
        if not is_extended_bic(self.grid_fit.config, candidate_count):
            return 0.0
        term_count = min(candidate_count - len(unselected_columns), candidate_count // 2)
        return math.log(math.comb(candidate_count, term_count))

    @property
    def unselected_columns(self) -> frozenset[int]:
        return self.grid_fit.structure.unselected_columns

    def refit_subset(self, unselected_columns: frozenset[int], grid: OrderGrid) -> BestFit | None:
        """Return the best row of `grid` without `unselected_columns`, or None if all fail."""
        config, sample = self.grid_fit.config, self.grid_fit.sample
        structure = replace(self.grid_fit.structure, unselected_columns=unselected_columns)
        try:
            return BestFit.from_structure(config, structure, sample, grid)
        except FitError:
            return None


def select_regressors(
    config: SweepConfig, structure: Structure, sample: TrainingSample, grid: OrderGrid
) -> BestFit:
    """Return the best fit that the search finds among the subsets of the regressors and `grid`."""
    candidates = list_candidate_columns(structure, sample)
    observation_count = np.count_nonzero(~np.isnan(sample.window.y))
    required_count = MIN_OBSERVATIONS_PER_CANDIDATE * len(candidates)
    if observation_count < required_count:
        raise FitError(
            f"selecting among {len(candidates)} regressor terms needs {required_count} "
            f"observations, and there are {observation_count}"
        )
    empty_structure = replace(structure, unselected_columns=frozenset(candidates))
    best = BestFit.from_structure(config, empty_structure, sample, grid)
    if not is_exhaustive(len(candidates), grid, sample):
        return _search_stepwise(best, candidates, grid)
    subsets = (
        frozenset(subset)
        for size in range(len(candidates))
        for subset in itertools.combinations(candidates, size)
    )
    return _select_best_fit(best, *(best.refit_subset(subset, grid) for subset in subsets))


def list_candidate_columns(structure: Structure, sample: TrainingSample) -> list[int]:
    """Return the known columns of `sample` that are not constant or collinear."""
    column_count = len(sample.window.known_names)
    return [column for column in range(column_count) if column not in structure.dropped_columns]


def is_exhaustive(candidate_count: int, grid: OrderGrid, sample: TrainingSample) -> bool:
    """Return whether every subset of the candidates is fitted with every order of `grid`."""
    size = 2**candidate_count * len(build_lattice(grid.orders).orders) * len(sample.window.y)
    return candidate_count <= MAX_EXHAUSTIVE_CANDIDATES and size <= MAX_EXHAUSTIVE_SIZE


def is_extended_bic(config: SweepConfig, candidate_count: int) -> bool:
    """Return whether `config` selects among so many candidates that BIC is extended."""
    is_selecting = config.regression is not None and config.regression.regressors == "select"
    return is_selecting and config.criterion == "bic" and candidate_count > MAX_PLAIN_BIC_CANDIDATES


def build_gain_table(fit: BestFit, grid: OrderGrid) -> pd.DataFrame:
    """Return the criterion of `fit` with and without each candidate, at the one order of `grid`."""
    sample, records = fit.grid_fit.sample, []
    penalty = fit.compute_subset_penalty(fit.unselected_columns)
    for column in list_candidate_columns(fit.grid_fit.structure, sample):
        toggled = fit.unselected_columns ^ {column}
        neighbor = fit.refit_subset(toggled, grid)
        values = fit.criterion_value, neighbor.criterion_value if neighbor else math.nan
        is_selected = column not in fit.unselected_columns
        with_term, without_term = values if is_selected else values[::-1]
        threshold = abs(penalty - fit.compute_subset_penalty(toggled))
        name, gain = sample.window.known_names[column], without_term - with_term
        records.append((name, is_selected, with_term, without_term, gain, threshold))
    columns = ["regressor", "selected", "criterion_with", "criterion_without", "gain", "threshold"]
    return pd.DataFrame(records, columns=columns).sort_values(
        ["selected", "gain"], ascending=False, ignore_index=True
    )


def _search_stepwise(best: BestFit, candidates: list[int], grid: OrderGrid) -> BestFit:
    """Alternate a stepwise search at the best order with a sweep of `grid`, while they improve."""
    while True:
        order, _ = best.grid_fit.get_order_choice(best.row)
        order_grid = OrderGrid.from_pairs(tuple(pair for pair in grid.pairs if pair[0] == order))
        current = best
        while (neighbor := _select_best_neighbor(current, candidates, order_grid)) is not current:
            current = neighbor
        improved = _select_best_fit(best, best.refit_subset(current.unselected_columns, grid))
        if improved is best:
            return best
        best = improved


def _select_best_neighbor(fit: BestFit, candidates: list[int], grid: OrderGrid) -> BestFit:
    """Return the best of `fit` and the fits that add or remove one of `candidates`."""
    return _select_best_fit(
        fit, *(fit.refit_subset(fit.unselected_columns ^ {column}, grid) for column in candidates)
    )


def _select_best_fit(*fits: BestFit | None) -> BestFit:
    """Return the fit with the lowest criterion. Ties go to fewer parameters, then to the first."""

    def get_rank_key(fit: BestFit) -> tuple[float, int]:
        score = fit.criterion_value + fit.compute_subset_penalty(fit.unselected_columns)
        return round(score, 6), fit.grid_fit.parameter_count[fit.row]

    return min(filter(None, fits), key=get_rank_key)
