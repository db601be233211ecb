"""Convert the forecasts of a `Given` space to a trial, to rank them with the models."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from selection.base.failures import Failure, FailureCode
from selection.base.formatting import format_time
from selection.data import TimeSeries
from selection.data.given import ForecastsByOrigin
from selection.evaluation.plans import BacktestPlan
from selection.evaluation.rolling_origin import MAX_FOLDS, RollingOrigin
from selection.evaluation.trials import ScoresOnlyCandidate, Trial
from selection.models.protocol import CandidateMetadata

GIVEN_CANDIDATE = ScoresOnlyCandidate("given")


@dataclass(frozen=True, eq=False)
class GivenForecasts:
    """The forecasts of a `Given` space for one series."""

    name: str
    forecasts: ForecastsByOrigin

    def build_trial(self, plan: BacktestPlan) -> Trial:
        """Return these forecasts on the folds of `plan`.

        The trial fails if an observed test step has no forecast. A gap is never scored, so it needs
        none.
        """
        forecasts, failure = np.nan_to_num(plan.actuals.values), None
        for fold_index, fold in enumerate(plan.folds):
            forecast_by_step = self.forecasts.get(fold.origin, {})
            for lead, step in enumerate(range(fold.test_start, fold.test_stop)):
                if step in forecast_by_step or plan.actuals.is_observed[fold_index, lead]:
                    forecasts[fold_index, lead] = forecast_by_step.get(step, np.nan)
            if not failure and np.isnan(forecasts[fold_index]).any():
                origin = format_time(plan.data.y.index[fold.origin - 1])
                problem = "is incomplete" if forecast_by_step else "is missing"
                message = f"its forecast from {origin} {problem}"
                failure = Failure(FailureCode.MODEL, message, fold=fold_index + 1)
        return Trial(
            GIVEN_CANDIDATE,
            CandidateMetadata(self.name, 0),
            forecasts,
            failure,
            is_fittable=False,
            is_preprocessed=False,
        )


def derive_splitter(
    given_forecasts: Sequence[GivenForecasts], data: TimeSeries, horizon: int
) -> RollingOrigin:
    """Return a splitter whose folds match the first of `given_forecasts`.

    It takes their most common gap and test length (at most `horizon`), and every origin whose
    forecast covers that. If no forecast falls within `data`, it is the default splitter.
    """
    shapes = {}  # Origin -> (gap, test length).
    forecasts_by_origin = given_forecasts[0].forecasts if given_forecasts else {}
    for origin, forecast_by_step in forecasts_by_origin.items():
        if steps := [step for step in forecast_by_step if step < len(data.y)]:
            shapes[origin] = min(steps) - origin, min(max(steps) + 1 - min(steps), horizon)
    if not shapes:
        return RollingOrigin()
    counts = Counter(shapes.values())
    gap, test_length = max(counts, key=lambda shape: (counts[shape], shape[1]))
    origins = [
        origin
        for origin, shape in sorted(shapes.items())
        if shape[0] == gap and shape[1] >= test_length
    ]
    return RollingOrigin(origins=origins[-MAX_FOLDS:], gap=gap, horizon=test_length)
