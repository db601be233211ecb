"""One sweep on a window: select the structure, regressors and interventions, and fit the orders."""

import numpy as np

from search_spaces import Sarima
from selection.base.arrays import FloatArray
from selection.features.window import Window
from selection.models.arima.candidates import OrderGrid, SweepConfig, build_order_grid
from selection.models.arima.fitted import OrderFit
from selection.models.arima.grid_fit import GridFitResult, fit_structure
from selection.models.arima.intervention_terms import locate_interventions, propose_interventions
from selection.models.arima.regressor_selection import BestFit, select_regressors
from selection.models.arima.sample import TrainingSample, get_training_sample
from selection.models.arima.structure import InterventionTerm, Structure
from selection.models.arima.structure_selection import select_structure
from selection.models.criteria import compute_criterion
from selection.preprocessing.interventions import compute_critical_value


def fit_order_grid(config: SweepConfig, window: Window, *grids: OrderGrid) -> GridFitResult:
    """Fit all orders of `grids` on `window`, with the structure that `config` resolves to there."""
    sample = get_training_sample(config, window)
    structure = sample.window.memoize(config, lambda: _resolve_structure(config, sample))
    return fit_structure(config, structure, sample, *grids)


def build_window_grid(space: Sarima, config: SweepConfig, window: Window) -> OrderGrid:
    """Return the order grid of `space` for the observations that `config` uses in `window`."""
    return build_sample_grid(space, config, get_training_sample(config, window))


def build_sample_grid(space: Sarima, config: SweepConfig, sample: TrainingSample) -> OrderGrid:
    observation_count = np.count_nonzero(~np.isnan(sample.window.y)) - len(sample.filled_gaps)
    return build_order_grid(space, config.m, int(observation_count))


def _resolve_structure(config: SweepConfig, sample: TrainingSample) -> Structure:
    space, window = config.regression, sample.window
    if space is None:
        return select_structure(config, window)
    if isinstance(space.interventions, str):
        return _confirm_interventions(space, config, sample)
    interventions = locate_interventions(space.interventions, window.grid)
    return _fit_regression(space, config, sample, interventions).grid_fit.structure


def _fit_regression(
    space: Sarima,
    config: SweepConfig,
    sample: TrainingSample,
    interventions: tuple[InterventionTerm, ...],
) -> BestFit:
    """Return the best fit of `space` with `interventions`, selecting its regressors on request."""
    structure = select_structure(config, sample.window, interventions)
    fit = select_regressors if space.regressors == "select" else BestFit.from_structure
    return fit(config, structure, sample, build_sample_grid(space, config, sample))


def _confirm_interventions(space: Sarima, config: SweepConfig, sample: TrainingSample) -> Structure:
    """Return the structure with the proposed interventions that are significant in the joint fit.

    As in stage II of Chen and Liu (1993), the least significant one is removed and the model is
    estimated again, until all pass. The differencing and the order are selected again each time.
    A term must pass Wald's test, which needs no further fit, and then the likelihood-ratio test.
    """
    window, grid = sample.window, build_sample_grid(space, config, sample)
    threshold = compute_critical_value(int(np.count_nonzero(~np.isnan(window.y))))
    interventions = propose_interventions(select_structure(config, window), window)
    while True:
        best = _fit_regression(space, config, sample, interventions)
        if not interventions:
            return best.grid_fit.structure
        z = OrderFit(best.grid_fit, best.row).coefficients["z"]
        # Without a standard error, as in an exact fit, only the likelihood ratio decides.
        statistics = z.reindex([term.name for term in interventions]).fillna(np.inf).to_numpy() ** 2
        if statistics.min() >= threshold**2:
            statistics = _compute_likelihood_ratios(best, grid)
        if statistics.min() >= threshold**2:
            return best.grid_fit.structure
        weakest = int(statistics.argmin())
        interventions = interventions[:weakest] + interventions[weakest + 1 :]


def _compute_likelihood_ratios(best: BestFit, grid: OrderGrid) -> FloatArray:
    """Return each intervention's gain in 2 log L over the best order of `grid` without it.

    The two orders may differ, so this is the gain in the criterion plus one parameter's penalty.
    Wald's statistic alone is inflated by an order that was selected given the intervention.
    """
    grid_fit = best.grid_fit
    k, n = grid_fit.parameter_count[best.row], grid_fit.estimates[0].observation_count
    penalty = np.ptp(compute_criterion(grid_fit.config.criterion, 0, np.array([k - 1, k]), n))
    columns = len(grid_fit.window.known_names) + np.arange(len(grid_fit.structure.interventions))
    reduced = [
        best.refit_subset(best.unselected_columns | {column}, grid) for column in columns.tolist()
    ]
    gains = [fit.criterion_value - best.criterion_value if fit else np.inf for fit in reduced]
    return np.nan_to_num(np.array(gains) + penalty)  # NaN: the fit is exact without the term too.
