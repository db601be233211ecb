"""The data from which the page's script compares any two models, and its serialization.

The data are in three parts, each of which can be reduced alone: the scores by fold, the scores by
lead, and the forecasts. Scores are always exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from reports.packing import delta_encode_times, encode_payload

if TYPE_CHECKING:
    from reports.document import Table

# A part starts with at most this many values, which take about 1 MB.
MAX_SCORE_COUNT = 150_000
MAX_FORECAST_COUNT = 600_000


@dataclass(frozen=True, eq=False)
class Comparison:
    """The backtests of ranked models, best first. A model is identified by its index in `names`."""

    names: Sequence[str]
    initial_pair: tuple[int, int]
    scores: np.ndarray  # (models,) over all folds
    fold_scores: np.ndarray  # (models, folds)
    lead_scores: np.ndarray  # (models, leads)
    test_losses: np.ndarray  # (models, folds), the input of the Diebold-Mariano test
    degrees_of_freedom: int  # Of that test. 0 if the folds are too few for it.
    significance_level: float
    forecasts: np.ndarray  # (models, folds, leads)
    actuals: np.ndarray  # (folds, leads)
    times: pd.Index
    origin_indices: np.ndarray  # (folds,), the index in `times` of each last training value
    leads: np.ndarray  # (leads,)
    time_pattern: str  # For `format_timestamp`.
    forecast_exponent: int  # Power of ten of the last displayed digit.
    actual_exponent: int
    score_label: str
    value_label: str
    lead_label: str
    fallback: Table  # Shown without JavaScript.

    @property
    def max_model_count(self) -> int:
        return min(len(self.names), MAX_SCORE_COUNT // len(self.actuals))

    @property
    def max_lead_count(self) -> int:
        return min(len(self.leads), MAX_SCORE_COUNT // len(self.names))

    @property
    def max_step_count(self) -> int:
        return min(self.actuals.size, MAX_FORECAST_COUNT // len(self.names))

    def encode_folds(self, model_count: int) -> str:
        """Encode the labels, and the folds of the best `model_count` models and the initial two."""
        indices = sorted({*range(model_count), *self.initial_pair})
        metadata = {
            "modelCount": len(self.names),
            "modelIndices": indices,
            "names": [self.names[index] for index in indices],
            "scores": self.scores[indices].tolist(),
            "initialPair": self.initial_pair,
            "degreesOfFreedom": self.degrees_of_freedom,
            "significanceLevel": self.significance_level,
            "originDeltas": delta_encode_times(self.times[self.origin_indices]),
            "pattern": self.time_pattern,
            "scoreLabel": self.score_label,
            "valueLabel": self.value_label,
            "leadLabel": self.lead_label,
            "leadCount": len(self.leads),
        }
        # The two halves of a row are equal for most metrics, and then compress to the size of one.
        values = np.hstack([self.fold_scores[indices], self.test_losses[indices]])
        return encode_payload(metadata, values)

    def encode_leads(self, lead_count: int) -> str:
        """Encode every model's scores at up to `lead_count` evenly spaced leads."""
        indices = np.linspace(0, len(self.leads) - 1, lead_count).round().astype(int)
        return encode_payload({"leads": self.leads[indices].tolist()}, self.lead_scores[:, indices])

    def encode_forecasts(self, step_count: int) -> str:
        """Encode the actuals and every model's forecasts at up to `step_count` test steps.

        These are the latest whole folds, or else the first leads of the last fold. A forecast is
        encoded as its offset from the actual in units of the last decimal, which compresses well.
        """
        folds = slice(-max(step_count // len(self.leads), 1), None)
        leads = self.leads[:step_count]
        actuals = self.actuals[folds, :step_count].ravel()
        scale = 10.0 ** max(-self.forecast_exponent, 0)
        forecasts = self.forecasts[:, folds, :step_count].reshape(len(self.names), len(actuals))
        offsets = np.rint(forecasts * scale) - np.floor(np.nan_to_num(actuals) * scale)
        time_indices = (self.origin_indices[folds, None] + leads).ravel()
        metadata = {
            "leads": leads.tolist(),
            "timeDeltas": delta_encode_times(self.times[time_indices]),
            "scale": scale,
            "forecastExponent": self.forecast_exponent,
            "actualExponent": self.actual_exponent,
        }
        return encode_payload(metadata, np.vstack([actuals, offsets]))
