"""The events that describe the outcome of a finished run."""

from collections import defaultdict
from collections.abc import Iterator

from selection.base.events import (
    Event,
    HealthAssessed,
    ModelRecommended,
    ModelsFailed,
    NoteIssued,
    SeriesFailed,
)
from selection.base.failures import Failure
from selection.base.formatting import pluralize
from selection.results.panel_notes import collect_notes
from selection.results.panel_orders import PanelOrderRun
from selection.results.run import OrderRun, Run
from selection.results.tables import build_health_table


def generate_ranking_events(run: Run) -> Iterator[Event]:
    """Yield the notes of `run`, and each series' failed models and recommendation or failure."""
    yield from _generate_note_events(run, is_update=False)
    for key, series_run in run.series.items():
        names_by_reason = defaultdict(list)
        for row in series_run.ranking.rows:
            if row.failure:
                names_by_reason[row.failure.message].append(row.metadata.name)
        for reason, names in names_by_reason.items():
            yield ModelsFailed(key, tuple(names), reason)
        recommendation = series_run.recommendation
        yield ModelRecommended(key, recommendation.name, recommendation.reason)
    yield from _generate_failure_events(run)


def generate_update_events(run: Run) -> Iterator[Event]:
    """Yield the notes of the updated `run`, and each series' health or failure."""
    yield from _generate_note_events(run, is_update=True)
    health = build_health_table(run).iloc[:, -2:].to_numpy()  # An id column may be named "status".
    for key, (status, reason) in zip(run.series, health, strict=True):
        yield HealthAssessed(key, status, reason)
    yield from _generate_failure_events(run)


def generate_order_events(run: OrderRun) -> Iterator[Event]:
    """Yield the notes and the best order of `run`."""
    yield from map(NoteIssued, (*run.data.notes, *run.notes))
    orders = pluralize(len(run.candidates), "order")
    yield ModelRecommended(run.data.name, run.best, f"Ranked {orders} by {run.criterion.upper()}.")


def generate_panel_order_events(run: PanelOrderRun) -> Iterator[Event]:
    """Yield the notes on the data of `run`, and each series' best order or failure."""
    yield from map(NoteIssued, run.panel.notes)
    reason = f"Ranked by {run.settings.criterion.upper()}."
    for key, outcome in run.outcomes.items():
        if isinstance(outcome, Failure):
            yield SeriesFailed(key, outcome)
        else:
            yield ModelRecommended(key, outcome["model"], f"{reason} {outcome['notes']}".strip())


def _generate_note_events(run: Run, is_update: bool) -> Iterator[Event]:
    if run.id_name is None:
        series_run = run.single_series
        search_notes = () if is_update else series_run.notes
        notes = (*series_run.data.notes, *series_run.forecast_notes, *search_notes)
    else:
        notes = (*run.data_notes, *collect_notes(run))
    yield from map(NoteIssued, notes)


def _generate_failure_events(run: Run) -> Iterator[Event]:
    for key, failure in run.panel.failures.items():
        yield SeriesFailed(key, failure)
