"""The search space of scikit-learn regressors on lag features."""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from search_spaces.errors import InputError
from search_spaces.lag_settings import LAG_KEYWORD_HINTS, parse_lag_settings
from search_spaces.settings import (
    OneOrMany,
    reject_unknown_settings,
    store_settings,
    validate_model_name,
)

MAX_MODEL_COUNT = 5_000  # Combinations of the settings and `params`.

KEYWORD_HINTS = LAG_KEYWORD_HINTS | {
    **dict.fromkeys(("param_grid", "alpha"), "Write params={'alpha': [1, 10]}."),
    **dict.fromkeys(("model", "regressor"), "Write estimator=RandomForestRegressor()."),
}


@reject_unknown_settings(KEYWORD_HINTS)
@dataclass(frozen=True, init=False)
class Regression:
    """Direct multi-step regression: one estimator for each lead, on lags and regressors.

    One value fixes a setting, and several values search it.

    Parameters
    ----------
    estimator : scikit-learn regressor, optional
        It is cloned for each fit. The default is a ridge regression that selects its penalty on
        each training window.
    params : dict, optional
        A parameter grid as in `GridSearchCV`. A single value may stand for a list of one. The
        default ridge takes "alpha".
    lookback : int or iterable of int, optional
        The number of lags that the model reads, at most 1,024. By default one and two seasons, or 6
        and 12 without a season.
    transform : {None, "auto", "log", "boxcox"} or iterable of them, default (None, "auto")
        The variance-stabilizing transform. "auto" takes logs if all values are positive.
    d : {0, 1} or iterable of them, default both
        The order of differencing.
    D : {0, 1} or iterable of them, optional
        The order of seasonal differencing. By default 0, and also 1 given three seasons of data.
    name : str, optional
        Replaces the estimator's class name on the leaderboard.

    Raises
    ------
    InputError
        If a setting is unknown or has an invalid value, or there are over 5,000 combinations.

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> from selection import Regression
    >>> space = Regression(KNeighborsRegressor(), {"n_neighbors": [3, 10]}, lookback=12)
    >>> space.list_parameter_combinations()
    [{'n_neighbors': 3}, {'n_neighbors': 10}]
    """

    estimator: Any
    params: Mapping[str, tuple[Any, ...]]
    lookback: tuple[int, ...] | None
    transform: tuple[str | None, ...]
    d: tuple[int, ...]
    D: tuple[int, ...] | None
    name: str | None

    def __init__(
        self,
        estimator: Any = None,
        params: Mapping[str, Any] | None = None,
        *,
        lookback: OneOrMany[int] | None = None,
        transform: OneOrMany[str | None] = (None, "auto"),
        d: OneOrMany[int] = (0, 1),
        D: OneOrMany[int] | None = None,
        name: str | None = None,
    ) -> None:
        store_settings(
            self,
            **parse_lag_settings(lookback, transform, d, D),
            estimator=_validate_estimator(estimator),
            params=_parse_parameter_grid(estimator, {} if params is None else params),
            name=None if name is None else validate_model_name(name),
        )
        # At None, lookback and D get up to two values each from the data.
        axes = (self.lookback, self.transform, self.d, self.D, *self.params.values())
        if (model_count := math.prod(len(axis) if axis else 2 for axis in axes)) > MAX_MODEL_COUNT:
            raise InputError(
                f"A Regression may span at most {MAX_MODEL_COUNT:,} models; this one spans up to "
                f"{model_count:,}. Pass fewer values in params or lookback."
            )

    def __hash__(self) -> int:
        return hash((tuple(self.params), self.lookback, self.transform, self.d, self.D))

    @property
    def title(self) -> str:
        """The prefix of its models' names on the leaderboard."""
        return self.name or ("Ridge" if self.estimator is None else type(self.estimator).__name__)

    def list_parameter_combinations(self) -> list[dict[str, Any]]:
        """Return every combination of `params`, each as a dict by parameter name."""
        combinations = itertools.product(*self.params.values())
        return [dict(zip(self.params, values, strict=True)) for values in combinations]


def _validate_estimator(estimator: Any) -> Any:
    """Return `estimator` if it is None or a scikit-learn regressor. Raise `InputError` if not."""
    if isinstance(estimator, type):
        name = estimator.__name__
        raise InputError(f"estimator must be an instance; got the class {name}. Write {name}().")
    methods = ("fit", "predict", "get_params", "set_params")
    if estimator is not None and not all(hasattr(estimator, method) for method in methods):
        raise InputError(
            f"estimator must be a scikit-learn regressor, with {', '.join(methods)}; got "
            f"{estimator!r}. Pass one such as RandomForestRegressor(), or None for a ridge."
        )
    get_tags = getattr(estimator, "__sklearn_tags__", None)
    if get_tags and get_tags().estimator_type == "classifier":
        raise InputError(
            f"estimator must be a regressor; {type(estimator).__name__} is a classifier."
        )
    return estimator


def _parse_parameter_grid(estimator: Any, params: Any) -> dict[str, tuple[Any, ...]]:
    """Return the values of each of `params`, whose names must be parameters of `estimator`."""
    if not isinstance(params, Mapping):
        raise InputError(
            f"params must be a dict such as {{'alpha': [1, 10]}}; got {params!r}. "
            "For several grids, pass several Regression spaces to the search."
        )
    estimator_name = "The default ridge" if estimator is None else type(estimator).__name__
    names = ["alpha"] if estimator is None else list(estimator.get_params())
    for name in params:
        if name not in names:
            raise InputError(
                f"{estimator_name} has no parameter {name!r}. It has {', '.join(names)}."
            )
    grid = {name: _parse_parameter_values(name, values) for name, values in params.items()}
    if estimator is None:
        for alpha in grid.get("alpha", ()):
            if not (hasattr(alpha, "__float__") and 0 < alpha < math.inf):
                raise InputError(f"alpha must be a number above zero; got {alpha!r}.")
    return grid


def _parse_parameter_values(name: str, values: Any) -> tuple[Any, ...]:
    """Return the values to try for `params[name]`, truncated just above MAX_MODEL_COUNT."""
    # Ensembles are iterable, and so are the dicts that some parameters take.
    is_single_value = isinstance(values, str | Mapping) or hasattr(values, "get_params")
    if is_single_value or not isinstance(values, Iterable):
        return (values,)
    first_values = tuple(itertools.islice(values, MAX_MODEL_COUNT + 1))
    if not first_values:
        raise InputError(f"params[{name!r}] is empty. Pass at least one value.")
    return first_values
