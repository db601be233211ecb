"""`register_family`, `check_family`, entry points, and runs whose plug-in is missing."""

import sys
import threading
import tomllib
from dataclasses import dataclass, make_dataclass, replace
from itertools import count

import numpy as np
import pandas as pd
import pytest

from selection import InputError, check_family, load, register_family, search, search_many
from selection.extending import (
    CandidateMetadata,
    Forecasts,
    LocalModel,
    Prediction,
    add_preprocessing,
)
from selection.models import registry
from selection.models.plugins import ENTRY_POINT_GROUP
from tests.stub_family import MEAN_FAMILY, FittedMean, MeanSpace, fit_mean
from tests.test_manual import ROOT, extract_blocks

GUIDE = ROOT / "docs/extending.md"
GUIDE_MODULE = extract_blocks(GUIDE, "python")[0]
CALL_COUNTER, LOCK = count(), threading.Lock()
NOISE = pd.Series(np.random.default_rng(0).normal(50, 5, 80))


@pytest.fixture(autouse=True)
def isolate_registry(clear_families):
    """Undo the test's registrations, and look entry points up again before and after it."""

    def clear_caches():
        registry._load_installed.cache_clear()
        registry._combine_plugins.cache_clear()

    clear_caches()
    yield
    clear_caches()


def write_distribution(directory, entry_points):
    """Write the metadata that pip installs for a package with `entry_points`, by group."""
    metadata = directory / "example-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: example\nVersion: 1.0\n")
    sections = (
        f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in entries.items())
        for group, entries in entry_points.items()
    )
    (metadata / "entry_points.txt").write_text("".join(sections))


def replace_fit(fit):
    return replace(MEAN_FAMILY, model=LocalModel(fit))


def backtest_with_last_window(candidates, windows):
    means = np.array([[fit_mean(candidate, windows[-1]).level] for candidate in candidates])
    metadata = [CandidateMetadata(str(candidate), 1) for candidate in candidates]
    return [Forecasts(means.repeat(window.horizon, 1), metadata=metadata) for window in windows]


def fit_to_underlying_array(candidate, window):
    return FittedMean(np.nanmean(window.y if window.y.base is None else window.y.base))


def test_valid_family_passes_and_stays_unregistered():
    check_family(MEAN_FAMILY, MeanSpace((2, 5)), skip="report")
    assert registry.find_family("mean") is None


@pytest.mark.parametrize(
    ("family", "message"),
    [
        (
            replace(MEAN_FAMILY, model=LocalModel(fit_mean, backtest_with_last_window)),
            "leakage check.*future values leaked",
        ),
        (replace_fit(fit_to_underlying_array), "leakage check.*future values leaked"),
        (replace_fit(lambda *_: FittedMean(next(CALL_COUNTER))), "determinism check"),
        (replace_fit(lambda *_: FittedMean(120.0)), "scaling check"),
        (replace_fit(lambda *_: FittedMean(np.nan)), "folds check.*not finite"),
        (replace_fit(lambda *_: 1 / 0), "folds check. ZeroDivisionError"),
        (replace_fit(lambda *args, lock=LOCK: fit_mean(*args)), "pickling check"),
        (
            replace(
                MEAN_FAMILY,
                from_json=lambda saved, codec: MEAN_FAMILY.candidate_type(saved["span"] + 1),
            ),
            "saving check",
        ),
    ],
)
def test_planted_fault_is_detected(family, message):
    with pytest.raises(AssertionError, match=f"'mean' failed the {message}"):
        check_family(family)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [({"skip": "leak"}, "skip takes folds"), ({"spaces": "theta"}, "instances of MeanSpace")],
)
def test_invalid_check_arguments_are_rejected(keywords, message):
    with pytest.raises(InputError, match=message):
        check_family(MEAN_FAMILY, **keywords)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"names": "mean"}, "tuple of lower-case"),
        ({"names": ("Mean",)}, "tuple of lower-case"),
        ({"names": ("combination",)}, "already registered for combination"),
        ({"spaces": (int,)}, "dataclass types"),
        ({"spaces": (make_dataclass("Theta", []),)}, "already registered for Theta"),
    ],
)
def test_malformed_family_is_rejected(changes, message):
    with pytest.raises(InputError, match=message):
        register_family(replace(MEAN_FAMILY, **changes))


