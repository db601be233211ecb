"""The settings that `Recurrent` and `KerasModel` share, which control training and tuning."""

from dataclasses import fields
from typing import Any

from search_spaces.errors import InputError
from search_spaces.lag_settings import LAG_KEYWORD_HINTS
from search_spaces.ranges import RANGE_TYPES
from search_spaces.settings import (
    make_enum_validator,
    make_integer_validator,
    make_optional_validator,
    parse_axis,
)

TUNERS = ("random", "bayesian", "hyperband", "grid")
DEFAULT_BATCH_SIZE = 32
DEFAULT_EPOCHS = 60
DEFAULT_PATIENCE = 10
DEFAULT_TRIAL_COUNT = 12
MAX_TRIAL_COUNT = 2_000

TRAINING_KEYWORD_HINTS = LAG_KEYWORD_HINTS | {
    **dict.fromkeys(("max_trials", "n_trials", "n_iter"), "Write trials=20."),
    "max_epochs": "Write epochs=50.",
    "early_stopping": "Write patience=10, or patience=None to run every epoch.",
}

validate_trial_count = make_optional_validator(make_integer_validator(1, MAX_TRIAL_COUNT))


def parse_training_settings(
    batch_size: object, epochs: object, patience: object, tuner: object
) -> dict[str, object]:
    """Return the validated value of each setting, by name."""
    validate_epochs = make_integer_validator(1, 10_000)
    return {
        "batch_size": parse_axis("batch_size", batch_size, make_integer_validator(1, 1_024)),
        "epochs": None if epochs is None else parse_axis("epochs", epochs, validate_epochs),
        "patience": make_optional_validator(validate_epochs)("patience", patience),
        "tuner": make_enum_validator(*TUNERS)("tuner", tuner),
    }


def reject_ranges_in_grid(space: Any) -> None:
    """Raise `InputError` if `space` has the grid tuner and a setting that is a range."""
    for field in fields(space) if space.tuner == "grid" else ():
        if isinstance(axis := getattr(space, field.name), RANGE_TYPES):
            raise InputError(
                f"tuner='grid' needs a list of values for each setting; {field.name} is {axis}. "
                "Pass a list, or use tuner='random'."
            )


def validate_grid_size(trial_count: int) -> int:
    """Return `trial_count`, the size of a grid. Raises `InputError` above MAX_TRIAL_COUNT."""
    if trial_count > MAX_TRIAL_COUNT:
        raise InputError(
            f"A search runs at most {MAX_TRIAL_COUNT:,} trials; this grid has up to "
            f"{trial_count:,}. Fix more settings to one value, or use tuner='bayesian'."
        )
    return trial_count
