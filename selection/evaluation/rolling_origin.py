"""The rolling-origin splitter, and the rules for its default origins."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from search_spaces.settings import make_integer_validator, make_optional_validator
from selection.base.arrays import FloatArray, IntArray
from selection.base.errors import InputError
from selection.features.seasonality import MIN_SEASONAL_CYCLES

MAX_FOLDS = 2_000
MAX_HORIZON = 10_000

# By default there is one fold for each horizon in the last half of the series, and at least
# MIN_DEFAULT_FOLDS. The maximum is one for every STEPS_PER_FOLD steps, clipped to
# MAX_DEFAULT_FOLDS_RANGE. It grows with the length, because five consecutive days identify the best
# hourly model of a year only half the time.
MIN_DEFAULT_FOLDS = 5
MAX_DEFAULT_FOLDS_RANGE = (12, 48)
STEPS_PER_FOLD = 20
# By default every fold refits, if the refit count times the series length stays within this budget.
# Otherwise the refits are spaced out, to no fewer than about MIN_DEFAULT_REFITS.
REFIT_OBSERVATION_BUDGET = 4_000
MIN_DEFAULT_REFITS = 4


@dataclass(frozen=True)
class Fold:
    """One split, as indices: train on [start, origin), and test on [test_start, test_stop).

    If `refit` is False, models keep the parameters of the previous fold.
    """

    start: int
    origin: int
    test_start: int
    test_stop: int
    refit: bool = True


def accumulate_effective_origins(folds: Sequence[Fold], include_gap: bool = False) -> FloatArray:
    """Return the effective number of origins (folds + 1,) of the first 0, 1, ... of `folds`.

    That is the number of distinct test steps divided by the test length. Overlapping test windows
    are not independent, so they count fractionally. With `include_gap`, a window begins at its
    origin, because the shocks in the gap are part of its errors.
    """
    length = folds[0].test_stop - (folds[0].origin if include_gap else folds[0].test_start)
    new_step_counts = np.minimum(np.diff([fold.test_start for fold in folds]), length)
    return np.append(0, 1 + np.cumulative_sum(new_step_counts, include_initial=True) / length)


@dataclass(frozen=True)
class RollingOrigin:
    """Rolling-origin cross-validation, usable as `cv=` and as a scikit-learn splitter.

    Each fold trains on the steps before its origin, and tests on the `horizon` steps after it.

    Parameters
    ----------
    folds : int, optional
        The number of origins, at most 2,000. The last fold ends at the last observation. By
        default there is one for each horizon in the last half of the series: at least 5 if
        they fit, and at most 12 to 48, depending on the length.
    step : int, optional
        The number of steps between origins. By default they are spread over the last half of
        the series, so that the test windows cover the seasonal cycle.
    gap : int, default 0
        The number of steps skipped between the training and test windows.
    window : int, optional
        The length of a sliding training window. By default the training window expands.
    origins : iterable of int or of times, optional
        Explicit origins, instead of `folds` and `step`. An integer is a count of training
        steps, and any other value is the time of the last training value.
    refit_every : int, optional
        Estimate parameters on every `refit_every`-th fold. In between, a model keeps its
        parameters and updates its state with the new observations. The default is 1 if `folds`
        or `origins` is given. Otherwise a series of n steps gets about max(4,000 / n, 4) refits.
    horizon : int, optional
        The length of each test window, at most 10,000. By default a search uses its forecast
        horizon, and `split` uses 1.

    Raises
    ------
    InputError
        If a parameter is out of range, or `origins` is combined with `folds` or `step`.

    Examples
    --------
    >>> from selection import RollingOrigin
    >>> cv = RollingOrigin(folds=2, step=2, window=4, horizon=2)
    >>> for train, test in cv.split(range(10)):
    ...     print(train, test)
    [2 3 4 5] [6 7]
    [4 5 6 7] [8 9]
    """

    folds: int | None = None
    step: int | None = None
    gap: int = 0
    window: int | None = None
    origins: Iterable[Any] | None = None
    refit_every: int | None = None
    horizon: int | None = None

    def __post_init__(self) -> None:
        max_values = {"folds": MAX_FOLDS, "horizon": MAX_HORIZON}
        for name in ("folds", "step", "window", "refit_every", "horizon"):
            validate = make_optional_validator(
                make_integer_validator(1, max_values.get(name, 10**9))
            )
            object.__setattr__(self, name, validate(name, getattr(self, name)))
        object.__setattr__(self, "gap", make_integer_validator(0, MAX_HORIZON)("gap", self.gap))
        if self.origins is None:
            return
        if self.folds or self.step:
            raise InputError("origins determines the folds, so omit folds and step.")
        if isinstance(self.origins, str) or not isinstance(self.origins, Iterable):
            raise InputError(
                f"origins must be a list of times or of training lengths; got {self.origins!r}. "
                "For a number of origins, use folds."
            )
        object.__setattr__(self, "origins", tuple(self.origins))
        make_integer_validator(1, MAX_FOLDS)("The number of origins", len(tuple(self.origins)))

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[IntArray, IntArray]]:
        """Generate the training and test indices of each fold, oldest first.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The data, in time order. Origins that are times are looked up in its pandas index.
        y, groups : object, optional
            Ignored. They exist for compatibility with scikit-learn.

        Yields
        ------
        train, test : numpy.ndarray of int
            The row indices of the training window and of the test window.

        Raises
        ------
        InputError
            If `X` is too short for the folds, or an origin is outside it.

        Examples
        --------
        >>> from selection import RollingOrigin
        >>> next(RollingOrigin(origins=[3], gap=1).split(range(6)))
        (array([0, 1, 2]), array([4]))
        """
        index = X.index if isinstance(X, pd.Series | pd.DataFrame) else pd.RangeIndex(len(X))
        for fold in self.plan_folds(index, 1, ()):
            yield np.arange(fold.start, fold.origin), np.arange(fold.test_start, fold.test_stop)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...), optional
            The data. It is required unless `folds` or `origins` is set.
        y, groups : object, optional
            Ignored. They exist for compatibility with scikit-learn.

        Returns
        -------
        int
            The number of folds.

        Raises
        ------
        InputError
            If the number depends on `X`, and `X` is None or too short.

        Examples
        --------
        >>> from selection import RollingOrigin
        >>> RollingOrigin(folds=3).get_n_splits()
        3
        """
        if X is None and not (self.folds or self.origins):
            raise InputError("The default number of folds depends on the data. Pass X.")
        return self.folds or len(list(self.origins or self.split(X)))

    def plan_folds(self, index: pd.Index, horizon: int, seasons: tuple[int, ...]) -> list[Fold]:
        """Return the folds of a series with this `index` and these `seasons`, oldest first.

        `horizon` applies unless the splitter has one. Raises `InputError` if the folds do not fit.
        """
        n, horizon = len(index), self.horizon or horizon
        if self.origins is not None:
            origins = sorted(
                {self._resolve_origin(origin, index, horizon) for origin in self.origins}
            )
        elif self.folds:
            origins = self._compute_fixed_count_origins(n, horizon, seasons, self.folds)
        else:
            origins, horizon = self._compute_default_origins(n, horizon, seasons)
        refit_interval = self.refit_every or 1
        if not (self.refit_every or self.folds or self.origins):
            refit_interval = math.ceil(
                len(origins) / max(REFIT_OBSERVATION_BUDGET // n, MIN_DEFAULT_REFITS)
            )
        return [
            Fold(
                start=max(origin - (self.window or n), 0),
                origin=origin,
                test_start=origin + self.gap,
                test_stop=origin + self.gap + horizon,
                refit=fold_index % refit_interval == 0,
            )
            for fold_index, origin in enumerate(origins)
        ]

    def _resolve_origin(self, origin: Any, index: pd.Index, horizon: int) -> int:
        """Return `origin`, a time in `index` or a count, as a count of training steps."""
        if isinstance(origin, int | np.integer):
            train_length = int(origin)
        else:
            try:
                location = index.get_loc(origin)
            except KeyError, TypeError:
                raise InputError(
                    f"Origin {origin} is not a time of the series, which runs from {index[0]} to "
                    f"{index[-1]}."
                ) from None
            train_length = location.stop if isinstance(location, slice) else location + 1
        min_length, max_length = self.window or 1, len(index) - self.gap - horizon
        if not min_length <= train_length <= max_length:
            raise InputError(
                f"With horizon {horizon} and a series of {len(index)} steps, an origin needs "
                f"{min_length} to {max_length} training steps; origin {origin} has {train_length}. "
                "Change it, or remove it from origins."
            )
        return train_length

    def _compute_fixed_count_origins(
        self, n: int, horizon: int, seasons: tuple[int, ...], fold_count: int
    ) -> list[int]:
        """Return `fold_count` evenly spaced origins for a series of `n` steps."""
        m = seasons[0] if seasons else 1
        min_train_length = self.window or max(2 * m if m <= 24 else m, 4)
        last_origin, step = n - self.gap - horizon, self.step or horizon
        required_length = min_train_length + (fold_count - 1) * step + self.gap + horizon
        if n < required_length:
            test_span = n - self.gap - min_train_length
            max_values = {
                "folds": (test_span - horizon) // step + 1,
                "horizon": (
                    test_span - (fold_count - 1) * step if self.step else test_span // fold_count
                ),
            }
            hints = [
                f"{name}={size} (--{name} {size})" for name, size in max_values.items() if size > 0
            ]
            raise InputError(
                f"{fold_count} folds of horizon {horizon} need at least {required_length} "
                f"observations; the series has {n}. "
                f"Use {' or '.join(hints) or 'the default folds'}."
            )
        if not self.step and fold_count > 1:
            first_origin = max(min_train_length, compute_first_origin(n, m))
            max_step = max((last_origin - first_origin) // (fold_count - 1), horizon)
            step = _select_step(max_step, horizon, fold_count, horizon, seasons)
        return [last_origin - step * offset for offset in reversed(range(fold_count))]

    def _compute_default_origins(
        self, n: int, horizon: int, seasons: tuple[int, ...]
    ) -> tuple[list[int], int]:
        """Return the default origins for a series of `n` steps, and the test length.

        The test length is `horizon`, or less if the series is too short for that.
        """
        first_origin = max(compute_first_origin(n, seasons[0] if seasons else 1), self.window or 1)
        if n - self.gap - first_origin < 1:
            first_origin = max(self.window or 1, n - self.gap - 1)
        test_span = n - self.gap - first_origin
        if test_span < 1:
            hint = "Shorten the window or the gap" if n > 1 else "Provide more data"
            raise InputError(
                f"A backtest needs at least {first_origin + self.gap + 1} observations; the series "
                f"has {n}. {hint}."
            )
        horizon = min(horizon, max(test_span - 1, 1))
        origin_span = test_span - horizon
        if self.step:
            step, fold_count = self.step, origin_span // self.step + 1
            make_integer_validator(1, MAX_FOLDS)(f"The number of folds at step {step}", fold_count)
        else:
            lower, upper = MAX_DEFAULT_FOLDS_RANGE
            max_fold_count = min(max(n // STEPS_PER_FOLD, lower), upper, origin_span + 1)
            adjacent_count = test_span // horizon  # Of test windows without overlap.
            fold_count = min(max(adjacent_count, MIN_DEFAULT_FOLDS), max_fold_count)
            max_step = origin_span // max(fold_count - 1, 1)
            step = _select_step(max_step, min(max_step, horizon), fold_count, horizon, seasons)
            covered_span = step * (fold_count - 1) + horizon
            if covered_span < min(seasons, default=0) <= adjacent_count * horizon:
                # These windows span less than the shortest season, and adjacent ones cover it.
                step, fold_count = horizon, min(adjacent_count, fold_count)
        last_origin = first_origin + origin_span
        return [last_origin - step * offset for offset in reversed(range(fold_count))], horizon


def compute_season_coverage(starts: IntArray, horizon: int, season: int) -> float:
    """Return the fraction of the phases of `season` that test windows at `starts` cover."""
    phases = np.sort(starts % season)
    distances = np.diff(phases, append=phases[0] + season)
    return float(np.minimum(distances, horizon).sum() / season)


def compute_first_origin(n: int, m: int) -> int:
    """Return the earliest default origin for a series of `n` steps with seasonal period `m`.

    It is the midpoint, or later so as to train on two cycles if a whole cycle remains to test. It
    is also late enough for a seasonal difference, if two steps then remain to test.
    """
    seasonal_length = math.ceil(MIN_SEASONAL_CYCLES * m)
    return max(
        math.ceil(n / 2),
        min(2 * m + 1, n - m),
        seasonal_length if seasonal_length <= n - 2 else 0,
    )


def _select_step(
    max_step: int, min_step: int, fold_count: int, horizon: int, seasons: Iterable[int]
) -> int:
    """Return the step near `max_step` whose test windows cover the most seasonal phases."""
    long_seasons = [season for season in seasons if season > horizon]
    if not long_seasons:
        return max_step

    def compute_total_coverage(step: int) -> float:
        starts = np.arange(fold_count) * step
        return sum(compute_season_coverage(starts, horizon, season) for season in long_seasons)

    min_step = max(min_step, max_step * 2 // 3, max_step - 200)
    return max(range(max_step, min_step - 1, -1), key=compute_total_coverage)
