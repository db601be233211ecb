"""Row names, fold models, adjustments and `preprocess=False`, against statsmodels and formulas."""

import runpy

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.statespace.sarimax import SARIMAX
from typer.testing import CliRunner

from selection import (
    Arima,
    Ets,
    InputError,
    Regression,
    RollingOrigin,
    Sarima,
    StlArima,
    Theta,
    load,
    search,
    search_many,
)
from selection.cli.commands import app
from selection.ensemble.combination import compute_trimmed_mean
from tests.selection.persistence.write_fixtures import FORMATS_DIRECTORY, forecast_recent_mean
from tests.test_manual import extract_blocks

CV = RollingOrigin(folds=4, step=14, refit_every=2)
OUTLIER_INDEX, OUTLIER_SIZE = 60, 400


@pytest.fixture(scope="module")
def late_trend():
    """Return white noise that starts to trend at step 70, so that a test selects d = 0, then 1."""
    return np.random.default_rng(0).normal(size=100) + np.maximum(np.arange(100) - 70, 0) / 2


@pytest.fixture(scope="module")
def daily():
    """Return daily sales with a weekend effect, a promotion of 50 and one outlier."""
    days, random = pd.date_range("2024-01-01", periods=200), np.random.default_rng(0)
    promotion = (random.random(200) < 0.15).astype(float)
    sales = 200 + 20 * (days.day_of_week > 4) + 50 * promotion + random.normal(0, 2, 200)
    sales[OUTLIER_INDEX] += OUTLIER_SIZE
    return pd.DataFrame({"day": days, "sales": sales, "promotion": promotion})


def search_daily(daily, spaces, **options):
    return search(daily, 7, spaces=spaces, cv=CV, n_jobs=1, target="sales", **options)


def get_forecasts(result, name):
    return result.run.single_series.ranking.get_row(name).forecasts


@pytest.mark.slow
def test_manual_reproduces_a_literal_and_a_preprocessed_row(root, tmp_path, monkeypatch):
    script = tmp_path / "page.py"
    script.write_text("\n".join(extract_blocks(root / "docs/audit.md", "python")))
    monkeypatch.chdir(root)
    page = runpy.run_path(str(script))
    for table, step_count, tolerance in [("literal", 36, 0.01), ("preprocessed", 120, 1e-4)]:
        expected, actual = page[table]["statsmodels"], page[table]["forecast"]
        assert len(actual) == step_count
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)
    result, name = page["result"], page["name"]
    assert result.leaderboard.set_index("model").loc[name, "preprocessed"]
    assert result.get_fold_models(name)["estimation_fold"].tolist() == [1, 1, 3, 3]
    assert (result.get_adjustments(4)[["Promotion", "outliers"]].max() > [70, 350]).all()


def test_plain_name_is_the_same_model_on_every_fold(late_trend):
    result = search(late_trend, 5, spaces=Arima([0, 1], [None, 1], 1), n_jobs=1)
    names = [name for name in result.leaderboard["model"] if name.startswith("ARIMA(")]
    assert {"ARIMA(0,1,1)", "ARIMA(0,1,1) [auto d]", "ARIMA(0,1,1) with drift"} <= set(names)
    for name in names:
        models = set(result.get_fold_models(name)["model"])
        assert len(models) > 1 if "[auto" in name else models == {name}


def test_fold_models_give_the_backtest_in_statsmodels(late_trend):
    cv = RollingOrigin(folds=5, step=10, refit_every=2, window=50, gap=1)
    space = Arima(1, None, 0, constant=False)
    result = search(late_trend, 5, spaces=space, cv=cv, preprocess=False, n_jobs=1)
    name = "ARIMA(1,1,0) [auto d]"
    table = result.get_fold_models(name)
    assert set(table["model"]) == {"ARIMA(1,0,0)", "ARIMA(1,1,0)"}
    assert table["estimation_fold"].tolist() == [1, 1, 3, 3, 5]
    for fold, actual in zip(table.itertuples(), get_forecasts(result, name), strict=True):
        y = late_trend[fold.origin - 49 : fold.origin + 1]
        model = SARIMAX(y, order=(1, int(fold.model == "ARIMA(1,1,0)"), 0))
        expected = model.filter(list(fold.parameters.values())).forecast(6)[1:]
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_row_with_fixed_differencing_represents_its_duplicates(monthly):
    y = monthly() + 5 * np.arange(84)
    result = search(y, 6, spaces=Arima(1, [None, 1], 0, constant=False), n_jobs=1)
    assert result.run.single_series.ranking.get_row("ARIMA(1,1,0)").candidate.config.d == 1


def test_stl_row_without_a_season_is_marked(monthly):
    noise = pd.Series(np.random.default_rng(1).normal(size=240), monthly(240).index)
    space = StlArima(0, 1, 0, constant=False, seasonal_window=35)
    table = search(noise, 6, spaces=space, n_jobs=1).get_fold_models(
        "STL(s=35) + ARIMA(0,1,0) [auto season]"
    )
    assert set(table["model"]) == {"STL[no season] + ARIMA(0,1,0)"}
    seasonal = search(monthly(), 6, spaces=space, n_jobs=1)
    table = seasonal.get_fold_models("STL(s=35) + ARIMA(0,1,0)")
    assert set(table["model"]) == {"STL[12] + ARIMA(0,1,0)"}


