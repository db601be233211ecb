"""`select_order_many` and `sweepcast orders --id` give each series the order of `select_order`."""

import json
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

from selection import (
    Arima,
    InputError,
    ModelRecommended,
    Sarima,
    SeriesFailed,
    TaskFinished,
    select_order,
    select_order_many,
)
from selection.cli.commands import app
from selection.pipeline import panel_orders

SMALL_SPACE = Sarima(p=range(2), q=range(2), P=0, Q=range(2))
ROW_COLUMNS = ["model", *"pdqPDQm", "constant", "loglik", "aic", "aicc", "bic", "aic_group"]
COMMAND = "orders sales.csv --id region,store --target sales --p 0-1 --q 0 --P 0 --Q 0 --n-jobs 1"


@pytest.fixture
def table(monthly):
    """Return three stores, one that has a single value, and one that has none."""
    series = {("N", 1): monthly(48, 1), ("N", 2): monthly(1), ("<b>S", 3): monthly(40, 3)}
    series |= {("W", 4): monthly(5) * np.nan, ("W", 5): monthly(30, 5)}
    return pd.concat(series, names=["region", "store"]).reset_index()


@pytest.fixture
def result(table):
    return select_order_many(table, SMALL_SPACE, id=["region", "store"], target="sales", n_jobs=1)


@pytest.mark.parametrize(
    "settings",
    [
        {"space": SMALL_SPACE, "criterion": "BIC"},
        {"space": Arima(1, (0, 1), 0, transform=[None, "log"]), "horizon": 2, "cv": 2},
        {"space": Arima(1, 1, 0, regressors="select", interventions="detect")},
    ],
    ids=["criterion", "backtested groups", "regression"],
)
def test_each_row_is_the_best_row_of_select_order(monthly, settings):
    prices = np.random.default_rng(0).normal(size=(3, 48))
    frames = {
        i: (monthly(48, i) + 9 * i * price).to_frame().assign(price=price)
        for i, price in enumerate(prices)
    }
    settings |= {"target": "sales", "known": ["price"]}
    result = select_order_many(frames, n_jobs=2, **settings)
    assert result.orders["series"].tolist() == list(result) == [0, 1, 2]
    for key, frame in frames.items():
        single, row = select_order(frame, n_jobs=1, **settings), result.orders.loc[key]
        expected = single.leaderboard.query("model == @single.run.best").iloc[0]
        assert row[[*ROW_COLUMNS, "reason"]].tolist() == expected[[*ROW_COLUMNS, "reason"]].tolist()
        assert row["notes"] == " ".join(single.notes)
        pd.testing.assert_frame_equal(result[key].leaderboard, single.leaderboard)


def test_batches_keep_each_order_with_its_series(monthly, monkeypatch):
    data, space = {f"s{i}": monthly(30, i) for i in range(7)}, Arima(1, 1, 0)
    expected = select_order_many(data, space, n_jobs=1).orders
    monkeypatch.setattr(panel_orders, "MIN_TASK_COUNT", 2)
    pd.testing.assert_frame_equal(select_order_many(data, space, n_jobs=2).orders, expected)


def test_failed_series_get_a_row_with_the_reason(result):
    orders = result.orders.set_index("store")
    failed = orders[orders["status"] == "failed"]
    assert sorted(failed.index) == [2, 4]
    assert failed[ROW_COLUMNS].isna().all(axis=None)
    assert "No order could be fitted" in failed.loc[2, "reason"]
    assert failed.loc[4, "reason"] == result.data.failures["W", 4]
    assert repr(result) == "<PanelOrderSelection: 3 series, 2 failed>"
    with pytest.raises(KeyError, match="No order could be fitted"):
        result["N", 2]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"criterion": "mae"}, "criterion must be one of"),
        ({"space": "ets"}, "takes Sarima or Arima"),
        ({"observed": ["price"]}, "cannot use observed"),
        ({"space": Arima(regressors=["price"])}, "No series has an order. Series 'a': .*price"),
    ],
)
def test_invalid_settings_are_refused(monthly, settings, message):
    with pytest.raises(InputError, match=message):
        select_order_many({"a": monthly(30), "b": monthly(30)}, n_jobs=1, **settings)


def test_id_named_like_a_column_is_kept(monthly):
    table = pd.concat({"a": monthly(30), "b": monthly(30, 1)}, names=["model"]).reset_index()
    orders = select_order_many(table, Arima(0, 1, 0, constant=False), id="model", n_jobs=1).orders
    assert orders.iloc[:, 0].tolist() == ["a", "b"]
    assert orders["model"].tolist() == ["ARIMA(0,1,0)"] * 2


def test_callbacks_get_each_series(monthly):
    events, data = [], {"old": monthly(30), "new": monthly(1)}
    select_order_many(data, Arima(0, 1, 0), n_jobs=1, callbacks=events.append)
    assert [event.subject for event in events if type(event) is TaskFinished] == ["old", "new"]
    assert [event.series_id for event in events if type(event) is ModelRecommended] == ["old"]
    assert [event.series_id for event in events if type(event) is SeriesFailed] == ["new"]


@pytest.mark.parametrize("extension", [".html", ".xlsx", ".md", ".csv", ".json"])
def test_report_has_every_series_and_replaces_itself(result, tmp_path, extension):
    result.report(tmp_path / f"report{extension}")
    path = result.report(tmp_path / f"report{extension}", title="Stores")
    models = result.orders["model"].dropna().tolist()
    if extension in (".html", ".md"):
        text = path.read_text().replace("\\", "")
        assert all(part in text for part in [*models, "Stores", "No order could be fitted"])
        assert "<b>S" not in path.read_text().replace("\\<", "")
        return
    if extension == ".json":
        orders = pd.DataFrame(json.loads(path.read_text())["orders"])
    else:
        orders = (
            pd.read_csv(path)
            if extension == ".csv"
            else pd.read_excel(path, "Orders", engine="openpyxl")
        )
    assert orders["store"].tolist() == result.orders["store"].tolist()
    assert orders["model"].dropna().tolist() == models


def test_notebook_view_counts_the_models(result):
    assert "of 3 series" in result._repr_html_()


@pytest.mark.slow
def test_command_prints_the_orders_and_replaces_its_files(table, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table.to_csv("sales.csv", index=False)
    table.query("store == 1")[["month", "sales"]].to_csv("one.csv", index=False)
    single_command = "orders one.csv --p 0 --q 0 --P 0 --Q 0"
    for command, names in [
        (single_command, {"leaderboard.csv", "report.html", "run.sweepcast"}),
        (COMMAND, {"orders.csv", "report.html"}),
        (COMMAND, {"orders.csv", "report.html"}),
    ]:
        app(f"{command} --out out".split(), standalone_mode=False)
        assert {path.name for path in Path("out").glob("[!.]*")} == names
    output = capsys.readouterr().out
    assert "3 series: orders selected by AIC" in output
    assert "2 series failed" in output
    app(f"{COMMAND} --json".split(), standalone_mode=False)
    orders = pd.DataFrame(json.loads(capsys.readouterr().out)["orders"])
    pd.testing.assert_series_equal(orders["aic"], pd.read_csv("out/orders.csv")["aic"])


@pytest.mark.slow
def test_worker_processes_match_the_local_result(result):
    with joblib.parallel_config(backend="loky"):
        actual = select_order_many(result.data, SMALL_SPACE, n_jobs=2)
    pd.testing.assert_frame_equal(actual.orders, result.orders)