def test_redefined_family_replaces_the_earlier_one(tmp_path):
    def define_family():
        @dataclass(frozen=True)
        class Space:
            spans: tuple[int, ...] = (4,)

        return replace(MEAN_FAMILY, spaces=(Space,))

    register_family(first := define_family())
    result = search(NOISE, 3, spaces=first.spaces[0](), n_jobs=1)
    register_family(second := define_family())
    assert registry.list_plugins() == (second,)
    assert load(result.save(tmp_path / "run.sweepcast")).run.settings.spaces == (
        second.spaces[0](),
    )


def test_preprocessed_plugin_keeps_the_shape_of_its_quantiles(monthly):
    class FittedSkewed(FittedMean):
        def predict(self, known):
            point = super().predict(known).point
            return Prediction.from_quantiles({0.1: point - 1, 0.5: point, 0.9: point + 5})

    model = LocalModel(lambda *arguments: FittedSkewed(fit_mean(*arguments).level))
    register_family(replace(MEAN_FAMILY, model=add_preprocessing(model)))
    y = monthly()
    y.iloc[40] = 900  # An outlier, so that the window is adjusted.
    result = search(y, 3, spaces="mean", n_jobs=1)
    assert result.leaderboard.set_index("model").loc["Mean(3)", "preprocessed"]
    point, lower, upper = result.model("Mean(3)").forecast(level=80).iloc[0, :3]
    assert upper - point == pytest.approx(5 * (point - lower))


def test_checkpoint_is_not_reused_after_the_family_changes(tmp_path):
    for level in (45.0, 55.0):
        register_family(replace_fit(lambda *_, level=level: FittedMean(level)))
        result = search(NOISE, 3, spaces="mean", n_jobs=1, checkpoint=tmp_path)
        assert set(result.backtests.query("model == 'Mean(3)'")["forecast"]) == {level}


def test_broken_entry_point_is_skipped_with_a_warning(tmp_path, monkeypatch):
    entries = {"broken": "no_such_module:FAMILY", "mean": "tests.stub_family:MEAN_FAMILY"}
    write_distribution(tmp_path, {ENTRY_POINT_GROUP: entries})
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.warns(UserWarning, match="skipped the plug-in broken.*ModuleNotFoundError"):
        assert registry.list_plugins() == (MEAN_FAMILY,)
    register_family(edited := replace(MEAN_FAMILY))
    assert registry.list_plugins() == (edited,)


@pytest.mark.slow
def test_guide_family_works_through_its_entry_point(python, tmp_path):
    assert len(GUIDE_MODULE.splitlines()) < 60
    project = tomllib.loads(extract_blocks(GUIDE, "toml")[0])["project"]
    write_distribution(tmp_path, project["entry-points"])  # The script's directory is on its path.
    (tmp_path / "seasonal_mean.py").write_text(GUIDE_MODULE)
    script = """
import sys
from selection import load
from selection.cli import main

def run_command(*arguments):
    sys.argv[1:] = arguments
    try:
        main()
    except SystemExit as error:
        assert not error.code

data = sys.argv[1]
run_command("--help")
assert "seasonal_mean" not in sys.modules
run_command("search", data, "--models", "seasonal_mean", "--out", "output", "--n-jobs", "1")
print(load("output/run.sweepcast").model("SeasonalMean(2)").forecast()["forecast"].iloc[0])
"""
    process = python(script, ROOT / "examples/co2.csv")
    expected = pd.read_csv(ROOT / "examples/co2.csv")["co2"].iloc[[-24, -12]].mean()
    assert float(process.stdout.split()[-1]) == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["loky", "dask"])
