"""Accuracy and CPU time of the default search on a directory of tasks, on one core.

    python benchmarks/field.py DIRECTORY [--tasks a,b] [--spaces sarima,ets] [--earlier N]

docs/benchmarks.md describes the directory. `loss` is twice the mean pinball loss of the deciles,
divided by the series' mean absolute seasonal difference. Tune defaults only with --earlier, which
replaces each task's cutoffs with up to N cutoffs before its first.
"""

import argparse
import json
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from harness import pin_cores

from selection import search, search_many

DECILES = np.arange(1, 10) / 10


@dataclass
class Case:
    """One task at one cutoff: the rows up to it, and one horizon of rows after it."""

    task: dict
    history: pd.DataFrame
    future: pd.DataFrame

    def run_search(self, **settings):
        """Return the search of `history`, with the known regressors of `future`."""
        known = self.task["known"]
        frame = pd.concat([self.history, self.future.assign(y=np.nan)]) if known else self.history
        settings |= {"time": "ds", "target": "y", "known": known or None, "n_jobs": 1}
        if frame["unique_id"].nunique() > 1:
            return search_many(frame, self.task["horizon"], id="unique_id", **settings)
        return search(frame.drop(columns="unique_id"), self.task["horizon"], **settings)

    def compute_scales(self):
        """Return each series' mean absolute seasonal difference, or NaN if that is 0."""
        differences = self.history.groupby("unique_id")["y"].diff(self.task["scale_season"]).abs()
        return differences.groupby(self.history["unique_id"]).mean().replace(0, np.nan)

    def compute_scores(self, result):
        """Return each series' loss, MASE and 80% coverage, on the steps that `result` covers."""
        table = result.forecast(level=None, quantiles=DECILES)
        if "unique_id" not in table:
            table = table.reset_index().assign(unique_id=self.history["unique_id"].iloc[0])
        table = table.merge(self.future[["unique_id", "ds", "y"]].dropna())
        errors = table[["y"]].to_numpy() - table.filter(regex=r"^q\d").to_numpy()
        scores = pd.DataFrame(
            {
                "loss": compute_pinball_loss(errors),
                "mase": np.abs(errors[:, 4]),
                "80% coverage": (errors[:, 0] >= 0) & (errors[:, -1] <= 0),
            }
        )
        scores = scores.groupby(table["unique_id"]).mean()
        scores[["loss", "mase"]] = scores[["loss", "mase"]].div(self.compute_scales(), axis=0)
        return scores


def compute_pinball_loss(errors):
    """Return twice the mean pinball loss by step. `errors` is actuals - deciles, (steps, 9)."""
    return 2 * np.maximum(DECILES * errors, (DECILES - 1) * errors).mean(axis=1)


def load_tasks(directory, names=None):
    """Return the tasks in `directory`/tasks.json, or only those in `names`."""
    tasks = json.loads((directory / "tasks.json").read_text())
    return [task for task in tasks if not names or task["name"] in names]


def generate_cases(directory, task, earlier_count=0):
    """Yield a `Case` for each cutoff of `task`, or for up to `earlier_count` earlier ones."""
    data = pd.read_parquet(directory / f"{task['name']}.parquet")
    cutoffs = pd.to_datetime(task["cutoffs"])
    if earlier_count:
        times = np.unique(data["ds"][data["ds"] <= cutoffs[0]])
        cutoff_count, horizon = min(earlier_count, len(cutoffs)), task["horizon"]
        step = (
            min(len(times) // 3 // cutoff_count, horizon * (15 if cutoff_count > 2 else 1))
            // horizon
            or 1
        )
        cutoffs = times[len(times) - 1 - step * horizon * np.arange(1, cutoff_count + 1)]
    for cutoff in cutoffs:
        future = data[data["ds"] > cutoff].groupby("unique_id").head(task["horizon"])
        history = data[(data["ds"] <= cutoff) & data["unique_id"].isin(future["unique_id"])]
        yield Case(task, history, future[future["unique_id"].isin(history["unique_id"])])


def add_task_options(parser):
    parser.add_argument("--tasks", type=lambda text: text.split(","))
    parser.add_argument("--earlier", type=int, default=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--spaces", type=lambda text: text.split(","))
    add_task_options(parser)
    options, scores_by_task = parser.parse_args(), {}
    for task in load_tasks(options.directory, options.tasks):
        start = time.process_time()
        cases = generate_cases(options.directory, task, options.earlier)
        scores = [case.compute_scores(case.run_search(spaces=options.spaces)) for case in cases]
        task_scores = pd.concat(scores).mean()
        task_scores["CPU seconds"] = time.process_time() - start
        for name, reference in ({} if options.earlier else task.get("references", {})).items():
            task_scores[f"relative to {name}"] = task_scores["loss"] / reference["loss"]
        scores_by_task[task["name"]] = task_scores
        print(task["name"], task_scores.round(3).to_dict(), flush=True)
    table = pd.DataFrame(scores_by_task).T
    summary = np.exp(np.log(table).mean())
    summary[["80% coverage", "CPU seconds"]] = (
        table["80% coverage"].mean(),
        table["CPU seconds"].sum(),
    )
    table.loc["all"] = summary
    print(table.round(3).to_string())


if __name__ == "__main__":
    pin_cores(1)
    main()
