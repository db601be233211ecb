"""Forecast error metrics, in the data's units. Lower is better, and an undefined score is NaN."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from selection.base.arrays import BoolArray, FloatArray
from selection.base.errors import InputError
from selection.evaluation.rolling_origin import Fold

type Metric = str | Callable[[FloatArray, FloatArray], float]

METRICS = ("mase", "rmse", "mae", "smape", "mape", "bias", "rmsse", "wape")  # on every leaderboard
NAMED_METRICS = (*METRICS, "pinball")
MEAN_OPTIMAL_METRICS = ("rmse", "rmsse", "bias")  # The others are lowest for the median.
ROOT_METRICS = ("rmse", "rmsse")  # The square root of a mean.
DECILES = np.arange(1, 10) / 10
PINBALL_FOLD_COUNT = 12  # The number of earlier folds whose errors give a fold's deciles.
# Errors below this fraction of the largest value are rounding error, and count as zero.
ROUNDING_TOLERANCE = 1e-13


@dataclass(frozen=True, eq=False)
class Actuals:
    """The actual values of each test window, and the scores of forecasts against them."""

    folds: Sequence[Fold]  # oldest first
    values: FloatArray  # (folds, horizon), NaN in gaps, which are never scored
    # The mean absolute and root mean squared seasonal difference of each training window.
    mase_scales: FloatArray  # (folds,), NaN if zero
    rmsse_scales: FloatArray  # (folds,), NaN if zero
    lead_weights: FloatArray | None = None  # (horizon,), None if the leads count equally

    @classmethod
    def from_folds(cls, y: FloatArray, folds: Sequence[Fold], m: int) -> Actuals:
        """Return the actuals of the series `y` on `folds`, with scales at seasonal period `m`."""
        values = np.array([y[fold.test_start : fold.test_stop] for fold in folds])
        scales = np.array([_compute_scales(y[fold.start : fold.origin], m) for fold in folds])
        return cls(folds, values, *scales.T.copy())

    @cached_property
    def is_observed(self) -> BoolArray:
        return ~np.isnan(self.values)

    @property
    def step_weights(self) -> FloatArray:
        """The weight (folds, horizon) of each test step in a score, 0 in gaps."""
        weights = self.is_observed.astype(np.float64)
        return weights if self.lead_weights is None else weights * self.lead_weights

    @cached_property
    def volume(self) -> float:
        """The sum of the absolute actual values, weighted by `step_weights`."""
        return float(np.nansum(np.abs(self.values) * self.step_weights))

    def apply_lead_weights(self, lead_weights: Sequence[float] | None) -> Actuals:
        """Return a copy that weights the steps of each test window by `lead_weights`, then by 0.

        The result is unweighted if no observed step would have a weight above 0.
        """
        if lead_weights is None:
            return self
        test_length = self.values.shape[1]
        weighted = replace(self, lead_weights=np.pad(lead_weights, (0, test_length))[:test_length])
        return weighted if weighted.step_weights.any() else self

    def compute_errors(self, forecasts: FloatArray) -> FloatArray:
        """Return forecast minus actual for `forecasts` (rows, folds, horizon), with 0 in gaps."""
        errors = forecasts - self.values
        tolerance = ROUNDING_TOLERANCE * np.abs(self.values[self.is_observed]).max(initial=0)
        return np.where(~self.is_observed | (np.abs(errors) <= tolerance), 0.0, errors)

    def compute_score(
        self, metric: Metric, forecasts: FloatArray, by_fold: bool = False
    ) -> FloatArray:
        """Return `metric` for `forecasts` (rows, folds, horizon).

        The result is (rows,) over all test values, or (rows, folds) if `by_fold`. A fold without
        a weighted step scores 0. A fold's WAPE is its MAE over the mean |actual| of all folds.
        """
        if callable(metric):
            return self._compute_user_score(metric, forecasts, by_fold)
        return self._average_terms(metric, forecasts, (2,) if by_fold else (1, 2), by_fold)

    def compute_lead_scores(self, metric: Metric, forecasts: FloatArray) -> FloatArray:
        """Return `metric` as (rows, horizon), without lead weights. An unobserved lead is NaN."""
        if not callable(metric):
            return replace(self, lead_weights=None)._average_terms(metric, forecasts, (1,))
        scores = np.full((len(forecasts), self.values.shape[1]), np.nan)
        for lead in np.flatnonzero(self.is_observed.any(axis=0)):
            lead_actuals = replace(self, values=self.values[:, [lead]])
            scores[:, lead] = lead_actuals.compute_score(metric, forecasts[..., [lead]])
        return scores

    def compute_loss(
        self, metric: Metric, forecasts: FloatArray, by_fold: bool = False
    ) -> FloatArray:
        """Return `compute_score`, adjusted so that a ratio of two losses is meaningful.

        The loss of bias is its absolute value. If a user-defined metric gives a perfect forecast a
        negative score, as negated R squared does, the loss is the excess over that score.
        """
        score = self.compute_score(metric, forecasts, by_fold)
        if callable(metric):
            perfect_score = self.compute_score(metric, np.nan_to_num(self.values)[None], by_fold)
            return score - np.where(np.isfinite(perfect_score), np.minimum(perfect_score, 0), 0)
        return np.abs(score) if metric == "bias" else score

    def is_metric_defined(self, metric: Metric) -> bool:
        """Return whether `metric` is finite for a perfect forecast of these values."""
        return bool(np.isfinite(self.compute_score(metric, np.nan_to_num(self.values)[None])).all())

    def _average_terms(
        self, metric: str, forecasts: FloatArray, axes: tuple[int, ...], is_empty_zero: bool = False
    ) -> FloatArray:
        """Return the built-in `metric` over `axes`. With no weight: 0 if `is_empty_zero`."""
        weights = self.step_weights
        totals = weights[None].sum(axes)
        with np.errstate(all="ignore"):
            terms = np.where(weights > 0, weights * self._compute_terms(metric, forecasts), 0.0)
            means = terms.sum(axes) / (np.where(totals > 0, totals, 1) if is_empty_zero else totals)
            return np.sqrt(means) if metric in ROOT_METRICS else means

    def _compute_terms(self, metric: str, forecasts: FloatArray) -> FloatArray:
        """Return the terms (rows, folds, horizon) that the built-in `metric` averages."""
        errors = self.compute_errors(forecasts)
        match metric:
            case "mase":
                return np.abs(errors) / self.mase_scales[:, None]
            case "rmse":
                return errors**2
            case "rmsse":
                return (errors / self.rmsse_scales[:, None]) ** 2
            case "pinball":
                return self._compute_pinball_losses(errors)
            case "mae":
                return np.abs(errors)
            case "wape":
                return np.abs(errors) * (100 * self.step_weights.sum() / (self.volume or np.nan))
            case "smape":
                denominators = np.abs(self.values) + np.abs(forecasts)
                return np.where(errors == 0, 0.0, 200 * np.abs(errors) / denominators)
            case "mape":
                denominators = np.where(self.values == 0, np.nan, np.abs(self.values))
                return 100 * np.abs(errors) / denominators
        return errors

    def _compute_pinball_losses(self, errors: FloatArray) -> FloatArray:
        """Return twice the pinball loss of each step, averaged over the deciles.

        A row's deciles on a fold are its forecast plus the median-centered deciles of its residuals
        before the fold's origin, on the last PINBALL_FOLD_COUNT folds that have any. Without such
        residuals, as on the first fold, the loss is the absolute error.
        """
        losses = np.abs(errors)
        test_steps = np.array([np.arange(fold.test_start, fold.test_stop) for fold in self.folds])
        for index, fold in enumerate(self.folds):
            stop = int(np.searchsorted(test_steps[:, 0], fold.origin))
            earlier = slice(max(stop - PINBALL_FOLD_COUNT, 0), stop)
            is_known = self.is_observed[earlier] & (test_steps[earlier] < fold.origin)
            if not is_known.any():
                continue
            offsets = np.quantile(-errors[:, earlier][:, is_known], DECILES, axis=1)
            offsets -= offsets[len(DECILES) // 2]
            residuals = -errors[:, index] - offsets[..., None]
            levels = DECILES[:, None, None]
            losses[:, index] = 2 * np.maximum(levels * residuals, (levels - 1) * residuals).mean(0)
        return losses

    def _compute_user_score(
        self, metric: Callable[..., float], forecasts: FloatArray, by_fold: bool
    ) -> FloatArray:
        """Apply a user-defined `metric` to the observed values. Non-finite rows score NaN."""
        masks = [
            self.is_observed & fold[:, None]
            for fold in np.eye(len(self.is_observed), dtype=bool)
            if by_fold
        ]
        scores = np.full((len(forecasts), len(masks) or 1), np.nan)
        for row in np.flatnonzero(np.isfinite(forecasts).all(axis=(1, 2))):
            scores[row] = [
                metric(self.values[mask], forecasts[row][mask])
                for mask in masks or [self.is_observed]
            ]
        return scores if by_fold else scores[:, 0]


def get_metric_name(metric: Metric) -> str:
    """Return the leaderboard column of `metric`: its name, or "score" if that is unusable."""
    if isinstance(metric, str):
        return metric
    name = getattr(metric, "__name__", "")
    other_columns = ("rank", "model", "family", "aic", "p_value", "tied", "status", "reason")
    reserved_names = {*NAMED_METRICS, *other_columns}
    return name if name.isidentifier() and name not in reserved_names else "score"


def validate_metric(metric: Metric | None) -> Metric | None:
    """Return `metric`, with a name in lower case.

    Raises `InputError` for an unknown name, or for a function that does not take (y_true, y_pred)
    or for which higher is better.
    """
    if metric is None:
        return None
    if isinstance(metric, str) and metric.lower() in NAMED_METRICS:
        return metric.lower()
    if not callable(metric):
        raise InputError(
            f"metric must be one of {', '.join(NAMED_METRICS)} or a function (y_true, y_pred); "
            f"got {metric!r}."
        )
    try:
        perfect_score, poor_score = _probe_metric(metric)
    except TypeError as error:
        raise InputError(
            f"metric must take (y_true, y_pred) and return a number: {error}"
        ) from error
    if perfect_score > poor_score:
        raise InputError(
            f"Lower must be better, but {get_metric_name(metric)} scores {perfect_score:g} for a "
            f"perfect forecast and {poor_score:g} for a poor one. Pass its negation as metric."
        )
    return metric


def _probe_metric(metric: Callable[[FloatArray, FloatArray], float]) -> tuple[float, float]:
    """Return the scores of a perfect forecast, and of one with errors of both signs."""
    y_true = np.array([2.0, 3.0, 50.0, 400.0])
    return float(metric(y_true, y_true)), float(metric(y_true, np.array([2.5, 1.0, 90.0, 170.0])))


def _compute_scales(y: FloatArray, m: int) -> tuple[float, float]:
    """Return the MASE and RMSSE scales of the training values `y`, or NaNs if they are zero.

    They are the mean absolute and the root mean squared difference at lag `m`. If `y` has no such
    pair, the differences of consecutive observations are used.
    """
    differences = np.abs(y[m:] - y[:-m])
    differences = differences[~np.isnan(differences)]
    if not len(differences):
        differences = np.abs(np.diff(y[~np.isnan(y)]))
    scale = float(differences.mean()) if len(differences) else 0.0
    if not scale > ROUNDING_TOLERANCE * np.nanmax(np.abs(y)):
        return np.nan, np.nan
    return scale, scale * float(np.sqrt(np.mean((differences / scale) ** 2)))
