"""Import and threading behavior of the TensorFlow backend, which needs a fresh process."""

import importlib.util
import os
import subprocess
import sys

import numpy as np
import pytest

from selection.models import recurrent
from tests.selection.models.lagged.cases import make_network, make_seasonal_series, make_window

pytestmark = pytest.mark.slow

# Large enough that TensorFlow would share its matrix products among threads.
LARGE_NETWORK_SETTINGS = {"cell": "rnn", "units": 512, "epochs": 1}

SCRIPT = f"""
import logging, os, random, sys, warnings
import numpy as np
from search_spaces import Recurrent
from selection.models import recurrent
from tests.selection.models.lagged.cases import collect_proposals, make_network
from tests.selection.models.lagged.cases import make_seasonal_series, make_window

def get_global_state():
    return random.getstate(), warnings.filters[:], logging.root.handlers[:], os.listdir()

before, large = get_global_state(), make_network(**{LARGE_NETWORK_SETTINGS})
y = make_seasonal_series()
assert recurrent.backtest_networks([large], [make_window(y)])[0].metadata
assert "tensorflow" not in sys.modules

collect_proposals(recurrent, Recurrent(trials=1))
import tensorflow as tf
assert tf.config.threading.get_intra_op_parallelism_threads() == 0
tf.config.threading.set_intra_op_parallelism_threads(7)
(result,) = recurrent.backtest_networks([large], [make_window(y, 6)])
for batch_size in (1, 2):  # six traces in all, and TensorFlow warns at five
    recurrent.build_training_task(make_network(batch_size=batch_size), make_window(y))[0].program

assert get_global_state() == before
assert "TF_CPP_MIN_LOG_LEVEL" not in os.environ and "tensorboard" not in sys.modules
np.save("forecast.npy", result.mean)
"""


def test_backend_has_no_side_effects_and_ignores_thread_settings(tmp_path, pytestconfig):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    environment["PYTHONPATH"] = str(pytestconfig.rootpath)

    process = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )

    assert (process.returncode, process.stdout, process.stderr) == (0, "", "")
    (in_process,) = recurrent.backtest_networks(
        [make_network(**LARGE_NETWORK_SETTINGS)], [make_window(make_seasonal_series(), 6)]
    )
    np.testing.assert_array_equal(np.load(tmp_path / "forecast.npy"), in_process.mean)


def test_configured_keras_backend_is_not_overridden(tmp_path, pytestconfig):
    if not importlib.util.find_spec("torch"):
        pytest.skip("torch is not installed")
    (tmp_path / "keras.json").write_text('{"backend": "torch"}')
    environment = {name: value for name, value in os.environ.items() if name != "KERAS_BACKEND"}
    code = "from selection import search; search(list(range(60)), 2, spaces='gru', n_jobs=1)"

    process = subprocess.run(
        [sys.executable, "-c", code],
        cwd=pytestconfig.rootpath,
        env=environment | {"KERAS_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )

    assert (
        "InputError: Networks need Keras on TensorFlow, and it is running on torch"
        in process.stderr
    )
