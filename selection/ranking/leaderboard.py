"""Name, score and rank trials, and convert the ranking to tables."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from selection.base.arrays import FloatArray
from selection.base.errors import InputError
from selection.base.failures import Failure, FailureCode
from selection.calibration.backtest_errors import BacktestErrors
from selection.evaluation.given_forecasts import GIVEN_CANDIDATE
from selection.evaluation.metrics import (
    MEAN_OPTIMAL_METRICS,
    METRICS,
    NAMED_METRICS,
    ROOT_METRICS,
    Actuals,
    Metric,
    get_metric_name,
)
from selection.evaluation.rolling_origin import Fold
from selection.evaluation.trials import ScoresOnlyCandidate, Trial
from selection.ranking.significance import (
    MIN_ORIGIN_COUNT,
    build_significance_columns,
    compute_p_values,
    count_effective_origins,
)

# Scores are rounded to this many significant digits, so that rounding error cannot decide a rank.
SCORE_DIGITS = 11


@dataclass(frozen=True, eq=False)
class Leaderboard:
    """The trials of one series, best first, followed by the failed ones."""

    rows: tuple[Trial, ...]
    ranked_count: int  # The number of rows that did not fail.
    metric: str  # The key of `scores` that determines the order.
    scores: dict[str, FloatArray]  # each (ranked,)
    losses: FloatArray  # (ranked, folds) in that metric
    folds: tuple[Fold, ...]
    actuals: Actuals
    times: pd.Index  # The index of the series, which `folds` refer to.

    @cached_property
    def effective_origin_count(self) -> float:
        return count_effective_origins(self.folds)

    @property
    def origin_times(self) -> pd.Index:
        """The time of each fold's last training value."""
        return self.times[[fold.origin - 1 for fold in self.folds]]

    @property
    def can_test_ties(self) -> bool:
        return count_effective_origins(self.folds, include_gap=True) >= MIN_ORIGIN_COUNT

    @cached_property
    def p_values(self) -> FloatArray:
        """The p-value (ranked,) of each row being the best, or NaN if it cannot be tested."""
        terms = self.compute_fold_terms(self.metric, range(self.ranked_count))
        origin_count = count_effective_origins(self.folds, include_gap=True)
        return compute_p_values(convert_to_losses(terms, self.metric), origin_count)

    @cached_property
    def row_indices(self) -> dict[str, int]:
        return {row.metadata.name: index for index, row in enumerate(self.rows)}

    def get_row(self, name: str) -> Trial:
        """Return the row `name`. Raises `InputError`, with similar names, if there is none."""
        if name not in self.row_indices:
            similar_names = difflib.get_close_matches(str(name), self.row_indices, n=3)
            hint = f"Did you mean {' or '.join(map(repr, similar_names))}?" if similar_names else ""
            raise InputError(f"The leaderboard has no model {name!r}. {hint}".strip())
        return self.rows[self.row_indices[name]]

    def get_usable_row(self, name: str) -> Trial:
        """Return the row `name`. Raises `InputError` unless it can forecast."""
        row = self.get_row(name)
        if row.failure:
            raise InputError(f"{name} failed ({row.failure}). Choose a row whose status is ok.")
        if row.candidate == GIVEN_CANDIDATE:
            raise InputError(
                f"{name!r} is a table passed with Given(), so it has no model to forecast with. "
                "Pass another name from leaderboard['model']."
            )
        if isinstance(row.candidate, ScoresOnlyCandidate):
            raise InputError(f"This run was saved with only the scores of {name}. Search again.")
        return row

    def get_loss(self, name: str) -> float:
        """Return the score of the ranked row `name`, or its absolute value for "bias"."""
        score = float(self.scores[self.metric][self.row_indices[name]])
        return abs(score) if self.metric == "bias" else score

    def get_forecasts(self, indices: Sequence[int]) -> FloatArray:
        """Return the backtest forecasts (rows, folds, horizon) of the rows at `indices`."""
        return np.array([self.rows[index].forecasts for index in indices])

    def compute_fold_terms(self, metric: str, indices: Sequence[int]) -> FloatArray:
        """Return terms (rows, folds) whose mean is the score of each ranked row at `indices`.

        For RMSE and RMSSE it is the squared score. `metric` is built in, or else the user-defined
        ranking metric, whose terms are its losses on each fold.
        """
        if metric == self.metric != "bias":
            terms = self.losses[indices]
        else:
            terms = self.actuals.compute_score(metric, self.get_forecasts(indices), by_fold=True)
        if metric not in NAMED_METRICS:
            return terms
        weights = self.actuals.step_weights.sum(axis=1)
        return (terms**2 if metric in ROOT_METRICS else terms) * (weights / weights.mean())

    def get_backtest_errors(self, name: str) -> BacktestErrors | None:
        """Return the backtest of the row `name`, or None if it failed or does not exist."""
        if self.row_indices.get(name, self.ranked_count) >= self.ranked_count:
            return None
        gap = self.folds[0].test_start - self.folds[0].origin
        forecasts = self.get_row(name).forecasts
        is_mean_optimal = self.metric in MEAN_OPTIMAL_METRICS
        return BacktestErrors(
            forecasts, self.actuals.values, gap, self.effective_origin_count, is_mean_optimal
        )

    @property
    def best_model_name(self) -> str | None:
        """The name of the top-ranked row other than given forecasts, if there is one."""
        ranked_rows = self.rows[: self.ranked_count]
        names = (row.metadata.name for row in ranked_rows if row.candidate != GIVEN_CANDIDATE)
        return next(names, None)

    def get_finalists(self, models_only: bool = False) -> list[str]:
        """Return the names of each family's best row and of all baselines, in rank order.

        Partly trained rows are omitted, and if `models_only`, so are given forecasts.
        """
        best_names: dict[str, str] = {}
        for row in self.rows[: self.ranked_count]:
            family = row.candidate.family
            key = row.metadata.name if family == "baseline" else family
            if key in best_names or (models_only and row.candidate == GIVEN_CANDIDATE):
                continue
            if not row.is_partly_trained:
                best_names[key] = row.metadata.name
        return list(best_names.values())

    def to_frame(self, recommended: str) -> pd.DataFrame:
        """Return the public leaderboard table, with the row named `recommended` flagged."""
        row_metadata = [row.metadata for row in self.rows]
        failed_count = len(self.rows) - self.ranked_count
        return pd.DataFrame(
            {
                "rank": pd.array(
                    [*range(1, self.ranked_count + 1), *[None] * failed_count], dtype="Int64"
                ),
                "model": [metadata.name for metadata in row_metadata],
                "family": [row.candidate.family for row in self.rows],
                **{
                    name: np.append(values, [np.nan] * failed_count)
                    for name, values in self.scores.items()
                },
                "aic": [metadata.aic for metadata in row_metadata],
                "aic_group": [metadata.aic_group for metadata in row_metadata],
                **build_significance_columns(self.p_values, len(self.rows)),
                "recommended": [metadata.name == recommended for metadata in row_metadata],
                "preprocessed": pd.array([row.is_preprocessed for row in self.rows], "boolean"),
                "regressors": [", ".join(metadata.regressors) for metadata in row_metadata],
                "status": ["ok"] * self.ranked_count + ["failed"] * failed_count,
                "reason": [str(row.failure or row.metadata.note) for row in self.rows],
            }
        )

    def build_backtest_frame(self, names: Sequence[str] | None = None) -> pd.DataFrame:
        """Return a table by model, fold and lead, for `names` or else all ranked rows.

        `actual` is NaN in a gap.
        """
        rows = self.rows[: self.ranked_count] if names is None else list(map(self.get_row, names))
        steps = np.array([np.arange(fold.test_start, fold.test_stop) for fold in self.folds])
        origins = np.broadcast_to([[fold.origin - 1] for fold in self.folds], steps.shape)
        fold_numbers = np.broadcast_to(np.arange(1, len(steps) + 1)[:, None], steps.shape)

        def tile_by_model(values: np.ndarray) -> np.ndarray:
            return np.tile(values.ravel(), len(rows))

        models = np.array([row.metadata.name for row in rows], dtype=object)
        return pd.DataFrame(
            {
                "model": models.repeat(steps.size),
                "fold": tile_by_model(fold_numbers),
                "origin": self.times[tile_by_model(origins)],
                "time": self.times[tile_by_model(steps)],
                "lead": tile_by_model(steps - origins),
                "actual": tile_by_model(self.actuals.values),
                "forecast": np.array([row.forecasts for row in rows]).ravel(),
            }
        )


