"""`load`: open a saved run as a result of the type that saved it."""

from collections.abc import Mapping, Sequence

from selection.api.orders import OrderSelection
from selection.api.panel import PanelResult
from selection.api.result import SearchResult
from selection.api.validation import validate_n_jobs
from selection.base.atomic_write import PathLike
from selection.base.threads import limit_blas_threads
from selection.evaluation.folds import Splitter
from selection.evaluation.metrics import Metric
from selection.models.user_objects import LoadArguments
from selection.persistence.reader import read_run
from selection.pipeline.fitting import Fitter
from selection.pipeline.update import create_fitter
from selection.results.run import OrderRun


@limit_blas_threads()
def load(
    path: PathLike,
    *,
    estimator: object | Sequence[object] | Mapping[int, object] = None,
    metric: Metric | None = None,
    cv: Splitter | None = None,
    n_jobs: int | None = -1,
) -> SearchResult | PanelResult | OrderSelection:
    """Open a run that `save` wrote, in this release or any earlier one.

    A saved run contains no code, so pass any user-defined objects of the search again.

    Parameters
    ----------
    path : path
        The saved run.
    estimator : object, list or dict, optional
        The estimator of a `Regression`, the forecaster of a `Custom`, or the `build_model` of a
        `KerasModel`. Pass a list if the search had several, or had objects among its `params`. For
        objects whose name or code has changed, pass a dict by index, in the order of `spaces`.
    metric : callable, optional
        The search's metric, if it was a function.
    cv : splitter, optional
        The search's splitter, if its class is user-defined.
    n_jobs : int or None, default -1
        The number of workers for the result's updates, forecasts and reports. -1 uses every core.

    Returns
    -------
    SearchResult, PanelResult or OrderSelection
        A result of the type that was saved.

    Raises
    ------
    InputError
        If the file is damaged or from a newer release, a user-defined object is missing or
        ambiguous, or the run does not use an argument.

    Examples
    --------
    >>> from selection import load, search
    >>> path = search(list(range(24)), 2, spaces="theta").save("run.sweepcast")
    >>> load(path).forecast()["forecast"].tolist()
    [24.0, 25.0]
    """
    n_jobs = validate_n_jobs(n_jobs)
    arguments = LoadArguments(estimator=estimator, metric=metric, cv=cv)
    run = read_run(path, arguments)
    arguments.check_usage(() if isinstance(run, OrderRun) else run.settings.spaces)
    if isinstance(run, OrderRun):
        return OrderSelection(run, Fitter({run.data.name: run.data}))
    result_type = SearchResult if run.id_name is None else PanelResult
    return result_type(run, create_fitter(run), n_jobs)
