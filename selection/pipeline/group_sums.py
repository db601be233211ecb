"""Forecasts of sums of a panel's series.

The mean of a sum is the sum of the means. Its quantiles are those of the summed sample paths.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from selection.base.arrays import FloatArray
from selection.base.errors import InputError
from selection.base.formatting import format_list, format_option, format_time, quote_value
from selection.base.ordering import sort_ids
from selection.calibration.backtest_errors import BASE_DEGREES_OF_FREEDOM
from selection.calibration.distribution import QUANTILE_GRID, Distribution, Forecast, LeadCopula
from selection.calibration.paths import SUM_PATH_COUNT, simulate_panel_paths, summarize_sums
from selection.calibration.quantile_functions import compute_gamma_quantiles, compute_t_quantiles
from selection.data import Panel, TimeSeries
from selection.evaluation.windows import get_frequency_key
from selection.preprocessing.sparsity import is_count_data
from selection.results.aggregates import split_id
from selection.results.requests import ForecastColumns, validate_path_count
from selection.results.run import Run, SeriesRun
from selection.results.tables import get_unique_column_name, prepend_id_columns

# An unsearched series with at most this many values is treated as new, and is summed at its mean.
MAX_UNSEARCHED_VALUE_COUNT = 3


@dataclass(frozen=True, eq=False)
class GroupSum:
    """The forecast of one group's sum, and the times of its steps."""

    times: pd.Index
    forecast: Forecast


def tabulate_group_sums(
    run: Run, names: tuple[str, ...], sums: Mapping[Hashable, GroupSum], columns: ForecastColumns
) -> pd.DataFrame:
    """Return `sums`, grouped by the id columns `names`, with a row per group and time."""
    frames = [
        pd.DataFrame(columns.compute_columns(group_sum.forecast.steps))
        for group_sum in sums.values()
    ]
    table = pd.concat(frames, ignore_index=True)
    times = [group_sum.times for group_sum in sums.values()]
    return _prepend_keys(table, replace(run, id_name=names), list(sums), times)


def build_path_table(
    run: Run,
    forecasts: Mapping[Hashable, Forecast],
    path_count: int,
    by: str | Sequence[str] | None,
) -> pd.DataFrame:
    """Return joint paths with a row per time and series, or per time and group of `by`."""
    horizon = _get_horizon(forecasts)
    if by is None:
        validate_path_count(path_count, horizon, len(forecasts))
        series_paths = dict(_simulate_members(run, forecasts, path_count))
        paths = {key: series_paths.pop(key) for key in forecasts}
        times = [run.series[key].data.build_future_index(horizon) for key in paths]
    else:
        names, groups = _group_series(run.panel, by)
        validate_path_count(path_count, horizon, len(groups))
        times = [_get_reference_series(run, forecasts).build_future_index(horizon)] * len(groups)
        sums = dict(_simulate_sums(run, _add_mean_forecasts(run, forecasts), groups, path_count))
        paths = {group: sums[group] for group in groups}
        run = replace(run, id_name=names)
    table = pd.DataFrame(np.concatenate(list(paths.values())), copy=False)
    return _prepend_keys(table, run, list(paths), times)


def _prepend_keys(
    table: pd.DataFrame, run: Run, keys: list[Hashable], times: Sequence[pd.Index]
) -> pd.DataFrame:
    """Insert the id and time columns of `keys` in `table`. `times` has an index for each key."""
    name = get_unique_column_name(times[0].name or "time", table)
    table.insert(0, name, times[0].append(list(times[1:])))
    return prepend_id_columns(table, run, keys, len(times[0]))


def tabulate_group_totals(
    run: Run, names: tuple[str, ...], sums: Mapping[Hashable, GroupSum], columns: ForecastColumns
) -> pd.DataFrame:
    """Return `sums`, grouped by the id columns `names`, with a row for each total over time."""
    frames = [
        pd.DataFrame(columns.compute_columns(group_sum.forecast.total))
        for group_sum in sums.values()
    ]
    return prepend_id_columns(
        pd.concat(frames, ignore_index=True), replace(run, id_name=names), list(sums)
    )


