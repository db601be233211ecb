"""An ask-and-tell interface to one keras-tuner oracle."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from search_spaces.ranges import Axis, FloatRange, IntRange, compute_quantile, count_values
from selection.base.side_effects import suppress_warnings
from selection.models.neural import backend
from selection.models.neural.oracles import OBJECTIVE, create_oracle

# Trials that the Bayesian oracle proposes in each round after its random initialization.
BAYESIAN_ROUND_SIZE = 2
# The oracle's Gaussian process would amplify the last bits of a score, which depend on the units.
SCORE_DECIMALS = 4
# A failure scores this much above the worst objective. The Bayesian oracle would treat inf as
# optimal, and the status FAILED would give it no information.
FAILURE_MARGIN = 0.1
# The oracle's names of a space's own settings differ from those of user-defined hyperparameters.
AXIS_PREFIX = "sweepcast/"


@dataclass(frozen=True)
class SearchDomain:
    """What one study searches, and how it converts a trial to a candidate."""

    axes: Mapping[str, Axis[Any]]  # the values of each of the space's own settings
    # Takes one value of each axis and the trial's `HyperParameters`, to which it may add entries.
    create_candidate: Callable[[Mapping[str, Any], Any], Any]
    # The user-defined keras-tuner hyperparameters that are known before the first trial.
    declared: Sequence[Any] = ()
    max_round_size: int | None = None  # of the random and grid tuners


class Study:
    """A search of one `SearchDomain`."""

    def __init__(
        self, tuner: str, domain: SearchDomain, trial_count: int, seed: int, directory: Path
    ) -> None:
        self._tuner, self._create_candidate = tuner, domain.create_candidate
        self._max_round_size = domain.max_round_size
        self._axes = {name: _sort_numbers(axis) for name, axis in domain.axes.items()}
        if not domain.declared:
            trial_count = int(min(trial_count, math.prod(map(count_values, self._axes.values()))))
        with _suppress_tuner_warnings():
            space = backend.import_keras_tuner().HyperParameters()
            for name, axis in self._axes.items():
                _declare_axis(space, AXIS_PREFIX + name, axis)
            space.merge(domain.declared)
            self._oracle = create_oracle(tuner, space, trial_count, seed, directory)
        self._running_trials: list[Any] = []
        self._score_scale = self._worst_objective = 0.0

    def propose_candidates(self) -> list[Any]:
        """Return the candidates of the next round of trials, or an empty list at the end."""
        # The Gaussian process cannot gain a dimension while one of its proposals is running.
        is_guided = self._tuner == "bayesian" and bool(self._oracle.trials)
        self._running_trials, candidates = [], []
        with _suppress_tuner_warnings():
            for slot in self._iterate_slots():
                if (trial := self._oracle.create_trial(f"slot {slot}")).status != "RUNNING":
                    break
                self._running_trials.append(trial)
                hp = trial.hyperparameters
                candidates.append(self._create_candidate(self._resolve_settings(hp.values), hp))
                if not is_guided:
                    self._oracle.update_space(hp)
        return candidates

    def report_scores(self, scores: Sequence[float]) -> None:
        """Record the `scores` of the last proposed trials, in the same order."""
        with _suppress_tuner_warnings():
            for trial, objective in zip(
                self._running_trials, self._compute_objectives(scores), strict=True
            ):
                self._oracle.update_trial(trial.trial_id, {OBJECTIVE: objective})
                trial.status = "COMPLETED"
                self._oracle.end_trial(trial)

    def _iterate_slots(self) -> Iterator[int]:
        """Yield one tuner id for each trial that the next round may hold."""
        if self._tuner != "bayesian":
            return itertools.islice(itertools.count(), self._max_round_size)
        has_started = bool(self._oracle.trials)
        return iter(range(BAYESIAN_ROUND_SIZE if has_started else self._oracle.num_initial_points))

    def _resolve_settings(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the value of each axis, from the oracle's `values` (see `_declare_axis`)."""
        settings = {}
        for name, axis in self._axes.items():
            value = values[AXIS_PREFIX + name]
            if isinstance(axis, tuple):
                value = axis[value]
            elif isinstance(axis, FloatRange):
                value = compute_quantile(axis, value)
            settings[name] = value
        return settings

    def _compute_objectives(self, scores: Sequence[float]) -> list[float]:
        """Return `scores` normalized and compressed by asinh, with a penalty for failures."""
        finite = [score for score in scores if math.isfinite(score)]
        self._score_scale = self._score_scale or min(filter(None, map(abs, finite)), default=0.0)
        scaled = {
            value: round(math.asinh(value / (self._score_scale or 1)), SCORE_DECIMALS)
            for value in finite
        }
        self._worst_objective = max([self._worst_objective, *scaled.values()])
        failure_objective = (self._worst_objective or math.asinh(1)) + FAILURE_MARGIN
        return [scaled.get(score, failure_objective) for score in scores]


def _sort_numbers(axis: Axis[Any]) -> Axis[Any]:
    """Sort a tuple of numbers, so that similar values have adjacent indices."""
    is_numeric = isinstance(axis, tuple) and all(isinstance(value, int | float) for value in axis)
    return tuple(sorted(axis)) if isinstance(axis, tuple) and is_numeric else axis


def _declare_axis(space: Any, name: str, axis: Axis[Any]) -> None:
    """Add `axis` to `space`: as an index of a tuple, a probability of a `FloatRange`, or an int."""
    match axis:
        case FloatRange():
            space.Float(name, 0, 1)
        case IntRange(low, high, log):
            space.Int(name, low, high, sampling="log" if log else "linear")
        case (_,):
            space.Fixed(name, 0)
        case _:
            space.Choice(name, list(range(len(axis))))


@contextmanager
def _suppress_tuner_warnings() -> Iterator[None]:
    """Hold the backend lock, and suppress keras-tuner's deprecation and convergence warnings."""
    with backend.LOCK, suppress_warnings(Warning):
        yield
