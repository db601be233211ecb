"""What preprocessing found in a series: its outliers, a permanent closure and its bounds."""

import itertools

import numpy as np
import pandas as pd

from selection.base.formatting import format_list, format_option, format_time, pluralize
from selection.base.notes import Note, NoteCode, Severity
from selection.features.window import Window
from selection.pipeline.feature_effects import mask_seasonal_regressors
from selection.preprocessing import find_window_outliers, preprocess_window
from selection.preprocessing.bounds import (
    has_trading_hours,
    is_trending_below_zero,
    mask_unobserved_phases,
)
from selection.preprocessing.zero_runs import is_possibly_seasonal_closure


def build_outlier_table(window: Window) -> pd.DataFrame:
    """Return the time, value and expected value of each outlier in `window`."""
    outliers = find_window_outliers(window)
    times = window.grid[window.start + outliers.indices]
    return pd.DataFrame({"time": times, "value": outliers.values, "expected": outliers.expected})


def build_closure_notes(window: Window) -> list[Note]:
    """Return a note if `window` ends in a closure that is treated as permanent.

    It is a warning if the data cannot tell that closure from a seasonal one.
    """
    closure_index = preprocess_window(window).effects.discontinued_at
    if closure_index is None:
        return []
    caveat, severity = "", Severity.INFO
    if is_possibly_seasonal_closure(window):
        caveat = " The data cannot tell this from a seasonal closure, so the forecast may be wrong."
        severity = Severity.WARNING
    message = (
        f"The series has been zero since {format_time(window.grid[closure_index])}, as never "
        f"before, so it is treated as ended.{caveat} If it will resume, add a known regressor that "
        "marks the closure."
    )
    return [Note(NoteCode.GENERAL, message, severity)]


def build_bound_notes(window: Window, horizon: int) -> list[Note]:
    """Return a note on each doubtful bound of a forecast of `horizon` steps."""
    window = window.extend_horizon(np.zeros((horizon, window.known.shape[1])))
    notes = _build_out_of_bounds_notes(window)
    if is_trending_below_zero(window):
        message = (
            "The recent trend reaches zero within the horizon. The series has never been negative, "
            "so zero is the lower bound of its forecasts. If it can be negative, as a profit can, "
            f"set the lower end of {format_option('bounds')} to -inf."
        )
        notes.append(Note(NoteCode.GENERAL, message, Severity.WARNING))
    if np.isnan(window.y).any() and mask_unobserved_phases(window).any():
        treatment = (
            "They are treated as closed, and forecast as zero. If they are not, set the lower end "
            f"of {format_option('bounds')} to -inf."
            if has_trading_hours(window) and window.bounds[0] in (None, 0)
            else "They are forecast from the level of the others. If they are closed, set "
            f"{format_option('missing')} to zero."
        )
        message = f"Some hours or weekdays never have a value. {treatment}"
        notes.append(Note(NoteCode.GENERAL, message))
    return notes


def _build_out_of_bounds_notes(window: Window) -> list[Note]:
    """Return a note if values lie outside the user's bounds, or a warning if the latest does."""
    if window.bounds == (None, None):
        return []
    values = window.y[~np.isnan(window.y)]
    is_outside = values != np.clip(values, window.bounds[0], window.bounds[1])
    if not is_outside.any():
        return []
    subject = "The latest value lies" if is_outside[-1] else "Some past values lie"
    message = (
        f"{subject} outside {format_option('bounds')} {window.bounds}, to which forecasts are "
        "clipped. Check the bounds and the data."
    )
    return [Note(NoteCode.GENERAL, message, Severity.WARNING if is_outside[-1] else Severity.INFO)]


def build_collinearity_notes(window: Window) -> list[Note]:
    """Return a note if known regressors repeat with the season."""
    names = list(itertools.compress(window.known_names, mask_seasonal_regressors(window)))
    if not names:
        return []
    message = (
        f"The values of {format_list(names, 5)} repeat every {window.season_length} steps, as the "
        "season does, so their effects cannot be separated from it. A forecast with other future "
        "values of them is unreliable."
    )
    return [Note(NoteCode.GENERAL, message)]


def build_outlier_notes(window: Window) -> list[Note]:
    """Return a note that lists the latest outliers in `window`, if it has any."""
    indices = find_window_outliers(window).indices
    if not len(indices):
        return []
    times = format_list(window.grid[window.start + indices[::-1]], 3, format_time)
    message = (
        f"Found {pluralize(len(indices), 'unusual value')}, which the statistical models set "
        f"aside: at {times}."
    )
    return [Note(NoteCode.OUTLIERS, message, api_hint="`unusual` lists them.")]
