"""Objects that share a name or a repr stay distinct in a search and in a saved run."""

import functools
import json
import zipfile

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor

from selection import (
    Arima,
    Custom,
    Given,
    InputError,
    Regression,
    RollingOrigin,
    load,
    search,
    search_many,
    select_order,
)
from selection.models.codec import JsonCodec

OPTIONS = {"cv": RollingOrigin(folds=2), "n_jobs": 1}
SINGLE_CANDIDATE_SETTINGS = {"lookback": 2, "transform": None, "d": 0, "D": 0}


def create_closure(level):
    def forecast(y, horizon):
        return [level] * horizon

    return forecast


def forecast_level(y, horizon, level):
    return [level] * horizon


class LevelModel:
    """Like statsforecast's models, its repr shows no setting."""

    def __init__(self, level):
        self.level = level

    def __repr__(self):
        return "LevelModel"

    def fit(self, y, X=None):
        return self

    def predict(self, h, X=None):
        return {"mean": [self.level] * h}


FACTORIES = {
    "closure": create_closure,
    "lambda": lambda level: lambda y, horizon: [level] * horizon,
    "partial": lambda level: functools.partial(forecast_level, level=level),
    "uninformative repr": LevelModel,
}


def create_estimator(shift):
    return TransformedTargetRegressor(
        DummyRegressor(), func=lambda y: y, inverse_func=lambda y: y + shift, check_inverse=False
    )


def get_forecasts(result, family="custom"):
    """Return each row's first forecast, by name."""
    names = result.leaderboard.query("family == @family")["model"]
    return {name: result.model(name).forecast()["forecast"].iloc[0] for name in names}


def remove_indices(path):
    """Rewrite the references as formats 2 to 6 wrote them."""

    def remove_index(item):
        if not {"own", "description"} <= item.keys():
            return item
        return {"own": "estimator", "description": item["description"]}

    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["run.json"] = json.dumps(json.loads(members["run.json"], object_hook=remove_index))
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.fixture(scope="module")
def y(monthly):
    return monthly(30)


@pytest.fixture(scope="module")
def closures_path(y, tmp_path_factory):
    result = search(y, 2, spaces=[Custom(create_closure(level)) for level in (100, 110)], **OPTIONS)
    return result.save(tmp_path_factory.mktemp("closures") / "run")


@pytest.mark.parametrize("create_forecaster", FACTORIES.values(), ids=FACTORIES)
@pytest.mark.parametrize("names", [(None, None), ("low", "high")])
def test_forecasters_keep_their_rows_in_any_load_order(y, tmp_path, create_forecaster, names):
    spaces = [
        Custom(create_forecaster(level), name)
        for level, name in zip((100, 110), names, strict=True)
    ]
    expected = {spaces[0].name: 100, names[1] or f"{spaces[0].name} #2": 110}
    result = search(y, 2, spaces=spaces, **OPTIONS)
    assert get_forecasts(result) == expected
    loaded = load(
        result.save(tmp_path / "run"), estimator=[create_forecaster(110), create_forecaster(100)]
    )
    assert get_forecasts(loaded) == expected


def test_estimators_that_differ_only_in_a_lambda_keep_their_rows(y, tmp_path):
    spaces = [Regression(create_estimator(shift), **SINGLE_CANDIDATE_SETTINGS) for shift in (0, 1)]
    result = search(y, 2, spaces=spaces, **OPTIONS)
    expected = get_forecasts(result, "regression")
    assert len(set(expected.values())) == 2
    loaded = load(result.save(tmp_path / "run"), estimator=list(map(create_estimator, (1, 0))))
    assert get_forecasts(loaded, "regression") == expected


def test_lambdas_in_a_parameter_grid_keep_their_rows(y, tmp_path):
    estimator, functions = create_estimator(0), [lambda y: y, lambda y: y + 1]
    space = Regression(estimator, {"inverse_func": functions}, **SINGLE_CANDIDATE_SETTINGS)
    result = search(y, 2, spaces=space, **OPTIONS)
    expected = get_forecasts(result, "regression")
    assert len(set(expected.values())) == 2
    loaded = load(result.save(tmp_path / "run"), estimator=[*functions[::-1], estimator])
    assert get_forecasts(loaded, "regression") == expected


def test_equal_estimators_keep_their_name_and_load_from_one_object(y, tmp_path):
    spaces = [Regression(DummyRegressor(), **SINGLE_CANDIDATE_SETTINGS | {"d": d}) for d in (0, 1)]
    result = search(y, 2, spaces=spaces, **OPTIONS)
    expected = get_forecasts(result, "regression")
    assert [name.partition("(")[0] for name in expected] == ["DummyRegressor"] * 2
    loaded = load(result.save(tmp_path / "run"), estimator=DummyRegressor())
    assert get_forecasts(loaded, "regression") == expected


