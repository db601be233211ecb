"""Test whether a series' latest values are consistent with the forecast of the model in use.

The values since the search, up to the last `max(horizon, MIN_WINDOW_LENGTH)`, are compared with one
forecast from the origin just before them. That origin depends on the data alone, so the status
does not depend on how the data were split into updates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np
import pandas as pd

from selection.base.arrays import FloatArray
from selection.base.formatting import format_time, pluralize
from selection.base.side_effects import import_without_side_effects
from selection.results.issued import IssuedForecast

type Status = Literal["ok", "stale", "watch", "search again"]

MIN_WINDOW_LENGTH = 12  # Steps.
# Per test. It is below 5% because the test is repeated at each update. benchmarks/health.py
# measures the resulting false alarm rate.
SIGNIFICANCE_LEVEL = 0.03
Z_95 = NormalDist().inv_cdf(0.975)
RELATIVE_TOLERANCE = 1e-9  # Smaller errors are rounding.


@dataclass(frozen=True)
class Health:
    """Whether a series' latest values are consistent with the model in use.

    `SearchResult.health` returns it.

    Attributes
    ----------
    status : {"ok", "watch", "search again", "stale"}
        "ok": there is no evidence of a change. "watch": the latest value lies outside the 95%
        interval, or the series' new rows were rejected. "search again": the errors since the
        search are significantly too large, or the model can no longer be fitted. "stale": in a
        panel, the series ends before the others.
    reason : str
        The evidence for `status`, in one or two sentences.

    Examples
    --------
    >>> from selection import search
    >>> result = search([5, 7, 6, 8, 7, 9, 8, 10, 9, 11], 2, spaces="theta", progress=False)
    >>> result.health
    Health(status='ok', reason='No forecast value has been observed yet.')
    """

    status: Status
    reason: str


def find_window_origin(searched_index: int, length: int, horizon: int) -> int:
    """Return the index before the first monitored value, in a series of `length` steps."""
    return max(searched_index, length - 1 - max(horizon, MIN_WINDOW_LENGTH))


def assess_health(forecasts: Sequence[IssuedForecast], y: pd.Series, window_origin: int) -> Health:
    """Return the health of the values of `y` after index `window_origin`.

    They are compared with the last of the `forecasts` that cover the most of them.
    """
    forecast = max(
        reversed(forecasts),
        key=lambda issued: len(_find_covered_indices(issued, y, window_origin)),
        default=None,
    )
    indices = np.arange(0)
    if forecast is not None:
        indices = _find_covered_indices(forecast, y, window_origin)
    if forecast is None or not len(indices):
        return Health("ok", "No forecast value has been observed yet.")
    steps = indices - y.index.get_loc(forecast.origin) - 1
    point, _, _, lower, upper = forecast.values[:, steps]
    actual = y.to_numpy()[indices]
    errors = np.where(np.isclose(actual, point, RELATIVE_TOLERANCE, 0), 0.0, actual - point)
    is_outside = (errors != 0) & ((actual < lower) | (actual > upper))
    summary = (
        f"{is_outside.sum():,} of {pluralize(len(actual), 'value')} after "
        f"{format_time(forecast.origin)} lay outside the 95% interval"
    )
    if is_outside.any():
        summary += f", {_describe_errors(errors[is_outside], point[is_outside])}"
    p_value = combine_p_values(_compute_p_values(errors, point, lower, upper))
    if p_value < SIGNIFICANCE_LEVEL and is_outside.sum() > 1:
        return Health("search again", f"{summary}. That is too much to be chance.")
    if is_outside[-1]:
        return Health(
            "watch",
            f"{summary}. The latest, at {format_time(y.index[indices[-1]])}, may be chance, an "
            "error in the data or the start of a change.",
        )
    return Health("ok", f"{summary}. That does not show a lasting change.")


def combine_p_values(p_values: FloatArray) -> float:
    """Return the p-value of the hypothesis that at most one of the individual hypotheses is false.

    This is the Simes partial conjunction test (Benjamini and Heller 2008) with u = 2: the minimum
    of (n - 1) p(i) / (i - 1) over the ordered p(2) to p(n). It allows positive dependence, as among
    the errors from one origin, and a single outlier cannot make it significant.
    """
    ordered = np.sort(p_values)[1:]
    return float((ordered * len(ordered) / np.arange(1, len(ordered) + 1)).min(initial=1.0))


def _find_covered_indices(forecast: IssuedForecast, y: pd.Series, window_origin: int) -> np.ndarray:
    """Return the indices after `window_origin` that `forecast` covers and `y` has observed."""
    origin = y.index.get_loc(forecast.origin)
    stop = min(origin + forecast.values.shape[1] + 1, len(y))
    indices = np.arange(max(origin, window_origin) + 1, stop)
    return indices[~np.isnan(y.to_numpy()[indices])]


def _compute_p_values(
    errors: FloatArray, point: FloatArray, lower: FloatArray, upper: FloatArray
) -> FloatArray:
    """Return two-sided p-values under a split normal with the 95% bounds `lower` and `upper`."""
    half_width = np.where(errors > 0, upper - point, point - lower)
    half_width = np.maximum(half_width, (upper - lower) / 4)  # A limit may truncate one side.
    with np.errstate(divide="ignore", invalid="ignore"):
        z_scores = np.where(errors == 0, 0.0, Z_95 * np.abs(errors) / half_width)
    p_values: FloatArray = 2 * import_without_side_effects("scipy.special").ndtr(-z_scores)
    return p_values


def _describe_errors(errors: FloatArray, point: FloatArray) -> str:
    """Return the mean size in each direction, such as "on average 50% below the forecast"."""
    parts = []
    for direction, is_selected in (("below", errors < 0), ("above", errors > 0)):
        if not is_selected.any():
            continue
        size = abs(errors[is_selected].mean())
        text = np.format_float_positional(size, 3, fractional=False, trim="-")
        forecasts = point[is_selected]
        if (forecasts > 0).all() and 0.005 < (share := size / forecasts.mean()) < 10:
            text = f"{share:.0%}"
        count_suffix = "" if is_selected.all() else f" ({is_selected.sum():,} of them)"
        parts.append(f"{text} {direction} the forecast{count_suffix}")
    return f"{'on average ' if len(errors) > 1 else ''}{' or '.join(parts)}"
