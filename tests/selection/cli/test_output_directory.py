"""`--out` replaces only what Sweepcast wrote, all at once, and keeps the issued forecasts."""

import errno
import os
import threading
from pathlib import Path

import pandas as pd
import pytest

from selection import InputError, load, reporting, search
from selection.cli import jobs, terminal
from selection.cli.commands import app
from selection.cli.output_directory import MANIFEST_FILE, lock_output_directory
from tests.chart_stub import omit_charts

pytestmark = pytest.mark.slow  # Each test runs several whole commands.

SEARCH_FLAGS = "--models theta --n-jobs 1 --horizon 3 --folds 2"
PANEL_FLAGS = f"{SEARCH_FLAGS} --id region,store"
OUTPUT = Path("out")


def run_command(command):
    app(command.split(), standalone_mode=False)


def read_files(directory=OUTPUT):
    return {path.name: path.is_file() and path.read_bytes() for path in directory.iterdir()}


def list_origins(directory=OUTPUT):
    issued = load(directory / "run.sweepcast").issued
    return issued["origin"].drop_duplicates().dt.strftime("%Y-%m").tolist()


@pytest.fixture(autouse=True)
def input_files(monthly, tmp_path, monkeypatch):
    """Write the inputs to the working directory, and omit the charts, which are slow to draw."""
    monkeypatch.chdir(tmp_path)
    omit_charts(monkeypatch)
    sales = monthly(42)
    for name, row_count in (("old", 36), ("middle", 39), ("new", 42)):
        sales[:row_count].to_csv(f"{name}.csv")
    monthly(42, 1).to_csv("other.csv")
    ids = [("N", 1), ("N", 2), ("S", 3)]
    panel = pd.concat(
        monthly(39, store).reset_index().assign(region=region, store=store) for region, store in ids
    )
    panel.to_csv("new_panel.csv", index=False)
    panel[panel["month"] < "2018"].to_csv("old_panel.csv", index=False)
    panel[panel["store"] < 3].to_csv("small_panel.csv", index=False)


@pytest.fixture
def assert_refused(monkeypatch):
    """Assert that a command fails without starting a search, and changes no file."""

    def run_and_assert(command, message, directory=OUTPUT):
        expected = read_files(directory) | {".sweepcast.lock": b""}
        with monkeypatch.context() as patch, pytest.raises(InputError, match=message):  # noqa: PT012
            for name in ("search", "search_many", "select_order"):
                patch.setattr(jobs, name, lambda *_, **__: pytest.fail("The search started."))
            run_command(command)
        assert read_files(directory) | {".sweepcast.lock": b""} == expected

    return run_and_assert


@pytest.mark.parametrize("has_manifest", [True, False])
def test_only_generated_tables_are_removed(has_manifest):
    run_command(f"search old_panel.csv {PANEL_FLAGS} --by region --quantiles 0.975 --out out")
    run_command("forecast out --data new_panel.csv --by region --out out")
    if not has_manifest:
        (OUTPUT / MANIFEST_FILE).unlink()
    user_files = {
        "forecast_by_finance.csv": (OUTPUT / "forecast_by_region.csv").read_bytes(),
        "forecast_by_store.csv": b"store,budget\n1,5\n",
    }
    for name, content in user_files.items():
        (OUTPUT / name).write_bytes(content)
    run_command("forecast out --out out")
    files = read_files()
    assert user_files.items() <= files.items()
    assert not {"forecast_by_region.csv", "forecast_total.csv"} & files.keys()


@pytest.mark.parametrize("has_manifest", [True, False])
def test_panel_table_names_are_free_beside_one_series(has_manifest):
    run_command(f"search old.csv {SEARCH_FLAGS} --out out")
    if not has_manifest:
        (OUTPUT / MANIFEST_FILE).unlink()
    user_files = {"health.csv": b"status,reason\r\n", "failures.csv": b"reason\r\n"}
    for name, content in user_files.items():
        (OUTPUT / name).write_bytes(content)
    run_command("forecast out --data new.csv --out out")
    assert user_files.items() <= read_files().items()
    assert len(pd.read_csv(OUTPUT / "track_record.csv")) == 3


@pytest.mark.parametrize(
    "name", ["forecast.csv", "leaderboard.csv", "report.html", "run.sweepcast"]
)
def test_user_file_is_not_overwritten(assert_refused, name):
    OUTPUT.mkdir()
    (OUTPUT / name).write_text("budget\n5\n")
    assert_refused(f"search old.csv {SEARCH_FLAGS} --out out", name)


def test_edited_table_is_not_overwritten(assert_refused):
    run_command(f"search old.csv {SEARCH_FLAGS} --out out")
    with (OUTPUT / "forecast.csv").open("a") as file:
        file.write("adjusted\n")
    assert_refused("forecast out --data new.csv --out out", "edited since")


@pytest.mark.parametrize("create_link", [os.symlink, os.link])
@pytest.mark.parametrize(
    "command",
    [
        f"search link.csv {SEARCH_FLAGS} --target forecast",
        f"search new.csv {SEARCH_FLAGS} --compare link.csv",
        "forecast out --data link.csv",
        "forecast out --future link.csv",
    ],
)
def test_input_is_not_overwritten(assert_refused, create_link, command):
    run_command(f"search old.csv {SEARCH_FLAGS} --out out")
    create_link(OUTPUT / "forecast.csv", "link.csv")
    assert_refused(f"{command} --out out", "forecast.csv is an input")


