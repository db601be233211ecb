"""Lazy imports of TensorFlow, Keras and keras-tuner, without log output or global side effects."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, wraps
from typing import Any

from selection.base.errors import InputError
from selection.base.side_effects import import_without_side_effects, restore_random_state

# TensorFlow reads these variables once, at import. Values that the user has set take precedence.
STARTUP_ENVIRONMENT = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    # oneDNN prints a notice at any log level, and XLA-compiled functions do not use it.
    "TF_ENABLE_ONEDNN_OPTS": "0",
    # Allows each session to set its thread count.
    "TF_OVERRIDE_GLOBAL_THREADPOOL": "1",
}

# Importing and tracing both change process-wide state, and trials run in several threads.
LOCK = threading.RLock()
# For each family: enough for the default space on one series. A program takes a few megabytes.
PROGRAM_CACHE_SIZE = 12


@cache
def import_tensorflow() -> Any:
    with _set_startup_environment():
        tf = import_without_side_effects("tensorflow")
        # The first session determines how thread pools are shared.
        _create_session(tf, tf.Graph()).close()
    return tf


@cache
def import_keras() -> Any:
    """Return the `keras` module. Raises `InputError` unless its backend is TensorFlow."""
    import_tensorflow()
    with _set_startup_environment():
        module = import_without_side_effects("keras")
    if (backend := module.backend.backend()) != "tensorflow":
        raise InputError(
            f"Networks need Keras on TensorFlow, and it is running on {backend}. "
            "To override that for one program, start it with KERAS_BACKEND=tensorflow."
        )
    return module


@cache
def import_keras_tuner() -> Any:
    import_keras()
    with _set_startup_environment():
        return import_without_side_effects("keras_tuner")


def compile_for_cpu(function: Callable[..., Any], *signature: Any) -> Callable[..., Any]:
    """Trace `function` for `signature`, compile it with XLA, and return it as a NumPy function.

    It always runs on one thread. More threads would change the summation order, making results
    depend on `n_jobs`. A session has a private thread pool, whereas eager execution would require
    changing the caller's TensorFlow settings.
    """
    tf = import_tensorflow()
    with preserve_random_state(), tf.Graph().as_default() as graph:
        inputs = tf.nest.map_structure(
            lambda spec: tf.compat.v1.placeholder(spec.dtype, spec.shape), signature
        )
        traced = tf.function(function, jit_compile=True, autograph=False).get_concrete_function(
            *inputs
        )
        # A session cannot read eager tensors, such as a constant of a user-defined layer.
        traced.set_external_captures(
            [tf.constant(value.numpy()) for value in traced.captured_inputs]
        )
        outputs = traced(*inputs)
    run = _create_session(tf, graph).make_callable(outputs, tf.nest.flatten(inputs))
    return lambda *arguments: run(*tf.nest.flatten(arguments))


def cache_programs[T](compile_program: Callable[..., T]) -> Callable[..., T]:
    """Return `compile_program` with an LRU cache, whose hits do not wait for `LOCK`."""
    get_slot: Callable[..., list[T]] = lru_cache(PROGRAM_CACHE_SIZE)(lambda *key: [])

    @wraps(compile_program)
    def get_program(*key: Any) -> T:
        if not (slot := get_slot(*key)):
            with LOCK:
                if not slot:
                    slot.append(compile_program(*key))
        return slot[0]

    return get_program


@contextlib.contextmanager
def preserve_random_state() -> Iterator[None]:
    """Restore the state of `random`, which Keras draws from on import and to seed layers."""
    with LOCK, restore_random_state():
        yield


@contextlib.contextmanager
def _set_startup_environment() -> Iterator[None]:
    with preserve_random_state():
        overrides = {
            key: value for key, value in STARTUP_ENVIRONMENT.items() if key not in os.environ
        }
        os.environ.update(overrides)
        try:
            yield
        finally:
            for key in overrides:
                del os.environ[key]


def _create_session(tf: Any, graph: Any) -> Any:
    config = tf.compat.v1.ConfigProto(
        intra_op_parallelism_threads=1,
        inter_op_parallelism_threads=-1,  # the calling thread
        device_count={"GPU": 0},
    )
    # XLA already optimizes the graph.
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return tf.compat.v1.Session(graph=graph, config=config)
