"""Charts of a search's folds, backtest forecasts and holdout."""

from dataclasses import replace

import numpy as np
import pandas as pd

from reports.charts import (
    Band,
    Chart,
    HorizontalBars,
    Line,
    Mark,
    Plot,
    ReferenceLine,
    Role,
    Scatter,
)
from selection.base.formatting import pluralize
from selection.ranking.leaderboard import Leaderboard
from selection.reporting.formatting import TimeFormatter, format_axis_label, get_loss_heading
from selection.results.run import SeriesRun

MAX_DRAWN_FOLDS = 60
# Folds share one time axis up to this many steps. Beyond it they would be too narrow to read, so a
# few are drawn side by side.
MAX_TIME_AXIS_STEPS = 450
MAX_SIDE_BY_SIDE_FOLDS = 6


def assign_model_roles(run: SeriesRun) -> dict[str, Role]:
    """Return chart roles for the recommended model, the best baseline and the top-ranked model."""
    leaderboard = run.ranking
    roles: dict[str, Role] = {run.recommendation.name: "forecast"}
    baselines = [
        name
        for name in leaderboard.get_finalists()
        if leaderboard.get_row(name).candidate.family == "baseline"
    ]
    for name in baselines[:1]:
        roles.setdefault(name, "baseline")
    roles.setdefault(leaderboard.rows[0].metadata.name, "alternative")
    return roles


def build_leaderboard_chart(run: SeriesRun) -> Chart:
    """Return a bar chart of the loss of each family's best model and of the recommended model."""
    leaderboard, roles = run.ranking, assign_model_roles(run)
    names = sorted(
        {*leaderboard.get_finalists(), run.recommendation.name},
        key=leaderboard.row_indices.__getitem__,
    )
    rows = np.arange(len(names))
    losses = np.array([leaderboard.get_loss(name) for name in names])
    is_recommended = np.array(names) == run.recommendation.name
    marks = [
        HorizontalBars(
            rows, np.zeros(len(names)), np.where(is_recommended, np.nan, losses), "neutral"
        ),
        HorizontalBars(
            rows,
            np.zeros(len(names)),
            np.where(is_recommended, losses, np.nan),
            roles[run.recommendation.name],
        ),
    ]
    plot = Plot(marks, x_label=get_loss_heading(leaderboard.metric), y_ticks=dict(enumerate(names)))
    caption = "Each family's best, with the recommended model in blue."
    return Chart("Error by kind of model", caption, [plot], height=3.0)


def build_folds_chart(run: SeriesRun) -> Chart:
    """Return a chart of the training, test and holdout ranges of up to MAX_DRAWN_FOLDS folds."""
    leaderboard, fold_count = run.ranking, len(run.ranking.folds)
    fold_indices = np.unique(np.linspace(0, fold_count - 1, MAX_DRAWN_FOLDS).round().astype(int))
    folds = [leaderboard.folds[index] for index in fold_indices]
    edges = np.array([(fold.start, fold.origin, fold.test_start, fold.test_stop) for fold in folds])
    times = run.searched_data.y.index.append(run.searched_data.build_future_index(1))
    time_formatter = TimeFormatter.from_index(leaderboard.times)

    def build_bars(ranges: np.ndarray, role: Role, label: str) -> HorizontalBars:
        """Return bars for `ranges` (folds, 2), whose rows are a start and an exclusive stop."""
        spans = [time_formatter.format_span(times[start:stop]) for start, stop in ranges]
        return HorizontalBars(
            fold_indices + 1, times[ranges[:, 0]], times[ranges[:, 1]], role, label, spans
        )

    marks = [
        build_bars(edges[:, :2], "neutral", "Learned from"),
        build_bars(edges[:, 2:], "forecast", "Forecast"),
    ]
    if run.holdout:
        holdout_range = len(leaderboard.times) + np.array([0, len(run.holdout.times)])
        marks.append(build_bars(np.tile(holdout_range, (len(edges), 1)), "alternative", "Held out"))
    plot = Plot(marks, y_label="Backtest")
    steps = time_formatter.format_steps(leaderboard.actuals.values.shape[1])
    caption = f"Each time, every model learned from the past and forecast {steps}."
    if len(fold_indices) < fold_count:
        caption += f" {len(fold_indices)} of {fold_count:,} are drawn."
    return Chart("The folds", caption, [plot])


def build_backtest_chart(run: SeriesRun, units: str) -> Chart:
    """Return a chart of the recommended model's backtest forecasts and the actuals."""
    leaderboard, label = run.ranking, format_axis_label(run.searched_data.name, units)
    forecasts = leaderboard.get_row(run.recommendation.name).forecasts
    first_fold = leaderboard.folds[0]
    last_fold = leaderboard.folds[-1]
    test_indices = np.array(
        [np.arange(fold.test_start, fold.test_stop) for fold in leaderboard.folds]
    )
    caption = (
        f"What {run.recommendation.name} would have forecast at the time, beside what happened."
    )
    if (
        last_fold.test_stop - first_fold.test_start > MAX_TIME_AXIS_STEPS
        and test_indices.shape[1] > 1
    ):
        plot, drawn_count = _build_side_by_side_plot(leaderboard, forecasts, label)
        caption += f" {pluralize(drawn_count, 'backtest')} of {len(test_indices):,}, side by side."
    else:
        start = max(
            first_fold.test_start - test_indices.shape[1],
            last_fold.test_stop - MAX_TIME_AXIS_STEPS - test_indices.shape[1],
            0,
        )
        actual = run.searched_data.y.iloc[start : last_fold.test_stop]
        is_drawn = test_indices[:, 0] >= start
        drawn_indices = np.column_stack([test_indices, test_indices[:, -1]])[is_drawn]
        x = leaderboard.times[drawn_indices.ravel()]
        marks = [
            Line(actual.index, actual, "actual", "Actual"),
            Line(x, _join_folds(forecasts[is_drawn]), "forecast", "Backtest forecasts"),
        ]
        plot = Plot(
            marks, y_label=label, format_x=TimeFormatter.from_index(leaderboard.times).format_time
        )
    return Chart("Backtests against actuals", caption, [plot], is_wide=True)


