"""The compiled training loop, against Keras's `fit`."""

from dataclasses import replace

import numpy as np
import pytest

from selection.base.errors import FitError
from selection.models import recurrent
from selection.models.neural import backend, fitted, training
from selection.models.neural.batching import PADDING_ORIGIN, schedule_stateful
from selection.models.neural.fitted import NetworkFit, split_examples
from selection.models.recurrent.graph import export_keras_model
from selection.models.recurrent.task import build_training_task
from tests.selection.models.lagged.cases import (
    NO_REGRESSORS,
    make_network,
    make_seasonal_series,
    make_window,
)

REGRESSORS = {
    "known": make_seasonal_series(200, 3, seed=1),
    "observed": make_seasonal_series(200, 3, seed=2),
}

# Keras converts its variables in a way that NumPy 2 deprecates.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:__array__ implementation")]


def compute_masked_huber_loss(targets, outputs):
    ops = backend.import_keras().ops
    is_observed = ops.isfinite(targets)
    pair = (ops.where(is_observed, values, 0)[..., None] for values in (targets, outputs))
    return ops.sum(backend.import_keras().losses.huber(*pair)) / ops.sum(
        ops.cast(is_observed, "float32")
    )


@pytest.mark.parametrize(
    ("settings", "regressors"),
    [
        ({"cell": "lstm", "strategy": "seq2seq"}, REGRESSORS),
        ({"cell": "gru", "strategy": "recursive"}, REGRESSORS),
        ({"cell": "rnn", "layers": 2, "activation": "sigmoid", "units": 5}, {}),
        ({"cell": "lstm", "strategy": "seq2seq", "layers": 2, "bidirectional": True}, REGRESSORS),
        ({"cell": "gru", "bidirectional": True}, {}),
    ],
)
def test_training_matches_keras_fit(settings, regressors):
    """One batch holds every example, so the order of shuffling does not matter."""
    keras = backend.import_keras()
    data = make_window(make_seasonal_series(36), **regressors)
    candidate = make_network(lookback=5, epochs=8, patience=None, **settings)
    fit = recurrent.fit_network(candidate, data)
    layout = build_training_task(candidate, data)[0].layout
    model = export_keras_model(
        layout.unpadded, layout.initialize_weights(np.random.default_rng(0)), 0, False
    )
    model.compile(keras.optimizers.Adam(0.01, global_clipnorm=1.0), compute_masked_huber_loss)

    history = model.fit(*fit.keras_data(), batch_size=32, epochs=8, verbose=0).history

    assert model.count_params() == layout.parameter_count
    np.testing.assert_allclose(fit.history["loss"], history["loss"], rtol=1e-4)
    for actual, expected in zip(fit.to_keras().get_weights(), model.get_weights(), strict=True):
        np.testing.assert_allclose(actual, expected, atol=2e-4)


@pytest.mark.parametrize("strategy", ["recursive", "vector", "seq2seq"])
@pytest.mark.parametrize("cell", ["rnn", "lstm", "gru"])
def test_exported_model_matches_the_compiled_network(cell, strategy):
    candidate = make_network(cell=cell, strategy=strategy, dropout=0.2, epochs=5)
    fit = recurrent.fit_network(candidate, make_window(make_seasonal_series()))
    (task, encoded) = build_training_task(candidate, make_window(make_seasonal_series()))

    model = fit.to_keras()

    actual = task.predict_outputs(fit._weights, encoded.get_origins())
    assert actual.std() > 0.05
    np.testing.assert_allclose(model(fit.keras_data()[0]), actual, atol=1e-5)
    assert (
        model.count_params()
        == recurrent.describe_network(
            candidate, make_window(make_seasonal_series())
        ).parameter_count
    )


def test_seq2seq_exports_a_serializable_encoder_decoder(tmp_path):
    fit = recurrent.fit_network(
        make_network(cell="lstm", strategy="seq2seq", epochs=2), make_window(make_seasonal_series())
    )
    fit.to_keras().save(tmp_path / "model.keras")

    model = backend.import_keras().saving.load_model(tmp_path / "model.keras")

    _, encoder, repeat, decoder, output = model.layers
    layer_types = [type(layer).__name__ for layer in (encoder, repeat, decoder, output)]
    assert layer_types == ["LSTM", "RepeatVector", "LSTM", "TimeDistributed"]
    assert [id(state) for state in decoder.input[1:]] == [id(state) for state in encoder.output[1:]]


def test_stateful_network_matches_stateful_keras_model():
    y = make_seasonal_series(13 * 12 + 1)
    candidate = make_network(stateful=True, epochs=5)
    fit = recurrent.fit_network(candidate, make_window(y))
    (task, encoded) = build_training_task(candidate, make_window(y))
    model, chunks = fit.to_keras(), encoded.features[1:].reshape(13, 1, 12, -1)

    outputs = np.concatenate([model(chunk) for chunk in chunks])

    actual = task.predict_outputs(fit._weights, encoded.get_origins())
    np.testing.assert_allclose(actual[::12], outputs[:-1], atol=1e-5)
    forecast = encoded.decode_outputs(outputs[-1:], np.array([len(y)]))[0]
    np.testing.assert_allclose(fit.predict(NO_REGRESSORS[:6]).point, forecast, atol=1e-4)