def convert_to_losses(terms: FloatArray, metric: str) -> FloatArray:
    """Return `terms` (rows, folds) such that a lower mean is better: a negative bias is negated."""
    if metric != "bias":
        return terms
    return np.where(terms.mean(axis=1, keepdims=True) < 0, -terms, terms)


def rank_trials(
    trials: Iterable[Trial],
    metric: Metric,
    folds: Sequence[Fold],
    actuals: Actuals,
    times: pd.Index,
) -> Leaderboard:
    """Score `trials`, which must have unique names, and sort them by `metric`.

    Equal scores are ordered by parameter count, then by name. A non-finite score fails its row.
    """
    rows, column = list(trials), get_metric_name(metric)
    forecasts = np.array([row.forecasts for row in rows])
    scores = {name: actuals.compute_score(name, forecasts) for name in METRICS}
    if column not in scores:
        scores[column] = actuals.compute_score(metric, forecasts)
    scores[column] = np.array([float(f"{score:.{SCORE_DIGITS}g}") for score in scores[column]])
    loss = np.abs(scores[column]) if column == "bias" else scores[column]
    not_finite = Failure(FailureCode.MODEL, f"its {column} is not finite")
    for i in np.flatnonzero(~np.isfinite(loss)):
        rows[i] = replace(rows[i], failure=rows[i].failure or not_finite)

    def get_sort_key(i: int) -> tuple[float, int, str]:
        return loss[i], rows[i].metadata.parameter_count, rows[i].metadata.name

    order = sorted((i for i, row in enumerate(rows) if not row.failure), key=get_sort_key)
    return Leaderboard(
        rows=(*(rows[i] for i in order), *(row for row in rows if row.failure)),
        ranked_count=len(order),
        metric=column,
        scores={name: values[order] for name, values in scores.items()},
        losses=actuals.compute_loss(metric, forecasts[order], by_fold=True),
        folds=tuple(folds),
        actuals=actuals,
        times=times,
    )


