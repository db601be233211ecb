"""Compare two leaderboard rows by a Diebold-Mariano test, and by lead, fold and series."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from selection.base.arrays import FloatArray
from selection.base.errors import InputError
from selection.evaluation.metrics import NAMED_METRICS, Metric
from selection.ranking.leaderboard import Leaderboard, convert_to_losses
from selection.ranking.significance import compute_diebold_mariano, count_degrees_of_freedom
from selection.results import tables
from selection.results.pooled_losses import (
    collect_series_scores,
    get_longest_folds,
    pool_fold_losses,
)
from selection.results.pooling import PooledRows
from selection.results.run import Run


@dataclass(frozen=True, eq=False, repr=False)
class ModelComparison:
    """The result of `compare_models`: whether two models differ in accuracy, and where.

    Each table has the models' scores in the columns `first` and `second`, and `difference`, which
    is `first` minus `second`.

    Attributes
    ----------
    first : str
        The name of the first model.
    second : str
        The name of the second model.
    metric : str
        The name of the ranking metric.
    statistic : float
        The Diebold-Mariano statistic of the losses by fold. It is negative if `first` has the lower
        loss. It is NaN with one fold, or with overlapping folds of under 3 effective origins.
    p_value : float
        The two-sided p-value of equal accuracy. It does not allow for the selection of either
        model by its rank, as ``leaderboard["p_value"]`` does.
    by_lead : pandas.DataFrame
        A row for each `lead`.
    by_fold : pandas.DataFrame
        A row for each `fold`, with its `origin` for a single series.
    by_series : pandas.DataFrame or None
        A row for each series that a panel's leaderboard compares. None for a single series.

    Examples
    --------
    >>> from selection import search
    >>> result = search(list(range(24)), 2, spaces="theta")
    >>> result.compare_models("Drift", "Naive").by_lead
       lead  first  second  difference
    0     1    0.0     1.0        -1.0
    1     2    0.0     2.0        -2.0
    """

    first: str
    second: str
    metric: str
    statistic: float
    p_value: float
    by_lead: pd.DataFrame
    by_fold: pd.DataFrame
    by_series: pd.DataFrame | None = None

    def __repr__(self) -> str:
        return (
            f"<ModelComparison: {self.first} against {self.second} by {self.metric}, "
            f"statistic {self.statistic:.2f}, p-value {self.p_value:.3g}>"
        )


@dataclass(frozen=True, eq=False)
class RowScores:
    """The ranking metric of the ranked rows at `indices`, for the single series of `run`."""

    run: Run
    indices: Sequence[int]

    @property
    def ranking(self) -> Leaderboard:
        return self.run.single_series.ranking

    @property
    def first_lead(self) -> int:
        return self.ranking.folds[0].test_start - self.ranking.folds[0].origin + 1

    @cached_property
    def forecasts(self) -> FloatArray:
        return self.ranking.get_forecasts(self.indices)

    def compute_lead_scores(self) -> FloatArray:
        """Return the scores as (rows, leads)."""
        metric = _resolve_metric(self.run, self.ranking.metric)
        return self.ranking.actuals.compute_lead_scores(metric, self.forecasts)

    def compute_fold_scores(self) -> FloatArray:
        """Return the scores as (rows, folds)."""
        metric = _resolve_metric(self.run, self.ranking.metric)
        return self.ranking.actuals.compute_score(metric, self.forecasts, by_fold=True)

    def compute_test_losses(self) -> FloatArray:
        """Return the losses (rows, folds) that the Diebold-Mariano test compares."""
        metric = self.ranking.metric
        return convert_to_losses(self.ranking.compute_fold_terms(metric, self.indices), metric)

    def compare_first_pair(self) -> tuple[float, float]:
        """Return the Diebold-Mariano statistic and p-value of the first row against the second."""
        losses, folds = self.compute_test_losses(), self.ranking.folds
        return compute_diebold_mariano(losses[0], losses[1], count_degrees_of_freedom(folds))


def compare_rows(run: Run, first: str, second: str) -> ModelComparison:
    """Compare the ranked rows `first` and `second` of the single series of `run`."""
    ranking = run.single_series.ranking
    for name in (first, second):
        if failure := ranking.get_row(name).failure:
            raise InputError(f"{name} failed ({failure}). Compare rows whose status is ok.")
    scores = RowScores(run, [ranking.row_indices[name] for name in (first, second)])
    statistic, p_value = scores.compare_first_pair()
    by_lead = _build_table(scores.compute_lead_scores(), "lead", scores.first_lead)
    by_fold = _build_table(scores.compute_fold_scores(), "fold")
    by_fold.insert(1, "origin", ranking.origin_times)
    return ModelComparison(first, second, ranking.metric, statistic, p_value, by_lead, by_fold)


def compare_pooled_rows(run: Run, first: str, second: str) -> ModelComparison:
    """Compare the ranked rows `first` and `second` of the leaderboard of the panel `run`."""
    pooled, metric_name = tables.pool_rows(run), tables.get_ranking_metric(run)
    for name in (first, second):
        if name not in pooled.ranked_names:
            raise InputError(
                f"The panel's leaderboard has no ranked model {name!r}. Pass a name from "
                "leaderboard['model'] whose status is ok, or use panel[id].compare_models."
            )
    series = collect_series_scores(pooled, metric_name, [first, second])
    losses, folds = pool_fold_losses(series), get_longest_folds(series)
    statistic, p_value = compute_diebold_mariano(
        losses[0], losses[1], count_degrees_of_freedom(folds)
    )
    metric, lead_scores, fold_scores = _resolve_metric(run, series[0].metric), [], []
    for scores in series:
        actuals = scores.ranking.actuals
        forecasts = scores.ranking.get_forecasts(scores.indices)
        lead_scores.append(actuals.compute_lead_scores(metric, forecasts))
        # Reversed, because the series' folds are aligned at the last one.
        fold_scores.append(actuals.compute_score(metric, forecasts, by_fold=True)[:, ::-1])
    coefficients = np.array([scores.coefficient for scores in series])
    gap = folds[0].test_start - folds[0].origin
    return ModelComparison(
        first,
        second,
        metric_name,
        statistic,
        p_value,
        _build_table(_pool_scores(lead_scores, coefficients), "lead", gap + 1),
        _build_table(_pool_scores(fold_scores, coefficients)[:, ::-1], "fold"),
        _build_series_table(pooled, metric_name, [first, second]),
    )


def _resolve_metric(run: Run, name: str) -> Metric:
    """Return the metric of the leaderboard column `name`: that name, or the user's function."""
    return name if name in NAMED_METRICS else run.settings.metric or name


