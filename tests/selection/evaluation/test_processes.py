"""The process pool, and the global models that run while it searches a panel."""

import os
import time
from functools import partial

import pandas as pd
import psutil
import pytest

from search_spaces import StlArima, Theta
from selection import InputError, RollingOrigin, StageStarted, search_many
from selection.evaluation import workers
from selection.evaluation.processes import run_in_processes
from selection.pipeline import backtests

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("call_count", [1, 2, 3, 9, 40])
def test_each_call_runs_once(call_count):
    calls = [partial(pow, index, 2) for index in range(call_count)]
    assert sorted(run_in_processes(calls, 2)) == [index**2 for index in range(call_count)]


def test_caller_is_one_of_the_processes_and_workers_are_reused():
    first_pids, second_pids = (set(run_in_processes([os.getpid] * 6, 1)) for _ in range(2))
    assert first_pids == second_pids
    assert len(first_pids - {os.getpid()}) == 1
    assert os.getpid() in first_pids


def test_workers_continue_while_the_generator_is_suspended(tmp_path):
    paths = [tmp_path / str(index) for index in range(12)]
    results = run_in_processes([path.touch for path in paths], 1)
    next(results)
    timeout = time.monotonic() + 120
    while not all(path.exists() for path in paths):
        assert time.monotonic() < timeout
        time.sleep(0.01)
    assert len(list(results)) == 11


def test_closing_the_generator_kills_the_workers():
    (worker_pid,) = set(run_in_processes([os.getpid] * 2, 1)) - {os.getpid()}
    results = run_in_processes([os.getpid, partial(time.sleep, 600)], 1)
    next(results)
    results.close()
    assert not psutil.pid_exists(worker_pid)


@pytest.mark.parametrize(
    ("call", "error_type"), [(partial(int, "x"), ValueError), (partial(os._exit, 1), RuntimeError)]
)
def test_error_in_a_worker_propagates_and_the_next_batch_runs(call, error_type):
    with pytest.raises(error_type):
        list(run_in_processes([os.getpid, call], 1))
    assert list(run_in_processes([int, int], 1)) == [0, 0]


@pytest.fixture
def frame(monthly, monkeypatch):
    monkeypatch.setattr(workers, "MIN_SERIES_FOR_PROCESSES", 4)
    return pd.DataFrame({f"s{seed}": monthly(48, seed) for seed in range(5)})


def search_panel(data, spaces, **options):
    """Return the result of a search, and the names of its stages in order."""
    events = []
    options |= {"cv": RollingOrigin(folds=2), "callbacks": [events.append]}
    result = search_many({name: data[name] for name in data}, 3, spaces=spaces, **options)
    return result, [event.stage for event in events if isinstance(event, StageStarted)]


@pytest.mark.parametrize("holdout", [None, 3])
def test_overlapping_the_global_models_changes_no_result(frame, tmp_path, holdout):
    spaces = ["theta", "zero_shot", "boosting"]
    actual, stages = search_panel(frame, spaces, n_jobs=2, holdout=holdout)
    expected, expected_stages = search_panel(
        frame, spaces, n_jobs=1, holdout=holdout, checkpoint=tmp_path
    )
    assert stages == [*expected_stages[1:], "Searching series"]
    pd.testing.assert_frame_equal(actual.leaderboard, expected.leaderboard)
    pd.testing.assert_frame_equal(actual.forecast(), expected.forecast())


def test_global_models_do_not_train_on_a_series_that_fails(frame, monkeypatch):
    def backtest_or_fail(plan, *arguments):
        if plan.data.name == "s4":
            raise InputError("unsearchable")
        return backtest_series(plan, *arguments)

    backtest_series = backtests.backtest_series
    monkeypatch.setattr(backtests, "backtest_series", backtest_or_fail)
    actual, _ = search_panel(frame, [Theta(), "boosting"], n_jobs=1)
    expected, _ = search_panel(frame.drop(columns="s4"), [Theta(), "boosting"], n_jobs=1)
    assert len(actual.failures) == 1
    pd.testing.assert_frame_equal(actual.forecast(), expected.forecast())


def test_invalid_settings_are_refused_before_any_global_model_trains(frame):
    events = []
    with pytest.raises(InputError, match="needs a season"):
        search_many(
            dict(frame.items()),
            3,
            spaces=[StlArima(), "boosting"],
            season_length=1,
            n_jobs=1,
            callbacks=[events.append],
        )
    assert [event.stage for event in events if isinstance(event, StageStarted)] == [
        "Searching series"
    ]
