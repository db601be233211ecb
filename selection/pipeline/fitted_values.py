"""The fitted values of any model: its one-step forecasts of the training data."""

from collections.abc import Hashable

import numpy as np

from selection.base.arrays import FloatArray
from selection.ensemble.combination import CombinationFit, compute_trimmed_mean, get_members
from selection.evaluation.rolling_origin import Fold
from selection.evaluation.windows import build_fold_windows
from selection.models.protocol import Candidate, FittedModel
from selection.models.residuals import compute_one_step_forecasts
from selection.pipeline.fitting import Fitter

# A model without residuals needs one forecast for each fitted value, whose cost grows with the
# length n of the series. It gets the last ROLLING_BUDGET / n values, and at least the minimum.
ROLLING_BUDGET, MIN_ROLLING_COUNT = 100_000, 48
REFIT_GROWTH = 1.25  # The factor by which the training window grows between two refits.


def compute_fitted_values(
    fit: FittedModel, fitter: Fitter, key: Hashable, candidate: Candidate | None
) -> FloatArray:
    """Return the one-step forecasts (n,) of series `key` by `fit`, and NaN where it has none.

    `candidate` is that of `fit`, or None if it is not a leaderboard row.
    """
    if isinstance(fit, CombinationFit) and candidate is not None:
        candidates = get_members(candidate)
        member_values = [
            compute_fitted_values(member, fitter, key, candidates[name])
            for name, member in zip(fit.params, fit.members, strict=True)
        ]
        return compute_trimmed_mean(np.array(member_values), np.array(list(fit.params.values())))
    values = compute_one_step_forecasts(fit, fitter.get_window(key).y)
    if candidate is not None and np.isnan(values).all():
        return _forecast_last_steps(fitter, key, candidate)
    return values


def _forecast_last_steps(fitter: Fitter, key: Hashable, candidate: Candidate) -> FloatArray:
    """Return (n,): each of the last observed steps, forecast from the data before it."""
    window = fitter.get_window(key)
    n, observed_indices = len(window.y), np.flatnonzero(~np.isnan(window.y))
    origins = observed_indices[min(window.season_length, len(observed_indices) // 2) :]
    origins = origins[-max(ROLLING_BUDGET // n, MIN_ROLLING_COUNT) :]
    blocks = np.floor(np.log(origins / origins[0]) / np.log(REFIT_GROWTH))
    folds = [
        Fold(0, origin, origin, origin + 1, refit=bool(is_new_block))
        for origin, is_new_block in zip(origins.tolist(), np.diff(blocks, prepend=-1), strict=True)
    ]
    values = np.full(n, np.nan)
    windows = build_fold_windows(fitter.series[key], window, folds)
    values[origins] = fitter.forecast_windows(key, candidate, windows)[:, 0]
    return values
