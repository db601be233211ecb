"""A wrapper that fits a local model to preprocessed windows and adds the effects back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from selection.base.arrays import FloatArray
from selection.base.formatting import pluralize
from selection.features.transforms import IDENTITY, Transform
from selection.features.window import Window
from selection.models.logit import add_logit_scale
from selection.models.prediction import Prediction
from selection.models.protocol import (
    Candidate,
    CandidateMetadata,
    FittedModel,
    Forecasts,
    LocalModel,
)
from selection.models.refits import backtest_block, fit_block
from selection.models.residuals import get_unscaled_residuals, subtract_residuals
from selection.preprocessing.extrapolation import clip_future_regressors
from selection.preprocessing.prior_effects import estimate_calendar_shifts, remove_effects
from selection.preprocessing.windows import AdjustedWindow, PreprocessingResult, preprocess_window

MAX_LISTED_EFFECTS = 4  # Effect names in one note.


def add_preprocessing[R: Candidate](
    model: LocalModel[R], estimates_known: bool = False
) -> LocalModel[R]:
    """Return a model that runs `model` on preprocessed windows.

    If `estimates_known` is True, `model` estimates the known regressors' effects itself, so
    preprocessing does not remove them.
    """

    def adjust_block(windows: Sequence[Window]) -> list[AdjustedWindow]:
        return [
            result.with_regressors if estimates_known else result.without_regressors
            for result in preprocess_block(windows)
        ]

    return _AdjustingWrapper(add_logit_scale(model), adjust_block, estimates_known).build_model()


def add_calendar_shifts[R: Candidate](model: LocalModel[R]) -> LocalModel[R]:
    """Return a model that runs `model`, which estimates the other effects, without the shifts."""

    def adjust_block(windows: Sequence[Window]) -> list[AdjustedWindow]:
        return [remove_effects(window, estimate_calendar_shifts(windows[0])) for window in windows]

    return _AdjustingWrapper(model, adjust_block).build_model()


@dataclass(frozen=True)
class _AdjustingWrapper:
    """Runs `model` on the windows of `adjust_block`, and adds their effects back to its results."""

    model: LocalModel[Any]
    adjust_block: Callable[[Sequence[Window]], list[AdjustedWindow]]
    clips_regressors: bool = False  # If so, a clipped future regressor counts as preprocessing.

    def build_model(self) -> LocalModel[Any]:
        return LocalModel(
            self.fit,
            self.backtest,
            self.model.is_slow,
            fit_block=self.fit_block,
            preprocess=self.preprocess,
        )

    def backtest(self, candidates: Sequence[Any], windows: Sequence[Window]) -> list[Forecasts]:
        block = self.adjust_block(windows)
        results = backtest_block(self.model, candidates, [adjusted.window for adjusted in block])
        return [
            replace(forecasts, is_preprocessed=True)
            if adjusted.is_unchanged and self._has_clipped_regressors(adjusted.window)
            else _restore_forecasts(forecasts, adjusted)
            for forecasts, adjusted in zip(results, block, strict=True)
        ]

    def preprocess(self, windows: Sequence[Window]) -> list[AdjustedWindow]:
        block = self.adjust_block(windows)
        if self.model.preprocess is None:
            return block
        inner_block = self.model.preprocess([adjusted.window for adjusted in block])
        return [
            adjusted.replace_values(inner.window.y)
            for adjusted, inner in zip(block, inner_block, strict=True)
        ]

    def fit_block(self, candidate: Any, windows: Sequence[Window]) -> list[FittedModel]:
        block = [adjusted.window for adjusted in self.adjust_block(windows)]
        return fit_block(self.model, candidate, block)

    def fit(self, candidate: Any, window: Window) -> FittedModel:
        (adjusted,) = self.adjust_block([window])
        fit = self.model.fit(candidate, adjusted.window)
        return fit if adjusted.is_unchanged else PreprocessedFit(fit, adjusted)

    def _has_clipped_regressors(self, window: Window) -> bool:
        return self.clips_regressors and clip_future_regressors(window) is not window.known


def preprocess_block(windows: Sequence[Window]) -> list[PreprocessingResult]:
    """Return the preprocessing of each window of a refit block, with the effects of the first."""
    first_result = preprocess_window(windows[0])
    return [first_result, *(preprocess_window(window, first_result) for window in windows[1:])]


def _restore_forecasts(forecasts: Forecasts, preprocessed: AdjustedWindow) -> Forecasts:
    """Return `forecasts` with the removed effects added back and noted in the metadata."""
    if preprocessed.is_unchanged:
        return forecasts
    mean = preprocessed.adjustment[len(preprocessed.source.y) :].restore(forecasts.mean)
    note = describe_preprocessing(preprocessed)
    regressors = preprocessed.effects.regressors

    def annotate_metadata(metadata: CandidateMetadata) -> CandidateMetadata:
        return replace(
            metadata,
            regressors=tuple(dict.fromkeys([*metadata.regressors, *regressors])),
            note="; ".join(filter(None, [metadata.note, note])),
        )

    return replace(
        forecasts,
        mean=mean,
        is_preprocessed=True,
        metadata=[annotate_metadata(metadata) for metadata in forecasts.metadata],
    )


def describe_preprocessing(preprocessed: AdjustedWindow) -> str:
    """Return a note such as "adjusted for promo, holidays; 2 unusual values set aside"."""
    names, clauses = preprocessed.effects.names, []
    if preprocessed.level_shift_count:
        names = [pluralize(preprocessed.level_shift_count, "level shift"), *names]
    if names:
        suffix = (
            f" and {len(names) - MAX_LISTED_EFFECTS} more"
            if len(names) > MAX_LISTED_EFFECTS
            else ""
        )
        clauses.append(f"adjusted for {', '.join(names[:MAX_LISTED_EFFECTS])}{suffix}")
    if preprocessed.outlier_count:
        noun = "value" if preprocessed.outlier_count == 1 else "values"
        clauses.append(f"{preprocessed.outlier_count:,} unusual {noun} set aside")
    return "; ".join(clauses)


@dataclass(frozen=True, eq=False)
class PreprocessedFit:
    """A model fitted to the preprocessed series, with results in terms of the original series.

    Attributes that this class does not define are delegated to the wrapped model.
    """

    _fit: Any
    _preprocessed: AdjustedWindow

    @property
    def params(self) -> Mapping[str, Any]:
        return self._fit.params

    @property
    def transform(self) -> Transform:
        """The wrapped transform, or the identity if zeros or additive effects invalidate it."""
        effects, y = self._preprocessed.effects, self._preprocessed.source.y
        is_transform_valid = (effects.is_multiplicative or not effects) and np.nanmin(y) > 0
        return self._fit.transform if is_transform_valid else IDENTITY

    @property
    def residuals(self) -> FloatArray:
        """The residuals against the original values, so that an outlier has its full residual."""
        return self._restore_residuals(self._fit.residuals)

    @property
    def _unscaled_residuals(self) -> FloatArray:
        return self._restore_residuals(get_unscaled_residuals(self._fit))

    def _restore_residuals(self, inner_residuals: FloatArray) -> FloatArray:
        n = len(self._preprocessed.source.y)
        steps = slice(n - len(inner_residuals), n)
        adjusted_values = self._preprocessed.window.y[steps]
        adjusted_fitted = subtract_residuals(self._fit, adjusted_values, inner_residuals)
        fitted = self._preprocessed.adjustment[steps].restore(adjusted_fitted)
        if self.transform != IDENTITY:
            fitted = np.where(fitted > 0, fitted, np.nan)
        actual = self._preprocessed.source.y[steps]
        return self.transform.apply(actual) - self.transform.apply(fitted)

    @property
    def members(self) -> tuple[PreprocessedFit, ...]:
        return tuple(PreprocessedFit(member, self._preprocessed) for member in self._fit.members)

    def predict(self, known: FloatArray) -> Prediction:
        prediction = self._fit.predict(known)
        source = self._preprocessed.source
        power = self.transform.power
        adjustment = self._preprocessed.effects.compute_adjustment(source.extend_horizon(known))
        adjustment = adjustment[len(source.y) :]
        if power is None:
            center = adjustment.restore(prediction.point)
            deviation = prediction.original_scale_deviation
            scale = adjustment.factor
        else:  # BoxCox(factor * y) = factor^power * BoxCox(y) + BoxCox(factor)
            scale, deviation = adjustment.factor**power, prediction.deviation
            center = scale * prediction.center + self.transform.apply(adjustment.factor)
        return Prediction(
            center,
            None if prediction.deviation is None else scale * deviation,
            self.transform,
            None if prediction.quantiles is None else adjustment.restore(prediction.quantiles),
            standardized_quantiles=prediction.standardized_quantiles,
        )

    def summary(self) -> str:
        return (
            f"Before the fit: {describe_preprocessing(self._preprocessed)}\n{self._fit.summary()}"
        )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Unpickling looks these up before `_fit` exists.
            raise AttributeError(name)
        return getattr(self._fit, name)

    def __dir__(self) -> list[str]:
        return dir(self._fit)