def test_each_name_identifies_one_forecaster_across_series(y):
    """The first two agree on the series "low", where the third must not become number 2."""
    functions = [lambda y, h: [100] * h, lambda y, h: [100 + (y.max() > 500)] * h]
    spaces = list(map(Custom, [*functions, lambda y, h: [120] * h]))
    panel = search_many({"low": y, "high": 10 * y}, 2, spaces=spaces, **OPTIONS)
    assert get_forecasts(panel["low"]) == {"Custom": 100, "Custom #2": 100, "Custom #3": 120}


def test_forecasters_named_like_a_baseline_get_distinct_names(y):
    spaces = [Custom(create_closure(level), "Naive") for level in (100, 110)]
    panel = search_many({"a": y, "b": 2 * y}, 2, spaces=spaces, **OPTIONS)
    assert sorted(get_forecasts(panel["a"]).values()) == [100, 110]


def test_given_tables_with_one_name_keep_their_rows(y):
    plans = [
        Given(pd.DataFrame({"month": y.index[-2:], "forecast": level}), "Plan")
        for level in (7, 7, 9)
    ]
    backtests = search(y, 2, spaces=[*plans, Custom(create_closure(1))], n_jobs=1).backtests
    levels = backtests.groupby("model")["forecast"].first().filter(like="Plan")
    assert levels.to_dict() == {"Plan": 7, "Plan #2": 7, "Plan #3": 9}


def test_pickled_space_resolves_to_the_original_forecaster(closures_path):
    settings = load(closures_path, estimator=list(map(create_closure, (100, 110)))).run.settings
    codec = JsonCodec(settings.get_user_objects())
    for space in settings.spaces:
        worker_copy = cloudpickle.loads(cloudpickle.dumps(space))
        assert codec.load(codec.dump(worker_copy)).forecaster is space.forecaster


def test_checkpoint_distinguishes_closures(y, tmp_path):
    for _ in ("write", "read"):
        spaces = [Custom(create_closure(level)) for level in (100, 110)]
        result = search(y, 2, spaces=spaces, checkpoint=tmp_path, **OPTIONS)
        assert get_forecasts(result) == {"forecast": 100, "forecast #2": 110}


@pytest.mark.parametrize("levels", [(100,), (100, 100), (100, 111)])
def test_missing_or_changed_forecaster_with_a_shared_name_is_rejected(closures_path, levels):
    with pytest.raises(InputError, match=r"several .* index 1.*estimator=\{0: "):
        load(closures_path, estimator=list(map(create_closure, levels)))


def test_changed_code_is_passed_by_index(closures_path):
    loaded = load(closures_path, estimator={1: LevelModel(111), 0: create_closure(101)})
    assert get_forecasts(loaded) == {"forecast": 101, "forecast #2": 111}


def test_unindexed_references_are_matched_in_search_order(y, tmp_path):
    create_forecaster = FACTORIES["lambda"]
    metric = lambda actual, forecast: np.abs(actual - forecast).max()  # noqa: E731
    spaces = [Custom(create_forecaster(100), "low"), Custom(create_forecaster(110), "high")]
    result = search(y, 2, spaces=spaces, metric=metric, **OPTIONS)
    path = remove_indices(result.save(tmp_path / "run"))
    loaded = load(path, estimator=[create_forecaster(100), create_forecaster(110)], metric=metric)
    assert get_forecasts(loaded) == {"low": 100, "high": 110}
    assert loaded.run.settings.metric is metric
    with pytest.raises(InputError, match="low, high each need a forecaster"):
        load(path, estimator=create_forecaster(100), metric=metric)


@pytest.mark.parametrize(
    "arguments",
    [
        {"metric": "rmse"},
        {"metric": max},
        {"cv": RollingOrigin(folds=3)},
        {"estimator": list(map(create_closure, (100, 110, 120)))},
        {"estimator": dict(enumerate(map(create_closure, (100, 110, 120))))},
    ],
)
def test_an_unused_argument_is_rejected(closures_path, arguments):
    estimators = list(map(create_closure, (100, 110)))
    with pytest.raises(InputError, match=f"does not use {next(iter(arguments))}="):
        load(closures_path, **{"estimator": estimators} | arguments)


def test_an_order_selection_rejects_unused_arguments(y, tmp_path):
    path = select_order(y, Arima(0, 0, 0), n_jobs=1).save(tmp_path / "run")
    with pytest.raises(InputError, match="does not use metric='rmse'"):
        load(path, metric="rmse")
