"""Searches on a dask cluster: a real scheduler and worker processes on the loopback interface."""

import os
import sys

import dask
import joblib
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster

from selection import (
    Custom,
    InputError,
    Recurrent,
    RollingOrigin,
    search,
    search_many,
    select_order_many,
)
from selection.evaluation import execution

pytestmark = pytest.mark.slow

CLUSTER_OPTIONS = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
TWO_FOLDS = RollingOrigin(folds=2)


@pytest.fixture(scope="module")
def cluster():
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        LocalCluster(n_workers=2, **CLUSTER_OPTIONS) as local_cluster,
    ):
        yield local_cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2)  # An earlier test may have killed one, which then restarts.
        yield client


def is_imported_by_any_worker(client, module_name):
    return any(client.run(lambda: module_name in sys.modules).values())


def use_one_worker(client):
    """Send all tasks to one worker, so that only one imports the model's library."""
    return joblib.parallel_config(backend="dask", workers=[min(client.nthreads())])


def test_local_models_and_networks_match_the_local_result(client, monthly):
    spaces = ["sarima", "ets", Recurrent(units=4, lookback=6, epochs=2, trials=2)]
    with use_one_worker(client):
        actual = search(monthly(48), 3, spaces=spaces, cv=TWO_FOLDS)
    assert is_imported_by_any_worker(client, "tensorflow")
    expected = search(monthly(48), 3, spaces=spaces, cv=TWO_FOLDS)
    pd.testing.assert_frame_equal(actual.leaderboard, expected.leaderboard)


def test_orders_of_a_panel_match_the_local_result(client, monthly):
    data = {"long": monthly(48), "short": monthly(30, 1), "failed": monthly(1)}
    with use_one_worker(client):
        actual = select_order_many(data)
    assert is_imported_by_any_worker(client, "selection.pipeline.panel_orders")
    pd.testing.assert_frame_equal(actual.orders, select_order_many(data, n_jobs=1).orders)


def test_global_models_match_the_local_result(client, monthly):
    panel = {seed: monthly(60 + seed, seed) for seed in range(3)}
    options = {"spaces": ["boosting", "theta"], "cv": TWO_FOLDS}
    with use_one_worker(client):
        actual = search_many(panel, 6, **options)
    assert is_imported_by_any_worker(client, "lightgbm")
    pd.testing.assert_frame_equal(actual.forecast(), search_many(panel, 6, **options).forecast())


def test_error_names_the_worker_without_sweepcast(client, monthly):
    def block_import():
        sys.modules["selection.base.version"] = None

    def allow_import():
        del sys.modules["selection.base.version"]

    address = min(client.nthreads())
    client.run(block_import, workers=[address])
    try:
        with (
            joblib.parallel_config(backend="dask"),
            pytest.raises(InputError, match=f"{address} has none"),
        ):
            search(monthly(60), 6, spaces="theta")
    finally:
        client.run(allow_import, workers=[address])


def test_killing_a_worker_does_not_change_the_result(client, monthly, monkeypatch):
    panel, finished_tasks = {seed: monthly(60, seed) for seed in range(12)}, []
    worker = psutil.Process(client.run(os.getpid)[min(client.nthreads())])
    run_tasks = execution.run_tasks

    def kill_worker_after_two_tasks(*arguments):
        for result in run_tasks(*arguments):
            finished_tasks.append(result)
            if len(finished_tasks) == 2:
                worker.kill()
                worker.wait()
            yield result

    with monkeypatch.context() as patch, joblib.parallel_config(backend="dask"):
        patch.setattr(execution, "run_tasks", kill_worker_after_two_tasks)
        actual = search_many(panel, 6, spaces="theta")
    assert not worker.is_running()
    expected = search_many(panel, 6, spaces="theta")
    pd.testing.assert_frame_equal(actual.forecast(), expected.forecast())


def test_task_that_repeatedly_kills_its_worker_raises(client, monthly):
    space = Custom(lambda y, horizon: os._exit(1))
    with joblib.parallel_config(backend="dask"), pytest.raises(InputError, match="killed 2 dask"):
        search(monthly(60), 6, spaces=space, cv=RollingOrigin(folds=1))


def test_empty_cluster_raises_and_single_thread_cluster_is_used(monthly):
    with (
        LocalCluster(n_workers=0, processes=False, protocol="tcp", **CLUSTER_OPTIONS) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask", wait_for_workers_timeout=0.1),
    ):
        with pytest.raises(InputError, match="has had no workers"):
            search(monthly(60), 6, spaces="theta")
        cluster.scale(1)
        client.wait_for_workers(1)
        search(monthly(60), 6, spaces="theta")
        (worker,) = cluster.workers.values()
        assert worker.state.executed_count > 0
