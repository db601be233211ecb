"""Tables that combine the series of a panel."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from selection.base.arrays import FloatArray
from selection.calibration.distribution import Forecast
from selection.data import Panel
from selection.evaluation.metrics import METRICS, get_metric_name
from selection.evaluation.trials import is_any_preprocessed
from selection.ranking.leaderboard import SCORE_DIGITS, Leaderboard
from selection.ranking.significance import build_significance_columns
from selection.results.issued import build_issued_table, has_elapsed_steps
from selection.results.pooled_losses import compute_pooled_p_values
from selection.results.pooling import RECOMMENDED_ROW_NAME, PooledRows, list_weighted_ids
from selection.results.requests import ForecastColumns
from selection.results.run import Run
from selection.results.settings import VOLUME_WEIGHTS
from selection.results.staleness import count_stale_steps, describe_gap, find_stale_failures


def get_ranking_metric(run: Run) -> str:
    """Return the requested metric if any series was ranked by it, or else the most common one."""
    series_counts = Counter(run.series[key].ranking.metric for key in list_weighted_ids(run))
    requested = [get_metric_name(run.settings.metric)] if run.settings.metric else ["mase", "rmsse"]
    return max(
        [name for name in requested if series_counts[name]] or series_counts,
        key=series_counts.__getitem__,
    )


def pool_rows(run: Run) -> PooledRows:
    """Return the rows of the leaderboard of the panel `run`, with the series that compare them."""
    return PooledRows.from_run(run, get_ranking_metric(run))


def describe_pooling(run: Run) -> str:
    """Return how the leaderboard of the panel `run` pools its series, as a noun phrase."""
    series_count, weights = len(pool_rows(run).series_ids), run.settings.weights
    scope = "" if series_count == len(run.series) else f" on {series_count:,} of the series"
    if weights is None:
        return f"{'pooled' if get_ranking_metric(run) == 'wape' else 'mean'} errors{scope}"
    return f"{'volume-' if weights == VOLUME_WEIGHTS else ''}weighted errors{scope}"


def build_leaderboard_table(run: Run) -> pd.DataFrame:
    """Return each model's pooled scores. One that lacks a compared series is unranked."""
    pooled, metric = pool_rows(run), get_ranking_metric(run)
    scores = pd.DataFrame(
        {name: pooled.compute_scores(name) for name in _list_metrics(run)},
        list(pooled.ranked_names),
    )
    table = pd.DataFrame(_describe_row(pooled, name) for name in pooled.row_indices)
    table = table.astype({"preprocessed": "boolean"})
    table = table.join(scores, on="model")[["model", "family", *scores, *table.columns[2:]]]
    loss = table[metric].abs() if metric == "bias" else table[metric]
    sort_keys = pd.DataFrame(
        {"loss": [float(f"{value:.{SCORE_DIGITS}g}") for value in loss], "model": table["model"]}
    )
    table = table.loc[sort_keys.sort_values(["loss", "model"]).index].reset_index(drop=True)
    ranks = pd.Series(range(1, len(table) + 1), dtype="Int64")
    is_ranked = table["status"] == "ok"
    table.insert(0, "rank", ranks.where(is_ranked))
    p_values = compute_pooled_p_values(pooled, metric, table["model"][is_ranked].tolist())
    for name, column in build_significance_columns(p_values, len(table)).items():
        table.insert(list(table).index("series"), name, column)
    return table


def _describe_row(pooled: PooledRows, name: str) -> dict[str, object]:
    """Return the columns of the panel's leaderboard for row `name`, without rank and scores."""
    series, indices = pooled.run.series, pooled.row_indices[name]
    is_ranked = name in pooled.ranked_names
    keys = pooled.series_ids if is_ranked else indices
    rows = [series[key].ranking.rows[indices[key]] for key in keys]
    family, notes = rows[0].candidate.family, {row.metadata.note for row in rows}
    if name == RECOMMENDED_ROW_NAME:
        family, notes = "combination", set()
    common_note = min(notes) if len(notes) == 1 else ""
    failure = f"ran on only {len(rows):,} of {len(series):,} series"
    return {
        "model": name,
        "family": family,
        "series": len(rows),
        "preprocessed": is_any_preprocessed(rows),
        "status": "ok" if is_ranked else "failed",
        "reason": common_note if is_ranked else failure,
    }


def build_recommendation_table(run: Run) -> pd.DataFrame:
    """Return a row for each series: its recommended model, the scores and the reason."""

    compared_ids = set(pool_rows(run).series_ids)

    def build_row(key: Hashable) -> dict[str, object]:
        series_run = run.series[key]
        leaderboard, name = series_run.ranking, series_run.recommendation.name
        is_baseline = [
            row.candidate.family == "baseline"
            for row in leaderboard.rows[: leaderboard.ranked_count]
        ]
        holdout_scores = (
            series_run.holdout.scores
            if series_run.holdout and series_run.holdout.names[0] == name
            else {}
        )
        return {
            "model": name,
            "family": leaderboard.get_row(name).candidate.family,
            **_get_scores(run, leaderboard, name),
            "baseline_mae": leaderboard.scores["mae"][is_baseline].min(),
            **{f"holdout_{metric}": values[0] for metric, values in holdout_scores.items()},
            "compared": key in compared_ids,
            "reason": series_run.recommendation.reason,
        }

    return prepend_id_columns(pd.DataFrame(map(build_row, run.series)), run, list(run.series))


