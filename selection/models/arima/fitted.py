"""One fitted order: coefficients, exact intervals, diagnostics and the statsmodels export."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from selection.base.arrays import FloatArray
from selection.features.transforms import Transform
from selection.models.arima.covariance import compute_covariance
from selection.models.arima.differenced import DifferencedSeries, difference_window
from selection.models.arima.export import export_to_statsmodels
from selection.models.arima.factors import compute_coefficients
from selection.models.arima.grid_fit import GridFitResult
from selection.models.arima.likelihood import DIFFUSE_VARIANCE
from selection.models.arima.metadata import format_order_name
from selection.models.arima.problem import Estimates
from selection.models.arima.root_notes import describe_roots
from selection.models.diagnostics import (
    build_residual_test_table,
    format_distribution_tests,
    format_ljung_box_test,
)
from selection.models.prediction import Z_95, Prediction


@dataclass(frozen=True, eq=False)
class FilterOutput:
    """One order's predictions over the window and the horizon, from the first differenced step."""

    mean: FloatArray  # (horizon,)
    errors: FloatArray  # (steps,)
    variances: FloatArray  # (steps,) of the errors, relative to the innovation variance


@dataclass(frozen=True, eq=False)
class OrderFit:
    """One ARIMA or SARIMA order, fitted by exact maximum likelihood.

    `select_order(...).best` exposes these members. Likelihoods, parameters and residuals are on the
    transformed scale.

    Examples
    --------
    >>> import numpy as np
    >>> from selection import Arima, select_order
    >>> y = np.random.default_rng(0).normal(size=60).cumsum()
    >>> model = select_order(y, Arima(1, 1, 0, constant=False)).best
    >>> model.order, model.seasonal_order
    ((1, 1, 0), (0, 0, 0, 0))
    >>> list(model.coefficients.index)
    ['ar.L1', 'sigma2']
    """

    _grid_fit: GridFitResult
    _row: int
    # the rows of its average, which are faster to filter together
    _batch_rows: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        """The model's name on the leaderboard."""
        return format_order_name(self._grid_fit, self._row)

    @property
    def order(self) -> tuple[int, int, int]:
        """The nonseasonal order (p, d, q)."""
        (p, q, _, _), _ = self._grid_fit.get_order_choice(self._row)
        return p, self._grid_fit.structure.d, q

    @property
    def seasonal_order(self) -> tuple[int, int, int, int]:
        """The seasonal order (P, D, Q, m). As in statsmodels, m is 0 if there is no season."""
        (_, _, P, Q), _ = self._grid_fit.get_order_choice(self._row)
        structure = self._grid_fit.structure
        return P, structure.D, Q, structure.m if structure.m > 1 else 0

    @property
    def boxcox_lambda(self) -> float | None:
        """The Box-Cox parameter: 0 for the log transform, and None for no transform."""
        return self._grid_fit.structure.transform.power

    @property
    def transform(self) -> Transform:
        """The transform that was applied to the series before fitting."""
        return self._grid_fit.structure.transform

    @property
    def loglik(self) -> float:
        """The exact log-likelihood of the n - d - mD differenced observations."""
        return float(self._grid_fit.loglik[self._row])

    @property
    def aic(self) -> float:
        """Akaike's criterion, 2k - 2 `loglik`, where k counts the coefficients and the variance."""
        return float(self._grid_fit.compute_criterion("aic")[self._row])

    @property
    def aicc(self) -> float:
        """The corrected AIC, `aic` + 2k(k + 1) / (n - k - 1), for n differenced observations."""
        return float(self._grid_fit.compute_criterion("aicc")[self._row])

    @property
    def bic(self) -> float:
        """The Bayesian criterion, k log(n) - 2 `loglik`, for n differenced observations."""
        return float(self._grid_fit.compute_criterion("bic")[self._row])

    @cached_property
    def params(self) -> dict[str, float]:
        """The estimates, with statsmodels' names and signs. "sigma2" is the innovation variance."""
        (p, _, q), (P, _, Q, m) = self.order, self.seasonal_order
        names = self._grid_fit.structure.get_regressor_names(
            self._grid_fit.window, self._has_constant
        )
        for prefix, count, step in (
            ("ar.L", p, 1),
            ("ma.L", q, 1),
            ("ar.S.L", P, m),
            ("ma.S.L", Q, m),
        ):
            names += [f"{prefix}{step * lag}" for lag in range(1, count + 1)]
        values = [*self._coefficient_values, self._variance]
        return dict(zip([*names, "sigma2"], map(float, values), strict=True))

    @cached_property
    def standard_errors(self) -> pd.Series:
        """The standard error of each of `params` except "sigma2", from the observed information.

        It is NaN where the information matrix is not positive definite.
        """
        variances = np.diag(self._covariance)
        errors = np.sqrt(np.where(variances > 0, variances, np.nan))
        return pd.Series(errors, list(self.params)[:-1], name="std_error")

    @property
    def residuals(self) -> FloatArray:
        """The one-step errors (n,), each rescaled to the innovation variance.

        They are NaN in gaps and at the start-up values that differencing removes.
        """
        return self._compute_residuals(is_scaled=True)

    @property
    def _unscaled_residuals(self) -> FloatArray:
        return self._compute_residuals(is_scaled=False)

    def _compute_residuals(self, is_scaled: bool) -> FloatArray:
        output = self._run_filter(self._grid_fit.sample.source.known[:0])
        errors = output.errors / np.sqrt(output.variances) if is_scaled else output.errors
        y = self._grid_fit.window.y
        residuals = np.full(len(self._grid_fit.window.y), np.nan)
        is_determined = output.variances < DIFFUSE_VARIANCE / 100
        residuals[self._grid_fit.structure.startup_length :] = np.where(
            is_determined, errors, np.nan
        )
        residuals[np.isnan(y)] = residuals[self._grid_fit.sample.filled_gaps] = np.nan
        return residuals

    def predict(self, known: FloatArray) -> Prediction:
        """Forecast one step for each row of `known`.

        Parameters
        ----------
        known : ndarray of shape (horizon, k)
            The future values of the known regressors.

        Returns
        -------
        Prediction
            The exact normal forecast distribution at the estimated parameters.
        """
        output = self._run_filter(known)
        deviation = np.sqrt(self._variance * output.variances[len(output.errors) - len(known) :])
        return Prediction(output.mean, deviation, self._grid_fit.structure.transform)

    @property
    def coefficients(self) -> pd.DataFrame:
        """The estimates as a table, with two-sided Wald tests and 95% confidence intervals.

        It has one row for each of `params`, and the columns `estimate`, `std_error`, `z`,
        `p_value`, `lower_95` and `upper_95`.
        """
        table = pd.Series(self.params).to_frame("estimate").assign(std_error=self.standard_errors)
        z = table["estimate"] / table["std_error"]
        half_width = Z_95 * table["std_error"]
        return table.assign(
            z=z,
            p_value=[math.erfc(abs(statistic) / math.sqrt(2)) for statistic in z],
            lower_95=table["estimate"] - half_width,
            upper_95=table["estimate"] + half_width,
        )

    @property
    def regressors(self) -> tuple[str, ...]:
        """The names of the known regressors in use, such as ("price", "spend[t-2]")."""
        return self._grid_fit.structure.get_known_names(self._grid_fit.window)

    @property
    def interventions(self) -> pd.DataFrame:
        """The `time`, `kind`, `effect` and `standard_error` of each pulse and level shift."""
        window = self._grid_fit.window
        terms = self._grid_fit.structure.get_interventions(window)
        estimates = self.coefficients.loc[[term.name for term in terms]]
        return pd.DataFrame(
            {
                "time": window.grid[[term.step for term in terms]],
                "kind": pd.array([term.kind for term in terms], dtype="str"),
                "effect": estimates["estimate"].to_numpy(),
                "standard_error": estimates["std_error"].to_numpy(),
            }
        )

    @property
    def residual_tests(self) -> pd.DataFrame:
        """The tests of the residuals for autocorrelation, normality and constant variance."""
        m = self._grid_fit.window.season_length
        return build_residual_test_table(self.residuals, m, self._arma_coefficient_count)

    def summary(self) -> str:
        """Describe the fit as plain text.

        Returns
        -------
        str
            The information criteria, `coefficients`, `residual_tests` and any note on roots.
        """
        residuals, m = self.residuals, self._grid_fit.window.season_length
        lines = [
            f"{self._estimates.observation_count:,} observations after differencing",
            f"log-likelihood {self.loglik:.2f}   AIC {self.aic:.2f}   AICc {self.aicc:.2f}   "
            f"BIC {self.bic:.2f}",
            f"Box-Cox lambda {self.boxcox_lambda}" if self.boxcox_lambda else "",
            self.coefficients.to_string(float_format="{:.4g}".format, na_rep=""),
            format_ljung_box_test(residuals, m, self._arma_coefficient_count),
            *format_distribution_tests(residuals),
            describe_roots(self._grid_fit)[self._row],
        ]
        return "\n".join(filter(None, lines))

    def to_statsmodels(self) -> Any:
        """Export the model to statsmodels, without estimating it again.

        Returns
        -------
        statsmodels.tsa.statespace.sarimax.SARIMAXResults
            The results at these parameters, on the transformed scale. Regressors and Fourier terms
            are `exog`, so forecasts need their future values.
        """
        return export_to_statsmodels(
            self._grid_fit, self._row, self._coefficient_values.copy(), self._covariance
        )

    @property
    def _arma_coefficient_count(self) -> int:
        return sum(self._grid_fit.get_order_choice(self._row)[0])

    @property
    def _has_constant(self) -> bool:
        return self._row >= len(self._grid_fit.lattice.orders)

    @property
    def _estimates(self) -> Estimates:
        return self._grid_fit.estimates[self._has_constant]

    @property
    def _lattice_row(self) -> int:
        return self._row % len(self._grid_fit.lattice.orders)

    @property
    def _variance(self) -> float:
        return float(self._estimates.variance[self._lattice_row])

    def _run_filter(self, known: FloatArray) -> FilterOutput:
        """Filter the window and the horizon of `known`.

        The result is cached on the window, because several averages may have this order as a
        member.
        """
        series = self._get_differenced_series(known)
        order_count = len(self._grid_fit.lattice.orders)
        output_by_row: dict[int, FilterOutput] = self._grid_fit.window.memoize(
            (series, self._estimates), dict
        )
        if self._lattice_row not in output_by_row:
            batch = [
                row % order_count
                for row in self._batch_rows
                if (row >= order_count) == self._has_constant
            ]
            rows = batch or [self._lattice_row]
            sweep = self._estimates.run_filter(
                series, self._has_constant, np.array(rows), keep_history=True
            )
            forecasts = series.compute_forecasts(sweep.errors)
            outputs = map(FilterOutput, forecasts, sweep.errors, sweep.variances, strict=True)
            output_by_row.update(zip(rows, outputs, strict=True))
        return output_by_row[self._lattice_row]

    def _get_differenced_series(self, known: FloatArray) -> DifferencedSeries:
        """Return the differenced window, extended by the future regressors `known`."""
        structure, sample = self._grid_fit.structure, self._grid_fit.sample
        key = (structure, known.shape, known.tobytes())
        return sample.window.memoize(
            key, lambda: difference_window(structure, sample.extend_horizon(known))
        )

    @cached_property
    def _coefficient_values(self) -> FloatArray:
        """The values of `params` without "sigma2"."""
        row, estimates = self._lattice_row, self._estimates
        arma_values = compute_coefficients(estimates.lattice, row, estimates.parameters[[row]])
        return np.append(estimates.slopes[row], arma_values)

    @cached_property
    def _covariance(self) -> FloatArray:
        """The covariance of `params` without "sigma2"."""
        return compute_covariance(
            self._get_differenced_series(self._grid_fit.sample.source.known[:0]),
            self._estimates,
            self._lattice_row,
            self._has_constant,
            has_fixed_slopes=self._grid_fit.config.effort == "low",
        )
