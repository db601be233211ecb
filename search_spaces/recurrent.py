"""The search space of recurrent networks, with the settings of its tuner."""

import math
from dataclasses import dataclass, fields
from typing import Any

from search_spaces.errors import InputError
from search_spaces.lag_settings import parse_lag_settings
from search_spaces.ranges import Axis, FloatRange, IntRange, get_extremes
from search_spaces.settings import (
    OneOrMany,
    make_enum_validator,
    make_float_validator,
    make_integer_validator,
    parse_axis,
    parse_choices,
    parse_optional_choices,
    reject_unknown_settings,
    store_settings,
    validate_boolean,
)
from search_spaces.training_settings import (
    DEFAULT_BATCH_SIZE,
    DEFAULT_PATIENCE,
    DEFAULT_TRIAL_COUNT,
    TRAINING_KEYWORD_HINTS,
    parse_training_settings,
    reject_ranges_in_grid,
    validate_grid_size,
    validate_trial_count,
)

CELLS = ("lstm", "gru", "rnn")
STRATEGIES = ("recursive", "vector", "seq2seq")
ACTIVATIONS = ("tanh", "relu", "elu", "sigmoid", "linear")

# The settings that only a local network has, with their defaults.
LOCAL_ONLY_DEFAULTS = {
    "strategy": STRATEGIES,
    "stateful": (False,),
    "transform": (None, "auto"),
    "d": (0, 1),
    "D": None,
}

# Of units x directions x layers x batch_size x lookback.
# Training takes about 60 bytes for each: 2 GB in all.
MAX_ACTIVATION_COUNT = 2**25

KEYWORD_HINTS = TRAINING_KEYWORD_HINTS | {
    **dict.fromkeys(("neurons", "hidden_size"), "Write units=32."),
    "lr": "Write learning_rate=0.01.",
}


