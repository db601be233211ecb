"""Fixtures that run the command in the test process."""

import gc
import signal
import sys

import pytest

from selection.cli import main
from tests.chart_stub import omit_charts


@pytest.fixture
def sweepcast(tmp_path, monkeypatch, capsys):
    """Return a function that runs `main` in `tmp_path`, and returns the captured output."""
    monkeypatch.chdir(tmp_path)
    omit_charts(monkeypatch)
    # These settings of `main` would outlast the test.
    for module, name in ((gc, "set_threshold"), (gc, "freeze"), (signal, "signal")):
        monkeypatch.setattr(module, name, lambda *_: None)

    def run_command(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["sweepcast", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        output = capsys.readouterr()
        assert exit_info.value.code == status, output.err
        return output

    return run_command


@pytest.fixture
def sales(monthly, tmp_path):
    monthly().round(2).to_csv(tmp_path / "sales.csv")
    return tmp_path / "sales.csv"
