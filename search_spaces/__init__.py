"""Immutable, validated search spaces. One value fixes a setting, and several values search it."""

from search_spaces.analogues import Analogues
from search_spaces.arima import Arima, Sarima
from search_spaces.boosting import Boosting
from search_spaces.dynamic_regression import DynamicRegression
from search_spaces.errors import InputError
from search_spaces.intermittent import Intermittent
from search_spaces.keras_model import KerasModel
from search_spaces.pretrained import Pretrained
from search_spaces.ranges import FloatRange, IntRange
from search_spaces.recurrent import Recurrent
from search_spaces.regression import Regression
from search_spaces.smoothing import Ets, Theta
from search_spaces.stl import StlArima
from search_spaces.user_defined import Custom, Given
from search_spaces.zero_shot import ZeroShot

type Space = (
    Analogues
    | Arima
    | Boosting
    | Custom
    | DynamicRegression
    | Ets
    | Given
    | Intermittent
    | KerasModel
    | Pretrained
    | Recurrent
    | Regression
    | Sarima
    | StlArima
    | Theta
    | ZeroShot
)

__all__ = [
    "Analogues",
    "Arima",
    "Boosting",
    "Custom",
    "DynamicRegression",
    "Ets",
    "FloatRange",
    "Given",
    "InputError",
    "IntRange",
    "Intermittent",
    "KerasModel",
    "Pretrained",
    "Recurrent",
    "Regression",
    "Sarima",
    "Space",
    "StlArima",
    "Theta",
    "ZeroShot",
]
