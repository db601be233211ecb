"""Callbacks, the logger and the progress bar receive one stream of events."""

import io
import logging
import sys
import threading

import joblib
import pandas as pd
import pytest

from selection import (
    Arima,
    Custom,
    HealthAssessed,
    InputError,
    ModelRecommended,
    ModelsFailed,
    NoteIssued,
    RollingOrigin,
    RunFinished,
    RunStarted,
    SeriesFailed,
    StageStarted,
    TaskFinished,
    search,
    search_many,
    select_order,
)
from selection.base.event_stream import LOGGER, EventStream
from selection.evaluation import workers

OPTIONS = {"spaces": "theta", "cv": 2, "n_jobs": 1}


def filter_events(events, event_type):
    return [event for event in events if isinstance(event, event_type)]


def check_sequence(events, operation, series_count):
    """Assert that `events` are one successful call, in which every stage finishes its tasks."""
    assert events[0] == RunStarted(operation, series_count)
    assert (events[-1].operation, events[-1].error) == (operation, None)
    assert len(filter_events(events, RunStarted | RunFinished)) == 2
    expected = [
        (stage.stage, count, stage.task_count)
        for stage in filter_events(events, StageStarted)
        for count in range(1, stage.task_count + 1)
    ]
    tasks = filter_events(events, TaskFinished)
    assert [(task.stage, task.finished_count, task.task_count) for task in tasks] == expected


def test_search_events_describe_its_result(monthly):
    def fail_forecast(y, horizon):
        raise ValueError("no convergence")

    events, spaces = [], ["theta", Custom(fail_forecast, name="Broken")]
    result = search(monthly(40), 3, **OPTIONS | {"spaces": spaces}, callbacks=[events.append])
    check_sequence(events, "search", 1)
    subjects = {task.subject for task in filter_events(events, TaskFinished)}
    assert subjects == {"baseline", "theta", "custom"}
    notes = [event.note for event in filter_events(events, NoteIssued)]
    assert notes == [*result.data.notes, *result.notes]
    assert events[-2] == ModelRecommended(
        "sales", result.recommended.name, result.recommended.reason
    )
    (failed,) = filter_events(events, ModelsFailed)
    assert failed.models == ("Broken",)
    assert "no convergence" in failed.reason


@pytest.mark.parametrize(
    "backend",
    ["threading", *(pytest.param(name, marks=pytest.mark.slow) for name in ("loky", "dask"))],
)
def test_callbacks_run_in_the_calling_thread(monthly, backend, request):
    if backend == "dask":
        from distributed import Client

        client = Client(processes=False, threads_per_worker=2, dashboard_address=None)
        request.addfinalizer(client.close)
    events, thread_ids, lock = [], set(), threading.Lock()

    def record_event(event):
        with lock:  # A lock cannot be pickled.
            events.append(event)
            thread_ids.add(threading.get_ident())

    data = {"a": monthly(30), "b": monthly(30, seed=1), "short": monthly(2)}
    with joblib.parallel_config(backend=backend):
        search_many(data, 2, **OPTIONS | {"n_jobs": 2}, callbacks=record_event)
    check_sequence(events, "search_many", 3)
    assert thread_ids == {threading.get_ident()}
    assert {task.subject for task in filter_events(events, TaskFinished)} == {"a", "b"}
    assert [event.series_id for event in filter_events(events, ModelRecommended)] == ["a", "b"]
    assert [event.series_id for event in filter_events(events, SeriesFailed)] == ["short"]


def test_other_operations_emit_events(monthly):
    result = search(monthly(30), 3, **OPTIONS)
    added, reranked, selected = [], [], []
    result.add_models(Arima(0, 1, 0), callbacks=added.append)
    check_sequence(added, "add_models", 1)
    assert {task.subject for task in filter_events(added, TaskFinished)} == {"sarima"}
    model = result.rerank(metric="rmse", callbacks=reranked.append).recommended.name
    check_sequence(reranked, "rerank", 1)
    assert reranked[-2].model == model
    orders = select_order(
        monthly(30), Arima(1, [0, 1], 0), horizon=3, cv=2, callbacks=selected.append
    )
    check_sequence(selected, "select_order", 1)
    assert len(filter_events(selected, StageStarted)) == 2
    assert selected[-2].model == orders.best.name


