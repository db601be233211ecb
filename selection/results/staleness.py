"""Series whose data end before those of the other series of their panel."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping

import pandas as pd

from selection.base.failures import Failure, FailureCode
from selection.base.formatting import format_option, format_time, pluralize
from selection.data import Panel, TimeSeries
from selection.data.series import count_steps_until
from selection.evaluation.windows import get_frequency_key
from selection.results.run import Run, SeriesRun


def count_stale_steps(run: Run, keys: Iterable[Hashable]) -> dict[Hashable, int]:
    """Return by how many steps each of `keys` ends before the latest. Current ones are omitted."""
    series = {key: run.series[key].data for key in keys}
    return _count_gaps(series, group_by_calendar(run, series))


def count_panel_stale_steps(panel: Panel) -> dict[Hashable, int]:
    """Return `count_stale_steps` for the series of a `panel` that is yet to be searched."""
    return _count_gaps(panel.series, _group_series(panel.series))


def _count_gaps(
    series: Mapping[Hashable, TimeSeries], groups: Iterable[list[Hashable]]
) -> dict[Hashable, int]:
    gaps: dict[Hashable, int] = {}
    for group in groups:
        end = max(series[key].y.index[-1] for key in group)
        gaps |= {key: count_steps_until(series[key], end) for key in group}
    return {key: gap for key, gap in gaps.items() if gap}


def find_stale_failures(run: Run) -> dict[Hashable, Failure]:
    """Return a reason for each stale series that has no forecast for lack of regressors."""
    keys = [
        key
        for key, series_run in run.series.items()
        if series_run.forecast is None and not series_run.failure
    ]
    gaps = count_stale_steps(run, run.series) if keys else {}
    return {
        key: Failure(
            FailureCode.INPUT,
            f"{describe_gap(run.series[key].data, gaps[key])} Add its newer rows, or give its "
            f"known regressors from there on with {format_option('future')}.",
        )
        for key in keys
        if key in gaps
    }


def find_typical_series(run: Run) -> SeriesRun:
    """Return a series with the most common end time, which is the latest one if several tie."""
    ends = {key: series_run.data.y.index[-1] for key, series_run in run.series.items()}
    end_counts, gaps = Counter(ends.values()), count_stale_steps(run, run.series)
    return run.series[max(ends, key=lambda key: (end_counts[ends[key]], -gaps.get(key, 0)))]


def group_by_calendar(run: Run, keys: Iterable[Hashable]) -> list[list[Hashable]]:
    """Group the searched series `keys` whose times can be compared.

    Row numbers are no common calendar, unless the series had the same length when searched.
    """
    return _group_series({key: run.series[key].searched_data for key in keys})


def _group_series(series: Mapping[Hashable, TimeSeries]) -> list[list[Hashable]]:
    groups: dict[Hashable, list[Hashable]] = {}
    for key, data in series.items():
        index = data.y.index
        is_row_number = isinstance(index, pd.RangeIndex) and index.name is None
        group_key = get_frequency_key(data), index[-1] if is_row_number else None
        groups.setdefault(group_key, []).append(key)
    return list(groups.values())


def describe_gap(data: TimeSeries, gap: int) -> str:
    """Return the reason for the health status "stale"."""
    return (
        f"Its data end at {format_time(data.y.index[-1])}, {pluralize(gap, 'step')} before the "
        "panel's, and its own forecast starts there."
    )
