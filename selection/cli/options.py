"""Options that several commands share. Each has the name of its Python keyword."""

import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from selection.base.errors import InputError


def _create_option(help_panel: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=help_panel, show_default=False)


create_option = functools.partial(_create_option, None)
_create_read_option = functools.partial(_create_option, "Reading the file")
_create_constraint_option = functools.partial(_create_option, "Domain constraints")
_create_ranking_option = functools.partial(_create_option, "Ranking")
create_job_option = functools.partial(_create_option, "Scheduled jobs")
_create_fold_option = functools.partial(_create_option, "Folds")

FileArgument = Annotated[
    str, typer.Argument(help="CSV, TSV, Excel or Parquet; - for standard input.")
]
RunArgument = Annotated[
    Path, typer.Argument(help="A run.sweepcast file, or the directory that holds it.")
]
HorizonOption = Annotated[int | None, create_option("Number of steps to forecast.")]
FutureOption = Annotated[
    str | None, create_option("A file with the future values of the known regressors.")
]
JobsOption = Annotated[int, create_option("Number of parallel workers. Default: all CPU cores.")]
SchedulerOption = Annotated[str | None, create_option("Address of a dask scheduler to run on.")]
JsonOption = Annotated[
    bool, create_option("Print only the result, as JSON, on standard output.", "--json/--no-json")
]
TitleOption = Annotated[str | None, create_option("The report's title.")]
UnitsOption = Annotated[str | None, create_option("The target's units, for the report.")]
UseOption = Annotated[
    str | None, create_option("Forecast with this row of the leaderboard from now on.")
]
SpacesOption = Annotated[
    str | None, create_option('Search spaces as JSON, such as {"space": "Ets", "trend": "A"}.')
]
TrialsOption = Annotated[int | None, create_option("Number of tuner trials, over all cell types.")]
CompareOption = Annotated[
    list[Path] | None, create_option("A file of existing forecasts, such as a plan, to rank too.")
]
TimeLimitOption = Annotated[
    float | None, create_option("Seconds after which only finished models are ranked.")
]
CheckpointOption = Annotated[
    Path | None, create_option("A directory from which an interrupted search resumes.")
]
TopOption = Annotated[int, typer.Option(min=1, help="Rows of the leaderboard to print.")]


def collect_read_options(
    time: Annotated[
        list[str] | None, _create_read_option("The time column, or its parts: year,month.")
    ] = None,
    target: Annotated[
        list[str] | None, _create_read_option("The column to forecast, or several.")
    ] = None,
    id: Annotated[
        list[str] | None, _create_read_option("The columns that identify each series.")
    ] = None,
    known: Annotated[
        list[str] | None, _create_read_option("Regressors whose future is known.")
    ] = None,
    observed: Annotated[
        list[str] | None, _create_read_option("Regressors with past values only.")
    ] = None,
    static: Annotated[
        list[str] | None, _create_read_option("Columns that are constant within each series.")
    ] = None,
    season_length: Annotated[
        list[str] | None, _create_read_option("Steps in a cycle: 12, or 24,168.")
    ] = None,
    freq: Annotated[str | None, _create_read_option("A pandas frequency, such as MS or D.")] = None,
    date_format: Annotated[
        str | None, _create_read_option("A strptime format, such as %d/%m/%Y.")
    ] = None,
    duplicates: Annotated[
        str | None, _create_read_option("Duplicate timestamps: sum, mean or last.")
    ] = None,
    missing: Annotated[
        str | None, _create_read_option("A period with no value: gap or zero.")
    ] = None,
    decimal: Annotated[str | None, _create_read_option("The decimal mark: . or ,")] = None,
    missing_codes: Annotated[
        str | None, _create_read_option("Numbers that mark a gap, such as -999,-99.9, or none.")
    ] = None,
    week_label: Annotated[
        str | None, _create_read_option("The day that dates a week: start or end.")
    ] = None,
    sheet: Annotated[
        str | None, _create_read_option("A sheet, zip member or table number.")
    ] = None,
    encoding: Annotated[
        str | None, _create_read_option("The text encoding, such as cp1252.")
    ] = None,
) -> dict[str, Any]:
    """Return the read options that were given, as keywords of `read_series`."""
    options = {name: value for name, value in locals().items() if value}
    for name in {"time", "target", "id", "known", "observed", "static"} & options.keys():
        options[name] = [part for text in options[name] for part in split_column_names(text)]
    if season_length:
        options["season_length"] = parse_integers("--season-length", ",".join(season_length))
    return options


def collect_constraint_options(
    holidays: Annotated[
        list[str] | None,
        _create_constraint_option("A country or region such as DE-BY, or a column of them."),
    ] = None,
    bounds: Annotated[
        str | None, _create_constraint_option("The lowest and highest value: 0,100 or ,100.")
    ] = None,
    exclude: Annotated[
        list[str] | None,
        _create_constraint_option("A time or range to treat as missing: 2020-03..2020-06."),
    ] = None,
) -> dict[str, Any]:
    """Return the keywords of `DomainConstraints`."""
    spans = [text.split("..") if ".." in text else text for text in exclude or ()]
    bound_values = bounds and [
        _parse_number("--bounds", bound) if bound.strip() else None for bound in bounds.split(",")
    ]
    return {"holidays": holidays or None, "bounds": bound_values or None, "exclude": spans or None}


QuantilesOption = Annotated[list[str] | None, create_option("Quantiles to add, such as 0.5,0.95.")]


def parse_quantiles(texts: list[str] | None) -> tuple[float, ...]:
    """Return the numbers in the comma-separated `texts` of --quantiles."""
    parts = [part for text in texts or () for part in text.split(",")]
    return tuple(_parse_number("--quantiles", part) for part in parts)


