"""The settings and library versions of a run, and code that reproduces it."""

import dataclasses
import platform
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import metadata
from typing import Any

import pandas as pd

from reports.document import BulletList, CodeBlock, Section
from search_spaces import Custom, KerasModel
from search_spaces.ranges import RANGE_TYPES
from selection.base.naming import describe_user_object
from selection.base.version import VERSION
from selection.data import Panel, TimeSeries
from selection.evaluation.rolling_origin import RollingOrigin
from selection.reporting.formatting import TimeFormatter
from selection.results.run import Run, SeriesRun
from selection.results.settings import SearchSettings, get_requested_families

LIBRARIES = ("numpy", "pandas", "scipy", "statsmodels", "numba", "scikit-learn")


def collect_versions(spaces: Sequence[object]) -> dict[str, str]:
    """Return the versions of Python, Sweepcast and the installed libraries that `spaces` use."""
    extras = [
        module for family in get_requested_families(spaces) for module in family.tags.extra[1:]
    ]
    versions = {name.replace("_", "-"): _get_version(name) for name in (*LIBRARIES, *extras)}
    installed = {name: version for name, version in versions.items() if version}
    return {"python": platform.python_version(), "sweepcast": VERSION} | installed


def build_search_arguments(settings: SearchSettings) -> dict[str, Any]:
    """Return the keyword arguments of `search` that reproduce `settings`."""
    return {
        "horizon": settings.horizon,
        "spaces": list(settings.spaces),
        **({} if settings.cv == RollingOrigin() else {"cv": settings.cv}),
        **({"metric": settings.metric} if settings.metric else {}),
        **({"weights": settings.weights} if settings.weights else {}),
        **({"lead_weights": settings.lead_weights} if settings.lead_weights else {}),
        **({"holdout": settings.holdout} if settings.holdout else {}),
        "seed": settings.seed,
    }


def format_settings(settings: SearchSettings) -> dict[str, str]:
    return {name: to_source(value) for name, value in build_search_arguments(settings).items()}


def build_constraint_arguments(data: TimeSeries) -> dict[str, Any]:
    """Return the `holidays`, `bounds`, `exclude` and `preprocess` arguments set for `data`."""
    user_defined = [dict(data.holidays.user_defined)] if data.holidays.user_defined else []
    arguments: dict[str, Any] = {
        "holidays": [*data.holidays.regions, *user_defined],
        "bounds": () if data.bounds == (None, None) else data.bounds,
        "exclude": [_to_inclusive_range(*span) for span in data.excluded],
    }
    arguments = {name: value for name, value in arguments.items() if value}
    return arguments if data.preprocess else arguments | {"preprocess": False}


def build_search_sections(run: Run) -> list[Section]:
    """Return the data notes, settings and versions of the search of one series."""
    series_run, settings = run.single_series, run.settings
    last_time = TimeFormatter.from_index(series_run.searched_data.y.index).format_time(
        series_run.searched_data.y.index[-1]
    )
    arguments = build_search_arguments(settings)
    arguments |= build_constraint_arguments(series_run.searched_data)
    code = build_snippet("search", build_read_arguments(series_run.data), arguments)
    purpose = (
        "This repeats the search, given the data up to "
        f"{last_time}.{_describe_given_forecasts(series_run)}"
    )
    return build_closing_sections(series_run.data.notes, purpose, code, settings.spaces)


def build_panel_sections(run: Run) -> list[Section]:
    """Return the data notes, settings and versions of the search of a panel."""
    first, *others = (series_run.searched_data for series_run in run.series.values())
    read_arguments = build_panel_read_arguments(run.panel, [first, *others])
    purpose = "This repeats the search."
    purpose += _describe_given_forecasts(next(iter(run.series.values())))
    constraints = build_constraint_arguments(first)
    if any(data.holidays != first.holidays for data in others):
        constraints.pop("holidays", None)
        purpose += " Each series had its own holidays: add holidays= with the name of their column."
    code = build_snippet(
        "search_many", read_arguments, build_search_arguments(run.settings) | constraints
    )
    return build_closing_sections(run.panel.notes, purpose, code, run.settings.spaces)


def build_panel_read_arguments(panel: Panel, series: Sequence[TimeSeries]) -> dict[str, Any]:
    """Return the keyword arguments of `read_series` that reproduce the `series` of `panel`."""
    arguments = build_read_arguments(series[0])
    if any(data.seasons != series[0].seasons for data in series):
        del arguments["season_length"]
    targets = list(dict.fromkeys(data.y.name for data in panel.series.values()))
    return (
        {"id": panel.id_name} | arguments if len(targets) == 1 else arguments | {"target": targets}
    )


