"""Format leaderboards and failures as report tables."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from reports.document import Block, Table
from reports.numbers import format_number, format_percent
from selection.base.formatting import pluralize
from selection.evaluation.metrics import METRICS
from selection.ranking.significance import SIGNIFICANCE_LEVEL
from selection.reporting.formatting import HEADINGS
from selection.results.series_names import format_name_list

TOP_ROW_COUNT = 5
MAX_UNTRUNCATED_ROWS = 15  # A longer leaderboard initially shows only its top and featured rows.
MAX_FEATURED_REASONS = 10
# Families whose rows are distinct methods, so each is listed.
UNGROUPED_FAMILIES = ("baseline", "given", "combination")
SCALE_DEPENDENT_METRICS = ("mae", "rmse", "bias", "pinball")
METRIC_DESCRIPTIONS = {
    "mase": "MASE, the average miss relative to that of repeating the last season or value",
    "mae": "MAE, the average miss",
    "rmse": "RMSE, which weighs large misses most",
    "rmsse": "RMSSE, the RMSE relative to that of repeating the last season or value",
    "pinball": "pinball loss, which scores the whole range and not only its middle",
    "smape": "sMAPE, the average miss as a percentage of the forecast and the actual",
    "mape": "MAPE, the average miss as a percentage of the actual",
    "wape": "WAPE, the total absolute error as a percentage of the total of the actuals",
    "bias": "the size of the bias, the average of forecast less actual",
}
COLUMN_FORMATTERS: dict[str, Callable[[Any], str]] = {
    **dict.fromkeys(["aic", "aicc", "bic", "loglik"], partial(format_number, exponent=-1)),
    **dict.fromkeys(["coverage_80", "coverage_95"], format_percent),
    "p_value": partial(format_number, exponent=-3),
}


def describe_ranking_metric(metric: str) -> str:
    return f"Ranked by {METRIC_DESCRIPTIONS.get(metric, metric)}. Lower is better."


def list_score_columns(metric: str) -> list[str]:
    """Return the metrics to show, `metric` first. MAPE and RMSSE add little to sMAPE and RMSE."""
    return list(
        dict.fromkeys([metric, *(name for name in METRICS if name not in ("mape", "rmsse"))])
    )


def build_ranking_table(
    leaderboard: pd.DataFrame,
    columns: Sequence[str],
    featured_names: Sequence[str],
    caption: str = "",
    units: str = "",
) -> Table:
    """Return the non-empty `columns` of `leaderboard` as a table with status badges.

    The top rows and `featured_names` are visible initially. Failed models never are.
    """
    rows = leaderboard.assign(
        failed=leaderboard["status"] != "ok" if "status" in leaderboard else False
    )
    if "tied" in rows and rows["tied"].sum() <= 1:  # Rank 1 is always tied with itself.
        rows = rows.drop(columns="tied")
    badge_columns = [
        name for name in ("recommended", "tied", "preprocessed", "failed") if name in rows
    ]
    flags = rows[badge_columns].astype("boolean").fillna(False).to_numpy(bool)
    ranked_count = int((~rows["failed"]).sum())
    is_top = np.arange(len(rows)) < (
        len(rows) if ranked_count <= MAX_UNTRUNCATED_ROWS else TOP_ROW_COUNT
    )
    return Table(
        rows[[name for name in columns if (rows[name].notna() & rows[name].ne("")).any()]],
        caption,
        {**HEADINGS, "p_value": "p-value"},
        COLUMN_FORMATTERS,
        is_featured=((is_top | rows["model"].isin(featured_names)) & ~rows["failed"]).tolist(),
        row_header="model",
        badges=[
            tuple(name for name, is_set in zip(badge_columns, row, strict=True) if is_set)
            for row in flags
        ],
        row_notes=rows["reason"].tolist() if "reason" in rows else (),
        is_sortable="rank" in rows,
        units=dict.fromkeys(SCALE_DEPENDENT_METRICS, units),
    )


def list_featured_names(leaderboard: pd.DataFrame) -> list[str]:
    """Return the name of each family's best row, and of every row of UNGROUPED_FAMILIES."""
    families = leaderboard["family"]
    return list(leaderboard["model"][~families.duplicated() | families.isin(UNGROUPED_FAMILIES)])


def describe_ties(leaderboard: pd.DataFrame) -> str:
    """Return a sentence with a leading space on the tied rows, or "" if only rank 1 is tied."""
    ranked = leaderboard[leaderboard["status"] == "ok"]
    if (tied_count := ranked["tied"].sum()) <= 1:
        return ""
    return (
        f" The backtests cannot tell {tied_count:,} of the {len(ranked):,} models apart "
        f"(a p-value of {SIGNIFICANCE_LEVEL} or more), so their order may be luck."
    )


def build_failure_blocks(names: pd.Series, reasons: pd.Series, caption: str) -> list[Block]:
    """Return a table of `names` grouped by `reasons`, most frequent first, or no block if empty."""
    if names.empty:
        return []
    groups = sorted(names.groupby(reasons, sort=False), key=lambda group: -len(group[1]))
    frame = pd.DataFrame(
        [(reason, len(members), format_name_list(members.tolist())) for reason, members in groups],
        columns=["Reason", "Count", "Which"],
    )
    return [
        Table(frame, caption, is_featured=[i < MAX_FEATURED_REASONS for i in range(len(frame))])
    ]


def build_failed_model_blocks(leaderboard: pd.DataFrame) -> list[Block]:
    failed = leaderboard[leaderboard["status"] != "ok"]
    caption = f"{pluralize(len(failed), 'model')} could not be ranked."
    return build_failure_blocks(failed["model"], failed["reason"], caption)
