"""Print results to standard output and notes to standard error, never interpreting markup."""

import math
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from selection.base.formatting import escape_control_characters, pluralize
from selection.base.side_effects import import_without_side_effects

if TYPE_CHECKING:
    from selection import OrderSelection, PanelOrderSelection, PanelResult, SearchResult

# Limits on what is printed. The output directory has the full tables.
MAX_FORECAST_ROWS = 24
MAX_FAILURE_REASONS = 3
MAX_HEALTH_ROWS = 5
CRITERIA_COLUMNS = ("loglik", "aic", "aicc", "bic")
PIPED_WIDTH = 160  # Characters per line when standard output is not a terminal.


def print_message(message: str) -> None:
    """Print `message` to standard error."""
    print(_escape_text(message), file=sys.stderr)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print_message(note)


def show_text(text: str = "", style: str = "") -> None:
    """Print `text` to standard output, in the rich `style`."""
    _create_console().print(Text(_escape_text(text), style), soft_wrap=not sys.stdout.isatty())


def show_table(frame: pd.DataFrame, bold: Sequence[bool] = ()) -> None:
    """Print `frame` without its index. `bold` has a flag for each row."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for name, column in frame.items():
        is_numeric = pd.api.types.is_numeric_dtype(column)
        justify: Any = "right" if is_numeric else "left"
        table.add_column(
            Text(_escape_text(str(name))), justify=justify, no_wrap=is_numeric, overflow="fold"
        )
    columns = [_format_cells(column) for _, column in frame.items()]
    for row_index, cells in enumerate(zip(*columns, strict=True)):
        style = "bold" if len(bold) and bold[row_index] else ""
        table.add_row(*(Text(_escape_text(cell)) for cell in cells), style=style)
    _create_console().print(table)


def _show_leaderboard(rows: pd.DataFrame, columns: list[str], is_recommended: pd.Series) -> None:
    """Print `columns` of the leaderboard's `rows`, with a footnote on the preprocessed ones."""
    is_preprocessed = rows["preprocessed"].fillna(False).astype(bool)
    names = rows["model"].where(~is_preprocessed, rows["model"] + " *")
    show_table(rows.assign(model=names)[columns], is_recommended.tolist())
    if is_preprocessed.any():
        show_text("\n* Fitted to adjusted data. Use --no-preprocess to keep the data as they are.")


def show_search(result: SearchResult, forecast: pd.DataFrame | None, top: int) -> None:
    """Print the `top` rows and the finalists, the recommendation, the holdout and `forecast`."""
    from selection.ranking.significance import SIGNIFICANCE_LEVEL  # Not needed at startup.

    leaderboard, run = result.leaderboard, result.run.single_series
    ranked = leaderboard[leaderboard["status"] == "ok"]
    counts = ", ".join(
        f"{count} {family}" for family, count in ranked["family"].value_counts().items()
    )
    fold_count = len(run.ranking.folds)
    show_text(
        f"{result.data.name}: {len(ranked):,} models ranked by {result.metric.upper()} on "
        f"{pluralize(fold_count, 'fold')}, forecasting {result.horizon} steps",
        "bold",
    )
    show_text(f"({counts})\n")
    rows = ranked[
        (ranked["rank"] <= top)
        | ranked["model"].isin(run.ranking.get_finalists())
        | ranked["recommended"]
    ]
    labels = rows["tied"].map({True: "tied", False: ""}).fillna("").astype(object)
    labels = labels.where(rows["rank"] > 1, "").where(~rows["recommended"], "recommended")
    columns = list(dict.fromkeys(["rank", "model", "family", result.metric, "mae", "rmse"]))
    _show_leaderboard(
        rows.assign(**{"": labels}), [*_add_p_value(columns, rows), ""], rows["recommended"]
    )
    if ranked["tied"].notna().all():
        tied_count = int(ranked["tied"].sum()) - 1
        show_text(
            f"\nTied with rank 1 (p_value of {SIGNIFICANCE_LEVEL} or more): {tied_count:,} more."
        )
    _show_failures([row.failure.message for row in run.ranking.rows if row.failure], "model")
    show_text(f"\nRecommended: {run.recommendation.name}", "bold")
    show_text(run.recommendation.reason)
    if (holdout := result.holdout) is not None:
        show_text("\nScores on the holdout, which the search did not use:")
        show_table(
            holdout[[*columns[1:], "coverage_80", "coverage_95"]], holdout["recommended"].tolist()
        )
    if forecast is not None:
        show_text()
        show_forecast(forecast)


