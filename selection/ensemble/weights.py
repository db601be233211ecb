"""Compute the weights of the combination's members from their backtest losses.

A member loses weight if it is worse than the best member, and consistently so:

    w_i is proportional to p_i * (L_best / L_i) ** s_i,  with  s_i = k * mean(d_i)^2 / mean(d_i^2)

- p_i is the prior weight of member i, and L_i its total loss on the folds completed so far.
- d_i is its loss minus the best member's, on each of those folds.
- k is the effective number of origins of those folds.
- s_i is the square of the paired t statistic, with the variance taken around zero. It is k if the
  member loses every fold by the same amount, and near 0 if its wins and losses cancel.

`candidates` defines the terms.
"""

import numpy as np

from selection.base.arrays import FloatArray
from selection.ensemble.candidates import EnsembleCandidates
from selection.evaluation.rolling_origin import accumulate_effective_origins

MIN_WEIGHT = 0.02  # Members with a smaller weight are dropped, which saves their final fits.
RELATIVE_LOSS_FLOOR = 1e-9  # Keeps the loss ratio finite if the best member is exact.


def compute_ensemble_weights(candidates: EnsembleCandidates) -> FloatArray:
    """Return the weights (members, stages).

    The weights of a stage sum to 1, or to 0 if no member is eligible.
    """
    losses = _impute_losses(candidates.losses)
    fold_counts = candidates.completed_fold_counts
    is_eligible = candidates.prior_weights > 0
    totals = _accumulate_folds(losses)[:, fold_counts]
    best_members = np.where(is_eligible, totals, np.inf).argmin(axis=0)
    best_totals = totals[best_members, np.arange(len(fold_counts))]
    floor = RELATIVE_LOSS_FLOOR * totals + 1e-300
    log_ratios = np.log((best_totals + floor) / (totals + floor))

    square_sums = np.zeros_like(totals)
    for best_member in np.unique(best_members):
        stages = best_members == best_member
        squares = (losses - losses[best_member]) ** 2
        square_sums[:, stages] = _accumulate_folds(squares)[:, fold_counts[stages]]
    origin_counts = accumulate_effective_origins(candidates.plan.folds)[fold_counts]
    origins_per_fold = origin_counts / np.maximum(fold_counts, 1)
    statistics = origins_per_fold * (totals - best_totals) ** 2 / np.maximum(square_sums, 1e-300)

    factors = np.exp(np.where(is_eligible, statistics * log_ratios, 0))
    weights = _normalize_weights(candidates.prior_weights * factors)
    return _normalize_weights(weights * (weights >= np.minimum(MIN_WEIGHT, weights.max(axis=0))))


def _impute_losses(losses: FloatArray) -> FloatArray:
    """Return `losses` (members, folds) within [0, 1], with each fold's median in place of NaN."""
    masked = np.ma.masked_invalid(losses)
    losses = np.where(masked.mask, np.ma.median(masked, axis=0).filled(0), losses)
    losses -= losses.min(initial=0)
    # The scale keeps squares finite. As a power of two, it changes no ratio, even by rounding.
    return np.ldexp(losses, -np.frexp(losses.max(initial=0))[1])


def _accumulate_folds(values: FloatArray) -> FloatArray:
    """Return the sums (..., folds + 1) of `values` (..., folds) over the first 0, 1, ... folds."""
    return np.cumulative_sum(values, axis=-1, include_initial=True)


def _normalize_weights(weights: FloatArray) -> FloatArray:
    """Scale each column of `weights` to sum to 1. A column of zeros stays zero."""
    return weights / np.maximum(weights.sum(axis=0), 1e-300)
