"""The types that a model family is written with. docs/extending.md is the guide."""

from selection.api.families import check_family, register_family
from selection.base.errors import FitError
from selection.base.failures import Failure, FailureCode
from selection.features.transforms import Transform
from selection.features.window import Window
from selection.models.family import Codec, Defaults, Family, SearchContext, StateSchema, Tags, Tuner
from selection.models.prediction import Prediction
from selection.models.preprocessed import add_preprocessing
from selection.models.protocol import (
    Candidate,
    CandidateMetadata,
    FittedGlobalModel,
    FittedModel,
    Forecasts,
    GlobalModel,
    LocalModel,
)

__all__ = [
    "Candidate",
    "CandidateMetadata",
    "Codec",
    "Defaults",
    "Failure",
    "FailureCode",
    "Family",
    "FitError",
    "FittedGlobalModel",
    "FittedModel",
    "Forecasts",
    "GlobalModel",
    "LocalModel",
    "Prediction",
    "SearchContext",
    "StateSchema",
    "Tags",
    "Transform",
    "Tuner",
    "Window",
    "add_preprocessing",
    "check_family",
    "register_family",
]
