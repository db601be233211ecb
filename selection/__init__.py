"""Sweepcast: select a forecasting model by backtesting, and quantify its uncertainty.

`search` and `search_many` rank models and forecast, and `select_order` ranks ARIMA orders. They are
imported on first use, so that importing this package and `sweepcast --help` stay fast.
"""

from typing import TYPE_CHECKING, Any

from search_spaces import (
    Analogues,
    Arima,
    Boosting,
    Custom,
    DynamicRegression,
    Ets,
    FloatRange,
    Given,
    InputError,
    Intermittent,
    IntRange,
    KerasModel,
    Pretrained,
    Recurrent,
    Regression,
    Sarima,
    StlArima,
    Theta,
    ZeroShot,
)
from selection.base.side_effects import import_without_side_effects

if TYPE_CHECKING:
    from selection.api.estimator import AutoForecaster
    from selection.api.families import check_family, register_family
    from selection.api.loading import load
    from selection.api.orders import OrderSelection, select_order
    from selection.api.panel import PanelResult
    from selection.api.panel_orders import PanelOrderSelection, select_order_many
    from selection.api.result import SearchResult
    from selection.api.searching import search, search_many
    from selection.base.events import (
        Event,
        HealthAssessed,
        ModelRecommended,
        ModelsFailed,
        NoteIssued,
        RunFinished,
        RunStarted,
        SeriesFailed,
        StageStarted,
        TaskFinished,
    )
    from selection.data import Panel, TimeSeries, read_series
    from selection.evaluation.rolling_origin import RollingOrigin
    from selection.pipeline.fitted_model import Model
    from selection.results.comparison import ModelComparison

__all__ = [
    "Analogues",
    "Arima",
    "AutoForecaster",
    "Boosting",
    "Custom",
    "DynamicRegression",
    "Ets",
    "Event",
    "FloatRange",
    "Given",
    "HealthAssessed",
    "InputError",
    "IntRange",
    "Intermittent",
    "KerasModel",
    "Model",
    "ModelComparison",
    "ModelRecommended",
    "ModelsFailed",
    "NoteIssued",
    "OrderSelection",
    "Panel",
    "PanelOrderSelection",
    "PanelResult",
    "Pretrained",
    "Recurrent",
    "Regression",
    "RollingOrigin",
    "RunFinished",
    "RunStarted",
    "Sarima",
    "SearchResult",
    "SeriesFailed",
    "StageStarted",
    "StlArima",
    "TaskFinished",
    "Theta",
    "TimeSeries",
    "ZeroShot",
    "check_family",
    "load",
    "read_series",
    "register_family",
    "search",
    "search_many",
    "select_order",
    "select_order_many",
]

_LAZY_NAMES_BY_MODULE = {
    "base.events": (
        "Event",
        "HealthAssessed",
        "ModelRecommended",
        "ModelsFailed",
        "NoteIssued",
        "RunFinished",
        "RunStarted",
        "SeriesFailed",
        "StageStarted",
        "TaskFinished",
    ),
    "evaluation.rolling_origin": ("RollingOrigin",),
    "data": ("Panel", "TimeSeries", "read_series"),
    "api.estimator": ("AutoForecaster",),
    "pipeline.fitted_model": ("Model",),
    "results.comparison": ("ModelComparison",),
    "api.orders": ("OrderSelection", "select_order"),
    "api.panel": ("PanelResult",),
    "api.panel_orders": ("PanelOrderSelection", "select_order_many"),
    "api.result": ("SearchResult",),
    "api.families": ("check_family", "register_family"),
    "api.loading": ("load",),
    "api.searching": ("search", "search_many"),
}


def __getattr__(name: str) -> Any:
    for module_name, names in _LAZY_NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_without_side_effects(f"{__name__}.{module_name}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
