"""User-defined models that fail on the latest data, fail transiently, or take a reserved name."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from selection import Custom, Given, InputError, check_family, search, search_many
from selection.extending import FittedModel, LocalModel, Prediction
from tests.chart_stub import omit_charts
from tests.stub_family import MEAN_FAMILY, fit_mean

SETTINGS = {"cv": 2, "n_jobs": 1}


def repeat_last_year(y, horizon):
    return np.resize(y.iloc[-12:], horizon) + 5


def repeat_complete_last_year(y, horizon):
    if y.iloc[-12:].isna().any():
        raise ValueError("the last year has a gap")
    return repeat_last_year(y, horizon)


@pytest.fixture
def recent_gap(monthly):
    """A series whose only gap lies after every backtest origin."""
    y = monthly()
    return y.mask(y.index == y.index[-2])


@pytest.mark.parametrize("forecaster", [repeat_last_year, repeat_complete_last_year])
def test_combination_excludes_a_member_that_fails_on_the_latest_data(recent_gap, forecaster):
    result = search(recent_gap, 12, spaces=["theta", Custom(forecaster, "Own")], **SETTINGS)
    assert result.recommended.name == "Combination"
    assert any("excludes 'Own'" in note for note in result.notes)
    assert np.isfinite(result.forecast()).all(axis=None)
    pd.testing.assert_frame_equal(result.recommended.forecast(), result.forecast())
    with pytest.raises(InputError, match="Own cannot forecast from the latest data"):
        result.model("Own").forecast()


def test_forecast_that_is_not_finite_is_never_issued(recent_gap):
    result = search(recent_gap, 12, spaces=Custom(repeat_last_year), **SETTINGS)
    assert result.recommended.name == "repeat_last_year"
    assert result.issued.empty
    with pytest.raises(InputError, match="not finite"):
        result.forecast()


@pytest.mark.parametrize("forecaster", [repeat_last_year, repeat_complete_last_year])
def test_report_omits_the_effects_of_a_failing_member(
    recent_gap, forecaster, monkeypatch, tmp_path
):
    omit_charts(monkeypatch)
    frame = recent_gap.reindex(pd.date_range("2015", periods=96, freq="MS")).to_frame()
    frame["price"] = np.random.default_rng(2).normal(size=96)
    spaces = ["theta", Custom(forecaster)]
    result = search(frame, 12, spaces=spaces, target="sales", known="price", **SETTINGS)
    with pytest.raises(InputError, match="Effects need forecasts"):
        _ = result.effects
    assert result.report(tmp_path / "report.html").exists()
    panel = search_many(
        frame.assign(site=1), 12, spaces=spaces, id="site", target="sales", known="price", cv=2
    )
    assert panel.report(tmp_path / "panel.html").exists()


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (np.ones(6), "must return a Prediction; got ndarray"),
        (Prediction(np.ones(1)), r"shape \(6,\); got shape \(1,\)"),
        (Prediction(np.ones((6, 1))), r"got shape \(6, 1\)"),
    ],
)
def test_malformed_prediction_of_a_plugin_is_described(monthly, add_family, output, message):
    class FittedConstant(FittedModel):
        def predict(self, known):
            return output

    add_family(replace(MEAN_FAMILY, model=LocalModel(lambda *_: FittedConstant())))
    with pytest.raises(TypeError, match=message):
        search(monthly(), 6, spaces="mean", **SETTINGS)


def test_scikit_learn_regressor_is_directed_to_regression(monthly):
    leaderboard = search(monthly(), 6, spaces=Custom(Ridge()), **SETTINGS).leaderboard
    assert "use Regression(" in leaderboard.set_index("model").loc["Ridge", "reason"]


@pytest.mark.parametrize("is_panel", [False, True])
def test_checkpoint_does_not_replay_the_failure_of_a_forecaster(monthly, tmp_path, is_panel):
    plan_path = str(tmp_path / "plan.txt")
    space = Custom(lambda y, horizon: np.full(horizon, np.loadtxt(plan_path)), "Plan")

    def list_ranked_models():
        run_search, data = (search_many, {1: monthly()}) if is_panel else (search, monthly())
        result = run_search(data, 6, spaces=space, checkpoint=tmp_path / "checkpoint", **SETTINGS)
        return result.leaderboard.query("status == 'ok'")["model"].tolist()

    assert "Plan" not in list_ranked_models()
    np.savetxt(plan_path, [130.0])
    assert "Plan" in list_ranked_models()


def test_empty_checkpoint_path_is_refused(monthly):
    with pytest.raises(InputError, match="checkpoint must be the path of a directory"):
        search(monthly(), 6, spaces="theta", checkpoint="")


@pytest.mark.parametrize("name", ["Combination", "Recommended for each series"])
def test_reserved_name_gets_a_suffix(monthly, name):
    def score_panel(row_name):
        spaces = ["theta", Custom(repeat_last_year, row_name)]
        result = search_many({1: monthly(), 2: monthly(seed=1)}, 6, spaces=spaces, **SETTINGS)
        return result.leaderboard.set_index("model")["mae"].to_dict()

    expected = score_panel("Own")
    expected[f"{name} #2"] = expected.pop("Own")
    assert score_panel(name) == expected


def test_given_forecast_with_a_reserved_name_gets_a_suffix(monthly):
    y = monthly()
    plan = Given(pd.DataFrame({"time": y.index[-6:], "forecast": 130.0}), "Combination")
    families = search(y, 6, spaces=["theta", plan]).leaderboard.set_index("model")["family"]
    assert (families["Combination"], families["Combination #2"]) == ("combination", "given")


@pytest.mark.parametrize("name", ["y", "known", "observed"])
def test_check_family_names_a_modified_array(clear_families, name):
    def fit_in_place(candidate, window):
        getattr(window, name)[0] += 1
        return fit_mean(candidate, window)

    with pytest.raises(AssertionError, match=f"windows check.* modified window.{name},"):
        check_family(replace(MEAN_FAMILY, model=LocalModel(fit_in_place)))
