"""Hyperband (Li et al. 2018): successive halving of random candidates, in several brackets.

keras-tuner's oracle cannot rank the candidates of several studies together, and promotes failures.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from selection.models.family import Evaluate

HYPERBAND_FACTOR = 3


def run_hyperband(candidates: Sequence[Any], epochs: int, evaluate: Evaluate) -> None:
    """Divide `candidates` among brackets, and evaluate one round of every bracket at a time.

    With s reductions left, a bracket trains for `epochs` / HYPERBAND_FACTOR**s epochs.
    """
    remaining, sizes = iter(candidates), compute_bracket_sizes(len(candidates), epochs)
    brackets = {
        reductions: list(itertools.islice(remaining, sizes[reductions]))
        for reductions in reversed(range(len(sizes)))
    }
    while batch := [
        replace(candidate, epochs=math.ceil(epochs / HYPERBAND_FACTOR**reductions))
        for reductions, bracket in brackets.items()
        for candidate in bracket
    ]:
        scores = iter(evaluate(batch))
        brackets = {
            reductions - 1: _select_promoted(bracket, [next(scores) for _ in bracket])
            for reductions, bracket in brackets.items()
            if reductions
        }


def _select_promoted[T](candidates: Sequence[T], scores: Sequence[float]) -> list[T]:
    """Return the best third of `candidates`, or at least one, except those that failed."""
    indices = [index for index, score in enumerate(scores) if math.isfinite(score)]
    count = max(len(candidates) // HYPERBAND_FACTOR, 1)
    return [candidates[index] for index in sorted(indices, key=scores.__getitem__)[:count]]


def compute_bracket_sizes(trial_count: int, epochs: int) -> list[int]:
    """Return the number of trials that start in each Hyperband bracket. Bracket s has s reductions.

    The proportions are those of Li et al. (2018), with as many brackets as `trial_count` can fill.
    """

    def compute_standard_sizes(bracket_count: int) -> list[int]:
        return [
            math.ceil(bracket_count / (s + 1) * HYPERBAND_FACTOR**s) for s in range(bracket_count)
        ]

    bracket_count = 2 if min(trial_count, epochs) >= HYPERBAND_FACTOR else 1
    while (
        bracket_count > 1
        and sum(compute_standard_sizes(bracket_count + 1)) <= trial_count
        and HYPERBAND_FACTOR**bracket_count <= epochs
    ):
        bracket_count += 1
    ends = np.cumsum([0, *compute_standard_sizes(bracket_count)])
    return np.diff(ends * trial_count // ends[-1]).tolist()
