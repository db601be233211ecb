"""LightGBM, single-threaded, silent and deterministic."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from selection.base.arrays import FloatArray
from selection.base.errors import InputError
from selection.base.side_effects import import_without_side_effects

if TYPE_CHECKING:
    from lightgbm import Booster

FIXED_PARAMETERS = {
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
    "max_bin": 63,
    "bin_construct_sample_cnt": 2_000,
    "enable_bundle": False,
}


def import_lightgbm() -> Any:
    """Return the module. Raises `InputError` if its shared library cannot be loaded."""
    try:
        return import_without_side_effects("lightgbm")
    except OSError as error:
        raise InputError(
            "Boosting needs LightGBM, which needs the OpenMP library. Install it with `apt install "
            "libgomp1`, `dnf install libgomp` or `brew install libomp`. Loading LightGBM failed "
            f"with: {str(error).partition('\n')[0]}"
        ) from error


@dataclass(frozen=True, eq=False)
class Trees:
    """A trained LightGBM model."""

    booster: Booster

    @classmethod
    def from_training(
        cls,
        features: FloatArray,
        targets: FloatArray,
        tree_count: int,
        weights: FloatArray | None = None,
        **parameters: object,
    ) -> Trees:
        """Train `tree_count` trees with row `weights` and LightGBM's `parameters`."""
        lightgbm = import_lightgbm()
        dataset = lightgbm.Dataset(features, targets, weight=weights)
        return cls(lightgbm.train(FIXED_PARAMETERS | parameters, dataset, tree_count))

    @classmethod
    def from_array(cls, array: NDArray[np.uint8]) -> Trees:
        """Return the trees that `to_array` saved."""
        return cls(import_lightgbm().Booster(model_str=array.tobytes().decode()))

    def to_array(self) -> NDArray[np.uint8]:
        """Return LightGBM's text format, as bytes."""
        return np.frombuffer(self.booster.model_to_string().encode(), np.uint8)

    def predict(self, features: FloatArray) -> FloatArray:
        """Return the output (rows,) for `features` (rows, columns)."""
        return np.asarray(self.booster.predict(features, num_threads=1))
