"""Tables of a forecast's drivers: regressor and holiday effects, outliers and parameters."""

import numbers

import numpy as np
import pandas as pd

from reports.document import Block, Table
from reports.numbers import format_number, format_percent
from selection.base.naming import describe_user_object
from selection.data import TimeSeries
from selection.pipeline.fitted_model import Model
from selection.reporting.forecast_summary import ForecastSummary
from selection.reporting.formatting import HEADINGS

MAX_FEATURED_EFFECTS = 20
MAX_FEATURED_TERMS = 12
EFFECTS_CAPTION = (
    "How much one step's value changes on a holiday, with a flag on, or for one unit more of a "
    "regressor. This is what went with it in the past, which does not prove that it was the cause."
)


def has_drivers(data: TimeSeries) -> bool:
    """Return whether `data` has holidays or known regressors."""
    return bool(data.holidays) or not data.known.columns.empty


def build_effect_blocks(frame: pd.DataFrame, units: str, caption: str = "") -> list[Block]:
    """Return a table of the effects in `frame`, significant ones first, or no block if it is empty.

    `frame` has the columns of `compute_effects`, a `driver` column and optionally `series`.
    """
    if frame.empty:
        return []
    is_insignificant = ~((frame["lower_95"] > 0) | (frame["upper_95"] < 0))
    row_order = np.argsort(is_insignificant.to_numpy(), kind="stable")
    badges = np.where(frame["lower_95"].isna(), "no interval", "may be nothing")
    frame = frame.iloc[row_order]
    value_columns = ("effect", "lower_95", "upper_95")
    table = Table(
        frame,
        f"{EFFECTS_CAPTION} {caption}".strip(),
        {**HEADINGS, "driver": "Holiday or regressor"},
        dict.fromkeys(value_columns, format_number),
        is_featured=[index < MAX_FEATURED_EFFECTS for index in range(len(frame))],
        row_header="driver",
        badges=[(str(badges[row]),) if is_insignificant.iloc[row] else () for row in row_order],
        units=dict.fromkeys(value_columns, units),
    )
    return [table]


def build_outlier_blocks(frame: pd.DataFrame, forecast_summary: ForecastSummary) -> list[Block]:
    """Return a table of the outliers in `frame`, latest first, or no block if it is empty."""
    caption = (
        "Unusual values, latest first. No season, holiday or regressor explains them, so the "
        "statistical models learn from the expected value instead."
    )
    return [forecast_summary.build_table(frame.iloc[::-1], caption)] if len(frame) else []


def build_parameter_blocks(model: Model | None) -> list[Block]:
    """Return a table of the weights of a combination or an average, or else of the parameters."""
    if model is None or (params := model.params).empty:
        return []
    is_featured = [index < MAX_FEATURED_TERMS for index in range(len(params))]
    if hasattr(model, "members"):
        frame = pd.DataFrame({"model": params.index, "weight": params.to_numpy()})
        caption = f"The models that {model.name} blends."
        return [Table(frame, caption, HEADINGS, {"weight": format_percent}, is_featured, "model")]
    frame = pd.DataFrame(
        {"term": params.index, "value": [_format_parameter(value) for value in params]}
    )
    caption = f"The coefficients and settings of {model.name}."
    return [Table(frame, caption, HEADINGS, is_featured=is_featured, row_header="term")]


def _format_parameter(value: object) -> str:
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        return format_number(float(value))
    if value is None:
        return "none"
    return str(value) if isinstance(value, str | numbers.Integral) else describe_user_object(value)
