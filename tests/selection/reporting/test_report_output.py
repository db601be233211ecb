"""Writing reports: edge cases, escaping, reproducibility, paths and imports."""

import json
import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from matplotlib.figure import Figure

from selection import (
    Arima,
    InputError,
    Recurrent,
    RollingOrigin,
    load,
    search,
    search_many,
    select_order,
)
from selection.pipeline.fitting import Fitter
from selection.reporting import EXTENSIONS, formats

NAMES = ["<script>alert(1)</script>", "=1+1", "[red]", "$x$", "a|b", "東京の売上"]
FAST_OPTIONS = {"spaces": [Arima(p=(0, 1), q=0), "theta"], "n_jobs": 1}


def run_python(code, directory):
    process = subprocess.run(
        [sys.executable, "-c", code], cwd=directory, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.mark.parametrize(
    "make_result",
    [
        pytest.param(lambda y: search([1.0, 2.0]), id="two points"),
        pytest.param(lambda y: search(0 * y[:40], holdout=4, **FAST_OPTIONS), id="zeros"),
        pytest.param(lambda y: search(1e-9 * y, holdout=1, **FAST_OPTIONS), id="tiny"),
        pytest.param(lambda y: search(-1e10 * y, 1, metric="bias", **FAST_OPTIONS), id="huge"),
        pytest.param(
            lambda y: search(y.mask(y.index.year == 2018), holdout=18, **FAST_OPTIONS), id="gaps"
        ),
        pytest.param(
            lambda y: search(
                y,
                2,
                cv=RollingOrigin(folds=1, gap=5),
                metric=lambda a, b: max(abs(a - b)),
                **FAST_OPTIONS,
            ),
            id="user-defined metric",
        ),
        pytest.param(lambda y: select_order([5.0] * 30), id="constant orders"),
        pytest.param(
            lambda y: search_many({1: 0 * y, 2: y[:3]}, 3, **FAST_OPTIONS), id="degenerate panel"
        ),
    ],
)
@pytest.mark.slow
def test_edge_case_results_render_without_warnings(make_result, sales, tmp_path, read_page):
    result = make_result(sales)
    with warnings.catch_warnings(action="error"):
        for extension in EXTENSIONS:
            result.report(tmp_path / f"report{extension}")
    assert not re.search(r"\b(nan|inf|None|NaT)\b|<NA>", read_page(tmp_path / "report.html").text)
    report = json.loads((tmp_path / "report.json").read_text(), parse_constant=pytest.fail)
    assert report["forecast"]


@pytest.mark.slow
def test_every_format_escapes_names(sales, tmp_path, read_page):
    name = "=1 <script> [a] $x$ a|b 東京"  # Short enough for an axis label.
    result = search(sales[:20].rename(name), 2, spaces="theta", n_jobs=1)
    with warnings.catch_warnings(action="error"):
        for extension in EXTENSIONS:
            result.report(tmp_path / f"r{extension}", title=name, units=name)
    page = read_page(tmp_path / "r.html")
    untitled_page = read_page(result.report(tmp_path / "untitled.html"))
    assert f"{name} is forecast to average" in untitled_page.text
    assert page.tags.count("script") == untitled_page.tags.count("script") == 1
    assert "<script" not in result._repr_html_()
    assert result.plot().axes[0].get_ylabel() == name
    assert json.loads((tmp_path / "r.json").read_text())["series"] == name
    title = MarkdownIt().parse((tmp_path / "r.md").read_text("utf-8"))[1]
    assert [(part.type, part.content) for part in title.children] == [("text", name)]
    cell = openpyxl.load_workbook(tmp_path / "r.xlsx")["Summary"]["A1"]
    assert (cell.value, cell.data_type) == (name, "s")


@pytest.mark.slow
def test_panel_ids_are_escaped(sales, tmp_path, read_page):
    panel = search_many(dict.fromkeys(NAMES, sales[:20]), 2, spaces="theta", n_jobs=1)
    page = read_page(panel.report(tmp_path / "r.html"))
    assert page.find_table("Against a baseline").iloc[:, 0].tolist() == NAMES
    assert page.tags.count("script") == 1
    column = openpyxl.load_workbook(panel.report(tmp_path / "r.xlsx"))["Recommendations"]["A"]
    assert [(cell.value, cell.data_type) for cell in column[1:]] == [(n, "s") for n in NAMES]


def test_report_renders_without_future_regressors(sales, render_page):
    frame = sales.rename_axis("month").reset_index().assign(promo=np.arange(120) % 5)
    result = search(frame, 3, target="sales", known=["promo"], **FAST_OPTIONS)
    page = render_page(result)
    assert re.search("There is no forecast yet.*'promo'", page.text)
    assert len(page.find_table("Rank")) == len(result.leaderboard)
    parsed = json.loads(result.to_json())
    assert parsed["forecast"] == []
    assert "promo" in parsed["notes"][-1]


def test_updated_result_shows_track_record(sales, render_page):
    result = search(sales[:-4], 6, holdout=6, **FAST_OPTIONS).update(sales)
    page = render_page(result)
    assert page.find_table("Origin")["Time"].tolist() == [
        "Dec 2019",
        "Nov 2019",
        "Oct 2019",
        "Sep 2019",
    ]
    assert "earlier forecasts of 4 values" in page.text
    assert "given the data up to Aug 2019" in page.text


def test_failures_are_grouped_by_reason(render_page):
    result = search([12.0, 14, 13, 17, 16, 19, 18, 22, 21, 24], 3, n_jobs=1)
    table = render_page(result).find_table("Reason")
    counts = result.leaderboard.query("status == 'failed'")["reason"].value_counts()
    assert dict(zip(table["Reason"], map(int, table["Count"]), strict=True)) == counts.to_dict()


@pytest.mark.slow
@pytest.mark.parametrize("extension", EXTENSIONS)
def test_loaded_run_gives_identical_report(result, extension, tmp_path):
    loaded = load(result.save(tmp_path / "run.sweepcast"))
    first = result.report(tmp_path / f"a{extension}")
    second = loaded.report(tmp_path / f"b{extension}")
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.slow
def test_long_series_page_is_small_and_ids_are_unique(tmp_path, html, read_page):
    steps, noise = np.arange(40_000), np.random.default_rng(0).normal(size=40_000)
    times = pd.date_range("2020", periods=40_000, freq="h", tz="Europe/Madrid")
    result = search(
        pd.Series(np.sin(steps * np.pi / 12) + noise, times), 48, spaces="theta", n_jobs=1
    )
    assert result.report(tmp_path / "report.html").stat().st_size < 1_000_000
    ids = read_page(html).ids
    assert len(set(ids)) == len(ids) > 0


@pytest.mark.parametrize("kind", ["result", "orders", "panel"])
def test_snippet_reproduces_forecast(kind, sales, request, tmp_path):
    result = request.getfixturevalue(kind)
    text = result.report(tmp_path / "report.md").read_text("utf-8")
    source = sales.rename_axis("month").reset_index()
    if kind == "panel":
        series = {key: data.y.rename_axis("month") for key, data in result.data.series.items()}
        source = pd.concat(series, names=[result.data.id_name]).reset_index()
    names = {"source": source}
    exec(re.search("```python\n(.*?)```", text, re.DOTALL)[1], names)
    reproduced, expected = (getattr(r, "best", r).forecast() for r in (names["result"], result))
    np.testing.assert_allclose(reproduced["forecast"], expected["forecast"], rtol=1e-5)


@pytest.mark.slow
def test_snippet_reproduces_holidays_bounds_and_exclusions(tmp_path):
    days = pd.date_range("2022", periods=200, name="day")
    source = pd.DataFrame({"day": days, "orders": np.random.default_rng(0).poisson(50, 200)})
    constraints = {
        "holidays": ["DE-BY", {"Sale": ["2022-02-01", "2022-07-21"]}],
        "bounds": (None, 55),
        "exclude": ["2022-03", ("2022-05-02 12:00", "2022-05-04")],
    }
    result = search(source, 7, spaces="theta", n_jobs=1, **constraints)
    text = result.report(tmp_path / "report.md").read_text("utf-8")
    names = {"source": source}
    exec(re.search("```python\n(.*?)```", text, re.DOTALL)[1], names)
    for field in ("holidays", "bounds", "excluded"):
        assert getattr(names["result"].data, field) == getattr(result.data, field)


@pytest.mark.parametrize("name", ["default-panel-1", "panel-1", "default-1"])
@pytest.mark.slow
def test_format_1_run_shows_its_forecast(name, root, render_page):
    result = load(root / f"tests/selection/persistence/formats/{name}.sweepcast")
    page = render_page(result)
    assert "is forecast to" in page.text
    assert not re.search(r"\b(nan|inf|NaT)\b|<NA>", page.text)
    parsed = [row["forecast"] for row in json.loads(result.to_json())["forecast"]]
    assert parsed == result.forecast()["forecast"].tolist()


@pytest.mark.slow
def test_every_chart_kind_is_a_documented_figure(result):
    with pytest.raises(InputError, match=r"no chart 'trials'\. It has forecast, ") as error:
        result.plot("trials")
    kinds = str(error.value).partition("It has ")[2].removesuffix(".").split(", ")
    guide = (Path(__file__).parents[3] / "docs" / "reports.md").read_text("utf-8")
    assert len(kinds) == 14
    for kind in kinds:
        assert isinstance(result.plot(kind), Figure)
        assert f"`{kind}`" in guide
    assert result.plot()._repr_png_().startswith(b"\x89PNG")


@pytest.fixture(scope="module")
def network_result(sales):
    pytest.importorskip("tensorflow")
    space = Recurrent("rnn", strategy="vector", units=4, lookback=6, epochs=3, trials=2)
    return search(sales, 3, spaces=[space, "theta"], cv=RollingOrigin(folds=2), n_jobs=1)


@pytest.mark.slow
def test_network_charts_show_trials_and_training_loss(network_result, render_page):
    result = network_result
    leaderboard = result.leaderboard.query("family == 'rnn'")
    np.testing.assert_allclose(
        result.plot("trials").axes[0].lines[0].get_ydata(), leaderboard["mase"]
    )
    curve = result.plot("training").axes[0].lines[0].get_ydata()
    np.testing.assert_allclose(curve, result.model(leaderboard["model"].iloc[0]).history["loss"])
    page = render_page(result)
    assert page.find_table("Dropout")["Model"].tolist() == leaderboard["model"].tolist()


def test_notebook_view_is_short_and_fits_no_model(sales, orders, panel, monkeypatch):
    result = search(sales, 6, **FAST_OPTIONS)
    with monkeypatch.context() as patch:
        patch.setattr(Fitter, "fit", lambda *_: pytest.fail("fitted"))
        view = result._repr_html_()
    assert result.recommended.name in view
    assert orders.best.name in orders._repr_html_()
    assert max(len(viewed._repr_html_()) for viewed in (result, orders, panel)) < 10_000


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("r.pdf", r"end in one of \.html"),
        ("none/r.html", "no directory"),
        ("taken.html", "is a directory"),
    ],
)
def test_invalid_path_is_rejected_before_rendering(result, name, message, tmp_path, monkeypatch):
    (tmp_path / "taken.html").mkdir()
    monkeypatch.setattr(formats, "render_report", lambda *_: pytest.fail("rendered"))
    with pytest.raises(InputError, match=message):
        result.report(tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["taken.html"]


@pytest.mark.parametrize("file", ["reports.py", "reports/__init__.py"])
@pytest.mark.slow
def test_shadowing_reports_module_is_named_and_not_executed(file, tmp_path):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("raise SystemExit('it ran')")
    code = """
from selection import InputError, search
result = search([1.0, 3, 2, 5], spaces="theta")
print(result._repr_html_())
try:
    result.report("report.html")
except InputError as error:
    print(error)
"""
    view, error = run_python(code, tmp_path).splitlines()
    assert view.startswith("<pre>&lt;SearchResult")
    assert str(Path(tmp_path.name, file)) in error


@pytest.mark.slow
def test_reporting_has_no_side_effects_beside_a_reports_directory(tmp_path):
    (tmp_path / "reports").mkdir()
    code = """
import sys, warnings
import pandas
from selection import search
from selection.reporting import render_csv
result = search([1.0, 3, 2, 5, 4, 6, 5, 8, 6, 9, 9, 8, 11, 10], spaces="theta")
filters = list(warnings.filters)
render_csv(result.leaderboard), result.to_json()
assert not {"matplotlib", "jinja2"} & set(sys.modules)
result.report("reports/report.html"), result.plot()
assert "matplotlib.pyplot" not in sys.modules
assert warnings.filters == filters
"""
    run_python(code, tmp_path)
    assert [path.name for path in tmp_path.rglob("*")] == ["reports", "report.html"]


@pytest.mark.slow
def test_saved_network_is_reported_without_importing_tensorflow(network_result, python, tmp_path):
    code = """
import sys
from selection import load
page = load(sys.argv[1]).report("report.html").read_text()
print("Training curves" in page, "tensorflow" in sys.modules)
"""
    assert python(code, network_result.save(tmp_path / "run")).stdout == "True False\n"