@reject_unknown_settings(KEYWORD_HINTS)
@dataclass(frozen=True, init=False)
class Recurrent:
    """RNN, LSTM and GRU networks, tuned on their backtest error. They need the extra "neural".

    One value fixes a setting, and several values or a range search it.

    Parameters
    ----------
    cell : {"lstm", "gru", "rnn"} or iterable of them, optional
        The recurrent cell. By default all three, or the first `trials` of them.
    strategy : {"recursive", "vector", "seq2seq"} or iterable of them, default all three
        The multi-step strategy: feed one-step forecasts back, output all leads from a dense layer,
        or use an encoder and a decoder.
    units : int, iterable of int or IntRange, default (16, 32)
        The number of units in a layer, at most 512.
    layers : int, iterable of int or IntRange, default 1
        The number of stacked layers, at most 4.
    lookback : int, iterable of int or IntRange, optional
        The number of lags that the model reads, at most 1,024. By default one and two seasons, or 6
        and 12 without a season.
    activation : {"tanh", "relu", "elu", "sigmoid", "linear"} or iterable of them, default "tanh"
        The cell's activation function.
    dropout : float, iterable of float or FloatRange, default (0.0, 0.1)
        The dropout rate on each layer's output, at most 0.9.
    learning_rate : float, iterable of float or FloatRange, default (0.003, 0.01)
        Adam's learning rate.
    batch_size : int, iterable of int or IntRange, default 32
        The number of examples in a batch, at most 1,024.
    epochs : int, iterable of int or IntRange, optional
        The maximum number of epochs. By default 60, or 8 for a pooled network.
    stateful : bool or iterable of bool, default False
        Whether the series is read in order, with the state carried from one batch to the next.
    bidirectional : bool or iterable of bool, default False
        Whether each layer also reads the lags in reverse order, which doubles its output width. A
        bidirectional network cannot be stateful.
    transform : {None, "auto", "log", "boxcox"} or iterable of them, default (None, "auto")
        The variance-stabilizing transform. "auto" takes logs if all values are positive.
    d : {0, 1} or iterable of them, default both
        The order of differencing.
    D : {0, 1} or iterable of them, optional
        The order of seasonal differencing. By default 0, and also 1 given three seasons of data.
    patience : int or None, default 10
        Training stops after this many epochs with no improvement of the validation loss, which is
        measured on the end of the training window. None disables early stopping.
    tuner : {"random", "bayesian", "hyperband", "grid"}, default "random"
        The algorithm that proposes the settings.
    trials : int, optional
        The number of networks to try, divided evenly among the cells. By default 12, or the whole
        grid for ``tuner="grid"``. At most 2,000.
    pooled : bool, optional
        Whether to train a global model, which learns quantiles from all series of a panel, with
        calendar features and last year's values. It has no `strategy`, `stateful`, `transform`, `d`
        or `D`. By default networks are pooled in a panel, unless one of those is set.

    Raises
    ------
    InputError
        If a setting is unknown or has an invalid value, or the space exceeds a size limit.

    Examples
    --------
    >>> from selection import Recurrent
    >>> space = Recurrent(["lstm", "gru"], units=32, tuner="bayesian", trials=8)
    >>> space.cell, space.units
    (('lstm', 'gru'), (32,))
    """

    cell: tuple[str, ...]
    strategy: tuple[str, ...]
    units: Axis[int]
    layers: Axis[int]
    lookback: Axis[int] | None
    activation: tuple[str, ...]
    dropout: Axis[float]
    learning_rate: Axis[float]
    batch_size: Axis[int]
    epochs: Axis[int] | None
    stateful: tuple[bool, ...]
    bidirectional: tuple[bool, ...]
    transform: tuple[str | None, ...]
    d: tuple[int, ...]
    D: tuple[int, ...] | None
    patience: int | None
    tuner: str
    trials: int
    pooled: bool | None

    def __init__(
        self,
        cell: OneOrMany[str] | None = None,
        *,
        strategy: OneOrMany[str] = STRATEGIES,
        units: OneOrMany[int] | IntRange = (16, 32),
        layers: OneOrMany[int] | IntRange = 1,
        lookback: OneOrMany[int] | IntRange | None = None,
        activation: OneOrMany[str] = "tanh",
        dropout: OneOrMany[float] | FloatRange = (0.0, 0.1),
        learning_rate: OneOrMany[float] | FloatRange = (0.003, 0.01),
        batch_size: OneOrMany[int] | IntRange = DEFAULT_BATCH_SIZE,
        epochs: OneOrMany[int] | IntRange | None = None,
        stateful: OneOrMany[bool] = False,
        bidirectional: OneOrMany[bool] = False,
        transform: OneOrMany[str | None] = (None, "auto"),
        d: OneOrMany[int] = (0, 1),
        D: OneOrMany[int] | None = None,
        patience: int | None = DEFAULT_PATIENCE,
        tuner: str = "random",
        trials: int | None = None,
        pooled: bool | None = None,
    ) -> None:
        trials = validate_trial_count("trials", trials)
        store_settings(
            self,
            **parse_lag_settings(lookback, transform, d, D, is_tuned=True),
            **parse_training_settings(batch_size, epochs, patience, tuner),
            cell=parse_optional_choices("cell", cell, _validate_cell) or CELLS[:trials],
            strategy=parse_choices("strategy", strategy, make_enum_validator(*STRATEGIES)),
            units=parse_axis("units", units, make_integer_validator(1, 512)),
            layers=parse_axis("layers", layers, make_integer_validator(1, 4)),
            activation=parse_choices("activation", activation, make_enum_validator(*ACTIVATIONS)),
            dropout=parse_axis("dropout", dropout, make_float_validator(0, 0.9)),
            learning_rate=parse_axis(
                "learning_rate", learning_rate, make_float_validator(1e-6, 10)
            ),
            stateful=parse_choices("stateful", stateful, validate_boolean),
            bidirectional=parse_choices("bidirectional", bidirectional, validate_boolean),
            trials=trials or DEFAULT_TRIAL_COUNT,
            pooled=make_enum_validator(None, False, True)("pooled", pooled),
        )
        if self.pooled and (names := self.local_only_settings):
            raise InputError(
                f"A pooled network has no setting {names[0]}. Omit it, or use pooled=False."
            )
        if True in self.stateful and True in self.bidirectional:
            raise InputError(
                "stateful=True and bidirectional=True exclude each other, since a backward layer "
                "has no state to carry forward. Pass two Recurrent spaces to try both."
            )
        reject_ranges_in_grid(self)
        if trials is None and tuner == "grid":
            store_settings(self, trials=_count_grid_trials(self))
        _validate_sizes(self)

    @property
    def local_only_settings(self) -> list[str]:
        """The names of the non-default settings that a pooled network does not have."""
        return [
            name for name, default in LOCAL_ONLY_DEFAULTS.items() if getattr(self, name) != default
        ]


def _validate_sizes(space: Recurrent) -> None:
    """Raise `InputError` if a cell gets no trial, or a network exceeds the memory limit."""
    if space.trials < len(space.cell):
        raise InputError(
            f"Every cell needs a trial: {len(space.cell)} cells are named and trials is "
            f"{space.trials}. Use trials={len(space.cell)} or name fewer cells."
        )
    sizes = (space.units, space.layers, space.batch_size, space.lookback or (1,))
    activation_count = math.prod(get_extremes(axis)[1] for axis in sizes)
    activation_count *= 2 if True in space.bidirectional else 1
    if activation_count > MAX_ACTIVATION_COUNT:
        raise InputError(
            f"units x layers x batch_size x lookback may be at most {MAX_ACTIVATION_COUNT:,}, to "
            f"fit in memory; got {activation_count:,}. Lower batch_size or lookback."
        )


def _validate_cell(name: str, value: Any) -> str:
    normalized = value.lower().replace("simplernn", "rnn") if isinstance(value, str) else value
    return make_enum_validator(*CELLS)(name, normalized)


def _count_grid_trials(space: Recurrent) -> int:
    """Return an upper bound on the number of trials in the grid of `space`.

    At None, lookback and D get up to two values each from the data.
    """
    settings = [getattr(space, field.name) for field in fields(space)]
    trial_count = math.prod(len(values) for values in settings if isinstance(values, tuple))
    return validate_grid_size(trial_count * 2 ** [space.lookback, space.D].count(None))