def build_error_by_lead_chart(run: SeriesRun, units: str) -> Chart:
    fold = run.ranking.folds[0]
    leads = np.arange(fold.test_start, fold.test_stop) - fold.origin + 1
    time_formatter = TimeFormatter.from_index(run.ranking.times)
    plot = _build_error_plot(
        run, leads, 0, f"{time_formatter.step_name.capitalize()}s ahead", units
    )
    plot = replace(plot, format_x=lambda lead: f"{time_formatter.format_steps(lead)} ahead")
    caption = "The average miss at each distance into the future."
    return Chart("Error by lead", caption, [plot])


def build_error_by_fold_chart(run: SeriesRun, units: str) -> Chart:
    starts = run.ranking.times[[fold.test_start for fold in run.ranking.folds]]
    caption = "The average miss in each backtest. Steady is good."
    plot = _build_error_plot(run, starts, 1, "Start of the backtest", units)
    plot = replace(plot, format_x=TimeFormatter.from_index(run.ranking.times).format_time)
    return Chart("Error by fold", caption, [plot])


def build_holdout_chart(run: SeriesRun, units: str) -> Chart:
    """Return a chart of the holdout forecast, its intervals and the actuals."""
    assert run.holdout
    times, training_length = run.holdout.times, len(run.ranking.times)
    start = max(training_length - max(len(times), 12), 0)
    history = run.searched_data.y.iloc[start:training_length]
    actual = Line(
        history.index.append(times), np.append(history, run.holdout.actual), "actual", "Actual"
    )
    # Start at the last training value, so that a forecast of one step is visible.
    x = history.index[-1:].append(times)
    forecast_columns = {
        name: np.append(history.iloc[-1], rows[0]) for name, rows in run.holdout.columns.items()
    }
    marks: list[Mark] = [
        actual,
        Line(x, forecast_columns["forecast"], "forecast", "Forecast", has_anchor=True),
        Band(
            x,
            forecast_columns["lower_80"],
            forecast_columns["upper_80"],
            "inner-interval",
            "80% range",
        ),
        Band(
            x,
            forecast_columns["lower_95"],
            forecast_columns["upper_95"],
            "outer-interval",
            "95% range",
        ),
    ]
    caption = f"One forecast by {run.holdout.names[0]}, of values that the search never saw."
    label = format_axis_label(run.searched_data.name, units)
    plot = Plot(
        marks, y_label=label, format_x=TimeFormatter.from_index(run.ranking.times).format_time
    )
    return Chart("Forecast against holdout", caption, [plot], height=2.4, is_wide=True)


def _build_side_by_side_plot(
    leaderboard: Leaderboard, forecasts: np.ndarray, label: str
) -> tuple[Plot, int]:
    """Return a plot of evenly spaced folds of `forecasts` (folds, horizon), and their number."""
    block_length = forecasts.shape[1] + 1
    max_fold_count = min(max(MAX_TIME_AXIS_STEPS // block_length, 1), MAX_SIDE_BY_SIDE_FOLDS)
    fold_indices = np.unique(np.linspace(len(forecasts) - 1, 0, max_fold_count).round().astype(int))
    x = np.arange(len(fold_indices) * block_length)
    format_time = TimeFormatter.from_index(leaderboard.times).format_time
    marks: list[Mark] = [
        Line(x, _join_folds(leaderboard.actuals.values[fold_indices]), "actual", "Actual"),
        Line(x, _join_folds(forecasts[fold_indices]), "forecast", "Backtest forecasts"),
        *(
            ReferenceLine(block_start - 1, is_vertical=True)
            for block_start in x[block_length::block_length]
        ),
    ]
    starts = [
        format_time(leaderboard.times[leaderboard.folds[fold].test_start]) for fold in fold_indices
    ]
    ticks = {(i + 0.5) * block_length - 1: start for i, start in enumerate(starts)}

    def format_x(index: int) -> str:
        fold, step = divmod(index, block_length)
        return format_time(
            leaderboard.times[leaderboard.folds[fold_indices[fold]].test_start + step]
        )

    return Plot(marks, "", "Start of the backtest", label, ticks, format_x=format_x), len(
        fold_indices
    )


def _join_folds(fold_values: np.ndarray) -> np.ndarray:
    """Flatten `fold_values` (folds, horizon), with a NaN after each fold to break the line."""
    return np.column_stack([fold_values, np.full(len(fold_values), np.nan)]).ravel()


def _build_error_plot(
    run: SeriesRun, x: pd.Index | np.ndarray, axis: int, x_label: str, units: str
) -> Plot:
    """Plot mean absolute errors against `x`: by lead if `axis` is 0, and by fold if it is 1."""
    marks = []
    for name, role in assign_model_roles(run).items():
        absolute_errors = pd.DataFrame(
            np.abs(run.ranking.get_row(name).forecasts - run.ranking.actuals.values)
        )
        marks.append(
            (Line if len(x) > 1 else Scatter)(x, absolute_errors.mean(axis=axis), role, name)
        )
    return Plot(
        marks, "", x_label, format_axis_label("Average miss", units), has_zero_baseline=True
    )
