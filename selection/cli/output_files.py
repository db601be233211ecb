"""The files of `--out`. They all come from one run, so they all show the same forecast."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from selection import reporting
from selection.api.orders import OrderSelection
from selection.api.panel import PanelResult
from selection.api.panel_orders import PanelOrderSelection
from selection.api.result import SearchResult
from selection.base.atomic_write import write_atomically
from selection.base.errors import InputError
from selection.calibration.distribution import DEFAULT_LEVELS
from selection.cli.output_directory import REPORT_FILE, RUN_FILE, get_sum_file_name
from selection.data import Panel, TimeSeries
from selection.pipeline.group_sums import validate_group_columns
from selection.results.horizon_totals import build_horizon_total_table
from selection.results.requests import ForecastColumns

GRAND_TOTAL = "total"  # The value of --by for the sum of all series.
ORDERS_FILES = (RUN_FILE, REPORT_FILE, "leaderboard.csv")
ORDERS_TABLE_FILE = "orders.csv"
PANEL_ORDERS_FILES = (REPORT_FILE, ORDERS_TABLE_FILE)
TOTALS_FILE = "horizon_totals.csv"


@dataclass(frozen=True)
class OutputOptions:
    """The options that determine what a command prints and writes."""

    directory: Path | None
    title: str | None = None
    units: str | None = None
    top: int = 10
    as_json: bool = False
    should_forecast: bool = True
    quantiles: tuple[float, ...] = ()
    by: tuple[tuple[str, ...], ...] = ()
    input_paths: tuple[str | Path | None, ...] = ()  # must not be overwritten


def list_groupings(data: TimeSeries | Panel, output: OutputOptions) -> list[tuple[str, ...]]:
    """Return the id columns of each --by, then () for the grand total, or [] without --by.

    Raise `InputError` if `data` is one series, or if a column is not one of its id columns.
    """
    if not output.by:
        return []
    if not isinstance(data, Panel):
        raise InputError("--by sums the series of a panel, and this is one series. Add --id.")
    requested = [by for by in output.by if by != (GRAND_TOTAL,) or GRAND_TOTAL in data.id_names]
    return [*dict.fromkeys(validate_group_columns(data, by) for by in requested), ()]


def list_file_names(
    data: TimeSeries | Panel, output: OutputOptions, has_history: bool
) -> list[str]:
    """Return the name of every file that `write_files` may write for a search of `data`."""
    names = [*ORDERS_FILES, "forecast.csv"]
    if output.quantiles:
        names.append(TOTALS_FILE)
    if has_history:
        names.append("track_record.csv")
    if isinstance(data, Panel):
        names += ["recommendations.csv", "failures.csv"]
        names += ["health.csv"] if has_history else []
        names += map(get_sum_file_name, list_groupings(data, output))
    return names


def write_files(
    result: SearchResult | PanelResult | OrderSelection | PanelOrderSelection,
    output: OutputOptions,
    is_update: bool,
    directory: Path,
) -> list[Path]:
    """Write the run, its tables and its report to the empty `directory`; return their paths."""
    title, units = output.title, output.units
    if isinstance(result, PanelOrderSelection):  # It has no saved run.
        return [result.report(directory / name, title=title) for name in PANEL_ORDERS_FILES]
    tables = _build_tables(result, output, is_update)
    return [
        result.save(directory / RUN_FILE, title=title, units=units),
        *(
            write_atomically(directory / name, reporting.render_csv(table))
            for name, table in tables.items()
        ),
        result.report(
            directory / REPORT_FILE, title=title, units=units, quantiles=output.quantiles
        ),
    ]


def flatten_forecast(forecast: pd.DataFrame) -> pd.DataFrame:
    """Return `forecast` with its time index as a column, as in a panel's forecast."""
    if forecast.columns[0] != "forecast":
        return forecast
    return forecast.rename_axis(forecast.index.name or "time").reset_index(allow_duplicates=True)


def _build_tables(
    result: SearchResult | PanelResult | OrderSelection, output: OutputOptions, is_update: bool
) -> dict[str, pd.DataFrame]:
    """Return the CSV tables of `result`, by file name."""
    tables = {"leaderboard.csv": result.leaderboard}
    if isinstance(result, OrderSelection):
        return tables
    with contextlib.suppress(InputError):  # No forecast without the future regressors.
        tables["forecast.csv"] = flatten_forecast(result.forecast(quantiles=output.quantiles))
        if output.quantiles:
            columns = ForecastColumns.from_request(DEFAULT_LEVELS, output.quantiles)
            tables[TOTALS_FILE] = build_horizon_total_table(result.run, columns)
    track_record = result.track_record
    if is_update or len(track_record):
        tables["track_record.csv"] = track_record
    if isinstance(result, PanelResult):
        tables |= {"recommendations.csv": result.recommendations, "failures.csv": result.failures}
        if is_update:
            tables["health.csv"] = result.health
        for by in list_groupings(result.data, output) if output.should_forecast else ():
            tables[get_sum_file_name(by)] = result.forecast(quantiles=output.quantiles, by=by)
    return tables
