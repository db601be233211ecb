"""The lagged known regressors that a space requests, as the columns of a window."""

import itertools
import re
from dataclasses import replace

import numpy as np

from search_spaces import Sarima
from selection.base.errors import FitError
from selection.base.formatting import format_list, format_option
from selection.features.window import Window

MAX_TERM_COUNT = 200
LAGGED_NAME = re.compile(r"(.+)\[t-(\d{1,9})\]", re.DOTALL)

type Term = tuple[int, int]  # a column of `Window.known`, and its lag in steps


def list_terms(space: Sarima, known_names: tuple[str, ...]) -> tuple[Term, ...]:
    """Return the terms of `space`. Raise `FitError` for an unknown name, or too many terms."""
    terms: set[Term] = set()
    if isinstance(space.regressors, str):
        terms.update(itertools.product(range(len(known_names)), space.regressor_lags))
    else:
        for name in space.regressors:
            match = None if name in known_names else LAGGED_NAME.fullmatch(name)
            column, lags = (match[1], (int(match[2]),)) if match else (name, space.regressor_lags)
            terms.update(itertools.product(_find_columns(column, known_names), lags))
    if len(terms) > MAX_TERM_COUNT:
        raise FitError(
            f"regressors and regressor_lags give {len(terms):,} terms, and the limit is "
            f"{MAX_TERM_COUNT}"
        )
    return tuple(sorted(terms))


def build_lagged_window(window: Window, terms: tuple[Term, ...]) -> Window:
    """Return `window` with `terms` as its known columns, from the first step that has every lag."""
    columns, lags = np.array(terms, dtype=np.int64).reshape(-1, 2).T
    if (max_lag := int(lags.max(initial=0))) >= len(window.y):
        raise FitError(f"too few observations for a regressor lag of {max_lag:,}")
    # The steps whose lagged index is clipped are removed below.
    rows = np.maximum(np.arange(len(window.known))[:, None] - lags, 0)
    names = tuple(window.known_names[column] + f"[t-{lag}]" * (lag > 0) for column, lag in terms)
    lagged = replace(window, known=window.known[rows, columns], known_names=names)
    return lagged.get_recent(len(window.y) - max_lag)


def _find_columns(name: str, known_names: tuple[str, ...]) -> list[int]:
    """Return the index of the column `name`, or those of its levels if it is a text column."""
    if name in known_names:
        return [known_names.index(name)]
    if levels := [i for i, level in enumerate(known_names) if level.startswith(f"{name}=")]:
        return levels
    raise FitError(
        f"regressors has {name!r}, and the columns in {format_option('known')} are "
        f"{format_list(known_names) or 'none'}"
    )
