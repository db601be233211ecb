"""Carry the issued forecasts of an earlier run over to the run that replaces it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from selection.base.formatting import format_time
from selection.data import Panel, TimeSeries
from selection.data.parsing.labels import match_ids
from selection.results.issued import IssuedForecast, has_elapsed_steps
from selection.results.run import IdName, Run

# Two series are the same if this share of their common values agree within the relative tolerance.
# Under another target name they must be equal, because columns such as open and close are near.
MIN_UNCHANGED_SHARE = 0.5
REVISION_TOLERANCE = 0.01
ROUNDING_TOLERANCE = 1e-9
ORDERS_CONFLICT = "an order selection cannot hold them"


@dataclass(frozen=True, eq=False)
class SeriesHistory:
    """The values of one series, and the forecasts that were issued for it."""

    y: pd.Series
    issued: tuple[IssuedForecast, ...]  # at least one


@dataclass(frozen=True, eq=False)
class History:
    """The series of a saved run that have issued forecasts, which no search can reproduce."""

    series: Mapping[Hashable, SeriesHistory] = field(default_factory=dict)
    id_name: IdName | None = None  # None for one series

    @property
    def id_names(self) -> tuple[str, ...]:
        return (self.id_name,) if isinstance(self.id_name, str) else self.id_name or ()

    @property
    def has_track_record(self) -> bool:
        return any(
            has_elapsed_steps(previous.issued, previous.y.index)
            for previous in self.series.values()
        )


def find_conflicts(
    history: History, target: TimeSeries | Panel | Run | None
) -> dict[Hashable, str]:
    """Return why `target` cannot take over the forecasts of a series, by key.

    `target` is a run, the data of a search to come, or None for an order selection.
    """
    if target is None:
        return dict.fromkeys(history.series, ORDERS_CONFLICT)
    issued: Mapping[Hashable, Sequence[IssuedForecast]] = {}
    if isinstance(target, Run):
        is_panel = target.id_name is not None
        data = {key: series_run.data for key, series_run in target.series.items()}
        issued = {key: series_run.issued for key, series_run in target.series.items()}
    elif isinstance(target, Panel):
        is_panel, data = True, dict(target.series)
    else:
        is_panel, data = False, {target.name: target}
    if is_panel != (history.id_name is not None):
        kinds = ("one series", "a panel")
        reason = f"it holds {kinds[not is_panel]}, and the new data is {kinds[is_panel]}"
        return dict.fromkeys(history.series, reason)
    new_keys, conflicts = _match_keys(history, list(data)), {}
    for previous_key, previous in history.series.items():
        if previous_key not in new_keys:
            conflicts[previous_key] = (
                f"series {previous_key!r} is absent from the new data, or failed"
            )
            continue
        key = new_keys[previous_key]
        if difference := _describe_difference(previous, data[key].y, issued.get(key, ())):
            conflicts[previous_key] = f"series {previous_key!r} {difference}"
    return conflicts


def describe_conflicts(conflicts: Mapping[Hashable, str]) -> str:
    """Return the first reason, and the number of series if there are several."""
    count_suffix = f" ({len(conflicts):,} series conflict)" if len(conflicts) > 1 else ""
    return f"{next(iter(conflicts.values()))}{count_suffix}"


def inherit_history(run: Run, history: History) -> Run:
    """Return `run` with the issued forecasts of `history`, which must have no conflicts with it."""
    series = dict(run.series)
    for previous_key, key in _match_keys(history, list(series)).items():
        index = series[key].data.y.index
        earlier = [forecast.align_origin(index) for forecast in history.series[previous_key].issued]
        series[key] = replace(series[key], issued=_merge_issued(earlier, series[key].issued))
    return replace(run, series=series)


def _match_keys(history: History, keys: Sequence[Hashable]) -> dict[Hashable, Hashable]:
    """Map the keys of `history` to `keys`. One series may have been renamed."""
    if history.id_name is None:
        return dict(zip(history.series, keys, strict=False))
    return match_ids(history.series, keys)


def _describe_difference(
    previous: SeriesHistory, y: pd.Series, issued: Sequence[IssuedForecast]
) -> str:
    """Return why `y`, which has issued `issued`, does not continue `old`; "" if it does."""
    if _get_step(previous.y.index) != _get_step(y.index):
        return "has another frequency in the new data"
    earlier = [forecast.align_origin(y.index) for forecast in previous.issued]
    for forecast in earlier:
        if forecast.origin not in y.index:
            return (
                f"was forecast from {format_time(forecast.origin)}, and the new data runs from "
                f"{format_time(y.index[0])} to {format_time(y.index[-1])}"
            )
    if any(
        later_forecast.is_duplicate_of(forecast)
        for later_forecast in issued
        for forecast in earlier
    ):
        return ""  # Both descend from one run, and an update may revise any value.
    previous_y = (
        previous.y.tz_localize(None) if _has_zone(previous.y) and not _has_zone(y) else previous.y
    )
    pairs = np.column_stack([previous_y.reindex(y.index), y])
    pairs = pairs[~np.isnan(pairs).any(axis=1) & pairs.any(axis=1)]  # Sparse series share zeros.
    tolerance = REVISION_TOLERANCE if previous.y.name == y.name else ROUNDING_TOLERANCE
    unchanged_count = int(np.isclose(pairs[:, 1], pairs[:, 0], rtol=tolerance, atol=0).sum())
    if unchanged_count < MIN_UNCHANGED_SHARE * len(pairs):
        return (
            f"has other values in the new data, at {len(pairs) - unchanged_count:,} of "
            f"{len(pairs):,} times (if they are revisions, update the run with them first)"
        )
    return ""


def _get_step(index: pd.Index) -> object:
    """Return the frequency of a date index, or the step of a range index."""
    return index.freq if isinstance(index, pd.DatetimeIndex) else index.step


def _has_zone(y: pd.Series) -> bool:
    return getattr(y.index, "tz", None) is not None


def _merge_issued(
    earlier: Sequence[IssuedForecast], later: tuple[IssuedForecast, ...]
) -> tuple[IssuedForecast, ...]:
    """Return `earlier` and `later` without duplicates, ordered by origin and then by issue.

    `later[-1]` is always last, because it is the run's current forecast.
    """
    if len(earlier) <= len(later) and all(
        map(IssuedForecast.is_duplicate_of, earlier, later, strict=False)
    ):
        return later
    merged = [
        next(
            (
                later_forecast
                for later_forecast in later
                if later_forecast.is_duplicate_of(earlier_forecast)
            ),
            replace(earlier_forecast, is_inherited=True),
        )
        for earlier_forecast in earlier
    ]
    merged += [later_forecast for later_forecast in later if later_forecast not in merged]
    merged.sort(key=lambda forecast: forecast.origin)  # type: ignore[arg-type, return-value]
    if later and merged[-1] is not later[-1]:
        merged = [*(forecast for forecast in merged if forecast is not later[-1]), later[-1]]
    return tuple(merged)
