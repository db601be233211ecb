"""Pin the keys of the saved format, so that renaming a class or a field cannot change a file."""

import json
import zipfile
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

import selection as sc
from selection.base.failures import FailureCode
from selection.base.notes import NoteCode, Severity
from selection.models.codec import JsonCodec
from selection.models.keras_model.candidate import KerasCandidate, ModelBuilder
from selection.models.user_objects import SearchObjects
from selection.persistence.archive import FORMAT
from selection.persistence.candidates import dump_splitter
from selection.results.run import TotalModel
from tests.selection.persistence.write_fixtures import (
    FORMATS_DIRECTORY,
    RUN_FACTORIES,
    forecast_recent_mean,
)

# One line for each JSON object, table or enum: its path, then its keys, columns or values.
EXPECTED_KEYS_PATH = Path(__file__).with_name("saved_keys.txt")
# An object with one of these keys has a set of keys for each of its values.
TYPE_KEYS = ("family", "space", "splitter")


def save_again(format_number, name, directory):
    """Return the paths of a fixture and of its copy in the current format."""
    path = FORMATS_DIRECTORY / str(format_number) / f"{name}.sweepcast"
    estimator = forecast_recent_mean if name == "statistical" else None
    return path, sc.load(path, estimator=estimator).save(directory / name)


def read_members(path):
    """Return each JSON member's value, each table, and the bytes of any other member."""
    with zipfile.ZipFile(path) as archive:
        readers = {".json": json.load, ".parquet": pd.read_parquet}
        return {
            name: readers.get(Path(name).suffix, lambda file: file.read())(archive.open(name))
            for name in archive.namelist()
        }


def iterate_keys(value, path):
    """Yield (path, key) for every key or column in `value`."""
    match value:
        case pd.DataFrame():
            yield from ((path, column) for column in value.columns)
        case list():
            for item in value:
                yield from iterate_keys(item, path)
        case dict():
            type_names = [value[key] for key in TYPE_KEYS if isinstance(value.get(key), str)]
            path = f"{path.partition('.')[0]}.<{type_names[0]}>" if type_names else path
            for key, item in value.items():
                yield path, key
                yield from iterate_keys(item, f"{path}.{key}")


def format_keys(pairs):
    keys_by_path = {}
    for path, key in sorted(set(pairs)):
        keys_by_path.setdefault(path, []).append(key)
    return [f"{path}: {', '.join(keys)}" for path, keys in keys_by_path.items()]


def dump_keras_candidate():
    """Return the JSON of a keras candidate, whose space has a range. No fixture has either."""
    space = sc.KerasModel(lambda hp: None, lookback=sc.IntRange(2, 9))
    builder = ModelBuilder(space, space.name, "", (("units", 4),), 3, 0)
    candidate = KerasCandidate(builder, 6, None, 1, 0, 32, 5, 5, 10, 3, 100)
    return JsonCodec(SearchObjects([space])).dump_candidate(candidate)


def save_total_model(directory):
    """Return the path of a hierarchy with a model of its total, which format 6 did not save."""
    result = sc.load(FORMATS_DIRECTORY / "6" / "hierarchy.sweepcast")
    ranking = next(iter(result.run.series.values())).ranking
    model = TotalModel(ranking.rows[0].candidate, np.zeros((2, 3)), np.zeros((2, 3)))
    return replace(result, run=replace(result.run, total_model=model)).save(directory / "total")


def collect_saved_keys(directory):
    other_settings = [JsonCodec().dump(sc.Theta()), dump_splitter(TimeSeriesSplit(), JsonCodec())]
    other_settings.append(dump_keras_candidate())
    pairs = list(iterate_keys(other_settings, "run"))
    pairs += iterate_keys(read_members(save_total_model(directory))["run.json"], "run")
    enums = {"failure codes": FailureCode, "note codes": NoteCode, "note severities": Severity}
    pairs += [(label, member.value) for label, enum in enums.items() for member in enum]
    for name in RUN_FACTORIES:
        members = read_members(save_again(6, name, directory)[1])
        if name == "orders":  # Its candidates are keyed by model name.
            members["run.json"]["recipes"] = list(members["run.json"]["recipes"].values())
        for member_name, value in members.items():
            pairs += iterate_keys(value, Path(member_name).stem)
    return format_keys(pairs)


def assert_contains(actual, expected):
    """Assert that two JSON values are equal, apart from keys that only `actual` has."""
    match expected:
        case dict():
            for key, value in expected.items():
                assert_contains(actual[key], value)
        case list():
            for actual_item, expected_item in zip(actual, expected, strict=True):
                assert_contains(actual_item, expected_item)
        case _:
            assert actual == expected


def test_saved_keys_are_unchanged(tmp_path):
    assert collect_saved_keys(tmp_path) == EXPECTED_KEYS_PATH.read_text().splitlines()


@pytest.mark.parametrize("name", RUN_FACTORIES)
def test_candidates_are_saved_as_in_format_6(name, tmp_path):
    expected, actual = (read_members(path)["run.json"] for path in save_again(6, name, tmp_path))
    assert_contains(actual["recipes"], expected["recipes"])


@pytest.mark.parametrize("name", RUN_FACTORIES)
def test_a_run_of_the_current_format_is_saved_again_unchanged(name, tmp_path):
    expected, actual = map(read_members, save_again(FORMAT, name, tmp_path))
    actual["run.json"]["sweepcast"] = expected["run.json"]["sweepcast"]
    assert list(actual) == list(expected)
    for member_name, value in expected.items():
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(actual[member_name], value, obj=member_name)
        else:
            assert actual[member_name] == value, member_name


@pytest.mark.parametrize(
    "space",
    [
        *(sc.Analogues(), sc.Arima(), sc.Boosting(), sc.Ets(), sc.Intermittent(), sc.Pretrained()),
        *(sc.Recurrent(), sc.Regression(), sc.Sarima(), sc.StlArima(), sc.Theta()),
        sc.DynamicRegression(),
        sc.ZeroShot(),
    ],
    ids=lambda space: type(space).__name__,
)
def test_every_setting_of_a_space_is_saved(space):
    assert list(JsonCodec().dump(space)) == ["space", *(field.name for field in fields(space))]


def test_every_setting_of_rolling_origin_is_saved():
    saved = dump_splitter(sc.RollingOrigin(), JsonCodec())
    assert list(saved) == ["splitter", *(field.name for field in fields(sc.RollingOrigin))]
