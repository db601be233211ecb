"""`AutoForecaster` as a scikit-learn estimator."""

import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from selection import Arima, AutoForecaster, Custom, InputError, Theta, search

ORDER_REASON = "A row's position in X is its lead, so the forecast depends on the order of rows."
EXPECTED_FAILURES = {
    "check_methods_sample_order_invariance": ORDER_REASON,
    "check_methods_subset_invariance": ORDER_REASON,
    "check_estimators_empty_data_messages": "X without columns is a series without regressors.",
    "check_estimators_pickle": "Its X has NaN in over 10% of a column, which search rejects.",
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
@parametrize_with_checks(
    [AutoForecaster(2, spaces=Arima(1, 0, 0), n_jobs=1, gap=0)],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES,
    xfail_strict=True,
)
def test_scikit_learn_check(estimator, check):
    check(estimator)


def test_every_parameter_of_search_is_accepted_with_the_same_default():
    def get_defaults(function):
        parameters = inspect.signature(function).parameters
        return {name: parameter.default for name, parameter in parameters.items()}

    expected, actual = get_defaults(search), get_defaults(AutoForecaster)
    actual |= get_defaults(AutoForecaster.fit)
    del expected["data"], actual["self"], actual["X"], actual["y"], actual["gap"]
    assert actual == expected


def test_settings_reach_the_search(monthly):
    settings = {
        "spaces": "theta",
        "lead_weights": [1, 2, 3],
        "holidays": "DE",
        "bounds": (0, 140),
        "exclude": ["2016-03-01"],
        "preprocess": False,
        "n_jobs": 1,
    }
    expected = search(monthly(), 3, **settings)
    actual = clone(AutoForecaster(3, **settings)).fit(monthly()).result_
    pd.testing.assert_frame_equal(actual.leaderboard, expected.leaderboard)
    assert (actual.data.bounds, actual.data.preprocess) == ((0, 140), False)
    assert actual.data.holidays == expected.data.holidays


def test_transformed_target_regressor_inverts_the_forecast():
    y, X = np.exp(0.1 * np.arange(33)), np.empty((33, 0))
    forecaster = AutoForecaster(3, spaces="theta", n_jobs=1, gap=0)
    regressor = TransformedTargetRegressor(forecaster, func=np.log, inverse_func=np.exp)
    regressor = pickle.loads(pickle.dumps(regressor.fit(X[:30], y[:30])))
    np.testing.assert_allclose(regressor.predict(X[30:]), y[30:])


def test_columns_of_x_must_match_those_of_fit(monthly):
    X = pd.DataFrame({"price": np.cos(np.arange(40))}, monthly(40).index)
    forecaster = AutoForecaster(2, spaces="theta", n_jobs=1).fit(X[:38], monthly(38))
    assert (forecaster.n_features_in_, list(forecaster.feature_names_in_)) == (1, ["price"])
    with pytest.raises(InputError, match="unseen at fit time:\n- cost"):
        forecaster.predict(X[38:].add_prefix("cost_"))
    assert not hasattr(forecaster.fit(monthly(38)), "n_features_in_")


@pytest.mark.filterwarnings("error")
def test_skipped_steps_use_the_regressors_that_fit_received():
    def repeat_previous_price(y, horizon, known):
        return known["price"].shift().iloc[-horizon:]

    X = pd.DataFrame({"price": np.random.default_rng(0).uniform(1, 9, 44)})
    y = X["price"].shift().bfill().rename("sales")
    forecaster = AutoForecaster(4, spaces=Custom(repeat_previous_price), n_jobs=1)
    forecaster.fit(X[:42], y[:42].where(y.index[:42] < 40))
    np.testing.assert_allclose(forecaster.predict(X[42:]), y[42:])


def test_fit_and_predict_match_search(monthly):
    forecaster = AutoForecaster(6, spaces=[Theta()])
    expected = search(monthly(), 6, spaces=[Theta()]).forecast()["forecast"]
    pd.testing.assert_series_equal(forecaster.fit(monthly()).predict(), expected)
    assert len(forecaster.predict(9)) == 9
    copy = clone(forecaster)
    assert copy.get_params() == forecaster.get_params()
    with pytest.raises(NotFittedError):
        copy.predict()


def test_cross_val_score_works_with_regressors():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 2))
    y = X @ [5, -3] + rng.normal(0, 0.1, 120)
    forecaster = AutoForecaster(5, spaces=Arima(1, 0, 0), gap=0)
    cv = TimeSeriesSplit(2, test_size=5)
    assert cross_val_score(forecaster, X, y, cv=cv, scoring="r2").min() > 0.99


