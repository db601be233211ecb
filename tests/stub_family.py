"""A complete family, as a third party would write it: the mean of the last `span` values."""

from dataclasses import dataclass

import numpy as np

from selection.extending import Candidate, Family, FitError, FittedModel, LocalModel, Prediction


@dataclass(frozen=True)
class MeanSpace:
    spans: tuple[int, ...] = (3, 6)


@dataclass(frozen=True)
class MeanCandidate(Candidate):
    span: int

    family = "mean"

    def __str__(self):
        return f"Mean({self.span})"


@dataclass(frozen=True)
class FittedMean(FittedModel):
    level: float

    def predict(self, known):
        return Prediction(np.full(len(known), self.level))


def fit_mean(candidate, window):
    if len(window.y) < candidate.span:
        raise FitError(f"the training window is shorter than span={candidate.span}")
    return FittedMean(np.nanmean(window.y[-candidate.span :]))


MEAN_FAMILY = Family(
    names=("mean",),
    spaces=(MeanSpace,),
    candidate_type=MeanCandidate,
    propose=lambda space, context: [MeanCandidate(span) for span in space.spans],
    model=LocalModel(fit_mean),
)
