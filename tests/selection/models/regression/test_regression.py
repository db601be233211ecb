"""The regression family, against least squares and scikit-learn."""

import pickle

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from search_spaces import Regression
from selection.base.errors import FitError
from selection.models import regression
from tests.selection.models.lagged.cases import (
    NO_REGRESSORS,
    collect_proposals,
    make_regression,
    make_seasonal_series,
    make_window,
)


def test_each_lead_is_a_direct_regression_on_the_lags():
    y = np.random.default_rng(0).normal(size=120).cumsum()
    candidate = make_regression(LinearRegression(), horizon=3, lookback=2, d=0)

    fit = regression.fit_regression(candidate, make_window(y, seasons=()))

    lags = np.column_stack([np.ones(119), y[:-1], y[1:]])
    expected = [lags[-1] @ np.linalg.lstsq(lags[:-lead], y[1 + lead :])[0] for lead in (1, 2, 3)]
    np.testing.assert_allclose(fit.predict(NO_REGRESSORS[:3]).point, expected, atol=1e-4)


def test_default_ridge_matches_scikit_learn_at_fixed_alpha():
    y, known = make_seasonal_series(), make_seasonal_series(172, noise=2, seed=1)
    y[60:63] = np.nan
    data = make_window(y, 12, known=known, observed=make_seasonal_series(seed=2))

    (result,) = regression.backtest_regressions(
        [make_regression(None, {"alpha": 3}), make_regression(Ridge(3))], [data]
    )

    np.testing.assert_allclose(*result.mean, rtol=1e-7)


def test_user_estimator_is_seeded_and_not_mutated():
    trees = ExtraTreesRegressor(3)
    pipeline = make_pipeline(StandardScaler(), LinearRegression())
    before = pickle.dumps((pipeline, trees))
    candidate = make_regression(pipeline, {"linearregression": [trees]})

    first, second = (
        regression.fit_regression(candidate, make_window(make_seasonal_series())) for _ in range(2)
    )

    np.testing.assert_array_equal(*(fit.predict(NO_REGRESSORS).point for fit in (first, second)))
    assert pickle.dumps((pipeline, trees)) == before


def test_explicit_random_state_is_preserved():
    fit = regression.fit_regression(
        make_regression(ExtraTreesRegressor(2, random_state=7)), make_window(make_seasonal_series())
    )

    assert {estimator.random_state for estimator in fit.estimators} == {7}


def test_candidates_equal_their_pickles_and_differ_by_estimator():
    candidates = [
        make_regression(),
        make_regression(Ridge(1)),
        make_regression(Ridge(2)),
        make_regression(Ridge(), {"alpha": [5]}),
    ]

    assert len(set(candidates)) == 4
    assert set(pickle.loads(pickle.dumps(candidates))) == set(candidates)


def test_grid_candidates_have_unique_names():
    space = Regression(KNeighborsRegressor(), {"n_neighbors": [2, 5], "weights": "distance"})
    (batch,) = collect_proposals(regression, space)

    window = make_window(make_seasonal_series())
    all_metadata = regression.backtest_regressions(batch, [window])[0].metadata

    assert len({metadata.name for metadata in all_metadata}) == len(batch) == 32
    assert all_metadata[0].name == (
        "KNeighborsRegressor(n_neighbors=2, weights=distance, lookback 12, levels)"
    )


def test_qualifier_contains_no_memory_address():
    pipeline = make_pipeline(FunctionTransformer(lambda table: table), Ridge())

    (metadata,) = regression.backtest_regressions(
        [make_regression(pipeline)], [make_window(make_seasonal_series())]
    )[0].metadata

    assert "FunctionTransformer" in metadata.qualifier
    assert "0x" not in metadata.qualifier


def test_estimator_value_error_becomes_a_failure():
    (result,) = regression.backtest_regressions(
        [make_regression(KNeighborsRegressor(999))], [make_window(make_seasonal_series(), 3)]
    )

    assert result.failures[0].startswith("KNeighborsRegressor: Expected n_neighbors")


def test_programming_error_propagates():
    broken = make_pipeline(FunctionTransformer(lambda table: table.missing), Ridge())

    with pytest.raises(AttributeError):
        regression.backtest_regressions(
            [make_regression(broken)], [make_window(make_seasonal_series(), 3)]
        )


def test_too_many_inputs_raise_fit_error():
    with pytest.raises(FitError, match="at most 2,048 inputs"):
        regression.fit_regression(
            make_regression(lookback=30),
            make_window(make_seasonal_series(), observed=np.eye(160, 80)),
        )
