"""The built wheel works in a clean environment, without the extras and outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

pytestmark = pytest.mark.slow

LIBRARY_SCRIPT = """
import importlib.util, sys
import selection

assert selection.__file__.startswith(sys.prefix), selection.__file__
assert not any(map(importlib.util.find_spec, ["tensorflow", "torch", "distributed", "pytest"]))
selection.search("co2.csv").report("reports/report.xlsx")
y = [t % 7 + t % 5 for t in range(99)]
selection.search(y, 7, spaces="boosting").model("Boosting").forecast()
"""


def run_command(directory, *command, expected_status=0):
    """Run `command` in `directory`, with no variable that points to the checkout or a cache."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in ("PYTHONPATH", "NUMBA_CACHE_DIR")
    }
    process = subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, text=True
    )
    assert process.returncode == expected_status, process.stderr
    return process


def build_wheel(root, directory):
    """Build a wheel in `directory` from a temporary copy of `root`, and return its path."""
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build")
    shutil.copytree(root, directory / "source", ignore=ignored)
    run_command(directory, sys.executable, "-m", "pip", "wheel", "--no-deps", "./source")
    shutil.rmtree(directory / "source")
    (wheel,) = directory.glob("*.whl")
    return wheel


def collect_dependencies(wheel):
    """Return the installed distributions that `wheel` requires without extras, transitively."""
    (dist_info,) = (path for path in zipfile.Path(wheel).iterdir() if path.suffix == ".dist-info")
    pending = [(metadata.PathDistribution(dist_info), "")]
    visited = set()
    distributions = {}
    while pending:
        parent, extra = pending.pop()
        for requirement in map(Requirement, parent.requires or ()):
            if requirement.marker and not requirement.marker.evaluate({"extra": extra}):
                continue
            distribution = metadata.distribution(requirement.name)
            distributions[distribution.name] = distribution
            keys = {(distribution.name, name) for name in ("", *requirement.extras)} - visited
            visited |= keys
            pending += [(distribution, name) for _, name in keys]
    return distributions.values()


def install_wheel(wheel, environment):
    """Create the virtual environment `environment`, with `wheel` and only its dependencies.

    The dependencies are symbolic links to this interpreter's copies, which saves unpacking and
    byte-compiling them again. pip still checks them against the wheel's requirements.
    """
    venv.create(environment, symlinks=True)
    site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": environment}))
    targets = {
        file.parts[0]: distribution.locate_file(file.parts[0])
        for distribution in collect_dependencies(wheel)
        for file in distribution.files
        if file.parts[0] not in ("..", "__pycache__")
    }
    for name, target in targets.items():
        (site_packages / name).symlink_to(target)
    pip = sys.executable, "-m", "pip", "--python", environment / "bin/python"
    run_command(wheel.parent, *pip, "install", "--no-index", "--no-compile", wheel)


def test_wheel_runs_without_extras_beside_a_reports_directory(root, tmp_path):
    install_wheel(build_wheel(root, tmp_path), tmp_path / "clean")
    (tmp_path / "reports").mkdir()  # It must not shadow the package `reports`.
    shutil.copy(root / "examples/co2.csv", tmp_path)
    search_command = "clean/bin/sweepcast", "search", "co2.csv"

    first_run = run_command(tmp_path, *search_command, "--out", "reports")
    assert "Compiling the ARIMA kernel" in first_run.stderr
    assert "<svg" in (tmp_path / "reports/report.html").read_text()
    second_run = run_command(tmp_path, *search_command, "--out", "second")
    assert "Compiling" not in second_run.stderr
    first_leaderboard = (tmp_path / "reports/leaderboard.csv").read_bytes()
    assert (tmp_path / "second/leaderboard.csv").read_bytes() == first_leaderboard

    run_command(tmp_path, "clean/bin/python", "-c", LIBRARY_SCRIPT)
    rejected_run = run_command(tmp_path, *search_command, "--models", "lstm", expected_status=2)
    assert "[neural]" in rejected_run.stderr
