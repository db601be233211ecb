"""Training: the examples of each kind of series, the trees, and their out-of-sample errors."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from selection.base.deadline import check_deadline
from selection.base.errors import FitError
from selection.features.lags import Examples, FeatureSchema
from selection.features.sampling import TOO_FEW_EXAMPLES, sample_examples, sample_series
from selection.features.window import Window
from selection.models.boosting.candidate import BoostingCandidate
from selection.models.boosting.errors import ErrorModel
from selection.models.boosting.trees import Trees
from selection.preprocessing.cleaning import clean_window
from selection.preprocessing.prior_effects import remove_prior_effects
from selection.preprocessing.sparsity import is_erratic
from selection.preprocessing.target import MAX_HISTORY_STEPS, Target
from selection.preprocessing.windows import AdjustedWindow

# Sparse series have their own trees, which forecast the mean where the others forecast the median.
DENSE, SPARSE = KINDS = ("dense", "sparse")
BASE_ROW_COUNT = 10_000  # examples of each kind, plus ROWS_PER_SERIES for each of its series
ROWS_PER_SERIES = 20
MAX_DEFAULT_TREES = 120
SPARSE_CAPACITY = 1 / 8  # Sparse demand is mostly noise, so it gets fewer and smaller trees.
HUBER_THRESHOLD = 1.345  # standard deviations of the winsorized targets (Huber 1964)
# For out-of-sample errors, time is cut into this many blocks, which are held out alternately. They
# are long, so that few held-out examples overlap a training example.
BLOCK_COUNT = 8


def classify_window(window: Window) -> str:
    """Return the one of KINDS that `window` has."""
    y = window.y[-MAX_HISTORY_STEPS:]
    return SPARSE if is_erratic(y, window.season_length) else DENSE


def adjust_window(window: Window) -> AdjustedWindow:
    """Return `window` cleaned, and without the effects that the trees would shrink or misplace."""
    return remove_prior_effects(window, clean_window(window))


def transform_target(window: Window, kind: str) -> Target:
    """Return `window` as input for trees of `kind`. Raises `FitError` if it has no observations."""
    return Target.from_adjusted_window(adjust_window(window), kind == DENSE).mask_closures()


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The examples of the series of one kind."""

    kind: str
    schema: FeatureSchema
    examples: Examples
    series_count: int

    @classmethod
    def from_windows(
        cls, windows: Sequence[Window], kind: str, horizon: int, seed: int
    ) -> TrainingSet:
        """Sample `windows`. Raises `FitError` if they have too few values that vary."""
        windows = [transform_target(window, kind).window for window in windows]
        schema = FeatureSchema.from_windows(windows)
        row_count = BASE_ROW_COUNT + ROWS_PER_SERIES * len(windows)
        examples = sample_examples(schema, windows, horizon, row_count, seed)
        return cls(kind, schema, examples, len(windows))

    def train_trees(self, candidate: BoostingCandidate, examples: Examples | None = None) -> Trees:
        """Train the trees of `candidate` on `examples`, by default all."""
        check_deadline()
        examples = examples or self.examples
        targets = examples.targets
        capacity = len(targets) ** 0.5 * (1 if self.kind == DENSE else SPARSE_CAPACITY)
        return Trees.from_training(
            examples.features,
            targets,
            candidate.trees or min(round(4 * capacity), MAX_DEFAULT_TREES),
            examples.weights,
            objective="huber" if self.kind == DENSE else "l2",
            alpha=HUBER_THRESHOLD * targets.clip(*np.quantile(targets, [0.01, 0.99])).std() or 1.0,
            extra_trees=True,
            num_leaves=candidate.leaves or int(np.clip(capacity / 6, 4, 31)),
            learning_rate=candidate.learning_rate,
            min_data_in_leaf=candidate.min_leaf,
            feature_fraction=candidate.feature_fraction,
            max_depth=candidate.max_depth,
            bagging_fraction=candidate.bagging_fraction,
            bagging_freq=int(candidate.bagging_fraction < 1),
            lambda_l1=candidate.lambda_l1,
            lambda_l2=candidate.lambda_l2,
            seed=candidate.seed % 2**31,
        )

    def fit_error_model(self, candidate: BoostingCandidate) -> ErrorModel:
        """Return the model of the errors of `candidate`, by two-fold blocked cross-validation."""
        times, ranks = np.unique(self.examples.times, return_inverse=True)
        folds = ranks * min(BLOCK_COUNT, len(times)) // len(times) % 2
        outputs = np.empty(len(folds))
        for is_held_out in (folds == 0, folds == 1):
            trees = self.train_trees(candidate, self.examples.select_rows(~is_held_out))
            outputs[is_held_out] = trees.predict(self.examples.features[is_held_out])
        return ErrorModel.from_errors(self.examples, outputs, self.series_count)


def build_training_sets(windows: Sequence[Window], horizon: int, seed: int) -> list[TrainingSet]:
    """Return a set for each kind that has enough data. Raises `FitError` if none has."""
    windows_by_kind: dict[str, list[Window]] = {}
    for window in sample_series(windows, seed):
        if not np.isnan(window.y[-MAX_HISTORY_STEPS:]).all():
            windows_by_kind.setdefault(classify_window(window), []).append(window)
    training_sets = []
    for kind, members in sorted(windows_by_kind.items()):
        with suppress(FitError):
            training_sets.append(TrainingSet.from_windows(members, kind, horizon, seed))
    if not training_sets:
        raise FitError(TOO_FEW_EXAMPLES)
    return training_sets
