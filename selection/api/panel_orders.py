"""Order selection for each series of a panel."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from search_spaces import Arima, Sarima
from selection import reporting
from selection.api.orders import OrderSelection, build_order_settings, select_order
from selection.api.read_keywords import (
    ColumnNames,
    MissingCodes,
    SeasonLengths,
    collect_read_keywords,
)
from selection.api.validation import Data, validate_n_jobs
from selection.base.atomic_write import PathLike
from selection.base.event_stream import Callbacks, open_event_stream
from selection.base.failures import Failure
from selection.base.threads import limit_blas_threads
from selection.data import Panel, as_panel
from selection.evaluation.folds import Splitter
from selection.pipeline.fitting import Fitter
from selection.pipeline.panel_orders import select_panel_orders
from selection.results.outcome_events import generate_panel_order_events
from selection.results.panel_orders import PanelOrderRun
from selection.results.requests import ForecastColumns


@dataclass(frozen=True, eq=False, repr=False)
class PanelOrderSelection:
    """The result of `select_order_many`: the best ARIMA order of each series.

    ``result[id]`` is the `OrderSelection` of one series, and ``list(result)`` has those ids.

    Attributes
    ----------
    run : PanelOrderRun
        The result as plain data. Its layout is internal.

    Examples
    --------
    >>> from selection import Arima, select_order_many
    >>> y = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4]
    >>> result = select_order_many({"a": y, "b": y[::-1]}, Arima(range(3), 0, 0, constant=True))
    >>> result["b"].best.order
    (0, 0, 0)
    """

    run: PanelOrderRun

    @property
    def data(self) -> Panel:
        """The series that the orders were fitted to."""
        return self.run.panel

    @property
    def criterion(self) -> str:
        """The ranking criterion: "aic", "aicc" or "bic"."""
        return self.run.settings.criterion

    @cached_property
    def orders(self) -> pd.DataFrame:
        """A row for each series: its ids, its best order's leaderboard row, and its `notes`.

        A series without an order has the `status` "failed", and a `reason`.
        """
        return self.run.build_table()

    def report(self, path: PathLike, *, title: str | None = None) -> Path:
        """Write a report of the orders.

        Parameters
        ----------
        path : path
            The output file. Its extension selects the format: .html, .xlsx, .md, .csv or .json.
        title : str, optional
            The title of the report.

        Returns
        -------
        pathlib.Path
            The file that was written.

        Raises
        ------
        InputError
            If the extension is unsupported, or `path` is another kind of file or cannot be written.
        """
        run = self.run if title is None else replace(self.run, title=str(title))
        return reporting.write_report(run, Fitter({}), path, ForecastColumns())

    def to_json(self) -> str:
        """Return the text of the .json report.

        Returns
        -------
        str
            A JSON object.
        """
        return reporting.render_json(self.run, Fitter({}))

    def __getitem__(self, key: Hashable) -> OrderSelection:
        """Return the selection of the series with the id `key`, or raise `KeyError`.

        Its orders are fitted again, which takes less time than storing those of every series.
        """
        if key not in self:
            raise KeyError(f"{key!r}: {self.run.outcomes.get(key, 'no such series')}")
        settings = self.run.settings
        return select_order(
            self.data.series[key],
            settings.spaces,
            criterion=settings.criterion,
            horizon=settings.horizon,
            cv=settings.cv,
            n_jobs=1,
        )

    def __contains__(self, key: Hashable) -> bool:
        return key in self.run.outcomes and not isinstance(self.run.outcomes[key], Failure)

    def __iter__(self) -> Iterator[Hashable]:
        return filter(self.__contains__, self.run.outcomes)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        failed_count = len(self.run.outcomes) - len(self)
        return f"<PanelOrderSelection: {len(self):,} series, {failed_count:,} failed>"

    def _repr_html_(self) -> str:
        return reporting.render_notebook_view(self.run, Fitter({}), repr(self))


@limit_blas_threads()
def select_order_many(
    data: Panel | Data | Mapping[Hashable, Data],
    space: Sarima | Arima | Sequence[Sarima | Arima] | None = None,
    *,
    criterion: str = "aic",
    horizon: int | None = None,
    cv: Splitter | int | None = None,
    n_jobs: int | None = -1,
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
) -> PanelOrderSelection:
    """Run `select_order` for each series of a panel, in parallel.

    A series that cannot be read or fitted gets a row with the reason, and the others continue.

    Parameters
    ----------
    data : Panel, mapping of id to series, DataFrame, path or file object
        The series. A table may be in long form, with `id`, or in wide form.
    space : Sarima, Arima or sequence of them, default Sarima()
        The grid of orders.
    criterion : {"aic", "aicc", "bic"}, default "aic"
        The information criterion.
    horizon : int, optional
        The number of steps of the backtest that compares groups, as in `select_order`.
    cv : int, RollingOrigin or scikit-learn splitter, default RollingOrigin()
        The folds of that backtest.
    n_jobs : int or None, default -1
        The number of workers. -1 uses every core.
    progress : bool, default True
        Whether to show a progress bar. It appears only on a terminal or in a notebook.
    callbacks : callable or sequence of callable, optional
        Functions that are called with each `Event` of the call, in the calling thread.
    time, target : str or sequence of str, optional
        The time column and the column to forecast. By default they are inferred.
    id : str or sequence of str, optional
        The column that identifies the series. With several columns, each id is a tuple.
    known : str or sequence of str, optional
        The regressor columns of a regression with ARIMA errors.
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
    PanelOrderSelection
        The best order of each series.

    Raises
    ------
    InputError
        If the data or an argument is invalid, or no series has an order.

    Examples
    --------
    >>> import numpy as np
    >>> from selection import select_order_many
    >>> noise = np.random.default_rng(0).normal(size=200)
    >>> data = {"noise": noise, "walk": noise.cumsum()}
    >>> select_order_many(data, criterion="bic").orders[["series", "model"]]
      series         model
    0  noise  ARIMA(0,0,0)
    1   walk  ARIMA(0,1,0)
    """
    read_keywords = collect_read_keywords(locals())
    settings = build_order_settings(space, criterion, horizon, cv, read_keywords)
    n_jobs, panel = validate_n_jobs(n_jobs), as_panel(data, **read_keywords)
    with open_event_stream("select_order_many", len(panel.series), callbacks, progress) as events:
        run = select_panel_orders(panel, settings, n_jobs, events)
        events.emit_events(generate_panel_order_events(run))
    return PanelOrderSelection(run)
