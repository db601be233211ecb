"""Settings and candidates in a saved run's manifest.

The format's key for a candidate is "recipe". Tables refer to one by its index in "recipes".
"""

from collections.abc import Sequence
from typing import Any

from selection.base.side_effects import import_without_side_effects
from selection.ensemble.combination import Combination
from selection.evaluation.folds import Splitter
from selection.evaluation.rolling_origin import RollingOrigin
from selection.evaluation.trials import ScoresOnlyCandidate
from selection.models.codec import JsonCodec
from selection.models.family import Json
from selection.models.protocol import Candidate
from selection.results.settings import SearchSettings

# The constructor parameters that are saved.
SPLITTER_KEYS = {
    "RollingOrigin": ("folds", "step", "gap", "window", "origins", "refit_every", "horizon"),
    "TimeSeriesSplit": ("n_splits", "max_train_size", "test_size", "gap"),
}


class CandidateWriter:
    """Lists each distinct candidate once, after the ensemble members that it refers to."""

    def __init__(self, codec: JsonCodec) -> None:
        self.saved_candidates: list[Json] = []
        self._codec, self._indices = codec, dict[Candidate, int]()

    def add_candidate(self, candidate: Candidate) -> int:
        """Return the index of `candidate`, after appending it if it is new."""
        if (index := self._indices.get(candidate)) is None:
            saved = self._dump_candidate(candidate)
            index = self._indices[candidate] = len(self.saved_candidates)
            self.saved_candidates.append(saved)
        return index

    def _dump_candidate(self, candidate: Candidate) -> Json:
        if isinstance(candidate, Combination):
            return {"family": candidate.family, **candidate.to_json(self.add_candidate)}
        if isinstance(candidate, ScoresOnlyCandidate):
            return {"family": candidate.family, "scores_only": True}
        return self._codec.dump_candidate(candidate)


def load_candidates(saved: Sequence[Json], codec: JsonCodec) -> list[Candidate]:
    """Return the candidates that `CandidateWriter` listed as `saved`, in the same order."""
    candidates: list[Candidate] = []
    for entry in saved:
        if entry.get("scores_only"):
            candidates.append(ScoresOnlyCandidate(entry["family"]))
        elif entry["family"] == Combination.family:
            candidates.append(Combination.from_json(entry, candidates))
        else:
            candidates.append(codec.load_candidate(entry))
    return candidates


def dump_settings(settings: SearchSettings, codec: JsonCodec) -> Json:
    return {
        "horizon": settings.horizon,
        "spaces": codec.dump(list(settings.spaces)),
        "cv": dump_splitter(settings.cv, codec),
        "metric": codec.dump(settings.metric),
        "holdout": settings.holdout,
        "seed": settings.seed,
        "lead_weights": settings.lead_weights and list(settings.lead_weights),
        "weights": codec.dump(settings.weights),
    }


def load_settings(saved: Json, codec: JsonCodec) -> SearchSettings:
    metric = saved["metric"]
    if isinstance(metric, dict) and "index" not in metric:
        # Formats 1 to 6 filed a metric under "estimator" if an estimator had the same name.
        metric = metric | {"own": "metric"}
    return SearchSettings(
        saved["horizon"],
        tuple(codec.load(saved["spaces"])),
        load_splitter(saved["cv"], codec),
        codec.load(metric),
        saved["holdout"],
        saved["seed"],
        lead_weights=tuple(saved.get("lead_weights") or ()) or None,
        weights=codec.load(saved.get("weights")),
    )


def load_splitter(saved: Json, codec: JsonCodec) -> Any:
    match saved:
        case {"splitter": "RollingOrigin"}:
            settings = {name: value for name, value in saved.items() if name != "splitter"}
            return RollingOrigin(**codec.load_settings(settings))
        case {"splitter": "TimeSeriesSplit"}:
            settings = {
                name: saved[name] for name in SPLITTER_KEYS["TimeSeriesSplit"] if name in saved
            }
            return import_without_side_effects("sklearn.model_selection").TimeSeriesSplit(
                **settings
            )
    return codec.load(saved)


def dump_splitter(cv: Splitter, codec: JsonCodec) -> Any:
    if type(cv) is RollingOrigin:
        return {
            "splitter": "RollingOrigin",
            **codec.dump_settings(cv, SPLITTER_KEYS["RollingOrigin"]),
        }
    if type(cv) is import_without_side_effects("sklearn.model_selection").TimeSeriesSplit:
        return {
            "splitter": "TimeSeriesSplit",
            **codec.dump_settings(cv, SPLITTER_KEYS["TimeSeriesSplit"]),
        }
    return codec.dump(cv)
