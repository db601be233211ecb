"""Snapshots: the preprocessing and the fitted local models of one series of a panel, pickled.

A fitted model references its window, whose memoized results are large. A snapshot omits most, has a
known size, and returns from a worker process. It is a cache in memory, and is never saved.
"""

import contextlib
import pickle
from collections.abc import Mapping
from dataclasses import dataclass

from selection.models.protocol import Candidate, FittedModel
from selection.preprocessing.windows import PreprocessingResult, cache_preprocessing

MAX_PANEL_BYTES = 2**28  # The snapshots of about 2,000 monthly series with the default models.


@dataclass(frozen=True, eq=False)
class SeriesFits:
    """The contents of a snapshot. The window of all the data is `preprocessing.source`."""

    preprocessing: PreprocessingResult
    fits: Mapping[Candidate, FittedModel]


def compute_max_snapshot_bytes(series_count: int) -> int:
    """Return the size limit of each snapshot in a panel of `series_count` series."""
    return MAX_PANEL_BYTES // max(series_count, 1)


def dump_snapshot(series_fits: SeriesFits, max_bytes: int) -> bytes | None:
    """Return `series_fits` pickled, or None if that fails or takes over `max_bytes`."""
    with contextlib.suppress(Exception):  # A user-defined object may raise any error.
        if len(snapshot := pickle.dumps(series_fits)) <= max_bytes:
            return snapshot
    return None


def load_snapshot(snapshot: bytes | None) -> SeriesFits | None:
    """Return the contents of `snapshot`, or None if it is None or cannot be unpickled."""
    if snapshot is None:
        return None
    try:
        series_fits: SeriesFits = pickle.loads(snapshot)
    except Exception:  # A user-defined object may raise any error.
        return None
    cache_preprocessing(series_fits.preprocessing)
    return series_fits
