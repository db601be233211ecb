"""Factories of windows, candidates and series for the regression and recurrent tests."""

import numpy as np

from search_spaces import Regression
from selection.features.window import Window
from selection.models import recurrent, regression
from selection.models.family import SearchContext, Tuner

NO_REGRESSORS = np.zeros((12, 0))


def make_window(y, horizon=0, *, end=None, known=None, observed=None, seasons=(12,), refit=True):
    """Return a window of the first `end` values of `y`. A regressor is one column or a table."""
    end = len(y) if end is None else end
    known, observed = (
        np.zeros((rows, 0)) if values is None else np.reshape(values, (len(values), -1))[:rows]
        for values, rows in [(known, end + horizon), (observed, end)]
    )
    names = [
        tuple(f"x{n}" for n in range(values_table.shape[1])) for values_table in (known, observed)
    ]
    return Window(np.array(y[:end], float), known, observed, *names, seasons, horizon, refit=refit)


def collect_proposals(family, space, score=lambda candidate: 1.0, **context_fields):
    """Return the rounds of candidates that `family` proposes, given the `score` function."""
    rounds = []

    def evaluate(batch):
        rounds.append(list(batch))
        return [score(candidate) for candidate in batch]

    defaults = {
        "horizon": 6,
        "seasons": (12,),
        "min_observation_count": 100,
        "series_length": 200,
        "seed": 0,
    }
    propose, context = family.FAMILY.propose, SearchContext(**defaults | context_fields)
    if isinstance(propose, Tuner):
        propose.run(space, context, evaluate)
    else:
        evaluate(propose(space, context))
    return rounds


def make_regression(estimator=None, params=None, horizon=6, **settings):
    settings = {"lookback": 12, "transform": None, "d": 1, "D": 0} | settings
    space = Regression(estimator, params, **settings)
    return collect_proposals(regression, space, horizon=horizon)[0][0]


def make_network(**settings):
    """Return a network candidate. Tests use few architectures, since each one is compiled."""
    fields = {
        **{"cell": "gru", "strategy": "vector", "units": 12, "layers": 1, "lookback": 12},
        **{"activation": "tanh", "dropout": 0.0, "learning_rate": 0.01, "batch_size": 32},
        **{"epochs": 40, "stateful": False, "transform": None, "d": 1, "D": 0, "patience": 10},
        **{"horizon": 6, "seed": 0},
    } | settings
    return recurrent.NetworkCandidate(**{"full_epochs": fields["epochs"]} | fields)


def make_seasonal_series(size=160, noise=0.3, seed=0):
    steps = np.arange(size)
    wave = 5 * np.sin(2 * np.pi * steps / 12)
    return 100 + 0.2 * steps + wave + np.random.default_rng(seed).normal(0, noise, size)
