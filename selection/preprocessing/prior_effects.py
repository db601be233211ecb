"""Remove the effects that a model with its own regressors and calendar would shrink or misplace.

The model forecasts the rest of the series, and the regression's effects are added back. They are:

- those of continuous regressors, which a regularized model shrinks;
- the calendar shifts. A year is 52.18 weeks, so every five or six years a date moves to the next
  week of a 52-week season, and a retail year has a 53rd week.
"""

from dataclasses import replace

import numpy as np

from selection.data.retail import YEAR_WEEKS
from selection.features.calendar import MAX_DAILY_STEP_DAYS, get_step_days
from selection.features.window import Window
from selection.preprocessing.effects import Effects
from selection.preprocessing.estimation import estimate_effects
from selection.preprocessing.features import Feature, RegressorTerm, has_encoding
from selection.preprocessing.period_lengths import needs_length_adjustment
from selection.preprocessing.timeline import HOLIDAY_KINDS
from selection.preprocessing.windows import AdjustedWindow


def remove_prior_effects(window: Window, cleaned: Window | None = None) -> AdjustedWindow:
    """Return `window` without its calendar shifts and its continuous regressors' effects.

    The effects are estimated on `window`, and removed from `cleaned`, a copy with other target
    values, if that is given.
    """

    def select_effects() -> Effects:
        return _restrict_effects(window, _find_continuous_terms(window) + _find_moving_days(window))

    return remove_effects(window, window.memoize("prior effects", select_effects), cleaned)


def estimate_calendar_shifts(window: Window) -> Effects:
    """Return the effects of 53rd weeks in retail data, or of holidays and dates in weekly data."""
    return window.memoize(
        "calendar shifts", lambda: _restrict_effects(window, _find_moving_days(window))
    )


def remove_effects(
    window: Window, effects: Effects, cleaned: Window | None = None
) -> AdjustedWindow:
    """Return `window`, with the values of `cleaned` if that is given, without `effects`."""
    cleaned = cleaned or window
    unadjusted = replace(AdjustedWindow.from_values(window, window.y), window=cleaned)
    if not effects:
        return unadjusted

    def adjust_window() -> AdjustedWindow:
        adjustment, y = effects.compute_adjustment(window), unadjusted.window.y
        adjusted = replace(window, y=adjustment[: len(y)].remove_effects(y), period_lengths=None)
        return replace(unadjusted, window=adjusted, effects=effects, adjustment=adjustment)

    return cleaned.memoize(("without effects", effects), adjust_window)


def _restrict_effects(window: Window, features: list[Feature]) -> Effects:
    """Return the effects of `features` and of 53rd weeks.

    The former come with the closures, so that no effect is added to a closed step.
    """
    if not features:
        is_adjusted = window.preprocess and needs_length_adjustment(window)
        return Effects(is_multiplicative=True, is_length_adjusted=is_adjusted)
    effects = estimate_effects(window)
    return replace(
        effects.restrict_to({feature: effects.coefficients[feature] for feature in features}),
        closures=effects.closures,
        closed_phases=effects.closed_phases,
        is_length_adjusted=effects.is_length_adjusted,
    )


def _find_continuous_terms(window: Window) -> list[Feature]:
    """Return the significant terms of the continuous regressors, at any lag.

    Flags keep their effects, and so do daily or finer data, since removing those makes the
    forecasts less accurate.
    """
    if not window.preprocess or 0 < get_step_days(window.grid) < MAX_DAILY_STEP_DAYS:
        return []
    if not (names := _list_continuous_regressors(window)):
        return []
    return [
        feature
        for feature in estimate_effects(window).coefficients
        if isinstance(feature, RegressorTerm) and feature.name in names
    ]


def _list_continuous_regressors(window: Window) -> list[str]:
    """Return the names of the known and observed columns with a past value other than 0 and 1."""
    columns = [*window.known[: len(window.y)].T, *window.observed.T]
    return [
        name
        for name, column in zip(window.known_names + window.observed_names, columns, strict=True)
        if not np.isin(column[~np.isnan(column)], (0, 1)).all()
    ]


def _find_moving_days(window: Window) -> list[Feature]:
    """Return the significant dates of weekly data that change their week by the next year.

    With holidays, return all significant dates and holidays, since a model's own holiday terms
    could move an effect that keeps its week.
    """
    if not window.preprocess or get_step_days(window.grid) != 7:
        return []
    # A date that was seen only twice is placed mid-week, where it stays for another year.
    if not window.holidays and len(window.y) <= 2 * YEAR_WEEKS:
        return []
    effects = estimate_effects(window)
    days = [item for item in effects.coefficients if has_encoding(item, "date", *HOLIDAY_KINDS)]
    if window.holidays or not days:
        return days
    next_year = np.zeros((YEAR_WEEKS, window.known.shape[1]))
    context = effects.build_context(window.extend_horizon(next_year))
    columns = {day: context.sum_features({day: 1.0}) for day in days}
    return [day for day, x in columns.items() if (x[YEAR_WEEKS:] != x[:-YEAR_WEEKS]).any()]
