"""The arguments of `rerank` and `add_models`: validate them, and apply them to a run."""

from dataclasses import replace
from types import EllipsisType

from selection.api import validation
from selection.api.validation import LeadWeights, SeriesWeights, Spaces
from selection.base.atomic_write import PathLike
from selection.base.errors import InputError
from selection.base.event_stream import Callbacks, open_event_stream
from selection.evaluation.metrics import Metric, validate_metric
from selection.pipeline.fitting import Fitter
from selection.pipeline.reranking import add_spaces, extend_spaces, has_timed_out, rerank_run
from selection.results.outcome_events import generate_ranking_events
from selection.results.run import Run


def apply_ranking_arguments(
    run: Run,
    fitter: Fitter,
    metric: Metric | EllipsisType | None,
    weights: SeriesWeights | EllipsisType,
    lead_weights: LeadWeights | EllipsisType,
    n_jobs: int | None,
) -> Run:
    """Return `run` ranked by these settings. An ellipsis keeps the run's setting."""
    settings = run.settings
    if metric is not ...:
        settings = replace(settings, metric=validate_metric(metric))
    settings = validation.apply_lead_weights(
        settings, settings.lead_weights if lead_weights is ... else lead_weights
    )
    if weights is not ...:
        if run.id_name is None and weights is not None:
            raise InputError(
                "weights applies to the series of a panel, and this run has one series. To weight "
                "the steps of the horizon, pass lead_weights."
            )
        searched = {key: series_run.data for key, series_run in run.series.items()}
        panel = replace(run.panel, series=searched)
        settings = validation.apply_series_weights(settings, weights, panel)
        if metric is ... and lead_weights is ...:  # No series' own ranking depends on `weights`.
            return replace(run, settings=settings)
    return rerank_run(run, fitter, settings, n_jobs)


def apply_added_spaces(
    run: Run,
    fitter: Fitter,
    spaces: Spaces,
    n_jobs: int | None,
    time_limit: float | None,
    checkpoint: PathLike | None,
    progress: bool,
    callbacks: Callbacks,
) -> tuple[Run, Fitter]:
    """Return `run` with the rows of `spaces`, and a new fitter with the weights of `fitter`."""
    model_spaces, given_spaces = validation.partition_spaces(spaces)
    added_spaces: list[object] = []
    if model_spaces is not None or not given_spaces:
        old_spaces = run.settings.spaces
        resolved = validation.resolve_spaces(model_spaces, len(run.panel.series) > 1, old_spaces)
        # A time limit may have ended the search before it finished a space of its settings.
        skipped_spaces = () if has_timed_out(run) else old_spaces
        added_spaces = [space for space in resolved if space not in skipped_spaces]
    settings = extend_spaces(run.settings, added_spaces)
    execution = validation.build_execution_config(settings, n_jobs, time_limit, checkpoint)
    fitter = Fitter(fitter.series, fitter.collect_states(), snapshots=dict(fitter.snapshots))
    with open_event_stream("add_models", len(run.series), callbacks, progress) as events:
        run = add_spaces(run, fitter, added_spaces, given_spaces, replace(execution, events=events))
        events.emit_events(generate_ranking_events(run))
    return run, fitter
