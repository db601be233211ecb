"""`n_jobs` of a loaded run."""

import joblib
import pytest
from typer.testing import CliRunner

from selection import InputError, RollingOrigin, Theta, load, search_many
from selection.cli.commands import app


@pytest.fixture(scope="module")
def path(monthly, tmp_path_factory):
    data = {name: monthly(30, seed) for seed, name in enumerate("abc")}
    panel = search_many(data, 2, spaces=Theta(), cv=RollingOrigin(folds=1), n_jobs=1)
    return panel.save(tmp_path_factory.mktemp("panel") / "run.sweepcast")


@pytest.fixture
def worker_counts(monkeypatch):
    """The `n_jobs` of each worker pool that is created."""
    counts, create_pool = set(), joblib.Parallel
    monkeypatch.setattr(
        joblib,
        "Parallel",
        lambda **options: counts.add(options["n_jobs"]) or create_pool(**options),
    )
    return counts


@pytest.mark.parametrize(("n_jobs", "expected"), [(1, set()), (3, {3})])
def test_load_sets_the_worker_count_of_updates(path, worker_counts, n_jobs, expected):
    load(path, n_jobs=n_jobs).update(horizon=3).forecast(4)
    assert worker_counts == expected


@pytest.mark.parametrize(("n_jobs", "expected"), [(1, set()), (3, {3})])
def test_forecast_command_sets_the_worker_count(path, worker_counts, n_jobs, expected):
    arguments = ["forecast", str(path), "--horizon", "3", "--n-jobs", str(n_jobs), "--json"]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    assert worker_counts == expected


def test_load_rejects_zero_workers(path):
    with pytest.raises(InputError, match="n_jobs"):
        load(path, n_jobs=0)
