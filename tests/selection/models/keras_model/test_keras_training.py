"""The compiled training loop of a user-defined model, against Keras's `fit`."""

import numpy as np
import pytest

from search_spaces import KerasModel
from selection.models import keras_model
from selection.models.keras_model.building import build_model
from selection.models.neural import backend
from tests.selection.models.keras_model.builders import build_dense, build_sequential
from tests.selection.models.lagged.cases import collect_proposals, make_seasonal_series, make_window

# Keras converts its variables in a way that NumPy 2 deprecates.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:__array__ implementation")]

MODEL = keras_model.FAMILY.model
FIXED_SETTINGS = {"lookback": 6, "transform": None, "d": 1, "D": 0, "epochs": 5, "patience": None}


def list_candidates(function, context=None, **settings):
    space = KerasModel(function, **FIXED_SETTINGS | settings)
    rounds = collect_proposals(keras_model, space, **context or {})
    return list(dict.fromkeys(candidate for batch in rounds for candidate in batch))


def build_conv_gru(hp, input_shape):
    keras = backend.import_keras()
    model = build_sequential(
        input_shape,
        keras.layers.Conv1D(4, 3, use_bias=False, kernel_regularizer=keras.regularizers.L2(0.05)),
        keras.layers.BatchNormalization(momentum=0.5),
        keras.layers.GRU(4, activity_regularizer=keras.regularizers.L2(0.01)),
        keras.layers.Dense(1),
    )
    schedule = keras.optimizers.schedules.ExponentialDecay(0.02, 2, 0.5)
    optimizer = keras.optimizers.AdamW(schedule, weight_decay=0.5, clipnorm=0.3)
    optimizer.exclude_from_weight_decay([model.layers[-1].kernel])
    model.compile(optimizer, "mae")
    return model


def build_with_custom_loss(hp, input_shape):
    keras = backend.import_keras()
    offsets = keras.ops.convert_to_tensor(np.linspace(-1, 1, 200), "float32")  # an eager tensor
    model = build_sequential(
        input_shape,
        keras.layers.Flatten(),
        keras.layers.Dense(200, kernel_constraint=keras.constraints.MaxNorm(0.3)),
        keras.layers.Lambda(lambda values: values + offsets),
        keras.layers.Dense(1),
    )

    def compute_pinball_loss(targets, outputs):
        errors = targets - outputs
        return keras.ops.mean(keras.ops.maximum(0.9 * errors, -0.1 * errors))

    model.compile(keras.optimizers.SGD(0.01, momentum=0.9), compute_pinball_loss)
    return model


@pytest.mark.parametrize(
    ("function", "batch_size"), [(build_conv_gru, 29), (build_with_custom_loss, 32)]
)
def test_training_matches_keras_fit(function, batch_size):
    """One batch holds all 29 examples, so the order of shuffling does not matter."""
    (candidate,) = list_candidates(function, batch_size=batch_size)
    fit = MODEL.fit(candidate, make_window(make_seasonal_series(36)))
    model = build_model(candidate.builder, fit._task.sizes).model

    history = model.fit(*fit.keras_data(), batch_size=32, epochs=5, verbose=0).history

    assert candidate.parameter_count == model.count_params()
    np.testing.assert_allclose(fit.history["loss"], history["loss"], rtol=1e-4)
    for actual, expected in zip(fit.to_keras().get_weights(), model.get_weights(), strict=True):
        np.testing.assert_allclose(actual, expected, atol=2e-4)


def test_default_loss_is_the_mean_huber_loss_of_the_observed_targets():
    y = make_seasonal_series(40)
    y[25] = np.nan
    candidate = list_candidates(build_dense, batch_size=64)[0]

    fit = MODEL.fit(candidate, make_window(y))

    errors = np.abs(fit.keras_data()[1])  # The initial outputs are zero.
    expected = np.nanmean(np.where(errors < 1, errors**2 / 2, errors - 0.5))
    assert fit.history["loss"][0] == pytest.approx(expected, rel=1e-5)


def test_future_known_regressors_reach_the_model():
    known = np.random.default_rng(0).normal(size=206)
    context = {"regressor_count": 1, "known_count": 1}
    candidate = list_candidates(build_dense, context, d=0, epochs=100, tuner="grid")[1]
    window = make_window(5 * known, 6, end=200, known=known)

    (result,) = MODEL.backtest([candidate], [window])

    assert np.corrcoef(result.mean[0], known[200:])[0, 1] > 0.9


