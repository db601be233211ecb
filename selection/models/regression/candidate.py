"""A regression candidate, and its leaderboard metadata."""

import hashlib
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from search_spaces import Regression
from selection.base.naming import normalize_repr
from selection.features.window import Window
from selection.models.lagged.config import describe_lag_settings
from selection.models.lagged.encoding import count_features
from selection.models.protocol import CandidateMetadata


@dataclass(frozen=True)
class RegressionCandidate:
    """One combination of estimator parameters and lag settings."""

    space: Regression = field(compare=False)
    fingerprint: str  # Replaces `space` in comparisons, as estimators compare by identity.
    leads: int
    seed: int
    parameter_index: int  # into `space.list_parameter_combinations()`
    lookback: int
    transform: str | None
    d: int
    D: int

    @property
    def family(self) -> str:
        return "regression"

    @property
    def group(self) -> Hashable:
        return self

    @property
    def estimator_params(self) -> dict[str, Any]:
        return self.space.list_parameter_combinations()[self.parameter_index]


def hash_space(space: Regression) -> str:
    """Return a hash of the space's name and grid, and of its estimator's class and parameters."""
    settings = None if space.estimator is None else space.estimator.get_params()
    text = normalize_repr(repr((space.name, type(space.estimator), settings, space.params)))
    return hashlib.sha256(text.encode()).hexdigest()


def describe_regression(candidate: RegressionCandidate, window: Window) -> CandidateMetadata:
    """Return the leaderboard metadata of `candidate` on `window`."""
    estimator = candidate.space.estimator
    settings = [
        f"{name}={_format_value(value)}" for name, value in candidate.estimator_params.items()
    ]
    settings.append(describe_lag_settings(candidate, window))
    qualifiers = [
        "" if estimator is None else _format_value(estimator),
        "log if positive" if candidate.transform == "auto" else "",
    ]
    return CandidateMetadata(
        name=f"{candidate.space.title}({', '.join(settings)})",
        parameter_count=candidate.leads * (count_inputs(candidate, window) + 1),
        regressors=window.known_names + window.observed_names,
        qualifier=", ".join(filter(None, qualifiers)),
    )


def count_inputs(candidate: RegressionCandidate, window: Window) -> int:
    """Return the number of input columns of one lead's estimator."""
    lag_count, history_count, lead_count = count_features(window)
    return (candidate.lookback - 1) * history_count + lag_count + lead_count


def _format_value(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return normalize_repr(str(value))