def test_state_is_carried_within_an_epoch_and_reset_between_epochs():
    frozen = make_network(stateful=True, lookback=2, patience=None, epochs=2, learning_rate=0.0)
    task, encoded = build_training_task(frozen, make_window(make_seasonal_series()))
    weights = recurrent.fit_network(
        replace(frozen, learning_rate=0.01), make_window(make_seasonal_series())
    )._weights
    object.__setattr__(
        task.layout, "initialize_weights", lambda rng: task.layout.unpack_weights(weights)
    )

    losses = training.train_network(task, *split_examples(frozen, encoded))[1][:, 0]

    examples = split_examples(frozen, encoded)[0]
    stateless_task = replace(task, network=replace(frozen, stateful=False))
    assert losses == pytest.approx([task.compute_mean_loss(weights, examples)] * 2, rel=1e-5)
    assert losses[0] != pytest.approx(stateless_task.compute_mean_loss(weights, examples), rel=1e-2)


@pytest.mark.parametrize(("lookback", "batch_size"), [(1, 4), (5, 8), (7, 3)])
def test_stateful_schedule_contains_each_origin_once_in_order(lookback, batch_size):
    schedule = schedule_stateful(np.arange(10, 50), lookback, batch_size)

    is_used = schedule.origins != PADDING_ORIGIN
    assert sorted(schedule.origins[is_used]) == list(range(10, 50))
    assert (
        np.diff(schedule.origins, axis=0)[(is_used & schedule.carries_state[:, None])[1:]]
        == lookback
    ).all()
    assert sorted(schedule.origins[is_used & ~schedule.carries_state[:, None]]) == list(
        range(10, 10 + lookback)
    )


@pytest.mark.parametrize("stateful", [False, True])
def test_validation_set_is_the_end_of_the_window(stateful):
    task, encoded = build_training_task(
        make_network(stateful=stateful), make_window(make_seasonal_series())
    )

    parts = split_examples(task.network, encoded)

    training_steps, validation_steps = (
        np.argwhere(np.isfinite(part.targets)).sum(axis=1) for part in parts
    )
    assert (training_steps.max(), validation_steps.min(), validation_steps.max()) == (137, 138, 159)


def test_early_stopping_keeps_the_best_epoch():
    noise = make_window(np.random.default_rng(0).normal(size=160))
    fit = recurrent.fit_network(make_network(epochs=200, patience=4), noise)
    best = int(fit.history.set_index("epoch")["val_loss"].idxmin())

    shorter = recurrent.fit_network(make_network(epochs=best, patience=4), noise)

    assert len(fit.history) == best + 4
    np.testing.assert_array_equal(*(model.predict(NO_REGRESSORS).point for model in (fit, shorter)))
    assert f"weights of epoch {best}." in fit.summary()


def test_patience_none_disables_early_stopping():
    history = recurrent.fit_network(
        make_network(epochs=7, patience=None), make_window(make_seasonal_series())
    ).history

    assert history["epoch"].tolist() == [1, 2, 3, 4, 5, 6, 7]
    assert history["val_loss"].isna().all()


def test_training_is_deterministic_given_dropout_and_seed():
    trials = [make_network(), make_network(dropout=0.3), make_network(seed=1), make_network()]

    baseline, dropped, reseeded, repeated = recurrent.backtest_networks(
        trials, [make_window(make_seasonal_series(), 6)]
    )[0].mean

    np.testing.assert_array_equal(baseline, repeated)
    assert np.abs([dropped - baseline, reseeded - baseline]).max(axis=1).min() > 1e-3


def test_group_shares_one_compiled_program_across_folds(monkeypatch):
    trials = [
        make_network(epochs=2),
        make_network(epochs=3, units=16, lookback=24, strategy="recursive", D=1),
        make_network(epochs=2, units=3, dropout=0.5, learning_rate=0.1, stateful=True, seed=4),
    ]
    recurrent.backtest_networks(trials[:1], [make_window(make_seasonal_series(), 6)])
    monkeypatch.setattr(backend, "compile_for_cpu", lambda *_: pytest.fail("compiled again"))

    results = recurrent.backtest_networks(
        trials, [make_window(make_seasonal_series(size), 6) for size in (70, 900)]
    )

    assert not any(result.failures for result in results)
    assert len({trial.group for trial in trials}) == 1


def test_divergence_fails_only_the_diverging_candidate():
    diverging = make_network(cell="rnn", activation="linear", lookback=32, learning_rate=10.0)
    stable = replace(diverging, learning_rate=0.003)

    (result,) = recurrent.backtest_networks(
        [diverging, stable], [make_window(make_seasonal_series(), 6)]
    )

    assert list(result.failures) == [0]
    assert np.isfinite(result.mean[1]).all()
    with pytest.raises(FitError, match="diverged in epoch"):
        recurrent.fit_network(diverging, make_window(make_seasonal_series()))


def test_restored_model_forecasts_identically_without_training(monkeypatch):
    candidate, data = make_network(epochs=5), make_window(make_seasonal_series())
    fit = recurrent.fit_network(candidate, data)
    monkeypatch.setattr(fitted, "train_network", None)

    restored = recurrent.restore_network(candidate, data, fit.get_weights())

    assert isinstance(restored, NetworkFit)
    np.testing.assert_array_equal(
        *(model.predict(NO_REGRESSORS).point for model in (fit, restored))
    )
    np.testing.assert_array_equal(fit.residuals, restored.residuals)
    assert restored.history.equals(fit.history)
