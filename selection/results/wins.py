"""Which rows and families have the lowest backtest loss on each series of a panel."""

import numpy as np
import pandas as pd

from selection.results.run import Run, SeriesRun
from selection.results.tables import prepend_id_columns


def build_best_model_table(run: Run) -> pd.DataFrame:
    """Return a row for each series: its top-ranked row, and its margin over the recommended one."""

    def build_row(series_run: SeriesRun) -> dict[str, object]:
        ranking, recommended_name = series_run.ranking, series_run.recommendation.name
        best_row = ranking.rows[0]
        loss, recommended_loss = map(ranking.get_loss, (best_row.metadata.name, recommended_name))
        return {
            "model": best_row.metadata.name,
            "family": best_row.candidate.family,
            "metric": ranking.metric,
            "loss": loss,
            "recommended_model": recommended_name,
            "recommended_loss": recommended_loss,
            "margin": (recommended_loss - loss) / (abs(recommended_loss) or 1),
        }

    table = pd.DataFrame(map(build_row, run.series.values()))
    return prepend_id_columns(table, run, list(run.series))


def build_family_win_table(run: Run) -> pd.DataFrame:
    """Return a row for each family, most wins first, that counts the outcomes of its best rows."""
    outcomes: list[tuple[str, bool, bool, bool, bool]] = []
    for series_run in run.series.values():
        ranking = series_run.ranking
        recommended_loss = ranking.get_loss(series_run.recommendation.name)
        family_losses: dict[str, float] = {}
        for name in ranking.get_finalists():
            family_losses.setdefault(ranking.get_row(name).candidate.family, ranking.get_loss(name))
        losses = np.array(list(family_losses.values()))
        outcomes += zip(
            family_losses,
            losses == losses[0],
            losses > losses[0],
            losses < recommended_loss,
            losses > recommended_loss,
            strict=True,
        )
    columns = ["family", "wins", "losses", "better_than_recommended", "worse_than_recommended"]
    grouped = pd.DataFrame(outcomes, columns=columns).groupby("family")
    table = pd.concat([grouped.size().rename("series"), grouped.sum()], axis=1)
    return table.sort_values("wins", ascending=False, kind="stable").reset_index()
