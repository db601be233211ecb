"""Searches with networks: their trials, Hyperband's rows, exported models and saved runs."""

import numpy as np
import pandas as pd
import pytest

from selection import InputError, KerasModel, Recurrent, RollingOrigin, load, read_series, search
from selection.ensemble.combination import get_members
from selection.models.neural import fitted
from selection.ranking.leaderboard import rank_trials
from selection.ranking.recommendation import recommend_model
from selection.reporting.networks import build_network_table
from tests.selection.models.keras_model import builders
from tests.selection.models.keras_model.builders import build_dense

pytestmark = pytest.mark.slow

ORIGINS = [84, 90]
OPTIONS = {"cv": RollingOrigin(origins=ORIGINS), "n_jobs": 1}
WINDOW = {"lookback": 6, "transform": "log", "d": 1, "D": 1}
SPACES = {
    "keras": KerasModel(build_dense, epochs=200, patience=3, trials=1, **WINDOW),
    "recursive": Recurrent("rnn", strategy="recursive", units=4, epochs=3, trials=1, **WINDOW),
    "stateful": Recurrent("rnn", strategy="vector", stateful=True, units=4, epochs=3, trials=1),
    "pooled": Recurrent("rnn", pooled=True, bidirectional=True, lookback=6, epochs=2, trials=1),
}


@pytest.fixture(scope="module")
def frame(monthly):
    return monthly(108).to_frame().assign(price=np.random.default_rng(0).normal(size=108))


def read_months(frame, month_count):
    """Return the first `month_count` months, with 6 future values of the known regressor."""
    rows = frame.iloc[: month_count + 6].copy()
    rows.iloc[month_count:, 0] = np.nan
    return read_series(rows, target="sales", known="price")


@pytest.fixture(scope="module")
def result(frame):
    return search(read_months(frame, 96), 6, spaces=[SPACES["keras"]], **OPTIONS)


def get_network(result):
    return result.model(result.trials["model"].iloc[0])


@pytest.mark.parametrize("name", SPACES)
def test_exported_model_reproduces_the_forecast(frame, name):
    result = search(read_months(frame, 96), 6, spaces=[SPACES[name]], **OPTIONS)
    network = get_network(result)

    inputs, decode = network.keras_inputs()
    actual = decode(network.to_keras()(inputs))

    expected = network.forecast()["forecast"].iloc[: 1 if name == "recursive" else 6]
    pd.testing.assert_series_equal(actual, expected, rtol=1e-5, check_names=False, check_freq=False)
    assert name == "keras" or result.trials["epochs_run"].equals(result.trials["epochs"] * 1.0)


def test_exported_model_forecasts_from_later_data_as_a_backtest_does(frame, result):
    cv = RollingOrigin(origins=[96, 102], refit_every=2)
    later = search(read_months(frame, 108), 6, spaces=[SPACES["keras"]], cv=cv, n_jobs=1)
    network = get_network(result)

    inputs, decode = network.keras_inputs(read_months(frame, 102))

    expected = later.backtests.query("model == @network.name and fold == 2")["forecast"]
    np.testing.assert_allclose(decode(network.to_keras()(inputs)), expected, rtol=1e-5)
    with pytest.raises(InputError, match="data must start at the times"):
        network.keras_inputs(read_months(frame.iloc[1:], 96))
    assert not hasattr(result.model("Naive"), "keras_inputs")


def test_trials_and_report_give_the_epochs_that_were_run(frame, result):
    cv = RollingOrigin(folds=1)
    searches = (
        search(read_months(frame, end), 6, spaces=[SPACES["keras"]], cv=cv) for end in ORIGINS
    )
    expected = np.mean([len(get_network(other).history) for other in searches])

    (trial,) = result.trials.itertuples()
    table = build_network_table(result.run.single_series.ranking).frame

    assert trial.epochs_run == table["epochs_run"].item() == expected < trial.epochs == 200
    assert trial.model == f"build_dense(units={trial.units}, lookback 6, log+diff+sdiff)"


def test_saved_run_needs_the_function_and_updates(frame, result, tmp_path, monkeypatch):
    expected = get_network(result).forecast()
    path = result.save(tmp_path / "run.sweepcast")
    with pytest.raises(InputError, match=r"build_dense.*load\(path, estimator=...\)"):
        load(path)

    with monkeypatch.context() as patch:
        patch.setattr(fitted, "train_network", lambda *_: pytest.fail("trained again"))
        loaded = load(path, estimator=build_dense)
        pd.testing.assert_frame_equal(get_network(loaded).forecast(), expected)

    pd.testing.assert_frame_equal(loaded.trials, result.trials)
    updated = loaded.update(read_months(frame, 99))
    assert get_network(updated).forecast().index[0] == frame.index[99]


def test_weights_are_not_restored_into_changed_code(result, tmp_path):
    def build_dense(hp, input_shape, horizon):
        return builders.build_dense(hp, input_shape, horizon, None)

    get_network(result)

    loaded = load(result.save(tmp_path / "run.sweepcast"), estimator=build_dense)

    assert any("weights_hash" in note for note in loaded.notes)
    assert len(get_network(loaded).to_keras().inputs) == 1


def test_partly_trained_row_is_neither_recommended_nor_combined():
    """Training on white noise overfits, so fewer epochs give lower errors."""
    noise = 50 + np.random.default_rng(0).normal(size=60)
    settings = {"strategy": "vector", "lookback": 12, "transform": None, "d": 0, "patience": None}
    space = Recurrent("rnn", units=range(9, 17), tuner="hyperband", trials=5, epochs=90, **settings)

    result = search(noise, 6, spaces=["theta", space], cv=RollingOrigin(folds=3), n_jobs=1)

    trials, leaderboard = result.trials, result.run.single_series.ranking
    partial_names = set(trials.loc[trials["partly_trained"], "model"])
    assert trials["partly_trained"].iloc[0]
    assert (trials["epochs_run"] == np.where(trials["partly_trained"], 30, 90)).all()
    combination = leaderboard.get_row("Combination")
    used_names = {*get_members(combination.candidate), *combination.fold_weights}
    assert not partial_names & {result.recommended.name, *used_names}
    rows = tuple(row for row in leaderboard.rows if row.candidate.family == "rnn")
    networks = rank_trials(rows, "mae", leaderboard.folds, leaderboard.actuals, leaderboard.times)
    assert networks.best_model_name in partial_names
    assert recommend_model(networks, {}, len(rows)).name not in partial_names
