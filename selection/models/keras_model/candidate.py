"""A trial of a user-defined Keras model, and its leaderboard metadata."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from search_spaces import KerasModel
from selection.features.window import Window
from selection.models.lagged.config import describe_lag_settings
from selection.models.neural.config import build_network_metadata
from selection.models.protocol import CandidateMetadata

TUNED_SETTINGS = ("lookback", "transform", "d", "D", "batch_size", "epochs")


@dataclass(frozen=True)
class ModelBuilder:
    """The user's build function or `HyperModel`, with all its arguments except the input shapes."""

    space: KerasModel = field(compare=False)
    name: str  # Replaces `space` in comparisons. It identifies the function within a search.
    code_hash: str = field(compare=False)  # Identifies the function across searches.
    values: tuple[tuple[str, Any], ...]  # of the hyperparameters that the function requested
    horizon: int
    seed: int


@dataclass(frozen=True)
class KerasCandidate:
    """The hyperparameters of one trial, and the sizes of the model that they build."""

    builder: ModelBuilder
    lookback: int
    transform: str | None
    d: int
    D: int
    batch_size: int
    epochs: int
    full_epochs: int  # above `epochs` in Hyperband's early rounds
    patience: int | None
    leads: int  # the width of the model's output
    parameter_count: int

    family = "keras"
    stateful = False

    @property
    def group(self) -> Hashable:
        """The key of the candidates that share a compiled program."""
        return self.builder, self.lookback, self.batch_size

    @property
    def seed(self) -> int:
        return self.builder.seed

    @property
    def is_partly_trained(self) -> bool:
        return self.epochs < self.full_epochs

    @property
    def hyperparameters(self) -> dict[str, Any]:
        """The user-defined hyperparameters, then TUNED_SETTINGS. A shared name gets "hp_"."""
        values = {
            f"hp_{name}" if name in TUNED_SETTINGS else name: value
            for name, value in self.builder.values
        }
        return values | {name: getattr(self, name) for name in TUNED_SETTINGS}

    def to_dict(self) -> dict[str, Any]:
        """Return the settings under the keys of the public `params`."""
        return self.hyperparameters


def describe_candidate(candidate: KerasCandidate, window: Window) -> CandidateMetadata:
    """Return the leaderboard metadata of `candidate` on `window`."""
    name_parts = [
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in candidate.builder.values
    ]
    name_parts.append(describe_lag_settings(candidate, window))
    return build_network_metadata(
        candidate, window, candidate.builder.name, name_parts, (), candidate.parameter_count
    )
