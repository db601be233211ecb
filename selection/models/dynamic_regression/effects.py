"""Regression with exponential smoothing errors."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from selection.base.arrays import FloatArray, IntArray
from selection.features.calendar import get_step_days
from selection.features.running import compute_column_means, compute_column_medians
from selection.features.window import Window
from selection.models.dynamic_regression.design import Term, get_hours
from selection.models.dynamic_regression.kernel import Smoother
from selection.models.dynamic_regression.ridge import estimate_coefficients

# The filter's rates. Within a day the level must be slow, or it absorbs the effect of the weather.
ALPHA, SUBDAILY_ALPHA, GAMMA = 0.2, 0.01, 0.1
# Sub-daily data have enough steps to follow effects that change within weeks. A step's weight is
# BASE_WEIGHT + RECENT_WEIGHT * 0.5 ** (age / HALF_LIFE_DAYS).
BASE_WEIGHT, RECENT_WEIGHT, HALF_LIFE_DAYS = 0.2, 3.2, 10
MIN_ROW_COUNT = 5
DATE_THRESHOLD = 4.0  # In mean absolute residuals.


def estimate_effects(
    window: Window, terms: Sequence[Term], steps: IntArray, period: int
) -> dict[str, FloatArray]:
    """Return the additive effect (n + horizon,) of `terms`, summed by name.

    The target and every column pass through the same linear Holt-Winters filter with `period`, and
    the regression is on their one-step errors. That is generalized least squares for errors that
    follow the smoothing model, so a moving level or a season is not mistaken for an effect.
    `steps` are as in `Smoother.forecast`, and the first value of `window` must be observed.
    """
    y, n, step_days = window.y, len(window.y), get_step_days(window.grid)
    is_subdaily = 0 < step_days < 1
    if not terms:
        return {}
    sizes = [len(term.columns) for term in terms]
    columns = np.vstack([term.columns for term in terms])
    priors = np.repeat([term.prior for term in terms], sizes)
    thresholds = np.repeat([term.threshold for term in terms], sizes)
    # Variation in the first cycle alone is confounded with the filter's initial states.
    later = columns[:, period - 1 : n]
    has_varied = (later != later[:, :1]).any(axis=1, where=~np.isnan(y[period - 1 :]))

    # The filter has no trend, so two nuisance columns absorb growth. They are not effects.
    trends = np.arange(1, n + 1) ** np.array([[0.5], [1]])
    varied_columns = itertools.compress(columns[:, :n], has_varied)
    table = np.vstack([y - priors @ columns[:, :n], *varied_columns, trends])
    table[:, np.isnan(y)] = np.nan
    smoother = Smoother(SUBDAILY_ALPHA if is_subdaily else ALPHA, gamma=GAMMA, period=period)
    table -= smoother.forecast(table, steps[:n])
    rows, hours = np.flatnonzero(~np.isnan(table[0])), get_hours(window)
    coefficients = np.tile(priors, (int(hours.max()) + 1, 1))
    if has_varied.any() and len(rows) >= MIN_ROW_COUNT:
        weights = np.ones(len(rows))
        if is_subdaily:
            weights = BASE_WEIGHT + RECENT_WEIGHT * 0.5 ** ((n - rows) * step_days / HALF_LIFE_DAYS)
        estimates = estimate_coefficients(
            table.take(rows, axis=1),
            np.append(thresholds[has_varied], [1, 1]),
            weights,
            hours[rows],
        )
        coefficients[: len(estimates), has_varied] += estimates[:, : -len(trends)]

    effects: dict[str, FloatArray] = {}
    for term, block in zip(terms, np.split(coefficients, np.cumsum(sizes)[:-1], 1), strict=True):
        effects[term.name] = effects.get(term.name, 0) + np.vecdot(term.columns.T, block[hours])
    return effects


def estimate_date_effect(window: Window) -> FloatArray:
    """Return the effect (n + horizon,) of fixed dates, such as a yearly sale, on daily data.

    A residual is a value less the median of its weekday in the two weeks on either side. With r the
    median of a date's k >= 2 residuals, its effect is the nonnegative garrote

        r * max(1 - c^2 / r^2, 0),  where c = DATE_THRESHOLD * mean(|residuals|) / sqrt(k)
    """
    dates, n = pd.DatetimeIndex(window.times), len(window.y)
    week = round(7 / get_step_days(window.grid))
    padded = np.pad(window.y, 2 * week, constant_values=np.nan)
    neighbors = np.array([padded[index * week :][:n] for index in (0, 1, 3, 4)])
    residuals = window.y - compute_column_medians(neighbors)
    residuals[: 2 * week] = residuals[-2 * week :] = np.nan  # A trend biases a one-sided median.
    years = np.asarray(dates.year - dates.year[0])
    keys = np.asarray(31 * dates.month + dates.day)
    table = np.full((years[n - 1] + 1, keys.max() + 1), np.nan)
    table[years[:n], keys[:n]] = residuals
    medians, counts = compute_column_medians(table), (~np.isnan(table)).sum(axis=0)
    limits = DATE_THRESHOLD * compute_column_means(np.abs(residuals)) / np.sqrt(counts.clip(1))
    effects, is_kept = np.zeros(len(medians)), (np.abs(medians) > limits) & (counts > 1)
    effects[is_kept] = medians[is_kept] - limits[is_kept] ** 2 / medians[is_kept]
    return effects[keys]