def test_report_command_overwrites_only_reports_of_its_run(assert_refused):
    run_command(f"search old.csv {SEARCH_FLAGS} --out out")
    for extension in reporting.EXTENSIONS * 2:
        run_command(f"report out --out again{extension}")
    Path("notes.md").write_text("# Notes\n")
    for name in ("old.csv", "notes.md"):
        assert_refused(f"report out --out {name}", "not a Sweepcast report", Path())
    search("other.csv", 3, spaces="theta", n_jobs=1).save("other.sweepcast")
    assert_refused("report other.sweepcast --out out", "holds another run")
    run_command("report out --title Changed")
    run_command("forecast out --out out")
    assert b"Changed" not in read_files()["report.html"]


def test_second_search_keeps_the_track_record():
    run_command(f"search old.csv {SEARCH_FLAGS} --out out")
    run_command("forecast out --data middle.csv --out out")
    expected = load(OUTPUT / "run.sweepcast").update("new.csv").track_record
    run_command("search new.csv --models ets --n-jobs 1 --horizon 2 --folds 2 --out out")
    result = load(OUTPUT / "run.sweepcast")
    pd.testing.assert_frame_equal(result.track_record, expected)
    assert pd.read_csv(OUTPUT / "track_record.csv")["error"].tolist() == pytest.approx(
        expected["error"].tolist()
    )
    assert result.issued["forecast"].tolist()[6:] == result.forecast()["forecast"].tolist()


def test_panel_may_gain_series_but_not_lose_them(assert_refused):
    pd.read_csv("old_panel.csv").query("store < 3").to_csv("first.csv", index=False)
    run_command(f"search first.csv {PANEL_FLAGS} --out out")
    run_command(f"search new_panel.csv {PANEL_FLAGS} --out out")
    assert load(OUTPUT / "run.sweepcast").track_record["store"].tolist() == [1] * 3 + [2] * 3
    assert_refused(f"search small_panel.csv {PANEL_FLAGS} --out out", r"\('S', 3\) is absent")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"search other.csv {SEARCH_FLAGS}", "has other values"),
        (f"search old.csv {SEARCH_FLAGS}", "was forecast from 2018-03"),
        (f"search new.csv {SEARCH_FLAGS} --freq QS --duplicates sum", "another frequency"),
        (f"search new_panel.csv {PANEL_FLAGS}", "the new data is a panel"),
        ("orders new.csv", "order selection"),
    ],
)
def test_command_that_would_lose_issued_forecasts_is_refused(assert_refused, command, message):
    run_command(f"search middle.csv {SEARCH_FLAGS} --out out")
    assert_refused(f"{command} --out out", message)


def test_search_replaces_an_order_selection():
    run_command("orders other.csv --p 0 --q 0 --P 0 --Q 0 --n-jobs 1 --out out")
    run_command(f"search old.csv {SEARCH_FLAGS} --out out")
    assert list_origins() == ["2017-12"]


def test_forecast_into_the_directory_of_another_run(assert_refused):
    run_command(f"search old.csv {SEARCH_FLAGS} --out first")
    run_command("forecast first --data middle.csv --out out")
    run_command("forecast first --data new.csv --out out")
    assert list_origins() == ["2017-12", "2018-03", "2018-06"]
    assert len(load(OUTPUT / "run.sweepcast").issued) == 9
    assert_refused("forecast first --out out", "would be lost")
    run_command(f"search other.csv {SEARCH_FLAGS} --out second")
    assert_refused("forecast second --out out", "has other values")


def test_failed_write_leaves_the_earlier_run(assert_refused, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    run_command(f"search old.csv {SEARCH_FLAGS} --out out")
    monkeypatch.setattr(reporting, "write_atomically", raise_disk_full)
    assert_refused("forecast out --data new.csv --out out", "No space left")


def test_failed_sum_leaves_the_earlier_run(assert_refused, monkeypatch):
    def raise_input_error(*_):
        raise InputError("The series do not add up.")

    run_command(f"search old_panel.csv {PANEL_FLAGS} --out out")
    monkeypatch.setattr("selection.pipeline.group_sums.tabulate_group_sums", raise_input_error)
    assert_refused("forecast out --data new_panel.csv --by region --out out", "do not add up")


def test_update_waits_for_the_lock_before_it_loads_the_run(monkeypatch):
    run_command(f"search old.csv {SEARCH_FLAGS} --out out")
    is_waiting = threading.Event()
    monkeypatch.setattr(
        terminal, "print_message", lambda text: "Waiting" in text and is_waiting.set()
    )
    thread = threading.Thread(target=run_command, args=["forecast out --data new.csv --out out"])
    with lock_output_directory(OUTPUT) as directory:
        thread.start()
        assert is_waiting.wait(60)
        load(directory.run_path).update("middle.csv").save(directory.run_path)
    thread.join()
    assert list_origins() == ["2017-12", "2018-03", "2018-06"]


def test_permissions_of_replaced_files_are_kept():
    run_command(f"search old.csv {SEARCH_FLAGS} --out out")
    paths = [OUTPUT / "run.sweepcast", OUTPUT / "forecast.csv"]
    for path in paths:
        path.chmod(0o600)
    run_command("forecast out --data new.csv --out out")
    assert [path.stat().st_mode & 0o777 for path in paths] == [0o600, 0o600]
