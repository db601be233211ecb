"""The implementation of each command."""

import contextlib
from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

from search_spaces import Recurrent, Sarima
from search_spaces.recurrent import CELLS
from selection.api.constraints import DomainConstraints
from selection.api.loading import load
from selection.api.orders import OrderSelection, select_order
from selection.api.panel import PanelResult
from selection.api.panel_orders import PanelOrderSelection, select_order_many
from selection.api.result import SearchResult
from selection.api.searching import search, search_many
from selection.base.atomic_write import ensure_writable_directory
from selection.base.errors import InputError
from selection.base.event_stream import LOGGER
from selection.base.extras import require_extra
from selection.base.formatting import format_list
from selection.base.side_effects import import_without_side_effects
from selection.cli import terminal
from selection.cli.output_directory import (
    REPORT_FILE,
    RUN_FILE,
    OutputDirectory,
    lock_output_directory,
)
from selection.cli.output_files import (
    ORDERS_FILES,
    PANEL_ORDERS_FILES,
    OutputOptions,
    flatten_forecast,
    list_file_names,
    list_groupings,
    write_files,
)
from selection.data import Panel, TimeSeries, read_series
from selection.data.updates.updating import attach_future, attach_panel_future
from selection.evaluation.spaces import DEFAULT_SPACES
from selection.evaluation.windows import encode_future_regressors
from selection.models.registry import list_space_names
from selection.reporting.recognition import check_overwrite
from selection.results.history import inherit_history
from selection.results.requests import ForecastColumns, get_default_horizon, validate_horizon
from selection.results.staleness import count_panel_stale_steps
from selection.results.tables import build_health_table

CONNECT_TIMEOUT_SECONDS = 10


def parse_model_names(
    models: str | None, trials: int | None, option: str = "--models"
) -> list[Any]:
    """Return the spaces for the comma-separated `models`, with one for all cell types."""
    parts = [] if models is None else models.split(",")
    names = list(dict.fromkeys(name.strip().lower() for name in parts))
    known_names = list_space_names()
    if names == ["all"]:  # Pretrained models download weights, so they must be requested by name.
        names = [name for name in known_names if name != "pretrained"]
    for name in names:
        if name not in (DEFAULT_SPACES, *known_names):
            raise InputError(
                f"{option} takes {DEFAULT_SPACES}, {', '.join(known_names)} or all; got {name!r}."
            )
    cells = [name for name in names if name in CELLS]
    if trials is not None and not cells:
        raise InputError(f"--trials applies to networks, and {option} has none. Add rnn or lstm.")
    trial_options: dict[str, Any] = {} if trials is None else {"trials": trials}
    networks = [Recurrent(cell=cells, **trial_options)] if cells else []
    return [name for name in names if name not in CELLS] + networks


@contextlib.contextmanager
def connect_cluster(address: str | None) -> Iterator[None]:
    """Send joblib's tasks to the dask scheduler at `address`, if one is given."""
    if address is None:
        yield
        return
    require_extra("A cluster", "cluster", "distributed")
    try:
        client = import_without_side_effects("distributed").Client(
            address, timeout=CONNECT_TIMEOUT_SECONDS
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"No dask scheduler answers at {address} ({error}). Check --scheduler."
        ) from None
    with client, joblib.parallel_config(backend="dask"):
        yield


def run_search(
    file: str,
    read_options: dict[str, Any],
    constraints: dict[str, Any],
    horizon: int | None,
    future: str | None,
    use: str | None,
    settings: dict[str, Any],
    output: OutputOptions,
) -> None:
    """Search the data in `file`, write the output directory and print the result.

    `settings` holds keywords of `search`. The options and the directory are validated first, so
    that a search is not wasted.
    """
    data = DomainConstraints(**constraints).read_data(file, read_options)
    terminal.print_notes(data.notes)
    list_groupings(data, output)
    if not isinstance(data, Panel) and settings.pop("weights", None) is not None:
        raise InputError(
            "--weights weights the series of a panel, and this is one series. Add --id."
        )
    horizon = get_default_horizon(data) if horizon is None else validate_horizon(horizon)
    stale_steps = count_panel_stale_steps(data) if isinstance(data, Panel) else {}
    if isinstance(data, Panel):
        data = attach_panel_future(data, future, horizon, stale_steps)
    else:
        data = attach_future(data, future, horizon)
    if output.should_forecast:
        _require_future(data, horizon, () if output.by else stale_steps)  # Sums need every series.
    with _lock_output(output) as directory:
        if directory:
            has_history = directory.run_path.exists()
            directory.check_file_names(list_file_names(data, output, has_history))
            directory.check_history(data)
        result = (search_many if isinstance(data, Panel) else search)(data, horizon, **settings)
        result = _publish_ranking(result, use, directory, output)
    _show_ranking(result, output)


