"""Saved runs of every model family. Expected values come from the release that wrote each file."""

import json

import numpy as np
import pandas as pd
import pytest

from selection import load
from tests.selection.persistence.write_fixtures import (
    FORMATS_DIRECTORY,
    encode_table,
    forecast_recent_mean,
    forecast_with_model,
    get_record_tables,
)

PATHS = sorted(FORMATS_DIRECTORY.glob("*/*.sweepcast"))
FORECASTERS = {"statistical": forecast_recent_mean}
POOLED_NETWORKS = ("LSTM(4, pooled, lookback 7)", "RNN(4, pooled, lookback 7)")
# By fixture: the models whose method has changed since, so that a new fit forecasts differently.
REVISED_MODELS = {
    "6-boosting": ("Boosting(trees=5)",),
    "6-statistical": ("Analogues", "Combination"),
    "6-pooled_networks": POOLED_NETWORKS,
}


def get_test_id(path):
    return f"{path.parent.name}-{path.stem}"


def read_expected(path):
    return json.loads(path.with_suffix(".json").read_text())


def decode_table(encoded):
    return pd.DataFrame(encoded["data"], columns=encoded["columns"])


def assert_record_equal(result, expected_tables):
    tables = get_record_tables(result)
    for name, encoded in expected_tables.items():
        expected = decode_table(encoded)
        actual = decode_table(encode_table(tables[name]))[expected.columns]
        pd.testing.assert_frame_equal(actual, expected, rtol=1e-8, atol=1e-8, obj=name)


@pytest.mark.parametrize("path", PATHS, ids=get_test_id)
def test_record_is_restored_and_survives_saving_again(path, tmp_path):
    result = load(path, estimator=FORECASTERS.get(path.stem))
    assert_record_equal(result, read_expected(path)["tables"])
    reloaded = load(result.save(tmp_path / "run"), estimator=FORECASTERS.get(path.stem))
    assert_record_equal(reloaded, read_expected(path)["tables"])


@pytest.mark.slow
@pytest.mark.parametrize("path", PATHS, ids=get_test_id)
def test_every_family_forecasts_as_when_it_was_saved_unless_revised(path):
    result = load(path, estimator=FORECASTERS.get(path.stem))
    for model_name, expected in read_expected(path)["forecasts"].items():
        actual = forecast_with_model(result, model_name)
        tolerance = 0.05 if model_name in REVISED_MODELS.get(get_test_id(path), ()) else 1e-4
        np.testing.assert_allclose(actual, expected, rtol=tolerance, err_msg=model_name)


def test_format_6_pooled_networks_are_trained_again_with_a_note():
    result = load(FORMATS_DIRECTORY / "6" / "pooled_networks.sweepcast")
    for model_name in POOLED_NETWORKS:
        assert [note.code for note in result.notes if model_name in note] == ["refit"]
