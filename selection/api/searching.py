"""`search` and `search_many`: backtest all models on the same folds, and recommend one."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import pandas as pd

from selection.api.constraints import DomainConstraints, Exclusions, HolidaysLike
from selection.api.panel import PanelResult
from selection.api.read_keywords import (
    ColumnNames,
    MissingCodes,
    SeasonLengths,
    collect_read_keywords,
)
from selection.api.result import SearchResult
from selection.api.validation import (
    Data,
    LeadWeights,
    SeriesWeights,
    Spaces,
    apply_lead_weights,
    apply_series_weights,
    build_execution_config,
    build_search_settings,
    partition_spaces,
    set_preprocessing,
)
from selection.base.atomic_write import PathLike
from selection.base.event_stream import Callbacks, open_event_stream
from selection.base.threads import limit_blas_threads
from selection.data import Panel, TimeSeries, as_panel, as_series
from selection.data.series import Bounds
from selection.data.updates.updating import attach_future, attach_panel_future
from selection.evaluation.folds import Splitter
from selection.evaluation.metrics import Metric
from selection.pipeline.search import search_panel, search_series
from selection.results.outcome_events import generate_ranking_events
from selection.results.requests import Future, get_default_horizon
from selection.results.staleness import count_panel_stale_steps


@limit_blas_threads()
def search(
    data: Data,
    horizon: int | None = None,
    *,
    spaces: Spaces = None,
    cv: Splitter | int | None = None,
    metric: Metric | None = None,
    lead_weights: LeadWeights = None,
    holdout: int | None = None,
    future: Future = None,
    holidays: HolidaysLike = None,
    bounds: Bounds | None = None,
    exclude: Exclusions = None,
    preprocess: bool = True,
    n_jobs: int | None = -1,
    seed: int = 0,
    time_limit: float | None = None,
    checkpoint: PathLike | None = None,
    progress: bool = True,
    callbacks: Callbacks = None,
    time: ColumnNames = None,
    target: ColumnNames = None,
    id: ColumnNames = None,
    known: ColumnNames = None,
    observed: ColumnNames = None,
    static: ColumnNames = None,
    freq: str | pd.offsets.BaseOffset | None = None,
    season_length: SeasonLengths = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    date_format: str | None = None,
    duplicates: str | None = None,
    missing: str | None = None,
    decimal: str | None = None,
    missing_codes: MissingCodes = None,
    week_label: str | None = None,
) -> SearchResult:
    """Backtest many models on the same rolling-origin folds, rank them and recommend one.

    Parameters
    ----------
    data : TimeSeries, Series, 1-D array-like, DataFrame, path or file object
        The series, or a table that `read_series` can read it from.
    horizon : int, optional
        The number of steps to forecast. By default the number of future rows of the known
        regressors, or else about one season, or else 10.
    spaces : search space, str or iterable of them, default "default"
        The models to try beside the baselines: spaces such as ``Sarima()``, family names such as
        "ets", or "default".
    cv : int, RollingOrigin or scikit-learn splitter, default RollingOrigin()
        The backtest folds. 5 is short for ``RollingOrigin(folds=5)``.
    metric : str or callable, optional
        The ranking metric: "mase", "rmsse", "pinball", "rmse", "mae", "smape", "mape", "wape",
        "bias", or a loss function ``(y_true, y_pred)``. By default "mase", or "rmsse" for
        intermittent demand.
    lead_weights : sequence of float, optional
        The weight of each step of the horizon in the backtest errors. By default they are equal.
    holdout : int, optional
        The number of last steps to hide from the search. The finalists are scored on them.
    future : DataFrame, path or file object, optional
        The future values of the known regressors.
    holidays : str, mapping or iterable of them, optional
        A country or region code such as "DE-BY", the name of a column that holds such codes, or
        user-defined holidays such as ``{"Summer sale": ["2024-07-01"]}``.
    bounds : tuple of (float or None, float or None), optional
        The lowest and the highest possible value.
    exclude : iterable, optional
        Times, or pairs of first and last time, whose values are treated as missing.
    preprocess : bool, default True
        Whether to remove outliers, level shifts, closures, and holiday and calendar effects from
        each training window. If False, every model is fitted to the values as they are.
    n_jobs : int or None, default -1
        The number of workers. -1 uses every core.
    seed : int, default 0
        The random seed of trees, networks and regressions.
    time_limit : float, optional
        The number of seconds after which the search stops and ranks the finished models.
    checkpoint : path, optional
        A directory that stores finished backtests, so that an interrupted search can resume.
    progress : bool, default True
        Whether to show a progress bar. It appears only on a terminal or in a notebook.
    callbacks : callable or sequence of callable, optional
        Functions that are called with each `Event` of the call, in the calling thread.
    time, target : str or sequence of str, optional
        The time column and the column to forecast. By default they are inferred.
    id : str, optional
        As in `read_series`. For several series, use `search_many`.
    known, observed : str or sequence of str, optional
        The regressor columns whose future values are known, and those observed only up to the
        present.
    season_length : int or sequence of int, optional
        The seasonal periods in steps, or 1 for none. By default they follow from the frequency.
    static, week_label : optional
        Columns that are constant within a series, and the day that labels a week, as in
        `read_series`.
    freq, sheet, encoding, date_format, duplicates, missing, decimal, missing_codes : optional
        How to parse the data, as in `read_series`.

    Returns
    -------
    SearchResult
        The leaderboard, the recommended model and its forecast.

    Raises
    ------
    InputError
        If the data or an argument is invalid.

    Examples
    --------
    >>> import pandas as pd
    >>> from selection import search
    >>> y = pd.Series(range(10, 58, 2), pd.date_range("2020-01", periods=24, freq="MS"))
    >>> result = search(y, horizon=2, spaces="theta")
    >>> result.recommended.name
    'Drift'
    >>> result.forecast(level=80)
                forecast  lower_80  upper_80  mean
    2022-01-01      58.0      58.0      58.0  58.0
    2022-02-01      60.0      60.0      60.0  60.0
    """
    read_keywords = collect_read_keywords(locals())
    series: TimeSeries = DomainConstraints(holidays, bounds, exclude).read_data(
        data, read_keywords, as_series
    )
    horizon = get_default_horizon(series) if horizon is None else horizon
    spaces, given_spaces = partition_spaces(spaces)
    settings = build_search_settings(horizon, spaces, cv, metric, holdout, seed, is_panel=False)
    settings = apply_lead_weights(settings, lead_weights)
    execution = build_execution_config(settings, n_jobs, time_limit, checkpoint)
    series = attach_future(set_preprocessing(series, preprocess), future, settings.horizon)
    with open_event_stream("search", 1, callbacks, progress) as events:
        execution = replace(execution, events=events)
        run, fitter = search_series(series, settings, given_spaces, execution)
        events.emit_events(generate_ranking_events(run))
    return SearchResult(run, fitter, n_jobs)


@limit_blas_threads()
def search_many(
    data: Panel | Data | Mapping[Hashable, Data],
    horizon: int | None = None,
    *,
    spaces: Spaces = None,
    cv: Splitter | int | None = None,
    metric: Metric | None = None,
    weights: SeriesWeights = None,
    lead_weights: LeadWeights = None,
    holdout: int | None = None,
    future: Future = None,
    holidays: HolidaysLike = None,
    bounds: Bounds | None = None,
    exclude: Exclusions = None,
    preprocess: bool = True,
    n_jobs: int | None = -1,
    seed: int = 0,
    time_limit: float | None = None,
    checkpoint: PathLike | None = None,
    progress: bool = True,
    callbacks: Callbacks = None,
    time: ColumnNames = None,
    target: ColumnNames = None,
    id: ColumnNames = None,
    known: ColumnNames = None,
    observed: ColumnNames = None,
    static: ColumnNames = None,
    freq: str | pd.offsets.BaseOffset | None = None,
    season_length: SeasonLengths = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    date_format: str | None = None,
    duplicates: str | None = None,
    missing: str | None = None,
    decimal: str | None = None,
    missing_codes: MissingCodes = None,
    week_label: str | None = None,
) -> PanelResult:
    """Run `search` for each series of a panel, with global models that learn from all of them.

    A series that cannot be searched is listed in the result's `failures`, and the others continue.

    Parameters
    ----------
    data : Panel, mapping of id to series, DataFrame, path or file object
        The series. A table may be in long form, with `id`, or in wide form.
    horizon : int, optional
        The number of steps to forecast. By default the number of future rows of the known
        regressors, or else about one season, or else 10.
    spaces : search space, str or iterable of them, default "default"
        The models to try beside the baselines: spaces such as ``Sarima()``, family names such as
        "ets", or "default".
    cv : int, RollingOrigin or scikit-learn splitter, default RollingOrigin()
        The backtest folds. 5 is short for ``RollingOrigin(folds=5)``.
    metric : str or callable, optional
        The ranking metric: "mase", "rmsse", "pinball", "rmse", "mae", "smape", "mape", "wape",
        "bias", or a loss function ``(y_true, y_pred)``. By default "mase", or "rmsse" for
        intermittent demand.
    weights : "volume", mapping of id to float, DataFrame or path, optional
        The weight of each series in the leaderboard. By default they are equal, except in WAPE.
        A table has the id columns and a column `weight`.
    lead_weights : sequence of float, optional
        The weight of each step of the horizon in the backtest errors. By default they are equal.
    holdout : int, optional
        The number of last steps to hide from the search. The finalists are scored on them.
    future : DataFrame, path or file object, optional
        The future values of the known regressors.
    holidays : str, mapping or iterable of them, optional
        A country or region code such as "DE-BY", the name of a column that holds such codes, or
        user-defined holidays such as ``{"Summer sale": ["2024-07-01"]}``.
    bounds : tuple of (float or None, float or None), optional
        The lowest and the highest possible value.
    exclude : iterable, optional
        Times, or pairs of first and last time, whose values are treated as missing.
    preprocess : bool, default True
        Whether to remove outliers, level shifts, closures, and holiday and calendar effects from
        each training window. If False, every model is fitted to the values as they are.
    n_jobs : int or None, default -1
        The number of workers. -1 uses every core.
    seed : int, default 0
        The random seed of trees, networks and regressions.
    time_limit : float, optional
        The number of seconds after which the search stops and ranks the finished models.
    checkpoint : path, optional
        A directory that stores finished backtests, so that an interrupted search can resume.
    progress : bool, default True
        Whether to show a progress bar. It appears only on a terminal or in a notebook.
    callbacks : callable or sequence of callable, optional
        Functions that are called with each `Event` of the call, in the calling thread.
    time, target : str or sequence of str, optional
        The time column and the column to forecast. By default they are inferred.
    id : str or sequence of str, optional
        The column that identifies the series. With several columns, each id is a tuple.
    known, observed : str or sequence of str, optional
        The regressor columns whose future values are known, and those observed only up to the
        present.
    season_length : int or sequence of int, optional
        The seasonal periods in steps, or 1 for none. By default they follow from the frequency.
    static, week_label : optional
        Columns that are constant within a series, and the day that labels a week, as in
        `read_series`.
    freq, sheet, encoding, date_format, duplicates, missing, decimal, missing_codes : optional
        How to parse the data, as in `read_series`.

    Returns
    -------
    PanelResult
        The recommended model and the forecast of each series.

    Raises
    ------
    InputError
        If the data or an argument is invalid, or no series can be searched.

    Examples
    --------
    >>> import pandas as pd
    >>> from selection import search_many
    >>> months = pd.date_range("2020-01", periods=24, freq="MS")
    >>> table = pd.DataFrame(
    ...     {"store": ["a"] * 24 + ["b"] * 24, "month": [*months, *months], "sales": range(48)}
    ... )
    >>> panel = search_many(table, horizon=1, id="store", target="sales", spaces="theta")
    >>> panel.forecast()[["store", "month", "forecast"]]
      store      month  forecast
    0     a 2022-01-01      24.0
    1     b 2022-01-01      48.0
    """
    read_keywords = collect_read_keywords(locals())
    panel: Panel = DomainConstraints(holidays, bounds, exclude).read_data(
        data, read_keywords, as_panel
    )
    horizon = get_default_horizon(panel) if horizon is None else horizon
    spaces, given_spaces = partition_spaces(spaces)
    settings = build_search_settings(
        horizon, spaces, cv, metric, holdout, seed, is_panel=len(panel.series) > 1
    )
    settings = apply_lead_weights(settings, lead_weights)
    settings = apply_series_weights(settings, weights, panel)
    execution = build_execution_config(settings, n_jobs, time_limit, checkpoint)
    series = {key: set_preprocessing(data, preprocess) for key, data in panel.series.items()}
    panel = replace(panel, series=series)
    if future is not None:
        panel = attach_panel_future(panel, future, settings.horizon, count_panel_stale_steps(panel))
    with open_event_stream("search_many", len(series), callbacks, progress) as events:
        execution = replace(execution, events=events)
        run, fitter = search_panel(panel, settings, given_spaces, execution)
        events.emit_events(generate_ranking_events(run))
    return PanelResult(run, fitter, n_jobs)
