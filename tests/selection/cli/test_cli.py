"""The commands, run in-process unless the test is about the process itself."""

import json
import os
import pty
import subprocess
import sys

import pandas as pd
import pytest

from selection import load, search

FAST_OPTIONS = ("--models", "theta", "--n-jobs", "1")


def test_rerank_in_place_equals_a_search_and_keeps_the_track_record(sweepcast, monthly, tmp_path):
    monthly(48).to_csv("old.csv")
    monthly(48).pipe(lambda y: pd.concat([y, y[-2:].shift(2, "MS")])).to_csv("new.csv")
    options = ("--horizon", 3, "--folds", 3, "--n-jobs", 1)
    ranking = ("--metric", "rmse", "--lead-weights", "3,2,0")
    sweepcast("search", "old.csv", *options, "--models", "theta", "--out", "run")
    sweepcast("search", "old.csv", *options, *ranking, "--models", "theta,ets", "--out", "fresh")
    for directory in ("run", "fresh"):
        sweepcast("forecast", directory, "--data", "new.csv", "--out", directory)
    track_record = (tmp_path / "run/track_record.csv").read_text()
    output = sweepcast("rerank", "run", *ranking, "--add-models", "ets", "--out", "run")
    assert "ranked by RMSE" in output.out
    for name in ("leaderboard.csv", "forecast.csv"):
        assert (tmp_path / "run" / name).read_text() == (tmp_path / "fresh" / name).read_text()
    assert (tmp_path / "run/track_record.csv").read_text() == track_record


def test_weights_apply_to_a_panel_and_can_be_reset(sweepcast, sales, monthly, tmp_path):
    pd.DataFrame({"a": monthly(36), "b": 9 * monthly(36, 1)}).to_csv("wide.csv")
    (tmp_path / "weights.csv").write_text("series,weight\na,1\nb,0\n")
    options = ("--target", "a,b", "--horizon", 2, *FAST_OPTIONS, "--out", "run")
    assert "volume-weighted" in sweepcast("search", "wide.csv", *options, "--weights", "volume").out
    sweepcast("rerank", "run", "--weights", "weights.csv", "--out", "run")
    assert load("run/run.sweepcast").run.settings.weights == {"a": 1, "b": 0}
    assert "mean errors" in sweepcast("rerank", "run", "--weights", "default").out
    assert "one series" in sweepcast("search", sales, "--weights", "volume", status=2).err


@pytest.mark.slow
def test_search_output_matches_python_api(sweepcast, sales, tmp_path):
    output = sweepcast("search", sales, "--horizon", 6, "--folds", 4, "--out", "out")
    result = load(tmp_path / "out/run.sweepcast")
    for text in (result.top_ranked.name, result.recommended.reason, "Seasonal naive", "4 folds"):
        assert text in output.out
    assert "Season length: 12" in output.err
    file_names = {path.name for path in (tmp_path / "out").glob("[!.]*")}
    assert file_names == {"leaderboard.csv", "forecast.csv", "report.html", "run.sweepcast"}
    forecast = pd.read_csv(tmp_path / "out/forecast.csv", index_col="month", parse_dates=True)
    expected = search(sales, 6, cv=result.run.settings.cv)
    assert forecast.to_numpy() == pytest.approx(expected.forecast().to_numpy())
    leaderboard = pd.read_csv(tmp_path / "out/leaderboard.csv")
    assert leaderboard["model"].tolist() == expected.leaderboard["model"].tolist()


