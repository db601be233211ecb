"""Split any model's forecast into trend, season, regressors and holidays.

The method needs only `FittedModel.predict`, so it is the same for every family.
docs/method-forecasts.md gives the formulas.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from selection.base.arrays import BoolArray, FloatArray
from selection.base.side_effects import import_without_side_effects
from selection.features.seasonality import (
    SEASONAL_STRENGTH_THRESHOLD,
    compute_centered_moving_average,
    compute_seasonal_strength,
    fill_gaps,
)
from selection.features.window import Window
from selection.pipeline.feature_effects import (
    compute_reference_regressors,
    drop_holiday_effects,
    is_in_fixed_phase,
    mask_holiday_steps,
)
from selection.preprocessing import Timeline, get_calendar_step_days, preprocess_window
from selection.preprocessing.decomposition import select_main_period
from selection.preprocessing.features import has_encoding, is_screened
from selection.preprocessing.timeline import MIN_MONTH_DAYS

# Maps future known regressors (steps, columns) to a point forecast (steps,).
type Predict = Callable[[FloatArray], FloatArray]

EXTRA_CYCLES = 3  # Cycles forecast beyond the horizon, as the seasonal strength needs three.
# The weight of preprocessing's estimate of a holiday. It is small, so that it decides only where
# the forecast cannot, as for a holiday that is in the same week of every year.
PRIOR_WEIGHT = 1e-7


def decompose_forecast(
    predict: Predict,
    window: Window,
    known: FloatArray,
    regressor_names: Sequence[str],
    forecast: pd.Series,
) -> pd.DataFrame:
    """Return the parts of `forecast`, whose sum over the columns is `forecast`.

    `window` is the training window, and `known` has the future regressors of at least the steps of
    `forecast`. `regressor_names` are the known columns before one-hot encoding.
    """
    horizon, seasons = len(known), [m for m in window.seasons if m < len(window.y)]
    length = horizon + EXTRA_CYCLES * max(seasons, default=1)
    reference = np.tile(compute_reference_regressors(window), (length, 1))
    # A network's first steps depend slightly on the horizon, so they come from a separate call.
    base = np.append(predict(reference[:horizon]), predict(reference)[horizon:])
    columns = _group_columns(window.known_names, regressor_names)
    regressors = _attribute_regressors(predict, known, reference[:horizon], columns)
    ordinary, holidays = _separate_special_days(base, window, reference, seasons)
    trend = _estimate_trend(ordinary, seasons)[1]
    holiday_total = np.sum(list(holidays.values()), axis=0)
    parts = {"trend": trend, "seasonal": base - holiday_total - trend}
    holidays = {name: part for name, part in holidays.items() if part[: len(forecast)].any()}
    for kind, named_parts in (("regressor", regressors), ("holiday", holidays)):
        for name, part in named_parts.items():
            parts[f"{name} ({kind})" if name in parts else name] = part
    frame = pd.DataFrame({name: part[: len(forecast)] for name, part in parts.items()})
    frame.index = forecast.index
    # The trend also takes what calibration and reconciliation add to the model's own forecast.
    frame["trend"] = forecast - frame.drop(columns="trend").sum(axis=1)
    return frame


def _group_columns(
    encoded_names: Sequence[str], regressor_names: Sequence[str]
) -> dict[str, list[int]]:
    """Return the indices of each regressor's columns. A text column has one for each dummy."""
    columns: dict[str, list[int]] = {}
    for index, name in enumerate(encoded_names):
        owners = (owner for owner in regressor_names if f"{name}=".startswith(f"{owner}="))
        columns.setdefault(max(owners, key=len, default=name.partition("=")[0]), []).append(index)
    return columns


def _attribute_regressors(
    predict: Predict, known: FloatArray, reference: FloatArray, columns: Mapping[str, list[int]]
) -> dict[str, FloatArray]:
    """Return each regressor's share of predict(`known`) - predict(`reference`).

    The regressors move from `reference` to `known` one by one, in both the given and the reverse
    order. The mean of the two changes is the Shapley value, unless three regressors interact.
    """
    parts = {name: np.zeros(len(known)) for name in columns}
    changed = [name for name in columns if (known != reference)[:, columns[name]].any()]
    if not changed:
        return parts
    first, last = predict(reference), predict(known)
    for order in (changed, changed[::-1]):
        scenario, previous = reference.copy(), first
        for name in order:
            scenario[:, columns[name]] = known[:, columns[name]]
            current = last if name == order[-1] else predict(scenario)
            parts[name] += (current - previous) / 2
            previous = current
    return parts


