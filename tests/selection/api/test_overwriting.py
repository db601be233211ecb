"""`save` and `report` onto an existing file lose neither data nor issued forecasts."""

import shutil

import pandas as pd
import pytest

from selection import Custom, InputError, load, search, search_many, select_order
from selection.persistence.history import read_history
from selection.reporting.scoring import compute_backtest_coverage


def run_search(data, horizon=3, spaces="theta"):
    return search(data, horizon, spaces=spaces, n_jobs=1)


@pytest.fixture(scope="module")
def sales(monthly):
    return monthly(48)


@pytest.fixture(scope="module")
def updated(sales):
    return run_search(sales[:42]).update(sales[42:45])


@pytest.fixture
def path(updated, tmp_path):
    return updated.save(tmp_path / "run.sweepcast")


def test_save_after_a_second_search_keeps_the_track_record(sales, updated, path):
    revised = sales * 1.005
    revised.iloc[-10:] += 20
    result = run_search(revised[2:], 2)
    for _ in range(2):
        saved = load(result.save(path))
        pd.testing.assert_frame_equal(saved.track_record, updated.update(revised).track_record)
        assert len(saved.issued) == 3 + 3 + 2
        pd.testing.assert_frame_equal(saved.forecast(), result.forecast())


def test_inherited_forecasts_do_not_count_against_the_new_search(sales, path):
    shifted = pd.concat([sales[:42], sales[42:] * 3])
    assert load(path).update(shifted).health.status == "search again"
    assert load(run_search(shifted).save(path)).health.status == "ok"


def test_health_tests_the_model_of_the_new_search(sales, tmp_path):
    run_search(sales[:36], 12).choose("Naive").save(tmp_path / "run.sweepcast")
    result = run_search(sales[:36], 3)
    saved = load(result.save(tmp_path / "run.sweepcast"))
    newer = sales[36:] + 15
    assert saved.update(newer).health == result.update(newer).health


def test_backtest_coverage_is_that_of_the_new_search(sales, tmp_path):
    run_search(sales, 1).save(tmp_path / "run.sweepcast")
    result = run_search(sales, 6)
    saved = load(result.save(tmp_path / "run.sweepcast"))
    assert saved.issued["model"].nunique() == 1
    assert compute_backtest_coverage(saved.run.single_series) == compute_backtest_coverage(
        result.run.single_series
    )


def test_history_is_read_without_the_code_of_the_earlier_search(sales, tmp_path):
    def repeat_last(y, horizon):
        return [list(y)[-1]] * horizon

    run_search(sales[:45], spaces=Custom(repeat_last)).save(tmp_path / "run.sweepcast")
    assert len(load(run_search(sales).save(tmp_path / "run.sweepcast")).track_record) == 3


def test_history_is_read_from_every_format(root):
    paths = sorted(root.glob("tests/**/formats/result-*.sweepcast"))
    assert len(paths) >= 6
    for path in paths:
        (history,) = read_history(path).series.values()
        expected = load(path).run.single_series.issued
        assert all(
            old.is_duplicate_of(new) for old, new in zip(history.issued, expected, strict=True)
        )


def test_save_backs_up_a_track_record_of_other_series(sales, monthly, path):
    content = path.read_bytes()
    results = [
        run_search(monthly(48, 1)),
        run_search(sales.rename("close") * 1.005),
        run_search(sales[:42]),
        select_order(sales[:12], n_jobs=1),
    ]
    for result in results:
        path.write_bytes(content)
        with pytest.warns(UserWarning, match="cannot be carried over"):
            result.save(path)
        assert load(path).to_json() == result.to_json()
        (backup_path,) = path.parent.glob("run.backup-*.sweepcast")
        assert backup_path.read_bytes() == content
        backup_path.unlink()


def test_save_of_a_smaller_panel_keeps_the_record_of_its_series(sales, monthly, tmp_path):
    path = tmp_path / "run.sweepcast"
    search_many({"a": sales[:45], "b": monthly(45, 1)}, 3, spaces="theta", n_jobs=1).save(path)
    with pytest.warns(UserWarning, match="'b' is absent"):
        search_many({"a": sales}, 3, spaces="theta", n_jobs=1).save(path)
    assert load(path).track_record["actual"].tolist() == sales[45:].tolist()


def test_update_may_revise_every_value(sales, path):
    assert load(load(path).update(sales * 2).save(path)).data.y.tolist() == (sales * 2).tolist()


def test_save_replaces_other_series_without_a_track_record(monthly, updated, tmp_path):
    run_search(monthly(48, 1)).save(tmp_path / "run.sweepcast")
    saved = load(updated.save(tmp_path / "run.sweepcast"))
    pd.testing.assert_frame_equal(saved.issued, updated.issued)


@pytest.mark.parametrize("method", ["save", "report"])
@pytest.mark.parametrize("extension", ["csv", "xlsx"])
def test_input_file_is_not_overwritten(sales, updated, tmp_path, method, extension):
    source, link = tmp_path / f"sales.{extension}", tmp_path / f"link.{extension}"
    (sales.to_csv if extension == "csv" else sales.to_excel)(source)
    link.symlink_to(source)
    backup = shutil.copy(source, tmp_path / "backup")
    for target in (source, link):
        with pytest.raises(InputError, match="does not overwrite"):
            getattr(updated, method)(target)
    assert source.read_bytes() == backup.read_bytes()