@pytest.mark.slow
def test_process_reads_standard_input_and_prints_only_json(sales):
    command = [sys.executable, "-m", "selection", "search", "-", *FAST_OPTIONS, "--json"]
    process = subprocess.run(command, input=sales.read_text(), capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert "Theta" in json.dumps(json.loads(process.stdout, parse_constant=pytest.fail))


def test_file_locale_does_not_change_leaderboard(sweepcast, sales, tmp_path):
    frame = pd.read_csv(sales, parse_dates=["month"])
    german_format = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y", "encoding": "utf-16"}
    frame[::-1].to_csv(tmp_path / "de.csv", index=False, lineterminator="\r\n", **german_format)
    frame.to_excel(tmp_path / "book.xlsx", index=False, startrow=2)
    outputs = {
        sweepcast("search", name, *FAST_OPTIONS).out for name in (sales, "de.csv", "book.xlsx")
    }
    assert len(outputs) == 1


def test_orders_ranks_grid_by_criterion(sweepcast, root):
    output = sweepcast(
        "orders", root / "examples/co2.csv", "--q", "0-2", "--P", 0, "--criterion", "bic"
    )
    assert "ranked by BIC" in output.out
    assert "Best: SARIMA(0,1,1)(0,1,1)[12]" in output.out


def test_inspect_prints_summary_as_json(sweepcast, sales):
    summary = json.loads(sweepcast("inspect", sales, "--season-length", "3,12", "--json").out)
    assert (summary["values"], summary["frequency"], summary["seasons"]) == (84, "MS", [3, 12])


def test_forecast_updates_run_and_report_is_reproducible(sweepcast, monthly, tmp_path):
    monthly()[:80].to_csv(tmp_path / "old.csv")
    monthly()[80:].to_csv(tmp_path / "new.csv")
    sweepcast("search", "old.csv", *FAST_OPTIONS, "--out", "august")
    output = sweepcast("forecast", "august", "--data", "new.csv", "--out", "december")
    assert "Track record: 4 earlier forecasts" in output.out
    assert json.loads(sweepcast("forecast", "december", "--json").out)[0]["month"].startswith(
        "2022-01"
    )
    sweepcast("report", "december/run.sweepcast", "--out", "again.html")
    assert (tmp_path / "again.html").read_bytes() == (
        tmp_path / "december/report.html"
    ).read_bytes()


def test_panel_with_known_regressor_requires_future(sweepcast, monthly, tmp_path):
    frame = pd.concat([monthly(48, i).reset_index().assign(store=i) for i in (1, 2)])
    frame["offer"] = frame["month"].dt.month % 5 == 0
    frame[frame["month"] < "2018-07"].to_csv(tmp_path / "stores.csv", index=False)
    frame.query("month >= '2018-07'").drop(columns="sales").to_csv(
        tmp_path / "plan.csv", index=False
    )
    command = (
        "search",
        "stores.csv",
        "--id",
        "store",
        "--known",
        "offer",
        "--horizon",
        6,
        *FAST_OPTIONS,
    )
    assert "--future" in sweepcast(*command, status=2).err
    sweepcast(*command, "--future", "plan.csv", "--out", "out")
    assert pd.read_csv(tmp_path / "out/forecast.csv")["store"].tolist() == [1] * 6 + [2] * 6
    assert (tmp_path / "out/report.html").exists()


def test_markup_and_control_characters_in_names_are_not_interpreted(sweepcast, monthly, tmp_path):
    monthly().rename("[red]売上\x1b[2J[/]").to_csv(tmp_path / "odd.csv")
    output = sweepcast("search", "odd.csv", *FAST_OPTIONS)
    assert "[red]売上" in output.out
    assert "\x1b" not in output.out + output.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("search", "absent.csv"), "absent.csv"),
        (("search", "sales.csv", "--models", "prophet"), "--models takes"),
        (("search", "sales.csv", "--folds", 9), "--folds 5"),
        (("search", "sales.csv", "--out", "sales.csv/out"), "Cannot write"),
        (("search", "sales.csv", "--freq", "MS", "--freq", "QS"), "--freq takes one value"),
        (("search", "sales.csv", "--models", "ets", "--models", "stl"), "--models takes one"),
        (("search", "sales.csv", "--by", "total"), "this is one series"),
        (("search", "sales.csv", "--quantiles", "95"), "between 0 and 1"),
        (("search", "sales.csv", "--bounds", "5,1"), "a lower and a higher number"),
        (("search", "sales.csv", "--exclude", "soon"), "first and last times"),
        (("search", "sales.csv", "--holidays", "XX"), "knows no country"),
        (("orders", "sales.csv", "--p", "x"), "--p takes integers"),
        (("forecast", "sales.csv"), "not a saved run"),
    ],
)
def test_bad_input_exits_with_status_2(sweepcast, sales, arguments, message):
    output = sweepcast(*arguments, status=2)
    assert message in output.err
    assert output.out == ""


@pytest.mark.slow
def test_help_does_not_import_numerical_libraries(python):
    code = """
import sys
from selection.cli import main
try:
    main()
except SystemExit:
    assert not {"numpy", "pandas", "numba", "joblib", "scipy", "matplotlib"} & set(sys.modules)
"""
    assert "--horizon" in python(code, "search", "--help").stdout


@pytest.mark.slow
def test_progress_bar_is_shown_on_a_terminal(sales):
    master_fd, slave_fd = pty.openpty()
    command = [sys.executable, "-m", "selection", "search", sales, *FAST_OPTIONS]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stderr=slave_fd, stdout=subprocess.DEVNULL, env=environment):
        os.close(slave_fd)
        terminal_output = b""
        try:
            while chunk := os.read(master_fd, 4096):
                terminal_output += chunk
        except OSError:  # how Linux reports that the other end has closed
            os.close(master_fd)
    assert b"Backtesting" in terminal_output
