import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import scipy.linalg  # noqa: F401 (loads SciPy's BLAS)
from threadpoolctl import ThreadpoolController

from selection import Arima, Custom, RollingOrigin, load, search, search_many, select_order
from selection.base.threads import limit_blas_threads
from selection.evaluation.workers import run_tasks

USER_THREAD_COUNT = 3
BLAS = ThreadpoolController().select(user_api="blas")
pytestmark = pytest.mark.skipif(not BLAS.lib_controllers, reason="this BLAS has no thread control")


def get_thread_counts():
    return {library.num_threads for library in BLAS.lib_controllers}


@pytest.fixture(autouse=True)
def user_thread_count():
    """Set the count as an environment variable would, with no thread in control of it."""
    limiter = BLAS.limit(limits=USER_THREAD_COUNT)
    with BLAS.limit():
        pass
    yield
    final_counts = get_thread_counts()
    with limiter:
        assert final_counts == {USER_THREAD_COUNT}


def test_models_run_on_one_thread_from_every_entry_point(monthly, tmp_path):
    counts = []

    def forecast(y, horizon):
        counts.extend(get_thread_counts())
        return [100.0] * horizon

    y, options = monthly(30), {"spaces": Custom(forecast), "cv": RollingOrigin(folds=2)}
    result = search(y, 2, **options).choose("forecast")
    panel = search_many({"a": y, "b": 2 * y}, 2, **options).choose("forecast")
    loaded = load(result.save(tmp_path / "run"), estimator=forecast)
    model = result.model("forecast")
    calls = [
        lambda: search(y, 2, n_jobs=1, **options),
        lambda: search(y, 2, n_jobs=2, **options),
        lambda: search_many({"a": y}, 2, n_jobs=1, **options),
        lambda: result.forecast(3),
        lambda: loaded.update(monthly(31)),
        lambda: model.total(4),
        lambda: panel.total(3),
        lambda: panel["a"],
    ]
    for index, call in enumerate(calls):
        counts.clear()
        call()
        assert (set(counts), get_thread_counts()) == ({1}, {USER_THREAD_COUNT}), index


def test_order_selection_runs_on_one_thread(monthly):
    counts = set()

    class RecordingSplitter:
        def split(self, X, y=None, groups=None):
            counts.update(get_thread_counts())
            yield np.arange(28), np.arange(28, 30)

    options = {"horizon": 2, "cv": RecordingSplitter(), "n_jobs": 1}
    select_order(monthly(30), Arima(0, (0, 1), 0), **options)
    assert counts == {1}


@pytest.mark.slow
def test_worker_processes_run_on_one_thread():
    def read_counts():
        return {
            library["num_threads"]
            for library in ThreadpoolController().select(user_api="blas").info()
        }

    with joblib.parallel_config(backend="loky", inner_max_num_threads=2):
        assert dict(run_tasks(read_counts, [()], n_jobs=2, use_processes=True)) == {0: {1}}


def test_thread_count_is_restored_when_the_last_thread_exits():
    has_entered, can_exit = threading.Event(), threading.Event()

    @limit_blas_threads()
    def wait_within_limit():
        has_entered.set()
        can_exit.wait()
        return get_thread_counts()

    with ThreadPoolExecutor() as executor:
        with limit_blas_threads():
            future = executor.submit(wait_within_limit)
            has_entered.wait()
        can_exit.set()
    assert future.result() == {1}


def test_thread_count_is_restored_after_an_error():
    with pytest.raises(ZeroDivisionError), limit_blas_threads():
        raise ZeroDivisionError
    assert get_thread_counts() == {USER_THREAD_COUNT}
