"""A panel reuses its fitted models, and a hierarchy the model of its total."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from selection import Arima, load, search_many
from selection.evaluation.execution import ExecutionConfig
from selection.pipeline import fit_snapshots, group_sums, reconciliation
from selection.pipeline.fitting import Fitter

TIMES = pd.date_range("2020-01", periods=33, freq="MS")
HISTORY_LENGTH = 30


def simulate_panel():
    rng = np.random.default_rng(0)
    frames = []
    for item in "ab":
        price = rng.normal(10, 1, len(TIMES))
        y = 100 - 5 * price + rng.normal(size=len(TIMES))
        frames.append(pd.DataFrame({"store": "s", "item": item, "ds": TIMES, "y": y, "x": price}))
    return pd.concat(frames, ignore_index=True)


def count_calls(monkeypatch, owner, name):
    """Return a list that receives the arguments of each later call of `owner.name`."""
    calls, function = [], getattr(owner, name)

    def record_call(*arguments):
        calls.append(arguments)
        return function(*arguments)

    monkeypatch.setattr(owner, name, record_call)
    return calls


def test_scenario_refits_only_if_the_snapshots_are_too_large(monkeypatch):
    frame = simulate_panel().drop(columns="store")
    is_future = frame["ds"] >= TIMES[HISTORY_LENGTH]
    future = frame[is_future].drop(columns="y").assign(x=12.0)
    frame.loc[is_future, "y"] = np.nan
    options = {"id": "item", "known": "x", "spaces": [Arima(), "ets"], "n_jobs": 1}
    cached = search_many(frame, 3, **options)
    monkeypatch.setattr(fit_snapshots, "MAX_PANEL_BYTES", 100)
    uncached = search_many(frame, 3, **options)
    fit_calls = count_calls(monkeypatch, Fitter, "_fit_local")

    scenario = cached.forecast(future=future)
    assert not fit_calls
    pd.testing.assert_frame_equal(scenario, uncached.forecast(future=future), rtol=1e-12)
    assert fit_calls
    assert not np.allclose(scenario["forecast"], cached.forecast()["forecast"])


def test_unpicklable_fit_has_no_snapshot():
    assert fit_snapshots.dump_snapshot(fit_snapshots.SeriesFits(None, {0: lambda: 0}), 999) is None
    assert fit_snapshots.load_snapshot(b"invalid") is None


def test_sums_of_the_issued_forecasts_are_simulated_once(monkeypatch):
    frame = simulate_panel().drop(columns="x")
    panel = search_many(frame, 3, id=["store", "item"], spaces="theta", n_jobs=1)
    expected = panel.total(3, by=[])
    simulations = count_calls(monkeypatch, group_sums, "simulate_panel_paths")
    panel.forecast(by="store")
    panel.total(by="store")
    pd.testing.assert_frame_equal(panel.total(by=[]), expected)
    assert len(simulations) == 1
    assert len(panel.forecast(2, by="store")) == 2


@pytest.fixture(scope="module")
def sales():
    return simulate_panel().drop(columns="x")


@pytest.fixture(scope="module")
def hierarchy(sales):
    history = sales[sales["ds"] < TIMES[HISTORY_LENGTH]]
    return search_many(history, 3, id=["store", "item"], n_jobs=1)


def test_update_keeps_the_model_of_the_total(hierarchy, sales, monkeypatch):
    search_calls = count_calls(monkeypatch, reconciliation, "_select_total_model")
    updated = hierarchy.update(sales)
    assert not search_calls
    searched_again = replace(hierarchy, run=replace(hierarchy.run, total_model=None)).update(sales)
    assert search_calls
    pd.testing.assert_frame_equal(updated.forecast(), searched_again.forecast(), rtol=1e-6)


def test_the_model_of_the_total_is_saved(hierarchy, tmp_path):
    actuals = hierarchy.run.total_model.actuals.copy()
    actuals[0, 0] = np.nan
    expected = replace(hierarchy.run.total_model, actuals=actuals)
    result = replace(hierarchy, run=replace(hierarchy.run, total_model=expected))
    actual = load(result.save(tmp_path / "run.sweepcast")).run.total_model
    assert actual.candidate == expected.candidate
    np.testing.assert_array_equal(actual.forecasts, expected.forecasts)
    np.testing.assert_array_equal(actual.actuals, expected.actuals)


def test_revised_history_searches_the_total_again(hierarchy, sales):
    revised = sales.assign(y=sales["y"] + (sales["ds"] == TIMES[HISTORY_LENGTH - 1]))
    last_actual = hierarchy.update(revised).run.total_model.actuals[-1, -1]
    assert last_actual == pytest.approx(hierarchy.run.total_model.actuals[-1, -1] + 2)


def test_search_of_the_total_obeys_the_deadline(hierarchy):
    execution = ExecutionConfig(deadline=time.monotonic() - 1)
    run = reconciliation.search_total(replace(hierarchy.run, total_model=None), execution)
    assert not run.should_reconcile
    assert run.notes[-1] == reconciliation.UNRECONCILED_NOTE