def compute_group_sums(
    run: Run, forecasts: Mapping[Hashable, Forecast], groupings: Sequence[str | Sequence[str]]
) -> dict[tuple[str, ...], dict[Hashable, GroupSum]]:
    """Return the sums of each of `groupings`, by its id columns and then by their values.

    One simulation serves all of them. A group of one series needs none.
    """
    groups_by_names = dict(_group_series(run.panel, by) for by in groupings)
    times = _get_reference_series(run, forecasts).build_future_index(_get_horizon(forecasts))
    forecasts = _add_mean_forecasts(run, forecasts)
    members = {
        keys: keys for groups in groups_by_names.values() for keys in groups.values() if keys[1:]
    }
    sums: dict[Hashable, Forecast] = {
        (key,): Forecast(replace(forecast.steps, point=forecast.steps.mean), forecast.total)
        for key, forecast in forecasts.items()
    }
    for keys, paths in _simulate_sums(run, forecasts, members, SUM_PATH_COUNT) if members else ():
        sums[keys] = _sum_forecasts([forecasts[key] for key in keys], paths)
    return {
        names: {group: GroupSum(times, sums[keys]) for group, keys in groups.items()}
        for names, groups in groups_by_names.items()
    }


def validate_group_columns(panel: Panel, by: str | Sequence[str]) -> tuple[str, ...]:
    """Return `by` without duplicates. Raise `InputError` unless all are id columns of `panel`."""
    names = (by,) if isinstance(by, str) else tuple(dict.fromkeys(by))
    if unknown := [name for name in names if name not in panel.id_names]:
        raise InputError(
            f"{format_option('by')} takes id columns, which are {format_list(panel.id_names)}; got "
            f"{quote_value(unknown[0])}. Name it in {format_option('id')} when searching."
        )
    return names


def _group_series(
    panel: Panel, by: str | Sequence[str]
) -> tuple[tuple[str, ...], dict[Hashable, tuple[Hashable, ...]]]:
    """Return the id columns `by`, and the series ids for each tuple of their values."""
    names, id_names = validate_group_columns(panel, by), panel.id_names
    groups: dict[Hashable, list[Hashable]] = {}
    for key in panel.series:
        parts = split_id(key, len(id_names))
        groups.setdefault(tuple(parts[id_names.index(name)] for name in names), []).append(key)
    return names, {group: tuple(keys) for group, keys in groups.items()}


def _get_horizon(forecasts: Mapping[Hashable, Forecast]) -> int:
    return len(next(iter(forecasts.values())).steps.point)


def _get_reference_series(run: Run, forecasts: Mapping[Hashable, Forecast]) -> TimeSeries:
    """Return a series whose frequency and last time all series share.

    Raise `InputError` if they differ, or if a series that is not new has no forecast, because a sum
    that omitted it would be too low.
    """
    first_key = next(iter(forecasts))
    data = run.series[first_key].data
    for key, failure in run.panel.failures.items():
        if key not in run.unsearched or run.unsearched[key].y.count() > MAX_UNSEARCHED_VALUE_COUNT:
            hint = " If it has more data now, search again." if key in run.unsearched else ""
            raise InputError(
                f"A sum needs every series, and {quote_value(key)} has no forecast: {failure}{hint}"
            )
    for key, other in run.panel.series.items():
        if (
            get_frequency_key(other) != get_frequency_key(data)
            or other.y.index[-1] != data.y.index[-1]
        ):
            raise InputError(
                f"Series add up only if they share a frequency and end together, but "
                f"{quote_value(first_key)} ends at {format_time(data.y.index[-1])} and "
                f"{quote_value(key)} at {format_time(other.y.index[-1])}. If a period without a "
                f"row is zero, read them with {format_option('missing')} zero."
            )
    return data


def _add_mean_forecasts(
    run: Run, forecasts: Mapping[Hashable, Forecast]
) -> dict[Hashable, Forecast]:
    """Return a forecast for every series of `run`: `forecasts`, and the unsearched ones' means."""
    horizon = _get_horizon(forecasts)
    return {
        key: forecasts.get(key) or _build_mean_forecast(run.unsearched[key], horizon)
        for key in run.panel.series
    }


