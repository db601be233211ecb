"""A wrapper that fits a local model on the logit scale if a series has two finite bounds.

With bounds a and b, the model sees log((y - a) / (b - y)), so its forecasts approach a bound
gradually (Hyndman and Athanasopoulos, Forecasting: Principles and Practice, 3rd ed., 13.3).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from selection.base.arrays import FloatArray
from selection.features.logit import LogitScale
from selection.features.transforms import IDENTITY, Transform
from selection.features.window import Window
from selection.models.prediction import Prediction
from selection.models.protocol import Candidate, FittedModel, Forecasts, LocalModel
from selection.models.refits import backtest_block, fit_block
from selection.models.residuals import get_unscaled_residuals, subtract_residuals


def add_logit_scale[R: Candidate](model: LocalModel[R]) -> LocalModel[R]:
    """Return a model that runs `model` on the logit scale of each window that has one."""
    wrapper = _LogitWrapper(model)
    return LocalModel(wrapper.fit, wrapper.backtest, model.is_slow, fit_block=wrapper.fit_block)


@dataclass(frozen=True)
class _LogitWrapper:
    model: LocalModel[Any]

    def backtest(self, candidates: Sequence[Any], windows: Sequence[Window]) -> list[Forecasts]:
        scale = LogitScale.from_window(windows[0])
        if scale is None:
            return backtest_block(self.model, candidates, windows)
        block = [scale.apply_to_window(window) for window in windows]
        return [
            replace(forecasts, mean=scale.restore_values(forecasts.mean), is_preprocessed=True)
            for forecasts in backtest_block(self.model, candidates, block)
        ]

    def fit_block(self, candidate: Any, windows: Sequence[Window]) -> list[FittedModel]:
        """Return the wrapped model's fits, with parameters on the logit scale if it applies."""
        scale = LogitScale.from_window(windows[0])
        if scale is None:
            return fit_block(self.model, candidate, windows)
        fits = fit_block(self.model, candidate, list(map(scale.apply_to_window, windows)))
        wrappers: dict[int, FittedModel] = {}  # Windows that share a fit also share its wrapper.
        return [
            wrappers.setdefault(id(fit), LogitFit(fit, scale, window.y))
            for fit, window in zip(fits, windows, strict=True)
        ]

    def fit(self, candidate: Any, window: Window) -> FittedModel:
        scale = LogitScale.from_window(window)
        if scale is None:
            return self.model.fit(candidate, window)
        return LogitFit(self.model.fit(candidate, scale.apply_to_window(window)), scale, window.y)


@dataclass(frozen=True, eq=False)
class LogitFit:
    """A model fitted on the logit scale, with results on the scale of `_y`.

    Attributes that this class does not define are delegated to the wrapped model.
    """

    _fit: Any
    _scale: LogitScale
    _y: FloatArray

    @property
    def params(self) -> Mapping[str, Any]:
        return self._fit.params

    @property
    def transform(self) -> Transform:
        return IDENTITY

    @property
    def residuals(self) -> FloatArray:
        return self._restore_residuals(self._fit.residuals)

    @property
    def _unscaled_residuals(self) -> FloatArray:
        return self._restore_residuals(get_unscaled_residuals(self._fit))

    def _restore_residuals(self, inner_residuals: FloatArray) -> FloatArray:
        y = self._y[len(self._y) - len(inner_residuals) :]
        fitted = subtract_residuals(self._fit, self._scale.transform_values(y), inner_residuals)
        return y - self._scale.restore_values(fitted)

    @property
    def members(self) -> tuple[LogitFit, ...]:
        return tuple(replace(self, _fit=member) for member in self._fit.members)

    def predict(self, known: FloatArray) -> Prediction:
        prediction, invert = self._fit.predict(known), self._scale.restore_values
        point, deviation, quantiles = prediction.point, None, prediction.quantiles
        if prediction.deviation is not None:
            half_width = prediction.original_scale_deviation
            deviation = (invert(point + half_width) - invert(point - half_width)) / 2
        return Prediction(
            invert(point), deviation, quantiles=None if quantiles is None else invert(quantiles)
        )

    def summary(self) -> str:
        lower, upper = self._scale.lower, self._scale.upper
        return f"On the logit scale between {lower:g} and {upper:g}\n{self._fit.summary()}"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Unpickling looks these up before `_fit` exists.
            raise AttributeError(name)
        return getattr(self._fit, name)

    def __dir__(self) -> list[str]:
        return dir(self._fit)
