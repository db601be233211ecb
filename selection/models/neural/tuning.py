"""Hyperparameter search: keras-tuner proposes trials in rounds, and receives their scores.

A round depends only on the seed and the earlier scores, never on the number of workers.
"""

import itertools
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from search_spaces import KerasModel, Recurrent
from search_spaces.ranges import get_extremes
from search_spaces.training_settings import DEFAULT_EPOCHS
from selection.models.family import Evaluate, SearchContext
from selection.models.lagged.config import resolve_lag_settings
from selection.models.neural.hyperband import run_hyperband
from selection.models.neural.study import SearchDomain, Study


def count_trials(space: KerasModel | Recurrent, context: SearchContext) -> int:
    """Return the expected number of trials. Raises `InputError` if `space` is infeasible."""
    resolve_lag_settings(space, context)
    return space.trials or 1


def build_epoch_axis(space: KerasModel | Recurrent, default: int = DEFAULT_EPOCHS) -> Any:
    """Return the values to search for `epochs`. Hyperband uses only the largest, as its budget."""
    epochs = space.epochs or (default,)
    return get_extremes(epochs)[1:] if space.tuner == "hyperband" else epochs


def run_tuner(
    tuner: str, domains: Sequence[SearchDomain], trial_count: int, seed: int, evaluate: Evaluate
) -> None:
    """Divide `trial_count` evenly among `domains`, and pass each round to `evaluate`."""
    seeds = np.random.SeedSequence(seed % 2**32).generate_state(len(domains)).tolist()
    trial_counts = map(len, np.array_split(range(trial_count), len(domains)))
    oracle_name = tuner
    if tuner == "hyperband":  # Its brackets need all their random candidates at once.
        oracle_name = "random"
        domains = [replace(item, max_round_size=None) for item in domains]
    # keras-tuner always writes its trials to disk, and reloads any that it finds there.
    with tempfile.TemporaryDirectory(prefix="sweepcast-") as directory:
        studies = [
            Study(oracle_name, domain, count, seeds[index], Path(directory, str(index)))
            for index, (domain, count) in enumerate(zip(domains, trial_counts, strict=True))
        ]
        if tuner == "hyperband":
            rows = itertools.zip_longest(*(study.propose_candidates() for study in studies))
            candidates = list(dict.fromkeys(filter(None, itertools.chain(*rows))))
            run_hyperband(candidates, candidates[0].epochs, evaluate)
            return
        while any(proposals := [study.propose_candidates() for study in studies]):
            scores = iter(evaluate(list(itertools.chain(*proposals))))
            for study, candidates in zip(studies, proposals, strict=True):
                study.report_scores([next(scores) for _ in candidates])