def _pool_scores(scores: Sequence[FloatArray], coefficients: FloatArray) -> FloatArray:
    """Return the sum of `scores`, each (2, columns) for one series, weighted by `coefficients`.

    In a column that some series lack, the other series' coefficients are scaled up to the total.
    """
    padded = np.full((2, max(values.shape[1] for values in scores), len(scores)), np.nan)
    for index, values in enumerate(scores):
        padded[:, : values.shape[1], index] = values
    with np.errstate(invalid="ignore"):
        means = np.nansum(padded * coefficients, axis=2) / (~np.isnan(padded) @ coefficients)
    return means * coefficients.sum()


def _build_series_table(pooled: PooledRows, metric: str, names: Sequence[str]) -> pd.DataFrame:
    """Return the ids, and each series' `metric` for the two rows `names`, NaN where undefined."""
    scores = pooled.collect_scores(metric)[[pooled.ranked_names.index(name) for name in names]]
    table = _build_table(scores, "index").drop(columns="index")
    return tables.prepend_id_columns(table, pooled.run, list(pooled.series_ids))


def _build_table(scores: FloatArray, label: str, start: int = 1) -> pd.DataFrame:
    """Return a table of `scores` (2, rows), numbered from `start` in the column `label`."""
    first, second = scores
    numbers = np.arange(start, start + len(first))
    return pd.DataFrame(
        {label: numbers, "first": first, "second": second, "difference": first - second}
    )
