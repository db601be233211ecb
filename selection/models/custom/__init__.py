"""User-defined forecasters. Each is called on every training window, with that window only."""

import copy
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from search_spaces import Custom
from selection.base.arrays import FloatArray
from selection.base.errors import FitError
from selection.base.naming import describe_user_object, normalize_repr
from selection.features.seasonality import fill_gaps
from selection.features.transforms import IDENTITY
from selection.features.window import Window
from selection.models.family import Family, Tags
from selection.models.prediction import Prediction
from selection.models.protocol import CandidateMetadata, Forecasts, LocalModel
from selection.models.refits import backtest_separately, map_over_windows

POINT_KEY = "forecast"  # beside the probabilities, in the output of a function


@dataclass(frozen=True)
class CustomCandidate:
    space: Custom = field(compare=False)
    # Replaces `space` in comparisons, as callables compare by identity.
    identity: tuple[str, str]

    family = "custom"

    @classmethod
    def from_space(cls, space: Custom) -> CustomCandidate:
        return cls(space, (space.name, describe_user_object(space.forecaster)))

    @property
    def group(self) -> CustomCandidate:
        return self


@dataclass(frozen=True, eq=False)
class CustomFit:
    """A forecaster bound to a window. It is fitted on each call of `predict`."""

    _space: Custom
    _window: Window

    transform = IDENTITY

    @property
    def params(self) -> dict[str, str]:
        return {"forecaster": describe_user_object(self._space.forecaster)}

    @property
    def residuals(self) -> FloatArray:
        """An empty array: user-defined forecasters return no residuals."""
        return np.empty(0)

    def predict(self, known: FloatArray) -> Prediction:
        return _run_forecaster(self._space.forecaster, self._window.extend_horizon(known))

    def summary(self) -> str:
        return f"Your own forecaster, {self.params['forecaster']}."


def backtest_forecasters(
    candidates: Sequence[CustomCandidate], windows: Sequence[Window]
) -> list[Forecasts]:
    def predict_point(fitted: CustomFit, window: Window) -> FloatArray:
        return _run_forecaster(fitted._space.forecaster, window).point

    def describe_candidate(
        candidate: CustomCandidate, fitted: CustomFit | None
    ) -> CandidateMetadata:
        regressors = (
            windows[0].known_names if _can_use_known_regressors(candidate.space.forecaster) else ()
        )
        return CandidateMetadata(candidate.space.name, 1, regressors)

    return backtest_separately(
        candidates, windows, bind_forecaster, map_over_windows(predict_point), describe_candidate
    )


def bind_forecaster(candidate: CustomCandidate, window: Window) -> CustomFit:
    return CustomFit(candidate.space, window)


def _run_forecaster(forecaster: Any, window: Window) -> Prediction:
    """Return the points or quantiles of `forecaster`. Raises `FitError` if it fails."""
    call = _call_model if hasattr(forecaster, "predict") else _call_function
    try:
        columns = _split_columns(call(forecaster, window.get_recent(len(window.y))))
    except Exception as error:  # Any error in user code fails only this candidate.
        raise FitError(f"{type(error).__name__}: {normalize_repr(str(error))}") from error
    for values in columns.values():
        if len(values) != window.horizon:
            raise FitError(
                f"it returned {len(values):,} values for a horizon of {window.horizon:,}"
            )
    if list(columns) == [POINT_KEY]:
        return Prediction(columns[POINT_KEY])
    point = columns.pop(POINT_KEY, None)
    try:
        return Prediction.from_quantiles(columns, point)
    except ValueError as error:
        raise FitError(str(error)) from error


def _split_columns(output: Any) -> dict[Any, FloatArray]:
    """Return the arrays of a mapping or a table of quantiles by key, and others under POINT_KEY."""
    is_table = isinstance(output, pd.DataFrame) and any(isinstance(key, float) for key in output)
    columns = output if is_table or isinstance(output, Mapping) else {POINT_KEY: output}
    return {key: np.ravel(np.asarray(values, dtype=float)) for key, values in columns.items()}


def _call_function(function: Any, window: Window) -> Any:
    """Call `function` with copies of the data, so that it cannot modify the shared window."""
    n = len(window.y)
    y = pd.Series(window.y, window.grid[window.start : window.start + n], copy=True)
    if not _can_use_known_regressors(function):
        return function(y, window.horizon)
    known = pd.DataFrame(window.known, window.times, list(window.known_names), copy=True)
    return function(y, window.horizon, known=known)


def _call_model(model: Any, window: Window) -> Any:
    """Fit a copy of an sktime or statsforecast `model` and return its forecast.

    Gaps are filled first, as most of these models reject NaN.
    """
    n, model = len(window.y), copy.deepcopy(model)
    y = fill_gaps(window.y, window.season_length).copy()
    index = _build_model_index(window)
    known = pd.DataFrame(window.known, index, list(window.known_names), copy=True)
    past, future = (known.iloc[:n], known.iloc[n:]) if window.known_names else (None, None)
    parameter_names = inspect.signature(model.predict).parameters.keys()
    if "fh" in parameter_names:  # sktime
        leads = np.arange(1, window.horizon + 1)
        return model.fit(pd.Series(y, index[:n]), X=past, fh=leads).predict(X=future)
    if "h" not in parameter_names and hasattr(model, "get_params"):
        raise TypeError(
            f"{type(model).__name__} is neither a statsforecast nor an sktime model. For a "
            "scikit-learn regressor, use Regression(estimator)"
        )
    past, future = (None if part is None else part.to_numpy() for part in (past, future))
    return model.fit(y, X=past).predict(h=window.horizon, X=future)["mean"]


def _build_model_index(window: Window) -> pd.Index:
    """Return the dates of `window` with their frequency, or else consecutive integers from 0."""
    times = window.times
    if isinstance(times, pd.DatetimeIndex):
        return pd.DatetimeIndex(times, freq=window.grid.freq)
    return pd.RangeIndex(len(times))


def _can_use_known_regressors(forecaster: Any) -> bool:
    if hasattr(forecaster, "predict"):
        return bool(getattr(forecaster, "uses_exog", True))
    return "known" in inspect.signature(forecaster).parameters


FAMILY = Family[Custom, CustomCandidate](
    names=("custom",),
    spaces=(Custom,),
    defaults=None,
    propose=lambda space, context: [CustomCandidate.from_space(space)],
    model=LocalModel(bind_forecaster, backtest_forecasters),
    tags=Tags(regressors=("known",)),
    to_json=lambda candidate, codec: {"space": codec.dump(candidate.space)},
    from_json=lambda saved, codec: CustomCandidate.from_space(codec.load(saved["space"])),
)