def test_dropout_is_seeded_and_a_forecast_does_not_depend_on_later_folds():
    def build_mixing_model(hp, input_shape, horizon):
        keras = backend.import_keras()
        lags = keras.Input(input_shape)
        hidden = keras.layers.Dropout(0.5)(keras.layers.Flatten()(lags))
        hidden = keras.layers.Lambda(lambda rows: rows + keras.ops.mean(rows, axis=0))(hidden)
        return keras.Model(lags, keras.layers.Dense(horizon)(hidden)[..., None])

    y, (candidate,) = make_seasonal_series(), list_candidates(build_mixing_model)
    windows = [make_window(y, 6, end=end, refit=end == 100) for end in (100, 110)]

    single, batched = (MODEL.backtest([candidate], part)[0] for part in (windows[:1], windows))

    assert not single.failures
    np.testing.assert_array_equal(single.mean, batched.mean)


@pytest.mark.parametrize(
    ("create_layers", "message"),
    [
        (lambda layers: [layers.Conv1D(2, 50)], "ValueError: "),
        (lambda layers: [layers.Dense(3)], r"shape \(batch, 6\) .* got \(None, 6, 3\)"),
        (lambda layers: None, "TypeError: "),
    ],
)
def test_unusable_model_is_a_failed_trial(create_layers, message):
    def build_unusable(hp, input_shape):
        return build_sequential(input_shape, *create_layers(backend.import_keras().layers))

    candidates = list_candidates(build_unusable)

    (result,) = MODEL.backtest(candidates, [make_window(make_seasonal_series(), 6)])

    assert pytest.RaisesExc(match=message).matches(Exception(result.failures[0]))
    assert "\x1b" not in result.failures[0]


def test_custom_train_step_is_refused():
    keras = backend.import_keras()

    class CustomStep(keras.Sequential):
        def train_step(self, data):
            raise NotImplementedError

    candidates = list_candidates(lambda hp: CustomStep([keras.layers.GRU(1)]))

    (result,) = MODEL.backtest(candidates, [make_window(make_seasonal_series(), 6)])

    assert "cannot train a model with train_step" in result.failures[0]


def build_variable_depth(hp, input_shape, horizon):
    layers = backend.import_keras().layers
    depth = hp.Int("depth", 0, 2)
    hidden = [layers.Dense(hp.Choice(f"units_{index}", [2, 3])) for index in range(depth)]
    return build_sequential(input_shape, layers.Flatten(), *hidden, layers.Dense(horizon))


@pytest.mark.parametrize("round_size", [2, 24])
def test_grid_covers_hyperparameters_that_only_some_trials_declare(round_size, monkeypatch):
    monkeypatch.setattr(keras_model.tuning, "MAX_ROUND_SIZE", round_size)

    candidates = list_candidates(build_variable_depth, tuner="grid")

    values = [tuple(dict(candidate.builder.values).values()) for candidate in candidates]
    assert sorted(values) == [(0,), (1, 2), (1, 3), (2, 2, 2), (2, 2, 3), (2, 3, 2), (2, 3, 3)]


@pytest.mark.parametrize("tuner", ["random", "bayesian", "hyperband"])
def test_tuners_are_seeded_with_a_growing_space(tuner):
    first, second = (list_candidates(build_variable_depth, tuner=tuner, trials=4) for _ in "ab")

    assert first == second
    assert len({candidate.builder.values for candidate in first}) > 1


def test_hypermodel_with_conditional_scopes():
    layers = backend.import_keras().layers

    class ConditionalModel(backend.import_keras_tuner().HyperModel):
        def declare_hyperparameters(self, hp):
            hp.Boolean("d")

        def build(self, hp, horizon):
            with hp.conditional_scope("d", [True]):
                units = hp.Choice("units", [2, 3])
            hidden = [layers.Dense(units)] if hp["d"] else []
            return backend.import_keras().Sequential(
                [layers.Flatten(), *hidden, layers.Dense(horizon)]
            )

    candidates = list_candidates(ConditionalModel(), tuner="grid")

    settings = [candidate.hyperparameters for candidate in candidates]
    assert [(row["hp_d"], row.get("units")) for row in settings] == [
        (False, None),
        (True, 2),
        (True, 3),
    ]
    assert [candidate.parameter_count for candidate in candidates] == [222, 92, 135]