def show_panel(result: PanelResult, top: int) -> None:
    """Print the `top` rows and the baselines, the most recommended models, and the failures."""
    # Importing these loads every family.
    from selection.results.pooling import RECOMMENDED_ROW_NAME
    from selection.results.tables import describe_pooling

    leaderboard = result.leaderboard
    errors = describe_pooling(result.run)
    show_text(f"{len(result):,} series: {errors}, forecasting {result.horizon} steps\n", "bold")
    is_recommended = leaderboard["model"] == RECOMMENDED_ROW_NAME
    is_shown = (leaderboard["status"] == "ok") & (
        (leaderboard.index < top) | (leaderboard["family"] == "baseline") | is_recommended
    )
    columns = list(dict.fromkeys(["rank", "model", "family", result.metric, "mae", "rmse"]))
    _show_leaderboard(
        leaderboard[is_shown], _add_p_value(columns, leaderboard), is_recommended[is_shown]
    )
    show_text(f"\nRecommended: {_format_model_counts(result.recommendations['model'])}.")
    _show_failures(result.failures["reason"].tolist(), "series")


def show_panel_orders(result: PanelOrderSelection, top: int) -> None:
    """Print the orders of the first `top` series, the most frequent models, and the failures."""
    orders, id_count = result.orders, len(result.data.id_names)
    selected = orders[orders["status"] == "ok"]
    show_text(f"{len(selected):,} series: orders selected by {result.criterion.upper()}\n", "bold")
    show_table(selected[[*orders.columns[:id_count], "model", *CRITERIA_COLUMNS]].head(top))
    if len(selected) > top:
        show_text(f"{len(selected) - top:,} more series: use --top, or --out for all of them.")
    show_text(f"\nSelected: {_format_model_counts(selected['model'])}.")
    _show_failures(orders.loc[orders["status"] != "ok", "reason"].tolist(), "series")


def _format_model_counts(models: pd.Series) -> str:
    """Return the three most frequent of `models` with their counts, and the count of the rest."""
    counts = models.value_counts()
    others_text = f", others for {counts.iloc[3:].sum():,}" if len(counts) > 3 else ""
    top_text = ", ".join(f"{name} for {count:,}" for name, count in counts.head(3).items())
    return top_text + others_text


def show_orders(result: OrderSelection, top: int) -> None:
    """Print the `top` orders, the differencing tests and a summary of the best order."""
    leaderboard, best = result.leaderboard, result.best
    ranked = leaderboard[leaderboard["status"] == "ok"]
    show_text(
        f"{result.data.name}: {len(ranked):,} orders ranked by {result.criterion.upper()}\n", "bold"
    )
    rows = ranked[(ranked["rank"] <= top) | (ranked["model"] == best.name)]
    columns = ["rank", "model", "loglik", "aic", "aicc", "bic"]
    if ranked["aic_group"].nunique() > 1:
        columns.append("aic_group")
    if rows["reason"].any():
        columns.append("reason")
    show_table(
        rows[columns].rename(columns={"reason": "note"}), (rows["model"] == best.name).tolist()
    )
    _show_failures(leaderboard.loc[leaderboard["status"] != "ok", "reason"].tolist(), "order")
    arima = import_without_side_effects("selection.models.arima")  # `inspect` does not need numba.
    show_text(f"\nDifferencing tests: {arima.describe_differencing_tests(result.tests)}")
    show_table(result.tests.drop(columns="selects"))
    if result.run.has_selected_regressors:
        show_text(f"\nRegressors, by how much each lowers the best {result.criterion.upper()}:")
        show_table(result.regressors)
    show_text(f"\nBest: {best.summary()}")


