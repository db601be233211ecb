"""The search of a `KerasModel` space. Building each trial's model reveals its hyperparameters."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from search_spaces import KerasModel
from search_spaces.ranges import compute_quantile, count_values
from search_spaces.training_settings import MAX_TRIAL_COUNT, validate_grid_size
from selection.base.errors import FitError
from selection.models.family import Evaluate, SearchContext
from selection.models.keras_model.building import InputSizes, build_model, create_hyperparameters
from selection.models.keras_model.candidate import KerasCandidate, ModelBuilder
from selection.models.lagged.config import get_trained_horizon, resolve_lag_settings
from selection.models.lagged.encoding import count_lag_inputs
from selection.models.neural.study import SearchDomain
from selection.models.neural.tuning import build_epoch_axis, run_tuner
from selection.models.user_objects import hash_object

# Proposing a trial builds its model, and the time limit is checked only when a round is backtested.
MAX_ROUND_SIZE = 24


def tune_models(space: KerasModel, context: SearchContext, evaluate: Evaluate) -> None:
    """Search `space`, passing each round of candidates to `evaluate`."""
    axes = resolve_lag_settings(space, context)
    axes |= {"batch_size": space.batch_size, "epochs": build_epoch_axis(space)}
    code_hash, horizon = hash_object(space.build_model), get_trained_horizon(context)
    builder = ModelBuilder(space, space.name, code_hash, (), horizon, context.seed)
    create_candidate = partial(_create_candidate, builder, context)
    defaults = create_hyperparameters(builder)
    create_candidate({name: compute_quantile(axis, 1) for name, axis in axes.items()}, defaults)
    if space.trials is None:
        sizes = [
            *map(count_values, axes.values()),
            *(len(list(hp.values)) for hp in defaults.space),
        ]
        validate_grid_size(int(math.prod(sizes)))
    domain = SearchDomain(axes, create_candidate, defaults.space, MAX_ROUND_SIZE)
    run_tuner(space.tuner, [domain], space.trials or MAX_TRIAL_COUNT, context.seed, evaluate)


def _create_candidate(
    builder: ModelBuilder, context: SearchContext, settings: Mapping[str, Any], hp: Any
) -> KerasCandidate:
    """Build the model of the trial `hp`, and add the hyperparameters that it declares to `hp`.

    The candidate has only the values that the model requested, so equal models are trained once.
    """
    builder = replace(builder, values=tuple(hp.values.items()))
    requested = create_hyperparameters(builder)
    feature_count = count_lag_inputs(context.seasons, context.regressor_count)
    sizes = InputSizes(settings["lookback"], feature_count, 2 * context.known_count)
    leads, parameter_count = builder.horizon, 0
    with suppress(FitError):  # The backtest builds the model again, and records the failure.
        model, (leads, *_) = build_model(builder, sizes, requested)
        parameter_count = model.count_params()
    hp.merge(requested, overwrite=False)
    names = [entry.name for entry in requested.space if requested.is_active(entry)]
    values = {name: requested.values[name] for name in names}
    return KerasCandidate(
        replace(builder, values=tuple(values.items())),
        full_epochs=settings["epochs"],
        patience=builder.space.patience,
        leads=leads,
        parameter_count=parameter_count,
        **settings,
    )
