"""Screen about a thousand day indicators by marginal t statistic, ahead of the regression."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from selection.base.arrays import BoolArray, FloatArray, IntArray
from selection.features.calendar import HOLIDAY_SPANS
from selection.preprocessing.features import DERIVED_T_THRESHOLD, DayIndicator
from selection.preprocessing.outliers import SIMILAR_FRACTION
from selection.preprocessing.timeline import (
    MAX_MONTH_DAYS,
    MAX_OFFSET,
    MIN_MONTH_DAYS,
    MONTHLY_KINDS,
    NO_CODE,
    DayEncoding,
    EncodingKind,
    Timeline,
    encode_date,
)

# The |t| that a day of the month and a date of the year need. They are selected from about 50 and
# 800 candidates, and noise must select none.
MONTHLY_T_THRESHOLD, YEARLY_T_THRESHOLD = 4.5, 5.5
MIN_T_RATIO = 0.6  # A feature stays a candidate if its |t| is over this fraction of its threshold.
MAX_CANDIDATES = 120
MIN_MONTH_COUNT = 4
# A date needs its effect in two years, or one bulk order would be forecast to recur. In this range,
# Black Friday to Epiphany, most peaks and dips are yearly, so one year is enough, except
# for an isolated peak.
YEAR_END_CODES = int(encode_date(11, 20)), int(encode_date(1, 6))
# An isolated peak is yearly after one occurrence only on these days: Christmas and New Year. In
# weekly data, it is also in the weeks before them and in that of Black Friday.
PEAK_DAY_CODES = encode_date(np.array([12, 12, 12, 12, 1]), np.array([24, 25, 26, 31, 1]))
PEAK_WEEK_CODES = np.append(encode_date(11, np.arange(22, 30)), encode_date(12, np.arange(18, 32)))
# A deviation this near the end of the window may be a level shift, and near its start a launch.
EDGE_DAYS = 21
# The spans around New Year and Easter. They are not screened, since a dip that is still in progress
# at its first occurrence would then be taken for a level shift.
BUILTIN_HOLIDAY_INDICATORS = tuple(
    DayIndicator(
        name,
        DayEncoding("builtin_holiday_offset", name),
        MAX_OFFSET + first,
        MAX_OFFSET + last,
        MONTHLY_T_THRESHOLD,
        is_interaction,
    )
    for is_interaction in (False, True)
    for name, spans in HOLIDAY_SPANS.items()
    for first, last in reversed(spans)  # Of two identical columns, the later one is selected.
)


def screen_day_indicators(
    timeline: Timeline, scores: FloatArray, include_yearly: bool
) -> list[DayIndicator]:
    """Return the indicators of calendar days and of days near holidays that may be significant.

    `scores` (n,) are standardized residuals. `include_yearly` adds the dates of the year.
    """
    is_observed = ~np.isnan(scores)
    day_sums = timeline.sum_by_day(np.where(is_observed, scores, 0))
    day_counts = timeline.sum_by_day(is_observed.astype(float))
    day_counts[-EDGE_DAYS:] = 0
    if not day_counts.any():
        return []
    indicators, t_ratios = [], []
    for name, encoding, ranges, t_threshold in _list_candidates(timeline, include_yearly):
        ratios = _compute_t_statistics(timeline, encoding, ranges, day_sums, day_counts)
        ratios /= t_threshold
        for index in np.flatnonzero(ratios > MIN_T_RATIO).tolist():
            min_code, max_code = ranges[index].tolist()
            indicators.append(DayIndicator(name, encoding, min_code, max_code, t_threshold))
            t_ratios.append(round(ratios[index], 6))
    ranking = np.argsort(np.negative(t_ratios), kind="stable")
    return [indicators[index] for index in np.sort(ranking[:MAX_CANDIDATES])]


def _compute_t_statistics(
    timeline: Timeline,
    encoding: DayEncoding,
    ranges: IntArray,
    day_sums: FloatArray,
    day_counts: FloatArray,
) -> FloatArray:
    """Return sum(scores) / sqrt(count) for each of `ranges` (k, 2), signed to be mostly positive.

    The year or month with the largest sum is left out, since it may hold an outlier.
    """
    sums = _sum_by_period(timeline, encoding, ranges, day_sums * (day_counts > 0))
    counts = _sum_by_period(timeline, encoding, ranges, day_counts)
    widths = np.ptp(ranges, axis=1) + 1
    is_mostly_observed = counts >= widths * day_counts[day_counts > 0].mean() / 2
    sums, counts = sums * is_mostly_observed, counts * is_mostly_observed
    sums *= np.sign(sums.sum(axis=0))
    largest = sums.argmax(axis=0), np.arange(len(ranges))
    period_counts = np.count_nonzero(counts, axis=0)
    keeps_largest = (period_counts == 1) & _allows_single_occurrence(timeline, encoding, ranges)
    if encoding.kind == "date":
        keeps_largest &= ~np.isin(ranges[:, 0], _find_isolated_peaks(timeline, day_sums))
    total = sums.sum(axis=0) - np.where(keeps_largest, 0, sums[largest])
    count = counts.sum(axis=0) - np.where(keeps_largest, 0, counts[largest])
    days_per_step = np.minimum(widths, max(timeline.step_days, 1))  # They repeat one score.
    has_enough = period_counts >= (MIN_MONTH_COUNT if encoding.kind in MONTHLY_KINDS else 1)
    return has_enough * total / np.sqrt(np.maximum(count, 1) * days_per_step)


def _sum_by_period(
    timeline: Timeline, encoding: DayEncoding, ranges: IntArray, day_values: FloatArray
) -> FloatArray:
    """Return the sums (years or months, k) of `day_values` over the days of each of `ranges`."""
    periods, codes = timeline.index_periods(encoding), timeline.encode_days(encoding)
    width = max(ranges.max(), codes.max()) + 2
    table = np.bincount(periods * width + codes - NO_CODE, day_values, (periods.max() + 1) * width)
    cumulative = table.reshape(-1, width).cumsum(axis=1)
    return cumulative[:, ranges[:, 1] + 1] - cumulative[:, ranges[:, 0]]


def _allows_single_occurrence(
    timeline: Timeline, encoding: DayEncoding, ranges: IntArray
) -> BoolArray:
    """Return which of `ranges` may be selected after one occurrence.

    They are the year-end dates, and the spans near a holiday of up to a week, or of one day if
    steps are longer. One occurrence of a span over more steps is confounded with the level.
    """
    if encoding.kind != "date":
        max_width = 7 if timeline.step_days <= 1 else 1
        return (encoding.kind == "holiday_offset") & (np.ptp(ranges, axis=1) < max_width)
    dates = ranges[:, 0]
    is_year_end = (dates >= YEAR_END_CODES[0]) & (dates <= YEAR_END_CODES[1])
    return is_year_end & np.isin(dates, timeline.encode_days(encoding)[EDGE_DAYS:])


def _find_isolated_peaks(timeline: Timeline, day_sums: FloatArray) -> IntArray:
    """Return the date codes of the days or weeks that are far above both of their neighbors."""
    codes = timeline.encode_days(DayEncoding("date"))
    lag = max(round(timeline.step_days), 1)
    neighbors = np.maximum(np.roll(day_sums, lag), np.roll(day_sums, -lag))
    is_isolated = SIMILAR_FRACTION * day_sums > neighbors.clip(0)
    return np.setdiff1d(codes[is_isolated], PEAK_DAY_CODES if lag == 1 else PEAK_WEEK_CODES)


def _list_candidates(
    timeline: Timeline, include_yearly: bool
) -> Iterator[tuple[str, DayEncoding, IntArray, float]]:
    """Yield (name, encoding, ranges of codes, t threshold) for each group of candidates."""
    # Each day within a week of a holiday, and spans of up to a month before and after it.
    spans_before = [(-3, -1), (-7, -1), (-14, -1), (-MAX_OFFSET, -1)]
    offsets = _build_ranges(-7, 8, *spans_before, (1, 3), (1, 7), (0, MAX_OFFSET - 1))
    for name in timeline.holiday_names:
        yield name, DayEncoding("holiday_offset", name), offsets + MAX_OFFSET, DERIVED_T_THRESHOLD
    if timeline.step_days > 7:
        return
    is_daily = timeline.step_days <= 1
    code_counts: dict[EncodingKind, int] = {"day_of_month": MIN_MONTH_DAYS, "days_to_month_end": 3}
    if is_daily:
        code_counts |= {"workday_of_month": 3, "workdays_to_month_end": 3}
    for kind, code_count in code_counts.items():
        ranges = _build_ranges(0, code_count, (0, 2), (0, 6))
        yield "days of the month", DayEncoding(kind), ranges, MONTHLY_T_THRESHOLD
    if not include_yearly:
        return
    first, last = YEAR_END_CODES
    year_end_threshold = MONTHLY_T_THRESHOLD if is_daily else DERIVED_T_THRESHOLD
    name, dates = "dates of the year", DayEncoding("date")
    yield name, dates, _build_ranges(0, first), YEARLY_T_THRESHOLD
    yield name, dates, _build_ranges(first, last + 1), year_end_threshold
    yield name, dates, _build_ranges(last + 1, 12 * MAX_MONTH_DAYS), YEARLY_T_THRESHOLD
    if is_daily:
        for kind, code_count in (("nth_weekday_of_month", 4 * 7), ("last_weekday_of_month", 7)):
            yield name, DayEncoding(kind), _build_ranges(0, 12 * code_count), YEARLY_T_THRESHOLD


@cache
def _build_ranges(start: int, stop: int, *spans: tuple[int, int]) -> IntArray:
    """Return inclusive ranges (k, 2): each single code in range(start, stop), and then `spans`."""
    return np.array([*((code, code) for code in range(start, stop)), *spans])
