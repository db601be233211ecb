"""Validation of the arguments of a search, before any model is fitted."""

import math
import numbers
import os
import time
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from search_spaces import Given, Space
from search_spaces.settings import make_integer_validator, make_optional_validator
from selection.base.atomic_write import PathLike, ensure_writable_directory
from selection.base.errors import InputError
from selection.base.extras import require_extra
from selection.base.formatting import format_option, quote_value
from selection.data import Panel, TimeSeries
from selection.data.io.files import is_frame
from selection.data.weights import read_weights
from selection.ensemble.backtest import COMBINATION_NAME
from selection.evaluation.checkpoint import Checkpoint
from selection.evaluation.execution import ExecutionConfig
from selection.evaluation.folds import Splitter
from selection.evaluation.metrics import Metric, validate_metric
from selection.evaluation.rolling_origin import MAX_FOLDS, RollingOrigin
from selection.evaluation.spaces import DEFAULT_SPACES
from selection.models.codec import JsonCodec
from selection.models.registry import list_space_names, list_space_types
from selection.models.space_names import assign_unique_names
from selection.results.pooling import RECOMMENDED_ROW_NAME
from selection.results.requests import Table, validate_horizon
from selection.results.settings import VOLUME_WEIGHTS, SearchSettings, get_requested_families

RESERVED_ROW_NAMES = (COMBINATION_NAME, RECOMMENDED_ROW_NAME)

type Data = TimeSeries | Table | pd.Series | np.ndarray | Sequence[float | None]
type Spaces = Space | str | Iterable[Space | str] | None
type LeadWeights = Sequence[float] | np.ndarray | None
type SeriesWeights = str | Mapping[Any, float] | pd.Series | Table | None


def build_search_settings(
    horizon: object,
    spaces: Spaces,
    cv: Splitter | int | None,
    metric: Metric | None,
    holdout: object,
    seed: object,
    is_panel: bool,
) -> SearchSettings:
    """Validate the arguments that determine a search's result, and return them as settings."""
    return SearchSettings(
        validate_horizon(horizon),
        resolve_spaces(spaces, is_panel),
        resolve_splitter(cv),
        validate_metric(metric),
        make_optional_validator(make_integer_validator(1, 10**9))("holdout", holdout),
        make_integer_validator(0, 2**32 - 1)("seed", seed),
    )


def resolve_splitter(cv: Splitter | int | None) -> Splitter:
    """Return the splitter that `cv` denotes. A number is the number of rolling-origin folds."""
    if isinstance(cv, int | numbers.Real):
        return RollingOrigin(folds=make_integer_validator(1, MAX_FOLDS)("cv", cv))
    return RollingOrigin() if cv is None else cv


def resolve_spaces(
    spaces: Spaces, is_panel: bool, earlier_spaces: Sequence[object] = ()
) -> tuple[object, ...]:
    """Return the validated `spaces`, with names distinct from those of `earlier_spaces`."""
    named_spaces = assign_unique_names(
        [*earlier_spaces, *_validate_spaces(spaces)], RESERVED_ROW_NAMES
    )
    return tuple(_resolve_space(space, is_panel) for space in named_spaces[len(earlier_spaces) :])


def apply_lead_weights(settings: SearchSettings, lead_weights: LeadWeights) -> SearchSettings:
    """Return `settings` with the validated `lead_weights`, scaled so that the largest is 1."""
    if lead_weights is None:
        return replace(settings, lead_weights=None)
    is_sequence = isinstance(lead_weights, Iterable) and not isinstance(lead_weights, Mapping | Set)
    values = list(lead_weights) if is_sequence else []
    is_valid = all(
        isinstance(value, numbers.Real) and 0 <= float(value) < math.inf for value in values
    )
    if not is_valid or len(values) != settings.horizon or not any(values):
        raise InputError(
            f"lead_weights must be a list of {settings.horizon} numbers, one for each step of the "
            f"search's horizon, at least 0 and not all 0; got {quote_value(lead_weights)}."
        )
    if callable(settings.metric):
        raise InputError(
            "lead_weights cannot weight a metric function, which gets no leads. Pass the name of "
            "a metric, or lead_weights=None."
        )
    return replace(settings, lead_weights=tuple((np.array(values, float) / max(values)).tolist()))


