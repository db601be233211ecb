"""The combination model: the weighted trimmed mean of other rows' forecasts at each step."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from selection.base.arrays import FloatArray
from selection.base.errors import FitError
from selection.base.failures import Failure, FailureCode
from selection.features.transforms import IDENTITY
from selection.features.window import Window
from selection.models.family import Json
from selection.models.prediction import Prediction
from selection.models.protocol import Candidate, FittedModel
from selection.models.refits import catch_fit_error, predict_finite
from selection.models.residuals import subtract_residuals

# The fraction of the weight trimmed at each end. Tuned on M3 and Tourism.
TRIM_FRACTION = 0.2
# Scales the standard deviation, as a combination has smaller errors than its typical member. Tuned
# on M3 and Tourism.
DIVERSIFICATION_FACTOR = 0.83

NO_MEMBERS = Failure(FailureCode.MODEL, "none of its members can be fitted")


@dataclass(frozen=True)
class Member:
    """A leaderboard row in a combination, with its weight."""

    name: str
    candidate: Candidate
    weight: float


@dataclass(frozen=True)
class Combination:
    """The candidate of the combination's row."""

    members: tuple[Member, ...]  # In descending order of weight.

    family = "combination"
    group = "combination"

    def to_json(self, get_index: Callable[[Candidate], int]) -> Json:
        """Return the saved form. `get_index` gives a candidate's index in the saved list."""
        return {
            "members": [
                {
                    "model": member.name,
                    "recipe": get_index(member.candidate),
                    "weight": member.weight,
                }
                for member in self.members
            ]
        }

    @classmethod
    def from_json(cls, saved: Json, candidates: Sequence[Candidate]) -> Combination:
        """Invert `to_json`. The members of `saved` refer to `candidates` by index."""
        members = saved["members"]
        return cls(
            tuple(
                Member(entry["model"], candidates[entry["recipe"]], entry["weight"])
                for entry in members
            )
        )


@dataclass(frozen=True, eq=False)
class CombinationFit:
    """A combination whose members are fitted to the training values `_y`."""

    members: tuple[FittedModel, ...]
    params: dict[str, float]  # each member's weight, by name
    _y: FloatArray

    transform = IDENTITY

    @property
    def member_names(self) -> list[str]:
        return list(self.params)

    @property
    def residuals(self) -> FloatArray:
        """The trimmed mean (n,) of the members' one-step residuals, in the data's units.

        It is all NaN if the members that have residuals hold less than half of the weight.
        """
        residuals = np.array(
            [compute_original_scale_residuals(fit, self._y) for fit in self.members]
        )
        has_residuals = ~np.isnan(residuals).all(axis=1)
        if self._weights[has_residuals].sum() < 0.5:
            return np.full(len(self._y), np.nan)
        return compute_trimmed_mean(residuals[has_residuals], self._weights[has_residuals])

    def predict(self, known: FloatArray) -> Prediction:
        predictions = [predict_finite(fit, known) for fit in self.members]
        return combine_predictions(predictions, self._weights)

    def predict_without_failures(self, known: FloatArray) -> Prediction | Failure:
        """Like `predict`, but omit the members that fail, as an issued forecast does."""
        predictions = [catch_fit_error(predict_finite, fit, known) for fit in self.members]
        return _combine_outcomes(predictions, self._weights.tolist())

    def summary(self) -> str:
        description = (
            f"The weighted mean of each step, less {TRIM_FRACTION:.0%} of the weight at each end."
        )
        return "\n".join(
            [description, *(f"{weight:6.1%}  {name}" for name, weight in self.params.items())]
        )

    @property
    def _weights(self) -> FloatArray:
        return np.array(list(self.params.values()))


def compute_original_scale_residuals(fit: FittedModel, y: FloatArray) -> FloatArray:
    """Return the residuals (n,) of `fit` to `y` in the data's units, padded with leading NaNs."""
    return y - subtract_residuals(fit, y, fit.residuals)


def fit_combination(
    combination: Combination, fit_member: Callable[[Candidate], FittedModel], window: Window
) -> CombinationFit:
    """Fit the members of `combination` to `window` with `fit_member`, and renormalize the weights.

    A member that fails is omitted, as it is on a fold. Raises `FitError` if all fail.
    """
    outcomes = {
        member: catch_fit_error(fit_member, member.candidate) for member in combination.members
    }
    fits = {
        member: outcome for member, outcome in outcomes.items() if not isinstance(outcome, Failure)
    }
    if not fits:
        raise FitError(NO_MEMBERS)
    total_weight = sum(member.weight for member in fits)
    weights = {member.name: member.weight / total_weight for member in fits}
    return CombinationFit(tuple(fits.values()), weights, window.y)