def collect_table_options(
    quantiles: QuantilesOption = None,
    by: Annotated[
        list[str] | None,
        create_option("Also sum a panel by these id columns, or total. May repeat."),
    ] = None,
) -> dict[str, Any]:
    """Return the fields `quantiles` and `by` of `OutputOptions`."""
    return {
        "quantiles": parse_quantiles(quantiles),
        "by": tuple(tuple(split_column_names(text)) for text in by or ()),
    }


def collect_ranking_options(
    metric: Annotated[
        str | None,
        _create_ranking_option("mase, rmsse, pinball, rmse, mae, smape, mape, wape or bias."),
    ] = None,
    weights: Annotated[
        str | None,
        _create_ranking_option("Of a panel's series: volume, or a file of ids and weight."),
    ] = None,
    lead_weights: Annotated[
        str | None, _create_ranking_option("Of each step of the horizon, such as 3,2,1.")
    ] = None,
) -> dict[str, Any]:
    """Return the ranking options that were given, as keywords. The value "default" is None."""
    texts = {name: text for name, text in locals().items() if text is not None}
    options: dict[str, Any] = {
        name: None if text == "default" else text for name, text in texts.items()
    }
    if text := options.get("lead_weights"):
        options["lead_weights"] = [
            _parse_number("--lead-weights", part) for part in text.split(",")
        ]
    return options


def split_column_names(text: str) -> list[str]:
    """Split `text` at commas with no following space: "a,b" is two names, "Sales, net" is one."""
    return re.split(r",(?! )", text)


def _parse_number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{name} takes comma-separated numbers; got {text!r}.") from None


def collect_fold_options(
    cv: Annotated[
        str | None, _create_fold_option("Number of folds, or a splitter as JSON.")
    ] = None,
    folds: Annotated[int | None, _create_fold_option("Number of forecast origins.")] = None,
    step: Annotated[int | None, _create_fold_option("Steps between origins.")] = None,
    gap: Annotated[
        int | None, _create_fold_option("Steps skipped between training and test.")
    ] = None,
    window: Annotated[
        int | None, _create_fold_option("Length of a sliding training window.")
    ] = None,
    refit_every: Annotated[
        int | None, _create_fold_option("Number of folds between refits.")
    ] = None,
) -> dict[str, Any]:
    """Return the fold options that were given: `cv`, and keywords of `RollingOrigin`."""
    return {name: value for name, value in locals().items() if value is not None}


def add_option_groups(**groups: Callable[..., dict[str, Any]]) -> Callable[[Any], Any]:
    """Return a decorator that adds the parameters of each of `groups` to a command's options.

    The command receives each group's return value under that group's keyword.
    """

    def decorate_command(command: Callable[..., None]) -> Any:
        group_parameters = {
            name: inspect.signature(group).parameters for name, group in groups.items()
        }

        @functools.wraps(command)
        def run_command(**values: Any) -> None:
            for name, group in groups.items():
                values[name] = group(
                    **{option: values.pop(option) for option in group_parameters[name]}
                )
            command(**values)

        command_parameters = [
            parameter
            for parameter in inspect.signature(command).parameters.values()
            if parameter.name not in groups
        ]
        parameters = command_parameters + [
            parameter for group in group_parameters.values() for parameter in group.values()
        ]
        set_parameters(run_command, parameters)
        return run_command

    return decorate_command


def parse_transforms(text: str) -> list[str | float | None]:
    """Parse `text`, such as "none,log,0.5". The space validates the values."""
    parts = [part.strip() for part in text.lower().split(",")]
    return [
        float(part) if re.fullmatch(r"-?\d*\.?\d+", part) else None if part == "none" else part
        for part in parts
    ]


def parse_regression_options(
    regressors: str, regressor_lags: str, interventions: str | None
) -> dict[str, Any]:
    """Return the settings of `Sarima` for the options of the same names. It validates them."""
    names = [name.strip() for name in regressors.split(",") if name.strip()]
    settings: dict[str, Any] = {
        "regressors": names[0] if len(names) == 1 else names,
        "regressor_lags": parse_integers("--regressor-lags", regressor_lags),
    }
    if interventions and interventions != "detect":
        pairs = [tuple(map(str.strip, part.split("="))) for part in interventions.split(",")]
        if any(len(pair) != 2 for pair in pairs):
            raise InputError(
                "--interventions takes detect, or times and kinds as in "
                f"2020-03=level_shift,2021-07=pulse; got {interventions!r}."
            )
        return settings | {"interventions": pairs}
    return settings | {"interventions": interventions or ()}


def set_parameters(function: Any, parameters: list[inspect.Parameter]) -> None:
    """Make `parameters` the signature of `function`, from which typer derives the options."""
    function.__signature__ = inspect.Signature(parameters)
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}


def parse_failing_statuses(texts: list[str] | None) -> set[str]:
    """Return the health statuses that the comma-separated `texts` of --fail-on select."""
    statuses = {part.strip().replace("-", " ") for text in texts or () for part in text.split(",")}
    if unknown := statuses - {"search again", "watch", "stale"}:
        raise InputError(f"--fail-on takes search-again, watch or stale; got {min(unknown)!r}.")
    # A series that must be searched again has that status even if it is also stale or to watch.
    return statuses | {"search again"} if statuses else statuses


def parse_integers(name: str, text: str) -> list[int]:
    """Parse `text`, such as "2", "0,1" or "0-3". `name` is the option, for the error message."""
    numbers: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,9})(?:-(\d{1,3}))?\s*", part)
        if not match or not (values := range(int(match[1]), int(match[2] or match[1]) + 1)):
            raise InputError(f"{name} takes integers, as in 2 or 0,1 or 0-3; got {text!r}.")
        numbers += values
    return numbers