def run_rerank(
    run: Path,
    ranking: dict[str, Any],
    additions: dict[str, Any],
    use: str | None,
    n_jobs: int,
    output: OutputOptions,
) -> None:
    """Load `run` and rank it again, then write and print it as a search.

    `ranking` holds keywords of `rerank`, and `additions` those of `add_models`.
    """
    with _lock_output(output) as directory:
        result = _load_search(run, n_jobs)
        list_groupings(result.data, output)
        if directory:
            directory.check_file_names(list_file_names(result.data, output, has_history=True))
            directory.check_history(result.run)
        if ranking or not additions["spaces"]:  # First, so that a tuner uses the new metric.
            result = result.rerank(**ranking)
        if additions["spaces"]:
            result = result.add_models(**additions)
        has_forecast = any(series_run.forecast for series_run in result.run.series.values())
        output = replace(output, should_forecast=has_forecast)
        result = _publish_ranking(result, use, directory, output)
    _show_ranking(result, output)


def _publish_ranking(
    result: SearchResult | PanelResult,
    use: str | None,
    directory: OutputDirectory | None,
    output: OutputOptions,
) -> SearchResult | PanelResult:
    """Return `result` with the model `use` and the history of `directory`, and write it there."""
    is_update = result.run.updated_on is not None
    try:
        result = result if use is None else result.choose(use)
    except InputError as error:  # Save the search even if --use names no model.
        _publish_result(_inherit_history(result, directory), directory, output, is_update)
        hint = f" Choose again with: sweepcast forecast {output.directory} --use NAME"
        raise InputError(f"{error}{hint if output.directory else ''}") from None
    result = _inherit_history(result, directory)
    _publish_result(result, directory, output, is_update)
    return result


def _show_ranking(result: SearchResult | PanelResult, output: OutputOptions) -> None:
    """Print the notes, the leaderboard and the forecast of `result`."""
    terminal.print_notes(result.notes)
    if output.as_json:
        print(result.to_json())
    elif isinstance(result, PanelResult):
        terminal.show_panel(result, output.top)
        _show_sums(result, output)
    else:
        forecast = result.forecast(quantiles=output.quantiles) if output.should_forecast else None
        terminal.show_search(result, forecast, output.top)


def run_order_selection(
    file: str,
    read_options: dict[str, Any],
    grid: dict[str, Any],
    criterion: str,
    n_jobs: int,
    output: OutputOptions,
) -> None:
    """Rank the orders of `Sarima(**grid)` on `file`, write the output directory and print them."""
    space, data = Sarima(**grid), read_series(file, **read_options)
    terminal.print_notes(data.notes)
    is_panel = isinstance(data, Panel)
    with _lock_output(output) as directory:
        if directory:
            directory.check_file_names(PANEL_ORDERS_FILES if is_panel else ORDERS_FILES)
            directory.check_history(None)
        select = select_order_many if is_panel else select_order
        result = select(data, space, criterion=criterion, n_jobs=n_jobs)
        _publish_result(result, directory, output)
    if isinstance(result, OrderSelection):
        terminal.print_notes(result.notes)
    if output.as_json:
        print(result.to_json())
    elif isinstance(result, OrderSelection):
        terminal.show_orders(result, output.top)
    else:
        terminal.show_panel_orders(result, output.top)


def run_forecast(
    run: Path,
    data: str | None,
    read_options: dict[str, Any],
    horizon: int | None,
    future: str | None,
    use: str | None,
    n_jobs: int,
    output: OutputOptions,
) -> SearchResult | PanelResult:
    """Load `run`, apply `data`, `future` and `use`, then write, print and return the result."""
    if read_options and data is None:
        raise InputError(
            f"--{next(iter(read_options)).replace('_', '-')} applies only to --data. Give both."
        )
    with _lock_output(output) as directory:  # Before loading: another command may be updating it.
        result = _load_search(run, n_jobs)
        if directory:
            directory.check_file_names(list_file_names(result.data, output, has_history=True))
        result = result.update(data, future=future, horizon=horizon, **read_options)
        result = result if use is None else result.choose(use)
        list_groupings(result.data, output)
        forecast = result.forecast(quantiles=output.quantiles)
        if directory and not directory.has_run_at(_resolve_run_path(run)):
            result = _inherit_history(result, directory)
        _publish_result(result, directory, output, is_update=True)
    if data is not None:
        terminal.print_notes(result.data.notes)
    terminal.print_notes(
        result.notes if isinstance(result, PanelResult) else result.run.single_series.forecast_notes
    )
    if output.as_json:
        print(_format_json(flatten_forecast(forecast)))
        terminal.print_notes(terminal.format_health_lines(result))
    else:
        terminal.show_forecast(forecast, result.track_record, isinstance(result, PanelResult))
        _show_sums(result, output)
        terminal.show_text("\n".join(["", *terminal.format_health_lines(result)]))
    return result


