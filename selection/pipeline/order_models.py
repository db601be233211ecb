"""The fitted models and the diagnostic tables of a finished order selection."""

import numpy as np
import pandas as pd

from selection.base.errors import InputError
from selection.models import arima
from selection.pipeline.fitted_model import Model
from selection.pipeline.fitting import Fitter
from selection.results.requests import get_default_horizon
from selection.results.run import OrderRun


def fit_order_model(run: OrderRun, fitter: Fitter, name: str) -> Model:
    """Return the ranked order `name`, fitted by exact maximum likelihood."""
    if name not in run.candidates:
        raise InputError(
            f"The leaderboard ranks no model {name!r}. Pass a name from leaderboard['model']."
        )
    with np.errstate(all="ignore"):
        fit = arima.EXACT.fit(run.candidates[name], fitter.get_window(run.data.name))
    return Model(name, fit, fitter, run.data.name, get_default_horizon(run.data))


def build_differencing_test_table(run: OrderRun, fitter: Fitter) -> pd.DataFrame:
    """Return the results of the tests that selected d and D of the best order."""
    return arima.run_differencing_tests(fitter.get_window(run.data.name), run.candidates[run.best])


def build_regressor_table(run: OrderRun, fitter: Fitter) -> pd.DataFrame:
    """Return the criterion of the best order with and without each known regressor."""
    return arima.build_regressor_table(fitter.get_window(run.data.name), run.candidates[run.best])
