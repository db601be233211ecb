"""Charts of ARIMA information criteria, which are comparable only within one AIC group."""

from dataclasses import replace

import numpy as np
import pandas as pd

from reports.charts import Chart, Heatmap, Plot, Scatter
from selection.models.arima import OrderCandidate
from selection.models.protocol import Candidate
from selection.models.stl import StlCandidate
from selection.ranking.leaderboard import Leaderboard
from selection.reporting.formatting import get_heading, get_loss_heading

# With many orders, the scatter plot omits those above this quantile of AIC or of loss, which would
# compress the axes.
TRIM_QUANTILE = 0.9
MIN_ORDERS_TO_TRIM = 20


def collect_comparable_orders(leaderboard: Leaderboard) -> pd.DataFrame:
    """Return model, p, q, P, Q, aic and loss of the ranked orders in the best order's AIC group.

    Orders fitted after an STL decomposition are used only if there are no others.
    """
    records = [
        (
            row.metadata.name,
            *candidate.order,
            row.metadata.aic,
            row.metadata.aic_group,
            row.candidate is candidate,
        )
        for row in leaderboard.rows[: leaderboard.ranked_count]
        if isinstance(candidate := _unwrap_stl(row.candidate), OrderCandidate)
        and np.isfinite(row.metadata.aic)
    ]
    table = pd.DataFrame(
        records, columns=["model", "p", "q", "P", "Q", "aic", "aic_group", "is_plain"]
    )
    if table.empty:
        return table
    table = table[table["aic_group"] == table["aic_group"].iloc[table["is_plain"].argmax()]]
    return table.assign(loss=[leaderboard.get_loss(name) for name in table["model"]])


def _unwrap_stl(candidate: Candidate) -> Candidate:
    return candidate.inner if isinstance(candidate, StlCandidate) else candidate


def has_multiple_orders(orders: pd.DataFrame) -> bool:
    return len(orders.drop_duplicates(["p", "q", "P", "Q"])) > 1


def build_criterion_heatmap(orders: pd.DataFrame, criterion: str) -> Chart:
    """Return heatmaps over (p, q) and (P, Q) of each cell's best `criterion` minus the minimum."""
    deltas = orders.assign(delta=orders[criterion] - orders[criterion].min())
    plots = [
        Plot([Heatmap(cells)], "", f"{columns} ({prefix}MA)", f"{rows} ({prefix}AR)")
        for rows, columns, prefix in (("p", "q", ""), ("P", "Q", "seasonal "))
        if (cells := deltas.groupby([rows, columns])["delta"].min().unstack()).size > 1
    ]
    name = get_heading(criterion)
    caption = (
        f"How far each cell's best model is above the lowest {name}, in the group "
        f"{orders['aic_group'].iloc[0]}. Darker is better, and under 2 is as good."
    )
    return Chart(f"{name} over the orders", caption, plots, height=3.0, column_count=2)


def build_aic_error_chart(orders: pd.DataFrame, metric: str) -> Chart:
    """Return a scatter plot of the backtest loss of `orders` against their AIC difference."""
    delta_aic, loss = orders["aic"] - orders["aic"].min(), orders["loss"]
    quantile = TRIM_QUANTILE if len(orders) >= MIN_ORDERS_TO_TRIM else 1
    is_drawn = (delta_aic <= delta_aic.quantile(quantile)) & (loss <= loss.quantile(quantile))
    best_by_aic, best_by_loss = [delta_aic.idxmin()], [loss.idxmin()]
    is_drawn[best_by_aic + best_by_loss] = True
    names = orders["model"][best_by_aic].item(), orders["model"][best_by_loss].item()
    marks = [
        Scatter(
            delta_aic[is_drawn], loss[is_drawn], "neutral", names=orders["model"][is_drawn].tolist()
        ),
        Scatter(delta_aic[best_by_aic], loss[best_by_aic], "forecast", "Lowest AIC", names[:1]),
        Scatter(
            delta_aic[best_by_loss],
            loss[best_by_loss],
            "alternative",
            "Lowest backtest error",
            names[1:],
        ),
    ]
    caption = "AIC prefers {}, and the backtests {}.".format(*names)
    if best_by_aic == best_by_loss:
        caption = f"AIC and the backtests both prefer {names[0]}."
    if omitted_count := int((~is_drawn).sum()):
        caption += f" The {omitted_count:,} farthest orders are left out."
    plot = Plot(marks, "", "AIC above the lowest", f"{get_loss_heading(metric)} in backtests")
    plot = replace(plot, format_x="AIC {:.1f} above the lowest".format)
    return Chart("AIC against cross-validated error", caption, [plot])