def show_forecast(
    forecast: pd.DataFrame, track_record: pd.DataFrame | None = None, is_long: bool = False
) -> None:
    """Print the first rows of `forecast`, and a summary of `track_record`.

    `is_long` means that `forecast` has its times in a column instead of its index.
    """
    table = forecast if is_long else forecast.reset_index(names=f"{forecast.index.name or 'time'} ")
    show_table(table.head(MAX_FORECAST_ROWS))
    if len(table) > MAX_FORECAST_ROWS:
        show_text(f"... and {len(table) - MAX_FORECAST_ROWS:,} more rows; --out writes them all.")
    if track_record is not None and len(track_record):
        [mean_error] = _format_cells(pd.Series([track_record["error"].abs().mean()]))
        show_text(
            f"\nTrack record: {len(track_record):,} earlier forecasts were off by "
            f"{mean_error} on average, and "
            f"{track_record['inside_95'].mean():.0%} fell within their 95% interval."
        )


def format_health_lines(result: SearchResult | PanelResult) -> list[str]:
    """Return the health status and reason; for a panel, counts and the most severe series."""
    health = result.health
    if not isinstance(health, pd.DataFrame):
        return [f"Health: {health.status}. {health.reason}"]
    statuses = ["search again", "watch", "stale", "ok"]
    groups = {status: health[health["status"] == status] for status in statuses}
    counts = [f"{status} for {len(rows):,}" for status, rows in groups.items() if len(rows)]
    lines = [f"Health: {', '.join(counts)} series."]
    worst = pd.concat([groups[status] for status in statuses[:-1]]).head(MAX_HEALTH_ROWS)
    for *ids, status, reason in worst.itertuples(index=False):
        lines.append(f"  {' '.join(map(str, ids))}: {status}. {reason}")
    return lines


def _add_p_value(columns: list[str], leaderboard: pd.DataFrame) -> list[str]:
    """Return `columns`, followed by "p_value" if `leaderboard` has any."""
    return [*columns, "p_value"] if leaderboard["p_value"].notna().any() else columns


def _show_failures(reasons: list[str], noun: str) -> None:
    if reasons:
        plural = noun if len(reasons) == 1 or noun == "series" else f"{noun}s"
        show_text(f"\n{len(reasons):,} {plural} failed:")
        for reason, count in Counter(reasons).most_common(MAX_FAILURE_REASONS):
            show_text(f"  {count:,}: {reason}")


def _format_cells(column: pd.Series) -> list[str]:
    """Return `column` as text, with one number format for all rows and "" for missing values."""
    if column.dtype.kind != "f":
        return column.astype(str).where(column.notna(), "").tolist()
    finite = column[column.abs() < math.inf]
    magnitude = finite.abs().median() or finite.abs().max()
    if column.name in CRITERIA_COLUMNS:
        format_spec = ".2f"
    elif column.name == "p_value":
        format_spec = ".3f"
    elif len(finite) and magnitude and not 1e-4 <= magnitude < 1e12:
        format_spec = ".5g"
    else:  # Four significant digits, or more if needed to distinguish the rows.
        digits = 3 - math.floor(math.log10(magnitude)) if len(finite) and magnitude else 0
        value_range = finite.max() - finite.min() if len(finite) else 0
        distinguishing_digits = 1 - math.floor(math.log10(value_range)) if value_range else 0
        format_spec = f",.{min(max(digits, min(distinguishing_digits, digits + 6), 0), 8)}f"
    return ["" if math.isnan(value) else format(value, format_spec) for value in column]


def _create_console() -> Console:
    return Console(width=None if sys.stdout.isatty() else PIPED_WIDTH, highlight=False)


def _escape_text(text: str) -> str:
    """Escape control characters, which could rewrite the screen, and unencodable characters."""
    text = "\n".join(map(escape_control_characters, text.split("\n")))
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
