"""The commands and their options. Implementations are imported lazily to keep `--help` fast."""

from pathlib import Path
from typing import Annotated, Any

import typer

import selection
from search_spaces import Given
from selection.base.side_effects import import_without_side_effects
from selection.base.version import VERSION
from selection.cli.options import (
    CheckpointOption,
    CompareOption,
    FileArgument,
    FutureOption,
    HorizonOption,
    JobsOption,
    JsonOption,
    QuantilesOption,
    RunArgument,
    SchedulerOption,
    SpacesOption,
    TimeLimitOption,
    TitleOption,
    TopOption,
    TrialsOption,
    UnitsOption,
    UseOption,
    add_option_groups,
    collect_constraint_options,
    collect_fold_options,
    collect_ranking_options,
    collect_read_options,
    collect_table_options,
    create_job_option,
    create_option,
    parse_failing_statuses,
    parse_integers,
    parse_quantiles,
    parse_regression_options,
    parse_transforms,
)
from selection.cli.registration import register_command

HEALTH_EXIT_STATUS = 3

app = typer.Typer(
    help="Select a forecasting model for a time series, and quantify the uncertainty.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _import_jobs() -> Any:
    import_without_side_effects("selection.numerics.compiling").announce_compiles()
    return import_without_side_effects("selection.cli.jobs")


def _import_json_options() -> Any:
    return import_without_side_effects("selection.cli.json_options")


def _build_given_spaces(paths: list[Path] | None) -> list[Given]:
    return [Given(path, path.stem) for path in paths or ()]


def _list_input_paths(
    ranking: dict[str, Any], *paths: str | Path | None
) -> tuple[str | Path | None, ...]:
    """Return `paths` and any file of --weights."""
    weights = ranking.get("weights")
    return (*paths, None if weights == "volume" else weights)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(VERSION)
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


@register_command(app, "search")
@add_option_groups(
    read_options=collect_read_options,
    ranking=collect_ranking_options,
    folds=collect_fold_options,
    constraints=collect_constraint_options,
    tables=collect_table_options,
)
def search_models(
    file: FileArgument,
    horizon: HorizonOption = None,
    models: Annotated[
        str | None, create_option("Model families, such as default,lstm, or all.")
    ] = None,
    spaces: SpacesOption = None,
    trials: TrialsOption = None,
    holdout: Annotated[
        int | None, create_option("Number of final steps to hold out as a test.")
    ] = None,
    future: FutureOption = None,
    compare: CompareOption = None,
    preprocess: Annotated[
        bool, typer.Option(help="Turn off to keep outliers, level shifts and holiday effects.")
    ] = True,
    use: UseOption = None,
    forecast: Annotated[bool, typer.Option(help="Turn off to rank without --future.")] = True,
    out: Annotated[
        Path | None, create_option("A directory for the tables, report and saved run.")
    ] = None,
    title: TitleOption = None,
    units: UnitsOption = None,
    top: TopOption = 10,
    json: JsonOption = False,
    seed: Annotated[int, typer.Option(help="Random seed of trees, networks and regressions.")] = 0,
    n_jobs: JobsOption = -1,
    scheduler: SchedulerOption = None,
    time_limit: TimeLimitOption = None,
    checkpoint: CheckpointOption = None,
    *,
    read_options: dict[str, Any],
    ranking: dict[str, Any],
    folds: dict[str, Any],
    constraints: dict[str, Any],
    tables: dict[str, Any],
) -> None:
    """Rank models by rolling-origin cross-validation, recommend one, and forecast."""
    jobs = _import_jobs()
    settings = {
        **ranking,
        "holdout": holdout,
        "preprocess": preprocess,
        "seed": seed,
        "n_jobs": n_jobs,
        "time_limit": time_limit,
        "checkpoint": checkpoint,
        "spaces": [
            *jobs.parse_model_names("default" if models is spaces is None else models, trials),
            *_import_json_options().parse_spaces(spaces),
            *_build_given_spaces(compare),
        ],
        "cv": _import_json_options().parse_splitter(folds.pop("cv", None), folds),
    }
    input_paths = _list_input_paths(ranking, file, future, *(compare or ()))
    output = jobs.OutputOptions(
        out, title, units, top, json, forecast, input_paths=input_paths, **tables
    )
    with jobs.connect_cluster(scheduler):
        jobs.run_search(file, read_options, constraints, horizon, future, use, settings, output)


@register_command(app, "orders")
@add_option_groups(read_options=collect_read_options)
def select_orders(
    file: FileArgument,
    criterion: Annotated[str, typer.Option(help="aic, aicc or bic.")] = "aic",
    p: Annotated[str | None, create_option("AR orders, such as 2 or 0,1 or 0-3.")] = None,
    d: Annotated[str | None, create_option("Orders of differencing.")] = None,
    q: Annotated[str | None, create_option("MA orders.")] = None,
    seasonal_p: Annotated[str | None, create_option("Seasonal AR orders.", "--P")] = None,
    seasonal_d: Annotated[str | None, create_option("Seasonal differences.", "--D")] = None,
    seasonal_q: Annotated[str | None, create_option("Seasonal MA orders.", "--Q")] = None,
    max_order: Annotated[int | None, create_option("Maximum of p+q+P+Q.")] = None,
    constant: Annotated[
        bool | None, create_option("Include a mean or drift. Default: try both.")
    ] = None,
    transform: Annotated[
        str | None, create_option("none, log, boxcox or a lambda such as 0.5, or several.")
    ] = None,
    regressors: Annotated[
        str, typer.Option(help="all, select, or --known columns such as price,spend.")
    ] = "all",
    regressor_lags: Annotated[str, typer.Option(help="Lags of the regressors, such as 0-3.")] = "0",
    interventions: Annotated[
        str | None, create_option("detect, or times such as 2020-03=level_shift,2021-07=pulse.")
    ] = None,
    out: Annotated[
        Path | None,
        create_option("A directory for the table, the report and one series' saved run."),
    ] = None,
    top: TopOption = 10,
    json: JsonOption = False,
    n_jobs: JobsOption = -1,
    scheduler: SchedulerOption = None,
    *,
    read_options: dict[str, Any],
) -> None:
    """Rank every ARIMA or SARIMA order of a grid by AIC, for one series or each of a panel."""
    axes = {"p": p, "d": d, "q": q, "P": seasonal_p, "D": seasonal_d, "Q": seasonal_q}
    grid: dict[str, Any] = {
        name: parse_integers(f"--{name}", text) for name, text in axes.items() if text is not None
    }
    grid |= {"transform": parse_transforms(transform or "none")}
    grid |= {"max_order": max_order, "constant": constant}
    grid |= parse_regression_options(regressors, regressor_lags, interventions)
    jobs = _import_jobs()
    output = jobs.OutputOptions(out, top=top, as_json=json, input_paths=(file,))
    with jobs.connect_cluster(scheduler):
        jobs.run_order_selection(file, read_options, grid, criterion, n_jobs, output)


@register_command(app, "inspect")
@add_option_groups(read_options=collect_read_options)
def inspect_file(
    file: FileArgument, json: JsonOption = False, *, read_options: dict[str, Any]
) -> None:
    """Show what was read from a file, and how."""
    data = selection.read_series(file, **read_options)
    import_without_side_effects("selection.cli.inspection").show_data(data, json)


@register_command(app, "forecast")
@add_option_groups(read_options=collect_read_options, tables=collect_table_options)
def forecast_from_run(
    run: RunArgument,
    data: Annotated[
        str | None, create_option("Newer or revised data to refit the model in use on.")
    ] = None,
    future: FutureOption = None,
    horizon: HorizonOption = None,
    use: UseOption = None,
    out: Annotated[
        Path | None, create_option("A directory for the forecast, report and updated run.")
    ] = None,
    title: TitleOption = None,
    units: UnitsOption = None,
    json: JsonOption = False,
    n_jobs: JobsOption = -1,
    fail_on: Annotated[
        list[str] | None,
        create_job_option("Exit with status 3 on this health: search-again, watch or stale."),
    ] = None,
    *,
    read_options: dict[str, Any],
    tables: dict[str, Any],
) -> None:
    """Forecast from a saved run, with no search."""
    failing_statuses = parse_failing_statuses(fail_on)
    jobs = _import_jobs()
    output = jobs.OutputOptions(
        out, title, units, as_json=json, input_paths=(data, future), **tables
    )
    result = jobs.run_forecast(run, data, read_options, horizon, future, use, n_jobs, output)
    if failing_statuses and jobs.report_failing_health(result, failing_statuses):
        raise typer.Exit(HEALTH_EXIT_STATUS)


@register_command(app, "rerank")
@add_option_groups(ranking=collect_ranking_options, tables=collect_table_options)
def rerank_saved_run(
    run: RunArgument,
    add_models: Annotated[
        str | None, create_option("Model families to backtest and add, such as lstm,regression.")
    ] = None,
    spaces: SpacesOption = None,
    trials: TrialsOption = None,
    compare: CompareOption = None,
    use: UseOption = None,
    out: Annotated[
        Path | None, create_option("A directory for the tables, report and new run.")
    ] = None,
    title: TitleOption = None,
    units: UnitsOption = None,
    top: TopOption = 10,
    json: JsonOption = False,
    n_jobs: JobsOption = -1,
    time_limit: TimeLimitOption = None,
    checkpoint: CheckpointOption = None,
    *,
    ranking: dict[str, Any],
    tables: dict[str, Any],
) -> None:
    """Rank a saved run by another metric or with more models, reusing its backtests."""
    jobs = _import_jobs()
    additions = {
        "spaces": [
            *jobs.parse_model_names(add_models, trials, "--add-models"),
            *_import_json_options().parse_spaces(spaces),
            *_build_given_spaces(compare),
        ],
        "time_limit": time_limit,
        "checkpoint": checkpoint,
    }
    input_paths = _list_input_paths(ranking, *(compare or ()))
    output = jobs.OutputOptions(out, title, units, top, json, input_paths=input_paths, **tables)
    jobs.run_rerank(run, ranking, additions, use, n_jobs, output)


@register_command(app, "report")
def render_report(
    run: RunArgument,
    out: Annotated[
        Path | None,
        create_option(
            "A directory, or a .html, .xlsx, .md, .csv or .json file. Default: beside RUN."
        ),
    ] = None,
    title: TitleOption = None,
    units: UnitsOption = None,
    quantiles: QuantilesOption = None,
    n_jobs: JobsOption = -1,
) -> None:
    """Render a saved run's report again."""
    _import_jobs().run_report(run, out, title, units, parse_quantiles(quantiles), n_jobs)
