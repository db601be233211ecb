"""Saved runs of formats 1 to 6. Expected values come from the release that wrote each file."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso
from sklearn.metrics import max_error

from selection import Boosting, InputError, PanelResult, RollingOrigin, load, search
from selection.models.neural import fitted

LAST_FORMAT = 6  # of the files directly in `formats`; its subdirectories have later ones
FORMATS_DIRECTORY = Path(__file__).with_name("formats")
FIXTURE_NAMES = sorted(path.stem for path in FORMATS_DIRECTORY.glob("*.sweepcast"))
USER_OBJECTS = {"regression-1": {"estimator": Lasso(max_iter=5000), "metric": max_error}}


@pytest.fixture(params=["as saved", "saved again"])
def load_fixture(request, tmp_path):
    """Return a function from a fixture's name to its run and its expected values."""

    def load_run(name):
        run = load(FORMATS_DIRECTORY / f"{name}.sweepcast", **USER_OBJECTS.get(name, {}))
        if request.param == "saved again":
            run = load(run.save(tmp_path / "again"), **USER_OBJECTS.get(name, {}))
        return run, json.loads((FORMATS_DIRECTORY / f"{name}.json").read_text())

    return load_run


def test_every_format_has_a_result_and_a_panel():
    assert {f"{kind}-{n + 1}" for kind in ("result", "panel") for n in range(LAST_FORMAT)} <= set(
        FIXTURE_NAMES
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_every_format_loads_and_reports(name, load_fixture, tmp_path):
    run, expected = load_fixture(name)
    assert run.leaderboard["model"].tolist() == expected["models"]
    assert len(run.track_record) == expected["track_record"]
    np.testing.assert_allclose(run.forecast()["upper_95"], expected["upper_95"], rtol=1e-3)
    assert run.report(tmp_path / "report.md").stat().st_size > 0


@pytest.mark.parametrize(
    "name", [name for name in FIXTURE_NAMES if name not in ("result-1", "panel-1")]
)
def test_data_scores_backtests_and_issued_forecasts_are_unchanged(name, load_fixture):
    run, expected = load_fixture(name)
    is_panel = isinstance(run, PanelResult)
    actual_data = [
        {
            "first": str(data.y.index[0]),
            "last": str(data.y.index[-1]),
            "count": data.y.count(),
            "sum": pytest.approx(data.y.sum()),
            "known": list(data.known.shape),
            "seasons": list(data.seasons),
        }
        for data in (run.data.series.values() if is_panel else [run.data])
    ]
    assert actual_data == expected["data"]
    np.testing.assert_allclose(run.leaderboard[run.metric].dropna(), expected["scores"], atol=1e-8)
    issued = run.track_record[["forecast", "lower_80", "upper_95"]]
    np.testing.assert_allclose(issued, expected["issued"], atol=1e-8)
    np.testing.assert_allclose(run.forecast()["forecast"], expected["forecast"], atol=1e-5)
    if is_panel:
        assert run.recommendations["model"].tolist() == expected["advice"]
        assert run.failures.iloc[:, 0].tolist() == expected["failures"]
        np.testing.assert_allclose(run.recommendations["holdout_mae"], expected["holdout"])
        return
    assert [run.leaderboard.query("recommended")["model"].item()] == expected["advice"]
    holdout_errors = [] if run.holdout is None else run.holdout["mae"].tolist()
    assert holdout_errors == pytest.approx(expected["holdout"])
    assert expected["backtests"] == {
        "lines": len(run.backtests),
        "sum": pytest.approx(run.backtests["forecast"].sum()),
        "origins": sorted(set(map(str, run.backtests["origin"]))),
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["default-1", "regressors-1", "regression-1", *(f"result-{n + 1}" for n in range(LAST_FORMAT))],
)
def test_every_saved_family_can_be_fitted(name, load_fixture):
    run, _ = load_fixture(name)
    for model in run.leaderboard.query("status == 'ok'").groupby("family")["model"].first():
        assert np.isfinite(run.model(model).forecast()).all(axis=None)


@pytest.mark.slow
@pytest.mark.parametrize("name", [f"result-{n}" for n in range(2, LAST_FORMAT + 1)])
def test_trees_of_earlier_formats_are_fitted_again(name):
    run, model_name = load(FORMATS_DIRECTORY / f"{name}.sweepcast"), "Boosting(trees=5)"
    assert not run.run.fitted_weights.global_models
    assert [note.code for note in run.notes if model_name in note] == ["refit"]
    options = {"cv": RollingOrigin(folds=1), "n_jobs": 1, "progress": False}
    new_run = search(run.data, run.horizon, spaces=Boosting(trees=5), **options)
    actual, expected = (result.model(model_name).forecast() for result in (run, new_run))
    np.testing.assert_allclose(actual["forecast"], expected["forecast"], rtol=1e-6)


def test_format_1_network_is_restored_without_training(load_fixture, monkeypatch):
    run, expected = load_fixture("network-1")
    monkeypatch.setattr(fitted, "train_network", lambda task: pytest.fail("trained again"))
    np.testing.assert_allclose(run.recommended.forecast()["forecast"], expected["forecast"], 1e-6)


@pytest.mark.slow
def test_format_1_panel_supports_update_and_series_access(load_fixture):
    panel, expected = load_fixture("default-panel-1")
    new_rows = pd.Series([120.0], panel.data.series["c"].build_future_index(1))
    assert len(panel.update({"c": new_rows}).track_record) == expected["track_record"] + 1
    series_result = panel["a"]
    assert len(series_result.leaderboard) > 100
    np.testing.assert_allclose(
        series_result.forecast()["forecast"], expected["forecast"][:4], atol=1e-5
    )
    assert np.isfinite(series_result.holdout["mae"]).all()
    assert series_result.choose("Theta").recommended.name == "Theta"
    with pytest.raises(InputError, match="only the scores of Theta"):
        panel.choose("Theta")
