"""The examples print the results that their docstrings describe."""

import runpy
from pathlib import Path

import pytest

EXAMPLES_DIRECTORY = Path(__file__).parents[1] / "examples"


@pytest.mark.slow
def test_robust_stl_example_halves_the_error_of_ordinary_stl(capsys):
    runpy.run_path(str(EXAMPLES_DIRECTORY / "robust_stl.py"), run_name="__main__")
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    rmse_by_model = {words[0]: float(words[-1]) for words in lines}
    assert rmse_by_model["STL(robust)"] < rmse_by_model["STL"] / 2
