"""Round trips through `save` and `load`, and the rejection of invalid files."""

import json
import pickle
import signal
import zipfile
from datetime import date
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso
from sklearn.metrics import max_error
from sklearn.model_selection import TimeSeriesSplit

from selection import (
    InputError,
    Regression,
    RollingOrigin,
    Sarima,
    Theta,
    load,
    search,
    search_many,
    select_order,
)
from selection.models.plugins import MissingSpace
from selection.persistence.archive import FORMAT


@pytest.fixture
def saved_path(monthly, tmp_path):
    return search(monthly(), spaces=Theta()).save(tmp_path / "run.sweepcast")


def rewrite_manifest(path, edit_manifest):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["run.json"])
    edit_manifest(manifest)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"run.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(10, 130, 2),
        pd.date_range("2024-03-29", periods=60, freq="h", tz="Europe/Berlin", name="when"),
        pd.date_range("2024-01-01", periods=60, freq="B", tz="+05:30"),
        pd.date_range("2020-01-03", periods=60, freq="2W-FRI"),
        pd.date_range("2020-01-31", periods=60, freq="ME"),
        pd.date_range("2020-01-15", periods=60, freq=pd.DateOffset(months=1)),
        pd.date_range("2024-01-01", periods=60, freq=pd.offsets.CDay(holidays=["2024-03-26"])),
    ],
    ids=lambda index: str(getattr(index, "freqstr", "range")),
)
def test_index_survives_round_trip(index, tmp_path):
    result = search(pd.Series(np.sin(np.arange(60.0)), index, name="=1+1"), 4, spaces=Theta())
    loaded = load(result.save(tmp_path / "run"))
    pd.testing.assert_series_equal(loaded.data.y, result.data.y)
    pd.testing.assert_frame_equal(loaded.forecast(), result.forecast())


@pytest.mark.parametrize(
    "cv", [TimeSeriesSplit(3, test_size=4), RollingOrigin(origins=[pd.Timestamp("2020-01")])]
)
def test_splitter_survives_round_trip(monthly, tmp_path, cv):
    loaded = load(search(monthly(), 4, spaces=Theta(), cv=cv).save(tmp_path / "run"))
    assert repr(loaded.run.settings.cv) == repr(cv)


def test_load_requires_user_defined_estimator_and_metric(monthly, tmp_path):
    space = Regression(Lasso(max_iter=5000), {"alpha": [0.1, 1]}, lookback=4, transform=None, d=1)
    result = search(monthly(), 3, spaces=space, metric=max_error)
    name = result.leaderboard.query("family == 'regression'")["model"].iloc[0]
    path = result.save(tmp_path / "run")
    with pytest.raises(InputError, match=r"Lasso\(max_iter=5000\).*estimator="):
        load(path, estimator=Lasso(), metric=max_error)
    with pytest.raises(InputError, match=r"max_error.*metric="):
        load(path, estimator=Lasso(max_iter=5000))
    loaded = load(path, estimator=Lasso(max_iter=5000), metric=max_error)
    pd.testing.assert_frame_equal(loaded.model(name).forecast(), result.model(name).forecast())


def test_newer_format_is_rejected(saved_path):
    with pytest.raises(InputError, match="newer Sweepcast"):
        load(rewrite_manifest(saved_path, lambda manifest: manifest.update(format=FORMAT + 1)))


def test_unknown_family_and_space_load_as_placeholders(saved_path):
    def edit_manifest(manifest):
        manifest["recipes"].append({"family": "Popen"})
        manifest["settings"]["spaces"].append({"space": "Popen"})

    result = load(rewrite_manifest(saved_path, edit_manifest))
    assert [note.code for note in result.notes if "Popen" in note] == ["plugin"]
    assert isinstance(result.run.settings.spaces[-1], MissingSpace)


def test_unknown_offset_name_is_rejected(saved_path):
    def edit_manifest(manifest):
        manifest["series"][0]["data"]["grid"].update(offset="__loader__")

    with pytest.raises(InputError, match="damaged"):
        load(rewrite_manifest(saved_path, edit_manifest))


