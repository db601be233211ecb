"""Pulses and level shifts as regressors: those that a space names, and those to be tested."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from selection.base.errors import FitError
from selection.base.formatting import format_time
from selection.data.periods import get_time_span
from selection.features.window import Window
from selection.models.arima.structure import InterventionTerm, Structure
from selection.models.arima.structure_selection import compute_test_series
from selection.preprocessing.decomposition import compute_seasonal_profile, select_main_period
from selection.preprocessing.interventions import detect_interventions

# The |t| from which the detector proposes an intervention, which is Chen and Liu's critical value
# for 100 to 200 observations. It is low because the detector's fixed ARIMA(0,1,1) absorbs part of a
# level shift. Each proposal must then pass a stricter test under the selected order.
PROPOSAL_THRESHOLD = 3.0


def locate_interventions(
    pairs: Sequence[tuple[str, str]], index: pd.Index
) -> tuple[InterventionTerm, ...]:
    """Return the terms of the (time, kind) `pairs` on the full series' `index`, in time order.

    A time outside `index` gets the step -1 or len(index), so that its column is constant. Raise
    `FitError` if any other time does not identify exactly one step.
    """
    times = index.tz_localize(None) if isinstance(index, pd.DatetimeIndex) else index
    terms = set()
    for time, kind in pairs:
        try:
            start, stop = get_time_span(time, index)
            steps = np.flatnonzero((start <= times) & (times < stop))
        except ValueError, TypeError, OverflowError:
            raise FitError(
                f"interventions has {time!r}, which is not a time like {format_time(index[0])}"
            ) from None
        if len(steps) == 1:
            terms.add(_build_term(int(steps[0]), kind, index))
        elif stop <= times[0] or start > times[-1]:
            terms.add(InterventionTerm(-1 if stop <= times[0] else len(index), kind, time))
        else:
            raise FitError(
                f"a time in interventions must match one step, such as {format_time(index[0])}, "
                f"and {time!r} matches {len(steps):,}"
            )
    return tuple(sorted(terms))


def propose_interventions(structure: Structure, window: Window) -> tuple[InterventionTerm, ...]:
    """Return the candidates in the transformed series, net of its regressors and its season."""
    values = compute_test_series(structure, window)
    m = select_main_period(window.seasons, len(values))
    phases = np.arange(len(values)) % m
    adjusted = values - compute_seasonal_profile(values, phases, m)[phases]
    return tuple(
        _build_term(window.start + intervention.index, intervention.kind, window.grid)
        for intervention in detect_interventions(adjusted, PROPOSAL_THRESHOLD)
    )


def _build_term(step: int, kind: str, index: pd.Index) -> InterventionTerm:
    return InterventionTerm(step, kind, format_time(index[step]))
