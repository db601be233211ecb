"""`--config`, `--log` and `--fail-on`."""

import json
import re
import sys
from pathlib import Path

import pandas as pd
import pytest

from selection import Arima, Pretrained, RollingOrigin, Theta, load, search, search_many
from selection.base.event_stream import LOGGER
from selection.cli import jobs

FAST_OPTIONS = ("--models", "theta", "--cv", 3, "--horizon", 4, "--n-jobs", 1)
JOB = """
file = "sales.csv"
out = "run"
horizon = 3
n_jobs = 1
lead-weights = [3, 2, 1]
exclude = [2015-03-01]
preprocess = false
json = true
models = ["theta"]
cv = { splitter = "RollingOrigin", folds = 4, gap = 1 }

[[spaces]]
space = "Arima"
p = [0, 1]
d = 1
q = 0
"""


@pytest.fixture
def write_job(monthly, tmp_path):
    """Return a function that writes jobs/job.toml, beside jobs/sales.csv."""
    (tmp_path / "jobs").mkdir()
    monthly(60).to_csv(tmp_path / "jobs/sales.csv")

    def write_text(text):
        (tmp_path / "jobs/job.toml").write_text(text)
        return "jobs/job.toml"

    return write_text


@pytest.fixture
def parse_job(sweepcast, write_job, monkeypatch):
    """Return a function that returns the arguments of the search for a job, and does not search."""
    calls = []
    monkeypatch.setattr(jobs, "run_search", lambda *arguments: calls.append(arguments))

    def get_arguments(text, *flags):
        sweepcast("search", "--config", write_job(text), *flags)
        file, read_options, constraints, _, future, _, settings, output = calls[-1]
        return {"file": file, "future": future, "output": output} | (
            read_options | constraints | settings
        )

    return get_arguments


def test_config_gives_the_same_search_as_python(sweepcast, write_job):
    output = sweepcast("search", "--config", write_job(JOB))
    assert "leaderboard" in json.loads(output.out)
    expected = search(
        "jobs/sales.csv",
        3,
        spaces=["theta", Arima([0, 1], 1, 0)],
        cv=RollingOrigin(folds=4, gap=1),
        lead_weights=[3, 2, 1],
        exclude=["2015-03-01"],
        preprocess=False,
        n_jobs=1,
    )
    pd.testing.assert_frame_equal(load("jobs/run/run.sweepcast").backtests, expected.backtests)
    sweepcast("rerank", "--config", write_job('run = "run"\nout = "run"\nspaces = ["ets"]'))
    assert "ets" in set(load("jobs/run/run.sweepcast").leaderboard["family"])


def test_flags_override_the_file(parse_job):
    flags = ("other.csv", "--out", "here", "--no-json", "--preprocess", "--exclude", "2016-01")
    arguments = parse_job(JOB, *flags, "--models", "ets", "--folds", 2)
    assert (arguments["file"], arguments["output"].directory) == ("other.csv", Path("here"))
    assert (arguments["output"].as_json, arguments["preprocess"]) == (False, True)
    assert (arguments["exclude"], arguments["spaces"]) == (["2016-01"], ["ets"])
    assert arguments["cv"] == RollingOrigin(folds=2, gap=1)
    arguments = parse_job(f"step = 2\n{JOB}", "--cv", 5, "--spaces", '{"space": "Theta"}')
    assert (arguments["cv"], arguments["spaces"]) == (RollingOrigin(folds=5), [Theta()])


def test_paths_are_relative_to_the_file(parse_job, tmp_path):
    keys = ("file", "future", "weights", "compare", "checkpoint")
    text = "".join(f"{key} = '{key}.csv'\n" for key in keys)
    arguments = parse_job(text + "spaces = {space = 'Pretrained', model = './chronos'}")
    arguments["compare"] = arguments["spaces"][1].forecasts
    assert [Path(arguments[key]) for key in keys] == [tmp_path / f"jobs/{key}.csv" for key in keys]
    assert arguments["spaces"][0] == Pretrained(tmp_path / "jobs/chronos")
    arguments = parse_job("file = '-'\nweights = 'volume'")
    assert (arguments["file"], arguments["weights"]) == ("-", "volume")
    assert arguments["spaces"] == ["default"]


