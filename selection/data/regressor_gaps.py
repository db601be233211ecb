"""Blank cells in known regressors: which are accepted as gaps, and the errors for the others."""

import numpy as np
import pandas as pd

from selection.base.errors import InputError
from selection.base.formatting import format_list, format_time, pluralize, quote_value
from selection.base.notes import Note, NoteCode

# Fractions of the target's observations. A column with more blanks probably has them in place of
# zeros, and treating them as gaps would discard much of the series.
MAX_LEADING_BLANK_FRACTION = 0.5
MAX_INNER_BLANK_FRACTION = 0.1


def check_regressor_gaps(known: pd.DataFrame) -> list[Note]:
    """Return notes on the observations that blanks in `known` turn into gaps.

    `known` has a row for each observation of the target. Raises `InputError` if its last row has a
    blank, or if blanks exceed MAX_LEADING_BLANK_FRACTION or MAX_INNER_BLANK_FRACTION.
    """
    is_missing = known.isna().to_numpy()
    is_incomplete = is_missing.any(axis=1)
    if not is_incomplete.any():
        return []
    hint = "Fill them in, with 0 where a blank means none, or omit the column."
    require_complete_regressors(known.iloc[-1:], "at the last observation", hint)
    start = int(is_incomplete.argmin())
    gap_times = known.index[start:][is_incomplete[start:]]
    if start > MAX_LEADING_BLANK_FRACTION * len(known):
        scope = f"within the first {MAX_LEADING_BLANK_FRACTION:.0%} of the observations"
        require_complete_regressors(known.iloc[:start], scope, hint)
    if len(gap_times) > max(MAX_INNER_BLANK_FRACTION * len(known), 1):
        scope = f"at {1 - MAX_INNER_BLANK_FRACTION:.0%} or more of the observations"
        require_complete_regressors(known.iloc[start:], scope, hint)
    messages = []
    if start:
        messages.append(
            f"Models start at {format_time(known.index[start])}, after "
            f"{pluralize(start, 'observation')} with blanks in "
            f"{format_list(known.columns[np.any(is_missing[:start], axis=0)])}."
        )
    if len(gap_times):
        messages.append(
            f"Models treat {format_list(gap_times, 5, format_time)} as missing, because of blanks "
            f"in {format_list(known.columns[np.any(is_missing[start:], axis=0)])}."
        )
    return [Note(NoteCode.REGRESSOR_GAPS, message) for message in messages]


def require_complete_regressors(known: pd.DataFrame, scope: str, hint: str) -> None:
    is_missing = known.isna()
    if is_missing.to_numpy().any():
        problems = (
            f"{quote_value(name)} has none at "
            f"{format_list(known.index[is_missing[name]], 5, format_time)}"
            for name in known.columns[is_missing.any()]
        )
        raise InputError(f"Known regressors need a value {scope}: {'; '.join(problems)}. {hint}")
