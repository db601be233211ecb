"""The search space of gradient-boosted trees on lag, calendar and regressor features."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass

from search_spaces.errors import InputError
from search_spaces.ranges import RANGE_TYPES, Axis, FloatRange, IntRange, count_values
from search_spaces.settings import (
    OneOrMany,
    make_float_validator,
    make_integer_validator,
    make_optional_validator,
    parse_axis,
    reject_unknown_settings,
    store_settings,
)
from search_spaces.training_settings import DEFAULT_TRIAL_COUNT

MAX_MODEL_COUNT = 200  # Combinations of the settings, or trials.

# LightGBM's names of each setting (its documentation, "Parameters").
LIGHTGBM_NAMES = {
    "trees": (
        *("num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_round"),
        *("num_rounds", "nrounds", "num_boost_round", "n_estimators", "max_iter"),
    ),
    "leaves": ("num_leaves", "num_leaf", "max_leaves", "max_leaf", "max_leaf_nodes"),
    "learning_rate": ("shrinkage_rate", "eta"),
    "min_leaf": (
        *("min_data_in_leaf", "min_data_per_leaf", "min_data"),
        *("min_child_samples", "min_samples_leaf"),
    ),
    "feature_fraction": ("sub_feature", "colsample_bytree"),
    "bagging_fraction": ("sub_row", "subsample", "bagging"),
    "lambda_l1": ("reg_alpha", "l1_regularization"),
    "lambda_l2": ("reg_lambda", "lambda", "l2_regularization"),
}
ALIASES = {alias: name for name, aliases in LIGHTGBM_NAMES.items() for alias in aliases}
KEYWORD_HINTS = {
    "max_features": "Write feature_fraction=0.5.",
    **dict.fromkeys(("max_trials", "n_trials"), "Write trials=20."),
    **dict.fromkeys(("seed", "random_state"), "Pass seed to search."),
}


@reject_unknown_settings(KEYWORD_HINTS, ALIASES)
@dataclass(frozen=True, init=False)
class Boosting:
    """LightGBM on lags, the calendar and regressors. In a panel it is a global model.

    One value fixes a setting, and several values or a range search it. LightGBM's own names of the
    settings, such as `n_estimators`, `num_leaves` and `reg_lambda`, are accepted too.

    Parameters
    ----------
    trees : int, None, iterable of them or IntRange, default None
        The number of trees, at most 5,000. None derives it from the size of the data.
    leaves : int, None, iterable of them or IntRange, default None
        The maximum number of leaves of a tree, 2 to 1,024. None derives it from the size of the
        data.
    learning_rate : float, iterable of float or FloatRange, default 0.1
        The shrinkage of each tree, in (0, 1].
    min_leaf : int, iterable of int or IntRange, default 40
        The minimum number of examples in a leaf.
    feature_fraction : float, iterable of float or FloatRange, default 0.5
        The fraction of the features that a tree may use, in (0, 1].
    max_depth : int, iterable of int or IntRange, default -1
        The maximum depth of a tree. A value below 1 sets no limit.
    bagging_fraction : float, iterable of float or FloatRange, default 1.0
        The fraction of the examples that is drawn for each tree, in (0, 1].
    lambda_l1 : float, iterable of float or FloatRange, default 0.0
        The L1 penalty on the values of the leaves.
    lambda_l2 : float, iterable of float or FloatRange, default 0.0
        The L2 penalty on the values of the leaves.
    trials : int, optional
        The number of models to draw if a setting is a range: by default 12, and at most 200.
        Without a range, every combination is tried.

    Raises
    ------
    InputError
        If a setting is unknown or has an invalid value, or there are over 200 combinations.

    Examples
    --------
    >>> from selection import Boosting
    >>> Boosting(trees=[100, 300], learning_rate=0.05).trees
    (100, 300)
    """

    trees: Axis[int | None]
    leaves: Axis[int | None]
    learning_rate: Axis[float]
    min_leaf: Axis[int]
    feature_fraction: Axis[float]
    max_depth: Axis[int]
    bagging_fraction: Axis[float]
    lambda_l1: Axis[float]
    lambda_l2: Axis[float]
    trials: int | None  # None unless a setting is a range

    def __init__(
        self,
        *,
        trees: OneOrMany[int | None] | IntRange = None,
        leaves: OneOrMany[int | None] | IntRange = None,
        learning_rate: OneOrMany[float] | FloatRange = 0.1,
        min_leaf: OneOrMany[int] | IntRange = 40,
        feature_fraction: OneOrMany[float] | FloatRange = 0.5,
        max_depth: OneOrMany[int] | IntRange = -1,
        bagging_fraction: OneOrMany[float] | FloatRange = 1.0,
        lambda_l1: OneOrMany[float] | FloatRange = 0.0,
        lambda_l2: OneOrMany[float] | FloatRange = 0.0,
        trials: int | None = None,
    ) -> None:
        validate_penalty = make_float_validator(0, 1e6)
        store_settings(
            self,
            trees=parse_axis(
                "trees", trees, make_optional_validator(make_integer_validator(1, 5_000))
            ),
            leaves=parse_axis(
                "leaves", leaves, make_optional_validator(make_integer_validator(2, 1_024))
            ),
            learning_rate=parse_axis("learning_rate", learning_rate, _validate_fraction),
            min_leaf=parse_axis("min_leaf", min_leaf, make_integer_validator(1, 100_000)),
            feature_fraction=parse_axis("feature_fraction", feature_fraction, _validate_fraction),
            max_depth=parse_axis("max_depth", max_depth, make_integer_validator(-1, 1_024)),
            bagging_fraction=parse_axis("bagging_fraction", bagging_fraction, _validate_fraction),
            lambda_l1=parse_axis("lambda_l1", lambda_l1, validate_penalty),
            lambda_l2=parse_axis("lambda_l2", lambda_l2, validate_penalty),
        )
        store_settings(self, trials=_resolve_trial_count(get_axes(self), trials))


def get_axes(space: Boosting) -> dict[str, Axis[object]]:
    """Return the values to search for each hyperparameter of `space`."""
    return {name: axis for name, axis in vars(space).items() if name != "trials"}


def _resolve_trial_count(axes: Mapping[str, Axis[object]], trials: object) -> int | None:
    """Return the number of trials if one of `axes` is a range, or None for a valid grid."""
    if any(isinstance(axis, RANGE_TYPES) for axis in axes.values()):
        validate_count = make_integer_validator(1, MAX_MODEL_COUNT)
        return DEFAULT_TRIAL_COUNT if trials is None else validate_count("trials", trials)
    if trials is not None:
        raise InputError(
            f"trials={trials!r} needs a setting that is a FloatRange or an IntRange. Without one, "
            "every combination is tried. Omit trials, or pass a range."
        )
    if (model_count := math.prod(map(count_values, axes.values()))) > MAX_MODEL_COUNT:
        raise InputError(
            f"A Boosting may span at most {MAX_MODEL_COUNT:,} models; this one spans "
            f"{model_count:,}. Pass fewer values, or a range."
        )
    return None


def _validate_fraction(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 < float(value) <= 1:
        raise InputError(f"{name} must be a number above 0 and at most 1; got {value!r}.")
    return float(value)
