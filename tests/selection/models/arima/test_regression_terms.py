"""Regressor selection, lagged regressors and interventions."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from statsmodels.datasets import nile

from selection import Arima, InputError, RollingOrigin, Sarima, load, search, select_order

KNOWN = ["price", "spend", "x2", "x3", "x4", "x5"]
AR1 = {"p": 1, "d": 0, "q": 0, "constant": True}
SELECTION = {"regressors": "select", "regressor_lags": range(4)}


def simulate_regression(seed=0, n=200, horizon=4):
    """Return y = 10 + price + 0.8 spend[t-2] + AR(1) errors, with six AR(1) regressors."""
    rng = np.random.default_rng(seed)
    x = lfilter([1], [1, -0.5], rng.normal(size=(6, n + horizon + 2)))
    y = 10 + x[0, 2:] + 0.8 * x[1, :-2] + lfilter([1], [1, -0.6], rng.normal(size=n + horizon))
    y[n:] = np.nan
    months = pd.date_range("2000-01", periods=n + horizon, freq="MS", name="month")
    return pd.DataFrame({"y": y} | dict(zip(KNOWN, x[:, 2:], strict=True)), months)


def select_by_bic(frame, space, known=KNOWN):
    return select_order(frame, space, criterion="bic", target="y", known=known)


def simulate_interventions():
    """Return a seasonal series with a pulse of 9 in 2003-07, and a shift of -6 from 2006-03."""
    t, noise = np.arange(120), np.random.default_rng(0).normal(size=120)
    y = 50 + 8 * np.sin(t * np.pi / 6) + lfilter([1], [1, -0.3], noise) + 9 * (t == 42)
    return pd.Series(y - 6 * (t >= 74), pd.date_range("2000-01", periods=120, freq="MS"), name="y")


@pytest.fixture(scope="module")
def selection():
    return select_by_bic(simulate_regression(), Arima(**SELECTION))


@pytest.mark.slow
def test_bic_finds_both_true_terms_with_at_most_one_extra():
    frames = [simulate_regression(seed) for seed in range(10)]
    results = [select_by_bic(frame, Arima(**SELECTION)) for frame in frames]
    selected = [set(orders.best.regressors) for orders in results]
    assert sum(terms >= {"price", "spend[t-2]"} and len(terms) <= 3 for terms in selected) >= 9


def test_selected_model_equals_a_fit_to_shifted_columns(selection):
    best, frame = selection.best, simulate_regression()
    assert best.name == "ARIMA(1,0,0) + price + spend[t-2] with mean"
    assert "Selected 2 of 24 regressor terms. The search was stepwise" in selection.notes[0]
    shifted = frame.assign(spend=frame["spend"].shift(2))[3:]
    expected = select_by_bic(shifted, Arima(**AR1), ["price", "spend"]).best
    assert best.bic == pytest.approx(expected.bic)
    np.testing.assert_allclose(best.coefficients, expected.coefficients, rtol=1e-4)
    pd.testing.assert_frame_equal(best.forecast(4), expected.forecast(4), rtol=1e-6)
    pd.testing.assert_series_equal(best.residuals, expected.residuals, atol=1e-5)
    assert best.to_statsmodels().llf == pytest.approx(best.loglik)


def test_gain_table_matches_separate_fits(selection):
    table, frame = selection.regressors.set_index("regressor"), simulate_regression()
    assert table.index[table["selected"]].sort_values().tolist() == ["price", "spend[t-2]"]
    assert ((table["gain"] > table["threshold"]) == table["selected"]).all()
    # log C(24, k) - log C(24, k - 1), for the second term and for a third
    np.testing.assert_allclose(
        table["threshold"], np.log(np.where(table["selected"], 23 / 2, 22 / 3))
    )
    shifted = frame.assign(spend=frame["spend"].shift(2), x3=frame["x3"].shift(1))[3:]
    without_price = select_by_bic(shifted, Arima(**AR1), ["spend"]).best
    with_x3 = select_by_bic(shifted, Arima(**AR1), ["price", "spend", "x3"]).best
    assert table.loc["price", "gain"] == pytest.approx(without_price.bic - selection.best.bic)
    assert table.loc["x3[t-1]", "criterion_with"] == pytest.approx(with_x3.bic)


def test_small_search_is_the_minimum_over_all_subsets_and_orders():
    frame = simulate_regression(1, n=60)
    known = KNOWN[:3]
    grid = {"p": range(3), "d": 0, "q": 0}
    orders = select_by_bic(frame, Arima(**grid, regressors="select"), known)
    subsets = [list(names) for size in range(4) for names in itertools.combinations(known, size)]
    values = [select_by_bic(frame, Arima(**grid), names or None).best.bic for names in subsets]
    assert orders.best.bic == pytest.approx(min(values))
    assert list(orders.best.regressors) == subsets[np.argmin(values)]
    assert "All 8 subsets were fitted with every order." in orders.notes[0]


def test_named_terms_and_lags_are_all_used():
    space = Arima(**AR1, regressors=["spend[t-2]", "price"], regressor_lags=[0, 1])
    best = select_by_bic(simulate_regression(), space).best
    assert best.regressors == ("price", "price[t-1]", "spend[t-2]")
    assert len(best.residuals) == 198


def test_spaces_with_different_regressors_share_one_leaderboard():
    spaces = [Arima(**AR1, regressors=names) for names in ((), "price", "all")]
    leaderboard = select_by_bic(simulate_regression(), spaces).leaderboard
    assert (len(leaderboard), leaderboard["aic_group"].nunique()) == (3, 1)


def test_selection_is_saved_and_reported(selection, tmp_path):
    loaded = load(selection.save(tmp_path / "orders"))
    pd.testing.assert_frame_equal(loaded.best.forecast(), selection.best.forecast())
    text = loaded.report(tmp_path / "report.md").read_text()
    assert "Criterion without it" in text
    assert "regressors='select', regressor_lags=[0, 1, 2, 3]" in text


@pytest.mark.parametrize("effort", ["full", "low"])
def test_search_selects_on_each_fold_from_its_training_window(effort):
    frame = simulate_regression(n=120)
    frame.loc["2008":, "y"] += 6 * frame["x2"]  # It has no effect before the first origin.
    space = Arima(**AR1, regressors="select", regressor_lags=[0, 2], effort=effort)
    keywords = {"target": "y", "known": KNOWN[:3]}
    result = search(frame, 12, spaces=space, cv=RollingOrigin(folds=2, step=12), **keywords)
    name = result.leaderboard.query("family == 'sarima'")["model"].item()
    assert name.endswith("[auto regressors]")
    first, second = result.get_fold_models(name)["model"]
    assert "+ x2 " not in first
    assert "+ x2 " in second
    training = frame[:108].assign(y=frame["y"][:96])
    expected = select_order(training, space, criterion="aicc", **keywords).best
    assert first == expected.name
    actual = result.backtests.query("model == @name")["forecast"][:12]
    np.testing.assert_allclose(actual, expected.forecast(12)["forecast"])


def test_estimates_with_lags_are_reused_between_refits():
    frame, cv = simulate_regression(n=120), RollingOrigin(folds=3, refit_every=3)
    keywords = {"cv": cv, "target": "y", "known": "spend", "preprocess": False}
    lagged = search(frame, 4, spaces=Arima(**AR1, regressor_lags=2), **keywords)
    shifted = frame.assign(spend=frame["spend"].shift(2))
    expected = search(shifted, 4, spaces=Arima(**AR1), **keywords)
    np.testing.assert_allclose(
        *(
            result.backtests.query("model.str.startswith('ARIMA')")["forecast"]
            for result in (lagged, expected)
        )
    )


def test_nile_shift_is_detected():
    years = pd.date_range("1871", periods=100, freq="YS")
    flow = pd.Series(nile.load().data["volume"].to_numpy(), years)
    (row,) = select_order(flow, Sarima(interventions="detect")).best.interventions.itertuples()
    assert (row.time.year, row.kind) == (1899, "level_shift")
    assert (row.effect, row.standard_error) == pytest.approx((-248, 32), abs=1.5)


@pytest.mark.slow
def test_clean_series_seldom_get_an_intervention():
    noise = np.random.default_rng(0).normal(size=(20, 100))
    series = [*noise, *lfilter([1], [1, -0.7], noise), *noise.cumsum(axis=1)]
    results = [select_order(y, Arima(interventions="detect")) for y in series]
    assert np.mean([len(orders.best.interventions) > 0 for orders in results]) < 0.05


def test_pulse_and_shift_are_detected_in_a_seasonal_series(tmp_path):
    space = Sarima(p=range(2), q=range(2), P=0, Q=1, interventions="detect")
    orders = select_order(simulate_interventions(), space)
    table = orders.best.interventions
    assert table["time"].dt.strftime("%Y-%m").tolist() == ["2003-07", "2006-03"]
    assert table["kind"].tolist() == ["pulse", "level_shift"]
    assert (np.abs(table["effect"] - [9, -6]) < 3 * table["standard_error"]).all()
    assert "level shift" in orders.report(tmp_path / "report.md").read_text()


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_named_interventions_equal_dummy_regressors(zone, tmp_path):
    y, t = simulate_interventions().tz_localize(zone), np.arange(123)
    interventions = {"2006-03": "level_shift", y.index[42]: "pulse"}
    orders = select_order(y, Sarima(1, 0, 0, 0, 1, 1, interventions=interventions))
    best = load(orders.save(tmp_path / "orders")).best
    frame = y.reindex(pd.date_range(y.index[0], periods=123, freq="MS")).to_frame()
    frame = frame.assign(pulse=(t == 42) * 1.0, shift=(t >= 74) * 1.0)
    expected = select_order(frame, Sarima(1, 0, 0, 0, 1, 1), target="y", known=["pulse", "shift"])
    np.testing.assert_allclose(
        best.interventions[["effect", "standard_error"]],
        expected.best.coefficients.loc[["pulse", "shift"], ["estimate", "std_error"]],
    )
    np.testing.assert_allclose(best.forecast(3), expected.best.forecast(3))


def test_search_estimates_a_named_intervention_only_after_it_occurs():
    space = Arima(**AR1, interventions={"2009-03": "level_shift"})
    result = search(simulate_interventions(), 6, spaces=space, cv=RollingOrigin(folds=2, step=6))
    name = result.leaderboard.query("family == 'sarima'")["model"].item()
    models = result.get_fold_models(name)["model"]
    assert models.str.contains("level_shift").tolist() == [False, True]


def test_exact_step_is_detected_and_forecast():
    y = np.where(np.arange(40) < 25, 3.0, 8.0)
    best = select_order(y, Arima(interventions="detect")).best
    assert best.interventions[["time", "kind"]].to_numpy().tolist() == [[25, "level_shift"]]
    np.testing.assert_allclose(best.forecast(2)["forecast"], 8)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"regressors": "prise"}, "'prise', and the columns in known.* are 'price'"),
        ({"regressors": 3}, "'all', 'select' or names"),
        ({"regressor_lags": -1}, "regressor_lags must be an integer from 0"),
        ({"regressor_lags": range(40)}, "240 terms, and the limit is 200"),
        ({"regressors": "price[t-500]"}, "too few observations for a regressor lag of 500"),
        ({"regressors": "select", "regressor_lags": range(20)}, "120 regressor terms needs 240"),
        ({"interventions": "auto"}, "must be 'detect', or map times to kinds"),
        ({"interventions": {"2003-07": "step"}}, "'level_shift', 'pulse'; got 'step'"),
        ({"interventions": {"July-ish": "pulse"}}, "not a time like 2000-01-01"),
        ({"interventions": {"2003": "pulse"}}, "'2003' matches 12"),
        ({"interventions": {"1990-01": "pulse"}}, "must lie within the data"),
    ],
)
def test_invalid_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        select_by_bic(simulate_regression(), Arima(**AR1, **settings))


def test_selection_needs_known_columns():
    with pytest.raises(InputError, match="the data has none"):
        select_order(simulate_interventions(), Arima(regressors="select"))
