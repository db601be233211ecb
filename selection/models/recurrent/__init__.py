"""RNN, LSTM and GRU networks. TensorFlow is imported only when one is tuned or run."""

from dataclasses import replace
from functools import partial

from search_spaces import Recurrent
from search_spaces.recurrent import CELLS
from selection.features.lags import FIXED_FEATURE_NAMES
from selection.models.family import Codec, Defaults, Family, Json, StateSchema, Tuner
from selection.models.neural import fitted
from selection.models.neural.config import NETWORK_TAGS
from selection.models.neural.tuning import count_trials
from selection.models.protocol import GlobalModel, LocalModel
from selection.models.recurrent import global_network
from selection.models.recurrent.candidate import NetworkCandidate, describe_network
from selection.models.recurrent.task import build_training_task
from selection.models.recurrent.tuning import tune_networks

__all__ = ["FAMILY", "NetworkCandidate"]


def resolve_space(space: Recurrent | str, is_panel: bool) -> Recurrent | str:
    """Set `pooled=True` for a panel if `space` allows it, so that the saved run records it."""
    full_space = Recurrent(space) if isinstance(space, str) else space
    if not is_panel or full_space.pooled is not None or full_space.local_only_settings:
        return space
    return replace(full_space, pooled=True)


def _from_json(saved: Json, codec: Codec) -> NetworkCandidate:
    return NetworkCandidate(
        cell=saved["cell"],
        strategy=saved["strategy"],
        units=saved["units"],
        layers=saved["layers"],
        lookback=saved["lookback"],
        activation=saved["activation"],
        dropout=saved["dropout"],
        learning_rate=saved["learning_rate"],
        batch_size=saved["batch_size"],
        epochs=saved["epochs"],
        stateful=saved["stateful"],
        transform=saved["transform"],
        d=saved["d"],
        D=saved["D"],
        patience=saved["patience"],
        full_epochs=saved["full_epochs"],
        horizon=saved["horizon"],
        seed=saved["seed"],
        pooled=saved.get("pooled", False),
        bidirectional=saved.get("bidirectional", False),
    )


def _get_state_schema(candidate: NetworkCandidate) -> StateSchema:
    if candidate.pooled:
        return StateSchema(version=2, feature_names=("target", "gap_flag", *FIXED_FEATURE_NAMES))
    return StateSchema(version=1, feature_names=fitted.FEATURE_NAMES)


fit_network = partial(fitted.fit_network, build_training_task)
restore_network = partial(fitted.restore_network, build_training_task)
backtest_networks = partial(fitted.backtest_networks, build_training_task, describe_network)

LOCAL_MODEL = LocalModel(
    fit_network,
    backtest_networks,
    is_slow=True,
    get_weights=fitted.NetworkFit.get_weights,
    restore=restore_network,
)
GLOBAL_MODEL = GlobalModel(
    global_network.fit_global_network,
    global_network.restore_global_network,
    global_network.backtest_global_networks,
    describe_network,
)
FAMILY = Family[Recurrent, NetworkCandidate](
    names=CELLS,
    spaces=(Recurrent,),
    defaults=Defaults(lambda name, context: [Recurrent(cell=name)]),
    propose=Tuner(tune_networks, count_trials),
    resolve_space=resolve_space,
    model=lambda space_or_candidate: GLOBAL_MODEL if space_or_candidate.pooled else LOCAL_MODEL,
    tags=NETWORK_TAGS,
    to_json=lambda candidate, codec: candidate.to_dict(),
    from_json=_from_json,
    get_state_schema=_get_state_schema,
)
