"""Kernel ridge regression on examples that are ordered in time, the latest first.

With inputs scaled to a mean squared norm of 1, the kernel of x and z that are `lag` examples apart
is x.z + (RBF_WEIGHT + local_weight * exp(-lag / LOCAL_TIMESCALE)) * exp(-RBF_GAMMA * |x - z|^2).
See Rasmussen and Williams (2006), sections 2.2 and 5.4.2, for variances and leave-one-out errors.
"""

from dataclasses import dataclass

import numpy as np

from selection.base.arrays import FloatArray
from selection.base.side_effects import import_without_side_effects

RBF_WEIGHT = 3.0
RBF_GAMMA = 0.15
LOCAL_TIMESCALE = 80  # in examples
ERROR_HALF_LIFE = 10  # in examples


@dataclass(frozen=True, eq=False)
class Kernel:
    """The kernel function, with the training inputs and their scaling."""

    center: FloatArray
    scale: float
    inputs: FloatArray  # (examples, p), scaled
    local_weight: float

    @classmethod
    def from_inputs(cls, inputs: FloatArray, local_weight: float) -> Kernel:
        center = inputs.mean(axis=0)
        centered = inputs - center
        scale = float(np.linalg.norm(centered) / np.sqrt(len(inputs))) or 1.0
        return cls(center, scale, centered / scale, local_weight)

    def scale_inputs(self, inputs: FloatArray) -> FloatArray:
        return (inputs - self.center) / self.scale

    def compute_matrix(self, next_inputs: FloatArray | None = None) -> FloatArray:
        """Return the kernel (rows, examples) of the training inputs, or of `next_inputs`.

        Each row of `next_inputs` is treated as the example that follows the latest one.
        """
        lags = np.arange(len(self.inputs) + 1)
        weights = RBF_WEIGHT + self.local_weight * np.exp(-lags / LOCAL_TIMESCALE)
        if next_inputs is None:
            rows = self.inputs
            weights = import_without_side_effects("scipy.linalg").toeplitz(weights[:-1])
        else:
            rows, weights = self.scale_inputs(next_inputs), weights[1:]
        products = rows @ self.inputs.T
        rbf = 2 * RBF_GAMMA * products
        rbf -= RBF_GAMMA * np.vecdot(rows, rows)[:, None]
        rbf -= RBF_GAMMA * np.vecdot(self.inputs, self.inputs)
        np.exp(rbf, out=rbf)
        rbf *= weights
        return np.add(products, rbf, out=products)

    def compute_cholesky(self, penalty: float) -> FloatArray:
        """Return a matrix whose lower triangle is the Cholesky factor of K + penalty * I."""
        matrix = self.compute_matrix()
        matrix[np.diag_indices(len(matrix))] += penalty
        cho_factor = import_without_side_effects("scipy.linalg").cho_factor
        return cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)[0]


@dataclass(frozen=True, eq=False)
class KernelRidge:
    """A fitted regression. It does not keep the Cholesky factor, which is large."""

    kernel: Kernel
    coefficients: FloatArray  # (examples, outputs)
    penalty: float

    @classmethod
    def from_examples(
        cls, inputs: FloatArray, outputs: FloatArray, penalty: float, local_weight: float = 0.0
    ) -> KernelRidge:
        kernel = Kernel.from_inputs(inputs, local_weight)
        cho_solve = import_without_side_effects("scipy.linalg").cho_solve
        factor = kernel.compute_cholesky(penalty)
        return cls(kernel, cho_solve((factor, True), outputs, check_finite=False), penalty)

    def predict(self, inputs: FloatArray) -> FloatArray:
        return self.kernel.compute_matrix(inputs) @ self.coefficients

    def compute_leave_one_out_errors(self) -> FloatArray:
        """Return the errors (examples, outputs) of each example under a fit to all the others."""
        return self.coefficients / (self._invert_cholesky() ** 2).sum(axis=0)[:, None]

    def predict_absolute_errors(self, inputs: FloatArray) -> FloatArray:
        """Return the expected absolute errors (outputs,) at `inputs` (1, p).

        The mean leave-one-out errors are multiplied by the Gaussian process's standard deviation
        at `inputs` over its mean, and by the root of the recent error over the mean error.
        """
        inverse, scaled = self._invert_cholesky(), self.kernel.scale_inputs(inputs)[0]
        precisions = (inverse**2).sum(axis=0)
        errors = np.abs(self.coefficients) / precisions[:, None]
        projection = inverse @ self.kernel.compute_matrix(inputs)[0]
        prior_variance = scaled @ scaled + RBF_WEIGHT + self.kernel.local_weight + self.penalty
        deviation = np.sqrt(prior_variance - projection @ projection)
        recency_weights = 0.5 ** (np.arange(len(errors)) / ERROR_HALF_LIFE)
        recent_error = np.average(errors.mean(axis=1), weights=recency_weights)
        volatility_ratio = np.sqrt(recent_error / (errors.mean() or 1.0))
        return errors.mean(axis=0) * deviation / (precisions**-0.5).mean() * volatility_ratio

    def _invert_cholesky(self) -> FloatArray:
        dtrtri = import_without_side_effects("scipy.linalg.lapack").dtrtri
        return np.tril(dtrtri(self.kernel.compute_cholesky(self.penalty), lower=True)[0])
