"""Ridge regressions for all leads, from one Gram matrix of the shared lag features.

Each lead has different rows (because of gaps) and different known-regressor columns. scikit-learn
would recompute X'X for every lead, which is nearly all of the cost.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from selection.base.arrays import FloatArray

# Penalty per example on standardized columns, from almost no shrinkage to almost the mean model.
PENALTIES = np.logspace(-6, 2, 25)
# Multiplier of the effective degrees of freedom in generalized cross-validation (GCV), which
# otherwise overfits small samples (Kim and Gu, 2004).
GCV_INFLATION = 1.4


@dataclass(frozen=True, eq=False)
class Ridge:
    """A fitted ridge regression, with scikit-learn's attribute names."""

    coef_: FloatArray
    intercept_: float
    alpha: float

    def predict(self, inputs: FloatArray) -> FloatArray:
        return inputs @ self.coef_ + self.intercept_


def fit_ridges(
    shared_inputs: FloatArray, leads: Iterable[tuple[FloatArray, FloatArray]], alpha: float | None
) -> Iterator[Ridge]:
    """Yield a ridge regression for each (lead inputs, target) pair of `leads`.

    Each uses `shared_inputs` (n, p) and its lead inputs, on the rows where its target is not NaN.
    If `alpha` is None, GCV selects it.
    """
    gram, column_sums = shared_inputs.T @ shared_inputs, shared_inputs.sum(axis=0)
    for lead_inputs, target in leads:
        is_observed = ~np.isnan(target)
        row_count, mean = int(is_observed.sum()), target[is_observed].mean()
        excluded_rows = shared_inputs[~is_observed]
        lead_inputs = lead_inputs * is_observed[:, None]
        centered = np.nan_to_num(target - mean)
        cross_products = shared_inputs.T @ lead_inputs
        products = np.block(
            [
                [gram - excluded_rows.T @ excluded_rows, cross_products],
                [cross_products.T, lead_inputs.T @ lead_inputs],
            ]
        )
        means = (
            np.concatenate([column_sums - excluded_rows.sum(axis=0), lead_inputs.sum(axis=0)])
            / row_count
        )
        coefficients, penalty = _solve_ridge(
            products - row_count * np.outer(means, means),
            np.concatenate([centered @ shared_inputs, centered @ lead_inputs]),
            centered[is_observed],
            row_count * PENALTIES if alpha is None else np.array([alpha], dtype=float),
        )
        yield Ridge(coefficients, float(mean - means @ coefficients), penalty)


def _solve_ridge(
    gram: FloatArray, moments: FloatArray, target: FloatArray, alphas: FloatArray
) -> tuple[FloatArray, float]:
    """Return the coefficients and the penalty among `alphas` that minimizes GCV.

    `gram`, `moments` and `target` are the centered X'X, X'y and y.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    eigenvalues, rotated = np.maximum(eigenvalues, 0), moments @ eigenvectors
    inverse = 1 / (eigenvalues + alphas[:, None])
    explained_sums = (rotated**2 * inverse * (2 - eigenvalues * inverse)).sum(axis=1)
    residual_sums = target @ target - explained_sums
    degrees_of_freedom = len(target) - 1 - GCV_INFLATION * (eigenvalues * inverse).sum(axis=1)
    scores = np.where(
        degrees_of_freedom > 0, residual_sums / np.maximum(degrees_of_freedom, 1e-9) ** 2, np.inf
    )
    best_index = len(alphas) - 1 - int(scores[::-1].argmin())
    return eigenvectors @ (rotated * inverse[best_index]), float(alphas[best_index])
