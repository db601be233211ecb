"""A regression fitted to one training window."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from selection.base.arrays import FloatArray
from selection.base.errors import FitError
from selection.base.side_effects import import_without_side_effects
from selection.features.transforms import IDENTITY
from selection.features.window import Window
from selection.models.lagged.encoding import EncodedWindow, encode_training_window
from selection.models.lagged.forecasting import LagModel, compute_residuals, forecast_window
from selection.models.prediction import Prediction
from selection.models.regression.candidate import (
    RegressionCandidate,
    count_inputs,
    describe_regression,
)
from selection.models.regression.ridge import fit_ridges

# Keeps the design matrix of the longest history under 1 GB.
MAX_INPUT_COUNT = 2_048


class RegressionFit:
    """A direct multi-step regression. `estimators` holds the fitted estimator of each lead."""

    transform = IDENTITY

    def __init__(self, candidate: RegressionCandidate, window: Window) -> None:
        if (input_count := count_inputs(candidate, window)) > MAX_INPUT_COUNT:
            raise FitError(
                f"a regression takes at most {MAX_INPUT_COUNT:,} inputs, and this one has "
                f"{input_count:,}: reduce lookback or pass fewer regressors"
            )
        self._candidate, self._window = candidate, window
        self._encoded = encode_training_window(candidate, window)
        self.estimators = _fit_lead_estimators(candidate, self._encoded)

    @property
    def params(self) -> Mapping[str, Any]:
        candidate = self._candidate
        return {
            "lookback": candidate.lookback,
            "leads": candidate.leads,
            "transform": candidate.transform,
            "d": candidate.d,
            "D": candidate.D,
        } | candidate.estimator_params

    @cached_property
    def residuals(self) -> FloatArray:
        encoded = self._encoded
        inputs = np.hstack([_build_shared_inputs(encoded), _build_lead_columns(encoded, 0)])
        return compute_residuals(
            encoded, self._window, _predict_with_estimator(self.estimators[0], inputs)[:, None]
        )

    def predict(self, known: FloatArray) -> Prediction:
        return forecast_window(self._lag_model, self._window, known)

    def summary(self) -> str:
        return (
            f"{describe_regression(self._candidate, self._window).name}\n"
            f"One model for each of {self._candidate.leads} leads, on "
            f"{count_inputs(self._candidate, self._window):,} inputs and "
            f"{len(self._encoded.get_origins()):,} windows."
        )

    @property
    def _lag_model(self) -> LagModel:
        return LagModel(self._encoded.encoding, self._predict_leads, self._candidate.lookback)

    def _predict_leads(self, lags: FloatArray, lead_inputs: FloatArray) -> FloatArray:
        shared_inputs = _flatten_lags(self._encoded, lags)
        return np.column_stack(
            [
                _predict_with_estimator(estimator, np.hstack([shared_inputs, lead_inputs[:, lead]]))
                for lead, estimator in enumerate(self.estimators)
            ]
        )


def _flatten_lags(encoded: EncodedWindow, lags: FloatArray) -> FloatArray:
    """Return rows of every lag of the target and `observed`, and the last lag of other features."""
    history = lags[:, :-1, : encoded.encoding.history_column_count]
    return np.hstack([history.reshape(len(lags), -1), lags[:, -1]])


def _build_shared_inputs(encoded: EncodedWindow) -> FloatArray:
    """Return the design matrix (origins, columns) that all leads share."""
    lags = sliding_window_view(encoded.features, encoded.encoding.lookback, axis=0)
    return _flatten_lags(encoded, lags[encoded.encoding.differencing.order : -1].swapaxes(1, 2))


def _build_lead_columns(encoded: EncodedWindow, lead: int) -> FloatArray:
    """Return the known-regressor columns (origins, 2k) that are specific to `lead`."""
    return encoded.build_lead_inputs(encoded.get_origins(), np.array([lead]))[:, 0]


def _fit_lead_estimators(candidate: RegressionCandidate, encoded: EncodedWindow) -> list[Any]:
    shared_inputs, origins = _build_shared_inputs(encoded), encoded.get_origins()
    leads = (
        (_build_lead_columns(encoded, lead), target)
        for lead, target in enumerate(encoded.compute_targets(origins).T)
    )
    if candidate.space.estimator is None:
        return list(fit_ridges(shared_inputs, leads, candidate.estimator_params.get("alpha")))
    return [
        _fit_estimator(candidate, np.hstack([shared_inputs, lead_inputs]), target)
        for lead_inputs, target in leads
    ]


def _fit_estimator(candidate: RegressionCandidate, inputs: FloatArray, target: FloatArray) -> Any:
    """Return a seeded clone of the user's estimator, fitted on the observed rows of `target`."""
    clone = import_without_side_effects("sklearn.base").clone
    estimator = clone(candidate.space.estimator).set_params(
        **clone(candidate.estimator_params, safe=False)
    )
    unset_seed_names = [
        name
        for name, value in estimator.get_params().items()
        if name.split("__")[-1] == "random_state" and value is None
    ]
    estimator.set_params(**dict.fromkeys(unset_seed_names, candidate.seed % 2**32))
    is_observed = ~np.isnan(target)
    try:
        estimator.fit(inputs[is_observed], target[is_observed])
    except (ValueError, ArithmeticError) as error:
        raise _to_fit_error(estimator, error) from error
    return estimator


def _predict_with_estimator(estimator: Any, inputs: FloatArray) -> FloatArray:
    try:
        return np.ravel(estimator.predict(inputs)).astype(float)
    except (ValueError, ArithmeticError) as error:
        raise _to_fit_error(estimator, error) from error


def _to_fit_error(estimator: Any, error: Exception) -> FitError:
    """Wrap `error`. scikit-learn raises ValueError when a parameter does not suit the data."""
    return FitError(f"{type(estimator).__name__}: {' '.join(str(error).split())}")
