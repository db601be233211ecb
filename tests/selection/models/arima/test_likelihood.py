"""The kernel against statsmodels' Kalman filter, at the same arbitrary parameters."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.tsa.statespace.sarimax import SARIMAX

from selection.features.transforms import IDENTITY
from selection.features.window import Window
from selection.models.arima.candidates import SweepConfig
from selection.models.arima.differenced import difference_window
from selection.models.arima.fitted import OrderFit
from selection.models.arima.grid_fit import GridFitResult
from selection.models.arima.lattice import build_lattice
from selection.models.arima.problem import LikelihoodProblem
from selection.models.arima.sample import TrainingSample
from selection.models.arima.structure import Structure

HORIZON = 15
up_to_four, up_to_two = st.integers(0, 4), st.integers(0, 2)
orders = st.tuples(up_to_four, up_to_four, up_to_two, up_to_two).filter(
    lambda order: max(order[:2]) < 4 or not any(order[2:])
)


def assert_matches_statsmodels(order, d, D, m, regressor_count, gaps, seed, n=70):
    """Check the likelihood, forecasts and standard deviations at random parameters."""
    rng = np.random.default_rng(seed)
    known = rng.normal(size=(n + HORIZON, regressor_count))
    y = rng.normal(size=n).cumsum() + known[:n].sum(axis=1)
    y[gaps] = np.nan
    names = tuple(f"x{i}" for i in range(regressor_count))
    window = Window(y, known[:n], np.empty((n, 0)), names, (), (m,), 0)
    structure, lattice = Structure(d, D, m, IDENTITY), build_lattice(frozenset({order}))
    problem = LikelihoodProblem(difference_window(structure, window), has_constant=False)
    parameters = rng.uniform(-0.85, 0.85, (len(lattice.orders), lattice.offsets[4]))
    estimates = problem.evaluate_orders(lattice, np.arange(len(parameters)), parameters)
    config = SweepConfig(d, D, None, 0, m, None, "aic", False)
    sample = TrainingSample(window, window, None, filled_gaps=np.empty(0, dtype=int))
    grid_fit = GridFitResult(config, structure, sample, (estimates,))
    fit = OrderFit(grid_fit, lattice.row_by_order[order])

    exog = known if regressor_count else None
    reference = SARIMAX(
        y, exog if exog is None else exog[:n], fit.order, fit.seasonal_order, use_exact_diffuse=True
    ).filter(list(fit.params.values()), cov_type="none")
    expected = reference.get_forecast(HORIZON, exog=exog if exog is None else exog[n:])
    prediction = fit.predict(known[n:])
    # statsmodels also counts log(2 pi) for each observation that differencing removes.
    startup_term = structure.startup_length * np.log(2 * np.pi) / 2
    assert fit.loglik == pytest.approx(reference.llf + startup_term, abs=1e-6)
    np.testing.assert_allclose(prediction.center, expected.predicted_mean, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(prediction.deviation, expected.se_mean, rtol=1e-6)


@pytest.mark.slow
@settings(max_examples=120)
@given(
    orders,
    up_to_two,
    st.integers(0, 1),
    st.sampled_from([4, 7, 12]),
    up_to_two,
    st.integers(0, 999),
)
def test_kernel_matches_statsmodels_without_gaps(order, d, D, m, regressor_count, seed):
    assert_matches_statsmodels(order, d, D, m, regressor_count, [], seed)


@pytest.mark.slow
@settings(max_examples=120)
@given(
    orders,
    st.integers(0, 1),
    st.integers(0, 1),
    st.sampled_from([4, 7]),
    up_to_two,
    st.lists(st.integers(1, 69), min_size=1, max_size=9),
    st.integers(0, 999),
)
def test_kernel_matches_statsmodels_with_gaps_at_any_index(
    order, d, D, m, regressor_count, gaps, seed
):
    assert_matches_statsmodels(order, d, D, m, regressor_count, gaps, seed)


@pytest.mark.parametrize(
    "gaps", [range(20, 55), range(9, 160, 3)], ids=["an outage", "more gaps than states"]
)
def test_kernel_matches_statsmodels_with_many_gaps(gaps):
    assert_matches_statsmodels((2, 1, 1, 1), 1, 1, 4, 1, list(gaps), seed=1, n=160)


@pytest.mark.parametrize("order", [(0, 0, 0, 0), (1, 0, 0, 0), (0, 1, 1, 0)])
def test_kernel_matches_statsmodels_when_gap_effects_cancel(order):
    gaps = [20, 53, 59, 63, 66, 92, 96, 108, 109, 113, 125, 126, 127, 137, *range(160, 172)]
    assert_matches_statsmodels(order, 1, 1, 7, 0, gaps, seed=0, n=190)


@pytest.mark.parametrize("n", [31, 32, 33, 400])
def test_kernel_matches_statsmodels_with_truncated_band_or_steady_state(n):
    assert_matches_statsmodels((1, 2, 2, 2), 0, 0, 12, 1, [], seed=n, n=n)
    assert_matches_statsmodels((3, 1, 1, 0), 1, 0, 12, 1, [n - 3], seed=n, n=n)


def test_kernel_matches_statsmodels_at_high_orders():
    assert_matches_statsmodels((10, 8, 2, 2), 2, 0, 12, 0, [], seed=0, n=150)
