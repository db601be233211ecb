"""Sweepcast as an sktime forecaster. Importing this module needs the `sktime` extra."""

from typing import Any, ClassVar, Self

import pandas as pd
from sklearn.base import clone

from selection.api.estimator import AutoForecaster
from selection.api.row_forecasts import build_future_regressors, find_lead_indices, join_regressors
from selection.base.arrays import IntArray
from selection.base.errors import InputError
from selection.base.extras import require_extra
from selection.base.formatting import format_time
from selection.calibration.distribution import format_quantile_name

require_extra("SktimeForecaster", "sktime", "sktime")

from sktime.forecasting.base import BaseForecaster, ForecastingHorizon  # noqa: E402

__all__ = ["SktimeForecaster"]


class SktimeForecaster(BaseForecaster):
    """An sktime forecaster that runs a search in `fit`, and forecasts with the recommended model.

    `update` keeps that model and fits it to the longer series, whatever `update_params` is.

    Parameters
    ----------
    estimator : AutoForecaster, default AutoForecaster()
        The settings of the search. If its `horizon` is None, the last step of the `fh` that is
        passed to `fit` is used.

    Attributes
    ----------
    result_ : SearchResult
        The result of the search, after `fit`.

    Examples
    --------
    >>> import pandas as pd
    >>> from selection import AutoForecaster
    >>> from selection.sktime import SktimeForecaster
    >>> forecaster = SktimeForecaster(AutoForecaster(spaces="theta"))
    >>> forecaster.fit(pd.Series(range(24)), fh=[1, 3]).predict().tolist()
    [24.0, 26.0]
    """

    _tags: ClassVar[dict[str, Any]] = {
        "authors": "Sweepcast developers",
        "maintainers": "Sweepcast developers",
        "capability:insample": False,
        "capability:missing_values": True,
        "capability:non_contiguous_X": False,
        "capability:pred_int": True,
        "capability:pred_int:insample": False,
        "capability:update": True,
        "requires-fh-in-fit": False,
    }

    def __init__(self, estimator: AutoForecaster | None = None) -> None:
        self.estimator = estimator
        super().__init__()

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Return the constructor arguments that sktime's `check_estimator` tests."""
        return [
            {"estimator": AutoForecaster(spaces="theta", n_jobs=1)},
            {"estimator": AutoForecaster(2, spaces="theta", metric="rmse", n_jobs=1)},
        ]

    def _fit(self, y: pd.Series, X: pd.DataFrame | None, fh: ForecastingHorizon | None) -> Self:
        estimator = AutoForecaster() if self.estimator is None else clone(self.estimator)
        if estimator.horizon is None and fh is not None:
            estimator.set_params(horizon=int(max(fh.to_relative(self.cutoff))))
        self._target_name, self._index_name = y.name, y.index.name
        self.result_ = estimator.fit(_select_rows(X, y.index), y).result_
        return self

    def _update(
        self, y: pd.Series, X: pd.DataFrame | None = None, update_params: bool = True
    ) -> Self:
        data = self.result_.data
        new_data, _ = join_regressors(y.rename(data.y.name), _select_rows(X, y.index))
        self.result_ = self.result_.update(new_data)
        return self

    def _predict(self, fh: ForecastingHorizon, X: pd.DataFrame | None) -> pd.Series:
        return self._forecast_rows(fh, X, None)["forecast"].rename(self._target_name)

    def _predict_quantiles(
        self, fh: ForecastingHorizon, X: pd.DataFrame | None, alpha: list[float]
    ) -> pd.DataFrame:
        quantiles = self._forecast_rows(fh, X, alpha)[list(map(format_quantile_name, alpha))]
        return quantiles.set_axis(self._get_columns("predict_quantiles", alpha=alpha), axis=1)

    def _forecast_rows(
        self, fh: ForecastingHorizon, X: pd.DataFrame | None, quantiles: list[float] | None
    ) -> pd.DataFrame:
        """Return the rows of ``result_.forecast`` at `fh`, with sktime's index."""
        index, data, future = fh.to_absolute_index(self.cutoff), self.result_.data, None
        leads = self._find_leads(index)
        if X is not None and len(data.known.columns):
            rows = X[(X.index > self.cutoff[0]) & (X.index <= index.max())]
            future = build_future_regressors(rows, self._find_leads(rows.index), data)
        forecast = self.result_.forecast(int(leads.max()) + 1, None, future, quantiles=quantiles)
        return forecast.iloc[leads].set_axis(index.rename(self._index_name))

    def _find_leads(self, index: pd.Index) -> IntArray:
        """Return the 0-based lead of each time of `index`, which must follow the data."""
        leads = find_lead_indices(index, self.result_.data) if len(index) else None
        if leads is None:
            raise InputError(
                f"fh and X need times after {format_time(self.result_.data.y.index[-1])}, where "
                "the data ends."
            )
        return leads


def _select_rows(X: pd.DataFrame | None, index: pd.Index) -> pd.DataFrame:
    """Return the rows of `X` at `index`, or a table without columns if `X` is None."""
    return pd.DataFrame(index=index) if X is None else X.reindex(index)