def test_regression_that_takes_logs_on_some_folds_is_marked(monthly):
    y = monthly()
    y.iloc[70] = -1
    space = Regression(lookback=3, transform="auto", d=0, D=0)
    result = search(y, 6, spaces=space, cv=RollingOrigin(origins=[60, 78]), n_jobs=1)
    table = result.get_fold_models("Ridge(lookback 3, levels) [auto transform]")
    assert table["model"].tolist() == ["Ridge(lookback 3, log)", "Ridge(lookback 3, levels)"]


def test_panel_has_one_row_if_only_one_series_varies(late_trend):
    series = {"varying": late_trend, "constant": late_trend + 3 * np.arange(100)}
    panel = search_many(series, 5, spaces=Arima(0, None, 1, constant=False), n_jobs=1)
    name = "ARIMA(0,1,1) [auto d]"
    assert panel.leaderboard.set_index("model").loc[name, "status"] == "ok"
    member = panel["constant"]
    assert member.leaderboard.query("family == 'sarima'")["model"].tolist() == [name]
    assert set(member.get_fold_models(name)["model"]) == {"ARIMA(0,1,1)"}


@pytest.mark.parametrize(
    ("space", "name", "model", "estimation_folds"),
    [
        (Ets("A", "N", "A"), "ETS(A,N,A)", "ETS(A,N,A)", [1, 1, 3, 3]),
        (Ets("A", "N"), "ETS by AICc", "ETS(A,N,A)", [1, 1, 3, 3]),
        (Ets("A", "N"), "ETS average", "ETS average", [1, 1, 3, 3]),
        (Theta(transform="log"), "Theta, log", "Theta, additive season, log", [1, 1, 3, 3]),
        ("dynamic_regression", "DynamicRegression", "DynamicRegression", [1, 2, 3, 4]),
    ],
)
def test_fold_models_show_which_estimates_were_kept(daily, space, name, model, estimation_folds):
    table = search_daily(daily, space, known="promotion", holdout=7).get_fold_models(name)
    assert set(table["model"]) == {model}
    assert table["estimation_fold"].tolist() == estimation_folds
    assert table["reproduced"].all()


def test_logit_scale_is_shown_and_turned_off(monthly):
    for preprocess, suffix in [(True, ", logit"), (False, "")]:
        space = Ets("A", "N", "N")
        result = search(monthly(), 6, spaces=space, bounds=(0, 200), preprocess=preprocess)
        assert set(result.get_fold_models("ETS(A,N,N)")["model"]) == {f"ETS(A,N,N){suffix}"}
        assert result.leaderboard["preprocessed"].any() == preprocess


def test_combination_lists_the_weights_of_each_fold_after_loading(monthly, tmp_path):
    result = search(monthly(), 6, spaces=["ets", "theta"], n_jobs=1)
    table = load(result.save(tmp_path / "run")).get_fold_models("Combination")
    for index, weights in enumerate(table["parameters"]):
        forecasts = np.array([get_forecasts(result, name)[index] for name in weights])
        expected = compute_trimmed_mean(forecasts, np.array(list(weights.values())))
        np.testing.assert_allclose(get_forecasts(result, "Combination")[index], expected)


def test_adjustments_add_up_and_recover_the_simulated_effects(daily):
    result = search_daily(daily, ["theta", Sarima(0, 0, 0, 0, 1, 1)], known="promotion")
    table = result.get_adjustments()
    assert list(table) == ["value", "promotion", "level_shifts", "outliers", "other", "adjusted"]
    np.testing.assert_array_equal(table["value"], daily["sales"])
    np.testing.assert_allclose(table["value"] - table.iloc[:, 1:-1].sum(axis=1), table["adjusted"])
    np.testing.assert_allclose(table["promotion"], 50 * daily["promotion"], atol=3)
    assert np.flatnonzero(table["outliers"]).tolist() == [OUTLIER_INDEX]
    assert table["outliers"].max() == pytest.approx(OUTLIER_SIZE, abs=6)
    # SARIMA estimates the promotion itself, and a baseline takes the values as they are.
    assert "promotion" not in result.get_adjustments(2, name="SARIMA(0,0,0)(0,1,1)[7]")
    baseline = result.get_adjustments(2, name="Naive")
    assert baseline["adjusted"].equals(baseline["value"])
    assert baseline.index[-1] == result.get_fold_models("Naive").loc[1, "origin"]


