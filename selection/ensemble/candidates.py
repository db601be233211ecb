"""Select the candidate members of a series' combination, with their prior weights and losses.

Terms used in this package:

- Row: a trial on the leaderboard. An automatic row, such as "ETS average", selects or averages the
  models of its space on each training window.
- Member: an input of the combination. Each automatic row is one. A space without automatic rows has
  one member, which at each stage is its row with the lowest loss so far.
- Stage: a time at which weights are computed. The stages are the origin of each fold, and then the
  end of the data.
- Prior weight: the weight of a member before any backtest. Each space has its family's
  `Tags.prior_weight`, divided equally among its eligible members.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from selection.base.arrays import BoolArray, FloatArray, IntArray
from selection.evaluation.plans import BacktestPlan
from selection.evaluation.trials import Trial
from selection.features.seasonality import has_short_seasonal_pattern
from selection.models.protocol import LocalModel
from selection.models.registry import get_candidate_family, get_candidate_model
from selection.preprocessing.sparsity import is_erratic, is_sparse

# For erratic demand (sparse, but not because of its season), a forecast of zero is often exact by
# chance. So this fraction of the training window's standard deviation is added in quadrature to
# every loss.
ERRATIC_LOSS_FLOOR = 0.5


@dataclass(frozen=True, eq=False)
class EnsembleCandidates:
    """The candidate members of one series' combination. Member 0 is the baseline."""

    plan: BacktestPlan
    prior_weights: FloatArray  # (members, stages), 0 where a member is not eligible
    stage_rows: tuple[Sequence[Trial], ...]  # The row of each member at each stage.
    forecasts: FloatArray  # (members, folds, horizon)
    losses: FloatArray  # (members, folds), NaN where a member is not eligible
    completed_fold_counts: IntArray  # (stages,): how many test windows had ended

    @property
    def rows(self) -> list[Trial]:
        """The row of each member at the last stage."""
        return [rows[-1] for rows in self.stage_rows]


def collect_ensemble_candidates(
    groups: Sequence[Sequence[Trial]], plan: BacktestPlan
) -> EnsembleCandidates:
    """Return the candidate members from `groups`: the rows of each space, the baselines first."""
    stops = [fold.test_stop for fold in plan.folds]
    origins = [fold.origin for fold in plan.folds]
    completed_counts = np.append(np.searchsorted(stops, origins, side="right"), len(stops))
    y, m = plan.data.masked_values, plan.data.season_length
    windows = [*(y[fold.start : fold.origin] for fold in plan.folds), y]  # One for each stage.
    is_sparse_stage = np.array([is_sparse(window) for window in windows])
    is_erratic_stage = np.array([is_erratic(window, m) for window in windows])

    space_indices, stage_rows = [], []
    for space_index, group in enumerate(groups):
        for choices in _split_into_members(group):
            space_indices.append(space_index)
            stage_rows.append(_select_best_rows(choices, plan, completed_counts, is_sparse_stage))
    forecasts = np.array(
        [[row.forecasts[fold] for fold, row in enumerate(member[:-1])] for member in stage_rows]
    )

    rows = [member[-1] for member in stage_rows]
    tags = [get_candidate_family(row.candidate).tags for row in rows]
    is_sparse_only = np.array([tag.is_sparse_only for tag in tags])
    needs_two_cycles = np.array(
        [
            isinstance(get_candidate_model(row.candidate), LocalModel)
            and not tag.supports_short_season
            for row, tag in zip(rows, tags, strict=True)
        ]
    )
    is_eligible = _has_forecasts(rows, forecasts)
    # An automatic row may only have lacked data on the folds. Any other needs one backtest.
    is_eligible[:, -1] &= [
        row.metadata.is_automatic or not np.isnan(row.forecasts).all() for row in rows
    ]
    if not is_sparse_only[1:].all():
        is_eligible[is_sparse_only] &= is_erratic_stage
    short_season_mask = _build_short_season_mask(rows, is_eligible, windows, m)
    is_eligible[needs_two_cycles] &= short_season_mask[needs_two_cycles]

    losses = _compute_fold_losses(forecasts, plan, is_sparse_stage)
    losses = np.where(is_eligible[:, :-1], losses, np.nan)
    if not plan.is_metric_requested:
        for fold in np.flatnonzero(is_erratic_stage[:-1]):
            loss_floor = ERRATIC_LOSS_FLOOR * np.nanstd(windows[fold])
            losses[:, fold] = np.hypot(losses[:, fold], loss_floor)

    space_sizes = np.equal.outer(space_indices, space_indices) @ is_eligible.astype(float)
    space_weights = np.array([tag.prior_weight for tag in tags])[:, None]
    prior_weights = space_weights * is_eligible / np.maximum(space_sizes, 1)
    return EnsembleCandidates(
        plan=plan,
        prior_weights=prior_weights,
        stage_rows=tuple(stage_rows),
        forecasts=forecasts,
        losses=losses,
        completed_fold_counts=completed_counts,
    )


