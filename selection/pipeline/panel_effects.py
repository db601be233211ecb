"""The effects of regressors and holidays on the forecasts of a panel's series, in workers."""

import contextlib
from collections.abc import Hashable, Sequence

import pandas as pd

from selection.base.errors import FitError, InputError
from selection.data import TimeSeries
from selection.ensemble.combination import get_members
from selection.evaluation.workers import run_tasks, should_use_processes
from selection.models.protocol import Candidate
from selection.pipeline.feature_effects import build_effects_table
from selection.pipeline.fitting import Fitter
from selection.results.run import FittedWeights, Run


def compute_panel_effects(
    run: Run, fitter: Fitter, keys: Sequence[Hashable], n_jobs: int | None
) -> dict[Hashable, pd.DataFrame]:
    """Return the effects table of each series of `keys` whose model in use can be fitted.

    The fitted local models are not cached, to limit memory use.
    """
    candidates = {}
    for key in keys:
        with contextlib.suppress(InputError):
            series_run = run.series[key]
            candidate = series_run.ranking.get_usable_row(series_run.recommendation.name).candidate
            fitter.fit_global_candidates(
                key, get_members(candidate).values() or [candidate], n_jobs
            )
            candidates[key] = candidate
    global_weights = fitter.collect_states().global_models
    tasks = [
        (
            key,
            run.series[key].data,
            candidate,
            run.horizon,
            FittedWeights({key: fitter.get_weights(key)}, global_weights),
            fitter.snapshots.get(key),
        )
        for key, candidate in candidates.items()
    ]
    use_processes = should_use_processes(len(tasks), has_slow_models=False)
    tables = dict(run_tasks(_compute_series_effects, tasks, n_jobs, use_processes))
    return {key: tables[index] for index, key in enumerate(candidates) if tables[index] is not None}


def _compute_series_effects(
    key: Hashable,
    data: TimeSeries,
    candidate: Candidate,
    horizon: int,
    weights: FittedWeights,
    snapshot: bytes | None,
) -> pd.DataFrame | None:
    """Return the effects table of `candidate` on `data`, or None if it cannot forecast."""
    fitter = Fitter.from_snapshot(key, data, weights, snapshot)
    try:
        return build_effects_table(fitter.fit(key, candidate), fitter.get_window(key), horizon)
    except FitError, InputError:
        return None
