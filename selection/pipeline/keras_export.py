"""The inputs of an exported Keras model, and the conversion of its outputs to a forecast."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from selection.base.arrays import FloatArray
from selection.base.errors import FitError, InputError
from selection.data import TimeSeries
from selection.evaluation.windows import build_full_window, encode_future_regressors
from selection.features.window import Window
from selection.results.requests import Future

# A network's `keras_inputs`: a window -> the inputs, and a function from outputs to a forecast.
type Encode = Callable[[Window], tuple[Any, Callable[[FloatArray], FloatArray]]]


def build_keras_inputs(
    encode: Encode, trained_on: TimeSeries, data: TimeSeries | None, horizon: int, future: Future
) -> tuple[Any, Callable[[Any], pd.Series]]:
    """Implement `Model.keras_inputs` for a network that was trained on `trained_on`."""
    window = build_full_window(trained_on)
    if data is not None:
        window = _replace_values(window, data)
    known = encode_future_regressors(trained_on if data is None else data, horizon, future)
    window = window.extend_horizon(known)
    try:
        inputs, decode = encode(window)
    except FitError as error:
        raise InputError(f"The network cannot forecast from data: {error}.") from None

    def decode_outputs(outputs: Any) -> pd.Series:
        values = decode(np.asarray(outputs).astype(float))
        return pd.Series(values, window.times[len(window.y) :][: len(values)], name="forecast")

    return inputs, decode_outputs


def _replace_values(window: Window, data: TimeSeries) -> Window:
    """Return the training `window` with the values of `data`. Raises `InputError` on a mismatch."""
    if not isinstance(data, TimeSeries):
        raise InputError(f"data must be a result of read_series; got a {type(data).__name__}.")
    new_window = build_full_window(data)
    expected, actual = (
        ([str(time) for time in part.grid[:2]], list(part.known_names + part.observed_names))
        for part in (window, new_window)
    )
    if actual != expected:
        raise InputError(
            f"data must start at the times {expected[0]} and have the regressors {expected[1]}, "
            f"as the training data did; got {actual[0]} and {actual[1]}. Pass the training data "
            "with the new rows appended."
        )
    values = {name: getattr(new_window, name) for name in ("y", "known", "observed", "grid")}
    return replace(window, **values)