def _separate_special_days(
    base: FloatArray, window: Window, known: FloatArray, seasons: Sequence[int]
) -> tuple[FloatArray, dict[str, FloatArray]]:
    """Return `base` without holidays and other special days, and the part of each holiday.

    `base` is the forecast for the regressors `known`. The special days are the holidays, and those
    on which preprocessing finds a calendar effect, such as a payday or the eve of a holiday.
    """
    step_days, n = get_calendar_step_days(window.grid), len(window.y)
    if step_days is None:
        return base, {}
    preprocessed, window = preprocess_window(window), window.extend_horizon(known)
    effects, timeline = preprocessed.effects, Timeline.from_window(window, step_days)
    calendar_effects = drop_holiday_effects(effects)
    full, partial = (item.compute_adjustment(window)[n:] for item in (effects, calendar_effects))
    level = np.full(len(base), np.nanmean(preprocessed.adjusted_values))  # for closed steps
    np.divide(base - full.shift, full.factor, out=level, where=full.factor > 0)
    prior = full.restore(level) - partial.restore(level)

    masks = {name: mask_holiday_steps(name, effects, timeline) for name in timeline.holiday_names}
    # Most months have a holiday, so a month is special only if preprocessing finds an effect.
    shares = {
        name: share[n:] * ((prior != 0) | (masks[name][n:] & (step_days < MIN_MONTH_DAYS)))
        for name, share in _share_steps(masks).items()
        if not is_in_fixed_phase(masks[name], window.season_length)
    }
    is_special = np.any([np.zeros(len(base)), *shares.values()], axis=0)
    # Every step over a day contains some special day of the month, but few weeks contain a date.
    screened = [
        feature
        for feature in filter(is_screened, effects.coefficients)
        if step_days <= 1 or (step_days <= 7 and has_encoding(feature, "date"))
    ]
    is_special |= effects.build_context(window).sum_features(dict.fromkeys(screened, 1.0))[n:] > 0
    if is_special.all() or not is_special.any():
        return base, {}
    main_period = max(select_main_period(seasons, n), window.season_length)
    filled = fill_gaps(np.where(is_special, np.nan, base), main_period)
    period = _estimate_trend(filled, [m for m in seasons if m <= main_period])[0]
    deviations = _estimate_deviations(base, is_special, period, prior)
    return base - deviations, {name: share * deviations for name, share in shares.items()}


def _share_steps(masks: Mapping[str, BoolArray]) -> dict[str, FloatArray]:
    """Return each holiday's share of each step. The nearest holidays share a step equally."""
    masks = {name: mask for name, mask in masks.items() if mask.any()}
    if not masks:
        return {}
    compute_distances = import_without_side_effects("scipy.ndimage").distance_transform_cdt
    distances = np.array([compute_distances(~mask) for mask in masks.values()])
    is_nearest = distances == distances.min(axis=0)
    return dict(zip(masks, is_nearest / is_nearest.sum(axis=0), strict=True))


def _estimate_deviations(
    values: FloatArray, is_special: BoolArray, m: int, prior: FloatArray
) -> FloatArray:
    """Return how far `values` are from trend and season at the steps `is_special`, and else 0.

    The deviations d minimize |(1 - B)(1 - B^m)(values - d)|² + PRIOR_WEIGHT |d - prior|², where B
    is the lag operator. That filter removes a linear trend and a season of period `m`.
    """
    sparse = import_without_side_effects("scipy.sparse")
    solve = import_without_side_effects("scipy.sparse.linalg").spsolve
    identity = sparse.eye_array(len(values), format="csr")
    differences = identity[1:] - identity[:-1]
    differences = differences[m:] - differences[:-m]
    design, deviations = differences[:, is_special], np.zeros(len(values))
    normal_matrix = design.T @ design + PRIOR_WEIGHT * sparse.eye_array(design.shape[1])
    target = design.T @ (differences @ values) + PRIOR_WEIGHT * prior[is_special]
    deviations[is_special] = solve(normal_matrix.tocsc(), target)
    # A forecast that ignores the special days leaves only rounding error and a trace of `prior`.
    tolerance = 1e-4 * np.abs(prior).max() + 1e-10 * np.abs(values).max()
    return np.where(np.abs(deviations) > tolerance, deviations, 0.0)


def _estimate_trend(values: FloatArray, seasons: Sequence[int]) -> tuple[int, FloatArray]:
    """Return the longest of `seasons` that `values` have, or 1, and the trend of `values`.

    The trend is the centered moving average over that period, extended linearly at both ends.
    """
    period, trend = 1, values
    for m in seasons:
        if compute_seasonal_strength(trend, m) > SEASONAL_STRENGTH_THRESHOLD:
            means = compute_centered_moving_average(values, m)
            steps = np.arange(1, m // 2 + 1)
            first = means[0] - steps[::-1] * (means[m] - means[0]) / m
            last = means[-1] + steps * (means[-1] - means[-1 - m]) / m
            period, trend = m, np.concatenate([first, means, last])
    return period, trend
