"""The holdout: the last steps of a series, which the search excludes and then forecasts once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from selection.base.arrays import FloatArray
from selection.base.errors import InputError
from selection.calibration.distribution import DEFAULT_LEVELS
from selection.data import TimeSeries
from selection.evaluation.metrics import METRICS, Actuals, Metric, get_metric_name
from selection.evaluation.rolling_origin import Fold
from selection.evaluation.windows import encode_future
from selection.ranking.leaderboard import Leaderboard


@dataclass(frozen=True, eq=False)
class Holdout:
    """The finalists' forecasts of the holdout, and their scores."""

    names: tuple[str, ...]  # The recommended model is first, if it could be fitted.
    scores: dict[str, FloatArray]  # each (finalists,)
    times: pd.Index
    actual: FloatArray
    columns: dict[str, FloatArray]  # the forecast and its bounds, each (finalists, steps)

    @property
    def has_actuals(self) -> bool:
        """Whether any step can be scored. It cannot if it is excluded, or lacks a regressor."""
        return not np.isnan(self.actual).all()

    def build_score_frame(self, leaderboard: Leaderboard, recommended: str) -> pd.DataFrame:
        """Return one row for each finalist: its name, family, scores and `recommended` flag."""
        families = [leaderboard.get_row(name).candidate.family for name in self.names]
        is_recommended = [name == recommended for name in self.names]
        return pd.DataFrame(
            {"model": self.names, "family": families, **self.scores, "recommended": is_recommended}
        )

    def get_columns_by_model(self) -> dict[str, dict[str, FloatArray]]:
        """Return the forecast and interval columns (steps,) of each finalist, by name."""
        return {
            name: {column: values[row] for column, values in self.columns.items()}
            for row, name in enumerate(self.names)
        }

    def build_forecast_frame(self) -> pd.DataFrame:
        """Return one row for each finalist and step, with the actual, forecast and bounds."""
        model_count, step_count = len(self.names), len(self.times)
        return pd.DataFrame(
            {
                "model": np.repeat(self.names, step_count),
                "time": self.times[np.tile(np.arange(step_count), model_count)],
                "actual": np.tile(self.actual, model_count),
                **{name: values.ravel() for name, values in self.columns.items()},
            }
        )


def drop_holdout(data: TimeSeries, holdout: int | None) -> TimeSeries:
    """Return `data` without its last `holdout` steps, whose known regressors become its future.

    Raises `InputError` if fewer than 2 observations remain.
    """
    if not holdout:
        return data
    train_length = len(data.y) - holdout
    if train_length < 2 or data.y.iloc[:train_length].count() < 2:
        example = f", such as {len(data.y) // 5}" if 0 < len(data.y) // 5 < holdout else ""
        raise InputError(
            f"holdout={holdout} must leave at least 2 observations of the {len(data.y)} steps for "
            f"the search. Use a smaller holdout{example}, or none."
        )
    return replace(data, y=data.y.iloc[:train_length], observed=data.observed.iloc[:train_length])


def get_holdout_regressors(data: TimeSeries, training_data: TimeSeries) -> FloatArray:
    """Return the known regressors of the steps of `data` after `training_data`, encoded like it."""
    future = data.known.iloc[len(training_data.y) : len(data.y)].bfill()
    return encode_future(training_data, future, strict=False)


def score_holdout(
    data: TimeSeries,
    train_length: int,
    forecasts: Mapping[str, Mapping[str, FloatArray]],
    metric: Metric,
) -> Holdout:
    """Score `forecasts`, the columns of each model, on the steps of `data` after `train_length`.

    The models must have been fitted to the first `train_length` steps only.
    """
    y, model_columns = data.masked_values, list(forecasts.values())
    columns = {
        column: np.array([model[column] for model in model_columns]) for column in model_columns[0]
    }
    fold, test_values = Fold(0, train_length, train_length, len(y)), y[train_length:]
    actuals = Actuals.from_folds(y, [fold], data.season_length)
    scores = {
        get_metric_name(column_metric): actuals.compute_score(
            column_metric, columns["forecast"][:, None]
        )
        for column_metric in (*METRICS, metric)
    }
    for level in DEFAULT_LEVELS:
        lower, upper = columns[f"lower_{level}"], columns[f"upper_{level}"]
        covered_counts = ((lower <= test_values) & (test_values <= upper)).sum(axis=1)
        scores[f"coverage_{level}"] = covered_counts / (actuals.is_observed.sum() or np.nan)
    return Holdout(tuple(forecasts), scores, data.y.index[train_length:], test_values, columns)
