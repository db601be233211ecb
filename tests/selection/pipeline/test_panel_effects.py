"""The effects of a panel's series, which workers compute."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from selection import load, search_many
from selection.cli.commands import app
from selection.evaluation import workers
from selection.pipeline import panel_effects
from selection.preprocessing import estimation

LIFTS = {"a": 20, "b": 50, "c": 80}


@pytest.fixture(scope="module")
def sales():
    rng, months = np.random.default_rng(0), pd.date_range("2020", periods=44, freq="MS")
    price = rng.random(len(months))
    frame = pd.DataFrame({"ds": months, "price": price})
    return pd.concat(
        frame.assign(item=item, y=100 + lift * price + rng.normal(0, 0.5, len(months)))
        for item, lift in LIFTS.items()
    )


@pytest.fixture(scope="module")
def panel(sales):
    history = sales.assign(y=sales["y"].mask(sales["ds"] >= "2023-05"))
    options = {"id": "item", "target": "y", "known": ["price"], "cv": 3, "n_jobs": 1}
    return search_many(history, 2, spaces=["sarima", "zero_shot"], **options).choose("Combination")


@pytest.mark.slow
@pytest.mark.parametrize("min_series_for_processes", [1, 100])
def test_workers_find_the_simulated_effects(panel, tmp_path, monkeypatch, min_series_for_processes):
    monkeypatch.setattr(workers, "MIN_SERIES_FOR_PROCESSES", min_series_for_processes)
    loaded = load(panel.save(tmp_path / "run.sweepcast"), n_jobs=2)
    rows = json.loads(loaded.to_json())["effects"]
    assert rows == json.loads(panel.to_json())["effects"]
    assert {row["item"]: row["effect"] for row in rows} == pytest.approx(LIFTS, rel=0.1)


def test_report_command_sets_the_worker_count(panel, tmp_path, monkeypatch):
    worker_counts = []

    def record_worker_count(function, tasks, n_jobs, use_processes):
        worker_counts.append(n_jobs)
        return workers.run_tasks(function, tasks, 1, use_processes)

    monkeypatch.setattr(panel_effects, "run_tasks", record_worker_count)
    run_path = panel.save(tmp_path / "run.sweepcast")
    output_path = tmp_path / "report.json"
    arguments = ["report", str(run_path), "--out", str(output_path), "--n-jobs", "3"]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    assert worker_counts == [3]


def test_update_estimates_the_effects_of_each_series_once(panel, sales, monkeypatch):
    windows, estimate_effects = [], estimation._estimate_effects
    monkeypatch.setattr(
        estimation,
        "_estimate_effects",
        lambda window: windows.append(window) or estimate_effects(window),
    )
    panel.update(sales[sales["ds"] == "2023-05-01"])
    assert [len(window.y) for window in windows].count(41) == len(LIFTS)
