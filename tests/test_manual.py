"""The manual's code blocks and the examples run as printed, and its links and figures are right.

Python code runs in the test process, so that TensorFlow and torch are imported only once. Each page
has a new namespace and a new working directory.
"""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from selection import search
from selection.models import registry

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def extract_blocks(page, language):
    """Return the contents of the fenced code blocks of `page` that are in `language`."""
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def extract_commands(page):
    """Return the `sweepcast` command lines in the `sh` blocks of `page`."""
    lines = "".join(extract_blocks(page, "sh")).splitlines()
    return [line for line in lines if line.startswith("sweepcast ")]


def parametrize_paths(name, paths):
    return pytest.mark.parametrize(name, paths, ids=lambda path: path.name)


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """Change to a new directory that contains only a copy of `examples/`."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.slow
@parametrize_paths("page", [page for page in PAGES if extract_blocks(page, "python")])
def test_python_blocks_run(page, working_directory, monkeypatch):
    monkeypatch.setattr(registry, "_registered", ())  # Undoes the page's `register_family`.
    script = working_directory / "page.py"
    script.write_text("\n".join(extract_blocks(page, "python")))
    runpy.run_path(str(script), run_name="__main__")


@pytest.mark.slow
@parametrize_paths("page", [page for page in PAGES if extract_commands(page)])
def test_commands_run(page, working_directory):
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    process = subprocess.run(
        " && ".join(extract_commands(page)),
        shell=True,
        env=os.environ | {"PATH": search_path},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr


@pytest.mark.slow
@parametrize_paths("script", sorted(ROOT.glob("examples/*.py")))
def test_examples_run_and_print_output(script, working_directory, capsys):
    runpy.run_path(f"examples/{script.name}", run_name="__main__")
    assert capsys.readouterr().out


@parametrize_paths("page", PAGES)
def test_relative_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in slugs


@pytest.mark.slow
def test_worked_example_matches_search():
    text = (ROOT / "docs/how-it-works.md").read_text()
    result = search(ROOT / "examples/co2.csv", horizon=12)
    leaderboard = result.leaderboard.set_index("model")
    first_step = result.forecast().iloc[0]
    rows = re.findall(r"^\| (\d+) \| (.+?) \| (\S+) \| (\S+) \| (\S+) \|", text, re.MULTILINE)
    assert len(rows) == 9
    for rank, name, *errors, p_value in rows:
        assert list(map(float, errors)) == pytest.approx(
            leaderboard.loc[name, ["mase", "mae"]].tolist(), abs=1e-3
        )
        # Many scores are nearly equal, so another platform's rounding can move a row a few ranks.
        assert int(rank) == pytest.approx(leaderboard.loc[name, "rank"], abs=3)
        assert float(p_value) == pytest.approx(leaderboard.loc[name, "p_value"], abs=0.01)
    assert f"gives {result.backtests['fold'].max()} folds" in text
    assert f"Of the {len(leaderboard)} rows" in text
    tied_count = int(re.search(r"The top (\d+) rows are tied", text).group(1))
    assert tied_count == pytest.approx(leaderboard["tied"].sum(), abs=3)
    members = re.findall(r"^\| `(.+?)` \|.*\| (\S+) \| (\d+)% \|", text, re.MULTILINE)
    assert len(members) == 7
    weights = result.recommended.params.reindex(leaderboard.index, fill_value=0)
    for prefix, mae, percent in members:
        is_member = leaderboard.index.str.startswith(prefix)
        assert float(mae) == pytest.approx(leaderboard["mae"][is_member].min(), abs=0.01)
        assert int(percent) == pytest.approx(100 * weights[is_member].sum(), abs=1)
    quoted = re.search(r"gives ([\d.]+) ppm.*\n.* from ([\d.]+) to ([\d.]+)\.", text).groups()
    assert list(map(float, quoted)) == pytest.approx(first_step.iloc[:3].tolist(), abs=0.01)
