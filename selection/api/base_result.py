"""The methods that every result has: reports, charts and saving."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, overload

from selection import reporting
from selection.base.atomic_write import PathLike
from selection.base.threads import limit_blas_threads_in_methods
from selection.calibration.distribution import DEFAULT_LEVELS
from selection.persistence.history import merge_saved_history
from selection.persistence.writer import write_run
from selection.pipeline.fitting import Fitter
from selection.results.requests import ForecastColumns, Levels
from selection.results.run import OrderRun, Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@limit_blas_threads_in_methods
@dataclass(frozen=True, eq=False, repr=False)
class BaseResult[RunType: (Run, OrderRun)]:
    """A run, which is the plain data that gets saved, and the cache of its fitted models."""

    run: RunType
    _fitter: Fitter
    _n_jobs: int | None = -1

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        limit_blas_threads_in_methods(cls)

    @overload
    def report(
        self,
        path: PathLike,
        *,
        title: str | None = ...,
        units: str | None = ...,
        quantiles: Levels = ...,
    ) -> Path: ...

    @overload
    def report(
        self,
        path: None = ...,
        *,
        title: str | None = ...,
        units: str | None = ...,
        quantiles: Levels = ...,
    ) -> reporting.InlineReport: ...

    def report(
        self,
        path: PathLike | None = None,
        *,
        title: str | None = None,
        units: str | None = None,
        quantiles: Levels = None,
    ) -> Path | reporting.InlineReport:
        """Write a report, or return one that a notebook shows inline.

        Parameters
        ----------
        path : path, optional
            The output file. Its extension selects the format: .html, .xlsx, .md, .csv or .json.
            Without it, no file is written.
        title : str, optional
            The title of the report.
        units : str, optional
            The units of the target, such as "EUR".
        quantiles : float or iterable of float, optional
            The probabilities of quantiles to add, such as 0.95, for each step and for the total
            over the horizon.

        Returns
        -------
        pathlib.Path or InlineReport
            The file that was written. Without `path`, the HTML report as a cell's output.

        Raises
        ------
        InputError
            If the extension is unsupported, or `path` is another kind of file or cannot be written.
            Also if a quantile is not between 0 and 1.

        Examples
        --------
        >>> from selection import search
        >>> result = search(list(range(24)), 2, spaces="theta")
        >>> result.report("sales.md", title="Sales", units="EUR").name
        'sales.md'
        """
        columns = ForecastColumns.from_request(DEFAULT_LEVELS, quantiles)
        run = self._build_titled_run(title, units)
        if path is None:
            return reporting.render_inline_report(run, self._fitter, columns)
        return reporting.write_report(run, self._fitter, path, columns, self._n_jobs)

    # Quoted, so that inspect.signature works although matplotlib is imported lazily.
    def plot(self, kind: str = "forecast") -> "Figure":  # noqa: UP037
        """Return one of the report's charts.

        Parameters
        ----------
        kind : str, default "forecast"
            The chart, such as "leaderboard", "backtests", "error_by_lead" or "residuals".
            docs/reports.md lists them all.

        Returns
        -------
        matplotlib.figure.Figure
            A figure that is not registered with pyplot.

        Raises
        ------
        InputError
            If the result has no such chart. The message lists the available ones.

        Examples
        --------
        >>> from selection import search
        >>> result = search(list(range(24)), 2, spaces="theta")
        >>> result.plot("forecast").savefig("forecast.png")
        """
        return reporting.plot_chart(self.run, self._fitter, kind)

    def to_json(self) -> str:
        """Return the text of the .json report.

        Returns
        -------
        str
            A JSON object.

        Examples
        --------
        >>> import json
        >>> from selection import search
        >>> result = search(list(range(24)), 2, spaces="theta")
        >>> "leaderboard" in json.loads(result.to_json())
        True
        """
        return reporting.render_json(self.run, self._fitter, self._n_jobs)

    def save(self, path: PathLike, *, title: str | None = None, units: str | None = None) -> Path:
        """Write the run to one file that `load` opens. It contains the data, and no code.

        If `path` holds a run of the same series, its issued forecasts are merged into the new file.
        A track record that cannot be merged is kept in a backup file, with a warning.

        Parameters
        ----------
        path : path
            The output file, by convention with the extension .sweepcast.
        title : str, optional
            The title of every later report.
        units : str, optional
            The units of the target, such as "EUR", for every later report.

        Returns
        -------
        pathlib.Path
            The file that was written.

        Raises
        ------
        InputError
            If `path` is another kind of file, or cannot be written.

        Examples
        --------
        >>> from selection import search
        >>> result = search(list(range(24)), 2, spaces="theta")
        >>> result.save("sales.sweepcast").name
        'sales.sweepcast'
        """
        run: Run | OrderRun = self._build_titled_run(title, units)
        if isinstance(run, Run):
            run = replace(run, fitted_weights=self._fitter.collect_states())
        return write_run(path, merge_saved_history(run, Path(path).expanduser()))

    def _build_titled_run(self, title: str | None, units: str | None) -> RunType:
        """Return the run with `title` and `units` replaced, unless they are None."""
        arguments = {"title": title, "units": units}
        changes = {name: str(text) for name, text in arguments.items() if text is not None}
        return replace(self.run, **changes) if changes else self.run  # type: ignore[arg-type]

    def _repr_html_(self) -> str:
        return reporting.render_notebook_view(self.run, self._fitter, repr(self))
