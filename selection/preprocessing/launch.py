"""The launch of a series: the steps before it reaches a steady level."""

import numpy as np

from selection.base.arrays import FloatArray
from selection.features.calendar import MAX_DAILY_STEP_DAYS
from selection.preprocessing.sparsity import find_launch_index, is_erratic
from selection.preprocessing.zero_runs import MIN_RUN_LENGTH, clip_refunds, find_runs

RAMP_END_FRACTION = 0.85  # The ramp after leading zeros ends at this fraction of the later level.
MAX_RAMP_FRACTION = 0.4  # It spans at most this fraction of the steps since the first sale.
DECAY_DAYS = np.array([4, 8, 16])  # Time constants of the curves that fit an initial transient.
MIN_WEEK_COUNT = 12
REFERENCE_WEEKS = slice(6, MIN_WEEK_COUNT)  # The weeks that the first week is compared with.
# The first week must deviate from the reference weeks by this multiple of their mean absolute
# week-to-week change.
MIN_DEVIATION_RATIO = 2
# The deviation must also exceed this many weeks of their trend, or it is steady growth.
MIN_TREND_WEEKS = 16


def compute_launch_length(y: FloatArray, season_length: int) -> int:
    """Return the number of leading zeros plus the steps of the launch ramp, or 0 without a launch.

    Models would extrapolate both as a trend. The series must be steady, with at least
    MIN_RUN_LENGTH sales, and its ramp must have leveled off.
    """
    y = y if y[0] else clip_refunds(y)
    if y[0] or np.nanmin(y) < 0 or find_launch_index(y[~np.isnan(y)]) < MIN_RUN_LENGTH:
        return 0
    launch_index = int((y > 0).argmax())
    since_launch = y[launch_index:]
    run_lengths = np.diff(find_runs(y[launch_index:] == 0), axis=0)
    sales = since_launch[since_launch > 0]
    # Data that start on a closed weekend have leading zeros, but no launch.
    if launch_index < 2 * run_lengths.max(initial=0) or len(sales) < MIN_RUN_LENGTH:
        return 0
    if is_erratic(since_launch, season_length):
        return 0
    ramp_length = int(
        (since_launch >= RAMP_END_FRACTION * np.median(sales[len(sales) // 2 :])).argmax()
    )
    return launch_index + ramp_length if ramp_length <= MAX_RAMP_FRACTION * len(since_launch) else 0


def compute_transient_length(y: FloatArray, step_days: float) -> int:
    """Return the steps before REFERENCE_WEEKS if daily or finer `y` starts with a ramp, or else 0.

    A regression would attribute the ramp to the holidays of those weeks, and repeat it every year.
    """
    week_length = round(7 / step_days) if 0 < step_days < MAX_DAILY_STEP_DAYS else 0
    if not 0 < MIN_WEEK_COUNT * week_length <= len(y):
        return 0
    weeks = y[: MIN_WEEK_COUNT * week_length].reshape(MIN_WEEK_COUNT, week_length)
    deviations = weeks[0] - weeks[REFERENCE_WEEKS]
    changes = np.diff(weeks[REFERENCE_WEEKS], axis=0)
    if np.isnan(deviations).all() or np.isnan(changes).all():
        return 0
    noise, trend = np.nanmean(np.abs(changes)), abs(np.nanmean(changes))
    limit = max(MIN_DEVIATION_RATIO * noise, MIN_TREND_WEEKS * trend)
    return REFERENCE_WEEKS.start * week_length if abs(np.nanmean(deviations)) > limit else 0


def build_transient_curves(y: FloatArray, step_days: float) -> FloatArray:
    """Return exponential decays (p, n) for the initial ramp of `y`. p is 0 if it has none."""
    if not compute_transient_length(y, step_days):
        return np.empty((0, len(y)))
    return np.exp(-np.arange(len(y)) * step_days / DECAY_DAYS[:, None])
