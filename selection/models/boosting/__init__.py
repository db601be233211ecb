"""LightGBM on lag, calendar and regressor features, trained on all series of a panel at once.

One model serves every lead. `training` samples the examples and grows the trees, `errors` turns
their out-of-sample errors into quantiles, and `model` forecasts.
"""

import itertools
from collections.abc import Iterable
from typing import Any

from pandas.tseries.frequencies import to_offset

from search_spaces import Boosting
from search_spaces.boosting import get_axes
from search_spaces.ranges import compute_quantile
from selection.base.side_effects import import_without_side_effects
from selection.features.calendar import (
    MAX_DAILY_STEP_DAYS,
    MAX_MONTHLY_STEP_DAYS,
    MAX_WEEKLY_STEP_DAYS,
    compute_mean_step_days,
)
from selection.features.lags import FIXED_FEATURE_NAMES, MAX_LAGGED_REGRESSORS
from selection.features.window import Window
from selection.models.boosting.candidate import BoostingCandidate
from selection.models.boosting.model import backtest_candidates, restore_model, train_model
from selection.models.boosting.training import adjust_window
from selection.models.boosting.trees import import_lightgbm
from selection.models.family import Codec, Defaults, Family, Json, SearchContext, StateSchema, Tags
from selection.models.protocol import CandidateMetadata, GlobalModel
from selection.preprocessing.target import Target
from selection.preprocessing.windows import AdjustedWindow

# The minimum training data with which a default search includes the family.
MIN_DAILY_STEPS = 84  # steps of a day or less that are not zero
MIN_WEEKLY_STEPS = 40  # in the first fold of a series that shows over a year
MIN_OTHER_STEPS = 300  # of any other kind, in one series
MIN_PANEL_STEPS = 1_000  # of all the series together
MIN_STEPS_PER_SERIES = 18  # in a panel's median series

PARAMETER_COUNT = 1_000  # nominal: it loses a tie with any statistical model

_DEFAULTS = {name: compute_quantile(axis, 0) for name, axis in get_axes(Boosting()).items()}
_SAVED_KEYS = (
    *("horizon", "seed", "trees", "leaves", "learning_rate", "min_leaf", "feature_fraction"),
    *("max_depth", "bagging_fraction", "lambda_l1", "lambda_l2"),
)


def is_enabled_by_default(context: SearchContext) -> bool:
    """Return whether there is enough training data for a default search to include the trees."""
    step = compute_mean_step_days(to_offset(context.frequency)) if context.frequency else 0.0
    is_large_panel = (
        context.series_count > 1
        and context.series_count * context.min_observation_count >= MIN_PANEL_STEPS
    )
    if is_large_panel and step < MAX_MONTHLY_STEP_DAYS:
        return context.min_observation_count >= MIN_STEPS_PER_SERIES
    if 0 < step < MAX_DAILY_STEP_DAYS:
        return context.min_observation_count * context.nonzero_fraction >= MIN_DAILY_STEPS
    if 0 < step < MAX_WEEKLY_STEP_DAYS:
        return (
            context.min_observation_count * context.nonzero_fraction >= MIN_WEEKLY_STEPS
            and context.series_length * step > 365
        )
    return context.min_observation_count >= MIN_OTHER_STEPS


def resolve_space(space: Boosting | str, is_panel: bool) -> Boosting | str:
    """Return `space`. Raises `InputError` if LightGBM cannot be loaded."""
    import_lightgbm()
    return space


def propose_candidates(space: Boosting, context: SearchContext) -> list[BoostingCandidate]:
    """Return a candidate for each combination of the settings, or for each of `space.trials`.

    The trials are a Latin hypercube sample, which covers every range evenly.
    """
    axes = get_axes(space)
    rows: Iterable[Iterable[Any]]
    if space.trials is None:
        rows = itertools.product(*(vars(space)[name] for name in axes))
    else:
        qmc = import_without_side_effects("scipy.stats.qmc")
        points = qmc.LatinHypercube(len(axes), rng=context.seed % 2**32).random(space.trials)
        rows = dict.fromkeys(
            tuple(map(compute_quantile, axes.values(), point, strict=True)) for point in points
        )
    return [
        BoostingCandidate(context.horizon, context.seed, **dict(zip(axes, row, strict=True)))
        for row in rows
    ]


def describe_candidate(candidate: BoostingCandidate, window: Window) -> CandidateMetadata:
    """Return the metadata of `candidate`, whose name lists the settings that are not defaults."""
    settings = candidate.hyperparameters
    changed = [f"{name}={value}" for name, value in settings.items() if value != _DEFAULTS[name]]
    return CandidateMetadata(
        f"Boosting({', '.join(changed)})" if changed else "Boosting",
        PARAMETER_COUNT,
        regressors=window.known_names + window.observed_names[:MAX_LAGGED_REGRESSORS],
        is_automatic=not changed,
    )


def preprocess_target(candidate: BoostingCandidate, window: Window) -> AdjustedWindow:
    """Return `window` as the trees receive it, before any square root."""
    adjusted = adjust_window(window)
    target = Target.from_window(adjusted.window, use_square_root=False).mask_closures()
    return adjusted.replace_values(target.window.y)


def _to_json(candidate: BoostingCandidate, codec: Codec) -> Json:
    return {key: getattr(candidate, key) for key in _SAVED_KEYS}


def _from_json(saved: Json, codec: Codec) -> BoostingCandidate:
    settings: Json = _DEFAULTS | saved  # Formats 1 to 6 lack the last four keys.
    return BoostingCandidate(**{key: settings[key] for key in _SAVED_KEYS})


FAMILY = Family[Boosting, BoostingCandidate](
    names=("boosting",),
    spaces=(Boosting,),
    defaults=Defaults(is_enabled=is_enabled_by_default),
    resolve_space=resolve_space,
    propose=propose_candidates,
    model=GlobalModel(
        train_model,
        restore_model,
        backtest_candidates,
        describe_candidate,
        preprocess=preprocess_target,
    ),
    tags=Tags(regressors=("known", "observed"), prior_weight=4),
    to_json=_to_json,
    from_json=_from_json,
    get_state_schema=lambda candidate: StateSchema(version=3, feature_names=FIXED_FEATURE_NAMES),
)