def test_family_of_a_script_runs_in_worker_processes(python, backend):
    script = """
if __name__ == "__main__":
    import dataclasses, os, sys
    import joblib, pandas as pd
    from selection import register_family, search_many

    def fit_and_log(candidate, window):
        open(f"{os.getpid()}.pid", "w").close()
        return fit_seasonal_mean(candidate, window)

    register_family(dataclasses.replace(FAMILY, model=LocalModel(fit_and_log)))
    data = {key: pd.Series(np.random.default_rng(key).normal(50, 5, 40)) for key in range(3)}
    if sys.argv[1] == "dask":
        from distributed import Client
        client = Client(n_workers=1, threads_per_worker=2, dashboard_address=None)
    with joblib.parallel_config(backend=sys.argv[1]):
        actual = search_many(data, 3, spaces=SeasonalMean(), n_jobs=2)
    assert set(os.listdir()) - {f"{os.getpid()}.pid"}
    expected = search_many(data, 3, spaces=SeasonalMean(), n_jobs=1)
    assert "SeasonalMean(2)" in set(actual.leaderboard.query("status == 'ok'")["model"])
    pd.testing.assert_frame_equal(actual.leaderboard, expected.leaderboard)
    pd.testing.assert_frame_equal(actual.forecast(5), expected.forecast(5))
    actual.save("run.sweepcast")
"""
    python(GUIDE_MODULE + script, backend)


@pytest.fixture(params=["series", "panel"])
def saved_run(request, tmp_path, clear_families):
    """Return a result that recommends the plug-in's model, and its file. Remove the plug-in."""
    register_family(MEAN_FAMILY)
    run_search = search if request.param == "series" else search_many
    data = NOISE if request.param == "series" else {"a": NOISE, "b": NOISE + 9}
    result = run_search(data, 3, spaces=[MeanSpace((20,)), "mean", "theta"], n_jobs=1)
    result = result.choose("Mean(20)")
    path = result.save(tmp_path / "run.sweepcast")
    clear_families()
    return result, path


def test_run_opens_without_its_plugin_and_is_saved_whole(saved_run, tmp_path):
    result, path = saved_run
    loaded = load(path)
    assert [note.code for note in loaded.notes if "'mean' is not installed" in note] == ["plugin"]
    pd.testing.assert_frame_equal(loaded.leaderboard, result.leaderboard)
    pd.testing.assert_frame_equal(loaded.forecast(), result.forecast())
    for operation in (lambda: loaded.forecast(5), lambda: loaded.rerank(metric="rmse")):
        with pytest.raises(InputError, match="'mean' is not installed"):
            operation()
    copy_path = loaded.save(tmp_path / "copy.sweepcast")
    assert load(copy_path).notes == loaded.notes
    register_family(MEAN_FAMILY)
    restored = load(copy_path)
    assert (restored.notes, restored.run.settings) == (result.notes, result.run.settings)
    pd.testing.assert_frame_equal(restored.forecast(5), result.forecast(5))


@pytest.mark.slow
def test_run_reports_without_its_plugin(saved_run, tmp_path):
    loaded = load(saved_run[1])
    assert "is not installed" in loaded.report(tmp_path / "report.html").read_text()
    assert "Mean(20)" in loaded.to_json()


def test_ensemble_does_not_drop_a_missing_member(tmp_path, clear_families):
    register_family(MEAN_FAMILY)
    result = search(NOISE, 3, spaces=["mean", "theta"], n_jobs=1)
    (name,) = result.leaderboard.query("family == 'combination'")["model"]
    path = result.choose(name).save(tmp_path / "run.sweepcast")
    clear_families()
    with pytest.raises(InputError, match="'mean' is not installed"):
        load(path).update(pd.Series([50.0], [80]))


def test_names_in_a_saved_run_import_nothing(saved_run, tmp_path, monkeypatch):
    for name in ("mean", "MeanSpace"):
        (tmp_path / f"{name}.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    load(saved_run[1])
    assert not {"mean", "MeanSpace"} & sys.modules.keys()