def _split_into_members(space_rows: Sequence[Trial]) -> list[list[Trial]]:
    """Return, for each member of a space, the rows that it selects from."""
    unique_rows = list(dict.fromkeys(space_rows))
    automatic_members = [[row] for row in unique_rows if row.metadata.is_automatic]
    if automatic_members:
        return automatic_members
    fully_trained_rows = [row for row in unique_rows if not row.is_partly_trained]
    return [fully_trained_rows] if fully_trained_rows else []


def _has_forecasts(rows: Sequence[Trial], forecasts: FloatArray) -> BoolArray:
    """Return whether each row has a forecast at each stage, as (rows, stages)."""
    return np.column_stack([~np.isnan(forecasts).any(axis=2), [row.is_fittable for row in rows]])


def _compute_fold_losses(
    forecasts: FloatArray, plan: BacktestPlan, is_sparse_stage: BoolArray
) -> FloatArray:
    """Return the losses (rows, folds) of `forecasts` in the requested metric.

    Without one, each fold uses RMSE if its training window is sparse and MAE otherwise: the plan's
    default metric depends on all the data, and would leak it. The same replaces the metric "bias",
    which can be small by chance.
    """
    if plan.is_metric_requested and plan.metric != "bias":
        return plan.actuals.compute_loss(plan.metric, forecasts, by_fold=True)
    rmse, mae = (
        plan.actuals.compute_loss(metric, forecasts, by_fold=True) for metric in ("rmse", "mae")
    )
    return np.where(is_sparse_stage[:-1], rmse, mae)


def _select_best_rows(
    rows: Sequence[Trial],
    plan: BacktestPlan,
    completed_counts: IntArray,
    is_sparse_stage: BoolArray,
) -> list[Trial]:
    """Return for each stage the row with the lowest total loss on the completed folds.

    Ties go to the earliest of `rows`.
    """
    if len(rows) == 1:
        return [rows[0]] * len(completed_counts)
    forecasts = np.array([row.forecasts for row in rows])
    losses = np.nan_to_num(
        _compute_fold_losses(forecasts, plan, is_sparse_stage), nan=1e300 / len(completed_counts)
    )
    totals = np.hstack([np.zeros((len(rows), 1)), losses.cumsum(axis=1)])[:, completed_counts]
    totals = np.where(_has_forecasts(rows, forecasts), totals, np.inf)
    min_totals = totals.min(axis=0)
    best_indices = (totals <= min_totals + 1e-9 * np.abs(min_totals)).argmax(axis=0)
    return [rows[index] for index in best_indices]


def _build_short_season_mask(
    rows: Sequence[Trial], is_eligible: BoolArray, windows: list[FloatArray], m: int
) -> BoolArray:
    """Return which members (members, stages) suit a season with under two cycles of data.

    Only the short-seasonal rows, which have D = 1, can model such a season. They are the only
    members at a stage whose training window shows one, and are excluded at any other stage.
    """
    is_short_seasonal = np.array([row.metadata.is_short_seasonal for row in rows])
    if not is_short_seasonal.any():
        return np.ones_like(is_eligible)
    has_short_season = [
        is_eligible[is_short_seasonal, stage].any() and has_short_seasonal_pattern(window, m)
        for stage, window in enumerate(windows)
    ]
    return np.equal.outer(is_short_seasonal, has_short_season)