def build_read_arguments(data: TimeSeries) -> dict[str, Any]:
    """Return the keyword arguments of `read_series` that reproduce `data`."""
    regressors = {
        "known": list(data.known),
        "observed": list(data.observed),
        "static": list(data.static),
    }
    seasons = data.seasons if len(data.seasons) > 1 else data.season_length
    regressor_arguments = {kind: names for kind, names in regressors.items() if names}
    missing = {"missing": "zero"} if data.reading.get("missing") == "zero" else {}
    is_weekly = isinstance(getattr(data.y.index, "freq", None), pd.offsets.Week)
    label = data.week_label if is_weekly else data.reading.get("week_label")
    options = missing | ({"week_label": label} if label else {})
    return {"target": data.y.name, **regressor_arguments, "season_length": seasons, **options}


def build_snippet(
    function: str, read_arguments: Mapping[str, Any], arguments: Mapping[str, Any]
) -> CodeBlock:
    """Return code that reads the data with `read_arguments` and calls `function` with `arguments`.

    The user must first define `source` and any user-defined objects.
    """
    values = [
        item
        for argument in arguments.values()
        for item in (argument if type(argument) is list else [argument])
    ]
    classes = {type(value).__name__ for value in values if _is_builtin_dataclass(value)}
    keywords = [f"    {name}={to_source(value)}," for name, value in arguments.items()]
    lines = [
        f"from selection import {', '.join(sorted({*classes, 'read_series', function}))}",
        "",
        f"data = read_series(source, {_format_keywords(read_arguments)})",
        f"result = {function}(",
        "    data,",
        *keywords,
        ")",
    ]
    return CodeBlock("\n".join(lines))


def to_source(value: Any) -> str:
    """Return Python source for `value`. Spaces and splitters omit their default settings."""
    if isinstance(value, Custom):
        return f"Custom({describe_user_object(value.forecaster)}, name={value.name!r})"
    if isinstance(value, RANGE_TYPES):
        return repr(value)
    if _is_builtin_dataclass(value):
        required = {"build_model": value.build_model} if isinstance(value, KerasModel) else {}
        default = type(value)(**required)
        names = [field.name for field in dataclasses.fields(value)]
        changed = {
            name: _unwrap_single_value(name, getattr(value, name))
            for name in names
            if getattr(value, name) != getattr(default, name)
        }
        return f"{type(value).__name__}({_format_keywords(required | changed)})"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(to_source, value))}]"
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{key!r}: {to_source(item)}' for key, item in value.items())}}}"
    if hasattr(value, "isoformat"):
        return repr(value.isoformat())
    return repr(value) if isinstance(value, str) else describe_user_object(value)


def build_closing_sections(
    notes: Sequence[str], purpose: str, code: CodeBlock, spaces: Sequence[object]
) -> list[Section]:
    version_list = ", ".join(
        f"{name} {version}" for name, version in collect_versions(spaces).items()
    )
    instructions = (
        f"{purpose} Set source to the file or DataFrame, and add any other options that read it. A "
        "metric, splitter, estimator or forecaster of your own must be defined first."
    )
    return [
        Section(
            "Notes on the data", [BulletList(tuple(notes))] if notes else [], is_collapsed=True
        ),
        Section(
            "Settings and versions",
            [instructions, code, f"Reported with {version_list}."],
            is_collapsed=True,
        ),
    ]


def _describe_given_forecasts(series_run: SeriesRun) -> str:
    """Return instructions to add the `Given` forecasts, whose source a run does not store."""
    names = [
        row.metadata.name for row in series_run.ranking.rows if row.candidate.family == "given"
    ]
    return "".join(f" Add Given(forecasts, {name!r}) to the spaces." for name in names)


def _to_inclusive_range(start: Any, stop: Any) -> tuple[Any, Any]:
    """Convert the half-open range [start, stop) to the inclusive pair that `exclude` takes."""
    if not isinstance(start, pd.Timestamp):
        return start, stop - 1
    last = stop - pd.Timedelta(1, "us")
    is_whole_days = start == start.normalize() and stop == stop.normalize()
    return (start.date(), last.date()) if is_whole_days else (start, last)


def _unwrap_single_value(name: str, value: Any) -> Any:
    """Return the element of a 1-tuple, if the setting `name` treats both forms alike."""
    is_single = type(value) is tuple and len(value) == 1
    return value[0] if is_single and name != "origins" and value[0] is not None else value


def _format_keywords(arguments: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={to_source(value)}" for name, value in arguments.items())


def _is_builtin_dataclass(value: Any) -> bool:
    """Return whether `value` is a dataclass that Sweepcast defines."""
    package = type(value).__module__.partition(".")[0]
    return package in ("search_spaces", "selection") and dataclasses.is_dataclass(value)


@cache
def _get_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None
