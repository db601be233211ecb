"""A panel's notes: a summary of the notes of its series, and those on the whole run."""

from collections.abc import Callable, Hashable, Sequence

from selection.base.notes import Note, NoteCode, Severity
from selection.results.pooling import PooledRows
from selection.results.run import Run, SeriesRun
from selection.results.series_names import format_name_list, format_series_list, format_series_name
from selection.results.staleness import find_stale_failures, find_typical_series
from selection.results.tables import pool_rows

MAX_NOTE_COUNT = 6  # Distinct notes of individual series that a panel lists.


def collect_notes(run: Run) -> tuple[Note, ...]:
    """Return a panel's notes: a summary of its series' notes, then those on the whole run."""
    series_runs = run.series.values()
    notes = [*summarize_notes(run, _generalize_notes), *run.notes]
    if len((pooled := pool_rows(run)).series_ids) < len(series_runs):
        notes.append(_describe_omitted_series(pooled))
    if run.aggregate_ids:
        notes.append(_describe_aggregates(run))
    typical_end = find_typical_series(run).data.y.index[-1]
    if keys := [key for key in run.series if run.series[key].data.y.index[-1] != typical_end]:
        names = format_series_list(run, keys)
        message = f"The data and the forecasts end at another time than most for {names}."
        notes.append(Note(NoteCode.GENERAL, message))
    if stale_failures := find_stale_failures(run):
        names = format_series_list(run, list(stale_failures))
        message = f"{names} ended early, without known regressors for the next steps: see failures."
        notes.append(Note(NoteCode.FAILURES, message, Severity.WARNING))
    if run.rejected_updates:
        names = format_series_list(run, list(run.rejected_updates))
        message = f"{names} had new rows that were refused: see failures."
        notes.append(Note(NoteCode.FAILURES, message, Severity.WARNING))
    if run.absent_count:
        names = (
            format_series_list(run, run.absent_ids)
            if run.absent_ids
            else f"{run.absent_count:,} series"
        )
        has_forecasts = stale_failures.keys().isdisjoint(run.absent_ids)
        suffix = ", and kept the earlier forecast" if has_forecasts else ""
        message = f"{names} had no new data{suffix}."
        notes.append(Note(NoteCode.UPDATE, message))
    return tuple(notes)


def _describe_omitted_series(pooled: PooledRows) -> Note:
    compared_ids = set(pooled.series_ids)
    omitted_ids = [key for key in pooled.run.series if key not in compared_ids]
    omitted = format_series_list(pooled.run, omitted_ids)
    message = (
        f"The leaderboard compares all its ranked models on {len(compared_ids):,} of "
        f"{len(pooled.run.series):,} series. It omits {omitted}, on which some of them could not "
        "run. Each series keeps its own ranking and forecast."
    )
    return Note(NoteCode.GENERAL, message)


def _describe_aggregates(run: Run) -> Note:
    keys = [key for key in run.panel.series if key in run.aggregate_ids]
    names = [format_series_name(run, key) for key in keys]
    message = (
        f"{len(keys):,} series are totals of other series: {format_name_list(names)}. They have "
        "their own forecasts, and are excluded from sums."
    )
    return Note(NoteCode.GENERAL, message)


def _generalize_notes(series_run: SeriesRun) -> list[Note]:
    """Return the forecast notes with one common text for outliers, so that they can be counted."""
    message = "Unusual values were set aside by the statistical models."
    return [
        note.with_message(message) if note.code is NoteCode.OUTLIERS else note
        for note in series_run.forecast_notes
    ]


def summarize_notes(run: Run, get_notes: Callable[[SeriesRun], Sequence[Note]]) -> list[Note]:
    """Return the most common notes that `get_notes` gives for the series of `run`.

    Each is prefixed by its number of series, and by their first names unless all series have it.
    """
    keys_by_note: dict[Note, list[Hashable]] = {}
    for key, series_run in run.series.items():
        for note in dict.fromkeys(get_notes(series_run)):
            keys_by_note.setdefault(note, []).append(key)
    notes = []
    for note, keys in sorted(keys_by_note.items(), key=lambda item: -len(item[1]))[:MAX_NOTE_COUNT]:
        is_shared = len(keys) == len(run.panel.series)
        prefix = f"{len(keys):,} series" if is_shared else format_series_list(run, keys)
        notes.append(note.with_message(f"{prefix}: {note.message}"))
    return notes
