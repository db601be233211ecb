"""Numeric features of the attributes that are constant for each series of a panel."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from selection.features.window import Window

MAX_CATEGORY_COUNT = 16  # The most frequent values of a text attribute each get an indicator.


@dataclass(frozen=True, eq=False)
class StaticEncoder:
    """Standardizes numeric attributes across a panel, and one-hot encodes text attributes."""

    moments: Mapping[str, Sequence[float]]  # mean and standard deviation, by attribute
    categories: Mapping[str, Sequence[str]]

    @classmethod
    def from_windows(cls, windows: Sequence[Window]) -> StaticEncoder:
        """Return the encoder of the attributes that vary among `windows`."""
        numbers: dict[str, list[float]] = defaultdict(list)
        texts: dict[str, Counter[str]] = defaultdict(Counter)
        for window in windows:
            for name, value in window.static.items():
                if isinstance(value, str):
                    texts[name][value] += 1
                elif math.isfinite(value):
                    numbers[name].append(value)
        return cls(
            {
                name: (float(np.mean(values)), float(np.std(values)))
                for name, values in numbers.items()
                if min(values) < max(values)
            },
            {
                name: [value for value, _ in counts.most_common(MAX_CATEGORY_COUNT)]
                for name, counts in texts.items()
                if len(counts) > 1
            },
        )

    def encode_columns(self, window: Window) -> dict[str, float]:
        """Return the features of `window` by name. A missing number is NaN."""
        features = {}
        for name, (mean, deviation) in self.moments.items():
            value = window.static.get(name, math.nan)
            features[f"static_{name}"] = (
                math.nan if isinstance(value, str) else (value - mean) / deviation
            )
        for name, categories in self.categories.items():
            features |= {
                f"static_{name}={c}": float(window.static.get(name) == c) for c in categories
            }
        return features
