"""The model and the estimates that a leaderboard row used on each fold."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from selection.base.errors import InputError
from selection.base.failures import Failure
from selection.ensemble.combination import Combination
from selection.evaluation.trials import Trial, build_trials
from selection.evaluation.windows import build_fold_windows, build_full_window
from selection.features.window import Window
from selection.models.logit import LogitFit
from selection.models.protocol import FittedModel, LocalModel
from selection.models.refits import backtest_local, catch_fit_error, fit_block, split_refit_blocks
from selection.models.registry import get_candidate_model
from selection.ranking.holdout import drop_holdout
from selection.results.run import Run

REPRODUCTION_TOLERANCE = 1e-6  # relative to the largest forecast of the fold


class FoldModel(NamedTuple):
    """One fold of a row."""

    model: str
    parameters: dict[str, Any]
    estimation_fold: int | None = None  # the one-based fold whose window gave `parameters`
    reproduced: bool | None = None  # whether the new fit gives the saved forecasts


def build_backtest_windows(run: Run) -> list[Window]:
    """Return the training window of each fold of the only series of `run`, as it was searched."""
    series_run = run.single_series
    data = drop_holdout(series_run.searched_data, run.settings.holdout)
    return build_fold_windows(data, build_full_window(data), series_run.ranking.folds)


def build_fold_model_table(run: Run, name: str) -> pd.DataFrame:
    """Return the table of `SearchResult.get_fold_models` for the row `name`."""
    leaderboard = run.single_series.ranking
    row, fold_count = leaderboard.get_usable_row(name), len(leaderboard.folds)
    if isinstance(row.candidate, Combination):
        fold_models = _list_combination_weights(row, fold_count)
    elif isinstance(model := get_candidate_model(row.candidate), LocalModel):
        with np.errstate(all="ignore"):
            fold_models = list(_refit_local_model(model, row, build_backtest_windows(run)))
    else:
        fold_models = [FoldModel(name, {}) for _ in range(fold_count)]
    table = pd.DataFrame(fold_models).astype({"estimation_fold": "Int64", "reproduced": "boolean"})
    table.insert(0, "fold", range(1, fold_count + 1))
    table.insert(1, "origin", leaderboard.origin_times)
    return table


def _list_combination_weights(row: Trial, fold_count: int) -> list[FoldModel]:
    """Return the saved nonzero weights of the combination `row` on each fold."""
    if not row.fold_weights:
        raise InputError(
            f"This run was saved without the weights of {row.metadata.name} on each fold. Search "
            "again, or pass the name of one of its members."
        )
    weights = pd.DataFrame(row.fold_weights).sort_index(axis="columns")
    return [
        FoldModel(row.metadata.name, weights.loc[index].loc[lambda w: w > 0].to_dict(), index + 1)
        for index in range(fold_count)
    ]


def _refit_local_model(
    model: LocalModel[Any], row: Trial, windows: Sequence[Window]
) -> Iterator[FoldModel]:
    """Fit `row` as its backtest did, and compare a repeat of that backtest with the saved one."""
    fits: list[FittedModel] = []
    for block in split_refit_blocks(windows):
        block_fits = catch_fit_error(fit_block, model, row.candidate, block)
        if isinstance(block_fits, Failure):
            raise InputError(
                f"{row.metadata.name} can no longer be fitted on fold {len(fits) + 1}: "
                f"{block_fits}. Search again."
            )
        fits += block_fits
    forecasts = backtest_local(model, [row.candidate], windows)
    (repeated,) = build_trials([row.candidate], windows, forecasts, 1, row.forecasts.shape[1])
    errors = np.abs(repeated.forecasts - row.forecasts).max(axis=1)
    is_reproduced = errors <= REPRODUCTION_TOLERANCE * np.abs(row.forecasts).max(axis=1)
    for index, fit in enumerate(fits):
        if not index or fit is not fits[index - 1]:
            name = getattr(fit, "resolved_name", None) or getattr(fit, "name", None)
            if not name and any(forecasts[index].choices):
                name = _resolve_name(model, row, windows[index])
            name = (name or row.metadata.name) + ", logit" * isinstance(fit, LogitFit)
            estimation_fold = index + 1
        yield FoldModel(
            str(name), _get_parameters(fit), estimation_fold, bool(is_reproduced[index])
        )


def _resolve_name(model: LocalModel[Any], row: Trial, window: Window) -> str:
    """Return the name that `row` would have if `window` were all the data."""
    metadata_window = window.extend_horizon(window.known[:0])
    return backtest_local(model, [row.candidate], [metadata_window])[0].metadata[0].name


def _get_parameters(fit: FittedModel) -> dict[str, Any]:
    """Return the parameters of `fit`, with the power of a Box-Cox transform other than the log."""
    power = fit.transform.power
    return {**fit.params, **({"boxcox_lambda": power} if power else {})}