def report_failing_health(result: SearchResult | PanelResult, statuses: Collection[str]) -> bool:
    """Return whether the health of any series has one of `statuses`, and say so if it has."""
    counts = build_health_table(result.run).iloc[:, -2].value_counts()
    failing = [f"{status} for {count:,}" for status, count in counts.items() if status in statuses]
    if failing:
        _report_message(f"--fail-on: health is {', '.join(failing)} series.")
    return bool(failing)


def _report_message(message: str) -> None:
    terminal.print_message(message)
    LOGGER.info("%s", message)


def run_report(
    run: Path,
    out: Path | None,
    title: str | None,
    units: str | None,
    quantiles: tuple[float, ...],
    n_jobs: int,
) -> None:
    """Render the report of `run` to `out`, which defaults to the run's directory."""
    run_path = _resolve_run_path(run)
    path = (out or run_path.parent).expanduser()
    if path.is_dir() or not path.suffix:
        path /= REPORT_FILE
    with contextlib.ExitStack() as stack:
        if path.name in ORDERS_FILES and (path.parent / RUN_FILE).exists():
            directory = stack.enter_context(lock_output_directory(path.parent))
            if run_path.exists() and not directory.has_run_at(run_path):
                raise InputError(
                    f"{path.parent} holds another run than {run_path}, and {path.name} belongs to "
                    "that run. Name another file or directory with --out."
                )
        result = load(run_path, n_jobs=n_jobs)
        if out is not None and not out.suffix:
            ensure_writable_directory(out)
        check_overwrite(path)
        report_path = result.report(path, title=title, units=units, quantiles=quantiles)
        _report_message(f"Wrote {report_path}")


def _load_search(run: Path, n_jobs: int) -> SearchResult | PanelResult:
    result = load(_resolve_run_path(run), n_jobs=n_jobs)
    if isinstance(result, OrderSelection):
        raise InputError(f"{run} holds an order selection. To forecast and update, use search.")
    return result


def _resolve_run_path(path: Path) -> Path:
    return path / RUN_FILE if path.is_dir() else path


def _format_json(table: pd.DataFrame) -> str:
    """Return `table` as JSON records. Times keep their zone, which pandas would convert to UTC."""
    times = {
        name: [time.isoformat(timespec="milliseconds") for time in column]
        for name, column in table.items()
        if isinstance(column.dtype, pd.DatetimeTZDtype)
    }
    text: str = table.assign(**times).to_json(
        orient="records", date_format="iso", double_precision=15, default_handler=str
    )
    return text


def _require_future(
    data: TimeSeries | Panel, horizon: int, skipped_ids: Collection[Hashable]
) -> None:
    """Raise `InputError` unless the known regressors of `data` cover `horizon` future steps."""
    for key, series in data.series.items() if isinstance(data, Panel) else [(None, data)]:
        try:
            if len(series.known.columns) and key not in skipped_ids:
                encode_future_regressors(series, horizon)
        except InputError as error:
            prefix = "" if key is None else f"Series {key!r}: "
            raise InputError(
                f"{prefix}{error} To rank without forecasting, add --no-forecast."
            ) from None


def _show_sums(result: SearchResult | PanelResult, output: OutputOptions) -> None:
    if isinstance(result, PanelResult) and output.should_forecast:
        for by in list_groupings(result.data, output):
            terminal.show_text(
                f"\nSums over the horizon, {f'by {format_list(by)}' if by else 'in all'}:"
            )
            terminal.show_forecast(result.total(quantiles=output.quantiles, by=by), is_long=True)


def _lock_output(
    output: OutputOptions,
) -> contextlib.AbstractContextManager[OutputDirectory | None]:
    """Validate `output.quantiles`, and return a context that locks the output directory, if any."""
    ForecastColumns.from_request(None, output.quantiles)
    if output.directory is None:
        return contextlib.nullcontext()
    return lock_output_directory(output.directory, [path for path in output.input_paths if path])


def _inherit_history(
    result: SearchResult | PanelResult, directory: OutputDirectory | None
) -> SearchResult | PanelResult:
    """Return `result` with the forecasts that were issued by the earlier run in `directory`."""
    if directory is None:
        return result
    directory.check_history(result.run)
    return replace(result, run=inherit_history(result.run, directory.history))


def _publish_result(
    result: SearchResult | PanelResult | OrderSelection | PanelOrderSelection,
    directory: OutputDirectory | None,
    output: OutputOptions,
    is_update: bool = False,
) -> None:
    """Write `result` to `directory`. Call this before printing, which a closed pipe can abort."""
    if directory is not None:
        names = directory.publish_files(partial(write_files, result, output, is_update))
        _report_message(f"Wrote {', '.join(names)} in {output.directory}")
