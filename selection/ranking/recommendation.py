"""Select the recommended row, and explain the choice to the reader of a report.

The top rank among hundreds of noisy scores is largely due to chance, so the recommendation follows
the ensemble weights and is usually the combination.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from selection.base.formatting import pluralize
from selection.ensemble.backtest import COMBINATION_NAME
from selection.ensemble.combination import TRIM_FRACTION
from selection.evaluation.given_forecasts import GIVEN_CANDIDATE
from selection.evaluation.trials import Trial
from selection.ranking.leaderboard import Leaderboard
from selection.ranking.significance import SIGNIFICANCE_LEVEL

# An exact model is recommended only if it matched this many nonzero values. Zeros are excluded,
# because they are often matched by chance.
MIN_EXACT_VALUE_COUNT = 4
UNTESTED_SENTENCE = "The backtests do not allow a test of whether that lead is luck."


@dataclass(frozen=True)
class Recommendation:
    """The name of the recommended row, and the reason in prose."""

    name: str
    reason: str
    is_revised: bool = False  # Whether it was changed after the search had scored any holdout.


def recommend_model(
    leaderboard: Leaderboard, weights: Mapping[Trial, float], model_count: int
) -> Recommendation:
    """Return the recommended model of `leaderboard`, compared with any given forecasts.

    `weights` are the final ensemble weights, in descending order. `model_count` is the number of
    ranked models, including any that were dropped from `leaderboard`.
    """
    recommendation = _select_model(leaderboard, weights, model_count)
    given_names = [
        row.metadata.name
        for row in leaderboard.rows[: leaderboard.ranked_count]
        if row.candidate == GIVEN_CANDIDATE
    ]
    comparisons = [
        _describe_given_comparison(leaderboard, recommendation.name, name) for name in given_names
    ]
    return Recommendation(recommendation.name, " ".join([recommendation.reason, *comparisons]))


def _describe_given_comparison(leaderboard: Leaderboard, name: str, given_name: str) -> str:
    """Return a sentence that compares the loss of the model `name` with that of `given_name`."""
    loss, given_loss = leaderboard.get_loss(name), leaderboard.get_loss(given_name)
    if loss != given_loss and min(loss, given_loss) < 0:  # A ratio of signed scores has no meaning.
        outcome = "better" if loss < given_loss else "worse"
        return (
            f"It did {outcome} than {given_name} in the backtests, with a {leaderboard.metric} "
            f"of {loss:.4g} against {given_loss:.4g}."
        )
    if loss < given_loss:
        return f"Its backtest error is {1 - loss / given_loss:.0%} lower than that of {given_name}."
    if given_loss == loss:
        return f"Its backtest error equals that of {given_name}."
    reduction = 1 - given_loss / loss
    return f"{given_name} did better in the backtests, with {reduction:.0%} less error."


def _select_model(
    leaderboard: Leaderboard, weights: Mapping[Trial, float], model_count: int
) -> Recommendation:
    """Return the first of these that applies.

    1. The top-ranked model, if its backtest is exact.
    2. The member with the largest weight, if trimming would remove all the others.
    3. The combination, if it is ranked.
    4. The member with the largest weight, if it is an automatic row.
    5. The top-ranked model.

    A partly trained row is never selected.
    """
    best_name = leaderboard.get_finalists(models_only=True)[0]
    backtests = pluralize(len(leaderboard.folds), "backtest")
    nonzero_count = np.count_nonzero(leaderboard.actuals.values[leaderboard.actuals.is_observed])
    best_errors = leaderboard.actuals.compute_errors(leaderboard.get_row(best_name).forecasts)
    is_exact = not best_errors.any()
    if is_exact and nonzero_count >= MIN_EXACT_VALUE_COUNT:
        return Recommendation(
            best_name, f"{best_name} forecast every value of {backtests} exactly."
        )
    ranked_weights = {row: weight for row, weight in weights.items() if not row.failure}
    top_member = next(iter(ranked_weights), None)
    has_combination = leaderboard.get_backtest_errors(COMBINATION_NAME) is not None
    if top_member and has_combination and ranked_weights[top_member] >= 1 - TRIM_FRACTION:
        name = top_member.metadata.name
        reason = (
            f"{name} is used alone, because its errors in {backtests} give it "
            f"{ranked_weights[top_member]:.0%} of the combination's weight."
        )
    elif has_combination:
        name, (top_row, weight) = COMBINATION_NAME, next(iter(weights.items()))
        reason = (
            f"{COMBINATION_NAME} blends {len(weights)} models, so that no single model's mistake "
            f"decides the forecast. Their errors in {backtests} set their weights, and "
            f"{top_row.metadata.name} has the most, {weight:.0%}."
        )
    elif top_member and top_member.metadata.is_automatic:
        name = top_member.metadata.name
        reason = (
            f"{name} averages the plausible models, so that no single one decides the forecast."
        )
    else:
        kind = "model" if best_name == leaderboard.best_model_name else "fully trained model"
        name, reason = best_name, f"{best_name} is the {kind} with the lowest error in {backtests}."
    return Recommendation(name, f"{reason} {_describe_rank(leaderboard, name, model_count)}")


def _describe_rank(leaderboard: Leaderboard, name: str, model_count: int) -> str:
    """Return the sentences that give the rank of the row `name`, and its significance."""
    index, models = leaderboard.row_indices[name], pluralize(model_count, "model")
    # A panel drops rows from its series' leaderboards, and those change the ranks and p-values.
    is_complete = model_count == leaderboard.ranked_count
    if index == 0:
        ties = f" {_describe_ties(leaderboard)}" if is_complete else ""
        return f"It ranks first of {models}.{ties}"
    top_name = leaderboard.rows[0].metadata.name
    lead = f"{top_name} ranks first, with {_describe_margin(leaderboard, name)}"
    if not is_complete:
        return f"Of {models}, {lead}."
    return f"It ranks {index + 1:,} of {models}. {lead}. {_describe_lead(leaderboard, index)}"


def _describe_margin(leaderboard: Leaderboard, name: str) -> str:
    """Return a phrase for the margin of rank 1 over the row `name`, such as "3% less error"."""
    loss = leaderboard.get_loss(name)
    best_loss = leaderboard.get_loss(leaderboard.rows[0].metadata.name)
    if best_loss < 0:
        return f"a {leaderboard.metric} of {best_loss:.4g} against {loss:.4g}"
    reduction = (loss - best_loss) / (loss or 1)
    amount = "no" if reduction < 0.0005 else "under 1%" if reduction < 0.005 else f"{reduction:.0%}"
    return f"{amount} less error"


def _describe_ties(leaderboard: Leaderboard) -> str:
    """Return a sentence on how many rows are tied with rank 1."""
    if np.isnan(leaderboard.p_values[0]):
        return UNTESTED_SENTENCE
    if other_count := int((leaderboard.p_values[1:] >= SIGNIFICANCE_LEVEL).sum()):
        return f"The backtests cannot tell it from {pluralize(other_count, 'other')}."
    return "No other is tied with it."


def _describe_lead(leaderboard: Leaderboard, index: int) -> str:
    """Return a sentence on whether rank 1 is significantly better than the row at `index`."""
    p_value = leaderboard.p_values[index]
    if np.isnan(p_value):
        return UNTESTED_SENTENCE
    if p_value >= SIGNIFICANCE_LEVEL:
        return f"That lead may be luck: the two are tied (p = {p_value:.3f})."
    has_tied_model = any(
        row.candidate != GIVEN_CANDIDATE and row_p_value >= SIGNIFICANCE_LEVEL
        for row, row_p_value in zip(leaderboard.rows[:index], leaderboard.p_values, strict=False)
    )
    advice = ", so consider using a tied one" if has_tied_model else ""
    return (
        f"That lead is significant (p = {p_value:.3f}): the recommended model is not tied with "
        f"rank 1{advice}."
    )