@pytest.mark.parametrize(
    ("text", "key", "expected"),
    [
        ("cv = 5", "cv", RollingOrigin(folds=5)),
        ("cv.origins = [30, 40]", "cv", RollingOrigin(origins=[30, 40])),
        (
            """spaces = '{"space": "Theta", "transform": [null, "log"]}'""",
            "spaces",
            [Theta(transform=[None, "log"])],
        ),
        ("bounds = [0, '']", "bounds", [0, None]),
        ("season-length = [24, 168]", "season_length", [24, 168]),
        ("known = ['price', 'Sales, net']", "known", ["price", "Sales, net"]),
        ("time-limit = 60", "time_limit", 60.0),
    ],
)
def test_value_forms(parse_job, text, key, expected):
    assert parse_job(f"\ufefffile = 'sales.csv'\r\n{text}\r\n")[key] == expected


def test_time_series_split_needs_only_the_changed_settings(parse_job):
    cv = parse_job("file = 'a'\ncv = {splitter = 'TimeSeriesSplit', test_size = 3}")["cv"]
    assert (type(cv).__name__, cv.n_splits, cv.test_size) == ("TimeSeriesSplit", 5, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("horizn = 3", "key 'horizn': sweepcast search has no such key. Did you mean horizon?"),
        ("[options]\nhorizon = 3", "outside any [table]"),
        ("config = 'job.toml'", "has no such key"),
        ("n-jobs = 1\nn_jobs = 2", "given twice"),
        ("horizon = 2.5", "key 'horizon': It takes an integer; got 2.5."),
        ("horizon = true", "It takes an integer; got True."),
        ("json = 'false'", "It takes true or false"),
        ("title = ['a', 'b']", "It takes a string"),
        ("known = [['a']]", "It takes a string"),
        ("top = 0", "key 'top'"),
        ("log-level = 'loud'", "key 'log-level'"),
        ("out = ''", "It takes a path"),
        ('out = "C:\\new"', "single quotes"),
        ("horizon: 3", "(at line 1, column 8)"),
        ("#" * 1_000_001, "over 1,000,000 bytes"),
        ("cv = 0", "key 'cv': cv must be an integer from 1"),
        ("cv = [5]", "cv takes a number of folds"),
        ("cv = {fold = 5}", "RollingOrigin has no setting fold."),
        ("cv = {splitter = 'TimeSeriesSplit', gap = 'a'}", "gap must be an integer"),
        ("spaces = [{p = 1}]", 'needs the key "space"'),
        ("spaces = '[{'", "neither a name nor JSON"),
        ("[[spaces]]\nspace = 'Theta'\nhorizon = 3", "Theta has no setting horizon"),
        ("spaces = {space = 'Arima', p = {low = 0, high = 2}}", "not in the form of a saved run"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_config_is_an_input_error(sweepcast, write_job, text, message):
    error = sweepcast("search", "jobs/sales.csv", "--config", write_job(text), status=2).err
    assert "jobs/job.toml" in error
    assert message in error


@pytest.mark.parametrize(
    "text",
    [
        "spaces = {space = 'user_module.Space'}",
        "spaces = {space = 'Custom', forecaster = 'user_module.forecast'}",
        "spaces = {space = 'KerasModel', build_model = 'user_module.build_model'}",
        "spaces = {space = 'Regression', estimator = 'user_module.Estimator'}",
        "spaces = {space = 'Custom', forecaster = {own = 'estimator', description = 'f'}}",
        "spaces = ['user_module']",
        "cv = {splitter = 'user_module.Splitter'}",
        "cv = {own = 'cv', description = 'user_module.Splitter'}",
        "metric = 'user_module.loss'",
        "scheduler = 'user_module'",
    ],
)
def test_config_cannot_name_code(sweepcast, write_job, text, tmp_path, monkeypatch):
    (tmp_path / "jobs/user_module.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path / "jobs")
    monkeypatch.setattr(jobs, "require_extra", lambda *_: pytest.fail("connected"))
    sweepcast("search", "jobs/sales.csv", "--config", write_job(text), status=2)
    assert "user_module" not in sys.modules


def test_fail_on_exits_with_3_after_writing_and_logging(sweepcast, monthly):
    y = monthly(44)
    y[:40].to_csv("old.csv")
    y[40:].to_csv("usual.csv")
    (y[40:] * 2).to_csv("doubled.csv")
    sweepcast("search", "old.csv", *FAST_OPTIONS, "--out", "run", "--log", "logs/job.txt")
    command = ("forecast", "run", "--n-jobs", 1, "--fail-on", "search-again", "--data")
    sweepcast(*command, "usual.csv")
    output = sweepcast(*command, "doubled.csv", "--out", "run", "--log", "logs/job.txt", status=3)
    assert "Health: search again" in output.out
    assert len(load("run/run.sweepcast").data.y) == 44
    lines = Path("logs/job.txt").read_text().splitlines()
    records = [re.fullmatch(r"[\dT:+-]{24} (.*)", line)[1] for line in lines]
    assert "INFO The command succeeded." in records
    assert any(text.startswith("WARNING sales: health is search again.") for text in records)
    assert records[-3].startswith("INFO Wrote run.sweepcast")
    assert records[-1] == "ERROR The command exits with status 3."
    assert (LOGGER.handlers, LOGGER.level) == ([], 0)


@pytest.mark.parametrize(("fail_on", "status"), [("stale", 3), ("watch", 0), ("watch,stale", 3)])
def test_fail_on_tests_every_series_of_a_panel(sweepcast, monthly, fail_on, status):
    data = {"a": monthly(40), "b": monthly(40, seed=1), "short": monthly(38)}
    search_many(data, 2, spaces="theta", cv=2, n_jobs=1).save("panel.sweepcast")
    sweepcast("forecast", "panel.sweepcast", "--n-jobs", 1, "--fail-on", fail_on, status=status)


def test_invalid_fail_on_is_rejected_before_the_run_is_read(sweepcast):
    assert "--fail-on takes" in sweepcast("forecast", "none", "--fail-on", "ok", status=2).err


def test_log_records_an_input_error_as_one_line(sweepcast):
    sweepcast(
        "inspect", "no\nfile\x1b[2J.csv", "--log", "job.log", "--log-level", "error", status=2
    )
    (line,) = Path("job.log").read_text().splitlines()
    assert "ERROR The command failed:" in line
    assert line.isprintable()


def test_log_records_a_traceback(sweepcast, monkeypatch):
    monkeypatch.setattr(jobs, "run_report", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        sweepcast("report", "run", "--log", "job.log")
    assert Path("job.log").read_text().endswith("ERROR ZeroDivisionError: division by zero\n")


def test_log_does_not_append_to_data(sweepcast, sales):
    content = sales.read_bytes()
    assert "is not a log" in sweepcast("inspect", sales, "--log", sales, status=2).err
    assert sales.read_bytes() == content


def test_manual_prints_the_example_job(root):
    assert (root / "examples/job.toml").read_text() in (root / "docs/automation.md").read_text()


def test_order_keys_are_case_sensitive(sweepcast, write_job):
    text = "file = 'sales.csv'\np = [0, 1]\nd = 1\nq = 0\nP = 0\nD = 1\nQ = 0\nconstant = false"
    sweepcast("orders", "--config", write_job(text), "--out", "run", "--n-jobs", 1)
    names = load("run/run.sweepcast").leaderboard["model"]
    assert sorted(re.findall(r"\d", name)[:6] for name in names) == [[*"010010"], [*"110010"]]
