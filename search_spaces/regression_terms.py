"""Validation of the regressor and intervention settings of `Arima` and `Sarima`."""

import datetime
from collections.abc import Iterable, Mapping
from typing import Any

from search_spaces.errors import InputError
from search_spaces.settings import (
    OneOrMany,
    make_enum_validator,
    make_integer_validator,
    parse_choices,
)

MAX_REGRESSOR_LAG = 1_000

type Regressors = str | tuple[str, ...]  # "all", "select" or names
type Interventions = str | tuple[tuple[str, str], ...]  # "detect" or pairs of a time and a kind
type InterventionTime = str | int | datetime.date
type InterventionsLike = (
    str | Mapping[InterventionTime, str] | OneOrMany[tuple[InterventionTime, str]]
)

_validate_kind = make_enum_validator("level_shift", "pulse")


def parse_regression_settings(
    regressors: Any, regressor_lags: Any, interventions: Any
) -> dict[str, object]:
    """Return the three validated settings by name."""
    validate_lag = make_integer_validator(0, MAX_REGRESSOR_LAG)
    return {
        "regressors": _parse_regressors(regressors),
        "regressor_lags": tuple(
            sorted(parse_choices("regressor_lags", regressor_lags, validate_lag))
        ),
        "interventions": _parse_interventions(interventions),
    }


def _parse_regressors(regressors: Any) -> Regressors:
    if isinstance(regressors, str) and regressors in ("all", "select"):
        return regressors
    if isinstance(regressors, list | tuple) and not regressors:
        return ()
    return parse_choices("regressors", regressors, _validate_regressor_name)


def _validate_regressor_name(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(
            f"{name} must be 'all', 'select' or names such as ['price', 'spend[t-2]']; got "
            f"{value!r}."
        )
    return value


def _parse_interventions(interventions: Any) -> Interventions:
    if isinstance(interventions, str) and interventions == "detect":
        return interventions
    if isinstance(interventions, Mapping):
        interventions = list(interventions.items())
    if isinstance(interventions, list | tuple):
        if not interventions:
            return ()
        if _is_pair(interventions):
            interventions = [interventions]
    return parse_choices("interventions", interventions, _validate_intervention)


def _is_pair(value: Any) -> bool:
    """Return whether `value` has the types of one (time, kind) pair."""
    if not (isinstance(value, list | tuple) and len(value) == 2):
        return False
    time, kind = value
    is_scalar = isinstance(time, str) or not isinstance(time, Iterable)
    return is_scalar and isinstance(kind, str)


def _validate_intervention(name: str, value: Any) -> tuple[str, str]:
    if not _is_pair(value):
        raise InputError(
            f"{name} must be 'detect', or map times to kinds as in "
            f"{{'2020-03': 'level_shift', '2021-07': 'pulse'}}; got {value!r}."
        )
    return str(value[0]), _validate_kind("The kind of an intervention", value[1])
