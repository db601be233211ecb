"""The time limit. The tasks expire the deadline themselves, so that no test depends on speed."""

import threading
import time

import joblib
import pytest

from selection import Custom, Ets, RollingOrigin, Theta, search, search_many
from selection.base import deadline
from selection.evaluation import evaluator, execution, workers

TIME_LIMIT = 3_600  # Seconds. It never elapses.


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_finished_models_are_ranked(monthly, monkeypatch, n_jobs):
    is_theta_finished = threading.Event()
    add_trials, follow_refits = evaluator.Evaluator._add_trials, evaluator.backtest_local

    def add_trials_and_notify(self, candidates, results):
        add_trials(self, candidates, results)
        if candidates[0].family == "theta":
            is_theta_finished.set()

    def time_out_on_ets(model, candidates, windows):
        if candidates[0].family == "ets":
            assert is_theta_finished.wait(120)
            raise deadline.DeadlineExceededError
        return follow_refits(model, candidates, windows)

    monkeypatch.setattr(evaluator.Evaluator, "_add_trials", add_trials_and_notify)
    monkeypatch.setattr(evaluator, "backtest_local", time_out_on_ets)
    result = search(monthly(), 6, spaces=[Ets(), Theta()], time_limit=TIME_LIMIT, n_jobs=n_jobs)
    assert set(result.leaderboard["family"]) == {"baseline", "theta"}
    assert "time limit" in result.notes[0]
    assert len(result.forecast()) == 6


@pytest.mark.parametrize(
    ("run_search", "backend"),
    [
        (search, "sequential"),
        (search, "threading"),
        pytest.param(search_many, "sequential", marks=pytest.mark.slow),  # It starts a process.
        (search_many, "threading"),
    ],
)
def test_running_task_stops_at_the_next_fold(monthly, monkeypatch, tmp_path, run_search, backend):
    marker_path, log_path = tmp_path / "first_task_finished", tmp_path / "calls"
    run_tasks = execution.run_tasks

    def run_tasks_and_mark(function, tasks, n_jobs, use_processes, deadline_time):
        for result in run_tasks(function, tasks, n_jobs, use_processes, deadline_time):
            yield result
            if run_search is search or deadline_time:  # Not the tasks within a panel's task.
                marker_path.touch()

    def expire_on_third_call(y, horizon):
        if y.iloc[0] > 0:
            with log_path.open("a") as log:
                log.write(".")
            if log_path.read_text() == "...":
                while not marker_path.exists():
                    time.sleep(0.01)
                deadline._CURRENT_DEADLINE.get().expires_at = time.monotonic()
        return [y.iloc[-1]] * horizon

    monkeypatch.setattr(execution, "run_tasks", run_tasks_and_mark)
    y, cv = monthly(60), RollingOrigin(folds=12, step=1, refit_every=12)
    data = y if run_search is search else {"finishes": -y, "times out": y}
    with joblib.parallel_config(backend=backend):
        result = run_search(
            data, 1, spaces=Custom(expire_on_third_call), cv=cv, time_limit=TIME_LIMIT, n_jobs=1
        )
    assert any("time limit" in note for note in result.notes)
    assert log_path.read_text() == "..."
    assert not workers._active_deadlines


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_blocked_task_is_abandoned_at_the_deadline(monkeypatch, n_jobs):
    monkeypatch.setattr(workers, "GRACE_SECONDS", 0)
    release = threading.Event()
    results = workers.run_tasks(release.wait, [(120,)], n_jobs, False, time.monotonic() + 0.1)
    try:
        with pytest.raises(deadline.DeadlineExceededError):
            list(results)
    finally:
        release.set()
