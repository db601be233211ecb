"""The keras-tuner oracles, each adapted to use exactly the requested number of trials.

Only this module uses keras-tuner's private members, which is why setup.cfg bounds its version. The
oracles are subclassed inside functions because keras-tuner is imported lazily.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from selection.models.neural import backend

OBJECTIVE = "error"
# Fraction of trials that are random. The default of three per hyperparameter would make a typical
# search entirely random.
BAYESIAN_RANDOM_FRACTION = 1 / 3
# Sampling stops after this many consecutive duplicates per trial. The probability of stopping with
# an untried point left is then at most exp(-20).
MAX_COLLISIONS_PER_TRIAL = 20


def create_oracle(tuner: str, space: Any, trial_count: int, seed: int, directory: Path) -> Any:
    """Return an oracle over the `HyperParameters` `space`, which writes to `directory`."""
    keras_tuner = backend.import_keras_tuner()
    settings = {
        "objective": keras_tuner.Objective(OBJECTIVE, "min"),
        "hyperparameters": space,
        "seed": seed or 1,  # 0 would mean unseeded
    }
    create = {
        "random": _create_random_oracle,
        "bayesian": _create_bayesian_oracle,
        "grid": _create_grid_oracle,
    }[tuner]
    oracle = create(keras_tuner.oracles, trial_count, settings)
    oracle.verbose = 0
    oracle._max_collisions = MAX_COLLISIONS_PER_TRIAL * trial_count
    oracle._set_project_dir(directory.parent, directory.name)
    return oracle


def _create_random_oracle(oracles: Any, trial_count: int, settings: Mapping[str, Any]) -> Any:
    return oracles.RandomSearchOracle(max_trials=trial_count, **settings)


def _create_bayesian_oracle(oracles: Any, trial_count: int, settings: Mapping[str, Any]) -> Any:
    class DeduplicatingBayesianOracle(oracles.BayesianOptimizationOracle):
        def populate_space(self, trial_id: str) -> Any:
            response = super().populate_space(trial_id)
            is_duplicate = response["values"] and self._duplicate(response["values"])
            return self._random_populate_space() if is_duplicate else response

    initial_point_count = max(round(trial_count * BAYESIAN_RANDOM_FRACTION), 2)
    return DeduplicatingBayesianOracle(
        max_trials=trial_count, num_initial_points=initial_point_count, **settings
    )


def _create_grid_oracle(oracles: Any, trial_count: int, settings: Mapping[str, Any]) -> Any:
    class ParallelGridOracle(oracles.GridSearchOracle):
        """Proposes all trials at once. The base class waits for each trial to end."""

        def populate_space(self, trial_id: str) -> Any:
            self._populate_next = self.start_order[-1:]
            return super().populate_space(trial_id)

    return ParallelGridOracle(max_trials=trial_count, **settings)
