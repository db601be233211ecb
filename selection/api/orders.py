"""Order selection: every ARIMA order of a grid, ranked by an information criterion."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from search_spaces import Arima, Sarima
from selection.api.base_result import BaseResult
from selection.api.read_keywords import (
    ColumnNames,
    MissingCodes,
    SeasonLengths,
    collect_read_keywords,
)
from selection.api.validation import Data, resolve_splitter, validate_n_jobs
from selection.base.errors import InputError
from selection.base.event_stream import Callbacks, open_event_stream
from selection.base.formatting import format_option
from selection.base.notes import Note
from selection.base.threads import limit_blas_threads
from selection.data import TimeSeries, as_series
from selection.data.options import parse_read_options
from selection.evaluation.folds import Splitter
from selection.models import arima
from selection.models.criteria import CRITERIA
from selection.pipeline.fitted_model import Model
from selection.pipeline.fitting import Fitter
from selection.pipeline.order_models import (
    build_differencing_test_table,
    build_regressor_table,
    fit_order_model,
)
from selection.pipeline.order_selection import rank_orders
from selection.results.outcome_events import generate_order_events
from selection.results.panel_orders import OrderSettings
from selection.results.requests import validate_horizon
from selection.results.run import OrderRun


@dataclass(frozen=True, eq=False, repr=False)
class OrderSelection(BaseResult[OrderRun]):
    """The result of `select_order`: ARIMA orders, ranked by an information criterion.

    Attributes
    ----------
    run : OrderRun
        The plain data that `save` writes. Its layout is internal.

    Examples
    --------
    >>> from selection import Arima, select_order
    >>> y = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4]
    >>> orders = select_order(y, Arima(range(3), 0, 0, constant=True))
    >>> orders.criterion, len(orders.leaderboard)
    ('aic', 3)
    >>> orders.best.order
    (0, 0, 0)
    """

    @property
    def data(self) -> TimeSeries:
        """The series that the orders were fitted to."""
        return self.run.data

    @property
    def criterion(self) -> str:
        """The ranking criterion: "aic", "aicc" or "bic"."""
        return self.run.criterion

    @property
    def notes(self) -> tuple[Note, ...]:
        """The notes on the selection. Those on the data are in ``data.notes``."""
        return self.run.notes

    @property
    def leaderboard(self) -> pd.DataFrame:
        """The orders, with their log-likelihoods and criteria, best first.

        Ranks count within each `aic_group`, and the group of `best` comes first.
        """
        return self.run.leaderboard

    @cached_property
    def best(self) -> Model:
        """The selected order, fitted on all the data."""
        return self.model(self.run.best)

    @cached_property
    def tests(self) -> pd.DataFrame:
        """The tests of d and D: seasonal strength and KPSS, with ADF for comparison.

        The columns are `test`, `d`, `D`, `statistic`, `threshold`, `conclusion` and `selects`.
        `selects` is "d" or "D" if the test selected that setting, and empty if the space fixed it.
        """
        return build_differencing_test_table(self.run, self._fitter)

    @cached_property
    def regressors(self) -> pd.DataFrame:
        """What each known regressor term adds to `best`, with its order and other terms fixed.

        The columns are `regressor`, `selected`, `criterion_with`, `criterion_without`, `gain` and
        `threshold`. `gain` is the amount by which the term lowers the criterion. Selection needs a
        gain above `threshold`, which is 0 except for the extended BIC.
        """
        return build_regressor_table(self.run, self._fitter)

    def model(self, name: str) -> Model:
        """Return any ranked model, fitted on all the data.

        Parameters
        ----------
        name : str
            A name from ``leaderboard["model"]``.

        Returns
        -------
        Model
            The fitted model.

        Raises
        ------
        InputError
            If `name` is not a ranked model.

        Examples
        --------
        >>> from selection import Arima, select_order
        >>> y = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4]
        >>> orders = select_order(y, Arima(range(3), 0, 0, constant=True))
        >>> orders.model(orders.leaderboard.loc[1, "model"]).order
        (1, 0, 0)
        """
        return fit_order_model(self.run, self._fitter, name)

    def __repr__(self) -> str:
        order_count = len(self.leaderboard)
        return f"<OrderSelection {self.data.name!r}: {order_count} orders, best {self.run.best}>"


@limit_blas_threads()
def select_order(
    data: Data,
    space: Sarima | Arima | Sequence[Sarima | Arima] | None = None,
    *,
    criterion: str = "aic",
    horizon: int | None = None,
    cv: Splitter | int | None = None,
    n_jobs: int | None = -1,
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
) -> OrderSelection:
    """Fit every order of a grid by exact maximum likelihood, and rank them by a criterion.

    An information criterion compares only orders with the same differencing and transform. If the
    grid has several such groups, their best orders are compared by backtest MAE.

    Parameters
    ----------
    data : TimeSeries, Series, 1-D array-like, DataFrame, path or file object
        The series, or a table that `read_series` can read it from.
    space : Sarima, Arima or sequence of them, default Sarima()
        The grid of orders.
    criterion : {"aic", "aicc", "bic"}, default "aic"
        The information criterion.
    horizon : int, optional
        The number of steps of the backtest that compares groups. The default is as in `search`.
    cv : int, RollingOrigin or scikit-learn splitter, default RollingOrigin()
        The folds of that backtest, or their number.
    n_jobs : int or None, default -1
        The number of workers. -1 uses every core.
    callbacks : callable or sequence of callable, optional
        Functions that are called with each `Event` of the call, in the calling thread.
    time, target : str or sequence of str, optional
        The time column and the column to forecast. By default they are inferred.
    id : str, optional
        As in `read_series`. The data must hold one series.
    known : str or sequence of str, optional
        The regressor columns of a regression with ARIMA errors. The space can select among them.
    observed : None
        Not supported, because an ARIMA model needs the future values of its regressors.
    season_length : int or sequence of int, optional
        The seasonal periods in steps, or 1 for none. By default they follow from the frequency.
    static, week_label : optional
        Columns that are constant within a series, and the day that labels a week, as in
        `read_series`.
    freq, sheet, encoding, date_format, duplicates, missing, decimal, missing_codes : optional
        How to parse the data, as in `read_series`.

    Returns
    -------
    OrderSelection
        The leaderboard and the best order.

    Raises
    ------
    InputError
        If the data or an argument is invalid, or no order can be fitted.

    Examples
    --------
    >>> import numpy as np
    >>> from selection import select_order
    >>> random_walk = np.random.default_rng(0).normal(size=200).cumsum()
    >>> select_order(random_walk, criterion="bic").best.order
    (0, 1, 0)
    """
    read_keywords = collect_read_keywords(locals())
    settings = build_order_settings(space, criterion, horizon, cv, read_keywords)
    n_jobs, series = validate_n_jobs(n_jobs), as_series(data, **read_keywords)
    fitter = Fitter({series.name: series})
    with open_event_stream("select_order", 1, callbacks) as events:
        run = rank_orders(series, fitter.get_window(series.name), settings, n_jobs, events)
        events.emit_events(generate_order_events(run))
    return OrderSelection(run, fitter)


def build_order_settings(
    space: Sarima | Arima | Sequence[Sarima | Arima] | None,
    criterion: str,
    horizon: int | None,
    cv: Splitter | int | None,
    read_keywords: dict[str, Any],
) -> OrderSettings:
    """Validate these arguments of `select_order`. Raise `InputError` if one is invalid."""
    if not isinstance(criterion, str) or criterion.lower() not in CRITERIA:
        raise InputError(f"criterion must be one of {', '.join(CRITERIA)}; got {criterion!r}.")
    if parse_read_options(read_keywords).observed:
        raise InputError(
            f"select_order cannot use {format_option('observed')}: an ARIMA model needs the future "
            f"values of its regressors. Pass the columns with {format_option('known')}, or use "
            "search."
        )
    return OrderSettings(
        _validate_spaces(space),
        criterion.lower(),
        None if horizon is None else validate_horizon(horizon),
        None if cv is None else resolve_splitter(cv),
    )


def _validate_spaces(requested: Any) -> list[Sarima]:
    """Return the `space` argument of `select_order` as a list of `Sarima` spaces."""
    if requested is None:
        requested = Sarima()
    spaces = requested if isinstance(requested, list | tuple) else [requested]
    if not spaces or not all(isinstance(space, Sarima | Arima) for space in spaces):
        raise InputError(
            f"select_order takes Sarima or Arima spaces; got {requested!r}. Other families have no "
            "comparable AIC, so use search for them."
        )
    return [arima.to_sarima(space) for space in spaces]
