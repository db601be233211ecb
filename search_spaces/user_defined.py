"""User-defined leaderboard rows: a forecaster to backtest, and a table of earlier forecasts."""

from dataclasses import dataclass
from typing import Any

from search_spaces.errors import InputError
from search_spaces.settings import (
    reject_unknown_settings,
    resolve_model_name,
    store_settings,
    validate_model_name,
)


@reject_unknown_settings()
@dataclass(frozen=True, init=False)
class Custom:
    """A user-defined forecaster, backtested on the same folds as every other model.

    Parameters
    ----------
    forecaster : callable or model
        A function ``(y, horizon)`` that receives the training values as a Series and returns
        `horizon` numbers, or a dict or DataFrame of them by probability, such as 0.1, 0.5 and 0.9.
        If it has a parameter `known`, that receives the past and future rows of the known
        regressors. Or a statsforecast or sktime model, which is copied for each training window.
    name : str, optional
        The model's name on the leaderboard. By default, the name of the function or class.

    Raises
    ------
    InputError
        If `forecaster` is a class, or is neither callable nor has `fit` and `predict`.

    Examples
    --------
    >>> from selection import Custom
    >>> def repeat_median(y, horizon):
    ...     return [y.median()] * horizon
    >>> Custom(repeat_median).name
    'repeat_median'
    """

    forecaster: Any
    name: str

    def __init__(self, forecaster: Any, name: str | None = None) -> None:
        if isinstance(forecaster, type):
            raise InputError(f"forecaster must be an instance. Write {forecaster.__name__}().")
        is_model = hasattr(forecaster, "fit") and hasattr(forecaster, "predict")
        if not (is_model or callable(forecaster)):
            raise InputError(
                "forecaster must be a function (y, horizon), or a statsforecast or sktime model; "
                f"got {forecaster!r}."
            )
        name = resolve_model_name(name, forecaster, "Custom")
        store_settings(self, forecaster=forecaster, name=name)


@reject_unknown_settings()
@dataclass(frozen=True, init=False, eq=False)
class Given:
    """Forecasts made earlier, such as a company's plan. They are ranked, but never recommended.

    Parameters
    ----------
    forecasts : DataFrame, path or file object
        A table with the time, the forecast, any id columns, and a column `origin` that holds the
        time at which each forecast was made. Without `origin`, the table is one forecast, made
        before its first time.
    name : str, default "Given"
        The name on the leaderboard.

    Raises
    ------
    InputError
        If `name` is blank. The table is validated by the search.

    Examples
    --------
    >>> import pandas as pd
    >>> from selection import Given, search
    >>> months = pd.date_range("2020-01", periods=24, freq="MS")
    >>> y = pd.Series(range(24), months)
    >>> plan = pd.DataFrame({"month": months[-3:], "forecast": [23, 24, 25]})
    >>> result = search(y, 3, spaces=["theta", Given(plan, "Plan")])
    >>> print(result.leaderboard.set_index("model").loc["Plan", "mae"])
    2.0
    """

    forecasts: Any
    name: str

    def __init__(self, forecasts: Any, name: str | None = None) -> None:
        name = "Given" if name is None else validate_model_name(name)
        store_settings(self, forecasts=forecasts, name=name)