def build_failure_table(run: Run) -> pd.DataFrame:
    """Return a row for each series that has no forecast or whose last update was rejected."""
    reasons = {**find_stale_failures(run), **run.rejected_updates, **run.panel.failures}
    table = pd.DataFrame({"reason": pd.Series(list(reasons.values()), dtype=str)})
    return prepend_id_columns(table, run, list(reasons))


def build_health_table(run: Run) -> pd.DataFrame:
    """Return the health status and reason of each series, including stale and rejected ones."""
    rows, gaps = [], count_stale_steps(run, run.series)
    for key, series_run in run.series.items():
        health = series_run.health
        status, reasons = health.status, [health.reason]
        if key in run.rejected_updates and status != "search again":
            status, reasons = "watch", [str(run.rejected_updates[key])]
        elif key in gaps and status != "search again":
            status, reasons = "stale", [] if status == "ok" else reasons
        if key in gaps:
            reasons.append(describe_gap(series_run.data, gaps[key]))
        rows.append((status, " ".join(reasons)))
    return prepend_id_columns(
        pd.DataFrame(rows, columns=["status", "reason"]), run, list(run.series)
    )


def build_track_record_table(run: Run) -> pd.DataFrame:
    """Return the track records of all series in long form."""
    keys = [
        key
        for key, series_run in run.series.items()
        if has_elapsed_steps(series_run.issued, series_run.data.y.index)
    ]
    keys = keys or list(run.series)[:1]  # An empty table still needs its columns.
    return stack_tables({key: run.series[key].track_record for key in keys}, run)


def build_issued_panel_table(run: Run) -> pd.DataFrame:
    """Return the issued forecasts of all series in long form."""
    tables = {
        key: build_issued_table(series_run.issued, series_run.data.y.index)
        for key, series_run in run.series.items()
    }
    return stack_tables(tables, run)


def build_forecast_table(
    run: Run, forecasts: Mapping[Hashable, Forecast], columns: ForecastColumns
) -> pd.DataFrame:
    """Return `forecasts` in long form: the id columns, the time and `columns`."""
    parts = [columns.compute_columns(forecast.steps) for forecast in forecasts.values()]
    table = pd.DataFrame(_concatenate_columns(parts))
    horizon = len(parts[0]["forecast"])
    first_times, *other_times = (
        run.series[key].data.build_future_index(horizon) for key in forecasts
    )
    times = first_times.append(other_times)
    table.insert(0, get_unique_column_name(times.name or "time", table), times)
    return prepend_id_columns(table, run, list(forecasts), horizon)


def build_total_table(
    run: Run, forecasts: Mapping[Hashable, Forecast], columns: ForecastColumns
) -> pd.DataFrame:
    """Return a row for each series: the id columns and `columns` of its sum over the horizon."""
    parts = [columns.compute_columns(forecast.total) for forecast in forecasts.values()]
    table = pd.DataFrame(_concatenate_columns(parts))
    return prepend_id_columns(table, run, list(forecasts))


def stack_tables(tables: Mapping[Hashable, pd.DataFrame], run: Run) -> pd.DataFrame:
    """Concatenate `tables`, which are keyed by series id, and prepend the id columns."""
    nonempty_tables = {key: table for key, table in tables.items() if len(table)}
    tables = nonempty_tables or dict(list(tables.items())[:1])
    stacked = pd.concat(tables.values(), ignore_index=True)
    return prepend_id_columns(stacked, run, list(tables), [len(table) for table in tables.values()])


def prepend_id_columns(
    table: pd.DataFrame,
    run: Run | Panel,
    ids: list[Hashable],
    repeat_counts: int | Sequence[int] = 1,
) -> pd.DataFrame:
    """Insert `ids` as the first columns of `table`, each id repeated `repeat_counts` times.

    The ids keep their type. `table` is modified in place, and returned.
    """
    if isinstance(run.id_name, tuple):
        columns = {name: [key[i] for key in ids] for i, name in enumerate(run.id_name)}  # type: ignore[index]
    else:
        columns = {str(run.id_name): ids}
    for column_index, (name, values) in enumerate(columns.items()):
        column = pd.Series(values, dtype=None if ids else object).repeat(repeat_counts)
        table.insert(
            column_index, get_unique_column_name(name, table), column.reset_index(drop=True)
        )
    return table


def get_unique_column_name(name: object, table: pd.DataFrame) -> str:
    """Return `name`, with the suffix "_id" if `table` has such a column, such as `model`."""
    return f"{name}_id" if name in table else str(name)


def _list_metrics(run: Run) -> list[str]:
    """Return the score columns of a panel's tables."""
    return list(dict.fromkeys([*METRICS, get_metric_name(run.settings.metric or "mase")]))


def _get_scores(run: Run, leaderboard: Leaderboard, name: str) -> dict[str, float]:
    """Return each metric's score for the row `name`, or NaN where it is undefined."""
    index = leaderboard.row_indices[name]
    undefined = np.full(leaderboard.ranked_count, np.nan)
    return {
        metric: leaderboard.scores.get(metric, undefined)[index] for metric in _list_metrics(run)
    }


def _concatenate_columns(parts: Sequence[Mapping[str, FloatArray]]) -> dict[str, FloatArray]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
