"""The tuners, with a closed-form score instead of the backtest."""

import math
import random
import tempfile
import warnings
from collections import Counter
from dataclasses import replace

import pytest

from search_spaces import FloatRange, IntRange, Recurrent
from selection.models import recurrent
from selection.models.neural import backend
from selection.models.neural.hyperband import compute_bracket_sizes
from tests.selection.models.lagged.cases import collect_proposals, make_seasonal_series, make_window

pytestmark = pytest.mark.slow  # keras-tuner imports TensorFlow

TUNERS = ["random", "bayesian", "hyperband", "grid"]
FIXED_SETTINGS = {
    **{"strategy": "vector", "units": 8, "lookback": 12, "dropout": 0, "learning_rate": 0.01},
    **{"transform": None, "d": 1, "D": 0},
}


def compute_quadratic_score(candidate):
    return 1 + (candidate.units - 30) ** 2 / 100


def make_space(tuner, trials, cell="gru", **settings):
    return Recurrent(
        cell, tuner=tuner, trials=trials, **FIXED_SETTINGS | {"units": range(1, 41)} | settings
    )


def list_trials(space, score=compute_quadratic_score, **context_fields):
    return [
        candidate
        for batch in collect_proposals(recurrent, space, score, **context_fields)
        for candidate in batch
    ]


def get_distinct_settings(networks):
    return {replace(candidate, epochs=0) for candidate in networks}


@pytest.mark.parametrize("tuner", TUNERS)
def test_trials_are_distinct_and_split_evenly_among_cells(tuner):
    networks = get_distinct_settings(list_trials(make_space(tuner, 7, ["rnn", "lstm"])))

    assert Counter(candidate.cell for candidate in networks) == {"rnn": 4, "lstm": 3}


@pytest.mark.parametrize("tuner", TUNERS)
@pytest.mark.parametrize("size", [1, 6])
def test_small_space_is_exhausted_without_duplicates(tuner, size):
    networks = list_trials(make_space(tuner, 50, units=range(1, size + 1)))

    assert len(set(networks)) == len(networks)
    assert sorted(candidate.units for candidate in get_distinct_settings(networks)) == list(
        range(1, size + 1)
    )


@pytest.mark.parametrize("tuner", ["random", "grid"])
def test_non_adaptive_tuners_propose_one_batch(tuner):
    (batch,) = collect_proposals(recurrent, make_space(tuner, 80, d=[0, 1]))

    assert len(set(batch)) == 80


def test_grid_without_trial_count_is_exhaustive():
    grid = make_space(
        "grid", None, ["gru", "rnn"], units=[4, 8, 9], lookback=None, stateful=[False, True]
    )

    assert len(set(list_trials(grid))) == 24


@pytest.mark.parametrize("tuner", ["random", "bayesian", "hyperband"])
def test_proposals_depend_on_the_seed_but_not_on_the_score_scale(tuner):
    def run_tuner(seed, unit):
        networks = list_trials(
            make_space(tuner, 5),
            lambda candidate: unit * compute_quadratic_score(candidate),
            seed=seed,
        )
        return [(candidate.units, candidate.epochs) for candidate in networks]

    assert run_tuner(0, 1e-6) == run_tuner(0, 1e6) != run_tuner(1, 1)


def test_bayesian_tuner_converges_and_avoids_failures():
    rounds = collect_proposals(
        recurrent,
        make_space("bayesian", 12),
        lambda candidate: compute_quadratic_score(candidate) if candidate.units > 15 else math.nan,
    )

    guided = [candidate.units for batch in rounds[1:] for candidate in batch]
    assert [len(batch) for batch in rounds] == [4, 2, 2, 2, 2]
    assert min(abs(units - 30) for units in guided) <= 1
    assert sum(units > 15 for units in guided) >= 6


@pytest.mark.parametrize("tuner", TUNERS)
@pytest.mark.parametrize("score", [math.nan, math.inf, 0.0])
def test_constant_or_failed_scores_do_not_stop_the_search(tuner, score):
    assert (
        len(get_distinct_settings(list_trials(make_space(tuner, 5), lambda candidate: score))) == 5
    )


