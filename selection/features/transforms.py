"""Log, Box-Cox and square-root transforms, estimated on a training window only."""

from dataclasses import dataclass

import numpy as np

from search_spaces.settings import TransformSetting
from selection.base.arrays import FloatArray, interpolate_gaps
from selection.base.errors import FitError

# Box-Cox powers to search. Below 0 the inverse has a pole, and above 1 it amplifies growth.
POWERS = np.linspace(0, 1, 21)


@dataclass(frozen=True)
class Transform:
    """The Box-Cox transform (y^power - 1) / power. Power 0 is the log, and None the identity."""

    power: float | None

    @property
    def name_suffix(self) -> str:
        """The suffix that this transform adds to a model name."""
        if self.power is None:
            return ""
        return format_transform_suffix("boxcox" if self.power else "log")

    def apply(self, y: FloatArray) -> FloatArray:
        """Return the transformed `y`. Raises `FitError` if the transform needs positive values."""
        if self.power is None:
            return y
        _require_positive(y)
        return np.log(y) if self.power == 0 else np.expm1(self.power * np.log(y)) / self.power

    def invert(self, values: FloatArray) -> FloatArray:
        """Return `values` on the original scale, where a transformed mean becomes a median.

        Unless the transform is the identity, the result is non-negative.
        """
        if self.power is None:
            return values
        with np.errstate(over="ignore"):
            if self.power == 0:
                return np.exp(values)
            return np.maximum(self.power * values + 1, 0) ** (1 / self.power)


IDENTITY = Transform(None)


@dataclass(frozen=True)
class RootTransform:
    """The square root, which stabilizes the variance of counts, or else the identity."""

    is_square_root: bool

    @classmethod
    def from_values(cls, y: FloatArray) -> RootTransform:
        """Return the square root unless `y` has a negative value."""
        return cls(not (y < 0).any())

    def transform_values(self, y: FloatArray) -> FloatArray:
        return np.sqrt(y) if self.is_square_root else y

    def restore_values(self, values: FloatArray) -> FloatArray:
        return np.maximum(values, 0) ** 2 if self.is_square_root else values


def choose_transform(setting: TransformSetting, y: FloatArray, season_length: int) -> Transform:
    """Return the transform of `setting`. For "boxcox", its power is estimated on the values `y`."""
    if setting is None:
        return IDENTITY
    _require_positive(y)
    if not isinstance(setting, str):
        return Transform(setting)
    return Transform(0.0 if setting == "log" else _estimate_guerrero_power(y, season_length))


def format_transform_suffix(setting: TransformSetting) -> str:
    """Return the suffix that the transform `setting` adds to a model name."""
    if isinstance(setting, float):
        return f", Box-Cox({setting})"
    return {None: "", "log": ", log", "boxcox": ", Box-Cox"}[setting]


def _require_positive(y: FloatArray) -> None:
    if (y <= 0).any():
        raise FitError("log and Box-Cox need values above zero")


def _estimate_guerrero_power(y: FloatArray, season_length: int) -> float:
    """Return the power that makes sd / mean^(1 - power) most stable over cycles (Guerrero 1993)."""
    cycle_length = max(season_length, 2)
    cycles = interpolate_gaps(y)[len(y) % cycle_length :].reshape(-1, cycle_length) / np.nanmean(y)
    deviations = cycles.std(axis=1)
    if len(cycles) < 2 or deviations.max() < 1e-12:
        return 1.0
    ratios = deviations / cycles.mean(axis=1) ** (1 - POWERS[:, None])
    variation = np.round(ratios.std(axis=1) / ratios.mean(axis=1), 9)
    return round(float(POWERS[::-1][variation[::-1].argmin()]), 2)
