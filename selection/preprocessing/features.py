"""The candidate terms of the effects regression: indicators of days, and regressors."""

import math
from dataclasses import dataclass, replace

import numpy as np

from selection.base.arrays import BoolArray, FloatArray
from selection.features.window import Window
from selection.preprocessing.extrapolation import clip_future_regressors
from selection.preprocessing.lags import Lag, select_lags
from selection.preprocessing.timeline import (
    BRIDGE_DAY,
    HOLIDAY,
    MAKE_UP_DAY,
    MAX_OFFSET,
    MIN_MONTH_DAYS,
    DayEncoding,
    Timeline,
)

# The |t| that a term needs: one that the user named, and one derived from it, such as a hinge or a
# day near a holiday.
MAIN_T_THRESHOLD, DERIVED_T_THRESHOLD = 2.0, 3.5
MAX_NONLINEAR_COLUMNS = 20  # With more known columns than this, each has a linear term only.
KNOT_QUANTILES = (0.25, 0.5, 0.75)


@dataclass(frozen=True)
class DayIndicator:
    """The indicator of the days whose code under `encoding` is from `min_code` to `max_code`."""

    name: str
    encoding: DayEncoding
    min_code: int
    max_code: int
    t_threshold: float
    # Whether the term is multiplied by `FeatureContext.compute_rest_day_contrast`, so that a
    # coefficient of 1 turns a day into a Sunday.
    is_rest_day_interaction: bool = False

    def mask_days(self, timeline: Timeline) -> BoolArray:
        codes = timeline.encode_days(self.encoding)
        return (codes >= self.min_code) & (codes <= self.max_code)


@dataclass(frozen=True)
class RegressorTerm:
    """`sign` * (x - `center`) for a known or lagged column x. A hinge is its positive part."""

    name: str
    column: int
    center: float
    t_threshold: float
    is_hinge: bool = False
    is_rest_day_interaction: bool = False
    sign: int = 1
    lag: Lag | None = None

    def compute_values(self, window: Window) -> FloatArray:
        """Return the term at each past and future step, (n + horizon,)."""
        known = clip_future_regressors(window)
        values = self.lag.shift_column(window, known) if self.lag else known[:, self.column]
        values = self.sign * (values - self.center)
        return np.maximum(values, 0) if self.is_hinge else values


type Feature = DayIndicator | RegressorTerm

PUBLIC_HOLIDAYS = DayIndicator(
    "holidays", DayEncoding("public_holiday"), HOLIDAY, HOLIDAY, MAIN_T_THRESHOLD
)
HOLIDAY_AS_REST_DAY = replace(PUBLIC_HOLIDAYS, is_rest_day_interaction=True)


def is_linear_term(feature: Feature) -> bool:
    return isinstance(feature, RegressorTerm) and not (
        feature.is_hinge or feature.is_rest_day_interaction
    )


def has_encoding(feature: Feature, *kinds: str) -> bool:
    """Return whether `feature` is a `DayIndicator` whose encoding is one of `kinds`."""
    return isinstance(feature, DayIndicator) and feature.encoding.kind in kinds


def is_screened(feature: Feature) -> bool:
    """Return whether `feature` comes from screening, rather than from the user's arguments."""
    return isinstance(feature, DayIndicator) and not has_encoding(
        feature, "holiday", "public_holiday"
    )


def get_holiday_offset(feature: Feature) -> float:
    """Return the days from a holiday to `feature`, or inf unless it is a single day near one."""
    if (
        isinstance(feature, DayIndicator)
        and feature.encoding.kind == "holiday_offset"
        and feature.min_code == feature.max_code
    ):
        return feature.min_code - MAX_OFFSET
    return math.inf


def build_regressor_terms(window: Window) -> list[RegressorTerm]:
    """Return the terms of each known column that varies.

    Each has a linear term. A binary column also has a rest-day interaction, and any other has
    hinges at KNOT_QUANTILES, which make a linear spline.
    """
    known = window.known[: len(window.y)][~np.isnan(window.y)]
    if not known.size:
        return []
    # The maximum of k standard normal values is about sqrt(2 log k).
    t_threshold = max(MAIN_T_THRESHOLD, math.sqrt(2 * math.log(known.shape[1])))
    ordered, terms = np.sort(known, axis=0), []
    for column in np.flatnonzero(ordered[0] < ordered[-1]).tolist():
        name, values = window.known_names[column], ordered[:, column]
        is_interior = (values > values[0]) & (values < values[-1])
        center = values[len(values) // 2] if is_interior.any() else values[0]
        terms.append(RegressorTerm(name, column, center, t_threshold))
        if known.shape[1] > MAX_NONLINEAR_COLUMNS:
            continue
        derived_term = RegressorTerm(name, column, center, DERIVED_T_THRESHOLD)
        if not is_interior.any():
            terms.append(replace(derived_term, is_rest_day_interaction=True))
        ranks = [int(quantile * len(values)) for quantile in KNOT_QUANTILES]
        for knot in np.unique(values[ranks][is_interior[ranks]]).tolist():
            terms.append(replace(derived_term, center=knot, is_hinge=True))
    return terms


def build_lagged_terms(window: Window) -> list[RegressorTerm]:
    """Return a linear term for each significant lag of a known or observed column."""
    terms = []
    for lag in select_lags(window):
        values = np.sort(lag.shift_column(window, window.known)[: len(window.y)])
        median = values[(len(values) - 1) // 2]
        terms.append(RegressorTerm(lag.name, lag.column, median, MAIN_T_THRESHOLD, lag=lag))
    return terms


def build_complement_terms(window: Window) -> list[RegressorTerm]:
    """Return max(x) - x for each known column x, since a flag such as "open" marks closure by 0."""
    maxima = window.known[: len(window.y)].max(axis=0).tolist()
    return [
        RegressorTerm(name, column, maxima[column], MAIN_T_THRESHOLD, sign=-1)
        for column, name in enumerate(window.known_names)
    ]


def build_holiday_indicators(timeline: Timeline) -> list[DayIndicator]:
    """Return the indicators pooled over all public holidays, and then one for each holiday.

    A holiday with few occurrences gets the pooled effect alone.
    """
    t_threshold = DERIVED_T_THRESHOLD if timeline.step_days > 1 else MAIN_T_THRESHOLD
    individual = [
        DayIndicator(name, DayEncoding("holiday", name), 0, 0, t_threshold)
        for name in timeline.holiday_names
    ]
    if not timeline.holidays.regions or timeline.step_days >= MIN_MONTH_DAYS:
        return individual
    if timeline.step_days > 1:
        return [PUBLIC_HOLIDAYS, *individual]
    if timeline.is_make_up_day.any():
        individual.append(replace(HOLIDAY_AS_REST_DAY, min_code=MAKE_UP_DAY, max_code=MAKE_UP_DAY))
    pooled = [
        replace(indicator, min_code=code, max_code=code)
        for indicator in (PUBLIC_HOLIDAYS, HOLIDAY_AS_REST_DAY)
        for code in range(BRIDGE_DAY + 1)
    ]
    return [*pooled, *individual]