def test_level_shift_is_listed_and_restored():
    y = 50 + np.random.default_rng(0).normal(size=120) + 30 * (np.arange(120) >= 60)
    result = search(y, 4, spaces=Arima(0, 1, 0, constant=False), n_jobs=1)
    shifts = result.get_adjustments()["level_shifts"]
    assert shifts[60:].mean() - shifts[:60].mean() == pytest.approx(30, abs=3)
    last_value = result.get_adjustments()["adjusted"].iloc[-1]
    future = result.get_forecast_adjustments()
    actual = result.model("ARIMA(0,1,0)").forecast()["forecast"]
    np.testing.assert_allclose(actual, last_value * future["factor"] + future["shift"])


@pytest.mark.slow
@pytest.mark.parametrize("preprocess", [True, False])
def test_preprocessed_column_agrees_with_the_adjustments_of_every_family(daily, preprocess):
    spaces = ["zero_shot", "boosting", "dynamic_regression", "intermittent", "analogues", Theta()]
    spaces += [Ets("A", "N", "A"), Arima(0, 1, 1), StlArima(0, 1, 1)]
    daily = daily[["day", "sales"]].copy()
    daily.loc[OUTLIER_INDEX, "sales"] *= 100  # ZeroShot and Boosting hide only extreme old values.
    result = search_daily(daily, spaces, preprocess=preprocess)
    for row in result.leaderboard.query("status == 'ok'").itertuples():
        assert row.preprocessed == (preprocess and row.family != "baseline"), row.model
        if row.family != "combination":
            table = result.get_adjustments(4, name=row.model)
            assert table["adjusted"].equals(table["value"]) != row.preprocessed, row.model


def test_preprocess_false_is_saved_and_kept_by_update(daily, tmp_path):
    y = daily.set_index("day")["sales"]
    y = y.where(y.index.day_of_week < 6, 0)  # closed on Sundays
    name, space = "ARIMA(0,0,0) with mean", Arima(0, 0, 0, constant=True)
    result = search(y[:190], 7, spaces=space, season_length=1, preprocess=False, n_jobs=1).choose(
        name
    )
    updated = load(result.save(tmp_path / "run")).update(y[190:])
    np.testing.assert_allclose(updated.forecast()["forecast"], y.mean())
    assert updated.unusual.empty
    assert not updated.leaderboard["preprocessed"].any(skipna=False)
    pd.testing.assert_frame_equal(updated.get_fold_models(name), result.get_fold_models(name))


def test_preprocess_false_applies_to_a_panel_and_its_members(daily):
    y = daily.set_index("day")["sales"]
    for preprocess in (True, False):
        series = {"a": y, "b": 2 * y}
        panel = search_many(series, 7, spaces=Theta(), cv=CV, preprocess=preprocess, n_jobs=1)
        flags, member = panel.leaderboard.set_index("model")["preprocessed"], panel["b"]
        assert flags[["Theta", "Naive"]].tolist() == [preprocess, False]
        assert member.leaderboard["preprocessed"].any() == preprocess
        assert member.get_adjustments(1)["outliers"].any() == preprocess
        assert member.get_fold_models("Theta")["reproduced"].all()


def test_checkpoint_separates_preprocessing_and_keeps_the_marks(late_trend, tmp_path):
    y = late_trend + 30 * (np.arange(100) == 20)
    for preprocess in (True, False, True):
        options = {"spaces": Arima(0, None, 1), "preprocess": preprocess, "n_jobs": 1}
        expected = search(y, 5, **options).leaderboard
        actual = search(y, 5, checkpoint=tmp_path, **options).leaderboard
        pd.testing.assert_frame_equal(actual, expected)


@pytest.mark.parametrize("flag", ["--preprocess", "--no-preprocess"])
def test_command_marks_preprocessed_rows(daily, tmp_path, flag):
    daily[["day", "sales"]].to_csv(tmp_path / "sales.csv", index=False)
    arguments = [str(tmp_path / "sales.csv"), "--models", "theta", "--n-jobs", "1", flag]
    output = CliRunner().invoke(app, ["search", *arguments], catch_exceptions=False).output
    assert ("Theta *" in output) == (flag == "--preprocess")
    assert "Naive " in output
    assert "Naive *" not in output


def test_run_of_format_6_can_be_audited():
    result = load(FORMATS_DIRECTORY / "6/statistical.sweepcast", estimator=forecast_recent_mean)
    assert result.leaderboard["preprocessed"].isna().all()
    assert result.get_fold_models("Naive")["reproduced"].all()
    assert not result.get_fold_models("Analogues")["reproduced"].any()  # Its method has changed.
    with pytest.raises(InputError, match="saved without the weights"):
        result.get_fold_models("Combination")


def test_invalid_arguments_are_rejected(monthly):
    with pytest.raises(InputError, match="preprocess must be True or False; got 'no'"):
        search(monthly(), 6, preprocess="no")
    result = search(monthly(), 6, spaces="theta", cv=RollingOrigin(folds=3), n_jobs=1)
    for fold in (0, 4, 1.5):
        with pytest.raises(InputError, match="fold"):
            result.get_adjustments(fold)
    with pytest.raises(InputError, match="Pass a member's name"):
        result.get_adjustments(name="Combination")
    with pytest.raises(InputError, match="Did you mean 'Theta'"):
        result.get_fold_models("Teta")
