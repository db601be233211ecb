"""Array type aliases, and array conversions that several packages use."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type IntArray = NDArray[np.int64]
type BoolArray = NDArray[np.bool_]

DAY, MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")


def to_naive_array(times: pd.Index) -> np.ndarray:
    """Return `times` as a NumPy array. Timezone-aware times are converted to naive UTC."""
    is_zoned = isinstance(times.dtype, pd.DatetimeTZDtype)
    return np.asarray(times.tz_convert(None) if is_zoned else times)


def get_weekday(days: IntArray | NDArray[np.datetime64]) -> IntArray:
    """Return the weekday, with Monday as 0, of dates or of days since 1970-01-01 (a Thursday)."""
    return (days.astype(np.int64) + 3) % 7


def get_month_ends(days: NDArray[np.datetime64]) -> NDArray[np.datetime64]:
    """Return the last day of the month of each date in `days`."""
    return (days.astype("datetime64[M]") + MONTH).astype("datetime64[D]") - DAY


def interpolate_gaps(values: FloatArray) -> FloatArray:
    """Fill the NaNs of `values` (n,) linearly, and with the nearest value at either end."""
    is_observed = ~np.isnan(values)
    if is_observed.all():
        return values
    steps = np.arange(len(values))
    return np.interp(steps, steps[is_observed], values[is_observed])