def apply_series_weights(
    settings: SearchSettings, weights: SeriesWeights, panel: Panel
) -> SearchSettings:
    """Return `settings` with the validated `weights` of the series of `panel`."""
    if weights is None or (isinstance(weights, str) and weights == VOLUME_WEIGHTS):
        return replace(settings, weights=weights)
    is_path = isinstance(weights, str | os.PathLike) and Path(weights).expanduser().exists()
    if not (is_path or isinstance(weights, Mapping | pd.Series) or is_frame(weights)):
        raise InputError(
            f"{format_option('weights')} takes {VOLUME_WEIGHTS!r}, a mapping of id to weight, or "
            f"a table or existing file of ids and weights; got {quote_value(weights)}."
        )
    return replace(settings, weights=read_weights(weights, panel.series, panel.id_names))


def partition_spaces(spaces: Spaces) -> tuple[Spaces, list[Given]]:
    """Return the spaces to search and the `Given` spaces.

    If all of `spaces` are `Given`, the first item is None, which selects the default spaces.
    """
    if spaces is None or isinstance(spaces, str):
        return spaces, []
    all_spaces = list(spaces) if isinstance(spaces, Iterable) else [spaces]
    given_spaces = assign_unique_names(
        (space for space in all_spaces if isinstance(space, Given)), RESERVED_ROW_NAMES
    )
    model_spaces = [space for space in all_spaces if not isinstance(space, Given)]
    return None if given_spaces and not model_spaces else model_spaces, given_spaces


def set_preprocessing(data: TimeSeries, preprocess: object) -> TimeSeries:
    """Return `data` with the option `preprocess`. Raise `InputError` unless it is a boolean."""
    if not isinstance(preprocess, bool | np.bool_):
        raise InputError(f"preprocess must be True or False; got {preprocess!r}.")
    return data if data.preprocess == preprocess else replace(data, preprocess=bool(preprocess))


def validate_n_jobs(n_jobs: int | None) -> int | None:
    """Return `n_jobs` if it is None or a non-zero integer. Raise `InputError` if not."""
    if n_jobs is not None and (not isinstance(n_jobs, numbers.Integral) or n_jobs == 0):
        raise InputError(
            f"n_jobs must be a number of workers, or -1 for every core; got {n_jobs!r}."
        )
    return n_jobs


def build_execution_config(
    settings: SearchSettings,
    n_jobs: int | None,
    time_limit: float | None,
    checkpoint: PathLike | None,
) -> ExecutionConfig:
    """Validate how a search is to run, create any checkpoint directory and set the deadline."""
    if time_limit is not None and not (
        isinstance(time_limit, numbers.Real) and 0 < time_limit < math.inf
    ):
        raise InputError(f"time_limit must be a positive number of seconds; got {time_limit!r}.")
    if checkpoint is not None and not (isinstance(checkpoint, str | os.PathLike) and checkpoint):
        raise InputError(f"checkpoint must be the path of a directory; got {checkpoint!r}.")
    checkpoint_store = None
    if checkpoint is not None:
        codec = JsonCodec(settings.get_user_objects())
        checkpoint_store = Checkpoint.from_directory(
            ensure_writable_directory(checkpoint), codec, settings.compute_fingerprint()
        )
    return ExecutionConfig(
        validate_n_jobs(n_jobs),
        None if time_limit is None else time.monotonic() + float(time_limit),
        checkpoint_store,
    )


def _validate_spaces(requested: Spaces) -> tuple[object, ...]:
    """Return `requested` as a tuple of registered spaces or names whose extras are installed."""
    if requested is None:
        return (DEFAULT_SPACES,)
    spaces = (
        tuple(requested)
        if isinstance(requested, Iterable) and not isinstance(requested, str)
        else (requested,)
    )
    if not spaces:
        raise InputError("spaces is empty. Pass at least one space, or omit it for the default.")
    names, space_types = list_space_names(), list_space_types()
    for space in spaces:
        if space not in (DEFAULT_SPACES, *names) and (
            space is None or type(space) not in space_types
        ):
            raise InputError(
                f"spaces takes spaces such as Sarima(), or the names {DEFAULT_SPACES}, "
                f"{', '.join(names)}; got {space!r}."
            )
        for family in get_requested_families([space]):
            if family.tags.extra:
                name = repr(space) if isinstance(space, str) else type(space).__name__
                require_extra(f"The space {name}", *family.tags.extra)
    return spaces


def _resolve_space(space: object, is_panel: bool) -> object:
    """Return `space` as completed by its family, or unchanged if it names no family."""
    families = get_requested_families([space])
    return families[0].resolve_space(space, is_panel) if families else space