def _build_mean_forecast(data: TimeSeries, horizon: int) -> Forecast:
    """Return a forecast for an unsearched series: its mean, with a standard deviation as large."""
    level, is_count = data.y.mean(), is_count_data(data.y.to_numpy())
    scores = compute_t_quantiles(QUANTILE_GRID, BASE_DEGREES_OF_FREEDOM)

    def build_distribution(mean: FloatArray) -> Distribution:
        quantiles = (
            compute_gamma_quantiles(mean, mean, scores)
            if level >= 0
            else mean - scores[:, None] * mean
        )
        return Distribution(mean, mean, QUANTILE_GRID, quantiles, is_count)

    steps = np.full(horizon, level)
    total = build_distribution(steps.sum(keepdims=True))
    return Forecast(build_distribution(steps), total, copula=LeadCopula(1.0, 1.0))


def _simulate_members(
    run: Run, forecasts: Mapping[Hashable, Forecast], path_count: int
) -> Iterator[tuple[Hashable, FloatArray]]:
    """Return an iterator over each id of `forecasts` and its paths (steps, `path_count`)."""
    keys = sort_ids(forecasts)
    is_searched = np.array([key in run.series for key in keys])
    searched_errors, origin_count = align_backtest_errors(
        [run.series[key] for key in keys if key in run.series]
    )
    errors = np.full((len(keys), *searched_errors.shape[1:]), np.nan)
    errors[is_searched] = searched_errors
    paths = simulate_panel_paths([forecasts[key] for key in keys], errors, origin_count, path_count)
    return zip(keys, paths, strict=True)


def _simulate_sums[G](
    run: Run,
    forecasts: Mapping[Hashable, Forecast],
    groups: Mapping[G, Sequence[Hashable]],
    path_count: int,
) -> Iterator[tuple[G, FloatArray]]:
    """Yield each of `groups` with its summed paths as soon as they are complete, to save memory."""
    items, indices_by_member = list(groups.items()), defaultdict(list)
    for index, (_, keys) in enumerate(items):
        for key in keys:
            indices_by_member[key].append(index)
    sums: dict[int, FloatArray] = {}
    remaining_counts = [len(keys) for keys in groups.values()]
    for key, paths in _simulate_members(run, forecasts, path_count):
        for index in indices_by_member[key]:
            sums[index] = sums.get(index, 0.0) + paths
            remaining_counts[index] -= 1
            if not remaining_counts[index]:
                yield items[index][0], sums.pop(index)


def _sum_forecasts(parts: Sequence[Forecast], paths: FloatArray) -> Forecast:
    """Return the forecast of the sum of `parts`, from their summed `paths`."""
    mean = np.sum([part.steps.mean for part in parts], axis=0)
    extremes = np.sum([part.steps.quantiles[[0, -1]] for part in parts], axis=0)
    is_count = all(part.steps.is_count for part in parts)
    return Forecast(
        summarize_sums(paths, mean, extremes, is_count),
        summarize_sums(
            paths.sum(axis=0, keepdims=True),
            mean.sum(keepdims=True),
            extremes.sum(axis=1, keepdims=True),
            is_count,
        ),
    )


def align_backtest_errors(series_runs: Sequence[SeriesRun]) -> tuple[FloatArray, float]:
    """Return the recommended models' backtest errors, and the median effective origin count.

    The errors are (series, origins, leads), NaN where a series lacks an origin. An origin is
    included if at least half as many series have it as have the most common one.
    """
    errors_by_series = []
    for series_run in series_runs:
        leaderboard = series_run.ranking
        errors = np.nan_to_num(
            leaderboard.get_row(series_run.recommendation.name).forecasts
            - leaderboard.actuals.values
        )
        times = leaderboard.origin_times
        errors_by_series.append(dict(zip(times, errors, strict=True)))
    origins = pd.Series([time for origin_errors in errors_by_series for time in origin_errors])
    series_counts = origins.value_counts(sort=False)
    shared_origins = series_counts.index[series_counts >= series_counts.max() / 2]
    lead_count = max(series_run.ranking.actuals.values.shape[1] for series_run in series_runs)
    aligned_errors = np.full((len(series_runs), len(shared_origins), lead_count), np.nan)
    for series_index, origin_errors in enumerate(errors_by_series):
        for origin_index, time in enumerate(shared_origins):
            if time in origin_errors:
                aligned_errors[series_index, origin_index, : len(origin_errors[time])] = (
                    origin_errors[time]
                )
    return aligned_errors, float(
        np.median([series_run.ranking.effective_origin_count for series_run in series_runs])
    )
