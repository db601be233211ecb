"""The cache of trained models. An entry is restored only if its header matches the current code."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

from selection.base.notes import Note, NoteCode
from selection.evaluation.windows import get_frequency_key
from selection.models.family import Json
from selection.models.plugins import MissingCandidate
from selection.models.protocol import Candidate, Weights
from selection.models.registry import get_candidate_family
from selection.persistence.archive import FittedState
from selection.results.run import FittedWeights, Run, SeriesRun


def dump_states(run: Run, get_candidate_index: Callable[[Candidate], int]) -> list[FittedState]:
    """Return an entry for each local and global model that `run` has weights for."""
    scopes: list[tuple[Json, Iterable[tuple[Candidate, Weights]]]] = [
        (
            {"series": index, "frequency": None},
            run.fitted_weights.local_models.get(series_id, {}).items(),
        )
        for index, series_id in enumerate(run.series)
    ]
    scopes += [
        ({"series": None, "frequency": frequency}, models.items())
        for frequency, models in run.fitted_weights.global_models.items()
    ]
    return [
        FittedState(
            {**_dump_schema(candidate), "recipe": get_candidate_index(candidate), **scope}, arrays
        )
        for scope, models in scopes
        for candidate, arrays in models
        if arrays
    ]


def restore_states(run: Run, states: Iterable[tuple[Candidate, FittedState]]) -> Run:
    """Return `run` with the compatible `states` as its weights, and a note for each other state.

    A model without state is fitted on the saved data when a forecast first needs it.
    """
    series_runs, series_ids = dict(run.series), list(run.series)
    local_models: dict[Hashable, dict[Candidate, Weights]] = defaultdict(dict)
    global_models: dict[str, dict[Candidate, Weights]] = defaultdict(dict)
    for candidate, state in states:
        if isinstance(candidate, MissingCandidate):
            continue
        series_index, frequency = state.header["series"], state.header["frequency"]
        if mismatched_keys := _list_mismatched_keys(candidate, state.header):
            for series_id in (
                _list_series_ids(run, frequency) if frequency else [series_ids[series_index]]
            ):
                series_runs[series_id] = _add_note(
                    series_runs[series_id], candidate, mismatched_keys
                )
        elif frequency:
            global_models[frequency][candidate] = state.arrays
        else:
            local_models[series_ids[series_index]][candidate] = state.arrays
    weights = FittedWeights(dict(local_models), dict(global_models))
    return replace(run, series=series_runs, fitted_weights=weights)


def _dump_schema(candidate: Candidate) -> Json:
    """Return the header fields that the current code expects for the state of `candidate`."""
    schema = get_candidate_family(candidate).get_state_schema(candidate)
    return {
        "family": candidate.family,
        "state_version": schema.version,
        "feature_names": list(schema.feature_names),
        "weights_hash": schema.weights_hash,
    }


def _list_mismatched_keys(candidate: Candidate, header: Json) -> list[str]:
    return [key for key, expected in _dump_schema(candidate).items() if header.get(key) != expected]


def _list_series_ids(run: Run, frequency: str) -> list[Hashable]:
    return [
        key
        for key, series_run in run.series.items()
        if get_frequency_key(series_run.data) == frequency
    ]


def _add_note(series_run: SeriesRun, candidate: Candidate, mismatched_keys: list[str]) -> SeriesRun:
    """Return `series_run` with a note that its row for `candidate`, if any, is refitted."""
    notes = [
        Note(
            NoteCode.REFIT,
            f"The saved state of {row.metadata.name} does not match this release "
            f"({', '.join(mismatched_keys)}). The model is fitted again from the saved data when "
            "it is needed. Issued forecasts are unchanged.",
        )
        for row in series_run.ranking.rows
        if row.candidate == candidate
    ]
    return replace(series_run, forecast_notes=(*series_run.forecast_notes, *notes))
