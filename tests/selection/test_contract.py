"""The rules that keep a leaderboard honest (docs/method.md), checked on every model family."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from selection import (
    Analogues,
    Boosting,
    DynamicRegression,
    Ets,
    Intermittent,
    KerasModel,
    Pretrained,
    Recurrent,
    Regression,
    Sarima,
    StlArima,
    Theta,
    ZeroShot,
)
from selection.api.contract import CHECKS, ORIGINS, ContractCase
from selection.evaluation import evaluator, plans
from selection.models.protocol import Forecasts
from selection.models.registry import get_candidate_family, get_space_family
from tests.selection.models.keras_model.builders import build_dense

NETWORK = {"units": 4, "lookback": 6, "epochs": 3, "trials": 2, "tuner": "random"}
SPACES = {
    "sarima": [Sarima(range(2), None, range(2), 0, None, range(2), transform=[None, "boxcox"])],
    "stl": [StlArima(range(2), None, range(2), transform=[None, "log"])],
    "ets": [Ets()],
    "theta": [Theta(transform=[None, "boxcox"])],
    "intermittent": [Intermittent()],
    "zero_shot": [ZeroShot()],
    "dynamic_regression": [DynamicRegression()],
    "analogues": [Analogues()],
    "boosting": [Boosting()],
    "regression": [Regression(lookback=6)],
    "rnn": [Recurrent(cell="rnn", strategy="recursive", **NETWORK)],
    "lstm": [Recurrent(cell="lstm", strategy="vector", **NETWORK)],
    "gru": [Recurrent(cell="gru", pooled=True, **NETWORK)],
    "keras": [KerasModel(build_dense, lookback=6, epochs=3, trials=2)],
    "pretrained": [Pretrained("amazon/chronos-bolt-tiny")],
    "combination": [Ets(), Theta(), Regression(lookback=6)],
}
SLOW_FAMILIES = ("boosting", "rnn", "lstm", "gru", "keras", "pretrained")
FAMILIES_WITHOUT_RESIDUALS = ("zero_shot", "analogues", "pretrained")
# For each family's best model: a name in its `params`, and a term in the body of its summary.
EXPECTED_TERMS = {
    "sarima": ("sigma2", "Ljung-Box"),
    "stl": ("sigma2", "Ljung-Box"),
    "ets": ("alpha", "Ljung-Box"),
    "theta": ("alpha", "Ljung-Box"),
    "intermittent": ("mean", "demand"),
    "dynamic_regression": ("alpha", "Ljung-Box"),
    "zero_shot": ("parameter_count", "pretrained"),
    "analogues": ("penalty", "penalty"),
    "boosting": ("trees", "Ljung-Box"),
    "regression": ("lookback", "inputs"),
    "rnn": ("units", "epoch"),
    "lstm": ("units", "epoch"),
    "gru": ("units", "epoch"),
    "keras": ("units", "epoch"),
    "pretrained": ("context", "steps"),
    "combination": ("Theta", "%"),
}


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(name, marks=pytest.mark.slow if name in SLOW_FAMILIES else ())
        for name in SPACES
    ],
)
def family(request):
    return request.param


@pytest.fixture(scope="module")
def case(family):
    return ContractCase(SPACES[family], [family])


@pytest.mark.parametrize(
    "check_name",
    [pytest.param(name, marks=pytest.mark.slow if name == "report" else ()) for name in CHECKS],
)
def test_family_passes_check(case, check_name):
    CHECKS[check_name](case)


def test_leakage_check_detects_interpolation_from_future_values(monkeypatch):
    build_fold_windows = plans.build_fold_windows

    def build_leaking_windows(data, full_window, folds):
        interpolated = replace(full_window, y=data.y.interpolate().to_numpy())
        return build_fold_windows(data, interpolated, folds)

    monkeypatch.setattr(plans, "build_fold_windows", build_leaking_windows)
    with pytest.raises(AssertionError, match="future values leaked"):
        CHECKS["leakage"](ContractCase(SPACES["theta"], ["theta"]))


def test_failure_on_one_fold_leaves_model_unranked(case, family, monkeypatch):
    failing_family = get_space_family(SPACES[family][0])
    follow_refits, from_points = evaluator.backtest_local, Forecasts.from_points

    def fail_local_model_on_second_fold(model, candidates, windows):
        fold_forecasts = follow_refits(model, candidates, windows)
        is_failing = get_candidate_family(candidates[0]) is failing_family
        for window, forecasts in zip(windows, fold_forecasts, strict=True):
            if is_failing and len(window.y) == ORIGINS[1]:
                forecasts.mean[:, -1] = np.nan
        return fold_forecasts

    def fail_global_model_on_second_fold(window, points):
        is_failing = len(window.y) == ORIGINS[1]
        return from_points(window, np.nan * np.array(points) if is_failing else points)

    monkeypatch.setattr(Forecasts, "from_points", fail_global_model_on_second_fold)
    monkeypatch.setattr(evaluator, "backtest_local", fail_local_model_on_second_fold)
    leaderboard = case.search_frame(case.frame).leaderboard
    rows = leaderboard[leaderboard["family"] == {"combination": "ets"}.get(family, family)]
    assert set(rows["reason"]) == {"fold 2: the forecast is not finite"}
    assert set(rows["status"]) == {"failed"}
    assert rows[["rank", "mase", "mae"]].isna().all(axis=None)


def test_fitted_model_reports_parameters_and_summary(case, family):
    model = case.result.model(case.model_name)
    parameter_name, summary_term = EXPECTED_TERMS[family]
    assert parameter_name in model.params.index
    assert summary_term in model.summary().partition("\n")[2]


def test_only_the_expected_families_lack_residuals(case, family):
    residual_count = len(case.result.model(case.model_name).residuals)
    assert residual_count == 0 if family in FAMILIES_WITHOUT_RESIDUALS else residual_count > 30


def test_built_in_model_needs_only_the_standard_pickler(case):
    unpickled = pickle.loads(pickle.dumps(case.result.model(case.model_name)))
    expected = case.forecast_model(case.result)
    pd.testing.assert_frame_equal(unpickled.forecast(), expected, check_exact=True)
