"""The training window: the part of one series that is available at a forecast origin."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from selection.base.arrays import FloatArray
from selection.base.errors import FitError
from selection.data.holidays import Holidays
from selection.data.retail import PeriodLengths
from selection.data.series import Bounds, slice_time_grid

_CACHE_MISS = object()
_HISTORY_MEMO_KEY = "history memo"


@dataclass(frozen=True, eq=False)
class Window:
    """The inputs that are available to a model at one origin. It holds no future target values."""

    y: FloatArray  # (n,), NaN in gaps, which may include either end
    known: FloatArray  # (n + horizon, k), finite, text one-hot encoded
    observed: FloatArray  # (n, j), NaN in gaps, text one-hot encoded
    known_names: tuple[str, ...]
    observed_names: tuple[str, ...]
    seasons: tuple[int, ...]  # ascending, each above 1
    # Steps to forecast. It is 0 in the window of the full series, which requests only metadata.
    horizon: int
    start: int = 0  # index of y[0] in the full series
    # False: keep the previous window's parameters and apply them to this one.
    refit: bool = True
    # The time index, starting at the first step of the full series.
    grid: pd.Index = field(default_factory=lambda: pd.RangeIndex(1))
    holidays: Holidays = field(default_factory=Holidays)
    bounds: Bounds = (None, None)  # user-defined (lower, upper)
    # The attributes of the series that do not change over time, by column name.
    static: Mapping[str, float | str] = field(default_factory=dict)
    week_label: str = "end"  # as in TimeSeries; see `compute_day_edges`
    preprocess: bool = True  # False: every model takes the values as they are.
    period_lengths: PeriodLengths | None = None  # if the months stand for retail periods
    _memo: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def season_length(self) -> int:
        """The shortest seasonal period, or 1 without one."""
        return self.seasons[0] if self.seasons else 1

    @cached_property
    def times(self) -> pd.Index:
        """The index (n + horizon,): timestamps in the series' time zone, or step numbers."""
        return slice_time_grid(self.grid, self.start, self.start + len(self.y) + self.horizon)

    def get_recent(self, length: int) -> Window:
        """Return the last `length` steps at most, without leading gaps.

        Raises `FitError` if those steps have no observations.
        """
        if 0 < len(self.y) <= length and not math.isnan(self.y[0]):
            return self  # A copy would compute every memoized result again.
        return self.memoize(
            ("recent", min(length, len(self.y))), lambda: self._slice_recent(length)
        )

    def extend_horizon(self, known: FloatArray) -> Window:
        """Return a copy that forecasts one step for each row of `known` (horizon, k)."""
        rows = np.concatenate([self.known[: len(self.y)], known])
        extended = replace(self, known=rows, horizon=len(known))
        extended._memo[_HISTORY_MEMO_KEY] = self.memoize(_HISTORY_MEMO_KEY, dict)
        return extended

    def memoize[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return `compute()`, cached on this window under `key` and so shared by all candidates."""
        value = self._memo.get(key, _CACHE_MISS)  # Keys are slow to hash, so look up only once.
        if value is _CACHE_MISS:
            value = self._memo[key] = compute()
        return value

    def memoize_history[T](self, key: str, compute: Callable[[], T]) -> T:
        """Like `memoize`, for a result that does not depend on the horizon or its regressors.

        The copies from `extend_horizon` share it, so a what-if forecast does not compute it again.
        """
        memo: dict[str, T] = self.memoize(_HISTORY_MEMO_KEY, dict)
        if key not in memo:
            memo[key] = compute()
        return memo[key]

    def __getstate__(self) -> dict[str, Any]:
        """Return the state to pickle. Of the cache, only the small `memoize_history` is kept."""
        return vars(self) | {
            "_memo": {_HISTORY_MEMO_KEY: {**self._memo.get(_HISTORY_MEMO_KEY, {})}}
        }

    def _slice_recent(self, length: int) -> Window:
        offset = max(len(self.y) - length, 0)
        observed_indices = np.flatnonzero(~np.isnan(self.y[offset:]))
        if not len(observed_indices):
            raise FitError("the training window has no observations")
        offset += int(observed_indices[0])
        return replace(
            self,
            y=self.y[offset:],
            known=self.known[offset:],
            observed=self.observed[offset:],
            start=self.start + offset,
        )
