"""Detection of pulses and level shifts in an array (Chen and Liu 1993, JASA 88, 284-297).

The model is y = interventions + ARIMA(0,1,1) with drift. It includes random walks and linear
trends, and approximates white noise, so that none of them needs an intervention. The differences
of y then have a tridiagonal Toeplitz covariance matrix, which the discrete sine transform (DST)
diagonalizes. So each generalized least squares (GLS) fit takes a few FFTs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist
from typing import Literal

import numpy as np

from selection.base.arrays import FloatArray

type InterventionKind = Literal["pulse", "level_shift"]
type _Term = tuple[InterventionKind, int]  # The kind, and the index among the observed values.

MIN_OBSERVATION_COUNT = 10
MAX_INTERVENTION_COUNT = 10
SIGNIFICANCE_LEVEL = 0.005  # For each kind, with a Bonferroni correction over the indices.
# The values of theta in (1 - B) y = (1 - theta B) e over which the likelihood is maximized.
THETA_GRID = np.linspace(-0.6, 0.9, 16)


@dataclass(frozen=True)
class Intervention:
    """A pulse adds `effect` at `index`. A level shift adds it at `index` and every later step."""

    index: int
    kind: InterventionKind
    effect: float
    standard_error: float

    @property
    def t_statistic(self) -> float:
        return self.effect / self.standard_error


def detect_interventions(y: FloatArray, critical_value: float | None = None) -> list[Intervention]:
    """Return the significant pulses and level shifts of `y`, by ascending index.

    `y` (n,) must be seasonally adjusted, and may have gaps. The most significant intervention is
    added and the model is estimated again, until no other is significant. Those that are not
    significant in the joint fit are then removed. A change at the first or last value is a pulse.
    `critical_value` is the smallest significant |t|, by default that of `compute_critical_value`.
    """
    indices = np.flatnonzero(~np.isnan(y))
    differences, drift = np.diff(y[indices]), np.diff(indices).astype(float)
    if len(indices) < MIN_OBSERVATION_COUNT or not differences.any():
        return []
    threshold = critical_value or compute_critical_value(len(indices))
    terms: list[_Term] = []
    fit = _GlsFit(differences, drift, terms)
    while len(terms) < min(MAX_INTERVENTION_COUNT, len(indices) // 4):
        term, t_statistic = fit.find_best_term()
        if t_statistic < threshold:
            break
        terms.append(term)
        fit = _GlsFit(differences, drift, terms)
    while terms and (t_statistics := np.abs(fit.effects) / fit.standard_errors).min() < threshold:
        del terms[t_statistics.argmin()]
        fit = _GlsFit(differences, drift, terms)
    interventions = [
        Intervention(int(indices[index]), kind, float(effect), float(error))
        for (kind, index), effect, error in zip(
            terms, fit.effects, fit.standard_errors, strict=True
        )
    ]
    return sorted(interventions, key=lambda intervention: intervention.index)


def compute_critical_value(n: int) -> float:
    """Return Student's two-sided SIGNIFICANCE_LEVEL / n quantile, by a Cornish-Fisher expansion."""
    z = NormalDist().inv_cdf(1 - SIGNIFICANCE_LEVEL / (2 * n))
    return z * (1 + (z**2 + 1) / (4 * (n - 3)))


def _apply_dst(values: FloatArray) -> FloatArray:
    """Return the orthonormal DST-I along the last axis. It is its own inverse."""
    n = values.shape[-1]
    padded = np.zeros((*values.shape[:-1], 2 * n + 2))
    padded[..., 1 : n + 1] = values
    return -np.sqrt(2 / (n + 1)) * np.fft.rfft(padded).imag[..., 1:-1]


@lru_cache(maxsize=32)
def _compute_ma_spectrum(n: int) -> tuple[FloatArray, FloatArray]:
    """Return the eigenvalues (thetas, n) and log determinants of the MA(1) covariance matrices."""
    thetas = THETA_GRID[:, None]
    eigenvalues = 1 + thetas**2 - 2 * thetas * np.cos(np.pi * np.arange(1, n + 1) / (n + 1))
    return eigenvalues, np.log(eigenvalues).sum(axis=1)


class _GlsFit:
    """The regression of `differences` on `drift` and `terms`, with MA(1) errors."""

    def __init__(self, differences: FloatArray, drift: FloatArray, terms: Sequence[_Term]) -> None:
        n = len(differences)
        patterns = np.zeros((len(terms), n + 1))
        for pattern, (kind, index) in zip(patterns, terms, strict=True):
            pattern[index : index + 1 if kind == "pulse" else None] = 1
        transformed = _apply_dst(np.vstack([differences, drift, np.diff(patterns)]))
        target, design = transformed[0], transformed[1:]
        eigenvalues, log_determinants = _compute_ma_spectrum(n)
        weighted = design / eigenvalues[:, None]  # (thetas, columns, n)
        covariances = np.linalg.inv(weighted @ design.T)
        coefficients = np.matvec(covariances, weighted @ target)
        residuals = target - coefficients @ design
        # The floor keeps the rounding errors of an exact fit from being significant.
        self._floor = 1e-12 * float(differences @ differences)
        square_sums = (residuals**2 / eigenvalues).sum(axis=1) + self._floor
        best = (n * np.log(square_sums) + log_determinants).argmin()

        self._theta, self._square_sum = THETA_GRID[best], square_sums[best]
        self._weighted = np.vstack([residuals[best] / eigenvalues[best], weighted[best]])
        self._covariance, self._degrees_of_freedom = covariances[best], n - len(design)
        variance = self._square_sum / self._degrees_of_freedom
        self.effects = coefficients[best, 1:]
        self.standard_errors = np.sqrt(variance * np.diag(self._covariance)[1:])

    def find_best_term(self) -> tuple[_Term, float]:
        """Return the term whose addition has the largest absolute t statistic, and that statistic.

        The error variance excludes the term's own contribution: Chen and Liu's omit-one method.
        """
        n, theta = self._weighted.shape[1], self._theta
        # The diagonal and the first off-diagonal of the inverse MA(1) covariance matrix.
        powers = 1 - (theta**2) ** np.arange(n + 2)
        diagonal = powers * powers[::-1] / (powers[1] * powers[-1])
        off_diagonal = theta * powers[:-1] * powers[::-1][1:] / (powers[1] * powers[-1])
        # Column i is a shift at index i, and a pulse at i is that shift minus the one at i + 1.
        shifts = np.zeros((len(self._weighted), n + 2))
        shifts[:, 1:-1] = _apply_dst(self._weighted)
        products = np.hstack([-np.diff(shifts), shifts[:, 2:n]])
        norms = np.append(diagonal[:-1] + diagonal[1:] - 2 * off_diagonal, diagonal[2:n])
        norms -= (products[1:] * (self._covariance @ products[1:])).sum(axis=0)
        gains = products[0] ** 2 / np.where(norms > 1e-6, norms, np.inf)
        # Pulses come first, and rounding makes them win a tie in any units.
        best = int((gains / self._square_sum).round(9).argmax())
        variance = max(self._square_sum - gains[best], self._floor) / (self._degrees_of_freedom - 1)
        term: _Term = ("pulse", best) if best <= n else ("level_shift", best - n + 1)
        return term, float(np.sqrt(gains[best] / variance))
