"""The members of the public `Model` that only some families have."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from selection.base.threads import limit_blas_threads_in_methods
from selection.models.protocol import FittedModel

_FAMILY_PROPERTIES = frozenset(
    {
        "members",
        "order",
        "seasonal_order",
        "boxcox_lambda",
        "loglik",
        "aic",
        "aicc",
        "bic",
        "standard_errors",
        "coefficients",
        "residual_tests",
        "regressors",
        "interventions",
        "history",
        "estimators",
        "importances",
    }
)
_FAMILY_METHODS = frozenset({"to_statsmodels", "to_keras", "keras_data", "keras_inputs"})


@limit_blas_threads_in_methods
class FamilyMembers:
    """Delegates to the family's fit `_fit`. A member that it lacks raises `AttributeError`."""

    _fit: FittedModel

    @property
    def order(self) -> tuple[int, int, int]:
        """The order (p, d, q). Only for ARIMA models."""
        return self._get_family_member("order")

    @property
    def seasonal_order(self) -> tuple[int, int, int, int]:
        """The seasonal order (P, D, Q, m), with m = 0 for no season. Only for ARIMA models."""
        return self._get_family_member("seasonal_order")

    @property
    def boxcox_lambda(self) -> float | None:
        """The Box-Cox lambda: 0 for logs, None for no transform. Only for ARIMA models."""
        return self._get_family_member("boxcox_lambda")

    @property
    def loglik(self) -> float:
        """The log-likelihood, on the transformed scale. Only for ARIMA and ETS models."""
        return self._get_family_member("loglik")

    @property
    def aic(self) -> float:
        """Akaike's information criterion. Only for ARIMA and ETS models."""
        return self._get_family_member("aic")

    @property
    def aicc(self) -> float:
        """The AIC with the small-sample correction. Only for ARIMA and ETS models."""
        return self._get_family_member("aicc")

    @property
    def bic(self) -> float:
        """The Bayesian information criterion. Only for ARIMA models."""
        return self._get_family_member("bic")

    @property
    def standard_errors(self) -> pd.Series:
        """The standard errors of `params`, from the observed information. Only for ARIMA models.

        An error is NaN where the likelihood is flat.
        """
        return self._get_family_member("standard_errors")

    @property
    def coefficients(self) -> pd.DataFrame:
        """The estimates with two-sided Wald tests, by term. Only for ARIMA models.

        The columns are `estimate`, `std_error`, `z`, `p_value`, `lower_95` and `upper_95`. They
        ignore that the order was selected on the same data.
        """
        return self._get_family_member("coefficients")

    @property
    def regressors(self) -> tuple[str, ...]:
        """The known regressors in use, named as in "spend[t-2]". Only for ARIMA models."""
        return self._get_family_member("regressors")

    @property
    def interventions(self) -> pd.DataFrame:
        """The pulses and level shifts, in time order. Only for ARIMA models.

        The columns are `time`, `kind` ("level_shift" or "pulse"), `effect` and `standard_error`.
        The last two are on the transformed scale.
        """
        return self._get_family_member("interventions")

    @property
    def residual_tests(self) -> pd.DataFrame:
        """The tests of the residuals, by name. Only for ARIMA models.

        The rows are Ljung-Box (autocorrelation), Jarque-Bera (normality) and Heteroskedasticity
        (constant variance). The columns are `statistic`, `p_value` and `conclusion`.
        """
        return self._get_family_member("residual_tests")

    @property
    def history(self) -> pd.DataFrame:
        """The `loss` and `val_loss` of each `epoch` of training. Only for networks.

        `val_loss` is NaN without early stopping.
        """
        return self._get_family_member("history")

    @property
    def estimators(self) -> Sequence[Any]:
        """The fitted estimator of each lead. Only for `Regression` models."""
        return self._get_family_member("estimators")

    @property
    def importances(self) -> pd.Series:
        """Each feature's fraction of the gain of all splits, descending. Only for `Boosting`."""
        return self._get_family_member("importances")

    def to_statsmodels(self) -> Any:
        """Export the model to statsmodels. Only for ARIMA models.

        Returns
        -------
        statsmodels.tsa.statespace.sarimax.SARIMAXResults
            The results at this model's parameters, on the transformed scale. Regressors and Fourier
            terms are its `exog`.

        Examples
        --------
        >>> from selection import Arima, select_order
        >>> y = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4]
        >>> model = select_order(y, Arima(1, 0, 0, constant=True)).best
        >>> model.to_statsmodels().model.order
        (1, 0, 0)
        """
        return self._get_family_member("to_statsmodels")()

    def to_keras(self) -> Any:
        """Export the network to Keras. Only for networks; docs/networks.md has an example.

        Returns
        -------
        keras.Model
            A new model with the trained weights, which takes the inputs of `keras_data` and
            `keras_inputs`. A pooled network outputs nine quantiles of each target.
        """
        return self._get_family_member("to_keras")()

    def keras_data(self) -> tuple[np.ndarray | list[np.ndarray], np.ndarray]:
        """Return the standardized training examples of `to_keras`. Only for networks.

        Returns
        -------
        inputs : numpy.ndarray or list of numpy.ndarray
            The model's inputs, with one example on each index of the first axis.
        targets : numpy.ndarray
            The targets. A missing target is NaN.
        """
        return self._get_family_member("keras_data")()

    def _get_family_member(self, name: str) -> Any:
        """Return the public member `name` of the family's fit, or raise `AttributeError`."""
        if name.startswith("_") or not hasattr(self._fit, name):
            raise AttributeError(f"This model has no attribute {name!r}")
        return getattr(self._fit, name)

    def __getattribute__(self, name: str) -> Any:
        if name in _FAMILY_METHODS:  # So that `hasattr` is false if the family lacks the method.
            self._get_family_member(name)
        return object.__getattribute__(self, name)

    def __getattr__(self, name: str) -> Any:
        """Expose the further members of the fit, such as those of a third-party family."""
        return self._get_family_member(name)

    def __dir__(self) -> list[str]:
        common_names = set(super().__dir__()) - _FAMILY_PROPERTIES - _FAMILY_METHODS
        return sorted(common_names | {name for name in dir(self._fit) if not name.startswith("_")})