def test_hyperband_promotes_the_best_trials_and_no_failures():
    def compute_score(candidate):
        return compute_quadratic_score(candidate) if candidate.units % 2 else math.inf

    rounds = collect_proposals(recurrent, make_space("hyperband", 17, epochs=27), compute_score)

    first, second, third = (
        [n for n in batch if n.epochs == epochs]
        for batch, epochs in zip(rounds, (3, 9, 27), strict=True)
    )
    assert (len(first), len(second), len(third)) == (9, 3, 1)
    assert sorted(map(compute_score, second)) == sorted(map(compute_score, first))[:3]
    assert compute_score(third[0]) == min(map(compute_score, first))


def test_hyperband_ranks_all_cells_together():
    def compute_score(candidate):
        return candidate.units + (0 if candidate.cell == "rnn" else 100)

    space = make_space("hyperband", 15, ["lstm", "gru", "rnn"], epochs=6)

    first, second = collect_proposals(recurrent, space, compute_score)

    partly_trained = [candidate for candidate in first if candidate.is_partly_trained]
    assert Counter(candidate.cell for candidate in partly_trained) == dict.fromkeys(space.cell, 3)
    assert [(candidate.cell, candidate.epochs) for candidate in second] == [("rnn", 6)] * 3


def test_hyperband_promotes_nothing_after_failures():
    assert len(collect_proposals(recurrent, make_space("hyperband", 9), lambda _: math.nan)) == 1


@pytest.mark.parametrize("tuner", ["random", "bayesian", "hyperband"])
def test_ranges_are_sampled_between_their_bounds(tuner):
    ranges = {"learning_rate": FloatRange(1e-5, 1e-1, log=True), "units": IntRange(4, 64, log=True)}
    space = make_space(tuner, 5, lookback=IntRange(3, 20), epochs=IntRange(9, 27), **ranges)

    networks = get_distinct_settings(list_trials(space))

    assert len(networks) == 5
    for name in ("learning_rate", "units", "lookback"):
        axis = getattr(space, name)
        values = {getattr(network, name) for network in networks}
        assert axis.low <= min(values) < max(values) <= axis.high
        assert len(values) > 2
        assert {type(value) for value in values} == {type(axis.low)}


def test_partly_trained_trial_has_a_note():
    networks = list_trials(make_space("hyperband", 5, epochs=9))

    window = make_window(make_seasonal_series())
    all_metadata = recurrent.backtest_networks(networks, [window])[0].metadata

    notes = {
        candidate.epochs: metadata.note
        for candidate, metadata in zip(networks, all_metadata, strict=True)
    }
    assert all_metadata[0].name.endswith("diff, 3 of 9 epochs)")
    assert notes == {3: "partly trained: 3 of 9 epochs", 9: ""}


def test_bracket_sizes_sum_to_the_trial_count():
    assert compute_bracket_sizes(49, 27) == [4, 6, 12, 27]
    for trials in range(1, 80):
        for epochs in (1, 2, 3, 10, 100):
            sizes = compute_bracket_sizes(trials, epochs)
            assert sum(sizes) == trials
            assert min(sizes) > 0
            assert 3 ** (len(sizes) - 1) <= epochs


def test_name_and_qualifier_identify_each_trial():
    varied = {"layers": [1, 2], "activation": ["tanh", "relu"], "batch_size": [8, 32]}
    varied |= {"dropout": [0, 0.1], "epochs": [5, 9], "stateful": [False, True], "units": 32}
    networks = list_trials(make_space("grid", None, "lstm", transform=["log", "auto"], **varied))

    window = make_window(make_seasonal_series())
    all_metadata = recurrent.backtest_networks(networks, [window])[0].metadata

    assert len({(metadata.name, metadata.qualifier) for metadata in all_metadata}) == 128
    assert all_metadata[0].name == "LSTM(32, vector, lookback 12, log+diff)"


@pytest.mark.parametrize("tuner", TUNERS)
def test_tuner_has_no_side_effects_even_when_interrupted(tuner, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    state = random.getstate()

    def raise_timeout(candidate):
        raise TimeoutError

    with warnings.catch_warnings(action="error"):
        list_trials(make_space(tuner, 3))
        with pytest.raises(TimeoutError):
            list_trials(make_space(tuner, 3), raise_timeout)

    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")
    assert random.getstate() == state


def test_overridden_keras_tuner_members_exist():
    oracles = backend.import_keras_tuner().oracles
    assert {"_max_collisions", "_populate_next"} <= set(vars(oracles.GridSearchOracle("loss")))
