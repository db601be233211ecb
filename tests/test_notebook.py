"""The example notebook runs through nbconvert, on this interpreter and without ipywidgets."""

import json
import sys
from pathlib import Path

import nbformat
import pytest

NOTEBOOK_PATH = Path(__file__).parents[1] / "examples/model_selection.ipynb"
KERNEL_NAME = "sweepcast-test"
# Runs before the notebook's cells. It hides ipywidgets, and records each version of a display.
SETUP_CODE = """
import sys
from IPython.display import DisplayHandle
sys.modules["ipywidgets"] = None
displays, update_display = [], DisplayHandle.update
def record_display(handle, data, **options):
    displays.append(data["text/html"])
    update_display(handle, data, **options)
DisplayHandle.update = record_display
"""


@pytest.fixture
def kernel_name(tmp_path, monkeypatch):
    """Install a kernel for this interpreter in `tmp_path`, and hide the user's configuration."""
    for name in ("JUPYTER_PATH", "JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    directory = tmp_path / "kernels" / KERNEL_NAME
    directory.mkdir(parents=True)
    (directory / "kernel.json").write_text(
        json.dumps({"argv": argv, "display_name": KERNEL_NAME, "language": "python"})
    )
    return KERNEL_NAME


def test_notebook_is_stored_without_outputs():
    notebook = nbformat.read(NOTEBOOK_PATH, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)


@pytest.mark.slow
def test_notebook_runs_with_a_progress_bar_and_no_warnings(kernel_name):
    from nbconvert.preprocessors import ExecutePreprocessor

    notebook = nbformat.read(NOTEBOOK_PATH, as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(SETUP_CODE))
    notebook.cells.append(nbformat.v4.new_code_cell("import json; print(json.dumps(displays))"))
    executor = ExecutePreprocessor(kernel_name=kernel_name, timeout=600, startup_timeout=300)
    executor.preprocess(notebook, {"metadata": {"path": NOTEBOOK_PATH.parent}})
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    error_text = "".join(output.text for output in outputs if output.get("name") == "stderr")
    assert [line for line in error_text.splitlines() if not line.startswith("Compiling")] == []
    *bars, cleared_bar = json.loads(outputs[-1].text)
    assert bars[-1].startswith("<progress value=")
    assert "Backtesting" in bars[-1]
    assert cleared_bar == ""
    report = outputs[-2].data["text/html"]
    assert report.startswith("<iframe")
    assert "Carbon dioxide at Mauna Loa" in report
