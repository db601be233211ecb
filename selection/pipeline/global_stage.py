"""The global models' part of a panel's search, which can run while workers search the series."""

import contextlib
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from selection.base.arrays import FloatArray
from selection.base.errors import InputError
from selection.evaluation.execution import ExecutionConfig
from selection.evaluation.plans import BacktestPlan
from selection.pipeline.backtests import list_likely_members
from selection.pipeline.fitting import Fitter, Predictions
from selection.pipeline.recommendation import SeriesTrials, backtest_global_models
from selection.results.settings import SearchSettings


@dataclass(eq=False)
class GlobalStage:
    """The backtests and final fits of the global models on `plans`, each computed once."""

    plans: Mapping[Hashable, BacktestPlan]
    settings: SearchSettings
    execution: ExecutionConfig
    # Set by `precompute_forecasts`.
    predictions: Mapping[Hashable, Predictions] = field(default_factory=dict)

    @cached_property
    def trials(self) -> dict[Hashable, SeriesTrials]:
        return backtest_global_models(self.plans, self.settings, self.execution)

    @cached_property
    def fitter(self) -> Fitter:
        return Fitter({key: plan.data for key, plan in self.plans.items()})

    def precompute_forecasts(self, futures: Mapping[Hashable, FloatArray]) -> None:
        """Compute `trials`, and predict with the likely ensemble members for regressors `futures`.

        An `InputError` is deferred, as the series that caused it may fail and be dropped.
        """
        with contextlib.suppress(InputError):
            members = {
                key: list_likely_members(trials.groups) for key, trials in self.trials.items()
            }
            if not self.settings.holdout:  # A holdout's models have training cutoffs.
                requests = {key: (members[key], future) for key, future in futures.items()}
                self.predictions = self.fitter.predict_many(requests, self.execution.n_jobs)

    def restrict_to(self, keys: Collection[Hashable]) -> GlobalStage:
        """Return the stage of the series `keys`. If any is dropped, the models must train again."""
        if len(keys) == len(self.plans):
            return self
        return GlobalStage({key: self.plans[key] for key in keys}, self.settings, self.execution)
