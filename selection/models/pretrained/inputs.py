"""Standardized inputs of a pretrained model, and the inverse transform of its outputs."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from selection.base.arrays import FloatArray
from selection.features.dates import build_holiday_features
from selection.features.window import Window
from selection.models.lagged.stationarity import Scaler, fit_column_scaler
from selection.preprocessing.effects import Adjustment
from selection.preprocessing.windows import AdjustedWindow, preprocess_window

MAX_REGRESSORS = 16  # Of each kind: known, observed and holiday. Time grows with their number.


@dataclass(frozen=True, eq=False)
class PretrainedInputs:
    """One window's inputs, standardized because float32 loses small changes in large values."""

    target: FloatArray  # (n,), NaN in gaps
    known: FloatArray  # (n + horizon, k)
    observed: FloatArray  # (n, j)
    scaler: Scaler
    adjustment: Adjustment | None  # (horizon,): effects removed before inference

    @classmethod
    def from_window(cls, window: Window, context: int, use_regressors: bool) -> PretrainedInputs:
        """Encode the last `context` steps of `window`. Raises `FitError` if none is observed."""
        preprocessed = preprocess_target(window, use_regressors)
        adjustment = None if preprocessed.is_unchanged else preprocessed.adjustment[len(window.y) :]
        window = preprocessed.window.get_recent(context)
        n, max_columns = len(window.y), MAX_REGRESSORS if use_regressors else 0
        known, observed = window.known[:, :max_columns], window.observed[:, :max_columns]
        if use_regressors:
            holiday_columns = list(build_holiday_features(window).values())[:MAX_REGRESSORS]
            known = np.column_stack([known, *holiday_columns])
        scaler = fit_column_scaler(window.y[:, None])
        return cls(
            scaler.transform_values(window.y),
            fit_column_scaler(known[:n]).transform_values(known),
            fit_column_scaler(observed).transform_values(observed),
            scaler,
            adjustment,
        )

    @property
    def batch_key(self) -> Hashable:
        """The shapes that inputs in one batch must share."""
        return self.horizon, self.known.shape[1], self.observed.shape[1]

    @property
    def horizon(self) -> int:
        return len(self.known) - len(self.target)

    @property
    def size(self) -> int:
        """The number of values that the model processes."""
        return len(self.known) * (1 + self.known.shape[1] + self.observed.shape[1])

    def to_chronos(self) -> dict[str, Any]:
        n = len(self.target)
        known = {f"known {i}": column for i, column in enumerate(self.known.T)}
        observed = {f"observed {i}": column for i, column in enumerate(self.observed.T)}
        return {
            "target": self.target.astype(np.float32),
            "past_covariates": {name: column[:n] for name, column in known.items()} | observed,
            "future_covariates": {name: column[n:] for name, column in known.items()},
        }

    def restore_scale(self, quantiles: FloatArray) -> FloatArray:
        """Return `quantiles` on the original scale, with the removed effects added back."""
        values = self.scaler.restore_values(quantiles)
        return values if self.adjustment is None else self.adjustment.restore(values)


def preprocess_target(window: Window, use_regressors: bool) -> AdjustedWindow:
    """Return `window`, preprocessed if it has regressors or holidays that the model cannot use."""
    if not use_regressors and (window.known_names or window.holidays):
        return preprocess_window(window).without_regressors
    return AdjustedWindow.from_values(window, window.y)
