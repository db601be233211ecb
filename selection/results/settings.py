"""The settings of a search."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from selection.base.fingerprints import compute_fingerprint
from selection.evaluation.folds import Splitter
from selection.evaluation.metrics import Metric
from selection.models.family import Family
from selection.models.protocol import LocalModel
from selection.models.registry import find_family, find_space_family, list_plugins
from selection.models.user_objects import SearchObjects

VOLUME_WEIGHTS = "volume"


@dataclass(frozen=True)
class SearchSettings:
    """Every input, other than the data, that determines a search's result."""

    horizon: int
    spaces: tuple[object, ...]  # spaces, the name of a family for its defaults, or "default"
    cv: Splitter
    metric: Metric | None  # None selects a default for each series
    holdout: int | None
    seed: int
    lead_weights: tuple[float, ...] | None = None  # (horizon,); None if the leads count equally
    weights: str | Mapping[Hashable, float] | None = None  # of series: VOLUME_WEIGHTS, or by id

    @property
    def needs_processes(self) -> bool:
        """Whether a requested local model is slow enough to justify worker processes."""
        models = (
            family.model if isinstance(space, str) else family.get_model(space)
            for space in self.spaces
            for family in get_requested_families([space])
        )
        return any(isinstance(model, LocalModel) and model.is_slow for model in models)

    def compute_fingerprint(self) -> str:
        """Return a hash of the estimators, metric and plug-ins that the backtests run."""
        objects = self.get_user_objects().objects
        return compute_fingerprint([objects["estimator"], objects["metric"], list_plugins()])

    def get_user_objects(self) -> SearchObjects:
        return SearchObjects(self.spaces, self.metric, self.cv)


def get_requested_families(spaces: Iterable[object]) -> list[Family[Any, Any]]:
    """Return the families that `spaces` requests by name or by space, excluding "default"."""
    families = (
        find_family(space) if isinstance(space, str) else find_space_family(space)
        for space in spaces
    )
    return list(dict.fromkeys(filter(None, families)))
