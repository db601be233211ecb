"""Backtest loops over refit blocks, and helpers that implement `LocalModel.backtest`.

A refit block is a window with `refit=True` and the following windows that reuse its estimates.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from selection.base.arrays import FloatArray
from selection.base.deadline import check_deadline
from selection.base.errors import FitError
from selection.base.failures import Failure, FailureCode
from selection.features.window import Window
from selection.models.prediction import Prediction
from selection.models.protocol import (
    Candidate,
    CandidateMetadata,
    FittedGlobalModel,
    FittedModel,
    Forecasts,
    GlobalModel,
    LocalModel,
    TrainedPoints,
)

NOT_FINITE = Failure(FailureCode.MODEL, "the forecast is not finite")


def split_refit_blocks(windows: Sequence[Window]) -> list[list[Window]]:
    """Split `windows` into refit blocks."""
    blocks: list[list[Window]] = []
    for window in windows:
        if window.refit:
            blocks.append([])
        blocks[-1].append(window)
    return blocks


def backtest_local(
    model: LocalModel[Any], candidates: Sequence[Any], windows: Sequence[Window]
) -> list[Forecasts]:
    """Backtest one group's `candidates`, and return one `Forecasts` for each of `windows`."""
    with np.errstate(all="ignore"):  # An overflow is reported as a failed row instead.
        results = [
            backtest_block(model, candidates, block) for block in split_refit_blocks(windows)
        ]
    return [forecasts for block in results for forecasts in block]


def backtest_block(
    model: LocalModel[Any], candidates: Sequence[Any], block: Sequence[Window]
) -> list[Forecasts]:
    """Run `model.backtest` on the windows between two refits, or else fit on each of them."""
    if model.backtest:
        return model.backtest(candidates, block)

    def fit_candidate(candidate: Candidate, window: Window) -> tuple[Candidate, FittedModel]:
        return candidate, model.fit(candidate, window)

    def predict_point(first_fit: tuple[Candidate, FittedModel], window: Window) -> FloatArray:
        _, fitted = first_fit if window.refit else fit_candidate(first_fit[0], window)
        return predict_finite(fitted, window.known[len(window.y) :]).point

    def describe_candidate(
        candidate: Candidate, first_fit: tuple[Candidate, FittedModel] | None
    ) -> CandidateMetadata:
        return CandidateMetadata(str(candidate), len(first_fit[1].params) if first_fit else 0)

    return backtest_separately(
        candidates, block, fit_candidate, map_over_windows(predict_point), describe_candidate
    )


def fit_block(model: LocalModel[Any], candidate: Any, block: Sequence[Window]) -> list[FittedModel]:
    """Return the fit whose estimates `backtest_block` uses on each window. Raises `FitError`."""
    if model.fit_block:
        return model.fit_block(candidate, block)
    if model.backtest:
        return [model.fit(candidate, block[0])] * len(block)
    return [model.fit(candidate, window) for window in block]


def forecast_global(
    model: GlobalModel[Any],
    candidates: Sequence[Any],
    training_windows: Sequence[Window],
    windows: Sequence[Window],
) -> list[Forecasts]:
    """Train one group's `candidates` on `training_windows`, and forecast each of `windows`."""

    def backtest_candidate(candidate: Candidate) -> list[FloatArray | Failure]:
        fitted = catch_fit_error(model.fit, candidate, training_windows)
        if isinstance(fitted, Failure):
            return [fitted] * len(windows)
        return extract_point_forecasts(fitted.predict_windows(windows))

    backtest = model.backtest or (lambda *_: list(map(backtest_candidate, candidates)))
    with np.errstate(all="ignore"):
        points = catch_fit_error(backtest, candidates, training_windows, windows)
    if isinstance(points, Failure):
        points = [[points] * len(windows)] * len(candidates)
    result = points if isinstance(points, TrainedPoints) else TrainedPoints(points, {})
    results = map(Forecasts.from_points, windows, zip(*result.points, strict=True), strict=True)
    is_preprocessed = any(_is_preprocessed(model, candidates[0], window) for window in windows)
    return [
        replace(forecasts, is_preprocessed=is_preprocessed, epoch_counts=result.epoch_counts)
        for forecasts in results
    ]


def _is_preprocessed(model: GlobalModel[Any], candidate: Candidate, window: Window) -> bool:
    """Return whether `model` adjusts `window` for the group of `candidate`."""
    if model.preprocess is None:
        return False
    adjusted = catch_fit_error(model.preprocess, candidate, window)
    return not (isinstance(adjusted, Failure) or adjusted.is_unchanged)


