"""Fitted state is restored if its header matches, and otherwise that one model is fitted again."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from selection import load
from selection.models.intermittent import pooled
from tests.selection.persistence.write_fixtures import FORMATS_DIRECTORY, forecast_with_model

HEADER_CHANGES = [
    {"family": "another"},
    {"state_version": 99},
    {"feature_names": ["another"]},
    {"weights_hash": "0" * 64},
]


@pytest.fixture
def training_calls(monkeypatch):
    """The arguments of each call that trains the global model for intermittent demand."""
    calls, original_fit = [], pooled.fit_global_demand
    monkeypatch.setattr(
        pooled, "fit_global_demand", lambda *args: calls.append(args) or original_fit(*args)
    )
    return calls


def load_fixture(name):
    """Load format 6, or format 7 for the pooled networks, whose features changed with it."""
    return load(
        FORMATS_DIRECTORY / ("7" if name == "pooled_networks" else "6") / f"{name}.sweepcast"
    )


def save_in_current_format(name, directory):
    return load_fixture(name).save(directory / name)


def change_first_header(path, changes):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header_name = "models/0/header.json"
    members[header_name] = json.dumps(json.loads(members[header_name]) | changes)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def list_refit_notes(result):
    return [note for note in result.notes if note.code == "refit"]


def list_states(result):
    weights = result.run.fitted_weights
    scopes = [*weights.local_models.values(), *weights.global_models.values()]
    return [arrays for models in scopes for arrays in models.values()]


@pytest.mark.parametrize(
    ("name", "model_count"),
    [("sparse_panel", 1), ("networks", 2), ("pooled_networks", 2)],
)
def test_saved_state_is_restored_and_saved_again_exactly(name, model_count, tmp_path):
    migrated = load_fixture(name)
    reloaded = load(migrated.save(tmp_path / "run"))
    assert not list_refit_notes(reloaded)
    assert len(list_states(reloaded)) == model_count
    for actual, expected in zip(list_states(reloaded), list_states(migrated), strict=True):
        assert list(actual) == list(expected)
        for array_name, array in expected.items():
            np.testing.assert_array_equal(actual[array_name], array, strict=True)


def test_format_6_state_of_pooled_networks_is_discarded_with_notes():
    result = load(FORMATS_DIRECTORY / "6" / "pooled_networks.sweepcast")
    assert not list_states(result)
    assert "(state_version, feature_names)" in list_refit_notes(result)[0]


def test_matching_state_is_used_without_training(training_calls, tmp_path):
    forecast_with_model(load(save_in_current_format("sparse_panel", tmp_path)), "Pooled demand")
    assert not training_calls


@pytest.mark.parametrize("changes", HEADER_CHANGES, ids=lambda changes: next(iter(changes)))
def test_mismatched_state_is_fitted_again_with_a_note(changes, training_calls, tmp_path):
    path = save_in_current_format("sparse_panel", tmp_path)
    original = load(path)
    result = load(change_first_header(path, changes))
    (note,) = list_refit_notes(result)
    assert "Pooled demand" in note
    assert f"({next(iter(changes))})" in note
    pd.testing.assert_frame_equal(result.forecast(), original.forecast())
    assert not training_calls
    actual, expected = (forecast_with_model(run, "Pooled demand") for run in (result, original))
    assert len(training_calls) == 1
    np.testing.assert_allclose(actual, expected, rtol=1e-6)


@pytest.mark.parametrize("name", ["networks", "pooled_networks"])
def test_a_mismatch_discards_only_that_model(name, tmp_path):
    path = save_in_current_format(name, tmp_path)
    _, second_state = list_states(load(path))
    result = load(change_first_header(path, {"state_version": 99}))
    (remaining_state,) = list_states(result)
    np.testing.assert_array_equal(remaining_state["weight_0"], second_state["weight_0"])
    assert len(list_refit_notes(result)) == 1


def test_changed_features_invalidate_the_state_of_earlier_formats(monkeypatch):
    monkeypatch.setattr(pooled, "FEATURE_NAMES", (*pooled.FEATURE_NAMES, "new_feature"))
    result = load(FORMATS_DIRECTORY / "6" / "sparse_panel.sweepcast")
    assert not list_states(result)
    assert len(list_refit_notes(result)) == 1
