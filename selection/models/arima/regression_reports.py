"""What `select_order` checks and reports about regressor selection and interventions."""

import numpy as np
import pandas as pd

from search_spaces import Sarima
from selection.base.errors import FitError, InputError
from selection.base.formatting import format_list, format_option, format_time, pluralize
from selection.features.window import Window
from selection.models.arima.candidates import OrderCandidate
from selection.models.arima.grid_fit import GridFitResult
from selection.models.arima.intervention_terms import locate_interventions
from selection.models.arima.regressor_selection import (
    BestFit,
    build_gain_table,
    is_exhaustive,
    is_extended_bic,
    list_candidate_columns,
)
from selection.models.arima.regressor_terms import list_terms
from selection.models.arima.sweep import build_sample_grid, fit_order_grid


def validate_regression(space: Sarima, window: Window) -> None:
    """Raise `InputError` if the regression settings of `space` do not apply to `window`."""
    if not window.known_names and (space.regressors == "select" or space.regressor_lags != (0,)):
        raise InputError(
            f"{format_option('regressors')} and {format_option('regressor_lags')} apply to known "
            f"columns, and the data has none. Name them with {format_option('known')}."
        )
    pairs = () if isinstance(space.interventions, str) else space.interventions
    index = window.grid
    try:
        list_terms(space, window.known_names)
        terms = locate_interventions(pairs, index) if pairs else ()
    except FitError as error:
        raise InputError(f"The space does not apply to the data: {error}.") from None
    if times := [term.time_label for term in terms if not 0 <= term.step < len(index)]:
        raise InputError(
            f"{format_option('interventions')} must lie within the data, from "
            f"{format_time(index[0])} to {format_time(index[-1])}; got {format_list(times)}."
        )


def describe_regression(grid_fit: GridFitResult) -> list[str]:
    """Return messages on how the regressors and interventions of `grid_fit` were selected."""
    config, structure, sample = grid_fit.config, grid_fit.structure, grid_fit.sample
    if (space := config.regression) is None:
        return []
    messages = []
    if space.regressors == "select":
        candidate_count = len(list_candidate_columns(structure, sample))
        method = (
            f"All {pluralize(2**candidate_count, 'subset')} were fitted with every order."
            if is_exhaustive(candidate_count, build_sample_grid(space, config, sample), sample)
            else "The search was stepwise: it added or removed one term at a time, and fitted "
            "every order again, until the criterion stopped falling."
        )
        if is_extended_bic(config, candidate_count):
            method += " It used the extended BIC, which also charges for the number of candidates."
        selected_count = len(structure.get_known_names(sample.window))
        messages.append(
            f"Selected {selected_count} of {pluralize(candidate_count, 'regressor term')}. {method}"
        )
    if space.interventions == "detect":
        names = ", ".join(term.name for term in structure.interventions)
        messages.append(f"Detected interventions: {names or 'none'}.")
    return messages


def build_regressor_table(window: Window, candidate: OrderCandidate) -> pd.DataFrame:
    """Return the criterion of `candidate` on `window` with and without each known regressor."""
    grid = candidate.single_order_grid
    with np.errstate(all="ignore"):
        grid_fit = fit_order_grid(candidate.config, window, grid)
        return build_gain_table(BestFit(grid_fit, int(grid_fit.get_rows(grid)[0])), grid)
