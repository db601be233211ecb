"""User-defined Keras models. TensorFlow is imported only when one is tuned or run."""

from functools import partial

from search_spaces import KerasModel
from selection.models.family import Codec, Family, Json, StateSchema, Tuner
from selection.models.keras_model.candidate import KerasCandidate, ModelBuilder, describe_candidate
from selection.models.keras_model.task import build_training_task
from selection.models.keras_model.tuning import tune_models
from selection.models.neural import fitted
from selection.models.neural.config import NETWORK_TAGS
from selection.models.neural.tuning import count_trials
from selection.models.protocol import LocalModel
from selection.models.user_objects import hash_object

__all__ = ["FAMILY", "KerasCandidate"]

# The fields of a candidate that are saved under their own names.
_SAVED_KEYS = (
    *("lookback", "transform", "d", "D", "batch_size", "epochs", "full_epochs"),
    *("patience", "leads", "parameter_count"),
)


def _to_json(candidate: KerasCandidate, codec: Codec) -> Json:
    builder = candidate.builder
    return {
        "space": codec.dump(builder.space),
        "hyperparameters": codec.dump(dict(builder.values)),
        "horizon": builder.horizon,
        "seed": builder.seed,
        **{key: getattr(candidate, key) for key in _SAVED_KEYS},
    }


def _from_json(saved: Json, codec: Codec) -> KerasCandidate:
    space, values = codec.load(saved["space"]), codec.load(saved["hyperparameters"])
    code_hash = hash_object(space.build_model)
    builder = ModelBuilder(
        space, space.name, code_hash, tuple(values.items()), saved["horizon"], saved["seed"]
    )
    return KerasCandidate(builder, **{key: saved[key] for key in _SAVED_KEYS})


FAMILY = Family[KerasModel, KerasCandidate](
    names=("keras",),
    spaces=(KerasModel,),
    defaults=None,
    propose=Tuner(tune_models, count_trials),
    model=LocalModel(
        partial(fitted.fit_network, build_training_task),
        partial(fitted.backtest_networks, build_training_task, describe_candidate),
        is_slow=True,
        get_weights=fitted.NetworkFit.get_weights,
        restore=partial(fitted.restore_network, build_training_task),
    ),
    tags=NETWORK_TAGS,
    to_json=_to_json,
    from_json=_from_json,
    # Weights that were trained with other code are not restored.
    get_state_schema=lambda candidate: StateSchema(
        feature_names=fitted.FEATURE_NAMES, weights_hash=candidate.builder.code_hash
    ),
)
