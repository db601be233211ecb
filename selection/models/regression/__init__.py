"""Direct multi-step regression on lag features, with one estimator for each lead."""

import itertools
from collections.abc import Sequence

from search_spaces import Regression
from selection.features.window import Window
from selection.models.family import Codec, Family, Json, SearchContext, Tags
from selection.models.lagged.config import get_trained_horizon, resolve_lag_settings
from selection.models.lagged.forecasting import backtest_lag_models
from selection.models.protocol import Forecasts, LocalModel
from selection.models.regression.candidate import (
    RegressionCandidate,
    describe_regression,
    hash_space,
)
from selection.models.regression.fitted import RegressionFit


def propose_candidates(space: Regression, context: SearchContext) -> list[RegressionCandidate]:
    """Return one candidate for each combination of estimator parameters and lag settings."""
    axes = resolve_lag_settings(space, context)
    common_fields = space, hash_space(space), get_trained_horizon(context), context.seed
    grid = itertools.product(
        range(len(space.list_parameter_combinations())),
        axes["lookback"],
        axes["transform"],
        axes["d"],
        axes["D"],
    )
    return [RegressionCandidate(*common_fields, *values) for values in grid]


def backtest_regressions(
    candidates: Sequence[RegressionCandidate], windows: Sequence[Window]
) -> list[Forecasts]:
    return backtest_lag_models(
        candidates, windows, lambda *pair: fit_regression(*pair)._lag_model, describe_regression
    )


def fit_regression(candidate: RegressionCandidate, window: Window) -> RegressionFit:
    return RegressionFit(candidate, window)


def _to_json(candidate: RegressionCandidate, codec: Codec) -> Json:
    return {
        "space": codec.dump(candidate.space),
        "leads": candidate.leads,
        "seed": candidate.seed,
        "point": candidate.parameter_index,
        "lookback": candidate.lookback,
        "transform": candidate.transform,
        "d": candidate.d,
        "D": candidate.D,
    }


def _from_json(saved: Json, codec: Codec) -> RegressionCandidate:
    space = codec.load(saved["space"])
    return RegressionCandidate(
        space,
        hash_space(space),
        leads=saved["leads"],
        seed=saved["seed"],
        parameter_index=saved["point"],
        lookback=saved["lookback"],
        transform=saved["transform"],
        d=saved["d"],
        D=saved["D"],
    )


FAMILY = Family[Regression, RegressionCandidate](
    names=("regression",),
    spaces=(Regression,),
    propose=propose_candidates,
    model=LocalModel(fit_regression, backtest_regressions),
    tags=Tags(regressors=("known", "observed")),
    to_json=_to_json,
    from_json=_from_json,
)
