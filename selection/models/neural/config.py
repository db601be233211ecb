"""The training settings of a network candidate, and their part of its leaderboard metadata."""

from collections.abc import Sequence
from typing import Any, Protocol

from search_spaces.training_settings import DEFAULT_BATCH_SIZE, DEFAULT_PATIENCE
from selection.features.window import Window
from selection.models.family import Tags
from selection.models.lagged.config import LagConfig
from selection.models.protocol import CandidateMetadata, TunedCandidate

NETWORK_TAGS = Tags(
    regressors=("known", "observed"), extra=("neural", "tensorflow", "keras", "keras_tuner")
)


class NetworkConfig(LagConfig, TunedCandidate, Protocol):
    """The candidate fields that training reads."""

    @property
    def batch_size(self) -> int: ...

    @property
    def epochs(self) -> int: ...

    @property
    def full_epochs(self) -> int:
        """The space's `epochs`, which is above `epochs` in Hyperband's early rounds."""

    @property
    def patience(self) -> int | None: ...

    @property
    def stateful(self) -> bool: ...

    @property
    def seed(self) -> int: ...

    def to_dict(self) -> dict[str, Any]:
        """Return the settings under the keys of the public `params`."""


def build_network_metadata(
    network: NetworkConfig,
    window: Window,
    title: str,
    name_parts: Sequence[Any],
    qualifier_parts: Sequence[Any],
    parameter_count: int,
) -> CandidateMetadata:
    """Return the metadata of a row named "title(name_parts)". False parts are omitted.

    The qualifier has `qualifier_parts` and the training settings. A partly trained network has its
    epochs in its name, so that it never shares a row with its fully trained version.
    """
    epochs = f"{network.epochs} of {network.full_epochs} epochs"
    progress = epochs if network.is_partly_trained else ""
    training_parts: list[Any] = [
        network.batch_size != DEFAULT_BATCH_SIZE and f"batch {network.batch_size}",
        f"{network.epochs} epochs",
        network.patience != DEFAULT_PATIENCE and f"patience {network.patience}",
        network.transform == "auto" and "log if positive",
    ]
    return CandidateMetadata(
        name=f"{title}({', '.join(filter(None, [*name_parts, progress]))})",
        parameter_count=parameter_count,
        regressors=window.known_names + window.observed_names,
        note=f"partly trained: {progress}" if progress else "",
        qualifier=", ".join(filter(None, [*qualifier_parts, *training_parts])),
    )