def test_update_logs_a_bad_health_status_as_a_warning(monthly, caplog):
    y, events = monthly(44), []
    result = search(y[:40], 4, **OPTIONS)
    caplog.clear()
    health = result.update(y[40:] * 2, callbacks=events.append).health
    check_sequence(events, "update", 1)
    assert events[-2] == HealthAssessed("sales", "search again", health.reason)
    assert (caplog.records[-1].levelname, caplog.records[-1].event) == ("WARNING", events[-2])


def test_logger_receives_the_same_events_as_single_lines(monthly, caplog):
    events = []
    with caplog.at_level(logging.DEBUG, "selection"):
        search(monthly(30).rename("a%s\nERROR \x1b[2J"), 3, **OPTIONS, callbacks=[events.append])
    assert [record.event for record in caplog.records] == events
    assert all(message.isprintable() for message in caplog.messages)
    assert caplog.messages[-2].startswith(r"a%s\nERROR \x1b[2J: recommended")


@pytest.mark.parametrize(
    ("task_count", "expected"), [(10, []), (25, [3, 5, 8, 10, 13, 15, 18, 20, 23, 25])]
)
def test_long_stage_logs_each_tenth_at_info(task_count, expected):
    events = [TaskFinished("", "", count, task_count) for count in range(1, task_count + 1)]
    assert [event.finished_count for event in events if event.level == logging.INFO] == expected


def test_nothing_is_printed_or_computed_without_a_listener(monthly, monkeypatch, capsys):
    monkeypatch.setattr(LOGGER, "propagate", False)  # Hides pytest's handlers.
    monkeypatch.setattr(
        "selection.results.outcome_events.NoteIssued", lambda _: pytest.fail("computed")
    )
    result = search(monthly(30), 3, **OPTIONS)
    assert any(note.severity == "warning" for note in result.notes)
    assert capsys.readouterr() == ("", "")
    assert (LOGGER.handlers, LOGGER.level) == ([], logging.NOTSET)


def test_callback_exception_stops_the_search_and_a_checkpoint_resumes_it(monthly, tmp_path):
    events, error = [], RuntimeError("stop")

    def stop_search(event):
        if isinstance(event, TaskFinished):
            raise error

    with pytest.raises(RuntimeError, match="stop"):
        search(
            monthly(30), 3, **OPTIONS, checkpoint=tmp_path, callbacks=[events.append, stop_search]
        )
    assert (events[-1].error, events[-1].level) == (error, logging.ERROR)
    assert len(list(tmp_path.iterdir())) == 1
    resumed = []
    search(monthly(30), 3, **OPTIONS, checkpoint=tmp_path, callbacks=[resumed.append])
    check_sequence(resumed, "search", 1)


def test_listener_exception_closes_the_task_generator():
    def stop_stage(event):
        if isinstance(event, TaskFinished):
            raise RuntimeError

    results = workers.run_tasks(abs, [(1,), (2,)], 1, use_processes=False)
    with pytest.raises(RuntimeError):
        list(EventStream((stop_stage,)).track_tasks("", "ab", results))
    assert list(results) == []


def test_terminal_bar_leaves_piped_output_in_the_pipe(monthly, monkeypatch, capsys):
    terminal = io.StringIO()
    monkeypatch.setattr(terminal, "isatty", lambda: True)
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    search(monthly(30), 3, **OPTIONS, callbacks=[print])
    assert "Backtesting theta" in terminal.getvalue()
    assert capsys.readouterr().out.startswith("search started: 1 series\n")


@pytest.mark.parametrize("callbacks", ["print", [print, None], 5, {"end": print}])
def test_invalid_callbacks_are_rejected(monthly, callbacks):
    with pytest.raises(InputError, match="callbacks must be a list of functions"):
        search(monthly(30), 3, **OPTIONS, callbacks=callbacks)


def test_integer_cv_is_the_number_of_folds(monthly):
    result = search(monthly(60), 3, **OPTIONS | {"cv": 5})
    expected = search(monthly(60), 3, **OPTIONS | {"cv": RollingOrigin(folds=5)})
    assert result.backtests["fold"].nunique() == 5
    pd.testing.assert_frame_equal(result.backtests, expected.backtests)


@pytest.mark.parametrize("cv", [0, -1, 2.5, True, 2_001, "5"])
def test_invalid_cv_is_rejected(monthly, cv):
    with pytest.raises(InputError, match="cv must be"):
        search(monthly(30), 3, **OPTIONS | {"cv": cv})