def assign_unique_names(groups: Sequence[Sequence[Trial]]) -> list[list[Trial]]:
    """Return `groups` with unique row names.

    Trials with the same name and identical results become one row: the one that selects the fewest
    settings from the data. Others that share a name get their qualifier or a number as a suffix.
    """
    rows_by_name: dict[str, list[Trial]] = {}

    def register_trial(trial: Trial) -> Trial:
        metadata = trial.metadata
        same_name_rows = rows_by_name.setdefault(trial.metadata.name, [])
        for other in same_name_rows:
            if _is_duplicate(other, trial):
                return other
        if same_name_rows:
            name = f"{metadata.name} [{metadata.qualifier}]"
            if not metadata.qualifier or any(
                other.metadata.name == name for other in same_name_rows
            ):
                name = f"{metadata.name} #{len(same_name_rows) + 1}"
            trial = replace(trial, metadata=replace(metadata, name=name))
            # A later row may have this name already.
            rows_by_name.setdefault(name, []).append(trial)
        same_name_rows.append(trial)
        return trial

    trials = dict.fromkeys(trial for group in groups for trial in group)
    rows = {
        trial: register_trial(trial)
        for trial in sorted(trials, key=lambda trial: len(trial.choices))
    }
    return [[rows[trial] for trial in group] for group in groups]


def select_shared_rows(rows: Sequence[Trial]) -> list[Trial]:
    """Return the `rows` that are comparable across series, omitting a grid's single orders."""
    grid_families = {row.candidate.family for row in rows if row.metadata.is_automatic}
    return [
        row
        for row in rows
        if not (row.metadata.aic_group and row.candidate.family in grid_families)
    ]


def _is_duplicate(trial: Trial, other: Trial) -> bool:
    """Return whether two trials have the same failure, AIC group and forecasts."""
    return (
        trial.failure == other.failure
        and trial.metadata.aic_group == other.metadata.aic_group
        and trial.forecasts.tobytes() == other.forecasts.tobytes()
    )