def test_tables_are_readable_with_pandas(monthly, tmp_path):
    panel = search_many({"north": monthly(), "south": monthly(60, 1)}, 6, spaces=Theta())
    with zipfile.ZipFile(panel.save(tmp_path / "run")) as archive:
        series, issued, backtests = (
            pd.read_parquet(archive.open(f"{name}.parquet"))
            for name in ("series", "issued", "backtests")
        )
    south = series[series["id"] == "south"]
    np.testing.assert_array_equal(south["y"], monthly(60, 1))
    np.testing.assert_array_equal(south["time"], monthly(60, 1).index)
    np.testing.assert_array_equal(issued["forecast"], panel.forecast()["forecast"])
    np.testing.assert_array_equal(issued["time"], panel.forecast()["month"])
    np.testing.assert_array_equal(
        backtests.query("id == 'north' and model == 'Theta'")["forecast"],
        panel["north"].backtests.query("model == 'Theta'")["forecast"],
    )


@pytest.mark.parametrize(
    "key", [Decimal("1.50"), UUID(int=7), ("a", 1), date(2024, 1, 2), pd.Timestamp("2024"), 2.5]
)
def test_id_type_survives_round_trip(monthly, tmp_path, key):
    panel = search_many({key: monthly(20), "other": monthly(20)}, 2, spaces=Theta())
    assert [
        (type(loaded_key), loaded_key) for loaded_key in load(panel.save(tmp_path / "run"))
    ] == [
        (type(key), key),
        (str, "other"),
    ]


def test_order_selection_survives_round_trip(monthly, tmp_path):
    orders = select_order(monthly(), Sarima(range(2), 1, range(9), transform=[None, "log"]))
    loaded = load(orders.save(tmp_path / "orders", title="Sales", units="t"))
    pd.testing.assert_frame_equal(loaded.leaderboard, orders.leaderboard)
    pd.testing.assert_frame_equal(loaded.tests, orders.tests)
    for name in orders.leaderboard.query("status == 'ok'")["model"].iloc[[0, 7, -1]]:
        pd.testing.assert_frame_equal(loaded.model(name).forecast(), orders.model(name).forecast())
    expected = orders.report(tmp_path / "a.md", title="Sales", units="t").read_text()
    assert loaded.report(tmp_path / "b.md").read_text() == expected


def test_results_and_models_can_be_pickled(monthly):
    result, orders = search(monthly(), 6), select_order(monthly())
    panel = search_many({1: monthly(), 2: monthly(60)}, 6, spaces="ets")
    for instance in (result, result.recommended, result.top_ranked, orders.best, panel):
        pd.testing.assert_frame_equal(
            pickle.loads(pickle.dumps(instance)).forecast(9), instance.forecast(9)
        )
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(orders)).tests, orders.tests)


def test_corruption_raises_input_error_or_leaves_forecast_unchanged(saved_path):
    content = saved_path.read_bytes()
    expected = load(saved_path).forecast()
    rng = np.random.default_rng(0)
    rejected_count = 0
    for offset in rng.integers(len(content), size=40):
        saved_path.write_bytes(
            content[:offset] + b"?" + content[offset + 1 :] if offset % 4 else content[:offset]
        )
        try:
            pd.testing.assert_frame_equal(load(saved_path).forecast(), expected)
        except InputError:
            rejected_count += 1
    assert rejected_count > 30


@pytest.mark.slow
def test_sigkill_during_save_preserves_existing_file(saved_path, python):
    expected = saved_path.read_bytes()
    code = """
import os, signal, sys
from selection import Theta, search
result = search([1, 4, 2, 8, 5, 7], spaces=Theta())
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
result.save(sys.argv[1])
"""
    assert python(code, saved_path, check=False).returncode == -signal.SIGKILL
    assert saved_path.read_bytes() == expected
