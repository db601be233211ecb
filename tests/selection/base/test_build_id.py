import configparser
from pathlib import Path

import joblib
import pytest
from distributed import Client

from selection import Custom, InputError, RollingOrigin, search
from selection.base import version
from selection.evaluation import cluster


@pytest.mark.parametrize(
    ("name", "changes_hash"),
    [
        ("models/theta.py", True),
        ("models/added.py", True),
        ("models/weights.npz", True),
        ("models/__pycache__/theta.cpython-314.pyc", False),
        ("models/.#theta.py", False),
    ],
)
def test_the_hash_covers_code_and_weights_in_any_directory(tmp_path, name, changes_hash):
    for site in ("first", "second"):
        (directory := tmp_path / site / "package/models/__pycache__").mkdir(parents=True)
        directory.with_name("theta.py").write_text("ALPHA = 1")
        directory.with_name("weights.npz").write_text("1")
    (tmp_path / "second/package" / name).write_text("ALPHA = 2")
    first, second = (version.hash_packages([tmp_path / s / "package"]) for s in ("first", "second"))
    assert (first != second) == changes_hash


def test_every_shipped_data_file_is_hashed(root):
    (config := configparser.ConfigParser()).read(root / "setup.cfg")
    shipped = config["options.package_data"]
    patterns = " ".join(shipped[name] for name in shipped if name.startswith("selection")).split()
    assert {Path(pattern).suffix for pattern in patterns} <= set(version.HASHED_SUFFIXES)


def test_a_checkpoint_of_another_build_is_not_reused(monthly, tmp_path, monkeypatch):
    def count_checkpoint_files():
        space = Custom(lambda y, horizon: [1.0] * horizon)
        search(monthly(30), 2, spaces=space, cv=RollingOrigin(folds=1), checkpoint=tmp_path)
        return len(list(tmp_path.iterdir()))

    file_count = count_checkpoint_files()
    assert count_checkpoint_files() == file_count
    monkeypatch.setattr(version, "hash_packages", lambda directories: "edited")
    version.get_build_id.cache_clear()
    try:
        assert count_checkpoint_files() == 2 * file_count
    finally:
        version.get_build_id.cache_clear()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build_ids", "message"),
    [
        ({"tcp://worker": "0.7.0+edited"}, r"tcp://worker has 0\.7\.0\+edited"),
        ({}, "a worker that joined during the search has"),
    ],
)
def test_dask_worker_with_another_build_is_rejected(monkeypatch, build_ids, message):
    client_ids = iter(["0.7.0+client"])  # The client's ID is read first.
    monkeypatch.setattr(cluster, "get_build_id", lambda: next(client_ids, "0.7.0+edited"))
    with (
        Client(processes=False, dashboard_address=None, host="127.0.0.1", protocol="tcp") as client,
        joblib.parallel_config(backend="dask"),
    ):
        monkeypatch.setattr(client, "run", lambda *args, **kwargs: build_ids)
        backend = joblib.parallel.get_active_backend()[0]
        with pytest.raises(InputError, match=message):
            list(cluster.run_on_cluster(abs, [(-1,)], backend, None))