def catch_fit_error[T](function: Callable[..., T], *arguments: Any) -> T | Failure:
    """Return `function(*arguments)`, or a `Failure` if it raises `FitError` or `LinAlgError`.

    Every fit runs through this function, so it also checks the task's deadline.
    """
    check_deadline()
    try:
        return function(*arguments)
    except FitError as failure:
        return Failure.from_error(failure)
    except np.linalg.LinAlgError as error:
        return Failure(
            FailureCode.MODEL, f"a linear system could not be solved ({str(error).lower()})"
        )


def predict_finite(fitted: FittedModel, known: FloatArray) -> Prediction:
    """Return `fitted.predict(known)`, checked by `validate_prediction`."""
    return validate_prediction(fitted.predict(known), len(known))


def validate_prediction(prediction: object, horizon: int) -> Prediction:
    """Return `prediction`. Raise `FitError` if it is not finite.

    Anything but a `Prediction` of `horizon` steps is a bug in its family, and raises `TypeError`.
    """
    if not isinstance(prediction, Prediction):
        raise TypeError(f"A model must return a Prediction; got {type(prediction).__name__}.")
    if (shape := np.shape(prediction.center)) != (horizon,):
        raise TypeError(
            f"A Prediction needs one value for each step to forecast, in shape ({horizon},); got "
            f"shape {shape}."
        )
    if not np.isfinite(prediction.center).all():
        raise FitError(NOT_FINITE)
    return prediction


def backtest_jointly[T](
    block: Sequence[Window],
    estimate: Callable[[Window], T],
    predict: Callable[[T, Window], Forecasts],
    get_failure_metadata: Callable[[], Sequence[CandidateMetadata]],
) -> list[Forecasts]:
    """Backtest candidates that share one estimation, and therefore fail together.

    `estimate` runs on the first window of `block`, and `predict` on every window.
    `get_failure_metadata` describes the candidates if either fails.
    """
    estimates = catch_fit_error(estimate, block[0])
    results = []
    for window in block:
        result = (
            estimates
            if isinstance(estimates, Failure)
            else catch_fit_error(predict, estimates, window)
        )
        if isinstance(result, Failure):
            result = Forecasts.from_failure(window, get_failure_metadata(), result)
        results.append(result)
    return results


def backtest_separately[C, T](
    candidates: Sequence[C],
    block: Sequence[Window],
    fit: Callable[[C, Window], T],
    predict_points: Callable[[T, Sequence[Window]], Sequence[FloatArray | Failure]],
    describe: Callable[[C, T | None], CandidateMetadata],
) -> list[Forecasts]:
    """Backtest `candidates` that are fitted independently.

    `fit` runs on the first window of `block`, and `predict_points` forecasts every window from its
    result. At horizon 0, `describe` runs instead, with None for a failed fit.
    """
    means = [np.full((len(candidates), window.horizon), np.nan) for window in block]
    failures: list[dict[int, Failure]] = [{} for _ in block]
    metadata: list[CandidateMetadata] = []
    for row, candidate in enumerate(candidates):
        fitted = catch_fit_error(fit, candidate, block[0])
        outcomes: Sequence[FloatArray | Failure] = ()
        if isinstance(fitted, Failure):
            outcomes = [fitted] * len(block)
        elif block[0].horizon:
            outcomes = predict_points(fitted, block)
        for window_index, outcome in enumerate(outcomes):
            if isinstance(outcome, Failure):
                failures[window_index][row] = outcome
            else:
                means[window_index][row] = outcome
        if not block[0].horizon:
            metadata.append(describe(candidate, None if isinstance(fitted, Failure) else fitted))
    return [
        Forecasts(mean, window_failures, metadata)
        for mean, window_failures in zip(means, failures, strict=True)
    ]


def map_over_windows[T](
    predict_point: Callable[[T, Window], FloatArray],
) -> Callable[[T, Sequence[Window]], Sequence[FloatArray | Failure]]:
    """Return a `predict_points` function that calls `predict_point` on each window."""
    return lambda fitted, windows: [
        catch_fit_error(predict_point, fitted, window) for window in windows
    ]


def predict_window(model: FittedGlobalModel, window: Window) -> Prediction:
    """Return the prediction of `model` for one `window`. Raises `FitError` if it fails."""
    (prediction,) = model.predict_windows([window])
    if isinstance(prediction, Failure):
        raise FitError(prediction)
    return prediction


def extract_point_forecasts(
    predictions: Sequence[Prediction | Failure],
) -> list[FloatArray | Failure]:
    """Return each prediction's point forecast, copied so that its quantiles can be freed."""
    return [
        prediction if isinstance(prediction, Failure) else prediction.point.copy()
        for prediction in predictions
    ]
