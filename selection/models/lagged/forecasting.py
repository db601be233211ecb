"""Recursive forecasts of any horizon, on the original scale, from a model of a few leads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from selection.base.arrays import FloatArray, interpolate_gaps
from selection.base.errors import FitError
from selection.base.failures import Failure
from selection.features.window import Window
from selection.models.lagged.config import LagConfig, resolve_transform_name
from selection.models.lagged.encoding import (
    EncodedWindow,
    Encoding,
    encode_training_window,
    encode_window,
)
from selection.models.lagged.stationarity import FIRST_LEAD
from selection.models.prediction import Prediction
from selection.models.protocol import CandidateMetadata, Choices, Forecasts
from selection.models.refits import backtest_separately, catch_fit_error

# In standard deviations: above any plausible forecast, and far below float32 overflow.
DIVERGENCE_THRESHOLD = 1e12
# Large enough to fill a network's batches, and small enough to keep their inputs in memory.
WINDOW_CHUNK_SIZE = 128

# Maps lags (n, context_length, features) and known regressors (n, leads, 2k) to (n, leads).
type Predict = Callable[[FloatArray, FloatArray], FloatArray]


@dataclass(frozen=True, eq=False)
class LagModel:
    """A trained prediction function, with the encoding that it was trained on."""

    encoding: Encoding
    predict: Predict
    context_length: int  # number of lags that `predict` reads


def backtest_lag_models(
    candidates: Sequence[Any],
    block: Sequence[Window],
    train: Callable[[Any, Window], LagModel],
    describe: Callable[[Any, Window], CandidateMetadata],
) -> list[Forecasts]:
    """Implement `LocalModel.backtest` for a family whose `train` returns a lag model.

    At horizon 0 only metadata is requested, so the window is validated and nothing is trained.
    """
    fit: Callable[[Any, Window], Any] = train if block[0].horizon else encode_training_window
    first, *later = backtest_separately(
        candidates,
        block,
        fit,
        _forecast_windows,
        lambda candidate, _: describe(candidate, block[0]),
    )
    choices = [_get_transform_choice(candidate, block[0]) for candidate in candidates]
    return [replace(first, choices=choices), *later]


def _get_transform_choice(candidate: LagConfig, window: Window) -> Choices:
    """Return the transform that `transform="auto"` selects on `window`, or else no choice."""
    if candidate.transform != "auto":
        return frozenset()
    return frozenset({("transform", str(resolve_transform_name(candidate, window.y)))})


def forecast_window(model: LagModel, window: Window, known: FloatArray) -> Prediction:
    """Forecast one step after `window` for each row of `known` (horizon, k)."""
    path = _ForecastPath(model, window.extend_horizon(known))
    _advance_paths(model, [path])
    return Prediction(path.get_transformed_forecast(), None, model.encoding.transform)


def encode_first_pass(
    model: LagModel, window: Window
) -> tuple[FloatArray, FloatArray, Callable[[FloatArray], FloatArray]]:
    """Return the lags and the lead inputs with which `model` starts to forecast `window`.

    The third result maps the model's outputs to the steps of the horizon that they reach, on the
    original scale. It omits the leads that fall in a gap at the end of `window`.
    """
    path = _ForecastPath(model, window)
    steps = slice(path.horizon_start - path.origin, path.horizon_stop - path.origin)

    def decode_outputs(outputs: FloatArray) -> FloatArray:
        levels = path.encoded.decode_outputs(outputs.reshape(1, -1), np.array([path.origin]))
        return model.encoding.transform.invert(levels[0, steps])

    return *path.get_inputs(model.context_length), decode_outputs


def compute_residuals(encoded: EncodedWindow, window: Window, outputs: FloatArray) -> FloatArray:
    """Return one-step residuals (n,) on the original scale, from `outputs` at all the origins."""
    fitted = encoded.encoding.transform.invert(
        encoded.decode_outputs(outputs, encoded.get_origins())[:, 0]
    )
    return window.y - np.pad(fitted, (len(window.y) - len(fitted), 0), constant_values=np.nan)


class _ForecastPath:
    """The end of a window, extended in place with forecasts from its last observation onward."""

    def __init__(self, model: LagModel, window: Window) -> None:
        encoding, observed_indices = model.encoding, np.flatnonzero(~np.isnan(window.y))
        if not observed_indices.size:
            raise FitError("the training window has no observations")
        # Keep twice the context, so that a gap at its start can be forward-filled.
        self.origin = 2 * (model.context_length + encoding.differencing.order)
        trailing_gap = len(window.y) - 1 - int(observed_indices[-1])
        self.horizon_start = self.origin + trailing_gap
        self.horizon_stop = self.horizon_start + window.horizon
        tail = window.get_recent(self.horizon_start)
        padding = (self.horizon_start - len(tail.y), window.horizon + encoding.leads)
        encoded = encode_window(encoding, _pad_window(tail, *padding))
        self.encoded = replace(encoded, levels=interpolate_gaps(encoded.levels).copy())

    def get_inputs(self, context_length: int) -> tuple[FloatArray, FloatArray]:
        """Return the lags and the known regressors at the current origin."""
        origin = np.array([self.origin])
        return self.encoded.get_lags(origin, context_length), self.encoded.build_lead_inputs(origin)

    def append_outputs(self, outputs: FloatArray) -> None:
        """Append one pass of `outputs` (leads,) as observations, and advance the origin."""
        encoded, steps = self.encoded, self.origin + np.arange(len(outputs))
        if not np.abs(outputs).max() < DIVERGENCE_THRESHOLD:
            encoded.levels[self.origin :] = np.nan
            self.origin = self.horizon_stop
            return
        encoded.levels[steps] = encoded.decode_outputs(outputs[None], steps[:1])[0]
        differences = encoded.encoding.differencing.compute_changes(
            encoded.levels, steps, FIRST_LEAD
        )
        encoded.features[steps, 0] = encoded.encoding.standardize_differences(differences[:, 0])
        encoded.features[steps, encoded.encoding.history_column_count] = 0  # the gap flag
        self.origin += len(outputs)

    def get_point_forecast(self) -> FloatArray:
        return self.encoded.encoding.transform.invert(self.get_transformed_forecast())

    def get_transformed_forecast(self) -> FloatArray:
        """Return the forecast on the transformed scale. Raises `FitError` if it diverged."""
        center = self.encoded.levels[self.horizon_start : self.horizon_stop]
        if not np.isfinite(self.encoded.encoding.transform.invert(center)).all():
            raise FitError("the forecasts grow without bound")
        return center


def _forecast_windows(model: LagModel, windows: Sequence[Window]) -> list[FloatArray | Failure]:
    """Return each window's point forecast or failure.

    Windows fail independently. Otherwise later data could change an earlier fold's result.
    """
    forecasts: list[FloatArray | Failure] = []
    for start in range(0, len(windows), WINDOW_CHUNK_SIZE):
        paths = [
            catch_fit_error(_ForecastPath, model, window)
            for window in windows[start : start + WINDOW_CHUNK_SIZE]
        ]
        failure = catch_fit_error(
            _advance_paths, model, [path for path in paths if isinstance(path, _ForecastPath)]
        )
        forecasts += [
            path
            if isinstance(path, Failure)
            else failure or catch_fit_error(path.get_point_forecast)
            for path in paths
        ]
    return forecasts


def _advance_paths(model: LagModel, paths: Sequence[_ForecastPath]) -> None:
    """Extend all `paths` to their horizon together, since a model's cost is mostly per call."""
    while paths := [path for path in paths if path.origin < path.horizon_stop]:
        lags, lead_inputs = zip(
            *(path.get_inputs(model.context_length) for path in paths), strict=True
        )
        outputs = model.predict(np.concatenate(lags), np.concatenate(lead_inputs))
        for path, row in zip(paths, outputs, strict=True):
            path.append_outputs(row)


def _pad_window(window: Window, before: int, after: int) -> Window:
    """Return `window` with `before` and `after` missing steps added.

    Forward filling then holds `observed` at its last values after the origin.
    """
    pad_widths = ((before, after), (0, 0))
    return replace(
        window,
        y=np.pad(window.y, pad_widths[0], constant_values=np.nan),
        observed=np.pad(window.observed, pad_widths, constant_values=np.nan),
        known=np.pad(window.known, ((before, after - window.horizon), (0, 0)), mode="edge"),
        start=window.start - before,
    )
