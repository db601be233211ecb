"""The unit of backtesting work, and how a local model's folds are divided into such units."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from selection.features.window import Window
from selection.models.refits import split_refit_blocks


class FoldBlock(NamedTuple):
    """Consecutive windows of one series."""

    windows: list[Window]
    first_fold: int  # the one-based number of the first window's fold
    test_length: int  # the steps that a fold is scored on


class RefitTask(NamedTuple):
    """The folds that one worker call forecasts, from a refit up to a later one."""

    blocks: list[FoldBlock]  # one for each series
    training_windows: list[Window]  # of a global model; a local one trains on the block itself


def schedule_local_refits(
    windows: Sequence[Window], test_length: int, should_split: bool
) -> list[RefitTask]:
    """Return one task for each refit of a series if `should_split`, or else one for all of them."""
    blocks = split_refit_blocks(windows) if should_split else [list(windows)]
    first_folds = itertools.accumulate(map(len, blocks[:-1]), initial=1)
    return [
        RefitTask([FoldBlock(block, first_fold, test_length)], [])
        for block, first_fold in zip(blocks, first_folds, strict=True)
    ]
