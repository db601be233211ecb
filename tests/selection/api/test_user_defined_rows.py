"""`Custom` forecasters and `Given` forecasts."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from selection import Custom, Given, InputError, Regression, Theta, load, search, search_many


def repeat_last_year(y, horizon):
    return np.resize(y.iloc[-12:], horizon)


@pytest.mark.slow
def test_custom_seasonal_naive_matches_the_baseline(monthly, tmp_path):
    result = search(monthly()[:80], 6, spaces=Custom(repeat_last_year))
    scores = result.leaderboard.set_index("model")[["mase", "rmse", "bias"]]
    assert scores.loc["repeat_last_year"].tolist() == scores.loc["Seasonal naive"].tolist()
    path = result.choose("repeat_last_year").save(tmp_path / "run")
    with pytest.raises(InputError, match="repeat_last_year"):
        load(path)
    updated = load(path, estimator=repeat_last_year).update(monthly())
    np.testing.assert_array_equal(updated.forecast()["forecast"], monthly()[-12:-6])
    assert updated.report(tmp_path / "report.html").exists()


def test_custom_forecaster_gets_a_copy_of_the_training_window_only(monthly):
    frame, calls = monthly().to_frame().assign(price=np.arange(84.0)), []

    def mutate_inputs(y, horizon, known):
        calls.append((y.index[-1], known.index[-1], len(known) - len(y), y.index.freqstr))
        y.iloc[:], known.iloc[:] = 0, 0
        return np.zeros(horizon)

    options = {"target": "sales", "known": "price", "n_jobs": 1}
    result = search(frame, 6, spaces=[Custom(mutate_inputs), Theta()], **options)
    backtests = result.backtests.query("model == 'mutate_inputs' and lead == 6")
    assert calls == [
        (*pair, 6, "MS") for pair in zip(backtests["origin"], backtests["time"], strict=True)
    ]
    theta_forecasts = [
        run.backtests.query("model == 'Theta'")["forecast"].tolist()
        for run in (result, search(frame, 6, spaces=Theta(), **options))
    ]
    assert theta_forecasts[0] == theta_forecasts[1]


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda y, horizon: {}["key"], "fold 1: KeyError: 'key'"),
        (lambda y, horizon: [1.0], "fold 1: it returned 1 values for a horizon of 6"),
    ],
)
def test_custom_forecaster_error_becomes_a_failed_row(monthly, function, reason):
    row = search(monthly(), 6, spaces=[Custom(function), Theta()]).leaderboard.iloc[-1]
    assert (row.model, row.status, row.reason) == ("Custom", "failed", reason)


class StatsforecastStub:
    def fit(self, y, X=None):
        self.mean = y.mean()
        return self

    def predict(self, h, X=None, level=None):
        return {"mean": np.full(h, self.mean)}


class SktimeStub:
    def fit(self, y, X=None, fh=None):
        self.means = pd.Series(y.mean(), y.index[-1] + fh)
        return self

    def predict(self, fh=None, X=None):
        return self.means


@pytest.mark.parametrize("model_type", [StatsforecastStub, SktimeStub])
def test_custom_model_is_copied_for_each_window(monthly, model_type):
    model, y = model_type(), monthly()
    backtests = search(y, 6, spaces=Custom(model, "Mean")).backtests.query("model == 'Mean'")
    np.testing.assert_allclose(
        backtests["forecast"], [y[:origin].mean() for origin in backtests["origin"]]
    )
    assert not vars(model)


MAX_ERROR = 5


def compute_capped_error(actual, forecast):
    return np.minimum(np.abs(actual - forecast), MAX_ERROR).mean()


@pytest.mark.parametrize("search_function", [search, search_many])
def test_checkpoint_key_depends_on_user_code(monthly, tmp_path, monkeypatch, search_function):
    def count_checkpoint_files(factor):
        pipeline = make_pipeline(FunctionTransformer(lambda x: factor * x), Ridge())
        spaces = Regression(pipeline, lookback=3, transform=None, d=1, D=0)
        search_function(
            monthly(), 3, spaces=spaces, metric=compute_capped_error, checkpoint=tmp_path, n_jobs=1
        )
        return len(list(tmp_path.iterdir()))

    file_count = count_checkpoint_files(1)
    assert count_checkpoint_files(1) == file_count
    assert count_checkpoint_files(2) == 2 * file_count
    monkeypatch.setitem(globals(), "MAX_ERROR", 500)
    assert count_checkpoint_files(2) == 3 * file_count


def build_plan(y, origins, error):
    rows = [(y.index[origin], y.index[origin + lead]) for origin in origins for lead in (1, 2, 3)]
    plan = pd.DataFrame(rows, columns=["origin", "month"])
    return plan.assign(forecast=y[plan["month"]].to_numpy() + error)


def test_default_folds_follow_given_origins_and_reason_compares_with_them(monthly, tmp_path):
    y = monthly()
    plan = build_plan(y, [59, 65, 71, 80], 20)
    plan.to_csv(tmp_path / "plan.csv", index=False, sep=";", decimal=",", date_format="%Y-%m")
    result = search(y, 6, spaces=["ets", Given(tmp_path / "plan.csv", "Plan")])
    result = load(result.save(tmp_path / "run"))
    leaderboard = result.leaderboard.set_index("model")
    assert set(result.backtests["origin"]) == set(plan["origin"])
    assert (leaderboard["family"]["Plan"], leaderboard["mae"]["Plan"]) == (
        "given",
        pytest.approx(20),
    )
    gain = 1 - leaderboard["mase"][result.recommended.name] / leaderboard["mase"]["Plan"]
    assert f"{gain:.0%} lower than that of Plan" in result.recommended.reason


@pytest.mark.slow
def test_given_forecasts_are_ranked_but_never_recommended_or_combined(monthly, tmp_path):
    plan = Given(build_plan(monthly(), [59, 65, 71], 0), "Plan")
    result = search(monthly(), 3, spaces=plan, holdout=3)
    assert result.leaderboard["model"][0] == "Plan"
    assert "Plan" not in {result.recommended.name, *result.model("Combination").params.index}
    assert "Plan did better" in result.recommended.reason
    assert result.report(tmp_path / "report.html").exists()
    with pytest.raises(InputError, match="no model"):
        result.choose("Plan")


def test_incomplete_period_at_a_given_origin_is_excluded_from_training(monthly):
    plan = build_plan(monthly(), [65, 71], 1)
    plan["origin"] += pd.Timedelta(days=14)
    backtests = search(monthly(), 3, spaces=[Theta(), Given(plan)]).backtests
    assert set(backtests["origin"]) == set(monthly().index[[64, 70]])
    assert set(backtests["lead"]) == {2, 3, 4}


def test_given_forecasts_are_matched_by_series_id(monthly):
    shops = {7: monthly(), 8: monthly(84, 1)}
    plans = pd.concat(
        {key: build_plan(y, [71, 77], key) for key, y in shops.items()}, names=["shop"]
    )
    given = Given(plans.reset_index("shop")[::-1], "Plan")
    panel = search_many(shops, 3, spaces=[Theta(), given], id="shop")
    assert panel.leaderboard.set_index("model")["mae"]["Plan"] == pytest.approx(7.5)
    assert panel[8].leaderboard.set_index("model")["mae"]["Plan"] == pytest.approx(8)


@pytest.mark.parametrize(
    ("modify_plan", "message"),
    [
        (lambda plan: plan.drop(columns="forecast"), "a column for the forecast"),
        (lambda plan: pd.concat([plan, plan]), "two rows for 2020-01-01"),
        (lambda plan: plan.assign(month=plan["month"] + pd.DateOffset(years=9)), "been observed"),
    ],
)
def test_unscorable_given_forecasts_are_rejected(monthly, modify_plan, message):
    with pytest.raises(InputError, match=message):
        search(monthly(), 3, spaces=Given(modify_plan(build_plan(monthly(), [59], 1))))


def test_ambiguous_given_file_is_parsed_like_the_series(tmp_path):
    y = pd.Series(1300.0 + np.arange(36) % 5, pd.date_range("2021", periods=36, freq="MS"))
    path = tmp_path / "plan.csv"
    path.write_text("date,plan\n01.10.2023,1.310\n01.11.2023,1.320\n01.12.2023,1.330\n")
    backtests = search(y, 3, spaces=["theta", Given(path, name="Plan")]).backtests
    assert backtests.query("model == 'Plan'")["forecast"].tolist() == [1310, 1320, 1330]
