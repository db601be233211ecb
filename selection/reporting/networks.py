"""Charts and tables of networks: tuner trials and training curves."""

import importlib.util
from collections.abc import Callable

import numpy as np

from reports.charts import Chart, Line, Plot, ReferenceLine, Role, Scatter
from reports.document import Table
from selection.ensemble.combination import get_members
from selection.models.keras_model import KerasCandidate
from selection.models.recurrent import NetworkCandidate
from selection.pipeline.fitted_model import Model
from selection.ranking.leaderboard import Leaderboard
from selection.reporting.formatting import HEADINGS, get_loss_heading
from selection.reporting.leaderboards import TOP_ROW_COUNT
from selection.results import trials
from selection.results.run import SeriesRun

FAMILY_ROLES: dict[str, Role] = {
    "lstm": "forecast",
    "gru": "alternative",
    "rnn": "actual",
    "keras": "baseline",
}
# The columns of `result.trials` that a recurrent network's name does not give.
HYPERPARAMETER_HEADINGS = {
    "learning_rate": "Learning rate",
    "dropout": "Dropout",
    "batch_size": "Batch size",
    "epochs_run": "Epochs run",
    "epochs": "Epoch limit",
}


def list_ranked_networks(leaderboard: Leaderboard) -> list[str]:
    ranked = leaderboard.rows[: leaderboard.ranked_count]
    return [
        row.metadata.name
        for row in ranked
        if isinstance(row.candidate, KerasCandidate | NetworkCandidate)
    ]


def can_train() -> bool:
    """Return whether TensorFlow is installed. A saved run may be opened without it."""
    return importlib.util.find_spec("tensorflow") is not None


def build_network_table(leaderboard: Leaderboard) -> Table:
    frame = trials.build_trials_table(leaderboard)
    frame = frame[frame["model"].isin(list_ranked_networks(leaderboard))].reset_index(drop=True)
    frame = frame.filter(["rank", "model", leaderboard.metric, *HYPERPARAMETER_HEADINGS])
    frame = frame.dropna(axis="columns", how="all").astype({"rank": int})
    formatters = dict.fromkeys(HYPERPARAMETER_HEADINGS, _format_hyperparameter)
    is_featured = [index < 2 * TOP_ROW_COUNT for index in range(len(frame))]
    caption = "Epochs run is the mean over the backtests." if "epochs_run" in frame else ""
    return Table(
        frame, caption, HEADINGS | HYPERPARAMETER_HEADINGS, formatters, is_featured, "model"
    )


def _format_hyperparameter(value: object) -> str:
    """Return a number with four significant digits. A user-defined hyperparameter may be text."""
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def build_trials_chart(leaderboard: Leaderboard) -> Chart:
    """Return a chart of each network's backtest loss, with the best other model as a reference."""
    names = list_ranked_networks(leaderboard)
    cells = np.array([leaderboard.get_row(name).candidate.family for name in names])
    ranks = np.arange(len(names)) + 1
    losses = np.array([leaderboard.get_loss(name) for name in names])
    marks: list[Scatter | ReferenceLine] = [
        Scatter(
            ranks[cells == cell],
            losses[cells == cell],
            role,
            "Keras" if cell == "keras" else cell.upper(),
            np.array(names)[cells == cell].tolist(),
        )
        for cell, role in FAMILY_ROLES.items()
        if cell in cells
    ]
    caption = "Each network's backtest error, best first."
    if best_other_name := next(
        (name for name in leaderboard.get_finalists() if name not in names), None
    ):
        marks.append(ReferenceLine(leaderboard.get_loss(best_other_name)))
        caption += f" The line is the best other model, {best_other_name}."
    plot = Plot(
        marks,
        "",
        "Trial",
        get_loss_heading(leaderboard.metric),
        has_zero_baseline=losses.min() >= 0,
        format_x="Number {}".format,
    )
    return Chart("The tuner's trials", caption, [plot])


def build_training_chart(run: SeriesRun, fit_model: Callable[[str], Model]) -> Chart:
    """Return the training and validation loss of one network, by epoch.

    A network that the recommended model includes is preferred, as it is already trained. Otherwise
    the best fully trained network is used. `fit_model` returns the fitted model for a name.
    """
    names = list_ranked_networks(run.ranking)
    members = {
        run.recommendation.name,
        *get_members(run.ranking.get_row(run.recommendation.name).candidate),
    }
    name = min(
        names, key=lambda name: (name not in members, run.ranking.get_row(name).is_partly_trained)
    )
    history = fit_model(name).history
    marks = [Line(history["epoch"], history["loss"], "forecast", "Training")]
    if history["val_loss"].notna().any():
        marks.append(Line(history["epoch"], history["val_loss"], "alternative", "Validation"))
    candidate, loss_name = run.ranking.get_row(name).candidate, "The model's"
    if isinstance(candidate, NetworkCandidate):
        loss_name = "Pinball" if candidate.pooled else "Huber"
    plot = Plot(
        marks,
        "",
        "Epoch",
        f"{loss_name} loss, standardised",
        has_zero_baseline=history["loss"].min() >= 0,
        format_x="Epoch {}".format,
    )
    return Chart("Training curves", f"{name}, trained on all the data.", [plot])
