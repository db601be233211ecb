"""The search of a `Recurrent` space. Each cell type has a study, and an even share of trials."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from search_spaces import Recurrent
from search_spaces.training_settings import DEFAULT_EPOCHS
from selection.models.family import Evaluate, SearchContext
from selection.models.lagged.config import get_trained_horizon, resolve_lag_settings
from selection.models.neural.study import SearchDomain
from selection.models.neural.tuning import build_epoch_axis, run_tuner
from selection.models.recurrent.candidate import NetworkCandidate

DEFAULT_GLOBAL_EPOCHS = 8
# Settings that a global network does not use.
GLOBAL_AXES = {"strategy": ("vector",), "transform": (None,), "d": (0,), "D": (0,)}
TUNED_SETTINGS = (
    "strategy",
    "units",
    "layers",
    "activation",
    "dropout",
    "learning_rate",
    "batch_size",
    "stateful",
)


def tune_networks(space: Recurrent, context: SearchContext, evaluate: Evaluate) -> None:
    """Search `space`, passing each round of candidates to `evaluate`."""
    axes = _build_axes(space, context)
    domains = [
        SearchDomain(axes, partial(_create_candidate, cell, space, context)) for cell in space.cell
    ]
    run_tuner(space.tuner, domains, space.trials, context.seed, evaluate)


def _build_axes(space: Recurrent, context: SearchContext) -> dict[str, Any]:
    """Return the values to search for each setting."""
    axes = {name: getattr(space, name) for name in TUNED_SETTINGS}
    axes |= resolve_lag_settings(space, context) | (GLOBAL_AXES if space.pooled else {})
    axes["epochs"] = build_epoch_axis(
        space, DEFAULT_GLOBAL_EPOCHS if space.pooled else DEFAULT_EPOCHS
    )
    # Each axis, even a fixed one, advances the oracle's seed and so changes a seed's trials.
    if True in space.bidirectional:
        axes["bidirectional"] = space.bidirectional
    return axes


def _create_candidate(
    cell: str, space: Recurrent, context: SearchContext, settings: Mapping[str, Any], _: Any
) -> NetworkCandidate:
    is_global = bool(space.pooled)
    return NetworkCandidate(
        cell,
        patience=space.patience,
        full_epochs=settings["epochs"],
        horizon=context.horizon if is_global else get_trained_horizon(context),
        seed=context.seed,
        pooled=is_global,
        **settings,
    )
