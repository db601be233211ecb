"""A network candidate, and its leaderboard metadata."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from selection.features.window import Window
from selection.models.lagged.config import describe_lag_settings
from selection.models.lagged.encoding import count_features
from selection.models.neural.config import build_network_metadata
from selection.models.protocol import CandidateMetadata
from selection.models.recurrent.layout import Architecture, Head, WeightLayout

# Below these sizes a network is barely faster, so smaller ones share a compiled program.
MIN_PADDED_UNITS = 16
MIN_PADDED_LOOKBACK = 32
MIN_GLOBAL_PADDED_UNITS = 32  # A global network's cost is mostly in its head.
# The lead is an input of a global network, so one example holds this many leads of one origin.
GLOBAL_LEAD_COUNT = 8
# Typical input counts at each lag and at each lead, for an approximate parameter count.
NOMINAL_GLOBAL_INPUT_COUNTS = (8, 64)
UNTUNED_FIELDS = ("patience", "full_epochs", "horizon", "seed", "pooled")


@dataclass(frozen=True)
class NetworkCandidate:
    """The hyperparameters of one trial. Most fields hold one value of a `Recurrent` setting."""

    cell: str
    strategy: str
    units: int
    layers: int
    lookback: int
    activation: str
    dropout: float
    learning_rate: float
    batch_size: int
    epochs: int
    stateful: bool
    transform: str | None
    d: int
    D: int
    patience: int | None
    full_epochs: int  # above `epochs` in Hyperband's early rounds
    horizon: int  # leads that the vector and seq2seq strategies are trained for
    seed: int
    pooled: bool = False
    bidirectional: bool = False

    @property
    def family(self) -> str:
        return self.cell

    @property
    def group(self) -> Hashable:
        """The key of networks that share a compiled program or, if global, training examples."""
        if self.pooled:
            return self.cell, self.horizon, self.seed
        return self.build_layout(0, 0).padded, self.batch_size, self.padded_lookback

    @property
    def leads(self) -> int:
        """The number of leads that one example forecasts."""
        return 1 if self.strategy == "recursive" else self._padded_leads

    @property
    def _padded_leads(self) -> int:
        return GLOBAL_LEAD_COUNT if self.pooled else self.horizon

    @property
    def padded_lookback(self) -> int:
        """The maximum lookback of the compiled program."""
        return _round_up_to_power_of_two(self.lookback, MIN_PADDED_LOOKBACK)

    @property
    def is_partly_trained(self) -> bool:
        return self.epochs < self.full_epochs

    @property
    def hyperparameters(self) -> dict[str, Any]:
        settings = self.to_dict()
        return {name: settings[name] for name in settings if name not in UNTUNED_FIELDS}

    def to_dict(self) -> dict[str, Any]:
        """Return the settings under the keys of the public `params` and of the saved format."""
        return {
            "cell": self.cell,
            "strategy": self.strategy,
            "units": self.units,
            "layers": self.layers,
            "lookback": self.lookback,
            "activation": self.activation,
            "dropout": self.dropout,
            "learning_rate": self.learning_rate,
            "batch_size": self.batch_size,
            "epochs": self.epochs,
            "stateful": self.stateful,
            "transform": self.transform,
            "d": self.d,
            "D": self.D,
            "patience": self.patience,
            "full_epochs": self.full_epochs,
            "horizon": self.horizon,
            "seed": self.seed,
            "pooled": self.pooled,
            "bidirectional": self.bidirectional,
        }

    def build_layout(self, lag_input_count: int, lead_input_count: int) -> WeightLayout:
        """Return the weight layout for the given numbers of inputs at each lag and at each lead."""

        def build_architecture(units: int, leads: int) -> Architecture:
            return Architecture(
                self.cell,
                head,
                self.layers,
                self.activation,
                units,
                leads,
                lag_input_count,
                lead_input_count,
                2 if self.bidirectional else 1,
            )

        head: Head = "decoder" if self.strategy == "seq2seq" else "dense"
        head = "quantiles" if self.pooled else head
        padded_units = _round_up_to_power_of_two(
            self.units, MIN_GLOBAL_PADDED_UNITS if self.pooled else MIN_PADDED_UNITS
        )
        return WeightLayout(
            build_architecture(self.units, self.leads),
            build_architecture(padded_units, self._padded_leads),
        )


def build_window_layout(network: NetworkCandidate, window: Window) -> WeightLayout:
    """Return the weight layout of a local `network` for the features of `window`."""
    lag_input_count, _, lead_input_count = count_features(window)
    return network.build_layout(lag_input_count, lead_input_count)


def describe_network(network: NetworkCandidate, window: Window) -> CandidateMetadata:
    """Return the leaderboard metadata of `network` on `window`."""
    size = f"{network.layers}x{network.units}" if network.layers > 1 else network.units
    if network.pooled:
        name_parts: list[Any] = ["pooled", f"lookback {network.lookback}"]
        layout = network.build_layout(*NOMINAL_GLOBAL_INPUT_COUNTS)
    else:
        name_parts = [
            network.strategy != "recursive" and network.strategy,
            network.stateful and "stateful",
            describe_lag_settings(network, window),
        ]
        layout = build_window_layout(network, window)
    qualifier_parts = [
        f"rate {network.learning_rate:g}",
        network.dropout and f"dropout {network.dropout:g}",
        network.activation != "tanh" and network.activation,
    ]
    title = ("Bi" if network.bidirectional else "") + network.cell.upper()
    return build_network_metadata(
        network, window, title, [str(size), *name_parts], qualifier_parts, layout.parameter_count
    )


def _round_up_to_power_of_two(size: int, minimum: int) -> int:
    return max(1 << (size - 1).bit_length(), minimum)
