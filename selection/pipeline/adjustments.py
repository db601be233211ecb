"""What preprocessing removed from a training window, and what it adds back to the forecast."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from search_spaces.settings import make_integer_validator
from selection.base.errors import InputError
from selection.base.failures import Failure
from selection.ensemble.combination import Combination
from selection.evaluation.windows import build_full_window, encode_future_regressors
from selection.features.window import Window
from selection.models.preprocessed import preprocess_block
from selection.models.protocol import GlobalModel
from selection.models.refits import catch_fit_error, split_refit_blocks
from selection.models.registry import get_candidate_model
from selection.pipeline.fold_models import build_backtest_windows
from selection.preprocessing.effects import LENGTH_EFFECT_NAME, Adjustment, Effects
from selection.preprocessing.windows import AdjustedWindow
from selection.results.run import Run

FIXED_COLUMNS = ("value", "level_shifts", "outliers", "other", "adjusted")
ROUNDING_TOLERANCE = 1e-9  # A smaller change, relative to the value, is rounding error.


def build_adjustment_table(run: Run, fold: int | None, name: str | None) -> pd.DataFrame:
    """Return the table of `SearchResult.get_adjustments`."""
    return tabulate_adjustments(_preprocess_block(run, _get_block(run, fold), name))


def tabulate_adjustments(adjusted: AdjustedWindow) -> pd.DataFrame:
    """Return each value of `adjusted.source`, what was removed from it, and what remains.

    The effects are removed one after another, and each column holds the change that its step made.
    """
    source, y = adjusted.source, adjusted.source.y
    columns, remaining = {"value": y}, y
    for label, adjustment in _iterate_cumulative_adjustments(adjusted):
        factor, shift = adjustment.factor[: len(y)], adjustment.shift[: len(y)]
        values = np.divide(y - shift, factor, out=remaining.copy(), where=factor > 0)
        columns[label], remaining = remaining - values, values
    replacement = remaining - adjusted.window.y
    columns["outliers"] = np.where(adjusted.is_outlier, replacement, 0.0)
    columns["other"] = np.where(adjusted.is_outlier, 0.0, replacement)
    for label in columns.keys() - {"value"}:
        is_zero = np.isnan(y) | (np.abs(columns[label]) <= ROUNDING_TOLERANCE * np.abs(y))
        columns[label] = np.where(is_zero, 0.0, columns[label])
    return pd.DataFrame(columns | {"adjusted": adjusted.window.y}, source.times[: len(y)])


def build_forecast_adjustment_table(run: Run, fold: int | None, name: str | None) -> pd.DataFrame:
    """Return the table of `SearchResult.get_forecast_adjustments`."""
    block = _get_block(run, fold)
    if fold is None:
        future = encode_future_regressors(run.single_series.data, run.horizon)
        block = [block[0].extend_horizon(future)]
    adjusted = _preprocess_block(run, block, name)
    future_steps = slice(len(block[-1].y), None)
    adjustment = adjusted.adjustment[future_steps]
    return pd.DataFrame(
        {"factor": adjustment.factor, "shift": adjustment.shift}, block[-1].times[future_steps]
    )


def _get_block(run: Run, fold: int | None) -> list[Window]:
    """Return the windows from the last refit up to `fold`, or that of the latest data if None."""
    if fold is None:
        return [build_full_window(run.single_series.data)]
    windows = build_backtest_windows(run)
    return split_refit_blocks(windows[: make_integer_validator(1, len(windows))("fold", fold)])[-1]


def _preprocess_block(run: Run, block: list[Window], name: str | None) -> AdjustedWindow:
    """Return the last window of `block` as the row `name` receives it. None stands for ETS."""
    if name is None:
        return preprocess_block(block)[-1].without_regressors
    candidate = run.single_series.ranking.get_usable_row(name).candidate
    if isinstance(candidate, Combination):
        raise InputError(
            f"Each member of {name} has its own adjustments. Pass a member's name, such as "
            f"{candidate.members[0].name!r}."
        )
    model = get_candidate_model(candidate)
    if model.preprocess is None:
        return AdjustedWindow.from_values(block[-1], block[-1].y)
    if not isinstance(model, GlobalModel):
        return model.preprocess(block)[-1]
    adjusted = catch_fit_error(model.preprocess, candidate, block[-1])
    if isinstance(adjusted, Failure):
        raise InputError(f"{name} cannot use this window: {adjusted}. Pass another name or fold.")
    return adjusted


def _iterate_cumulative_adjustments(adjusted: AdjustedWindow) -> Iterator[tuple[str, Adjustment]]:
    """Yield each column's label, with the adjustment of that column and of all before it."""
    effects, source = adjusted.effects, adjusted.source
    partial = replace(effects, coefficients={}, cycle=Effects().cycle, utc_offset=None)
    if effects.is_length_adjusted:
        yield LENGTH_EFFECT_NAME, partial.compute_adjustment(source)
    if effects.utc_offset is not None:
        partial = replace(partial, utc_offset=effects.utc_offset)
        yield "clock changes", partial.compute_adjustment(source)
    if len(effects.cycle) > 1:
        partial = replace(partial, cycle=effects.cycle)
        yield f"cycle of {len(effects.cycle)} steps", partial.compute_adjustment(source)
    for name in dict.fromkeys(feature.name for feature in effects.coefficients):
        added = {key: value for key, value in effects.coefficients.items() if key.name == name}
        partial = replace(partial, coefficients=partial.coefficients | added)
        label = f"{name} (effect)" if name in FIXED_COLUMNS else name
        yield label, partial.compute_adjustment(source)
    yield "level_shifts", adjusted.adjustment
