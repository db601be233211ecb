"""The lag settings of a candidate: their defaults, validation and description."""

from typing import Any, Protocol

from search_spaces import KerasModel, Recurrent, Regression
from search_spaces.ranges import get_extremes
from selection.base.arrays import FloatArray
from selection.base.errors import InputError
from selection.features.window import Window
from selection.models.family import SearchContext

# Eight weeks of days, or a year of weeks. Longer cycles reach a model through its Fourier terms.
MAX_DEFAULT_LOOKBACK = 56
NONSEASONAL_LOOKBACK = 12
# A week of hours. Beyond it, a model forecasts recursively from its own forecasts.
MAX_LEADS = 168

type LagSpace = KerasModel | Recurrent | Regression


class LagConfig(Protocol):
    """The candidate fields that determine its lag features and targets."""

    @property
    def lookback(self) -> int: ...

    @property
    def leads(self) -> int:
        """The number of steps that one pass of the model forecasts."""

    @property
    def transform(self) -> str | None: ...

    @property
    def d(self) -> int: ...

    @property
    def D(self) -> int: ...


def _validate_space(space: LagSpace, context: SearchContext) -> None:
    """Raise `InputError` if no candidate of `space` could be fitted."""
    min_lookback = get_extremes(space.lookback or (1,))[0]
    if space.lookback and min_lookback >= context.min_observation_count:
        raise InputError(
            f"lookback must be shorter than every training window; it is {min_lookback:,} "
            f"and the shortest window has {context.min_observation_count:,} observations. "
            f"Use lookback={_get_max_span(context)}, or omit lookback."
        )
    if not context.seasons and space.D == (1,):
        raise InputError(
            "D=1 takes seasonal differences, and this series has no season. "
            "Pass season_length to the search, or omit D."
        )


def resolve_lag_settings(space: LagSpace, context: SearchContext) -> dict[str, Any]:
    """Validate `space`, and return the values to search for lookback, transform, d and D."""
    _validate_space(space, context)
    m = context.seasons[0] if context.seasons else 1
    seasonal_differences = (0, 1) if context.min_observation_count >= 3 * m else (0,)
    return {
        "lookback": space.lookback or _get_default_lookbacks(m, context),
        "transform": space.transform,
        "d": space.d,
        "D": (space.D or seasonal_differences) if m > 1 else (0,),
    }


def get_trained_horizon(context: SearchContext) -> int:
    """Return the number of leads to train a direct multi-step model for."""
    return min(context.horizon, _get_max_span(context), MAX_LEADS)


def resolve_transform_name(candidate: LagConfig, y: FloatArray) -> str | None:
    """Return `candidate.transform`, with "auto" resolved to "log" if `y` is positive, else None."""
    if candidate.transform != "auto":
        return candidate.transform
    return None if (y <= 0).any() else "log"


def describe_lag_settings(candidate: LagConfig, window: Window) -> str:
    """Return the lag settings as part of a model name, such as "lookback 24, log+diff"."""
    steps = [
        resolve_transform_name(candidate, window.y),
        candidate.d and "diff",
        candidate.D and "sdiff",
    ]
    return f"lookback {candidate.lookback}, {'+'.join(step for step in steps if step) or 'levels'}"


def _get_default_lookbacks(m: int, context: SearchContext) -> tuple[int, ...]:
    """Return the default lookbacks for the period `m`: up to two cycles, and half of that."""
    seasonal_lookback = 2 * m if 2 * m <= MAX_DEFAULT_LOOKBACK else m
    max_lookback = min(
        seasonal_lookback if m >= 4 else NONSEASONAL_LOOKBACK,
        MAX_DEFAULT_LOOKBACK,
        _get_max_span(context),
    )
    return tuple(sorted({max(max_lookback // 2, 1), max_lookback}))


def _get_max_span(context: SearchContext) -> int:
    """Return a quarter of the shortest training window, the default limit on lags and on leads.

    A seasonal difference uses at most a third of that window, so training examples remain.
    """
    return max(context.min_observation_count // 4, 1)
