"""Windows, simulated series and fitted models for the boosting tests and benchmarks."""

from dataclasses import replace

import numpy as np
import pandas as pd

from search_spaces import Boosting
from selection.data.holidays import Holidays
from selection.features.window import Window
from selection.models.boosting import FAMILY
from selection.models.family import SearchContext
from selection.models.prediction import PROBABILITIES

WEEKLY_PATTERN = np.array([1.0, 1.1, 1.2, 1.1, 1.3, 0.7, 0.5])
LOWER_INDEX, UPPER_INDEX = np.flatnonzero(np.isin(PROBABILITIES, [0.1, 0.9]))


def propose_candidates(horizon, space=None):
    return FAMILY.propose(space or Boosting(), SearchContext(horizon, (), 100, 100, seed=0))


def build_window(y, freq="D", seasons=(7,), known=None, observed=None, grid=None, regions=()):
    """Return a window of `y`. `known` and `observed` map regressor names to values."""
    n, known, observed = len(y), known or {}, observed or {}
    if grid is None:
        grid = pd.date_range("2018-01-01", periods=n, freq=freq) if freq else pd.RangeIndex(n)
    tables = (
        np.array([*columns.values()], float).reshape(-1, n).T for columns in (known, observed)
    )
    names = tuple(known), tuple(observed)
    y = np.asarray(y, float)
    return Window(y, *tables, *names, seasons, 0, grid=grid, holidays=Holidays(regions))


def truncate_window(window, n, horizon=0):
    """Return the first `n` steps of `window`, with known regressors for `horizon` more."""
    past = {"y": window.y[:n], "observed": window.observed[:n]}
    return replace(window, **past, known=window.known[: n + horizon], horizon=horizon)


def fit_model(windows, horizon):
    return FAMILY.model.fit(propose_candidates(horizon)[0], windows)


def predict_from_origin(model, window, n, horizon):
    """Return the prediction of `horizon` steps from the first `n` steps of `window`."""
    return model.fit(truncate_window(window, n)).predict(window.known[n : n + horizon])


def forecast_tail(window, horizon):
    """Return the forecast of the last `horizon` steps of `window`, trained on the rest."""
    n = len(window.y) - horizon
    return predict_from_origin(
        fit_model([truncate_window(window, n)], horizon), window, n, horizon
    ).center


def simulate_shop(seed, n=400):
    """Return a window of `n` days of sales with promotions, temperature and gaps."""
    rng = np.random.default_rng(seed)
    promo, heat = rng.random(n) < 0.15, rng.normal(15, 5, n)
    y = (100 + 30 * promo + heat) * np.resize(WEEKLY_PATTERN, n) * rng.lognormal(0, 0.05, n)
    y[rng.random(n) < 0.02] = np.nan
    return build_window(y, known={"promo": promo, "heat": heat}, observed={"visits": y + 1})