@pytest.mark.parametrize("date_location", ["index", "column"])
def test_dates_of_x_set_the_season_and_the_forecast_steps(monthly, date_location):
    y = monthly(96)
    # Seed 0 gives the steps of the random walk in `y`, whose lags would need the skipped rows.
    X = pd.DataFrame({"price": np.random.default_rng(1).normal(size=96)}, y.index)
    y -= 5 * X["price"]
    expected = search(
        X[:84].assign(y=y), 9, spaces=Theta(), known="price", future=X[84:]
    ).forecast()
    X = X if date_location == "index" else X.reset_index()
    forecaster = AutoForecaster(9, spaces=Theta()).fit(X[:84], y[:84].to_numpy())
    assert forecaster.result_.data.seasons == (12,)
    with pytest.warns(UserWarning, match="no row for 7 of the 9 steps .* first at 2022-01-01"):
        actual = forecaster.predict(X.iloc[[92, 87]])
    np.testing.assert_allclose(actual, expected["forecast"].iloc[[8, 3]], rtol=1e-12)
    with pytest.raises(InputError, match="steps after 2021-12-01"):
        forecaster.predict(X[80:86])


def test_score_accepts_sparse_x():
    rng = np.random.default_rng(0)
    X = (rng.random((120, 2)) < 0.3) * 1.0
    y = X @ [5, -3] + rng.normal(0, 0.1, 120)
    forecaster = AutoForecaster(10, spaces=Arima(1, 0, 0), gap=0).fit(
        sparse.csr_array(X[:110]), y[:110]
    )
    score = forecaster.score(sparse.csr_array(X[110:]), y[110:])
    assert 0.99 < score == r2_score(y[110:], forecaster.predict(X[110:]))


@pytest.mark.parametrize("kind", ["numbered", "numbered with dated y", "array"])
def test_splitter_gap_is_skipped_without_dates(kind):
    y = pd.Series(3.0 * np.arange(60) + 10)
    X, gap = pd.DataFrame(index=y.index), None
    if kind == "array":
        X, y, gap = np.empty((60, 0)), y.to_numpy(), 6
    elif kind == "numbered with dated y":
        y.index = pd.date_range("2020", periods=60, freq="MS")
    forecaster = AutoForecaster(3, spaces=Theta(), n_jobs=1, gap=gap)
    cv = TimeSeriesSplit(2, test_size=3, gap=6)
    scores = cross_val_score(forecaster, X, y, cv=cv, scoring="neg_mean_absolute_error")
    np.testing.assert_allclose(scores, 0, atol=1e-6)


def test_unlabelled_rows_warn_and_follow_the_training_rows():
    y = np.append(3.0 * np.arange(40), [np.nan] * 2)
    forecaster = AutoForecaster(3, spaces=Theta(), n_jobs=1).fit(np.empty((42, 0)), y)
    with pytest.warns(UserWarning, match="splitter with a gap"):
        np.testing.assert_allclose(forecaster.predict(np.empty((2, 0))), [126, 129])


def test_polars_x_keeps_its_names_and_dates(monthly):
    y = monthly(60)
    X = pd.DataFrame({"month": y.index, "price": np.random.default_rng(0).normal(size=60)})
    polars_x = pl.from_pandas(X).with_columns(pl.col("month").cast(pl.Date))
    expected, actual = (
        AutoForecaster(3, spaces=Theta(), n_jobs=1).fit(frame[:50], y[:50].to_numpy())
        for frame in (X, polars_x)
    )
    assert list(actual.result_.data.known) == ["price"]
    with pytest.warns(UserWarning, match="no row for 5 of the 10 steps"):
        np.testing.assert_array_equal(actual.predict(polars_x[55:]), expected.predict(X[55:]))
    for keywords in ({"horizon": 2}, {"future": X[50:]}):
        with pytest.raises(InputError, match="only one of them"):
            expected.predict(X[55:], **keywords)
