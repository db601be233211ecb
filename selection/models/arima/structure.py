"""The transform, differencing and regressors that all orders of a sweep share on one window."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from selection.base.arrays import FloatArray, IntArray
from selection.features.transforms import Transform
from selection.features.window import Window
from selection.models.arima.differencing import apply_differencing
from selection.preprocessing.extrapolation import clip_future_regressors

# A regressor is dropped if less than this fraction of its norm remains after differencing and after
# projecting out the preceding regressors.
MIN_INDEPENDENT_FRACTION = 1e-8


@dataclass(frozen=True, order=True)
class InterventionTerm:
    """A regressor that is 1 at `step` of the full series, and for a level shift ever after."""

    step: int
    kind: str  # "pulse" or "level_shift"
    time_label: str

    @property
    def name(self) -> str:
        return f"{self.kind}[{self.time_label}]"

    def build_column(self, steps: IntArray) -> FloatArray:
        """Return the values at `steps` (n,), with shape (n, 1)."""
        is_active = steps == self.step if self.kind == "pulse" else steps >= self.step
        return is_active[:, None].astype(float)


@dataclass(frozen=True)
class Structure:
    """A `SweepConfig` resolved on one window: the whole model except for its ARMA orders."""

    d: int
    D: int
    m: int
    transform: Transform
    harmonics: tuple[tuple[int, int], ...] = ()  # (season, Fourier pairs)
    dropped_columns: frozenset[int] = frozenset()  # indices into `get_column_names`
    unselected_columns: frozenset[int] = frozenset()  # those that a selection left out
    interventions: tuple[InterventionTerm, ...] = ()

    @property
    def omitted_columns(self) -> frozenset[int]:
        return self.dropped_columns | self.unselected_columns

    @property
    def startup_length(self) -> int:
        """The d + mD leading observations that differencing removes."""
        return self.d + self.D * self.m

    @property
    def constant_name(self) -> str | None:
        """The meaning of a constant at this differencing, or None if none is allowed."""
        return {0: "mean", 1: "drift"}.get(self.d + self.D)

    def apply_differencing(self, values: FloatArray) -> FloatArray:
        return apply_differencing(values, self.d, self.D, self.m)

    def get_column_names(self, window: Window) -> list[str]:
        """Return the names of all known regressors, interventions and Fourier terms."""
        fourier_names = [
            f"{function}{k}[{season}]"
            for season, pair_count in self.harmonics
            for k in range(1, pair_count + 1)
            for function in ("sin", "cos")
        ]
        return [*window.known_names, *(term.name for term in self.interventions), *fourier_names]

    def get_known_names(self, window: Window) -> tuple[str, ...]:
        """Return the names of the known regressors in use."""
        omitted = self.omitted_columns
        return tuple(name for i, name in enumerate(window.known_names) if i not in omitted)

    def get_interventions(self, window: Window) -> list[InterventionTerm]:
        """Return the interventions in use."""
        terms = enumerate(self.interventions, len(window.known_names))
        return [term for i, term in terms if i not in self.dropped_columns]

    def get_regressor_names(self, window: Window, has_constant: bool) -> list[str]:
        """Return the names of the regressors in use, the constant first if `has_constant`."""
        kept_names = [
            name
            for i, name in enumerate(self.get_column_names(window))
            if i not in self.omitted_columns
        ]
        return [str(self.constant_name)] * has_constant + kept_names

    def build_regressors(
        self, window: Window, has_constant: bool, is_differenced: bool = False
    ) -> FloatArray:
        """Return the regressors (n + horizon, k), as in `get_regressor_names`.

        If `is_differenced`, they lose their first `startup_length` rows.
        """
        d, D = (self.d, self.D) if is_differenced else (0, 0)
        steps = np.arange(len(window.known)) + window.start
        blocks = [steps[:, None].astype(float) ** (self.d + self.D)] if has_constant else []
        blocks.append(clip_future_regressors(window))
        blocks += [term.build_column(steps) for term in self.interventions]
        blocks = [apply_differencing(block, d, D, self.m) for block in blocks]
        steps = steps[d + D * self.m :]
        blocks += [
            _compute_fourier_terms(season, pair_count, d, D, self.m)[steps % season]
            for season, pair_count in self.harmonics
        ]
        columns = np.concatenate(blocks, axis=1)
        if omitted := self.omitted_columns:
            return np.delete(columns, [i + has_constant for i in omitted], axis=1)
        return columns


@lru_cache(maxsize=32)
def _compute_fourier_terms(season: int, pair_count: int, d: int, D: int, m: int) -> FloatArray:
    """Return one cycle (season, 2 * pair_count) of each harmonic's differenced sine and cosine."""
    steps = np.arange(-d - D * m, season)
    angles = 2 * np.pi * (np.outer(steps, np.arange(1, pair_count + 1)) % season) / season
    terms = np.stack([np.sin(angles).round(15), np.cos(angles)], axis=2).reshape(len(steps), -1)
    return apply_differencing(terms, d, D, m)


def find_redundant_columns(structure: Structure, window: Window) -> frozenset[int]:
    """Return the indices of regressors that are constant, collinear or removed by differencing."""
    if not structure.get_column_names(window):
        return frozenset()
    has_constant = structure.constant_name is not None
    y = window.y[: np.flatnonzero(~np.isnan(window.y))[-1] + 1]
    undifferenced = structure.build_regressors(window, has_constant)[: len(y)]
    columns = structure.apply_differencing(undifferenced)
    is_complete = ~np.isnan(structure.apply_differencing(y))
    if is_complete.sum() > columns.shape[1]:
        columns = columns[is_complete]
    basis, rank, dropped = np.empty(columns.T.shape), 0, set()
    raw_norms = np.linalg.norm(undifferenced, axis=0)
    for index, residual in enumerate(columns.T.copy()):
        for _ in range(2):  # Gram-Schmidt needs a second pass to be accurate.
            residual -= (basis[:rank] @ residual) @ basis[:rank]
        norm = np.linalg.norm(residual)
        if norm > MIN_INDEPENDENT_FRACTION * raw_norms[index]:
            basis[rank], rank = residual / norm, rank + 1
        else:
            dropped.add(index - has_constant)
    return frozenset(dropped)
