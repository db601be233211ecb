"""The part of a window that a sweep is fitted to."""

import math
from dataclasses import dataclass, replace

import numpy as np

from selection.base.arrays import FloatArray, IntArray
from selection.features.seasonality import fill_gaps, get_max_history
from selection.features.window import Window
from selection.models.arima.candidates import SweepConfig
from selection.models.arima.regressor_terms import Term, build_lagged_window, list_terms

# By effort. A gap slows the exact filter at every later step, so a window with more gaps than this
# has them filled in.
MAX_EXACT_GAPS = {"full": math.inf, "medium": 24, "low": 0}


@dataclass(frozen=True, eq=False)
class TrainingSample:
    """`window` is `source` with lagged regressors in place of its own, and excess gaps filled."""

    source: Window
    window: Window
    terms: tuple[Term, ...] | None  # None if the known columns are those of `source`
    filled_gaps: IntArray  # indices into `window.y`

    def extend_horizon(self, known: FloatArray) -> Window:
        """Return `window` with a horizon, from the future `known` in the columns of `source`."""
        if self.terms is not None:
            lagged = build_lagged_window(self.source.extend_horizon(known), self.terms)
            known = lagged.known[len(lagged.y) :]
        return self.window.extend_horizon(known)


def get_training_sample(config: SweepConfig, window: Window) -> TrainingSample:
    """Return the sample of `config` in `window`, which is cached on the window."""
    source, max_gaps = get_recent_window(config, window), MAX_EXACT_GAPS[config.effort]
    terms = list_terms(config.regression, source.known_names) if config.regression else None
    return source.memoize(
        ("sample", terms, max_gaps), lambda: _build_sample(source, terms, max_gaps)
    )


def get_recent_window(config: SweepConfig, window: Window) -> Window:
    """Return the last `config.history` steps of `window`, or the default number of them."""
    return window.get_recent(config.history or get_max_history(window.seasons))


def _build_sample(
    source: Window, terms: tuple[Term, ...] | None, max_gaps: float
) -> TrainingSample:
    window = source if terms is None else build_lagged_window(source, terms)
    is_missing = np.isnan(window.y)
    # Trailing gaps are forecast, so only those before the last observation count.
    gaps = np.flatnonzero(is_missing[: len(is_missing) - is_missing[::-1].argmin()])
    if len(gaps) <= max_gaps:
        return TrainingSample(source, window, terms, gaps[:0])
    y = window.y.copy()
    y[gaps] = fill_gaps(window.y, window.season_length)[gaps]
    return TrainingSample(source, replace(window, y=y), terms, gaps)