def get_members(candidate: Candidate) -> dict[str, Candidate]:
    """Return the members of `candidate` by name, or none if it is not a combination."""
    members = candidate.members if isinstance(candidate, Combination) else ()
    return {member.name: member.candidate for member in members}


def assemble_prediction(
    candidate: Candidate, predictions: Mapping[Candidate, Prediction | Failure]
) -> Prediction | Failure:
    """Look up `candidate` in `predictions` or, for a combination, combine its members' entries."""
    if not isinstance(candidate, Combination):
        return predictions[candidate]
    return _combine_outcomes(
        [predictions[member.candidate] for member in candidate.members],
        [member.weight for member in candidate.members],
    )


def _combine_outcomes(
    outcomes: Sequence[Prediction | Failure], weights: Sequence[float]
) -> Prediction | Failure:
    """Combine the predictions among `outcomes`, with their `weights` scaled to sum to 1."""
    weighted_predictions = [
        (outcome, weight)
        for outcome, weight in zip(outcomes, weights, strict=True)
        if isinstance(outcome, Prediction)
    ]
    if not weighted_predictions:
        return NO_MEMBERS
    predictions, kept_weights = zip(*weighted_predictions, strict=True)
    return combine_predictions(predictions, np.array(kept_weights) / sum(kept_weights))


def combine_predictions(predictions: Sequence[Prediction], weights: FloatArray) -> Prediction:
    """Combine the members' `predictions` with `weights`, which sum to 1.

    With T the weighted trimmed mean over members, f_i the point forecast of member i, and s_i its
    standard deviation in the data's units (if it has one), each step has

        point = T(f_i)
        deviation = DIVERSIFICATION_FACTOR * sqrt(T(s_i)^2 + T((f_i - point)^2))

    The quantiles are the weighted mean over the members that predict quantiles.
    """
    members = [prediction.cap_log_deviation() for prediction in predictions]
    points = np.array([member.point for member in members])
    center = compute_trimmed_mean(points, weights)
    mean = compute_trimmed_mean(np.array([member.expected_value for member in members]), weights)
    normal_indices = [i for i, member in enumerate(members) if member.deviation is not None]
    quantile_indices = [i for i, member in enumerate(members) if member.quantiles is not None]
    deviation = quantiles = None
    quantile_weight = 1.0
    if normal_indices:
        deviations = np.array([members[i].original_scale_deviation for i in normal_indices])
        within_variance = compute_trimmed_mean(deviations, weights[normal_indices]) ** 2
        between_variance = compute_trimmed_mean((points - center) ** 2, weights)
        deviation = DIVERSIFICATION_FACTOR * np.sqrt(within_variance + between_variance)
        quantile_weight = float(weights[quantile_indices].sum())
    if quantile_indices:
        member_quantiles = np.array([members[i].quantiles for i in quantile_indices])
        quantiles = np.average(member_quantiles, axis=0, weights=weights[quantile_indices])
    return Prediction(center, deviation, IDENTITY, quantiles, mean, quantile_weight)


def compute_trimmed_mean(values: FloatArray, weights: FloatArray) -> FloatArray:
    """Return the weighted trimmed mean of `values` (members, ...) over the first axis.

    TRIM_FRACTION of the total of `weights` (members,) is removed from each end of the sorted
    values. The result is NaN wherever a value is.
    """
    order = np.argsort(values, axis=0)
    cumulative_weights = np.clip(
        weights[order].cumsum(axis=0) / weights.sum(), TRIM_FRACTION, 1 - TRIM_FRACTION
    )
    kept_fraction = 1 - 2 * TRIM_FRACTION
    trimmed_weights = np.diff(cumulative_weights, axis=0, prepend=TRIM_FRACTION) / kept_fraction
    sorted_values = np.take_along_axis(values, order, axis=0)
    # Centering on the median makes the mean of equal values exact.
    median = sorted_values[len(sorted_values) // 2]
    return median + (trimmed_weights * (sorted_values - median)).sum(axis=0)
