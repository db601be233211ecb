"""Infer from a series' name and units whether totals and percentages are meaningful."""

import re
from dataclasses import dataclass

import numpy as np

from selection.data import TimeSeries

# Temperatures have an arbitrary zero, and a percentage of a percentage is misleading. Neither can
# be summed.
NON_ADDITIVE_UNITS = re.compile(
    r"[°º℃℉%]|^[CF]$|\b(deg(rees?)? ?[cf]?|celsius|fahrenheit|kelvin|per ?cent)\b", re.IGNORECASE
)
NON_ADDITIVE_NAMES = re.compile(
    r"temperatur|(?<![a-z])(temp|tmin|tmax|tavg)(?![a-z])|°", re.IGNORECASE
)


@dataclass(frozen=True)
class Measure:
    """The units of a series, and the operations that are valid for its values."""

    units: str
    is_additive: bool  # True for sales, and False for temperatures.
    is_ratio_scale: bool  # Whether changes and errors may be given as percentages.

    @classmethod
    def from_series(cls, data: TimeSeries, units: str) -> Measure:
        is_non_additive = NON_ADDITIVE_UNITS.search(units) or NON_ADDITIVE_NAMES.search(data.name)
        return cls(
            units, not is_non_additive, not is_non_additive and not np.any(data.y.to_numpy() < 0)
        )

    def append_units(self, text: str) -> str:
        return f"{text} {self.units}".strip()
