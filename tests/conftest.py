"""Fixtures that all tests share, and the order in which pytest-xdist receives the test files."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

from selection.api.contract import simulate_monthly_series

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
# These files take far longer than their number of slow tests suggests.
SLOWEST_FILES = ("test_wheel.py", "test_manual.py", "test_side_effects.py", "test_cluster.py")


def pytest_collection_modifyitems(items):
    """Order the files from slowest to fastest, so that the workers finish at about the same time.

    This is longest-processing-time-first scheduling, with a file's number of slow tests as the
    estimate of its duration. The sort is stable, so each file keeps its own order.
    """
    slow_counts = Counter(item.path for item in items if item.get_closest_marker("slow"))
    items.sort(
        key=lambda item: (item.path.name not in SLOWEST_FILES, -slow_counts[item.path], item.path)
    )


@pytest.fixture(scope="session")
def root():
    """Return the root directory of the repository."""
    return ROOT


@pytest.fixture(scope="session")
def co2():
    """Return the monthly example series."""
    return pd.read_csv(ROOT / "examples/co2.csv", index_col=0, parse_dates=True)["co2"].asfreq("MS")


@pytest.fixture(scope="session")
def monthly():
    """Return a function that simulates `n` positive months: trend, season and random-walk noise."""
    return simulate_monthly_series


@pytest.fixture
def python(tmp_path):
    """Return a function that runs `code` as a script, in a new process and an empty directory.

    The script needs no `__main__` guard. Keyword arguments become environment variables, and
    `check=True` asserts an exit status of 0.
    """

    def run_script(code, *arguments, check=True, **environment):
        script = tmp_path / "script.py"
        script.write_text(code)
        working_directory = tmp_path / "work"
        working_directory.mkdir(exist_ok=True)
        process = subprocess.run(
            [sys.executable, script, *map(str, arguments)],
            cwd=working_directory,
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
        assert not check or process.returncode == 0, process.stderr
        return process

    return run_script
