"""The report section that compares two leaderboard rows of one series."""

from functools import partial

import numpy as np
import pandas as pd

from reports.comparison import Comparison
from reports.document import Block, Table
from reports.numbers import compute_digit_exponent, find_exact_exponent, format_number
from selection.ranking.significance import SIGNIFICANCE_LEVEL, count_degrees_of_freedom
from selection.reporting.backtests import assign_model_roles
from selection.reporting.formatting import TimeFormatter, format_axis_label, get_heading
from selection.reporting.leaderboards import SCALE_DEPENDENT_METRICS
from selection.reporting.timelines import ACTUAL_DIGITS
from selection.results.comparison import RowScores
from selection.results.run import Run

ERROR_DIGITS = 3  # Forecasts show this many significant digits of the best row's MAE.
MIN_DISPLAYED_P_VALUE = 0.001
CAPTION = (
    "Diebold-Mariano tests on the backtests. The statistic is negative if the first model is "
    "better. Each p-value is for that pair alone, and the leaderboard's allows for all the models. "
    "A pair has no figures if the backtests are too few for a test."
)


def build_comparison_blocks(run: Run, is_interactive: bool) -> list[Block]:
    """Return the tests of the recommended row against rank 1 and the best baseline.

    If `is_interactive`, the block also has the data for comparing any two ranked rows.
    """
    series_run, ranking = run.single_series, run.single_series.ranking
    if ranking.ranked_count < 2:
        return []
    first, *others = (ranking.row_indices[name] for name in assign_model_roles(series_run))
    others = sorted(others) or [1]
    table = _build_test_table(run, first, others)
    return [_build_comparison(run, (first, others[0]), table) if is_interactive else table]


def _build_test_table(run: Run, first: int, others: list[int]) -> Table:
    """Return the test of the row at index `first` against each row in `others`."""
    names = [row.metadata.name for row in run.single_series.ranking.rows]
    rows = [
        (names[first], names[second], *RowScores(run, [first, second]).compare_first_pair())
        for second in others
    ]
    return Table(
        pd.DataFrame(rows, columns=["First", "Second", "Statistic", "p-value"]),
        CAPTION,
        formatters={"Statistic": partial(format_number, exponent=-2), "p-value": _format_p_value},
    )


def _format_p_value(p_value: float) -> str:
    if p_value < MIN_DISPLAYED_P_VALUE:
        return f"under {MIN_DISPLAYED_P_VALUE}"
    return format_number(p_value, -3)


def _compute_lead_scores(scores: RowScores) -> np.ndarray:
    """Return the scores by lead, or NaN if a user-defined metric rejects the values of one lead.

    The search passes that metric only whole folds, so it may rely on their length.
    """
    try:
        return scores.compute_lead_scores()
    except ValueError, IndexError, ArithmeticError:
        return np.full(scores.forecasts[:, 0].shape, np.nan)


def _build_comparison(run: Run, initial_pair: tuple[int, int], fallback: Table) -> Comparison:
    ranking = run.single_series.ranking
    scores = RowScores(run, range(ranking.ranked_count))
    actuals = ranking.actuals.values
    time_formatter = TimeFormatter.from_index(ranking.times)
    actual_exponent = find_exact_exponent(actuals, ACTUAL_DIGITS)
    best_error = float(ranking.scores["mae"][0])
    score_units = run.units if ranking.metric in SCALE_DEPENDENT_METRICS else ""
    return Comparison(
        names=[row.metadata.name for row in ranking.rows[: ranking.ranked_count]],
        initial_pair=initial_pair,
        scores=ranking.scores[ranking.metric],
        fold_scores=scores.compute_fold_scores(),
        lead_scores=_compute_lead_scores(scores),
        test_losses=scores.compute_test_losses(),
        degrees_of_freedom=count_degrees_of_freedom(ranking.folds),
        significance_level=SIGNIFICANCE_LEVEL,
        forecasts=scores.forecasts,
        actuals=actuals,
        times=ranking.times,
        origin_indices=np.array([fold.origin - 1 for fold in ranking.folds]),
        leads=scores.first_lead + np.arange(actuals.shape[1]),
        time_pattern=time_formatter.pattern,
        forecast_exponent=(
            compute_digit_exponent(best_error, ERROR_DIGITS) if best_error else actual_exponent
        ),
        actual_exponent=actual_exponent,
        score_label=format_axis_label(get_heading(ranking.metric), score_units),
        value_label=format_axis_label(run.single_series.searched_data.name, run.units),
        lead_label=f"{time_formatter.step_name.capitalize()}s ahead",
        fallback=fallback,
    )
