"""The table of a series' tuner trials."""

import numpy as np
import pandas as pd

from selection.models.protocol import TunedCandidate
from selection.ranking.leaderboard import Leaderboard


def build_trials_table(leaderboard: Leaderboard) -> pd.DataFrame:
    """Return a row for each tuned candidate of `leaderboard`, in its order.

    A hyperparameter with the name of another column gets the prefix "hp_".
    """
    trials = {
        index: (row, row.candidate.hyperparameters)
        for index, row in enumerate(leaderboard.rows)
        if isinstance(row.candidate, TunedCandidate)
    }
    rows = [row for row, _ in trials.values()]
    columns = ["rank", "model", "family", leaderboard.metric, "status"]
    table = leaderboard.to_frame("").loc[list(trials), columns].reset_index(drop=True)
    table["partly_trained"] = np.array([row.is_partly_trained for row in rows], bool)
    table["epochs_run"] = np.array([np.mean(row.epoch_counts or np.nan) for row in rows], float)
    hyperparameters = pd.DataFrame([values for _, values in trials.values()], table.index)
    return table.join(hyperparameters.rename(columns={name: f"hp_{name}" for name in table}))
